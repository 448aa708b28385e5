"""The gap between test and training error over the splits of one data set.

Equation numbers are those of Bottou, LeCun and Vapnik. Gaps are compared as the integers
|n_errors * n_train - k * n|, where k of the errors are training errors.
"""

import math

import numpy as np

from skcv_theory._utils.checks import check_between, check_count
from skcv_theory.theory._series import (
    cautious,
    first_true,
    log_binomial_cdf,
    log_hypergeometric_cdf,
)
from skcv_theory.theory.growth import log_growth_vc
from skcv_theory.theory.tails import as_written, check_log_level


def log_deviation_tail(
    n_errors: int, n: int, n_train: int, *, epsilon: float, inclusive: bool = False
) -> float:
    """Equation 11: log Pr{gap > epsilon} for one model.

    Parameters
    ----------
    n_errors, n, n_train : int
        The model's errors on all rows, the number of those rows, and how many of them train.
    epsilon : float
        The gap.
    inclusive : bool, default=False
        Whether a gap equal to `epsilon` counts too.

    Returns
    -------
    float
        The natural log of the proportion of splits.

    Examples
    --------
    >>> round(252 * math.exp(log_deviation_tail(4, 10, 5, epsilon=0.8, inclusive=True)))
    12
    """
    n_errors, n, n_train = _check_split(n_errors, n, n_train)
    epsilon = check_between("epsilon", epsilon, 0, math.inf, closed="[")
    scaled = epsilon * n_train * (n - n_train)
    if math.isclose(scaled, round(scaled), rel_tol=1e-15):  # a gap that occurs, but for rounding
        scaled = round(scaled)
    return _log_tail(n_errors, n, n_train, math.ceil(scaled) - 1 if inclusive else int(scaled))


