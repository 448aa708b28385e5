"""Kearns's approximation and estimation rates. They take arrays, and are predictions of shape."""

import numpy as np
from numpy.typing import ArrayLike

from skcv_theory._typing import Floats
from skcv_theory._utils.checks import check_between, check_count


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
