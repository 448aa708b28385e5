"""Taking a Pipeline, a target transform or a fixed threshold apart, one layer at a time.

A layer is fitted once for all the candidates that agree on it, and put back around each model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.pipelines import is_plain_pipeline, routing_enabled
from skcv_theory._utils.rows import Rows, safe_for
from skcv_theory.metrics.scorers import Recorded

Params = dict[str, Any]
Respond = Callable[[str], Array]  # from the name of a method to its result on some rows


class Layer(ABC):
    """The outermost part of `estimator`, and the `inner` estimator that is left without it."""

    inner: Estimator
    prefix = ""  # what the names of `inner`'s parameters have in front of them
    changes_responses = False

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def inner_name(self, name: str) -> str | None:
        """What `inner` calls a parameter: "" for all of `inner`, None if it is this layer's."""
        return name[len(self.prefix) :] if f"{name}__".startswith(self.prefix) else None

    @abstractmethod
    def divide(self, params: Params) -> tuple[Params, Params]:
        """The fit parameters of this layer, and those of `inner`."""

    def fit(self, rows: Rows) -> Rows:
        """Fit this layer, and return the rows that `inner` learns from."""
        return rows

    def transform(self, X: Table) -> Table:
        """New rows as `inner` takes them. `X` is left as it is."""
        return X

    def respond(self, inner: Respond, method: str) -> Array:
        """The response of the whole, given those of `inner`."""
        return inner(method)

    def for_candidate(self, last_step: Estimator, threshold: float | None = None) -> Self:
        """This fitted layer as it is around one of the candidates that share it."""
        return self

    @abstractmethod
    def around(self, model: Estimator) -> Estimator:
        """The fitted whole, given a fitted `inner`."""


class FirstStep(Layer):
    """The first of a Pipeline's several steps."""

    def __init__(self, estimator: Estimator) -> None:
        super().__init__(estimator)
        (self.name, self.step), *later = estimator.steps
        self.inner = _with_steps(estimator, later)

    @property
    def is_sampler(self) -> bool:
        return type(self.estimator) is not Pipeline and hasattr(self.step, "fit_resample")

    def inner_name(self, name: str) -> str | None:
        return name if name.partition("__")[0] in self.inner.named_steps else None

    def divide(self, params: Params) -> tuple[Params, Params]:
        if params and routing_enabled():
            method = "fit_resample" if self.is_sampler else "fit"
            return _consumed(self._alone(), method, params), _consumed(self.inner, "fit", params)
        later = {name: value for name, value in params.items() if self.inner_name(name)}
        return {name: value for name, value in params.items() if name not in later}, later

    def fit(self, rows: Rows) -> Rows:
        if _is_passthrough(self.step) and not rows.fit_params:
            return rows
        alone, X, y = self._alone(), safe_for(self.step, rows.X), rows.y
        if self.is_sampler:
            X, y = alone.fit_resample(X, y, **rows.fit_params)
        else:
            X = alone.fit_transform(X, y, **rows.fit_params)
        self.step = alone.steps[0][1]
        return replace(rows, X=X, y=y)

    def transform(self, X: Table) -> Table:
        if _is_passthrough(self.step) or self.is_sampler:
            return X
        return self.step.transform(safe_for(self.step, X))

    def around(self, model: Estimator) -> Estimator:
        return _with_steps(self.estimator, [(self.name, self.step), *model.steps])

    def _alone(self) -> Pipeline:
        """A Pipeline of a clone of this step, so that scikit-learn calls it in its own way."""
        # A last step that passes through makes this one a transformer, with its own routing.
        end = [] if self.is_sampler else [(self.inner.steps[0][0], "passthrough")]
        return _with_steps(self.estimator, [(self.name, clone(self.step, safe=False)), *end])


class OnlyStep(Layer):
    """A Pipeline that has one step left."""

    def __init__(self, estimator: Estimator) -> None:
        super().__init__(estimator)
        ((self.name, self.inner),) = estimator.steps
        self.prefix = f"{self.name}__"

    def divide(self, params: Params) -> tuple[Params, Params]:
        if params and routing_enabled():
            return {}, dict(process_routing(self.estimator, "fit", **params)[self.name]["fit"])
        return {}, {name.removeprefix(f"{self.name}__"): value for name, value in params.items()}

    def around(self, model: Estimator) -> Estimator:
        return _with_steps(self.estimator, [(self.name, model)])


