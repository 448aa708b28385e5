"""A step function over its data."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.checks import import_extra
from skcv_theory.classifiers.interval import IntervalClassifier
from skcv_theory.export.models import raw_rule, unwrapped
from skcv_theory.export.raw_rules import RawSteps
from skcv_theory.export.sources import NotExportable
from skcv_theory.export.tables import raw_values
from skcv_theory.export.tracing import input_names
from skcv_theory.export.values import value_text
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, HELD_OUT, NEUTRAL, Display, plain

_MOST_POINTS = 3000
_MOST_NUMBERED_THRESHOLDS = 6
_PLATE = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
_MISSING_STRIP = 1.08, 1.2  # in widths of the column's range, from its left end


@dataclass(eq=False)
class StepFunctionDisplay(Display):
    """The rule of an `IntervalClassifier`, over the rows that it gets right and wrong.

    The axis is logarithmic if the column is skewed, or if that parts close cut points. Rows whose
    value is missing stand at the right.

    Parameters
    ----------
    x, y : ndarray
        The column, of numbers or times, and the labels.
    thresholds, labels : ndarray
        The cut points, and the label of each segment.
    feature_name : str
        The column's name.
    missing_label : label, default=None
        The label of missing values. Without it, their rows are left out.
    """

    x: Array
    y: Array
    thresholds: Array
    labels: Array
    feature_name: str = "x"
    missing_label: Any = field(default=None, kw_only=True)

    @classmethod
    def from_estimator(cls, estimator: Estimator, X: Table, y: Column, *, ax: Any = None) -> Self:
        """Draw a fitted `IntervalClassifier`: bare, ending a Pipeline, or chosen by a selector.

        The axis is in raw units if the Pipeline's steps only select, scale and fill the column.

        Parameters
        ----------
        estimator : estimator
            The fitted model.
        X, y : table and labels
            The rows to draw.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        """
        check_is_fitted(estimator)
        check_consistent_length(X, y)
        *steps, model = unwrapped(estimator)
        if not isinstance(model, IntervalClassifier):
            raise TypeError(
                f"This display needs an IntervalClassifier; got {type(model).__name__}."
            )
        raw = None
        with suppress(NotExportable):
            raw = raw_rule(estimator, X=X) if steps else None
        if isinstance(raw, RawSteps) and raw.segments.cuts and not raw.segments.cases:
            estimator.predict(X)  # which checks the table
            lookup, labels = raw.segments, np.array(raw.rule.labels)
            x = raw_values(X, steps[0], lookup.column)
            cuts, name = np.array(lookup.cuts), lookup.column.name
            labels, on_missing = labels[list(lookup.results)], labels[lookup.missing]
        else:
            for step in steps:
                X = step.transform(X)
            x, cuts, name = model._column(X), model._cuts(), input_names(model)[model.feature_]
            labels, on_missing = model.labels_, model.missing_label_
        dtype = model.thresholds_.dtype
        x, cuts = x.astype(dtype), cuts.astype(dtype)
        return cls(x, np.ravel(y), cuts, labels, name, missing_label=on_missing).plot(ax)

    def _draw(self, ax: Any) -> None:
        x, cuts = _positions(self.x), _positions(self.thresholds)
        missing, rng = np.isnan(x), np.random.default_rng(0)
        has_strip = missing.any() and self.missing_label is not None
        labels = np.array([*self.labels, self.missing_label] if has_strip else [*self.labels])
        classes = np.union1d(self.y, labels)
        span = np.concatenate([x[~missing], cuts, [0, 1] if missing.all() else []])
        note = self._set_axis(ax, span, cuts)

        shown = rng.permutation(np.flatnonzero(has_strip | ~missing))[:_MOST_POINTS]
        x, y, missing = x[shown], self.y[shown], missing[shown]
        wrong = labels[np.where(missing, -1, np.searchsorted(cuts, x))] != y
        steps = np.searchsorted(classes, labels)
        if has_strip:
            x[missing] = _draw_strip(ax, span, steps[-1], rng.random(missing.sum()))
        heights = np.searchsorted(classes, y) + rng.uniform(-0.16, 0.16, len(y))
        ax.scatter(x[~wrong], heights[~wrong], 12, NEUTRAL, alpha=0.5, linewidths=0, label="Right")
        ax.scatter(x[wrong], heights[wrong], 16, BOUND, marker="x", linewidths=1, label="Wrong")

        edges, steps = [span.min(), *cuts, span.max()], steps[: len(self.labels)]
        ax.stairs(steps, edges, baseline=None, color=HELD_OUT, linewidth=2, label="Rule")
        for index, cut in enumerate(cuts if len(cuts) <= _MOST_NUMBERED_THRESHOLDS else ()):
            height = steps[index : index + 2].min() + 0.5 + 0.1 * (index % 3 - 1)
            text = _short(self.thresholds[index])
            ax.text(cut, height, text, color=HELD_OUT, ha="center", va="center", bbox=_PLATE)

        if len(shown) < len(self.x):
            note.append(f"{len(shown):,} of {len(self.x):,} rows shown")
        ax.set_xlabel(plain(self.feature_name) + (f" ({'; '.join(note)})" if note else ""))
        ax.set_ylabel(f"Class of each of {len(self.x):,} rows")
        ax.set_yticks(range(len(classes)), map(plain, classes))
        _display.legend_below(ax, 3)

    def _set_axis(self, ax: Any, span: Floats, cuts: Floats) -> list[str]:
        """Choose the scale, and return what the reader must know of it."""
        if self.x.dtype.kind == "M":
            dates = import_extra("matplotlib.dates", "plot")
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
            return []
        note = ["days"] if self.x.dtype.kind == "m" else []
        if len(np.unique(span)) < 10:
            return note
        sizes = np.abs(span[span != 0])
        unit = 10 ** np.floor(np.log10(np.quantile(sizes, 0.05)))
        if not (_is_skewed(span, sizes) or _logarithm_parts_cuts(span, cuts, unit)):
            return note
        ax.set_xscale("symlog", linthresh=unit, linscale=0.5)
        n_decades = int(np.log10(sizes.max() / unit)) + 1
        ticks = np.outer(unit * 10.0 ** np.arange(n_decades), [1, 3] if n_decades < 4 else [1])
        ticks = np.append(0, np.outer([-1, 1], ticks.ravel()[:: 1 + n_decades // 7]))
        ax.set_xticks(np.sort(ticks[(span.min() <= ticks) & (ticks <= span.max())]))
        ax.set_xticks([], minor=True)
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        return [*note, f"logarithmic beyond {unit:,.10g}"]


def _is_skewed(span: Floats, sizes: Floats) -> bool:
    lowest, low, high, highest = np.quantile(span, [0.05, 0.2, 0.8, 0.95])
    is_bunched = min(high - lowest, highest - low) <= np.ptp(span) / 5
    return bool(is_bunched and sizes.max() >= 30 * np.quantile(sizes, 0.05))


def _logarithm_parts_cuts(span: Floats, cuts: Floats, unit: float) -> bool:
    """Whether two cuts would merge on a linear axis, and lie twice as far apart on the other."""
    linear = np.diff(cuts).min(initial=np.inf) / np.ptp(span)
    logarithmic = np.diff(np.arcsinh(cuts / unit)).min(initial=np.inf)
    return bool(linear < 0.02 and logarithmic > 2 * linear * np.ptp(np.arcsinh(span / unit)))


def _draw_strip(ax: Any, span: Floats, height: int, proportions: Floats) -> Floats:
    """Make room for the missing values, and return where each proportion of its width lies."""
    scale = ax.xaxis.get_transform()
    low, high = scale.transform(np.array([span.min(), span.max()]))

    def at(widths: Any) -> Floats:
        return scale.inverted().transform(low + np.array(widths) * (high - low or 1))

    start, stop = _MISSING_STRIP
    limits = at([-0.03, 1.02, stop + 0.01])
    ax.set_xlim(limits[:2])
    ax.set_xticks([tick for tick in ax.get_xticks() if limits[0] <= tick <= limits[1]])
    ax.set_xlim(limits[::2])
    ax.axvspan(*at([start - 0.01, stop + 0.01]), color="0.94", zorder=0)
    ax.hlines(height, *at([start, stop]), color=HELD_OUT, linewidth=2, zorder=3)
    (middle,) = at([(start + stop) / 2])
    ax.text(middle, -0.02, "missing", transform=ax.get_xaxis_transform(), ha="center", va="top")
    return at(start + proportions * (stop - start))


def _positions(values: Array) -> Floats:
    """Numbers as they are, and times in days."""
    if values.dtype.kind == "M":
        return np.asarray(import_extra("matplotlib.dates", "plot").date2num(values))
    return values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values.astype(float)


def _short(threshold: Any) -> str:
    if isinstance(threshold, np.datetime64 | np.timedelta64):
        return value_text(threshold.astype(f"{threshold.dtype.kind}8[us]").item())
    return f"{threshold:,.0f}" if 1e6 <= abs(threshold) < 1e15 else f"{threshold:,.6g}"
