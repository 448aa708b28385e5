"""The most likely card of each size. Each starts from the last, so a path equals separate fits.

A card changes by adding a condition, or by swapping one for another. Score statistics foretell what
every such change would gain, from one pass over the rows. The few most promising are then fitted
and rounded, and the best is kept if its loss is lower. `logistic.py` defines that loss.

The best of many weak conditions is often a lucky one, with a large weight on few rows. So they are
chosen under a heavier ridge, and only then get their final points and curve.
"""

import math
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._scorecards.logistic import fit_points, fit_weights
from skcv_theory.classifiers._scorecards.problem import (
    CardOptions,
    Problem,
    parity_problem,
    patterns_of,
    timed_sizes,
)

ADDITIONS = 6  # that are fitted, for each condition that a card gains
SWAPS = 10  # that are fitted in a round, times `effort`
_LEAST_GAIN = 1e-9  # of the loss; a smaller one may be rounding
_FORCED_WEIGHT = 0.1  # about the least that a condition with points has, in log-odds

ByClass = tuple[Floats, Floats]  # each pattern's positive rows, and its negative ones


class LikelyCard(NamedTuple):
    conditions: Ints  # by index, rising
    points: Ints
    curve: Floats  # the log-odds at a total of 0, and what each point adds to them
    loss: float


class _Fit(NamedTuple):
    """A card's conditions with real weights, from which its changes are judged."""

    conditions: Ints
    pattern: Ints  # of each row's answers
    design: Floats  # [pattern, column]: 1 for the intercept, and then the answers
    by_class: ByClass
    weights: Floats
    gains: Floats  # [slot, condition]: of putting it there. The last slot is a new one


def likely_cards(
    problem: Problem, max_conditions: int, settings: CardOptions, row_weight: float
) -> list[LikelyCard]:
    """The cards of each size from the least that has room for the included columns.

    The list ends early where no condition is worth adding. `row_weight` is the number of rows that
    a unit of the problem's weights stands for.
    """
    if settings.max_time is not None:
        likely_cards(parity_problem(), 1, settings._replace(max_time=None), 1.0)
    search = _Search(problem, row_weight, math.ceil(SWAPS * settings.effort))
    card, last = search.first_card(), None
    cards: list[LikelyCard] = []
    for size, is_late in timed_sizes(problem, max_conditions, settings.max_time):
        while better := search.longer(card, size) or search.swapped(card, is_late):
            card = better
        if card is last:
            break
        last, final = card, search.final(card)
        cards.append(min([*cards[-1:], final], key=lambda each: each.loss))
    return cards


def ridges(n_conditions: int, strongest: float) -> tuple[float, float]:
    """The ridge under which conditions are chosen, and the lighter one of the final card.

    Both grow with the number of conditions to choose from, and fall with the log-odds of the
    `strongest`. The numbers were tuned on held-out rows. The least ridge keeps the risk of two
    events in two rows under 90%.
    """
    ridge = 32 * (min(n_conditions / 48, 1) / strongest) ** 2
    return min(max(ridge, 0.25), 12.0), min(max(ridge / 4, 0.25), 1.5)


