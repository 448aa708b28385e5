"""A number for each row of a table, equal for equal rows whatever the container."""

import datetime
import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from scipy import sparse

from skcv_theory._typing import Array, Floats, Table
from skcv_theory._utils.columns import as_array, is_missing

_BLOCK_ENTRIES = 2**14  # so that the passes over a block stay in the cache
_NOT_IN_NUMPY = (nw.Int128, nw.UInt128)
_SAMPLE_FACTOR = 50  # times the root of the rows, which keeps 2,500 / n of the pairs of rows


def fingerprints(X: Table, precision: type = np.float64) -> Array:
    """Unequal rows of numbers get the same fingerprint about once in 2**64."""
    cells = as_cells(X)
    if sparse.issparse(cells):
        terms = _mixed(cells.data, precision) * _factors(cells.indices)
        return np.diff(np.append(np.uint64(0), terms.cumsum())[cells.indptr])
    factors = _factors(np.arange(cells.shape[1]))
    step = max(_BLOCK_ENTRIES // (cells.shape[1] or 1), 1)
    blocks = (cells[start : start + step] for start in range(0, max(len(cells), 1), step))
    return np.concatenate([_mixed(block, precision) @ factors for block in blocks])


def as_sliceable(X: Table) -> Table:
    """X as a CSR array, a narwhals frame or a 2D array, which all take `table[rows]`."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if (frame := as_frame(X)) is not None:
        return frame
    array = _as_array(X)
    return array.reshape(len(array), math.prod(array.shape[1:]))


def as_cells(X: Table, *, sampled: bool = False) -> Table:
    """A table as a 2D array or a CSR array of numbers. Text and other objects become hashes.

    With `sampled`, a table of more than 2,500 rows gives a fixed random sample of them.
    """
    table = _sample(as_sliceable(X)) if sampled else as_sliceable(X)
    if isinstance(table, np.ndarray):
        return _as_numbers(table)
    if sparse.issparse(table):
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
        return table
    schema = table.schema
    if too_wide := [name for name in schema if isinstance(schema[name], _NOT_IN_NUMPY)]:
        table = table.with_columns(nw.col(too_wide).cast(nw.Float64))
    is_numeric = all(dtype.is_numeric() for dtype in schema.dtypes())
    # Nullable columns would all become objects, which is slow. One row shows whether they do.
    is_numeric = is_numeric and np.asarray(table.head(1).to_native()).dtype != object
    if is_numeric and (array := np.asarray(table.to_native())).dtype != object:
        return _as_numbers(array)
    columns = map(_column_as_numbers, table.iter_columns())
    return np.array([each if each.ndim == 1 else fingerprints(each) for each in columns]).T


def as_frame(X: Table) -> nw.DataFrame[Any] | None:
    """X as a narwhals frame, or None unless it is a frame whose columns can go by name."""
    if isinstance(X, np.ndarray):
        return None
    with suppress(DuplicateError):
        if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            return frame
    return None


def column_names(X: Table) -> list[str]:
    """The names of a frame's columns. Other tables have none."""
    return [] if (frame := as_frame(X)) is None else list(map(str, frame.columns))


def cells_by_name(X: Table, names: Sequence[str], *, sampled: bool = False) -> Table:
    """The cells of the named columns if X has them all, and otherwise of X as it is."""
    positions = {name: position for position, name in enumerate(column_names(X))}
    cells = as_cells(X, sampled=sampled)
    if names and all(name in positions for name in names):
        return cells[:, [positions[name] for name in names]]
    return cells


def without_columns(cells: Table, columns: Sequence[int]) -> Table:
    return cells[:, np.delete(np.arange(cells.shape[1]), columns)] if columns else cells


def _sample(table: Table) -> Table:
    n_rows = table.shape[0]
    if (size := int(_SAMPLE_FACTOR * math.sqrt(n_rows))) >= n_rows:
        return table
    return table[np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))]


def _as_array(X: Table) -> Array:
    if hasattr(X, "__array__"):
        return np.atleast_1d(np.asarray(X))
    with suppress(ValueError):  # rows of unequal shapes
        if (array := np.array(X, dtype=object)).ndim:
            return array
    return np.fromiter((X[row] for row in range(len(X))), dtype=object)


def _column_as_numbers(column: nw.Series[Any]) -> Array:
    is_category = column.dtype in (nw.Categorical, nw.Enum)  # whose nulls NumPy may misread
    return _as_numbers(as_array(column.to_native()) if is_category else column.to_numpy())


def _as_numbers(array: Array) -> Array:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "mM":
        ticks = array.astype(f"{array.dtype.kind}8[us]").astype(np.int64)
        return np.where(np.isnat(array), np.nan, ticks)
    cells = array.ravel().tolist()
    try:
        numbers = map({cell: _as_number(cell) for cell in set(cells)}.__getitem__, cells)
    except (TypeError, ValueError):  # cells that cannot be hashed or compared
        numbers = map(_as_number, cells)
    return np.fromiter(numbers, np.float64, len(cells)).reshape(array.shape)


def _as_number(cell: Any) -> float:
    if isinstance(cell, str):  # `hash` differs from run to run, and so would the verdicts
        return zlib.crc32(cell.encode(errors="replace"))
    if isinstance(cell, np.ndarray) or sparse.issparse(cell):
        return int(fingerprints(cell.reshape(1, -1))[0]) >> 32
    if isinstance(cell, datetime.date | datetime.timedelta) and not is_missing(cell):
        cell = np.timedelta64(cell) if isinstance(cell, datetime.timedelta) else _in_utc(cell)
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(_as_numbers(np.array(cell)))
    if isinstance(cell, Real | Decimal | np.bool_):
        with suppress(OverflowError):
            return float(cell)
    is_scalar = not hasattr(cell, "__len__")
    return math.nan if is_scalar and is_missing(cell) else _as_number(repr(cell))


def _in_utc(moment: datetime.date) -> np.datetime64:
    if isinstance(moment, datetime.datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(moment)


def _mixed(numbers: Array, precision: type = np.float64) -> Array:
    """Scrambled bits that are 0 for zero, so that sparse and dense tables agree."""
    with np.errstate(over="ignore"):
        rounded: Array = numbers.astype(precision, copy=False)
    # The sum turns -0.0 into 0.0, and `fmin` gives every kind of NaN the same bits.
    wide: Floats = np.add(rounded, 0.0, dtype=np.float64)
    bits = np.fmin(wide, np.inf, out=wide).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(29)
    return bits


def _factors(columns: Array) -> Array:
    return _mixed(columns + 0.5) | np.uint64(1)
