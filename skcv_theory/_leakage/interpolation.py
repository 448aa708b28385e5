"""Noticing rows that SMOTE or its like made on the line between two rows of their class.

Measured rows are all but never exactly in line with two others, unless their values lie on a grid.
There the steps along the line have a simple ratio, which SMOTE's random steps do not. Columns that
were computed from each other give lines too, but the rows of other classes lie on those as well.
"""

from itertools import cycle

import numpy as np
from scipy import sparse

from skcv_theory._leakage.fingerprints import as_cells, as_sliceable, fingerprints
from skcv_theory._typing import Array, Column, Floats, Ints, Table
from skcv_theory._utils.columns import distinct_values

_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 24
_COLUMNS_LOOKED_AT = 512  # of an array, whose type does not tell which have fractions
_ROWS_LOOKED_AT = 200  # of a class, for the same purpose
_FEWEST_ROWS, _MOST_ROWS = 10, 1200  # of a class
_N_QUERIES = 100  # rows of a class for which a line is sought
_PAIRS_A_QUERY = 3
_LEAST_PROPORTION, _FEWEST_IN_LINE = 0.03, 4  # of the queries
_LEAST_CONTRAST = 3  # times the proportion of the other classes' rows that lie on a class's lines
_DENOMINATORS = np.arange(1, 201)  # of the ratios that a grid explains
_LARGEST, _FAR = 1e100, 1e6  # a value, and a distance in spreads; squares of more could overflow
_SAME_COLUMN = 0.999  # a correlation from which a column only restates another


def interpolated_proportion(X: Table, y: Column) -> float:
    """The proportion of a class's rows in line with two others, or 0 if no class has many."""
    table = _narrow(as_sliceable(X))
    if table.shape[1] < _FEWEST_COLUMNS:
        return 0.0
    codes = distinct_values(y)[1]
    sizes = np.bincount(codes)
    for code in np.flatnonzero(sizes >= _FEWEST_ROWS):
        rows = np.flatnonzero(codes == code)
        columns = _columns_with_fractions(as_cells(table[_spread(rows, _ROWS_LOOKED_AT)]))
        if not columns or len(points := _points(table, rows, columns)) < _FEWEST_ROWS:
            continue
        is_in_line = _are_in_line(points[:_N_QUERIES], points)
        if is_in_line.sum() < _FEWEST_IN_LINE or is_in_line.mean() <= _LEAST_PROPORTION:
            continue
        others = _points(table, _spread(np.flatnonzero(codes != code), _N_QUERIES), columns)
        proportion = is_in_line.mean()
        if len(others) == 0 or _are_in_line(others, points).mean() < proportion / _LEAST_CONTRAST:
            return float(proportion)
    return 0.0


def _narrow(table: Table) -> Table:
    """A dense table of limited width."""
    if sparse.issparse(table):
        # Any few columns would be nearly empty, and sums of columns keep lines straight.
        entries = table.data, table.indices % _MOST_COLUMNS, table.indptr
        return sparse.csr_array(entries, (table.shape[0], _MOST_COLUMNS)).toarray()
    if isinstance(table, np.ndarray):
        return table[:, :_COLUMNS_LOOKED_AT]
    floats = [place for place, dtype in enumerate(table.schema.dtypes()) if dtype.is_float()]
    return table[:, floats[: 2 * _MOST_COLUMNS]]


