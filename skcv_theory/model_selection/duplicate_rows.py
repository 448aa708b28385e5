"""Noticing rows that were copied before the split, as by oversampling.

Rows of a few categories repeat by chance, which is harmless. So a repeat counts only where the
table shows one of three signs that independent draws hardly ever leave.
"""

import math

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Column, Ints, Table
from skcv_theory._utils.failures import warn
from skcv_theory._utils.fingerprints import as_cells, fingerprints
from skcv_theory._utils.rows import Rows, single_output, take_rows

_FEWEST_REPEATED = 10  # distinct rows
_ROWS_SCREENED = 30  # times the root of the rows: if a tenth has a copy, about 45 pairs show
_LEAST_SHARE = 0.15  # of the holdout, where fine values are the only sign
_MOST_CELLS = 10**7


def warn_of_copies(train: Rows, holdout: Rows, is_classification: bool) -> None:
    if not _has_repeats(train, holdout):
        return
    trained, held = _prints(train), _prints(holdout)
    n_copies = int(np.isin(held, trained).sum())
    prints = np.concatenate([trained, held])
    _, firsts, repeats = np.unique(prints, return_index=True, return_counts=True)
    if n_copies < _FEWEST_REPEATED / 2 or np.count_nonzero(repeats > 1) < _FEWEST_REPEATED:
        return
    classes = np.zeros(len(repeats), dtype=np.int64)
    if is_classification:
        labels = fingerprints(np.concatenate([np.ravel(train.y), np.ravel(holdout.y)])[firsts])
        classes = np.unique(labels, return_inverse=True)[1]
    if (
        _repeat_alike(repeats)
        or _repeat_by_class(repeats, classes)
        or (n_copies >= _LEAST_SHARE * len(held) and _is_too_fine_to_repeat(train))
    ):
        warn(
            f"{n_copies:,} of the {len(held):,} holdout rows are copies of training rows, more "
            "than chance explains. If rows were oversampled or repeated, the scores are optimistic "
            "and any bound is false. Put the sampler in a Pipeline inside the selector, drop the "
            "copies, or pass groups= so that copies stay on one side."
        )


def _is_too_fine_to_repeat(rows: Rows) -> bool:
    """Whether independent columns with these values would almost never give two equal rows."""
    firsts = np.unique(fingerprints(rows.X), return_index=True)[1]
    X = take_rows(rows.X, firsts[: max(_MOST_CELLS // _width(rows), 2)])
    log_chance = math.log(len(rows))
    for column in (X.toarray() if issparse(X) else as_cells(X)).T:
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) > 2:  # the dummy columns of a category are far from independent
            log_chance += math.log(((counts / len(column)) ** 2).sum())
    return log_chance < math.log(1e-3)


def _width(rows: Rows) -> int:
    return max(math.prod(getattr(rows.X, "shape", (1,))[1:]), 1)


def _has_repeats(train: Rows, holdout: Rows) -> bool:
    """A quick look at a sample, which spares most tables a pass over all their rows."""
    size, rng = int(_ROWS_SCREENED * math.sqrt(len(train))), np.random.default_rng(0)
    samples = []
    for rows in (train, holdout):
        drawn = np.sort(rng.integers(len(rows), size=size))
        distinct = drawn[np.diff(drawn, prepend=-1) > 0]
        samples.append(rows.X if len(rows) <= size else take_rows(rows.X, distinct))
    prints = np.sort(np.concatenate([fingerprints(sample) for sample in samples]))
    return int(np.count_nonzero(prints[1:] == prints[:-1])) >= _FEWEST_REPEATED


def _prints(rows: Rows) -> Array:
    y = single_output(rows.y)
    return fingerprints(rows.X) * np.uint64(3) + fingerprints(rows.y if y is None else y)


def _repeat_alike(repeats: Ints) -> bool:
    """Whether many rows occur exactly k times, and hardly any k - 1 or k + 1 times."""
    frequencies = np.append(np.bincount(repeats), 0)
    neighbours = frequencies[1:-2] + frequencies[3:]
    return bool((frequencies[2:-1] >= 2 * _FEWEST_REPEATED + 4 * neighbours).any())


def _repeat_by_class(repeats: Ints, classes: Ints) -> bool:
    """Whether one class's rows repeat ten times as often as those of the largest class."""
    n_distinct, n_repeated = np.bincount(classes), np.bincount(classes, repeats > 1)
    usual = ((n_repeated + 1) / n_distinct)[n_distinct.argmax()]
    return bool(
        ((n_repeated >= _FEWEST_REPEATED / 2) & (n_repeated > 10 * usual * n_distinct)).any()
    )


def why_not_independent(X: Table, y: Column, is_classification: bool) -> str | None:
    """A reason, with the way out, if rows repeat more often than independent rows would."""
    rows = Rows(X, y)
    prints = fingerprints(X) if y is None else _prints(rows)
    repeats = np.unique(prints, return_counts=True)[1]
    if np.count_nonzero(repeats > 1) < _FEWEST_REPEATED:
        return None
    if not (_repeat_alike(repeats) or _is_too_fine_to_repeat(rows)):
        return None
    return (
        f"{len(prints) - len(repeats):,} of the {len(prints):,} rows are copies of other rows, "
        "more than chance explains. Pass groups= with one group for a row and its copies. "
        "Groups that are all distinct declare that the rows are independent."
    )
