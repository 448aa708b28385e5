"""The best step function of a table for each cap on the segments.

A pickle holds its solved columns as dicts and arrays, and so names none of their classes.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Column, Estimator, Floats, Ints, Table
from skcv_theory._utils.stored import Stored
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._steps.columns import (
    BestColumns,
    ColumnSteps,
    SparseColumns,
    best_columns,
    extended,
)
from skcv_theory.classifiers._steps.limits import ColumnEntries, SegmentLimits, SizedSegmentations
from skcv_theory.classifiers._steps.recall import RecallSegmentations, Solution
from skcv_theory.classifiers._steps.segmentation import (
    INFEASIBLE,
    ManyClassSegmentations,
    TwoClassSegmentations,
    _Ends,
)
from skcv_theory.classifiers._targets import read_targets, warn_of_spellings
from skcv_theory.export.rules import Feature
from skcv_theory.export.tables import cells_of, check_table, column_position, read_column
from skcv_theory.export.values import TIME_KINDS
from skcv_theory.protocols import ComplexityPath, NotNested, Responses, RowLoss

__all__ = ["IntervalPath"]

_LONGEST_PADDING = 100_000  # of `training_errors_`, so that a huge max_segments costs nothing
_TAG = "stored as"
_CLASSES: dict[str, Any] = {
    "column": ColumnSteps,
    "feature": Feature,
    "two classes": TwoClassSegmentations,
    "ends": _Ends,
    "many classes": ManyClassSegmentations,
    "sized": SizedSegmentations,
    "recall": RecallSegmentations,
    "solution": Solution,
}
_TAGS = {kind: tag for tag, kind in _CLASSES.items()}


class IntervalPath(Stored, ComplexityPath):
    """What `IntervalClassifier.fit_path` returns. `template` learns the input's shape."""

    def __init__(
        self,
        template: Estimator,
        X: Table,
        y: Column,
        sample_weight: Column | None,
        caps: Sequence[int | None] | None,
    ) -> None:
        self.template = template
        table = check_table(template, X, y, reset=True)
        self.classes, codes, weights, sample_weights, _ = read_targets(
            y, sample_weight, template.class_weight, table.shape[0]
        )
        warn_of_spellings(self.classes)
        template._has_real_rates = True
        limits = SegmentLimits.checked(
            template.min_samples_segment, template.min_recall, self.classes, codes, weights
        )
        largest = _default_cap(len(codes), len(self.classes), limits) if caps is None else caps[-1]
        errors, winners, self.columns = self._search(table, codes, weights, limits, largest)
        if weights is not sample_weights:
            for index, column in self.columns.items():
                x = fitted_column(table, index, column.feature)
                column.count_real_weights(ColumnEntries(x, codes, sample_weights))
        self.rates = errors / (len(codes) if weights is None else int(weights.sum()))

        self.sizes = 1 + np.flatnonzero(np.concatenate([[True], errors[1:] < errors[:-1]]))
        if errors[0] >= INFEASIBLE:
            self.rates[errors >= INFEASIBLE] = np.inf
            self.sizes = self.sizes[errors[self.sizes - 1] < INFEASIBLE]
            self._check_limits_are_met(caps, largest, len(codes))
        self.values = self.sizes if caps is None else caps
        if caps is not None:
            reachable = [min(cap or len(errors), len(errors)) for cap in caps]
            self.sizes = self.sizes[np.searchsorted(self.sizes, reachable, side="right") - 1]
        self.winners = winners[self.sizes - 1]
        if template.class_weight is None:
            self.training_errors = self.rates[self.sizes - 1]

    def model(self, index: int) -> Estimator:
        model = copy(self.template)
        model.max_segments = int(self.values[index])
        return self.fill(model, index)

    def on(self, X: Table) -> Responses:
        return _IntervalResponses(self, X)

    def fill(self, model: Estimator, index: int) -> Estimator:
        """Give `model` the fitted attributes of entry `index`."""
        size, column = int(self.sizes[index]), self.columns[self.winners[index]]
        thresholds, codes, weights, real_weights = column.steps(size)
        if column.feature is not None and column.feature.kind in TIME_KINDS:
            unit = "m8[us]" if column.feature.kind == "duration" else "M8[us]"
            thresholds = np.floor(thresholds).astype(np.int64).astype(unit)
        labels = self.classes[codes]
        model.classes_, model.labels_, model.missing_label_ = self.classes, labels[:-1], labels[-1]
        model.thresholds_, model.n_segments_, model.feature_ = thresholds, size, column.index
        model._feature = None if column.feature is None else asdict(column.feature)
        model._votes = _votes(weights, codes)
        model.probabilities_ = real_weights / real_weights.sum(axis=1, keepdims=True)
        if not model._has_real_rates:
            model.probabilities_ = model._votes
        model.training_error_ = float(self.rates[size - 1])
        length = min(self.values[index] or size, max(size, _LONGEST_PADDING))
        model.training_errors_ = extended(self.rates, length)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"columns": to_plain_data(self.columns)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.columns = from_plain_data(self.columns)

    def _search(
        self,
        table: Table,
        codes: Array,
        weights: Ints | None,
        limits: SegmentLimits,
        largest: int | None,
    ) -> BestColumns:
        feature, n_classes = self.template.feature, len(self.classes)
        indices: Sequence[int] = range(table.shape[1])
        if not (isinstance(feature, str) and feature == "best"):
            indices = [column_position("feature", feature, table)]
        counted: Any = slice(None) if weights is None else weights > 0
        codes, weights = codes[counted], None if weights is None else weights[counted]
        sparse = (
            SparseColumns(table[counted], codes, weights, n_classes) if issparse(table) else None
        )

        def solve(index: int) -> ColumnSteps:
            if sparse is not None:
                return ColumnSteps(*sparse.read(index), n_classes, limits, largest)
            column = read_column(table, index, parses_text=True)
            rows = ColumnEntries(_for_kernels(column.values[counted]), codes, weights)
            return ColumnSteps(column.feature(), rows, n_classes, limits, largest)

        return best_columns(indices, solve, None if sparse is None else sparse.floors())

    def _check_limits_are_met(
        self, caps: Sequence[int | None] | None, largest: int | None, n_rows: int
    ) -> None:
        template = self.template
        if len(self.sizes) == 0:
            wanted = [f"min_recall={template.min_recall}"] if template.min_recall else []
            if template.min_samples_segment > 1:
                wanted.append(f"min_samples_segment={template.min_samples_segment}")
            cap = "" if largest is None else f" with max_segments={largest}"
            raise ValueError(
                f"No step function{cap} meets {' and '.join(wanted)} on these {n_rows} samples. "
                "Segments hold only the rows whose value is not missing. Loosen a limit."
            )
        if caps is not None and caps[0] is not None and caps[0] < self.sizes[0]:
            raise NotNested(f"the limits cannot be met with fewer than {self.sizes[0]} segments")


