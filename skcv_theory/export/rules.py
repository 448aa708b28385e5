"""Rules as plain data that know no classifier."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.export.sources import NotExportable
from skcv_theory.export.values import Kind, as_number, category_text, last_floats_where, value_text

Operator: TypeAlias = Literal["<=", ">", "is", "is not", "is missing", "is present"]

AT_THRESHOLD = 1e-300  # the distance of a score that equals a threshold, and so passes it


@dataclass(frozen=True)
class Condition:
    """A question about one column. A comparison with a missing value is false, "is not" too.

    Attributes
    ----------
    column : str
        The column's name.
    operator : {"<=", ">", "is", "is not", "is missing", "is present"}
        The comparison.
    value : float, bool, datetime, timedelta, category or None
        What the column is compared with.

    Examples
    --------
    >>> print(Condition("age", "<=", 45.0))
    age <= 45
    """

    column: str
    operator: Operator
    value: Any = None

    def __str__(self) -> str:
        start = f"{value_text(self.column)} {self.operator}"
        return start if self.value is None else f"{start} {category_text(self.value)}"

    def holds(self, values: Array) -> Array:
        """Answer the question for each value of a column.

        Parameters
        ----------
        values : ndarray of shape (n_samples,)
            Floats with NaN for a missing value, or objects with None for one.

        Returns
        -------
        holds : ndarray of bool
            Where the condition holds.
        """
        are_categories = values.dtype == object
        present = np.not_equal(values, np.array(None)) if are_categories else ~np.isnan(values)
        if self.operator in ("is missing", "is present"):
            return present == (self.operator == "is present")
        value = np.array(self.value, dtype=object) if are_categories else as_number(self.value)
        if self.operator in ("is", "is not"):
            return present & ((values == value) == (self.operator == "is"))
        return values <= value if self.operator == "<=" else values > value


@dataclass(frozen=True)
class Feature:
    """A column of the table that the classifier was fitted on."""

    index: int
    kind: Kind = "number"
    # The first rows' least and greatest number, and how many different ones they held. They tell
    # how many digits a weight needs, and which column was a boolean before a Pipeline scaled it.
    low: float = 0.0
    high: float = 0.0
    n_values: int = 0
    has_missing: bool = False
    n_rows: int | None = 0  # 0 if an old pickle lacks it; None if the classifier does not count
    category_types: tuple[str, ...] = ()  # such as "text" and "numbers"; empty if unknown


class Threshold(NamedTuple):
    """Predict the class at `positive` where its response to `method` is at least `value`."""

    method: str
    value: float
    positive: int  # 0 or 1
    shifts_scores: bool = False  # `decision_function` then gives the `distances`

    def distances(self, responses: Array) -> Floats:
        """From the value, signed so that they are above 0 exactly for the second class."""
        excess = responses.astype(np.float64) - self.value
        excess = np.where(excess >= 0, np.maximum(excess, AT_THRESHOLD), excess)
        return excess if self.positive else -excess

    def distances_of(self, scores: Array, probabilities: Floats) -> Floats:
        """The same, from both responses of a classifier."""
        if self.method == "predict_proba":
            return self.distances(probabilities[:, self.positive])
        return self.distances(scores if self.positive else -scores)


@dataclass(frozen=True)
class StepRule:
    """Segment i reaches up to and including `thresholds[i]`, and one more lies above them all.

    The arrays have an entry for each segment, and last for a missing value.
    """

    feature: Feature
    thresholds: tuple[float, ...]
    classes: tuple[Any, ...]
    codes: Array  # into `classes`
    scores: Floats  # as `decision_function` gives them
    probabilities: Floats
    has_real_rates: bool

    @property
    def labels(self) -> list[Any]:
        return [self.classes[code] for code in self.codes]

    def under(self, threshold: Threshold) -> "StepRule":
        distances = threshold.distances_of(self.scores, self.probabilities)
        scores = distances if threshold.shifts_scores else self.scores
        return replace(self, codes=(distances > 0).astype(np.intp), scores=scores)


@dataclass(frozen=True)
class LinearRule:
    """`classes[1]` where the weighted features, and last the intercept, add up to enough."""

    features: tuple[Feature, ...]
    weights: tuple[float, ...]
    intercept: float
    classes: tuple[Any, ...]
    comparison: Literal[">", ">="] = ">"
    cutoff: float = 0.0
    log_odds_per_unit: float | None = None  # of the sum, if there are probabilities
    is_in_order: bool = True  # `predict` adds the terms one by one, and SQL can round alike
    thresholds: tuple[Threshold, ...] = ()  # around it, the innermost first

    @property
    def shifts(self) -> list[Threshold]:
        """The thresholds from which `decision_function` gives the distance."""
        return [each for each in self.thresholds if each.shifts_scores]

    def under(self, threshold: Threshold) -> "LinearRule":
        if threshold.method == "predict_proba" and self.log_odds_per_unit is None:
            raise NotExportable(
                "The threshold is on probabilities that are no logistic curve of the score. Set "
                "response_method='decision_function', and fit again."
            )

        def is_first_class(sums: Floats) -> Array:
            second = expit((self.log_odds_per_unit or 1) * sums)
            scores, probabilities = sums, np.column_stack([1 - second, second])
            for each in [*self.shifts, threshold]:
                scores = each.distances_of(scores, probabilities)
            return ~(scores > 0)

        last = float(last_floats_where(is_first_class, 1)[0])
        rule = replace(self, comparison=">", cutoff=last, thresholds=(*self.thresholds, threshold))
        # No distance is 0, so a threshold of 0 on them leaves the decision to the one before.
        decisive = self.shifts[-1] if self.shifts and threshold.value == 0 else threshold
        if decisive.positive and math.isfinite(last):  # so that the threshold itself is written
            return replace(rule, comparison=">=", cutoff=math.nextafter(last, math.inf) + 0.0)
        return rule


class TrainingRows(NamedTuple):
    """A card's training rows by their totals."""

    totals: Ints
    counts: Ints | None  # of each of `classes`; None if an old pickle lacks them
    weighted_rates: Floats | None  # of the positive class, if there were sample weights


@dataclass(frozen=True)
class PointsRule:
    """The `positive` class where the points of the conditions that hold reach `cutoff`."""

    features: tuple[Feature, ...]  # the column of each condition
    conditions: tuple[Condition, ...]
    points: tuple[int, ...]
    classes: tuple[Any, ...]
    positive: int  # 0 or 1
    cutoff: int
    threshold: float  # the total from which the card's own `decision_function` gives the distance
    totals: Ints  # every whole number from the lowest possible total to the highest
    probabilities: Floats  # of each class at each of them; the positive one's rises
    has_real_rates: bool
    training: TrainingRows
    distances: Floats | None = None  # at each total, if `decision_function` gives those instead

    @property
    def sign(self) -> int:
        """Whether `decision_function` rises or falls with the total."""
        return 1 if self.positive else -1

    def label_at(self, total: int) -> Any:
        return self.classes[self.positive if total >= self.cutoff else 1 - self.positive]

    def under(self, threshold: Threshold) -> "PointsRule":
        own = self.sign * (self.totals - self.threshold)
        scores = own if self.distances is None else self.distances
        distances = threshold.distances_of(scores, self.probabilities)
        rule = replace(self, distances=distances) if threshold.shifts_scores else self
        n_negative = np.count_nonzero(self.sign * distances < 0)
        return replace(rule, cutoff=int(self.totals[0] + n_negative))


Rule: TypeAlias = StepRule | LinearRule | PointsRule
