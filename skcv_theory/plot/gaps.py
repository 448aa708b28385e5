"""The distribution of the gap between test and training error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory.bounds.deviation_report import DeviationReport
from skcv_theory.bounds.exchangeable import ExchangeableBound
from skcv_theory.certificates.wording import percent_confidence, percent_exact, percent_up
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, TRAINING, Display

_MOST_BARS = 30
_WIDEST_VIEW = 4  # times the gaps' own range, so that a loose bound cannot squash them
_OVER_THE_CLASS = "Union bound over all patterns of wrong rows that the model allows"


@dataclass(eq=False)
class GapDistributionDisplay(Display):
    """The gaps of the splits that were fitted, with each bound marked.

    Parameters
    ----------
    report : DeviationReport
        From `ExchangeableBound.report`.
    """

    report: DeviationReport

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *,
        bound: ExchangeableBound | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the report of `bound`, which is `ExchangeableBound()` by default."""
        return cls((bound or ExchangeableBound()).report(estimator, X, y)).plot(ax)

    def _draw(self, ax: Any) -> None:
        report, gaps = self.report, np.array(self.report.gaps)
        # Gaps come in steps of about one row, and bars of whole steps show no false comb.
        step = 1 / min(report.n_train, report.n_test)
        width = step * max(np.ceil(np.ptp(gaps) / step / _MOST_BARS), 1)
        bins = np.arange(gaps.min() - step / 2, gaps.max() + width, width)
        label = f"{report.n_splits:,} splits of these rows"
        ax.hist(gaps, bins, weights=np.full(len(gaps), 1 / len(gaps)), color=HELD_OUT, label=label)

        for name, gap, color, style in (
            (self._own_name(), report.deviation, BOUND, "-"),
            (
                "Union bound over the patterns of wrong rows that occur",
                report.union_deviation,
                CHOICE,
                "--",
            ),
            (_OVER_THE_CLASS, report.certified_deviation, TRAINING, "-."),
            ("Classical VC bound", report.vc_deviation, NEUTRAL, ":"),
        ):
            if gap is None:
                continue
            line = {"color": color, "linestyle": style, "linewidth": 2}
            if gap <= min(_WIDEST_VIEW * max(report.deviation, gaps.max(), step), 1):
                ax.axvline(gap, label=f"{name}: {percent_up(gap)}", **line)
            else:
                ax.plot([], [], label=f"{name}: {percent_up(gap)} (off the scale)", **line)
        title = f"At least {percent_confidence(report.delta)} of all splits lie within each bound"
        if report.confidence is None:
            title += " (on average)"
        elif report.method != "exact":
            title += f" ({percent_exact(report.confidence)} confidence)"
        ax.set_title(title, fontsize="medium")
        ax.set(xlabel="Gap between test and training error", ylabel="Share of splits")
        _display.as_percent(ax.xaxis)
        _display.as_percent(ax.yaxis)
        _display.legend_below(ax, 1)

    def _own_name(self) -> str:
        report = self.report
        if report.method == "union":
            return _OVER_THE_CLASS
        name = "True quantile" if report.method == "exact" else "Bound"
        return f"{name}, gap no. {report.rank:,} of these {report.n_splits:,} in rising order"
