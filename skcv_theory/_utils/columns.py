"""The one reader of a user's columns and labels, of any library and type."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from itertools import combinations, count
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Column, Ints

_MOST_LABELS_SHOWN = 10


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA, whose comparisons give NA."""
    unequal = value is None or value != value
    return bool(unequal) if isinstance(unequal, bool | np.bool_) else unequal is value


def are_missing(cells: Array) -> Array:
    """`is_missing` for each entry of a flat array of objects."""
    if set(map(type, cells)) <= {str}:
        return np.zeros(len(cells), dtype=bool)
    return np.fromiter(map(is_missing, cells), bool, len(cells))


def as_array(values: Column) -> Array:
    """The values by position, with none turned into text and every missing one kept missing."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.array(values.tolist(), dtype=object)  # None where it is masked
    array = values.toarray() if issparse(values) else np.asarray(with_nulls(values))
    is_text_from_list = array.dtype.kind in "US" and isinstance(values, list | tuple)
    return np.array(values, dtype=object) if is_text_from_list else array


def with_nulls(values: Column) -> Column:
    """A column or table of polars or Arrow as objects, if NumPy would misread its nulls.

    Arrow fills the nulls of a category with one of its values, and both libraries turn integers
    with a null into floats, in which large ones merge.
    """
    if nw.dependencies.is_polars_dataframe(values) or nw.dependencies.is_pyarrow_table(values):
        columns = [column.to_native() for column in nw.from_native(values).iter_columns()]
        if any(map(_has_nulls, columns)):
            return np.column_stack([as_array(column).astype(object) for column in columns])
    elif _has_nulls(values):
        cells = values.to_pylist() if hasattr(values, "to_pylist") else values.to_list()
        return np.fromiter(cells, dtype=object, count=len(cells))
    return values


def as_typed(values: Column, name: str) -> Array:
    """An array that is all text or all numbers. Of missing values, only a float's NaN passes."""
    array = as_array(values)
    if array.dtype != object or array.ndim == 0:
        return array
    kinds = _checked_types(array, name)
    if len({issubclass(kind, str) for kind in kinds}) > 1:
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"{name} mixes text with other values ({names}). Give it one type.")
    dtype = _number_type(array, kinds)
    return array if dtype is None else array.astype(dtype)


def as_column(values: Column, name: str) -> Array:
    """A copy that is all text or all finite numbers, and flat if it has one column."""
    array = as_typed(values, name).copy()
    if array.ndim == 0 or len(array) == 0:
        raise ValueError(f"{name} must hold one value a row, and at least one row.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} contains NaN or infinity, first in row {row}. Drop such rows.")
    return array.ravel() if array.size == len(array) else array


def for_fitting(values: Column, name: str) -> Column:
    """A column in its own container, for any estimator. Numbers held as objects get a type."""
    if values is None or issparse(values) or (array := as_array(values)).dtype != object:
        return values
    if (dtype := _number_type(array, _checked_types(array, name))) is None:
        return values
    return (values if hasattr(values, "astype") else array).astype(dtype)


def check_aligned(**columns: Any) -> None:
    """Refuse pandas objects whose indexes show that they hold the same rows in other orders."""
    indexes: dict[str, Any] = {}
    for name, value in columns.items():
        if isinstance(value, dict):  # several columns, as in `by`
            indexes |= {f"{name}[{key!r}]": _index_of(column) for key, column in value.items()}
        elif isinstance(value, list | tuple) and value and _index_of(value[0]) is not None:
            indexes |= {f"{name}[{place}]": _index_of(each) for place, each in enumerate(value)}
        else:
            indexes[name] = _index_of(value)
    known = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, ours), (second, theirs) in combinations(known, 2):
        is_comparable = len(ours) == len(theirs) and ours.nlevels == theirs.nlevels
        if not is_comparable or ours.equals(theirs):
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all():
            raise ValueError(
                f"{first} and {second} have the same index in different orders, and rows are "
                f"matched by position. To match them by index, pass {second}.loc[{first}.index]; "
                f"if the positions are right, pass {second}.to_numpy()."
            )


def columns_by_class(table: Any, classes: list[Any]) -> list[int] | None:
    """Where each class's column is, if the table is a frame whose columns bear their names."""
    if not nw.dependencies.is_into_dataframe(table):
        return None
    header, names = list(map(_as_name, nw.from_native(table).columns)), list(map(_as_name, classes))
    is_named = len(set(header)) == len(header) == len(names) and set(header) == set(names)
    return list(map(header.index, names)) if is_named else None


def spelled_alike(labels: Iterable[Any]) -> list[list[str]]:
    """The sets of labels that differ only in case or spaces."""
    spellings = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            spellings["".join(label.casefold().split())].append(label)
    return [alike for alike in spellings.values() if len(alike) > 1]


def check_spelling(labels: list[Any], classes: list[Any], name: str, advice: str = "") -> None:
    """Refuse a blank label, or a second spelling of one, unless it is among the known `classes`."""
    strays = [label for label in labels if isinstance(label, str) and label not in classes]
    if any(not label.strip() for label in strays):
        raise ValueError(
            f"{name} has blank labels, which would count as a class. Drop those rows, or give "
            f"them a label.{advice}"
        )
    for alike in spelled_alike([*classes, *strays]):
        if not set(alike) <= set(classes):
            raise ValueError(
                f"{name} has labels that differ only in case or spaces, {listed(alike)}, which "
                f"would count as different classes. Spell each class in one way.{advice}"
            )


