"""The base of every result that has JSON, a data frame and HTML."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

from skcv_theory._reports.pages import Page, page_html
from skcv_theory._reports.records import Record, as_json
from skcv_theory._utils.extras import import_extra
from skcv_theory._utils.stored import Stored

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_FORMAT = 2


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
        kind, read = cls.__name__, Record(record, cls.__name__)
        if record.get("kind") != kind or record.get("format") not in range(1, JSON_FORMAT + 1):
            raise ValueError(
                f"This release reads formats up to {JSON_FORMAT} of the kind {kind}; got format "
                f"{record.get('format')!r} of {record.get('kind')!r}."
            )
        if record["format"] == 1:
            read = Record(cls._added_since_format_1(record) | record, kind)
        return cls._from_record(read)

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
    def _from_record(cls, read: Record) -> Self:
        report = cls(**{each.name: read.field(each.name, each.type) for each in fields(cls)})  # type: ignore[arg-type]
        report._check_fields_agree(read)
        return report

    def _check_fields_agree(self, read: Record) -> None:
        """Refuse a record whose fields are each valid, but contradict each other."""

    @classmethod
    def _added_since_format_1(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """The values of the fields that a record of format 1 lacks."""
        return {}
