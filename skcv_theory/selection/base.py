"""What both selectors share: the candidates to try, and acting as the chosen model."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory.bounds.error_bound import ErrorBound
from skcv_theory.paths.routes import default_param
from skcv_theory.selection.candidates import Candidates


def _delegated(name: str) -> Callable[..., Any]:
    def model_has_it(self: "Selector") -> bool:
        return hasattr(getattr(self, "best_estimator_", self.estimator), name)

    def method(self: "Selector", X: Table) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(model_has_it)(method)


class Selector(MetaEstimatorMixin, BaseEstimator):
    """A meta-estimator that picks one value of one parameter, and then acts as that model."""

    estimator: Estimator
    param_name: str | None
    param_range: Iterable[Any] | None

    best_estimator_: Estimator
    bound_: ErrorBound | None
    bound_note_: str | None

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    @property
    def cv_results_(self) -> dict[str, Any]:
        """A column for each result and a row for each candidate, as in `GridSearchCV`."""
        check_is_fitted(self, "best_estimator_")
        return self._candidates.cv_results

    @property
    def classes_(self) -> Array:
        """The labels of `best_estimator_`."""
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns seen in `fit`."""
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        tags.target_tags.required = True
        return tags

    def _param_and_values(self) -> tuple[str, list[Any] | None]:
        param = default_param(self.estimator) if self.param_name is None else self.param_name
        if param not in self.estimator.get_params():
            raise ValueError(
                f"param_name={param!r} is not a parameter of {type(self.estimator).__name__}, "
                f"which has {sorted(self.estimator.get_params())}."
            )
        given = self.param_range
        if given is None:
            return param, None
        if isinstance(given, Iterable) and not isinstance(given, str | dict):
            values = given.tolist() if isinstance(given, np.ndarray) else list(given)
            if values:
                return param, values
        raise ValueError(f"param_range must be a non-empty sequence of values; got {given!r}.")

    def _record(self, candidates: Candidates, index: int, why_separate: str | None) -> None:
        self._candidates = candidates
        self.best_index_ = index
        self.best_params_ = {candidates.param: candidates.value(index)}
        self.best_score_ = float(candidates.means[index])
        self.route_ = "one_fit" if why_separate is None else "separate_fits"
        self.route_note_ = why_separate
