"""The card of whole points for a few conditions that makes the fewest training errors."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Column, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.stored import Stored
from skcv_theory.classifiers._limits import Limits
from skcv_theory.classifiers._rule_mixin import RuleMixin
from skcv_theory.classifiers._scorecards.driver import FittedCard, Training, add_points, fit_cards
from skcv_theory.classifiers._scorecards.path import ScorecardPath, adopt_cards
from skcv_theory.classifiers._scorecards.rates import probabilities
from skcv_theory.classifiers._scorecards.search import Settings
from skcv_theory.classifiers._tables import check_table, read_column
from skcv_theory.classifiers._targets import check_two_classes, read_targets
from skcv_theory.export.rules import Condition, Feature, PointsRule
from skcv_theory.protocols import ComplexityPath, NotNested, check_sizes
from skcv_theory.theory.model_classes import Scorecards

_DEFAULT_PATH_LENGTH = 10
_LARGEST_MAX_CONDITIONS = 100
_LARGEST_MAX_POINTS = 100
_LARGEST_MAX_THRESHOLDS = 10_000


class ScorecardClassifier(Stored, RuleMixin, ClassifierMixin, BaseEstimator):
    """Minimise the weighted count of training errors over cards that can be added up by hand.

    A card gives whole points for conditions such as "age <= 45", "job is fixed" and "income is
    missing", and predicts the second class where their total is above a threshold. It takes a raw
    table of numbers, text, categories, booleans, dates and gaps. A missing value fails every
    comparison, and a category that `fit` did not see earns no points.

    Parameters
    ----------
    max_conditions : int, default=5
        The most conditions on the card, up to 100. Several may be on one column.
    max_points : int, default=5
        A condition earns from -`max_points` to `max_points`. At most 100.
    max_thresholds : int, default=9
        How many evenly spaced quantiles of a column are tried as thresholds.
    include : list of str or int, default=None
        Columns, by name or position, that each get at least one condition.
    signs : dict, default=None
        From column to +1, if a larger value must never lower the total, or -1, if it must never
        raise it. Missing values are not bound by it. Text and categories cannot have a sign.
    effort : float, default=1.0
        Scales the work of the search, in proportion.
    max_time : float, default=None
        Seconds of search after which the best card so far is returned. Compiling and reading the
        table are not counted. It makes results depend on the clock.
    class_weight : dict or "balanced", default=None
        Multiplies the weights of each class's rows, in the probabilities too.
    random_state : int, RandomState or None, default=0
        Seeds the search.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels. Points count towards the second.
    conditions_ : list of Condition
        In the order of the columns. It is empty if no card beats the heavier class.
    points_ : ndarray of int
        The points of each condition. None is zero.
    threshold_ : float
        A total above it predicts `classes_[1]`. It is a whole number and a half.
    totals_, rates_ : ndarray
        The totals of the training rows, and the weighted share of `classes_[1]` at each, pooled
        with its neighbours where it would fall. `predict_proba` rests on these.
    training_error_ : float
        The error rate of `predict` on the training rows, under sample and class weights.
    training_errors_ : ndarray of shape (max_conditions,)
        Entry d - 1 is that rate with at most d conditions, or NaN if `include` needs more.
    optimal_ : bool
        True only if it is proved that no card within the limits, on the thresholds that were
        tried, has a lower error.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had names.

    Examples
    --------
    >>> X = [[23, "rent"], [31, "own"], [38, "rent"], [52, "own"], [57, "rent"], [64, "own"]]
    >>> model = ScorecardClassifier().fit(X, ["late", "paid", "late", "paid", "paid", "paid"])
    >>> [str(condition) for condition in model.conditions_], model.points_.tolist()
    (['x0 <= 40', 'x1 is rent'], [-1, -1])
    >>> model.threshold_, model.training_error_, model.optimal_
    (-1.5, 0.0, True)
    """

    complexity_param = "max_conditions"

    classes_: Array
    conditions_: list[Condition]
    points_: Ints
    threshold_: float
    totals_: Ints
    rates_: Floats
    training_error_: float
    training_errors_: Floats
    optimal_: bool
    _features: tuple[Feature, ...]
    _is_weighted: bool

    def __init__(
        self,
        max_conditions: int = 5,
        *,
        max_points: int = 5,
        max_thresholds: int = 9,
        include: Any = None,
        signs: Any = None,
        effort: float = 1.0,
        max_time: float | None = None,
        class_weight: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_conditions = max_conditions
        self.max_points = max_points
        self.max_thresholds = max_thresholds
        self.include = include
        self.signs = signs
        self.effort = effort
        self.max_time = max_time
        self.class_weight = class_weight
        self.random_state = random_state

    @atomic
    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Find the card. `y` has two classes."""
        size = self.model_class().max_conditions
        training, limits = self._read(X, y, sample_weight)
        limits.check_room("max_conditions", size)
        return adopt_cards(self, self._fit_cards(training, limits, size))

    def fit_path(
        self,
        X: Table,
        y: Column,
        values: Sequence[int] | None = None,
        sample_weight: Column | None = None,
    ) -> ComplexityPath:
        """Fit every `max_conditions` in `values` at the cost of the largest; self is unchanged.

        By default the values run up to 10, or until no larger card can do better.
        """
        template = clone(self)
        training, limits = template._read(X, y, sample_weight)
        values = check_sizes("max_conditions", values, limits.smallest_size)
        largest = max(_DEFAULT_PATH_LENGTH, limits.smallest_size) if values is None else values[-1]
        if largest > _LARGEST_MAX_CONDITIONS:
            raise NotNested(f"max_conditions must be at most {_LARGEST_MAX_CONDITIONS}")
        cards = template._fit_cards(training, limits, largest)
        return ScorecardPath(template, cards, values or list(cards))

    def model_class(self) -> Scorecards:
        """The class of cards that a fit can return."""
        size = check_count("max_conditions", self.max_conditions, maximum=_LARGEST_MAX_CONDITIONS)
        return Scorecards(size, self._max_points())

    def decision_function(self, X: Table) -> Floats:
        """Each row's total less `threshold_`. It is positive for `classes_[1]`, and never 0."""
        return self._totals(X).astype(np.float64) - self.threshold_

    def predict(self, X: Table) -> Array:
        """The label of each row."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def predict_proba(self, X: Table) -> Floats:
        """The rate of each class among the training rows with the same total, within 0.001.

        The second class's rises with the total, and crosses a half at `threshold_`.
        """
        second = self._probabilities(self._totals(X))
        return np.column_stack([1 - second, second])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _read(self, X: Table, y: Column, sample_weight: Column | None) -> tuple[Training, Limits]:
        """Check the rows and the limits, and note the columns and classes."""
        table = check_table(self, X, y, reset=True)
        classes, codes, weights = read_targets(y, sample_weight, self.class_weight, table.shape[0])
        check_two_classes(classes, "ScorecardClassifier")
        self.classes_, self._is_weighted = classes, weights is not None
        limits = Limits.of(self.include, self.signs, table)
        return Training.of(table, codes == 1, weights), limits

    def _fit_cards(self, training: Training, limits: Limits, size: int) -> dict[int, FittedCard]:
        max_time = self.max_time
        if max_time is not None:
            max_time = check_between("max_time", max_time, 0, math.inf, closed="]")
        settings = Settings(
            effort=check_between("effort", self.effort, 0, math.inf),
            max_time=max_time,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
        cards = fit_cards(
            training,
            limits,
            settings,
            max_conditions=size,
            max_points=self._max_points(),
            max_thresholds=check_count(
                "max_thresholds", self.max_thresholds, maximum=_LARGEST_MAX_THRESHOLDS
            ),
        )
        return dict(enumerate(cards, start=limits.smallest_size))

    def _max_points(self) -> int:
        return check_count("max_points", self.max_points, maximum=_LARGEST_MAX_POINTS)

    def _totals(self, X: Table) -> Ints:
        check_is_fitted(self, "points_")
        table = check_table(self, X, reset=False)
        columns = {f: read_column(table, f.index, fitted=f.kind) for f in set(self._features)}
        pairs = zip(self.conditions_, self._features, strict=True)
        holds = [condition.holds(columns[feature].values) for condition, feature in pairs]
        return add_points(holds, self.points_, table.shape[0])

    def _probabilities(self, totals: Ints) -> Floats:
        return probabilities(totals, self.threshold_, self.totals_, self.rates_)

    def _rule(self) -> PointsRule:
        rates = zip(self.totals_.tolist(), self._probabilities(self.totals_).tolist(), strict=True)
        first, second = self.classes_
        return PointsRule(
            self._features,
            tuple(self.conditions_),
            tuple(self.points_.tolist()),
            math.ceil(self.threshold_),
            (first, second),
            dict(rates),
            self._is_weighted,
        )
