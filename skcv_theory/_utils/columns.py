"""A user's columns, of any library and type, as plain arrays."""

from collections import defaultdict
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Column, Ints
from skcv_theory._utils.rows import is_missing


def as_array(values: Column) -> Array:
    """The values by position, with none turned into text and none unmasked."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.array(values.tolist(), dtype=object)  # None where it is masked
    array = values.toarray() if issparse(values) else np.asarray(values)
    is_text_from_list = array.dtype.kind in "US" and isinstance(values, list | tuple)
    return np.array(values, dtype=object) if is_text_from_list else array


def as_column(values: Column, name: str) -> Array:
    """A copy that is all text or all finite numbers, and flat if it has one column."""
    array = as_array(values)
    if array.ndim == 0 or len(array) == 0:
        raise ValueError(f"{name} must hold one value a row, and at least one row.")
    array = _of_one_type(array, name) if array.dtype == object else array.copy()
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} contains NaN or infinity, first in row {row}. Drop such rows.")
    return array.ravel() if array.size == len(array) else array


def checked_targets(y: Column) -> Array:
    return as_column(y, "y")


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
    return [found[place] for place in order] + [None] * bool(codes.max() == len(order)), codes


def _of_one_type(array: Array, name: str) -> Array:
    cells = array.ravel().tolist()
    kinds = set(map(type, cells))
    if all(issubclass(kind, str) for kind in kinds):
        return array.copy()
    if (first := next((i for i, cell in enumerate(cells) if is_missing(cell)), None)) is not None:
        raise ValueError(
            f"{name} contains NaN or a missing value ({cells[first]}), first in row "
            f"{first * len(array) // array.size}. Drop such rows."
        )
    if any(issubclass(kind, str) for kind in kinds):
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"{name} mixes text with other values ({names}). Give it one type.")
    return np.array(cells, dtype=float if Decimal in kinds else None).reshape(array.shape)
