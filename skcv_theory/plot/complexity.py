"""Error against complexity."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats
from skcv_theory.bounds._wording import percent_exact, percent_up
from skcv_theory.bounds.error_bound import ErrorBound
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, TRAINING, Display, plain
from skcv_theory.selection.penalized import PenalizedComplexitySelector

_MOST_MARKERS = 40
_LOG_SCALE_RATIO = 50


@dataclass(eq=False)
class ComplexityCurveDisplay(Display):
    """A selector's candidates, with its choice, the one-standard-error band and the bound.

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

    @classmethod
    def from_estimator(cls, selector: Estimator, *, ax: Any = None) -> Self:
        """Draw a fitted selector of either kind."""
        check_is_fitted(selector, "best_estimator_")
        candidates = selector._candidates
        order, scores, band = candidates.order, candidates.means, None
        if isinstance(selector, PenalizedComplexitySelector):
            names = {"bound": "Training bound", "grm": "GRM criterion", "mdl": "Bits a row (MDL)"}
            name, is_rate, curve = names[candidates.metric], candidates.metric != "mdl", -scores
        else:
            is_rate = candidates.metric == "accuracy"
            where = "Holdout" if selector.n_splits_ == 1 else "Cross-validated"
            name = f"{where} {'error' if is_rate else candidates.metric}"
            curve = 1 - scores if is_rate else scores
            best, error = curve[candidates.best()], selector.standard_error_
            if not np.isnan(error):
                band = (best, best + error) if is_rate else (best - error, best)

        train = candidates.columns.get("mean_train_score")
        return cls(
            candidates.param,
            np.fromiter(candidates.values, dtype=object)[order],
            curve[order],
            int(np.flatnonzero(order == selector.best_index_)[0]),
            name,
            is_rate,
            1 - train[order] if is_rate and train is not None else None,
            band,
            selector.bound_,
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
        if self.bound is not None:
            level, upper = percent_exact(1 - self.bound.delta), percent_up(self.bound.upper)
            label = f"Its true error is at most {upper} ({level} confidence)"
            if self.is_error_rate:
                ax.axhline(self.bound.upper, color=BOUND, linestyle="--", label=label)
            else:
                ax.set_title(label, fontsize="medium")

        ax.set(xlabel=name, ylabel="Error rate" if self.is_error_rate else self.curve_name)
        if self.is_error_rate:
            _display.as_percent(ax.yaxis)
        self._scale(ax, x)
        _display.legend_below(ax)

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
