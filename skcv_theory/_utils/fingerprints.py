"""A number for each row of a table, equal for equal rows whatever the container."""

from typing import Any

import numpy as np
from scipy import sparse

from skcv_theory._typing import Array, Table

_BLOCK_ENTRIES = 2**14  # so that the passes over a block stay in the cache


def fingerprints(X: Table, precision: type = np.float64) -> Array:
    """Unequal rows get the same number about once in 2**64."""
    if sparse.issparse(X):
        table = sparse.csr_array(X, copy=True)
        table.sum_duplicates()
        terms = _mixed(table.data, precision) * _factors(table.indices)
        return np.diff(np.append(np.uint64(0), terms.cumsum())[table.indptr])
    cells = as_cells(X)
    factors = _factors(np.arange(cells.shape[1]))
    step = max(_BLOCK_ENTRIES // (cells.shape[1] or 1), 1)
    blocks = (cells[start : start + step] for start in range(0, max(len(cells), 1), step))
    return np.concatenate([_mixed(block, precision) @ factors for block in blocks])


def comparable_fingerprints(*tables: Table) -> list[Array]:
    """Those of several tables, at the precision of the coarsest."""
    types = [
        set(table.dtypes)
        if hasattr(table, "columns") and hasattr(table, "dtypes")
        else getattr(table, "dtype", None)
        for table in tables
    ]
    precision = np.float32 if "float32" in str(types).lower() else np.float64
    return [fingerprints(table, precision) for table in tables]


def as_cells(X: Table) -> Array:
    """A dense table as numbers with one row a row. Text and other objects become their hashes."""
    if hasattr(X, "columns") and hasattr(X, "dtypes") and len(set(X.dtypes)) > 1:
        # As one array, a frame of mixed types would turn all its numbers into objects.
        columns = (X.iloc[:, j] if hasattr(X, "iloc") else X[:, j] for j in range(X.shape[1]))
        return np.column_stack([as_cells(column).astype(np.float64) for column in columns])
    if hasattr(X, "factorize") and str(X.dtype) in ("category", "str", "string"):
        codes, distinct = X.factorize(use_na_sentinel=False)
        return as_cells(distinct.tolist())[codes]
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    array = array.reshape(len(array), array.size // max(len(array), 1))
    if array.dtype.kind in "biuf":
        return array
    cells = [
        hash(cell) if type(cell) is str else _as_number(cell) for cell in array.ravel().tolist()
    ]
    return np.array(cells, dtype=np.float64).reshape(array.shape)


def _as_number(cell: Any) -> float:
    if isinstance(cell, int | float | np.number):
        return float(cell)
    try:
        return hash(cell)
    except TypeError:
        return hash(repr(cell.tolist() if isinstance(cell, np.ndarray) else cell))


def _mixed(numbers: Array, precision: type = np.float64) -> Array:
    """Scrambled bits that are 0 for zero, so that sparse and dense tables agree."""
    with np.errstate(over="ignore"):
        bits = (numbers.astype(precision, copy=False) + np.zeros(1)).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(29)
    return bits


def _factors(columns: Array) -> Array:
    return _mixed(columns + 0.5) | np.uint64(1)
