"""Metrics of the confusion counts: rates, and also correlation, kappa and likelihood ratios."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.checks import check_between
from skcv_theory.metrics.base import Metric, OfCounts, Statistic, ratio
from skcv_theory.metrics.outcomes import Outcomes, Targets

# The confusion code of a row is 2 * (is of the class) + (is predicted so).
TN, FP, FN, TP = range(4)


class CountRatio(NamedTuple):
    """good / (good + bad), where each count of one class against the rest adds to one of them."""

    good: tuple[float, float, float, float]
    bad: tuple[float, float, float, float]

    def of(self, counts: Floats, otherwise: float = math.nan) -> Floats:
        good = counts @ self.good
        return ratio(good, good + counts @ self.bad, otherwise)


def f_score_ratio(beta: float) -> CountRatio:
    return CountRatio((0, 0, 0, 1 + beta**2), (0, 1, beta**2, 0))


COUNT_RATIOS = {
    "recall": CountRatio((0, 0, 0, 1), (0, 0, 1, 0)),
    "specificity": CountRatio((1, 0, 0, 0), (0, 1, 0, 0)),
    "precision": CountRatio((0, 0, 0, 1), (0, 1, 0, 0)),
    "npv": CountRatio((1, 0, 0, 0), (0, 0, 1, 0)),
    "jaccard": CountRatio((0, 0, 0, 1), (0, 1, 1, 0)),
    "f1": f_score_ratio(1),
}
_WORDS = {
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "jaccard": "Jaccard index",
    "f1": "F1 score",
}


def confusion_codes(outcomes: Outcomes, code: int) -> Ints:
    return 2 * (outcomes.targets.codes == code) + (outcomes.predicted == code)


def of_class_counts(
    outcomes: Outcomes, finish: Callable[[Floats, Floats, Floats], Floats]
) -> OfCounts:
    """A statistic of the hits, the misses and the false alarms, each [weighting, label]."""
    truth, predicted, n = outcomes.targets.codes, outcomes.predicted, len(outcomes.targets.labels)
    is_wrong = truth != predicted
    # A mistake counts twice: as a miss of one label, and as a false alarm of another.
    bins = [truth + n * is_wrong, np.where(is_wrong, 2 * n + predicted, 3 * n)]
    return OfCounts(bins, 3 * n + 1, lambda c: finish(c[:, :n], c[:, n : 2 * n], c[:, 2 * n : -1]))


@dataclass(frozen=True)
class OfOneClass(Metric):
    pos_label: Any = field(default=None, kw_only=True)

    def for_class(self, pos_label: Any) -> Self:
        return replace(self, pos_label=pos_label) if self.pos_label is None else self

    def code(self, targets: Targets) -> int:
        return targets.code_of(self.pos_label)

    def quantity(self, targets: Targets) -> str:
        return f"{super().quantity(targets)} for class {targets.labels[self.code(targets)]!r}"


class ClassRate(OfOneClass):
    """A ratio of the counts of one class against the rest."""

    rate: str  # the key in SHARES, for which `name` may be another word
    undefined_when = "no row counts in its denominator"
    stand_in = 0.0

    @property
    def count_ratio(self) -> CountRatio:
        return COUNT_RATIOS[self.rate]

    def statistic(self, outcomes: Outcomes) -> Statistic:
        codes = confusion_codes(outcomes, self.code(outcomes.targets))
        return OfCounts([codes], 4, self.count_ratio.of)

    def fraction(self, outcomes: Outcomes) -> tuple[float, float] | None:
        if max(self.count_ratio.good) != 1:  # an F-score counts some rows more than others
            return None
        counts = outcomes.one_vs_rest_counts[self.code(outcomes.targets)]
        good, bad = np.array(self.count_ratio) @ counts
        return int(good), int(good + bad)

    @property
    def words(self) -> str:  # type: ignore[override]
        return _WORDS.get(self.name, self.name)

    def depends_on_mix(self, targets: Targets) -> bool:
        return self.rate != "recall" and (self.rate != "specificity" or len(targets.labels) > 2)

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        if self.rate in ("recall", "specificity"):  # some constant always scores 1
            return super().constants(targets, weights)
        return list({0, min(self.code(targets), targets.n_classes - 1), targets.n_classes - 1})


@dataclass(frozen=True)
class NamedRate(ClassRate):
    rate: str
    synonym: str | None = None

    @property
    def name(self) -> str:
        return self.synonym or self.rate


@dataclass(frozen=True)
class FBeta(ClassRate):
    """The F-beta score of one class.

    Parameters
    ----------
    beta : float
        How many times more recall matters than precision.
    pos_label : label, optional
        The class. The default is as in `certify`, also in a scorer.
        It is needed for more classes, and for labels such as 1 and 2.
    """

    beta: float
    rate = "fbeta"

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", check_between("beta", self.beta, 0, math.inf))

    @property
    def name(self) -> str:
        return f"f{self.beta:.10g}"

    @property
    def count_ratio(self) -> CountRatio:
        return f_score_ratio(self.beta)

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"{self.name.upper()} score"


@dataclass(frozen=True)
class Averaged(Metric):
    """A rate, averaged as scikit-learn does it: over the labels that occur or are predicted."""

    rate: str
    average: str  # "macro", "weighted", or "balanced" for macro over the labels that occur

    @property
    def name(self) -> str:
        return "balanced_accuracy" if self.average == "balanced" else f"{self.rate}_{self.average}"

    @property
    def count_ratio(self) -> CountRatio:
        return COUNT_RATIOS[self.rate]

    def statistic(self, outcomes: Outcomes) -> Statistic:
        def averaged(hits: Floats, misses: Floats, false_alarms: Floats) -> Floats:
            counts = np.stack([np.zeros_like(hits), false_alarms, misses, hits], axis=-1)
            counted = self._class_weights(hits + misses, false_alarms)
            by_class = self.count_ratio.of(counts, otherwise=0)
            return (by_class * counted).sum(axis=1) / counted.sum(axis=1)

        return of_class_counts(outcomes, averaged)

    def quantity(self, targets: Targets) -> str:
        words = f"{self.average}-averaged {_WORDS.get(self.rate, self.rate)}"
        words = "balanced accuracy" if self.average == "balanced" else words
        return f"{words} over the {len(targets.labels):,} classes seen"

    def depends_on_mix(self, targets: Targets) -> bool:
        return self.rate != "recall" or self.average == "weighted"

    def _class_weights(self, support: Floats, false_alarms: Floats) -> Array:
        if self.average == "weighted":
            return support
        return (support > 0) | ((false_alarms > 0) & (self.average == "macro"))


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
        def likelihood_ratio(counts: Floats) -> Floats:
            recall = COUNT_RATIOS["recall"].of(counts)
            specificity = COUNT_RATIOS["specificity"].of(counts)
            if self.greater_is_better:
                return ratio(recall, 1 - specificity)
            return ratio(1 - recall, specificity)

        codes = confusion_codes(outcomes, self.code(outcomes.targets))
        return OfCounts([codes], 4, likelihood_ratio)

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
