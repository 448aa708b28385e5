"""What both selectors share: the candidates to try, and acting as the chosen model."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.model_selection.axes import complexity_axis
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.table import ScoreTable
from skcv_theory.paths.routes import as_list, default_params


def _delegated(name: str) -> Callable[..., Any]:
    def model_has_it(self: "Selector") -> bool:
        return hasattr(getattr(self, "best_estimator_", self.estimator), name)

    def method(self: "Selector", X: Table) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(model_has_it)(method)


class Selector(Stored, Exports, MetaEstimatorMixin, BaseEstimator):
    """A meta-estimator that picks one candidate, and then acts as that model."""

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
        return self._table.cv_results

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

    def _grid(
        self,
        estimator: Estimator,
        rng: np.random.Generator,
        param_grid: Any = None,
        simpler: str = "auto",
    ) -> Grid:
        """The candidates. `estimator` is a seeded clone."""
        name: Any = self.param_name
        if isinstance(name, Mapping | list):
            raise ValueError(
                "param_name is the name of one parameter. Pass a grid as param_grid={...} to "
                f"HoldoutComplexitySelector, or use PathSearchCV(estimator, grid); got {name!r}."
            )
        if not (name is None or isinstance(name, str)):
            raise ValueError(f"param_name must be a string or None; got {name!r}.")
        values = self._checked_range()
        if name is None and (param_grid is None or values) and not default_params(estimator):
            raise ValueError(
                f"{type(innermost(estimator)[1]).__name__} has no known complexity parameter. "
                "Give param_name and param_range."
            )
        axis = complexity_axis(name, values)
        return Grid.of(
            estimator, {} if param_grid is None else param_grid, axis, rng.spawn(1)[0], simpler
        )

    def _checked_range(self) -> list[Any] | None:
        given: Any = self.param_range
        if given is None:
            return None
        is_sequence = isinstance(given, Iterable) and not isinstance(given, str | dict)
        if is_sequence and (values := as_list(given)):
            return values
        raise ValueError(f"param_range must be a non-empty sequence of values; got {given!r}.")

    def _record(self, table: ScoreTable, index: int, results: Results) -> None:
        self._table = table
        self.best_index_ = index
        self.best_params_ = table.candidates.params(index)
        self.best_score_ = float(table.means[index])
        self.route_note_ = "; ".join(results.reasons_for_separate_fits) or None
        self.route_ = "one_fit" if self.route_note_ is None else "separate_fits"

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        if "_candidates" in state:
            state["_table"] = state.pop("_candidates")
        return state
