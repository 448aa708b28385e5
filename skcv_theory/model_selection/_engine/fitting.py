"""Fitting and scoring groups of candidates on one split. This is what a worker runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter, time
from typing import Any

import numpy as np

from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.parallel import Task
from skcv_theory.model_selection._engine import ranges, route
from skcv_theory.model_selection._engine.patience import Patience
from skcv_theory.model_selection._engine.progress import Callbacks
from skcv_theory.model_selection._engine.results import FAILED, SCORED, FitResult, FittedPath
from skcv_theory.model_selection._engine.scoring import Scoring, longest_default_range
from skcv_theory.model_selection._engine.shared_steps import (
    TransformedSplit,
    branches,
    by_outer_layer,
)
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import Cells, Group
from skcv_theory.model_selection._space.candidates import copy_with, token
from skcv_theory.paths.family import SeparateFit
from skcv_theory.paths.planning import PlannedFit, plan_fits
from skcv_theory.paths.wrappers import outer_layer


@dataclass(frozen=True)
class Fitter:
    """Each method gives results, and the tasks that can go on in any worker."""

    scoring: Scoring
    patience: int | None = None
    callbacks: Callbacks = field(default_factory=Callbacks)
    keeps_models: bool = False
    deadline: float = np.inf  # on the wall clock, which workers have in common
    finishes_one: bool = False  # each group's first fit starts even after the deadline
    only_finds_ranges: bool = False  # the split has no rows to score on

    def on_split(self, split: Split, branches: list[list[Group]]) -> list[Any]:
        """`branches` are sets of groups that are alike in their outermost layer."""
        if self._is_late():
            return []
        rows = TransformedSplit.of(split, self.scoring.scores_training_rows)
        params = rows.train.fit_params
        branches = [[replace(group, fit_params=params) for group in some] for some in branches]
        return [Task(self._next_layer, rows, groups) for groups in branches]

    def _is_late(self) -> bool:
        return time() >= self.deadline and not self.finishes_one

    def _next_layer(self, split: TransformedSplit, groups: list[Group]) -> Iterable[Any]:
        """Fit the next Pipeline step once for these groups, or else the last step."""
        first = groups[0]
        if self._is_late():
            return []
        if outer_layer(first.estimator, first.fit_params) is None:
            train = replace(split.train, fit_params=first.fit_params)
            return self._last_step(replace(split, train=train), first)
        return [Task(self._fit_layer, split, *branch) for branch in branches(split, groups)]

    def _fit_layer(
        self, before: TransformedSplit, fit: Callable[[], TransformedSplit], groups: list[Group]
    ) -> list[Any]:
        if self._is_late():
            return []
        split = attempt(fit, self.scoring.raises)
        if isinstance(split, Failure):
            return [self._failed(before, group, split) for group in groups]
        return [Task(self._transform, split, groups)]  # apart, so that `before` can go first

    def _transform(self, split: TransformedSplit, groups: list[Group]) -> list[Any]:
        split = split.with_inputs_transformed()
        return [Task(self._next_layer, split, some) for some in by_outer_layer(groups)]

    def _last_step(self, split: TransformedSplit, group: Group) -> Iterator[Any]:
        if not group.sharing.params:
            alone = PlannedFit(np.arange(len(group.members)), None, None, group.why_separate)
            yield from self._separate_fit(split, group, group.cells, alone)
            return
        if group.lacks_range:
            yield from self._fit_default_range(split, group)
            return
        plans = plan_fits(group.estimator, group.columns(), split.train, group.share)
        while not self._is_late():
            start = perf_counter()
            plan = attempt(partial(next, plans, None), self.scoring.raises)
            if plan is None:
                return
            if isinstance(plan, Failure):
                yield self._failed(split, group, plan)
            elif plan.path is None:
                yield from self._separate_fits(split, group, plan)
            else:
                yield self._shared_fit(split, group, plan, None, perf_counter() - start)

    def _fit_default_range(self, split: TransformedSplit, group: Group) -> Iterator[Any]:
        monitor = None
        # If the steps failed on the test rows, every round fails, yet each keeps its share.
        if self.patience and group.stops_early and not isinstance(split.inputs["test"], Failure):
            monitor = Patience(self.patience, self.scoring, split, group)
        if self._is_late():
            return
        start = perf_counter()
        outcome = attempt(
            partial(ranges.find_range, group, split.train, monitor), self.scoring.raises
        )
        seconds = perf_counter() - start
        if isinstance(outcome, Failure):
            yield self._failed(split, group, outcome)
            return
        values, plan = outcome
        if plan.path is not None and monitor is None:
            scorers = self.scoring.scorers_on(split, "test", group.estimator)
            values, plan = ranges.shortened(values, plan, longest_default_range(scorers.values()))
        group, plan = ranges.completed_batch(group, values, plan)
        if plan.path is None:
            yield from self._separate_fits(split, group, plan)
        else:
            yield self._shared_fit(split, group, plan, monitor, seconds)

    def _shared_fit(
        self,
        split: TransformedSplit,
        group: Group,
        plan: PlannedFit,
        monitor: Patience | None,
        seconds: float,
    ) -> FitResult:
        path, entries = plan.path, plan.entries
        assert path is not None
        assert entries is not None
        cells = group.cells.take(plan.positions)
        result = self._result(split, group, cells, plan, seconds)
        result.notes += tuple(
            route.on_shared_values(group.prefix + name) for name in group.sharing.one_fit
        )
        is_monitored = monitor is not None and bool(monitor.sizes)
        if monitor is not None and is_monitored:
            entries = monitor.enter_scores(result, cells, group.found_range)
        fitted = FittedPath(split, group, cells, path, entries, group.estimator)
        with self.callbacks.evaluating(split, result.numbers, None):
            return self._scored(fitted, result, is_monitored)

    def _separate_fits(
        self, split: TransformedSplit, group: Group, plan: PlannedFit
    ) -> Iterator[Any]:
        cells = group.cells.take(plan.positions)
        if self.only_finds_ranges:
            yield self._result(split, group, cells, plan)
            return
        same_model = defaultdict(list)
        for place, (member, offset) in enumerate(zip(*cells, strict=True)):
            if (group.members[member].candidate.number, offset) not in group.recalled:
                settings = group.settings_of(member, offset)
                same_model[tuple(map(token, settings.values()))].append(place)
        fitter = self
        for places in same_model.values():
            yield Task(fitter._separate_fit, split, group, cells.take(np.array(places)), plan)
            fitter = replace(self, finishes_one=False)

    def _separate_fit(
        self, split: TransformedSplit, group: Group, cells: Cells, plan: PlannedFit
    ) -> Iterator[FitResult]:
        if self._is_late():
            return
        settings = group.settings_of(cells.members[0], cells.offsets[0])
        model = copy_with(group.estimator, settings)
        result = self._result(split, group, cells, plan)
        with self.callbacks.evaluating(split, result.numbers, model):
            start = perf_counter()
            outcome = attempt(partial(split.train.fit_in_place, model), self.scoring.raises)
            result.columns["fit_time"] += (perf_counter() - start) / len(result)
            if isinstance(outcome, Failure):
                _mark_failed(result, outcome)
                result.n_fits = 1
            else:
                path, entries = SeparateFit(model), np.zeros(len(result), dtype=np.int64)
                fitted = FittedPath(split, group, cells, path, entries, model)
                self._scored(fitted, result)
        yield result

    def _scored(
        self, fitted: FittedPath, result: FitResult, is_monitored: bool = False
    ) -> FitResult:
        if not self.only_finds_ranges:
            self.scoring.score(fitted, result, is_monitored)
        result.fitted = fitted
        if not self.keeps_models:
            result.release()
        return result

    def _failed(self, split: TransformedSplit, group: Group, failure: Failure) -> FitResult:
        result = self._result(split, group, group.cells, PlannedFit(np.arange(0), None, None))
        with self.callbacks.evaluating(split, result.numbers, None):
            _mark_failed(result, failure)
        return result

    def _result(
        self,
        split: TransformedSplit,
        group: Group,
        cells: Cells,
        plan: PlannedFit,
        seconds: float = 0.0,
    ) -> FitResult:
        numbers = np.array([member.candidate.number for member in group.members])[cells.members]
        columns = {
            "state": np.full(len(numbers), float(SCORED)),
            "fit_time": np.full(len(numbers), split.seconds + seconds / len(numbers)),
        }
        return FitResult(
            split.number,
            numbers,
            cells.offsets,
            columns,
            group.found_range,
            split.notes + route.on_equal_fits(group),
            plan.why_separate or group.why_separate,
            error_score=self.scoring.error_score,
        )


def _mark_failed(result: FitResult, failure: Failure) -> None:
    result.columns["state"][:] = FAILED
    result.fit_failures.add(failure, len(result))
