"""The best card of one condition, and of two, by trying them all."""

from collections.abc import Callable

import numpy as np

from skcv_theory._typing import Array, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._scorecards.problem import Card, Problem


def empty_card(problem: Problem) -> Card:
    return Card((), (), max(int(problem.net.sum()), 0))


def best_single(problem: Problem) -> Card:
    """The best card of at most one condition. At most one column may be included."""
    empty, inside = empty_card(problem), problem.net_inside
    signs = np.array([1, -1])
    gains = np.maximum(np.column_stack([inside, problem.net.sum() - inside]), empty.gain)
    gains[problem.direction[:, None] * signs < 0] = -1
    if problem.included:
        gains[~problem.is_included] = -1
    elif gains.max(initial=0) <= empty.gain:
        return empty
    condition, side = divmod(int(gains.argmax()), 2)
    return Card((condition,), (int(signs[side]),), int(gains.max()))


def pair_steps(problem: Problem) -> float:
    """About how many additions `best_pair` makes."""
    n_columns, n_rows = problem.bins.shape
    return n_rows * n_columns**2 / 2 + 5 * len(problem.column) ** 2


def best_pair(problem: Problem, known: Card, is_late: Callable[[], bool]) -> tuple[Card, bool]:
    """The best card of at most two conditions, given a `known` one, and whether all were tried."""
    starts = np.append(0, np.cumsum(problem.bins.max(axis=1).astype(np.int64) + 1))
    low, high = starts[problem.column] + problem.low, starts[problem.column] + problem.high
    best = np.array([known.gain, sum(map(abs, known.points)), -1, -1, 0, 0])
    is_complete = True
    for column in np.unique(problem.column).tolist():
        if is_late():
            is_complete = False
            break
        joint = np.zeros((starts[column + 1] - starts[column] + 1, starts[-1] + 1), np.int64)
        _add_joint(problem.bins, problem.net, column, starts, joint)
        joint = joint.cumsum(axis=0).cumsum(axis=1)
        own = problem.by_column[column]
        joint = joint[problem.high[own]] - joint[problem.low[own]]
        _try_pairs(
            own.start,
            joint.take(high, axis=1) - joint.take(low, axis=1),
            problem.net_inside,
            int(problem.net.sum()),
            problem.column,
            problem.direction,
            problem.is_included,
            len(problem.included),
            min(problem.max_points, 2),  # no rule on two conditions needs more
            best,
        )
    gain, _, first, second, *points = best.tolist()
    return (known if first < 0 else Card((first, second), tuple(points), gain)), is_complete


@kernel
def _add_joint(bins: Array, net: Ints, column: int, starts: Ints, joint: Ints) -> None:
    """Sum the net weights by the bin of `column`, and the bin of it or of each later column."""
    for other in range(column, len(bins)):
        for row in range(len(net)):
            joint[bins[column, row] + 1, starts[other] + bins[other, row] + 1] += net[row]


@kernel
def _try_pairs(
    start: int,
    in_both: Ints,
    inside: Ints,
    total: int,
    column: Ints,
    direction: Ints,
    is_included: Array,
    n_included: int,
    most: int,
    best: Ints,
) -> None:
    """Pair each condition from `start` on that has a row of `in_both` with every later one.

    `best` holds the gain, the sum of the absolute points, the two conditions and their points.
    """
    for a in range(start, start + len(in_both)):
        for b in range(a + 1, len(inside)):
            both = in_both[a - start, b]
            only_a, only_b = inside[a] - both, inside[b] - both
            neither = total - both - only_a - only_b
            ceiling = max(both, 0) + max(only_a, 0) + max(only_b, 0) + max(neither, 0)
            if ceiling < best[0] + (best[1] <= 2):
                continue
            if is_included[a] + (is_included[b] and column[a] != column[b]) < n_included:
                continue
            for p in range(-most, most + 1):
                for q in range(-most, most + 1):
                    if p * q == 0 or p * direction[a] < 0 or q * direction[b] < 0:
                        continue
                    for cutoff in range(min(p, 0) + min(q, 0), max(p, 0) + max(q, 0) + 2):
                        gain = both * (p + q >= cutoff) + neither * (cutoff <= 0)
                        gain += only_a * (p >= cutoff) + only_b * (q >= cutoff)
                        if gain > best[0] - (abs(p) + abs(q) < best[1]):
                            best[0], best[1] = gain, abs(p) + abs(q)
                            best[2], best[3], best[4], best[5] = a, b, p, q
