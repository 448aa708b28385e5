"""From a card's totals to its threshold and its risks, under either loss."""

import math
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.isotonic import isotonic_regression

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._targets import EncodedTargets, sums_by

Curve = tuple[float, float]  # the log-odds at a total of 0, and what each point adds to them

_SLOPE_WEIGHT = 0.001
_FLATTEST = 1e-6  # slope; even points that `include` forced against the rows must raise the risk
_TIE_BREAK = 1e-9  # in log-odds, so that a risk of exactly a half falls on one side
_FARTHEST = 10**6  # threshold; it would be infinite where a class has the weight 0


def by_fewest_errors(totals: Ints, targets: EncodedTargets, row_weight: float) -> dict[str, Any]:
    """The best threshold, which follows the class weights, and the rates, which do not."""
    is_positive = targets.codes == 1
    threshold = best_threshold(*weights_by_total(totals, is_positive, targets.weights))
    _, real = weights_by_total(totals, is_positive, targets.sample_weights)
    rates = shrunk_rates(real, row_weight)
    return _tally(totals, targets, threshold) | {"rates": rates, "curve": None}


def by_curve(totals: Ints, targets: EncodedTargets, fitted: Floats) -> dict[str, Any]:
    """The risks on the curve, and the threshold where they cross a half under the class weights."""
    curve = intercept, slope = float(fitted[0]) - _TIE_BREAK, max(float(fitted[1]), _FLATTEST)
    weighted, real = (
        sums_by(targets.codes, weights, 2) for weights in (targets.weights, targets.sample_weights)
    )
    with np.errstate(divide="ignore"):
        of_negative, of_positive = np.log(weighted / real)
    crossing = np.clip((of_negative - of_positive - intercept) / slope, -_FARTHEST, _FARTHEST)
    tally = _tally(totals, targets, math.floor(crossing) + 0.5)
    return tally | {"rates": logistic_risks(tally["totals"], curve), "curve": curve}


def logistic_risks(totals: Array, curve: Curve) -> Floats:
    intercept, slope = curve
    return expit(intercept + slope * totals)


def _tally(totals: Ints, targets: EncodedTargets, threshold: float) -> dict[str, Any]:
    """The training errors at the threshold, and the training rows by their totals."""
    is_positive, sample_weights = targets.codes == 1, targets.sample_weights
    right, wrong = sums_by(((totals > threshold) != is_positive) * 1, targets.weights, 2).tolist()
    seen, real = weights_by_total(totals, is_positive, sample_weights)
    counts, weighted_rates = real, None
    if sample_weights is not None:
        _, counts = weights_by_total(totals, is_positive, np.sign(sample_weights))
        weighted_rates = real[:, 1] / real.sum(axis=1)
    return {
        "threshold": threshold,
        "error_rate": wrong / (right + wrong),
        "totals": seen,
        "counts": counts,
        "weighted_rates": weighted_rates,
    }


def weights_by_total(totals: Ints, is_positive: Array, weights: Ints | None) -> tuple[Ints, Ints]:
    """The totals that rows of any weight have, rising, and the two classes' weights at each."""
    lowest = int(totals.min())
    n_totals = int(totals.max()) - lowest + 1
    by_class = sums_by(2 * (totals - lowest) + is_positive, weights, 2 * n_totals).reshape(-1, 2)
    seen = np.flatnonzero(by_class.any(axis=1))
    return seen + lowest, by_class[seen]


def best_threshold(seen: Ints, by_class: Ints) -> float:
    """The threshold with the fewest errors, midway between two totals."""
    negative, positive = by_class.T
    errors = negative.sum() + np.append(0, np.cumsum(positive - negative))
    n_below = len(errors) - 1 - int(errors[::-1].argmin())  # a tie goes to the negative class
    below, above = np.concatenate([seen[:1] - 1, seen, seen[-1:] + 1])[n_below : n_below + 2]
    return int(below + above) // 2 + 0.5


def pooled_rates(by_class: Array) -> Floats:
    """The proportion of the positive class at each total, pooled where it would fall."""
    both = by_class.sum(axis=1)
    rates = isotonic_regression(by_class[:, 1] / both, sample_weight=both / both.sum())
    # Pools that are tied but for rounding must not seem to contradict the threshold.
    return np.where(np.abs(rates - 0.5) < 1e-12, 0.5, rates)


def shrunk_rates(by_class: Ints, row_weight: float) -> Floats:
    """The pooled rates after one more row at each total, which has the rate of all the rows.

    So two events in two rows are no certainty. No rate crosses a half, as the labels must agree.
    """
    rows = row_weight * by_class
    rates = pooled_rates(by_class)
    shrunk = pooled_rates(rows + rows.sum(axis=0) / rows.sum())
    return shrunk.clip(np.where(rates >= 0.5, 0.5, 0), np.where(rates <= 0.5, 0.5, 1))


def interpolated_risks(totals: Array, threshold: float, seen: Ints, rates: Floats) -> Floats:
    """The rate at each total, on straight lines between those `seen`.

    Without class weights the rates cross a half at `threshold`, and so do the lines. A small
    proportion of a rising curve keeps the result off 0 and 1, and keeps different totals in order.
    """
    place, knots = np.searchsorted(seen, threshold), seen.astype(np.float64)
    if (rates[:place] <= 0.5).all() and (rates[place:] >= 0.5).all():
        knots, rates = np.insert(knots, place, threshold), np.insert(rates, place, 0.5)
    margins = totals - threshold
    rising = 0.5 + 0.5 * margins / (1 + np.abs(margins))
    return (1 - _SLOPE_WEIGHT) * np.interp(totals, knots, rates) + _SLOPE_WEIGHT * rising
