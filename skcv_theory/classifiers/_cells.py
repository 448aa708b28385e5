"""The cells of one column, from any container, as floats or as categories."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Floats, Table
from skcv_theory._utils.columns import are_missing
from skcv_theory.export.columns import ColumnType
from skcv_theory.export.values import Kind

_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")
_CATEGORY_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "bytes": (bytes,),
    "numbers": (Real, Decimal, np.bool_),
    "timestamps": (datetime,),
    "durations": (timedelta,),
}


class Frame:
    """A data frame of any library. Its names are kept, since a wide frame lists them slowly."""

    def __init__(self, native: Table) -> None:
        self.data = nw.from_native(native, eager_only=True)
        self.columns, self.shape = self.data.columns, self.data.shape


class Cells(NamedTuple):
    present: Array  # the cells that are not marked as missing
    missing: Array | None = None  # where the others were
    kind: Kind | None = None  # where the container says more than the dtype of `present`


def cells_of(table: Table, index: int) -> Cells:
    if isinstance(table, Frame):
        return _series_cells(table.data.get_column(table.columns[index]))
    if issparse(table):
        stored = slice(*table.indptr[index : index + 2])
        return Cells(_dense(table.indices[stored], table.data[stored], table.shape[0]))
    return _array_cells(table[:, index])


def column_type(table: Table, index: int) -> ColumnType:
    """What a column's cells are, and whether scikit-learn's steps get its missing text as None."""
    present, _, declared = cells_of(table, index)
    has_no_cells = present.dtype == object and not len(present)
    kind = declared if has_no_cells or declared == "zoned date" else typed(present)[0]
    return kind, kind == "category" and _writes_missing_as_none(table, index)


def _writes_missing_as_none(table: Table, index: int) -> bool:
    if not isinstance(table, Frame):
        return any(cell is None for cell in table[:, index])
    cells = table.data.get_column(table.columns[index]).to_native()
    return not table.data.implementation.is_pandas_like() or any(cell is None for cell in cells)


def type_names(categories: Array) -> tuple[str, ...]:
    """What the categories are made of. Cells of two such types are never equal."""
    names = set()
    for found in set(map(type, categories)) - {type(None)}:
        known = (name for name, bases in _CATEGORY_TYPES.items() if issubclass(found, bases))
        names.add(next(known, f"{found.__name__} objects"))
    return tuple(sorted(names))


def typed(cells: Array) -> tuple[Kind, Array]:
    """The kind of cells that are present, and the cells in the dtype that suits it."""
    if cells.dtype != object:
        if cells.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        kinds: dict[str, Kind] = {"b": "boolean", "M": "date", "m": "duration"}
        other: Kind = "number" if cells.dtype.kind in "iuf" else "category"
        return kinds.get(cells.dtype.kind, other), cells
    types = set(map(type, cells))

    def all_are(*classes: type) -> bool:
        return all(issubclass(found, classes) for found in types)

    if types and all_are(bool, np.bool_):
        return "boolean", cells
    if types and all_are(timedelta, np.timedelta64):
        return "duration", np.array([_numpy_time(cell) for cell in cells])
    if all_are(Real, Decimal, np.bool_):
        return "number", cells
    if all_are(date, np.datetime64):
        zoned = {getattr(cell, "tzinfo", None) is not None for cell in cells}
        if len(zoned) > 1:
            raise ValueError("It mixes dates with and without a time zone.")
        return "zoned date" if zoned.pop() else "date", np.array([_numpy_time(c) for c in cells])
    return "category", cells


def floats_of(cells: Array, *, distinct: bool) -> Floats:
    """Numbers, with times in microseconds. With `distinct`, no two different cells may merge."""
    is_time = cells.dtype.kind in "Mm"
    numbers = _microseconds(cells) if is_time else np.asarray(cells, dtype=np.float64)
    if np.isinf(numbers).any():
        raise ValueError("It contains infinity, or a value too large for float64.")
    if distinct and _may_merge(cells, numbers) and len(np.unique(numbers)) < len(np.unique(cells)):
        raise ValueError(
            "It holds times that are too close to tell apart. Round them to microseconds or more."
            if is_time
            else "It holds different numbers that float64 cannot tell apart. Subtract the "
            "smallest value, or convert the column to float to accept the loss."
        )
    return numbers


def _may_merge(cells: Array, numbers: Floats) -> bool:
    if cells.dtype == object:
        return any(isinstance(cell, Integral | Decimal) for cell in cells)
    if cells.dtype.kind in "Mm" and np.datetime_data(cells.dtype)[0] in ("ns", "ps", "fs", "as"):
        return True
    return cells.dtype.kind in "iuMm" and np.abs(numbers).max(initial=0) >= 2**53


def _microseconds(times: Array) -> Floats:
    if times.dtype.kind == "M" and len(times):
        first, last = np.array([times.min(), times.max()]).astype("M8[D]")
        if first < _FIRST_DAY or last > _LAST_DAY:
            raise ValueError("It holds a date outside the years 1 to 9999.")
    whole = times.astype(f"{times.dtype.kind}8[us]")
    # Rounded up, a time is at most a whole microsecond exactly when it was so before.
    return (whole.astype(np.int64) + (whole.astype(times.dtype) < times)).astype(np.float64)


def _numpy_time(cell: Any) -> Any:
    if hasattr(cell, "to_numpy"):  # pandas keeps its nanoseconds so
        return cell.to_numpy()
    if isinstance(cell, datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(UTC).replace(tzinfo=None)
    is_duration = isinstance(cell, timedelta | np.timedelta64)
    return np.timedelta64(cell) if is_duration else np.datetime64(cell)


def _series_cells(series: nw.Series[Any]) -> Cells:
    dtype = series.dtype
    if dtype.is_float():  # where a missing value becomes NaN, with no loss
        return Cells(series.to_numpy())
    missing = series.is_null().to_numpy()
    present = (series.drop_nulls() if missing.any() else series).to_numpy()
    if dtype in (nw.Categorical, nw.Enum):
        return Cells(present, missing, "category")
    is_zoned = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
    return Cells(present, missing, "zoned date" if is_zoned else None)


def _array_cells(cells: Array) -> Cells:
    if cells.dtype.kind not in "OMm":
        return Cells(cells)
    missing = are_missing(cells) if cells.dtype == object else np.isnat(cells)
    return Cells(cells[~missing], missing)


def _dense(rows: Array, stored: Array, n_rows: int) -> Array:
    cells = np.zeros(n_rows, dtype=stored.dtype)
    np.add.at(cells, rows, stored)
    return cells
