"""Noticing rows that were copied before the split, as by oversampling or a join.

Rows of a few categories repeat by chance, which is harmless. Copies differ from such twins: they
repeat more often than the columns' values explain, and they agree on the target where rows that
are merely similar do not.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcv_theory._leakage.fingerprints import as_cells, fingerprints, without_columns
from skcv_theory._typing import Array, Column, Floats, Ints, Table

_FEWEST_REPEATED = 20  # distinct rows; fewer pass for categories
_FEWEST_OVERSAMPLED = 5  # distinct rows of one class
_FEWEST_FINE_VALUES = 50
_MOST_IDENTIFIERS = 5  # columns of row numbers or time stamps, in which copies may differ
_LEAST_GAIN = 0.02  # in accuracy, from looking up a twin in place of the nearest other row
_SUSPICIOUS, _IMPLAUSIBLE = 5, 1000  # times as many equal pairs as independent columns give
_ABOUT_AS_LARGE = 0.6  # of the largest class
_EXPLAINED = 0.8  # of the repeats
_MOST_ROWS, _MOST_QUERIES, _MOST_COLUMNS = 5000, 500, 256  # in the search for near rows


class Copies(NamedTuple):
    n_rows: int
    differ_in_identifiers: bool  # such as row numbers or time stamps


def find_copies(X: Table, y: Column, is_classification: bool) -> Copies | None:
    """The rows that are copies of others, unless chance explains them."""
    sample = as_cells(X, sampled=True)
    for ignored, n_repeats in _suspect_columns(sample):
        # A large table of few distinct rows shows nothing that its sample does not.
        is_saturated = n_repeats > 0.9 * sample.shape[0] > _MOST_ROWS
        if is_saturated and not _count_copies(sample, ignored, y, is_classification, sampled=True):
            continue
        if n_copies := _count_copies(as_cells(X), ignored, y, is_classification):
            return Copies(n_copies, bool(ignored))
    return None


def _suspect_columns(sample: Table) -> Iterator[tuple[list[int], int]]:
    """Sets of columns without which rows repeat, and how many do. Most tables have none."""
    identifiers = _identifiers(sample)
    if _n_repeats(sample, identifiers) < _FEWEST_OVERSAMPLED:
        return
    fewest = _FEWEST_OVERSAMPLED
    for n_ignored in range(len(identifiers) + 1):
        if (n_repeats := _n_repeats(sample, identifiers[:n_ignored])) >= fewest:
            fewest = 2 * n_repeats
            yield identifiers[:n_ignored], n_repeats


def _identifiers(sample: Table) -> list[int]:
    """The columns with the most distinct values, if most of their values are distinct."""
    n_rows, n_columns = sample.shape
    columns = np.arange(n_columns)
    if sparse.issparse(sample):
        columns, n_filled = np.unique(sample.indices, return_counts=True)
        columns = columns[n_filled > n_rows / 2]
        sample = sample[:, columns].toarray()
    ordered = np.sort(sample, axis=0)
    n_distinct = 1 + np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
    finest = np.argsort(-n_distinct, kind="stable")[: min(_MOST_IDENTIFIERS, n_columns - 1)]
    return columns[finest[n_distinct[finest] > n_rows / 2]].tolist()


def _n_repeats(sample: Table, ignored: list[int]) -> int:
    prints = np.sort(fingerprints(without_columns(sample, ignored)))
    return int(np.count_nonzero(prints[1:] == prints[:-1]))


def _count_copies(
    cells: Table, ignored: list[int], y: Column, is_classification: bool, sampled: bool = False
) -> int:
    """How many rows repeat an earlier one with its target, or 0 if chance explains them."""
    cells = without_columns(cells, ignored)
    y = np.zeros((cells.shape[0], 1)) if y is None else as_cells(y, sampled=sampled)
    inputs, labels = fingerprints(cells), fingerprints(y)
    rows = inputs * np.uint64(3) + labels
    repeats = np.unique(rows, return_counts=True)[1]
    n_copies, n_repeated = len(rows) - len(repeats), np.count_nonzero(repeats > 1)
    repeat_alike = _repeat_alike(repeats)
    if repeat_alike and not ignored:
        return n_copies
    if n_repeated < _FEWEST_OVERSAMPLED or n_copies < _LEAST_GAIN / 2 * len(rows):
        return 0

    # From here on, one random row stands for each of a sample of the distinct inputs.
    rng = np.random.default_rng(0)
    order, starts, sizes = _runs(inputs)
    drawn = rng.permutation(len(starts))[:_MOST_ROWS]
    chosen = order[starts[drawn] + rng.integers(sizes[drawn])]
    sample, weights = cells[chosen], sizes[drawn]
    table = _narrow(sample)

    columns = [_codes(column) for column in np.ascontiguousarray(table.T)]
    log_excess = _log_excess_of_pairs(columns, weights, sizes)
    is_unexplained = n_repeated >= _FEWEST_REPEATED and (
        repeat_alike or log_excess > math.log(_SUSPICIOUS) or _has_fine_column(sample, table)
    )
    is_oversampled = is_classification and _repeat_by_class(rows, labels)
    queries = np.flatnonzero(weights > 1)[:_MOST_QUERIES]
    if not (is_unexplained or is_oversampled) or len(queries) == 0 or len(table) < 2:
        return 0

    weights, own, near = weights[queries], chosen[queries], chosen[_nearest(columns, queries)]
    n_alike = repeats[np.searchsorted(np.unique(rows), rows[own])]
    twins_differ = np.average((weights - n_alike) / (weights - 1), weights=weights)
    gaps = (labels[own] != labels[near]).astype(np.float64)
    twins_agree = twins_differ <= np.average(gaps, weights=weights) / 4
    if not is_classification and y.shape[1] == 1 and not sparse.issparse(y):
        ranks = np.searchsorted(np.sort(y[:, 0]), y[[own, near], 0]) / len(rows)
        gaps = 1.5 * np.abs(ranks[0] - ranks[1])  # a half between random rows, as for coin flips
    proportion = sizes[sizes > 1].sum() / len(rows)
    gain = proportion * (np.average(gaps, weights=weights) - twins_differ)
    does_harm = gain >= _LEAST_GAIN and gaps.sum() >= _FEWEST_OVERSAMPLED
    is_blatant = repeat_alike or (log_excess > math.log(_IMPLAUSIBLE) and proportion > 1 / 4)
    if is_oversampled and does_harm:
        return n_copies
    if not (is_unexplained and twins_agree and (does_harm or is_blatant)):
        return 0
    if not is_classification or repeat_alike or _has_fine_column(sample, table):
        return n_copies
    # Columns that depend on the class go together, which makes equal rows more common.
    return 0 if _classes_explain(table, sizes[drawn], labels[chosen]) else n_copies


def _runs(prints: Array) -> tuple[Ints, Ints, Ints]:
    """An order that brings equal fingerprints together, where each run starts, and its length."""
    order = np.argsort(prints)
    starts = np.flatnonzero(np.append(True, np.diff(prints[order]) > 0))
    return order, starts, np.diff(starts, append=len(prints))


def _repeat_alike(repeats: Ints) -> bool:
    """Whether all counts are multiples of some k, or many are k and hardly any k - 1 or k + 1."""
    if len(repeats) >= _FEWEST_REPEATED and np.gcd.reduce(repeats) > 1:
        return True
    frequencies = np.append(np.bincount(repeats), 0)
    neighbours = frequencies[1:-2] + frequencies[3:]
    return bool((frequencies[2:-1] >= _FEWEST_REPEATED + 4 * neighbours).any())


def _repeat_by_class(rows: Array, labels: Array) -> bool:
    """Whether a row of one class has ten times the odds of repeating as one of the largest."""
    order, starts, repeats = _runs(rows)
    classes = _codes(labels[order[starts]])
    n_distinct, n_repeated = np.bincount(classes), np.bincount(classes, repeats > 1)
    odds = (n_repeated + 1) / (n_distinct - n_repeated + 1)
    # Oversampling makes classes about equally large. Of those, the most varied is the original.
    sizes = np.bincount(classes, repeats)
    largest = np.where(sizes >= _ABOUT_AS_LARGE * sizes.max(), n_distinct, 0).argmax()
    return bool(((n_repeated >= _FEWEST_OVERSAMPLED) & (odds > 10 * odds[largest])).any())


def _classes_explain(distinct: Floats, repeats: Ints, labels: Array) -> bool:
    """Whether rows repeat about as often when each column is shuffled within each class."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.arange(len(distinct)).repeat(repeats))[:_MOST_ROWS]
    by_class = (distinct[rows[labels[rows] == label]] for label in np.unique(labels))
    shuffled = fingerprints(np.concatenate([rng.permuted(part, axis=0) for part in by_class]))
    n_repeats = len(rows) - len(np.unique(rows))
    return len(rows) - len(np.unique(shuffled)) > _EXPLAINED * n_repeats


