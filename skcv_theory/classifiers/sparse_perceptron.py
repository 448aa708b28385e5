"""The halfspace on a few columns with the fewest training errors."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Column, Floats, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.stored import Stored
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces.driver import HalfspaceOptions, fit_levels
from skcv_theory.classifiers._halfspaces.rows import number_column, read_numbers, scores_of
from skcv_theory.classifiers._rule_mixin import RuleMixin
from skcv_theory.classifiers._targets import check_two_classes, read_targets
from skcv_theory.classifiers.rule_path import FittedRule, RulePath, error_curve, rule_of_size
from skcv_theory.export.rules import Feature, LinearRule
from skcv_theory.export.tables import check_table
from skcv_theory.protocols import ComplexityPath, check_sizes
from skcv_theory.theory.model_classes import Halfspaces

_DEFAULT_PATH_LENGTH = 20
_LARGEST_MAX_NONZERO = 10**7  # `training_errors_` has this many entries


class SparsePerceptron(Stored, RuleMixin, ClassifierMixin, BaseEstimator):
    """Minimise the weighted count of training errors over halfspaces on a few columns.

    The objective is ``sum(weight[i] * ((X[i] @ coef + intercept > 0) != y[i]))``, with at most
    `max_nonzero` non-zero entries in ``coef``. The problem is NP-hard, so the default solver is
    a search, and `optimal_` says whether its result is proved. Columns need no scaling.

    Parameters
    ----------
    max_nonzero : int, default=5
        The most columns that the rule may use. The intercept is not counted.
    include : list of str or int, default=None
        Columns, by name or position, that always have a non-zero weight. They count towards
        `max_nonzero`. One that does not help gets a weight too small to change a training row.
    signs : dict, default=None
        Column, by name or position, to +1 if a larger value must never count against
        `classes_[1]`, or -1 if never for it. Such a column may still be left out.
    solver : {"search", "exact"}, default="search"
        "search" is exact for one column, and for two where that is cheap. "exact" proves the
        optimum for any number, and refuses a problem that could take more than 5e10 steps.
    effort : float, default=1.0
        Scales the work of the search, roughly in proportion.
    max_time : float, default=None
        Seconds after which the best rule so far is returned. Compiling on first use is not
        counted, and the best single column is always found. It makes results depend on the clock.
    fit_intercept : bool, default=True
        If False, the boundary passes through the origin.
    class_weight : dict or "balanced", default=None
        Multiplies the weights of each class's rows.
    n_jobs : int, default=None
        The number of threads. It never changes the result.
    random_state : int, RandomState or None, default=0
        Seeds the search.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels. A positive score predicts the second.
    coef_ : ndarray of shape (1, n_features)
        The weights, in the units of `X`.
    intercept_ : ndarray of shape (1,)
        The constant term.
    support_ : ndarray of int
        The columns with a non-zero weight, in rising order.
    training_error_ : float
        The error rate of `predict` on the training rows, under sample and class weights.
    training_errors_ : ndarray of shape (max_nonzero,)
        Entry d - 1 is that rate with at most d columns. It never rises. It is NaN where d leaves
        no room for `include`.
    optimal_ : bool
        True only if it is proved that no rule within `max_nonzero`, `include` and `signs` has a
        lower error, in exact arithmetic. Decimals such as 0.1, 0.2, 0.3 are read as written.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had names.

    Examples
    --------
    >>> X = [[0, 7, 0], [1, 3, 0], [0, 5, 1], [1, 4, 1], [1, 6, 1], [1, 8, 0]]
    >>> model = SparsePerceptron(max_nonzero=2).fit(X, ["no", "no", "no", "yes", "yes", "no"])
    >>> model.support_.tolist(), model.training_error_, model.optimal_
    ([0, 2], 0.0, True)
    """

    complexity_param = "max_nonzero"

    classes_: Array
    coef_: Floats
    intercept_: Floats
    support_: Array
    training_error_: float
    training_errors_: Floats
    optimal_: bool
    _features: list[dict[str, Any]]  # the fields of a `Feature`, for each entry of `support_`

    def __init__(
        self,
        max_nonzero: int = 5,
        *,
        include: Any = None,
        signs: Any = None,
        solver: str = "search",
        effort: float = 1.0,
        max_time: float | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_nonzero = max_nonzero
        self.include = include
        self.signs = signs
        self.solver = solver
        self.effort = effort
        self.max_time = max_time
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic
    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Find the rule.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numbers or booleans, with no missing value. It may be sparse.
        y : array-like of shape (n_samples,)
            The labels, of two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.
        """
        table, limits = self._read(X, y)
        return self._adopt(self._fit_rules(table, y, sample_weight, limits, self.max_nonzero))

    def fit_path(
        self,
        X: Table,
        y: Column,
        values: Sequence[int] | None = None,
        sample_weight: Column | None = None,
    ) -> ComplexityPath:
        """Fit every `max_nonzero` in `values` at the cost of the largest, and leave self unchanged.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        values : sequence of int, default=None
            Rising values. By default they start at 1, or at the length of `include`, and end
            after 20 values, at the number of columns, or at zero error.

        Returns
        -------
        path : ComplexityPath
            Its `model(i)` equals a separate fit at `path.values[i]`.
        """
        template = clone(self)
        table, limits = template._read(X, y)
        smallest = limits.smallest_size
        values = check_sizes("max_nonzero", values, smallest)
        largest = smallest + _DEFAULT_PATH_LENGTH - 1 if values is None else values[-1]
        rules = template._fit_rules(table, y, sample_weight, limits, largest)
        if values is None:
            perfect = (size for size, rule in rules.items() if rule["error_rate"] == 0)
            values = range(smallest, next(perfect, min(largest, template.n_features_in_)) + 1)
        return RulePath(template, rules, values)

    def model_class(self) -> Halfspaces:
        """Name the rules that a fit can return, for a bound from the training error.

        Returns
        -------
        model_class : theory.Halfspaces
            The class, which can count its members.
        """
        return Halfspaces(check_count("max_nonzero", self.max_nonzero))

    def decision_function(self, X: Table) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            ``X @ coef_[0] + intercept_``, which is positive where `classes_[1]` is predicted.
        """
        check_is_fitted(self, "coef_")
        used = read_numbers(check_table(self, X, reset=False), fitting=False)[:, self.support_]
        used = used.toarray() if sparse.issparse(used) else used
        return scores_of(used, self.coef_[0, self.support_], self.intercept_[0])

    def predict(self, X: Table) -> Array:
        """Label each row.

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # One check wants a class of tiny weight all but never predicted. The optimum still gives
        # that class every corner that is free, however small its weight.
        tags.classifier_tags.poor_score = True
        tags.input_tags.sparse = True
        return tags

    def _rule(self) -> LinearRule:
        features = tuple(Feature(**fields) for fields in self._features)
        weights = tuple(self.coef_[0, self.support_].tolist())
        return LinearRule(features, weights, float(self.intercept_[0]), tuple(self.classes_))

    def _adopt(self, rules: dict[int, FittedRule]) -> Self:
        """Take the fitted attributes from the rule for `max_nonzero`."""
        rule = rule_of_size(rules, self.max_nonzero)
        self.support_ = np.array(rule["support"], dtype=np.intp)
        self.coef_ = np.zeros((1, self.n_features_in_))
        self.coef_[0, self.support_] = rule["coef"]
        self.intercept_ = np.array([rule["intercept"] + 0.0])  # adding zero turns -0.0 into 0.0
        self.training_error_, self.optimal_ = rule["error_rate"], rule["is_optimal"]
        self.training_errors_ = error_curve(rules, self.max_nonzero)
        self._features = rule["features"]
        return self

    def _read(self, X: Table, y: Column) -> tuple[Table, Constraints]:
        """Note the table's columns, and find those that the limits name."""
        table = check_table(self, X, y, reset=True)
        return table, Constraints.of(self.include, self.signs, table)

    def _fit_rules(
        self,
        table: Table,
        y: Column,
        sample_weight: Column | None,
        limits: Constraints,
        largest: int,
    ) -> dict[int, FittedRule]:
        """Check the arguments, note the classes, and search up to `largest` columns."""
        largest = check_count("max_nonzero", largest, maximum=_LARGEST_MAX_NONZERO)
        limits.check_room("max_nonzero", largest)
        settings = self._settings()
        X = read_numbers(table, fitting=True)
        classes, codes, weights, *_ = read_targets(y, sample_weight, self.class_weight, X.shape[0])
        check_two_classes(classes, "SparsePerceptron")
        self.classes_ = classes
        levels = fit_levels(X, codes == 1, weights, largest, limits, settings)
        used = {column for level in levels for column in level.rule.support}
        features = {column: asdict(number_column(table, column).feature()) for column in used}
        return {
            size: {
                "support": rule.support,
                "coef": rule.coef,
                "intercept": rule.intercept,
                "features": [features[column] for column in rule.support],
                "error_rate": error_rate,
                "is_optimal": is_optimal,
            }
            for size, (rule, error_rate, is_optimal) in enumerate(levels, start=1)
        }

    def _settings(self) -> HalfspaceOptions:
        check_option("solver", self.solver, ("search", "exact"))
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise ValueError(f"n_jobs must be None or a non-zero integer; got {self.n_jobs!r}.")
        max_time = self.max_time
        if max_time is not None:
            max_time = check_between("max_time", max_time, 0, math.inf, closed="]")
        return HalfspaceOptions(
            exact=self.solver == "exact",
            effort=check_between("effort", self.effort, 0, math.inf),
            max_time=max_time,
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            n_jobs=self.n_jobs,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