class _Search:
    def __init__(self, problem: Problem, row_weight: float, n_swaps: int) -> None:
        self.problem, self.n_swaps = problem, n_swaps
        self.positive, self.negative = row_weight * problem.positive, row_weight * problem.negative
        self._last_fit: _Fit | None = None
        self.ridge = 1.0  # until the best single condition tells how strong effects are
        single = self.longer(self._empty_card(), 1)
        strongest = single.curve[1] if single else 1.0
        self.ridge, self.final_ridge = ridges(len(problem.column), strongest)

    def first_card(self) -> LikelyCard:
        """One condition for each included column."""
        card = self._empty_card()
        for column in self.problem.included:
            own = self.problem.by_column[column]
            additions = own.start + _largest(self._fit(card).gains[-1, own], ADDITIONS)
            card = (
                self._best(card, ((len(card.points), new) for new in additions), math.inf) or card
            )
        return card

    def longer(self, card: LikelyCard, size: int) -> LikelyCard | None:
        """A better card with one more condition, if `size` has room for it."""
        if len(card.points) == size:
            return None
        additions = _largest(self._fit(card).gains[-1], ADDITIONS)
        return self._best(card, ((len(card.points), new) for new in additions), card.loss)

    def swapped(self, card: LikelyCard, is_late: Callable[[], bool]) -> LikelyCard | None:
        """A better card with one condition in place of another."""
        places = _largest(self._fit(card).gains[:-1], self.n_swaps)
        swaps = (divmod(place, len(self.problem.column)) for place in places)
        return self._best(card, takewhile(lambda _: not is_late(), swaps), card.loss)

    def final(self, card: LikelyCard) -> LikelyCard:
        """The card's conditions, with the points and the curve that the final ridge gives."""
        if not len(card.points):
            return card
        conditions, _, design, by_class, weights, _ = self._fit(card)
        ridge = self.final_ridge
        return self._rounded(conditions, design, by_class, weights.copy(), ridge, math.inf) or card

    def _empty_card(self) -> LikelyCard:
        positive, negative = self.positive.sum(), self.negative.sum()
        loss = positive * math.log1p(negative / positive) + negative * math.log1p(
            positive / negative
        )
        curve = np.array([math.log(positive / negative), 1.0])
        return LikelyCard(np.empty(0, np.int64), np.empty(0, np.int64), curve, loss)

    def _best(
        self, card: LikelyCard, changes: Iterable[tuple[int, int]], to_beat: float
    ) -> LikelyCard | None:
        """The best result of the changes, each a slot and its new condition, if any is below."""
        best = None
        for slot, new in changes:
            if changed := self._tried(self._fit(card), slot, new, to_beat * (1 - _LEAST_GAIN)):
                best, to_beat = changed, changed.loss
        return best

    def _fit(self, card: LikelyCard) -> _Fit:
        # The fit that found no better swap also tells what to add at the next size.
        if self._last_fit is None or self._last_fit.conditions is not card.conditions:
            answers, pattern = patterns_of(self.problem.holds(card.conditions))
            design = np.ones((answers.shape[1], len(answers) + 1))
            design[:, 1:] = answers.T
            weights = np.append(card.curve[0], card.curve[1] * card.points)
            by_class = self._by_class(pattern, len(design))
            fit_weights(design, *by_class, self._signs(card.conditions), self.ridge, weights)
            gains = self._gains(card.conditions, pattern, design, weights)
            self._last_fit = _Fit(card.conditions, pattern, design, by_class, weights, gains)
        return self._last_fit

    def _gains(self, conditions: Ints, pattern: Ints, design: Floats, weights: Floats) -> Floats:
        """How far each change would lower the loss, if that were quadratic in the weights."""
        problem, both = self.problem, self.positive + self.negative
        log_odds = design @ weights
        variances = both * (expit(log_odds) * expit(-log_odds))[pattern]
        residuals = self.positive - both * expit(log_odds)[pattern]
        by_row = np.column_stack([variances[:, None] * design[pattern], residuals])
        sums = np.zeros((problem.bin_starts[-1] + 1, by_row.shape[1]))
        _add_by_bin(problem.bins, problem.bin_starts + 1, by_row, sums)
        sums, starts = sums.cumsum(axis=0), problem.bin_starts[problem.column]
        inside = (sums[starts + problem.high] - sums[starts + problem.low]).T
        overlaps, scores = inside[:-1], inside[-1]

        curvature = design.T * np.bincount(pattern, variances) @ design
        covariance = np.linalg.inv(curvature + np.diag([0.0] + [self.ridge] * len(conditions)))
        # How far each weight of the card gives way to a unit of weight on a new condition.
        shifts = covariance @ overlaps
        information = np.maximum(overlaps[0] - (overlaps * shifts).sum(axis=0), 0) + self.ridge
        # A condition that leaves the card hands part of its weight to those that are like it.
        own, spreads = weights[1:, None], np.diag(covariance)[1:, None]
        scores = np.vstack([scores + shifts[1:] * own / spreads, scores])
        information = np.vstack([information + shifts[1:] ** 2 / spreads, information])
        steps = scores / information
        steps = np.where(steps * problem.direction < 0, _FORCED_WEIGHT * problem.direction, steps)
        gains = steps * scores - information * steps**2 / 2
        gains[:-1] -= own**2 / spreads / 2

        gains[:, conditions] = -np.inf
        columns = problem.column[conditions].tolist()
        for slot, column in enumerate(columns):
            if column in problem.included and columns.count(column) == 1:
                gains[slot, problem.column != column] = -np.inf
        return gains

    def _tried(self, fit: _Fit, slot: int, new: int, to_beat: float) -> LikelyCard | None:
        """The card with the `new` condition in that slot, if its loss is below `to_beat`."""
        problem = self.problem
        conditions, weights = fit.conditions.copy(), fit.weights.copy()
        design = np.repeat(fit.design, 2, axis=0)
        if slot == len(conditions):
            conditions, weights = np.append(conditions, 0), np.append(weights, 0)
            design = np.column_stack([design, design[:, 0]])
        # Each pattern falls into the rows for which the new condition fails, and holds.
        conditions[slot], weights[slot + 1] = new, 0
        design[0::2, slot + 1], design[1::2, slot + 1] = 0, 1
        bins = problem.bins[problem.column[new]]
        halves = 2 * fit.pattern + ((problem.low[new] <= bins) & (bins < problem.high[new]))
        by_class = self._by_class(halves, len(design))
        return self._rounded(conditions, design, by_class, weights, self.ridge, to_beat)

    def _rounded(
        self,
        conditions: Ints,
        design: Floats,
        by_class: ByClass,
        weights: Floats,
        ridge: float,
        to_beat: float,
    ) -> LikelyCard | None:
        """The card of these conditions, if its loss is below `to_beat`. `weights` are a start."""
        if fit_weights(design, *by_class, self._signs(conditions), ridge, weights) >= to_beat:
            return None  # whole points can do no better than real weights
        points, curve = np.zeros(len(conditions), np.int64), np.zeros(2)
        ranges = self._ranges_of_points(conditions, weights[1:])
        loss = fit_points(design, *by_class, ridge, weights, *ranges, points, curve)
        if loss >= to_beat:
            return None
        kept = np.flatnonzero(points)[np.argsort(conditions[points != 0])]
        unit = max(np.gcd.reduce(points), 1)
        return LikelyCard(conditions[kept], points[kept] // unit, curve * [1, unit], loss)

    def _by_class(self, pattern: Ints, n_patterns: int) -> ByClass:
        positive: Array = np.bincount(pattern, self.positive, n_patterns)
        negative: Array = np.bincount(pattern, self.negative, n_patterns)
        return positive, negative

    def _signs(self, conditions: Ints) -> Ints:
        """Of the intercept, and of each weight."""
        return np.concatenate([[0], self.problem.direction[conditions]])

    def _ranges_of_points(self, conditions: Ints, weights: Floats) -> tuple[Ints, Ints]:
        """The fewest and the most. An included column's strongest condition must have some."""
        problem, signs = self.problem, self.problem.direction[conditions]
        fewest = np.where(signs > 0, 0, -problem.max_points)
        most = np.where(signs < 0, 0, problem.max_points)
        for column in problem.included:
            if len(slots := np.flatnonzero(problem.column[conditions] == column)):
                slot = slots[np.abs(weights[slots]).argmax()]
                if (signs[slot] or weights[slot]) < 0:
                    most[slot] = -1
                else:
                    fewest[slot] = 1
        return fewest, most


def _largest(gains: Floats, count: int) -> Ints:
    """The flat places of the largest gains that are allowed, the best first."""
    order = np.argsort(-gains, axis=None, kind="stable")[:count]
    return order[gains.ravel()[order] > -np.inf]


@kernel
def _add_by_bin(bins: Array, starts: Ints, by_row: Floats, sums: Floats) -> None:
    """Add each row's values to its bin in each column."""
    for column in range(len(bins)):
        for row in range(len(by_row)):
            place = starts[column] + bins[column, row]
            for j in range(by_row.shape[1]):
                sums[place, j] += by_row[row, j]
