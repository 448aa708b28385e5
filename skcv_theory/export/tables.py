"""Raw tables as rules and their exports take them: checked whole, and read a column at a time.

A column's cells, from any container, become floats or categories.
"""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.columns import are_missing
from skcv_theory.export.rules import Feature
from skcv_theory.export.sources import RawColumn
from skcv_theory.export.tracing import MOST_CATEGORIES, ColumnType
from skcv_theory.export.values import TIME_KINDS, Kind

_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")
_CATEGORY_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "bytes": (bytes,),
    "numbers": (Real, Decimal, np.bool_),
    "timestamps": (datetime,),
    "durations": (timedelta,),
}
_ROWS_DESCRIBED = 1000
_KIND_NAMES = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates without a time zone",
    "zoned date": "dates with a time zone",
    "duration": "durations",
    "category": "text or categories",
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
    """What SQL needs to know of a raw column, and the steps of a Pipeline forget."""
    present, _, declared = cells_of(table, index)
    has_no_cells = present.dtype == object and not len(present)
    kind = declared if has_no_cells or declared == "zoned date" else typed(present)[0]
    writes_none = kind == "category" and _writes_missing_as_none(table, index)
    return kind, writes_none, _has_repeats(present, table.shape[0])


def _has_repeats(present: Array, n_rows: int) -> bool:
    """Whether there are two rows or more for each value. Floats are not counted, for speed."""
    enough = 2 * MOST_CATEGORIES  # rows, to tell that of any column that is exported
    first = present[:enough]
    if first.dtype.kind == "f":
        return True
    n_distinct = len(set(map(str, first)) if first.dtype == object else np.unique(first))
    return 2 * n_distinct <= min(n_rows, enough)


def _writes_missing_as_none(table: Table, index: int) -> bool:
    if not isinstance(table, Frame):
        return any(cell is None for cell in table[:, index])
    if not table.data.implementation.is_pandas_like():
        return True
    cells = table.data.get_column(table.columns[index])
    return any(cell is None for cell in cells.filter(cells.is_null()).to_native())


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


class TableColumn(NamedTuple):
    """One column. Its `values` may share memory with the table, so never write to them.

    Categories are objects, with None for a missing value. All else is float64, with NaN for one:
    booleans as 0 and 1, and times in microseconds from 1970 (in UTC, if they have a time zone).
    """

    position: int
    name: str
    kind: Kind
    values: Array

    def feature(self) -> Feature:
        """What a fitted rule keeps of this column."""
        if self.kind == "category":
            return Feature(
                self.position,
                self.kind,
                has_missing=None in self.values,
                n_rows=len(self.values),
                category_types=type_names(self.values),
            )
        return describe(self.position, self.kind, self.values, len(self.values))


def check_table(
    estimator: Estimator, X: Table, y: Column = "no_validation", *, reset: bool
) -> Table:
    """X as `as_table` gives it. Its width and names are noted, or compared with those noted."""
    table = as_table(X)
    validate_data(
        estimator, X if isinstance(table, Frame) else table, y, reset=reset, skip_check_array=True
    )
    if isinstance(table, np.ndarray) and table.dtype == object:
        for position, cells in enumerate(table.T):
            for found in set(map(type, cells)) & {dict, list, set}:
                raise TypeError(
                    f"Cannot use column 'x{position}', which holds a {found.__name__}: each cell "
                    "of that argument must be a string, a number, a boolean or a date."
                )
    return table


def as_table(X: Table) -> Table:
    """X as a `Frame`, an array or a CSC matrix."""
    if nw.dependencies.is_into_dataframe(X):
        if X.shape[1] == 0:
            raise ValueError("X has 0 feature(s), while a minimum of 1 is required.")
        return Frame(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind not in "biufc":
        X = np.array(X, dtype=object)  # or numbers beside text would become text
    return check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False)


def column_types(X: Table, names: Array | None) -> list[ColumnType]:
    """The type of each column, as SQL needs it. A frame's go by the `names` that a model knows."""
    table = as_table(X)
    if isinstance(table, Frame) and names is not None:
        places = {name: position for position, name in enumerate(table.columns)}
        return [column_type(table, places[name]) for name in names]
    if not isinstance(table, Frame) and (issparse(table) or table.dtype.kind == "f"):
        return [(column_type(table, 0)[0], False, True)] * table.shape[1]  # all are alike
    return [column_type(table, position) for position in range(table.shape[1])]


