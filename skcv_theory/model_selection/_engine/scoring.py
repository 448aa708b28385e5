"""Every metric for every model of one fitted path."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from skcv_theory._typing import Estimator, Floats
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.metrics.recorded import RESPONSE_METHODS
from skcv_theory.model_selection._engine.results import ONLY_METRIC, FitResult
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection.fitted import FittedPath
from skcv_theory.model_selection.scorers import Measure, Scorer
from skcv_theory.paths.planning import MOST_SEPARATE_FITS_BY_DEFAULT

MOST_SCORED_ONE_BY_ONE = 5000  # values of a default range


@dataclass(frozen=True)
class Scoring:
    """The scorers of a search, by the keys of their results."""

    scorers: Mapping[str, Scorer]
    key: str = ONLY_METRIC  # of the metric that makes the choice, if there are several
    raises: bool = False
    fill: float = np.nan
    scores_training_rows: bool = False
    # Running sums along a path are quickest, but their rounding can part candidates that tie.
    allows_running_sums: bool = True
    keeps_responses: bool = False

    def measures(self, split: TransformedSplit, like: Estimator, side: str) -> dict[str, Measure]:
        rows = split.scored[side]
        return {key: s.on(rows, like, lambda: split.labels) for key, s in self.scorers.items()}

    def score(self, fitted: FittedPath, result: FitResult, has_test_scores: bool = False) -> None:
        """Fill in the columns of `result`."""
        start, split = perf_counter(), fitted.split
        measures = {} if has_test_scores else self.measures(split, fitted.like, "test")
        self._score_side(fitted, "test", measures, result)
        result.column("score_time")[:] = (perf_counter() - start) / len(fitted)
        if self.scores_training_rows:
            self._score_side(fitted, "train", self.measures(split, fitted.like, "train"), result)
        elif (errors := self._free_training_errors(fitted)) is not None:
            result.columns["free_train_score"] = 1 - errors[fitted.entries]

    def _score_side(
        self, fitted: FittedPath, side: str, measures: dict[str, Measure], result: FitResult
    ) -> None:
        for key in [key for key in measures if self._may_add_up(fitted, measures[key])]:
            totals = attempt(partial(_added_up, fitted, side, measures[key]))
            if not isinstance(totals, Failure) and np.isfinite(totals).all():
                result.columns[f"{side}_{key}"] = totals
                del measures[key]
        kept: list[str] = []
        if self.keeps_responses and side == "test":
            kept = [method for method in RESPONSE_METHODS if hasattr(fitted.like, method)]
            result.responses = {method: [np.empty(0)] * len(fitted) for method in kept}
        for cell, predictor in fitted.predictors(side) if measures or kept else ():
            for key, measure in measures.items():
                result.enter(side, key, cell, attempt(partial(measure, predictor), self.raises))
            for method in kept:
                if not isinstance(response := attempt(partial(predictor.respond, method)), Failure):
                    result.responses[method][cell] = np.array(response)

    def _may_add_up(self, fitted: FittedPath, measure: Measure) -> bool:
        quick = measure.quick
        if quick is None or not measure.adds_up or fitted.split.changes_responses:
            return False
        is_precise = quick.adds_exactly or (self.allows_running_sums and quick.tolerates_rounding)
        return is_precise and len(fitted.path.values) > 1

    def _free_training_errors(self, fitted: FittedPath) -> Floats | None:
        """The error rates that the fit has already counted, if they are the scorer's."""
        scorer, split = self.scorers.get(ONLY_METRIC), fitted.split
        is_the_same = (
            self.allows_running_sums
            and scorer is not None
            and scorer.name_for(fitted.like) == "accuracy"
            and ("sample_weight" in split.train.fit_params) == bool(scorer.takes)
            and not split.changes_responses
            and not any(getattr(layer, "is_sampler", False) for layer in split.layers)
        )
        return fitted.path.training_errors if is_the_same else None


def longest_default_range(measures: Iterable[Measure]) -> float:
    """How many values are worth scoring, where the user has named none."""
    measures = list(measures)
    if any(measure.needs_models for measure in measures):
        return MOST_SEPARATE_FITS_BY_DEFAULT
    return np.inf if all(measure.adds_up for measure in measures) else MOST_SCORED_ONE_BY_ONE


def _added_up(fitted: FittedPath, side: str, measure: Measure) -> Floats:
    quick = measure.quick
    assert quick is not None
    assert quick.row_loss is not None
    return quick.from_totals(fitted.responses(side).total_loss(quick.row_loss))[fitted.entries]
