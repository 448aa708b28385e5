"""Lower bounds on errors, which spare exact arithmetic nearly all its work.

Each bound errs only downwards: a row counts as wrong only where no rounding can make it right.
"""

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._jit import kernel

_ROUNDING = 2.0**-50  # twice what rounding four operands, two products and their difference can add
_EXACT_BELOW = 2.0**53
_BLOCK = 32


@kernel
def monotone_may_beat(order: Ints, ranks: Ints, n_ranks: int, votes: Ints, limit: int) -> bool:
    """Whether a rule that is monotone in two columns might make fewer than `limit` errors.

    `order` sorts the rows by the first column, and `ranks` are those of the second. A row of
    class 0 that lies beyond a row of class 1 in both columns forces an error on one of the two,
    so any matching of such rows is a lower bound. Only comparisons are used.
    """
    waiting = np.empty(n_ranks, np.int64)
    blocks = np.empty(n_ranks // _BLOCK + 1, np.int64)
    for direction in range(4):
        for rank in range(n_ranks):
            waiting[rank] = blocks[rank // _BLOCK] = 0
        forced = 0
        for row in order[:: 1 if direction & 1 else -1]:
            rank = ranks[row] if direction & 2 else n_ranks - 1 - ranks[row]
            if votes[row] > 0:
                waiting[rank] += votes[row]
                blocks[rank // _BLOCK] += votes[row]
            unmatched = -votes[row]
            while unmatched > 0 and rank >= 0:
                if blocks[rank // _BLOCK] == 0:
                    rank -= rank % _BLOCK + 1
                    continue
                matched = min(unmatched, waiting[rank])
                waiting[rank] -= matched
                blocks[rank // _BLOCK] -= matched
                unmatched -= matched
                forced += matched
                rank -= 1
            if forced >= limit:
                break
        if forced < limit:
            return True
    return False


@kernel
def _fewest_errors(keys: Ints, costs: Ints, n_bins: int) -> int:
    """A bound over all t, where a positive cost is due if t < key and a negative one if t > key."""
    if len(keys) == 0:
        return 0
    low = high = keys[0]
    for key in keys:
        low, high = min(low, key), max(high, key)
    shift = 0
    while (high - low) >> shift >= n_bins:
        shift += 1
    n_bins = ((high - low) >> shift) + 1
    changes = np.empty(n_bins + 1, np.int64)
    for b in range(n_bins + 1):
        changes[b] = 0
    errors = 0
    for i in range(len(keys)):
        changes[((keys[i] - low) >> shift) + (costs[i] < 0)] -= costs[i]
        errors += max(costs[i], 0)
    fewest = errors
    for b in range(n_bins):
        errors += changes[b]
        fewest = min(fewest, errors)
    return fewest


@kernel
def pivot_may_beat(
    points: Floats,
    votes: Ints,
    pivot: int,
    limit: int,
    unrounded: bool,
    ties_matter: bool,
    skip_if_alone: bool,
) -> bool:
    """Whether a plane through 0 and `points[:, pivot]` might make fewer than `limit` errors.

    `points` has three rows of whole numbers, which are exact if `unrounded`. Without
    `ties_matter`, planes that contain an axis of the projection need not be covered.
    """
    n_points = len(votes)
    dropped = 2 if points[2, pivot] != 0 else 1 if points[1, pivot] != 0 else 0
    projected, slack = np.empty((2, n_points)), np.empty((2, n_points))
    for axis in range(2):
        kept = (dropped + 1 + axis) % 3
        lead, other = points[dropped, pivot], points[kept, pivot]
        for i in range(n_points):
            first, second = lead * points[kept, i], other * points[dropped, i]
            size = abs(first) + abs(second)
            same_factors = (points[dropped, i] == lead) & (points[kept, i] == other)
            exact = (size < _EXACT_BELOW) | (unrounded & same_factors)
            projected[axis, i] = first - second if votes[i] > 0 else second - first
            slack[axis, i] = (0.0 if exact else _ROUNDING * size) + (1e-9 if ties_matter else 0.0)
    if skip_if_alone:
        n_parallel = 0
        for i in range(n_points):
            n_parallel += (abs(projected[0, i]) <= slack[0, i]) & (
                abs(projected[1, i]) <= slack[1, i]
            )
        if n_parallel == 1:
            return False

    # In each open quadrant of normals (u, v), a row's signed score is at most a |u| + b |v|.
    ratios, costs = np.empty(n_points), np.empty(n_points, np.int64)
    for quadrant in range(4):
        sign_u, sign_v = 1.0 - 2 * (quadrant & 1), 1.0 - (quadrant & 2)
        certain = n_open = 0
        for i in range(n_points):
            a, b = sign_u * projected[0, i] + slack[0, i], sign_v * projected[1, i] + slack[1, i]
            certain += abs(votes[i]) * ((a <= 0) & (b <= 0) & (a + b < 0))
        if certain >= limit:
            continue
        for i in range(n_points):
            a, b = sign_u * projected[0, i] + slack[0, i], sign_v * projected[1, i] + slack[1, i]
            ratios[n_open] = abs(a / b)
            costs[n_open] = abs(votes[i]) if b > 0 else -abs(votes[i])
            n_open += ((a < 0) & (b > 0)) | ((a > 0) & (b < 0))
        keys: Array = ratios.view(np.int64)[:n_open]  # positive floats sort as their bits do
        if (
            certain + _fewest_errors(keys, costs, n_open // 2 + 1) < limit
            and certain + _fewest_errors(keys, costs, 64 * n_open + 1) < limit
        ):
            return True
    return False
