"""Every metric for every model of a fit, each by the cheapest route that gives its value."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import signature
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.metadata_routing import process_routing

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, attempt, warn
from skcv_theory._utils.pipelines import (
    answering,
    final_step,
    is_plain_pipeline,
    routing_enabled,
)
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.metrics.quick import quick_score
from skcv_theory.metrics.scorer_fields import MADE_SCORER, takes_sample_weight
from skcv_theory.metrics.scorers import RESPONSE_METHODS, Recorded
from skcv_theory.model_selection._engine.results import (
    ONLY_METRIC,
    FitResult,
    FittedPath,
    Predictor,
)
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.paths.boosters.catboost import metric_of_own_score
from skcv_theory.paths.planning import MOST_SEPARATE_FITS_BY_DEFAULT

_JACKKNIFE_GROUPS = 20
MOST_SCORED_ONE_BY_ONE = 5000  # values of a default range


@dataclass(frozen=True)
class Scorer:
    """A value of `scoring`, and the metadata that it takes: keyword -> key in `score_params`."""

    given: Any
    takes: Mapping[str, str] = field(default_factory=dict)

    def name_for(self, estimator: Estimator) -> str | None:
        """The name of the metric, if it is known."""
        if self.given is None:
            return _metric_of_score_method(estimator)
        return self.given if isinstance(self.given, str) else None

    def on(
        self, rows: Rows, like: Estimator, labels: Callable[[], Array] | None = None
    ) -> "Measure":
        """This metric on `rows`, for a fitted model, or for one `like` this with those `labels`."""
        given = rows.score_params
        params = {key: given[name] for key, name in self.takes.items() if name in given}
        is_named = self.given is not None or set(params) <= {"sample_weight"}
        scoring = (self.name_for(like) if is_named else None) or self.given
        classes = None
        if is_classifier(like) and (classes := getattr(like, "classes_", None)) is None and labels:
            classes = labels()
        return Measure(scoring, replace(rows, fit_params={}, score_params=params), like, classes)


class Measure:
    """Scores models on fixed rows, which are checked only once.

    There are three routes: our own arithmetic on a model's responses, a scorer on recorded
    responses, and a plain callable on the model itself.
    """

    def __init__(self, scoring: Any, rows: Rows, like: Estimator, classes: Array | None) -> None:
        self.scoring, self.rows, self.like, self.classes = scoring, rows, like, classes
        is_supervised = classes is not None or is_regressor(like)
        y, self.quick = single_output(rows.y) if is_supervised else None, None
        if y is not None and scoring is not None and set(rows.score_params) <= {"sample_weight"}:
            self.quick = quick_score(scoring, y, classes, rows.score_params.get("sample_weight"))
        offered = (name for name in getattr(self.quick, "methods", ()) if hasattr(like, name))
        self.method = next(offered, None)
        self.is_plain_callable = not isinstance(scoring, str | MADE_SCORER) and self.quick is None
        self.needs_models = self.is_plain_callable or y is None
        self.adds_up = self.quick is not None and self.quick.row_loss is not None

    def __call__(self, predictor: Predictor) -> Any:
        if self.needs_models:
            return self._call_scorer(predictor.model, self.rows.copy_of_X())
        if self.quick is not None and self.method is not None:
            score = self.quick(predictor.respond(self.method), self.method)
            if abs(score) < np.inf:
                return score
        # scikit-learn has its own errors and warnings for all that is unusual.
        recorded = Recorded(self.like, self.classes, lambda name: predictor.respond(name).copy())
        return self._call_scorer(recorded, self.rows.X)

    def standard_error(self, predictor: Predictor, groups: Ints | None) -> float:
        """Over rows or groups: in closed form for a sum, and else by the jackknife."""
        if self.quick is not None and self.adds_up:
            return self.quick.standard_error(predictor.respond("predict"), groups)
        units = np.arange(len(self.rows)) if groups is None else groups
        rows = replace(self.rows, X=self.rows.X if self.needs_models else units, pairwise=False)
        n_parts, scores = min(_JACKKNIFE_GROUPS, int(units.max()) + 1), []
        for part in range(n_parts):
            kept = np.flatnonzero(units % n_parts != part)
            measure = Measure(self.scoring, rows.take(kept), self.like, self.classes)
            scores.append(measure(predictor.on_subset(kept)))
        return float(np.sqrt((n_parts - 1) * np.var(scores)))

    @cached_property
    def _scorer(self) -> Callable[..., Any]:
        """Looked up only when needed, as that costs more than scoring a whole small path."""
        return _own_score if self.scoring is None else get_scorer(self.scoring)

    def _call_scorer(self, model: Estimator, X: Any) -> Any:
        targets = () if self.rows.y is None else (self.rows.y,)
        return self._scorer(model, X, *targets, **self.rows.score_params)


def _own_score(model: Estimator, *data: Any, **params: Any) -> float:
    return model.score(*data, **params)


def _metric_of_score_method(estimator: Estimator) -> str | None:
    estimator = next(each for each in answering(estimator) if not is_plain_pipeline(each))
    method = getattr(type(estimator), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return "r2" if method is RegressorMixin.score else metric_of_own_score(estimator)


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


def scorers_for(estimator: Estimator, scoring: Any, names: Mapping[str, Any]) -> dict[str, Scorer]:
    """The scorers by the keys of their results, each with those of the `names` that it takes."""
    is_multimetric = isinstance(scoring, list | tuple | set | dict)
    given = {ONLY_METRIC: scoring}
    if is_multimetric:
        given = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    takes = {key: {name: name for name in names} for key in given}
    if names and routing_enabled() and is_multimetric:
        routed = process_routing(
            check_scoring(estimator, scoring), "score", **{name: name for name in names}
        )
        takes = {key: dict(routed[key].score) for key in given}
    elif names and not routing_enabled():
        for key in [key for key in given if not _takes_weights(estimator, given[key])]:
            shown = check_scoring(estimator, given[key])
            warn(
                f"The scoring {f'{key}=' if is_multimetric else ''}{shown} does not support "
                "sample_weight, so its scores are unweighted although the fits are weighted."
            )
            takes[key] = {}
    return {key: Scorer(given[key], takes[key]) for key in given}


def _takes_weights(estimator: Estimator, scoring: Any) -> bool:
    if scoring is None:
        last = final_step(estimator)[1]
        return "sample_weight" in signature(getattr(last, "score", estimator.score)).parameters
    return takes_sample_weight(scoring)
