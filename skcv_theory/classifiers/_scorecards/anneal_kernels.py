"""Simulated annealing over cards, on rows as sets of bits.

Negative points are held as positive points for the rows where the condition fails, so totals start
at 0. The state is `reach[t]`, the set of rows with a total of at least t. A step takes one
condition off the card and draws two things, each from all its options at once, with odds
exp(gain / heat): first the points and the cutoff, and then the condition that gets those points.
Adding Gumbel noise to every option and taking the largest is such a draw.
"""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel

_BARRED = -(2**62)  # far below any gain
_HOPELESS = 7  # so many heats below the best, an option has odds under 1 in 1,000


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
