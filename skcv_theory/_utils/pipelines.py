"""Looking inside Pipelines and other wrappers."""

import sys
from collections.abc import Callable

from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from skcv_theory._typing import Estimator

_WRAPPERS = (TransformedTargetRegressor, "regressor"), (FixedThresholdClassifier, "estimator")


def is_plain_pipeline(estimator: Estimator) -> bool:
    """Whether it is scikit-learn's Pipeline or imbalanced-learn's. A subclass may do anything."""
    return type(estimator) in (Pipeline, *loaded_classes("imblearn.pipeline", "Pipeline"))


def flat_steps(estimator: Estimator, enters: Callable[[Estimator], bool]) -> list[Estimator]:
    """The steps that do something, in order, through the Pipelines for which `enters` holds."""
    if not (isinstance(estimator, Pipeline) and enters(estimator)):
        return [] if estimator is None or estimator == "passthrough" else [estimator]
    return [inner for _, step in estimator.steps for inner in flat_steps(step, enters)]


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The estimator at the end of any nesting of Pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def innermost(estimator: Estimator) -> tuple[str, Estimator]:
    """As `final_step`, and into a target transform or a fixed threshold too."""
    prefix, last = final_step(estimator)
    for kind, name in _WRAPPERS:
        if isinstance(last, kind) and getattr(last, name) is not None:
            inner_prefix, last = innermost(getattr(last, name))
            return f"{prefix}{name}__{inner_prefix}", last
    return prefix, last


def loaded_classes(module: str, *names: str) -> tuple[type, ...]:
    """Classes of an optional package, if the user has imported it. It is never imported here."""
    loaded = sys.modules.get(module)
    return () if loaded is None else tuple(getattr(loaded, name) for name in names)
