"""The fields and the forms that certificates and estimates have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

from skcv_theory._utils.pages import TextTable, page_html, page_text
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates import wording as _wording
from skcv_theory.certificates.records import Record, as_json

SIDES = ("worst", "both")
_RATES = ("accuracy", "error", "balanced_accuracy", "recall", "precision", "specificity", "npv")


@dataclass(frozen=True, kw_only=True, repr=False)
class MetricReport(Stored, ABC):
    model: str
    metric: str
    quantity: str
    greater_is_better: bool
    observed: float
    lower: float
    upper: float
    baseline: float | None
    delta: float
    side: str
    n_rows: int
    n_units: int
    units: str
    method: str
    pos_label: Any = None
    versus: str | None = None
    n_candidates: int = 1
    n_metrics: int = 1

    @property
    def limit(self) -> float:
        """The worst side: `lower` for a score, and `upper` for a loss."""
        return self.lower if self.greater_is_better else self.upper

    @property
    def better(self) -> bool | None:
        """Whether `limit` puts the model ahead of `versus`. None without `versus`."""
        return None if self.versus is None else self._beats(0.0)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON, which `from_dict` reads back. Infinity is the text "inf"."""
        names = [*(field.name for field in fields(self)), "limit", "better"]
        return {
            "kind": type(self).__name__,
            "format": _wording.FORMAT,
            **{name: as_json(getattr(self, name)) for name in names},
            "statement": str(self),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Rebuild a report from the result of `to_dict`. A damaged field is a `ValueError`."""
        read = Record.of(record, cls.__name__)
        lower, n_rows = read.number("lower", closed="["), read.count("n_rows")
        report = cls(
            model=read.text("model"),
            metric=read.text("metric"),
            quantity=read.text("quantity"),
            method=read.text("method"),
            n_candidates=read.count("n_candidates"),
            n_metrics=read.count("n_metrics"),
            greater_is_better=read.flag("greater_is_better"),
            observed=read.number("observed"),
            lower=lower,
            upper=read.number("upper", lower, math.inf, closed="[]"),
            baseline=None if read["baseline"] is None else read.number("baseline"),
            delta=read.number("delta", 0, 1),
            side=read.option("side", SIDES),
            n_rows=n_rows,
            n_units=read.count("n_units", 1, n_rows),
            units=read.option("units", ("rows", "groups", "blocks")),
            pos_label=read["pos_label"],
            versus=None if read["versus"] is None else read.text("versus"),
            **cls._read_own_fields(read),
        )
        read.check_derived(report, "limit", "better")
        return report

    def shown(self, value: float | None, side: int = 0) -> str:
        """A value of this metric as text, rounded up if `side` is 1 and down if it is -1."""
        is_rate = self.metric.removesuffix("_macro").removesuffix("_weighted") in _RATES
        return "none" if value is None else _wording.rounded(value, side, percent=is_rate)

    def claim(self) -> str:
        """The limits in words, such as "at least 80.11%"."""
        lower, upper = self.shown(self.lower, -1), self.shown(self.upper, 1)
        if self.side == "both":
            return f"between {lower} and {upper}"
        return f"at least {lower}" if self.greater_is_better else f"at most {upper}"

    def __repr__(self) -> str:
        names = ("metric", "observed", "lower", "upper", "delta", "n_rows")
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in names)})"

    def _repr_html_(self) -> str:
        return _wording.as_html(str(self), self._cells().items())

    @classmethod
    @abstractmethod
    def _read_own_fields(cls, read: Record) -> dict[str, Any]: ...

    @abstractmethod
    def _sentence(self, claim: str, details: list[str]) -> str:
        """A whole statement, with its level and its assumptions."""

    def _statement(self) -> str:
        observed = f"observed {self.shown(self.observed)} on {self._sample()}"
        claim = f"the true {self.quantity} of {self._subject()} is {self.claim()}"
        shared = [f"corrected for reporting {self.n_metrics} metrics"] * (self.n_metrics > 1)
        return self._sentence(claim, [self._sidedness(), observed, self.method, *shared])

    def _cells(self) -> dict[str, str]:
        cells = {
            "metric": self.quantity,
            "observed": self.shown(self.observed),
            "true value" if self.versus is None else "true difference": self.claim(),
        }
        if self.versus is None:
            return cells | {"constant model": self.shown(self.baseline)}
        return cells | {"better": "yes" if self.better else "not shown"}

    def _subject(self) -> str:
        if self.versus is None:
            return self.model
        other = "the other " if self.versus == self.model else ""
        rival = self.versus.removeprefix("a ") if other else self.versus
        return f"{self.model} minus that of {other}{rival}"

    def _sample(self) -> str:
        units = "" if self.units == "rows" else f" in {self.n_units:,} {self.units}"
        return f"{self.n_rows:,} rows{units}"

    def _sidedness(self) -> str:
        return "two-sided" if self.side == "both" else "one-sided"

    def _beats(self, value: float) -> bool:
        return bool(self.limit > value if self.greater_is_better else self.limit < value)


Report = TypeVar("Report", bound=MetricReport)


class ReportTable(Stored, Mapping[str, Report], Generic[Report]):
    """Reports by name, which share one `delta`. A name works with or without `neg_`."""

    _entry: ClassVar[type[MetricReport]]

    def __init__(self, reports: Mapping[str, Report]) -> None:
        self._reports = dict(reports)

    def __getitem__(self, name: str) -> Report:
        plain = str(name).removeprefix("neg_")
        spellings = (each for each in (name, plain, f"neg_{plain}") if each in self._reports)
        return self._reports[next(spellings, name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def to_dict(self) -> dict[str, Any]:
        """The reports as JSON, which `from_dict` reads back."""
        reports = {name: report.to_dict() for name, report in self.items()}
        return {"kind": type(self).__name__, "format": _wording.FORMAT, "reports": reports}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Rebuild the table from the result of `to_dict`."""
        read = Record.of(record, cls.__name__)
        found = read["reports"]
        read.require("reports", isinstance(found, dict) and bool(found), "a dict of reports")
        reports: dict[str, Any] = {name: cls._entry.from_dict(each) for name, each in found.items()}
        shared = {
            (each.model, each.delta, each.n_rows, each.n_metrics) for each in reports.values()
        }
        is_one_table = len(shared) == 1 and shared.pop()[-1] >= len(reports)
        read.require("reports", is_one_table, "from one list of metrics")
        return cls(reports)

    def __str__(self) -> str:
        return page_text([self._table(), self._sentence()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page_html([self._sentence(), self._table()])

    def _table(self) -> TextTable:
        cells = [report._cells() for report in self.values()]
        for row, (name, report) in zip(cells, self.items(), strict=True):
            if str(name).removeprefix("neg_") != report.metric:
                row["metric"] = f"{name}: {report.quantity}"
        return TextTable(list(cells[0]), [list(row.values()) for row in cells], "<" * len(cells[0]))

    def _sentence(self) -> str:
        first = next(iter(self.values()))
        rival = "" if first.versus is None else f" minus {first.versus}"
        claim = f"all these hold together for {first.model}{rival}"
        return first._sentence(claim, [first._sidedness(), first._sample()])
