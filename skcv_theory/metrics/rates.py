"""Metrics of the confusion counts."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.checks import check_between
from skcv_theory.metrics.base import Metric, Statistic, ratio, totals
from skcv_theory.metrics.outcomes import Outcomes, Targets

TN, FP, FN, TP = range(4)  # the cell of a row is 2 * (is of the class) + (is predicted so)


class Share(NamedTuple):
    """good / (good + bad), where each cell of one class against the rest adds to one of them."""

    good: tuple[float, float, float, float]
    bad: tuple[float, float, float, float]

    def of(self, cells: Floats, otherwise: float = 0.0) -> Floats:
        good = cells @ self.good
        return ratio(good, good + cells @ self.bad, otherwise)


def f_share(beta: float) -> Share:
    return Share((0, 0, 0, 1 + beta**2), (0, 1, beta**2, 0))


SHARES = {
    "recall": Share((0, 0, 0, 1), (0, 0, 1, 0)),
    "specificity": Share((1, 0, 0, 0), (0, 1, 0, 0)),
    "precision": Share((0, 0, 0, 1), (0, 1, 0, 0)),
    "npv": Share((1, 0, 0, 0), (0, 0, 1, 0)),
    "jaccard": Share((0, 0, 0, 1), (0, 1, 1, 0)),
    "f1": f_share(1),
}
_WORDS = {"npv": "negative predictive value", "jaccard": "Jaccard index", "f1": "F1 score"}


def cells_of(outcomes: Outcomes, code: int) -> Ints:
    return 2 * (outcomes.targets.codes == code) + (outcomes.predicted == code)


@dataclass(frozen=True)
class OfOneClass(Metric):
    pos_label: Any = field(default=None, kw_only=True)

    def for_class(self, pos_label: Any) -> Self:
        return replace(self, pos_label=pos_label) if self.pos_label is None else self

    def code(self, targets: Targets) -> int:
        return targets.code_of(self.pos_label)

    def _for_the_class(self, words: str, targets: Targets) -> str:
        return f"{words} for class {targets.labels[self.code(targets)]!r}"


class ClassRate(OfOneClass):
    """A share of one class against the rest. With no rows in the denominator it is 0."""

    @property
    def share(self) -> Share:
        return SHARES[self.name]

    def statistic(self, outcomes: Outcomes) -> Statistic:
        cells = cells_of(outcomes, self.code(outcomes.targets))
        return lambda weights: self.share.of(totals(cells, weights, 4))

    def quantity(self, targets: Targets) -> str:
        return self._for_the_class(_WORDS.get(self.name, self.name), targets)

    def depends_on_mix(self, targets: Targets) -> bool:
        return self.name != "recall" and (self.name != "specificity" or len(targets.labels) > 2)

    def constants(self, targets: Targets, weights: Floats | None) -> list[Any]:
        if self.name in ("recall", "specificity"):  # some constant always scores 1
            return super().constants(targets, weights)
        return list({0, min(self.code(targets), targets.n_classes - 1), targets.n_classes - 1})


@dataclass(frozen=True)
class NamedRate(ClassRate):
    rate: str

    @property
    def name(self) -> str:
        return self.rate


@dataclass(frozen=True)
class FBeta(ClassRate):
    """The F-beta score of one class.

    Parameters
    ----------
    beta : float
        How many times more recall matters than precision.
    pos_label : label, optional
        The class. By default it is the `pos_label` of `certify`, or else `classes_[1]`.
    """

    beta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", check_between("beta", self.beta, 0, math.inf))

    @property
    def name(self) -> str:
        return f"f{self.beta:.10g}"

    @property
    def share(self) -> Share:
        return f_share(self.beta)

    def quantity(self, targets: Targets) -> str:
        return self._for_the_class(f"{self.name.upper()} score", targets)


@dataclass(frozen=True)
class Averaged(Metric):
    """A rate, averaged as scikit-learn does it: over the labels that occur or are predicted."""

    rate: str
    average: str  # "macro", "weighted", or "balanced" for macro over the labels that occur

    @property
    def name(self) -> str:
        return "balanced_accuracy" if self.average == "balanced" else f"{self.rate}_{self.average}"

    @property
    def share(self) -> Share:
        return SHARES[self.rate]

    def statistic(self, outcomes: Outcomes) -> Statistic:
        truth, predicted, n = (
            outcomes.targets.codes,
            outcomes.predicted,
            len(outcomes.targets.labels),
        )
        hits_apart, misses = truth + n * (truth == predicted), np.flatnonzero(truth != predicted)

        def averaged(weights: Floats) -> Floats:
            missed, found = np.split(totals(hits_apart, weights, 2 * n), 2, axis=1)
            false_alarms = totals(predicted[misses], weights.take(misses, axis=1), n)
            cells = np.stack([np.zeros_like(found), false_alarms, missed, found], axis=-1)
            counted = self._class_weights(found + missed, false_alarms)
            return (self.share.of(cells) * counted).sum(axis=1) / counted.sum(axis=1)

        return averaged

    def quantity(self, targets: Targets) -> str:
        words = f"{self.average}-averaged {_WORDS.get(self.rate, self.rate)}"
        words = "balanced accuracy" if self.average == "balanced" else words
        return f"{words} over {len(targets.labels):,} classes"

    def depends_on_mix(self, targets: Targets) -> bool:
        return self.rate != "recall" or self.average == "weighted"

    def _class_weights(self, support: Floats, false_alarms: Floats) -> Array:
        if self.average == "weighted":
            return support
        return (support > 0) | ((false_alarms > 0) & (self.average == "macro"))
