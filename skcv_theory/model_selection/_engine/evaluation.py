"""The core of every search: fit and score candidates on splits, sharing what can be shared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import Task, depth_first, run_tree
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine import ranges
from skcv_theory.model_selection._engine.fitting import Fitter
from skcv_theory.model_selection._engine.memory import ScoreMemory
from skcv_theory.model_selection._engine.progress import Progress
from skcv_theory.model_selection._engine.results import (
    ONLY_METRIC,
    FitResult,
    Predictor,
    keep_the_leader,
)
from skcv_theory.model_selection._engine.shared_steps import by_outer_layer
from skcv_theory.model_selection._engine.table import ScoreTable, tabulate
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import FitBatch, find_batches, find_fits
from skcv_theory.model_selection._space.candidates import Candidate, SearchSpace, Series


@dataclass
class Evaluation:
    """All that a search has fitted and scored so far. `evaluate` adds to it."""

    space: SearchSpace
    splits: list[Split]
    fitter: Fitter
    share: str
    n_jobs: int | None = None
    pre_dispatch: int | str = "2*n_jobs"
    memory: ScoreMemory | None = None
    all_rows: Split | None = None  # finds the default ranges, if the first split is not to
    progress: Progress | None = None
    results: list[FitResult] = field(default_factory=list)
    n_refits: int = 0
    n_recalled: int = 0  # scores that came from `memory`
    _winners: dict[int, Predictor] = field(default_factory=dict)
    # By candidate: the fit that it was cut from, where a separate one would give another model.
    _cut_from: dict[int, FitBatch] = field(default_factory=dict)

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        splits: Sequence[Split],
        deadline: float = np.inf,
        finishes_one: bool = False,
    ) -> None:
        """Score each candidate on each split.

        No fit starts after the `deadline`, apart from each batch's first if it `finishes_one`.
        """
        fitter = replace(self.fitter, deadline=deadline, finishes_one=finishes_one)
        batches = self._batches(candidates)
        waiting = ranges.waiting_for_first_split(batches)
        if waiting and len(splits) > 1:
            if self.all_rows is None:
                self._run(batches, splits[:1], fitter)
                splits = splits[1:]
            else:
                self._run(waiting, [self.all_rows], replace(fitter, only_finds_ranges=True))
            batches = self._batches(ranges.completed_candidates(candidates, waiting, self.results))
        self._run(batches, splits, fitter)

    def fits(self) -> list[list[Candidate]]:
        """The candidates, by the fit that is expected to serve them."""
        return find_fits(self.space, self.splits[0].rows, self.share)

    def table(self) -> ScoreTable:
        """The results so far, by split and candidate."""
        return tabulate(self.space, self.results, len(self.splits), self.fitter.scoring)

    def winner(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        """One model as it was fitted on `split`, made again if it was let go."""
        if index not in self._winners:
            self._winners[index] = self._fitted(table, index, split)
        return self._winners[index]

    def _fitted(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        if found := _find(self.results, table, index):
            return found
        number = int(np.searchsorted(table.candidate_starts, index, side="right")) - 1
        if batch := self._cut_from.get(number):
            task = Task(replace(self.fitter, keeps_models=True).on_split, split, [[batch]])
            results = list(depth_first(task))
            found = _find(results, table, index)
            self.n_refits += sum(result.fits_so_far for result in results)
        if found is None:
            train, test = split.take()
            return Predictor.of(self.refit(table.params(index), train), test)
        return found

    def refit(self, settings: dict[str, Any], rows: Rows) -> Any:
        """One model, fitted anew."""
        self.n_refits += 1
        model = self.space.build(settings)
        with self.fitter.callbacks.refitting(rows, model):
            return rows.fit_in_place(model)

    @property
    def n_fits(self) -> int:
        return self.n_refits + sum(result.fits_so_far for result in self.results)

    @property
    def notes(self) -> list[str]:
        """The sentences on what was shared, each once."""
        return list(dict.fromkeys(note for result in self.results for note in result.notes))

    @property
    def why_separate(self) -> list[str]:
        """The reasons for separate fits, each once."""
        return list(dict.fromkeys(filter(None, (result.why_separate for result in self.results))))

    def failures(self, kind: str) -> Failures:
        """Those of every "fit" or every "score"."""
        failures = Failures()
        for result in self.results:
            failures.extend(getattr(result, f"{kind}_failures"))
        return failures

    def _batches(self, candidates: Sequence[Candidate]) -> list[FitBatch]:
        return find_batches(candidates, self.space, self.splits[0].rows, self.share)

    def _run(self, batches: list[FitBatch], splits: Sequence[Split], fitter: Fitter) -> None:
        recalled: list[FitResult] = []
        n_workers = effective_n_jobs(self.n_jobs)
        workers_a_batch = math.ceil(n_workers / max(len(batches) * len(splits), 1))
        batches = [part for batch in batches for part in batch.divided(workers_a_batch)]
        roots, branches = [], by_outer_layer(batches)
        for split in splits:
            if split.may_give_winner and not fitter.only_finds_ranges:
                cut = [batch for batch in batches if not batch.sharing.is_exact]
                self._cut_from |= {number: batch for batch in cut for number in batch.candidates}
            if self.memory is not None:
                found, missing = self.memory.recall(batches, split)
                recalled, branches = recalled + found, by_outer_layer(missing)
            fitter = replace(fitter, keeps_models=split.may_give_winner)
            # One worker can take a split's rows once for all. Several each take their own.
            tasks = [branches] if n_workers == 1 else [[b] for b in branches]
            roots += [Task(fitter.on_split, split, task) for task in tasks if task]
        if not fitter.only_finds_ranges:
            self.n_recalled += sum(result.n_scored for result in recalled)
        # Only a selector keeps models, so only then do its series have to travel to the workers.
        is_needed = any(split.may_give_winner for split in splits)
        known = (self.space.series, self.space.candidates) if is_needed else ([], [])
        collect = partial(keep_the_leader, partial(_standing, *known))
        fresh = run_tree(roots, collect, self.n_jobs, self.pre_dispatch)
        results = chain(recalled, fresh if self.memory is None else map(self.memory.keep, fresh))
        shown = self.progress.follow(results, batches, len(splits)) if self.progress else results
        self.results = collect(chain(self.results, shown))
        # Workers finish in any order, and what is reported must not depend on it.
        self.results.sort(key=lambda r: (r.numbers[0], r.offsets[0], r.split))


def _find(results: list[FitResult], table: ScoreTable, index: int) -> Predictor | None:
    """The model at `index` of the table, if one of the results still holds it."""
    for result in results:
        if result.fitted is not None:
            places = np.flatnonzero(table.indices_of(result) == index)
            if len(places):
                return result.fitted.winner(int(places[0]))
    return None


def _standing(series: list[Series], candidates: list[Candidate], result: FitResult) -> Any:
    """A key that is least for the result with the simplest of the best models."""
    losses = np.nan_to_num(-result.column(f"test_{ONLY_METRIC}"), nan=np.inf)
    is_best, keys = losses == losses.min(), []
    for number in np.unique(result.numbers[is_best]).tolist():
        candidate = candidates[number]
        one = series[candidate.series]
        one = replace(one, values=result.values_or(one.values))
        offsets = candidate.start + result.offsets[is_best & (result.numbers == number)]
        keys.append((one.family, one.complexities()[offsets].min(), one.precedence, number))
    return losses.min(), min(keys)
