"""Fitted candidates: a path behind its layers, and what one of its models predicts."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.rows import Rows, safe_for
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection._space.batches import Cells, Group, Member
from skcv_theory.model_selection._space.candidates import Values
from skcv_theory.paths.wrappers import Respond
from skcv_theory.protocols import ComplexityPath, Responses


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

    def inside(self, split: TransformedSplit, member: Member, like: Estimator) -> "Predictor":
        """The whole candidate, of which this is the last step. That step responds `like` so."""
        layers = [layer.for_candidate(like, member.threshold) for layer in reversed(split.layers)]
        respond = self.respond
        for layer in layers if split.changes_responses else ():
            respond = partial(layer.respond, respond)

        def build() -> Estimator:
            model = self.model
            if member.spelling:
                model = copy(model).set_params(**member.spelling)
            for layer in layers:
                model = layer.around(model)
            return model

        return Predictor(respond, build)


@dataclass
class FittedPath:
    """The models that one fit gives. Cell i of the group is entry `entries[i]` of the path."""

    split: TransformedSplit
    group: Group
    cells: Cells
    path: ComplexityPath
    entries: Ints
    last_step: Estimator  # fitted only if the path is a separate fit
    default_range: Values = None
    _responses: dict[str, Responses] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.entries)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_responses": {}}  # they may hold a pass that is under way

    @property
    def like(self) -> Estimator:
        return self.split.answers_as(self.last_step)

    def responses(self, side: str) -> Responses:
        if side not in self._responses:
            self._responses[side] = self.path.on(safe_for(self.last_step, self.split.input(side)))
        return self._responses[side]

    def predictors(self, side: str) -> Iterator[tuple[int, Predictor]]:
        """Each cell with its model, in the order in which a path answers in one pass."""
        order, current = np.argsort(self.entries, kind="stable"), None
        for cell, entry in zip(order.tolist(), self.entries[order].tolist(), strict=True):
            if entry != current:
                current, respond = entry, partial(self._respond, side, entry)
                last_step = Predictor(respond, partial(self.path.model, entry))
            yield cell, self._whole(last_step, cell)

    def winner(self, cell: int) -> Predictor:
        """One model, whose responses on the test rows are exactly its own."""
        entry = int(self.entries[cell])
        model = self.path.model(entry)
        last_step = Predictor(
            lambda method: self.responses("test").of_winner(entry, model, method), lambda: model
        )
        return self._whole(last_step, cell)

    def _respond(self, side: str, entry: int, method: str) -> Array:
        return self.responses(side).get(entry, method)

    def _whole(self, last_step: Predictor, cell: int) -> Predictor:
        member = self.group.members[self.cells.members[cell]]
        return last_step.inside(self.split, member, self.last_step)
