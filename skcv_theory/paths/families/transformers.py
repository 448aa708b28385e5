"""Steps before a Pipeline's last one, whose smaller sizes are columns of a larger one.

PCA's are the first columns of one full decomposition. SelectKBest's `k` acts only once the
columns have their scores.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import (
    SelectKBest,
    chi2,
    f_classif,
    f_regression,
    mutual_info_classif,
    mutual_info_regression,
    r_regression,
)
from sklearn.utils import _safe_indexing

from skcv_theory._typing import Estimator, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.rows import Rows, configured, copy_of
from skcv_theory.paths.family import TransformerPath, is_sparse
from skcv_theory.paths.values import is_fraction
from skcv_theory.protocols import NotNested

_ANY_PROPORTION = 0.5  # of the variance, for which PCA takes the solver of a full decomposition
_BY_COMPONENT = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
)
_REPEATABLE = (chi2, f_classif, f_regression, r_regression)
_NEEDS_A_SEED = (mutual_info_classif, mutual_info_regression)


class PCAPath(TransformerPath):
    """Its values are counts of components, or proportions of the variance."""

    estimators = (PCA,)
    param = "n_components"

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        solver = _solver(estimator, rows.X, _ANY_PROPORTION)
        if solver not in ("full", "covariance_eigh"):
            raise NotNested(f"PCA's {solver} solver finds other components for each size")

    @classmethod
    def values_by_fit(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        most = min(np.shape(rows.X), default=0)
        valid = [
            size for size in values if (is_count(size) and size <= most) or _is_proportion(size)
        ]
        return [[size for size in valid if _solver(estimator, rows.X, size) != "randomized"]]

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> range:
        most = min(np.shape(rows.X))
        if _solver(estimator, rows.X, 1) == "arpack":  # it cannot find them all
            most -= 1
        return range(1, max(most, 1) + 1)

    def fit_largest(self) -> Estimator:
        if _solver(self.estimator, self.rows.X, self.values[0]) == "randomized":  # a default range
            raise NotNested("svd_solver='auto' is randomized on this table; 'full' can share a fit")
        model = configured(self.estimator, {self.param: None})
        # Only the SVD has an output of its own; otherwise `fit_transform` is `transform`.
        self.output: Table | None = None
        if _solver(model, self.rows.X, _ANY_PROPORTION) != "full":
            return self.rows.fit_in_place(model)
        self.output = model.fit_transform(self.rows.copy_of_X(), **self.rows.fit_params)
        return model

    def model(self, index: int) -> Estimator:
        model, size = super().model(index), self._size(index)
        model.n_components_ = size
        for name in _BY_COMPONENT:
            setattr(model, name, getattr(model, name)[:size].copy(order="K"))
        if len(rest := self.largest.explained_variance_[size:]):
            # The covariance matrix of a wide table has more eigenvalues, which are zero.
            n_left_out = model.n_features_in_ - size if self.output is None else len(rest)
            model.noise_variance_ = rest.sum() / n_left_out
        return model

    def training_output(self, index: int) -> Table:
        if self.output is None:
            return self.model(index).transform(self.rows.copy_of_X())
        return copy_of(_safe_indexing(self.output, slice(self._size(index)), axis=1))

    def _size(self, index: int) -> int:
        if not _is_proportion(value := self.values[index]):
            return value
        explained = np.cumsum(self.largest.explained_variance_ratio_)
        return int(np.searchsorted(explained, value, side="right")) + 1


def _is_proportion(value: Any) -> bool:
    return is_fraction(value) and value != 1


def _solver(pca: Estimator, X: Table, n_components: float) -> str:
    """The solver that `fit` takes, by the rule in PCA's documentation."""
    if pca.svd_solver != "auto":
        return pca.svd_solver
    if is_sparse(X):
        return "arpack"
    n_rows, n_columns = len(X), np.shape(X)[-1]
    if n_columns <= 1000 and n_rows >= 10 * n_columns:
        return "covariance_eigh"
    is_few = 1 <= n_components < 0.8 * min(n_rows, n_columns)
    return "randomized" if is_few and max(n_rows, n_columns) > 500 else "full"


class KBestPath(TransformerPath):
    estimators = (SelectKBest,)
    param = "k"
    smallest = 0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if _unwrapped(self.estimator.score_func)[0] not in _REPEATABLE + _NEEDS_A_SEED:
            again = self.refitted(0)  # the only way to learn whether a user's function is random
            if not np.array_equal(again.scores_, self.largest.scores_, equal_nan=True):
                raise NotNested("score_func gives other scores each time")

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        function, keywords = _unwrapped(estimator.score_func)
        if function in _NEEDS_A_SEED and keywords.get("random_state") is None:
            name = function.__name__
            raise NotNested(f"{name} is random; partial({name}, random_state=0) can share a fit")

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> range:
        return range(1, np.shape(rows.X)[-1] + 1)

    def training_output(self, index: int) -> Table:
        return self.model(index).transform(self.rows.X)


def _unwrapped(function: Any) -> tuple[Any, dict[str, Any]]:
    return (function.func, function.keywords) if isinstance(function, partial) else (function, {})
