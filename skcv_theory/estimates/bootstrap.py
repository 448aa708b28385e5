"""Approximate intervals for any metric, by resampling a holdout.

No resample holds a row that the sample lacks. A kind of row that is expected k times is absent with
chance exp(-k), so a limit that may fail with chance p has to allow for -log(p) such rows. Where the
bootstrap has too little to draw from, a certificate's limits are used.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp, stdtrit

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.certificates.limits import limits_of, why_no_limits
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.sampling import Grouped, sampling_of
from skcv_theory.estimates.estimate import Estimate
from skcv_theory.estimates.resampling import Resampler, are_tied, defined
from skcv_theory.metrics.base import Metric, OfCounts, OfSums, UndefinedMetric, ratio
from skcv_theory.metrics.losses import ErrorRate, LogLoss
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.ranking import Auc
from skcv_theory.metrics.rates import ClassRate, LikelihoodRatio
from skcv_theory.metrics.regression import R2, ErrorQuantile

_FEWEST_IN_TAIL = 5  # resamples beyond a percentile, for it to be of use
_SMALL_STEP = 0.01

LimitAt = Callable[[int], float]  # of the side: -1 below, and 1 above
# Three mistakes are all left out of 5% of resamples, four out of 2%, and six out of 0.25%.
_PILE_RANGE = (0.005, 0.03)
_FEWEST_PILED = 5
_N_TRIED = 5  # of the worst units by each ranking, and of the smallest classes
# These were set by simulation, to cover heavy tails and cost normal errors about twice the width.
_LOG_LOSS_HARM = 3.0
_MORE_FOR_R2 = 1.3
_HEAVINESS_RANGE = (0.8, 3.0)
_EACH_SIDE_OF_A_DIFFERENCE = 0.6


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


def is_degenerate(values: Floats, level: float) -> bool:
    """Whether more resamples pile up at one end, or have no value, than a limit may leave out."""
    kept = values[np.isfinite(values)]
    if len(kept) < 2:
        return True
    piled = max(are_tied(kept, end).sum() for end in (kept.min(), kept.max()))
    most = max(np.clip(1.2 * np.exp(level), *_PILE_RANGE) * len(values), _FEWEST_PILED)
    return bool(piled == len(kept) or piled + len(values) - len(kept) >= most)


def exact_limits(
    request: IntervalRequest, metric: Metric, resampler: Resampler
) -> tuple[str, Callable[[int], float]] | None:
    """The method's name and the limit on each side, if a certificate covers these rows."""
    targets, has_groups = request.targets, resampler.n_units < resampler.n_rows
    is_weighted = request.sample_weight is not None and np.ptp(request.sample_weight) > 0
    is_mixed_auc = (
        isinstance(metric, Auc) and request.class_mix is not None and len(targets.labels) > 2
    )
    if targets.y.ndim > 1 or is_weighted or is_mixed_auc or why_no_limits(metric, has_groups):
        return None
    sampling = Grouped(targets, resampler.unit_of_rows) if has_groups else sampling_of(request)
    limits = limits_of(metric, sampling, request.models)
    return limits.method, lambda side: limits.at(side, request.level)


def unseen_shifts(
    metric: Metric, models: list[Outcomes], resampler: Resampler, level: float
) -> dict[int, float]:
    """How far unseen rows could move the value down (at -1) and up (at 1)."""
    targets, is_pair = models[0].targets, len(models) == 2
    shifts: list[float] = []
    if targets.classes is not None and metric.methods == ("predict",):
        # A plain count of mistakes does not care which class has them.
        is_plain_count = isinstance(metric, ErrorRate) and resampler.weights is None
        if targets.y.ndim == 1 and not (is_pair or is_plain_count):
            shifts = list(_of_absent_outcomes(metric, models[0], resampler, round(-level)))
    elif isinstance(metric, LogLoss):
        shifts = _of_larger_errors(metric, models, resampler, -level)
        shifts += [
            side * _of_wrong_certainties(each, -level)
            for side, each in zip((1, -1), models, strict=False)
        ]
    elif targets.classes is None and not isinstance(metric, ErrorQuantile):
        shifts = _of_larger_errors(metric, models, resampler, -level)
    shifts = [0.0, *filter(math.isfinite, shifts)]
    return {-1: -min(shifts), 1: max(shifts)}


