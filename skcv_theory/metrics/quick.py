"""A scorer's value from raw responses, with the rows checked once for a whole search."""

from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Column, Floats, Ints
from skcv_theory._utils.rows import single_output
from skcv_theory.metrics.base import Metric, row_weights
from skcv_theory.metrics.losses import BrierScore, LogLoss
from skcv_theory.metrics.names import NAMED, POSITIVE_IS_ONE, metric_of_scorer
from skcv_theory.metrics.outcomes import Outcomes, Targets, check_same_kind
from skcv_theory.metrics.ranking import Ranking
from skcv_theory.metrics.rates import Averaged, ClassRate, FBeta
from skcv_theory.metrics.regression import R2, MeanError
from skcv_theory.metrics.scorer_fields import MADE_SCORER, fields_of
from skcv_theory.protocols import RowLoss

_NAMES = (
    *("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "matthews_corrcoef"),
    *("neg_log_loss", "neg_brier_score", "r2", "neg_mean_absolute_error"),
    *("neg_mean_squared_error", "neg_root_mean_squared_error"),
    *(
        rate + average
        for rate in ("recall", "precision", "f1", "jaccard")
        for average in ("", "_macro", "_weighted")
    ),
    *("recall_micro", "precision_micro", "f1_micro"),
)
_OWN_NAMES = {name.removeprefix("neg_") for name in _NAMES}
_BY_NAME = {
    name: NAMED[name.removeprefix("neg_")].for_class(1 if name in POSITIVE_IS_ONE else None)
    for name in _NAMES
}


class QuickScore:
    """A metric on fixed rows, with scikit-learn's sign.

    Attributes
    ----------
    methods : tuple of str
        The response methods that serve, the preferred one first.
    row_loss : RowLoss or None
        If the metric adds up over rows, the loss that a path can total for all its models at
        once. Only then do `from_totals` and `standard_error` apply.
    adds_exactly : bool
        Whether that total is the same in any order of adding.
    tolerates_rounding : bool
        Whether a total that is off in its last digits gives nearly the same score.
    """

    row_loss: RowLoss | None = None
    adds_exactly = False
    tolerates_rounding = False

    def __init__(self, metric: Metric, targets: Targets, weights: Floats | None) -> None:
        self.metric, self.targets, self.weights = metric, targets, weights
        self.methods = metric.methods

    def __call__(self, response: Array, method: str) -> float:
        """The score of one model's raw response, or NaN where the real scorer should be asked."""
        outcomes = Outcomes(self.targets, {method: np.asarray(response)})
        try:
            return self.metric.score(outcomes, self.weights)
        except ValueError:  # the real scorer may refuse it too, or only warn
            return np.nan

    def from_totals(self, totals: Floats) -> Floats:
        """The score of each model, from its total of `row_loss`."""
        raise NotImplementedError

    def standard_error(self, predictions: Array, groups: Ints | None) -> float:
        """The standard error of one model's score, over rows or over groups."""
        raise NotImplementedError


class _Summed(QuickScore):
    """A metric that follows from the total of `loss`, in which each row has its `factor`."""

    metric: Any
    tolerates_rounding = True

    def __init__(self, metric: Metric, targets: Targets, weights: Floats | None, y: Array) -> None:
        super().__init__(metric, targets, weights)
        self.y, self.row_loss = y, self._weighted_losses
        self.factors = np.ones(len(y)) if weights is None else weights

    @cached_property
    def total_factor(self) -> float:
        return float(self.factors.sum())

    def standard_error(self, predictions: Array, groups: Ints | None) -> float:
        losses = self._weighted_losses(predictions)
        total = losses.sum()
        deviations = losses - self.factors * total / self.total_factor
        error = np.linalg.norm(deviations if groups is None else np.bincount(groups, deviations))
        better, worse = self.from_totals(np.array([total, total + error]))
        return float(better - worse)

    def _weighted_losses(self, predictions: Array, rows: Array | slice = slice(None)) -> Floats:
        return self.factors[rows] * self.metric.loss(np.ravel(predictions), self.y[rows])


class _SummedMistakes(_Summed):
    """Accuracy, and balanced accuracy, in which every class has the same total factor."""

    def __init__(self, metric: Metric, targets: Targets, weights: Floats | None) -> None:
        super().__init__(NAMED["accuracy"], targets, weights, targets.y)
        self.is_text = isinstance(self.y[0], str)
        self.is_balanced = isinstance(metric, Averaged)
        self.adds_exactly = weights is None and not self.is_balanced
        if self.is_balanced:
            self.codes = np.unique(self.y, return_inverse=True)[1]
            self.class_weights = np.bincount(self.codes, weights)
            divisors = np.where(self.class_weights == 0, 1, self.class_weights)
            self.factors = self.factors / divisors[self.codes]

    def __call__(self, response: Array, method: str) -> float:
        # Right rows are summed as scikit-learn sums them, so that a search breaks ties alike.
        predictions = np.asarray(response)
        if predictions.size != len(self.y) or not self._are_labels(predictions):
            return np.nan
        right = predictions.ravel() == self.y
        if self.adds_exactly:
            return np.count_nonzero(right) / len(right)
        right = right if self.weights is None else self.weights * right
        if not self.is_balanced:
            return float(right.sum() / self.total_factor)
        occurs = self.class_weights > 0
        return float((np.bincount(self.codes, right)[occurs] / self.class_weights[occurs]).mean())

    def from_totals(self, totals: Floats) -> Floats:
        return (self.total_factor - np.maximum(totals, 0)) / self.total_factor

    def _weighted_losses(self, predictions: Array, rows: Array | slice = slice(None)) -> Floats:
        if not self._are_labels(np.asarray(predictions)):
            return self.factors[rows] * np.nan
        return super()._weighted_losses(predictions, rows)

    def _are_labels(self, predictions: Array) -> bool:
        """False for raw scores, and for numbers against text, which would all count as wrong."""
        if predictions.dtype.kind == "f" and (predictions != predictions.round()).any():
            return False
        return predictions.size == 0 or isinstance(predictions.flat[0], str) == self.is_text


class _SummedErrors(_Summed):
    """A regressor's mean errors, and R²."""

    def __init__(self, metric: Metric, targets: Targets, weights: Floats | None) -> None:
        super().__init__(metric, targets, weights, targets.numbers)
        self.divisor = self.total_factor
        if isinstance(metric, R2):
            mean = np.average(self.y, weights=self.factors)
            self.divisor = float((self.factors * (self.y - mean) ** 2).sum())
        self.tolerates_rounding = self.divisor > 0

    def __call__(self, response: Array, method: str) -> float:
        predictions = np.asarray(response)
        # Where neither side is float64, scikit-learn rounds to single precision.
        is_float64 = np.float64 in (self.targets.y.dtype, predictions.dtype)
        if predictions.size != len(self.y) or not is_float64:
            return np.nan
        return float(self.from_totals(self._weighted_losses(predictions).sum()))

    def from_totals(self, totals: Floats) -> Floats:
        totals = np.maximum(totals, 0)  # running sums can round below zero
        # With constant targets, scikit-learn's R² is 1 at a total of zero, and 0 at any other.
        means = totals / self.divisor if self.divisor else np.sign(totals)
        return self.metric.sign * self.metric.from_mean(means)


def quick_score(
    scoring: Any, y: Column, classes: Array | None, sample_weight: Column | None = None
) -> QuickScore | None:
    """What `scoring` gives on these rows, or None if only the real scorer can tell.

    `scoring` is a name, a `make_scorer` object or a `Metric`. `classes` are the model's, or None
    for a regressor. Unlike scikit-learn, it scores log loss and Brier against those, so the rows
    may lack a class and the labels may be text, and it never warns of an empty denominator.
    """
    flat = single_output(y)
    classes = None if classes is None else np.asarray(classes)
    metric = scoring if isinstance(scoring, Metric) else _same_as_scorer(scoring, classes)
    if flat is None or metric is None or len(flat) == 0:
        return None
    try:
        targets, weights = Targets(flat, classes), row_weights(sample_weight)
        metric.check_task(targets)
        if flat.dtype.kind == "f":
            _ = targets.numbers  # refuses NaN
        if isinstance(metric, MeanError):
            return _SummedErrors(metric, targets, weights) if len(flat) > 1 else None
        if metric in (NAMED["accuracy"], NAMED["balanced_accuracy"]):
            return _SummedMistakes(metric, targets, weights)
        is_alike = metric is scoring or _agrees_with_scikit_learn(metric, targets, weights)
    except ValueError:  # the real scorer has its own words for bad rows
        return None
    return QuickScore(metric, targets, weights) if is_alike else None


def _same_as_scorer(scoring: Any, classes: Array | None) -> Metric | None:
    if not isinstance(scoring, MADE_SCORER):
        return _BY_NAME.get(scoring) if isinstance(scoring, str) else None
    kwargs, metric = fields_of(scoring).kwargs, metric_of_scorer(scoring, classes)
    # These settings leave the metric as it is, but change the score of unusual rows.
    if "labels" in kwargs or kwargs.get("zero_division", 0) not in (0, "warn"):
        return None
    return metric if isinstance(metric, FBeta) or (metric and metric.name in _OWN_NAMES) else None


def _agrees_with_scikit_learn(metric: Metric, targets: Targets, weights: Floats | None) -> bool:
    labels = targets.labels
    if targets.n_classes < 2 or labels[: targets.n_classes] != sorted(labels[: targets.n_classes]):
        return False
    if targets.y.dtype.kind not in "biuU":
        check_same_kind(targets.y)
        if targets.y.dtype == object and not isinstance(targets.y[0], str):
            return False
    if isinstance(metric, Ranking | ClassRate):
        has_both = isinstance(metric, ClassRate) or targets.proportions(weights).all()
        return len(labels) == 2 and metric.pos_label in (None, *labels) and bool(has_both)
    if isinstance(metric, BrierScore | LogLoss):
        return len(labels) == targets.n_classes
    # A class whose rows all weigh nothing still counts in scikit-learn's macro average.
    return weights is None or bool(weights.all())
