"""Lower bounds on errors, which spare exact arithmetic nearly all its work.

Each bound errs only downwards: a row counts as wrong only where no rounding can make it right.

Those for two columns spare most pairs the exact solver.
"""

from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable
from scipy import sparse

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.rows import MergedRows

_ROUNDING = 2.0**-50  # twice what rounding four operands, two products and their difference can add
_EXACT_BELOW = 2.0**53
FINEST_BINS = 64  # for each point
_N_BINS = 20
_CELL_SHAPE = 2, _N_BINS, _N_BINS  # the class, with 1 first, and the bins of two columns
_N_CELLS = 2 * _N_BINS**2
_IS_CLASS_0, _FIRST_BIN, _SECOND_BIN = np.indices(_CELL_SHAPE).reshape(3, -1)


@intrinsic
def _lowest_bit(typing_context: Any, word: Any) -> Any:
    def count_trailing_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return word(word), count_trailing_zeros


@register_jitable
def _next_marked(words: Ints, summary: Ints, start: int) -> int:
    """The first set bit from `start` on. Bit i of `summary` says that word i has a set bit."""
    rest = words[start >> 5] >> (start & 31)
    if rest != 0:
        return start + _lowest_bit(rest)
    word = (start >> 5) + 1
    while summary[word >> 5] >> (word & 31) == 0:
        word = (word | 31) + 1
    word += _lowest_bit(summary[word >> 5] >> (word & 31))
    return (word << 5) + _lowest_bit(words[word])


@kernel
def monotone_may_beat(
    order: Ints,
    ranks: Ints,
    n_ranks: int,
    votes: Ints,
    limit: int,
    first_sign: int,
    second_sign: int,
    work: Ints,
) -> bool:
    """Whether a rule that is monotone in two columns might make fewer than `limit` errors.

    `order` sorts the rows by the first column, and `ranks` are those of the second. A row of
    class 0 that lies beyond a row of class 1 in both columns forces an error on one of the two,
    so any matching of such rows is a lower bound. Only comparisons are used. A column's sign
    says which way the rule must rise in it, and 0 allows both. `work` is 3 by `n_ranks` + 33.
    """
    end = n_ranks + 32  # always marked, so that every scan ends
    waiting, words, summary = work[0], work[1], work[2]
    for direction in range(4):
        if first_sign == 1 - 2 * (direction & 1) or second_sign == (direction & 2) - 1:
            continue
        for word in range((end >> 5) + 1):  # `waiting` counts only where its bit is set
            words[word] = summary[word >> 5] = 0
        words[end >> 5], summary[end >> 10] = 1 << (end & 31), 1 << (end >> 5 & 31)
        forced = 0  # each row of class 0 takes the nearest waiting rows of class 1
        for step in range(len(order)):
            row = order[step if direction & 1 else len(order) - 1 - step]
            rank = ranks[row] if direction & 2 else n_ranks - 1 - ranks[row]
            if votes[row] > 0:
                waiting[rank] = votes[row] + waiting[rank] * (words[rank >> 5] >> (rank & 31) & 1)
                words[rank >> 5] |= 1 << (rank & 31)
                summary[rank >> 10] |= 1 << (rank >> 5 & 31)
            unmatched = -votes[row]
            while unmatched > 0:
                rank = _next_marked(words, summary, rank)
                if rank == end:
                    break
                matched = unmatched if unmatched < waiting[rank] else waiting[rank]
                waiting[rank] -= matched
                unmatched -= matched
                forced += matched
                words[rank >> 5] ^= (waiting[rank] == 0) << (rank & 31)
                summary[rank >> 10] ^= (words[rank >> 5] == 0) << (rank >> 5 & 31)
            if forced >= limit:
                break
        if forced < limit:
            return True
    return False


@register_jitable
def _fewest_errors(keys: Ints, costs: Ints, n_bins: int, changes: Ints) -> int:
    """A bound over all t, where a positive cost is due if t < key and a negative one if t > key."""
    if len(keys) == 0:
        return 0
    low = high = keys[0]
    for key in keys:
        low, high = key if key < low else low, key if key > high else high
    shift = 0
    while (high - low) >> shift >= n_bins:
        shift += 1
    n_bins = ((high - low) >> shift) + 1
    for b in range(n_bins + 1):
        changes[b] = 0
    errors = 0
    for i in range(len(keys)):
        changes[((keys[i] - low) >> shift) + (costs[i] < 0)] -= costs[i]
        errors += costs[i] * (costs[i] > 0)
    fewest = errors
    for b in range(n_bins):
        errors += changes[b]
        fewest = errors if errors < fewest else fewest
    return fewest


@partial(kernel, inline="always")  # so that it is optimised once, not again in its caller
def _pivot_may_beat(
    points: Floats,
    votes: Ints,
    pivot: int,
    limit: int,
    unrounded: bool,
    ties_matter: bool,
    skip_if_alone: bool,
    floats: Floats,
    integers: Ints,
    changes: Ints,
) -> bool:
    """Whether a plane through 0 and `points[:, pivot]` might make fewer than `limit` errors.

    `points` has three rows of whole numbers, which are exact if `unrounded`. With `ties_matter`,
    every row on a plane counts as right; without, planes that hit further rows are left out.
    `skip_if_alone` answers False where no other point can be parallel to the pivot.
    """
    n_points = len(votes)
    dropped = 2 if points[2, pivot] != 0 else 1 if points[1, pivot] != 0 else 0
    projected, slack = floats[:2], floats[2:4]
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
    ratios, keys, costs = floats[4], integers[4], integers[5]  # positive floats sort as their bits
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
        n_bins = n_open // 2 + 1
        while certain + _fewest_errors(keys[:n_open], costs, n_bins, changes) < limit:
            if n_bins > FINEST_BINS * n_open:
                return True
            n_bins = FINEST_BINS * n_open + 1
    return False


