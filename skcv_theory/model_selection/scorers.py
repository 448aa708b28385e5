"""One metric, and the cheapest way to get it for the candidates on some rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.metrics.quick import quick_score
from skcv_theory.metrics.recorded import Recorded
from skcv_theory.metrics.scorers import MADE_SCORER
from skcv_theory.metrics.summed import FOR_CLASSIFIERS, FOR_REGRESSORS, SummedMetric
from skcv_theory.model_selection.fitted import Candidate
from skcv_theory.model_selection.stages import Stage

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

    def on(self, rows: Rows, like: Estimator, stage: Stage | None = None) -> "Measure":
        """This metric on `rows`, for a fitted model, or for what `like` will become at `stage`."""
        params = {key: rows.score_params[name] for key, name in self.takes.items()}
        name = (
            self.name_for(like)
            if self.given is not None or set(params) <= {"sample_weight"}
            else None
        )
        return Measure(
            name or self.given, replace(rows, fit_params={}, score_params=params), like, stage
        )


@dataclass(frozen=True)
class Measure:
    """Scores candidates on fixed rows, which are validated only once."""

    scoring: Any
    rows: Rows
    like: Estimator
    stage: Stage | None

    @cached_property
    def classes(self) -> Array | None:
        if not is_classifier(self.like):
            return None
        known = getattr(self.like, "classes_", None)
        return self.stage.labels if known is None and self.stage is not None else known

    def __call__(self, candidate: Candidate) -> Any:
        if self.needs_models:
            return self._call_scorer(candidate.model, self.rows.copy_of_X())
        score = np.nan
        if self.summed is not None:
            score = self.summed.score(candidate.respond("predict"))
        elif self._quick is not None:
            method = next((name for name in self._quick.methods if hasattr(self.like, name)), None)
            score = np.nan if method is None else self._quick(candidate.respond(method), method)
        if np.isfinite(score):
            return score
        # scikit-learn has its own errors and warnings for all that is unusual.
        recorded = Recorded(self.like, self.classes, lambda name: candidate.respond(name).copy())
        return self._call_scorer(recorded, self.rows.X)

    @cached_property
    def needs_models(self) -> bool:
        """False for a metric of the responses, which a path can give without building a model."""
        return self.is_plain_callable or self._y is None

    @property
    def is_plain_callable(self) -> bool:
        return not isinstance(self.scoring, str | MADE_SCORER) and self._quick is None

    @cached_property
    def summed(self) -> SummedMetric | None:
        names = FOR_CLASSIFIERS if is_classifier(self.like) else FOR_REGRESSORS
        if not (self._is_plain and isinstance(self.scoring, str) and self.scoring in names):
            return None
        metric = SummedMetric(self.scoring, np.asarray(self._y), self._weights)
        return metric if metric.is_defined else None

    def standard_error(self, candidate: Candidate, groups: Ints | None) -> float:
        """Over rows or groups: in closed form for a sum, and else by the jackknife."""
        if self.summed is not None:
            return self.summed.standard_error(candidate.respond("predict"), groups)
        units = np.arange(len(self.rows)) if groups is None else groups
        rows = self.rows if self.needs_models else replace(self.rows, X=units)
        n_parts, scores = min(_JACKKNIFE_GROUPS, int(units.max()) + 1), []
        for part in range(n_parts):
            kept = np.flatnonzero(units % n_parts != part)
            scores.append(
                replace(self, rows=replace(rows, pairwise=False).take(kept))(
                    candidate.on_subset(kept)
                )
            )
        return float(np.sqrt((n_parts - 1) * np.var(scores)))

    @cached_property
    def _y(self) -> Array | None:
        is_supervised = is_classifier(self.like) or is_regressor(self.like)
        return single_output(self.rows.y) if is_supervised else None

    @property
    def _weights(self) -> Any:
        return self.rows.score_params.get("sample_weight")

    @property
    def _is_plain(self) -> bool:
        return self._y is not None and set(self.rows.score_params) <= {"sample_weight"}

    @cached_property
    def _quick(self) -> Any:
        if not self._is_plain or self.scoring is None:
            return None
        return quick_score(self.scoring, self._y, self.classes, self._weights)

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
    while type(estimator) in (Pipeline, *loaded_classes("imblearn.pipeline", "Pipeline")):
        estimator = estimator.steps[-1][1]
    method = getattr(type(estimator), "score", None)
    for name, kinds in (
        ("accuracy", (ClassifierMixin, KNeighborsClassifier)),
        ("accuracy", loaded_classes("catboost", "CatBoostClassifier")),
        ("r2", (RegressorMixin, *loaded_classes("catboost", "CatBoostRegressor"))),
    ):
        if any(method is getattr(kind, "score", False) for kind in kinds):
            return name
    return None
