"""Batches of halfspaces, and running the kernels on them in short tasks."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.rows import MergedRows
from skcv_theory.classifiers._halfspaces.search_kernels import LANES, N_ALL_BINS, anneal, descend
from skcv_theory.classifiers._halfspaces.workers import Workers

_STEPS_AT_ONCE = 3 * 10**7  # entries times stages, between two looks at the clock and at Ctrl-C


class Batch(NamedTuple):
    """Halfspaces of one size in standard units, a row each. The intercept is a column here."""

    supports: Ints
    weights: Floats
    gains: Floats  # two for each: the gain itself, and the smooth gain of the last descent

    @classmethod
    def unrated(cls, supports: Ints, weights: Floats) -> Self:
        return cls(supports, weights, np.full((len(supports), 2), -np.inf))

    def take(self, rows: Array | slice) -> "Batch":
        return Batch(self.supports[rows], self.weights[rows], self.gains[rows])

    def join(self, other: "Batch") -> "Batch":
        parts: list[Array] = [np.concatenate(pair) for pair in zip(self, other, strict=True)]
        return Batch(*parts)

    def best_of(self, other: "Batch") -> "Batch":
        """Row by row, the one with more gain."""
        wins = other.gains[:, :1] > self.gains[:, :1]
        return Batch(*(np.where(wins, new, old) for new, old in zip(other, self, strict=True)))

    def ranked(self) -> "Batch":
        """By falling gain."""
        return self.take((-self.gains[:, 0]).argsort(kind="stable"))

    def likeliest(self, count: int) -> Ints:
        """The rows that should end best. Early on, the smooth gain tells as much as the gain."""
        return (-self.gains.sum(axis=1)).argsort(kind="stable")[:count]


class Improver:
    """Improves batches. A halfspace whose turn comes too late is returned as it was."""

    def __init__(self, rows: MergedRows, columns: Columns, workers: Workers) -> None:
        self.workers = workers
        self.table = columns.starts, columns.row_numbers, columns.values
        self.signs = np.append(columns.limits.signs, 0)
        typical_vote = np.abs(rows.votes[rows.votes != 0]).mean()
        self.unit = 2.0 ** np.round(np.log2(typical_vote))  # a power of two keeps sums exact
        self.typical_vote = typical_vote / self.unit
        self.votes = _aligned_zeros(1, len(rows.votes))[0]
        self.votes[: len(rows.votes)] = rows.votes / self.unit
        self._of_thread = threading.local()

    def descend(self, batch: Batch, bands: Floats) -> Batch:
        """Gauss-Newton steps on a sigmoid loss, with `bands` rows near the boundary."""
        return self._descend(batch, bands, np.empty((len(batch.gains), 0), dtype=np.float32))

    def screen(self, batch: Batch, bands: Floats) -> Array:
        """For each halfspace, how much each column of the table promises to add."""
        promise = np.zeros((len(batch.gains), len(self.signs) - 1), dtype=np.float32)
        self._descend(batch, bands, promise)
        return promise

    def anneal(self, batch: Batch, schedule: Floats, rng: np.random.Generator) -> Batch:
        """A stage of annealing for each (band, heat, slack) of the `schedule`."""
        size = batch.supports.shape[1]
        states = rng.bit_generator.random_raw(len(batch.gains))
        width = max(len(self.votes) + size, N_ALL_BINS)

        def rest(rows: slice) -> tuple[Array, ...]:
            work = self._work("anneal", 3 * size + 7, width)
            return work, schedule, states[rows], np.empty(width + 1, dtype=np.uint32)

        return self._in_tasks(anneal, rest, batch, 10 * len(schedule) * size * len(self.votes))

    def _descend(self, batch: Batch, bands: Floats, promise: Array) -> Batch:
        size = batch.supports.shape[1]

        def rest(rows: slice) -> tuple[Array, ...]:
            return self._work("descend", 2 * size + 5, len(self.votes)), bands, promise[rows]

        n_entries = len(bands) * len(self.votes) + (len(self.table[2]) if promise.size else 0)
        return self._in_tasks(descend, rest, batch, n_entries * (size + 2) * (1 + size // 10))

    def _in_tasks(
        self,
        kernel: Callable[..., None],
        rest: Callable[[slice], tuple[Array, ...]],
        batch: Batch,
        steps_each: int,
    ) -> Batch:
        """Run a kernel on a copy of the batch. `rest` gives its last arguments for some rows."""
        batch = Batch(batch.supports.copy(), batch.weights.copy(), batch.gains.copy())
        (n_tasks, size), step = batch.supports.shape, _STEPS_AT_ONCE // steps_each + 1

        def run(rows: slice) -> None:
            small = np.empty((2 * size + 4, size))
            kernel(self.table, self.votes, self.signs, *batch.take(rows), small, *rest(rows))

        self.workers.map(run, [slice(start, start + step) for start in range(0, n_tasks, step)])
        return batch

    def _work(self, name: str, n_arrays: int, length: int) -> Array:
        """This thread's work space for a kernel. It is kept, because fresh memory is slow."""
        work = getattr(self._of_thread, name, None)
        if work is None or len(work) < n_arrays:
            work = _aligned_zeros(n_arrays, length)
            setattr(self._of_thread, name, work)
        return work


def _aligned_zeros(n_arrays: int, length: int) -> Array:
    """Arrays of at least `length` in float32, each a whole number of cache lines."""
    length += -length % LANES
    memory = np.zeros(n_arrays * length + LANES, dtype=np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + n_arrays * length].reshape(n_arrays, length)
