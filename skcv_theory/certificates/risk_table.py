"""Calibration: the true rate of events in each band of predicted risk."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias, overload

import numpy as np

from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._typing import Array, Column, Floats, Ints, Table
from skcv_theory._utils.checks import check_between, check_count, check_flag
from skcv_theory._utils.columns import (
    as_column,
    check_aligned,
    check_spelling,
    columns_by_class,
    distinct_values,
    listed,
    repeated_groups,
)
from skcv_theory.certificates.logged import with_positive_class
from skcv_theory.certificates.risk_report import RiskTable
from skcv_theory.certificates.sampling import rate_limit
from skcv_theory.certificates.subgroups import MOST_SUBGROUPS, Partition
from skcv_theory.certificates.tables import Subgroups
from skcv_theory.metrics.outcomes import Targets, without_rounding_error
from skcv_theory.theory.means import mean_bound

RiskResult: TypeAlias = RiskTable | Subgroups[RiskTable]

DEFAULT_EDGES = 0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0


@dataclass(frozen=True)
class _Banded:
    """Rows in the bands of their risks, or by a scorecard's totals."""

    event: str
    is_event: Array
    risks: Floats
    bands: Ints  # each row's number among the `edges`, or its total
    edges: Floats | None  # [band, end]


@overload
def risk_table(y_true: Column, risks: Column, *, by: None = ..., **_: Any) -> RiskTable: ...
@overload
def risk_table(y_true: Column, risks: Column, **_: Any) -> RiskResult: ...
def risk_table(  # type: ignore[misc]  # the overloads leave the other keywords to this signature
    y_true: Column,
    risks: Column,
    *,
    bands: int | Column | None = None,
    delta: float = 0.05,
    groups: Column | None = None,
    pos_label: Any = None,
    by: Any = None,
    simultaneous: bool = True,
) -> RiskResult:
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
    by : column, table, or list or dict of columns, default=None
        Makes a table for each subgroup, as in `certify`. They divide `delta` equally, and each
        divides its part among its bands.
    simultaneous : bool, default=True
        If False, each band of each subgroup has the whole of `delta`, and holds on its own.

    Returns
    -------
    table : RiskTable or Subgroups
        The bands that hold any rows. `by` gives a mapping from each subgroup to its table.

    Examples
    --------
    >>> died = [1] * 3 + [0] * 97 + [1] * 30 + [0] * 20
    >>> table = risk_table(died, [0.04] * 100 + [0.35] * 50)
    >>> table.observed, table.lower.round(3), table.upper.round(3)
    (array([0.03, 0.6 ]), array([0.005, 0.432]), array([0.094, 0.752]))
    """
    options = {"groups": groups, "by": by, "simultaneous": simultaneous}
    return table_by_band(y_true, risks, bands=bands, delta=delta, pos_label=pos_label, **options)


def table_by_band(
    y_true: Column,
    risks: Column,
    classes: Array | None = None,
    *,
    bands: int | Column | None = None,
    pos_label: Any = None,
    **options: Any,
) -> RiskResult:
    """`risk_table`, for a model whose `classes` may be known. `options` are those of `_tables`."""
    check_aligned(y_true=y_true, risks=risks, groups=options.get("groups"), by=options.get("by"))
    y = _flat_labels(y_true)
    targets = _targets(y, _classes_of(y, pos_label) if classes is None else classes)
    labels, code = targets.labels, targets.code_of(pos_label)
    checked = _checked_risks(risks, len(y), labels, code)

    edges = _edges(bands)
    # In single precision, a risk of 0.7 is a little below the double 0.7.
    by_row = np.searchsorted(edges[1:-1].astype(checked.dtype), checked, side="right")
    ends = np.column_stack([edges[:-1], edges[1:]])
    banded = _Banded(str(labels[code]), targets.codes == code, checked, by_row, ends)
    return _tables(banded, **options)


def table_by_total(
    y_true: Column, totals: Ints, risks: Floats, classes: Array, pos_label: Any, **options: Any
) -> RiskResult:
    """The risk table of a scorecard, whose `risks` have a column for each of its two `classes`."""
    y = _flat_labels(y_true)
    if len(y) != len(totals):
        raise ValueError(f"X has {len(totals):,} rows, and y has {len(y):,} labels.")
    targets = _targets(y, classes)
    code = targets.code_of(pos_label)
    banded = _Banded(str(targets.labels[code]), targets.codes == code, risks[:, code], totals, None)
    return _tables(banded, **options)


def _tables(
    banded: _Banded,
    *,
    delta: float = 0.05,
    groups: Column | None = None,
    by: Any = None,
    simultaneous: bool = True,
    delta_share: DeltaShare = DeltaShare(),  # noqa: B008
    X: Table = None,
) -> RiskResult:
    """One table, or one for each subgroup. `by` may name columns of `X`."""
    delta, n_rows = check_between("delta", delta, 0, 1), len(banded.bands)
    simultaneous, codes = check_flag("simultaneous", simultaneous), repeated_groups(groups, n_rows)

    def table_of(rows: Ints | slice, subgroup: str | None, n_subgroups: int) -> RiskTable:
        occurring, places = np.unique(banded.bands[rows], return_inverse=True)
        n_subgroups, n_bands = (n_subgroups, len(occurring)) if simultaneous else (1, 1)
        level = _level(delta / n_subgroups, n_bands) + delta_share.log_share
        own_groups = None if codes is None else distinct_values(codes[rows])[1]
        return RiskTable(
            event=banded.event,
            delta=delta,
            n_candidates=delta_share.n_candidates,
            edges=None if banded.edges is None else banded.edges[occurring],
            totals=occurring if banded.edges is None else None,
            **_by_band(places, banded.is_event[rows], banded.risks[rows], own_groups, level),
            simultaneous=simultaneous,
            subgroup=subgroup,
            n_subgroups=n_subgroups,
        )

    if by is None:
        return table_of(slice(None), None, 1)
    partition = Partition.of(by, n_rows, X)
    if codes is not None:
        partition.check_whole_groups(codes)
    parts = partition.subgroups
    tables = {
        key: table_of(rows, partition.condition(key), len(parts)) for key, rows in parts.items()
    }
    return Subgroups(tables, partition.names)


def _by_band(
    places: Ints, is_event: Array, risks: Floats, codes: Ints | None, level: float
) -> dict[str, Any]:
    """The counts, rates and limits, given each row's place among the bands, and its group."""
    n_rows, outcomes = np.bincount(places), is_event.astype(np.float64)
    n_events = np.bincount(places[is_event], minlength=len(n_rows))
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
    edges = np.union1d([without_rounding_error(edge) for edge in inner], [0.0, 1.0])
    check_count("The number of bands", len(edges) - 1, maximum=MOST_SUBGROUPS)
    return edges
