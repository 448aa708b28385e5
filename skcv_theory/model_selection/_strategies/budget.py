"""Evaluating as many fits as the time allows."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, islice
from time import time

import numpy as np

from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.results import FAILED
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import Fit

# From a number of fits that get their scores now, to the work that must follow, in such fits.
LaterWork = Callable[[int], float]


def deadline_after(seconds: float | None) -> float:
    return time() + (seconds or np.inf)


def evaluate_in_order(
    evaluation: Evaluation,
    fits: list[Fit],
    splits: Sequence[Split],
    deadline: float,
    later_work: LaterWork = lambda n_fits: 0,
) -> None:
    """Evaluate all the `fits`, or under a deadline the first of them."""
    if deadline == np.inf:
        evaluation.evaluate(list(chain(*fits)), splits)
        return
    waiting = iter(fits)
    evaluate_in_time(evaluation, lambda n: list(islice(waiting, n)), splits, deadline, later_work)


def evaluate_in_time(
    evaluation: Evaluation,
    next_fits: Callable[[int], list[Fit]],
    splits: Sequence[Split],
    deadline: float,
    later_work: LaterWork,
    *,
    n_first: int = 1,
    growth: float = 2,
) -> None:
    """Evaluate what `next_fits(n)` gives, while the time also suffices for the `later_work`.

    The fits of one call share their Pipeline steps, so each call takes as many as seems safe, up to
    `growth` times those so far. One candidate is always completed.
    """
    n_done, start, has_score = 0, time(), False
    n_for_workers = evaluation.n_fits_for_workers(splits)
    needed = splits[:1] if splits[0].holdout is not None else splits  # inner folds may fail
    while True:
        n_next, own_deadline = n_for_workers, deadline
        if has_score:
            seconds_per_fit = max(time() - start, 1e-9) / n_done
            own_deadline -= seconds_per_fit * later_work(n_done + 1) / len(splits)
            if time() >= own_deadline:
                return
            # Later fits may be slower than those so far, so only a third of the time is promised.
            n_in_time = int((own_deadline - time()) / seconds_per_fit / 3)
            n_wanted = max(math.ceil(growth * n_done), n_first - n_done)
            n_next = max(n_next, min(n_in_time, n_wanted))
        if not (fits := next_fits(n_next)):
            return
        evaluation.evaluate(list(chain(*fits)), splits, own_deadline, finishes_one=not has_score)
        n_done += len(fits)
        has_score = has_score or _has_complete(evaluation.table(), fits, needed)


def _has_complete(table: ScoreTable, fits: list[Fit], splits: Sequence[Split]) -> bool:
    """Whether some candidate of the `fits` has all its scores on `splits`."""
    numbers = [split.number for split in splits]
    scores = np.array([table.by_split[f"test_{key}"][numbers] for key in table.keys])
    is_scored = (table.by_split["state"][numbers] != FAILED) & ~np.isnan(scores).all(axis=0)
    by_candidate = np.logical_or.reduceat(is_scored.all(axis=0), table.candidate_starts)
    return bool(by_candidate[[candidate.number for candidate in chain(*fits)]].any())