class _IntervalResponses(Responses):
    path: IntervalPath

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        # `predict` does without this kernel, so that a deployed model never has to compile.
        segments = kernels.segments_of(_for_kernels(model._cuts()), model._column(self.X))
        return model._by_segment(method).take(segments, axis=0)

    def total_loss(self, loss: RowLoss) -> Floats:
        path = self.path
        table = check_table(path.template, self.X, reset=False)
        costs = np.array([loss(label) for label in path.classes[:, None]], dtype=np.float64)
        totals = np.empty(len(path.sizes))
        for index, column in path.columns.items():
            won = path.winners == index
            if won.any():
                x = fitted_column(table, index, column.feature)
                totals[won] = column.losses(x, costs, path.sizes[won])
        return totals


def fitted_column(table: Table, index: int, feature: Feature | None) -> Floats:
    """A column of new rows, in the units of the thresholds."""
    if feature is None and cells_of(table, index).present.dtype.kind in "Mm":
        raise ValueError(
            "This model comes from release 0.1.0, which read times as ticks and did not keep their "
            "unit. Fit it again, or pass the column as integers in the unit that it was fitted on."
        )
    kind = feature.kind if feature else "number"
    return _for_kernels(read_column(table, index, fitted=kind, parses_text=True).values)


def _for_kernels(values: Floats) -> Floats:
    return np.require(values, requirements=["C", "W"])  # so that they compile once


def _default_cap(n_rows: int, n_classes: int, limits: SegmentLimits) -> int | None:
    if limits.max_misses:
        return max(20, 2 * len(limits.max_misses))
    return None if n_classes <= 2 and limits.min_rows == 1 else max(50, 50_000_000 // n_rows)


def _votes(weights: Ints, labels: Ints) -> Floats:
    """Each row over its sum, with its label's weight raised if it would not come first."""
    rows = np.arange(len(labels))
    raised = weights.astype(np.float64)
    raised[rows, labels] = raised.max(axis=1)
    frequencies = raised / (weights.sum(axis=1) + (raised - weights)[rows, labels])[:, None]
    overtaken = np.flatnonzero(frequencies.argmax(axis=1) != labels)
    frequencies[overtaken, labels[overtaken]] *= 1 + np.finfo(np.float64).eps
    return frequencies


def to_plain_data(value: Any) -> Any:
    if type(value) in _TAGS:
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return to_plain_data(fields) | {_TAG: _TAGS[type(value)]}
    if isinstance(value, dict):
        return {key: to_plain_data(entry) for key, entry in value.items()}
    return list(map(to_plain_data, value)) if isinstance(value, list) else value


def from_plain_data(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(from_plain_data, value)) if isinstance(value, list) else value
    fields = {key: from_plain_data(entry) for key, entry in value.items() if key != _TAG}
    if _TAG not in value:
        return fields
    kind = _CLASSES[value[_TAG]]
    if issubclass(kind, tuple):
        return kind(**fields)
    restored = object.__new__(kind)
    vars(restored).update(fields)
    return restored
