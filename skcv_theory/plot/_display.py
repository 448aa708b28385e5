"""What every Display does alike."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from typing import Any, Self

from skcv_theory._utils.checks import import_extra

# Colours keep their meaning from picture to picture, and stay apart for colour-blind readers.
HELD_OUT, TRAINING, BOUND, CHOICE, NEUTRAL = "#0072B2", "#E69F00", "#D55E00", "#009E73", "0.45"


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


def legend_below(ax: Any, n_columns: int = 2) -> None:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=n_columns, frameon=False)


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
