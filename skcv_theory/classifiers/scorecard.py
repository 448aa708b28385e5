"""A card of whole points for a few conditions, by likelihood or by the fewest errors."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory._typing import Array, Column, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_option
from skcv_theory._utils.columns import check_aligned
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates.risk_table import RiskResult, table_by_total
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._rule_mixin import RuleMixin
from skcv_theory.classifiers._scorecards.conditions import Granularity
from skcv_theory.classifiers._scorecards.driver import add_points, fit_cards
from skcv_theory.classifiers._scorecards.problem import CardOptions
from skcv_theory.classifiers._scorecards.risks import Curve, interpolated_risks, logistic_risks
from skcv_theory.classifiers._targets import EncodedTargets, check_two_classes, read_targets
from skcv_theory.classifiers.rule_path import FittedRule, RulePath, error_curve, rule_of_size
from skcv_theory.export.rules import Condition, Feature, PointsRule, TrainingRows
from skcv_theory.export.tables import check_table, read_as_fitted
from skcv_theory.metrics.outcomes import Targets
from skcv_theory.protocols import ComplexityPath, NotNested, check_sizes
from skcv_theory.theory.model_classes import Scorecards

_DEFAULT_PATH_LENGTH = 10
_LARGEST_MAX_CONDITIONS = 100
_LARGEST_MAX_POINTS = 100
_LARGEST_MAX_THRESHOLDS = 10_000


class ScorecardClassifier(Stored, RuleMixin, ClassifierMixin, BaseEstimator):
    """A risk score that can be added up by hand.

    A card gives whole points for conditions such as "age <= 45", "job is fixed" and "income is
    missing". Their total gives a risk, and above a threshold it predicts the positive class. It
    takes a raw table of numbers, text, categories, booleans, dates and missing values. A missing
    value fails every comparison, and a category that `fit` did not see earns no points.

    Parameters
    ----------
    max_conditions : int, default=5
        The most conditions on the card, up to 100. Several may be on one column.
    loss : {"log_loss", "error"}, default="log_loss"
        "log_loss" fits the points by likelihood. The risk is a logistic curve of the total, and
        `predict` turns where that crosses a half. "error" seeks the fewest training errors, and
        its risks are the training rates, shrunk by their counts.
    pos_label : label, default=None
        The positive class, towards which the points count. By default, `classes_[1]`.
    max_points : int, default=5
        A condition earns from -`max_points` to `max_points`. At most 100.
    max_thresholds : int, default=9
        How many evenly spaced quantiles of a column are tried as thresholds. A value that many
        rows hold, such as -999 for "unknown", also gets a threshold on each side.
    min_samples_condition : int, default=None
        The fewest training rows for which a condition must hold, and for which it must fail, so
        that no card names a person. By default 10. In a small table the default is a tenth of the
        rows for a category, and a fortieth for other conditions.
    include : list of str or int, default=None
        Columns, by name or position, that each get at least one condition.
    signs : dict, default=None
        From column to +1, if a larger value must never lower the total, or -1, if it must never
        raise it. Missing values are not bound by it. Text and categories cannot have a sign.
    effort : float, default=1.0
        Scales the work of the search: the swaps that are tried, or under "error" the annealing.
    max_time : float, default=None
        Seconds after which that work stops. Compiling and reading the table are not counted. It
        makes results depend on the clock.
    class_weight : dict or "balanced", default=None
        A factor on the errors in each class. It moves the threshold, and under "error" the points
        too. It never distorts the risks.
    random_state : int, RandomState or None, default=0
        Seeds the search under "error". The other draws nothing.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    conditions_ : list of Condition
        In the order of the columns. It is empty if no condition lowers the loss.
    points_ : ndarray of int
        The points of each condition. None is zero.
    threshold_ : float
        A total above it predicts the positive class. It is a whole number and a half, and may lie
        beyond every total.
    totals_ : ndarray of int
        The totals of the training rows, rising.
    counts_ : ndarray of shape (n_totals, 2)
        The training rows at each total, by `classes_`. None in a card of release 0.2.0.
    rates_ : ndarray of shape (n_totals,)
        The risk of the positive class at each total, which `predict_proba` gives within 0.001.
    training_error_ : float
        The error rate of `predict` on the training rows, under sample and class weights.
    training_errors_ : ndarray of shape (max_conditions,)
        Entry d - 1 is that rate with at most d conditions, or NaN if `include` needs more.
    optimal_ : bool
        True only if it is proved that no card within the limits, on the conditions that were
        tried, has a lower loss. Under "log_loss" nothing is proved.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had names.

    Examples
    --------
    >>> X = [[23, "rent"], [31, "own"], [38, "rent"], [52, "own"], [57, "rent"], [64, "own"]]
    >>> y = ["late", "paid", "late", "paid", "paid", "paid"]
    >>> model = ScorecardClassifier(2, pos_label="late").fit(X, y)
    >>> [str(condition) for condition in model.conditions_], model.points_.tolist()
    (['x0 <= 40', 'x1 is rent'], [1, 1])
    >>> model.total_points(X).tolist(), model.threshold_
    ([2, 1, 2, 0, 1, 0], 1.5)
    """

    complexity_param = "max_conditions"

    classes_: Array
    conditions_: list[Condition]
    points_: Ints
    threshold_: float
    totals_: Ints
    counts_: Ints | None
    rates_: Floats
    training_error_: float
    training_errors_: Floats
    optimal_: bool
    _features: list[dict[str, Any]]  # the fields of a `Feature`, for each condition
    _positive: int  # the place in `classes_` of the class that the points count towards
    _curve: Curve | None  # None under the loss "error"
    _weighted_rates: Floats | None  # before pooling, if there were sample weights
    _seen_rows: SeenRows | None = None
    _has_real_rates: bool  # those of an old pickle may include class weights

    def __init__(
        self,
        max_conditions: int = 5,
        *,
        loss: str = "log_loss",
        pos_label: Any = None,
        max_points: int = 5,
        max_thresholds: int = 9,
        min_samples_condition: int | None = None,
        include: Any = None,
        signs: Any = None,
        effort: float = 1.0,
        max_time: float | None = None,
        class_weight: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_conditions = max_conditions
        self.loss = loss
        self.pos_label = pos_label
        self.max_points = max_points
        self.max_thresholds = max_thresholds
        self.min_samples_condition = min_samples_condition
        self.include = include
        self.signs = signs
        self.effort = effort
        self.max_time = max_time
        self.class_weight = class_weight
        self.random_state = random_state

    @atomic
    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Find the card.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The raw table: a data frame, an array or a sparse matrix.
        y : array-like of shape (n_samples,)
            The labels, of two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.
        """
        size = self.model_class().max_conditions
        table, targets, limits = self._read(X, y, sample_weight)
        limits.check_room("max_conditions", size)
        return self._adopt(self._fit_cards(table, targets, limits, size))

    def fit_path(
        self,
        X: Table,
        y: Column,
        values: Sequence[int] | None = None,
        sample_weight: Column | None = None,
    ) -> ComplexityPath:
        """Fit every `max_conditions` in `values` at the cost of the largest; self is unchanged.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        values : sequence of int, default=None
            Rising values. By default they run up to 10, or until no larger card can do better.

        Returns
        -------
        path : ComplexityPath
            Its `model(i)` equals a separate fit at `path.values[i]`.
        """
        template = clone(self)
        table, targets, limits = template._read(X, y, sample_weight)
        values = check_sizes("max_conditions", values, limits.smallest_size)
        largest = max(_DEFAULT_PATH_LENGTH, limits.smallest_size) if values is None else values[-1]
        if largest > _LARGEST_MAX_CONDITIONS:
            raise NotNested(f"max_conditions must be at most {_LARGEST_MAX_CONDITIONS}")
        cards = template._fit_cards(table, targets, limits, largest)
        return RulePath(template, cards, values or list(cards))

    def model_class(self) -> Scorecards:
        """Name the cards that a fit can return, for a bound from the training error.

        Returns
        -------
        model_class : theory.Scorecards
            The class, which can count its members.
        """
        size = check_count("max_conditions", self.max_conditions, maximum=_LARGEST_MAX_CONDITIONS)
        return Scorecards(size, self._max_points())

    def total_points(self, X: Table) -> Ints:
        """Add up each row's points, as the printed card does.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        totals : ndarray of int of shape (n_samples,)
            They rise with the risk of the positive class.
        """
        check_is_fitted(self, "points_")
        table = check_table(self, X, reset=False)
        features = [Feature(**fields) for fields in self._features]
        columns = {feature: read_as_fitted(table, feature) for feature in dict.fromkeys(features)}
        pairs = zip(self.conditions_, features, strict=True)
        holds = [condition.holds(columns[feature]) for condition, feature in pairs]
        return add_points(holds, self.points_, table.shape[0])

    def decision_function(self, X: Table) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            The total's distance from `threshold_`: above 0 where `predict` gives `classes_[1]`,
            whatever `pos_label` is, and never 0.
        """
        excess = self.total_points(X).astype(np.float64) - self.threshold_
        return excess if self._positive else -excess

    def predict(self, X: Table) -> Array:
        """Label each row by its total.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Entries of `classes_`.
        """
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def predict_proba(self, X: Table) -> Floats:
        """Give each class's risk at each row's total.

        Class weights do not distort the risks, so under them the more likely class need not be
        the predicted one.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            In the order of `classes_`. That of the positive class rises with the total.
        """
        return self._probabilities(self.total_points(X))

    def risk_table(
        self,
        X: Table,
        y: Column,
        *,
        delta: float = 0.05,
        groups: Column | None = None,
        pos_label: Any = None,
        by: Any = None,
        simultaneous: bool = True,
    ) -> RiskResult:
        """Bound the true rate of events at each total, from rows that the card has not seen.

        Parameters
        ----------
        X, y : table and labels
            New rows, which were not drawn by class. Training rows and copied rows are refused.
        delta : float, default=0.05
            The chance that any limit fails.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group may depend on each other, and must have one total.
        pos_label : label, default=None
            The event. By default, the card's positive class.
        by, simultaneous
            As in `skcv_theory.risk_table`. `by` may also name columns of `X`.

        Returns
        -------
        table : RiskTable or Subgroups
            A line for each total that occurs. `by` gives a mapping from each subgroup to its table.
        """
        totals = self.total_points(X)
        check_aligned(X=X, y=y, groups=groups, by=by)
        risks = self._probabilities(totals)
        pos_label = self.classes_.tolist()[self._positive] if pos_label is None else pos_label
        options = {"delta": delta, "groups": groups, "by": by, "simultaneous": simultaneous}
        table = table_by_total(y, totals, risks, self.classes_, pos_label, X=X, **options)
        judge(Case.of(self, X, y, groups)).require_certificate()
        return table

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self._seen_rows is not None:
            state["_seen_rows"] = self._seen_rows.to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_seen_rows" in state:
            self._seen_rows = SeenRows.from_plain(state["_seen_rows"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _read(
        self, X: Table, y: Column, sample_weight: Column | None
    ) -> tuple[Table, EncodedTargets, Constraints]:
        """Check the rows and the limits, and note the columns and classes."""
        table = check_table(self, X, y, reset=True)
        targets = read_targets(y, sample_weight, self.class_weight, table.shape[0])
        check_two_classes(targets.classes, "ScorecardClassifier")
        self.classes_, self._has_real_rates = targets.classes, True
        labels = Targets(self.classes_, self.classes_)
        self._positive = 1 if self.pos_label is None else labels.code_of(self.pos_label)
        self._seen_rows = SeenRows.of([X], y=y)
        return table, targets, Constraints.of(self.include, self.signs, table)

    def _fit_cards(
        self, table: Table, targets: EncodedTargets, limits: Constraints, size: int
    ) -> dict[int, FittedRule]:
        check_option("loss", self.loss, ("log_loss", "error"))
        if not self._positive:
            targets = targets._replace(classes=targets.classes[::-1], codes=1 - targets.codes)
        max_time = self.max_time
        if max_time is not None:
            max_time = check_between("max_time", max_time, 0, math.inf, closed="]")
        settings = CardOptions(
            effort=check_between("effort", self.effort, 0, math.inf),
            max_time=max_time,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
        min_rows = self.min_samples_condition
        granularity = Granularity(
            check_count("max_thresholds", self.max_thresholds, maximum=_LARGEST_MAX_THRESHOLDS),
            None if min_rows is None else check_count("min_samples_condition", min_rows),
        )
        return fit_cards(
            table,
            targets,
            limits,
            granularity,
            settings,
            loss=self.loss,
            max_conditions=size,
            max_points=self._max_points(),
        )

    def _adopt(self, cards: dict[int, FittedRule]) -> Self:
        """Take the fitted attributes from the card for `max_conditions`."""
        card = rule_of_size(cards, self.max_conditions)
        self.conditions_, self._features = card["conditions"], card["features"]
        self.points_, self.threshold_ = np.array(card["points"], dtype=np.int64), card["threshold"]
        self.totals_, self.rates_, self._curve = card["totals"], card["rates"], card["curve"]
        self.counts_ = card["counts"] if self._positive else card["counts"][:, ::-1]
        self._weighted_rates = card["weighted_rates"]
        self.training_error_, self.optimal_ = card["error_rate"], card["is_optimal"]
        self.training_errors_ = error_curve(cards, self.max_conditions)
        return self

    def _max_points(self) -> int:
        return check_count("max_points", self.max_points, maximum=_LARGEST_MAX_POINTS)

    def _probabilities(self, totals: Ints) -> Floats:
        if self._curve is None:
            risks = interpolated_risks(totals, self.threshold_, self.totals_, self.rates_)
        else:
            risks = logistic_risks(totals, self._curve)
        return np.column_stack([1 - risks, risks] if self._positive else [risks, 1 - risks])

    def _rule(self) -> PointsRule:
        totals = np.arange(self.points_.clip(max=0).sum(), self.points_.clip(min=0).sum() + 1)
        return PointsRule(
            features=tuple(Feature(**fields) for fields in self._features),
            conditions=tuple(self.conditions_),
            points=tuple(self.points_.tolist()),
            classes=tuple(self.classes_),
            positive=self._positive,
            cutoff=math.ceil(self.threshold_),
            threshold=self.threshold_,
            totals=totals,
            probabilities=self._probabilities(totals),
            has_real_rates=self._has_real_rates,
            training=TrainingRows(self.totals_, self.counts_, self._weighted_rates),
        )
