"""What every metric does: take its value under weights, and serve as a scorer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.metadata_routing import MetadataRequest

from skcv_theory._typing import Array, Column, Estimator, Floats, Ints, Table
from skcv_theory._utils.columns import as_typed
from skcv_theory._utils.pipelines import own_positive_class
from skcv_theory._utils.stored import Stored
from skcv_theory.metrics.outcomes import Outcomes, Targets, finite_numbers

_MOST_DENSE_BINS = 32
# From weights [weighting, row] to a value for each weighting, which is NaN where there is none.
Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class OfSums:
    """`finish` of the weighted sum of each column of `terms[row, column]`."""

    terms: Any
    finish: Callable[[Floats], Floats]

    def __call__(self, weights: Floats) -> Floats:
        return self.finish(weights @ self.terms)

    def pooled(self, members: csr_array) -> "OfSums":
        """The same for weights of pools, where `members[pool, row]` is each row's own weight."""
        return OfSums(members @ self.terms, self.finish)


@dataclass(frozen=True, eq=False)
class OfCounts:
    """`finish` of the weight in each bin. Each array of `bins` names a bin for every row."""

    bins: list[Ints]
    n_bins: int
    finish: Callable[[Floats], Floats]

    def __call__(self, weights: Floats) -> Floats:
        n = self.n_bins
        if n <= min(len(weights), _MOST_DENSE_BINS):  # one product then beats a loop
            return self.finish(weights @ sum(np.eye(n)[each] for each in self.bins))
        counts = [sum(np.bincount(each, row, n) for each in self.bins) for row in weights]
        return self.finish(np.array(counts))

    def pooled(self, members: csr_array) -> OfSums:
        n = members.shape[1]
        ones, starts, shape = np.ones(n), np.arange(n + 1), (n, self.n_bins)
        terms = sum(csr_array((ones, each, starts), shape) for each in self.bins)
        return OfSums(members @ terms, self.finish)


def of_mean(values: Floats, finish: Callable[[Floats], Floats] = np.asarray) -> OfSums:
    """`finish` of the weighted mean of `values`."""
    terms = np.column_stack([values, np.ones(len(values))])
    return OfSums(terms, lambda sums: finish(sums[:, 0] / sums[:, 1]))


class UndefinedMetric(ValueError):
    """The rows are too few, or lack a class, for a metric or its interval."""


