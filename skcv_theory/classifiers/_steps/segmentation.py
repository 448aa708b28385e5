"""What the searches for step functions have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TypeAlias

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
