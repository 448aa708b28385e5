"""A raw table as finite float64 numbers, or an error that names the column."""

import numpy as np
from scipy import sparse

from skcv_theory._typing import Table
from skcv_theory.classifiers._cells import Frame
from skcv_theory.classifiers._tables import TableColumn, read_column
from skcv_theory.export.values import TIME_KINDS

_EXACT_BELOW = 2.0**53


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