def deviation_quantile(n_errors: int, n: int, n_train: int, *, log_eta: float) -> float:
    """Equation 3: the least epsilon with Pr{gap > epsilon} <= eta, for one model.

    Parameters
    ----------
    n_errors, n, n_train : int
        The model's errors on all rows, the number of those rows, and how many of them train.
    log_eta : float
        The natural log of the proportion of splits that may exceed the result.

    Returns
    -------
    float
        The gap between test and training error.

    Examples
    --------
    >>> deviation_quantile(50, 100, 50, log_eta=math.log(0.05))
    0.2
    """
    n_errors, n, n_train = _check_split(n_errors, n, n_train)
    level = cautious(check_log_level("log_eta", log_eta), n)

    def rare_beyond(gap: int) -> bool:
        return _log_tail(n_errors, n, n_train, gap) <= level

    # Gaps on one side of the mean lie n apart. Search each side, then take the smaller.
    centre, widest = n_errors * n_train, _largest_scaled_gap(n_errors, n, n_train)
    first, other = sorted([centre % n, -centre % n])
    step = first_true(lambda step: rare_beyond(first + step * n), 0, widest // n + 1)
    gap = first + step * n
    if step and rare_beyond(other + (step - 1) * n):
        gap = other + (step - 1) * n
    return gap / (n_train * (n - n_train))


def largest_deviation(n_errors: int, n: int, n_train: int) -> float:
    """The largest gap that any split can show. A quantile that equals it excludes nothing.

    Parameters
    ----------
    n_errors, n, n_train : int
        The model's errors on all rows, the number of those rows, and how many of them train.

    Returns
    -------
    float
        The gap between test and training error.
    """
    n_errors, n, n_train = _check_split(n_errors, n, n_train)
    return _largest_scaled_gap(n_errors, n, n_train) / (n_train * (n - n_train))


def absolute_deviation_bound(n: int, n_train: int, *, log_eta: float) -> float:
    """Equation 12: a limit on `deviation_quantile` for any error count. Needs equal halves.

    Parameters
    ----------
    n, n_train : int
        The number of all rows, and half of it.
    log_eta : float
        The natural log of the proportion of splits that may exceed the result.

    Returns
    -------
    float
        The gap between test and training error.
    """
    _check_halves(n, n_train)
    return math.sqrt((math.log(2) - check_log_level("log_eta", log_eta)) / (n_train - 1))


def relative_deviation_bound(n_errors: int, n: int, n_train: int, *, log_eta: float) -> float:
    """Equation 13: a limit on `deviation_quantile` for few errors. Needs equal halves.

    Parameters
    ----------
    n_errors, n, n_train : int
        The model's errors on all rows, the number of those rows, and how many of them train.
    log_eta : float
        The natural log of the proportion of splits that may exceed the result.

    Returns
    -------
    float
        The gap between test and training error.
    """
    _check_halves(n, n_train)
    rate = check_count("n_errors", n_errors, 0, n) / n
    return 2 * math.sqrt(rate * (math.log(2) - check_log_level("log_eta", log_eta)) / n_train)


def vc_deviation_bound(n: int, n_train: int, vc_dimension: int, *, log_delta: float) -> float:
    """Equations 12 and 14: the classical limit on the gap of a whole class. Needs equal halves.

    Parameters
    ----------
    n, n_train : int
        The number of all rows, and half of it.
    vc_dimension : int
        That of the class.
    log_delta : float
        The natural log of the probability that the bound is false.

    Returns
    -------
    float
        The gap between test and training error.
    """
    log_eta = check_log_level("log_delta", log_delta) - log_growth_vc(n, vc_dimension)
    return absolute_deviation_bound(n, n_train, log_eta=log_eta)


def quantile_rank(n_draws: int, *, delta: float, confidence: float | None) -> int | None:
    """The rank among `n_draws` that at most a fraction `delta` of all values exceeds.

    Parameters
    ----------
    n_draws : int
        The number of independent draws.
    delta : float
        The fraction of all values that may exceed the chosen one.
    confidence : float or None
        The probability that no more do. With None, that holds on average over the draws.

    Returns
    -------
    int or None
        The rank, where 1 is the smallest value, or None if there are too few draws.

    Examples
    --------
    >>> quantile_rank(200, delta=0.05, confidence=0.95)
    196
    """
    n_draws, delta = check_count("n_draws", n_draws), check_between("delta", delta, 0, 1)
    if confidence is None:
        rank = math.ceil((n_draws + 1) * (1 - as_written(delta)))
    else:
        level = cautious(math.log1p(-check_between("confidence", confidence, 0, 1)), n_draws)
        rank = first_true(
            lambda rank: log_binomial_cdf(n_draws - rank, n_draws, delta) <= level, 1, n_draws + 1
        )
    return rank if rank <= n_draws else None


def fewest_draws(*, delta: float, confidence: float | None) -> int:
    """The least `n_draws` for which `quantile_rank` exists. It is then the largest value.

    Parameters
    ----------
    delta : float
        The fraction of all values that may exceed the chosen one.
    confidence : float or None
        The probability that no more do. With None, that holds on average over the draws.

    Returns
    -------
    int
        The number of draws.
    """
    if confidence is None:
        return math.ceil(1 / as_written(check_between("delta", delta, 0, 1))) - 1
    level = math.log1p(-check_between("confidence", confidence, 0, 1))
    log_miss = math.log1p(-check_between("delta", delta, 0, 1))
    return first_true(lambda n: n * log_miss <= cautious(level, n), 1, 2**62)


def _log_tail(n_errors: int, n: int, n_train: int, scaled_gap: int) -> float:
    if scaled_gap < 0:
        return 0.0
    centre = n_errors * n_train
    most_below, fewest_above = (centre - scaled_gap - 1) // n, (centre + scaled_gap) // n + 1
    below = log_hypergeometric_cdf(most_below, n, n_errors, n_train)
    above = log_hypergeometric_cdf(n_train - fewest_above, n, n - n_errors, n_train)
    return min(float(np.logaddexp(below, above)), 0.0)


def _largest_scaled_gap(n_errors: int, n: int, n_train: int) -> int:
    extremes = max(0, n_errors + n_train - n), min(n_errors, n_train)
    return max(abs(n_errors * n_train - k * n) for k in extremes)


def _check_split(n_errors: int, n: int, n_train: int) -> tuple[int, int, int]:
    n = check_count("n", n, 2)
    return check_count("n_errors", n_errors, 0, n), n, check_count("n_train", n_train, 1, n - 1)


def _check_halves(n: int, n_train: int) -> None:
    if check_count("n", n) != 2 * check_count("n_train", n_train, 2):
        raise ValueError(
            f"Equations 12 and 13 hold for equal halves only; got n_train={n_train} of n={n}. "
            "deviation_quantile is exact for any split."
        )
