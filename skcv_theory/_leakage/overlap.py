"""Ways in which the fit has seen the holdout, and what to do about each."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import narwhals as nw
import numpy as np

from skcv_theory._leakage.fingerprints import as_frame, cells_by_name, column_names, fingerprints
from skcv_theory._leakage.seen_rows import overlap_beyond_chance
from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.pipelines import innermost, loaded_classes
from skcv_theory._utils.rows import Rows

_COLUMNS_COMPARED = 20
_FEWEST_ROWS_COMPARED = 20


def why_overlapping(X: Table, X_val: Table, train: Rows, holdout: Rows) -> str | None:
    """A reason if the caller's `X_val` is all or part of the caller's `X`."""
    if X_val is X or _shares_memory(X, X_val) or _is_copied_from(holdout, train):
        return "X_val overlaps X, so the model has seen it. Pass other rows"
    return None


def why_passed_to_fit(estimator: Estimator, train: Rows, holdout: Rows) -> str | None:
    """A reason if a fit parameter, such as a booster's `eval_set`, holds rows of the holdout."""
    advice = "For early stopping use patience= in its place"
    for name, value in train.fit_params.items():
        is_for_validation = "val" in name.rpartition("__")[2]
        for part in _parts(value):
            if _holds_rows_of(part, holdout, is_for_validation):
                return f"The fit parameter {name} holds rows of the holdout. {advice}"
            is_table = len(getattr(part, "shape", ())) == 2
            is_opaque = isinstance(part, loaded_classes("catboost", "Pool"))
            # Behind a Pipeline's steps the rows no longer look like those of X.
            if is_opaque or (is_table and is_for_validation and innermost(estimator)[0]):
                return (
                    f"The fit parameter {name} holds rows that cannot be told apart from the "
                    f"holdout's, so the fit may have seen it. {advice}"
                )
    return None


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