def _of_absent_outcomes(
    metric: Metric, outcomes: Outcomes, resampler: Resampler, n_unseen: int
) -> Iterator[float]:
    """The shift from mistakes in a class that has none, or from hits in one that has none."""
    targets, weights = outcomes.targets, resampler.row_weights
    assert targets.classes is not None
    misses, hits = outcomes.one_vs_rest_counts[: targets.n_classes, 2:].T
    one_sided = np.flatnonzero((misses == 0) != (hits == 0))
    for code in one_sided[np.argsort(targets.counts[one_sided])][:_N_TRIED]:
        own = np.flatnonzero(targets.codes == code)
        predicted = (code + 1) % targets.n_classes if hits[code] else code
        longer = Outcomes(
            Targets(np.append(targets.y, targets.y[own[:1]]), targets.classes),
            {"predict": targets.classes[np.append(outcomes.predicted, predicted)]},
        )
        added = [np.append(weights, n * weights[own].mean()) for n in (0, n_unseen)]
        before, after = metric.statistic(longer)(np.array(added))
        yield after - before


def _of_larger_errors(
    metric: Metric, models: list[Outcomes], resampler: Resampler, n_unseen: float
) -> list[float]:
    """The shift from units like one of the worst, but with errors twice as large."""
    weights, units = resampler.row_weights, resampler.unit_of_rows
    first, *rival = map(metric.statistic, models)

    def value(weights: Floats) -> float:
        return float(sum((-other(weights[None]) for other in rival), first(weights[None]))[0])

    if isinstance(metric, LogLoss):
        rankings, harm = [metric.of_rows(each) for each in models], _LOG_LOSS_HARM
    else:
        errors = [_errors(each) for each in models]
        rankings = [(each**2).mean(axis=1) for each in errors]
        harm = max(_harm_of_doubling(metric, each, weights) for each in models)
        harm *= max(_heaviness(each[weights > 0]) for each in errors)
        harm *= _MORE_FOR_R2 if isinstance(metric, R2) and not rival else 1
        sizes = np.abs(models[0].targets.numbers.reshape(errors[0].shape))
        rankings += [ratio(each, sizes, 0).mean(axis=1) for each in errors]  # for relative errors
    if rival:
        rankings += [rankings[0] - rankings[1], rankings[1] - rankings[0]]
        harm *= _EACH_SIDE_OF_A_DIFFERENCE
    worst = {unit for each in rankings for unit in _largest(np.bincount(units, weights * each))}

    # One more copy of a unit shows its pull. Each further copy pulls a little less.
    observed, n, copies = value(weights), resampler.n_units, harm * n_unseen
    pulls = [value(weights * (1 + (units == unit))) - observed for unit in sorted(worst)]
    shifts = [pull * copies * (n + 1) / (n + copies) for pull in pulls]
    return shifts if rival else [shift for shift in shifts if metric.sign * shift < 0]


def _of_wrong_certainties(outcomes: Outcomes, n_unseen: float) -> float:
    """The shift in log loss if some rows with a probability of 0 were of that very class."""
    probabilities = outcomes.probabilities
    n_wrong = min(n_unseen, int((probabilities.min(axis=1) == 0).sum()))
    return -math.log(np.finfo(probabilities.dtype).eps) * n_wrong / (len(probabilities) + n_wrong)


def _errors(outcomes: Outcomes) -> Floats:
    """The absolute errors, [row, output]."""
    y = outcomes.targets.numbers.reshape(len(outcomes.targets), -1)
    return np.abs(outcomes.response("predict").astype(float).reshape(y.shape) - y)


def _harm_of_doubling(metric: Metric, outcomes: Outcomes, weights: Floats) -> float:
    """How many times more an error harms than half of it: 2 if absolute, and 4 if squared."""
    y = outcomes.targets.numbers
    predictions = outcomes.response("predict").astype(float).reshape(y.shape)
    row = (weights * _errors(outcomes).sum(axis=1)).argmax()
    error, values = predictions[row] - y[row], []
    for part in (0, 0.5, 1):
        predictions[row] = y[row] + part * error
        changed = Outcomes(outcomes.targets, {"predict": predictions.copy()})
        values.append(metric.statistic(changed)(weights[np.newaxis])[0])
    none, half, whole = values
    harm = (whole - none) / (half - none) if half != none else 1.0
    # A root hides part of a square's growth, so the nearest of 1, 2 and 4 is not taken.
    return 4.0 if harm > 2.1 else 2.0 if harm > 1.1 else 1.0


def _heaviness(errors: Floats) -> float:
    """1 for normal errors, and more the more their mean square exceeds their squared mean."""
    mean = errors.mean()
    spread = np.mean((errors / mean) ** 2) / (math.pi / 2) if mean else 1.0
    return float(np.clip(spread**3, *_HEAVINESS_RANGE))


def _largest(values: Array) -> Ints:
    return np.argpartition(-values, min(_N_TRIED, len(values)) - 1)[:_N_TRIED]
