"""Whether two tables have rows in common, beyond what chance gives."""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import narwhals as nw
import numpy as np
from scipy.special import gammaln, logsumexp

from skcv_theory._leakage.fingerprints import as_frame, cells_by_name, column_names, fingerprints
from skcv_theory._typing import Array, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows

RARE = 1e-4  # the chance of refusing rows that are new
_TILTS = np.geomspace(0.02, 200, 14)[:, np.newaxis]
_COLUMNS_COMPARED = 20
_FEWEST_ROWS_COMPARED = 20


def overlap_beyond_chance(first: Array, second: Array, level: float = RARE) -> bool:
    """Whether two samples of fingerprints have more in common than independent samples do.

    Between independent samples, the repeats of each distinct row fall on either side at random.
    Shared rows show in two ways: too many distinct rows are on both sides, or, in a table of a few
    categories, their counts agree too well. Each gets Chernoff's bound.
    """
    ordered = np.sort(first)
    distinct, totals = np.unique(np.concatenate([first, second]), return_counts=True)
    distinct, totals = distinct[totals > 1], totals[totals > 1]
    counts = np.searchsorted(ordered, distinct, "right") - np.searchsorted(ordered, distinct)
    if not ((counts > 0) & (counts < totals)).any():
        return False
    if totals.max() > 2:  # the sizes of the samples settle one count
        counts, totals = np.delete(counts, totals.argmax()), np.delete(totals, totals.argmax())
    p = len(first) / (len(first) + len(second))

    def unevenness(count: Array, total: Any) -> Array:
        squares = (count - p * total) ** 2 / (total * p * (1 - p))
        return np.array([(count == 0) | (count == total), squares])[:, np.newaxis]

    log_tails = (_TILTS * unevenness(counts, totals).sum(axis=2, keepdims=True))[..., 0]
    for total, n_distinct in zip(*np.unique(totals, return_counts=True), strict=True):
        k = np.arange(total + 1)
        log_ways = gammaln(total + 1) - gammaln(k + 1) - gammaln(total - k + 1)
        log_chances = log_ways + k * math.log(p) + (total - k) * math.log1p(-p)
        log_tails += n_distinct * logsumexp(log_chances - _TILTS * unevenness(k, total), axis=2)
    return bool(log_tails.min() < math.log(level))


def is_taken_from(holdout: Rows, train: Rows) -> bool:
    """Whether the caller's own holdout is all or part of the training rows."""
    is_the_same = holdout.X is train.X or _shares_memory(train.X, holdout.X)
    return is_the_same or _is_copied_from(holdout, train)


def holds_holdout(name: str, value: Any, holdout: Rows) -> bool:
    """Whether a fit parameter, such as a booster's `eval_set`, holds rows of the holdout."""
    return any(_holds_rows_of(part, holdout, _is_for_validation(name)) for part in _parts(value))


def hides_its_rows(name: str, value: Any, has_steps: bool) -> bool:
    """Whether a fit parameter holds rows that cannot be compared with those of X."""
    parts = list(_parts(value))
    is_opaque = any(isinstance(part, loaded_classes("catboost", "Pool")) for part in parts)
    has_table = any(len(getattr(part, "shape", ())) == 2 for part in parts)
    # Behind a Pipeline's steps the rows no longer look like those of X.
    return is_opaque or (has_steps and has_table and _is_for_validation(name))


def _is_for_validation(name: str) -> bool:
    return "val" in name.rpartition("__")[2]


def _is_copied_from(holdout: Rows, train: Rows) -> bool:
    """Whether the holdout is a slice of X, or has more rows in common with it than by chance."""
    if (both := _comparable(holdout.X, train.X)) is None:
        return False
    held, trained = both
    if overlap_beyond_chance(held, trained):
        return True
    starts = np.flatnonzero(trained == held[0])[:_FEWEST_ROWS_COMPARED]
    is_slice = any(np.array_equal(trained[start : start + len(held)], held) for start in starts)
    return is_slice and int(np.count_nonzero(np.diff(held))) >= _FEWEST_ROWS_COMPARED


def _comparable(first: Table, second: Table) -> tuple[Array, Array] | None:
    """Fingerprints of the columns that both tables have, at the precision of the coarser."""
    theirs = set(column_names(second))
    names = [name for name in column_names(first) if name in theirs]
    cells = [cells_by_name(table, names) for table in (first, second)]
    if cells[0].shape[1] != cells[1].shape[1]:
        return None
    precision = np.float32 if _has_float32(first) or _has_float32(second) else np.float64
    return fingerprints(cells[0], precision), fingerprints(cells[1], precision)


def _has_float32(table: Table) -> bool:
    if (frame := as_frame(table)) is not None:
        return nw.Float32 in frame.schema.dtypes()
    return str(getattr(table, "dtype", "")).lower() == "float32"


def _holds_rows_of(part: Any, holdout: Rows, is_for_validation: bool) -> bool:
    shape = getattr(part, "shape", ())
    if isinstance(part, loaded_classes("catboost", "Pool")) or not shape or not shape[0]:
        return False
    if len(shape) == 1:
        is_comparable = is_for_validation and shape[0] == len(holdout) >= _FEWEST_ROWS_COMPARED
        return is_comparable and np.array_equal(fingerprints(part), fingerprints(holdout.y))
    both = _comparable(holdout.X, part)
    return both is not None and bool(np.isin(*both).any())


def _parts(value: Any) -> Iterator[Any]:
    """The tables and columns within a parameter's value."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        yield value
    elif all(np.isscalar(entry) for entry in value) or all(map(_is_row, value)):
        yield np.array(value, dtype=object)
    else:
        for entry in value:
            yield from _parts(entry)


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(
        np.isscalar(cell) or cell is None for cell in value
    )


def _shares_memory(X: Table, X_val: Table) -> bool:
    return any(np.shares_memory(*pair) for pair in product(_buffers(X), _buffers(X_val)))


def _buffers(table: Table) -> list[Array]:
    """An array, or a frame's first few columns, without copying where the library allows."""
    if (frame := as_frame(table)) is not None:
        columns = islice(frame.iter_columns(), _COLUMNS_COMPARED)
        return [column.to_numpy() for column in columns if column.dtype.is_numeric()]
    return [table] if isinstance(table, np.ndarray) else []
