"""Reports as JSON and as data frames, and reading them back with errors that name the field."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option
from skcv_theory._utils.extras import import_extra

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = 2  # of the JSON


def to_record(report: Any, **extra: Any) -> dict[str, Any]:
    """A dataclass as JSON, with its kind, the format, `extra` values and its text."""
    values = {field.name: getattr(report, field.name) for field in fields(report)} | extra
    kind = {"kind": type(report).__name__, "format": FORMAT}
    return kind | as_json(values) | {"statement": str(report)}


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


def to_frame(rows_or_columns: list[dict[str, Any]] | dict[str, Any]) -> "DataFrame":
    return import_extra("pandas", "pandas").DataFrame(rows_or_columns)


class Record:
    """The fields of a `to_dict()` result, each checked as it is read."""

    def __init__(self, fields: Any, kind: str) -> None:
        if not isinstance(fields, Mapping):
            raise ValueError(f"A record of {kind} must be a dict; got {type(fields).__name__}.")
        self._fields, self._kind = fields, kind

    @classmethod
    def of(cls, fields: Any, kind: str, added: Mapping[str, Any] | None = None) -> "Record":
        """A whole report of this `kind`. `added` has the values of fields that format 1 lacks."""
        record = cls(fields, kind)
        if fields.get("kind") != kind or fields.get("format") not in range(1, FORMAT + 1):
            raise ValueError(
                f"This release reads formats up to {FORMAT} of the kind {kind}; got format "
                f"{fields.get('format')!r} of {fields.get('kind')!r}."
            )
        return cls({**added, **fields}, kind) if added and fields["format"] == 1 else record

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

    def value(self, name: str) -> float:
        """Any number, or NaN for null."""
        return math.nan if self[name] is None else self.number(name, closed="[]")

    def entries(self, name: str) -> list[Any]:
        self.require(name, isinstance(self[name], list | tuple), "a list")
        return list(self[name])
