"""Every metric for every candidate of one fitted path."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Number
from time import perf_counter
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.failures import Failure, Failures, attempt
from skcv_theory.metrics.recorded import RESPONSE_METHODS
from skcv_theory.model_selection.fitted import FittedPath
from skcv_theory.model_selection.scorers import Measure, Scorer
from skcv_theory.paths.routes import MOST_SEPARATE_FITS_BY_DEFAULT

ONLY_METRIC = "score"
MOST_SCORED_ONE_BY_ONE = 5000  # values of a default range


@dataclass
class Scores:
    """Columns such as "test_score", with an entry for each of `size` candidates."""

    size: int
    fill: float = np.nan  # stands where scoring failed
    columns: dict[str, Floats] = field(default_factory=dict)
    failures: Failures = field(default_factory=Failures)
    responses: dict[str, list[Array]] = field(default_factory=dict)  # by method, if kept
    is_multimetric: bool = False

    def column(self, name: str) -> Floats:
        if name not in self.columns:
            self.columns[name] = np.full(self.size, self.fill)
        return self.columns[name]

    def enter(self, side: str, key: str, number: int, outcome: Any) -> None:
        """Take what a scorer gave: a number, a failure, or several numbers by name."""
        if isinstance(outcome, Failure):
            self.failures.add(outcome)
            self.columns.setdefault("failed", np.zeros(self.size))[number] = 1
        elif isinstance(outcome, dict) and key == ONLY_METRIC:
            self.is_multimetric = True
            for name, score in outcome.items():
                self.column(f"{side}_{name}")[number] = _as_number(score, name)
        else:
            self.column(f"{side}_{key}")[number] = _as_number(outcome, key)


@dataclass(frozen=True)
class Scoring:
    """The scorers of a search, by the keys of their results."""

    scorers: Mapping[str, Scorer]
    raises: bool = False
    fill: float = np.nan
    # Running sums along a path are quickest, but their rounding can part candidates that tie.
    allows_running_sums: bool = True
    keeps_responses: bool = False

    def measures(self, fitted: FittedPath, side: str) -> dict[str, Measure]:
        rows = fitted.stage.scored[side]
        return {key: s.on(rows, fitted.like, fitted.stage) for key, s in self.scorers.items()}

    def longest_default_range(self, fitted: FittedPath) -> int:
        """How many values are worth scoring, where the user has named none."""
        measures = self.measures(fitted, "test").values()
        if any(measure.needs_models for measure in measures):
            return MOST_SEPARATE_FITS_BY_DEFAULT
        is_summed = all(measure.summed is not None for measure in measures)
        return len(fitted) if is_summed else MOST_SCORED_ONE_BY_ONE

    def scores(self, fitted: FittedPath) -> Scores:
        scores, start = Scores(len(fitted), self.fill), perf_counter()
        self._score_side(fitted, "test", scores)
        scores.column("score_time")[:] = (perf_counter() - start) / len(fitted)
        if "train" in fitted.stage.scored:
            self._score_side(fitted, "train", scores)
        elif self._has_free_training_score(fitted):
            scores.columns["free_train_score"] = 1 - fitted.path.training_errors[fitted.entries]  # type: ignore[index]
        return scores

    def _score_side(self, fitted: FittedPath, side: str, scores: Scores) -> None:
        measures = self.measures(fitted, side)
        for key in list(measures):
            totals = attempt(partial(self._summed_scores, fitted, side, measures[key]))
            if isinstance(totals, np.ndarray) and np.isfinite(totals).all():
                scores.columns[f"{side}_{key}"] = totals
                del measures[key]
        methods = [name for name in RESPONSE_METHODS if hasattr(fitted.like, name)]
        if self.keeps_responses and side == "test":
            scores.responses = {method: [np.empty(0)] * len(fitted) for method in methods}
        elif not measures:
            return
        for number in fitted.in_rising_order():
            candidate = fitted.candidate(number, side)
            for key, measure in measures.items():
                scores.enter(side, key, number, attempt(partial(measure, candidate), self.raises))
            for method, kept in scores.responses.items() if side == "test" else ():
                if not isinstance(response := attempt(partial(candidate.respond, method)), Failure):
                    kept[number] = np.array(response)

    def _summed_scores(self, fitted: FittedPath, side: str, measure: Measure) -> Floats | None:
        metric = measure.summed
        if metric is None or len(fitted.path.values) == 1 or fitted.stage.target_transforms:
            return None
        if not (metric.adds_exactly or (self.allows_running_sums and metric.tolerates_rounding)):
            return None
        return metric.scores(fitted.responses(side).total_loss(metric))[fitted.entries]

    def _has_free_training_score(self, fitted: FittedPath) -> bool:
        scorer, stage = self.scorers.get(ONLY_METRIC), fitted.stage
        return (
            scorer is not None
            and fitted.path.training_errors is not None
            and scorer.name_for(fitted.like) == "accuracy"
            and ("sample_weight" in stage.train.fit_params) == bool(scorer.takes)
            and not any(getattr(layer, "is_sampler", False) for layer in stage.layers)
        )


def _as_number(score: Any, key: str) -> float:
    if isinstance(score, np.ndarray | np.generic) and score.size == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={key})"
        )
    return float(score)  # type: ignore[arg-type]
