"""Reading a report back from JSON, with errors that name the field."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option
from skcv_theory.certificates.wording import FORMAT


class Record:
    """The fields of a `to_dict()` result, each checked as it is read."""

    def __init__(self, fields: Any, kind: str) -> None:
        if not isinstance(fields, Mapping):
            raise ValueError(f"A record of {kind} must be a dict; got {type(fields).__name__}.")
        self._fields, self._kind = fields, kind

    @classmethod
    def of(cls, fields: Any, kind: str) -> "Record":
        """A whole report, which must be of this `kind` and of today's format."""
        record = cls(fields, kind)
        if fields.get("kind") != kind or fields.get("format") != FORMAT:
            raise ValueError(
                f"This release reads format {FORMAT} of the kind {kind}; got format "
                f"{fields.get('format')!r} of {fields.get('kind')!r}."
            )
        return record

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        if name not in self._fields:
            raise ValueError(f"The record of {self._kind} lacks the field {name!r}.")
        return self._fields[name]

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

    def entries(self, name: str) -> list[Any]:
        self.require(name, isinstance(self[name], list | tuple), "a list")
        return list(self[name])

    def check_derived(self, report: Any, *names: str) -> None:
        """Refuse a field that is there for the reader, if it differs from what the rest implies."""
        for name in filter(self.__contains__, names):
            implied = as_json(getattr(report, name))
            self.require(name, self[name] == implied, f"{implied!r}, as the other fields imply")


def as_json(value: Any) -> Any:
    """A label or a number as strict JSON, which has no infinity."""
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
