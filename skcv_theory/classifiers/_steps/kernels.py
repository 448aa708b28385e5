"""The loops behind step functions. The hot ones avoid branches that noisy labels would decide."""

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel

_ONE, _SIGN = np.uint64(1), np.uint64(63)


@kernel
def labelled_keys(bits: Array, is_second: Array) -> tuple[Array, int]:
    """Integers that sort as the floats do and end in the label, and how many floats are negative.

    The label takes the room of the sign, so the keys of negative floats stand apart, at the front.
    """
    keys = np.empty(len(bits), dtype=np.uint64)
    front, back = np.uint64(0), np.uint64(len(bits) - 1)
    for row in range(len(bits)):
        is_negative = bits[row] >> _SIGN
        keys[front] = keys[back] = (bits[row] ^ -is_negative) << _ONE | is_second[row]
        front += is_negative
        back -= _ONE - is_negative
    return keys, int(front)


@kernel
def take_labels_out(keys: Array, n_negative: int) -> Array:
    """Turn the keys back into the bits of their floats, and return the labels."""
    is_second = np.empty(len(keys), dtype=np.uint8)
    for row in range(len(keys)):
        is_second[row] = keys[row] & _ONE
        keys[row] = (keys[row] >> _ONE) ^ -np.uint64(row < n_negative)
    return is_second


@kernel
def majority_runs(x: Floats, is_second: Array, weights: Ints) -> tuple[Ints, Ints]:
    """Runs of sorted values with one majority: their first rows and the class weights before each.

    Empty `weights` mean ones. A value whose classes balance joins the run on its left.
    """
    n = len(x)
    starts, before = np.empty(n + 1, dtype=np.int64), np.empty((n + 1, 2), dtype=np.int64)
    starts[0] = before[0, 0] = before[0, 1] = 0
    n_runs, leader, value_start = _ONE, 0, 0
    first = second = first_before = second_before = 0
    for row in range(n):
        weight = weights[row] if len(weights) else 1
        first += weight * (1 - is_second[row])
        second += weight * is_second[row]
        if row + 1 < n and x[row + 1] == x[row]:
            continue
        lead = (second - second_before) - (first - first_before)
        sign = (lead > 0) - (lead < 0)
        starts[n_runs] = value_start
        before[n_runs, 0], before[n_runs, 1] = first_before, second_before
        n_runs += np.uint64(sign * leader < 0)
        leader = sign + leader * (sign == 0)
        value_start, first_before, second_before = row + 1, first, second
    before[n_runs, 0], before[n_runs, 1] = first, second
    return starts[:n_runs], before[: n_runs + _ONE]


@kernel
def thresholds_between(x: Floats, starts: Ints) -> Floats:
    """Midpoints t with left <= t < right between runs, even for neighbouring or huge floats.

    Between two short decimals, t is their decimal midpoint, or the float just below it if rounding
    put the midpoint there. A rule then prints in few digits, and exactly.
    """
    thresholds = np.empty(len(starts) - 1)
    scale = 1.0  # the power of ten that gives both neighbours at most eleven whole digits
    for run in range(1, len(starts)):
        left, right = x[starts[run] - 1], x[starts[run]]
        middle, size = left / 2 + right / 2, max(abs(left), abs(right))
        while size * scale < 1e10 and scale < 1e21:
            scale *= 10
        while size * scale >= 1e11 and scale > 1:
            scale /= 10
        low, high = np.rint(left * scale), np.rint(right * scale)
        if size < 1e11 and low / scale == left and high / scale == right:
            decimal = (low + high) / (2 * scale)
            middle = decimal if decimal <= middle else np.nextafter(decimal, -np.inf)
        thresholds[run - 1] = (middle if left <= middle < right else left) + 0.0  # never -0.0
    return thresholds


@kernel
def segments_of(thresholds: Floats, x: Floats) -> Ints:
    """How many thresholds lie below each value, or for NaN one more than there are."""
    segments, n_open = np.zeros(len(x), dtype=np.int64), len(thresholds) + 1
    while n_open > 1:  # all rows bisect in step, so that none waits for its last comparison
        half = n_open // 2
        for row in range(len(x)):
            segments[row] += half * (thresholds[np.uint64(segments[row] + half - 1)] < x[row])
        n_open -= half
    for row in range(len(x)):
        segments[row] += np.isnan(x[row]) * (len(thresholds) + 1)
    return segments


