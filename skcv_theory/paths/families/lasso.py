"""Lasso and ElasticNet by `alpha`. Each solution starts from that of the next larger alpha."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso, enet_path
from sklearn.utils import check_array

from skcv_theory._typing import Estimator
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
from skcv_theory.paths.values import is_positive, spread_between
from skcv_theory.protocols import NotNested

_PASSED_ON = ("l1_ratio", "positive", "tol", "max_iter", "selection", "random_state")
_LEAST_L1_RATIO = 1e-3  # with none at all, no alpha makes every coefficient zero


class LassoPath(LinearPath):
    estimators = (Lasso, ElasticNet)
    is_exact = False

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if not isinstance(estimator.precompute, bool | np.bool_):
            raise NotNested("precompute is a matrix, which only `fit` checks against the rows")

    @classmethod
    def batches(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        # At zero the solver cannot tell when it has converged.
        return [[value for value in values if is_positive(value)]]

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> list[float]:
        """Down from the alpha at which the first column enters, by a factor of 1,000 or more."""
        X, variances = column_variances(estimator, rows)
        y = check_array(rows.y, ensure_2d=False, dtype=np.float64, input_name="y")
        y, weights = y.reshape(len(y), -1), weights_of(rows)
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        residuals = y - shares @ y if estimator.fit_intercept else y
        slopes = np.linalg.norm(X.T @ (residuals * shares[:, None]), axis=1)
        entries = slopes[slopes > 0] if slopes.any() else np.ones(1)
        entries = entries / max(estimator.l1_ratio, _LEAST_L1_RATIO)
        lows = [1e-3 * entries.max()]
        if X.shape[0] > X.shape[1]:  # one column of large numbers must not keep the others out
            lows.append(1e-2 * np.median(entries))
        if estimator.l1_ratio < 1:  # the ridge part goes by the scale of X, not that of y
            lows.append(1e-3 * np.median(variances) / (1 - estimator.l1_ratio))
        return spread_between(min(lows), 1.01 * entries.max(), DEFAULT_ALPHAS)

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
