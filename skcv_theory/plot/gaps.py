"""How a metric is distributed over the splits of one data set."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory._utils.checks import check_option
from skcv_theory.bounds.deviation_report import DeviationReport
from skcv_theory.bounds.exchangeable import ExchangeableBound
from skcv_theory.certificates.statement import is_rate
from skcv_theory.certificates.wording import percent_confidence, percent_exact, rounded
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, TRAINING, Display

_MOST_BARS = 30
_WIDEST_VIEW = 4  # times the values' own range, so that a loose bound cannot squash them
_OVER_THE_CLASS = "Union bound over all patterns of wrong rows that the model allows"
_OVER_THOSE_SEEN = "Union bound over the patterns of wrong rows that occur"

Mark = tuple[str, float, str, str]  # a label, a place, a colour and a line style


@dataclass(eq=False)
class GapDistributionDisplay(Display):
    """A histogram of the splits that were fitted, with each bound marked.

    Parameters
    ----------
    report : DeviationReport
        From `ExchangeableBound.report`.
    show : {"gap", "test"}, default="gap"
        Whether to draw the gaps between test and training values, or the test values.
    """

    report: DeviationReport
    show: str = field(default="gap", kw_only=True)

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *,
        bound: ExchangeableBound | None = None,
        groups: Column | None = None,
        show: str = "gap",
        ax: Any = None,
    ) -> Self:
        """Make a report, and draw it.

        Parameters
        ----------
        estimator, X, y, groups
            As in `ExchangeableBound.report`.
        bound : ExchangeableBound, optional
            The metric and the splits. The default is `ExchangeableBound()`.
        show : {"gap", "test"}, default="gap"
            What to draw.
        ax : Axes, optional
            Where to draw. The default is a new figure.
        """
        check_option("show", show, ("gap", "test"))
        report = (bound or ExchangeableBound()).report(estimator, X, y, groups=groups)
        return cls(report, show=show).plot(ax)

    def _draw(self, ax: Any) -> None:
        check_option("show", self.show, ("gap", "test"))
        report, shows_gaps = self.report, self.show == "gap"
        values = np.array(report.gaps if shows_gaps else report.test_values)
        if len(values) == 0:
            raise ValueError("This report was stored without its test values. Use show='gap'.")
        finite = values[np.isfinite(values)]
        label = f"{report.n_splits:,} {'stratified ' * report.stratified}splits of these "
        label += report.units
        if len(finite) < len(values):
            label += f" ({len(values) - len(finite):,} have no finite value)"
        bins, proportions = self._bins(finite), np.full(len(finite), 1 / len(values))
        ax.hist(finite, bins, weights=proportions, color=HELD_OUT, label=label)

        reach = (_WIDEST_VIEW - 1) * (bins[-1] - (0 if shows_gaps else bins[0]))
        lowest, highest = bins[0] - reach, bins[-1] + reach
        highest = min(highest, 1) if is_rate(report.metric) else highest
        for name, place, color, style in self._gap_marks() if shows_gaps else self._test_marks():
            line = {"color": color, "linestyle": style, "linewidth": 2}
            if lowest <= place <= highest:
                ax.axvline(place, label=name, **line)
            else:
                ax.plot([], [], label=f"{name} (off the scale)", **line)

        title = f"At least {percent_confidence(report.delta)} of all splits lie within each bound"
        if report.confidence is None:
            title += " (on average)"
        elif report.method != "exact":
            title += f" ({percent_exact(report.confidence)} confidence)"
        ax.set_title(title, fontsize="medium")
        side = "Gap between test and training" if shows_gaps else "Test"
        ax.set(xlabel=_display.shortened(f"{side} {report.quantity}", 90), ylabel="Share of splits")
        if is_rate(report.metric):
            _display.as_percent(ax.xaxis)
        _display.as_percent(ax.yaxis)
        _display.legend_below(ax, 1)

    def _bins(self, values: Floats) -> Floats:
        """Rates come in steps of about one row, and bars of whole steps show no false comb."""
        report, distinct = self.report, np.unique(values)
        if len(distinct) < 2:
            return np.histogram_bin_edges(values, _MOST_BARS)
        step = float(np.ptp(distinct)) / _MOST_BARS
        if report.metric in ("error", "accuracy") and report.units == "rows":
            step = 1 / (min(report.n_train, report.n_test) if self.show == "gap" else report.n_test)
        elif (differences := np.diff(distinct)).min() > step / 4:
            step = differences.min()
        width = step * max(np.ceil(np.ptp(distinct) / step / _MOST_BARS - 1e-9), 1)
        return np.arange(distinct[0] - step / 2, distinct[-1] + width, width)

    def _gap_marks(self) -> list[Mark]:
        report = self.report
        marks = [
            (self._own_name(), report.deviation, BOUND, "-"),
            (_OVER_THOSE_SEEN, report.union_deviation, CHOICE, "--"),
            (_OVER_THE_CLASS, report.certified_deviation, TRAINING, "-."),
            ("Classical VC bound", report.vc_deviation, NEUTRAL, ":"),
        ]
        return [
            (f"{name}: {self._shown(gap, 1)}", gap, color, style)
            for name, gap, color, style in marks
            if gap is not None
        ]

    def _test_marks(self) -> list[Mark]:
        report = self.report
        in_training = f"Mean in training: {self._shown(report.train_value)}"
        return [
            (f"{self._own_name()}: {report.claim()}", report.limit, BOUND, "-"),
            (in_training, report.train_value, TRAINING, "--"),
        ]

    def _shown(self, value: float, side: int = 0) -> str:
        return rounded(value, side, percent=is_rate(self.report.metric))

    def _own_name(self) -> str:
        report = self.report
        if report.method == "union":
            return _OVER_THE_CLASS
        name = "True quantile" if report.method == "exact" else "Bound"
        return f"{name}, which {report.rank:,} of these {report.n_splits:,} splits keep"