class TargetTransform(Layer):
    """What a `TransformedTargetRegressor` does to y, and undoes in the predictions."""

    prefix = "regressor__"
    changes_responses = True

    def __init__(self, estimator: Estimator) -> None:
        super().__init__(estimator)
        self.inner = estimator.regressor

    def divide(self, params: Params) -> tuple[Params, Params]:
        if params and routing_enabled():
            return {}, dict(process_routing(self.estimator, "fit", **params).regressor.fit)
        return {}, params

    def fit(self, rows: Rows) -> Rows:
        # Around an echo, the fit shows the transformed y, and `predict` only undoes the transform.
        self.estimator = rows.fit(self.estimator, regressor=_Echo())
        return replace(rows, y=self.estimator.regressor_.targets_)

    def respond(self, inner: Respond, method: str) -> Array:
        return self.estimator.predict(inner(method))

    def around(self, model: Estimator) -> Estimator:
        whole = copy(self.estimator)
        whole.regressor, whole.regressor_ = clone(model), model
        if hasattr(model, "feature_names_in_"):
            whole.feature_names_in_ = model.feature_names_in_
        return whole


class FixedThreshold(Layer):
    """How a `FixedThresholdClassifier` turns scores into labels. The fit does not depend on it."""

    prefix = "estimator__"
    changes_responses = True

    def __init__(self, estimator: Estimator) -> None:
        super().__init__(estimator)
        self.inner = estimator.estimator

    def divide(self, params: Params) -> tuple[Params, Params]:
        return {}, dict(process_routing(self.estimator, "fit", **params).estimator.fit)

    def fit(self, rows: Rows) -> Rows:
        # Around a model that learns nothing, the fit checks the settings and the labels.
        self.classes = rows.fit(self.estimator, estimator=DummyClassifier()).classes_
        return rows

    def for_candidate(self, last_step: Estimator, threshold: float | None = None) -> Self:
        layer = copy(self)
        layer.estimator = copy(self.estimator)
        # Whether the last step has probabilities decides which scores meet the threshold.
        layer.inner = layer.estimator.estimator = last_step
        if threshold is not None:
            layer.estimator.threshold = threshold
        return layer

    def respond(self, inner: Respond, method: str) -> Array:
        if method != "predict":
            return inner(method)
        whole = copy(self.estimator)
        classes = getattr(self.inner, "classes_", self.classes)  # a frozen model has its own
        whole.estimator_ = _RecordedModel(self.inner, classes, inner)
        return whole.predict(None)

    def around(self, model: Estimator) -> Estimator:
        whole = copy(self.estimator)
        whole.estimator, whole.estimator_ = clone(model), model
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(whole, name, getattr(model, name))
        return whole


class _RecordedModel(Recorded):
    fit = None  # scikit-learn takes only what has this name for a fitted estimator


class _Echo(RegressorMixin, BaseEstimator):
    """Keeps the targets that it is given, and predicts its input."""

    def fit(self, X: Table, y: Column) -> Self:
        self.targets_ = y
        return self

    def predict(self, X: Table) -> Array:
        return X.copy()


def outer_layer(estimator: Estimator, fit_params: Params) -> Layer | None:
    """A new, unfitted layer, or None if `estimator` has to be fitted in one piece."""
    kind = type(estimator)  # a subclass may pass more between its parts than X and y
    if kind is TransformedTargetRegressor and estimator.regressor is not None:
        return TargetTransform(estimator)
    if kind is FixedThresholdClassifier and (routing_enabled() or not fit_params):
        return FixedThreshold(estimator)
    if not is_plain_pipeline(estimator):
        return None
    if not _is_well_formed(estimator, fit_params) or _transforms_metadata(estimator, fit_params):
        return None
    return FirstStep(estimator) if len(estimator.steps) > 1 else OnlyStep(estimator)


def layers_of(estimator: Estimator, fit_params: Params) -> list[Layer]:
    """All the layers, from the outermost on."""
    layers = []
    while (layer := outer_layer(estimator, fit_params)) is not None:
        layers.append(layer)
        estimator, fit_params = layer.inner, layer.divide(fit_params)[1]
    return layers


def _is_well_formed(pipeline: Pipeline, params: Params) -> bool:
    """Anything else is left to the Pipeline itself, which has its own message for it."""
    steps = pipeline.named_steps
    has_distinct_names = len(steps) == len(pipeline.steps)
    if not (steps and has_distinct_names) or _is_passthrough(pipeline.steps[-1][1]):
        return False
    if params and routing_enabled():
        return _consumed(pipeline, "fit", params).keys() == params.keys()
    return all("__" in name and name.partition("__")[0] in steps for name in params)


def _transforms_metadata(pipeline: Pipeline, params: Params) -> bool:
    """Whether a later step needs metadata that the earlier ones have transformed."""
    if not (params and pipeline.transform_input and routing_enabled()):
        return False
    routed = process_routing(pipeline, "fit", **params)
    names = {name for step in routed.values() for method in step.values() for name in method}
    return not names.isdisjoint(pipeline.transform_input)


def _with_steps(pipeline: Pipeline, steps: list[tuple[str, Estimator]]) -> Pipeline:
    pipeline = copy(pipeline)
    pipeline.steps = steps
    return pipeline


def _is_passthrough(step: Estimator) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _consumed(pipeline: Pipeline, method: str, params: Params) -> Params:
    return {key: params[key] for key in pipeline.get_metadata_routing().consumes(method, params)}
