"""The core of every search: fit and score candidates on splits, sharing what can be shared."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import Collect, Task, depth_first, run_tree, with_workers
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine import ranges, route
from skcv_theory.model_selection._engine.fitting import Fitter
from skcv_theory.model_selection._engine.memory import Folder, ScoreMemory, are_alike, best_of
from skcv_theory.model_selection._engine.progress import Callbacks, Progress
from skcv_theory.model_selection._engine.results import (
    ONLY_METRIC,
    FitResult,
    Predictor,
    keep_the_leader,
)
from skcv_theory.model_selection._engine.shared_steps import by_outer_layer
from skcv_theory.model_selection._engine.table import ScoreTable, tabulate
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import Fit, FitBatch, find_batches, find_fits
from skcv_theory.model_selection._space.candidates import Candidate, SearchSpace, Series
from skcv_theory.paths.families.forest_threads import fit_with_idle_workers

_FITS_TO_JUDGE_BY = 4


@dataclass
class Evaluation:
    """All that a search has fitted and scored so far. `evaluate` adds to it."""

    space: SearchSpace
    splits: list[Split]
    fitter: Fitter
    share: str
    n_jobs: int | None = None
    pre_dispatch: int | str = "2*n_jobs"
    folder: Folder | None = None  # of `memory`
    all_rows: Split | None = None  # finds the default ranges, in place of the first split
    progress: Progress | None = None
    of_stand_ins: bool = False  # whether it fits a small stand-in in place of each candidate

    def __post_init__(self) -> None:
        self.results: list[FitResult] = []
        self.n_refits = 0
        self.n_recalled = 0  # scores that came from `memory`
        self.unshared = route.UnsharedParams()
        self.stand_ins: Evaluation | None = None  # once a strategy has asked for them
        self._winners: dict[int, Predictor] = {}  # by index in the table
        # By candidate: the batch that it was cut from, where a separate fit gives another model.
        self._cut_from: dict[int, FitBatch] = {}
        self.memory: ScoreMemory | None = None
        if self.folder is not None:
            self.memory = ScoreMemory(
                self.folder, self.space, self.fitter, self.share, self.of_stand_ins
            )

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        splits: Sequence[Split],
        deadline: float = np.inf,
        finishes_one: bool = False,
    ) -> None:
        """Score each candidate on each split, unless it has been tried there.

        No fit starts after the `deadline`, apart from each batch's first if it `finishes_one`.
        """
        fitter = replace(self.fitter, deadline=deadline, finishes_one=finishes_one)
        if self.of_stand_ins:
            candidates = [self.space.stand_in(candidate)[0] for candidate in candidates]
        tried, by_tried = self._splits_tried(), defaultdict(list)
        for candidate in candidates:
            by_tried[frozenset(tried[candidate.number])].append(candidate)
        for done, some in by_tried.items():
            if missing := [split for split in splits if split.number not in done]:
                self._evaluate(some, missing, fitter)

    def tried_among(self, fits: list[Fit], splits: Sequence[Split]) -> list[Fit]:
        """Those that were scored, or that failed, on all of `splits`."""
        tried, numbers = self._splits_tried(), {split.number for split in splits}
        return [fit for fit in fits if any(numbers <= tried[each.number] for each in fit)]

    def saving_of_stand_ins(self, fits: list[Fit]) -> float:
        """About how many times cheaper they are. A fit costs what its largest candidate does."""
        sample = fits[:_FITS_TO_JUDGE_BY]
        savings = [max(self.space.stand_in(each)[1] for each in fit) for fit in sample]
        return float(np.mean(savings))

    def on_stand_ins(self) -> "Evaluation":
        """An evaluation of its own, which reports to nobody, and whose failures end nothing."""
        if self.stand_ins is None:
            scoring = replace(
                self.fitter.scoring, raises=False, error_score=np.nan, scores_training_rows=False
            )
            # A stand-in learns in fewer rounds, so it needs fewer to show that it has stopped.
            patience = self.fitter.patience and math.ceil(self.fitter.patience / 2)
            fitter = Fitter(scoring, patience, Callbacks())
            self.stand_ins = replace(self, fitter=fitter, progress=None, of_stand_ins=True)
            self.stand_ins.unshared = self.unshared
        return self.stand_ins

    def fits(self) -> list[list[Fit]]:
        """The candidates, by their type of learner and the fit that is expected to serve them."""
        return find_fits(self.space, self.splits[0].rows, self.share)

    def n_fits_for_workers(self, splits: Sequence[Split]) -> int:
        """The fewest fits that, made on each of `splits`, give every worker a task."""
        n_tasks_per_fit = len(splits) if self.all_rows is None else len(splits) + 1
        return math.ceil(effective_n_jobs(self.n_jobs) / n_tasks_per_fit)

    def table(self) -> ScoreTable:
        """The results so far, by split and candidate."""
        return tabulate(self.space, self.results, len(self.splits), self.fitter.scoring)

    def winner(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        """One model as it was fitted on `split`, made again if it was let go."""
        if index not in self._winners:
            self._winners[index] = self._find_or_fit(table, index, split)
        return self._winners[index]

    def refit(self, settings: dict[str, Any], rows: Rows) -> Any:
        """One model, fitted anew."""
        self.n_refits += 1
        model = self.space.build(settings)
        with self.fitter.callbacks.refitting(rows, model):
            fit = partial(fit_with_idle_workers, model, rows)
            return with_workers(effective_n_jobs(self.n_jobs), fit)

    @property
    def n_fits(self) -> int:
        n_stand_ins = 0 if self.stand_ins is None else self.stand_ins.n_fits
        return self.n_refits + n_stand_ins + sum(result.fits_so_far for result in self.results)

    @property
    def notes(self) -> list[str]:
        """The sentences on what was shared, each once."""
        return list(dict.fromkeys(note for result in self.results for note in result.notes))

    @property
    def why_separate(self) -> list[str]:
        """The reasons for separate fits, each once."""
        return list(dict.fromkeys(filter(None, (result.why_separate for result in self.results))))

    @property
    def unshared_params(self) -> list[str]:
        """Those that forced separate fits. What only a stand-in changes is not among them."""
        return list(filter(self.space.varies, self.unshared.names))

    def failures(self, kind: str) -> Failures:
        """Those of every "fit" or every "score"."""
        failures = Failures()
        for result in self.results:
            failures.extend(getattr(result, f"{kind}_failures"))
        return failures

    def _splits_tried(self) -> dict[int, set[int]]:
        """By candidate."""
        tried = defaultdict(set)
        for result in self.results:
            for number in np.unique(result.numbers).tolist():
                tried[number].add(result.split)
        return tried

    def _evaluate(self, candidates: list[Candidate], splits: list[Split], fitter: Fitter) -> None:
        batches = self._batches(candidates)
        waiting = ranges.needing_common_range(batches)
        if waiting and len(splits) > 1:  # the first phase, which `ranges` describes
            if self.all_rows is None:
                self._run(batches, splits[:1], fitter)
                splits = splits[1:]
            else:
                self._run(waiting, [self.all_rows], replace(fitter, only_finds_ranges=True))
            batches = self._batches(ranges.completed_candidates(candidates, waiting, self.results))
        self._run(batches, splits, fitter)

    def _batches(self, candidates: Sequence[Candidate]) -> list[FitBatch]:
        return find_batches(candidates, self.space, self.splits[0].rows, self.share)

    def _run(self, batches: list[FitBatch], splits: Sequence[Split], fitter: Fitter) -> None:
        """Add the results of these batches on these splits, from `memory` or from new fits."""
        n_workers = effective_n_jobs(self.n_jobs)
        workers_per_batch = math.ceil(n_workers / max(len(batches) * len(splits), 1))
        batches = [part for batch in batches for part in batch.divided(workers_per_batch)]
        for batch in batches:
            self.unshared.add(batch)
        fitter.callbacks.expect(batches, splits)
        if self.memory is not None and not self.memory.is_checked:
            # A race has the winner's scores on all the splits, though it now asks for one.
            known_on = splits if fitter.only_finds_ranges else self.splits
            self._check_memory(self.memory, batches, known_on, fitter)
        recalled, tasks = self._recalled_and_tasks(batches, splits, fitter, n_workers)
        may_give_winner = any(split.may_give_winner for split in splits)
        if not fitter.only_finds_ranges:
            self.n_recalled += sum(result.n_scored for result in recalled)
            if may_give_winner:
                cut = [batch for batch in batches if not batch.sharing.is_exact]
                self._cut_from |= {number: batch for batch in cut for number in batch.candidates}

        # Only where models are kept do the series have to travel to the workers, to rank them.
        standing = partial(_standing, self.space.series, self.space.candidates)
        collect: Collect = partial(keep_the_leader, standing) if may_give_winner else list
        results = run_tree(tasks, collect, self.n_jobs, self.pre_dispatch)
        if self.memory is not None:
            results = chain(recalled, map(self.memory.keep, results))
        if self.progress is not None:
            results = self.progress.follow(results, batches, len(splits))
        # `results` is lazy: the fits are made as they are collected here.
        self.results = collect(chain(self.results, results))
        # Workers finish in any order, and what is reported must not depend on it.
        self.results.sort(key=lambda result: (result.numbers[0], result.offsets[0], result.split))

    def _check_memory(
        self, memory: ScoreMemory, batches: list[FitBatch], splits: Sequence[Split], fitter: Fitter
    ) -> None:
        """Fit the best that `memory` has again: no key shows that a step's file has changed."""
        recalled = [result for split in splits for result in memory.recall(batches, split)[0]]
        if not recalled:
            return
        number, offset = best_of(recalled, fitter.scoring.key)
        of_best = [r for r in recalled if r.numbers[0] == number and offset in r.offsets][:1]
        split = next(split for split in splits if split.number == of_best[0].split)
        batch = next(batch for batch in batches if number in batch.candidates)
        if batch.sharing.is_exact:  # otherwise its score depends on the others
            values = of_best[0].values_or(batch.candidates[number].values)
            others = (
                (number, n) for n in range(0 if values is None else len(values)) if n != offset
            )
            batch = batch.with_candidates([batch.candidates[number]], recalled=frozenset(others))
        quiet = replace(fitter, callbacks=Callbacks(), deadline=np.inf)
        new = list(depth_first(Task(quiet.on_split, split, [[batch]])))
        memory.is_checked = not fitter.only_finds_ranges
        if not are_alike(of_best, new, (number, offset)):
            memory.forget(self.splits if self.all_rows is None else [*self.splits, self.all_rows])

    def _recalled_and_tasks(
        self, batches: list[FitBatch], splits: Sequence[Split], fitter: Fitter, n_workers: int
    ) -> tuple[list[FitResult], list[Task]]:
        """The results that `memory` has, and the tasks that give all the others."""
        recalled: list[FitResult] = []
        tasks: list[Task] = []
        # With `memory`, each split has branches of its own: those that are still missing there.
        branches = by_outer_layer(batches) if self.memory is None else []
        for split in splits:
            if self.memory is not None:
                known, missing = self.memory.recall(batches, split)
                recalled += known
                branches = by_outer_layer(missing)
            on_split = replace(fitter, keeps_models=split.may_give_winner).on_split
            # One worker can take a split's rows once for all. Several each take their own.
            if n_workers > 1:
                tasks += [Task(on_split, split, [branch]) for branch in branches]
            elif branches:
                tasks.append(Task(on_split, split, branches))
        return recalled, tasks

    def _find_or_fit(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        model = _model_among(self.results, table, index)
        batch = self._cut_from.get(table.candidate_at(index))
        if model is None and batch is not None:
            task = Task(replace(self.fitter, keeps_models=True).on_split, split, [[batch]])
            results = list(depth_first(task))
            model = _model_among(results, table, index)
            self.n_refits += sum(result.fits_so_far for result in results)
        if model is None:
            train, test = split.take()
            model = Predictor.of(self.refit(table.params(index), train), test)
        return model


def _model_among(results: list[FitResult], table: ScoreTable, index: int) -> Predictor | None:
    """The model at `index` of the table, if one of the results still holds it."""
    for result in results:
        if result.fitted is not None:
            places = np.flatnonzero(table.indices_of(result) == index)
            if len(places):
                return result.fitted.winner(int(places[0]))
    return None


def _standing(all_series: list[Series], candidates: list[Candidate], result: FitResult) -> Any:
    """A key that is least for the result with the simplest of the best models.

    It orders ties as `ScoreTable.order` does.
    """
    losses = np.nan_to_num(-result.column(f"test_{ONLY_METRIC}"), nan=np.inf)
    is_best, tie_breaks = losses == losses.min(), []
    for number in np.unique(result.numbers[is_best]).tolist():
        candidate = candidates[number]
        series = all_series[candidate.series]
        series = replace(series, values=result.values_or(series.values))
        offsets = candidate.start + result.offsets[is_best & (result.numbers == number)]
        complexity = series.complexities()[offsets].min()
        tie_breaks.append((series.kind, complexity, series.precedence, number))
    return losses.min(), min(tie_breaks)
