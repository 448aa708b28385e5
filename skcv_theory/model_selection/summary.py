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
from skcv_theory.model_selection.leaderboard import Standings, differences

_MOST_LISTED = 8
_MOST_SETTINGS_LISTED = 3


def chose(search: Any, table: ScoreTable) -> str:
    n_settings = len(table.setting_starts)
    work = counted(n_settings, "setting")
    if n_settings < len(table):
        work = counted(len(table), "size") if n_settings == 1 else f"{work} at their best sizes"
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
    lines = _on_the_race(search, evaluation, table) if search.race else _on_the_time(search, table)
    if n_spared := int((~table.is_reached()).sum()):
        spared = counted(n_spared, "round")
        lines.append(f"patience={search.patience} stopped early, which spared {spared}.")
    return lines + _on_the_memory(evaluation) + route.on_separate_fits(evaluation.why_separate)


def _on_the_race(search: Any, evaluation: Evaluation, table: ScoreTable) -> list[str]:
    n_scored = _splits_of_settings(table)
    had_stand_in = np.zeros(len(n_scored), dtype=bool)
    if evaluation.stand_ins is not None:
        had_stand_in = _splits_of_settings(evaluation.stand_ins.table()) > 0
    is_finished = n_scored == len(evaluation.splits)
    untried = (
        "not tried" if search.max_time is None else f"not tried in max_time={search.max_time:g}"
    )
    fates = {
        "dropped after some splits": (n_scored > 0) & ~is_finished,
        "dropped as small stand-ins": (n_scored == 0) & had_stand_in,
        untried: (n_scored == 0) & ~had_stand_in,
    }
    others = [f"{has_it.sum():,} {fate}" for fate, has_it in fates.items() if has_it.any()]
    finished = counted(int(is_finished.sum()), "setting")
    return [f"The race finished {finished}, with {', '.join(others)}."] if others else []


def _on_the_time(search: Any, table: ScoreTable) -> list[str]:
    if search.max_time is None:
        return []
    is_finished = _splits_of_settings(table) == len(table.by_split["state"])
    n_left, noun = int((~is_finished).sum()), "setting"
    if n_left == 0:  # yet a default range of separate fits may have been cut short
        n_left, noun = int((table.is_reached() & ~table.is_complete).sum()), "size"
    left_out = f"{counted(n_left, noun)} {'was' if n_left == 1 else 'were'} not reached"
    return [f"max_time={search.max_time:g} ran out, so {left_out}."] if n_left else []


def _splits_of_settings(table: ScoreTable) -> Ints:
    """On how many splits each setting was run."""
    return np.maximum.reduceat(table.n_splits_scored, table.setting_starts)


def _on_the_memory(evaluation: Evaluation) -> list[str]:
    if evaluation.memory is None:
        return []
    if not evaluation.memory.is_read:
        return ["memory holds no predictions, so keep_predictions=True needed every fit."]
    if evaluation.memory.was_stale:
        return ["A new fit did not give the score that memory had, so all were made again."]
    n_recalled = evaluation.n_recalled
    return [f"{counted(n_recalled, 'score')} came from memory."] if n_recalled else []


def on_ties(standings: Standings) -> list[str]:
    """Which settings the splits cannot tell from the winner."""
    if (n_others := len(standings) - 1) == 0:
        return []
    is_assessed = standings.is_assessed[1:]
    not_assessed = f"{counted(n_others - int(is_assessed.sum()), 'setting')} not assessed"
    if not is_assessed.any():
        return [f"A tie can be judged only on two splits or more: {not_assessed}."]
    tied = standings.indices[1:][standings.is_tied[1:]]
    winner, shown = standings.table.params(standings.indices[0]), []
    for index in tied[:_MOST_SETTINGS_LISTED]:
        shown.append(settings_text(differences(standings.table.params(index), winner) or winner))
    if len(tied) > len(shown):
        shown.append(f"and {len(tied) - len(shown):,} more in leaderboard()")
    line = "No other setting is tied with the winner"
    if shown:
        line = f"Tied with the winner, within a standard error: {'; '.join(shown)}"
    return [f"{line}." if is_assessed.all() else f"{line} ({not_assessed})."]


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
        n_settings = len(np.unique(np.searchsorted(table.setting_starts, indices, side="right")))
        return f"{n_settings:,} of the settings"
    shown = [value_text(table.params(index)[param]) for index in indices[:_MOST_LISTED]]
    if len(indices) > _MOST_LISTED:
        last = value_text(table.params(indices[-1])[param])
        shown[-1] = f"... {last} ({len(indices):,} in all)"
    return ", ".join(shown)
