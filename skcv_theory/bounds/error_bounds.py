"""Bounds for new rows, from the errors on a holdout or on the training rows."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import Verdict, judge
from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.checks import check_between
from skcv_theory._utils.columns import as_column, check_aligned
from skcv_theory._utils.rows import single_output
from skcv_theory.bounds.capacity import model_class_of, n_columns
from skcv_theory.bounds.error_report import ClassCount, ErrorBound
from skcv_theory.certificates.predictions import (
    HoldoutPredictions,
    from_estimators,
    why_task_unknown,
)
from skcv_theory.certificates.wording import model_name
from skcv_theory.metrics.outcomes import Outcomes
from skcv_theory.metrics.rates import FN


def holdout_bound(
    estimator: Estimator,
    X: Table,
    y: Column,
    *,
    delta: float = 0.05,
    n_candidates: int = 1,
    groups: Column | None = None,
) -> ErrorBound:
    """Bound the error of any fitted classifier from rows that it has not seen.

    Parameters
    ----------
    estimator : fitted classifier
        Neither it nor its preprocessing may have been fitted on these rows. If it is one of our
        searches and made its choice on them, the bound allows for that.
    X, y : array-like
        The holdout: a plain random sample, not a stratified one.
    delta : float, default=0.05
        The probability that the bound is false.
    n_candidates : int, default=1
        How many models were compared on these rows, all of them fixed beforehand.
    groups : array-like, optional
        As in `training_bound`. For groups of several rows, use `certify`.

    Returns
    -------
    ErrorBound
        Its `upper` is that of `certify(estimator, X, y, "error")`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> always_right = DummyClassifier().fit([[0], [0]], ["a", "a"])
    >>> holdout_bound(always_right, [[0]] * 59, ["a"] * 59).claim()
    'at most 4.96%'
    """
    check_classification(estimator, y)
    check_aligned(X=X, y=y, groups=groups)
    predictions, _ = from_estimators(
        estimator,
        None,
        X,
        y,
        "error",
        groups,
        Verdict.require_certificate,
        n_candidates,
        counts_rows=True,
    )
    return holdout_error_bound(predictions, delta)


def holdout_error_bound(predictions: HoldoutPredictions, delta: float) -> ErrorBound:
    """The error rate's certificate as an `ErrorBound`, for one output and independent rows."""
    return ErrorBound(
        model=predictions.model,
        method="holdout",
        delta=check_between("delta", delta, 0, 1),
        class_counts=_class_counts(predictions.outcomes()),
        n_candidates=predictions.n_candidates,
        log_share=predictions.log_share,
        drew_holdout=predictions.drew_holdout,
    )


def training_bound(
    estimator: Estimator,
    X: Table,
    y: Column,
    *,
    delta: float = 0.05,
    vc_dimension: int | None = None,
    groups: Column | None = None,
) -> ErrorBound:
    """Bound the error of a fitted classifier from its training rows, with no holdout.

    Parameters
    ----------
    estimator : fitted classifier
        Of a class that can be counted, with a cap on its size that was not tuned on these rows.
    X, y : array-like
        All the rows that it was fitted on. Every class must occur in them.
    delta : float, default=0.05
        The probability that the bound is false.
    vc_dimension : int, optional
        The VC dimension of the whole estimator, preprocessing included, if you know it.
    groups : array-like, optional
        The bound needs independent rows. Groups that are all distinct, such as `range(len(X))`,
        declare them so where they look otherwise.

    Returns
    -------
    ErrorBound
    """
    labels = check_classification(estimator, y)
    check_aligned(X=X, y=y, groups=groups)
    check_consistent_length(X, labels)
    case = Case.of(
        estimator, X, labels, groups, trains_on_rows=True, is_shuffled=True, counts_rows=True
    )
    judge(case).require_certificate()
    return training_error_bound(estimator, X, labels, delta, vc_dimension)


def training_error_bound(
    estimator: Estimator, X: Table, y: Column, delta: float, vc_dimension: int | None = None
) -> ErrorBound:
    """`training_bound`, for rows that the judge has passed."""
    predictions = HoldoutPredictions.collect(estimator, X, y, methods=())
    bound = ErrorBound(
        model=predictions.model,
        method="training",
        delta=check_between("delta", delta, 0, 1),
        class_counts=_class_counts(predictions.outcomes()),
        model_class=model_class_of(estimator, vc_dimension),
        n_features=n_columns(X),
    )
    _ = bound.upper  # a class that cannot be counted on these rows fails now, not when printed
    return bound


def check_classification(estimator: Estimator, y: Column) -> Array:
    """Return `y` as a flat array, if the task is one that has an error rate."""
    if reason := why_task_unknown(estimator):
        raise ValueError(reason)
    if not is_classifier(estimator):
        raise ValueError(f"An error rate needs a classifier; {model_name(estimator)} is not one.")
    labels = None if y is None or np.ndim(y) == 0 else single_output(y)
    if labels is None or len(labels) == 0:
        raise ValueError("An error rate needs y to hold one label a row, and at least one row.")
    return as_column(labels, "y")


def _class_counts(outcomes: Outcomes) -> tuple[ClassCount, ...]:
    """The errors and the rows of each of the model's classes, and of any other label in y."""
    targets, n_errors = outcomes.targets, outcomes.one_vs_rest_counts[:, FN]
    return tuple(map(ClassCount, targets.labels, n_errors.tolist(), targets.counts.tolist()))
