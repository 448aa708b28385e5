"""The conditions that a raw column offers. Each is a range of the column's bins."""

import math
from collections import Counter
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._targets import sums_by
from skcv_theory.export.rules import Condition, Operator
from skcv_theory.export.tables import TableColumn
from skcv_theory.export.tracing import MOST_CATEGORIES
from skcv_theory.export.values import TIME_KINDS, Kind, natural

MIN_ROWS = 10
_FEWEST_IN_SPIKE = 5
_TIME_UNITS = (86_400 * 10**6, 3_600 * 10**6, 60 * 10**6, 10**6, 10**3, 1)  # in microseconds


class Granularity(NamedTuple):
    """How finely the conditions may divide the rows."""

    max_thresholds: int
    min_rows: int | None  # on each side of a condition; None for the default

    def fewest_rows(self, n_rows: int, *, names_a_value: bool) -> int:
        """A small table needs fewer, but more for a category, which may identify a person."""
        proportion = math.ceil(n_rows / 10) if names_a_value else n_rows // 40
        return self.min_rows or max(min(MIN_ROWS, proportion), 1)


class Offer(NamedTuple):
    """A condition that holds in the bins from `low` up to, but not including, `high`."""

    low: int
    high: int
    trend: int  # +1 if it holds for the larger values, -1 for the smaller, 0 for neither
    operator: Operator
    value: Any = None  # for a threshold, the neighbouring values that it divides

    def condition(self, column: TableColumn) -> Condition:
        if self.operator not in ("<=", ">"):
            return Condition(column.name, self.operator, self.value)
        below, above = self.value
        if _were_computed_in_float32(below, above):
            # SQL repeats a scaler's arithmetic in float64, which moves a value that is on the cut.
            margin = (above - below) / 16
            below, above = below + margin, above - margin
        threshold = roundest_between(below, above, column.kind)
        return Condition(column.name, self.operator, natural(threshold, column.kind))


def offers_of(
    column: TableColumn, weights: Ints, copies: Ints, granularity: Granularity
) -> tuple[Array, list[Offer]]:
    """Each row's bin, and the conditions. Each holds for enough rows, and fails for enough.

    `copies` is the number of rows that each row stands for.
    """
    if column.kind == "category":
        fewest = granularity.fewest_rows(len(weights), names_a_value=True)
        return _category_offers(column, weights, fewest)
    order = np.argsort(column.values)  # missing values come last
    values = column.values[order]
    n_present = int(np.searchsorted(values, np.nan))
    present, rows_before = order[:n_present], np.append(0, copies[order].cumsum())
    fewest = granularity.fewest_rows(int(rows_before[-1]), names_a_value=False)
    cuts = _cuts(
        values[:n_present],
        weights[present],
        rows_before[: n_present + 1],
        granularity.max_thresholds,
        fewest,
    )
    has_missing = 0 < n_present < len(values)
    n_bins = len(cuts) + 1

    bins = np.empty(len(values), dtype=np.uint16)
    edges = np.array([0, *cuts, n_present, len(values)])
    bins[order] = np.repeat(np.arange(n_bins + 1), edges[1:] - edges[:-1])
    offers = []
    neighbours = zip(values[cuts - 1].tolist(), values[cuts].tolist(), strict=True)
    for edge, pair in enumerate(neighbours, start=1):
        if column.kind == "boolean":
            offers += [Offer(1, 2, +1, "is", True)] + (
                [Offer(0, 1, -1, "is", False)] if has_missing else []
            )
        else:
            offers.append(Offer(0, edge, -1, "<=", pair))
            if has_missing:  # otherwise negative points for the last condition do the same
                offers.append(Offer(edge, n_bins, +1, ">", pair))
    if fewest <= rows_before[n_present] <= rows_before[-1] - fewest:
        offers.append(Offer(n_bins, n_bins + 1, 0, "is missing"))
    return bins, offers


def roundest_between(low: float, high: float, kind: Kind) -> float:
    """The shortest decimal, or the roundest time, from `low` up to but not including `high`."""
    rounded = _times_from(low) if kind in TIME_KINDS else _decimals_from(low)
    with np.errstate(over="ignore"):
        # In float32, 0.2 is a little above 0.2, yet nobody would read it as failing "<= 0.2".
        return next((t for t in rounded if t < high and float(np.float32(t)) != high), low)


