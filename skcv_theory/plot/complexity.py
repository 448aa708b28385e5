"""Error against complexity."""

import textwrap
from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from itertools import chain, compress, cycle, repeat
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._space.candidates import complexities, levels_of
from skcv_theory.model_selection.leaderboard import Standings, differences, paired_gaps
from skcv_theory.model_selection.penalized import PenalizedComplexitySelector
from skcv_theory.model_selection.selector import Selector
from skcv_theory.model_selection.summary import the_holdout
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, TRAINING, Display, plain
from skcv_theory.plot.effects import standings_of

_MOST_MARKERS = 40
_RIVALS_COLORS = ("#CC79A7", "#56B4E9", "#8C6D31", "0.25")
_MOST_LINES = 1 + len(_RIVALS_COLORS)
_LONGEST_NAME = 80  # letters in a row of the legend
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
        The same parameter under the next best settings of the others.
    names : sequence of str
        Those of `curve` and of each rival, if there are rivals.
    is_joined : bool
        False draws points without a line, for candidates that also differ in other parameters.
    unfinished : (values, curve), optional
        The points to draw hollow, because a race or a time limit left them with fewer splits. Such
        a candidate stands as far behind the winner as it was on those splits.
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
    names: tuple[str, ...] = ()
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
            The parameter along the x axis. The default is a selector's path, the rounds under
            `patience`, or else the parameter with most values around the winner.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        standings, metric = standings_of(selector), selector._metric_label()
        table, winner = standings.table, int(selector.best_index_)
        gaps = paired_gaps(table, np.arange(len(table)), winner)
        scores = np.where(table.is_complete, table.means, table.means[winner] - gaps)
        shown: dict[str, Any] = {}
        if isinstance(selector, PenalizedComplexitySelector):
            names = {"bound": "Training bound", "grm": "GRM criterion", "mdl": "Bits a row (MDL)"}
            name, is_rate, curve = names[metric], metric != "mdl", -scores
            shown["rows"] = "the training rows"
        else:
            is_rate = selector._metric_name() == "accuracy"
            is_holdout = isinstance(selector, Selector) and selector.n_splits_ == 1
            rows = "Holdout" if is_holdout else "Cross-validated"
            name = f"{rows} {'error' if is_rate else metric}"
            curve = 1 - scores if is_rate else scores
            shown = _statements(selector, is_rate)
            held = the_holdout(selector._evidence)
            shown["rows"] = held if is_holdout else f"{selector.n_splits_} splits of the rows"
            if not np.isnan(error := getattr(selector, "standard_error_", np.nan)):
                best = curve[table.best()]
                shown["band"] = (best, best + error) if is_rate else (best - error, best)

        param, lines = _lines(standings, param_name)
        (values, places), *rivals = lines
        if is_rate and (train := table.extras.get("mean_train_score")) is not None:
            shown["train_error"] = 1 - train[places]
        return cls(
            param,
            values,
            curve[places],
            int(np.flatnonzero(places == winner)[0]),
            name,
            is_rate,
            bound=selector.bound_,
            rivals=tuple((values, curve[places]) for values, places in rivals),
            names=_names(table, param, lines) if rivals else (),
            is_joined=_differ_only_in(param, table, places[:2]),
            unfinished=_unfinished(table, lines, curve),
            **shown,
        ).plot(ax)

    @property
    def _figure_size(self) -> tuple[float, float]:
        return 7.5, 4.8 + 0.3 * len(self.names)  # for the legend

    def _draw(self, ax: Any) -> None:
        x, *rivals_x = self._positions(ax)
        name, shown = plain(self.param_name.rpartition("__")[2]), np.isfinite(self.curve)
        style = {} if self.is_joined else {"marker": ".", "linestyle": ""}
        marked = {"marker": "." if shown.sum() <= _MOST_MARKERS else None} | style
        own_name, *rivals_names = self.names or (self.curve_name, "Other settings")
        ax.plot(x[shown], self.curve[shown], color=HELD_OUT, label=own_name, zorder=3, **marked)
        for at, (_, curve), label, color in zip(
            rivals_x, self.rivals, chain(rivals_names, repeat("_")), cycle(_RIVALS_COLORS)
        ):
            marker = "." if np.isfinite(curve).sum() <= _MOST_MARKERS else None
            ax.plot(at, curve, color=color, linewidth=1, marker=marker, label=label)
        if self.train_error is not None:
            ax.plot(x, self.train_error, color=TRAINING, label="Training error", **style)
        if self.band is not None:
            label = "Within one standard error of the best"
            ax.axhspan(*self.band, color=HELD_OUT, alpha=0.12, linewidth=0, label=label)
        label = f"Chosen: {name} = {_display.value_label(self.values[self.chosen])}"
        ax.plot(
            x[self.chosen], self.curve[self.chosen], "o", color=CHOICE, ms=9, label=label, zorder=4
        )
        self._draw_guarantee(ax)
        if self.baseline is not None:
            self._draw_baseline(ax, self.baseline)
        if self.unfinished is not None:
            hollow = {"color": NEUTRAL, "markerfacecolor": "white", "zorder": 3}
            ax.plot(rivals_x.pop(), self.unfinished[1], "o", label="On fewer splits", **hollow)

        ax.set(xlabel=name, ylabel="Error rate" if self.is_error_rate else self.curve_name)
        ax.set_title(self.rows and f"Scored on {self.rows}", loc="left", fontsize="medium")
        if self.is_error_rate:
            _display.as_percent(ax.yaxis)
        self._scale(ax, x)
        _display.legend_below(ax, 1 if self.names else 2)

    def _draw_baseline(self, ax: Any, height: float) -> None:
        """If it is far away, it must not flatten the rivals into one line."""
        low, high = ax.get_ylim()
        if self.rivals and max(low - height, height - high) > high - low:
            value = f"{height:.1%}" if self.is_error_rate else f"{height:.4g}"
            ax.plot([], [], " ", label=f"A constant model is off the scale, at {value}")
        else:
            ax.axhline(height, color=NEUTRAL, linestyle=":", label="A constant model")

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
        if all(value is None or isinstance(value, Real) for value in distinct.values()):
            distinct = {repr(value): value for value in levels_of(list(distinct.values()))[0]}
        places = {name: float(place) for place, name in enumerate(distinct)}
        longest = max(_MOST_LETTERS // len(distinct), _FEWEST_LETTERS)
        ax.set_xticks(
            list(places.values()), [_display.value_label(v, longest) for v in distinct.values()]
        )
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


class _Line(NamedTuple):
    values: Array  # of the parameter
    indices: Ints  # of their models


def _lines(standings: Standings, param: str | None) -> tuple[str, list[_Line]]:
    """The parameter to draw, and a line for each of the best settings of the others."""
    table, winner = standings.table, int(standings.indices[0])
    scored = standings.indices[np.r_[True, ~np.isnan(standings.gaps[1:])]]
    path_param = table.series[table.locate(winner)[0]].param
    if path_param is not None and param in (None, path_param):
        numbers = dict.fromkeys((np.searchsorted(table.starts, scored, side="right") - 1).tolist())
        with_path = [number for number in numbers if table.series[number].param == path_param]
        return path_param, [_path(table, number) for number in with_path[:_MOST_LINES]]

    settings = {index: table.params(index) for index in scored.tolist()}
    if param is None and not settings[winner]:
        return "candidate", [_Line(np.array(["as given"], dtype=object), np.array([winner]))]
    if (param := param or _most_varied(settings[winner], standings)) not in settings[winner]:
        raise ValueError(f"param_name must be one of {list(settings[winner])}; got {param!r}.")
    by_others = defaultdict(list)  # the best come first
    for index, each in settings.items():
        if param in each:
            by_others[repr(_other_settings(table, index, param))].append(index)
    groups = list(by_others.values())
    if len(groups) > _MOST_LINES and all(len(group) == 1 for group in groups):
        # As after random draws, no two differ in this parameter alone. Those that finished are
        # drawn together, unless a race has left too few for that.
        finished = [index for (index,) in groups if table.is_complete[index]]
        groups = [finished] if len(finished) > _MOST_LINES else groups
    lines = []
    for indices in map(sorted, groups[:_MOST_LINES]):
        values = np.fromiter((settings[index][param] for index in indices), dtype=object)
        is_numeric = all(value is None or isinstance(value, Real) for value in values)
        order = np.argsort(complexities(param, list(values), "smaller" if is_numeric else "first"))
        lines.append(_Line(values[order], np.array(indices)[order]))
    return param, lines


def _most_varied(winner: dict[str, Any], standings: Standings) -> str:
    """The parameter that gives the winner the longest line, or else the one with most values."""
    is_scored = ~np.isnan(standings.gaps)
    changes = [list(differences(each, winner)) for each in compress(standings.params, is_scored)]

    def variety(name: str) -> tuple[int, int]:
        values = {repr(each[name]) for each in standings.params if name in each}
        return changes.count([name]), len(values)

    return max(winner, key=variety)


def _path(table: ScoreTable, number: int) -> _Line:
    start, stop = table.starts[number : number + 2]
    indices = table.order[(start <= table.order) & (table.order < stop)]
    return _Line(np.fromiter(table.series[number].values, dtype=object)[indices - start], indices)


def _other_settings(table: ScoreTable, index: int, param: str) -> dict[str, Any]:
    """A size that we added is left out, since it is each setting's own best."""
    return {name: value for name, value in table.params_as_given(index).items() if name != param}


def _differ_only_in(param: str, table: ScoreTable, indices: Ints) -> bool:
    return len({repr(_other_settings(table, index, param)) for index in indices}) == 1


def _names(table: ScoreTable, param: str, lines: list[_Line]) -> tuple[str, ...]:
    """Each line by the settings that tell it from the others, and by its splits if some lack."""
    settings = [_other_settings(table, line.indices[0], param) for line in lines]
    varied = {name for one in settings for other in settings for name in differences(one, other)}
    labels, names, n_splits = _display.short_names(varied), [], table.n_splits_scored
    for own, line in zip(settings, lines, strict=True):
        parts = [
            f"{labels[name]}={_display.value_label(own[name])}" for name in own if name in varied
        ]
        name = textwrap.fill(", ".join(parts) or "the defaults", _LONGEST_NAME)
        if (most := n_splits[line.indices].max()) < len(table.split_scores):
            name += f" ({most} of {len(table.split_scores)} splits)"
        names.append(name)
    return tuple(names)


def _unfinished(
    table: ScoreTable, lines: list[_Line], curve: Floats
) -> tuple[Array, Floats] | None:
    """A long line has no marks, and its name tells its splits."""
    marked = [line for line in lines if len(line.indices) <= _MOST_MARKERS]
    if not marked:
        return None
    values, indices = map(np.concatenate, zip(*marked, strict=True))
    is_hollow = ~table.is_complete[indices] & np.isfinite(curve[indices])
    return (values[is_hollow], curve[indices[is_hollow]]) if is_hollow.any() else None
