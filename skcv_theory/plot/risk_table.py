"""A calibration plot with certified limits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.columns import check_aligned
from skcv_theory._utils.rows import copy_of
from skcv_theory.certificates.predictions import positive_class
from skcv_theory.certificates.risk_report import RiskTable
from skcv_theory.certificates.risk_table import RiskResult, risk_table, table_by_band
from skcv_theory.certificates.wording import key_text, one_line, percent_confidence
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, HELD_OUT, NEUTRAL, Display

_LONGEST_LABEL = 30
_BULK = 0.9  # of the rows. The view is made for their bands
_CROWDED = 0.35  # of an axis. If the bulk would take less, the scale is a square root
_ROOT_TICKS = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0


@dataclass(eq=False)
class RiskTableDisplay(Display):
    """The observed rate of each band against its predicted risk, with limits on the true rate.

    A band whose limits leave out the diagonal is miscalibrated. A small band does not flatten the
    rest: a limit beyond the view is an arrow, and crowded low risks get a square-root scale.

    Parameters
    ----------
    table : RiskTable or Subgroups
        The result of `risk_table` or of `ScorecardClassifier.risk_table`. Each subgroup has a
        colour, so at most 8 are drawn.
    """

    table: RiskResult

    @classmethod
    def from_predictions(
        cls, y_true: Column, risks: Column, *, ax: Any = None, **options: Any
    ) -> Self:
        """Draw the risk table of predicted probabilities.

        Parameters
        ----------
        y_true, risks : array-like of shape (n_samples,)
            The labels of rows that the model has not seen, and their predicted risks.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        **options
            The keywords of `risk_table`.
        """
        return cls(risk_table(y_true, risks, **options)).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, X: Table, y: Column, *, ax: Any = None, **options: Any
    ) -> Self:
        """Draw the risk table of a fitted classifier. A scorecard's goes by total, without `bands`.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier with `predict_proba`.
        X, y : table and labels
            Rows that it was not fitted on. If they made a search's choice, the limits allow for it.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        **options
            The keywords of `risk_table`.
        """
        if isinstance(estimator, ScorecardClassifier) and "bands" not in options:
            return cls(estimator.risk_table(X, y, **options)).plot(ax)
        check_consistent_length(X, y)
        check_aligned(X=X, y=y)
        risks, classes = estimator.predict_proba(copy_of(X)), np.asarray(estimator.classes_)
        delta_share = (
            judge(Case.of(estimator, X, y, options.get("groups"))).require_certificate().delta_share
        )
        options["pos_label"] = positive_class(estimator, options.get("pos_label"))
        table = table_by_band(y, risks, classes, delta_share=delta_share, X=X, **options)
        return cls(table).plot(ax)

    def _draw(self, ax: Any) -> None:
        tables = [self.table] if isinstance(self.table, RiskTable) else list(self.table.values())
        if len(tables) > len(_display.SERIES):
            raise ValueError(
                f"RiskTableDisplay draws at most {len(_display.SERIES)} subgroups; got "
                f"{len(tables):,}. Draw each one's table, or use to_frame()."
            )
        ax.plot([0, 1], [0, 1], "--", color=NEUTRAL, linewidth=1, label="Calibrated")
        top, most_rows = _set_view(ax, tables), max(table.n_rows.max() for table in tables)
        for table, (limit_style, point_style) in zip(tables, self._styles(tables[0]), strict=True):
            ax.vlines(table.predicted, table.lower, table.upper, linewidth=1.5, **limit_style)
            beyond = table.predicted[table.upper > top]
            ax.plot(beyond, np.full(len(beyond), top), "^", color=limit_style["color"])
            areas = 12 + 110 * table.n_rows / most_rows
            ax.scatter(table.predicted, table.observed, areas, zorder=3, **point_style)

        n_rows = sum(table.n_rows.sum() for table in tables)
        n_groups = sum(table.n_groups.sum() for table in tables if table.n_groups is not None)
        groups = f" in {n_groups:,} groups" if n_groups else ""
        ax.set_title(f"Calibration on {n_rows:,} rows{groups}")
        event = _label(tables[0].event)
        scale = "" if ax.get_xscale() == "linear" else ", on square-root scales"
        ax.set(xlabel=f"Predicted risk of {event}{scale}", ylabel=f"Rate of {event}")
        _display.legend_below(ax)

    def _styles(self, first: RiskTable) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """For each table, the colour and the label of its limits, and those of its points."""
        band = "total" if first.edges is None else "band"
        held = f"for all {band}s together" if first.simultaneous else f"for each {band} on its own"
        limits = f"{percent_confidence(first.delta)} limits, {held}"
        if isinstance(self.table, RiskTable):
            points = f"Observed rate of a {band} (larger: more rows)"
            return [({"color": BOUND, "label": limits}, {"color": HELD_OUT, "label": points})]
        title = self.table._title()
        return [
            (
                {"color": colour, "label": None if place else limits},
                {"color": colour, "label": f" {_label(title)} {_label(key_text(key))}"},
            )
            for place, (key, colour) in enumerate(zip(self.table, _display.SERIES, strict=False))
        ]


def _label(text: str) -> str:
    return _display.shortened(one_line(text), _LONGEST_LABEL)


def _set_view(ax: Any, tables: list[RiskTable]) -> float:
    """Show every point, and the limits of the bulk of the rows. Return the highest rate shown."""
    n_rows, predicted, observed, upper = (
        np.concatenate([getattr(table, name) for table in tables])
        for name in ("n_rows", "predicted", "observed", "upper")
    )

    def of_bulk(values: Floats) -> float:
        return float(np.quantile(np.repeat(values, n_rows), _BULK))

    right = max(min(1.1 * predicted.max(), 1), 1e-4)
    needed = max(right, observed.max(), of_bulk(upper))
    top = min(max(upper.max(), right), 1.25 * needed)
    if min(of_bulk(predicted) / right, of_bulk(upper) / top) < _CROWDED:
        margin = 0.02**2
        ax.set_xscale("function", functions=(_signed_root, _signed_square))
        ax.set_yscale("function", functions=(_signed_root, _signed_square))
        _set_root_ticks(ax.xaxis, right)
        _set_root_ticks(ax.yaxis, top)
    else:
        margin = 0.02
        _display.as_percent(ax.xaxis)
        _display.as_percent(ax.yaxis)
    ax.set(xlim=(-margin * right, 1.02 * right), ylim=(-margin * top, 1.03 * top))
    return float(top)


def _set_root_ticks(axis: Any, end: float) -> None:
    """Round rates that stand at least a tenth of the axis apart."""
    ticks = [0.0]
    for tick in _ROOT_TICKS:
        if tick <= end and tick**0.5 - ticks[-1] ** 0.5 >= end**0.5 / 10:
            ticks.append(tick)
    axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])


def _signed_root(values: Array) -> Array:
    return np.sign(values) * np.sqrt(np.abs(values))


def _signed_square(values: Array) -> Array:
    return values * np.abs(values)
