"""Kearns's Theorem 1 with its constants set to 1: a prediction of shape, never a guarantee.

The holdout's term uses logarithms to base 2, as the paper's figures for the best gamma do.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit

from skcv_theory._typing import Floats
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory.theory.rates import square_root_estimation

Rate = Callable[..., Any]
_GRID_POINTS = 201


def predicted_error(
    d: ArrayLike,
    gamma: ArrayLike,
    m: int,
    approximation: Rate,
    estimation: Rate = square_root_estimation,
) -> Floats:
    """The predicted error of a model of one complexity.

    Parameters
    ----------
    d, gamma : array-like
        The complexity, and the fraction of rows held out. They broadcast.
    m : int
        The number of all rows.
    approximation, estimation : callable
        The rates `approximation(d)` and `estimation(d, n_train)`, at complexity d.

    Returns
    -------
    ndarray
        The sum of the two rates and the holdout's term.
    """
    n_train = _n_train(gamma, m)
    selection = np.sqrt(np.log2(np.maximum(n_train, 1)) / (m - n_train))
    return _apply(approximation, d) + _apply(estimation, d, n_train) + selection


def predicted_selection_error(
    gamma: ArrayLike, m: int, approximation: Rate, estimation: Rate = square_root_estimation
) -> Floats:
    """The predicted error of the model that the holdout selects: the least over all `d`.

    `estimation` must not fall as `d` grows.

    Parameters
    ----------
    gamma : array-like
        The fraction of rows held out.
    m : int
        The number of all rows.
    approximation, estimation : callable
        The rates `approximation(d)` and `estimation(d, n_train)`, at complexity d.

    Returns
    -------
    ndarray
        A value for each gamma.
    """

    def least(gamma: float) -> float:
        fitting_number = max(int(_n_train(gamma, m)), 1)
        lowest, start = math.inf, 1
        while start <= fitting_number:
            d = np.arange(start, min(4 * start + 256, fitting_number + 1))
            errors = predicted_error(d, gamma, m, approximation, estimation)
            lowest, start = min(lowest, errors.min()), int(d[-1]) + 1
            if errors[-1] - _apply(approximation, d[-1]) >= lowest:
                break  # even a perfect approximation could not make up for a larger d
        return lowest

    return np.vectorize(least, otypes=[float])(gamma)[()]


def predicted_best_gamma(
    m: int, approximation: Rate, estimation: Rate = square_root_estimation
) -> float:
    """The gamma with the least predicted error. Measured optima are well below it.

    Parameters
    ----------
    m : int
        The number of all rows.
    approximation, estimation : callable
        The rates `approximation(d)` and `estimation(d, n_train)`, at complexity d.

    Returns
    -------
    float
        The fraction of rows to hold out.
    """
    gammas = _gamma_grid(m)
    best = int(predicted_selection_error(gammas, m, approximation, estimation).argmin())
    result = minimize_scalar(
        predicted_selection_error,
        bounds=(gammas[max(best - 1, 0)], gammas[min(best + 1, len(gammas) - 1)]),
        args=(m, approximation, estimation),
        options={"xatol": 1e-8},
    )
    return float(result.x)


def predicted_gamma_range(
    m: int,
    approximation: Rate,
    estimation: Rate = square_root_estimation,
    *,
    tolerance: float = 0.01,
) -> tuple[float, float]:
    """The range around the best gamma whose predicted error is at most `tolerance` higher.

    Parameters
    ----------
    m : int
        The number of all rows.
    approximation, estimation : callable
        The rates `approximation(d)` and `estimation(d, n_train)`, at complexity d.
    tolerance : float, default=0.01
        How much error may be added to the least.

    Returns
    -------
    low, high : float
        The ends of the range.
    """
    best = predicted_best_gamma(m, approximation, estimation)
    ceiling = predicted_selection_error(best, m, approximation, estimation)
    ceiling = ceiling + check_between("tolerance", tolerance, 0, math.inf)

    def excess(gamma: ArrayLike) -> Floats:
        return predicted_selection_error(gamma, m, approximation, estimation) - ceiling

    gammas = _gamma_grid(m)
    outside = gammas[excess(gammas) > 0]
    below, above = outside[outside < best], outside[outside > best]
    return (
        float(brentq(excess, below[-1], best) if len(below) else gammas[0]),
        float(brentq(excess, best, above[0]) if len(above) else gammas[-1]),
    )


def optimal_gamma(m: int, s: int) -> float:
    """The predicted best gamma for the intervals problem, in closed form.

    Parameters
    ----------
    m, s : int
        The numbers of all rows and of the target's intervals.

    Returns
    -------
    float
        The fraction of rows to hold out.

    Examples
    --------
    >>> [round(optimal_gamma(10_000, s), 2) for s in (10, 100, 1000)]
    [0.52, 0.34, 0.19]
    """
    odds = (math.log2(check_count("m", m, 2)) / check_count("s", s)) ** (1 / 3)
    return odds / (1 + odds)


def _n_train(gamma: ArrayLike, m: int) -> Floats:
    gammas = np.asarray(gamma, dtype=np.float64)
    if not ((gammas > 0) & (gammas < 1)).all():
        raise ValueError(f"gamma must lie strictly between 0 and 1; got {gamma!r}.")
    return (1 - gammas) * check_count("m", m, 2)


def _gamma_grid(m: int) -> Floats:
    """From one holdout row to one training row, densest at the two ends."""
    limit = math.log(check_count("m", m, 3) - 1)
    return expit(np.linspace(-limit, limit, _GRID_POINTS))


def _apply(rate: Rate, *arguments: Any) -> Floats:
    try:
        return np.asarray(rate(*arguments), dtype=np.float64)
    except (TypeError, ValueError):  # a rate written for single numbers
        return np.vectorize(rate, otypes=[float])(*arguments)
