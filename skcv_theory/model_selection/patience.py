"""Early stopping: scoring a booster on the held-out rows while it grows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.failures import attempt
from skcv_theory._utils.rows import copy_of
from skcv_theory.model_selection.fitted import Candidate
from skcv_theory.model_selection.scorers import Measure
from skcv_theory.model_selection.scoring import ONLY_METRIC, Scores, Scoring
from skcv_theory.model_selection.stages import Stage


class Patience:
    """Stops a booster once the score has not risen for `rounds` rounds."""

    def __init__(
        self,
        rounds: int,
        scoring: Scoring,
        stage: Stage,
        estimator: Estimator,
        sizes: Sequence[Any] | Array | None,
    ) -> None:
        rows, like = stage.scored["test"], stage.answers_as(estimator)
        self.measures: dict[str, Measure] = {
            key: scorer.on(rows, like, stage) for key, scorer in scoring.scorers.items()
        }
        self.X, self.y = copy_of(stage.input("test")), rows.y
        self.needs_models = any(measure.needs_models for measure in self.measures.values())
        self.rounds, self.scoring, self.stage = rounds, scoring, stage
        self.sizes = None if sizes is None else set(sizes)
        self.seen: dict[int, Scores] = {}
        self.best_score, self.best_size, self.has_stopped = -np.inf, 0, False

    @property
    def horizon(self) -> int:
        return self.best_size + self.rounds

    def wants_more(
        self,
        size: int,
        respond: Callable[[str], Array],
        model: Callable[[], Estimator] | None = None,
    ) -> bool:
        is_candidate = self.sizes is None or size in self.sizes
        if is_candidate and size not in self.seen and not self.has_stopped:
            stage, scores = self.stage, Scores(1)
            candidate = Candidate(
                lambda method: stage.restored(respond(method)),
                lambda: stage.around(model()),  # type: ignore[misc]
            )
            for key, measure in self.measures.items():
                outcome = attempt(partial(measure, candidate), self.scoring.raises)
                scores.enter("test", key, 0, outcome)
            self.record(size, scores)
        return not self.has_stopped

    def record(self, size: int, scores: Scores) -> None:
        self.seen[size] = scores
        if (score := scores.column(f"test_{ONLY_METRIC}")[0]) > self.best_score:
            self.best_score, self.best_size = score, size
        self.has_stopped = size >= self.horizon

    def scores(self, sizes: Sequence[Any] | Array) -> Scores:
        """A size that was not reached is marked so, and scores as the last one that was."""
        scores, reached = Scores(len(sizes)), np.array(sorted(self.seen))
        scores.columns["unreached"] = np.isin(sizes, reached, invert=True).astype(np.float64)
        if len(reached) == 0:
            return scores
        last_reached = np.maximum(np.searchsorted(reached, sizes, side="right") - 1, 0)
        for key in self.measures:
            by_size = np.array([self.seen[size].column(f"test_{key}")[0] for size in reached])
            scores.columns[f"test_{key}"] = by_size[last_reached]
        for size in np.intersect1d(sizes, reached).tolist():
            scores.failures.extend(self.seen[size].failures)
        return scores


class StopAtOnce(Patience):
    """Lets a booster name its default range without growing."""

    def wants_more(self, *offer: Any, **more: Any) -> bool:
        return False
