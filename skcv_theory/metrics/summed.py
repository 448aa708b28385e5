"""The metrics that add up over rows, so that a path can total them for all its models at once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array

from skcv_theory._typing import Array, Floats, Ints


def _absolute_error(predictions: Array, y: Array) -> Array:
    return np.abs(predictions - y)


def _squared_error(predictions: Array, y: Array) -> Array:
    return (predictions - y) ** 2


FOR_CLASSIFIERS: dict[str, Callable[[Array, Array], Array]] = {
    "accuracy": np.not_equal,
    "balanced_accuracy": np.not_equal,
}
FOR_REGRESSORS: dict[str, Callable[[Array, Array], Array]] = {
    "neg_mean_absolute_error": _absolute_error,
    "neg_mean_squared_error": _squared_error,
    "neg_root_mean_squared_error": _squared_error,
    "r2": _squared_error,
}


class SummedMetric:
    """A `RowLoss`, and the way from its total to the score."""

    def __init__(self, name: str, y: Array, weights: Any) -> None:
        self.name, self.row_loss = name, (FOR_CLASSIFIERS | FOR_REGRESSORS)[name]
        assert_all_finite(y, input_name="y")
        self.y, self.has_float64_targets = y, y.dtype == np.float64
        if name in FOR_REGRESSORS and not self.has_float64_targets:
            self.y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        self.row_weights = np.ones(len(y))
        if weights is not None:
            self.row_weights = check_array(
                weights, ensure_2d=False, dtype=float, input_name="sample_weight"
            )
            if not self.row_weights.sum() > 0:
                raise ValueError("sample_weight is zero for every class in the holdout.")
        self.weights = self.row_weights
        if name == "balanced_accuracy":
            self.codes = np.unique(y, return_inverse=True)[1]
            self.class_weights = np.bincount(self.codes, self.row_weights)
            totals = np.where(self.class_weights == 0, 1, self.class_weights)
            self.weights = self.row_weights / totals[self.codes]
        self.total_weight = self.weights.sum()
        self.adds_exactly = name == "accuracy" and weights is None

    @cached_property
    def spread(self) -> float:
        mean = np.average(self.y, weights=self.weights)
        return float((self.weights * (self.y - mean) ** 2).sum())

    @property
    def is_defined(self) -> bool:
        return self.name != "r2" or len(self.y) > 1

    @property
    def tolerates_rounding(self) -> bool:
        """With constant targets R² is 1 at a total of exactly zero, and 0 at any other."""
        return self.name != "r2" or self.spread > 0

    def __call__(self, predictions: Array, rows: Array | slice = slice(None)) -> Floats:
        return self.weights[rows] * self.row_loss(np.ravel(predictions), self.y[rows])

    def scores(self, totals: Floats) -> Floats:
        totals = np.maximum(totals, 0)  # running sums can round below zero
        if self.name == "r2":
            return 1 - totals / self.spread if self.spread else 1 - np.sign(totals)
        if self.name in FOR_CLASSIFIERS:
            return (self.total_weight - totals) / self.total_weight
        means = totals / self.total_weight
        return -np.sqrt(means) if self.name == "neg_root_mean_squared_error" else -means

    def score(self, predictions: Array) -> float:
        """One model's score, or NaN where scikit-learn would raise or round in another way."""
        predictions = np.asarray(predictions)
        if predictions.size != len(self.y):
            return np.nan
        if self.name in FOR_REGRESSORS:
            is_float64 = self.has_float64_targets or predictions.dtype == np.float64
            return float(self.scores(self(predictions).sum())) if is_float64 else np.nan
        right = self.row_weights * (predictions.ravel() == self.y)
        if self.name == "accuracy":
            return float(right.sum() / self.total_weight)
        is_present = self.class_weights > 0
        recalls = np.bincount(self.codes, right)[is_present] / self.class_weights[is_present]
        return float(recalls.mean())

    def standard_error(self, predictions: Array, groups: Ints | None) -> float:
        losses = self(predictions)
        total = losses.sum()
        deviations = losses - self.weights * total / self.total_weight
        error = np.linalg.norm(deviations if groups is None else np.bincount(groups, deviations))
        better, worse = self.scores(np.array([total, total + error]))
        return float(better - worse)
