"""Penalised linear models by `alpha`.

Ridge takes one product of X with itself, or one SVD. Lasso and ElasticNet start each solution from
that of the next larger alpha.
"""

from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import issparse
from sklearn.linear_model import ElasticNet, Lasso, Ridge, RidgeClassifier, enet_path
from sklearn.utils import check_array, compute_sample_weight
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.family import FamilyPath, is_sparse
from skcv_theory.paths.values import is_penalty, is_positive, spread_between
from skcv_theory.protocols import NotNested, Responses

DEFAULT_ALPHAS = 50
FLOATS = [np.float64, np.float32]
_AGREEMENT = 1e-10  # of the largest target
_ZERO_SINGULAR_VALUE = 1e-15
_PASSED_ON = ("l1_ratio", "positive", "tol", "max_iter", "selection", "random_state")
_LEAST_L1_RATIO = 1e-3  # with none at all, no alpha makes every coefficient zero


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
        if scores.size > len(scores):  # a column for each of several classes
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


class RidgePath(LinearPath):
    """Each alpha is solved as `fit` solves it. Eigenvalues would blur columns of small scale."""

    estimators = (Ridge, RidgeClassifier)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if estimator.positive:
            raise NotNested("positive=True takes an iterative solver")
        if estimator.solver not in ("auto", "cholesky", "svd"):
            raise NotNested(f"solver={estimator.solver!r} starts afresh for each alpha")
        if is_sparse(rows.X):
            raise NotNested(
                "sparse X takes an iterative solver, which starts afresh for each alpha"
            )

    @classmethod
    def values_by_fit(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        return [[value for value in values if is_penalty(value)]]

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> list[float]:
        """From far below the least column's sum of squares to well above that of all columns."""
        weights = weights_of(rows)
        total = len(rows) if weights is None else weights.sum()
        squares = total * column_variances(estimator, rows)[1]
        return spread_between(1e-5 * squares.min(), 10 * squares.sum(), DEFAULT_ALPHAS)

    def fit_largest(self) -> Estimator:
        """The least alpha: if the path is right there, rounding counts less at all the others."""
        return self.rows.fit(self.estimator, alpha=self.values[0])

    def solve(self) -> list[dict[str, Any]]:
        problem = self._problem()
        name = "svd" if self.estimator.solver == "svd" else "cholesky"
        solver = _by_svd(problem) if name == "svd" else _by_cholesky(problem)
        solutions, is_checked = [], False
        for index, alpha in enumerate(self.values):
            try:
                solution = problem.solution(solver(problem.X.dtype.type(alpha)), self.largest)
            except linalg.LinAlgError:  # singular: `fit` has its own ways out
                solutions.append(_solution_of(self._real(index)))
                continue
            if not is_checked:
                _check_agreement(solution["coef_"], self._real(index), problem)
                is_checked = True
            solutions.append(solution | {"solver_": name})
        return solutions

    def _real(self, index: int) -> Estimator:
        """A member from scikit-learn's own `fit`."""
        return self.largest if index == 0 else self.refitted(index)

    def _problem(self) -> Centred:
        X = check_array(self.rows.copy_of_X(), dtype=FLOATS, force_writeable=True)
        model, y, weights = self.largest, np.asarray(self.rows.y), weights_of(self.rows, X.dtype)
        if isinstance(model, RidgeClassifier):
            if model.class_weight:
                by_class = compute_sample_weight(model.class_weight, y)
                weights = (by_class if weights is None else weights * by_class).astype(X.dtype)
            positions = np.searchsorted(model.classes_, y).reshape(-1, 1)
            positives = np.arange(len(model.classes_)) if len(model.classes_) > 2 else 1
            y = np.where(positions == positives, 1, -1)
        return Centred.of(X, y.astype(X.dtype), weights, model.fit_intercept)


def _by_cholesky(problem: Centred) -> Callable[[Any], Array]:
    X, y = problem.X, problem.y.reshape(len(problem.y), -1)
    is_wide = X.shape[1] > X.shape[0]
    products, right_side = (X @ X.T, y) if is_wide else (X.T @ X, X.T @ y)
    posv = linalg.get_lapack_funcs("posv", (products,))  # `linalg.solve` without its checks

    def solve(alpha: Any) -> Array:
        shifted = products.copy(order="F")
        shifted.flat[:: len(shifted) + 1] += alpha  # the diagonal
        _, solution, failed = posv(shifted, right_side, overwrite_a=True)
        if failed or np.isinf(alpha):
            raise linalg.LinAlgError
        return (X.T @ solution if is_wide else solution).T

    return solve


def _by_svd(problem: Centred) -> Callable[[Any], Array]:
    U, singular_values, Vt = np.linalg.svd(problem.X, full_matrices=False)
    projections = U.T @ problem.y.reshape(len(U), -1)
    kept = singular_values > _ZERO_SINGULAR_VALUE

    def solve(alpha: Any) -> Array:
        factors = np.zeros_like(singular_values)
        factors[kept] = singular_values[kept] / (singular_values[kept] ** 2 + alpha)
        return (Vt.T @ (factors[:, None] * projections)).T

    return solve


def _solution_of(model: Estimator) -> dict[str, Any]:
    return {name: getattr(model, name) for name in ("coef_", "intercept_", "solver_")}


def _check_agreement(coef: Array, model: Estimator, problem: Centred) -> None:
    """The two are equal to the last digit, unless the linear algebra rounds in another way."""
    if np.array_equal(coef, model.coef_):
        return
    shifts = np.abs(coef - model.coef_) * np.abs(problem.X).max(axis=0)
    if not shifts.max() <= _AGREEMENT * np.abs(problem.y).max():
        raise NotNested(f"at alpha={model.alpha}, rounding decides the coefficients")


class LassoPath(LinearPath):
    estimators = (Lasso, ElasticNet)
    is_exact = False

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if not isinstance(estimator.precompute, bool | np.bool_):
            raise NotNested("precompute is a matrix, which only `fit` checks against the rows")

    @classmethod
    def values_by_fit(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        # At zero the solver cannot tell when it has converged.
        return [[value for value in values if is_positive(value)]]

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> list[float]:
        """Down from the alpha at which the first column enters, by a factor of 1,000 or more."""
        X, variances = column_variances(estimator, rows)
        y = check_array(rows.y, ensure_2d=False, dtype=np.float64, input_name="y")
        y, weights = y.reshape(len(y), -1), weights_of(rows)
        proportions = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        residuals = y - proportions @ y if estimator.fit_intercept else y
        slopes = np.linalg.norm(X.T @ (residuals * proportions[:, None]), axis=1)
        # The alpha at which each column would enter the model on its own.
        entering = slopes[slopes > 0] if slopes.any() else np.ones(1)
        entering = entering / max(estimator.l1_ratio, _LEAST_L1_RATIO)
        lows = [1e-3 * entering.max()]
        if X.shape[0] > X.shape[1]:  # one column of large numbers must not keep the others out
            lows.append(1e-2 * np.median(entering))
        if estimator.l1_ratio < 1:  # the ridge part goes by the scale of X, not that of y
            lows.append(1e-3 * np.median(variances) / (1 - estimator.l1_ratio))
        return spread_between(min(lows), 1.01 * entering.max(), DEFAULT_ALPHAS)

    def solve(self) -> list[dict[str, Any]]:
        falling = self._by_warm_starts() if is_sparse(self.rows.X) else self._by_enet_path()
        return falling[::-1]

    def _by_enet_path(self) -> list[dict[str, Any]]:
        X = check_array(self.rows.X, dtype=FLOATS, order="F", copy=True)
        model, weights = self.largest, weights_of(self.rows, X.dtype)
        weights = None if weights is None else weights / weights.mean()
        problem = Centred.of(X, np.array(self.rows.y, X.dtype), weights, model.fit_intercept)
        _, coefs, gaps, n_iters = enet_path(
            problem.X,
            problem.y.ravel(),
            alphas=np.array(self.values[::-1], dtype=np.float64),
            precompute="auto" if X.dtype == np.float64 else model.precompute,
            return_n_iter=True,
            **{name: deepcopy(getattr(self.estimator, name)) for name in _PASSED_ON},
        )
        return [
            problem.solution(coef, model) | {"dual_gap_": gap, "n_iter_": n_iter}
            for coef, gap, n_iter in zip(coefs.T, gaps.astype(X.dtype), n_iters, strict=True)
        ]

    def _by_warm_starts(self) -> list[dict[str, Any]]:
        """`enet_path` has no public way to fit an intercept to sparse rows."""
        model, solutions = deepcopy(self.largest).set_params(warm_start=True), []
        for alpha in self.values[::-1]:
            self.rows.fit_in_place(model.set_params(alpha=alpha))
            names = "coef_", "intercept_", "dual_gap_", "n_iter_"
            solutions.append({name: deepcopy(getattr(model, name)) for name in names})
        return solutions
