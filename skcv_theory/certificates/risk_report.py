"""The result of `risk_table`: its fields, and its text, also for several subgroups."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import Annotated, Any, TypeAlias

import numpy as np

from skcv_theory._reports.pages import Page, TextTable, page_text
from skcv_theory._reports.report import Count, Delta, Flag, JsonRecord, Reader, Report, Text
from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.certificates import wording

_COUNTS, _RATES = ("n_rows", "n_events", "n_groups"), ("predicted", "observed", "lower", "upper")


def _array_of(dtype: Any, low: float, high: float, *width: int) -> Reader:
    """Reads from JSON a field that has a number, or `width` of them, for each band."""

    def read_array(read: JsonRecord, name: str) -> Array:
        values: Array = np.array(read.entries(name), dtype=object)
        is_valid = values.shape == (len(read.entries("n_rows")), *width) and all(
            isinstance(value, int | dtype) and low <= value <= high for value in values.flat
        )
        read.require(name, is_valid, f"a list with an entry in [{low}, {high}] for each band")
        return values.astype(dtype)

    return read_array


Sizes: TypeAlias = Annotated[Ints, _array_of(int, 1, math.inf)]
Rates: TypeAlias = Annotated[Floats, _array_of(float, 0, 1)]


@dataclass(frozen=True, eq=False, repr=False)
class RiskTable(Report):
    """Predicted and observed risk by band, with limits on the true risk.

    `risk_table` and `ScorecardClassifier.risk_table` return it. Each array has an entry for each
    band that holds any rows. It prints as a table, and `plot.RiskTableDisplay` draws it.

    Attributes
    ----------
    event : str
        The label whose risk is given.
    delta : float
        The chance that a true rate lies outside its limits is at most this.
    simultaneous : bool
        Whether that chance is for all bands and subgroups together, or for each on its own.
    n_candidates : int
        The models among which these rows chose, and which share `delta`.
    subgroup : str or None
        The subgroup that it speaks of, in words.
    n_subgroups : int
        How many subgroups share `delta`.
    edges : ndarray of shape (n_bands, 2) or None
        Where each band starts, and where it stops. Only the band that stops at 1 holds its end.
    totals : ndarray of int or None
        For a scorecard, the totals that take the place of bands.
    n_rows, n_events : ndarray of int
        The rows, and those of them that have the label.
    n_groups : ndarray of int or None
        The groups, if there were any. The four rates then weigh all groups equally.
    predicted, observed : ndarray
        The mean predicted risk, and the proportion of events.
    lower, upper : ndarray
        The limits on the true proportion of events.
    """

    event: Annotated[str, lambda read, name: str(read[name])]
    delta: Delta
    n_candidates: Count
    edges: Annotated[Floats, _array_of(float, 0, 1, 2)] | None
    totals: Annotated[Ints, _array_of(int, -math.inf, math.inf)] | None
    n_rows: Sizes
    n_events: Annotated[Ints, _array_of(int, 0, math.inf)]
    n_groups: Sizes | None
    predicted: Rates
    observed: Rates
    lower: Rates
    upper: Rates
    simultaneous: Flag = True
    subgroup: Text | None = None
    n_subgroups: Count = 1

    def __len__(self) -> int:
        return len(self.n_rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RiskTable) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return page_text(self._page())

    def _frame_rows(self) -> list[dict[str, Any]]:
        columns: dict[str, Any] = {"total": self.totals}
        if self.edges is not None:
            columns = {"start": self.edges[:, 0], "stop": self.edges[:, 1]}
        columns |= {name: getattr(self, name) for name in (*_COUNTS, *_RATES)}
        present = {name: values for name, values in columns.items() if values is not None}
        return [{name: present[name][band] for name in present} for band in range(len(self))]

    def _check_fields_agree(self, read: JsonRecord) -> None:
        read.require(
            "edges", (self.edges is None) != (self.totals is None), "given, or else totals"
        )

    @classmethod
    def _added_since_format_2(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        return {"simultaneous": True, "subgroup": None, "n_subgroups": 1}

    def _page(self) -> Page:
        return risk_page([self])

    def _columns(self) -> dict[str, list[str]]:
        counts = {"rows": self.n_rows, "events": self.n_events}
        if self.n_groups is not None:
            counts = {"groups": self.n_groups} | counts
        sides = {"predicted": 0, "observed": 0, "lower": -1, "upper": 1}  # limits round outwards
        return {
            "total" if self.edges is None else "band": self._band_names(),
            **{name: [f"{count:,}" for count in values] for name, values in counts.items()},
            **{
                name: [wording.rounded(rate, side, percent=True) for rate in getattr(self, name)]
                for name, side in sides.items()
            },
        }

    def _band_names(self) -> list[str]:
        if self.edges is None:
            return list(map(str, np.asarray(self.totals)))
        return [
            f"[{_edge_text(start)}, {_edge_text(stop)}{']' if stop == 1 else ')'}"
            for start, stop in self.edges.tolist()
        ]


def risk_page(tables: Sequence[RiskTable], title: str = "", keys: list[str] | None = None) -> Page:
    """One table, or those of all the subgroups, which `keys` name in a column with that `title`."""
    first, by_table = tables[0], [table._columns() for table in tables]
    columns = {name: [cell for each in by_table for cell in each[name]] for name in by_table[0]}
    if keys is not None:
        named = [key for key, table in zip(keys, tables, strict=True) for _ in range(len(table))]
        columns = {f"by {title}" if title in columns else title: named} | columns
    cells = list(map(list, zip(*columns.values(), strict=True)))

    band = "total" if first.edges is None else "band"
    method, units = "Clopper-Pearson", "rows"
    rows = f"{sum(table.n_rows.sum() for table in tables):,} rows"
    if first.n_groups is not None:
        method, units = "Gaffke", "groups"
        n_groups = sum(table.n_groups.sum() for table in tables if table.n_groups is not None)
        rows += f" in {n_groups:,} groups, which count equally"
    corrections = wording.corrections(first.n_candidates, n_subgroups=first.n_subgroups)
    scope = f"each {band} on its own"
    if first.simultaneous:
        scope = f"every {band} at once" if keys is None else f"every {band} and subgroup at once"
        if keys is not None or len(first) > 1:
            bands = f"{len(first):,} {band}s" if keys is None else f"each one's {band}s"
            corrections = [
                f"{corrections[0]} and {bands}" if corrections else f"corrected for {bands}"
            ]
    where = f" where {first.subgroup}" if first.subgroup and keys is None else ""
    fixed = "card" if first.edges is None else "model or the bands"
    beyond = " otherwise" if first.n_candidates > 1 else ""
    return [
        f"With {wording.percent_confidence(first.delta)} confidence, the true rate of "
        f"{wording.one_line(first.event)}{where} lies between lower and upper for {scope} "
        f"({'; '.join([rows, method, *corrections])}).",
        TextTable(list(columns), cells, ">" * len(columns)),
        f"Assumes i.i.d. {units}, not drawn by class, that did not shape the {fixed}{beyond}.",
    ]


def _edge_text(edge: float) -> str:
    """Exact if it is short, and else rounded up, so that a band holds its printed left edge."""
    percent = Decimal(repr(edge)).scaleb(2)
    if len(percent.normalize().as_tuple().digits) > 6:
        percent = Context(4, ROUND_CEILING).plus(percent)
    return f"{percent.normalize():f}%"
