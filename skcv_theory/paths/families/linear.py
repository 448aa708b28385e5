"""What the paths of penalised linear models share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.family import FamilyPath
from skcv_theory.protocols import Responses

DEFAULT_ALPHAS = 50
FLOATS = [np.float64, np.float32]


class LinearPath(FamilyPath):
    """One real fit checks the input and is the pattern of every member. `solve` gives the rest."""

    param = "alpha"
    larger_is_simpler = True
    delta_sharing = "equal"  # whatever alphas the rows suggest, all models are of one linear class

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.solutions = self.solve()

    @abstractmethod
    def solve(self) -> list[dict[str, Any]]:
        """For each alpha, the fitted attributes that depend on it."""

    def model(self, index: int) -> Estimator:
        model = super().model(index)
        for name, value in self.solutions[index].items():
            setattr(model, name, value)
        return model

    def on(self, X: Table) -> Responses:
        return _LinearResponses(self, X)


class _LinearResponses(Responses):
    path: LinearPath

    @cached_property
    def checked(self) -> Table:
        return validate_data(self.path.largest, self.X, accept_sparse="csr", reset=False)

    def get(self, index: int, method: str = "predict") -> Array:
        model, solution = self.path.largest, self.path.solutions[index]
        if method not in ("predict", "decision_function"):
            return super().get(index, method)
        # One product for all alphas would round in another way, and part rows that `predict` ties.
        scores = self.checked @ solution["coef_"].T + solution["intercept_"]
        if not hasattr(model, "classes_"):
            return scores
        if scores.size > len(scores):
            return model.classes_[scores.argmax(axis=1)] if method == "predict" else scores
        scores = scores.ravel()
        return model.classes_.take(scores > 0) if method == "predict" else scores


class Centred(NamedTuple):
    """Dense rows as plain least squares with no intercept, and the means that were taken out."""

    X: Array
    y: Array
    X_mean: Array
    y_mean: Array

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array | None, fit_intercept: bool) -> "Centred":
        """It overwrites `X` and `y`."""
        X_mean, y_mean = np.zeros(X.shape[1], X.dtype), np.zeros(y.shape[1:], X.dtype)
        if fit_intercept:
            X_mean, y_mean = (np.average(part, axis=0, weights=weights) for part in (X, y))
            X -= X_mean
            y -= y_mean
        if weights is not None:
            roots = np.sqrt(weights)
            X *= roots[:, None]
            y = (y.T * roots).T
        return cls(X, y, X_mean, y_mean)

    def solution(self, values: Array, pattern: Estimator) -> dict[str, Any]:
        """`coef_` and `intercept_`, laid out as in the fitted `pattern`, to round alike."""
        coef = np.empty_like(pattern.coef_)
        coef[:] = values.reshape(coef.shape)
        intercept = self.y_mean - self.X_mean @ coef.T if pattern.fit_intercept else 0.0
        return {"coef_": coef, "intercept_": intercept}


def weights_of(rows: Rows, dtype: Any = np.float64) -> Array | None:
    weights: Column = rows.fit_params.get("sample_weight")
    return None if weights is None else np.full(len(rows), np.asarray(weights), dtype=dtype)


def column_variances(estimator: Estimator, rows: Rows) -> tuple[Table, Floats]:
    """X as numbers, and the weighted variances of its columns that vary; [1] if none does."""
    X = check_array(
        rows.X, accept_sparse="csr", dtype=np.float64, estimator=estimator, input_name="X"
    )
    weights = weights_of(rows)
    if issparse(X):
        means, variances = mean_variance_axis(X, axis=0, weights=weights)
    else:
        means = np.average(X, axis=0, weights=weights)
        variances = np.average((X - means) ** 2, axis=0, weights=weights)
    if not estimator.fit_intercept:
        variances = variances + means**2
    varying = variances[variances > (1e-12 * means) ** 2]
    return X, varying if varying.size else np.ones(1)
