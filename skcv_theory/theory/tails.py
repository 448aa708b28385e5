"""Exact limits on errors to come, given errors seen. Levels are natural logs."""

import math
from fractions import Fraction
from functools import cache

from scipy.optimize import brentq
from scipy.special import betaincinv

from skcv_theory._utils.checks import check_between, check_count
from skcv_theory.theory._series import (
    cautious,
    first_true,
    log_binomial_cdf,
    log_hypergeometric_cdf,
)

GHOST_ROWS_PER_ROW = 4
MAX_HOLDOUT_SIZE = 10**10
_ALMOST_ONE = 1 - 1e-15


def check_log_level(name: str, value: float) -> float:
    return check_between(f"{name} (the natural log of a probability)", value, -math.inf, 0)


def future_errors_bound(n_errors: int, n_seen: int, n_future: int, *, log_delta: float) -> int:
    """Limit the errors on exchangeable rows to come, of a model that was fixed beforehand.

    Parameters
    ----------
    n_errors, n_seen : int
        The errors that were made, and on how many rows.
    n_future : int
        The number of rows to come.
    log_delta : float
        The natural log of the probability that the bound is false.

    Returns
    -------
    int
        The upper limit on their errors.

    Examples
    --------
    >>> future_errors_bound(10, 100, 100, log_delta=math.log(0.05))
    19
    """
    n_seen, n_future = check_count("n_seen", n_seen), check_count("n_future", n_future)
    n_errors = check_count("n_errors", n_errors, 0, n_seen)
    level = cautious(check_log_level("log_delta", log_delta), n_seen)

    def too_unlikely(n_more: int) -> bool:
        n, n_ones = n_seen + n_future, n_errors + n_more
        return log_hypergeometric_cdf(n_errors, n, n_ones, n_seen) <= level

    return first_true(too_unlikely, 1, n_future + 1) - 1


def risk_bound(n_errors: int, n_seen: int, *, log_delta: float) -> float:
    """The one-sided Clopper-Pearson limit on the true error rate, for i.i.d. rows.

    Parameters
    ----------
    n_errors, n_seen : int
        The errors that were made, and on how many rows.
    log_delta : float
        The natural log of the probability that the bound is false.

    Returns
    -------
    float
        The upper limit on the error rate.

    Examples
    --------
    >>> round(risk_bound(0, 30, log_delta=math.log(0.05)), 3)
    0.095
    """
    n_seen = check_count("n_seen", n_seen)
    n_errors = check_count("n_errors", n_errors, 0, n_seen)
    level = cautious(check_log_level("log_delta", log_delta), n_seen)

    @cache
    def excess(p: float) -> float:
        return log_binomial_cdf(n_errors, n_seen, p) - level

    # SciPy's quantile is wrong at tiny levels, so it only narrows the search, and is checked.
    guess = 1 - float(betaincinv(n_seen - n_errors, n_errors + 1, math.exp(level)))
    low, high = guess * (1 - 1e-8), guess * (1 + 1e-8)
    if not (0 < low < high < 1 and excess(low) > 0 > excess(high)):
        if excess(_ALMOST_ONE) >= 0:
            return 1.0
        # The median is at the observed rate or above it.
        low, high = max(n_errors / n_seen if level < math.log(0.5) else 0, 1e-100), _ALMOST_ONE
    root = brentq(excess, low, high, xtol=1e-300, rtol=1e-14, maxiter=500)
    return min(root * (1 + 2e-14), 1.0)


def training_risk_bound(
    n_errors: int, n_seen: int, *, log_delta: float, log_growth: float
) -> float:
    """A limit on the true error rate from the training errors (Leboeuf, LeBlanc and Marchand).

    Parameters
    ----------
    n_errors, n_seen : int
        The errors that were made, and on how many rows.
    log_delta : float
        The natural log of the probability that the bound is false.
    log_growth : float
        The log of a limit on the error patterns of the class on any `5 * n_seen` rows.

    Returns
    -------
    float
        The upper limit on the error rate.
    """
    n_ghosts = GHOST_ROWS_PER_ROW * check_count("n_seen", n_seen)
    log_growth = check_between("log_growth", log_growth, 0, math.inf, closed="[")
    level = check_log_level("log_delta", log_delta) - math.log(4) - log_growth
    return max(1, future_errors_bound(n_errors, n_seen, n_ghosts, log_delta=level)) / n_ghosts


