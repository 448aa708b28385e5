"""Gaffke's limit on a mean, and the limits that follow from his test. Levels are natural logs.

They rest on the chance that a sum of signed exponentials is positive. That is the integral of
prod(1 - z c)**-1 / (2 pi i z) along any upward path that crosses the real axis between 0 and the
first pole. The path here is a hyperbola through the saddle point. A short sum is quicker by a
recurrence.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtri_exp

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.theory._series import cautious
from skcv_theory.theory.tails import as_written, check_log_level, risk_bound

Tally = tuple[Floats, Array]  # distinct values, and how often each occurs

_ALMOST_ONE = 1 - 1e-14
_MOST_RACED, _LEAST_RACED_CHANCE = 256, 1e-250  # terms; a smaller chance may have underflowed
_STEPS = (1 / 16, 1 / 64, 1 / 256, 1 / 2048)
_SLOPE = 0.4
_REACH = 3.0  # of the hyperbola's parameter in the first batch of nodes; a normal curve ends there
_AGREEMENT = 1e-8  # between the trapezoid rule and the one with twice its step
_LOG_NEGLIGIBLE, _LOG_BLOWN_UP = math.log(1e-13), math.log(1e3)
_SERIES_RADIUS, _SERIES_TERMS, _SERIES_FROM = 0.4, 28, 100


def mean_bound(losses: ArrayLike, *, log_delta: float) -> float:
    """Gaffke's upper limit on the mean of independent losses in [0, 1] that have one mean.

    It fails with probability at most delta, whatever their distribution. On losses of 0 and 1 it
    is the Clopper-Pearson limit.

    Parameters
    ----------
    losses : array-like of shape (n_rows,)
        One loss for each row.
    log_delta : float
        The natural log of the probability that the bound is false.

    Returns
    -------
    float
        The upper limit.

    Examples
    --------
    >>> round(mean_bound([0.1, 0.2, 0.3, 0.4], log_delta=math.log(0.05)), 4)
    0.6493
    """
    values = np.asarray(losses, dtype=np.float64)
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"losses must hold one number a row, at least one; got {values.shape}.")
    if (outside := values[~((values >= 0) & (values <= 1))]).size:
        raise ValueError(f"losses must lie in [0, 1]; got {outside[0]}.")
    return _mean_bound(tally(values), check_log_level("log_delta", log_delta))


def tally(losses: Floats) -> Tally:
    return np.unique(losses, return_counts=True)


def mean_is_below(losses: Tally, value: float, log_delta: float) -> bool:
    """Whether Gaffke's test rejects a mean of `value` or more."""
    values, counts = losses
    sizes = np.concatenate([values, [1.0]]) - value
    tail = log_chance_positive(sizes, np.concatenate([counts, [1.0]]))
    return tail <= cautious(log_delta, counts.sum())


def quantile_mean_bound(samples: Sequence[Tally], q: float, log_delta: float) -> float:
    """The `q` quantile of the limits of dependent samples that have one mean.

    Each is taken at `q` times the level, so by Markov's inequality the quantile keeps the level.
    """
    level, rank = log_delta + math.log(q), math.ceil(as_written(q) * len(samples)) - 1
    # Quickselect: a test costs a tenth of a limit, and the normal limits nearly sort the samples.
    left = sorted(samples, key=lambda sample: _normal_limit(sample[0], 1.0, sample[1], 1, level)[0])
    while True:
        pivot = _mean_bound(left.pop(rank), level)
        is_below = [mean_is_below(sample, pivot, level) for sample in left]
        if (n_below := sum(is_below)) == rank:
            return pivot
        goes_down = n_below > rank
        left = [sample for sample, below in zip(left, is_below, strict=True) if below == goes_down]
        rank -= 0 if goes_down else n_below + 1
        # Equal samples have equal limits, and would each cost a round.
        if all(np.array_equal(sample, left[0]) for sample in left):
            return _mean_bound(left[0], level)


