"""A race: a heat for each type of learner, and then rounds over the splits that drop the worst."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier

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
from skcv_theory.model_selection._strategies.rounds import Round, Schedule

_MOST_UNGUIDED = 16  # fits
_MOST_RANDOM_IN_TIME = 12  # fits before the guide takes over, where time sets the limit
_GROWTH_IN_TIME = 1 / 3  # of a guided batch, against the fits so far


class Heat(NamedTuple):
    """Of one type of learner's fits."""

    entrants: list[Fit]  # those that go on to the rounds
    ruled_out: list[Fit]  # by their stand-ins


def run_race(evaluation: Evaluation, by_learner: list[list[Fit]], max_time: float | None) -> None:
    """After each fifth of the splits, go on with only the fits that lead."""
    deadline = deadline_after(max_time)
    schedule = Schedule.of(evaluation.splits, is_classifier(evaluation.space.estimator))
    running: list[Fit] = []
    dropped: list[list[Fit]] = [[]]  # by the round that dropped them
    for fits in by_learner:  # a stand-in says nothing of how another type of learner compares
        own_deadline = deadline_after(max_time and max_time / len(by_learner))
        heat = _heat(evaluation, fits, schedule, min(own_deadline, deadline))
        running += heat.entrants
        dropped[0] += heat.ruled_out

    had_stand_ins = len(by_learner) == 1 and bool(dropped[0])
    n_kept = partial(schedule.n_kept, had_stand_ins=had_stand_ins)
    rounds, n_done = schedule.rounds, 0
    while running and n_done < len(rounds):
        splits, n_done = list(rounds[n_done]), n_done + 1
        # Rounds with no cut between them run as one, which keeps more workers busy.
        while n_done < len(rounds) and n_kept(len(running), n_done) == len(running):
            splits, n_done = splits + rounds[n_done], n_done + 1
        later_work = partial(schedule.work_after, n_done, had_stand_ins)
        evaluate_in_order(evaluation, running, splits, deadline, later_work)
        running, means = _ranked(evaluation, running, list(chain(*rounds[:n_done])))
        if n_done < len(rounds) and _differ(_best_means(evaluation, splits, running)):
            cut = _with_ties(means, n_kept(len(running), n_done))
            dropped.append(running[cut:])
            running = running[:cut]
    # If every leader failed on a later split, those that were dropped last go on.
    while dropped and not running:
        next_best = dropped.pop()
        evaluate_in_order(evaluation, next_best, evaluation.splits, deadline)
        running, _ = _ranked(evaluation, next_best, evaluation.splits)


def _heat(evaluation: Evaluation, fits: list[Fit], schedule: Schedule, deadline: float) -> Heat:
    """A large space is tried only in part. Stand-ins are used if they save more than they cost."""
    if len(fits) == _n_past_stand_ins(len(fits)):
        return Heat(fits, [])
    rng = np.random.default_rng(evaluation.space.seed or 0)
    shuffled, features = in_random_order(fits, rng)
    times_cheaper = evaluation.saving_of_stand_ins(shuffled)
    n_wanted = _n_to_try(len(fits), is_thorough=schedule.is_noisy or times_cheaper == 1)
    has_stand_ins = n_wanted / times_cheaper + _n_past_stand_ins(n_wanted) < n_wanted
    is_large = n_wanted < len(fits)
    if not (is_large or has_stand_ins):
        return Heat(fits, [])

    def later_work(n_tried: int) -> float:
        if has_stand_ins:
            return times_cheaper * schedule.work_after(0, True, _n_past_stand_ins(n_tried))
        return schedule.work_after(1, False, n_tried)

    judge, rounds = evaluation, schedule.rounds
    if has_stand_ins:  # on other rows than the first round's, so that luck there counts only once
        middle = len(rounds) // 2
        judge, rounds = evaluation.on_stand_ins(), rounds[middle:] + rounds[:middle]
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
        return Heat(fits, [])
    if has_stand_ins:
        return _by_stand_ins(tried, _best_means(judge, splits, tried))
    return Heat(tried, [])


def _n_to_try(n_fits: int, is_thorough: bool) -> int:
    if n_fits <= _MOST_UNGUIDED:
        return n_fits
    return round((4 if is_thorough else 3) * math.sqrt(n_fits))


def _n_past_stand_ins(n_tried: int) -> int:
    return min(n_tried, max(2, round(math.sqrt(n_tried))))


def _by_stand_ins(fits: list[Fit], means: Floats) -> Heat:
    """Those whose stand-ins failed go on too, as only a candidate's own failure counts."""
    order = np.argsort(-means, kind="stable")  # NaN comes last
    ranked, n_scored = [fits[place] for place in order], int(np.count_nonzero(~np.isnan(means)))
    cut = _with_ties(means[order[:n_scored]], _n_past_stand_ins(n_scored))
    return Heat(ranked[:cut] + ranked[n_scored:], ranked[cut:n_scored])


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
        evaluate_in_time(
            evaluation,
            guide.next_fits,
            splits,
            deadline,
            later_work,
            n_first=guide.n_random,
            growth=_GROWTH_IN_TIME,
        )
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
