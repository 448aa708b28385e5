"""Every metric for every model of a fit, each by the cheapest route that gives its value."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import signature
from time import perf_counter
from typing import Any, Self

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
from skcv_theory.metrics.names import for_model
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


class Scorer:
    """One metric on fixed rows, which are checked only once.

    There are three routes, from the quickest on: our own arithmetic on a model's responses, a
    scorer of scikit-learn's on those responses, and a plain callable on the model itself.

    `pattern` is an estimator, fitted or not, with the tags and the methods of the models that will
    be scored. `labels()` gives their classes, if it does not know them.
    """

    def __init__(
        self,
        scoring: Any,
        rows: Rows,
        pattern: Estimator,
        labels: Callable[[], Array | None] | None = None,
    ) -> None:
        takes_only_weights = set(rows.score_params) <= {"sample_weight"}
        if scoring is None and takes_only_weights:
            scoring = metric_name(None, pattern)
        scoring = for_model(scoring, pattern)
        self.scoring, self.rows, self.pattern = scoring, rows, pattern
        self.classes = _classes_of(pattern, labels)
        is_supervised = self.classes is not None or is_regressor(pattern)
        y = single_output(rows.y) if is_supervised else None
        self.quick = None
        if y is not None and scoring is not None and takes_only_weights:
            weights = rows.score_params.get("sample_weight")
            self.quick = quick_score(scoring, y, self.classes, weights)
        methods = () if self.quick is None else self.quick.methods
        self.quick_method = next((name for name in methods if hasattr(pattern, name)), None)
        self.is_plain_callable = not isinstance(scoring, str | MADE_SCORER) and self.quick is None
        self.needs_models = self.is_plain_callable or y is None
        self.adds_up = self.quick is not None and self.quick.row_loss is not None

    def __call__(self, predictor: Predictor) -> Any:
        if self.needs_models:
            return self._call_scorer(predictor.model, self.rows.copy_of_X())
        if self.quick is not None and self.quick_method is not None:
            score = self.quick(predictor.respond(self.quick_method), self.quick_method)
            if math.isfinite(score):
                return score
        # scikit-learn has its own errors and warnings for all that is unusual.
        model = Recorded(self.pattern, self.classes, lambda name: predictor.respond(name).copy())
        return self._call_scorer(model, self.rows.X)

    def standard_error(self, predictor: Predictor, groups: Ints | None) -> float:
        """Over rows or groups: in closed form for a sum, and else by the jackknife."""
        if self.quick is not None and self.adds_up:
            return self.quick.standard_error(predictor.respond("predict"), groups)
        units = np.arange(len(self.rows)) if groups is None else groups
        # Responses that are known need no X, so a cheap column takes its place.
        rows = replace(self.rows, X=self.rows.X if self.needs_models else units, pairwise=False)
        n_parts, scores = min(_JACKKNIFE_GROUPS, int(units.max()) + 1), []
        for left_out in range(n_parts):
            kept = np.flatnonzero(units % n_parts != left_out)
            scorer = Scorer(self.scoring, rows.take(kept), self.pattern, lambda: self.classes)
            scores.append(scorer(predictor.on_subset(kept)))
        return float(np.sqrt((n_parts - 1) * np.var(scores)))

    @cached_property
    def _function(self) -> Callable[..., Any]:
        """Looked up only when needed, as that costs more than scoring a whole small path."""
        return _by_score_method if self.scoring is None else get_scorer(self.scoring)

    def _call_scorer(self, model: Estimator, X: Any) -> Any:
        targets = () if self.rows.y is None else (self.rows.y,)
        return self._function(model, X, *targets, **self.rows.score_params)


@dataclass(frozen=True)
class Scoring:
    """How a search scores its candidates. Each metric goes by the key of its results."""

    metrics: Mapping[str, Any]  # each as `scoring` gives it: a name, a callable or None
    # The metadata that each metric takes, from its own keyword to the name in `score_params`.
    metadata: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    key: str = ONLY_METRIC  # of the metric that makes the choice, if there are several
    raises: bool = False  # whether a fit or a score that fails ends the search
    error_score: float = np.nan
    scores_training_rows: bool = False
    # Running sums along a path are quickest, but their rounding can part candidates that tie.
    allows_running_sums: bool = True
    keeps_responses: bool = False

    @classmethod
    def of(cls, estimator: Estimator, scoring: Any, names: Collection[str], **fields: Any) -> Self:
        """From the argument `scoring`, for rows whose `score_params` have these `names`."""
        metrics = {ONLY_METRIC: scoring}
        if lists_metrics(scoring):
            metrics = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        return cls(dict(metrics), _metadata_of(metrics, estimator, scoring, names), **fields)

    @property
    def is_weighted(self) -> bool:
        return any(self.metadata.values())

    def scorers(
        self, rows: Rows, pattern: Estimator, labels: Callable[[], Array] | None = None
    ) -> dict[str, Scorer]:
        """Each metric on `rows`, with the metadata that it takes."""
        scorers, at_hand = {}, rows.score_params
        for key, metric in self.metrics.items():
            wanted = self.metadata.get(key, {})
            params = {keyword: at_hand[name] for keyword, name in wanted.items() if name in at_hand}
            its_rows = replace(rows, fit_params={}, score_params=params)
            scorers[key] = Scorer(metric, its_rows, pattern, labels)
        return scorers

    def scorers_on(
        self, split: TransformedSplit, side: str, last_step: Estimator
    ) -> dict[str, Scorer]:
        """Those for one side of a split, and for models that end in `last_step`."""
        return self.scorers(split.scored[side], split.answers_as(last_step), lambda: split.labels)

    def score(self, fitted: FittedPath, result: FitResult, has_test_scores: bool = False) -> None:
        """Fill in the columns of `result`."""
        start, split = perf_counter(), fitted.split
        scorers = {} if has_test_scores else self.scorers_on(split, "test", fitted.last_step)
        self._score_side(fitted, "test", scorers, result)
        result.column("score_time")[:] = (perf_counter() - start) / len(fitted)
        if self.scores_training_rows:
            scorers = self.scorers_on(split, "train", fitted.last_step)
            self._score_side(fitted, "train", scorers, result)
        elif (errors := self._free_training_errors(fitted)) is not None:
            result.columns["free_train_score"] = 1 - errors[fitted.entries]

    def _score_side(
        self, fitted: FittedPath, side: str, scorers: dict[str, Scorer], result: FitResult
    ) -> None:
        one_by_one = {}
        for key, scorer in scorers.items():
            if (scores := self._all_at_once(fitted, side, scorer)) is not None:
                result.columns[f"{side}_{key}"] = scores
            else:
                one_by_one[key] = scorer
        kept_methods: list[str] = []
        if self.keeps_responses and side == "test":
            kept_methods = [name for name in RESPONSE_METHODS if hasattr(fitted.pattern, name)]
            result.responses = {method: [np.empty(0)] * len(fitted) for method in kept_methods}
        if not (one_by_one or kept_methods):
            return
        for place, predictor in fitted.predictors(side):
            for key, scorer in one_by_one.items():
                result.enter(side, key, place, attempt(partial(scorer, predictor), self.raises))
            for method in kept_methods:
                response = attempt(partial(predictor.respond, method))
                if not isinstance(response, Failure):
                    result.responses[method][place] = np.array(response)

    def _all_at_once(self, fitted: FittedPath, side: str, scorer: Scorer) -> Floats | None:
        """Every model's score from the path's totals of a row loss, where those can be trusted."""
        quick = scorer.quick
        if quick is None or (row_loss := quick.row_loss) is None or fitted.split.changes_responses:
            return None
        is_precise = quick.adds_exactly or (self.allows_running_sums and quick.tolerates_rounding)
        if not is_precise or len(fitted.path.values) <= 1:
            return None

        def from_totals() -> Floats:
            return quick.from_totals(fitted.responses(side).total_loss(row_loss))[fitted.entries]

        scores = attempt(from_totals)
        # Scored one by one, a model that is at fault fails alone.
        return None if isinstance(scores, Failure) or not np.isfinite(scores).all() else scores

    def _free_training_errors(self, fitted: FittedPath) -> Floats | None:
        """The error rates that the fit has already counted, if they are the scorer's."""
        split, is_weighted = fitted.split, bool(self.metadata.get(ONLY_METRIC))
        is_the_same = (
            self.allows_running_sums
            and ONLY_METRIC in self.metrics
            and metric_name(self.metrics[ONLY_METRIC], fitted.pattern) == "accuracy"
            and ("sample_weight" in split.train.fit_params) == is_weighted
            and not split.changes_responses
            and not any(getattr(layer, "is_sampler", False) for layer in split.layers)
        )
        return fitted.path.training_errors if is_the_same else None


