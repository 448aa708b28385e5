"""The two rivals to the holdout that Kearns names. Both take arrays, and neither is a bound."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from skcv_theory._typing import Floats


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