def ratio_bound(parts: Floats, rests: Floats, counts: Array, most: float, level: float) -> float:
    """An upper limit on mean(part) / mean(part + rest), for i.i.d. pairs that occur `counts` times.

    Neither is ever negative, and no part can exceed `most`, whether seen or not.
    """
    counted = (parts + rests > 0) & (counts > 0)
    parts, rests, counts = parts[counted], rests[counted], counts[counted]
    if not rests.any():
        return 1.0
    is_part = parts > 0
    if (parts[is_part] == most).all() and (rests == np.where(is_part, 0, rests.max())).all():
        rate = risk_bound(int(counts[is_part].sum()), int(counts.sum()), log_delta=level)
        return rate * most / (rate * most + (1 - rate) * rests.max())

    guess, spread = _normal_limit(parts, parts + rests, counts, most, level)
    level = cautious(level, counts.sum())
    parts, rests, counts = np.append(parts, most), np.append(rests, 0), np.append(counts, 1.0)

    def excess(ratio: float) -> float:
        return log_chance_positive((1 - ratio) * parts - ratio * rests, counts) - level

    return _falls_to_zero(cache(excess), guess, spread)


def _mean_bound(losses: Tally, level: float) -> float:
    values, counts = losses
    return ratio_bound(values, 1 - values, counts, 1.0, level)


def _normal_limit(
    parts: Floats, wholes: Floats | float, counts: Array, most: float, level: float
) -> tuple[float, float]:
    """Where to start looking for the limit on a ratio, and the scale of that search."""
    total = float(np.sum(counts * wholes)) + most
    centre = (float(counts @ parts) + most) / total
    squares = float(counts @ (parts - centre * wholes) ** 2) + (most * (1 - centre)) ** 2
    spread = math.sqrt(squares) / total
    return centre - float(ndtri_exp(level)) * spread, spread


def _falls_to_zero(excess: Callable[[float], float], guess: float, spread: float) -> float:
    """A point of [0, 1] just past the root of a falling function, which is positive at 0."""
    low = high = min(max(guess, spread / 100), _ALMOST_ONE)
    step = max(spread / 4, 1e-15)
    while excess(high) > 0:
        if high == _ALMOST_ONE:
            return 1.0
        low, high, step = high, min(high + step, _ALMOST_ONE), 3 * step
    while excess(low) <= 0:
        low, high, step = max(low - step, 0.0), low, 3 * step
    tolerance = 1e-8 * spread + 2e-15
    return min(brentq(excess, low, high, xtol=tolerance, maxiter=500) + 2 * tolerance, 1.0)


def log_chance_positive(sizes: Floats, counts: Array) -> float:
    """log Pr{sum of size * E > 0}, with `counts` independent unit exponentials E of each size."""
    if (n_terms := counts.sum()) <= _MOST_RACED:
        chance = _chance_by_race(sizes, counts.astype(np.int64), int(n_terms))
        if chance > _LEAST_RACED_CHANCE:
            return math.log(chance)
    return _log_chance_by_integral(sizes, counts)


@kernel
def _chance_by_race(sizes: Floats, counts: Ints, n_terms: int) -> float:
    """Spend the positive terms against the negative ones, one pair at a time.

    Exponentials have no memory, so a term of size a outlasts one of size b with chance a / (a + b).
    """
    downs, n_downs = np.zeros(n_terms), 0
    for place in range(len(sizes)):
        for _ in range(counts[place] if sizes[place] < 0 else 0):
            downs[n_downs] = -sizes[place]
            n_downs += 1
    # The chance that the positive terms so far outlast the first j + 1 negative ones.
    wins, chance = np.zeros(n_downs), 0.0
    for place in range(len(sizes)):
        for _ in range(counts[place] if sizes[place] > 0 else 0):
            up, chance = sizes[place], 1.0
            for j in range(n_downs):
                share = 1 / (up + downs[j])
                chance = wins[j] = up * share * chance + downs[j] * share * wins[j]
    return chance


