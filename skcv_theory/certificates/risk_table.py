"""Calibration: the true rate of events in each band of predicted risk."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import numpy as np

from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._reports.pages import Page, TextTable, page_text
from skcv_theory._reports.report import Count, Delta, JsonRecord, Reader, Report
from skcv_theory._typing import Array, Column, Floats, Ints
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.columns import (
    as_column,
    check_aligned,
    check_spelling,
    columns_by_class,
    distinct_values,
    listed,
    repeated_groups,
)
from skcv_theory.certificates import wording
from skcv_theory.certificates.logged import with_positive_class
from skcv_theory.certificates.sampling import rate_limit
from skcv_theory.certificates.subgroups import MOST_SUBGROUPS
from skcv_theory.metrics.outcomes import Targets
from skcv_theory.theory.means import mean_bound

DEFAULT_EDGES = 0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0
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
    """Predicted and observed risk by band, with limits on the true risk that all hold together.

    `risk_table` and `ScorecardClassifier.risk_table` return it. Each array has an entry for each
    band that holds any rows. It prints as a table, and `plot.RiskTableDisplay` draws it.

    Attributes
    ----------
    event : str
        The label whose risk is given.
    delta : float
        The chance that any band's true rate lies outside its limits is at most this.
    n_candidates : int
        The models among which these rows chose, and which share `delta`.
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

    def _page(self) -> Page:
        band = "total" if self.edges is None else "band"
        method, units, rows = "Clopper-Pearson", "rows", f"{self.n_rows.sum():,} rows"
        counts = {"rows": self.n_rows, "events": self.n_events}
        if self.n_groups is not None:
            method, units = "Gaffke", "groups"
            counts = {"groups": self.n_groups} | counts
            rows += f" in {self.n_groups.sum():,} groups, which count equally"
        corrections = wording.corrections(self.n_candidates, n_subgroups=len(self))
        notes = "; ".join([rows, method, *corrections]).replace("subgroups", f"{band}s")
        fixed = "card" if self.edges is None else "model or the bands"
        beyond = " otherwise" if self.n_candidates > 1 else ""
        sides = {"predicted": 0, "observed": 0, "lower": -1, "upper": 1}  # limits round outwards
        columns = {
            band: self._band_names(),
            **{name: [f"{count:,}" for count in values] for name, values in counts.items()},
            **{
                name: [wording.rounded(rate, side, percent=True) for rate in getattr(self, name)]
                for name, side in sides.items()
            },
        }
        cells = list(map(list, zip(*columns.values(), strict=True)))
        return [
            f"With {wording.percent_confidence(self.delta)} confidence, the true rate of "
            f"{wording.one_line(self.event)} lies between lower and upper for every {band} at once "
            f"({notes}).",
            TextTable(list(columns), cells, ">" * len(columns)),
            f"Assumes i.i.d. {units}, not drawn by class, that did not shape the {fixed}{beyond}.",
        ]

    def _band_names(self) -> list[str]:
        if self.edges is None:
            return list(map(str, np.asarray(self.totals)))
        return [
            f"[{_edge_text(start)}, {_edge_text(stop)}{']' if stop == 1 else ')'}"
            for start, stop in self.edges.tolist()
        ]


def risk_table(
    y_true: Column,
    risks: Column,
    *,
    bands: int | Column | None = None,
    delta: float = 0.05,
    groups: Column | None = None,
    pos_label: Any = None,
) -> RiskTable:
    """Check calibration: bound the true rate of events in each band of predicted risk.

    With probability at least ``1 - delta``, the limits of all bands hold together. They need rows
    that were not drawn by class, and from which neither the model nor the bands came.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The labels.
    risks : array-like of shape (n_samples,) or (n_samples, n_classes)
        The predicted probabilities of `pos_label`, or those of all labels: in sorted order, or in
        the columns of a data frame that bear their names.
    bands : int or sequence of float, default=None
        A number of bands of equal width, or the rising edges between bands. A band holds its left
        edge. The default edges are 2%, 5%, 10%, 20%, 30%, 50%, 70% and 90%.
    delta : float, default=0.05
        The chance that any limit fails.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group, such as a patient's, may depend on each other, and must lie in one band.
        The rates are then those of a random row of a random group.
    pos_label : label, default=None
        The event. By default, the second of two labels. Name it if no row may have had it.

    Returns
    -------
    table : RiskTable
        The bands that hold any rows.

    Examples
    --------
    >>> died = [1] * 3 + [0] * 97 + [1] * 30 + [0] * 20
    >>> table = risk_table(died, [0.04] * 100 + [0.35] * 50)
    >>> table.observed, table.lower.round(3), table.upper.round(3)
    (array([0.03, 0.6 ]), array([0.005, 0.432]), array([0.094, 0.752]))
    """
    return table_by_band(y_true, risks, DeltaShare(), None, bands, delta, groups, pos_label)


