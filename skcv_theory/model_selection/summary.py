"""A fitted search in plain words, as text and for a notebook."""

from typing import Any

import numpy as np

from skcv_theory._typing import Ints
from skcv_theory._utils.pages import Page, TextTable
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.wording import one_line
from skcv_theory.model_selection.plan import Refusals
from skcv_theory.model_selection.table import ScoreTable

_MOST_LISTED = 8
_MOST_CLASSES = 12


def on_the_winner(statement: Any, evidence: HoldoutPredictions | None, is_weighted: bool) -> Page:
    """A certificate or an estimate beside the constant model, and a classifier's counts."""
    parts: Page = []
    if statement is not None:
        metric = "unweighted " * is_weighted + statement.metric
        lead = f"{metric}: {statement.shown(statement.observed)} observed"
        if statement.baseline is not None:
            lead += f", against {statement.shown(statement.baseline)} for a constant model"
        if isinstance(statement, Certificate) and statement.units == "groups":
            lead += ". Here each group counts alike; in the figures below, each row does"
        parts += [f"{lead}.", str(statement)]
    if evidence is not None and evidence.classes is not None and evidence.y.ndim == 1:
        parts.append(_confusion(evidence))
    return parts


def on_the_holdout(evidence: HoldoutPredictions, is_stratified: bool) -> str:
    groups = "" if evidence.groups is None else f" in {evidence.groups.max() + 1:,} groups"
    return f"the {'stratified ' * is_stratified}holdout of {len(evidence.y):,} rows{groups}"


def on_the_choice(selector: Any, table: ScoreTable, where: str, is_weighted: bool) -> list[str]:
    index, error = selector.best_index_, selector.standard_error_
    route = "one fit" if selector.route_ == "one_fit" else f"separate fits ({selector.route_note_})"
    if selector.route_ == "one_fit":
        n_settings = len(table.candidates.series)
        route += f" for each of {n_settings:,} settings" * (n_settings > 1)
        n_fits = getattr(selector, "n_fits_", 0)  # format 1 did not count them
        route += f" ({n_fits:,} fits in all)" * (n_fits > n_settings)
    lines = [
        f"Chose {settings_text(selector.best_params_)} among {n_candidates(len(table.means))}, "
        f"from {route}.",
        f"Its {'weighted ' * is_weighted}{table.metric} {where} is {selector.best_score_:.4g}, "
        "which is optimistic after tuning.",
    ]
    if np.isnan(error):
        lines.append("No standard error is known for this scorer; rule='one_se' estimates one.")
    else:
        near = table.within(table.means[table.best()], error)
        lines.append(
            f"Within one standard error ({error:.2g}) of the best: {_listed(table, near)}."
        )
    return lines + _on_simplicity(table, index)


def on_the_bound(search: Any, obstacles: Refusals, baseline: float | None) -> list[str]:
    lines = []
    if baseline is not None:
        lines.append(f"Baseline: always predicting the majority class has error {baseline:.2%}.")
    if search.bound_ is not None:
        lines.append(str(search.bound_))
    elif search.bound_note_ != obstacles.certificate:
        lines.append(f"bound_ is None. {search.bound_note_}")
    if obstacles.certificate is not None:
        lines.append(obstacles.no_certificate())
    return lines


def n_candidates(count: int) -> str:
    return f"{count:,} candidate{'s' * (count != 1)}"


def settings_text(params: dict[str, Any]) -> str:
    return (
        ", ".join(f"{name}={_value_text(value)}" for name, value in params.items())
        or "the estimator as it is"
    )


def _on_simplicity(table: ScoreTable, index: int) -> list[str]:
    number = table.candidates.locate(index)[0]
    series, (start, stop) = (
        table.candidates.series[number],
        table.candidates.starts[number : number + 2],
    )
    if series.param is None or stop - start == 1:
        return []
    lines, direction = [], series.simplicity.direction
    if direction in ("smaller", "larger"):
        lines.append(f"Ties go to the simpler model, which has the {direction} {series.param}.")
    elif direction == "first":
        lines.append(f"Ties go to the first value of {series.param}, which is taken to be simpler.")
    order = table.order[(start <= table.order) & (table.order < stop)]
    if index in (order[0], order[-1]):
        end = "simplest" if index == order[0] else "most complex"
        lines.append(f"The winner is at the edge of the range: it is the {end} candidate.")
    return lines


def _listed(table: ScoreTable, indices: Ints) -> str:
    is_one_series = len(table.candidates.series) == 1 and table.candidates.series[0].param
    if not is_one_series:
        return f"{len(indices):,} of the candidates"

    def value(index: int) -> str:
        return _value_text(table.candidates.params(index)[is_one_series])

    shown = [value(index) for index in indices[:_MOST_LISTED]]
    if len(indices) > _MOST_LISTED:
        shown[-1] = f"... {value(indices[-1])} ({len(indices):,} in all)"
    return ", ".join(shown)


def _confusion(evidence: HoldoutPredictions) -> str | TextTable:
    labels, counts = evidence.confusion()
    if len(labels) > _MOST_CLASSES:
        return f"There are {len(labels):,} classes, too many to list their confusion counts."
    names = [_value_text(label) for label in labels]
    header, cells = ["true \\ predicted", *names, "recall", "precision"], []
    for place, name in enumerate(names):
        totals = counts[place].sum(), counts[:, place].sum()
        rates = [f"{counts[place, place] / total:.1%}" if total else "-" for total in totals]
        cells.append([name, *(f"{count:,}" for count in counts[place]), *rates])
    return TextTable(header, cells, "<".ljust(len(header), ">"))


def _value_text(value: Any) -> str:
    is_long = isinstance(value, float) and len(repr(value)) > 10
    return f"{value:.6g}" if is_long else one_line(value)