def listed(labels: list[Any]) -> str:
    more = ", ..." if len(labels) > _MOST_LABELS_SHOWN else ""
    return f"[{', '.join(map(repr, labels[:_MOST_LABELS_SHOWN]))}{more}]"


def distinct_values(column: Column) -> tuple[list[Any], Ints]:
    """The distinct values in order, with None last for the missing, and each row's position."""
    if hasattr(column, "factorize"):  # far faster on text, and it knows the order of categories
        codes, found = column.factorize()
        is_ordered = getattr(column.dtype, "ordered", False)
        return _in_order([*found.tolist(), None], codes, found.argsort() if is_ordered else None)
    values = as_array(column).ravel()
    if values.dtype.kind == "i" and 0 <= values.min() <= values.max() <= len(values):
        occurs = np.bincount(values) > 0  # ten times as fast as sorting
        return np.flatnonzero(occurs).tolist(), (occurs.cumsum() - 1)[values]
    if values.dtype.kind in "biufmM":
        distinct, codes = np.unique(values, return_inverse=True)  # NaN and NaT come last, as one
        if values.dtype.kind in "mM":  # nanoseconds would be listed as integers
            distinct = distinct.astype(f"{values.dtype.kind}8[us]")
        return [None if is_missing(value) else value for value in distinct.tolist()], codes
    if values.dtype.kind == "U" and (found := _distinct_text(values)) is not None:
        return _in_order(*found)
    places: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values.tolist()), np.int64, len(values))
    return _in_order(list(places), codes)


def group_codes(groups: Column | None, n_rows: int) -> Ints | None:
    """Each row's group as a number from 0."""
    if groups is None:
        return None
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {np.shape(groups)}; expected ({n_rows},).")
    distinct, codes = distinct_values(groups)
    if distinct[-1] is None or len({isinstance(value, str) for value in distinct}) > 1:
        raise ValueError("groups must be all text or all numbers, with none missing.")
    return codes


def repeated_groups(groups: Column | None, n_rows: int) -> Ints | None:
    """As `group_codes`, but None if each row has its own group: such rows are independent."""
    codes = group_codes(groups, n_rows)
    return None if codes is None or codes.max() + 1 == n_rows else codes


def group_weights(codes: Ints) -> Array:
    """A weight for each row, under which all groups count alike."""
    return 1 / np.bincount(codes)[codes]


def _distinct_text(values: Array) -> tuple[list[str], Ints] | None:
    """By hashes, with no Python string for each row. None if two texts have the same hash."""
    letters = np.ascontiguousarray(values).view(np.uint32).reshape(len(values), -1)
    factors = np.random.default_rng(0).integers(2**32, size=letters.shape[1], dtype=np.uint32)
    hashes = np.einsum("ij,j->i", letters, factors)
    ordered = np.sort(hashes)
    codes = np.searchsorted(ordered[np.append(True, ordered[1:] != ordered[:-1])], hashes)
    examples = np.empty(codes.max() + 1, dtype=np.int64)
    examples[codes] = np.arange(len(values))
    is_right = np.array_equal(letters[examples].take(codes, axis=0), letters)
    return (values[examples].tolist(), codes) if is_right else None


def _in_order(found: list[Any], codes: Ints, order: Any = None) -> tuple[list[Any], Ints]:
    """Sort the values that `codes` point to, and merge the missing ones."""
    if order is None:
        present = [place for place, value in enumerate(found) if not is_missing(value)]
        try:
            order = sorted(present, key=found.__getitem__)
        except TypeError:
            order = sorted(present, key=lambda place: repr(found[place]))
    ranks = np.full(len(found), len(order))
    ranks[order] = np.arange(len(order))
    codes = ranks[codes]
    missing = [None] if codes.max() == len(order) else []
    return [found[place] for place in order] + missing, codes


def _as_name(label: Any) -> Any:
    """A value that is equal for 1, 1.0, True, "1" and "true", as files write one label."""
    text = str(label)
    if text.casefold() in ("true", "false"):
        return int(text.casefold() == "true")
    return Decimal(text) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text) else text


def _index_of(value: Any) -> Any:
    if nw.dependencies.is_pandas_series(value) or nw.dependencies.is_pandas_dataframe(value):
        return value.index
    return None


def _has_nulls(column: Any) -> bool:
    """False unless it is a column of polars or Arrow."""
    if nw.dependencies.is_polars_series(column):
        return column.null_count() > 0
    return hasattr(column, "to_pylist") and getattr(column, "null_count", 0) > 0


def _checked_types(array: Array, name: str) -> set[type]:
    """The types of an array's objects, if none of them is missing."""
    cells = array.ravel()
    kinds = set(map(type, cells))
    if not kinds <= {str} and (missing := np.flatnonzero(are_missing(cells))).size:
        rows = np.unique(missing * len(np.atleast_1d(array)) // len(cells))
        raise ValueError(
            f"Input {name} contains NaN or a missing value ({cells[missing[0]]}) in "
            f"{len(rows):,} of {len(np.atleast_1d(array)):,} rows, first in row {rows[0]}. "
            "Drop such rows."
        )
    return kinds


def _number_type(array: Array, kinds: set[type]) -> Any:
    """NumPy's type for objects that are all booleans, numbers or decimals, and else None."""
    if not all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        return None
    are_whole = all(issubclass(kind, Integral | np.bool_) for kind in kinds)
    return np.array(array.tolist()).dtype if are_whole else np.dtype(np.float64)
