"""Metrics that are the mean of a value for each row."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.checks import check_between, check_option
from skcv_theory._utils.columns import listed
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.metrics.base import Metric, Statistic, of_mean
from skcv_theory.metrics.outcomes import Outcomes, Targets, finite_numbers
from skcv_theory.metrics.scorers import RESPONSE_METHODS


class RowMean(Metric):
    greater_is_better = False

    @abstractmethod
    def of_rows(self, outcomes: Outcomes) -> Array:
        """Each row's value, which lies within `extremes`."""

    def class_extremes(self, targets: Targets) -> Floats:
        """The extremes for a row of each label."""
        return np.tile(self.extremes(targets), (len(targets.labels), 1))

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        return float(np.average(self.of_rows(outcomes), weights=weights))

    def statistic(self, outcomes: Outcomes) -> Statistic:
        return of_mean(self.of_rows(outcomes))


@dataclass(frozen=True)
class ErrorRate(RowMean):
    name = "error"
    words = "error rate"
    loss = np.not_equal

    def of_rows(self, outcomes: Outcomes) -> Array:
        is_wrong = self.loss(outcomes.predicted, outcomes.targets.codes)
        return (is_wrong != self.greater_is_better).astype(np.float64)

    def fraction(self, outcomes: Outcomes) -> tuple[float, float]:
        return int(self.of_rows(outcomes).sum()), len(outcomes.targets)


@dataclass(frozen=True)
class Accuracy(ErrorRate):
    name = words = "accuracy"
    greater_is_better = True


@dataclass(frozen=True)
class MicroAveraged(Accuracy):
    """Over all classes together, recall, precision and F1 are each the accuracy."""

    rate: str

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.rate}_micro"


@dataclass(frozen=True)
class BrierScore(RowMean):
    """As in scikit-learn, it is halved for two classes."""

    name = "brier_score"
    words = "Brier score"
    methods = ("predict_proba",)

    def of_rows(self, outcomes: Outcomes) -> Array:
        targets, given = outcomes.targets, _summing_to_one(outcomes)
        is_class = targets.codes[:, np.newaxis] == np.arange(targets.n_classes)
        is_unknown = targets.codes >= targets.n_classes
        squares = np.minimum(((is_class - given) ** 2).sum(axis=1) + is_unknown, 2)
        return squares if targets.n_classes > 2 else squares / 2

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return 0.0, 2.0 if targets.n_classes > 2 else 1.0


@dataclass(frozen=True)
class LogLoss(RowMean):
    name = "log_loss"
    span = 0.0, math.inf
    methods = ("predict_proba",)

    def of_rows(self, outcomes: Outcomes) -> Array:
        targets, given = outcomes.targets, _summing_to_one(outcomes)
        _check_known_labels(targets, "probability")
        least = np.finfo(given.dtype).eps
        of_truth = given[np.arange(len(targets)), targets.codes].clip(least, 1 - least)
        return -xlogy(np.ones_like(of_truth), of_truth)


@dataclass(frozen=True)
class Cost(RowMean):
    """The mean cost of a classifier's decisions. As a scorer it is negated.

    Parameters
    ----------
    matrix : array-like of shape (n_classes, n_classes)
        The cost of each true class (row) and predicted class (column), in the order of
        `classes_`. A gain is a negative cost.
    """

    matrix: ArrayLike
    name = "cost"
    words = "mean cost"

    def __post_init__(self) -> None:
        costs = finite_numbers(self.matrix, "the cost matrix")  # type: ignore[arg-type]
        if costs.ndim != 2 or not 2 <= len(costs) == costs.shape[1]:
            raise ValueError(f"The cost matrix must be square; got shape {costs.shape}.")
        object.__setattr__(self, "matrix", tuple(map(tuple, costs.tolist())))

    def of_rows(self, outcomes: Outcomes) -> Array:
        return self._costs(outcomes.targets)[outcomes.targets.codes, outcomes.predicted]

    def extremes(self, targets: Targets) -> tuple[float, float]:
        costs = self._costs(targets)
        return float(costs.min()), float(costs.max())

    def class_extremes(self, targets: Targets) -> Floats:
        costs = self._costs(targets)
        return np.column_stack([costs.min(axis=1), costs.max(axis=1)])

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        return [(targets.proportions(weights) @ self._costs(targets)).argmin()]

    def _costs(self, targets: Targets) -> Floats:
        costs = np.array(self.matrix)
        if len(costs) != targets.n_classes:
            raise ValueError(
                f"The cost matrix is for {len(costs)} classes; the model has {targets.n_classes}."
            )
        _check_known_labels(targets, "cost")
        return costs