def _narrow(cells: Table) -> Floats:
    """A dense table of limited width, with missing values as the highest."""
    if sparse.issparse(cells):  # columns are summed, since any few would be nearly empty
        used, columns = np.unique(cells.indices, return_inverse=True)
        entries = (cells.data.astype(np.float64), columns % _MOST_COLUMNS, cells.indptr)
        cells = sparse.csr_array(entries, (cells.shape[0], min(len(used), _MOST_COLUMNS))).toarray()
    cells = cells[:, :: math.ceil(cells.shape[1] / _MOST_COLUMNS) or 1]
    return np.fmin(cells, 1e300, dtype=np.float64).clip(-1e300)


def _codes(column: Array) -> Ints:
    """Each value's place among the distinct ones. Ties make the usual way, an argsort, slow."""
    ordered = np.sort(column)
    return np.searchsorted(ordered[np.append(True, ordered[1:] > ordered[:-1])], column)


def _log_excess_of_pairs(columns: list[Ints], weights: Ints, sizes: Ints) -> float:
    """How many times as often two rows are equal as they would be with independent columns.

    The distinct rows occur `sizes` times. Those of `columns` are a sample, with sizes `weights`.
    """
    variables: list[Array] = []
    are_dummies = False
    for codes in columns:
        if (
            (n_values := codes.max() + 1) == 2
            and are_dummies
            and not variables[-1][codes == 1].any()
        ):
            # Another dummy of the same category.
            variables[-1] = variables[-1] + codes * (variables[-1].max() + 1)
        elif n_values > 1:
            variables.append(codes)
            are_dummies = n_values == 2
    own, in_sample = (float(((each / each.sum()) ** 2).sum()) for each in (sizes, weights))
    proportions = weights / weights.sum()
    agreeing = np.array([(np.bincount(codes, proportions) ** 2).sum() for codes in variables])
    # A row agrees with its own twins, which weigh more in the sample than in the whole table.
    chances = own + (1 - own) * (agreeing - in_sample) / (1 - in_sample)
    return math.log(own - 1 / sizes.sum()) - float(np.log(chances).sum())


def _has_fine_column(sample: Table, table: Floats) -> bool:
    """Whether a column tells most distinct rows apart, with values that lie on no grid."""
    many = max(len(table) / 2, _FEWEST_FINE_VALUES)
    if sparse.issparse(sample) and len(np.unique(sample.indices)) >= max(many, _MOST_COLUMNS):
        return True  # the words of a text, or the dummies of such a column
    steps = np.diff(np.sort(table, axis=0), axis=0)
    for column in steps.T[np.count_nonzero(steps, axis=0) >= many]:
        if np.median(column[column > 0]) > 10 * column[column > 0].min():
            return True
    return False


def _nearest(columns: list[Ints], queries: Ints) -> Ints:
    """For each of some rows, the other row that is nearest in the ranks of its values."""
    ranks = np.empty((len(columns), len(columns[0])), dtype=np.float32)
    for row, codes in zip(ranks, columns, strict=True):
        counts = np.bincount(codes)
        row[:] = ((counts.cumsum() - (counts - 1) / 2) / len(codes))[codes]
    distances = -ranks[:, queries].T @ ranks
    distances += (ranks**2).sum(axis=0) / 2
    distances[np.arange(len(queries)), queries] = np.inf
    return distances.argmin(axis=1)
