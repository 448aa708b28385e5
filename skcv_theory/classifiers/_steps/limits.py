"""The limits that a step function must keep, and the search under a least segment size."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory.classifiers._steps import limit_kernels
from skcv_theory.classifiers._steps.segmentation import (
    INFEASIBLE,
    STEPS_A_CALL,
    Segmentations,
    check_work,
    run_starts,
    value_starts,
    weights_by_run,
)
from skcv_theory.classifiers._targets import sums_by


class SegmentLimits(NamedTuple):
    min_rows: int  # in a segment
    max_misses: dict[int, int]  # for some classes, the weight that may get another label

    @classmethod
    def checked(
        cls, min_rows: Any, min_recall: Any, classes: Array, codes: Array, weights: Ints | None
    ) -> "SegmentLimits":
        """The estimator's arguments, for these rows."""
        if not (min_recall is None or isinstance(min_recall, dict)):
            raise ValueError(
                f"min_recall must be None or a dict from class to share, such as "
                f"{{{classes.tolist()[-1]!r}: 0.95}}; got {min_recall!r}."
            )
        labels, max_misses = classes.tolist(), {}
        for label, given in (min_recall or {}).items():
            proportion = check_between(f"min_recall[{label!r}]", given, 0, 1, closed="[]")
            totals = sums_by(codes, weights, len(classes))
            if label not in labels or not totals[labels.index(label)]:
                counted = classes[totals > 0][:20].tolist()
                raise ValueError(
                    f"min_recall names the class {label!r}, which has no training rows of "
                    f"positive weight. Those that have some include {counted}."
                )
            if proportion > 0:
                total = int(totals[labels.index(label)])
                meant = Fraction(proportion).limit_denominator(10**12)  # 0.9 of ten rows is nine
                max_misses[labels.index(label)] = total - max(math.ceil(meant * total), 1)
        return cls(check_count("min_samples_segment", min_rows), dict(sorted(max_misses.items())))


class ColumnEntries(NamedTuple):
    """A column's entries. One entry may stand for many rows, as the zeros of a sparse one do."""

    x: Floats
    codes: Array
    weights: Ints | None = None
    counts: Ints | None = None

    def where(self, chosen: Array) -> "ColumnEntries":
        parts: list[Any] = [None if part is None else part[chosen] for part in self]
        return ColumnEntries(*parts)

    def n_rows(self) -> int:
        return len(self.x) if self.counts is None else int(self.counts.sum())

    def class_weights(self, n_classes: int) -> Ints:
        return sums_by(self.codes, self.weights, n_classes)


class LimitedSegmentations(Segmentations):
    """Functions whose segments all have `min_rows` rows."""

    def __init__(
        self, rows: ColumnEntries, n_classes: int, min_rows: int, max_segments: int | None
    ) -> None:
        rows = rows.where(np.argsort(rows.x))
        # A segment that is short of rows may have to take a part of a run.
        starts = run_starts(rows.x, rows.codes) if min_rows == 1 else value_starts(rows.x)
        starts = starts[:1] if max_segments == 1 else starts
        n_runs = len(starts)
        self.max_segments = max(min(max_segments or n_runs, n_runs, rows.n_rows() // min_rows), 1)
        check_work(self.max_segments, n_runs, n_classes, *self._work(n_runs, n_classes))

        weights = 1 if rows.weights is None else rows.weights
        by_run = weights_by_run(starts, rows.codes, weights, n_classes)
        super().__init__(rows.x, starts)
        self.before = by_run.cumsum(axis=0, out=by_run)
        rows_before = np.append(starts, len(rows.x))
        if rows.counts is not None:
            rows_before = np.append(0, rows.counts.cumsum())[rows_before]
        self.reach = np.searchsorted(rows_before, rows_before + min(min_rows, rows.n_rows() + 1))
        self.wrong = self.before.sum(axis=1, keepdims=True) - self.before  # by edge and label

    def _work(self, n_runs: int, n_classes: int) -> tuple[int, int]:
        """The table cells and the steps that the search needs."""
        cells = 2 * n_runs * (self.max_segments + 2 * n_classes)
        return cells, 2 * n_runs * self.max_segments * n_classes


class SizedSegmentations(LimitedSegmentations):
    def __init__(
        self, rows: ColumnEntries, n_classes: int, min_rows: int, max_segments: int | None
    ) -> None:
        super().__init__(rows, n_classes, min_rows, max_segments)
        self._least = least_costs(self.wrong, self.reach, self.max_segments)
        self.errors = self._least[1:, 0].copy()

    def edges(self, size: int) -> Ints:
        return limit_kernels.trace_segments(self.wrong, self.reach, self._least[: size + 1])[0]


def least_costs(cost: Array, reach: Ints, max_segments: int) -> Array:
    """Entry [d, edge] is the least cost of the runs from an edge on, with at most d segments."""
    least = np.empty((max_segments + 1, len(cost)), dtype=cost.dtype)
    least[0], least[0, -1] = INFEASIBLE if cost.dtype.kind == "i" else np.inf, 0
    at_once = max(STEPS_A_CALL // cost.size, 1)
    for done in range(0, max_segments, at_once):
        limit_kernels.add_first_segments(cost, reach, least[done : done + at_once + 1])
    return least