def holdout_size(
    target: float, *, expected_error: float = 0.0, n_candidates: int = 1, delta: float = 0.05
) -> int:
    """The fewest holdout rows that certify an error of at most `target`.

    Parameters
    ----------
    target : float
        The error rate to certify.
    expected_error : float, default=0
        The proportion of the rows that the winner is taken to miss. The count is rounded up.
    n_candidates : int, default=1
        How many models will be compared on the holdout.
    delta : float, default=0.05
        The probability that the bound is false.

    Returns
    -------
    int
        The number of rows.

    Examples
    --------
    >>> holdout_size(0.05)
    59
    """
    target = check_between("target", target, 0, 1)
    rate = as_written(check_between("expected_error", expected_error, 0, target, closed="["))
    log_delta = math.log(check_between("delta", delta, 0, 1))
    level = log_delta - math.log(check_count("n_candidates", n_candidates))

    def certifies(n_errors: float, n: int) -> bool:
        return log_binomial_cdf(n_errors, n, target) <= cautious(level, n)

    # With fractions of an error, more rows always help, so bisection finds where to start.
    high = 1
    while not certifies(expected_error * high, high):
        high *= 2
        if high > MAX_HOLDOUT_SIZE:
            raise ValueError(
                f"Certifying {target} at expected_error={expected_error} needs more rows than "
                f"the limit of about {MAX_HOLDOUT_SIZE:,}."
            )
    n = first_true(lambda n: certifies(expected_error * n, n), high // 2 + 1, high)

    # Rounding up makes a sawtooth: take the first count of errors that has enough rows.
    n_errors = math.ceil(rate * n)
    while not certifies(n_errors, most_rows := math.floor(n_errors / rate) if rate else n):
        n_errors, n = n_errors + 1, most_rows + 1
    return first_true(lambda n: certifies(n_errors, n), n, most_rows)


def recall_holdout_size(
    target: float,
    *,
    prevalence: float,
    expected_recall: float = 1.0,
    n_candidates: int = 1,
    delta: float = 0.05,
    chance: float | None = None,
) -> int:
    """The fewest holdout rows that certify a recall of at least `target`.

    Parameters
    ----------
    target : float
        The recall to certify.
    prevalence : float
        The class's proportion of the rows.
    expected_recall : float, default=1
        The proportion of the class that the winner is taken to find. The count is rounded down.
    n_candidates : int, default=1
        How many models will be compared on the holdout.
    delta : float, default=0.05
        The probability that the bound is false.
    chance : float, optional
        The probability that a plain random holdout has enough rows of the class. By default it has
        enough on average, as a stratified one does for certain.

    Returns
    -------
    int
        The number of rows of all classes.

    Examples
    --------
    >>> recall_holdout_size(0.95, prevalence=0.1)
    590
    >>> recall_holdout_size(0.95, prevalence=0.1, chance=0.9)
    685
    """
    target = check_between("target", target, 0, 1)
    prevalence = check_between("prevalence", prevalence, 0, 1, closed="]")
    found = check_between("expected_recall", expected_recall, target, 1, closed="]")
    n_positives = holdout_size(
        float(1 - as_written(target)),
        expected_error=float(1 - as_written(found)),
        n_candidates=n_candidates,
        delta=delta,
    )
    on_average = math.ceil(n_positives / as_written(prevalence))
    if chance is None:
        return on_average
    log_too_few = math.log1p(-check_between("chance", chance, 0, 1))

    def has_enough(n: int) -> bool:
        return prevalence == 1 or log_binomial_cdf(n_positives - 1, n, prevalence) <= log_too_few

    return first_true(has_enough, n_positives, 100 * on_average)


def as_written(value: float) -> Fraction:
    """The fraction that a float stands for, so that 0.1 of 30 rows is 3 and not a hair more."""
    simple = Fraction(float(value)).limit_denominator(10**6)
    return simple if float(simple) == value else Fraction(repr(float(value)))
