"""A calibration plot with limits that hold together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.columns import check_aligned
from skcv_theory._utils.rows import copy_of
from skcv_theory.certificates.predictions import positive_class
from skcv_theory.certificates.risk_report import RiskTable
from skcv_theory.certificates.risk_table import risk_table, table_by_band
from skcv_theory.certificates.wording import one_line, percent_confidence
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, HELD_OUT, NEUTRAL, Display

_LONGEST_LABEL = 30


@dataclass(eq=False)
class RiskTableDisplay(Display):
    """The observed rate of each band against its predicted risk, with limits on the true rate.

    A band whose limits leave out the diagonal is miscalibrated.

    Parameters
    ----------
    table : RiskTable
        The result of `risk_table` or of `ScorecardClassifier.risk_table`.
    """

    table: RiskTable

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
        return cls(table_by_band(y, risks, delta_share, classes, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        table = self.table
        event = _display.shortened(one_line(table.event), _LONGEST_LABEL)
        band = "total" if table.edges is None else "band"
        ax.axline((0, 0), slope=1, color=NEUTRAL, linestyle="--", linewidth=1, label="Calibrated")
        limits = f"{percent_confidence(table.delta)} limits, for all {band}s together"
        ax.vlines(table.predicted, table.lower, table.upper, BOUND, linewidth=1.5, label=limits)
        areas = 12 + 110 * table.n_rows / table.n_rows.max()
        label = f"Observed rate of a {band} (larger: more rows)"
        ax.scatter(table.predicted, table.observed, areas, HELD_OUT, zorder=3, label=label)

        right = max(min(1.1 * table.predicted.max(), 1), 1e-4)
        top = max(table.upper.max(), right)
        ax.set(xlim=(-0.02 * right, 1.02 * right), ylim=(-0.02 * top, 1.02 * top))
        groups = "" if table.n_groups is None else f" in {table.n_groups.sum():,} groups"
        ax.set_title(f"Calibration on {table.n_rows.sum():,} rows{groups}")
        ax.set(xlabel=f"Predicted risk of {event}", ylabel=f"Rate of {event}")
        for axis in (ax.xaxis, ax.yaxis):
            _display.as_percent(axis)
        _display.legend_below(ax)
