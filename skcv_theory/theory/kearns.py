"""Kearns's Theorem 1 with its constants set to 1, its rates, and the holdout's two rivals.

All take arrays. They predict shapes, and none is a guarantee.

The holdout's term uses logarithms to base 2, as the paper's figures for the best gamma do.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize_scalar
from scipy.special import entr, expit

from skcv_theory._typing import Floats
from skcv_theory._utils.checks import check_between, check_count

Rate = Callable[..., Any]
_GRID_POINTS = 201


def intervals_approximation(d: ArrayLike, s: int) -> Floats:
    """The least error of `d` segments against a target of `s` equal, alternating ones.

    Parameters
    ----------
    d : array-like
        The complexity.
    s : int
        The complexity of the target.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    return np.ceil(np.maximum(check_count("s", s) - _positive("d", d), 0) / 2) / s


def perceptron_approximation(d: ArrayLike, s: int) -> Floats:
    """The least error of `d` weights against a teacher of `s` equal ones, on spherical inputs.

    Parameters
    ----------
    d : array-like
        The complexity.
    s : int
        The complexity of the target.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    return np.arccos(np.sqrt(np.minimum(_positive("d", d) / check_count("s", s), 1))) / np.pi


def power_law_approximation(
    d: ArrayLike, c: float, alpha: float = 1.0, floor: float = 0.0
) -> Floats:
    """The rate `(c / d) ** alpha + floor`.

    Parameters
    ----------
    d : array-like
        The complexity.
    c, alpha, floor : float
        The scale, the exponent, and the error that remains.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    decay = (_positive("c", c) / _positive("d", d)) ** _positive("alpha", alpha)
    return decay + check_between("floor", floor, 0, 1, closed="[]")


def universal_estimation(d: ArrayLike, m: ArrayLike) -> Floats:
    """The rate `sqrt(d / m * log(e * m / d))`, which is 1 from `d = m` on.

    The paper has no `e`. Its form falls to 0 at `d = m`, and so would favour the largest model.

    Parameters
    ----------
    d, m : array-like
        The complexity, and the number of training rows.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    ratio = np.minimum(power_law_estimation(d, m, 1.0), 1)
    return np.sqrt(ratio * (1 - np.log(ratio)))


def noisy_estimation(d: ArrayLike, m: ArrayLike, noise: float) -> Floats:
    """The universal rate when each label is flipped with probability `noise`.

    Parameters
    ----------
    d, m : array-like
        The complexity, and the number of training rows.
    noise : float
        From 0 to below a half.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    return universal_estimation(d, m) / (1 - 2 * check_between("noise", noise, 0, 0.5, closed="["))


def square_root_estimation(d: ArrayLike, m: ArrayLike) -> Floats:
    """The universal rate without its logarithm: `sqrt(d / m)`.

    Parameters
    ----------
    d, m : array-like
        The complexity, and the number of training rows.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    return power_law_estimation(d, m, 0.5)


def power_law_estimation(d: ArrayLike, m: ArrayLike, alpha: float) -> Floats:
    """The rate `(d / m) ** alpha`.

    Parameters
    ----------
    d, m : array-like
        The complexity, and the number of training rows.
    alpha : float
        The exponent.

    Returns
    -------
    ndarray
        The rate at each `d`.
    """
    return (_positive("d", d) / _positive("m", m)) ** _positive("alpha", alpha)


def _positive(name: str, value: ArrayLike) -> Floats:
    array = np.asarray(value, dtype=np.float64)
    if not (array > 0).all():
        raise ValueError(f"{name} must be positive; got {value!r}.")
    return array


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


def grm_criterion(training_error: ArrayLike, d: ArrayLike, m: int) -> Floats:
    """Guaranteed risk minimisation: `e + (d / m)(1 + sqrt(1 + e m / d))` at VC dimension `d`.

    Parameters
    ----------
    training_error, d : array-like
        The error rate and the size of each model.
    m : int
        The number of training rows.

    Returns
    -------
    ndarray
        The criterion of each model. Lower is better.
    """
    error, ratio = np.asarray(training_error), np.asarray(d) / m
    return error + ratio + np.sqrt(ratio * (ratio + error))


def mdl_criterion(training_error: ArrayLike, d: ArrayLike, m: int) -> Floats:
    """Bits a row to describe `d` segments and their errors. Infinite above `d = m / 2`.

    Parameters
    ----------
    training_error, d : array-like
        The error rate and the size of each model.
    m : int
        The number of training rows.

    Returns
    -------
    ndarray
        The criterion of each model. Lower is better.
    """
    ratio = np.asarray(d) / m
    bits = _entropy(np.asarray(training_error)) + _entropy(np.minimum(ratio, 0.5))
    return np.where(ratio <= 0.5, bits, np.inf)


def _entropy(p: Floats) -> Floats:
    return (entr(p) + entr(1 - p)) / np.log(2)
