"""XGBoost by its number of rounds. The package is imported only for one of its own estimators."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.boosters.rounds import (
    RoundsPath,
    check_callbacks,
    check_not_continued,
    of_both_classes,
    own_early_stopping,
)
from skcv_theory.paths.family import NO_STAND_IN, EarlyStoppingMonitor, StandIn
from skcv_theory.protocols import NotNested, Responses

# Neighbouring keys of a saved model, each behind its length. Parsing it would cost half a fit.
_CATEGORIES, _AFTER_CATEGORIES = b"\x04cats{", b"\x12gbtree_model_param{"
_HARMLESS_CALLBACKS = ("EvaluationMonitor", "LearningRateScheduler")


class XGBoostPath(RoundsPath):
    rate_names = ("learning_rate", "eta")
    default_rate = 0.3

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        boosters = loaded_classes("xgboost", "XGBClassifier", "XGBRegressor")
        # The forests are named only to be declined, and XGBoost plans to remove them.
        subclasses: Iterable[type] = chain.from_iterable(map(type.__subclasses__, boosters))
        return (*boosters, *filter(_is_forest, subclasses))

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        if _is_forest(type(estimator)):
            return estimator.get_xgb_params()["num_parallel_tree"]
        return estimator.get_num_boosting_rounds()

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if _is_forest(type(estimator)):
            raise NotNested("XGBoost's random forests grow all their trees in one round")
        if estimator.booster not in (None, "gbtree"):
            raise NotNested(
                f"booster={estimator.booster!r} changes its earlier rounds as it goes on; "
                "set booster='gbtree' to share one fit"
            )
        params = estimator.get_params()
        for name in ("rate_drop", "one_drop"):  # newer versions drop trees under any booster
            if params.get(name):
                raise NotNested(
                    f"{name} rescales the earlier rounds; leave it out to share one fit"
                )
        if estimator.early_stopping_rounds:
            raise own_early_stopping("early_stopping_rounds")
        harmless = loaded_classes("xgboost.callback", *_HARMLESS_CALLBACKS)
        check_callbacks(estimator.callbacks, harmless)
        check_not_continued(rows, "xgb_model")

    @classmethod
    def stand_in(cls, estimator: Estimator) -> StandIn:
        if _is_forest(type(estimator)) or estimator.callbacks:  # a callback may set the rate
            return NO_STAND_IN
        return super().stand_in(estimator)

    def fit_monitored(self, monitor: EarlyStoppingMonitor) -> Estimator:
        from xgboost.callback import TrainingCallback

        self.largest = model = configured(self.estimator, {self.param: len(self.values)})
        responses, offer = _XGBoostResponses(self, monitor.X), self.offer

        class Monitoring(TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                responses.booster = model
                return not offer(monitor, responses, epoch, epoch + 1)

        own_callbacks = model.callbacks
        model.callbacks = [*(own_callbacks or ()), Monitoring()]
        self.rows.fit_in_place(model)
        model.callbacks = own_callbacks
        return model

    def on(self, X: Table) -> Responses:
        return _XGBoostResponses(self, X, self.largest.get_booster())

    def model(self, index: int) -> Estimator:
        return self.checked(self._cut, index)

    def _cut(self, size: int) -> Estimator:
        model = copy(self.largest)
        state = vars(model)
        state.update(n_estimators=size, _Booster=_first_rounds(state["_Booster"], size))
        if "kwargs" in state:  # `set_params` writes into it
            model.kwargs = dict(model.kwargs)
        if "evals_result_" in state:
            model.evals_result_ = {
                name: {metric: history[:size] for metric, history in metrics.items()}
                for name, metrics in model.evals_result_.items()
            }
        return model


def _is_forest(kind: type) -> bool:
    return any(base.__name__ in ("XGBRFClassifier", "XGBRFRegressor") for base in kind.__mro__)


def _first_rounds(booster: Any, size: int) -> Any:
    """A slice forgets the names of the categories, and would misread any other order of them."""
    first = booster[:size]
    has_categories = "c" in (booster.feature_types or ())
    whole = bytes(booster.save_raw("ubj")) if has_categories else b""
    if _CATEGORIES in whole:  # from XGBoost 3.1 on
        part = bytes(first.save_raw("ubj"))
        names = whole[whole.index(_CATEGORIES) : whole.index(_AFTER_CATEGORIES)]
        head, tail = part[: part.index(_CATEGORIES)], part[part.index(_AFTER_CATEGORIES) :]
        first.load_model(bytearray(head + names + tail))
    return first


class _XGBoostResponses(Responses):
    """A booster caches its margins for a `DMatrix`, so a larger size adds only the new rounds."""

    path: XGBoostPath

    def __init__(self, path: XGBoostPath, X: Table, booster: Any = None) -> None:
        super().__init__(path, np.array(X) if isinstance(X, list | tuple) else X)
        self.booster = booster

    def get(self, index: int, method: str = "predict") -> Array:
        model = self.path.largest
        if method == "predict" and not is_classifier(model):
            return self._output(index)
        if method == "predict":
            return self._labels(self._output(index))
        if method != "predict_proba" or not is_classifier(model):
            return super().get(index, method)
        if model.objective == "multi:softmax":
            return softmax(self._output(index, output_margin=True), axis=1)
        return of_both_classes(self._output(index))

    def _labels(self, output: Array) -> Array:
        if self.path.largest.objective == "multi:softmax":
            return output.astype(np.int32)
        if output.ndim == 2 and self.path.largest.n_classes_ != 2:
            return output.argmax(axis=1)
        return (output > 0.5).astype(int)

    def _output(self, index: int, output_margin: bool = False) -> Array:
        rounds = 0, self.path.values[index]
        if self._matrix is None:
            kind, missing = "margin" if output_margin else "value", self.path.largest.missing
            return self.booster.inplace_predict(
                self.X, iteration_range=rounds, predict_type=kind, missing=missing
            )
        return self.booster.predict(
            self._matrix,
            iteration_range=rounds,
            output_margin=output_margin,
            validate_features=False,
        )

    @cached_property
    def _matrix(self) -> Any:
        """None for rows that only the estimator's own way to predict can take, or can refuse.

        A `DMatrix` refuses infinities, and takes too few columns.
        """
        from xgboost import DMatrix

        model = self.path.largest
        try:
            matrix = DMatrix(
                self.X,
                missing=model.missing,
                nthread=model.n_jobs,
                feature_types=model.feature_types,
                enable_categorical=True,
            )
        except ValueError:
            return None
        has_its_names = matrix.feature_names == self.booster.feature_names
        return matrix if has_its_names and matrix.num_col() == self.booster.num_features() else None
