"""Estimators with an iterative solver: a cap on the iterations, and default ranges of C."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, copy_of
from skcv_theory.paths.family import (
    Columns,
    Family,
    PlannedFit,
    Sharing,
    each_candidate,
    relabelled,
)
from skcv_theory.paths.values import as_list, half_decades, is_one_of, is_size
from skcv_theory.protocols import ComplexityPath, NotNested, Responses


class Iterations(Family):
    """A solver that converged before `max_iter` would have ended alike under any cap above that."""

    estimators = (
        LogisticRegression,
        SGDClassifier,
        SGDRegressor,
        linear_model.Perceptron,
        linear_model.Lasso,
        linear_model.ElasticNet,
        linear_model.PoissonRegressor,
        linear_model.GammaRegressor,
        linear_model.TweedieRegressor,
        LinearSVC,
        LinearSVR,
        SVC,
        SVR,
        MLPClassifier,
        MLPRegressor,
    )
    param = "max_iter"
    has_default_range = False

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if is_one_of(solver := getattr(estimator, "solver", None), "newton-cholesky", "newton-cd"):
            raise NotNested(f"solver={solver!r} may hand its remaining iterations to another")
        if is_one_of(getattr(estimator, "probability", None), True):
            raise NotNested("the fits behind probability=True may need more iterations")

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        candidates = each_candidate(columns)
        # An invalid cap counts as 0, which no fit serves.
        caps = np.array([cap if is_size(cap) else 0 for cap in as_list(columns[cls.param])])
        is_served = np.zeros(len(caps), dtype=bool)
        if np.count_nonzero(caps) > 1:
            model = attempt(partial(rows.fit, estimator, **candidates[caps.argmax()]))
            if isinstance(model, Failure):
                yield PlannedFit.separate(np.arange(len(caps)), model)
                return
            is_served = (caps > np.max(model.n_iter_)) | (caps == caps.max())
            path = _ConvergedFit(model, caps[is_served].tolist())
            yield PlannedFit.on(path, np.flatnonzero(is_served))
        if (left := np.flatnonzero(~is_served)).size:
            cap = candidates[left[0]][cls.param]
            yield PlannedFit.separate(left, f"one fit cannot serve max_iter={cap}")


class _ConvergedFit(ComplexityPath):
    def __init__(self, fitted: Estimator, caps: list[int]) -> None:
        self.fitted, self.values = fitted, caps

    def model(self, index: int) -> Estimator:
        return relabelled(self.fitted, {"max_iter": self.values[index]})

    def on(self, X: Table) -> Responses:
        return _EqualResponses(self, X)


class _EqualResponses(Responses):
    def __init__(self, path: ComplexityPath, X: Table) -> None:
        super().__init__(path, X)
        self._known: dict[str, Array] = {}

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in self._known:
            self._known[method] = getattr(self.path.model(0), method)(copy_of(self.X))
        return self._known[method]


class _RangeOnly(Family):
    """A parameter with a default range, whose values share no work.

    Warm starts would change the answers.
    """

    delta_sharing = "equal"

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        return []


class LinearC(_RangeOnly):
    estimators = (LogisticRegression, LinearSVC)
    param = "C"

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> list[float]:
        return half_decades(-4, 2) if isinstance(estimator, LinearSVC) else half_decades(-3, 3)


class LogisticAlpha(_RangeOnly):
    """scikit-learn 1.10 deprecates `C` for `alpha`, which is 1 / C. The two cannot both be set."""

    estimators = (LogisticRegression,)
    param = "alpha"
    larger_is_simpler = True

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        is_free = is_one_of(getattr(estimator, "C", "deprecated"), "deprecated")
        return (cls.param,) if is_free and hasattr(estimator, cls.param) else ()

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> list[float]:
        return half_decades(-3, 3)
