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
    words = "Matthews correlation"
    span = -1.0, 1.0
    chance_level = 0.0
    undefined_when = "y or the predictions have one class only"
    stand_in = 0.0

    def statistic(self, outcomes: Outcomes) -> Statistic:
        def agreement(hits: Floats, misses: Floats, false_alarms: Floats) -> Floats:
            true, predicted = hits + misses, hits + false_alarms
            beyond_chance = hits.sum(axis=1) * true.sum(axis=1) - (true * predicted).sum(axis=1)
            return ratio(beyond_chance, self._scale(true, predicted))

        return of_class_counts(outcomes, agreement)

    def _scale(self, true: Floats, predicted: Floats) -> Floats:
        return np.sqrt(_unlike_pairs(true, true) * _unlike_pairs(predicted, predicted))


@dataclass(frozen=True)
class Kappa(Matthews):
    name = "cohen_kappa_score"
    words = "Cohen's kappa"
    undefined_when = "y and the predictions have the same one class only"
    stand_in = math.nan

    def _scale(self, true: Floats, predicted: Floats) -> Floats:
        return _unlike_pairs(true, predicted)


@dataclass(frozen=True)
class LikelihoodRatio(OfOneClass):
    """How many times more often rows of the class test positive than other rows do."""

    name = "positive_likelihood_ratio"
    span = 0.0, math.inf
    chance_level = 1.0
    undefined_when = "there is no false alarm, or no row of the class. Certify the two rates"
    stand_in = 1.0

    def statistic(self, outcomes: Outcomes) -> Statistic:
        def likelihood_ratio(cells: Floats) -> Floats:
            recall, specificity = SHARES["recall"].of(cells), SHARES["specificity"].of(cells)
            if self.greater_is_better:
                return ratio(recall, 1 - specificity)
            return ratio(1 - recall, specificity)

        return OfCounts([cells_of(outcomes, self.code(outcomes.targets))], 4, likelihood_ratio)

    def depends_on_mix(self, targets: Targets) -> bool:
        return len(targets.labels) > 2


@dataclass(frozen=True)
class NegativeLikelihoodRatio(LikelihoodRatio):
    name = "negative_likelihood_ratio"
    undefined_when = "there is no true negative, or no row of the class. Certify the two rates"
    greater_is_better = False


def _unlike_pairs(first: Floats, second: Floats) -> Floats:
    """The weight of the pairs whose classes differ, from each side's weight by class."""
    return (first * (second.sum(axis=1, keepdims=True) - second)).sum(axis=1)