def lists_metrics(scoring: Any) -> bool:
    """Whether the argument `scoring` names several metrics."""
    return isinstance(scoring, list | tuple | set | dict)


def metric_name(scoring: Any, estimator: Estimator) -> str | None:
    """The name of one metric, if it is known. None stands for the estimator's `score` method."""
    if scoring is not None:
        return scoring if isinstance(scoring, str) else None
    estimator = next(each for each in answering(estimator) if not is_plain_pipeline(each))
    method = getattr(type(estimator), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return "r2" if method is RegressorMixin.score else metric_of_own_score(estimator)


def longest_default_range(scorers: Collection[Scorer]) -> float:
    """How many values are worth scoring, where the user has named none."""
    if any(scorer.needs_models for scorer in scorers):
        return MOST_SEPARATE_FITS_BY_DEFAULT
    return np.inf if all(scorer.adds_up for scorer in scorers) else MOST_SCORED_ONE_BY_ONE


def _classes_of(pattern: Estimator, labels: Callable[[], Array | None] | None) -> Array | None:
    if not is_classifier(pattern):
        return None
    classes = getattr(pattern, "classes_", None)
    return labels() if classes is None and labels is not None else classes


def _by_score_method(model: Estimator, *data: Any, **params: Any) -> float:
    return model.score(*data, **params)


def _metadata_of(
    metrics: Mapping[str, Any], estimator: Estimator, scoring: Any, names: Collection[str]
) -> dict[str, dict[str, str]]:
    """Those of the `names` that each metric takes, by the keyword under which it takes them."""
    unchanged = {name: name for name in names}
    metadata = dict.fromkeys(metrics, unchanged)
    if names and routing_enabled() and lists_metrics(scoring):
        # Each name is routed as its own value, which shows where it ends up.
        routed = process_routing(check_scoring(estimator, scoring), "score", **unchanged)
        return {key: dict(routed[key].score) for key in metrics}
    if names and not routing_enabled():
        for key in [key for key in metrics if not _takes_weights(estimator, metrics[key])]:
            label = f"{key}=" if lists_metrics(scoring) else ""
            warn(
                f"The scoring {label}{check_scoring(estimator, metrics[key])} does not support "
                "sample_weight, so its scores are unweighted although the fits are weighted."
            )
            metadata[key] = {}
    return metadata


def _takes_weights(estimator: Estimator, scoring: Any) -> bool:
    if scoring is None:
        last = final_step(estimator)[1]
        return "sample_weight" in signature(getattr(last, "score", estimator.score)).parameters
    return takes_sample_weight(scoring)
