"""From a raw table to fitted cards, each with its threshold and its rates."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.isotonic import isotonic_regression

from skcv_theory._typing import Array, Floats, Ints, Table
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._scorecards.conditions import (
    MIN_ROWS,
    Granularity,
    Offer,
    Problem,
    merge_rows,
    offers_of,
)
from skcv_theory.classifiers._scorecards.search import CardOptions, fit_levels
from skcv_theory.classifiers._targets import EncodedTargets, sums_by
from skcv_theory.classifiers.rule_path import FittedRule
from skcv_theory.export.tables import TableColumn, column_name, read_column

MOST_CONDITIONS = 20_000  # to choose from, over all columns
MOST_SPARSE_CELLS = 2 * 10**8  # the solver stores the zeros too
_SLOPE_WEIGHT = 0.001


def fit_cards(
    table: Table,
    targets: EncodedTargets,
    limits: Constraints,
    granularity: Granularity,
    settings: CardOptions,
    *,
    max_conditions: int,
    max_points: int,
) -> dict[int, FittedRule]:
    """The card of each size from `limits.smallest_size` on, until no larger one can do better."""
    problem, offers = _problem(table, targets, limits, granularity, max_points)
    levels = fit_levels(problem, max_conditions, settings)

    # The errors are counted on the raw values, by the conditions as they are printed.
    used = sorted({index for level in levels for index in level.card.conditions})
    positions = {index: int(problem.column[index]) for index in used}
    columns = {position: read_column(table, position) for position in set(positions.values())}
    features = {position: asdict(column.feature()) for position, column in columns.items()}
    conditions = {index: offers[index].condition(columns[positions[index]]) for index in used}
    holds = {index: conditions[index].holds(columns[positions[index]].values) for index in used}
    cards = {}
    for size, ((indices, points, _), is_optimal) in enumerate(levels, start=limits.smallest_size):
        totals = add_points([holds[index] for index in indices], points, table.shape[0])
        cards[size] = {
            "features": [features[positions[index]] for index in indices],
            "conditions": [conditions[index] for index in indices],
            "points": points,
            "is_optimal": is_optimal,
            **_tally(totals, targets),
        }
    return cards


def add_points(holds: Sequence[Array], points: Sequence[int] | Ints, n_rows: int) -> Ints:
    """Each row's total, given where each condition holds."""
    totals = np.zeros(n_rows, dtype=np.int64)
    for where, amount in zip(holds, points, strict=True):
        totals += amount * where
    return totals


def _tally(totals: Ints, targets: EncodedTargets) -> dict[str, Any]:
    """The threshold, which follows the class weights, and the rates, which do not."""
    is_positive, sample_weights = targets.codes == 1, targets.sample_weights
    threshold, error_rate = best_threshold(*weights_by_total(totals, is_positive, targets.weights))
    seen, real = weights_by_total(totals, is_positive, sample_weights)
    counts, weighted_rates = real, None
    if sample_weights is not None:
        _, counts = weights_by_total(totals, is_positive, np.sign(sample_weights))
        weighted_rates = real[:, 1] / real.sum(axis=1)
    return {
        "threshold": threshold,
        "error_rate": error_rate,
        "totals": seen,
        "counts": counts,
        "rates": pooled_rates(real),
        "weighted_rates": weighted_rates,
    }


