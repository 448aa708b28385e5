"""The base of every result: JSON, frames and HTML, with errors that name a bad field."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias, get_args, get_origin

import numpy as np

from skcv_theory._reports.pages import Page, page_html
from skcv_theory._utils.checks import (
    check_between,
    check_count,
    check_flag,
    check_option,
    import_extra,
)
from skcv_theory._utils.stored import Stored

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_FORMAT = 3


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


class JsonRecord:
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


Reader: TypeAlias = Callable[[JsonRecord, str], Any]


def one_of(*options: str) -> Reader:
    return partial(JsonRecord.option, options=options)


Text: TypeAlias = Annotated[str, JsonRecord.text]
Flag: TypeAlias = Annotated[bool, JsonRecord.flag]
Count: TypeAlias = Annotated[int, JsonRecord.count]
CountOrZero: TypeAlias = Annotated[int, partial(JsonRecord.count, minimum=0)]
Delta: TypeAlias = Annotated[float, partial(JsonRecord.number, low=0, high=1)]
Limit: TypeAlias = Annotated[float, partial(JsonRecord.number, closed="[]")]  # may be infinite
Distance: TypeAlias = Annotated[float, partial(JsonRecord.number, low=0, closed="[]")]
Value: TypeAlias = Annotated[float, JsonRecord.value]  # may be undefined


class Report(Stored):
    """A result, whose forms follow from its fields. It supplies `_page`.

    It is a dataclass whose types say how each field is read back, as those of `records` do. A
    result that is no dataclass supplies `_to_record`, `_from_record` and `_frame_rows` too.
    """

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON.

        Returns
        -------
        dict
            What `from_dict` reads back. Infinity is the text "inf", and an undefined value null.
            A value that JSON has no type for, such as a date, is text.
        """
        return {"kind": type(self).__name__, "format": JSON_FORMAT} | as_json(self._to_record())

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Rebuild a result from JSON.

        Parameters
        ----------
        record : dict
            What `to_dict` gave. A field that is missing or out of range is a `ValueError`.

        Returns
        -------
        object
            A result that equals the one that was written.
        """
        kind = cls.__name__
        JsonRecord(record, kind)  # refuses what is no dict
        if record.get("kind") != kind or record.get("format") not in range(1, JSON_FORMAT + 1):
            raise ValueError(
                f"This release reads formats up to {JSON_FORMAT} of the kind {kind}; got format "
                f"{record.get('format')!r} of {record.get('kind')!r}."
            )
        added = cls._added_since_format_1(record) if record["format"] == 1 else {}
        if record["format"] <= 2:
            added |= cls._added_since_format_2(record)
        return cls._from_record(JsonRecord(added | record, kind))

    def to_frame(self) -> "DataFrame":
        """The result as a table. It needs pandas.

        Returns
        -------
        DataFrame
            A row for each statement, or each band of a risk table, and a column for each attribute.
        """
        return import_extra("pandas", "pandas").DataFrame(self._frame_rows())

    def _repr_html_(self) -> str:
        return page_html(self._page())

    def _page(self) -> Page:
        """What a notebook shows."""
        raise NotImplementedError

    def _frame_rows(self) -> list[dict[str, Any]]:
        return [self._fields()]

    def _fields(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    def _to_record(self) -> dict[str, Any]:
        return self._fields() | self._written_apart() | {"statement": str(self)}

    def _written_apart(self) -> dict[str, Any]:
        """The fields that have another form in JSON, and the properties that it holds too."""
        return {}

    @classmethod
    def _from_record(cls, read: JsonRecord) -> Self:
        report = cls(**{each.name: read.field(each.name, each.type) for each in fields(cls)})  # type: ignore[arg-type]
        report._check_fields_agree(read)
        return report

    def _check_fields_agree(self, read: JsonRecord) -> None:
        """Refuse a record whose fields are each valid, but contradict each other."""

    @classmethod
    def _added_since_format_1(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """The values of the fields that a record of format 1 lacks."""
        return {}

    @classmethod
    def _added_since_format_2(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        return {}
