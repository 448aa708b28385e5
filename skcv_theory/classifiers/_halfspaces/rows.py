"""The training rows as finite numbers, in a form that depends only on their weighted set."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skcv_theory._typing import Array, Floats, Ints, Table
from skcv_theory.export.tables import Frame, TableColumn, read_column
from skcv_theory.export.values import TIME_KINDS

Support = tuple[int, ...]
_EXACT_BELOW = 2.0**53


class Halfspace(NamedTuple):
    """The rule `x[support] @ coef + intercept > 0`, and the weight of the rows it gets wrong."""

    errors: int
    support: Support
    coef: Floats
    intercept: float


def scores_of(columns: Floats, coef: Floats, intercept: float) -> Floats:
    """Sum from left to right, so that a row's score never depends on its batch or on BLAS."""
    scores = np.zeros(len(columns))
    with np.errstate(over="ignore", invalid="ignore"):
        for column, weight in zip(columns.T, coef, strict=True):
            scores += weight * column
        return scores + intercept


@dataclass(frozen=True)
class MergedRows:
    """Distinct rows in dictionary order, each with its weight in class 1 less that in class 0."""

    table: Any  # compressed by column
    votes: Ints
    positive_weight: int
    total_weight: int
    fit_intercept: bool

    @classmethod
    def merge(
        cls, X: Table, positive: Array, weights: Ints | None, fit_intercept: bool
    ) -> "MergedRows":
        weights = np.ones(len(positive), dtype=np.int64) if weights is None else weights
        table = _compressed_rows(X)
        order, firsts = _sort_rows(table, np.flatnonzero(weights))
        totals = np.add.reduceat(weights[order], firsts)
        positives = np.add.reduceat((weights * positive)[order], firsts)
        unit = np.gcd.reduce(np.concatenate([totals, positives]))
        totals, positives = totals // unit, positives // unit
        table = table[order[firsts]]
        votes = positives - (totals - positives)
        return cls(table.tocsc(), votes, int(positives.sum()), int(totals.sum()), fit_intercept)

    @cached_property
    def unavoidable_errors(self) -> int:
        """The errors of the best function of any kind: equal rows may carry both labels."""
        return self.positive_weight - int(self.votes[self.votes > 0].sum())

    def columns(self, support: Support) -> Floats:
        """A few columns as a dense array."""
        dense = np.zeros((len(self.votes), len(support)), order="F")
        for slot, column in enumerate(support):
            entries = slice(*self.table.indptr[column : column + 2])
            values = self.table.data[entries]
            places = slice(None) if len(values) == len(dense) else self.table.indices[entries]
            dense[places, slot] = values
        return dense

    def count(self, support: Support, coef: Floats, intercept: float) -> Halfspace:
        """The rule without its zero weights, and its errors as `predict` would make them."""
        support = tuple(int(column) for column, used in zip(support, coef, strict=True) if used)
        coef = coef[coef != 0]
        predicted = scores_of(self.columns(support), coef, intercept) > 0
        errors = self.positive_weight - int(self.votes @ predicted)
        return Halfspace(errors, support, coef, float(intercept))

    def best_constant(self) -> Halfspace:
        intercept = (1.0 if self.votes.sum() > 0 else -1.0) if self.fit_intercept else 0.0
        return self.count((), np.empty(0), intercept)


def _sort_rows(table: Any, order: Ints) -> tuple[Ints, Ints]:
    """The row numbers `order` in dictionary order, and where each run of equal rows starts.

    Each pass looks at the next stored entry of the rows that are still tied.
    """
    is_new = np.arange(len(order)) == 0
    tied = np.arange(len(order) if table.nnz else 0)
    for depth in count():
        if len(tied) == 0:
            break
        rows = order[tied]
        entries = table.indptr[rows] + depth
        values = table.data.take(entries, mode="clip") * (entries < table.indptr[rows + 1])
        # The other rows have a zero here, so an earlier column puts a row farther out.
        reach = np.sign(values) * (table.shape[1] - table.indices.take(entries, mode="clip"))
        by_entry = np.lexsort((values, reach, is_new[tied].cumsum()))
        order[tied], values, reach = rows[by_entry], values[by_entry], reach[by_entry]
        is_new[tied[1:]] |= (values[1:] != values[:-1]) | (reach[1:] != reach[:-1])
        is_alone = is_new[tied] & np.append(is_new[tied[1:]], True)
        tied = tied[(values != 0) & ~is_alone]
    return order, np.flatnonzero(is_new)


def _compressed_rows(X: Table) -> Any:
    """A copy with sorted columns and no stored zero."""
    if sparse.issparse(X):
        table = sparse.csr_array(X, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return table
    # SciPy's own conversion takes thrice the memory, and several times as long.
    is_stored, index = X != 0, np.int32 if X.size < 2**31 else np.int64
    columns = np.broadcast_to(np.arange(X.shape[1], dtype=index), X.shape)
    starts = np.append(0, is_stored.sum(axis=1).cumsum()).astype(index)
    return sparse.csr_array((X[is_stored], columns[is_stored], starts), shape=X.shape)


def read_numbers(table: Table, *, fitting: bool) -> Table:
    """A checked table as a dense or CSC array, which may share its memory."""
    native = table.data.to_native() if isinstance(table, Frame) else table
    if not _has_only_numbers(native):
        columns = [number_column(table, j, fitting=fitting).values for j in range(table.shape[1])]
        return np.array(columns).T
    # NaN, infinities and integers that may have been rounded get a closer look.
    if sparse.issparse(table):
        numbers = table.astype(np.float64, copy=False)
        entries = np.flatnonzero(~(np.abs(numbers.data) < _EXACT_BELOW))
        suspects = np.unique(np.searchsorted(numbers.indptr, entries, side="right") - 1)
    else:
        numbers = np.asarray(native, dtype=np.float64)
        largest = np.maximum(numbers.max(axis=0, initial=0), -numbers.min(axis=0, initial=0))
        suspects = np.flatnonzero(~(largest < _EXACT_BELOW))
    for position in suspects.tolist():
        number_column(table, position, fitting=fitting)
    return numbers


def number_column(table: Table, position: int, *, fitting: bool = True) -> TableColumn:
    """One column, which must hold finite numbers or booleans."""
    try:
        column = read_column(
            table, position, fitted=None if fitting else "number", parses_text=True
        )
    except ValueError as error:
        if not fitting or read_column(table, position).kind != "category":
            raise
        raise ValueError(
            f"{error}. SparsePerceptron takes numbers: encode text with OneHotEncoder in a "
            "Pipeline, or use ScorecardClassifier."
        ) from error
    if column.kind in TIME_KINDS:
        raise ValueError(
            f"Cannot use column {column.name!r}: it holds {column.kind}s, and SparsePerceptron "
            "takes numbers. Convert it to a count of days, or use ScorecardClassifier."
        )
    if n_missing := np.isnan(column.values).sum():
        raise ValueError(
            f"Cannot use column {column.name!r}: it contains NaN or another missing value in "
            f"{n_missing} of {len(column.values)} rows. SparsePerceptron needs every column "
            "complete, even one that its rule does not use. SimpleImputer in a Pipeline fills them."
        )
    return column


def _has_only_numbers(table: Table) -> bool:
    """Whether the dtypes alone say so."""
    dtypes = getattr(table, "dtypes", [getattr(table, "dtype", None)])
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