class Metric(Stored, ABC):
    """A quantity of a model on some rows. Called as a scorer, it has scikit-learn's sign."""

    greater_is_better = True
    task: str | None = "classifier"  # or "regressor", or None for either
    words: str | None = None  # for a sentence, if `name` does not serve
    span = 0.0, 1.0  # the extremes, if they are the same for all targets
    chance_level: float | None = None  # the baseline, if it is the same on all rows
    ideal: float | None = None  # the best value, if both more and less are worse
    undefined_when = "it has no finite value"  # and its value is then NaN
    stand_in = math.nan  # the value that a scorer gives in that case

    @property
    @abstractmethod
    def name(self) -> str:
        """A name like those of scikit-learn's scorers, without `neg_`."""

    @property
    def methods(self) -> tuple[str, ...]:
        """The response methods that serve, the preferred one first."""
        return ("predict",)

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @abstractmethod
    def statistic(self, outcomes: Outcomes) -> Statistic:
        """Do the work that all weightings of the rows share."""

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        weights = np.ones(len(outcomes.targets)) if weights is None else weights
        return float(self.statistic(outcomes)(weights[np.newaxis])[0])

    def score(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        """The value as a scorer gives it: greater is better, and `stand_in` replaces NaN."""
        value = self.value(outcomes, weights)
        return self.sign * (self.stand_in if math.isnan(value) else value)

    def scores(self, outcomes: Outcomes) -> Statistic:
        """`statistic`, as a scorer gives it."""
        statistic = self.statistic(outcomes)
        return lambda weights: self.sign * np.nan_to_num(statistic(weights), nan=self.stand_in)

    def fraction(self, outcomes: Outcomes) -> tuple[float, float] | None:
        """The numerator and the denominator, if the value is one count of rows over another."""
        return None

    def extremes(self, targets: Targets) -> tuple[float, float]:
        """The least and the greatest value that any model can have on any rows."""
        return self.span

    def quantity(self, targets: Targets) -> str:
        """The metric's name in a sentence."""
        return self.words or self.name.replace("_", " ")

    def for_class(self, pos_label: Any) -> Self:
        """This metric with that positive class, if it takes one and has none."""
        return self

    def depends_on_mix(self, targets: Targets) -> bool:
        """Whether the value changes with the classes' proportions."""
        return True

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        """What a constant model should predict to do well: class positions, or numbers."""
        if targets.classes is None:
            mean = np.average(targets.numbers, weights=weights)
            return [mean, np.median(targets.numbers)]
        return [targets.proportions(weights)[: targets.n_classes].argmax()]

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float | None:
        """The value of a model that ignores X, if it has one."""
        if self.chance_level is not None:
            return self.chance_level
        values = [self.value(each, weights) for each in self._constant_models(targets, weights)]
        values = [value for value in values if np.isfinite(value)]
        return max(values, key=lambda value: self.sign * value, default=None)

    def check_task(self, targets: Targets) -> None:
        if self.task not in (None, "regressor" if targets.classes is None else "classifier"):
            raise ValueError(f"{self.name} needs a {self.task}, and this model is not one.")

    def __call__(
        self, estimator: Estimator, X: Table, y: Column, sample_weight: Column | None = None
    ) -> float:
        """Score a fitted model, as any scorer of scikit-learn does.

        Parameters
        ----------
        estimator : fitted classifier or regressor
            The model to score.
        X, y : array-like
            The rows and their true targets.
        sample_weight : array-like of shape (n_rows,), optional
            A weight for each row.

        Returns
        -------
        float
            The metric's value, negated if it is a loss.
        """
        check_consistent_length(X, y, sample_weight)
        classes = np.asarray(estimator.classes_) if is_classifier(estimator) else None
        targets = Targets(column_or_1d(as_typed(y, "y")), classes)
        assert_all_finite(targets.y, input_name="y")
        self.check_task(targets)
        offered = [method for method in self.methods if hasattr(estimator, method)][:1]
        responses = {method: np.asarray(getattr(estimator, method)(X)) for method in offered}
        metric = self.for_class(own_positive_class(estimator))
        return metric.score(Outcomes(targets, responses), row_weights(sample_weight))

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for `sample_weight`, where metadata routing is on."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # given weights, scikit-learn's searches ask this of every scorer in a dict

    def _constant_models(self, targets: Targets, weights: Floats | None) -> Iterator[Outcomes]:
        n = len(targets)
        for constant in self.constants(targets, weights):
            if targets.classes is None:
                yield Outcomes(targets, {"predict": np.full(n, constant)})
                continue
            proportions = targets.proportions(weights)[: targets.n_classes]
            of_unknown_labels = 1 - proportions.sum()
            proportions += of_unknown_labels / len(proportions)
            rows = np.broadcast_to(proportions.clip(0, 1), (n, len(proportions)))
            responses = {
                "predict": targets.classes[np.full(n, constant)],
                "predict_proba": rows,
                "decision_function": rows[:, 1] if len(proportions) == 2 else rows,
            }
            yield Outcomes(targets, responses)


def row_weights(sample_weight: Column | None) -> Floats | None:
    if sample_weight is None:
        return None
    weights = finite_numbers(sample_weight, "sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must hold one number a row, none negative, not all zero.")
    return weights


def ratio(numerators: Array, denominators: Array, otherwise: float = math.nan) -> Floats:
    out = np.full(np.shape(numerators), otherwise, dtype=np.float64)
    return np.divide(numerators, denominators, out=out, where=denominators != 0)
