"""Fitted candidates: a path behind its layers, and one model of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.rows import Rows, copy_of
from skcv_theory.model_selection.stages import Stage
from skcv_theory.protocols import ComplexityPath, Responses


@dataclass(frozen=True)
class Origin:
    """Which candidates some results belong to, and how they came to be fitted."""

    series: int
    offsets: Ints
    param: str | None = None  # as the estimator behind the layers calls it
    default_range: Sequence[Any] | Array | None = None  # the whole series, if a fit has found it
    delta_sharing: str = "by_size"
    why_separate: str | None = None

    @property
    def is_shared(self) -> bool:
        return self.param is not None and self.why_separate is None


@dataclass
class FittedPath:
    """Candidates from one fit. Number i is entry `entries[i]` of the path."""

    path: ComplexityPath
    entries: Ints
    estimator: Estimator  # behind the layers; fitted only if the path is a separate fit
    stage: Stage
    origin: Origin
    _responses: dict[str, Responses] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.entries)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_responses": {}}  # they may hold a pass that is under way

    @property
    def like(self) -> Estimator:
        return self.stage.answers_as(self.estimator)

    def responses(self, side: str) -> Responses:
        if side not in self._responses:
            self._responses[side] = self.path.on(copy_of(self.stage.input(side)))
        return self._responses[side]

    def in_rising_order(self) -> list[int]:
        """The order in which a path answers in one pass."""
        return np.argsort(self.entries, kind="stable").tolist()

    def candidate(self, number: int, side: str = "test") -> "Candidate":
        """One candidate, which answers from the path."""
        entry = int(self.entries[number])
        return Candidate(
            lambda method: self.stage.restored(self.responses(side).get(entry, method)),
            lambda: self.stage.around(self.path.model(entry)),
        )

    def winner(self, number: int) -> "Candidate":
        """One candidate, whose answers are exactly those of the model that it returns."""
        entry = int(self.entries[number])
        model = self.path.model(entry)
        return Candidate(
            lambda name: self.stage.restored(self.responses("test").of_winner(entry, model, name)),
            lambda: self.stage.around(model),
        )


class Candidate:
    """A model's responses on some rows, and the model itself. Each is made once, if asked for."""

    def __init__(self, respond: Callable[[str], Array], build: Callable[[], Estimator]) -> None:
        self._respond, self._build = respond, build
        self._responses: dict[str, Array] = {}

    @classmethod
    def of(cls, model: Estimator, rows: Rows) -> "Candidate":
        return cls(lambda method: getattr(model, method)(rows.copy_of_X()), lambda: model)

    def respond(self, method: str) -> Array:
        if method not in self._responses:
            self._responses[method] = self._respond(method)
        return self._responses[method]

    @cached_property
    def model(self) -> Estimator:
        return self._build()

    def on_subset(self, rows: Ints) -> "Candidate":
        return Candidate(lambda method: np.asarray(self.respond(method))[rows], lambda: self.model)
