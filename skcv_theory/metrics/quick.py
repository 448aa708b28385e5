"""A scorer's value from raw responses, with the rows checked once for a whole search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Column, Floats
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import single_output
from skcv_theory.metrics.base import Metric, row_weights
from skcv_theory.metrics.losses import BrierScore, LogLoss
from skcv_theory.metrics.names import NAMED, metric_of_scoring
from skcv_theory.metrics.outcomes import Outcomes, Targets, check_same_kind
from skcv_theory.metrics.ranking import Ranking
from skcv_theory.metrics.rates import ClassRate

_RATES = ("recall", "precision", "f1", "jaccard")
_QUICK = {"roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"} | {
    rate + average for rate in _RATES for average in ("", "_macro", "_weighted")
}


@dataclass(frozen=True, eq=False)
class QuickScore:
    """Called with the raw output of one of `methods`. It gives NaN for an unusual response."""

    metric: Metric
    targets: Targets
    weights: Floats | None

    @property
    def methods(self) -> tuple[str, ...]:
        return self.metric.methods

    def __call__(self, response: Array, method: str) -> float:
        outcomes = Outcomes(self.targets, {method: np.asarray(response)})
        try:
            return self.metric.sign * self.metric.value(outcomes, self.weights)
        except ValueError:  # the real scorer may refuse it too, or only warn
            return np.nan


def quick_score(
    scoring: Any, y: Column, classes: Array | None, sample_weight: Column | None = None
) -> QuickScore | None:
    """What `scoring` gives on these rows, or None if only the real scorer can tell.

    `classes` are the model's, or None for a regressor. Unlike scikit-learn, it scores log loss
    and Brier against those, so the rows may lack a class and the labels may be text, and it never
    warns of an empty denominator.
    """
    flat, is_ours = single_output(y), isinstance(scoring, Metric)
    if flat is None or not (is_ours or (isinstance(scoring, str) and scoring in _QUICK)):
        return None
    metric = scoring if is_ours else NAMED[scoring.removeprefix("neg_")]
    metric = metric.for_class(metric_of_scoring(scoring)[1])
    targets = Targets(flat, None if classes is None else np.asarray(classes))

    def checked() -> QuickScore | None:
        metric.check_task(targets)
        quick = QuickScore(metric, targets, row_weights(sample_weight))
        return quick if is_ours or _agrees_with_scikit_learn(quick) else None

    found = attempt(checked)
    return None if isinstance(found, Failure) else found


def _agrees_with_scikit_learn(quick: QuickScore) -> bool:
    metric, targets, labels = quick.metric, quick.targets, quick.targets.labels
    if targets.n_classes < 2 or labels[: targets.n_classes] != sorted(labels[: targets.n_classes]):
        return False
    if targets.y.dtype.kind not in "biuU":
        check_same_kind(targets.y)
        if targets.y.dtype == object and not isinstance(targets.y[0], str):
            return False
    if isinstance(metric, Ranking | ClassRate):
        has_both = isinstance(metric, ClassRate) or targets.shares(quick.weights).all()
        return len(labels) == 2 and metric.pos_label in (None, *labels) and bool(has_both)
    if isinstance(metric, BrierScore | LogLoss):
        return len(labels) == targets.n_classes
    # A class whose rows all weigh nothing still counts in scikit-learn's macro average.
    return quick.weights is None or bool(quick.weights.all())
