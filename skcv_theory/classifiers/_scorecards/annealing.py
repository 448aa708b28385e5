"""Simulated annealing over cards, in many short runs.

Most runs heat up the card that the last one left. Weighted rows are sets of bits, so that a count
of 64 rows is one instruction.

Negative points are held as positive points for the rows where the condition fails, so totals start
at 0. The state is `reach[t]`, the set of rows with a total of at least t. A step takes one
condition off the card and draws two things, each from all its options at once, with odds
exp(gain / heat): first the points and the cutoff, and then the condition that gets those points.
Adding Gumbel noise to every option and taking the largest is such a draw.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64
from numba.extending import intrinsic

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._scorecards.problem import Problem

WORD = 64
_SIGNIFICANT_BITS = 8
_CELLS_AT_ONCE = 2**22
RUNS = 30  # for each size of card, times `effort`
_ROUNDS = 30  # in a run; each draws every condition of the card once
_HOTTEST, _COLDEST = 0.08, 0.02  # for five conditions, in units of a gain's variation by chance
_RUNS_A_START = 5  # some cards are so much better than their neighbours that no run leaves them
_NOISE_LENGTH = 2**13
_WORK_AT_ONCE = 1e8  # in operations on words, between looks at the clock and at Ctrl-C
_BARRED = -(2**62)  # far below any gain
_HOPELESS = 7  # so many heats below the best, an option has odds under 1 in 1,000


class BitRows(NamedTuple):
    """Words of up to 64 rows that have one net weight."""

    holds: Array  # [word, condition]: the rows of the word where the condition holds
    present: Array  # the bits of each word that stand for a row
    weights: Ints

    @classmethod
    def of(cls, problem: Problem) -> Self:
        groups = _equal_weights(problem.net)
        padded = [np.append(rows, np.full(-len(rows) % WORD, -1)) for _, rows in groups]
        rows = np.concatenate(padded)
        weights = np.repeat([weight for weight, _ in groups], [len(p) // WORD for p in padded])

        holds = np.empty((len(weights), len(problem.column)), dtype=np.uint64)
        step = max(_CELLS_AT_ONCE // len(rows), 1)
        for start in range(0, holds.shape[1], step):
            some = slice(start, start + step)
            holds[:, some] = _packed(problem.holds(some, rows)).T
        return cls(holds, _packed(rows >= 0), weights.astype(np.int64))


def _equal_weights(net: Ints) -> list[tuple[int, Array]]:
    """Weights, each with the rows that have it.

    A weight that few rows share is cut to its leading binary digits, and its row is listed under
    each of those. That only steers the search: cards are counted again with the exact weights.
    """
    order = np.argsort(net, kind="stable")
    weights, starts, counts = np.unique(net[order], return_index=True, return_counts=True)
    is_common = (counts >= WORD // 2) | (len(weights) <= 2 * _SIGNIFICANT_BITS)
    groups = [
        (int(weights[i]), order[starts[i] : starts[i] + counts[i]])
        for i in np.flatnonzero(is_common & (weights != 0))
    ]
    rare = order[np.repeat(~is_common, counts)]
    for sign in (-1, 1):
        rows = rare[sign * net[rare] > 0]
        dropped = np.maximum(np.frexp(net[rows])[1] - _SIGNIFICANT_BITS, 0)
        sizes = sign * net[rows] >> dropped << dropped
        digits = int(np.bitwise_or.reduce(sizes))
        powers = [1 << place for place in range(digits.bit_length()) if digits >> place & 1]
        groups += [(sign * power, rows[sizes & power > 0]) for power in powers]
    return groups


def _packed(truths: Array) -> Array:
    return np.ascontiguousarray(np.packbits(truths, axis=-1)).view(np.uint64)


class Annealer:
    def __init__(self, problem: Problem, effort: float, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.n_runs = math.ceil(RUNS * effort)
        self.bits = BitRows.of(problem)
        self.noise = rng.gumbel(size=_NOISE_LENGTH)
        self.n_rows = int(np.count_nonzero(problem.net))
        self.total_weight = int(np.abs(problem.net).sum())

    def best_from(self, card: Ints, is_late: Callable[[], bool]) -> Ints:
        """The best card that is met on the way from `card`. Both are [conditions, points]."""
        problem, size = self.problem, card.shape[1]
        n_words, n_conditions = self.bits.holds.shape
        n_totals = size * problem.max_points + 2
        n_options = n_conditions + n_totals * problem.max_points
        noise = np.resize(self.noise, _NOISE_LENGTH + n_options)
        step_work = n_words * (n_conditions + 4 * n_totals) + 4 * n_options
        steps_at_once = size * math.ceil(_WORK_AT_ONCE / (size * step_work))

        card, best_card, best = card.copy(), card.copy(), np.array([-1, 0])
        for run in range(1, self.n_runs + 1):
            heats = self._heats(size)
            if run % _RUNS_A_START == 0:  # a round of all but blind draws
                heats[:size] = self.total_weight / 4
            draws = self.rng.integers(_NOISE_LENGTH, size=len(heats))
            for start in range(0, len(heats), steps_at_once):
                anneal(
                    *self.bits,
                    problem.column,
                    problem.direction,
                    problem.is_included,
                    problem.max_points,
                    heats[start : start + steps_at_once],
                    draws[start : start + steps_at_once],
                    noise,
                    card,
                    best_card,
                    best,
                )
                if is_late():
                    return best_card
        return best_card

    def _heats(self, size: int) -> Floats:
        """A falling heat for each step of a run. On a longer card each condition matters less."""
        coldest = _COLDEST * self.total_weight / math.sqrt(self.n_rows) * (5 / size) ** 1.25
        # The ridges between good cards grow with the rows, but chance only with their root, so on
        # a long table some runs start hotter, and the more so for a short card.
        boost = max(self.n_rows / (10 * size**2), 1) ** (self.rng.random() / 2)
        n_steps = _ROUNDS * size
        return coldest * (boost * _HOTTEST / _COLDEST) ** (np.arange(n_steps, 0, -1) / n_steps)


@intrinsic
def _count_bits(_context: Any, word: Any) -> Any:
    return int64(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@kernel
def anneal(
    holds: Array,
    present: Array,
    weights: Ints,
    column: Ints,
    direction: Ints,
    is_included: Array,
    max_points: int,
    heats: Floats,
    draws: Ints,
    noise: Floats,
    card: Ints,
    best_card: Ints,
    best: Ints,
) -> None:
    """Take a step at each heat, and update `card`, `best_card` and `best` in place.

    Cards are [conditions, points], and `best` is the gain and the sum of the absolute points of
    `best_card`. A step reads `noise` from its place in `draws` on. The steps make whole rounds.
    """
    n_words, n_conditions = holds.shape
    size = card.shape[1]
    reach = np.zeros((size * max_points + 2, n_words), np.uint64)
    marked = np.zeros((size, n_words), np.uint64)
    inside, outside = np.zeros(len(reach), np.int64), np.zeros(len(reach), np.int64)
    in_band, gains = np.zeros(n_conditions, np.int64), np.zeros(n_conditions, np.int64)
    top = 0
    for word in range(n_words):
        reach[0, word] = present[word]
    for slot in range(size):
        top = _put_on(holds, card[0, slot], card[1, slot], marked[slot], reach, top)

    for step in range(len(heats)):
        slot, heat, jitter = step % size, heats[step], noise[draws[step] :]
        old, old_points = card[0, slot], card[1, slot]
        top = _take_off(abs(old_points), marked[slot], weights, reach, top, inside, outside)
        may_flip = direction[old] == 0
        low, points = _draw_band(
            inside, outside, top, max_points, may_flip, heat, jitter[n_conditions:]
        )

        # Only the rows whose other points lie in the band now depend on the condition.
        high = low + points
        for new in range(n_conditions):
            in_band[new] = 0
        for word in range(n_words):
            band, weight = reach[low, word] & ~reach[high, word], weights[word]
            if band:
                for new in range(n_conditions):
                    in_band[new] += weight * _count_bits(holds[word, new] & band)
        with_band, without_band = inside[low] + outside[low], inside[high] + outside[high]
        for new in range(n_conditions):
            if_plus = without_band + in_band[new] if direction[new] >= 0 else _BARRED
            if_minus = with_band - in_band[new] if direction[new] <= 0 else _BARRED
            gains[new] = max(if_plus, if_minus)

        is_tied = is_included[old]
        for other in range(size):
            if other != slot:
                gains[card[0, other]] = _BARRED
                is_tied &= column[card[0, other]] != column[old]
        if is_tied:  # to an included column, as its only condition
            for new in range(n_conditions):
                gains[new] = gains[new] if column[new] == column[old] else _BARRED

        largest = _BARRED
        for new in range(n_conditions):
            largest = max(largest, gains[new])
        if largest > best[0] or (largest == best[0] and top + points < best[1]):
            best[0], best[1] = largest, top + points
            for other in range(size):
                best_card[0, other], best_card[1, other] = card[0, other], card[1, other]
            new = _draw(gains, largest, 0.0, jitter)
            sign = _sign(direction[new], gains[new] == without_band + in_band[new])
            best_card[0, slot], best_card[1, slot] = new, sign * points

        new = _draw(gains, largest, heat, jitter)
        sign = _sign(direction[new], gains[new] == without_band + in_band[new])
        card[0, slot], card[1, slot] = new, sign * points
        top = _put_on(holds, card[0, slot], card[1, slot], marked[slot], reach, top)


@kernel
def _sign(direction: int, plus_is_best: bool) -> int:
    return direction if direction else 1 if plus_is_best else -1


@kernel
def _draw(gains: Ints, largest: int, heat: float, noise: Floats) -> int:
    """Draw among the options that are close enough to the `largest` gain to have a chance."""
    floor = largest - int(_HOPELESS * heat)
    highest, chosen = -np.inf, 0
    for option in range(len(gains)):
        if gains[option] >= floor:
            value = gains[option] + heat * noise[option]
            if value > highest:
                highest, chosen = value, option
    return chosen


@kernel
def _draw_band(
    inside: Ints, outside: Ints, top: int, most: int, may_flip: bool, heat: float, noise: Floats
) -> tuple[int, int]:
    """Draw how many other points the marked rows need, and how many the rest need.

    Return the lower of the two, and their difference, which is the condition's points. A band is
    worth at least what it gains with no condition, so that a useless one makes way for any other.
    """
    highest, chosen, place = -np.inf, (0, 1), np.uint64(0)
    for points in range(1, min(most, top + 1) + 1):
        inside_higher, outside_higher = inside[points:], outside[points:]
        for low in range(top + 2 - points):
            either = max(inside[low], inside_higher[low])
            gain = max(inside[low] + outside[low], either + outside_higher[low])
            if may_flip:
                gain = max(gain, either + outside[low])
            value = gain + heat * noise[place]
            place += np.uint64(1)
            if value > highest:
                highest, chosen = value, (low, points)
    return chosen


@kernel
def _put_on(holds: Array, condition: int, points: int, mark: Array, reach: Array, top: int) -> int:
    """Give a condition's points to the rows, note those in `mark`, and return the top total."""
    for word in range(len(mark)):
        mark[word] = ~holds[word, condition] if points < 0 else holds[word, condition]
    for total in range(top + abs(points), 0, -1):
        source = max(total - abs(points), 0)
        for word in range(len(mark)):
            reach[total, word] |= reach[source, word] & mark[word]
    return top + abs(points)


@kernel
def _take_off(
    points: int, mark: Array, weights: Ints, reach: Array, top: int, inside: Ints, outside: Ints
) -> int:
    """Undo `_put_on`, and weigh the rows that reach each total, inside and outside of `mark`."""
    for total in range(top + 2):
        source = min(total + points, top + 1)
        within = without = 0
        for word in range(len(mark)):
            marked, others = reach[source, word] & mark[word], reach[total, word] & ~mark[word]
            reach[total, word] = marked | others
            within += weights[word] * _count_bits(marked)
            without += weights[word] * _count_bits(others)
        inside[total], outside[total] = within, without
    return top - points
