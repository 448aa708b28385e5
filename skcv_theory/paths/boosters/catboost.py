"""CatBoost by its iterations. The package is imported only for one of its own estimators."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil, log2
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.boosters.catboost_settings import (
    FEW_ITERATIONS,
    can_be_cut,
    check_nested,
    defaults_change,
)
from skcv_theory.paths.boosters.rounds import RoundsPath, aliases_in, check_no_other_alias
from skcv_theory.paths.family import EarlyStoppingMonitor, StagedResponses
from skcv_theory.protocols import Responses

_ALIASES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_DEFAULT_ITERATIONS = 1000
_STAGES_PER_PREDICTION = 8  # roughly, in cost


class CatBoostPath(RoundsPath):
    """Where CatBoost's defaults change with the size, the small sizes have a fit of their own.

    Its callbacks cannot predict, and an `eval_set` can change its trees, so a watch gets growing
    fits.
    """

    param = "iterations"
    _small: Estimator | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.member(self.values[0])  # so that no fit is left for the time of scoring

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        return loaded_classes("catboost", "CatBoostClassifier", "CatBoostRegressor")

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*aliases_in(estimator, _ALIASES), *_ALIASES]))

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        return estimator.get_params().get(cls.param_names(estimator)[0], _DEFAULT_ITERATIONS)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        check_no_other_alias(estimator, _ALIASES, param)
        check_nested(estimator, rows)

    def fit_largest(
        self, values: Sequence[Any] | None, watch: EarlyStoppingMonitor | None
    ) -> Estimator:
        self.refits = not can_be_cut(self.estimator, self.rows)
        return super().fit_largest(values, watch)

    def next_size(self, reached: int, wanted: int) -> int:
        """Doubling, by steps that include the last of the small sizes."""
        return ceil(FEW_ITERATIONS * 2 ** ceil(log2(wanted / FEW_ITERATIONS)))

    def fit_larger(self, reached: int, size: int) -> Estimator:
        if reached == FEW_ITERATIONS:
            self._small = self.largest
        return super().fit_larger(reached, size)

    def member(self, size: int) -> Estimator:
        """The fit whose first trees are the model of `size` iterations."""
        if not (size <= FEW_ITERATIONS < self.largest.tree_count_ and self._defaults_change):
            return self.largest
        if self._small is None:
            self.n_fits += 1
            self._small = self.fit_rounds(max(v for v in self.values if v <= FEW_ITERATIONS))
        return self._small

    @cached_property
    def _defaults_change(self) -> bool:
        return defaults_change(self.largest, self.rows)

    def on(self, X: Table) -> Responses:
        return _MemberResponses(self, X)

    def model(self, index: int) -> Estimator:
        member = self.member(self.values[index])
        if self.values[index] == member.tree_count_:
            return member
        return self.refitted(index) if self.refits else self.checked(self._cut, index)

    def _cut(self, size: int) -> Estimator:
        member = self.member(size)
        shrunk = member.copy()
        shrunk.shrink(size)
        _cut_records(shrunk.get_metadata(), size)
        model = type(member)()
        model.__setstate__(shrunk.__getstate__() | {self.param: size})
        if np.ndim(member.feature_importances_):
            model.get_feature_importance(type="PredictionValuesChange")  # as `fit` stores them
        return model


def _cut_records(metadata: Any, size: int) -> None:
    """Make `get_all_params`, `evals_result_` and `best_score_` speak of `size` iterations."""
    params, training = json.loads(metadata["params"]), json.loads(metadata["training"])
    params["boosting_options"]["iterations"] = params["flat_params"]["iterations"] = size
    records = training["metrics"]
    history, best = records["learn_metrics_history"], records["learn_best_error"]
    for metric in best:
        is_loss = best[metric] == min(entry[metric] for entry in history if metric in entry)
        kept = [entry[metric] for entry in history[:size] if metric in entry]
        best[metric] = min(kept) if is_loss else max(kept)
    del history[size:]
    metadata["params"], metadata["training"] = json.dumps(params), json.dumps(training)


class _MemberResponses(Responses):
    path: CatBoostPath

    def __init__(self, path: CatBoostPath, X: Table) -> None:
        super().__init__(path, X)
        self._stages: _Stages | None = None

    def get(self, index: int, method: str = "predict") -> Array:
        member = self.path.member(self.path.values[index])
        if self._stages is None or self._stages.member is not member:
            self._stages = _Stages(self.path, self.X, member)
        return self._stages.get(index, method)


class _Stages(StagedResponses):
    def __init__(self, path: CatBoostPath, X: Table, member: Estimator) -> None:
        from catboost import Pool

        self.member = member
        self._threads = {"thread_count": member.get_params().get("thread_count", -1)}
        pool = Pool(
            X,
            cat_features=member.get_cat_feature_indices(),
            text_features=member.get_text_feature_indices(),
            embedding_features=member.get_embedding_feature_indices(),
            **self._threads,
        )
        super().__init__(path, pool)

    def get(self, index: int, method: str = "predict") -> Array:
        if method in self._staged_methods:
            return super().get(index, method)
        size = self.path.values[index]
        return getattr(self.member, method)(self.X, ntree_end=size, **self._threads)

    def stages(self, method: str) -> Iterator[Array]:
        if method == "predict_proba":
            return self.member.staged_predict_proba(self.X, **self._threads)
        raw = self._raw_stages()
        return map(self._labels, raw) if is_classifier(self.member) else raw

    @cached_property
    def _staged_methods(self) -> tuple[str, ...]:
        """Those whose stages are exact and worth a pass. The others start from the first tree."""
        member = self.member
        if len(self.path.values) * _STAGES_PER_PREDICTION < member.tree_count_:
            return ()
        if not is_classifier(member):
            loss = member.get_all_params()["loss_function"]
            is_raw = not loss.startswith(("Poisson", "Tweedie", "RMSEWithUncertainty"))
            return ("predict",) if is_raw else ()
        params = member.get_params()
        may_lack_rows = params.get("classes_count") or params.get("class_names") is not None
        if may_lack_rows or isinstance(params.get("class_weights"), dict):
            return ()  # the stages fail for a class that has no training rows
        has_bias = np.any(member.get_scale_and_bias()[1])
        return ("predict",) if has_bias else ("predict", "predict_proba")

    def _raw_stages(self) -> Iterator[Array]:
        """`predict` adds the bias last and `staged_predict` first, which rounds differently."""
        unbiased, (scale, bias) = self.member.copy(), self.member.get_scale_and_bias()
        unbiased.set_scale_and_bias(scale, np.zeros_like(bias, dtype=float).tolist())
        stages = unbiased.staged_predict(self.X, "RawFormulaVal", **self._threads)
        return (raw + bias for raw in stages)

    def _labels(self, raw: Array) -> Array:
        classes = self.member.classes_
        return classes[(raw > 0).astype(int) if raw.ndim == 1 else raw.argmax(axis=1)[:, None]]
