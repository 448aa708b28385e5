"""One metric, and the cheapest way to get it for the candidates on some rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.pipelines import answering, is_plain_pipeline
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.metrics.quick import quick_score
from skcv_theory.metrics.recorded import Recorded
from skcv_theory.metrics.scorer_fields import MADE_SCORER
from skcv_theory.model_selection.fitted import Predictor
from skcv_theory.paths.boosters.catboost import metric_of_own_score

_JACKKNIFE_GROUPS = 20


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
