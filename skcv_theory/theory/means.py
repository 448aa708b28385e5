"""Gaffke's limit on a mean, and the limits that follow from his test. Levels are natural logs."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtri_exp

from skcv_theory._typing import Array, Floats
from skcv_theory.theory._exponentials import log_chance_positive
from skcv_theory.theory._series import cautious
from skcv_theory.theory.tails import as_written, check_log_level, risk_bound

Tally = tuple[Floats, Array]  # distinct values, and how often each occurs

_ALMOST_ONE = 1 - 1e-14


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
    tail = log_chance_positive(np.append(values, 1.0) - value, np.append(counts, 1.0))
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
