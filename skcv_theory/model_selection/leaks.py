"""Ways in which the fit has seen the holdout, and what to do about each."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.fingerprints import comparable_fingerprints, fingerprints
from skcv_theory._utils.pipelines import innermost, loaded_classes
from skcv_theory._utils.rows import Rows, take_rows
from skcv_theory.theory._series import log_hypergeometric_cdf

_COLUMNS_COMPARED = 20
_FEWEST_ROWS_COMPARED = 20
_LOG_RARE = math.log(1e-5)
_LOG_IMPLAUSIBLE = math.log(1e-9)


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


def why_not_exchangeable(train: Rows, holdout: Rows) -> str | None:
    """A reason if the last rows' labels could hardly come from rows in random order."""
    held_labels = np.ravel(holdout.y)
    y = np.concatenate([np.ravel(train.y), held_labels])
    n, n_held = len(y), len(held_labels)
    for label, n_in_all in zip(*np.unique(y, return_counts=True), strict=True):
        held, total = int(np.count_nonzero(held_labels == label)), int(n_in_all)
        too_few = log_hypergeometric_cdf(held, n, total, n_held)
        too_many = log_hypergeometric_cdf(n_held - held, n, n - total, n_held)
        if min(too_few, too_many) < _LOG_IMPLAUSIBLE:
            return (
                f"The rows are not in random order: class {label} has {held} of the last {n_held} "
                f"rows, and {total} of all {n}. No bound covers later rows of a time series, "
                "however they are split. estimate_interval(block_length=...) gives an estimate."
            )
    return None


def _is_copied_from(holdout: Rows, train: Rows) -> bool:
    """Whether the holdout is a slice of X, or has twins there far more often than X's own rows."""
    held, trained = comparable_fingerprints(holdout.X, train.X)
    distinct, counts = np.unique(trained, return_counts=True)
    is_shared = np.isin(np.unique(held), distinct)
    n_held, n_new = len(is_shared), int(np.count_nonzero(~is_shared))
    n_single = int(np.count_nonzero(counts == 1))
    if log_hypergeometric_cdf(n_new, len(trained) + n_held, n_single + n_new, n_held) < _LOG_RARE:
        return True
    starts = np.flatnonzero(trained == held[0])[:_FEWEST_ROWS_COMPARED]
    is_slice = any(np.array_equal(trained[start : start + len(held)], held) for start in starts)
    return is_slice and len(held) >= _FEWEST_ROWS_COMPARED and n_held > 1


def _holds_rows_of(part: Any, holdout: Rows, is_for_validation: bool) -> bool:
    shape = getattr(part, "shape", ())
    if isinstance(part, loaded_classes("catboost", "Pool")) or not shape or not shape[0]:
        return False
    if len(shape) == 1:
        is_comparable = is_for_validation and shape[0] == len(holdout) >= _FEWEST_ROWS_COMPARED
        return is_comparable and np.array_equal(fingerprints(part), fingerprints(holdout.y))
    if shape[1:] != np.shape(take_rows(holdout.X, np.arange(1)))[1:]:
        return False
    held, passed = comparable_fingerprints(holdout.X, part)
    return bool(np.isin(held, passed).any())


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
    if hasattr(table, "columns"):
        columns = range(min(table.shape[1], _COLUMNS_COMPARED))
        return [np.asarray(_safe_indexing(table, index, axis=1)) for index in columns]
    return [table] if isinstance(table, np.ndarray) else []
