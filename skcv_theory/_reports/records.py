"""Values as JSON, and reading them back with errors that name the field."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Annotated, Any, TypeAlias, get_args, get_origin

import numpy as np

from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option


def as_json(value: Any) -> Any:
    """Strict JSON, which has no NaN (it becomes null) and no infinity (the text "inf")."""
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(as_json, value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


class Record:
    """The fields of a `to_dict()` result, each checked as it is read."""

    def __init__(self, fields: Any, kind: str) -> None:
        if not isinstance(fields, Mapping):
            raise ValueError(f"A record of {kind} must be a dict; got {type(fields).__name__}.")
        self._fields, self._kind = fields, kind

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        if name not in self._fields:
            raise ValueError(f"The record of {self._kind} lacks the field {name!r}.")
        return self._fields[name]

    def field(self, name: str, annotation: Any) -> Any:
        """A field as its type says: `Annotated` with its reader, and perhaps `| None`."""
        if annotation is Any:
            return self[name]
        if get_origin(annotation) is Annotated:
            return annotation.__metadata__[0](self, name)
        return None if self[name] is None else self.field(name, get_args(annotation)[0])

    def require(self, name: str, holds: bool, expected: str) -> None:
        """Refuse the field unless `holds`. `expected` completes "name must be ..."."""
        if not holds:
            raise ValueError(f"{name} must be {expected}; got {self[name]!r}.")

    def text(self, name: str) -> str:
        self.require(name, isinstance(self[name], str) and self[name] != "", "text")
        return self[name]

    def option(self, name: str, options: Collection[str]) -> str:
        check_option(name, self[name], options)
        return self[name]

    def flag(self, name: str) -> bool:
        return check_flag(name, self[name])

    def count(self, name: str, minimum: int = 1, maximum: int | None = None) -> int:
        return check_count(name, self[name], minimum, maximum)

    def number(
        self, name: str, low: float = -math.inf, high: float = math.inf, *, closed: str = ""
    ) -> float:
        """The ends are excluded unless `closed` holds "[" or "]"."""
        value = self[name]
        value = float(value) if value in ("inf", "-inf") else value
        return check_between(name, value, low, high, closed=closed)

    def value(self, name: str) -> float:
        """Any number, or NaN for null."""
        return math.nan if self[name] is None else self.number(name, closed="[]")

    def entries(self, name: str) -> list[Any]:
        self.require(name, isinstance(self[name], list | tuple), "a list")
        return list(self[name])


Reader: TypeAlias = Callable[[Record, str], Any]


def one_of(*options: str) -> Reader:
    return partial(Record.option, options=options)


Text: TypeAlias = Annotated[str, Record.text]
Flag: TypeAlias = Annotated[bool, Record.flag]
Count: TypeAlias = Annotated[int, Record.count]
CountOrZero: TypeAlias = Annotated[int, partial(Record.count, minimum=0)]
Delta: TypeAlias = Annotated[float, partial(Record.number, low=0, high=1)]
Limit: TypeAlias = Annotated[float, partial(Record.number, closed="[]")]  # may be infinite
Distance: TypeAlias = Annotated[float, partial(Record.number, low=0, closed="[]")]
Value: TypeAlias = Annotated[float, Record.value]  # may be undefined
