"""Step functions of a column with missing values, and the best of several columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps.many_classes import ManyClassSegmentations
from skcv_theory.classifiers._steps.segmentation import Segmentations
from skcv_theory.classifiers._steps.two_classes import TwoClassSegmentations


class ColumnSteps:
    """The best step functions of column `index`, in which NaN has a label of its own."""

    def __init__(
        self,
        index: int,
        x: Floats,
        codes: Array,
        weights: Ints | None,
        n_classes: int,
        max_segments: int | None,
    ) -> None:
        self.index = index
        missing = np.isnan(x)
        missing_weights = np.zeros(n_classes, dtype=np.int64)
        if missing.any():
            weights_there = 1 if weights is None else weights[missing]
            np.add.at(missing_weights, codes[missing], weights_there)
            x, codes = x[~missing], codes[~missing]
            weights = None if weights is None else weights[~missing]

        is_empty = len(x) == 0
        if is_empty:  # one made-up value carries the majority class to any value met later
            x, codes, weights = np.zeros(n_classes), np.arange(n_classes), missing_weights
        self.segmentations: Segmentations = (
            TwoClassSegmentations(x, codes, weights)
            if n_classes == 2
            else ManyClassSegmentations(x, codes, weights, n_classes, max_segments)
        )
        present_weights = self.segmentations.before[-1]
        self.errors = self.segmentations.errors[:max_segments]
        self.total_weight = int(present_weights.sum())
        if not is_empty:
            self.errors = self.errors + (missing_weights.sum() - missing_weights.max())
            self.total_weight += int(missing_weights.sum())
        self.missing_weights = missing_weights if missing_weights.any() else present_weights.copy()

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        missing = np.isnan(x)
        on_missing = costs[self.missing_weights.argmax(), missing].sum()
        return on_missing + self.segmentations.losses(x, np.where(missing, 0.0, costs), sizes)


class BestColumns(NamedTuple):
    errors: Ints  # entry d - 1 is the least error with at most d segments, in any column
    winners: Ints  # the first column that has it
    columns: dict[int, ColumnSteps]


def best_columns(candidates: Iterable[ColumnSteps]) -> BestColumns:
    """Go through the columns, and keep in memory only those that win somewhere."""
    candidates = iter(candidates)
    first = next(candidates)
    errors, winners = first.errors, np.broadcast_to(np.int64(first.index), len(first.errors))
    columns = {first.index: first}
    for column in candidates:
        length = max(len(errors), len(column.errors))
        errors, rival = extended(errors, length), extended(column.errors, length)
        winners = np.where(rival < errors, column.index, extended(winners, length))
        errors = np.minimum(errors, rival)
        columns[column.index] = column
        columns = {index: columns[index] for index in np.flatnonzero(np.bincount(winners)).tolist()}
    return BestColumns(errors, winners, columns)


def extended(values: Array, length: int) -> Array:
    """The first `length` values, with the last one repeated where there are too few."""
    return np.concatenate([values[:length], np.full(max(length - len(values), 0), values[-1])])
