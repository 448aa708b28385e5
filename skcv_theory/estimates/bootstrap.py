"""Approximate intervals for any metric, by resampling a holdout."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp, stdtrit

from skcv_theory._typing import Floats
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.estimates.estimate import Estimate
from skcv_theory.estimates.exact_limits import exact_limits, is_degenerate
from skcv_theory.estimates.resampling import Resampler, are_tied, defined
from skcv_theory.estimates.unseen_rows import unseen_shifts
from skcv_theory.metrics.agreement import LikelihoodRatio
from skcv_theory.metrics.base import Metric, UndefinedMetric
from skcv_theory.metrics.rates import ClassRate
from skcv_theory.metrics.sums import OfCounts, OfSums

_FEWEST_IN_TAIL = 5  # resamples beyond a percentile, for it to be of use
_SMALL_STEP = 0.01

LimitAt = Callable[[int], float]  # of the side: -1 below, and 1 above


class Interval(NamedTuple):
    method: str
    limit_at: LimitAt


def bootstrap_estimate(
    request: IntervalRequest,
    metric: Metric,
    resampler: Resampler,
    n_resamples: int,
    rng: np.random.Generator,
) -> Estimate:
    """One metric's estimate, on the rows that `resampler` draws and weighs."""
    observed = checked_observed(request, metric, resampler.weights)
    quantile = student_quantile(request.level, resampler.n_units)
    statistics, drawer = [metric.statistic(each) for each in request.models], resampler
    if isinstance(statistics[0], OfSums | OfCounts) and (pools := resampler.pooled(rng)):
        members, drawer = pools
        statistics = [each.pooled(members) for each in statistics]  # type: ignore[attr-defined]

    def values_on(batches: Iterable[Floats]) -> Floats:
        first, *rival = statistics
        return np.concatenate([first(w) - sum(other(w) for other in rival) for w in batches])

    draws = drawer.draws(n_resamples, rng)
    if is_ratio := isinstance(metric, LikelihoodRatio):
        # A whole resample may have no false alarm, and so no ratio. A small step towards it has.
        draws = (drawer.row_weights + _SMALL_STEP * (w - drawer.row_weights) for w in draws)
    values = values_on(draws)

    def usual(kept: Floats) -> Interval:
        if is_ratio:
            distance = quantile * standard_deviation(kept) / _SMALL_STEP
            if len(statistics) == 2:
                return Interval("delta method", lambda side: observed + side * distance)
            return Interval("log method", lambda s: observed * math.exp(s * distance / observed))
        if request.n_candidates == 1 and reaches(request.level, kept):
            left_out = values_on(drawer.jackknife(rng))
            return Interval("BCa bootstrap", _bca_limits(observed, kept, left_out, quantile))
        distance = quantile * standard_deviation(kept)
        return Interval("bootstrap standard error", lambda side: observed + side * distance)

    method, limit_at = guarded(request, metric, resampler, observed, values, usual)
    return Estimate(
        **request.described(
            metric, resampler.weights, n_units=resampler.n_units, units=resampler.units
        ),
        **request.interval(metric, observed, limit_at),
        observed=observed,
        estimate=observed,
        method=method,
        n_resamples=int(np.isfinite(values).sum()),
    )


def guarded(
    request: IntervalRequest,
    metric: Metric,
    resampler: Resampler,
    centre: float,
    values: Floats,
    usual: Callable[[Floats], Interval],
    keeps_usual: bool = False,
) -> Interval:
    """The `usual` interval from the resampled `values`, mended where resampling cannot see.

    Where it degenerates, exact limits replace it, or with `keeps_usual` they only widen it.
    """
    if is_degenerate(values, request.level) and (found := exact_limits(request, metric, resampler)):
        exact, kept = Interval(*found), values[np.isfinite(values)]
        # A certificate counts each group alike and an estimate each row, so neither serves alone.
        if len(kept) < 2 or not (keeps_usual or resampler.n_units < resampler.n_rows):
            return exact
        both = [exact.limit_at, usual(kept).limit_at]
        return exact._replace(limit_at=lambda side: side * max(side * at(side) for at in both))

    kept = defined(values, metric.name)
    method, limit_at = usual(kept)
    shifts = unseen_shifts(metric, request.models, resampler, request.level)

    def widened(side: int) -> float:
        # No resample passes a maximum, for one, so they say nothing of that side.
        is_passed = ((side * (kept - centre) > 0) & ~are_tied(kept, centre)).any()
        if (len(kept) >= 100 and not is_passed) or (metric.name, side) == ("max_error", 1):
            return side * math.inf
        limit = limit_at(side)
        distance = math.hypot(max(side * (limit - centre), 0), shifts[side])
        return centre + side * distance if shifts[side] else limit

    return Interval(method + ", widened for unseen rows" * any(shifts.values()), widened)


def checked_observed(
    request: IntervalRequest, metric: Metric, weights: Floats | None = None
) -> float:
    """The value on all the rows. Only a rate may have none, because it has limits even so."""
    observed = request.observed(metric, weights)
    if not math.isfinite(observed) and not isinstance(metric, ClassRate):
        raise UndefinedMetric(f"{metric.name} is undefined on these rows: {metric.undefined_when}.")
    return observed


def reaches(level: float, values: Floats) -> bool:
    """Whether there are enough resamples for a percentile at this level."""
    return math.exp(level) * len(values) >= _FEWEST_IN_TAIL


def student_quantile(level: float, n_units: int) -> float:
    """The normal quantile, widened as Student's is, because few units understate their spread."""
    student = -stdtrit(n_units - 1, max(math.exp(level), 1e-100))
    return float(max(student, -ndtri_exp(level)) * math.sqrt(n_units / (n_units - 1)))


def standard_deviation(values: Floats) -> float:
    return float(np.std(values - values[0], ddof=1))


def _bca_limits(observed: float, values: Floats, left_out: Floats, quantile: float) -> LimitAt:
    """Efron's percentiles, moved for the bias of the resamples and the skew of the jackknife."""
    below = np.where(are_tied(values, observed), 0.5, values < observed).mean()
    bias = ndtri(np.clip(below, 1 / len(values), 1 - 1 / len(values)))
    left_out = left_out[np.isfinite(left_out)]
    pulls = left_out.mean() - left_out if len(left_out) else left_out
    size = math.sqrt(pulls @ pulls)
    acceleration = np.sum((pulls / size) ** 3) / 6 if size > 0 else 0.0

    def limit_at(side: int) -> float:
        z = bias + side * quantile
        return float(np.quantile(values, ndtr(bias + z / max(1 - acceleration * z, 1e-9))))

    return limit_at
