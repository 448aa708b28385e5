"""A race: a heat for each type of learner, and then rounds over the splits that drop the worst."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.table import TIE
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import Fit
from skcv_theory.model_selection._strategies.budget import (
    LaterWork,
    deadline_after,
    evaluate_in_order,
    evaluate_in_time,
)
from skcv_theory.model_selection._strategies.guide import Guide, in_random_order

Round = list[Split]

_N_ROUNDS = 5
_KEPT_ONE_IN = 4
_MOST_UNGUIDED = 16  # fits
_TRIED_PER_ROOT = 3  # of the number of fits
_MOST_RANDOM_IN_TIME = 12  # fits before the guide takes over, where time sets the limit
_GROWTH_IN_TIME = 1 / 3  # of a guided batch, against the fits so far


def run_race(evaluation: Evaluation, by_learner: list[list[Fit]], max_time: float | None) -> None:
    """After each fifth of the splits, go on with the quarter of the fits that leads."""
    deadline, rounds = deadline_after(max_time), _rounds(evaluation.splits)
    running: list[Fit] = []
    dropped: list[list[Fit]] = [[]]  # by the round that dropped them
    for fits in by_learner:  # a stand-in says nothing of how another type of learner compares
        own_deadline = deadline_after(max_time and max_time / len(by_learner))
        leaders, others = _heat(evaluation, fits, rounds, min(own_deadline, deadline))
        running += leaders
        dropped[0] += others

    n_done = 0  # rounds
    while running and n_done < len(rounds):
        splits, n_done = list(rounds[n_done]), n_done + 1
        # Rounds with no cut between them run as one, which keeps more workers busy.
        while n_done < len(rounds) and _n_kept(len(running), n_done) == len(running):
            splits, n_done = splits + rounds[n_done], n_done + 1
        later_work = partial(_work_after, rounds, n_done)
        evaluate_in_order(evaluation, running, splits, deadline, later_work)
        running, means = _ranked(evaluation, running, list(chain(*rounds[:n_done])))
        if n_done < len(rounds) and _differ(_best_means(evaluation, splits, running)):
            n_kept = _with_ties(means, _n_kept(len(running), n_done))
            dropped.append(running[n_kept:])
            running = running[:n_kept]
    # If every leader failed on a later split, those that were dropped last go on.
    while dropped and not running:
        next_best = dropped.pop()
        evaluate_in_order(evaluation, next_best, evaluation.splits, deadline)
        running, _ = _ranked(evaluation, next_best, evaluation.splits)


def _rounds(splits: list[Split]) -> list[Round]:
    """The largest training sets come first, since they say most about the refitted model."""
    ordered = sorted(splits, key=lambda split: -split.n_training_rows)
    n_rounds = min(_N_ROUNDS, len(splits))
    ends = [len(splits) * number // n_rounds for number in range(n_rounds + 1)]
    return [ordered[start:stop] for start, stop in pairwise(ends)]


def _n_kept(n_fits: int, n_rounds_done: int) -> int:
    """One split is too little to name the winner."""
    fewest = 2 if n_rounds_done == 1 else 1
    return min(n_fits, max(fewest, math.ceil(n_fits / _KEPT_ONE_IN)))


def _n_past_stand_ins(n_tried: int) -> int:
    return min(n_tried, max(2, round(math.sqrt(n_tried))))


def _work_after(rounds: list[Round], n_done: int, n_fits: int) -> int:
    """How many fits the rounds after the first `n_done` make, if `n_fits` are running."""
    work = 0
    for number in range(n_done, len(rounds)):
        n_fits = _n_kept(n_fits, number) if number else n_fits
        work += n_fits * len(rounds[number])
    return work


def _heat(
    evaluation: Evaluation, fits: list[Fit], rounds: list[Round], deadline: float
) -> tuple[list[Fit], list[Fit]]:
    """One type of learner's fits that enter the race, and those that their stand-ins ruled out.

    A large space is tried only in part. Stand-ins are used if they save more than they cost.
    """
    rng = np.random.default_rng(evaluation.space.seed or 0)
    shuffled, features = in_random_order(fits, rng)
    is_large = len(fits) > _MOST_UNGUIDED
    n_wanted = round(_TRIED_PER_ROOT * math.sqrt(len(fits))) if is_large else len(fits)
    times_cheaper = evaluation.saving_of_stand_ins(shuffled[:_MOST_UNGUIDED])
    has_stand_ins = n_wanted / times_cheaper + _n_past_stand_ins(n_wanted) < n_wanted
    if not (is_large or has_stand_ins):
        return fits, []

    def later_work(n_tried: int) -> float:
        if has_stand_ins:
            return times_cheaper * _work_after(rounds, 0, _n_past_stand_ins(n_tried))
        return _work_after(rounds, 1, n_tried)

    judge = evaluation.on_stand_ins() if has_stand_ins else evaluation
    n_random = math.ceil(n_wanted / 2) if is_large else len(fits)
    if is_large and deadline < np.inf:
        n_random = min(n_random, _MOST_RANDOM_IN_TIME)
    for splits in rounds:  # up to the first that tells the fits apart
        guide = Guide(shuffled, features, n_random, partial(_guidance, judge, splits), rng)
        _follow(guide, judge, splits, n_wanted, deadline, later_work)
        tried = judge.tried_among(guide.tried, splits)
        if len(tried) < n_random or _differ(_best_means(judge, splits, tried)):
            break
        shuffled, features = in_random_order(fits, rng)
    else:
        return fits, []
    if not has_stand_ins:
        return tried, []
    # Those whose stand-ins failed go on too, as only a candidate's own failure counts.
    means = _best_means(judge, splits, tried)
    ranked = [tried[place] for place in np.argsort(-means, kind="stable")]  # NaN comes last
    n_scored = int(np.count_nonzero(~np.isnan(means)))
    n_kept = _with_ties(-np.sort(-means)[:n_scored], _n_past_stand_ins(n_scored))
    return ranked[:n_kept] + ranked[n_scored:], ranked[n_kept:n_scored]


def _follow(
    guide: Guide,
    evaluation: Evaluation,
    splits: Round,
    n_wanted: int,
    deadline: float,
    later_work: LaterWork,
) -> None:
    """Evaluate `n_wanted` of the guide's fits, or under a deadline as many as the time allows."""
    if deadline < np.inf:
        pace = {"n_first": guide.n_random, "growth": _GROWTH_IN_TIME}
        evaluate_in_time(evaluation, guide.next_fits, splits, deadline, later_work, **pace)  # type: ignore[arg-type]
        return
    n_guided = n_wanted - guide.n_random
    for n_fits in filter(None, [guide.n_random, math.ceil(n_guided / 2), n_guided // 2]):
        evaluation.evaluate(list(chain(*guide.next_fits(n_fits))), splits)


def _guidance(evaluation: Evaluation, splits: Round, fits: list[Fit]) -> Floats | None:
    means = _best_means(evaluation, splits, fits)
    return means if _differ(means) else None


def _candidates_means(evaluation: Evaluation, splits: Sequence[Split]) -> Floats:
    """For each candidate, the best mean over `splits` in its range. NaN only if all are."""
    table = evaluation.table()
    means = table.split_scores[[split.number for split in splits]].mean(axis=0)
    return np.fmax.reduceat(means, table.candidate_starts)


def _best_means(evaluation: Evaluation, splits: Sequence[Split], fits: list[Fit]) -> Floats:
    """For each fit, that of its best candidate."""
    means = _candidates_means(evaluation, splits)
    return np.array([np.fmax.reduce(means[[each.number for each in fit]]) for fit in fits])


def _ranked(
    evaluation: Evaluation, fits: list[Fit], splits: Sequence[Split]
) -> tuple[list[Fit], Floats]:
    """The fits from the best on, and their means, without the candidates that have none."""
    has_mean = ~np.isnan(_candidates_means(evaluation, splits))
    fits = list(filter(None, ([each for each in fit if has_mean[each.number]] for fit in fits)))
    means = _best_means(evaluation, splits, fits)
    order = np.argsort(-means, kind="stable")
    return [fits[place] for place in order], means[order]


def _with_ties(falling: Floats, n_kept: int) -> int:
    """How many go on, with those that tie at the cut."""
    if n_kept == 0:
        return 0
    is_tied = np.isclose(falling[n_kept:], falling[n_kept - 1], rtol=TIE, atol=0)
    return n_kept + int(np.count_nonzero(is_tied))


def _differ(means: Floats) -> bool:
    """False if all tie or fail, as on a split without a positive row."""
    falling = -np.sort(-means[~np.isnan(means)])
    return _with_ties(falling, min(len(falling), 1)) < len(falling)
