"""scikit-learn's boosters, which have staged predictions and may end a fit by themselves."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.boosters.rounds import RoundsPath, own_early_stopping
from skcv_theory.paths.family import EarlyStoppingMonitor, FamilyPath, StagedResponses
from skcv_theory.protocols import NotNested, Responses


class StagedPath(RoundsPath):
    """The last stage of a fit that ended by itself stands for all larger sizes."""

    def __init__(
        self,
        estimator: Estimator,
        param: str,
        rows: Rows,
        values: Sequence[Any] | None,
        monitor: EarlyStoppingMonitor | None = None,
    ) -> None:
        super().__init__(estimator, param, rows, values, monitor)
        if values is None and monitor is None:
            self.values = range(1, self.n_stages + 1)

    @property
    def n_stages(self) -> int:
        return len(self.largest.estimators_)

    @property
    def n_members(self) -> Ints:
        return np.minimum(self.values, self.n_stages)

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Sequence[int]:
        return list(cls(estimator, param, rows, None).values)

    def fit_larger(self, reached: int, size: int) -> Estimator:
        if reached and self.n_stages < reached:
            return copy(self.largest).set_params(**{self.param: size})
        return super().fit_larger(reached, size)

    def on(self, X: Table) -> Responses:
        return _OwnStages(self, X)


class _OwnStages(StagedResponses):
    path: FamilyPath

    def stages(self, method: str) -> Iterator[Array]:
        for response in getattr(self.path.largest, f"staged_{method}")(self.X):
            # With two classes the staged scores keep an axis that `decision_function` drops.
            is_column = method == "decision_function" and response.shape[1:] == (1,)
            yield response.ravel() if is_column else response


class GradientBoostingPath(StagedPath):
    estimators = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if rows.fit_params.get("monitor") is not None:
            raise own_early_stopping("monitor")

    def fit_monitored(self, monitor: EarlyStoppingMonitor) -> Estimator:
        cap, goes_on = len(self.values), True
        self.largest = configured(self.estimator, {self.param: cap})
        responses = self.on(monitor.X)  # it reads a stage only when asked, so it can follow a fit

        def after_stage(index: int, *_: Any) -> bool:
            nonlocal goes_on
            goes_on = self.offer(monitor, responses, index, index + 1)
            return not goes_on

        fit_params = self.rows.fit_params | {"monitor": after_stage}
        replace(self.rows, fit_params=fit_params).fit_in_place(self.largest)
        if goes_on:
            self.offer(monitor, self.on(monitor.X), self.n_stages, cap)
        return self.largest

    def model(self, index: int) -> Estimator:
        model = super().model(index)
        size = model.n_estimators_ = min(model.n_estimators, self.n_stages)
        for name in ("estimators_", "train_score_", "oob_improvement_", "oob_scores_"):
            if hasattr(model, name):
                setattr(model, name, getattr(model, name)[:size].copy())
        if hasattr(model, "oob_scores_"):
            model.oob_score_ = model.oob_scores_[-1]
        return model


class HistogramBoostingPath(StagedPath):
    estimators = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
    param = "max_iter"

    @property
    def n_stages(self) -> int:
        return self.largest.n_iter_

    def next_size(self, reached: int, wanted: int) -> int:
        if reached and not self.largest.do_early_stopping_:  # a warm start repeats little
            return max(reached + reached // 2, wanted)
        return super().next_size(reached, wanted)

    def fit_larger(self, reached: int, size: int) -> Estimator:
        # A warm start would go on after its own early stopping had ended the last iteration.
        if not reached or self.largest.do_early_stopping_:
            return super().fit_larger(reached, size)
        model = deepcopy(self.largest).set_params(max_iter=size, warm_start=True)
        return self.rows.fit_in_place(model).set_params(warm_start=self.estimator.warm_start)

    def model(self, index: int) -> Estimator:
        if self.values[index] >= self.n_stages:
            return super().model(index)
        return self.checked(self._cut, index)

    def _cut(self, size: int) -> Estimator:
        state = self.largest.__getstate__()
        changes = {"max_iter": size, "_predictors": state["_predictors"][:size]}
        for name in ("train_score_", "validation_score_"):  # these start before the first iteration
            changes[name] = state[name][: size + 1].copy()
        model = type(self.largest)()
        model.__setstate__(state | changes)
        return model


class AdaBoostPath(StagedPath):
    estimators = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if isinstance(estimator, ensemble.AdaBoostClassifier) and len(np.unique(rows.y)) == 1:
            raise NotNested("AdaBoost has no staged predictions for a single class")

    def model(self, index: int) -> Estimator:
        model = super().model(index)
        size = model.n_estimators
        model.estimators_ = model.estimators_[:size]
        # These have an entry for each member that was asked for, whether it was fitted or not.
        for name, unfitted in (("estimator_weights_", 0), ("estimator_errors_", 1)):
            kept = getattr(model, name)[:size]
            setattr(model, name, np.pad(kept, (0, size - len(kept)), constant_values=unfitted))
        return model

    def on(self, X: Table) -> Responses:
        is_median = isinstance(self.largest, ensemble.AdaBoostRegressor)
        return _MedianResponses(self, X) if is_median else super().on(X)


class _MedianResponses(Responses):
    """AdaBoostRegressor's own `staged_predict` asks all members again at every stage."""

    path: FamilyPath

    def get(self, index: int, method: str = "predict") -> Array:
        if method != "predict":
            return super().get(index, method)
        predictions, members, weights = self._sorted
        weight_below = np.where(members < self.path.values[index], weights, 0).cumsum(axis=1)
        medians = (weight_below >= 0.5 * weight_below[:, -1:]).argmax(axis=1)
        return predictions[np.arange(len(medians)), medians]

    @cached_property
    def _sorted(self) -> tuple[Floats, Ints, Floats]:
        """Each row's predictions in rising order, with the members that made them and weights."""
        model = self.path.largest
        are_trees = type(model.estimator_) is DecisionTreeRegressor and not issparse(self.X)
        dtype, options = (np.float32, {"check_input": False}) if are_trees else (None, {})
        X = validate_data(
            model,
            self.X,
            reset=False,
            accept_sparse=["csr", "csc"],
            allow_nd=not are_trees,
            dtype=dtype,
        )
        predictions = np.array([member.predict(X, **options) for member in model.estimators_]).T
        members = np.argsort(predictions, axis=1)
        in_order = np.take_along_axis(predictions, members, axis=1)
        return in_order, members, model.estimator_weights_[members]
