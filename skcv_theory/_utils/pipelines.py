"""Looking inside Pipelines and other wrappers."""

import sys

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from skcv_theory._typing import Estimator


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The estimator at the end of any nesting of Pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def innermost(estimator: Estimator) -> tuple[str, Estimator]:
    """As `final_step`, and into a `TransformedTargetRegressor` too."""
    prefix, last = final_step(estimator)
    if isinstance(last, TransformedTargetRegressor) and last.regressor is not None:
        inner_prefix, last = innermost(last.regressor)
        prefix += f"regressor__{inner_prefix}"
    return prefix, last


def loaded_classes(module: str, *names: str) -> tuple[type, ...]:
    """Classes of an optional package, if the user has imported it. It is never imported here."""
    loaded = sys.modules.get(module)
    return () if loaded is None else tuple(getattr(loaded, name) for name in names)
