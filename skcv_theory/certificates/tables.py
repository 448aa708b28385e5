"""Tables of statements: one for each metric of a list, for each subgroup, or both."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

from skcv_theory._reports.pages import Page, TextTable, page_text
from skcv_theory._reports.report import JsonRecord, Report
from skcv_theory._utils.columns import is_missing
from skcv_theory.certificates import wording
from skcv_theory.certificates.risk_report import RiskTable, risk_page
from skcv_theory.certificates.statement import Statement, common_class

Entry = TypeVar("Entry")


class StatementTable(Report, Mapping[Any, Entry]):
    """A read-only mapping of statements that have one `delta`."""

    def __init__(self, reports: Mapping[Any, Entry]) -> None:
        self._reports = dict(reports)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def __str__(self) -> str:
        return page_text(self._page())

    __repr__ = __str__

    def _frame_rows(self) -> list[dict[str, Any]]:
        # The keys stand twice: to come first, and to win over a field of the same name.
        return [
            keys | row | keys for keys, each in self._statements() for row in each._frame_rows()
        ]

    def _statements(self) -> list[tuple[dict[str, Any], Statement]]:
        """Each statement, with the columns that tell it from the others."""
        raise NotImplementedError

    def _page(self) -> Page:
        keyed = self._statements()
        first, statements = keyed[0][1], [each for _, each in keyed]
        lines = [self._line(keys, each) for keys, each in keyed]
        for_class = common_class(statements)
        for line in lines:  # the sentence says it once
            line["metric"] = line["metric"].removesuffix(for_class)
        header = [name for name in lines[0] if any(line[name] for line in lines)]
        rows = [[line[name] for name in header] for line in lines]

        # One statement for each subgroup, so that every row is counted once.
        parts = list({keys.get("subgroup"): each for keys, each in keyed}.values())
        sample = first._sample(sum(part.n_rows for part in parts), self._n_units(parts))
        sides = " or ".join(sorted({each._sidedness() for each in statements}))
        details = [sides, sample, *wording.corrections(first.n_candidates)]
        if for_class:
            details.append(for_class.replace(" for class", "the positive class is", 1))
        population = first._population()
        if len({each.class_mix for each in statements}) > 1:
            population = ", at each subgroup's observed class mix"
        share_delta = first.n_metrics * first.n_subgroups >= len(statements)
        holding = "all these hold together" if share_delta else "each of these holds on its own"
        claim = f"{holding} for {first._subject()}{population}"
        sentence = f"{first._opening()} {claim} ({'; '.join(details)})."
        # One line must serve all the metrics, so it is that of the most demanding.
        caveats = {each._if_stratified() for each in statements}
        caveat = max(caveats, key=lambda text: (text not in ("", wording.AT_OWN_MIX), text))
        return [TextTable(header, rows, "<" * len(header)), sentence, first._assumptions(caveat)]

    def _n_units(self, parts: list[Statement]) -> int | None:
        """The independent units of all the rows, given a statement on each part of them."""
        return sum(part.n_units for part in parts)

    def _line(self, keys: dict[str, Any], statement: Statement) -> dict[str, str]:
        cells, name = statement._cells(), str(keys.get("metric", statement.metric))
        if name.removeprefix("neg_") != statement.metric:
            cells["metric"] = f"{name}: {statement.quantity}"
        return cells


class MetricTable(StatementTable[Entry]):
    """Statements by the name of their metric, which works with or without `neg_`."""

    _entry: ClassVar[type[Statement]]

    def __getitem__(self, name: str) -> Entry:
        plain = str(name).removeprefix("neg_")
        spellings = (each for each in (name, plain, f"neg_{plain}") if each in self._reports)
        return self._reports[next(spellings, name)]

    def _to_record(self) -> dict[str, Any]:
        return {"reports": {keys["metric"]: each.to_dict() for keys, each in self._statements()}}

    @classmethod
    def _from_record(cls, read: JsonRecord) -> Self:
        stored = read["reports"]
        read.require("reports", isinstance(stored, dict) and bool(stored), "a dict of statements")
        reports: dict[str, Any] = {
            name: cls._entry.from_dict(each) for name, each in stored.items()
        }
        return cls(reports)

    def _statements(self) -> list[tuple[dict[str, Any], Any]]:
        return [({"metric": name}, each) for name, each in self.items()]


class Subgroups(StatementTable[Entry]):
    """The result of `by=`: a mapping from each subgroup to its statements, or its risk table.

    By default all hold together. A key is a column's value, or a tuple for several columns, and
    None stands for a missing value.

    Attributes
    ----------
    names : tuple of str
        The names of the columns in `by`, or nothing if they had none.
    """

    _n_groups: int | None = None  # of all the rows; release 0.3.0 did not keep it

    def __init__(
        self, reports: Mapping[Any, Entry], names: tuple[str, ...] = (), n_groups: int | None = None
    ) -> None:
        super().__init__(reports)
        self.names, self._n_groups = names, n_groups

    def __getitem__(self, key: Any) -> Entry:
        if isinstance(key, tuple):
            return self._reports[tuple(None if is_missing(part) else part for part in key)]
        return self._reports[None if is_missing(key) else key]

    def _to_record(self) -> dict[str, Any]:
        entries: Mapping[Any, Any] = self
        reports = [{"key": key, "report": each.to_dict()} for key, each in entries.items()]
        n_groups = {} if self._n_groups is None else {"n_groups": self._n_groups}
        return {"names": self.names, "reports": reports} | n_groups

    @classmethod
    def _from_record(cls, read: JsonRecord) -> Self:
        reports = {}
        read.require("reports", bool(read.entries("reports")), "a list of statements")
        known: list[Any] = [*Statement.__subclasses__(), *MetricTable.__subclasses__(), RiskTable]
        kinds = {kind.__name__: kind for kind in known}
        for entry in (JsonRecord(each, "Subgroups") for each in read.entries("reports")):
            key, report = entry["key"], entry["report"]
            kind = kinds[JsonRecord(report, "a statement").option("kind", kinds)]
            reports[tuple(key) if isinstance(key, list) else key] = kind.from_dict(report)
        n_groups = read.count("n_groups") if "n_groups" in read else None
        return cls(reports, tuple(read.entries("names")), n_groups)

    def _page(self) -> Page:
        tables = [each for each in self.values() if isinstance(each, RiskTable)]
        if not tables:
            return super()._page()
        return risk_page(tables, self._title(), list(map(wording.key_text, self)))

    def _title(self) -> str:
        return ", ".join(self.names) or "subgroup"

    def _n_units(self, parts: list[Statement]) -> int | None:
        # An estimate's group may lie in several subgroups, and would be counted in each.
        if parts[0].units == "groups":
            return self._n_groups
        return super()._n_units(parts)

    def _statements(self) -> list[tuple[dict[str, Any], Any]]:
        keyed = []
        for key, entry in self.items():
            inner: list[Any] = (
                entry._statements() if isinstance(entry, MetricTable) else [({}, entry)]
            )
            _, first = inner[0]
            taken = {"subgroup", *first._frame_rows()[0]}
            names = [f"by_{name}" if name in taken else name for name in self.names]
            columns = dict(zip(names, key if len(names) > 1 else [key], strict=False))
            keyed += [({"subgroup": key} | columns | keys, each) for keys, each in inner]
        return keyed

    def _line(self, keys: dict[str, Any], statement: Statement) -> dict[str, str]:
        label = wording.key_text(keys["subgroup"])
        title, cells = self._title(), super()._line(keys, statement)
        title = f"by {title}" if title in {*cells, "rows"} else title
        return {title: label, "rows": f"{statement.n_rows:,}"} | cells
