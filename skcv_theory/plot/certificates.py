"""Certificates and estimates as intervals."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.certification import certify
from skcv_theory.certificates.statement import Statement, common_class, is_rate, telling_baseline
from skcv_theory.certificates.tables import Subgroups
from skcv_theory.certificates.wording import counted, key_text, key_texts, percent_confidence
from skcv_theory.metrics.names import NAMED
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, NEUTRAL, Display

_MOST_DRAWN = 100

Named: TypeAlias = tuple[str | None, Statement]


@dataclass(eq=False)
class CertificateDisplay(Display):
    """Each certificate or estimate as an interval, with the observed value and the baseline.

    An arrow stands for a side that is not claimed, and an estimate is dashed. Each scale has a
    panel, with a line at its ideal value; rates share one. At most 100 are drawn. After `plot`,
    `axes_` holds the panels.

    Parameters
    ----------
    certificates : Certificate, Estimate, Subgroups, or a list or a mapping of them
        The keys of a dict label its rows.
    """

    certificates: Any

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        metric: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Certify a model, and draw the result.

        Parameters
        ----------
        estimator, X, y, metric
            As in `certify`.
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure is made.
        **options
            Other arguments of `certify`, such as `by`.
        """
        return cls(certify(estimator, X, y, metric, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the statements.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure is made, as tall as they need.
        """
        super().plot(ax)
        if ax is None:
            n_rows = sum(len(panel.get_yticks()) for panel in self.axes_)
            self.figure_.set_figheight(1.3 + 0.7 * len(self.axes_) + 0.55 * n_rows)
        return self

    def _draw(self, ax: Any) -> None:
        named = list(_named(self.certificates))
        if not named:
            raise ValueError("CertificateDisplay needs at least one certificate or estimate.")
        if len(named) > _MOST_DRAWN:
            raise ValueError(
                f"CertificateDisplay draws at most {_MOST_DRAWN} statements; got {len(named):,}. "
                "Pass some of them in a dict, or use to_frame()."
            )
        by_scale: dict[tuple[str, bool], list[Named]] = {}
        for name, report in named:
            by_scale.setdefault(_scale(report), []).append((name, report))
        self.axes_ = [ax]
        if len(by_scale) > 1:
            ax.set_axis_off()
            heights = [len(each) + 0.3 for each in by_scale.values()]
            grid = ax.get_subplotspec().subgridspec(len(heights), 1, height_ratios=heights)
            self.axes_ = [ax.figure.add_subplot(place) for place in grid]
        marks: dict[str, Any] = {}
        for panel, of_scale in zip(self.axes_, by_scale.values(), strict=True):
            _draw_panel(panel, of_scale)
            marks |= {mark.get_label(): mark for mark in panel.get_legend_handles_labels()[0]}
        _display.legend_below(self.axes_[-1], 2, list(marks.values()))


def _scale(report: Statement) -> tuple[str, bool]:
    """What the statements of one panel have in common."""
    metric = "net_benefit" if report.metric.startswith("net_benefit_") else report.metric
    return "rate" if is_rate(metric) else metric, report.versus is not None


def _ideal(reports: list[Statement]) -> float | None:
    """The best value of a panel's metrics, if they have one in common."""
    ideals = set()
    for report in reports:
        metric = NAMED.get(report.metric)
        if metric is None or report.versus is not None:
            return None
        best_end = metric.span[1] if metric.greater_is_better else metric.span[0]
        ideals.add(best_end if metric.ideal is None else metric.ideal)
    return min(ideals) if len(ideals) == 1 and math.isfinite(min(ideals)) else None


def _draw_panel(ax: Any, named: list[Named]) -> None:
    reports = [report for _, report in named]
    ideal = _ideal(reports)
    left, right = _view(reports, ideal)
    for row, report in enumerate(reports):
        _draw_interval(ax, row, report, left, right)

    rows = range(len(reports))
    observed = [report.observed for report in reports]
    ax.plot(observed, rows, "o", color=HELD_OUT, label="Observed", zorder=3)
    baselines = [
        (report.baseline, row)
        for row, report in enumerate(reports)
        if telling_baseline(report) is not None
    ]
    if baselines:
        is_difference = reports[0].versus is not None
        marker, label = ("s", "No difference") if is_difference else ("D", "Constant model")
        ax.plot(*zip(*baselines, strict=True), marker, color=NEUTRAL, mfc="none", label=label)
    if ideal is not None:
        ax.axvline(ideal, color=CHOICE, linestyle=":", label="Ideal", zorder=1)

    ax.set_yticks(rows, _labels(named))
    ax.set(xlim=(left, right), ylim=(len(reports) - 0.4, -0.7), xlabel=_axis_label(reports))
    if is_rate(reports[0].metric):
        _display.as_percent(ax.xaxis)
    ax.spines[["top", "right"]].set_visible(False)


def _named(given: Any, name: str | None = None) -> Iterator[Named]:
    if isinstance(given, Statement):
        yield name, given
    elif isinstance(given, Subgroups):
        found = []
        for key, entry in given.items():
            own = ", ".join(map(" ".join, zip(given.names, key_texts(key), strict=False)))
            own = own or key_text(key)
            found.append(list(_named(entry, own if name is None else f"{name}: {own}")))
        for of_one_metric in zip(*found, strict=True):  # so that the subgroups stand side by side
            yield from of_one_metric
    elif isinstance(given, dict):
        for key, entry in given.items():
            yield from _named(entry, str(key) if name is None else f"{name}: {key}")
    elif isinstance(given, Mapping | list | tuple):
        for entry in given.values() if isinstance(given, Mapping) else given:
            yield from _named(entry, name)
    else:
        raise ValueError(f"CertificateDisplay draws certificates and estimates; got {given!r}.")


def _labels(named: list[Named]) -> list[str]:
    """Each statement's name, and whatever else the axis cannot say for all of them."""

    def differ(field: str) -> bool:
        return len({getattr(report, field) for _, report in named}) > 1

    labels, for_class = [], common_class([report for _, report in named])
    for name, report in named:
        parts = [name or report.model] if name is not None or differ("model") else []
        if differ("quantity") or (not parts and len(named) > 1):
            parts.append(report.quantity.removesuffix(for_class))
        rows = f" ({counted(report.n_rows, 'row')})" * differ("n_rows")
        if rows and report.denominator is not None and report.versus is None:
            rows = f" ({report.numerator:,.0f} of {report.denominator:,.0f})"  # what it rests on
        labels.append(_display.plain(textwrap.fill(": ".join(parts) + rows, 44)))
    return labels


def _axis_label(reports: list[Statement]) -> str:
    quantities, sizes = {each.quantity for each in reports}, {each.n_rows for each in reports}
    what = quantities.pop() if len(quantities) == 1 else f"value{common_class(reports)}"
    if all(report.versus is not None for report in reports):
        what = f"difference in {what} between the models"
    rows = f", from {counted(sizes.pop(), 'held-out row')}" if len(sizes) == 1 else ""
    return _display.plain(textwrap.fill(what[0].upper() + what[1:] + rows, 72))


def _claimed(report: Statement) -> list[float]:
    limits = [report.lower, report.upper] if report.side == "both" else [report.limit]
    return [limit for limit in limits if math.isfinite(limit)]


def _view(reports: list[Statement], ideal: float | None) -> tuple[float, float]:
    values = [
        value
        for report in reports
        for value in (report.observed, telling_baseline(report), ideal, *_claimed(report))
        if value is not None and math.isfinite(value)
    ] or [0.0]
    margin = 0.15 * ((max(values) - min(values)) or abs(values[0]) or 1)
    return min(values) - margin, max(values) + margin


def _draw_interval(ax: Any, row: int, report: Statement, left: float, right: float) -> None:
    is_certain, level = isinstance(report, Certificate), percent_confidence(report.delta)
    label = f"Certified at {level}" if is_certain else f"Approximate {level} interval"
    color, claimed, inset = BOUND if is_certain else HELD_OUT, _claimed(report), (right - left) / 50
    ends = [
        end if end in claimed else min(max(end, left + inset), right - inset)
        for end in (report.lower, report.upper)
    ]
    is_new = label not in ax.get_legend_handles_labels()[1]
    style = "-" if is_certain else "--"
    ax.plot(ends, [row, row], style, color=color, linewidth=2, label=label if is_new else None)
    for end, arrow in zip(ends, "<>", strict=True):
        marker, size = ("|", 14) if end in claimed else (arrow, 6)
        ax.plot(end, row, marker=marker, color=color, markersize=size, markeredgewidth=2)
    is_defined = math.isfinite(report.observed)
    centre = sum(claimed) / len(claimed) if claimed and is_defined else sum(ends) / 2
    place = (centre - left) / (right - left)
    ax.annotate(
        report.claim() if is_defined else "undefined",
        (centre, row),
        xytext=(0, 10),
        textcoords="offset points",
        ha="left" if place < 0.2 else "right" if place > 0.8 else "center",
        fontsize="small",
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},  # over the ideal's line
    )
