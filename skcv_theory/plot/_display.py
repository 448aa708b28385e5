"""What every Display does alike."""

import textwrap
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Self

from skcv_theory._utils.checks import import_extra

# Colours keep their meaning from picture to picture, and stay apart for colour-blind readers.
HELD_OUT, TRAINING, BOUND, CHOICE, NEUTRAL = "#0072B2", "#E69F00", "#D55E00", "#009E73", "0.45"
SERIES = HELD_OUT, BOUND, CHOICE, TRAINING, "#CC79A7", "#56B4E9", "black", "#8C564B"  # no meaning

_WIDEST_LEGEND = 1.25  # of the width of its axes, less what their labels take at the side
_FEWEST_LETTERS = 20  # in a wrapped line of a legend


class Display(ABC):
    """Stores what is drawn. After `plot` it has `ax_` and `figure_`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `dataclass` keeps a class's own repr, and replaces an inherited one by all the arrays.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        state = "drawn on .figure_" if hasattr(self, "figure_") else "not drawn; call .plot()"
        return f"<{type(self).__name__}, {state}>"

    def plot(self, ax: Any = None) -> Self:
        """Draw what the display holds.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.

        Returns
        -------
        self : Display
            The display, with `ax_` and `figure_`.
        """
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", "plot")
            _, ax = pyplot.subplots(figsize=self._figure_size, layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        return self

    @property
    def _figure_size(self) -> tuple[float, float]:
        return 7.5, 4.8

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


def plain(text: Any) -> str:
    """A user's name, with nothing in it that matplotlib would take for mathematics."""
    return str(text).replace("$", r"\$")


def shortened(text: str, longest: int) -> str:
    """A long text without its middle, since names and conditions often differ at the end."""
    half = longest // 2
    return plain(text if len(text) <= longest else f"{text[:half]}…{text[half + 1 - longest :]}")


def value_label(value: Any, longest: int = 30) -> str:
    """A parameter's value on one short line. An estimator gives up its settings first."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    if hasattr(value, "fit") and (len(text) > longest or text.endswith("()")):
        text = type(value).__name__
    return shortened(text, longest)


def short_names(params: Collection[str]) -> dict[str, str]:
    """Each parameter without the names of its steps, unless another would then have its name."""
    ends = {name: name.rpartition("__")[2] for name in params}
    counts = Counter(ends.values())
    return {name: plain(end if counts[end] == 1 else name) for name, end in ends.items()}


def legend_below(ax: Any, most_columns: int = 2, marks: Sequence[Any] | None = None) -> None:
    """Half an inch below `ax`, and no wider, so that it keeps clear of a neighbour's legend.

    `marks` are by default the labelled ones of `ax`.
    """
    marks = ax.get_legend_handles_labels()[0] if marks is None else marks
    labels = [mark.get_label() for mark in marks]
    shift = import_extra("matplotlib.transforms", "plot").ScaledTranslation
    below = ax.transAxes + shift(0, -0.5, ax.figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    side_labels = ax.yaxis.get_tightbbox()
    room = _WIDEST_LEGEND * ax.bbox.width - (side_labels.width if side_labels else 0)
    for n_columns in range(most_columns, 0, -1):
        legend = ax.legend(marks, labels, ncols=n_columns, frameon=False, **place)
        if (excess := legend.get_window_extent().width / max(room, 1)) <= 1:
            return
    width = max(int(max(map(len, labels)) / excess), _FEWEST_LETTERS)
    for text in legend.texts:
        text.set_text(textwrap.fill(text.get_text(), width, break_long_words=False))


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(import_extra("matplotlib.ticker", "plot").PercentFormatter(1))


def whole_numbers(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True)


def plain_log_scale(ax: Any) -> None:
    """A logarithmic x axis, labelled with ordinary numbers."""
    ticker = import_extra("matplotlib.ticker", "plot")
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
