"""The best step function for every number of segments.

Two classes take the time of a sort, and more take dynamic programming.

With two classes, once the first and the last label are fixed, the best way to lose two segments is
to flip the lightest inner run. The four choices of end labels share almost all of these removals.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._targets import sums_by

MAX_TABLE_CELLS = 500_000_000  # of 32 bits
MAX_STEPS = 20_000_000_000
STEPS_A_CALL = 20_000_000  # Ctrl-C is noticed only between the calls of a kernel
INFEASIBLE = 2**62  # the error of a size at which no function meets the limits

SparseWeights: TypeAlias = tuple[Ints, Ints, Ints]  # where each run's entries start; class; weight
_IMMOVABLE = 2**61  # heavier than all rows together, and two of them still fit in 64 bits
_EMPTY = np.zeros(1, dtype=np.int64)  # a run without rows
_COST = 0  # the first column of a removal
_END_LABELS = (0, 0), (0, 1), (1, 1), (1, 0)  # for odd, even, odd and even sizes


class Segmentations(ABC):
    """The best step functions of one complete column, for every number of segments.

    The sorted rows are cut into runs that no best function splits. A size is a number of
    segments that has a lower error than any smaller number.
    """

    errors: Ints  # entry d - 1 is the least weighted error with at most d segments
    before: Ints  # the weight of each class to the left of each run, and in all

    def __init__(self, x: Floats, starts: Ints) -> None:
        self.thresholds = kernels.thresholds_between(x, starts)

    def class_weights(self, starts: Ints, stops: Ints) -> Ints:
        """The weight of each class in each range of runs."""
        return self.before[stops] - self.before[starts]

    @abstractmethod
    def edges(self, size: int) -> Ints:
        """The first run of each segment, and then the number of runs."""

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        """The total loss on new rows at each size; `costs[k]` is their loss under label k."""
        runs = kernels.segments_of(self.thresholds, x)
        order = np.argsort(runs, kind="stable")
        rows_before = np.searchsorted(runs[order], np.arange(len(self.thresholds) + 2))
        cost_before = np.pad(np.cumsum(costs[:, order], axis=1), ((0, 0), (1, 0)))
        losses = np.empty(len(sizes))
        for index, (edges, labels) in enumerate(self._labelled(sizes)):
            rows = rows_before[edges]
            losses[index] = (cost_before[labels, rows[1:]] - cost_before[labels, rows[:-1]]).sum()
        return losses

    def steps(self, size: int) -> tuple[Ints, Ints]:
        """The edges, and each segment's label."""
        return next(self._labelled(np.array([size])))

    def missing_labels(self, sizes: Ints, majority: int) -> Ints | int:
        """The label of the missing values at each size."""
        return majority

    def _labelled(self, sizes: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The edges and labels at each size. Most segments recur from one size to the next."""
        known_stop, label = np.zeros((2, len(self.thresholds) + 2), dtype=np.int64)
        for size in sizes.tolist():
            edges = self.edges(size)
            is_new = known_stop[edges[:-1]] != edges[1:]
            starts, stops = edges[:-1][is_new], edges[1:][is_new]
            known_stop[starts] = stops
            label[starts] = self.class_weights(starts, stops).argmax(axis=1)
            yield edges, label[edges[:-1]]


def value_starts(x: Floats) -> Ints:
    """The first row of each distinct value of a sorted column."""
    return np.flatnonzero(np.concatenate([[True], x[1:] != x[:-1]]))


def run_starts(x: Floats, codes: Array) -> Ints:
    """The same, less the values that continue a stretch of one class."""
    starts = value_starts(x)
    lowest, highest = np.minimum.reduceat(codes, starts), np.maximum.reduceat(codes, starts)
    continues = (lowest[1:] == highest[:-1]) & (highest[1:] == lowest[:-1])
    continues &= lowest[1:] == highest[1:]
    return starts[np.concatenate([[True], ~continues])]


def weights_by_run(starts: Ints, codes: Array, weights: Ints | int, n_classes: int) -> Ints:
    """A row of zeros, and then the weight of each class in each run."""
    by_run = np.zeros((len(starts) + 1, n_classes), dtype=np.int64)
    runs = np.repeat(np.arange(1, len(starts) + 1), np.diff(starts, append=len(codes)))
    np.add.at(by_run, (runs, codes), weights)
    return by_run


def sparse_weights(runs: Ints, codes: Array, weights: Ints | None, n_runs: int) -> SparseWeights:
    """The weight of each class that occurs in each run."""
    weights = np.ones(len(runs), dtype=np.int64) if weights is None else weights
    table = csr_array((weights, (runs, codes)), shape=(n_runs, int(codes.max(initial=0)) + 1))
    return table.indptr.astype(np.int64), table.indices.astype(np.int64), table.data


def sum_ranges(entries: SparseWeights, starts: Ints, stops: Ints, n_classes: int) -> Ints:
    """The weight of each class in each range of runs."""
    offsets, codes, weights = entries
    lengths = offsets[stops] - offsets[starts]
    ranges = np.repeat(np.arange(len(starts)), lengths)
    places = np.arange(len(ranges)) + (offsets[stops] - lengths.cumsum())[ranges]
    sums = sums_by(ranges * n_classes + codes[places], weights[places], len(starts) * n_classes)
    return sums.reshape(-1, n_classes)


def check_work(max_segments: int, n_runs: int, n_classes: int, cells: int, steps: int) -> None:
    if cells > MAX_TABLE_CELLS or steps > MAX_STEPS:
        raise ValueError(
            f"{max_segments:,} segments over {n_runs:,} runs of {n_classes} classes need "
            f"{cells:,} table cells and {steps:,} steps; the limits are {MAX_TABLE_CELLS:,} and "
            f"{MAX_STEPS:,}. Lower max_segments, or round the column to fewer distinct values."
        )


class _Ends(NamedTuple):
    """What one choice of end labels adds to the shared removals."""

    removals: Ints
    places: Ints  # how many shared removals come before each
    last_cut: Ints  # the edge that no removal takes, if the two labels differ


class TwoClassSegmentations(Segmentations):
    def __init__(self, x: Floats, codes: Array, weights: Ints | None) -> None:
        x, codes, weights = _sorted(x, codes.astype(np.uint8), weights)
        starts, self.before = kernels.majority_runs(x, codes, weights)
        super().__init__(x, starts)
        lead = np.diff(self.before[:, 1] - self.before[:, 0])
        self._n_runs, self._first_label = len(lead), int(lead[0] > 0)
        run_weights = np.abs(lead)
        least_error = (self.before[-1].sum() - run_weights.sum()) // 2

        shared, heavy, starts = kernels.remove_light_runs(run_weights, np.arange(self._n_runs))
        self._shared = _cheapest_first(shared)
        self._ends = [self._fix_ends(heavy, starts, *labels) for labels in _END_LABELS]

        costs = self._accumulate(
            self._shared[:, _COST].copy(), [e.removals[:, _COST] for e in self._ends]
        )
        self._starts_with_one = costs[1] < costs[0]
        self.errors = kernels.running_least(costs, least_error)

    def edges(self, size: int) -> Ints:
        ends = self._ends[(size - 1) % 2 + 2 * self._starts_with_one[size - 1]]
        n_done = len(self._shared) + len(ends.removals) - (size - 1) // 2
        own_done = np.searchsorted(ends.places + np.arange(len(ends.places)), n_done)
        undone = np.concatenate([self._shared[n_done - own_done :], ends.removals[own_done:]])
        return np.sort(np.concatenate([[0, self._n_runs], ends.last_cut, undone[:, 1:].ravel()]))

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        runs = kernels.segments_of(self.thresholds, x)
        extra: Array = np.bincount(runs, costs[1] - costs[0], self._n_runs)  # label 1 over label 0
        finest = costs[0].sum() + extra[1 - self._first_label :: 2].sum()
        extra_before = kernels.sums_before(extra)

        def changes(removals: Ints) -> Floats:
            return kernels.flip_changes(removals, extra_before, self._first_label)

        totals = self._accumulate(changes(self._shared), [changes(e.removals) for e in self._ends])
        return finest + np.where(self._starts_with_one, totals[1], totals[0])[sizes - 1]

    def _fix_ends(self, weights: Ints, starts: Ints, first: int, last: int) -> _Ends:
        """Pin the end labels with immovable runs, empty ones if need be, and remove the rest."""
        pad_front = int(first != self._first_label)
        pad_back = int(last != (self._first_label + self._n_runs - 1) % 2)
        weights = np.concatenate([_EMPTY[:pad_front], weights, _EMPTY[:pad_back]])
        starts = np.concatenate([_EMPTY[:pad_front], starts, _EMPTY[:pad_back] + self._n_runs])
        weights[0] = weights[-1] = _IMMOVABLE
        removals, _, staying = kernels.remove_light_runs(weights, starts)
        removals = _cheapest_first(removals)
        places = np.searchsorted(self._shared[:, _COST], removals[:, _COST], side="right")
        return _Ends(removals, places, staying[1:])

    def _accumulate(self, shared: Array, own: list[Array]) -> Array:
        """Entry [k, d - 1] sums a value over the removals that leave d segments, label k first."""
        totals = np.zeros((2, self._n_runs), dtype=shared.dtype)
        for choice, (ends, values) in enumerate(zip(self._ends, own, strict=True)):
            kernels.sum_removals(
                shared, values.copy(), ends.places, totals[choice // 2], choice % 2
            )
        return totals


def _sorted(x: Floats, codes: Array, weights: Ints | None) -> tuple[Floats, Array, Ints]:
    if weights is not None:
        order = np.argsort(x)
        return x[order], codes[order], weights[order]
    # Sorting values is several times faster than sorting indices.
    keys, n_negative = kernels.labelled_keys(x.view(np.uint64), codes)
    keys[:n_negative].sort()
    keys[n_negative:].sort()
    codes = kernels.take_labels_out(keys, n_negative)
    return keys.view(np.float64), codes, np.empty(0, dtype=np.int64)


def _cheapest_first(removals: Ints) -> Ints:
    """A stable order keeps inner removals before those around them. Narrow keys sort by radix."""
    costs = removals[:, _COST]
    narrow = costs.astype(np.min_scalar_type(costs.max(initial=0)))
    return removals.take(np.argsort(narrow, kind="stable"), axis=0)


class ManyClassSegmentations(Segmentations):
    """In place of `before`, which grows with the classes, it keeps those that a run holds."""

    def __init__(
        self,
        x: Floats,
        codes: Array,
        weights: Ints | None,
        n_classes: int,
        max_segments: int | None,
    ) -> None:
        order = np.argsort(x)
        x, codes = x[order], codes[order]
        starts = run_starts(x, codes)
        n_runs = len(starts)
        max_segments = min(max_segments or n_runs, n_runs)
        steps = min(len(x), n_runs * n_classes) * max_segments
        check_work(max_segments, n_runs, n_classes, n_runs * max_segments, steps)

        super().__init__(x, starts)
        runs = np.repeat(np.arange(n_runs), np.diff(starts, append=len(x)))
        self._entries = sparse_weights(
            runs, codes, None if weights is None else weights[order], n_runs
        )
        self._n_classes = n_classes
        offsets, labels, amounts = self._entries
        target = np.maximum.reduceat(amounts, offsets[:-1]).sum()

        self._last_start = np.empty((max_segments, n_runs + 1), dtype=np.int32)
        right, most_right = np.zeros(n_runs + 1, dtype=np.int64), list[int]()
        at_once = max(STEPS_A_CALL // len(labels), 1)
        while right[-1] < target and len(most_right) < max_segments:
            rows = self._last_start[len(most_right) :][:at_once]
            most_right += kernels.add_segments(*self._entries, right, rows, target).tolist()
        self._last_start = self._last_start[: len(most_right)]
        self.errors = amounts.sum() - np.array(most_right)

    def class_weights(self, starts: Ints, stops: Ints) -> Ints:
        return sum_ranges(self._entries, starts, stops, self._n_classes)

    def edges(self, size: int) -> Ints:
        return kernels.trace_edges(self._last_start, size)