@kernel
def sum_removals(shared: Array, own: Array, places: Ints, by_size: Array, first: int) -> None:
    """Set `by_size[first + 2 t]` to the sum over all removals but the last t, where it has room."""
    place, total, n_done = first + 2 * (len(shared) + len(own)), by_size[:0].sum(), 0
    for stretch in range(2 * len(own) + 1):  # shared removals and one's own take turns
        if stretch % 2:
            values = own[stretch // 2 : stretch // 2 + 1]
        else:
            values = shared[
                n_done : places[stretch // 2] if stretch // 2 < len(own) else len(shared)
            ]
            n_done += len(values)
        for value in values:
            total, place = total + value, place - 2
            if place < len(by_size):
                by_size[np.uint64(place)] = total


@kernel
def running_least(costs: Ints, least: int) -> Ints:
    """`least` plus the smallest cost in either row up to each place."""
    errors, lowest = np.empty(costs.shape[1], dtype=np.int64), costs[0, 0]
    for place in range(len(errors)):
        lowest = min(lowest, costs[0, place], costs[1, place])
        errors[place] = least + lowest
    return errors


@kernel
def flip_changes(removals: Ints, extra_before: Floats, first_label: int) -> Floats:
    """What each removal adds to a loss, given the running sum of label 1's loss over label 0's."""
    changes = np.empty(len(removals))
    for number in range(len(removals)):
        start, stop = removals[number, 1], removals[number, 2]
        direction = 1 - 2 * ((start + first_label) & 1)
        changes[number] = direction * (extra_before[stop] - extra_before[start])
    return changes


@kernel
def sums_before(values: Floats) -> Floats:
    """A zero, and then the running sums."""
    sums, total = np.empty(len(values) + 1), 0.0
    for place in range(len(values)):
        sums[place] = total
        total += values[place]
    sums[-1] = total
    return sums


@kernel
def remove_light_runs(weights: Ints, starts: Ints) -> tuple[Ints, Ints, Ints]:
    """Merge away each run that is no heavier than both its neighbours.

    Returns the removals as rows of (cost, start, stop), inner ones first, and the weights and
    starts of the runs that stay. The arguments serve as the stack, and are overwritten.
    """
    removals = np.empty((len(weights) // 2, 3), dtype=np.int64)
    n_removed = top = 0
    for run in range(len(weights)):
        weight, start = weights[run], starts[run]
        while top >= 2 and weights[top - 1] <= min(weights[top - 2], weight):
            removals[n_removed, 0] = weights[top - 1]
            removals[n_removed, 1], removals[n_removed, 2] = starts[top - 1], start
            n_removed += 1
            weight += weights[top - 2] - weights[top - 1]
            top -= 2
            start = starts[top]
        weights[top], starts[top] = weight, start
        top += 1
    return removals[:n_removed], weights[:top], starts[:top]


@kernel
def add_segments(
    firsts: Ints, labels: Ints, weights: Ints, right: Ints, last_start: Array, target: int
) -> Ints:
    """Allow one more segment for each row of `last_start`, until `target` weight is right.

    Run r has `weights` of the classes `labels` in its entries from `firsts[r]` on. `right[stop]`
    is the most weight that is right in runs [0, stop), and is updated. A row of `last_start`
    learns where the last segment over those runs starts. Returns `right[-1]` after each row.
    """
    most_right, n_classes = np.empty(len(last_start), dtype=np.int64), labels.max() + 1
    for d in range(len(last_start)):
        # For each label, the best function so far that ends in it. It changes only at its own rows.
        score, start = np.zeros(n_classes, dtype=np.int64), np.zeros(n_classes, dtype=np.int64)
        fewer = rose_at = best = best_label = 0  # `fewer` is `right[run]` without this segment
        for run in range(len(firsts) - 1):
            for entry in range(firsts[run], firsts[run + 1]):
                label = labels[entry]
                if fewer > score[label]:
                    score[label], start[label] = fewer, rose_at
                score[label] += weights[entry]
                if score[label] > best or (score[label] == best and label < best_label):
                    best, best_label = score[label], label
            if right[run + 1] > fewer:
                fewer, rose_at = right[run + 1], run + 1
            right[run + 1], last_start[d, run + 1] = best, start[best_label]
        most_right[d] = best
        if best == target:
            return most_right[: d + 1]
    return most_right


@kernel
def trace_edges(last_start: Array, n_segments: int) -> Ints:
    """Read the edges of the best `n_segments` segments back from the table."""
    edges = np.empty(n_segments + 1, dtype=np.int64)
    edges[n_segments] = last_start.shape[1] - 1
    for d in range(n_segments - 1, -1, -1):
        edges[d] = last_start[d, edges[d + 1]]
    return edges