def _log_chance_by_integral(sizes: Floats, counts: Array) -> float:
    if not sizes.max() > 0:
        return -math.inf
    if not sizes.min() < 0:
        return 0.0
    sizes = sizes / sizes.max()
    saddle = _saddle_point(sizes, counts)
    log_peak = -float(counts @ np.log1p(-saddle * sizes)) - math.log(saddle)

    # About the saddle the integrand is prod(1 - z pull)**-count, and 1/z is one more factor.
    pulls, counts = np.append(sizes / (1 - saddle * sizes), -1 / saddle), np.append(counts, 1.0)
    width = 1 / math.sqrt(counts @ pulls**2)
    pulls *= width
    # Bending towards the strongest pull damps the oscillation. Upright, nothing can blow up.
    bend = math.copysign(_SLOPE, counts @ (pulls * pulls * pulls))
    for step in _STEPS:
        for slope in (bend, -bend, 0.0):
            if (area := _area(pulls, counts, slope, step)) is not None:
                return min(log_peak + math.log(area * width / math.pi), 0.0)
    raise FloatingPointError("The integral of Gaffke's bound did not converge.")


def _saddle_point(sizes: Floats, counts: Array) -> float:
    """Where the integrand is least on (0, 1), by Newton's method inside a shrinking bracket."""
    low, high = 0.0, 1.0
    mean, variance = float(counts @ sizes), float(counts @ sizes**2)
    root = math.sqrt(mean**2 + 4 * variance)
    point = min(2 / (root + mean) if mean > 0 else (root - mean) / (2 * variance), 0.5)
    while True:
        pulls = sizes / (1 - point * sizes)
        slope, curvature = counts @ pulls - 1 / point, counts @ pulls**2 + 1 / point**2
        if slope**2 < 1e-4 * curvature or high - low < 1e-15 * high:
            return point
        low, high = (low, point) if slope > 0 else (point, high)
        point -= float(slope / curvature)
        if not low < point < high:
            point = (low + high) / 2


def _area(pulls: Floats, counts: Array, slope: float, step: float) -> float | None:
    """The integral over the upper half of the path, or None if this path and step fail."""
    terms, start, batch = [], 0, round(_REACH / step)
    while True:
        u = step * np.arange(start, start + batch)
        sinh, cosh = np.sinh(u), np.cosh(u)
        logs = _log_integrand(slope * (cosh - 1) + 1j * sinh, pulls, counts)
        logs += np.log(cosh - 1j * slope * sinh)
        # From a negligible point the path can go straight up, where the integrand only falls.
        ends = np.flatnonzero((logs.real < _LOG_NEGLIGIBLE) | (logs.real > _LOG_BLOWN_UP))
        terms.append(np.exp(logs[: ends[0] if len(ends) else None]).real)
        if len(ends):
            break
        # Short batches at first: the series serves fewer factors the farther a batch reaches.
        start, batch = start + batch, round(0.5 / step) if start == 0 else 4 * batch
    if logs.real[ends[0]] > _LOG_BLOWN_UP:
        return None
    values = np.concatenate(terms)
    fine, coarse = step * (values.sum() - 0.5), 2 * step * (values[::2].sum() - 0.5)
    return float(fine) if abs(fine - coarse) < _AGREEMENT * fine else None


def _log_integrand(nodes: Array, pulls: Floats, counts: Array) -> Array:
    logs = np.zeros_like(nodes)
    is_weak = np.abs(pulls) < _SERIES_RADIUS / abs(nodes[-1])
    if np.count_nonzero(is_weak) > _SERIES_FROM:
        # Many weak factors enter through their power sums, at no cost for each node.
        weak, powers, coefficients = pulls[is_weak], counts[is_weak], [0.0]
        for order in range(1, _SERIES_TERMS + 1):
            powers *= weak
            coefficients.append(powers.sum() / order)
        logs += np.polyval(coefficients[::-1], nodes)
        pulls, counts = pulls[~is_weak], counts[~is_weak]
    real, imaginary = 1 - np.outer(nodes.real, pulls), np.outer(nodes.imag, pulls)
    log_moduli = np.log(real**2 + imaginary**2) / 2
    return logs - log_moduli @ counts + 1j * (np.arctan2(imaginary, real) @ counts)
