"""Bounds for new rows, from the errors on a holdout or on the training rows."""

import numpy as np
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.checks import check_between
from skcv_theory._utils.rows import single_output
from skcv_theory.bounds.capacity import model_class_of
from skcv_theory.bounds.error_report import ClassCount, ErrorBound, class_counts
from skcv_theory.bounds.row_shapes import n_columns
from skcv_theory.certificates.predictions import HoldoutPredictions, checked_targets
from skcv_theory.certificates.wording import model_name


def holdout_bound(
    estimator: Estimator, X: Table, y: Column, *, delta: float = 0.05, n_candidates: int = 1
) -> ErrorBound:
    """Bound the error of any fitted classifier from rows that it has not seen.

    Parameters
    ----------
    estimator : fitted classifier
        Neither it nor its preprocessing may have been fitted on these rows.
    X, y : array-like
        The holdout: a plain random sample, not a stratified one.
    delta : float, default=0.05
        The probability that the bound is false.
    n_candidates : int, default=1
        How many models were compared on these rows, all of them fixed beforehand.

    Returns
    -------
    ErrorBound
    """
    check_classification(estimator, y)
    evidence = HoldoutPredictions.collect(estimator, X, y, n_candidates=n_candidates, methods=())
    return evidence.error_bound(delta)


def training_bound(
    estimator: Estimator,
    X: Table,
    y: Column,
    *,
    delta: float = 0.05,
    vc_dimension: int | None = None,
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

    Returns
    -------
    ErrorBound
    """
    bound = ErrorBound(
        model=model_name(estimator),
        method="training",
        delta=check_between("delta", delta, 0, 1),
        class_counts=_count_errors(estimator, X, y),
        model_class=model_class_of(estimator, vc_dimension),
        n_features=n_columns(X),
    )
    _ = bound.upper  # a class that cannot be counted on these rows fails now, not when printed
    return bound


def check_classification(estimator: Estimator, y: Column) -> Array:
    """Return `y` as a flat array, if the task is one that has an error rate."""
    if not is_classifier(estimator):
        raise ValueError(f"An error rate needs a classifier; {model_name(estimator)} is not one.")
    labels = None if y is None or np.ndim(y) == 0 else single_output(y)
    if labels is None or len(labels) == 0:
        raise ValueError("An error rate needs y to hold one label a row, and at least one row.")
    return checked_targets(labels)


def _count_errors(estimator: Estimator, X: Table, y: Column) -> tuple[ClassCount, ...]:
    check_classification(estimator, y)
    evidence = HoldoutPredictions.collect(estimator, X, y, methods=())
    assert evidence.classes is not None
    return class_counts(evidence.y, evidence.responses["predict"], evidence.classes)
