"""Ridge and RidgeClassifier by `alpha`, from one product of X with itself or one SVD."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils import check_array, compute_sample_weight

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families.linear import (
    DEFAULT_ALPHAS,
    FLOATS,
    Centred,
    LinearPath,
    column_variances,
    weights_of,
)
from skcv_theory.paths.family import is_sparse
from skcv_theory.paths.values import is_penalty, spread_between
from skcv_theory.protocols import NotNested

_AGREEMENT = 1e-10  # of the largest target
_ZERO_SINGULAR_VALUE = 1e-15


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
    def batches(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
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
        shifted.flat[:: len(shifted) + 1] += alpha
        _, solution, failed = posv(shifted, right_side, overwrite_a=True)
        if failed or np.isinf(alpha):
            raise linalg.LinAlgError
        return (X.T @ solution if is_wide else solution).T

    return solve


def _by_svd(problem: Centred) -> Callable[[Any], Array]:
    U, singular_values, Vt = np.linalg.svd(problem.X, full_matrices=False)
    projections = U.T @ problem.y.reshape(len(U), -1)
    counts = singular_values > _ZERO_SINGULAR_VALUE

    def solve(alpha: Any) -> Array:
        factors = np.zeros_like(singular_values)
        factors[counts] = singular_values[counts] / (singular_values[counts] ** 2 + alpha)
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
