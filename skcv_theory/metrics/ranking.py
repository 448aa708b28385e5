"""Metrics of how well scores rank one class above the rest."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory.metrics.base import Statistic, UndefinedMetric, ratio
from skcv_theory.metrics.outcomes import UNSHIFTED, Outcomes, Targets
from skcv_theory.metrics.rates import OfOneClass


class Thresholds:
    """Rows sorted once, so that any weighting gives the counts above each distinct score.

    With `corners`, a run of scores that only negative rows have counts as one.
    """

    def __init__(self, scores: Array, is_positive: Array, *, corners: bool) -> None:
        order = np.argsort(-scores, kind="stable")
        ranked, is_positive = scores[order], is_positive[order]
        ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(order) - 1)
        n_positives = is_positive.cumsum()[ends]
        if corners:
            rises = np.diff(n_positives, prepend=0) > 0
            kept = rises | np.append(rises[1:], True)
            ends, n_positives = ends[kept], n_positives[kept]
        self._sides = (
            (order[is_positive], n_positives),
            (order[~is_positive], ends + 1 - n_positives),
        )

    def counts(self, weights: Floats) -> list[Floats]:
        """The weight of true and of false positives, [weighting, threshold], from 0 upwards."""
        counts = []
        for rows, n_above in self._sides:
            running = np.zeros((len(weights), len(rows) + 1))
            weights.take(rows, axis=1).cumsum(axis=1, out=running[:, 1:])
            counts.append(running.take(np.append(0, n_above), axis=1))
        return counts


@dataclass(frozen=True)
class Ranking(OfOneClass):
    response_methods: tuple[str, ...] = ("decision_function", "predict_proba")

    @property
    def methods(self) -> tuple[str, ...]:
        return self.response_methods

    @abstractmethod
    def _area(self, hits: Floats, false_alarms: Floats) -> Floats: ...

    def scored(self, outcomes: Outcomes) -> tuple[Array, Array]:
        """Each row's score, and whether it is of the class."""
        targets = outcomes.targets
        if len(targets.labels) > 2 and self.pos_label is None:
            raise ValueError(
                f"{self.name} needs two classes, and there are {len(targets.labels)}. Give "
                "pos_label to rank one class against the rest."
            )
        code = self.code(targets)
        if targets.counts[code] in (0, len(targets)):
            raise UndefinedMetric(
                f"{self.name} needs rows of class {targets.labels[code]!r} and of another, but y "
                f"has {'only one class' if targets.counts.max() == len(targets) else 'none of it'}."
            )
        # With many classes, a decision function's column need not be that of one class.
        methods = self.methods if targets.n_classes == 2 else sorted(self.methods, reverse=True)
        if UNSHIFTED in outcomes.responses and "decision_function" in methods:
            methods = [UNSHIFTED]
        return outcomes.scores(code, methods), targets.codes == code

    def statistic(self, outcomes: Outcomes) -> Statistic:
        thresholds = Thresholds(*self.scored(outcomes), corners=True)
        return lambda weights: self._area(*thresholds.counts(weights))

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        # The terms are summed as scikit-learn sums them, so that a search breaks ties alike.
        scores, is_positive = self.scored(outcomes)
        weights = np.ones(len(scores)) if weights is None else weights
        kept = weights > 0
        thresholds = Thresholds(scores[kept], is_positive[kept], corners=False)
        return float(self._area(*self._thinned(*thresholds.counts(weights[np.newaxis, kept])))[0])

    def _thinned(self, hits: Floats, false_alarms: Floats) -> tuple[Floats, Floats]:
        return hits, false_alarms


@dataclass(frozen=True)
class Auc(Ranking):
    name = "roc_auc"
    words = "ROC AUC"
    chance_level = 0.5

    def code(self, targets: Targets) -> int:
        # Either of two classes has the same AUC.
        return 1 if self.pos_label is None and targets.n_classes == 2 else super().code(targets)

    def depends_on_mix(self, targets: Targets) -> bool:
        return len(targets.labels) > 2

    def _area(self, hits: Floats, false_alarms: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            recall, fall_out = hits / hits[:, -1:], false_alarms / false_alarms[:, -1:]
        return (np.diff(fall_out) * (recall[:, 1:] + recall[:, :-1])).sum(axis=1) / 2

    def _thinned(self, hits: Floats, false_alarms: Floats) -> tuple[Floats, Floats]:
        kept = np.ones(hits.shape[1], dtype=bool)
        kept[2:-1] = (np.diff(hits[0, 1:], 2) != 0) | (np.diff(false_alarms[0, 1:], 2) != 0)
        return hits[:, kept], false_alarms[:, kept]


@dataclass(frozen=True)
class AveragePrecision(Ranking):
    name = "average_precision"
    words = "average precision"

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float:
        return float(targets.proportions(weights)[self.code(targets)])

    def _area(self, hits: Floats, false_alarms: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            gains = np.diff(hits / hits[:, -1:])
        precision = ratio(hits[:, 1:], hits[:, 1:] + false_alarms[:, 1:], 0.0)
        return (gains[:, ::-1] * precision[:, ::-1]).sum(axis=1)
