"""Logistic regression on a few conditions, with real weights and with whole points.

The loss is the log loss summed over the rows, plus `ridge` / 2 times each condition's squared
log-odds. Rows with equal answers come merged, as the weights of their two classes.
"""

import math

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.jit import kernel

_MOST_STEPS = 100
_NEGLIGIBLE = 1e-11  # of the loss
_N_SCALES = 12
_LEAST_SCALE, _GREATEST_SCALE = 0.4, 1.5  # the largest weight's points, over `max_points`


@kernel
def fit_weights(
    design: Floats, positive: Floats, negative: Floats, signs: Ints, ridge: float, weights: Floats
) -> float:
    """Improve `weights` in place by Newton's method, and return the loss.

    The first column of `design` is the intercept's, which has no ridge. A weight whose entry of
    `signs` is not 0 keeps that sign, or stops at 0.
    """
    size = len(weights)
    system, step, trial = np.zeros((size, size + 1)), np.zeros(size), np.zeros(size)
    loss = np.inf
    for _ in range(_MOST_STEPS):
        for j in range(size):
            trial[j] = weights[j] + step[j] if signs[j] * (weights[j] + step[j]) >= 0 else 0.0
        tried = _loss_and_derivatives(design, positive, negative, ridge, trial, system)
        if not tried <= loss:
            for j in range(size):
                step[j] /= 2
            continue
        loss = tried
        for j in range(size):
            weights[j] = trial[j]
            if weights[j] == 0 and signs[j] * system[j, size] < 0:
                system[j, j] = 1e100  # so stiff that it stays at 0, and the others move without it
        if _solve(system, step) < _NEGLIGIBLE * loss:
            break
    return loss


@kernel
def _loss_and_derivatives(
    design: Floats, positive: Floats, negative: Floats, ridge: float, weights: Floats, out: Floats
) -> float:
    """`out` gets the upper triangle of the curvature, and the way downhill as its last column."""
    size, loss = len(weights), 0.0
    for j in range(size):
        for k in range(j, size + 1):
            out[j, k] = 0.0
    for j in range(1, size):
        loss += ridge * weights[j] ** 2 / 2
        out[j, j], out[j, size] = ridge, -ridge * weights[j]
    for row in range(len(design)):
        both, log_odds = positive[row] + negative[row], 0.0
        if both == 0:
            continue
        for j in range(size):
            log_odds += design[row, j] * weights[j]
        odds = math.exp(-abs(log_odds))  # of the less likely class, so that nothing overflows
        chance = odds / (1 + odds)
        unlikely = negative[row] if log_odds > 0 else positive[row]
        loss += both * math.log1p(odds) + unlikely * abs(log_odds)
        residual = (both * chance - unlikely) * (1 if log_odds > 0 else -1)
        for j in range(size):
            if design[row, j] != 0:
                out[j, size] += design[row, j] * residual
                variance = design[row, j] * both * chance * (1 - chance)
                for k in range(j, size):
                    out[j, k] += variance * design[row, k]
    return loss


@kernel
def _solve(system: Floats, step: Floats) -> float:
    """Find Newton's step by elimination, and return twice the fall in the loss that it promises.

    `np.linalg.solve` would take seconds to compile.
    """
    size, fall = len(step), 0.0
    for j in range(size):
        for k in range(j + 1, size):
            factor = system[j, k] / system[j, j]
            for column in range(k, size + 1):
                system[k, column] -= factor * system[j, column]
        fall += system[j, size] ** 2 / system[j, j]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            system[j, size] -= system[j, k] * step[k]
        step[j] = system[j, size] / system[j, j]
    return fall


@kernel
def fit_points(
    design: Floats,
    positive: Floats,
    negative: Floats,
    ridge: float,
    weights: Floats,
    fewest: Ints,
    most: Ints,
    points: Ints,
    curve: Floats,
) -> float:
    """Turn `weights` into `points` from `fewest` to `most`, and return their loss.

    The best of several scales is rounded, and single points then move by one while that helps.
    `curve` gets the intercept and the slope of the log-odds along the total.
    """
    size, largest, max_points = len(points), 1e-100, 1
    for j in range(size):
        largest, max_points = (
            max(largest, abs(weights[j + 1])),
            max(max_points, most[j], -fewest[j]),
        )
    trial, line, loss = np.zeros(size, np.int64), np.zeros(2), np.inf
    turn = last_gain = 0
    while turn < _N_SCALES or turn <= max(last_gain, _N_SCALES) + 2 * size:
        if turn < _N_SCALES:
            along = turn / (_N_SCALES - 1)
            scale = max_points * (_LEAST_SCALE + along * (_GREATEST_SCALE - _LEAST_SCALE)) / largest
            for j in range(size):
                trial[j] = min(max(round(scale * weights[j + 1]), fewest[j]), most[j])
        else:
            for j in range(size):
                move = (1 if turn % 2 else -1) if j == turn // 2 % size else 0
                trial[j] = min(max(points[j] + move, fewest[j]), most[j])
        # The search for the curve starts at the one that is nearest to the real weights.
        product = square = 0.0
        for j in range(size):
            product, square = product + trial[j] * weights[j + 1], square + trial[j] ** 2
        line[0], line[1] = weights[0], product / max(square, 1)
        tried = _fit_curve(design, positive, negative, trial, ridge * max(square, 1), line)
        if tried < loss * (1 - 10 * _NEGLIGIBLE):
            loss, last_gain, curve[0], curve[1] = tried, turn, line[0], line[1]
            for j in range(size):
                points[j] = trial[j]
        turn += 1
    return loss


@kernel
def _fit_curve(
    design: Floats, positive: Floats, negative: Floats, points: Ints, ridge: float, curve: Floats
) -> float:
    """Fit a rising curve to the totals. `ridge` is that of its slope."""
    lowest = highest = 0
    for amount in points:
        lowest, highest = lowest + min(amount, 0), highest + max(amount, 0)
    totals, by_class = np.zeros((highest - lowest + 1, 2)), np.zeros((2, highest - lowest + 1))
    for row in range(len(design)):
        total = 0
        for j in range(len(points)):
            total += points[j] * int(design[row, j + 1])
        totals[total - lowest, 0], totals[total - lowest, 1] = 1, total
        by_class[0, total - lowest] += positive[row]
        by_class[1, total - lowest] += negative[row]
    signs = np.zeros(2, np.int64)
    signs[1] = 1
    return fit_weights(totals, by_class[0], by_class[1], signs, ridge, curve)
