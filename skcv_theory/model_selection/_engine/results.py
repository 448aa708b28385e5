"""What one fit has given on one split: its models, and their scores."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Number
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, Failures
from skcv_theory._utils.rows import Rows, safe_for
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import Candidate, SeriesValues
from skcv_theory.paths.wrappers import Respond
from skcv_theory.protocols import ComplexityPath, Responses

ONLY_METRIC = "score"
# What became of a model on a split. A round that early stopping did not reach is carried over.
NOT_RUN, SCORED, CARRIED_OVER, FAILED = range(4)


class Predictor:
    """A model's responses on some rows, and the model itself. Each is made once, if asked for."""

    def __init__(self, respond: Respond, build: Callable[[], Estimator]) -> None:
        self._respond, self._build = respond, build
        self.responses: dict[str, Array] = {}

    @classmethod
    def of(cls, model: Estimator, rows: Rows) -> Self:
        return cls(lambda method: getattr(model, method)(rows.copy_of_X()), lambda: model)

    def respond(self, method: str) -> Array:
        if method not in self.responses:
            self.responses[method] = self._respond(method)
        return self.responses[method]

    @cached_property
    def model(self) -> Estimator:
        return self._build()

    def on_subset(self, rows: Ints) -> "Predictor":
        return Predictor(lambda method: np.asarray(self.respond(method))[rows], lambda: self.model)

    def inside(
        self, split: TransformedSplit, candidate: Candidate, last_step: Estimator
    ) -> "Predictor":
        """The whole candidate, of which this is the last step.

        `last_step` has that step's tags and methods, and may be unfitted.
        """
        layers = [
            layer.for_candidate(last_step, candidate.threshold) for layer in reversed(split.layers)
        ]
        respond = self.respond
        if split.changes_responses:
            for layer in layers:
                respond = partial(layer.respond, respond)

        def build() -> Estimator:
            model = self.model
            if candidate.spelling:
                model = copy(model).set_params(**candidate.spelling)
            for layer in layers:
                model = layer.around(model)
            return model

        return Predictor(respond, build)


@dataclass
class FittedPath:
    """The models that one fit gives. The one at place i of `batch` is `entries[i]` of `path`."""

    split: TransformedSplit
    batch: FitBatch
    path: ComplexityPath
    entries: Ints
    last_step: Estimator  # fitted only if the path is a separate fit
    _responses: dict[str, Responses] = field(default_factory=dict)  # by side

    def __len__(self) -> int:
        return len(self.entries)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_responses": {}}  # they may hold a pass that is under way

    @property
    def pattern(self) -> Estimator:
        """An estimator with the tags and the methods of the whole candidates."""
        return self.split.answers_as(self.last_step)

    def responses(self, side: str) -> Responses:
        if side not in self._responses:
            self._responses[side] = self.path.on(safe_for(self.last_step, self.split.input(side)))
        return self._responses[side]

    def predictors(self, side: str) -> Iterator[tuple[int, Predictor]]:
        """Each place with its model, in the order in which a path answers in one pass."""
        order, previous_entry = np.argsort(self.entries, kind="stable"), None
        for place, entry in zip(order.tolist(), self.entries[order].tolist(), strict=True):
            if entry != previous_entry:  # candidates of one entry share its responses
                respond = partial(self._respond, side, entry)
                last_step = Predictor(respond, partial(self.path.model, entry))
            previous_entry = entry
            yield place, self.whole(last_step, place)

    def winner(self, place: int) -> Predictor:
        """One model, whose responses on the test rows are exactly its own."""
        entry = int(self.entries[place])
        model = self.path.model(entry)
        last_step = Predictor(
            lambda method: self.responses("test").of_winner(entry, model, method), lambda: model
        )
        return self.whole(last_step, place)

    def whole(self, last_step: Predictor, place: int) -> Predictor:
        """The candidate at `place`, given its last step."""
        return last_step.inside(self.split, self.batch.candidate_at(place), self.last_step)

    def _respond(self, side: str, entry: int, method: str) -> Array:
        return self.responses(side).get(entry, method)


@dataclass
class FitResult:
    """The scores of the models of one fit."""

    split: int
    numbers: Ints  # for each model, its candidate
    offsets: Ints  # for each model, its place in that candidate's range
    columns: dict[str, Floats]  # such as "state", "fit_time" and "test_score"
    found_range: SeriesValues = None  # the candidates' values, if it took this fit to find them
    notes: tuple[str, ...] = ()  # on what was shared
    why_separate: str | None = None
    is_multimetric: bool = False  # one scorer gave several numbers by name
    n_fits: int = 0  # set once the models are let go, since a path may still add fits
    error_score: float = np.nan  # stands where a fit or a score failed
    fit_failures: Failures = field(default_factory=Failures)
    score_failures: Failures = field(default_factory=Failures)
    responses: dict[str, list[Array]] = field(default_factory=dict)  # by method, if kept
    fitted: FittedPath | None = None  # while it may hold the winner

    def __len__(self) -> int:
        return len(self.numbers)

    def values_or(self, planned: SeriesValues) -> SeriesValues:
        """The values that `offsets` refer to, given those that a candidate was planned with."""
        return planned if self.found_range is None else self.found_range

    def column(self, name: str) -> Floats:
        """The column of that name, which starts as `error_score` if it is new."""
        if name not in self.columns:
            self.columns[name] = np.full(len(self), self.error_score)
        return self.columns[name]

    def enter(self, side: str, key: str, place: int, outcome: Any) -> None:
        """Take what a scorer gave: a number, a failure, or several numbers by name."""
        if isinstance(outcome, Failure):
            self.score_failures.add(outcome)
            self.columns["state"][place] = FAILED
        elif isinstance(outcome, dict) and key == ONLY_METRIC:
            self.is_multimetric = True
            for name, score in outcome.items():
                self.column(f"{side}_{name}")[place] = as_number(score, name)
        else:
            self.column(f"{side}_{key}")[place] = as_number(outcome, key)

    def mark_failed(self, failure: Failure) -> None:
        """The fit itself failed, and with it every model."""
        self.columns["state"][:] = FAILED
        self.fit_failures.add(failure, len(self))

    def release(self) -> None:
        """Let go of the models and the rows."""
        self.n_fits, self.fitted = self.fits_so_far, None

    @property
    def n_scored(self) -> int:
        return int((self.columns["state"] == SCORED).sum())

    @property
    def fits_so_far(self) -> int:
        return self.n_fits if self.fitted is None else self.fitted.path.n_fits


def keep_the_leader(
    standing: Callable[[FitResult], Any], results: Iterable[FitResult]
) -> list[FitResult]:
    """Collect the results. Only the one of least `standing` keeps its models, to spare memory."""
    collected, leader = [], None
    for result in results:
        collected.append(result)
        if result.fitted is None:
            continue
        if leader is None:
            leader = result
        else:
            leader, beaten = sorted([leader, result], key=standing)
            beaten.release()
    return collected


def as_number(score: Any, key: str) -> float:
    if isinstance(score, float):
        return score
    if isinstance(score, np.ndarray | np.generic) and score.size == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={key})"
        )
    return float(score)  # type: ignore[arg-type]
