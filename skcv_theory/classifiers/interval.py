"""The step function of one column with the fewest training errors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Column, Floats, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.stored import Stored
from skcv_theory.classifiers._rule_mixin import RuleMixin
from skcv_theory.classifiers.interval_path import IntervalPath, fitted_column
from skcv_theory.export.rules import Feature, StepRule
from skcv_theory.export.tables import check_table
from skcv_theory.protocols import ComplexityPath, check_sizes
from skcv_theory.theory.model_classes import ModelClass, SizeFoundByFit, Steps


class IntervalClassifier(Stored, RuleMixin, ClassifierMixin, BaseEstimator):
    """The exact minimiser of weighted training error over step functions of one column.

    Among equal errors it takes the fewest segments, then the first column. A value equal to a
    threshold belongs to the left segment. Missing values have a label of their own and cost no
    segment. A column may hold numbers, booleans, dates or durations.

    Parameters
    ----------
    max_segments : int or None, default=3
        The most segments allowed. None allows as many as lower the error.
    feature : int, str or "best", default="best"
        The position or name of the column, or "best" for the one with the lowest error.
    class_weight : dict, "balanced" or None, default=None
        A factor on the errors in each class. It moves the cuts and labels, not the rates.
    min_samples_segment : int, default=1
        The fewest training rows in a segment. Each row of positive weight counts once. The missing
        values are no segment, so they may be fewer.
    min_recall : dict or None, default=None
        From class to the least proportion of its training rows, by weight, that the rule must find.
        The result is the exact optimum among such rules. New rows may fall short of the proportion.

    Attributes
    ----------
    classes_ : ndarray
        The labels.
    feature_ : int
        The index of the column in use.
    thresholds_ : ndarray of shape (n_segments - 1,)
        The cut points, in rising order. For a column of times they are times (in UTC, if zoned).
    labels_ : ndarray of shape (n_segments,)
        The label of each segment.
    missing_label_ : label
        The label of NaN: that of the best constant rule if training had no NaN.
    probabilities_ : ndarray of shape (n_segments + 1, n_classes)
        Each class's proportion of the training rows in each segment, and last among the missing
        values, under the sample weights alone.
    n_segments_ : int
        The number of segments in use.
    training_error_ : float
        The weighted error rate on the training rows.
    training_errors_ : ndarray
        Entry d - 1 is that rate with at most d segments, or infinity if none meets the limits.

    Examples
    --------
    >>> model = IntervalClassifier().fit([[1], [2], [3], [4], [5], [6]], [0, 0, 1, 1, 0, 0])
    >>> model.thresholds_
    array([2.5, 4.5])
    """

    complexity_param = "max_segments"

    classes_: Array
    feature_: int
    thresholds_: Array
    labels_: Array
    missing_label_: Any
    probabilities_: Floats
    n_segments_: int
    training_error_: float
    training_errors_: Floats
    _feature: dict[str, Any] | None  # the fields of a `Feature`; None in a pickle of format 1
    _votes: Floats  # like `probabilities_`, but with class weights, and each label's class leads
    _has_real_rates: bool  # an old pickle may have only the votes

    def __init__(
        self,
        max_segments: int | None = 3,
        *,
        feature: int | str = "best",
        class_weight: Any = None,
        min_samples_segment: int = 1,
        min_recall: dict[Any, float] | None = None,
    ) -> None:
        self.max_segments = max_segments
        self.feature = feature
        self.class_weight = class_weight
        self.min_samples_segment = min_samples_segment
        self.min_recall = min_recall

    @atomic
    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Find the step function with the least weighted error.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numbers, booleans, dates or durations, which may be missing. It may be sparse.
        y : array-like of shape (n_samples,)
            The labels, of any number of classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.
        """
        IntervalPath(self, X, y, sample_weight, [self._checked_max_segments()]).fill(self, 0)
        self.__dict__.pop("_lacks_scores", None)
        return self

    def fit_path(
        self,
        X: Table,
        y: Column,
        values: Sequence[int] | None = None,
        sample_weight: Column | None = None,
    ) -> ComplexityPath:
        """Fit several values of `max_segments` at once, and leave this estimator unchanged.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        values : sequence of int, default=None
            Rising values. By default, all that lower the error. With more than two classes or
            with `min_samples_segment`, the default stops at 50 segments or at 50 million divided
            by the number of rows, whichever is more. With `min_recall` it stops at 20 segments,
            or at twice the number of classes that it names if that is more.

        Returns
        -------
        path : ComplexityPath
            Its `model(i)` equals a separate fit at `path.values[i]`.
        """
        caps = check_sizes("max_segments", values)
        return IntervalPath(clone(self), X, y, sample_weight, caps)

    def model_class(self) -> ModelClass:
        """Name the step functions that a fit can return, for a bound from the training error.

        Returns
        -------
        model_class : theory.ModelClass
            The class, which can count its members.
        """
        feature = self.feature if isinstance(self.feature, str) else int(self.feature)
        column = None if feature == "best" else feature
        if self.max_segments is None and hasattr(self, "n_segments_"):
            return SizeFoundByFit(Steps(self.n_segments_, column), self.n_segments_)
        return Steps(self._checked_max_segments(), column)

    def predict(self, X: Table) -> Array:
        """Label each row by its segment.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Entries of `classes_`.
        """
        return self._respond(X, "predict")

    def predict_proba(self, X: Table) -> Floats:
        """Give each class's rate among the training rows of each row's segment.

        Class weights and `min_recall` do not distort the rates, so under them the most likely
        class need not be the predicted one.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Rows of `probabilities_`.
        """
        return self._respond(X, "predict_proba")

    @available_if(lambda self: not hasattr(self, "_lacks_scores"))
    def decision_function(self, X: Table) -> Floats:
        """Score each row so that the scores agree with `predict`.

        A class scores its proportion of the segment under the class weights. Where `min_recall`
        gives a segment another label than its majority, that class is raised until it just leads.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the second's score less the first's, which is positive where
            `classes_[1]` is predicted. Otherwise the highest score is the predicted class's.
        """
        return self._respond(X, "decision_function")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True
        return tags

    def _checked_max_segments(self) -> int | None:
        return None if self.max_segments is None else check_count("max_segments", self.max_segments)

    def _column(self, X: Table) -> Floats:
        check_is_fitted(self, "thresholds_")
        feature = None if self._feature is None else Feature(**self._feature)
        return fitted_column(check_table(self, X, reset=False), self.feature_, feature)

    def _cuts(self) -> Floats:
        """The thresholds as numbers, which for times are microseconds."""
        is_time = self.thresholds_.dtype.kind in "Mm"
        return self.thresholds_.astype(np.int64).astype(np.float64) if is_time else self.thresholds_

    def _respond(self, X: Table, method: str) -> Array:
        x = self._column(X)
        segments = np.where(np.isnan(x), self.n_segments_, np.searchsorted(self._cuts(), x))
        return self._by_segment(method).take(segments, axis=0)

    def _by_segment(self, method: str) -> Array:
        """The answer of `method` in each segment, and last for a missing value."""
        if method == "predict":
            return self.classes_[self._votes.argmax(axis=1)]
        if method == "predict_proba":
            return self.probabilities_
        return self._votes[:, 1] - self._votes[:, 0] if len(self.classes_) == 2 else self._votes

    def _rule(self) -> StepRule:
        return StepRule(
            feature=Feature(**self._feature) if self._feature else Feature(self.feature_),
            thresholds=tuple(self._cuts().tolist()),
            classes=tuple(self.classes_),
            codes=self._votes.argmax(axis=1),
            scores=self._by_segment("decision_function"),
            probabilities=self.probabilities_,
            has_real_rates=self._has_real_rates,
        )