def _spread(rows: Ints, n_most: int) -> Ints:
    return rows[:: len(rows) // n_most + 1]


def _points(table: Table, rows: Ints, columns: list[int]) -> Floats:
    """The distinct ones among some rows, or among a part of them that lie close together."""
    if len(rows) == 0:
        return np.empty((0, len(columns)))
    # A random sample would tear the lines apart. A corner of the class keeps most of them.
    for column in cycle(columns):
        if len(rows) <= _MOST_ROWS:
            break
        values = as_cells(table[:, column : column + 1][rows]).ravel()
        n_kept = max(len(rows) // 4, _MOST_ROWS)
        rows = rows[np.argpartition(values, n_kept)[:n_kept]]
    points = as_cells(table[rows][:, columns]).astype(np.float64)
    points = points[(np.abs(points) < _LARGEST).all(axis=1)]
    return points[np.unique(fingerprints(points), return_index=True)[1]]


def _columns_with_fractions(sample: Array) -> list[int]:
    """Whole numbers are left out: they are codes, or were rounded back after the interpolation."""
    sample = sample.astype(np.float64)
    is_usable = (np.abs(sample) < _LARGEST).all(axis=0) & (sample != np.floor(sample)).any(axis=0)
    usable = np.flatnonzero(is_usable & (sample != sample[0]).any(axis=0))[:_MOST_COLUMNS]
    if len(usable) < _FEWEST_COLUMNS:
        return []
    # One quantity in several units would put all the rows on one line.
    centred = sample[:, usable] - sample[:, usable].mean(axis=0)
    correlations = np.corrcoef(centred / np.abs(centred).max(axis=0), rowvar=False)
    return usable[~np.triu(np.abs(correlations) > _SAME_COLUMN, 1).any(axis=0)].tolist()


def _are_in_line(queries: Floats, points: Floats) -> Array:
    """For each query, whether two other points lie on one line with it."""
    with np.errstate(over="ignore"):
        is_single_precision = (points == points.astype(np.float32)).all(axis=0)
    spreads = np.ptp(points, axis=0)
    rounding = np.where(is_single_precision, 5e-7, 1e-13) * np.abs(points).max(axis=0)
    is_varied = spreads > rounding
    origin, spreads = points[0, is_varied], spreads[is_varied]
    rounding, points = rounding[is_varied] / spreads, (points[:, is_varied] - origin) / spreads
    queries = (queries[:, is_varied] - origin).clip(-_FAR * spreads, _FAR * spreads) / spreads
    if points.shape[1] < _FEWEST_COLUMNS:
        return np.zeros(1, dtype=bool)

    first, second = _pairs_in_one_direction(queries, points)
    steps = np.stack([points[first], points[second]]) - queries[:, np.newaxis]
    lengths = (steps**2).sum(axis=-1, keepdims=True)
    short, long = np.where(lengths[0] < lengths[1], steps, steps[::-1])
    ratios = (short * long).sum(axis=-1, keepdims=True) / lengths.max(axis=0).clip(1e-300)
    is_straight = (np.abs(short - ratios * long) <= rounding + rounding.mean()).all(axis=-1)

    # Over steps this long, a curve would stray from the line by more than the rounding.
    shortest = np.minimum(np.abs(short), np.abs(long - short))
    is_telling = (shortest > 10 * np.sqrt(rounding)).sum(axis=-1) >= _FEWEST_COLUMNS

    blur = rounding.max() / np.abs(long).max(axis=-1, keepdims=True).clip(1e-300)
    multiples = ratios * _DENOMINATORS
    is_simple = (np.abs(multiples - multiples.round()) <= blur * _DENOMINATORS).any(axis=-1)
    return (is_straight & is_telling & ~is_simple).any(axis=1)


def _pairs_in_one_direction(queries: Floats, points: Floats) -> tuple[Ints, Ints]:
    """For each query, the pairs of other points that it sees most nearly in line.

    Points in line stay so in any projection on a plane, where one sort by slope finds them.
    """
    plane = np.random.default_rng(0).normal(size=(2, points.shape[1]))
    # Sums, since a product of matrices may round a query otherwise than the point that it equals.
    runs, rises = (
        (points * axis).sum(axis=1) - (queries * axis).sum(axis=1, keepdims=True) for axis in plane
    )
    with np.errstate(invalid="ignore"):
        slopes = rises / np.copysign(np.abs(rises) + np.abs(runs), runs)
    slopes = np.fmin(slopes, 2)  # the point itself goes last; as NaN it would slow the sort
    order = np.argsort(slopes, axis=1)[:, :-1]
    gaps = np.diff(np.take_along_axis(slopes, order, axis=1), axis=1)
    places = np.argpartition(gaps, _PAIRS_A_QUERY, axis=1)[:, :_PAIRS_A_QUERY]
    return np.take_along_axis(order, places, axis=1), np.take_along_axis(order, places + 1, axis=1)
