"""Approximate intervals for any metric, by resampling a holdout."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp, stdtrit

from skcv_theory._typing import Floats
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.estimates.estimate import Estimate
from skcv_theory.estimates.resampling import Resampler, defined
from skcv_theory.metrics.base import Metric

_FEWEST_IN_TAIL = 5  # resamples beyond a percentile, for it to be of use


def checked_observed(question: IntervalRequest, metric: Metric) -> float:
    if not math.isfinite(observed := question.observed(metric)):
        raise ValueError(f"{metric.name} is undefined on these rows: y may have one value only.")
    return observed


def normal_limits(
    centre: float, values: Floats, level: float, n_units: int
) -> Callable[[int], float]:
    """Limits from the standard error of the resampled `values`, which serve at any level."""
    distance = _quantile(level, n_units) * float(np.std(values - values[0], ddof=1))
    return lambda side: centre + side * distance


def reaches(level: float, values: Floats) -> bool:
    """Whether there are enough resamples for a percentile at this level."""
    return math.exp(level) * len(values) >= _FEWEST_IN_TAIL


def bootstrap_estimate(
    question: IntervalRequest,
    metric: Metric,
    resampler: Resampler,
    n_resamples: int,
    rng: np.random.Generator,
) -> Estimate:
    observed, level, n_units = checked_observed(question, metric), question.level, resampler.n_units
    first, *rival = map(metric.statistic, question.models)

    def values_on(batches: Iterable[Floats]) -> Floats:
        return np.concatenate([first(w) - sum(other(w) for other in rival) for w in batches])

    values = defined(values_on(resampler.draws(n_resamples, rng)), metric.name)
    if question.n_candidates == 1 and reaches(level, values):
        left_out = values_on(resampler.jackknife(rng))
        method = "BCa bootstrap"
        limit_at = _bca_limits(observed, values, left_out, _quantile(level, n_units))
    else:
        method = "bootstrap standard error"
        limit_at = normal_limits(observed, values, level, n_units)
    return Estimate(
        **question.described(metric, n_units=n_units, units=resampler.units),
        **question.interval(metric, observed, limit_at),
        observed=observed,
        estimate=observed,
        method=method,
        n_resamples=len(values),
    )


def _quantile(level: float, n_units: int) -> float:
    """The normal quantile, widened as Student's is, because few units understate their spread."""
    student = -stdtrit(n_units - 1, max(math.exp(level), 1e-100))
    return float(max(student, -ndtri_exp(level)) * math.sqrt(n_units / (n_units - 1)))


def _bca_limits(
    observed: float, values: Floats, left_out: Floats, quantile: float
) -> Callable[[int], float]:
    """Efron's percentiles, moved for the bias of the resamples and the skew of the jackknife."""
    is_tied = np.isclose(values, observed, rtol=1e-12, atol=0)
    below = np.where(is_tied, 0.5, values < observed).mean()
    bias = ndtri(np.clip(below, 1 / len(values), 1 - 1 / len(values)))
    left_out = left_out[np.isfinite(left_out)]
    pulls = left_out.mean() - left_out if len(left_out) else left_out
    size = math.sqrt(pulls @ pulls)
    acceleration = np.sum((pulls / size) ** 3) / 6 if size > 0 else 0.0

    def limit_at(side: int) -> float:
        z = bias + side * quantile
        limit = float(np.quantile(values, ndtr(bias + z / max(1 - acceleration * z, 1e-9))))
        return observed if math.isclose(limit, observed, rel_tol=1e-12) else limit

    return limit_at
