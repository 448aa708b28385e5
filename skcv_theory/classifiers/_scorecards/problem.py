"""What both searches for a card are given: rows of bins, ranges of those bins, and limits."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Ints
from skcv_theory.classifiers._targets import sums_by


class CardOptions(NamedTuple):
    effort: float
    max_time: float | None
    seed: int


@dataclass(frozen=True)
class Problem:
    """The rows that the conditions can tell apart, in an order that depends on nothing else."""

    bins: Array  # [column, row], as uint16
    positive: Ints  # the weight of each row's copies in the positive class
    negative: Ints
    column: Ints  # of each condition; it never falls
    low: Array  # a condition holds in the bins from `low` up to, but not including, `high`
    high: Array
    direction: Ints  # the sign that a condition's points must have, or 0
    included: tuple[int, ...]  # columns that need a condition
    max_points: int

    @cached_property
    def net(self) -> Ints:
        """What calling each row positive gains."""
        return self.positive - self.negative

    @cached_property
    def largest_gain(self) -> int:
        """The gain of calling every row by its heavier class, which no card exceeds."""
        return int(np.maximum(self.net, 0).sum())

    @cached_property
    def is_included(self) -> Array:
        """For each condition, whether its column needs one."""
        return np.isin(self.column, self.included)

    @cached_property
    def by_column(self) -> list[slice]:
        """The conditions on each column."""
        bounds = np.searchsorted(self.column, np.arange(len(self.bins) + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    @cached_property
    def bin_starts(self) -> Ints:
        """Where each column's bins start among those of all columns, and last their number."""
        return np.append(0, np.cumsum(self.bins.max(axis=1).astype(np.int64) + 1))

    @cached_property
    def net_inside(self) -> Ints:
        """For each condition, the net weight of the rows where it holds."""
        inside = np.zeros(len(self.column), dtype=np.int64)
        for bins, own in zip(self.bins, self.by_column, strict=True):
            below = sums_by(bins + 1, self.net, int(bins.max()) + 2).cumsum()
            inside[own] = below[self.high[own]] - below[self.low[own]]
        return inside

    def holds(self, conditions: Array | slice, rows: Array | slice = slice(None)) -> Array:
        """Booleans, as [condition, row]."""
        bins = self.bins[self.column[conditions]][:, rows]
        return (bins >= self.low[conditions, None]) & (bins < self.high[conditions, None])


def merge_rows(bins: Array, is_positive: Array, weights: Ints) -> tuple[Array, Ints, Ints]:
    """The distinct rows of bins, and their weights in each class, in lowest terms."""
    rows = np.ascontiguousarray(bins.T)
    keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    by_class = sums_by(2 * places + is_positive, weights, 2 * len(firsts))
    by_class //= np.gcd.reduce(by_class)
    return bins.take(firsts, axis=1), by_class[1::2], by_class[::2]


def patterns_of(holds: Array) -> tuple[Array, Ints]:
    """The distinct answers to the conditions, as [condition, pattern], and each row's pattern."""
    pattern = np.zeros(holds.shape[1], dtype=np.intp)
    for start in range(0, len(holds), 8):
        some = holds[start : start + 8]
        pattern = (pattern << len(some)) + np.packbits(some, axis=0, bitorder="little")[0]
        pattern = (np.cumsum(np.bincount(pattern) > 0) - 1)[pattern]
    member = np.empty(pattern.max() + 1, dtype=np.intp)
    member[pattern] = np.arange(len(pattern))
    return holds.take(member, axis=1), pattern


def timed_sizes(
    problem: Problem, max_conditions: int, max_time: float | None
) -> Iterator[tuple[int, Callable[[], bool]]]:
    """Each size that has room for the included columns, and a test of whether its time is up."""
    deadline = time.monotonic() + (max_time or math.inf)
    largest = max(min(max_conditions, len(problem.column)), 1)
    for size in range(max(len(problem.included), 1), largest + 1):
        # Two conditions may take all the time, since they are quick and may end in a proof.
        now = time.monotonic()
        end = deadline if size <= 2 else now + (deadline - now) / (largest + 1 - size)
        yield size, _later_than(end)


def _later_than(end: float) -> Callable[[], bool]:
    return lambda: time.monotonic() > end


def parity_problem() -> Problem:
    """The parity of three columns, which compiles a search's kernels before its clock starts."""
    bins = (np.arange(8) >> np.arange(3)[:, None] & 1).astype(np.uint16)
    odd, zeros = bins.sum(axis=0, dtype=np.int64) % 2, np.zeros(3, dtype=np.int64)
    low = zeros.astype(np.uint16)
    return Problem(bins, odd, 1 - odd, np.arange(3), low, low + 1, zeros, (0,), 1)
