"""From the results of an evaluation to one candidate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, attempt, warn
from skcv_theory._utils.rows import Rows
from skcv_theory.certificates.multiplicity import equal_share, share_of_rank
from skcv_theory.model_selection.fitted import Candidate
from skcv_theory.model_selection.plan import Holdout
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.scorers import Scorer
from skcv_theory.model_selection.scoring import ONLY_METRIC
from skcv_theory.model_selection.table import ScoreTable
from skcv_theory.theory.tails import risk_bound

TEST_SCORE = f"test_{ONLY_METRIC}"


class Choice(NamedTuple):
    table: ScoreTable
    winner: int
    standard_error: float = np.nan
    log_share: float = 0.0  # the winner's, of delta


@dataclass
class Finalists:
    """The candidates that the choice looks at closely, as fitted on `train`."""

    results: Results
    train: Rows
    holdout: Rows
    evaluate_again: Callable[[int], Results] | None = None  # one series, keeping its models
    n_refits: int = 0
    _known: dict[int, Candidate] = field(default_factory=dict)

    def __getitem__(self, index: int) -> Candidate:
        if index not in self._known:
            kept = self.results.kept(index)
            self._known[index] = self._refitted(index) if kept is None else kept[0].winner(kept[1])
        return self._known[index]

    def fit(self, index: int, rows: Rows) -> Estimator:
        """A candidate fitted anew."""
        self.n_refits += 1
        grid = self.results.grid
        return rows.fit_in_place(grid.build(grid.candidates.params(index)))

    def _refitted(self, index: int) -> Candidate:
        """A candidate that was let go, made as before: a close path differs from a separate fit."""
        series, offset = self.results.grid.candidates.locate(index)
        origins = [p.origin for p in self.results.pieces if p.origin.series == series]
        if self.evaluate_again and any(offset in o.offsets and o.is_shared for o in origins):
            again = self.evaluate_again(series)
            self.n_refits += again.n_fits
            if (kept := again.kept(offset)) is not None:
                return kept[0].winner(kept[1])
        return Candidate.of(self.fit(index, self.train), self.holdout)


def tabulate(results: Results, metric: str, error_score: float = np.nan) -> ScoreTable:
    """The scores in a table, after a word on the candidates that have none."""
    scores, failures = results.column(TEST_SCORE), results.failures
    scores[:, is_unreached(results)] = np.nan
    if np.isnan(scores).any(axis=0).all():
        failures.raise_first()
    failures.report(scores.size, "those candidates cannot win")
    candidates = results.grid.candidates
    table = ScoreTable(candidates, candidates.simplest_first(), metric, scores, error_score)
    train = results.columns.get("free_train_score")
    if train is not None and not np.isnan(train).any():
        table.columns["mean_train_score"] = train.mean(axis=0)
    return table


def warn_of_nan_scores(results: Results, table: ScoreTable) -> None:
    if not np.isnan(table.means).any():
        return
    is_silent = np.isnan(table.split_scores) & (results.column("failed") == 0)
    silent = np.flatnonzero(is_silent.any(axis=0) & ~is_unreached(results))
    if 0 < len(silent) < len(table.means):
        warn(
            f"The scorer returned NaN for {len(silent)} of {len(table.means)} candidates, which "
            f"therefore cannot win. The first is {table.candidates.params(silent[0])}."
        )


def is_unreached(results: Results) -> np.ndarray:
    """The rounds before which patience stopped the booster on every split."""
    if "unreached" not in results.columns:
        return np.zeros(len(results.grid.candidates), dtype=bool)
    return results.columns["unreached"].min(axis=0) > 0


def choose_on_folds(table: ScoreTable, rule: str) -> Choice:
    best = table.best()
    error = float(table.split_scores[:, best].std(ddof=1)) / math.sqrt(len(table.split_scores))
    return Choice(table, _apply(rule, table, best, error), error)


def choose_on_holdout(
    table: ScoreTable,
    rule: str,
    standard_error: Callable[[int], float],
    ranked: tuple[Ints, int] | None,
) -> Choice:
    """`ranked` has the ranks from the inner folds, and the best candidate under them."""
    best = table.best() if ranked is None else ranked[1]
    error = standard_error(best)
    winner, n_candidates = _apply(rule, table, best, error), len(table.means)
    if ranked is None:
        return Choice(table, winner, error, equal_share(n_candidates))
    return Choice(table, winner, error, share_of_rank(int(ranked[0][winner]), n_candidates))


def holdout_standard_error(
    scorer: Scorer, finalists: Finalists, holdout: Holdout, is_needed: bool, index: int
) -> float:
    candidate = finalists[index]
    measure = scorer.on(holdout.rows, candidate.model)
    if measure.is_plain_callable and not is_needed:  # it may be costly, or have effects
        return np.nan
    error = attempt(partial(measure.standard_error, candidate, holdout.held_groups))
    return np.nan if isinstance(error, Failure) else error


def rank_by_error(
    table: ScoreTable, inner: Results, n_errors: Floats, n_rows: int, delta: float
) -> tuple[Ints, int]:
    """Rank by the error over the inner folds. The lowest bound on the holdout is best."""
    errors = 1 - _mean_over_folds(inner)
    ranks = _ranks(errors.round(12), table.order)
    table.columns |= {"inner_error": errors, "inner_rank": ranks}
    by_rank = np.argsort(ranks)
    counts = np.where(np.isnan(table.means + n_errors), n_rows + 1, n_errors)[by_rank]
    # Only a candidate with fewer errors than all of better rank can win.
    fewest_before = np.concatenate([[n_rows + 1], np.minimum.accumulate(counts)[:-1]])

    def bound(place: int) -> float:
        level = math.log(delta) + share_of_rank(place + 1, len(ranks))
        return risk_bound(int(counts[place]), n_rows, log_delta=level)

    return ranks, int(by_rank[min(np.flatnonzero(counts < fewest_before).tolist(), key=bound)])


def rank_by_score(table: ScoreTable, inner: Results, holdout: Holdout) -> tuple[Ints, int]:
    """Rank by the score over the inner folds. The best score over all the rows is best."""
    scores = _mean_over_folds(inner)
    ranks = _ranks(-scores, table.order)
    table.columns |= {"inner_score": scores, "inner_rank": ranks}
    sizes = len(holdout.train), len(holdout.rows)
    return ranks, table.best(np.average([scores, table.means], axis=0, weights=sizes))


def _mean_over_folds(inner: Results) -> Floats:
    scores = inner.column(TEST_SCORE)
    inner.failures.report(scores.size, "inner_cv ranks without them")
    is_scored = ~np.isnan(scores).all(axis=1)
    if not is_scored.any():
        raise ValueError("Every score of inner_cv is NaN. Its folds are too small for this metric.")
    return scores[is_scored].mean(axis=0)


def _ranks(losses: Floats, simplest_first: Ints) -> Ints:
    """Distinct ranks from 1. Ties go to the simpler candidate, and NaN comes last."""
    ranks = np.empty(len(losses), dtype=np.int64)
    ranks[simplest_first[np.argsort(losses[simplest_first], kind="stable")]] = 1 + np.arange(
        len(ranks)
    )
    return ranks


def _apply(rule: str, table: ScoreTable, best: int, standard_error: float) -> int:
    if rule == "best":
        return best
    if np.isnan(standard_error):
        raise ValueError("rule='one_se' needs more holdout rows for this metric.")
    return int(table.within(table.means[best], standard_error)[0])
