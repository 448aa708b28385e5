"""A scorecard's points, over the rows by their totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Column, Estimator, Ints, Table
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.export.models import unwrapped
from skcv_theory.plot import _display
from skcv_theory.plot._display import HELD_OUT, TRAINING, Display, plain

_COLOURS = (TRAINING, HELD_OUT)  # of the two classes
_MOST_LEVEL_LABELS, _MOST_LABELS = 10, 30  # places for bars; between the two, labels stand upright
_LONGEST_LABEL = 45


@dataclass(eq=False)
class ScorecardDisplay(Display):
    """The points of a `ScorecardClassifier`, and how many rows of each class get each total.

    After `plot`, `ax_` frames two panels: `points_ax_`, and `totals_ax_` below it.

    Parameters
    ----------
    conditions : sequence of str
        The lines of the card.
    points : ndarray of int
        The points of each.
    threshold : float
        A total above it predicts the second class.
    classes : ndarray of shape (2,)
        The labels, with the card's positive class second.
    totals : ndarray of int
        The totals that occur, rising.
    counts : ndarray of shape (2, n_totals)
        The rows of each class at each total.
    """

    conditions: Sequence[str]
    points: Ints
    threshold: float
    classes: Array
    totals: Ints
    counts: Ints

    @classmethod
    def from_estimator(cls, estimator: Estimator, X: Table, y: Column, *, ax: Any = None) -> Self:
        """Draw a fitted card on any labelled rows.

        Parameters
        ----------
        estimator : estimator
            A fitted `ScorecardClassifier`: bare, ending a Pipeline, or chosen by a selector.
        X, y : table and labels
            The rows to count.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        """
        check_is_fitted(estimator)
        *steps, model = unwrapped(estimator)
        if not isinstance(model, ScorecardClassifier):
            raise TypeError(
                f"This display needs a ScorecardClassifier; got {type(model).__name__}."
            )
        for step in steps:
            X = step.transform(X)
        by_row = model.total_points(X)
        classes = model.classes_ if model._positive else model.classes_[::-1]
        check_consistent_length(by_row, y)
        in_class = [column_or_1d(y) == label for label in classes]
        if not np.logical_or(*in_class).all():
            raise ValueError(f"y has labels other than the card's, {model.classes_.tolist()}.")
        totals, places = np.unique(by_row, return_inverse=True)
        counts = np.array([np.bincount(places[rows], minlength=len(totals)) for rows in in_class])
        conditions = list(map(str, model.conditions_))
        return cls(conditions, model.points_, model.threshold_, classes, totals, counts).plot(ax)

    def _draw(self, ax: Any) -> None:
        height = min(0.07 * max(len(self.points), 1), 0.6)
        self.points_ax_ = ax.inset_axes((0, 1 - height, 1, height))
        self.totals_ax_ = ax.inset_axes((0, 0, 1, 0.95 - height))
        ax.set_axis_off()
        self._draw_points(self.points_ax_)
        self._draw_totals(self.totals_ax_)
        marks = [*self.totals_ax_.containers, *self.totals_ax_.lines]
        _display.legend_below(ax, 3, marks)

    def _draw_totals(self, ax: Any) -> None:
        first, second = self.counts
        both, names = first + second, list(map(plain, self.classes))
        # After a space, a label may start with "_", which matplotlib would otherwise hide.
        ax.bar(self.totals, first, color=_COLOURS[0], label=f" {names[0]}")
        bars = ax.bar(self.totals, second, bottom=first, color=_COLOURS[1], label=f" {names[1]}")
        title, n_places = "Total points", np.ptp(self.totals) + 1
        if n_places <= _MOST_LABELS:
            rates = [f"{rate:.1%}" if 0 < rate < 0.095 else f"{rate:.0%}" for rate in second / both]
            angle = 0 if n_places <= _MOST_LEVEL_LABELS else 90
            ax.bar_label(bars, rates, fontsize=8, rotation=angle, padding=2)
            title += f"; over each bar, the share of {names[1]}"
        verdict = f" {int(np.ceil(self.threshold))} or more: predict {names[1]}"
        ax.axvline(self.threshold, color="black", linestyle="--", linewidth=1, label=verdict)
        ax.set(xlabel=title, ylabel=f"Rows, of {both.sum():,}", ylim=(0, 1.25 * both.max()))
        ax.set_xlim(self.totals[0] - 1, self.totals[-1] + 1)  # the threshold may be far beyond
        for axis in (ax.xaxis, ax.yaxis):
            _display.whole_numbers(axis)
        ax.spines[["top", "right"]].set_visible(False)

    def _draw_points(self, ax: Any) -> None:
        lines, reach = np.arange(len(self.points)), 1.15 * np.abs(self.points).max(initial=1)
        size = min(10, 150 / max(len(lines), 1))
        bars = ax.barh(lines, self.points, color=[_COLOURS[int(p > 0)] for p in self.points])
        ax.bar_label(bars, [f"{points:+d}" for points in self.points], padding=3, fontsize=size)
        ax.set_yticks(lines, [_display.shortened(line, _LONGEST_LABEL) for line in self.conditions])
        ax.set(xlim=(-reach, reach), xticks=[], title="Points" if len(lines) else "No conditions")
        ax.invert_yaxis()
        ax.tick_params(length=0, labelsize=size)
        ax.spines[:].set_visible(False)
