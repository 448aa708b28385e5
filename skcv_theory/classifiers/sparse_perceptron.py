"""The halfspace on a few columns with the fewest training errors."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skcv_theory._checks import check_between, check_count, check_flag, check_option
from skcv_theory._typing import Array, Column, Floats, Seed, Table
from skcv_theory.classifiers._export import column_name, sql_label, sql_name, sql_number
from skcv_theory.classifiers._halfspaces.driver import Level, Settings, fit_levels
from skcv_theory.classifiers._halfspaces.path import HalfspacePath, adopt_levels
from skcv_theory.classifiers._halfspaces.rows import scores_of
from skcv_theory.classifiers._targets import read_targets
from skcv_theory.protocols import ComplexityPath, check_sizes
from skcv_theory.theory.model_classes import Halfspaces

_DEFAULT_PATH_LENGTH = 20
_LARGEST_MAX_NONZERO = 10**7  # `training_errors_` has this many entries


class SparsePerceptron(ClassifierMixin, BaseEstimator):
    """Minimise the weighted count of training errors over halfspaces on a few columns.

    The objective is ``sum(weight[i] * ((X[i] @ coef + intercept > 0) != y[i]))``, with at most
    `max_nonzero` non-zero entries in ``coef``. The problem is NP-hard, so the default solver is
    a search, and `optimal_` says whether its result is proved. Columns need no scaling.

    Parameters
    ----------
    max_nonzero : int, default=5
        The most columns that the rule may use. The intercept is not counted.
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
        Entry d - 1 is that rate with at most d columns. It never rises.
    optimal_ : bool
        True only if it is proved that no rule on `max_nonzero` columns has a lower error, in
        exact arithmetic. A column of decimals such as 0.1, 0.2, 0.3 is read as written.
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

    def __init__(
        self,
        max_nonzero: int = 5,
        *,
        solver: str = "search",
        effort: float = 1.0,
        max_time: float | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_nonzero = max_nonzero
        self.solver = solver
        self.effort = effort
        self.max_time = max_time
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Find the rule. `X` may be sparse, and `y` has two classes."""
        return adopt_levels(self, self._fit_levels(X, y, sample_weight, self.max_nonzero))

    def fit_path(
        self,
        X: Table,
        y: Column,
        values: Sequence[int] | None = None,
        sample_weight: Column | None = None,
    ) -> ComplexityPath:
        """Fit every `max_nonzero` in `values` at the cost of the largest, and leave self unchanged.

        By default the values run from 1 to 20, or to the number of columns, or to zero error.
        """
        values = check_sizes("max_nonzero", values)
        template = clone(self)
        largest = _DEFAULT_PATH_LENGTH if values is None else values[-1]
        levels = template._fit_levels(X, y, sample_weight, largest)
        if values is None:
            perfect = (size for size, level in enumerate(levels, 1) if level.rule.errors == 0)
            values = range(1, next(perfect, min(largest, template.n_features_in_)) + 1)
        return HalfspacePath(template, levels, values)

    def model_class(self) -> Halfspaces:
        """The class of rules that a fit can return."""
        return Halfspaces(check_count("max_nonzero", self.max_nonzero))

    def decision_function(self, X: Table) -> Floats:
        """The score of each row. It is positive for `classes_[1]`."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse=("csr", "csc"), dtype="numeric", reset=False)
        used = X[:, self.support_].toarray() if sparse.issparse(X) else X[:, self.support_]
        return scores_of(used.astype(np.float64), self.coef_[0, self.support_], self.intercept_[0])

    def predict(self, X: Table) -> Array:
        """The label of each row."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def to_text(self, feature_names: Sequence[str] | None = None) -> str:
        """The rule for people, with numbers that read back exactly."""
        score = self._score_as_text(feature_names, str, repr)
        return f"if {score} > 0: {self.classes_[1]}\nelse: {self.classes_[0]}"

    def to_sql(self, feature_names: Sequence[str] | None = None) -> str:
        """One CASE expression that equals `predict`, and is NULL if a column in use is NULL."""
        score = self._score_as_text(feature_names, sql_name, sql_number)
        negative, positive = map(sql_label, self.classes_)
        return f"CASE WHEN {score} > 0 THEN {positive} WHEN {score} <= 0 THEN {negative} END"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # One check wants a class of tiny weight all but never predicted. The optimum still gives
        # that class every corner that is free, however small its weight.
        tags.classifier_tags.poor_score = True
        tags.input_tags.sparse = True
        return tags

    def _fit_levels(
        self, X: Table, y: Column, sample_weight: Column | None, max_nonzero: int
    ) -> list[Level]:
        """Check the arguments, note the columns and classes, and search."""
        max_nonzero = check_count("max_nonzero", max_nonzero, maximum=_LARGEST_MAX_NONZERO)
        settings = self._settings()
        X, y = validate_data(self, X, y, accept_sparse=("csr", "csc"), dtype=np.float64)
        classes, codes, weights = read_targets(y, sample_weight, self.class_weight)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported; y has {len(classes)} classes. "
                "Use OneVsRestClassifier(SparsePerceptron()) from sklearn.multiclass."
            )
        if len(classes) < 2:
            raise ValueError(f"SparsePerceptron needs two classes; y has one class, {classes[0]}.")
        self.classes_ = classes
        return fit_levels(X, codes == 1, weights, max_nonzero, settings)

    def _settings(self) -> Settings:
        check_option("solver", self.solver, ("search", "exact"))
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise ValueError(f"n_jobs must be None or a non-zero integer; got {self.n_jobs!r}.")
        max_time = self.max_time
        if max_time is not None:
            max_time = check_between("max_time", max_time, 0, math.inf, closed="]")
        return Settings(
            exact=self.solver == "exact",
            effort=check_between("effort", self.effort, 0, math.inf),
            max_time=max_time,
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            n_jobs=self.n_jobs,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )

    def _score_as_text(
        self, feature_names: Any, show_name: Callable[[str], str], show: Callable[[float], str]
    ) -> str:
        """The score's terms in the order in which `decision_function` adds them."""
        check_is_fitted(self, "coef_")
        terms = [
            (float(self.coef_[0, j]), f" * {show_name(column_name(self, j, feature_names))}")
            for j in self.support_
        ]
        if self.intercept_[0] != 0 or not terms:
            terms.append((float(self.intercept_[0]), ""))
        (weight, factor), *others = terms
        return f"{show(weight)}{factor}" + "".join(
            f" {'-' if weight < 0 else '+'} {show(abs(weight))}{factor}"
            for weight, factor in others
        )
