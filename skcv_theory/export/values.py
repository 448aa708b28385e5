"""The kinds of column, and their values as numbers and as text for people."""

import math
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, TypeAlias

import numpy as np

Kind: TypeAlias = Literal["number", "boolean", "date", "zoned date", "duration", "category"]
TIME_KINDS = ("date", "zoned date", "duration")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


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