def table_by_band(
    y_true: Column,
    risks: Column,
    delta_share: DeltaShare,
    classes: Array | None,
    bands: int | Column | None = None,
    delta: float = 0.05,
    groups: Column | None = None,
    pos_label: Any = None,
) -> RiskTable:
    """`risk_table`, after a choice on these rows, for a model whose `classes` may be known."""
    check_aligned(y_true=y_true, risks=risks, groups=groups)
    y = _flat_labels(y_true)
    targets = _targets(y, _classes_of(y, pos_label) if classes is None else classes)
    labels, code = targets.labels, targets.code_of(pos_label)
    checked = _checked_risks(risks, len(y), labels, code)

    edges = _edges(bands)
    # In single precision, a risk of 0.7 is a little below the double 0.7.
    by_row = np.searchsorted(edges[1:-1].astype(checked.dtype), checked, side="right")
    occurring, places = distinct_values(by_row)
    return RiskTable(
        event=str(labels[code]),
        edges=np.column_stack([edges[:-1], edges[1:]])[occurring],
        totals=None,
        **_by_band(places, targets.codes == code, checked, delta, groups, delta_share),
    )


def table_by_total(
    y_true: Column,
    totals: Ints,
    risks: Floats,
    classes: Array,
    delta: float,
    groups: Column | None,
    pos_label: Any,
) -> RiskTable:
    """The risk table of a scorecard, whose `risks` have a column for each of its two `classes`."""
    y, labels = _flat_labels(y_true), classes.tolist()
    if len(y) != len(totals):
        raise ValueError(f"X has {len(totals):,} rows, and y has {len(y):,} labels.")
    targets = _targets(y, classes)
    code = 1 if pos_label is None else targets.code_of(pos_label)
    occurring, places = np.unique(totals, return_inverse=True)
    return RiskTable(
        event=str(labels[code]),
        edges=None,
        totals=occurring,
        **_by_band(places, targets.codes == code, risks[:, code], delta, groups, DeltaShare()),
    )


def _by_band(
    places: Ints,
    is_event: Array,
    risks: Floats,
    delta: float,
    groups: Column | None,
    delta_share: DeltaShare,
) -> dict[str, Any]:
    """The counts, rates and limits, given each row's place among the bands that occur."""
    delta = check_between("delta", delta, 0, 1)
    n_rows = np.bincount(places)
    n_events = np.bincount(places[is_event], minlength=len(n_rows))
    n_candidates, log_share = delta_share
    level = _level(delta, len(n_rows)) + log_share
    codes, outcomes = repeated_groups(groups, len(places)), is_event.astype(np.float64)
    if codes is None:
        counts = zip(n_events.tolist(), n_rows.tolist(), strict=True)
        limits = [(rate_limit(k, n, -1, level), rate_limit(k, n, 1, level)) for k, n in counts]
    else:  # each group stands in for its rows
        places, sizes = _band_of_each_group(places, codes), np.bincount(codes)
        outcomes, risks = np.bincount(codes, outcomes) / sizes, np.bincount(codes, risks) / sizes
        limits = [
            (1 - mean_bound(1 - rates, log_delta=level), mean_bound(rates, log_delta=level))
            for rates in (outcomes[places == place] for place in range(len(n_rows)))
        ]
    n_units, (lower, upper) = np.bincount(places), np.transpose(limits)
    return {
        "delta": delta,
        "n_candidates": n_candidates,
        "n_rows": n_rows,
        "n_events": n_events,
        "n_groups": None if codes is None else n_units,
        "predicted": np.minimum(np.bincount(places, risks) / n_units, 1),
        "observed": np.bincount(places, outcomes) / n_units,
        "lower": lower,
        "upper": upper,
    }


def _level(delta: float, n_bands: int) -> float:
    """The log of each limit's share of delta."""
    return math.log(delta) - math.log(2 * n_bands)


