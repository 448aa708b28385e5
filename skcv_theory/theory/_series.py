"""Binomial and hypergeometric tails as logarithms: one term, then a recurrence of ratios."""

import math
from collections.abc import Callable

import numpy as np

from skcv_theory._typing import Floats

_NEGLIGIBLE = 1e-17
_STIRLING_FROM = 10_000


def cautious(log_level: float, n_rows: int) -> float:
    """Lower a level by more than the tails' rounding error, so that a bound can only grow."""
    return log_level - 1e-6 - 1e-14 * n_rows


def first_true(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The least integer in [low, high) where a rising predicate holds, or else `high`."""
    while low < high:  # the bisect module stops at 2**63
        middle = (low + high) // 2
        if holds(middle):
            high = middle
        else:
            low = middle + 1
    return low


def log_choose(n: int, k: float) -> float:
    """log C(n, k), with an error in proportion to the result however large n is."""
    k = min(k, n - k)
    if n < _STIRLING_FROM:
        return math.lgamma(n + 1) - math.lgamma(n - k + 1) - math.lgamma(k + 1)
    log_falling_factorial = (
        k * math.log(n) - (n - k + 0.5) * math.log1p(-k / n) - k + (1 / n - 1 / (n - k)) / 12
    )
    return log_falling_factorial - math.lgamma(k + 1)


def log_binomial_sum(n: int, k: float, odds: float = 1.0) -> float:
    """log of the sum of C(n, i) odds**i over i <= k."""
    log_total = n * math.log1p(odds)
    if k >= n:
        return log_total
    if k < 0:
        return -math.inf
    if k > n * odds / (1 + odds):
        log_rest = n * math.log(odds) + _log_lower_binomial_sum(n, n - k - 1, 1 / odds)
        return log_total + math.log1p(-math.exp(log_rest - log_total))
    return _log_lower_binomial_sum(n, k, odds)


def log_binomial_cdf(k: float, n: int, p: float) -> float:
    """log Pr{at most k of n trials succeed}, for 0 < p < 1."""
    return log_binomial_sum(n, k, p / (1 - p)) + n * math.log1p(-p)


def log_hypergeometric_cdf(k: int, n: int, n_ones: int, n_drawn: int) -> float:
    """log Pr{at most k of the `n_ones` fall in a random `n_drawn` of `n` rows}."""
    if k >= min(n_ones, n_drawn):
        return 0.0
    if k < max(0, n_ones + n_drawn - n):
        return -math.inf
    if k * n > n_ones * n_drawn:  # above the mean, count the zeros instead
        log_rest = log_hypergeometric_cdf(n_drawn - k - 1, n, n - n_ones, n_drawn)
        return math.log1p(-math.exp(log_rest))

    zeros_left = n - n_ones - n_drawn + k
    log_last = log_choose(n_ones, k) + log_choose(n - n_ones, n_drawn - k) - log_choose(n, n_drawn)
    return log_last + _log_series(
        lambda i: (k - i) * (zeros_left - i) / ((n_ones - k + 1 + i) * (n_drawn - k + 1 + i)),
        min(k, zeros_left),
    )


def _log_lower_binomial_sum(n: int, k: float, odds: float) -> float:
    log_last = log_choose(n, k) + k * math.log(odds)
    return log_last + _log_series(lambda i: (k - i) / ((n - k + 1 + i) * odds), math.floor(k))


def _log_series(ratio: Callable[[Floats], Floats], n_ratios: int) -> float:
    """log(1 + r(0) + r(0) r(1) + ...) for falling ratios, stopping once the terms vanish."""
    total, term, start, block = 1.0, 1.0, 0, 128
    while start < n_ratios and term > _NEGLIGIBLE * total:
        stop = min(start + block, n_ratios)
        terms = ratio(np.arange(start, stop, dtype=np.float64)).cumprod()
        total += term * float(terms.sum())
        term *= float(terms[-1])
        start, block = stop, 4 * block
    return math.log(total)
