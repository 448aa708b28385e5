"""Certificates and estimates as intervals."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.certification import certify
from skcv_theory.certificates.statement import Statement
from skcv_theory.certificates.wording import percent_confidence
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, HELD_OUT, NEUTRAL, Display


@dataclass(eq=False)
class CertificateDisplay(Display):
    """Each certificate or estimate as an interval, with the observed value and the baseline.

    An arrow stands for a side that is not claimed, and an estimate is dashed. All share one axis,
    so draw metrics of very different sizes apart.

    Parameters
    ----------
    certificates : Certificate, Estimate, or a list or a mapping of them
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
        """Draw the result of `certify`, which takes the `options`."""
        return cls(certify(estimator, X, y, metric, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        named = list(_named(self.certificates))
        if not named:
            raise ValueError("CertificateDisplay needs at least one certificate or estimate.")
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
                if report.baseline is not None and (report.versus is not None) == is_difference
            ]
            if marks:
                marker = "s" if is_difference else "D"
                ax.plot(*zip(*marks, strict=True), marker, color=NEUTRAL, mfc="none", label=label)

        tell_models = len({report.model for report in reports}) > 1
        labels = [name or _label(report, tell_models) for name, report in named]
        ax.set_yticks(rows, [_display.plain(textwrap.fill(label, 28)) for label in labels])
        is_difference = all(report.versus is not None for report in reports)
        ax.set(xlim=(left, right), ylim=(len(reports) - 0.4, -0.7))
        ax.set_xlabel("Difference between the models" if is_difference else "Value")
        _display.legend_below(ax)


def _named(given: Any, name: str | None = None) -> Iterator[tuple[str | None, Statement]]:
    if isinstance(given, Statement):
        yield name, given
    elif isinstance(given, Mapping):
        for key, entry in given.items():
            own = str(key) if isinstance(given, dict) else None
            yield from _named(entry, own if name is None else f"{name}: {key}")
    elif isinstance(given, list | tuple):
        for entry in given:
            yield from _named(entry, name)
    else:
        raise ValueError(f"CertificateDisplay draws certificates and estimates; got {given!r}.")


def _label(report: Statement, with_model: bool) -> str:
    return f"{report.model}: {report.quantity}" if with_model else report.quantity


def _claimed(report: Statement) -> list[float]:
    limits = [report.lower, report.upper] if report.side == "both" else [report.limit]
    return [limit for limit in limits if math.isfinite(limit)]


def _view(reports: list[Statement]) -> tuple[float, float]:
    values = [
        value
        for report in reports
        for value in (report.observed, report.baseline, *_claimed(report))
        if value is not None
    ]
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
    place = (report.observed - left) / (right - left)
    ax.annotate(
        report.claim(),
        (report.observed, row),
        xytext=(0, 10),
        textcoords="offset points",
        ha="left" if place < 0.2 else "right" if place > 0.8 else "center",
        fontsize="small",
    )
