"""Checks of arguments and of optional packages, whose messages name the cause."""

from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np


def is_count(value: Any, minimum: int = 1) -> bool:
    """Whether `value` is an integer, not a boolean, of at least `minimum`."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum


def check_count(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as a Python integer, which cannot overflow."""
    if is_count(value, minimum) and (maximum is None or value <= maximum):
        return int(value)
    allowed = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    raise ValueError(f"{name} must be an integer {allowed}; got {value!r}.")


def check_between(name: str, value: Any, low: float, high: float, *, closed: str = "") -> float:
    """Return `value` as a float. The ends are excluded unless `closed` holds "[" or "]"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        on_closed_end = (number == low and "[" in closed) or (number == high and "]" in closed)
        if low < number < high or on_closed_end:
            return number
    interval = f"{'[' if '[' in closed else '('}{low}, {high}{']' if ']' in closed else ')'}"
    raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_error_score(value: Any) -> None:
    if not (isinstance(value, Real) or value == "raise"):
        raise ValueError(f"error_score must be a number or 'raise'; got {value!r}.")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which comes with skcv_theory's {extra!r} extra. Run "
            f'`pip install {package}`, or `pip install ".[{extra}]"` in a clone.'
        ) from error
