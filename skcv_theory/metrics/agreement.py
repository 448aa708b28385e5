"""Metrics of the confusion counts that are no rates: correlation, kappa and likelihood ratios."""

import math
from dataclasses import dataclass

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory.metrics.base import Metric, Statistic, ratio
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import SHARES, OfOneClass, cells_of, of_class_counts
from skcv_theory.metrics.sums import OfCounts


@dataclass(frozen=True)
class Matthews(Metric):
    name = "matthews_corrcoef"
    undefined_when = "y or the predictions have one class only"
    stand_in = 0.0

    def statistic(self, outcomes: Outcomes) -> Statistic:
        def agreement(hits: Floats, misses: Floats, false_alarms: Floats) -> Floats:
            true, predicted = hits + misses, hits + false_alarms
            beyond_chance = hits.sum(axis=1) * true.sum(axis=1) - (true * predicted).sum(axis=1)
            return ratio(beyond_chance, self._scale(true, predicted))

        return of_class_counts(outcomes, agreement)

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return -1.0, 1.0

    def quantity(self, targets: Targets) -> str:
        return "Matthews correlation"

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float:
        return 0.0

    def _scale(self, true: Floats, predicted: Floats) -> Floats:
        return np.sqrt(_unlike_pairs(true, true) * _unlike_pairs(predicted, predicted))


@dataclass(frozen=True)
class Kappa(Matthews):
    name = "cohen_kappa_score"
    undefined_when = "y and the predictions have the same one class only"
    stand_in = math.nan

    def quantity(self, targets: Targets) -> str:
        return "Cohen's kappa"

    def _scale(self, true: Floats, predicted: Floats) -> Floats:
        return _unlike_pairs(true, predicted)


@dataclass(frozen=True)
class LikelihoodRatio(OfOneClass):
    """How many times more often rows of the class test positive than other rows do."""

    name = "positive_likelihood_ratio"
    undefined_when = "there is no false alarm, or no row of the class. Certify the two rates"
    stand_in = 1.0

    def statistic(self, outcomes: Outcomes) -> Statistic:
        def likelihood_ratio(cells: Floats) -> Floats:
            recall, specificity = SHARES["recall"].of(cells), SHARES["specificity"].of(cells)
            if self.greater_is_better:
                return ratio(recall, 1 - specificity)
            return ratio(1 - recall, specificity)

        return OfCounts([cells_of(outcomes, self.code(outcomes.targets))], 4, likelihood_ratio)

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return 0.0, math.inf

    def quantity(self, targets: Targets) -> str:
        return self._for_the_class(super().quantity(targets), targets)

    def depends_on_mix(self, targets: Targets) -> bool:
        return len(targets.labels) > 2

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float:
        return 1.0


@dataclass(frozen=True)
class NegativeLikelihoodRatio(LikelihoodRatio):
    name = "negative_likelihood_ratio"
    undefined_when = "there is no true negative, or no row of the class. Certify the two rates"
    greater_is_better = False


def _unlike_pairs(first: Floats, second: Floats) -> Floats:
    """The weight of the pairs whose classes differ, from each side's weight by class."""
    return (first * (second.sum(axis=1, keepdims=True) - second)).sum(axis=1)
