"""Error against complexity."""

from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._space.candidates import complexities
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.model_selection.penalized import PenalizedComplexitySelector
from skcv_theory.model_selection.selector import Selector
from skcv_theory.model_selection.summary import the_holdout
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, TRAINING, Display, plain

Line = tuple[Array, Ints]  # values of the parameter, and their candidates

_MOST_MARKERS = 40
_MOST_LETTERS, _FEWEST_LETTERS = 60, 10  # of all labels along the x axis, and of one
_LOG_SCALE_RATIO = 50


@dataclass(eq=False)
class ComplexityCurveDisplay(Display):
    """A search's candidates, with its choice, the baseline and the winner's certificate.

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
    is_joined : bool
        False draws points without a line, for candidates that also differ in other parameters.
    unfinished : (values, curve), optional
        Candidates that a race or a time limit left with fewer splits, and their means over those.
    rows : str
        What the candidates were scored on.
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
    is_joined: bool = True
    unfinished: tuple[Array, Floats] | None = None
    rows: str = ""

    @classmethod
    def from_estimator(
        cls, selector: Estimator, param_name: str | None = None, *, ax: Any = None
    ) -> Self:
        """Draw a fitted selector or search.

        Parameters
        ----------
        selector : fitted selector, PathSearchCV or RandomizedPathSearchCV
            It must have chosen a winner.
        param_name : str, optional
            The parameter along the x axis. The default is a selector's path, or the parameter of a
            search that takes most values.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        if not isinstance(selector, BaseSearch):
            raise TypeError(
                "This display needs one of this package's selectors or searches; "
                f"got {type(selector).__name__}."
            )
        check_is_fitted(selector, "best_index_")
        table, metric = selector._scores(), selector._metric_label()
        shown: dict[str, Any] = {}
        if isinstance(selector, PenalizedComplexitySelector):
            names = {"bound": "Training bound", "grm": "GRM criterion", "mdl": "Bits a row (MDL)"}
            name, is_rate, curve = names[metric], metric != "mdl", -table.means
            shown["rows"] = "the training rows"
        else:
            is_rate = selector._metric_name() == "accuracy"
            is_holdout = isinstance(selector, Selector) and selector.n_splits_ == 1
            rows = "Holdout" if is_holdout else "Cross-validated"
            name = f"{rows} {'error' if is_rate else metric}"
            curve = 1 - table.means if is_rate else table.means
            shown = _statements(selector, is_rate)
            held = the_holdout(selector._evidence)
            shown["rows"] = held if is_holdout else f"{selector.n_splits_} splits of the rows"
            if not np.isnan(error := getattr(selector, "standard_error_", np.nan)):
                best = curve[table.best()]
                shown["band"] = (best, best + error) if is_rate else (best - error, best)

        winner = int(selector.best_index_)
        param, ((values, places), *rivals) = _lines(table, winner, param_name)
        if is_rate and (train := table.extras.get("mean_train_score")) is not None:
            shown["train_error"] = 1 - train[places]
        if selector.race or selector.max_time is not None:
            shown["unfinished"] = _unfinished(table, param, is_rate)
        return cls(
            param,
            values,
            curve[places],
            int(np.flatnonzero(places == winner)[0]),
            name,
            is_rate,
            bound=selector.bound_,
            rivals=tuple((values, curve[places]) for values, places in rivals),
            is_joined=_differ_only_in(param, table, places[:2]),
            **shown,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        x, *rivals_x = self._positions(ax)
        name, shown = plain(self.param_name.rpartition("__")[2]), np.isfinite(self.curve)
        style = {} if self.is_joined else {"marker": ".", "linestyle": ""}
        marked = {"marker": "." if shown.sum() <= _MOST_MARKERS else None} | style
        ax.plot(x[shown], self.curve[shown], color=HELD_OUT, label=self.curve_name, **marked)
        if self.train_error is not None:
            ax.plot(x, self.train_error, color=TRAINING, label="Training error", **style)
        if self.band is not None:
            label = "Within one standard error of the best"
            ax.axhspan(*self.band, color=HELD_OUT, alpha=0.12, linewidth=0, label=label)
        label = f"Chosen: {name} = {_text(self.values[self.chosen])}"
        ax.plot(x[self.chosen], self.curve[self.chosen], "o", color=CHOICE, ms=9, label=label)
        self._draw_guarantee(ax)
        if self.baseline is not None:
            ax.axhline(self.baseline, color=NEUTRAL, linestyle=":", label="A constant model")
        if self.unfinished is not None:
            label, at = "Dropped after fewer splits", rivals_x.pop()
            ax.plot(at, self.unfinished[1], "x", color=NEUTRAL, label=label)
        for number, (at, (_, curve)) in enumerate(zip(rivals_x, self.rivals, strict=True)):
            label = "_" if number else "Other settings"
            marker = "." if np.isfinite(curve).sum() == 1 else None  # too few for a line
            ax.plot(at, curve, color=HELD_OUT, alpha=0.3, lw=0.8, marker=marker, label=label)

        ax.set(xlabel=name, ylabel="Error rate" if self.is_error_rate else self.curve_name)
        ax.set_title(self.rows and f"Scored on {self.rows}", loc="left", fontsize="medium")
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
            label = f"Its true error is at most {percent_up(self.bound.upper)}"
            delta = self.bound.delta
            height = self.bound.upper if self.is_error_rate else np.nan
        else:
            return
        label += f"\n({percent_confidence(delta)} confidence)"
        if np.isfinite(height):
            ax.axhline(height, color=BOUND, linestyle="--", label=label)
        else:
            ax.set_title(label, fontsize="medium")

    @property
    def _all_values(self) -> list[Array]:
        others = self.rivals if self.unfinished is None else (*self.rivals, self.unfinished)
        return [self.values, *(values for values, _ in others)]

    @property
    def _is_numeric(self) -> bool:
        return all(isinstance(value, Real) for values in self._all_values for value in values)

    def _positions(self, ax: Any) -> list[Floats]:
        """Where each line's values stand. Unless all are numbers, each gets a tick of its own."""
        if self._is_numeric:
            return [values.astype(np.float64) for values in self._all_values]
        distinct = {repr(value): value for values in self._all_values for value in values}
        places = {name: float(place) for place, name in enumerate(distinct)}
        longest = max(_MOST_LETTERS // len(distinct), _FEWEST_LETTERS)
        ax.set_xticks(list(places.values()), [_text(v, longest) for v in distinct.values()])
        return [np.array([places[repr(value)] for value in values]) for values in self._all_values]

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


def _text(value: Any, longest: int = _MOST_LETTERS // 2) -> str:
    """A value on one short line. An estimator gives up its settings first."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    if len(text) > longest and hasattr(value, "fit"):
        text = type(value).__name__
    return plain(_display.shortened(text, longest))


def _statements(search: Estimator, is_error_rate: bool) -> dict[str, Any]:
    """The baseline and the certificate of the plotted metric, where it has them."""
    if search._evidence.is_weighted:  # neither speaks of weighted rows
        return {}
    found = search._statement()
    if found is None or found.baseline is None:
        return {"baseline": getattr(search, "_baseline", None) if is_error_rate else None}
    score = found.baseline if found.greater_is_better else -found.baseline
    is_needed = isinstance(found, Certificate) and not (is_error_rate and search.bound_)
    return {
        "certificate": found if is_needed else None,
        "baseline": 1 - score if is_error_rate else score,
    }


def _unfinished(table: ScoreTable, param: str, is_rate: bool) -> tuple[Array, Floats] | None:
    is_unfinished = np.isnan(table.means) & ~np.isnan(table.split_scores).all(axis=0)
    indices = [
        index for index in np.flatnonzero(is_unfinished).tolist() if param in table.params(index)
    ]
    if not indices:
        return None
    means = np.nanmean(table.split_scores[:, indices], axis=0)
    values: Array = np.fromiter((table.params(index)[param] for index in indices), dtype="O")
    return values, 1 - means if is_rate else means


def _differ_only_in(param: str, table: ScoreTable, indices: Ints) -> bool:
    return len({repr(table.params(index) | {param: None}) for index in indices}) == 1


def _lines(table: ScoreTable, winner: int, param: str | None) -> tuple[str, list[Line]]:
    """The parameter to draw, and a line for each setting of the others. The winner's is first."""
    own = table.locate(winner)[0]
    if (path_param := table.series[own].param) is not None and param in (None, path_param):
        lines = []
        for number in sorted(range(len(table.series)), key=lambda number: number != own):
            series, (start, stop) = table.series[number], table.starts[number : number + 2]
            if series.param == path_param and series.values is not None:
                places = table.order[(start <= table.order) & (table.order < stop)]
                lines.append((np.fromiter(series.values, dtype=object)[places - start], places))
        return path_param, lines

    settings = table.cv_results["params"]
    n_values = {n: len({repr(each[n]) for each in settings if n in each}) for n in settings[winner]}
    if param is None and not n_values:
        return "candidate", [(np.array(["as given"], dtype=object), np.array([winner]))]
    if (param := param or max(n_values, key=n_values.__getitem__)) not in n_values:
        raise ValueError(f"param_name must be one of {list(n_values)}; got {param!r}.")
    by_others = defaultdict(list)
    for index, each in enumerate(settings):
        if param in each:
            by_others[repr(each | {param: None})].append(index)
    groups = sorted(by_others.values(), key=lambda indices: winner not in indices)
    if len(groups[0]) == 1:  # as after random draws: no two differ in this parameter alone
        groups = [[index for indices in groups for index in indices]]
    lines = []
    for indices in groups:
        values = np.fromiter((settings[index][param] for index in indices), dtype=object)
        is_numeric = all(value is None or isinstance(value, Real) for value in values)
        order = np.argsort(complexities(param, list(values), "smaller" if is_numeric else "first"))
        lines.append((values[order], np.array(indices)[order]))
    return param, lines
