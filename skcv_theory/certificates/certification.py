"""From predictions on unseen rows to a certificate. An estimator only supplies the predictions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, overload

from skcv_theory._leakage.gate import Verdict
from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.columns import check_aligned
from skcv_theory.certificates.certificate import Certificate, Certificates, CertifyResult
from skcv_theory.certificates.limits import limits_of, why_no_limits
from skcv_theory.certificates.logged import from_columns
from skcv_theory.certificates.predictions import HoldoutPredictions, from_estimators, positive_class
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.sampling import sampling_of
from skcv_theory.certificates.subgroups import Partition, statements_for
from skcv_theory.metrics.base import Metric, UndefinedMetric

OneMetric: TypeAlias = str | Metric | None
SeveralMetrics: TypeAlias = list[Any] | tuple[Any, ...] | set[Any] | Mapping[str, Any]


@overload
def certify(
    estimator: Estimator, X: Table, y: Column, metric: OneMetric = ..., *, by: None = ..., **_: Any
) -> Certificate: ...
@overload
def certify(
    estimator: Estimator, X: Table, y: Column, metric: SeveralMetrics, *, by: None = ..., **_: Any
) -> Certificates: ...
@overload
def certify(
    estimator: Estimator, X: Table, y: Column, metric: Any = ..., **_: Any
) -> CertifyResult: ...
def certify(  # type: ignore[misc]  # the overloads leave the other keywords to this signature
    estimator: Estimator,
    X: Table,
    y: Column,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "worst",
    groups: Column | None = None,
    class_mix: Any = None,
    versus: Estimator | None = None,
    pos_label: Any = None,
    n_candidates: int = 1,
    by: Any = None,
    simultaneous: bool = True,
) -> CertifyResult:
    """Bound a metric of a fitted model, from rows that it has not seen.

    The result is true at any number of rows. Where no bound exists, a `ValueError` says why, and
    names the way out. Weighted rows are not covered: for weights by class, use `class_mix` or
    `metrics.Cost`.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Neither it nor its preprocessing may have been fitted on these rows. If it is one of our
        searches and made its choice on them, the limits allow for that.
    X, y : array-like
        The holdout: a plain random sample, unless `groups` or `class_mix` says otherwise.
    metric : str, metric object, scorer, or a list of them, optional
        A name of scikit-learn's, with or without `neg_`, or an object of `skcv_theory.metrics`.
        The default is "accuracy", or "median_absolute_error" for a regressor.
    delta : float, default=0.05
        The probability that the certificate, or any of a table, is false.
    side : {"worst", "both"}, default="worst"
        "worst" gives a lower limit on a score, and an upper limit on a loss.
        "observed_to_expected" always has both.
    groups : array-like, optional
        Each row's group, where whole groups are the independent units. Groups that are all
        distinct, such as `range(len(X))`, declare the rows independent where they look otherwise.
    class_mix : "observed" or dict, optional
        For rows that were drawn class by class, as in a stratified split: each class's proportion
        among the rows to come.
    versus : fitted estimator, optional
        The certificate is then on the value of `estimator` minus the value of this one.
    pos_label : label, optional
        The class that recall, precision and the like speak of. The default is the one that the
        model's threshold, its scorecard or its search's `scoring` names, and else `classes_[1]`.
    n_candidates : int, default=1
        How many models, or pairs with `versus`, you compared on these rows, all of them fixed
        beforehand.
    by : column, table, list or dict of columns, or names of columns of X, optional
        Makes a certificate for each subgroup: each value, or combination of values, that occurs.
        Missing values are a subgroup too. At most 1,000 are allowed.
    simultaneous : bool, default=True
        Whether the metrics of a list and the subgroups share `delta`, so that all hold together.
        Otherwise each holds on its own, as in a journal's table. A correction for tuning stays.

    Returns
    -------
    Certificate, Certificates or Subgroups
        A list of metrics gives a mapping from each name to its certificate, and `by` a mapping
        from each subgroup to its certificate or certificates.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
    >>> model = GaussianNB().fit(X_train, y_train)
    >>> certify(model, X_test, y_test, "recall", pos_label=0).claim()
    'at least 83.78%'
    """
    check_aligned(X=X, y=y, groups=groups, by=by)
    predictions, rival = from_estimators(
        estimator, versus, X, y, metric, groups, Verdict.require_certificate, n_candidates
    )
    pos_label = positive_class(estimator, pos_label)
    return certify_holdout(
        predictions, metric, delta, side, class_mix, rival, pos_label, by, X, simultaneous
    )


@overload
def certify_predictions(
    y_true: Column, predictions: Table, metric: OneMetric, *, by: None = ..., **_: Any
) -> Certificate: ...
@overload
def certify_predictions(
    y_true: Column, predictions: Table, metric: SeveralMetrics, *, by: None = ..., **_: Any
) -> Certificates: ...
@overload
def certify_predictions(
    y_true: Column, predictions: Table, metric: Any, **_: Any
) -> CertifyResult: ...
def certify_predictions(  # type: ignore[misc]
    y_true: Column,
    predictions: Table,
    metric: Any,
    *,
    threshold: float | Sequence[float | None] | None = None,
    labels: Column | None = None,
    versus: Table | None = None,
    name: str | Sequence[str] | None = None,
    delta: float = 0.05,
    side: str = "worst",
    groups: Column | None = None,
    class_mix: Any = None,
    pos_label: Any = None,
    n_candidates: int = 1,
    by: Any = None,
    simultaneous: bool = True,
) -> CertifyResult:
    """Bound a metric from predictions alone: a log, a CSV file, or another framework's model.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        The true labels or numbers. Rows are matched by position, and pandas objects that have one
        index in different orders are refused.
    predictions : array-like of shape (n_rows,) or (n_rows, n_classes)
        Labels, a regressor's numbers, the scores or probabilities of `pos_label`, or a column of
        probabilities for each of `labels`. The model must not have seen these rows.
    metric : str, metric object, scorer, or a list of them
        As in `certify`.
    threshold : float, or a pair with `versus`, optional
        A score at or above it is positive. It must not have been chosen on these rows. One column
        of scores needs it for a metric of labels; of several, the most probable class is taken.
    labels : list, optional
        All the classes, in the order of the columns. By default they are those that occur, sorted.
        The columns of a data frame that bear the classes' names go by those.
    versus : array-like, optional
        Another model's predictions. The certificate is then on the first's value minus this one's.
    name : str, or a pair with `versus`, optional
        What the text calls the model.
    delta, side, groups, class_mix, n_candidates, by, simultaneous
        As in `certify`.
    pos_label : label, optional
        The class that the scores, and recall and the like, speak of. The default is the greater
        of two.

    Returns
    -------
    Certificate, Certificates or Subgroups
        As from `certify`.

    Examples
    --------
    >>> y_true = ["ill"] * 50 + ["well"] * 150
    >>> scores = [0.9] * 45 + [0.2] * 140 + [0.6] * 15
    >>> found = certify_predictions(y_true, scores, "sensitivity", threshold=0.5, pos_label="ill")
    >>> found.numerator, found.denominator, found.claim()
    (45, 50, 'at least 80.11%')
    """
    check_aligned(y_true=y_true, predictions=predictions, versus=versus, groups=groups, by=by)
    first, rival = from_columns(
        y_true,
        predictions,
        versus,
        metric,
        threshold,
        labels,
        name,
        pos_label,
        groups,
        n_candidates,
    )
    return certify_holdout(
        first, metric, delta, side, class_mix, rival, pos_label, by, simultaneous=simultaneous
    )


def certify_holdout(
    predictions: HoldoutPredictions,
    metric: Any = None,
    delta: float = 0.05,
    side: str = "worst",
    class_mix: Any = None,
    versus: HoldoutPredictions | None = None,
    pos_label: Any = None,
    by: Any = None,
    X: Table = None,
    simultaneous: bool = True,
) -> CertifyResult:
    """`certify`, for predictions that have been collected. `by` may name columns of `X`."""
    if predictions.y.ndim > 1:
        raise ValueError(
            f"A certificate needs y to have one output, and it has {predictions.y.shape[1]}; "
            "estimate_interval gives an approximate interval."
        )
    request = IntervalRequest.of(
        predictions, versus, metric, pos_label, delta, side, class_mix, simultaneous=simultaneous
    )
    for each in request.metrics.values():
        if reason := why_no_limits(each, request.groups is not None):
            raise ValueError(reason)
    partition = None if by is None else Partition.of(by, len(request.targets), X)
    if partition is not None and request.groups is not None:
        partition.check_whole_groups(request.groups)
    return statements_for(request, partition, _certify, Certificates)


def _certify(request: IntervalRequest, metric: Metric) -> Certificate:
    targets, sampling = request.targets, sampling_of(request)
    follows_given_mix = request.is_mix_given and metric.depends_on_mix(targets)
    weights = request.weights if follows_given_mix else sampling.weights
    try:
        limits = limits_of(metric, sampling, request.models)
    except UndefinedMetric:
        if request.rows is None:  # only a subgroup may lack a value
            raise
        return Certificate(**request.undefined(metric))
    observed = math.nan if request.lacks_a_class(metric) else request.observed(metric, weights)
    described = request.described(metric, weights)
    if math.isnan(observed):
        described["baseline"] = None
    return Certificate(
        **described,
        **request.interval(metric, observed, lambda side: limits.at(side, request.level)),
        observed=observed,
        method=limits.method,
    )