def _were_computed_in_float32(*values: float) -> bool:
    """Whether all of them fit that type, and one has more digits than a person would write."""
    with np.errstate(over="ignore"):
        fit = all(float(np.float32(value)) == value for value in values)
    return fit and any(value % 1 and float(f"{value:.9g}") != value for value in values)


def _times_from(low: float) -> Iterator[float]:
    """`low` rounded up, to ever finer units."""
    return (float(-(-int(low) // unit) * unit) for unit in _TIME_UNITS)


def _decimals_from(low: float) -> Iterator[float]:
    """`low` rounded up, to ever finer places."""
    written, upwards = Decimal(repr(low)), Context(20, ROUND_CEILING)  # not the user's precision
    for place in range(written.adjusted() + 1, written.adjusted() - 17, -1):
        yield float(upwards.quantize(written, Decimal(f"1e{place}"))) + 0.0


def _cuts(
    values: Floats, weights: Ints, rows_before: Ints, max_thresholds: int, fewest: int
) -> Ints:
    """The places in sorted `values` of the first value above each threshold."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    rows_below = rows_before[starts]
    allowed = starts[(fewest <= rows_below) & (rows_below <= rows_before[-1] - fewest)]
    if len(starts) <= max_thresholds + 1 or not len(allowed):
        return allowed
    spikes = _spikes(np.diff(rows_below, append=rows_before[-1]), max_thresholds)
    around = np.append(starts, len(values))[np.append(spikes, spikes + 1)]
    quantiles = _quantile_cuts(starts[1:], weights, max_thresholds)
    return np.union1d(quantiles.clip(allowed[0], allowed[-1]), np.intersect1d(around, allowed))


def _quantile_cuts(cuts: Ints, weights: Ints, n_quantiles: int) -> Ints:
    """Those of all possible `cuts` that come just above each quantile.

    These are numpy's "lower" quantiles of the values repeated by their weights in lowest terms.
    """
    at_most = weights.cumsum()[np.append(cuts, len(weights)) - 1]
    at_most //= np.gcd.reduce(at_most)
    last, n_parts = int(at_most[-1]) - 1, n_quantiles + 1
    ranks = [last * part // n_parts for part in range(1, n_parts)]
    # A quantile that is the largest value divides the rows just below it.
    return cuts[np.searchsorted(at_most[:-2], ranks, side="right")]


def _spikes(counts: Ints, most: int) -> Ints:
    """The distinct values that many rows hold, such as a code for "unknown", given their counts.

    An inner value needs 2% of the rows and twice the median count. The two outer ones need 1%.
    """
    needed = np.full(len(counts), max(counts.sum() / 50, 2 * np.median(counts)))
    needed[[0, -1]] = counts.sum() / 100
    spikes = np.flatnonzero(counts >= np.maximum(needed, _FEWEST_IN_SPIKE))
    is_outer = (spikes == 0) | (spikes == len(counts) - 1)
    return spikes[np.lexsort((-counts[spikes], ~is_outer))[: most + 2]]


def _category_offers(column: TableColumn, weights: Ints, fewest: int) -> tuple[Array, list[Offer]]:
    try:
        counts = Counter(column.values)
    except TypeError as error:
        raise TypeError(
            f"Cannot use column {column.name!r} ({error}): each cell of that argument must be a "
            "string, a number, a boolean or a date."
        ) from error
    categories = sorted(
        counts.keys() - {None}, key=lambda value: (str(value), type(value).__name__)
    )
    if len(categories) > MOST_CATEGORIES:
        raise ValueError(
            f"Column {column.name!r} has {len(categories):,} different values, and the limit is "
            f"{MOST_CATEGORIES:,} conditions for a column of text or categories. Drop it if it is "
            "an identifier, convert it if it holds numbers or dates, or else group its values."
        )
    most = len(column.values) - fewest
    named = [category for category in [*categories, None] if fewest <= counts[category] <= most]
    # All others share the last bin, which no condition names.
    places = dict.fromkeys(counts, len(named)) | {c: place for place, c in enumerate(named)}
    bins = np.fromiter(map(places.__getitem__, column.values), np.uint16, len(column.values))
    offers = [
        Offer(place, place + 1, 0, "is missing" if category is None else "is", category)
        for place, category in enumerate(named)
    ]
    if len(offers) == len(counts) == 2:  # name the rarer, so that a new category is like most rows
        first, second = sums_by(bins, weights, 2)
        return bins, [offers[int(None in counts or second <= first)]]
    return bins, offers