def _problem(
    table: Table,
    targets: EncodedTargets,
    limits: Constraints,
    granularity: Granularity,
    max_points: int,
) -> tuple[Problem, list[Offer]]:
    if issparse(table) and table.shape[0] * table.shape[1] > MOST_SPARSE_CELLS:
        raise ValueError(
            f"X has {table.shape[0]:,} x {table.shape[1]:,} cells, and the limit for a sparse "
            f"matrix is {MOST_SPARSE_CELLS:,}, as its zeros are stored too. Use fewer columns."
        )
    weights = np.ones(table.shape[0], np.int64) if targets.weights is None else targets.weights
    rows = slice(None) if weights.all() else np.flatnonzero(weights)
    weights, is_positive = weights[rows], targets.codes[rows] == 1
    copies = _copies(weights, is_positive)
    bins = np.empty((table.shape[1], len(weights)), dtype=np.uint16)
    offers: list[Offer] = []
    counts: list[int] = []
    for position in range(table.shape[1]):
        column = read_column(table, position)
        column = column._replace(values=column.values[rows])
        bins[position], own = offers_of(column, weights, copies, granularity)
        _check_limits(column, own, limits)
        offers += own
        counts.append(len(own))
        if len(offers) > MOST_CONDITIONS:
            raise ValueError(
                f"The first {len(counts):,} columns give {len(offers):,} conditions, and the limit "
                f"is {MOST_CONDITIONS:,}. Column {column_name(table, int(np.argmax(counts)))!r} "
                f"gives the most, {max(counts):,}. Drop columns, or lower max_thresholds."
            )
    of_column = np.repeat(np.arange(len(counts)), counts)
    problem = Problem(
        *merge_rows(bins, is_positive, weights),
        column=of_column,
        low=np.array([offer.low for offer in offers], dtype=np.uint16),
        high=np.array([offer.high for offer in offers], dtype=np.uint16),
        direction=np.array([offer.trend for offer in offers], np.int64) * limits.signs[of_column],
        included=limits.include,
        max_points=max_points,
    )
    return problem, offers


def _copies(weights: Ints, is_positive: Array) -> Ints:
    """How many rows each row stands for. Only small whole weights within a class mean repeats."""
    units = [np.gcd.reduce(weights[is_positive == side]) for side in (False, True)]
    copies = weights // np.where(is_positive, units[1], units[0])
    return copies if copies.max() < MIN_ROWS else np.ones_like(weights)


def _check_limits(column: TableColumn, offers: list[Offer], limits: Constraints) -> None:
    if limits.signs[column.position] and column.kind == "category":
        raise ValueError(
            f"signs gives a sign to column {column.name!r}, which holds text or categories, so no "
            "value is larger than another. Convert it to numbers, or leave it out of signs."
        )
    if column.position in limits.include and not offers:
        raise ValueError(
            f"include lists column {column.name!r}, which is the same in all training rows, or "
            "differs in too few for any condition. Leave it out, or lower min_samples_condition."
        )


def weights_by_total(totals: Ints, is_positive: Array, weights: Ints | None) -> tuple[Ints, Ints]:
    """The totals that rows of any weight have, rising, and the two classes' weights at each."""
    lowest = int(totals.min())
    n_totals = int(totals.max()) - lowest + 1
    by_class = sums_by(2 * (totals - lowest) + is_positive, weights, 2 * n_totals).reshape(-1, 2)
    seen = np.flatnonzero(by_class.any(axis=1))
    return seen + lowest, by_class[seen]


def best_threshold(seen: Ints, by_class: Ints) -> tuple[float, float]:
    """The threshold with the fewest errors, midway between two totals, and its error rate."""
    negative, positive = by_class.T
    errors = negative.sum() + np.append(0, np.cumsum(positive - negative))
    n_below = len(errors) - 1 - int(errors[::-1].argmin())  # a tie goes to the first class
    below, above = np.concatenate([seen[:1] - 1, seen, seen[-1:] + 1])[n_below : n_below + 2]
    return int(below + above) // 2 + 0.5, int(errors[n_below]) / int(by_class.sum())


def pooled_rates(by_class: Ints) -> Floats:
    """The proportion of the second class at each total, pooled where it would fall."""
    both = by_class.sum(axis=1)
    rates = isotonic_regression(by_class[:, 1] / both, sample_weight=both / both.sum())
    # Pools that are tied but for rounding must not seem to contradict the threshold.
    return np.where(np.abs(rates - 0.5) < 1e-12, 0.5, rates)


def probabilities(totals: Array, threshold: float, seen: Ints, rates: Floats) -> Floats:
    """The rate at each total, on straight lines between those `seen`.

    Without class weights the rates cross a half at `threshold`, and so do the lines. A small
    proportion of a rising curve keeps the result off 0 and 1, and keeps different totals in order.
    """
    place, knots = np.searchsorted(seen, threshold), seen.astype(np.float64)
    if (rates[:place] <= 0.5).all() and (rates[place:] >= 0.5).all():
        knots, rates = np.insert(knots, place, threshold), np.insert(rates, place, 0.5)
    margins = totals - threshold
    rising = 0.5 + 0.5 * margins / (1 + np.abs(margins))
    return (1 - _SLOPE_WEIGHT) * np.interp(totals, knots, rates) + _SLOPE_WEIGHT * rising
