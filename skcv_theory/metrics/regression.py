"""Metrics of a regressor's errors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.checks import check_between
from skcv_theory.metrics.base import Metric, OfSums, Statistic, of_mean, ratio
from skcv_theory.metrics.losses import RowMean
from skcv_theory.metrics.outcomes import Outcomes, Targets


class OfErrors(Metric):
    task = "regressor"
    span = 0.0, math.inf
    greater_is_better = False


class MeanError(OfErrors):
    """A function of the mean of `loss`."""

    @staticmethod
    def loss(predictions: Array, y: Array) -> Array:
        return (predictions - y) ** 2

    def from_mean(self, means: Floats) -> Floats:
        return means

    def of_rows(self, outcomes: Outcomes) -> Array:
        return self.loss(outcomes.numbers, outcomes.targets.numbers)

    def statistic(self, outcomes: Outcomes) -> Statistic:
        return of_mean(self.of_rows(outcomes), self.from_mean)


@dataclass(frozen=True)
class AbsoluteError(MeanError):
    name = "mean_absolute_error"

    @staticmethod
    def loss(predictions: Array, y: Array) -> Array:
        return np.abs(predictions - y)


@dataclass(frozen=True)
class RelativeError(MeanError):
    name = "mean_absolute_percentage_error"

    @staticmethod
    def loss(predictions: Array, y: Array) -> Array:
        return np.abs(predictions - y) / np.maximum(np.abs(y), np.finfo(np.float64).eps)


@dataclass(frozen=True)
class SquaredError(MeanError):
    name = "mean_squared_error"


@dataclass(frozen=True)
class RootSquaredError(MeanError):
    name = "root_mean_squared_error"

    def from_mean(self, means: Floats) -> Floats:
        return np.sqrt(means)


@dataclass(frozen=True)
class R2(MeanError):
    """Its mean is relative to the variance of y."""

    name = "r2"
    words = "R²"
    span = -math.inf, 1.0
    chance_level = 0.0
    undefined_when = "y has one value only"
    greater_is_better = True

    def from_mean(self, means: Floats) -> Floats:
        return 1 - means

    def statistic(self, outcomes: Outcomes) -> Statistic:
        y = outcomes.targets.numbers - np.median(outcomes.targets.numbers)

        def explained(sums: Floats) -> Floats:
            residual, squares, total, weight = sums.T
            spread = squares - total**2 / weight
            spread = np.where(spread > 1e-12 * squares, spread, 0)
            return self.from_mean(ratio(residual, spread))

        return OfSums(
            np.column_stack([self.of_rows(outcomes), y**2, y, np.ones(len(y))]), explained
        )


@dataclass(frozen=True)
class CappedAbsoluteError(RowMean):
    """The mean of `min(|error|, cap)`. As a scorer it is negated.

    Parameters
    ----------
    cap : float
        The most that an absolute error counts, in the units of y. Fix it before seeing the rows.
    """

    cap: float
    name = "capped_absolute_error"
    task = "regressor"

    def __post_init__(self) -> None:
        object.__setattr__(self, "cap", check_between("cap", self.cap, 0, 1e150))

    def of_rows(self, outcomes: Outcomes) -> Array:
        return np.minimum(outcomes.errors, self.cap)

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return 0.0, self.cap

    def quantity(self, targets: Targets) -> str:
        return f"mean absolute error (each error capped at {self.cap:,.10g})"


@dataclass(frozen=True)
class CappedSquaredError(CappedAbsoluteError):
    """The mean of `min(|error|, cap) ** 2`. As a scorer it is negated.

    Parameters
    ----------
    cap : float
        The most that an absolute error counts, in the units of y. Fix it before seeing the rows.
    """

    name = "capped_squared_error"

    def of_rows(self, outcomes: Outcomes) -> Array:
        return np.square(super().of_rows(outcomes))

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return 0.0, self.cap * self.cap

    def quantity(self, targets: Targets) -> str:
        return f"mean squared error (each error capped at {self.cap:,.10g})"


@dataclass(frozen=True)
class ErrorQuantile(OfErrors):
    """A quantile of the absolute error. As a scorer it is negated.

    Parameters
    ----------
    q : float
        The proportion of rows whose error is at most the quantile, between 0 and 1.
    """

    q: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "q", check_between("q", self.q, 0, 1))

    @property
    def name(self) -> str:
        return "median_absolute_error" if self.q == 0.5 else f"error_quantile_{self.q:.10g}"

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        if weights is not None and np.ptp(weights) > 0:
            return super().value(outcomes, weights)
        errors = outcomes.errors
        return float(np.median(errors) if self.q == 0.5 else np.quantile(errors, self.q))

    def statistic(self, outcomes: Outcomes) -> Statistic:
        order = np.argsort(outcomes.errors)
        errors = outcomes.errors[order]

        def quantile(weights: Floats) -> Floats:
            reached = weights.take(order, axis=1).cumsum(axis=1)
            proportion = self.q * reached[:, -1:]
            # Where the proportion falls between two rows, both count, as in a median.
            first = (reached < proportion * (1 - 1e-12)).sum(axis=1)
            last = (reached <= proportion * (1 + 1e-12)).sum(axis=1)
            return (errors[first] + errors.take(last, mode="clip")) / 2

        return quantile

    def quantity(self, targets: Targets) -> str:
        if self.q == 0.5:
            return "median absolute error"
        return f"{100 * self.q:.10g}% quantile of the absolute error"

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        return [np.median(targets.numbers)]
