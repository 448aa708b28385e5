"""Every number of segments for any number of classes, by dynamic programming."""

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._steps.segmentation import Segmentations

MAX_TABLE_CELLS = 500_000_000
MAX_STEPS = 20_000_000_000


class ManyClassSegmentations(Segmentations):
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
        starts = _run_starts(x, codes)
        n_runs = len(starts)
        max_segments = min(max_segments or n_runs, n_runs)
        _check_work(n_runs, n_classes, max_segments)

        by_run = np.zeros((n_runs + 1, n_classes), dtype=np.int64)
        runs = np.repeat(np.arange(1, n_runs + 1), np.diff(starts, append=len(x)))
        np.add.at(by_run, (runs, codes), 1 if weights is None else weights[order])
        super().__init__(x, starts, by_run.cumsum(axis=0))
        right, self._last_start = kernels.best_segmentations(
            self.before, max_segments, by_run.max(axis=1).sum()
        )
        self.errors = self.before[-1].sum() - right

    def edges(self, size: int) -> Ints:
        return kernels.trace_edges(self._last_start, size)

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        cost_before = np.pad(np.cumsum(self._costs_by_run(x, costs), axis=1), ((0, 0), (1, 0)))
        losses = np.empty(len(sizes))
        for index, size in enumerate(sizes.tolist()):
            edges = self.edges(size)
            labels = np.diff(self.before[edges], axis=0).argmax(axis=1)
            losses[index] = (cost_before[labels, edges[1:]] - cost_before[labels, edges[:-1]]).sum()
        return losses


def _run_starts(x: Floats, codes: Array) -> Ints:
    """The first rows of the distinct values, less those that continue a stretch of one class."""
    starts = np.flatnonzero(np.concatenate([[True], x[1:] != x[:-1]]))
    lowest, highest = np.minimum.reduceat(codes, starts), np.maximum.reduceat(codes, starts)
    continues = (lowest[1:] == highest[:-1]) & (highest[1:] == lowest[:-1])
    continues &= lowest[1:] == highest[1:]
    return starts[np.concatenate([[True], ~continues])]


def _check_work(n_runs: int, n_classes: int, max_segments: int) -> None:
    # A class takes four cells a run: its weights and their running sums, in 64 bits.
    cells, steps = n_runs * (max_segments + 4 * n_classes), n_runs * max_segments * n_classes
    if cells > MAX_TABLE_CELLS or steps > MAX_STEPS:
        raise ValueError(
            f"{max_segments:,} segments over {n_runs:,} runs of {n_classes} classes need "
            f"{cells:,} table cells and {steps:,} steps; the limits are {MAX_TABLE_CELLS:,} and "
            f"{MAX_STEPS:,}. Lower max_segments, or round the column to fewer distinct values."
        )
