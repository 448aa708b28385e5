"""How the holdout selector picks one candidate, and what share of delta that one has."""

import math

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory.certificates.multiplicity import equal_share, share_of_rank
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.plan import Holdout
from skcv_theory.model_selection._space.candidates import Series
from skcv_theory.theory.tails import risk_bound


def apply_rule(rule: str, table: ScoreTable, best: int, standard_error: float) -> int:
    if rule == "best":
        return best
    if np.isnan(standard_error):
        raise ValueError("rule='one_se' needs more holdout rows for this metric.")
    return int(table.within(table.means[best], standard_error)[0])


def error_over_folds(table: ScoreTable, index: int) -> float:
    return float(table.split_scores[:, index].std(ddof=1)) / math.sqrt(len(table.split_scores))


def planned_share(
    planned: list[Series], table: ScoreTable, winner: int, may_go_unfitted: bool
) -> tuple[int, float]:
    """The number of candidates and the log of the winner's share, whatever the holdout did.

    A default range is known only after its fit. So where time may run out first, delta is divided
    among the settings, and then among each one's sizes.
    """
    # Under patience the cap is among the settings, and every round up to it counts: the holdout
    # decides how far a fit gets, and so whether it fails or its rounds prove not to be nested.
    sizes = [one.settings.get(str(one.param), len(one)) for one in table.series]
    if may_go_unfitted and any(one.values is None for one in planned):
        return sum(sizes), equal_share(len(sizes) * sizes[table.locate(winner)[0]])
    return sum(sizes), equal_share(sum(sizes))


def rank_by_inner_folds(
    table: ScoreTable, folds: ScoreTable, by_error: bool
) -> tuple[Floats, Ints]:
    """The mean scores over the folds, and distinct ranks from 1. Both are added to `table`."""
    is_scored = ~np.isnan(folds.split_scores).all(axis=1)
    if not is_scored.any():
        raise ValueError("Every score of inner_cv is NaN. Its folds are too small for this metric.")
    scores = folds.split_scores[is_scored].mean(axis=0)
    losses = (1 - scores).round(12) if by_error else -scores
    ranks = np.empty(len(losses), dtype=np.int64)
    # Ties go to the simpler candidate, and NaN comes last.
    ranks[table.order[np.argsort(losses[table.order], kind="stable")]] = 1 + np.arange(len(ranks))
    table.extras |= {"inner_error": 1 - scores} if by_error else {"inner_score": scores}
    table.extras["inner_rank"] = ranks
    return scores, ranks


def best_over_all_rows(table: ScoreTable, inner_scores: Floats, holdout: Holdout) -> int:
    sizes = len(holdout.train), len(holdout.rows)
    return table.best(np.average([inner_scores, table.means], axis=0, weights=sizes))


def lowest_bound(accuracies: Floats, ranks: Ints, n_rows: int, delta: float) -> int:
    """The candidate whose error has the lowest bound, when each has the share of its rank."""
    by_rank = np.argsort(ranks)
    counts = np.nan_to_num(np.rint((1 - accuracies) * n_rows), nan=n_rows + 1)[by_rank]
    # Only a candidate with fewer errors than all of better rank can win.
    fewest_before = np.concatenate([[n_rows + 1], np.minimum.accumulate(counts)[:-1]])

    def bound(place: int) -> float:
        level = math.log(delta) + share_of_rank(place + 1, len(ranks))
        return risk_bound(int(counts[place]), n_rows, log_delta=level)

    return int(by_rank[min(np.flatnonzero(counts < fewest_before).tolist(), key=bound)])
