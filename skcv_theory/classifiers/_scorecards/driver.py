"""From a raw table to fitted cards, each with its threshold and its rates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Ints, Table
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._scorecards.conditions import MIN_ROWS, Granularity, Offer, offers_of
from skcv_theory.classifiers._scorecards.likelihood import likely_cards
from skcv_theory.classifiers._scorecards.problem import CardOptions, Problem, merge_rows
from skcv_theory.classifiers._scorecards.risks import by_curve, by_fewest_errors
from skcv_theory.classifiers._scorecards.search import fit_levels
from skcv_theory.classifiers._targets import EncodedTargets, sums_by
from skcv_theory.classifiers.rule_path import FittedRule
from skcv_theory.export.tables import TableColumn, column_name, read_column

MOST_CONDITIONS = 20_000  # to choose from, over all columns
MOST_SPARSE_CELLS = 2 * 10**8  # the solver stores the zeros too


class FoundCard(NamedTuple):
    """What either search gives for one size."""

    conditions: Sequence[int]  # by index
    points: tuple[int, ...]
    is_optimal: bool
    threshold_and_risks: Callable[[Ints], dict[str, Any]]  # from the training rows' totals


def fit_cards(
    table: Table,
    targets: EncodedTargets,
    limits: Constraints,
    granularity: Granularity,
    settings: CardOptions,
    *,
    loss: str,
    max_conditions: int,
    max_points: int,
) -> dict[int, FittedRule]:
    """The card of each size from `limits.smallest_size` on, until no larger one can do better.

    Points count towards the class whose code is 1.
    """
    # Class weights shape a card of fewest errors. Of a card by likelihood they move the threshold.
    weights = targets.weights if loss == "error" else targets.sample_weights
    problem, offers = _problem(table, targets.codes, weights, limits, granularity, max_points)
    search = _with_fewest_errors if loss == "error" else _most_likely
    found = search(problem, targets, max_conditions, settings)

    # The errors are counted on the raw values, by the conditions as they are printed.
    used = sorted({index for card in found for index in card.conditions})
    positions = {index: int(problem.column[index]) for index in used}
    columns = {position: read_column(table, position) for position in set(positions.values())}
    features = {position: asdict(column.feature()) for position, column in columns.items()}
    conditions = {index: offers[index].condition(columns[positions[index]]) for index in used}
    holds = {index: conditions[index].holds(columns[positions[index]].values) for index in used}
    cards = {}
    for size, card in enumerate(found, start=limits.smallest_size):
        totals = add_points(
            [holds[index] for index in card.conditions], card.points, len(targets.codes)
        )
        cards[size] = {
            "features": [features[positions[index]] for index in card.conditions],
            "conditions": [conditions[index] for index in card.conditions],
            "points": card.points,
            "is_optimal": card.is_optimal,
            **card.threshold_and_risks(totals),
        }
    return cards


def add_points(holds: Sequence[Array], points: Sequence[int] | Ints, n_rows: int) -> Ints:
    """Each row's total, given where each condition holds."""
    totals = np.zeros(n_rows, dtype=np.int64)
    for where, amount in zip(holds, points, strict=True):
        totals += amount * where
    return totals


def _with_fewest_errors(
    problem: Problem, targets: EncodedTargets, max_conditions: int, settings: CardOptions
) -> list[FoundCard]:
    row_weight = _row_weight(sums_by(targets.codes, targets.sample_weights, 2), targets)
    finish = partial(by_fewest_errors, targets=targets, row_weight=row_weight)
    return [
        FoundCard(card.conditions, card.points, is_optimal, finish)
        for card, is_optimal in fit_levels(problem, max_conditions, settings)
    ]


def _most_likely(
    problem: Problem, targets: EncodedTargets, max_conditions: int, settings: CardOptions
) -> list[FoundCard]:
    by_class = np.array([problem.negative.sum(), problem.positive.sum()])
    if not by_class.all():
        raise ValueError("sample_weight is 0 for all rows of one class, and a risk needs both.")
    return [
        FoundCard(
            card.conditions.tolist(),
            tuple(card.points.tolist()),
            is_optimal=False,
            threshold_and_risks=partial(by_curve, targets=targets, fitted=card.curve),
        )
        for card in likely_cards(problem, max_conditions, settings, _row_weight(by_class, targets))
    ]


def _row_weight(by_class: Ints, targets: EncodedTargets) -> float:
    """How many rows a unit of weight is worth as evidence, where the classes weigh `by_class`.

    Rows tell a log odds ratio with a variance that goes as 1 / negatives + 1 / positives, whatever
    factor a whole class carries. The result gives the weights that very variance.
    """
    if not by_class.all():
        return 1.0
    codes, counts = targets.codes, targets.sample_weights
    if counts is not None and counts.max() >= MIN_ROWS:  # smaller ones are repeats, as they stand
        codes, counts = codes[counts > 0], counts[counts > 0]
        counts = _copies(counts, codes == 1, math.inf if targets.are_counts else MIN_ROWS)
    # In Python's integers, so that weights and repeated rows give the very same float.
    (rows_0, rows_1), (weight_0, weight_1) = sums_by(codes, counts, 2).tolist(), by_class.tolist()
    return rows_0 * rows_1 * (weight_0 + weight_1) / (weight_0 * weight_1 * (rows_0 + rows_1))


def _problem(
    table: Table,
    codes: Array,
    weights: Ints | None,
    limits: Constraints,
    granularity: Granularity,
    max_points: int,
) -> tuple[Problem, list[Offer]]:
    if issparse(table) and table.shape[0] * table.shape[1] > MOST_SPARSE_CELLS:
        raise ValueError(
            f"X has {table.shape[0]:,} x {table.shape[1]:,} cells, and the limit for a sparse "
            f"matrix is {MOST_SPARSE_CELLS:,}, as its zeros are stored too. Use fewer columns."
        )
    weights = np.ones(table.shape[0], np.int64) if weights is None else weights
    rows = slice(None) if weights.all() else np.flatnonzero(weights)
    weights, is_positive = weights[rows], codes[rows] == 1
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


def _copies(weights: Ints, is_positive: Array, too_many: float = MIN_ROWS) -> Ints:
    """How many rows each row stands for. Only small whole weights within a class mean repeats."""
    units = [np.gcd.reduce(weights[is_positive == side]) for side in (False, True)]
    copies = weights // np.where(is_positive, units[1], units[0])
    return copies if copies.max() < too_many else np.ones_like(weights)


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