@kernel
def first_useful_pivot(
    points: Floats,
    votes: Ints,
    start: int,
    stop: int,
    limit: int,
    unrounded: bool,
    ties_matter: bool,
    skip_alone_before: int,
    floats: Floats,
    integers: Ints,
    changes: Ints,
) -> int:
    """The first pivot from `start` on that might beat `limit`, or else `stop`.

    `floats` and `integers` are two views of one work space: six rows, as long as `votes`.
    `changes` has room for `FINEST_BINS` entries a point, and two more.
    """
    for pivot in range(start, stop):
        skip_if_alone = pivot < skip_alone_before
        if _pivot_may_beat(
            points,
            votes,
            pivot,
            limit,
            unrounded,
            ties_matter,
            skip_if_alone,
            floats,
            integers,
            changes,
        ):
            return pivot
    return stop


class _Binned(NamedTuple):
    """A column in bins. Orders and ranks are those of the cells, for each sign it may have."""

    as_first: Ints  # a row's cell is the sum of these two, from its two columns
    as_second: Ints
    orders: list[Ints]
    ranks: list[Ints]


class PairBounds:
    """Three bounds, from the cheapest to the tightest."""

    def __init__(self, rows: MergedRows, columns: Columns) -> None:
        self.rows, self.columns = rows, columns
        self.signs, self.n_values = columns.limits.signs.tolist(), columns.n_values.tolist()
        usable = columns.usable
        mostly_centred = usable[2 * np.diff(columns.starts)[usable] < len(rows.votes)]
        self.sparse_slots = {column: slot for slot, column in enumerate(mostly_centred.tolist())}
        self._work = np.zeros((3, len(rows.votes) + 34), dtype=np.int64)
        self._sorted: dict[int, tuple[Ints, Ints]] = {}
        self._binned: dict[int, _Binned] = {}

    def may_beat(self, first: int, second: int, limit: int) -> bool:
        """Whether a rule on the two columns might make fewer than `limit` avoidable errors."""
        slots = self.sparse_slots
        both_sparse = first in slots and second in slots
        if both_sparse and self._errors_at_centre[slots[first], slots[second]] >= limit:
            return False
        if len(self.rows.votes) > _N_CELLS and not self._cells_may_beat(first, second, limit):
            return False
        (order, _), (_, ranks) = self._sort(first), self._sort(second)
        signs = self.signs[first], self.signs[second]
        return monotone_may_beat(
            order, ranks, self.n_values[second], self.rows.votes, limit, *signs, self._work
        )

    def _cells_may_beat(self, first: int, second: int, limit: int) -> bool:
        """The monotone bound on a histogram of the rows, which is looser and much shorter."""
        across, up = self._bin(first), self._bin(second)
        votes = np.zeros(_N_CELLS, dtype=np.int64)
        np.add.at(votes, across.as_first + up.as_second, self.rows.votes)
        return any(
            monotone_may_beat(order, ranks, 2 * _N_BINS, votes, limit, 1, 1, self._work)
            for order, ranks in product(across.orders, up.ranks)
        )

    def _bin(self, column: int) -> _Binned:
        """In a bin of several values, class 1 counts as beyond class 0, which forces no error."""
        if column not in self._binned:
            _, ranks = self._sort(column)
            counts = np.bincount(ranks)
            bin_of_value = (counts.cumsum() - (counts + 1) // 2) * _N_BINS // len(ranks)
            is_mixed = np.bincount(bin_of_value, minlength=_N_BINS) > 1
            bins = bin_of_value[ranks]
            binned = _Binned(((self.rows.votes < 0) * _N_BINS + bins) * _N_BINS, bins, [], [])
            for sign in [self.signs[column]] if self.signs[column] else [1, -1]:
                places = 2 * np.arange(_N_BINS)[::sign] + [is_mixed, np.zeros_like(is_mixed)]
                binned.orders.append(places[_IS_CLASS_0, _FIRST_BIN].argsort(kind="stable"))
                binned.ranks.append(places[_IS_CLASS_0, _SECOND_BIN])
            self._binned[column] = binned
        return self._binned[column]

    @cached_property
    def _errors_at_centre(self) -> Ints:
        """For two sparse columns: the rows at the centre of both must all get the same label."""
        starts, row_numbers = self.columns.starts, self.columns.row_numbers
        entries = np.ones(len(row_numbers), dtype=np.int64), row_numbers.astype(np.int64), starts
        is_off_centre = sparse.csr_array(entries)[list(self.sparse_slots)]
        at_centre = []
        for votes in (np.maximum(self.rows.votes, 0), np.maximum(-self.rows.votes, 0)):
            off_both = (is_off_centre.multiply(votes) @ is_off_centre.T).toarray()
            off_one = off_both.diagonal()
            at_centre.append(votes.sum() - off_one[:, None] - off_one + off_both)
        return np.minimum(*at_centre)

    def _sort(self, column: int) -> tuple[Ints, Ints]:
        """The column's order of the rows, and the rank of each row's value."""
        if column not in self._sorted:
            values = self.rows.columns((column,))[:, 0]
            centre = self.columns.centres[column]  # which often holds most rows, and needs no sort
            below, above = np.flatnonzero(values < centre), np.flatnonzero(values > centre)
            below, above = below[values[below].argsort()], above[values[above].argsort()]
            order = np.concatenate([below, np.flatnonzero(values == centre), above])
            values, ranks = values[order], np.zeros(len(values), dtype=np.int64)
            ranks[order[1:]] = (values[1:] != values[:-1]).cumsum()
            self._sorted[column] = order, ranks
        return self._sorted[column]