@dataclass(frozen=True)
class BoundedLoss(RowMean):
    """The mean of your own loss of each row. As a scorer it is negated.

    Parameters
    ----------
    function : callable
        `function(y, predictions)` gives an array with each row's loss, which must depend on that
        row alone. To be pickled, it must be defined at the top level of a module.
    low, high : float
        The least and the greatest loss that any row can have, not only those at hand.
    response_method : {"predict", "predict_proba", "decision_function"}, default="predict"
        Where `predictions` come from. As with `make_scorer`, two classes give one column: that of
        `classes_[1]`.
    """

    function: Callable[[Array, Array], ArrayLike]
    low: float
    high: float
    response_method: str = field(default="predict", kw_only=True)
    task = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"function must be callable; got {self.function!r}.")
        low = check_between("low", self.low, -math.inf, math.inf)
        check_between("high", self.high, low, math.inf)
        check_option("response_method", self.response_method, RESPONSE_METHODS)

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", "")
        return name if name.isidentifier() else "loss"

    @property
    def methods(self) -> tuple[str, ...]:
        return (self.response_method,)

    def of_rows(self, outcomes: Outcomes) -> Array:
        targets, response = outcomes.targets, outcomes.response(self.response_method)
        if self.response_method == "predict":
            _ = outcomes.errors if targets.classes is None else outcomes.predicted  # refuses NaN
            response = response.ravel()
        elif targets.n_classes == 2:
            response = outcomes.scores(1, self.methods)
        else:
            finite_numbers(response, self.response_method)
        losses = finite_numbers(self.function(targets.y.copy(), response.copy()), "the loss")  # type: ignore[arg-type]
        if losses.shape != (len(targets),):
            raise ValueError(
                f"The function must give one loss for each of the {len(targets):,} rows; "
                f"got shape {losses.shape}."
            )
        if len(outside := np.flatnonzero((losses < self.low) | (losses > self.high))):
            raise ValueError(
                f"The loss of row {outside[0]} is {losses[outside[0]]}, outside its range from "
                f"low={self.low} to high={self.high}. Cap the loss in the function."
            )
        return losses

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return float(self.low), float(self.high)

    def quantity(self, targets: Targets) -> str:
        return f"mean {self.name}"

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        if targets.classes is None:
            return super().constants(targets, weights)
        return np.argsort(-targets.counts[: targets.n_classes])[:10].tolist()

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float | None:
        # The function need not be defined for predictions that the user's model never makes.
        found = attempt(lambda: Metric.baseline(self, targets, weights))
        return None if isinstance(found, Failure) else found


def _summing_to_one(outcomes: Outcomes) -> Array:
    given = outcomes.probabilities
    if np.abs(given @ np.ones(given.shape[1]) - 1).max() > 1e-3:
        raise ValueError("The rows of predict_proba do not add up to 1.")
    # scikit-learn's scorers read only the second of two columns.
    return np.column_stack([1 - given[:, 1], given[:, 1]]) if given.shape[1] == 2 else given


def _check_known_labels(targets: Targets, what: str) -> None:
    if others := targets.labels[targets.n_classes :]:
        raise ValueError(
            f"y has the labels {listed(others)}, which are not among the model's classes and so "
            f"have no {what}."
        )
