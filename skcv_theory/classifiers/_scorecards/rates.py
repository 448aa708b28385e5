"""From the training rows' totals to a threshold, and to a probability for any total."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._targets import sums_by

_SLOPE_SHARE = 0.001


def weights_by_total(totals: Ints, is_positive: Array, weights: Ints | None) -> tuple[Ints, Ints]:
    """The totals that rows of any weight have, rising, and the two classes' weights at each."""
    lowest = int(totals.min())
    n_totals = int(totals.max()) - lowest + 1
    by_class = sums_by(2 * (totals - lowest) + is_positive, weights, 2 * n_totals).reshape(-1, 2)
    seen = np.flatnonzero(by_class.any(axis=1))
    return seen + lowest, by_class[seen]


def best_threshold(seen: Ints, by_class: Ints) -> tuple[float, float]:
    """The threshold with the fewest errors, midway between two totals, and its error rate."""
    negative, positive = by_class.T
    errors = negative.sum() + np.append(0, np.cumsum(positive - negative))
    n_below = len(errors) - 1 - int(errors[::-1].argmin())  # a tie goes to the first class
    below, above = np.concatenate([seen[:1] - 1, seen, seen[-1:] + 1])[n_below : n_below + 2]
    return int(below + above) // 2 + 0.5, int(errors[n_below]) / int(by_class.sum())


def pooled_rates(by_class: Ints) -> Floats:
    """The share of the second class at each total, pooled where it would fall."""
    both = by_class.sum(axis=1)
    rates = isotonic_regression(by_class[:, 1] / both, sample_weight=both / both.sum())
    # Pools that are tied but for rounding must not seem to contradict the threshold.
    return np.where(np.abs(rates - 0.5) < 1e-12, 0.5, rates)


def probabilities(totals: Array, threshold: float, seen: Ints, rates: Floats) -> Floats:
    """The rate at each total, on straight lines between those `seen`.

    Without class weights the rates cross a half at `threshold`, and so do the lines. A small
    share of a rising curve keeps the result off 0 and 1, and keeps different totals in order.
    """
    place, knots = np.searchsorted(seen, threshold), seen.astype(np.float64)
    if (rates[:place] <= 0.5).all() and (rates[place:] >= 0.5).all():
        knots, rates = np.insert(knots, place, threshold), np.insert(rates, place, 0.5)
    margins = totals - threshold
    rising = 0.5 + 0.5 * margins / (1 + np.abs(margins))
    return (1 - _SLOPE_SHARE) * np.interp(totals, knots, rates) + _SLOPE_SHARE * rising
