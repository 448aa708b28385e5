"""Step functions of a column with missing values, and the best of several columns.

The columns of a sparse table take time that grows with their non-zeros.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._steps.limits import ColumnEntries, SegmentLimits, SizedSegmentations
from skcv_theory.classifiers._steps.recall import RecallSegmentations
from skcv_theory.classifiers._steps.segmentation import (
    INFEASIBLE,
    ManyClassSegmentations,
    Segmentations,
    SparseWeights,
    TwoClassSegmentations,
    sparse_weights,
    sum_ranges,
)
from skcv_theory.export.rules import Feature
from skcv_theory.export.tables import describe, read_column


class StepFunction(NamedTuple):
    """A step function. All but `thresholds` have an entry for each segment, and last for NaN."""

    thresholds: Floats
    labels: Ints
    weights: Ints  # of each class, as the errors were counted
    real_weights: Ints  # without class weights


class ColumnSteps:
    """The best step functions of a column, in which NaN has a label of its own."""

    feature: Feature | None  # None in a pickle of format 1
    # By run, and last of NaN, if class weights make them differ from those of the search.
    real_weights: SparseWeights | None = None

    def __init__(
        self,
        feature: Feature,
        rows: ColumnEntries,
        n_classes: int,
        limits: SegmentLimits,
        max_segments: int | None,
    ) -> None:
        self.index, self.feature = feature.index, feature
        missing = np.isnan(rows.x)
        on_missing = np.zeros(n_classes, dtype=np.int64)
        if missing.all():  # a made-up value carries the label to any met later
            rows = rows._replace(x=np.zeros(len(missing)))
        elif missing.any():
            on_missing, rows = rows.where(missing).class_weights(n_classes), rows.where(~missing)

        self.segmentations = _segmentations(rows, on_missing, limits, max_segments)
        self.errors = self.segmentations.errors[:max_segments]
        if on_missing.any() and not limits.max_misses:
            self.errors = self.errors + (on_missing.sum() - on_missing.max())
        if not on_missing.any():
            whole = np.array([[0], [len(self.segmentations.thresholds) + 1]])
            (on_missing,) = self.segmentations.class_weights(*whole)
        self.missing_weights = on_missing

    def count_real_weights(self, rows: ColumnEntries) -> None:
        """Note the rows under their sample weights alone."""
        thresholds, missing = self.segmentations.thresholds, np.isnan(rows.x)
        runs = np.where(missing, len(thresholds) + 1, kernels.segments_of(thresholds, rows.x))
        self.real_weights = sparse_weights(runs, rows.codes, rows.weights, len(thresholds) + 2)

    def steps(self, size: int) -> StepFunction:
        edges, labels = self.segmentations.steps(size)
        weights = self.segmentations.class_weights(edges[:-1], edges[1:])
        real = weights = np.concatenate([weights, [self.missing_weights]])
        if self.real_weights is not None:
            stops = np.append(edges[1:], edges[-1] + 1)
            real = sum_ranges(self.real_weights, edges, stops, weights.shape[1])
            real[~real.any(axis=1)] = real.sum(axis=0)  # where no row was, all rows stand in
        labels = np.append(labels, self._missing_labels(np.array([size])))
        return StepFunction(self.segmentations.thresholds[edges[1:-1] - 1], labels, weights, real)

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        missing = np.isnan(x)
        if not missing.any():
            return self.segmentations.losses(x, costs, sizes)
        on_missing = costs[:, missing].sum(axis=1)[self._missing_labels(sizes)]
        return on_missing + self.segmentations.losses(x[~missing], costs[:, ~missing], sizes)

    def _missing_labels(self, sizes: Ints) -> Ints | int:
        return self.segmentations.missing_labels(sizes, int(self.missing_weights.argmax()))


def _segmentations(
    rows: ColumnEntries, on_missing: Ints, limits: SegmentLimits, max_segments: int | None
) -> Segmentations:
    n_classes = len(on_missing)
    if limits.max_misses:
        return RecallSegmentations(rows, on_missing, limits, max_segments)
    if limits.min_rows > 1:
        return SizedSegmentations(rows, n_classes, limits.min_rows, max_segments)
    if n_classes == 2:
        return TwoClassSegmentations(rows.x, rows.codes, rows.weights)
    return ManyClassSegmentations(rows.x, rows.codes, rows.weights, n_classes, max_segments)


class BestColumns(NamedTuple):
    errors: Ints  # entry d - 1 is the least error with at most d segments, in any column
    winners: Ints  # the first column that has it
    columns: dict[int, ColumnSteps]


def best_columns(
    indices: Iterable[int], solve: Callable[[int], ColumnSteps], floors: Ints | None = None
) -> BestColumns:
    """Go through the columns, and keep in memory only those that win somewhere.

    A column with a positive floor has no missing values, and makes at least so many errors.
    """
    indices = iter(indices)
    first = solve(next(indices))
    errors, winners = first.errors, np.broadcast_to(np.int64(first.index), len(first.errors))
    columns = {first.index: first}
    for index in indices:
        if floors is not None and 0 < errors[:2][-1] <= floors[index] and errors[0] < INFEASIBLE:
            continue  # one segment is the same rule in any column
        column = solve(index)
        length = max(len(errors), len(column.errors))
        best, rival = extended(errors, length), extended(column.errors, length)
        if (rival < best).any():
            winners = np.where(rival < best, index, extended(winners, length))
            errors, columns[index] = np.minimum(best, rival), column
            columns = {kept: steps for kept, steps in columns.items() if (winners == kept).any()}
    return BestColumns(errors, winners, columns)


def extended(values: Array, length: int) -> Array:
    """The first `length` values, with the last one repeated where there are too few."""
    return np.concatenate([values[:length], np.full(max(length - len(values), 0), values[-1])])


class SparseColumns:
    """In each column, the zeros of a class are one entry."""

    def __init__(self, table: Any, codes: Array, weights: Ints | None, n_classes: int) -> None:
        self.table = csc_array(table, copy=True)
        self.table.sum_duplicates()
        ones = np.ones(len(codes), dtype=np.int64)
        self.weights = ones if weights is None else weights
        self.rows = ColumnEntries(np.zeros(len(codes)), codes, self.weights, ones)
        self.totals = self.rows.class_weights(n_classes)
        self.counts = np.bincount(codes, minlength=n_classes)

    def floors(self) -> Ints:
        """At most the errors among the zeros of each column, and 0 if it has an odd value."""
        table = self.table
        columns = np.repeat(np.arange(table.shape[1]), np.diff(table.indptr))
        codes, weights = self.rows.codes[table.indices], self.weights[table.indices]
        # With many classes, the two heaviest and the third's total bound the zeros' majority.
        heaviest = np.argsort(-self.totals)
        left = np.tile(self.totals.sum(), table.shape[1])
        np.subtract.at(left, columns, weights)
        majority = np.tile(self.totals[heaviest[2:3]].sum(), table.shape[1])
        for code in heaviest[:2]:
            of_class = np.tile(self.totals[code], table.shape[1])
            np.subtract.at(of_class, columns, weights * (codes == code))
            majority = np.maximum(majority, of_class)
        floors = left - majority
        floors[columns[~(np.abs(table.data) < 2**53)]] = 0
        return floors

    def read(self, index: int) -> tuple[Feature, ColumnEntries]:
        stored = slice(*self.table.indptr[index : index + 2])
        values = read_column(self.table.data[stored, None], 0, name=f"x{index}")
        rows = self.rows.where(self.table.indices[stored])._replace(x=values.values)
        n_classes = len(self.totals)
        counts = self.counts - np.bincount(rows.codes, minlength=n_classes)
        weights = self.totals - rows.class_weights(n_classes)
        zeros = ColumnEntries(np.zeros(n_classes), np.arange(n_classes), weights, counts).where(
            counts > 0
        )
        pairs: Any = zip(zeros, rows, strict=True)
        rows = ColumnEntries(*map(np.concatenate, pairs))
        return describe(index, values.kind, rows.x, rows.n_rows()), rows
