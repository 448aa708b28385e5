"""What a scorer gets in place of a candidate whose responses the path already knows."""

import pickle
from collections.abc import Callable
from functools import cache
from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags

from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory.selection.scoring import Scoring

_RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")
_METRICS = {"accuracy": accuracy_score, "r2": r2_score}


class Replay:
    """Stands in for a fitted estimator before a metric's scorer, and hands it known responses."""

    def __init__(self, like: Estimator, classes: Array, respond: Callable[[str], Array]) -> None:
        self._like, self.classes_, self._respond = like, classes, respond

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._like)

    def __getattr__(self, name: str) -> Any:
        getattr(self._like, name)  # a scorer picks its method by what the estimator has

        def method(X: Any) -> Array:
            return self._respond(name)

        method.__name__ = name
        return method


class Deferred:
    """Stands in before a plain callable for a model that would cost a fit.

    Questions about the unchanged rows `X` go to the replay. Any other one fits the real model.
    """

    def __init__(
        self, like: Estimator, replay: Replay, X: Table, fit: Callable[[], Estimator]
    ) -> None:
        self._like, self._replay, self._real = like, replay, cache(fit)
        self._X, self._contents = X, pickle.dumps(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._like)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that isinstance works
        return type(self._like)

    def __getitem__(self, step: Any) -> Any:
        return self._real()[step]

    def score(self, X: Table, y: Column, sample_weight: Column | None = None) -> float:
        metric = Scoring.of(self._like, None).name
        if metric is not None and self._is_known(X):
            return _METRICS[metric](y, self.predict(X), sample_weight=sample_weight)
        return self._real().score(X, y, sample_weight=sample_weight)

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and is_classifier(self._like):
            return self._replay.classes_
        if name not in _RESPONSE_METHODS:
            return getattr(self._real(), name)
        replayed = getattr(self._replay, name)

        def method(X: Table) -> Array:
            return replayed(X).copy() if self._is_known(X) else getattr(self._real(), name)(X)

        method.__name__ = name
        return method

    def _is_known(self, X: Table) -> bool:
        return X is self._X and pickle.dumps(X) == self._contents
