"""Looking inside Pipelines and other wrappers, and where they send metadata."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from skcv_theory._typing import Estimator, Table
from skcv_theory._utils.rows import copy_of

_CONTAINERS = (list, tuple, dict)
_WRAPPERS = (TransformedTargetRegressor, "regressor"), (FixedThresholdClassifier, "estimator")
_REPEATERS = MultiOutputClassifier, MultiOutputRegressor, OneVsOneClassifier, OneVsRestClassifier


def is_plain_pipeline(estimator: Estimator) -> bool:
    """Whether it is scikit-learn's Pipeline or imbalanced-learn's. A subclass may do anything."""
    return type(estimator) in (Pipeline, *loaded_classes("imblearn.pipeline", "Pipeline"))


def inside(wrapper: Estimator) -> list[Estimator] | None:
    """What a Pipeline, a frozen model or a fitted search hands its rows to. None for any other."""
    if isinstance(wrapper, Pipeline):
        return [step for _, step in wrapper.steps]
    if isinstance(wrapper, FrozenEstimator):
        return [wrapper.estimator]
    return [wrapper.best_estimator_] if hasattr(wrapper, "best_estimator_") else None


def flat_steps(
    model: Estimator, enters: Callable[[Estimator], bool] = lambda wrapper: True
) -> list[Estimator]:
    """The steps that do something, in order, from inside the wrappers for which `enters` holds."""
    if (steps := inside(model)) is None or not enters(model):
        return [] if model is None or isinstance(model, str) else [model]
    return [inner for step in steps for inner in flat_steps(step, enters)]


def answering(model: Estimator) -> list[Estimator]:
    """The model, and then each one inside it that gives its predictions, down to the innermost."""
    steps = inside(model)
    return [model, *answering(steps[-1])] if steps else [model]


def own_positive_class(model: Estimator) -> Any:
    """The class that the threshold or the scorecard which answers for the model names, if any."""
    last = answering(model)[-1]
    if isinstance(last, FixedThresholdClassifier):
        return last.pos_label
    return getattr(last, "pos_label_", card_label(last))


def card_label(model: Estimator) -> Any:
    """The `pos_label` of the scorecard that answers for the model, if there is one."""
    last = answering(model)[-1]
    return last.pos_label if hasattr(last, "total_points") else None


def transformed(steps: Iterable[Estimator], X: Table) -> Table:
    """A copy of X after fitted steps. Those that only resample act on training rows alone."""
    table = copy_of(X)
    for step in steps:
        table = step.transform(table) if hasattr(step, "transform") else table
    return table


class Part(NamedTuple):
    """An estimator or a splitter at any depth within a model."""

    value: Any
    owners: tuple[Estimator, ...]  # that hold it, from the outermost
    steps: tuple[Estimator, ...]  # of Pipelines, that a row passes on its way there


def parts_within(
    value: Any, owners: tuple[Estimator, ...] = (), steps: tuple[Estimator, ...] = ()
) -> Iterator[Part]:
    """`value` and all that it holds as parameters or fitted attributes, also in lists and grids."""
    if isinstance(value, _CONTAINERS):
        entries = value.values() if isinstance(value, dict) else value
        kinds = set(filter(_may_hold_parts, set(map(type, entries))))
        for entry in entries if kinds else ():
            if type(entry) in kinds:
                yield from parts_within(entry, owners, steps)
        return
    kind: type = type(value)
    if not _may_hold_parts(kind) or any(value is owner for owner in owners):
        return
    yield Part(value, owners, steps)
    if isinstance(value, Pipeline):
        for _, step in value.steps:
            yield from parts_within(step, (*owners, value), steps)
            steps += (step,) if hasattr(step, "transform") else ()
    else:
        attributes = getattr(value, "__dict__", {})
        public = [attributes[name] for name in attributes if not name.startswith("_")]
        yield from parts_within(public, (*owners, value), steps)


@lru_cache(maxsize=1024)
def _may_hold_parts(kind: type) -> bool:
    methods = ("fit", "predict", "predict_proba", "get_n_splits")
    return issubclass(kind, _CONTAINERS) or any(hasattr(kind, method) for method in methods)


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The prefix of the parameters of a Pipeline's last step, at any nesting, and that step."""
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


def learner_of(estimator: Estimator) -> tuple[str, Estimator]:
    """As `innermost`, and into a wrapper that fits a clone for each output or class too."""
    prefix, last = innermost(estimator)
    if not isinstance(last, _REPEATERS):
        return prefix, last
    inner_prefix, learner = learner_of(last.estimator)
    return f"{prefix}estimator__{inner_prefix}", learner


def loaded_classes(module: str, *names: str) -> tuple[type, ...]:
    """Classes of an optional package, if the user has imported it. It is never imported here."""
    loaded = sys.modules.get(module)
    return () if loaded is None else tuple(getattr(loaded, name) for name in names)


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def weight_key(estimator: Estimator) -> str:
    """The keyword under which `estimator.fit` takes sample weights."""
    if routing_enabled():
        return "sample_weight"
    prefix, last = final_step(estimator)
    is_handed_on = isinstance(last, TransformedTargetRegressor)
    return prefix + (weight_key(last.regressor) if is_handed_on else "sample_weight")
