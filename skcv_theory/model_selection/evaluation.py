"""Fit and score every candidate on every split, sharing the fits that can be shared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import configured
from skcv_theory.model_selection.contenders import Contenders, Keep
from skcv_theory.model_selection.fitted import FittedPath, Origin
from skcv_theory.model_selection.grid import Grid, Sweep
from skcv_theory.model_selection.patience import Patience, StopAtOnce
from skcv_theory.model_selection.plan import Split
from skcv_theory.model_selection.results import Piece, Results
from skcv_theory.model_selection.scoring import Scores, Scoring
from skcv_theory.model_selection.stages import Stage, alike_outside, branches
from skcv_theory.model_selection.work_tree import run_tree
from skcv_theory.paths.routes import Route, Router, as_list, family_of, thinned
from skcv_theory.paths.separate import SeparateFit
from skcv_theory.paths.wrappers import outer_layer


class Observer:
    """Follows an evaluation. This one does nothing."""

    def task(
        self, stage: Stage, origin: Origin, model: Estimator | None
    ) -> AbstractContextManager[Any]:
        """Surrounds the work on some candidates, in the worker. `model` is a separate fit's."""
        return nullcontext()


@dataclass(frozen=True)
class Evaluation:
    """How to evaluate. The work is a tree: splits, then shared layers, then paths."""

    scoring: Scoring
    share: str = "exact"
    patience: int | None = None
    scores_training_rows: bool = False
    observer: Observer = field(default_factory=Observer)
    n_jobs: int | None = None
    pre_dispatch: int | str = "2*n_jobs"
    only_finds_ranges: bool = False

    def run(
        self,
        grid: Grid,
        splits: Sequence[Split],
        keep: Keep = "none",
        progress: Callable[[Iterator[Piece]], Iterator[Piece]] = iter,
    ) -> Results:
        """The results by candidate, split and metric, with the models that it is to `keep`."""
        sweeps = [replace(sweep, fit_params=splits[0].rows.fit_params) for sweep in grid.sweeps()]
        if self.only_finds_ranges:
            sweeps = [sweep for sweep in sweeps if sweep.param and sweep.values is None]
        groups = self._groups(sweeps)
        roots = [
            partial(self._start, number, split, group)
            for number, split in enumerate(splits)
            for group in groups
        ]
        collect = Contenders(grid.candidates, keep)
        pieces = collect(progress(run_tree(roots, collect, self.n_jobs, self.pre_dispatch)))
        return Results.of(grid, pieces, len(splits), self.scoring.fill)

    def _groups(self, sweeps: list[Sweep]) -> list[list[Sweep]]:
        return [[sweep] for sweep in sweeps] if self.share == "none" else alike_outside(sweeps)

    def _start(self, number: int, split: Split, sweeps: list[Sweep]) -> Iterator[Any]:
        train, test = split.take()
        scored = {"test": test, "train": train} if self.scores_training_rows else {"test": test}
        stage = Stage(number, train, scored, {side: rows.X for side, rows in scored.items()})
        yield from self._descend(stage, [replace(s, fit_params=train.fit_params) for s in sweeps])

    def _descend(self, stage: Stage, sweeps: list[Sweep]) -> Iterator[Any]:
        """Go on with sweeps that are alike in their outermost layer."""
        first = sweeps[0]
        if len(sweeps) > 1 or (first.param and outer_layer(first.estimator, first.fit_params)):
            for reach, inner in branches(stage, sweeps, self.share):
                yield partial(self._behind_layer, stage, reach, inner)
            return
        stage = replace(stage, train=replace(stage.train, fit_params=first.fit_params))
        if first.param is None:
            origin = Origin(first.series, first.offsets, why_separate=first.why_separate)
            yield from self._separate_fit(stage, origin, first.estimator, {})
        else:
            yield from self._sweep(stage, first)

    def _behind_layer(
        self, before: Stage, reach: Callable[[], Stage], sweeps: list[Sweep]
    ) -> Iterator[Any]:
        stage = attempt(reach, self.scoring.raises)
        if isinstance(stage, Failure):
            yield from (self._failed(before, sweep, stage) for sweep in sweeps)
        else:
            yield from (partial(self._descend, stage, group) for group in self._groups(sweeps))

    def _sweep(self, stage: Stage, sweep: Sweep) -> Iterator[Any]:
        param = str(sweep.param)
        patience = self._patience(stage, sweep)
        routes = Router(sweep.estimator, param, stage.train, self.share, patience).routes(
            sweep.values
        )
        while True:
            start = perf_counter()
            route = attempt(partial(next, routes, None), self.scoring.raises)
            if route is None:
                return
            if isinstance(route, Failure):  # only the search for a default range can fail
                yield self._failed(stage, sweep, route)
            elif route.path is not None:
                yield self._shared_fit(stage, sweep, route, patience, perf_counter() - start)
            else:
                yield from self._separate_fits(stage, sweep, route, patience)

    def _patience(self, stage: Stage, sweep: Sweep) -> Patience | None:
        if self.patience is None:
            return None
        family = family_of(sweep.estimator, str(sweep.param))
        if family is None or not family.stops_early:
            return None
        if isinstance(stage.inputs["test"], Failure):  # every round fails, yet keeps its share
            return None
        kind = StopAtOnce if self.only_finds_ranges else Patience
        return kind(self.patience, self.scoring, stage, sweep.estimator, sweep.values)

    def _shared_fit(
        self, stage: Stage, sweep: Sweep, route: Route, patience: Patience | None, seconds: float
    ) -> Piece:
        assert route.path is not None
        origin, entries = _served(sweep, route)
        fitted = FittedPath(route.path, entries, sweep.estimator, stage, origin)
        if sweep.values is None and patience is None:
            fitted = self._thinned(fitted)
        with self.observer.task(stage, fitted.origin, None):
            if self.only_finds_ranges:
                scores = Scores(len(fitted))
            elif patience is None:
                scores = self.scoring.scores(fitted)
            else:
                scores = patience.scores(np.asarray(route.values)[entries])
        is_cut_short = self.only_finds_ranges and patience is not None
        return Piece.of(stage, fitted.origin, scores, seconds, None if is_cut_short else fitted)

    def _thinned(self, fitted: FittedPath) -> FittedPath:
        longest = attempt(partial(self.scoring.longest_default_range, fitted))
        if isinstance(longest, Failure) or longest >= len(fitted):
            return fitted
        entries = thinned(len(fitted), longest)
        values = np.asarray(fitted.path.values)[entries]
        origin = replace(fitted.origin, offsets=np.arange(len(entries)), default_range=values)
        return replace(fitted, entries=entries, origin=origin)

    def _separate_fits(
        self, stage: Stage, sweep: Sweep, route: Route, patience: Patience | None
    ) -> Iterator[Any]:
        origin, entries = _served(sweep, route)
        if self.only_finds_ranges:
            yield Piece.of(stage, origin, Scores(len(entries)), n_fits=0)
            return
        for number in np.argsort(entries, kind="stable").tolist():
            alone = replace(origin, offsets=origin.offsets[number : number + 1])
            size = route.values[entries[number]]
            work = partial(self._separate_fit, stage, alone, sweep.estimator, {sweep.param: size})
            if patience is None:
                yield work
            elif patience.has_stopped:
                yield Piece.of(stage, alone, patience.scores([size]), n_fits=0)
            else:
                (piece,) = work()
                patience.record(size, piece.scores)
                yield piece

    def _separate_fit(
        self, stage: Stage, origin: Origin, estimator: Estimator, params: dict[Any, Any]
    ) -> Iterator[Piece]:
        model, start = configured(estimator, params), perf_counter()
        with self.observer.task(stage, origin, model):
            outcome = attempt(partial(stage.train.fit_in_place, model), self.scoring.raises)
            seconds = perf_counter() - start
            if isinstance(outcome, Failure):
                piece = Piece.failed(stage, origin, outcome, self.scoring.fill, seconds)
            else:
                fitted = FittedPath(SeparateFit(model), np.zeros(1, np.int64), model, stage, origin)
                piece = Piece.of(stage, origin, self.scoring.scores(fitted), seconds, fitted)
        yield piece

    def _failed(self, stage: Stage, sweep: Sweep, failure: Failure) -> Piece:
        origin = Origin(sweep.series, sweep.offsets)
        with self.observer.task(stage, origin, None):
            return replace(Piece.failed(stage, origin, failure, self.scoring.fill), n_fits=0)


def _served(sweep: Sweep, route: Route) -> tuple[Origin, Ints]:
    """The candidates of a sweep that a route serves, and their places on the route."""
    source = route.path or family_of(sweep.estimator, str(sweep.param))
    sharing = getattr(source, "delta_sharing", "by_size")
    origin = Origin(sweep.series, sweep.offsets, sweep.param, None, sharing, route.why_separate)
    if sweep.values is None:
        entries = np.arange(len(route.values))
        return replace(origin, offsets=entries, default_range=np.asarray(route.values)), entries
    places = {value: place for place, value in enumerate(as_list(route.values))}
    entries = np.array([places.get(value, -1) for value in as_list(sweep.values)])
    return replace(origin, offsets=sweep.offsets[entries >= 0]), entries[entries >= 0]
