"""Short numbers for people."""

import math
import sys
from dataclasses import dataclass

DEFAULT_DIGITS, ALL_DIGITS = 6, 17
_DECIMAL_DIGITS = 12  # a number of so few digits was written as a decimal, not computed
_NOISE = 8 * sys.float_info.epsilon


def to_digits(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def is_just_below_decimal(number: float) -> bool:
    """Whether the next float is a short decimal, so that `<` says in few digits what `<=` says."""
    above = math.nextafter(number, math.inf)
    is_short, next_is_short = (to_digits(x, _DECIMAL_DIGITS) == x for x in (number, above))
    return next_is_short and not is_short


@dataclass
class Rounder:
    """Rounds to `digits`, and notes whether that changed more than the noise of arithmetic."""

    digits: int
    keeps_decimals: bool  # whether a short decimal stays whole, if it has more than `digits`
    has_rounded: bool = False

    def __call__(self, number: float, magnitude: float = 0.0) -> float:
        """`magnitude` is the size of the numbers that `number` was computed from."""
        if self.digits >= ALL_DIGITS or not math.isfinite(number):
            return number
        size = max(abs(number), magnitude)
        rounded = to_digits(number, self.digits)
        if self.keeps_decimals and size:
            decimal = round(number, _DECIMAL_DIGITS - 1 - math.floor(math.log10(size)))
            # Among twelve digits, one computed number in a hundred would pass for a decimal.
            is_short = decimal == number or to_digits(decimal, 9) == decimal
            rounded = decimal if is_short and abs(decimal - number) <= _NOISE * size else rounded
        self.has_rounded |= abs(rounded - number) > _NOISE * size
        return rounded + 0.0
