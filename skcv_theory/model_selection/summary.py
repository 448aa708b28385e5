"""A fitted search in plain words, as text and for a notebook."""

from typing import Any

import numpy as np

from skcv_theory._reports.pages import Page, TextTable
from skcv_theory._typing import Ints
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.wording import counted, settings_text, value_text
from skcv_theory.model_selection._engine import route
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection.evidence import MOST_CLASSES_COUNTED, Evidence

_MOST_LISTED = 8


def chose(search: Any, n_candidates: int) -> str:
    work = counted(n_candidates, "candidate")
    if getattr(search, "n_splits_", 1) > 1:
        work += f" on {search.n_splits_} splits"
    if hasattr(search, "n_fits_"):  # release 0.1 did not count them
        work += f", from {counted(search.n_fits_, 'fit')}"
    if not hasattr(search, "best_params_"):
        return f"Scored {work}."
    return f"Chose {settings_text(search.best_params_) or 'the estimator as it is'} among {work}."


def on_the_winner(evidence: Evidence, bound: ErrorBound | None) -> Page:
    """A certificate or an estimate, and the reason if there is no guarantee."""
    statement, verdict = evidence.statement or bound, evidence.verdict
    lines: Page = [] if statement is None else [str(statement)]
    if statement is not None and evidence.is_weighted:
        lines.append("That is for unweighted rows, although the choice was by weighted scores.")
    if isinstance(statement, Certificate) and statement.units == "groups":
        lines.append("There each group counts alike. In the choice and below, each row does.")
    if verdict.refusals and bound is None:
        reason = verdict.advice() if statement is None else verdict.refusals[0].reason
        # Nobody asked a search without a holdout for a certificate, so nothing has failed.
        lines.append(reason if verdict.has("no holdout") else f"No certificate holds. {reason}")
    elif evidence.is_estimate_due:
        lines.append("estimate_interval() gives an approximate interval.")
    return lines


def optimistic_score(score: float, metric: str, where: str, evidence: Evidence) -> str:
    weighted = "weighted " if evidence.is_weighted else ""
    return f"Its {weighted}{metric} {where} is {score:.4g}, which is optimistic after tuning."


def the_holdout(evidence: Evidence) -> str:
    if evidence.holdout_size is None:
        return "the holdout"
    n_rows, n_groups = evidence.holdout_size
    groups = "" if n_groups is None else f" in {n_groups:,} groups"
    stratified = "stratified " if evidence.is_stratified else ""
    return f"the {stratified}holdout of {n_rows:,} rows{groups}"


def on_the_work(search: Any, evaluation: Evaluation, table: ScoreTable) -> list[str]:
    """What was dropped, not reached, read from `memory`, or not shared."""
    lines, is_reached, n_scored = [], table.is_reached(), table.n_splits_scored
    n_dropped = int((is_reached & (n_scored > 0) & ~table.is_complete).sum())
    # Outside a race, only the deadline can stop a candidate between two splits.
    n_left_out = int((n_scored == 0).sum()) + (0 if search.race else n_dropped)
    if search.race and n_dropped:
        lines.append(
            f"The race dropped {counted(n_dropped, 'candidate')} before the last split, and "
            f"finished {np.count_nonzero(is_reached & table.is_complete):,}."
        )
    if search.max_time is not None and n_left_out:
        lines.append(
            f"max_time={search.max_time:g} ran out, so {counted(n_left_out, 'candidate')} "
            f"{'was' if n_left_out == 1 else 'were'} not reached."
        )
    if n_spared := int((~is_reached).sum()):
        lines.append(
            f"patience={search.patience} stopped early, which spared "
            f"{counted(n_spared, 'more candidate')}."
        )
    if evaluation.n_recalled:
        lines.append(f"{counted(evaluation.n_recalled, 'score')} came from memory.")
    elif evaluation.memory is not None and not evaluation.memory.is_read:
        lines.append("memory holds no predictions, so keep_predictions=True needed every fit.")
    return lines + route.on_separate_fits(evaluation.why_separate)


def on_the_runners_up(table: ScoreTable, error: float) -> list[str]:
    if np.isnan(error) or len(table) == 1:
        return []
    near = table.within(table.means[table.best()], error)
    return [f"Within one standard error ({error:.2g}) of the best: {_listed(table, near)}."]


def on_simplicity(table: ScoreTable, index: int) -> list[str]:
    number, _ = table.locate(index)
    series, start, stop = table.series[number], table.starts[number], table.starts[number + 1]
    if series.param is None or stop - start == 1:
        return []
    line = f"Ties go to the simpler model, which has the {series.simpler} {series.param}."
    if series.simpler == "first":
        line = f"Ties go to the first value of {series.param}, which is taken to be simpler."
    order = table.order[(start <= table.order) & (table.order < stop)]
    if index in (order[0], order[-1]):
        end = "simplest" if index == order[0] else "most complex"
        line += f" The winner is at the edge of the range: it is the {end} candidate."
    return [line]


def confusion(evidence: Evidence) -> Page:
    """A classifier's counts on the holdout."""
    if evidence.confusion is None or len(evidence.confusion[0]) > MOST_CLASSES_COUNTED:
        return []
    labels, counts = evidence.confusion
    names = [value_text(label) for label in labels]
    header, cells = ["true \\ predicted", *names, "recall", "precision"], []
    for place, name in enumerate(names):
        totals = counts[place].sum(), counts[:, place].sum()
        rates = [f"{counts[place, place] / total:.1%}" if total else "-" for total in totals]
        cells.append([name, *(f"{count:,}" for count in counts[place]), *rates])
    alignment = "<" + ">" * (len(header) - 1)
    return [TextTable(header, cells, alignment)]


def _listed(table: ScoreTable, indices: Ints) -> str:
    if len(table.series) > 1 or (param := table.series[0].param) is None:
        return f"{len(indices):,} of the candidates"
    shown = [value_text(table.params(index)[param]) for index in indices[:_MOST_LISTED]]
    if len(indices) > _MOST_LISTED:
        last = value_text(table.params(indices[-1])[param])
        shown[-1] = f"... {last} ({len(indices):,} in all)"
    return ", ".join(shown)