def read_column(
    table: Table,
    position: int,
    *,
    fitted: Kind | None = None,
    parses_text: bool = False,
    name: str = "",
) -> TableColumn:
    """A column of a checked table.

    Outside `fit`, give the kind that it had there as `fitted`: it is read so, or refused. With
    `parses_text`, text and categories must stand for numbers or times, and are read as those.
    """
    name = name or column_name(table, position)
    try:
        present, missing, declared = cells_of(table, position)
        kind, cells = typed(present)
        is_category = not parses_text and "category" in (kind, declared)
        if fitted == "category" or (is_category and not fitted):
            kind, values = "category", _categories(present)
        elif fitted and is_category and kind == "category" and len(present):
            raise ValueError(f"It holds text, and held {_KIND_NAMES[fitted]} in fit.")
        else:
            kind = "zoned date" if declared == "zoned date" else kind
            values = floats_of(cells, distinct=fitted is None)
            if fitted and _family(kind) != _family(fitted) and not np.isnan(values).all():
                raise ValueError(
                    f"It holds {_KIND_NAMES[kind]}, and held {_KIND_NAMES[fitted]} in fit."
                )
            kind = fitted or ("number" if kind == "category" else kind)
    except (ValueError, OverflowError, TypeError) as error:
        refusal = TypeError if isinstance(error, TypeError) else ValueError
        raise refusal(f"Cannot use column {name!r}: {error}") from error
    if missing is not None and missing.any():
        values, there = np.full(len(missing), None if kind == "category" else np.nan), values
        values[~missing] = there
    return TableColumn(position, name, kind, values)


def read_as_fitted(table: Table, feature: Feature) -> Array:
    """The values of a column of new rows. Codes that changed from text to numbers are refused."""
    column = read_column(table, feature.index, fitted=feature.kind)
    if feature.category_types:
        for found in set(type_names(column.values)) - set(feature.category_types):
            raise ValueError(
                f"Cannot use column {column.name!r}: It holds {found}, and held "
                f"{' and '.join(feature.category_types)} in fit, so no category would match."
            )
    return column.values


def describe(position: int, kind: Kind, values: Floats, n_rows: int) -> Feature:
    """What a fitted rule keeps of a column of numbers."""
    first = values[:_ROWS_DESCRIBED]
    seen = np.unique(first[~np.isnan(first)]).tolist()
    ends = min(seen, default=0.0), max(seen, default=0.0)
    return Feature(position, kind, *ends, len(seen), bool(np.isnan(values).any()), n_rows)


def column_name(table: Table, position: int) -> str:
    """The column's name if that is text, and otherwise x0, x1 and so on."""
    labels = getattr(table, "columns", ())
    has_name = len(labels) > 0 and isinstance(labels[position], str)
    return str(labels[position]) if has_name else f"x{position}"


def column_position(argument: str, column: Any, table: Table) -> int:
    """The position of a column that the user gave as `argument`, by name or by position."""
    labels, n_columns = getattr(table, "columns", []), table.shape[1]
    if isinstance(column, str) and column in labels:
        return labels.index(column)
    if not (is_count(column, -n_columns) and column < n_columns):
        names = [label for label in labels if isinstance(label, str)]
        shown = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
        raise ValueError(
            f"{argument} must be a position below {n_columns} or a column name "
            f"({shown or 'X has none'}); got {column!r}."
        )
    if column in labels and labels.index(column) != column % n_columns:
        raise ValueError(
            f"{column} in {argument} could mean the column of that name, or the one at that "
            f"position, which is named {labels[column]!r}. Make the names text, with "
            f"X.rename(columns=str), and give '{column}' for the name or {column} for the position."
        )
    return int(column) % n_columns


def raw_values(X: Table, first_step: Estimator, column: RawColumn) -> Array:
    """A column of the raw table, which a model's `first_step` receives."""
    table, position = _find(X, first_step, column.position)
    return read_column(table, position, fitted=column.kind, parses_text=True).values


def raw_type(X: Table, first_step: Estimator, position: int) -> ColumnType:
    """The type of the raw column that stood at `position` in `fit`."""
    return column_type(*_find(X, first_step, position))


def _find(X: Table, first_step: Estimator, position: int) -> tuple[Table, int]:
    """The table, and where it has a column of `fit`. A ColumnTransformer takes any order."""
    table = as_table(X)
    if isinstance(table, Frame) and hasattr(first_step, "feature_names_in_"):
        name = first_step.feature_names_in_[position]
        if name not in table.columns:
            raise ValueError(f"X lacks the column {name!r}, which the model uses.")
        return table, table.columns.index(name)
    if table.shape[1] != first_step.n_features_in_:
        raise ValueError(
            f"X has {table.shape[1]} columns; the model was fitted on {first_step.n_features_in_}."
        )
    return table, position


def _family(kind: Kind) -> str:
    return kind if kind in TIME_KINDS else "number"


def _categories(cells: Array) -> Array:
    if cells.dtype.kind in "Mm":  # or nanoseconds would become integers
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    categories = cells.astype(object)
    if cells.dtype.kind == "f":
        categories[np.isnan(cells)] = None
    return categories