def _band_of_each_group(places: Ints, groups: Ints) -> Ints:
    by_group = np.empty(groups.max() + 1, dtype=np.int64)
    by_group[groups] = places
    if n_spread := len(np.unique(groups[by_group[groups] != places])):
        raise ValueError(
            f"Each group must lie in one band, and {n_spread:,} of {len(by_group):,} do not. "
            "Keep one row of each group, chosen without looking at the labels, and pass no groups."
        )
    return by_group


def _flat_labels(y_true: Column) -> Array:
    y = as_column(y_true, "y_true")
    if y.ndim != 1:
        raise ValueError(f"y_true must hold one label a row; got shape {y.shape}.")
    return y


def _classes_of(y: Array, pos_label: Any) -> Array:
    labels = distinct_values(y)[0]
    if any(isinstance(label, float) and label % 1 for label in labels):
        raise ValueError("y_true holds fractions, not classes. The labels come first, then risks.")
    labels = with_positive_class(labels, pos_label)
    check_spelling(labels, [], "y_true")
    if len(labels) < 2:
        raise ValueError(
            f"y_true has one class, {labels[0]!r}. If no row had the event, name it as pos_label."
        )
    return np.array(labels)


def _targets(y: Array, classes: Array) -> Targets:
    targets = Targets(y, classes)
    if others := targets.labels[len(classes) :]:
        raise ValueError(
            f"y has labels other than the model's, {listed(others)}; it knows "
            f"{listed(classes.tolist())}."
        )
    return targets


def _checked_risks(risks: Column, n_rows: int, labels: list[Any], code: int) -> Floats:
    values = as_column(risks, "risks")
    if len(values) != n_rows:
        raise ValueError(f"y_true has {n_rows:,} rows, and risks has {len(values):,}.")
    if values.shape[1:] not in ((), (len(labels),)):
        raise ValueError(
            f"risks must have one column, or one for each of the labels {listed(labels)}; got "
            f"shape {values.shape}."
        )
    if values.dtype.kind not in "biuf":
        raise ValueError(f"risks must be numbers in [0, 1]; got {values.ravel().tolist()[0]!r}.")
    if not 0 <= values.min() <= values.max() <= 1:
        raise ValueError(
            f"risks must be probabilities in [0, 1]; got values from {values.min():.6g} to "
            f"{values.max():.6g}. Divide percentages by 100; a raw score is no risk."
        )
    if values.ndim == 2:
        named = columns_by_class(risks, labels)
        values = values[:, code if named is None else named[code]]
    return values if values.dtype == np.float32 else values.astype(np.float64)


def _edges(bands: int | Column | None) -> Floats:
    """The edges of all bands, from 0 to 1."""
    if bands is None:
        return np.array(DEFAULT_EDGES)
    if np.ndim(bands) == 0:
        n_bands = check_count("bands", bands, maximum=MOST_SUBGROUPS)
        return np.arange(n_bands + 1) / n_bands
    inner = as_column(bands, "bands")
    are_numbers = inner.ndim == 1 and inner.dtype.kind in "iuf"
    are_in_range = are_numbers and inner[0] >= 0 and inner[-1] <= 1
    if not are_in_range or any(low >= high for low, high in pairwise(inner)):
        raise ValueError(f"bands must be a count, or rising edges in [0, 1]; got {bands!r}.")
    # `np.linspace` gives 0.7000000000000001, which a risk of 0.7 would not reach.
    edges = np.union1d([_without_rounding_error(edge) for edge in inner], [0.0, 1.0])
    check_count("The number of bands", len(edges) - 1, maximum=MOST_SUBGROUPS)
    return edges


def _without_rounding_error(edge: Any) -> float:
    """The decimal of at most six digits that an edge stands for, or else the edge as it is."""
    short, precision = float(f"{edge:.6g}"), np.finfo(np.result_type(edge, np.float32)).eps
    return short if math.isclose(short, edge, rel_tol=4 * float(precision)) else float(edge)


def _edge_text(edge: float) -> str:
    """Exact if it is short, and else rounded up, so that a band holds its printed left edge."""
    percent = Decimal(repr(edge)).scaleb(2)
    if len(percent.normalize().as_tuple().digits) > 6:
        percent = Context(4, ROUND_CEILING).plus(percent)
    return f"{percent.normalize():f}%"
