"""The card of each size that makes the fewest errors.

Cards of one and of two conditions are found by trying them all. Each larger size anneals from the
last, so a path equals separate fits. It then gets fewer conditions and smaller points, at no more
errors.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._scorecards.annealing import RUNS, Annealer
from skcv_theory.classifiers._scorecards.problem import (
    CardOptions,
    Problem,
    parity_problem,
    patterns_of,
    timed_sizes,
)
from skcv_theory.classifiers._targets import sums_by

MOST_PAIR_STEPS = 2e9  # times `effort`, if that is above 1
_MOST_TRIED = 1024


class Card(NamedTuple):
    """Conditions by index, and their points. `gain` is that of the best cutoff.

    The gain is the weight of the positive rows that reach the cutoff, less that of the negative
    ones. So the weight of the errors is that of all positive rows, less the gain.
    """

    conditions: tuple[int, ...]
    points: tuple[int, ...]
    gain: int

    def rank(self) -> tuple[int, int, int]:
        """Lower is better: fewer errors, then fewer conditions, then smaller points."""
        return -self.gain, len(self.points), sum(map(abs, self.points))


class Level(NamedTuple):
    card: Card
    is_optimal: bool


def fit_levels(problem: Problem, max_conditions: int, settings: CardOptions) -> list[Level]:
    """The cards of each size from the least that has room for the included columns.

    The list ends early where no larger size can do better.
    """
    if settings.max_time is not None:
        _compile()
    search = _CardSearch(problem, settings)
    levels: list[Level] = []
    for size, is_late in timed_sizes(problem, max_conditions, settings.max_time):
        levels.append(search.level(size, levels[-1].card if levels else None, is_late))
        if levels[-1].card.gain == problem.largest_gain:
            break
    return levels


class _CardSearch:
    def __init__(self, problem: Problem, settings: CardOptions) -> None:
        self.problem = problem
        self.effort = settings.effort
        self.rng = np.random.default_rng(settings.seed)

    def level(self, size: int, known: Card | None, is_late: Callable[[], bool]) -> Level:
        """The best card found of at most `size` conditions. `known` is that of one fewer."""
        problem = self.problem
        if size == 1:
            return Level(best_single(problem), True)
        card, is_proved = known or self._first_card(), False
        if size == 2 and pair_steps(problem) <= MOST_PAIR_STEPS * max(self.effort, 1):
            card, is_proved = best_pair(problem, card, is_late)
        elif card.gain < problem.largest_gain and not is_late():
            conditions, points = self._annealer.best_from(self._filled(card, size), is_late)
            card = min(card, simplest(problem, conditions, points, self.rng), key=Card.rank)
        return Level(card, is_proved or card.gain == problem.largest_gain)

    @cached_property
    def _annealer(self) -> Annealer:
        return Annealer(self.problem, self.effort, self.rng)

    def _first_card(self) -> Card:
        """Any card that has the included columns."""
        conditions = np.searchsorted(self.problem.column, self.problem.included)
        return simplest(self.problem, conditions, self._one_point(conditions), self.rng)

    def _filled(self, card: Card, size: int) -> Ints:
        """`card` as [conditions, points], with more conditions up to `size`."""
        spare = np.array([c for c in range(size) if c not in card.conditions], dtype=np.int64)
        spare = spare[: size - len(card.points)]
        return np.array([[*card.conditions, *spare], [*card.points, *self._one_point(spare)]])

    def _one_point(self, conditions: Ints) -> Ints:
        return np.where(self.problem.direction[conditions] < 0, -1, 1)


def _compile() -> None:
    fit_levels(parity_problem(), 3, CardOptions(effort=1 / RUNS, max_time=None, seed=0))


def empty_card(problem: Problem) -> Card:
    return Card((), (), max(int(problem.net.sum()), 0))


def best_single(problem: Problem) -> Card:
    """The best card of at most one condition. At most one column may be included."""
    empty, inside = empty_card(problem), problem.net_inside
    signs = np.array([1, -1])
    gains = np.maximum(np.column_stack([inside, problem.net.sum() - inside]), empty.gain)
    gains[problem.direction[:, None] * signs < 0] = -1
    if problem.included:
        gains[~problem.is_included] = -1
    elif gains.max(initial=0) <= empty.gain:
        return empty
    condition, side = divmod(int(gains.argmax()), 2)
    return Card((condition,), (int(signs[side]),), int(gains.max()))


def pair_steps(problem: Problem) -> float:
    """About how many additions `best_pair` makes."""
    n_columns, n_rows = problem.bins.shape
    return n_rows * n_columns**2 / 2 + 5 * len(problem.column) ** 2


def best_pair(problem: Problem, known: Card, is_late: Callable[[], bool]) -> tuple[Card, bool]:
    """The best card of at most two conditions, given a `known` one, and whether all were tried."""
    starts = problem.bin_starts
    low, high = starts[problem.column] + problem.low, starts[problem.column] + problem.high
    best = np.array([known.gain, sum(map(abs, known.points)), -1, -1, 0, 0])
    is_complete = True
    for column in np.unique(problem.column).tolist():
        if is_late():
            is_complete = False
            break
        joint = np.zeros((starts[column + 1] - starts[column] + 1, starts[-1] + 1), np.int64)
        _add_joint(problem.bins, problem.net, column, starts, joint)
        joint = joint.cumsum(axis=0).cumsum(axis=1)
        own = problem.by_column[column]
        joint = joint[problem.high[own]] - joint[problem.low[own]]
        _try_pairs(
            own.start,
            joint.take(high, axis=1) - joint.take(low, axis=1),
            problem.net_inside,
            int(problem.net.sum()),
            problem.column,
            problem.direction,
            problem.is_included,
            len(problem.included),
            min(problem.max_points, 2),  # no rule on two conditions needs more
            best,
        )
    gain, _, first, second, *points = best.tolist()
    return (known if first < 0 else Card((first, second), tuple(points), gain)), is_complete


@kernel
def _add_joint(bins: Array, net: Ints, column: int, starts: Ints, joint: Ints) -> None:
    """Sum the net weights by the bin of `column`, and the bin of it or of each later column."""
    for other in range(column, len(bins)):
        for row in range(len(net)):
            joint[bins[column, row] + 1, starts[other] + bins[other, row] + 1] += net[row]


@kernel
def _try_pairs(
    start: int,
    in_both: Ints,
    inside: Ints,
    total: int,
    column: Ints,
    direction: Ints,
    is_included: Array,
    n_included: int,
    most: int,
    best: Ints,
) -> None:
    """Pair each condition from `start` on that has a row of `in_both` with every later one.

    `best` holds the gain, the sum of the absolute points, the two conditions and their points.
    """
    for a in range(start, start + len(in_both)):
        for b in range(a + 1, len(inside)):
            both = in_both[a - start, b]
            only_a, only_b = inside[a] - both, inside[b] - both
            neither = total - both - only_a - only_b
            ceiling = max(both, 0) + max(only_a, 0) + max(only_b, 0) + max(neither, 0)
            if ceiling < best[0] + (best[1] <= 2):
                continue
            if is_included[a] + (is_included[b] and column[a] != column[b]) < n_included:
                continue
            for p in range(-most, most + 1):
                for q in range(-most, most + 1):
                    if p * q == 0 or p * direction[a] < 0 or q * direction[b] < 0:
                        continue
                    for cutoff in range(min(p, 0) + min(q, 0), max(p, 0) + max(q, 0) + 2):
                        gain = both * (p + q >= cutoff) + neither * (cutoff <= 0)
                        gain += only_a * (p >= cutoff) + only_b * (q >= cutoff)
                        if gain > best[0] - (abs(p) + abs(q) < best[1]):
                            best[0], best[1] = gain, abs(p) + abs(q)
                            best[2], best[3], best[4], best[5] = a, b, p, q


def simplest(problem: Problem, conditions: Ints, points: Ints, rng: np.random.Generator) -> Card:
    """Move points towards zero while the exact gain does not fall, and drop those that get there.

    Signs never change, and an included column keeps a condition.
    """
    order = np.argsort(conditions)
    conditions, points = conditions[order], points[order]
    while True:
        patterns, pattern = patterns_of(problem.holds(conditions))
        net = sums_by(pattern, problem.net, patterns.shape[1])
        options = np.sign(points) * _smaller_sizes(np.abs(points), rng)
        for column in problem.included:
            options = options[options[:, problem.column[conditions] == column].any(axis=1)]
        gains = _best_gains(patterns, net, np.ascontiguousarray(options), np.abs(points).sum())
        best = np.lexsort((np.abs(options).sum(axis=1), (options != 0).sum(axis=1), -gains))[0]
        if (options[best] == points).all():
            return Card(tuple(conditions.tolist()), tuple(points.tolist()), int(gains[best]))
        conditions, points = conditions[options[best] != 0], options[best][options[best] != 0]


def _smaller_sizes(sizes: Ints, rng: np.random.Generator) -> Ints:
    """Vectors from 0 up to `sizes`, which is among them: all of them, if they are few."""
    if (n_vectors := math.prod((sizes + 1).tolist())) <= _MOST_TRIED:
        return np.arange(n_vectors)[:, None] // (np.cumprod(sizes + 1) // (sizes + 1)) % (sizes + 1)
    factors: Floats = rng.random((_MOST_TRIED // 2, 1))
    scaled = (sizes * factors + rng.random((len(factors), len(sizes)))).astype(np.int64)
    one_each = np.eye(len(sizes), dtype=np.int64)
    return np.vstack([sizes, sizes - one_each, sizes * (1 - one_each), np.minimum(scaled, sizes)])


@kernel
def _best_gains(patterns: Array, net: Ints, options: Ints, reach: int) -> Ints:
    """The gain of each row of points at its best cutoff. Totals lie within `reach` of 0."""
    gains, totals = np.zeros(len(options), np.int64), np.zeros(len(net), np.int64)
    by_total = np.zeros(2 * reach + 1, np.int64)
    for option in range(len(options)):
        for slot in range(len(patterns)):
            points = options[option, slot]
            for pattern in range(len(net)):
                totals[pattern] += points * patterns[slot, pattern]
        for pattern in range(len(net)):
            by_total[reach - totals[pattern]] += net[pattern]
            totals[pattern] = 0
        gain = 0
        for place in range(len(by_total)):
            gain += by_total[place]
            by_total[place] = 0
            gains[option] = max(gains[option], gain)
    return gains
