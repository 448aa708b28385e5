"""Certificates and estimates as intervals."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.checks import import_extra
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.certification import certify
from skcv_theory.certificates.statement import Statement, common_class, is_rate, telling_baseline
from skcv_theory.certificates.tables import Subgroups
from skcv_theory.certificates.wording import counted, key_text, key_texts, percent_confidence
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, HELD_OUT, NEUTRAL, Display

_MOST_DRAWN = 100


@dataclass(eq=False)
class CertificateDisplay(Display):
    """Each certificate or estimate as an interval, with the observed value and the baseline.

    An arrow stands for a side that is not claimed, and an estimate is dashed. All share one axis,
    so draw metrics of very different sizes apart. At most 100 are drawn.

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
            self.figure_.set_figheight(1.9 + 0.55 * len(self.ax_.get_yticks()))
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
        reports = [report for _, report in named]
        left, right = _view(reports)
        for row, report in enumerate(reports):
            _draw_interval(ax, row, report, left, right)

        rows = range(len(reports))
        observed = [report.observed for report in reports]
        ax.plot(observed, rows, "o", color=HELD_OUT, label="Observed", zorder=3)
        for is_difference, label in ((False, "Constant model"), (True, "No difference")):
            marks = [
                (report.baseline, row)
                for row, report in enumerate(reports)
                if telling_baseline(report) is not None
                and (report.versus is not None) == is_difference
            ]
            if marks:
                marker = "s" if is_difference else "D"
                ax.plot(*zip(*marks, strict=True), marker, color=NEUTRAL, mfc="none", label=label)

        ax.set_yticks(rows, _labels(named))
        ax.set(xlim=(left, right), ylim=(len(reports) - 0.4, -0.7))
        if all(is_rate(report.metric) for report in reports):
            _display.as_percent(ax.xaxis)
        ax.set_xlabel(_axis_label(reports))
        # Half an inch below, as the figure's height depends on the number of statements.
        shift = import_extra("matplotlib.transforms", "plot").ScaledTranslation
        place = ax.transAxes + shift(0, -0.5, ax.figure.dpi_scale_trans)
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=place,
            ncols=2,
            frameon=False,
        )


def _named(given: Any, name: str | None = None) -> Iterator[tuple[str | None, Statement]]:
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


def _labels(named: list[tuple[str | None, Statement]]) -> list[str]:
    """Each statement's name, and whatever else the axis cannot say for all of them."""

    def differ(field: str) -> bool:
        return len({getattr(report, field) for _, report in named}) > 1

    labels, for_class = [], common_class([report for _, report in named])
    for name, report in named:
        parts = [name or report.model] if name is not None or differ("model") else []
        if differ("quantity") or not parts:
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
    return _display.plain(what[0].upper() + what[1:] + rows)


def _claimed(report: Statement) -> list[float]:
    limits = [report.lower, report.upper] if report.side == "both" else [report.limit]
    return [limit for limit in limits if math.isfinite(limit)]


def _view(reports: list[Statement]) -> tuple[float, float]:
    values = [
        value
        for report in reports
        for value in (report.observed, telling_baseline(report), *_claimed(report))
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
    )
