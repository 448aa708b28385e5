"""What both selectors share: a path of candidates, and acting as the chosen model."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats, Table
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine.scoring import Scoring, longest_default_range
from skcv_theory.model_selection._engine.table import TIE, ScoreTable
from skcv_theory.model_selection._space.candidates import SearchSpace, Series
from skcv_theory.model_selection._space.grids import Axis, crossed_with_axis, with_every_round
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.paths.planning import default_params
from skcv_theory.paths.values import as_list


def _delegated(name: str) -> Callable[..., Array]:
    def model_has_it(self: "Selector") -> bool:
        return hasattr(getattr(self, "best_estimator_", self.estimator), name)

    def method(self: "Selector", X: Table) -> Array:
        """Call `{name}` of `best_estimator_`.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        array-like
            What that method returns.
        """
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, str(method.__doc__).format(name=name)
    return available_if(model_has_it)(method)


class Selector(BaseSearch, MetaEstimatorMixin, BaseEstimator):
    """A meta-estimator that picks the simplest of the best candidates, and acts as that model."""

    param_name: str | None
    param_range: Iterable[Any] | None
    simpler = "auto"
    best_estimator_: Estimator
    _table: ScoreTable
    _fit_times: Floats  # kept out of `cv_results_`, which is the same in every seeded run
    _metric: str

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

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_table": self._table.to_plain()} if "_table" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_table" in vars(self):
            self._table = ScoreTable.from_plain(vars(self)["_table"])

    def _scores(self) -> ScoreTable:
        return replace(self._table, extras=self._table.extras | {"mean_fit_time": self._fit_times})

    def _chosen_by(self) -> Any:
        return self.scoring

    def _metric_name(self) -> str | None:
        return self._metric

    def _series(self, rows: Rows, scoring: Scoring, param_grid: Any = None) -> list[Series]:
        """The path of `param_name`, once for each setting of `param_grid`."""
        name: Any = self.param_name
        if isinstance(name, Mapping | list):
            raise ValueError(
                "param_name is the name of one parameter. Pass a grid as param_grid={...} to "
                f"HoldoutComplexitySelector, or use PathSearchCV(estimator, grid); got {name!r}."
            )
        if not (name is None or isinstance(name, str)):
            raise ValueError(f"param_name must be a string or None; got {name!r}.")
        values = self._checked_range()
        needs_a_path = param_grid is None or values is not None
        if name is None and needs_a_path and not default_params(self.estimator):
            raise ValueError(
                f"{type(innermost(self.estimator)[1]).__name__} has no known complexity parameter. "
                "Give param_name and param_range."
            )

        def longest_range(model: Estimator) -> float:
            scorers = scoring.scorers(rows, model, lambda: np.unique(rows.y))
            return longest_default_range(scorers.values())

        axis = Axis(name, values, self.simpler, rows, self.share, longest_range)
        return crossed_with_axis(self.estimator, {} if param_grid is None else param_grid, axis)

    def _space(self, series: list[Series], rng: np.random.Generator) -> SearchSpace:
        if self.patience is not None:
            series = with_every_round(self.estimator, series)
        return SearchSpace.of(self.estimator, series, (rng, rng.spawn(1)[0]))

    def _checked_range(self) -> list[Any] | None:
        param_range: Any = self.param_range
        if param_range is None:
            return None
        is_sequence = isinstance(param_range, Iterable) and not isinstance(param_range, str | dict)
        if is_sequence and (values := as_list(param_range)):
            return values
        raise ValueError(
            f"param_range must be a non-empty sequence of values; got {param_range!r}."
        )

    def _adopt(self, table: ScoreTable, index: int, metric: str) -> None:
        """Keep the scores, without the rounds that were never reached, and name the winner."""
        self.best_params_, self.best_score_ = table.params(index), float(table.means[index])
        extras = dict(table.extras)
        train = table.by_split.get("free_train_score")  # errors that the fits had counted anyway
        if train is not None and not np.isnan(train).any():
            extras["mean_train_score"] = train.mean(axis=0)
        if self.max_time is not None:
            extras["n_splits_scored"] = table.n_splits_scored
        is_reached = table.is_reached()
        self._fit_times = table.times("fit_time").mean(axis=0).filled(np.nan)[is_reached]
        by_split = {name: table.by_split[name] for name in ("state", "test_score")}
        shown = np.nan if self.error_score == "raise" else float(self.error_score)
        table = replace(table, by_split=by_split, extras=extras, tolerance=TIE, error_score=shown)
        self._table, self._metric = table.only(is_reached), metric
        self.best_index_ = int(np.count_nonzero(is_reached[:index]))
