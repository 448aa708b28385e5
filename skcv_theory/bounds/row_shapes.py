"""What a growth count needs to know about rows that are all at hand.

A count is true only if no two values that a model can tell apart are taken for one. So columns are
compared in their own types, since a cast to float would merge large integers and close dates.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from skcv_theory._leakage.fingerprints import as_frame
from skcv_theory._typing import Array, Ints, Table
from skcv_theory._utils.rows import n_rows_of
from skcv_theory.theory.model_classes import ColumnShape, RowShape

_LARGEST_EXACT_FLOAT = 2**53


class _Counts(NamedTuple):
    """Each column's distinct values, whether any is missing, and a code for equal rows."""

    n_values: Ints
    has_missing: Array
    row_codes: Ints


def n_columns(X: Table) -> int:
    return math.prod((X if hasattr(X, "shape") else np.asarray(X, dtype=object)).shape[1:])


def shape_of(X: Table, n_classes: int) -> RowShape:
    """Count the distinct rows of `X`, and the distinct values of each column."""
    n_rows, n_features = n_rows_of(X), n_columns(X)
    n_values, has_missing = np.zeros(n_features, np.int64), np.zeros(n_features, bool)
    points = np.zeros(n_rows, np.int64)
    for positions, counts in _blocks(X):
        n_values[positions], has_missing[positions] = counts.n_values, counts.has_missing
        points = np.unique(points * n_rows + counts.row_codes, return_inverse=True)[1]

    labels = [None] * n_features if (frame := as_frame(X)) is None else frame.columns
    names = [label if isinstance(label, str) else None for label in labels]
    columns = tuple(map(ColumnShape, n_values.tolist(), has_missing.tolist(), names))
    return RowShape(n_rows, int(points.max()) + 1, n_features, max(n_classes, 2), columns)


def _blocks(X: Table) -> Iterator[tuple[list[int] | slice, _Counts]]:
    """The columns of each type together, as a wide table is too slow to read one by one."""
    if sparse.issparse(X):
        yield slice(None), _count_sparse(X)
    elif (frame := as_frame(X)) is not None:
        by_type = defaultdict(list)
        for position, dtype in enumerate(frame.schema.dtypes()):
            by_type[dtype].append(position)
        for dtype, positions in by_type.items():
            block = np.asarray(_safe_indexing(X, positions, axis=1))
            # Integers with missing values arrive as floats.
            yield positions, _count_dense(block if dtype.is_float() else _with_rounded_apart(block))
    else:
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        array = array if isinstance(X, np.ndarray) else _with_rounded_apart(array)
        yield slice(None), _count_dense(array.reshape(len(array), -1))


def _with_rounded_apart(block: Array) -> Array:
    """Floats that may each stand for several integers become values that equal no other."""
    if block.dtype.kind == "f" and (rounded := np.abs(block) >= _LARGEST_EXACT_FLOAT).any():
        block = block.astype(object)
        block[rounded] = [object() for _ in range(rounded.sum())]
    return block


def _count_dense(block: Array) -> _Counts:
    if block.dtype.kind not in "biufmM":
        return _count_objects(block)
    ordered = np.sort(block, axis=0)  # NaN and NaT come last
    is_new = ordered == ordered
    has_missing = ~is_new[-1]
    is_new[1:] &= ordered[1:] != ordered[:-1]
    if block.dtype.kind == "f":  # one spelling each of NaN and of zero
        block = np.where(np.isnan(block), np.nan, block + 0.0)
    return _Counts(is_new.sum(axis=0), has_missing, _codes(map(np.ndarray.tobytes, block)))


def _count_sparse(X: Table) -> _Counts:
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    n_rows, n_features = X.shape
    order = np.lexsort((X.data, X.indices))
    columns, values = X.indices[order], X.data[order]
    is_new = values == values
    has_missing = np.bincount(columns[~is_new], minlength=n_features) > 0
    is_new[1:] &= (values[1:] != values[:-1]) | (columns[1:] != columns[:-1])
    has_zero = np.bincount(columns, minlength=n_features) < n_rows
    rows = ((X.indices[a:b].tobytes(), X.data[a:b].tobytes()) for a, b in pairwise(X.indptr))
    n_values = np.bincount(columns[is_new], minlength=n_features) + has_zero
    return _Counts(n_values, has_missing, _codes(rows))


def _count_objects(block: Array) -> _Counts:
    keys = [list(map(_key, column)) for column in block.T.tolist()]
    distinct = [set(column) for column in keys]
    n_values = [sum(value is not None for _, value in column) for column in distinct]
    # Whatever is not a number may be read as missing, like the text "nan".
    has_missing = [any(kind is not Number for kind, _ in column) for column in distinct]
    return _Counts(np.array(n_values), np.array(has_missing), _codes(zip(*keys, strict=True)))


def _key(value: Any) -> tuple[type | None, Hashable]:
    """Equal for values that no model tells apart. A missing one's second entry is None."""
    try:
        hash(value)
    except TypeError:
        return None, object()
    if value is None or not isinstance(same := value == value, bool | np.bool_) or not same:
        return type(value), None  # pandas' NA answers a comparison with NA
    return Number if isinstance(value, Number | np.bool_) else type(value), value


def _codes(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
