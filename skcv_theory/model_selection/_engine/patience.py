"""Early stopping: scoring a booster on the held-out rows while it grows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from skcv_theory._typing import Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, copy_of
from skcv_theory.model_selection._engine.results import (
    CARRIED_OVER,
    FitResult,
    Predictor,
    as_number,
)
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import Candidate, SeriesValues
from skcv_theory.paths.boosters.rounds import scales_a_class
from skcv_theory.paths.wrappers import Respond
from skcv_theory.protocols import ComplexityPath

_LOOK_BACK = 5  # rounds, over which a score counts as rising


@dataclass
class _Curve:
    """One candidate's scores, round by round."""

    candidate: Candidate
    outcomes: list[dict[str, Any]] = field(default_factory=list)  # by the scorer's key
    scores: list[float] = field(default_factory=list)  # those that decide
    best_score: float = -np.inf
    waiting_since: int = 0  # the size from which `patience` counts
    has_varied: bool = False  # whether its responses have yet differed between rows
    has_stopped: bool = False


class Patience:
    """An `EarlyStoppingMonitor`. It stops `rounds` rounds after the best, unless the score rises.

    Candidates that differ in a threshold each stop on their own, and the fit goes on for the last.
    """

    def __init__(
        self, rounds: int, scoring: Scoring, split: TransformedSplit, batch: FitBatch
    ) -> None:
        self.scorers = scoring.scorers_on(split, "test", batch.estimator)
        self.X, self.y = copy_of(split.input("test")), split.scored["test"].y
        self.needs_models = any(scorer.needs_models for scorer in self.scorers.values())
        self.rounds, self.scoring, self.split = rounds, scoring, split
        self.booster = batch.estimator
        self.curves = [_Curve(candidate) for candidate in batch.candidates.values()]
        self.sizes: list[int] = []  # those that were scored, in rising order
        self.seconds = 0.0  # of the scoring, which is no part of the fit's time
        self.may_drift = scales_a_class(self.booster)
        self._levels: list[Floats] = []  # the mean probabilities at each size, while they drift

    @property
    def horizon(self) -> int:
        return max(curve.waiting_since for curve in self.curves) + self.rounds

    def wants_more(
        self, size: int, respond: Respond, model: Callable[[], Estimator] | None = None
    ) -> bool:
        running = [curve for curve in self.curves if not curve.has_stopped]
        if running and (not self.sizes or size > self.sizes[-1]):
            start = perf_counter()
            self.sizes.append(size)
            last_step = Predictor(respond, model)  # type: ignore[arg-type]
            self.may_drift = self.may_drift and self._still_drifts(last_step)
            for curve in running:
                whole = last_step.inside(self.split, curve.candidate, self.booster)
                self._extend(curve, size, whole)
            self.seconds += perf_counter() - start
        return not all(curve.has_stopped for curve in running)

    def enter_scores(self, result: FitResult, batch: FitBatch) -> Ints:
        """Fill in the test scores. A size that was not reached scores as the last one that was.

        Returns, for each model of the batch, the offset of the size whose score it has.
        """
        scored_as = np.empty(len(batch), dtype=np.int64)
        for curve in self.curves:
            number = curve.candidate.number
            places, sizes = np.flatnonzero(batch.numbers == number), batch.candidates[number].values
            reached = np.searchsorted(sizes, self.sizes[: len(curve.outcomes)])
            for place, outcomes in zip(places[reached].tolist(), curve.outcomes, strict=True):
                for key, outcome in outcomes.items():
                    result.enter("test", key, place, outcome)
            last_reached = np.searchsorted(reached, batch.offsets[places], "right") - 1
            scored_as[places] = reached[last_reached.clip(0)]
            for name, column in result.columns.items():
                if name.startswith("test_"):
                    column[places] = column[places[scored_as[places]]]
        result.columns["state"][scored_as != batch.offsets] = CARRIED_OVER
        return scored_as

    def _still_drifts(self, predictor: Predictor) -> bool:
        """Whether the mean probabilities are further from their start than they were lately.

        While a scaled class pulls them away from its true rate, a score can get worse for many
        rounds, and yet end far better than it began.
        """
        self._levels.append(np.mean(predictor.respond("predict_proba"), axis=0))
        recent = np.array(self._levels[-1 - _LOOK_BACK :])
        distances = np.abs(recent - self._levels[0]).sum(axis=1)
        return len(distances) == 1 or distances[-1] > distances[0]

    def _extend(self, curve: _Curve, size: int, predictor: Predictor) -> None:
        raises = self.scoring.raises
        outcomes = {
            key: attempt(partial(scorer, predictor), raises) for key, scorer in self.scorers.items()
        }
        curve.outcomes.append(outcomes)
        curve.scores.append(score := self._deciding(outcomes))
        if score > curve.best_score or self.may_drift:
            curve.best_score, curve.waiting_since = np.fmax(score, curve.best_score), size
        # Until a slow learner first tells rows apart, a flat score says nothing of later rounds.
        if not curve.has_varied and not np.isnan(score):
            curve.has_varied = _varies(predictor)
            curve.waiting_since = size
        # A score that is on its way back up may yet pass its best.
        earlier = curve.scores[-1 - min(_LOOK_BACK, self.rounds) :][0]
        curve.has_stopped = size >= curve.waiting_since + self.rounds and not score > earlier

    def _deciding(self, outcomes: dict[str, Any]) -> float:
        """The score that decides when to stop."""
        key = self.scoring.key
        outcome = outcomes[key] if key in outcomes else next(iter(outcomes.values()))
        if isinstance(outcome, dict):
            if key not in outcome:
                raise ValueError("patience needs one metric to stop by: name it in refit.")
            outcome = outcome[key]
        return np.nan if isinstance(outcome, Failure) else as_number(outcome, key)


def _varies(predictor: Predictor) -> bool:
    """Whether the responses that were scored differ between rows."""
    responses = list(predictor.responses.values()) or [predictor.respond("predict")]
    return all((np.asarray(response) != response[0]).any() for response in responses)


class RefittedRounds(ComplexityPath):
    """Stands in for the path of a booster whose rounds are not nested, by a fit for each size."""

    def __init__(self, estimator: Estimator, param: str, rows: Rows, values: SeriesValues) -> None:
        self.estimator, self.param, self.rows, self.values = estimator, param, rows, values
        self.n_fits = 0
        self._latest = -1, None  # the index and the model of the last fit

    def model(self, index: int) -> Estimator:
        if self._latest[0] != index:
            self.n_fits += 1
            self._latest = index, self.rows.fit(self.estimator, **{self.param: self.values[index]})
        return self._latest[1]

    def grow(self, monitor: Patience) -> None:
        responses = self.on(monitor.X)
        for index, size in enumerate(self.values):
            self.model(index)  # so that a fit that fails is not taken for a score that does
            respond, build = partial(responses.get, index), partial(self.model, index)
            if not monitor.wants_more(size, respond, build):
                break
