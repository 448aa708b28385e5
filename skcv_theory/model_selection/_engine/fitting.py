"""Fitting and scoring batches of candidates on one split. This is what a worker runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter, time
from typing import TypeAlias

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.parallel import Task
from skcv_theory.model_selection._engine import route
from skcv_theory.model_selection._engine.patience import Patience
from skcv_theory.model_selection._engine.progress import Callbacks
from skcv_theory.model_selection._engine.ranges import find_default_range
from skcv_theory.model_selection._engine.results import SCORED, FitResult, FittedPath
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection._engine.shared_steps import (
    TransformedSplit,
    by_outer_layer,
    layer_fits,
)
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import copy_with, token
from skcv_theory.paths.families.forest_threads import fit_with_idle_workers
from skcv_theory.paths.family import EnsemblePath, PlannedFit, SeparateFit
from skcv_theory.paths.planning import plan_fits
from skcv_theory.paths.wrappers import outer_layer
from skcv_theory.protocols import ComplexityPath

Output: TypeAlias = FitResult | Task


@dataclass(frozen=True)
class Fitter:
    """Takes a split through the layers of a model to its last step, and scores what that gives.

    The methods stand in the order of that way. Each gives results, and the tasks with which
    `run_tree` goes on. A branch is a list of batches that are alike in their outermost layer.
    """

    scoring: Scoring
    patience: int | None = None
    callbacks: Callbacks = field(default_factory=Callbacks)
    keeps_models: bool = False
    deadline: float = np.inf  # on the wall clock, which workers have in common
    finishes_one: bool = False  # each batch's first fit starts even after the deadline
    only_finds_ranges: bool = False  # the split has no rows to score on

    def on_split(self, split: Split, branches: list[list[FitBatch]]) -> list[Task]:
        if self._is_late():
            return []
        taken = TransformedSplit.of(split, self.scoring.scores_training_rows)
        params = taken.train.fit_params  # those of the training rows alone
        return [
            Task(self._on_branch, taken, [replace(batch, fit_params=params) for batch in branch])
            for branch in branches
        ]

    def _on_branch(self, split: TransformedSplit, branch: list[FitBatch]) -> Iterable[Output]:
        """Fit the next layer once for these batches, or else the last step."""
        if self._is_late():
            return []
        first = branch[0]
        if outer_layer(first.estimator, first.fit_params) is None:
            # With no layer left to share, a branch holds exactly one batch.
            train = replace(split.train, fit_params=first.fit_params)
            return self._on_last_step(replace(split, train=train), first)
        return [
            Task(self._fit_layer, split, fit, inner_batches)
            for fit, inner_batches in layer_fits(split, branch)
        ]

    def _fit_layer(
        self, before: TransformedSplit, fit: Callable[[], TransformedSplit], batches: list[FitBatch]
    ) -> list[Output]:
        if self._is_late():
            return []
        behind = attempt(fit, self.scoring.raises)
        if isinstance(behind, Failure):
            return [self._failed(before, batch, behind) for batch in batches]
        # A task of its own, so that the untransformed rows can be freed first.
        return [Task(self._transform, behind, batches)]

    def _transform(self, split: TransformedSplit, batches: list[FitBatch]) -> list[Task]:
        split = split.with_inputs_transformed()
        return [Task(self._on_branch, split, branch) for branch in by_outer_layer(batches)]

    def _on_last_step(self, split: TransformedSplit, batch: FitBatch) -> Iterator[Output]:
        if batch.lacks_range:
            return self._fit_default_range(split, batch)
        if batch.sharing.params:
            return self._fit_paths(split, batch)
        return self._fit_alone(split, batch, why_separate=None)

    def _fit_default_range(self, split: TransformedSplit, batch: FitBatch) -> Iterator[Output]:
        monitor = None
        # If the steps failed on the test rows, every round fails, yet each keeps its part of delta.
        if self.patience and batch.stops_early and not isinstance(split.inputs["test"], Failure):
            monitor = Patience(self.patience, self.scoring, split, batch)
        if self._is_late():
            return
        start = perf_counter()
        outcome = find_default_range(batch, split, self.scoring, monitor)
        if isinstance(outcome, Failure):
            yield self._failed(split, batch, outcome)
        else:
            yield from self._serve(split, *outcome, perf_counter() - start, monitor)

    def _fit_paths(self, split: TransformedSplit, batch: FitBatch) -> Iterator[Output]:
        planned_fits = plan_fits(batch.estimator, batch.columns(), split.train, batch.share)
        while not self._is_late():
            start = perf_counter()
            # The learner is fitted here. Each step of the generator makes one fit, so that
            # the paths need not all be held at once.
            fit = attempt(partial(next, planned_fits, None), self.scoring.raises)
            if fit is None:
                return
            if isinstance(fit, Failure):
                yield self._failed(split, batch, fit)
            else:
                yield from self._serve(split, batch, fit, perf_counter() - start)

    def _serve(
        self,
        split: TransformedSplit,
        batch: FitBatch,
        fit: PlannedFit,
        seconds: float,
        monitor: Patience | None = None,
    ) -> Iterator[Output]:
        """Score the models that a path holds, or else hand out their separate fits."""
        served = batch.take(fit.positions)
        if fit.path is None:
            yield from self._separate_fits(split, served, fit.why_separate)
        else:
            yield self._score_path(split, served, fit, seconds, monitor)

    def _score_path(
        self,
        split: TransformedSplit,
        batch: FitBatch,
        fit: PlannedFit,
        seconds: float,
        monitor: Patience | None,
    ) -> FitResult:
        assert fit.path is not None
        assert fit.entries is not None
        result = self._new_result(split, batch, fit.why_separate)
        shared_params = (batch.prefix + name for name in batch.sharing.one_fit)
        result.notes += tuple(map(route.on_shared_values, shared_params))
        entries, has_test_scores = fit.entries, False
        if monitor is not None and monitor.sizes:
            entries, has_test_scores = monitor.enter_scores(result, batch), True
            seconds -= monitor.seconds
        result.columns["fit_time"] += _seconds_alone(fit.path, entries, seconds)
        fitted = FittedPath(split, batch, fit.path, entries, batch.estimator)
        with self.callbacks.evaluating(split, result.numbers, None):
            self._score(fitted, result, has_test_scores)
        return result

    def _separate_fits(
        self, split: TransformedSplit, batch: FitBatch, why_separate: str | None
    ) -> Iterator[Output]:
        if self.only_finds_ranges:
            yield self._new_result(split, batch, why_separate)
            return
        places_by_model = defaultdict(list)
        for place in range(len(batch)):
            if (batch.numbers[place], batch.offsets[place]) not in batch.recalled:
                places_by_model[tuple(map(token, batch.settings_at(place).values()))].append(place)
        fitter = self
        for places in places_by_model.values():
            yield Task(fitter._fit_alone, split, batch.take(np.array(places)), why_separate)
            fitter = replace(self, finishes_one=False)

    def _fit_alone(
        self, split: TransformedSplit, batch: FitBatch, why_separate: str | None
    ) -> Iterator[FitResult]:
        """One ordinary fit, for models that differ at most in spelling or in a threshold."""
        if self._is_late():
            return
        model = copy_with(batch.estimator, batch.settings_at(0))
        result = self._new_result(split, batch, why_separate)
        with self.callbacks.evaluating(split, result.numbers, model):
            start = perf_counter()
            outcome = attempt(
                partial(fit_with_idle_workers, model, split.train), self.scoring.raises
            )
            result.columns["fit_time"] += perf_counter() - start
            if isinstance(outcome, Failure):
                result.mark_failed(outcome)
                result.n_fits = 1
            else:
                entries = np.zeros(len(result), dtype=np.int64)
                self._score(FittedPath(split, batch, SeparateFit(model), entries, model), result)
        yield result

    def _score(self, fitted: FittedPath, result: FitResult, has_test_scores: bool = False) -> None:
        if not self.only_finds_ranges:
            self.scoring.score(fitted, result, has_test_scores)
        result.fitted = fitted
        if not self.keeps_models:
            result.release()

    def _failed(self, split: TransformedSplit, batch: FitBatch, failure: Failure) -> FitResult:
        result = self._new_result(split, batch)
        with self.callbacks.evaluating(split, result.numbers, None):
            result.mark_failed(failure)
        return result

    def _new_result(
        self, split: TransformedSplit, batch: FitBatch, why_separate: str | None = None
    ) -> FitResult:
        """A result without scores. Each model counts the whole time of the layers before it."""
        return FitResult(
            split.number,
            batch.numbers,
            batch.offsets,
            columns={
                "state": np.full(len(batch), float(SCORED)),
                "fit_time": np.full(len(batch), split.seconds),
            },
            found_range=batch.found_range,
            notes=split.notes + route.on_equal_fits(batch),
            why_separate=why_separate or batch.why_separate,
            error_score=self.scoring.error_score,
        )

    def _is_late(self) -> bool:
        return time() >= self.deadline and not self.finishes_one


def _seconds_alone(path: ComplexityPath, entries: Ints, seconds: float) -> Floats | float:
    """About how long each entry's own fit would take, if the path took `seconds`."""
    if not isinstance(path, EnsemblePath):
        return seconds / max(path.n_fits, 1)
    n_members = path.n_members[entries]
    return seconds * n_members / n_members.max()
