"""Every number of segments for any number of classes, by dynamic programming."""

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._steps.segmentation import (
    STEPS_A_CALL,
    Segmentations,
    check_work,
    run_starts,
    sparse_weights,
    sum_ranges,
)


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
