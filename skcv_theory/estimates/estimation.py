"""Approximate intervals for any metric, from predictions. An estimator only supplies those."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

from skcv_theory._leakage.gate import Verdict
from skcv_theory._typing import Column, Estimator, Seed, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.columns import check_aligned
from skcv_theory._utils.seeds import generator
from skcv_theory.certificates.certification import OneMetric, SeveralMetrics
from skcv_theory.certificates.logged import from_columns
from skcv_theory.certificates.predictions import HoldoutPredictions, from_estimators, positive_class
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.subgroups import Partition, statements_for
from skcv_theory.estimates.bootstrap import bootstrap_estimate
from skcv_theory.estimates.estimate import Estimate, EstimateResult, Estimates
from skcv_theory.estimates.resampling import Resampler
from skcv_theory.metrics.base import Metric, UndefinedMetric


@overload
def estimate_interval(
    estimator: Estimator, X: Table, y: Column, metric: OneMetric = ..., *, by: None = ..., **_: Any
) -> Estimate: ...
@overload
def estimate_interval(
    estimator: Estimator, X: Table, y: Column, metric: SeveralMetrics, *, by: None = ..., **_: Any
) -> Estimates: ...
@overload
def estimate_interval(
    estimator: Estimator, X: Table, y: Column, metric: Any = ..., **_: Any
) -> EstimateResult: ...
def estimate_interval(  # type: ignore[misc]  # the overloads leave the other keywords to this one
    estimator: Estimator,
    X: Table,
    y: Column,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "both",
    groups: Column | None = None,
    block_length: int | None = None,
    versus: Estimator | None = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    sample_weight: Column | None = None,
    class_mix: Any = None,
    by: Any = None,
    simultaneous: bool = True,
) -> EstimateResult:
    """An approximate interval for any metric of a fitted model, by the bootstrap.

    It can miss more often than `delta`, above all on few rows. Prefer `certify` where that has an
    answer.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Neither it nor its preprocessing may have been fitted on these rows. If it is one of our
        searches and made its choice on them, the interval allows for that.
    X, y : array-like
        The holdout.
    metric : str, metric object, scorer, or a list of them, optional
        Anything that `certify` takes, any scorer name of scikit-learn, "calibration_slope",
        "calibration_intercept", or a `make_scorer` object.
    delta : float, default=0.05
        How often the interval, or any of a table, is meant to miss.
    side : {"both", "worst"}, default="both"
        "worst" gives a lower limit on a score, and an upper limit on a loss.
    groups : array-like, optional
        Each row's group, to draw whole groups. Groups that are all distinct declare the rows
        independent, as in `certify`.
    block_length : int, optional
        For rows in time order: draw blocks of this many consecutive rows.
    versus : fitted estimator, optional
        The interval is then for the value of `estimator` minus the value of this one.
    pos_label : label, optional
        The class that recall, average precision and the like speak of. The default is as in
        `certify`.
    n_resamples : int, default=2000
        How many resamples to draw.
    random_state : int, RandomState or None, default=0
        Seeds the resamples.
    sample_weight : array-like, optional
        Each row's weight in the metric. It travels with its row, and is not a count of rows.
    class_mix : "observed" or dict, optional
        For rows that were drawn class by class: each class's proportion among the rows to come.
        Rows are then resampled within their classes.
    by : column, table, list or dict of columns, or names of columns of X, optional
        Makes an estimate for each subgroup, as in `certify`.
    simultaneous : bool, default=True
        Whether the metrics of a list and the subgroups share `delta`, as in `certify`.

    Returns
    -------
    Estimate, Estimates or Subgroups
        A list of metrics gives a mapping from each name to its estimate, and `by` a mapping from
        each subgroup to its estimate or estimates.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LinearRegression().fit(X[:250], y[:250])
    >>> found = estimate_interval(model, X[250:], y[250:], "mean_absolute_error")
    >>> round(found.observed), found.lower < found.observed < found.upper
    (44, True)
    """
    check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight, by=by)
    require = partial(Verdict.require_estimate, has_blocks=block_length is not None)
    predictions, rival = from_estimators(estimator, versus, X, y, metric, groups, require)
    pos_label = positive_class(estimator, pos_label)
    request = IntervalRequest.of(
        predictions,
        rival,
        metric,
        pos_label,
        delta,
        side,
        class_mix,
        sample_weight,
        simultaneous=simultaneous,
    )
    return _estimates(request, block_length, n_resamples, random_state, by, X)


@overload
def estimate_predictions(
    y_true: Column, predictions: Table, metric: OneMetric, *, by: None = ..., **_: Any
) -> Estimate: ...
@overload
def estimate_predictions(
    y_true: Column, predictions: Table, metric: SeveralMetrics, *, by: None = ..., **_: Any
) -> Estimates: ...
@overload
def estimate_predictions(
    y_true: Column, predictions: Table, metric: Any, **_: Any
) -> EstimateResult: ...
def estimate_predictions(  # type: ignore[misc]
    y_true: Column,
    predictions: Table,
    metric: Any,
    *,
    threshold: float | Sequence[float | None] | None = None,
    labels: Column | None = None,
    versus: Table | None = None,
    name: str | Sequence[str] | None = None,
    delta: float = 0.05,
    side: str = "both",
    groups: Column | None = None,
    block_length: int | None = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    sample_weight: Column | None = None,
    class_mix: Any = None,
    by: Any = None,
    simultaneous: bool = True,
) -> EstimateResult:
    """An approximate interval for any metric, from predictions alone.

    Parameters
    ----------
    y_true, predictions, threshold, labels, versus, name, pos_label
        As in `certify_predictions`.
    metric, delta, side, groups, block_length, n_resamples, random_state
        As in `estimate_interval`.
    sample_weight, class_mix, by, simultaneous
        As in `estimate_interval`.

    Returns
    -------
    Estimate, Estimates or Subgroups
        As from `estimate_interval`.

    Examples
    --------
    >>> prices, guesses = [100, 150, 200, 250] * 25, [110, 130, 230, 250] * 25
    >>> estimate_predictions(prices, guesses, "mean_absolute_error").observed
    15.0
    """
    further = {"versus": versus, "groups": groups, "sample_weight": sample_weight, "by": by}
    check_aligned(y_true=y_true, predictions=predictions, **further)
    first, rival = from_columns(
        y_true, predictions, versus, metric, threshold, labels, name, pos_label, groups
    )
    request = IntervalRequest.of(
        first,
        rival,
        metric,
        pos_label,
        delta,
        side,
        class_mix,
        sample_weight,
        simultaneous=simultaneous,
    )
    return _estimates(request, block_length, n_resamples, random_state, by)


def estimate_holdout(
    predictions: HoldoutPredictions,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "both",
    block_length: int | None = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    class_mix: Any = None,
    by: Any = None,
    simultaneous: bool = True,
) -> EstimateResult:
    """`estimate_interval`, for predictions that have been collected."""
    request = IntervalRequest.of(
        predictions, None, metric, pos_label, delta, side, class_mix, simultaneous=simultaneous
    )
    return _estimates(request, block_length, n_resamples, random_state, by)


def _estimates(
    whole: IntervalRequest,
    block_length: int | None,
    n_resamples: int,
    random_state: Seed,
    by: Any,
    X: Table = None,
) -> EstimateResult:
    n_resamples, rng = check_count("n_resamples", n_resamples, 2), generator(random_state)
    partition = None if by is None else Partition.of(by, len(whole.targets), X)
    _resampler(whole, block_length)  # a subgroup may be too small for it, but not the whole

    def one(request: IntervalRequest, metric: Metric) -> Estimate:
        weights = request.sample_weight
        try:
            if request.lacks_a_class(metric) or (weights is not None and not weights.any()):
                raise UndefinedMetric(f"{metric.name} needs a row of each class in class_mix.")
            resampler = _resampler(request, block_length, metric)
            found = bootstrap_estimate(request, metric, resampler, n_resamples, rng)
        except UndefinedMetric:
            if request.rows is None:
                raise
            fields = request.undefined(metric, estimate=math.nan, n_resamples=0)
            if block_length is not None:
                fields |= {"units": "blocks", "n_units": math.ceil(fields["n_rows"] / block_length)}
            found = Estimate(**fields)
        return replace(found, weighted=weights is not None)

    return statements_for(whole, partition, one, Estimates)


def _resampler(
    request: IntervalRequest, block_length: int | None, metric: Metric | None = None
) -> Resampler:
    targets = request.targets
    strata = None if request.class_mix is None else targets.codes
    is_mixed = metric is None or metric.depends_on_mix(targets)
    weights = request.weights if is_mixed else request.sample_weight
    return Resampler(len(targets), request.groups, block_length, strata, weights)
