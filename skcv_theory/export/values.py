"""The kinds of column, and their values as numbers and as short text for people."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, TypeAlias

import numpy as np

from skcv_theory._typing import Array, Floats

Kind: TypeAlias = Literal["number", "boolean", "date", "zoned date", "duration", "category"]
TIME_KINDS = ("date", "zoned date", "duration")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
DEFAULT_DIGITS, ALL_DIGITS = 6, 17
_DECIMAL_DIGITS = 12  # a number of so few digits was written as a decimal, not computed
_LARGEST = int(np.array(np.finfo(np.float64).max).view(np.int64))
_NOISE = 8 * sys.float_info.epsilon


def natural(number: float, kind: Kind) -> Any:
    """The Python value that a column's number stands for. Times count microseconds from 1970."""
    if kind not in TIME_KINDS:
        return bool(number) if kind == "boolean" and number in (0, 1) else float(number)
    elapsed = math.floor(number) * _MICROSECOND
    if kind == "duration":
        return elapsed
    return (_EPOCH + elapsed).replace(tzinfo=UTC if kind == "zoned date" else None)


def as_number(value: Any) -> float:
    """The inverse of `natural`."""
    return float(in_microseconds(value) if isinstance(value, date | timedelta) else value)


def in_microseconds(value: date | timedelta) -> int:
    """A time as an integer, which unlike a float is exact in any year."""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        value = moment - (_EPOCH if moment.tzinfo is None else _EPOCH.replace(tzinfo=UTC))
    return value // _MICROSECOND


def number_text(number: float) -> str:
    """The shortest decimal that reads back, with an exponent only where zeros would run on."""
    if number == 0 or 1e-9 <= abs(number) < 1e16:
        return np.format_float_positional(number + 0.0, trim="0")
    return repr(float(number))


def value_text(value: Any) -> str:
    """A name, label or value on one line. Text that could be misread is put in quotes."""
    if isinstance(value, float | np.floating):
        return number_text(float(value)).removesuffix(".0")
    if isinstance(value, datetime):
        if value.tzinfo is not None:
            return f"{value.astimezone(UTC).replace(tzinfo=None)} UTC"
        return str(value).removesuffix(" 00:00:00")
    text = str(value)
    is_plain = text.isprintable() and text == text.strip() and text != ""
    return text if is_plain else repr(text)


def category_text(value: Any) -> str:
    """The same after "is", where some words would read as part of the operator."""
    first_word = str(value).partition(" ")[0]
    is_ambiguous = first_word in ("missing", "present", "not", "in")
    return repr(str(value)) if is_ambiguous else value_text(value)


def to_digits(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def is_just_below_decimal(number: float) -> bool:
    """Whether the next float is a short decimal, so that `<` says in few digits what `<=` says."""
    above = math.nextafter(number, math.inf)
    is_short, next_is_short = (to_digits(x, _DECIMAL_DIGITS) == x for x in (number, above))
    return next_is_short and not is_short


def last_floats_where(holds: Callable[[Floats], Array], n_tests: int) -> Floats:
    """For each of several tests that hold up to some float, that float. It may be infinite.

    Bisecting the floats in their order lets even a value on a boundary keep its side.
    """
    ranks = np.full(n_tests, -1 - _LARGEST)
    with np.errstate(over="ignore", invalid="ignore"):
        for bit in (62, 62, *range(62, -1, -1)):
            trial = np.minimum(ranks, _LARGEST + 1 - 2**bit) + 2**bit
            ranks = np.where(holds(_floats(trial)), trial, ranks)
    return _floats(ranks)


def _floats(ranks: Array) -> Floats:
    """The floats in their order: rank 0 is zero, and one past the largest is infinity."""
    return np.sign(ranks) * np.abs(ranks).view(np.float64)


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
