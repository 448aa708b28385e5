"""Error against complexity."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.model_selection.base import Selector
from skcv_theory.model_selection.penalized import PenalizedComplexitySelector
from skcv_theory.model_selection.summary import settings_text
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, TRAINING, Display, plain

_MOST_MARKERS = 40
_LOG_SCALE_RATIO = 50


@dataclass(eq=False)
class ComplexityCurveDisplay(Display):
    """A selector's candidates, with its choice, the baseline and the winner's certificate.

    Parameters
    ----------
    param_name : str
        The tuned parameter.
    values, curve : ndarray
        Its values, from the simplest on, and what the selector judged them by.
    chosen : int
        The position of the winner.
    curve_name : str
        What `curve` measures.
    is_error_rate : bool
        Whether `curve` shares its scale with `train_error` and `bound`.
    train_error, band, bound : optional
        The training error rates; the ends of the one-standard-error band; the `ErrorBound`.
    certificate : Certificate, optional
        Of the metric that `curve` measures. It is drawn in place of `bound`.
    baseline : float, optional
        A constant model's value, on the scale of `curve`.
    rivals : sequence of (values, curve)
        The same parameter under the grid's other settings.
    """

    param_name: str
    values: Array
    curve: Floats
    chosen: int
    curve_name: str = "Holdout error"
    is_error_rate: bool = True
    train_error: Floats | None = None
    band: tuple[float, float] | None = None
    bound: ErrorBound | None = None
    _: KW_ONLY
    certificate: Certificate | None = None
    baseline: float | None = None
    rivals: tuple[tuple[Array, Floats], ...] = ()

    @classmethod
    def from_estimator(cls, selector: Estimator, *, ax: Any = None) -> Self:
        """Draw a fitted selector of either kind."""
        if not isinstance(selector, Selector):
            raise TypeError(
                f"This display needs one of the two selectors; got {type(selector).__name__}."
            )
        check_is_fitted(selector, "best_estimator_")
        table, shown = selector._table, {}
        if isinstance(selector, PenalizedComplexitySelector):
            names = {"bound": "Training bound", "grm": "GRM criterion", "mdl": "Bits a row (MDL)"}
            name, is_rate, curve = names[table.metric], table.metric != "mdl", -table.means
        else:
            is_rate = table.metric == "accuracy"
            where = "Holdout" if selector.n_splits_ == 1 else "Cross-validated"
            name = f"{where} {'error' if is_rate else table.metric}"
            curve = 1 - table.means if is_rate else table.means
            shown = _statements(selector, is_rate)
            best, error = curve[table.best()], selector.standard_error_
            if not np.isnan(error):
                shown["band"] = (best, best + error) if is_rate else (best - error, best)

        (param, values, places), *rivals = _lines(table, selector.best_index_)
        if is_rate and (train := table.columns.get("mean_train_score")) is not None:
            shown["train_error"] = 1 - train[places]
        return cls(
            param,
            values,
            curve[places],
            int(np.flatnonzero(places == selector.best_index_)[0]),
            name,
            is_rate,
            bound=selector.bound_,
            rivals=tuple((values, curve[places]) for _, values, places in rivals),
            **shown,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        x, name = self._x_axis(ax), plain(self.param_name.rpartition("__")[2])
        shown = np.isfinite(self.curve)
        marker = "." if shown.sum() <= _MOST_MARKERS else None
        ax.plot(x[shown], self.curve[shown], color=HELD_OUT, marker=marker, label=self.curve_name)
        if self.train_error is not None:
            ax.plot(x, self.train_error, color=TRAINING, label="Training error")
        if self.band is not None:
            label = "Within one standard error of the best"
            ax.axhspan(*self.band, color=HELD_OUT, alpha=0.12, linewidth=0, label=label)
        value = self.values[self.chosen]
        label = f"Chosen: {name} = {f'{value:.4g}' if isinstance(value, float) else plain(value)}"
        ax.plot(x[self.chosen], self.curve[self.chosen], "o", color=CHOICE, ms=9, label=label)
        self._draw_guarantee(ax)
        if self.baseline is not None:
            ax.axhline(self.baseline, color=NEUTRAL, linestyle=":", label="A constant model")
        for number, (values, curve) in enumerate(self.rivals if self._is_numeric else ()):
            label = "_" if number else "The grid's other settings"
            ax.plot(
                values.astype(np.float64), curve, color=HELD_OUT, alpha=0.3, lw=0.8, label=label
            )

        ax.set(xlabel=name, ylabel="Error rate" if self.is_error_rate else self.curve_name)
        if self.is_error_rate:
            _display.as_percent(ax.yaxis)
        self._scale(ax, x)
        _display.legend_below(ax)

    def _draw_guarantee(self, ax: Any) -> None:
        if (found := self.certificate) is not None:
            label = f"Its true {plain(found.quantity)} is {found.claim()}"
            # The curve has the scorer's sign, which makes greater better.
            height = found.limit if found.greater_is_better else -found.limit
            delta, height = found.delta, 1 - height if self.is_error_rate else height
            if self.is_error_rate:
                label = f"Its true error is at most {percent_up(height)}"
        elif self.bound is not None:
            label, delta = (
                f"Its true error is at most {percent_up(self.bound.upper)}",
                self.bound.delta,
            )
            height = self.bound.upper if self.is_error_rate else np.nan
        else:
            return
        label += f"\n({percent_confidence(delta)} confidence)"
        if np.isfinite(height):
            ax.axhline(height, color=BOUND, linestyle="--", label=label)
        else:
            ax.set_title(label, fontsize="medium")

    @property
    def _is_numeric(self) -> bool:
        return all(isinstance(value, Real) for value in self.values)

    def _x_axis(self, ax: Any) -> Floats:
        if self._is_numeric:
            return self.values.astype(np.float64)
        positions = np.arange(len(self.values), dtype=np.float64)
        ax.set_xticks(positions, map(plain, self.values))
        return positions

    def _scale(self, ax: Any, x: Floats) -> None:
        positive = x[x > 0]
        if not self._is_numeric or len(positive) == 0:
            return
        if positive.max() < _LOG_SCALE_RATIO * positive.min():
            if (x == x.round()).all():
                _display.whole_numbers(ax.xaxis)
        elif len(positive) == len(x):
            _display.plain_log_scale(ax)
        else:
            ax.set_xscale(
                "symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.3
            )
            ax.set_xlim(left=min(x.min(), -0.2 * positive.min()))


def _statements(selector: Estimator, is_error_rate: bool) -> dict[str, Any]:
    """The baseline and the certificate of the plotted metric, where it has them."""
    if selector._grounds.is_weighted:  # neither speaks of weighted rows
        return {}
    if is_error_rate and (selector.bound_ is not None or selector.n_splits_ > 1):
        return {"baseline": selector._baseline}
    metric = selector._table.metric if selector.scoring is None else None
    found = certificate = attempt(lambda: selector.certify(metric))
    if isinstance(found, Failure):
        found, certificate = (
            attempt(lambda: selector.estimate_interval(metric, n_resamples=50)),
            None,
        )
    if isinstance(found, Failure) or found.baseline is None:
        return {"certificate": certificate}
    score = found.baseline if found.greater_is_better else -found.baseline
    return {"certificate": certificate, "baseline": 1 - score if is_error_rate else score}


def _lines(table: Any, winner: int) -> list[tuple[str, Array, Array]]:
    """The parameter, its values and their candidates: for the winner's series, then its like."""
    candidates, order = table.candidates, table.order
    own = candidates.locate(winner)[0]
    if (param := candidates.series[own].param) is None:
        names = [settings_text(candidates.params(index)) for index in order]
        return [("candidate", np.array(names, dtype=object), order)]
    lines = []
    for number in sorted(range(len(candidates.series)), key=lambda number: number != own):
        series, (start, stop) = candidates.series[number], candidates.starts[number : number + 2]
        if series.param == param:
            places = order[(start <= order) & (order < stop)]
            lines.append((param, np.fromiter(series.values, dtype=object)[places - start], places))
    return lines
