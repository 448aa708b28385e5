"""Which parameters of a search mattered."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.checks import import_extra
from skcv_theory.model_selection._space.candidates import levels_of, token
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.model_selection.leaderboard import Standings
from skcv_theory.plot import _display
from skcv_theory.plot._display import CHOICE, HELD_OUT, NEUTRAL, Display, plain

_MOST_COLUMNS = 3
_MOST_LEVELS, _FEWEST_DRAWS = 8, 5  # more numbers, or as many that seldom repeat, go on a scale
_N_BINS = 4  # of such a parameter, to measure what it explains
_LETTERS_ACROSS = 30  # that fit side by side under a panel
_LOG_SCALE_RATIO = 10
_HEADING = 0.01  # of a panel's height. The layout adds what the text needs
_FAR_BEHIND = 30  # times the typical gap


@dataclass(eq=False)
class ParameterEffectsDisplay(Display):
    """A panel for each tuned parameter, with a mark for each setting's gap to the winner.

    After `plot`, `axes_` holds the panels.

    Parameters
    ----------
    panels : dict of (values, places)
        For each parameter, in the order of the panels: its value in each setting that has it, and
        the places of those settings in `gaps`.
    gaps : ndarray
        How far each setting is behind the winner, which comes first.
    is_finished : ndarray
        Which settings were scored on every split. The others are drawn hollow.
    metric : str
        What the gaps measure.
    n_left_out : int
        How many settings have no gap, as they failed or were never scored.
    """

    panels: dict[str, tuple[Array, Ints]]
    gaps: Floats
    is_finished: Array
    _: KW_ONLY
    metric: str = "score"
    n_left_out: int = 0

    @classmethod
    def from_estimator(cls, search: Estimator, *, ax: Any = None) -> Self:
        """Draw a fitted search, with the parameters that explain most of the gaps first.

        Each parameter is judged alone, by the variance of the gaps between its values. That
        describes the settings that were scored, which after a race are mostly good ones.

        Parameters
        ----------
        search : fitted selector, PathSearchCV or RandomizedPathSearchCV
            It must have scored at least two settings. Sizes that it added get no panel.
        ax : matplotlib Axes, optional
            The space to divide among the panels. The default is a new figure.
        """
        standings = standings_of(search)
        kept = np.flatnonzero(np.isfinite(standings.gaps))
        table, gaps = standings.table, standings.gaps[kept]
        by_name: dict[str, dict[int, Any]] = {}
        for place, index in enumerate(standings.indices[kept].tolist()):
            for name, value in table.params_as_given(index).items():
                by_name.setdefault(name, {})[place] = value
        panels = {
            name: (np.fromiter(values.values(), dtype=object), np.array(list(values)))
            for name, values in by_name.items()
            if len(set(map(token, values.values()))) > 1
        }
        if not panels:
            raise ValueError(
                "No parameter has two values among the settings that were scored. For one "
                "setting's sizes, use ComplexityCurveDisplay."
            )
        explained = {name: _explained(values, gaps[at]) for name, (values, at) in panels.items()}
        return cls(
            {name: panels[name] for name in sorted(panels, key=lambda name: -explained[name])},
            gaps,
            table.is_complete[standings.indices[kept]],
            metric=search._metric_label(),
            n_left_out=len(standings) - len(kept),
        ).plot(ax)

    @property
    def _shape(self) -> tuple[int, int]:
        n_rows = math.ceil(len(self.panels) / _MOST_COLUMNS)
        return n_rows, math.ceil(len(self.panels) / n_rows)

    @property
    def _figure_size(self) -> tuple[float, float]:
        n_rows, n_columns = self._shape
        return max(1 + 3 * n_columns, 6), 1 + 2.6 * n_rows

    def _draw(self, ax: Any) -> None:
        ax.set_axis_off()
        n_rows, n_columns = self._shape
        heights = [_HEADING] + [1] * n_rows
        grid = ax.get_subplotspec().subgridspec(1 + n_rows, n_columns, height_ratios=heights)
        names = _display.short_names(self.panels)
        self.axes_: list[Any] = []
        for number, (name, (values, places)) in enumerate(self.panels.items()):
            panel = ax.figure.add_subplot(
                grid[n_columns + number], sharey=next(iter(self.axes_), None)
            )
            self._draw_marks(panel, _positions(panel, values), places)
            panel.set_xlabel(names[name])
            panel.spines[["top", "right"]].set_visible(False)
            if number % n_columns == 0:
                panel.set_ylabel(f"Gap in {plain(self.metric)}")
            else:
                panel.tick_params(labelleft=False)
            self.axes_.append(panel)
        self._scale_gaps(self.axes_[0])
        self._draw_heading(ax.figure.add_subplot(grid[0, :]))

    def _draw_heading(self, ax: Any) -> None:
        title = f"{len(self.gaps):,} settings, the best at the top"
        if self.n_left_out:
            title += f"; {self.n_left_out:,} more have no score"
        marks = {line.get_label(): line for panel in self.axes_ for line in panel.lines}
        shown = [line for label, line in marks.items() if not label.startswith("_")]
        ax.legend(handles=shown, title=title, loc="lower center", ncols=3, frameon=False)
        ax.set_axis_off()

    def _draw_marks(self, ax: Any, x: Floats, places: Ints) -> None:
        gaps, is_winner, is_finished = self.gaps[places], places == 0, self.is_finished[places]
        ax.axhline(0, color=NEUTRAL, linewidth=0.5)
        kinds: list[tuple[Array, str, dict[str, Any]]] = [
            (is_winner, "Winner", {"color": CHOICE, "markersize": 9, "zorder": 3}),
            (is_finished & ~is_winner, "All splits", {"color": HELD_OUT, "alpha": 0.6}),
            (~is_finished, "Fewer splits", {"color": HELD_OUT, "markerfacecolor": "none"}),
        ]
        for is_drawn, label, style in kinds:
            if is_drawn.any():
                ax.plot(x[is_drawn], gaps[is_drawn], "o", label=label, **style)

    def _scale_gaps(self, ax: Any) -> None:
        """A few settings that are far behind must not flatten the rest."""
        sizes = np.abs(self.gaps[self.gaps != 0])
        if len(sizes) and sizes.max() > _FAR_BEHIND * np.median(sizes):
            ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(sizes))))
            ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
            ax.autoscale_view()
        ax.invert_yaxis()


def standings_of(search: Estimator) -> Standings:
    if not isinstance(search, BaseSearch):
        raise TypeError(
            "This display needs one of this package's selectors or searches; "
            f"got {type(search).__name__}."
        )
    check_is_fitted(search, "best_index_")
    return search._standings()


def _is_on_a_scale(values: Array) -> bool:
    if not all(isinstance(value, Real) for value in values):
        return False
    n_distinct = len(set(values))
    return n_distinct > _MOST_LEVELS or n_distinct >= max(_FEWEST_DRAWS, len(values) / 2)


def _explained(values: Array, gaps: Floats) -> float:
    """The sum of squares between the values, less what so many groups would show by chance."""
    groups = levels_of(values)[1]
    if _is_on_a_scale(values):
        groups = (rankdata(groups, method="min") - 1) * _N_BINS // len(groups)
    groups = np.unique(groups, return_inverse=True)[1]
    means, n_groups = (np.bincount(groups, gaps) / np.bincount(groups))[groups], groups.max() + 1
    by_chance = ((gaps - means) ** 2).sum() / max(len(gaps) - n_groups, 1) * (n_groups - 1)
    return float(((means - gaps.mean()) ** 2).sum() - by_chance)


def _positions(ax: Any, values: Array) -> Floats:
    """Where the marks stand: on a scale, or spread a little around a tick for each value."""
    if _is_on_a_scale(values):
        x = values.astype(np.float64)
        if x.max() > _LOG_SCALE_RATIO * x.min() > 0 and np.median(x) < (x.min() + x.max()) / 3:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
            ax.xaxis.set_minor_formatter(import_extra("matplotlib.ticker", "plot").NullFormatter())
        return x
    levels, places = levels_of(values)
    labels = [_display.value_label(value) for value in levels]
    is_crowded = max(map(len, labels)) * len(labels) > _LETTERS_ACROSS
    slant = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(range(len(levels)), labels, **slant)
    ax.set_xlim(-0.5, len(levels) - 0.5)
    return places + np.random.default_rng(0).uniform(-0.15, 0.15, len(places))
