"""Tests of a parameter's values, and ranges of them."""

import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from skcv_theory._typing import Array, Ints
from skcv_theory._utils.checks import is_count

LARGEST_SIZE = 2**31 - 1  # compiled code overflows above it
Values: TypeAlias = Sequence[Any] | Array


def is_number(value: Any) -> bool:
    """Whether a value can stand on a path."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and value == value  # NaN is not, and `math.isnan` overflows on a huge integer


def is_size(value: Any, smallest: int = 1) -> bool:
    """Whether `value` is an integer from `smallest` up to what compiled code can take."""
    return is_count(value, smallest) and value <= LARGEST_SIZE


def is_penalty(value: Any) -> bool:
    """Whether `value` is a plain number from 0 to the largest float."""
    is_plain = isinstance(value, int | float | np.integer | np.floating)
    number = value.item() if isinstance(value, np.generic) else value
    return is_plain and 0 <= number <= sys.float_info.max


def is_positive(value: Any) -> bool:
    return is_penalty(value) and value > 0


def is_fraction(value: Any) -> bool:
    """Whether `value` is a float above 0 and at most 1. The integer 1 is a count."""
    return isinstance(value, float | np.floating) and bool(0 < value <= 1)


def is_one_of(value: Any, *options: str | bool | None) -> bool:
    """As `value in options`, for a value that may be anything, such as an array."""
    return isinstance(value, str | bool | np.bool_ | None) and value in options


def spread_between(low: float, high: float, count: int) -> list[float]:
    """Rising values with a constant ratio, rounded to three digits so that they read well."""
    return sorted({float(f"{value:.3g}") for value in np.geomspace(low, high, count)})


def half_decades(low: int, high: int) -> list[float]:
    """1, 3, 10, 30 and so on, from ten to the power `low` to ten to the power `high`."""
    below_high = [float(f"{digit}e{power}") for power in range(low, high) for digit in (1, 3)]
    return [*below_high, float(f"1e{high}")]


def thinned(n_values: int, most: float) -> Ints:
    """At most `most` places in a range, densest at its start."""
    if n_values <= most:
        return np.arange(n_values)
    return np.unique(np.geomspace(1, n_values, int(most)).round()).astype(np.int64) - 1


def as_list(values: Values) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else list(values)
