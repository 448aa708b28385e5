"""The core of every search: fit and score candidates on splits, sharing what can be shared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skcv_theory._typing import Array
from skcv_theory._utils.failures import Failures
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection.candidates import Candidate, SearchSpace, Series
from skcv_theory.model_selection.fitted import Predictor
from skcv_theory.model_selection.fitting import Fitter
from skcv_theory.model_selection.groups import Group, find_fits, find_groups
from skcv_theory.model_selection.memory import ScoreMemory
from skcv_theory.model_selection.progress import Progress
from skcv_theory.model_selection.results import ONLY_METRIC, FitResult, keep_the_leader
from skcv_theory.model_selection.shared_steps import by_outer_layer
from skcv_theory.model_selection.splits import Split
from skcv_theory.model_selection.table import ScoreTable, tabulate
from skcv_theory.model_selection.work_tree import run_tree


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
    progress: Progress = field(default_factory=Progress)
    results: list[FitResult] = field(default_factory=list)
    n_refits: int = 0
    n_recalled: int = 0  # scores that came from `memory`
    _winners: dict[int, Predictor] = field(default_factory=dict)

    def evaluate(
        self, candidates: Sequence[Candidate], splits: Sequence[Split], deadline: float = np.inf
    ) -> None:
        """Score each candidate on each split. No fit starts after the `deadline`."""
        groups = self._groups(candidates)
        # All splits must try the same default range. Only a booster's is the same on any rows.
        waiting = [group for group in groups if group.lacks_range and not group.stops_early]
        if waiting and len(splits) > 1:
            first, *splits = splits
            self._run(waiting if first.number is None else groups, [first], deadline)
            groups = self._groups(self._with_ranges(candidates, waiting))
        self._run(groups, [split for split in splits if split.number is not None], deadline)

    def fits(self) -> list[list[Candidate]]:
        """The candidates, by the fit that is expected to serve them."""
        return find_fits(self.space.candidates, self.space, self.splits[0].rows, self.share)

    def table(self) -> ScoreTable:
        """The results so far, by split and candidate."""
        n_splits = sum(split.number is not None for split in self.splits)
        return tabulate(self.space, self.results, n_splits, self.fitter.scoring)

    def winner(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        """One model as it was fitted on `split`, made again if it was let go."""
        if index not in self._winners:
            self._winners[index] = self._fitted(table, index, split)
        return self._winners[index]

    def _fitted(self, table: ScoreTable, index: int, split: Split) -> Predictor:
        series, offset = table.locate(index)
        candidate = max(
            (c for c in self.space.candidates if c.series == series and c.start <= offset),
            key=lambda candidate: candidate.start,
        )
        cell = candidate.number, offset - candidate.start
        found = _find(self.results, *cell)
        if (
            found is None
            and split.number is not None
            and (group := self._inexact_group_of(candidate))
        ):
            # A separate fit would be another model than the one that was scored.
            fitter = replace(self.fitter, keeps_models=True)
            results = list(run_tree([partial(fitter.on_split, split, [[group]])], list, 1, 1))
            found = _find(results, *cell)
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

    def failures(self, kind: str) -> Failures:
        """Those of every "fit" or every "score"."""
        failures = Failures()
        for result in self.results:
            failures.extend(getattr(result, f"{kind}_failures"))
        return failures

    def _groups(self, candidates: Sequence[Candidate]) -> list[Group]:
        rows = self.splits[0].rows
        groups = find_groups(candidates, self.space, rows, self.share)
        return [replace(group, fit_params=rows.fit_params) for group in groups]

    def _with_ranges(
        self, candidates: Sequence[Candidate], waiting: list[Group]
    ) -> list[Candidate]:
        """The candidates with the ranges that were found. Those whose fit failed are left out."""
        numbers = {member.candidate.number for group in waiting for member in group.members}
        ranges: dict[int, Array] = {
            number: np.asarray(result.default_range)
            for result in self.results
            if result.default_range is not None
            for number in np.unique(result.numbers).tolist()
        }
        return [
            candidate._replace(values=ranges[candidate.number])
            if candidate.number in numbers
            else candidate
            for candidate in candidates
            if candidate.number in ranges or candidate.number not in numbers
        ]

    def _run(self, groups: list[Group], splits: Sequence[Split], deadline: float) -> None:
        recalled: list[FitResult] = []
        roots, branches = [], by_outer_layer(groups)
        for split in splits:
            if self.memory is not None:
                found, missing = self.memory.recall(groups, split)
                recalled, branches = recalled + found, by_outer_layer(missing)
                self.n_recalled += sum(map(len, found)) if split.number is not None else 0
            fitter = replace(self.fitter, keeps_models=split.may_give_winner, deadline=deadline)
            # One worker can take a split's rows once for all. Several each take their own.
            tasks = [branches] if effective_n_jobs(self.n_jobs) == 1 else [[b] for b in branches]
            roots += [partial(fitter.on_split, split, task) for task in tasks if task]
        # Only a selector keeps models, so only then do its series have to travel to the workers.
        is_needed = any(split.may_give_winner for split in self.splits)
        known = (self.space.series, self.space.candidates) if is_needed else ([], [])
        collect = partial(keep_the_leader, partial(_standing, *known))
        self.progress.expect(groups, len(splits))
        fresh = self._kept(run_tree(roots, collect, self.n_jobs, self.pre_dispatch))
        self.results = collect(chain(self.results, self.progress.follow(chain(recalled, fresh))))
        # Workers finish in any order, and what is reported must not depend on it.
        self.results.sort(key=lambda r: (r.numbers[0], r.offsets[0], r.split is None or r.split))

    def _kept(self, results: Iterator[FitResult]) -> Iterator[FitResult]:
        for result in results:
            if self.memory is not None:
                self.memory.keep(result)
            yield result

    def _inexact_group_of(self, candidate: Candidate) -> Group | None:
        for group in self._groups(self.space.candidates):
            if any(member.candidate.number == candidate.number for member in group.members):
                return None if group.sharing.is_exact else group
        return None


def _find(results: list[FitResult], number: int, offset: int) -> Predictor | None:
    for result in results:
        if result.fitted is not None:
            cells = np.flatnonzero((result.numbers == number) & (result.offsets == offset))
            if len(cells):
                return result.fitted.winner(int(cells[0]))
    return None


def _standing(series: list[Series], candidates: list[Candidate], result: FitResult) -> Any:
    """A key that is least for the result with the simplest of the best models."""
    losses = np.nan_to_num(-result.column(f"test_{ONLY_METRIC}"), nan=np.inf)
    is_best, keys = losses == losses.min(), []
    for number in np.unique(result.numbers[is_best]).tolist():
        candidate = candidates[number]
        one = series[candidate.series]
        one = one if result.default_range is None else replace(one, values=result.default_range)
        offsets = candidate.start + result.offsets[is_best & (result.numbers == number)]
        keys.append((one.family, one.complexities()[offsets].min(), one.precedence, number))
    return losses.min(), min(keys)
