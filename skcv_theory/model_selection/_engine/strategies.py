"""What to evaluate next: everything, a race, or what fits in the time that is left.

A strategy calls `evaluation.evaluate` on some candidates and splits, and reads
`evaluation.table()`. It knows nothing of how they are fitted.
"""

import math
from collections.abc import Sequence
from itertools import chain, pairwise
from time import time

import numpy as np

from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.results import FAILED
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.candidates import Candidate

Fit = list[Candidate]  # those that one fit serves. They come free with it, so none is dropped alone

_RACE_ROUNDS = 5
_KEPT_ONE_IN = 3
_FEWEST_KEPT = 2


def run_search(evaluation: Evaluation, race: bool, deadline: float) -> None:
    """Evaluate the candidates of a search, or as many of them as its strategy wants."""
    if race:
        _race(evaluation, evaluation.fits(), deadline)
    elif deadline < np.inf:
        _evaluate_in_time(evaluation, evaluation.fits(), evaluation.splits, deadline)
    else:
        evaluation.evaluate(evaluation.space.candidates, evaluation.splits)


def _race(evaluation: Evaluation, fits: list[Fit], deadline: float) -> None:
    """After each fifth of the splits, go on with the third of the fits that leads."""
    rounds, running = _rounds(evaluation.splits), fits
    scored: list[Split] = []
    dropped: list[tuple[list[Fit], list[Split]]] = []  # with the splits that they still lack
    while rounds and running:
        if len(running) <= _FEWEST_KEPT:  # none will be dropped any more
            rounds = [list(chain(*rounds))]
        splits, *rounds = rounds
        _evaluate_in_time(evaluation, running, splits, deadline, list(map(len, rounds)))
        scored += splits
        running = _ranked(evaluation, running, scored)
        if rounds:
            n_kept = _n_kept(len(running))
            dropped.append((running[n_kept:], list(chain(*rounds))))
            running = running[:n_kept]
    # If every leader failed on a later split, those that were dropped last go on.
    while dropped and not running:
        next_best, splits = dropped.pop()
        _evaluate_in_time(evaluation, next_best, splits, deadline)
        running = _ranked(evaluation, next_best, evaluation.splits)


def _rounds(splits: list[Split]) -> list[list[Split]]:
    """The largest training sets come first, since they say most about the refitted model."""
    ordered = sorted(splits, key=lambda split: -split.n_training_rows)
    n_rounds = min(_RACE_ROUNDS, len(splits))
    ends = [len(splits) * number // n_rounds for number in range(n_rounds + 1)]
    return [ordered[start:stop] for start, stop in pairwise(ends)]


def _n_kept(n_fits: int) -> int:
    return min(n_fits, max(_FEWEST_KEPT, math.ceil(n_fits / _KEPT_ONE_IN)))


def _work_after(n_fits: int, round_sizes: Sequence[int]) -> int:
    """How many fits the later rounds make, if this one scores `n_fits` on each of its splits."""
    work = 0
    for n_splits in round_sizes:
        n_fits = _n_kept(n_fits)
        work += n_fits * n_splits
    return work


def _evaluate_in_time(
    evaluation: Evaluation,
    fits: list[Fit],
    splits: Sequence[Split],
    deadline: float,
    later_rounds: Sequence[int] = (),
) -> None:
    """Evaluate `fits` in their order, while the time also suffices for a race's `later_rounds`.

    The fits of one call share their Pipeline steps, so each call takes as many as seems safe. One
    candidate is always completed.
    """
    if deadline == np.inf:
        evaluation.evaluate(list(chain(*fits)), splits)
        return
    n_done, start, has_score = 0, time(), False
    n_for_workers = evaluation.n_fits_for_workers(splits)
    needed = splits[:1] if splits[0].holdout is not None else splits  # inner folds may fail
    while n_done < len(fits):
        n_next, round_deadline = n_for_workers, deadline
        if has_score:
            seconds_per_fit = (time() - start) / n_done / len(splits)
            round_deadline = deadline - seconds_per_fit * _work_after(n_done + 1, later_rounds)
            if time() >= round_deadline:
                return
            n_in_time = (round_deadline - time()) / max(seconds_per_fit * len(splits), 1e-9)
            # Later fits may be slower than those so far, so only a third of the time is promised.
            n_next = max(n_next, min(int(n_in_time / 3), 2 * n_done))
        candidates = list(chain(*fits[n_done : n_done + n_next]))
        evaluation.evaluate(candidates, splits, round_deadline, finishes_one=not has_score)
        n_done += n_next
        has_score = has_score or _has_complete(evaluation.table(), needed)


def _has_complete(table: ScoreTable, splits: Sequence[Split]) -> bool:
    """Whether some candidate has all its scores on `splits`."""
    numbers = _numbers(splits)
    scores = np.array([table.by_split[f"test_{key}"][numbers] for key in table.keys])
    is_scored = (table.by_split["state"][numbers] != FAILED) & ~np.isnan(scores).all(axis=0)
    return bool(is_scored.all(axis=0).any())


def _numbers(splits: Sequence[Split]) -> list[int]:
    return [split.number for split in splits]


def _ranked(evaluation: Evaluation, fits: list[Fit], splits: Sequence[Split]) -> list[Fit]:
    """The fits by their best candidate's mean score over `splits`, without those that have none."""
    table = evaluation.table()
    means = table.split_scores[_numbers(splits)].mean(axis=0)
    best_of_candidate = np.fmax.reduceat(means, table.candidate_starts)  # NaN only if all are
    best_of_fit = np.array(
        [np.fmax.reduce(best_of_candidate[[candidate.number for candidate in fit]]) for fit in fits]
    )
    ranked = []
    for place in np.argsort(-best_of_fit, kind="stable"):
        scored = [each for each in fits[place] if not np.isnan(best_of_candidate[each.number])]
        if scored:
            ranked.append(scored)
    return ranked
