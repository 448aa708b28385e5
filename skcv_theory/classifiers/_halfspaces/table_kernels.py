"""Kernels on a compressed sparse table: order its rows, and describe its columns."""

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._jit import kernel


@kernel
def _compare_rows(starts: Ints, columns: Array, values: Floats, first: int, second: int) -> int:
    """-1, 0 or 1, as in a dictionary, with absent entries read as zeros."""
    i, j = starts[first], starts[second]
    while i < starts[first + 1] or j < starts[second + 1]:
        if j == starts[second + 1] or (i < starts[first + 1] and columns[i] < columns[j]):
            return 1 if values[i] > 0 else -1
        if i == starts[first + 1] or columns[j] < columns[i]:
            return -1 if values[j] > 0 else 1
        if values[i] != values[j]:
            return 1 if values[i] > values[j] else -1
        i += 1
        j += 1
    return 0


@kernel
def sort_rows(starts: Ints, columns: Array, values: Floats, order: Ints, is_new: Array) -> Ints:
    """Merge-sort the row numbers `order`, and mark the rows that differ from the one before."""
    n_rows = len(order)
    merged = np.empty(n_rows, np.int64)
    width = 1
    while width < n_rows:
        for low in range(0, n_rows, 2 * width):
            middle, high = min(low + width, n_rows), min(low + 2 * width, n_rows)
            i, j = low, middle
            for slot in range(low, high):
                if j == high or (
                    i < middle and _compare_rows(starts, columns, values, order[i], order[j]) <= 0
                ):
                    merged[slot] = order[i]
                    i += 1
                else:
                    merged[slot] = order[j]
                    j += 1
        order, merged = merged, order
        width *= 2
    for slot in range(1, n_rows):
        is_new[slot] = _compare_rows(starts, columns, values, order[slot - 1], order[slot]) != 0
    return order


@kernel
def best_cut(
    values: Floats, votes: Ints, fit_intercept: bool, gain_to_beat: int
) -> tuple[int, float, float, float]:
    """The rule `sign * x > threshold` whose rows have the most votes, for rising `values`.

    Returns the votes, the sign and the two values of `sign * x` around the threshold. Of equal
    rules the widest gap wins. The sign is 0 if no rule has more than `gain_to_beat`.
    """
    best_gain, best_sign, best_below, best_above = gain_to_beat, 0.0, 0.0, 0.0
    for sign in (1, -1):
        gain = 0
        for step in range(len(values) - 1):
            entry = len(values) - 1 - step if sign > 0 else step
            below, above = sign * values[entry - sign], sign * values[entry]
            gain += votes[entry]
            if below == above or not (fit_intercept or below <= 0 < above):
                continue
            wider = best_sign != 0 and above - below > best_above - best_below
            if gain > best_gain or (gain == best_gain and wider):
                best_gain, best_sign, best_below, best_above = gain, float(sign), below, above
    return best_gain, best_sign, best_below, best_above
