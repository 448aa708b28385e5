"""CatBoost by its iterations. The package is imported only for one of its own estimators."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Estimator, Floats, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.boosters.rounds import (
    MOST_LEAF_INDICES,
    RawScores,
    RoundsPath,
    check_no_other_alias,
    check_not_continued,
    exp,
    of_both_classes,
    own_early_stopping,
    softmax,
)
from skcv_theory.paths.family import StandIn
from skcv_theory.paths.values import is_size
from skcv_theory.protocols import NotNested, Responses

_ALIASES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_DEFAULT_ITERATIONS = 1000
_FEW_ITERATIONS = 199  # up to here, CatBoost picks cheaper defaults
_FEW_COLUMNS = 19
_LOSSES_WITH_AUTOMATIC_RATE = ("Logloss", "MultiClass", "RMSE")
_FIX_THE_RATE = (
    *("learning_rate", "eta", "l2_leaf_reg", "reg_lambda"),
    *("leaf_estimation_iterations", "leaf_estimation_method"),
)
_SHRINK_BY_DEFAULT = ("langevin", "diffusion_temperature", "monotone_constraints")
_STOPPING = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "callbacks", "callback")
# After `shrink`, the predictions for an `eval_set` are stale, and with text or embedding columns
# loading the model can crash the process.
_PREVENT_A_CUT = ("eval_set", "eval_fraction", "text_features", "embedding_features")
_PREVENT_CONTINUING = ("baseline", "boost_from_average", "metric_period")
_LINKS: dict[str, Callable[[Floats], Floats]] = {
    **dict.fromkeys(["Logloss", "CrossEntropy", "MultiClassOneVsAll"], expit),
    **dict.fromkeys(["Poisson", "Tweedie"], exp),
    **dict.fromkeys(["RMSE", "MAE", "MAPE", "Quantile", "MultiQuantile", "Huber", "Lq"], np.copy),
    "MultiClass": softmax,
}
_MOST_SIZES_ONE_BY_ONE = 20


class CatBoostPath(RoundsPath):
    """Where CatBoost's defaults change with the size, the small sizes have a fit of their own.

    Its callbacks cannot predict, and an `eval_set` can change its trees. So under a monitor the
    fit pauses to be scored, and goes on from the state that CatBoost keeps in memory.
    """

    param = "iterations"
    rate_names = ("learning_rate", "eta")
    default_rate = 0.03
    _small: Estimator | None = None
    _has_paused = False  # if so, a member's own records tell only of its last iterations

    def __init__(self, estimator: Estimator, param: str, rows: Rows, *rest: Any) -> None:
        settings = _settings(estimator, rows)
        is_symmetric = settings.get("grow_policy", "SymmetricTree") == "SymmetricTree"
        self._can_cut = is_symmetric and settings.keys().isdisjoint(_PREVENT_A_CUT)
        self._continues = settings.keys().isdisjoint(_PREVENT_A_CUT + _PREVENT_CONTINUING)
        super().__init__(estimator, param, rows, *rest)
        self.member(self.values[0])  # so that no fit is left for the time of scoring

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        return loaded_classes("catboost", "CatBoostClassifier", "CatBoostRegressor")

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        params = estimator.get_params()
        return tuple(sorted(_ALIASES, key=lambda alias: alias not in params))

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        return estimator.get_params().get(cls.param_names(estimator)[0], _DEFAULT_ITERATIONS)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        check_no_other_alias(estimator.get_params(), _ALIASES, param)
        settings = _settings(estimator, rows)
        if _has_automatic_rate(estimator, settings):
            raise NotNested(
                "CatBoost's automatic learning rate depends on the number of iterations; "
                "set learning_rate to share one fit"
            )
        for name in ("model_shrink_rate", "posterior_sampling"):
            if settings.get(name):
                raise NotNested(
                    f"{name} shrinks the earlier trees at each iteration; "
                    "leave it out to share one fit"
                )
        for name in _SHRINK_BY_DEFAULT:
            if settings.get(name, False) is not False and "model_shrink_rate" not in settings:
                raise NotNested(
                    f"with {name}, CatBoost shrinks the earlier trees at each iteration; "
                    "set model_shrink_rate=0 to share one fit"
                )
        for name in _STOPPING:
            if settings.get(name):
                raise own_early_stopping(name)
        has_eval_set = "eval_set" in settings or settings.get("eval_fraction")
        if settings.get("use_best_model", has_eval_set):
            raise NotNested(
                "with an eval_set, CatBoost keeps its best iteration; "
                "set use_best_model=False to share one fit"
            )
        if settings.get("save_snapshot"):
            raise NotNested("save_snapshot continues an earlier fit; leave it out to share one fit")
        if settings.get("task_type", "CPU") != "CPU":
            raise NotNested("fits on a GPU do not repeat; set task_type='CPU' to share one fit")
        check_not_continued(rows, "init_model")

    @classmethod
    def stand_in(cls, estimator: Estimator) -> StandIn:
        is_automatic = _has_automatic_rate(estimator, estimator.get_params())
        if is_automatic and is_size(cls.own_rounds(estimator)):  # it raises the rate by itself
            return cls.with_fewer_rounds(estimator)
        return super().stand_in(estimator)

    def next_size(self, reached: int, wanted: int) -> int:
        """A pause costs a few iterations. One falls on the last of the small sizes."""
        grown = reached + 10 + reached // 10 if self._continues else 2 * reached
        size = max(grown, wanted)
        return min(size, _FEW_ITERATIONS) if reached < _FEW_ITERATIONS else size

    def fit_larger(self, reached: int, size: int) -> Estimator:
        if not (reached and self._continues):
            if reached == _FEW_ITERATIONS:
                self._small = self.largest
            return super().fit_larger(reached, size)
        start = self.largest
        if reached == _FEW_ITERATIONS:
            self._small, first_of_many = start, self._fit_some(size, 1)
            if _defaults_change(first_of_many, self.rows):
                start, self.n_fits = first_of_many, self.n_fits + 1
        model = self._fit_some(size, size - start.tree_count_, init_model=start)
        # Had CatBoost lost its state, it would have joined two models, unlike one long fit.
        if set(model.get_metadata()) != set(start.get_metadata()):
            self._continues = False
            return super().fit_larger(reached, size)
        _set_records(model, [start, model], size)
        self._has_paused = True
        return model

    def _fit_some(self, size: int, n_iterations: int, **fit_params: Any) -> Estimator:
        """Fit `n_iterations`, with the defaults that CatBoost picks for a model of `size`."""
        fit_params = self.rows.fit_params | fit_params | {"callbacks": [_StopAfter(n_iterations)]}
        return replace(self.rows, fit_params=fit_params).fit(self.estimator, **{self.param: size})

    def member(self, size: int) -> Estimator:
        """The fit whose first trees are the model of `size` iterations."""
        is_small_within_large = size <= _FEW_ITERATIONS < self.largest.tree_count_
        if not (is_small_within_large and self._small_sizes_differ):
            return self.largest
        if self._small is None:
            self.n_fits += 1
            small_sizes = (value for value in self.values if value <= _FEW_ITERATIONS)
            self._small = self.fit_rounds(max(small_sizes))
        return self._small

    @cached_property
    def _small_sizes_differ(self) -> bool:
        return _defaults_change(self.largest, self.rows)

    def on(self, X: Table) -> Responses:
        return _CatBoostResponses(self, X)

    def model(self, index: int) -> Estimator:
        member = self.member(self.values[index])
        if self.values[index] == member.tree_count_ and not self._has_paused:
            return member
        return self.checked(self._cut, index) if self._can_cut else self.refitted(index)

    def _cut(self, size: int) -> Estimator:
        member = self.member(size)
        shrunk = member.copy()
        shrunk.shrink(size)
        _set_records(shrunk, [shrunk], size)
        model = type(member)()
        model.__setstate__(shrunk.__getstate__() | {self.param: size})
        if np.ndim(member.feature_importances_):
            model.get_feature_importance(type="PredictionValuesChange")  # as `fit` stores them
        return model


def metric_of_own_score(estimator: Estimator) -> str | None:
    """The scoring that equals a CatBoost estimator's `score`. None for any other estimator."""
    if type(estimator) not in CatBoostPath.kinds():
        return None
    if is_classifier(estimator):
        return "accuracy"
    params = estimator.get_params()
    loss = str(params.get("objective", params.get("loss_function")))
    has_several_outputs = loss.startswith(("RMSEWithUncertainty", "Multi"))
    return None if has_several_outputs else "r2"


@dataclass
class _StopAfter:
    n_iterations: int

    def after_iteration(self, progress: Any) -> bool:
        return progress.iteration < self.n_iterations


def _set_records(model: Estimator, parts: list[Estimator], size: int) -> None:
    """Make `get_all_params`, `evals_result_` and `best_score_` speak of `size` iterations.

    They are the first ones of `parts`, which were fitted one after another.
    """
    params = json.loads(parts[0].get_metadata()["params"])
    params["boosting_options"]["iterations"] = params["flat_params"]["iterations"] = size
    logs = [json.loads(part.get_metadata()["training"]) for part in parts]
    records = [log["metrics"] for log in logs]
    histories = [record["learn_metrics_history"] for record in records]
    kept = [entry for history in histories for entry in history][:size]
    for metric in records[0]["learn_best_error"]:
        is_loss = all(  # only the best value shows which way a metric runs
            record["learn_best_error"][metric]
            == min(step[metric] for step in history if metric in step)
            for record, history in zip(records, histories, strict=True)
        )
        values = [entry[metric] for entry in kept if metric in entry]
        records[0]["learn_best_error"][metric] = min(values) if is_loss else max(values)
    records[0]["learn_metrics_history"] = kept
    metadata = model.get_metadata()
    metadata["params"], metadata["training"] = json.dumps(params), json.dumps(logs[0])


class _CatBoostResponses(Responses):
    """A few sizes are predicted one by one, and many from one pass through the trees."""

    path: CatBoostPath

    def __init__(self, path: CatBoostPath, X: Table) -> None:
        super().__init__(path, X)
        self._threads = {"thread_count": path.estimator.get_params().get("thread_count", -1)}
        self._member: Estimator = None

    def get(self, index: int, method: str = "predict") -> Array:
        size = self.path.values[index]
        member, link = self.path.member(size), self._link
        methods = ("predict",) if self._classes is None else ("predict", "predict_proba")
        if link is None or method not in methods:
            return getattr(member, method)(self._pool, ntree_end=size, **self._threads)
        if member is not self._member:
            self._member, self._raw_scores = member, RawScores(self._terms)
            self._bias = member.get_scale_and_bias()[1]
        raw = self._raw_scores.after(size) + self._bias  # CatBoost adds it last
        if method == "predict_proba":
            return of_both_classes(link(raw))
        if self._classes is None:
            return link(raw)
        return self._classes.take(raw > 0 if raw.ndim == 1 else raw.argmax(axis=1)[:, None])

    def _terms(self, start: int) -> Iterator[Floats]:
        member = self._member
        counts = member.get_tree_leaf_counts().astype(np.int64)
        values = member.get_leaf_values().reshape(counts.sum(), -1)
        offsets = counts.cumsum() - counts
        step = max(MOST_LEAF_INDICES // self._pool.num_row(), 1)
        for first in range(start, len(counts), step):
            last = min(first + step, len(counts))
            leaves = member.calc_leaf_indexes(self._pool, first, last, **self._threads)
            for reached, offset in zip(leaves.T, offsets[first:last], strict=True):
                yield values[offset:].take(reached, axis=0)

    @cached_property
    def _link(self) -> Callable[[Floats], Floats] | None:
        """The function from raw scores to responses, if it is known and a pass is worth it."""
        model = self.path.largest
        params = model.get_params()
        # CatBoost fits no scores for a class that is named and has no rows.
        names_classes = params.get("classes_count") or params.get("class_names") is not None
        if names_classes or isinstance(params.get("class_weights"), dict):
            return None
        if len(self.path.values) <= _MOST_SIZES_ONE_BY_ONE:
            return None
        return _LINKS.get(model.get_all_params()["loss_function"].partition(":")[0])

    @cached_property
    def _classes(self) -> Array | None:
        return self.path.largest.classes_ if is_classifier(self.path.largest) else None

    @cached_property
    def _pool(self) -> Any:
        from catboost import Pool

        model = self.path.largest
        return Pool(
            self.X,
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices(),
            embedding_features=model.get_embedding_feature_indices(),
            **self._threads,
        )


def _settings(estimator: Estimator, rows: Rows) -> dict[str, Any]:
    """The parameters that are set, in the constructor or in `fit`."""
    settings = (*estimator.get_params().items(), *rows.fit_params.items())
    return {name: value for name, value in settings if value is not None}


def _defaults_change(fitted: Estimator, rows: Rows) -> bool:
    """Whether a fit of few iterations would pick other defaults than this longer one has."""
    settings, chosen = _settings(fitted, rows), fitted.get_all_params()
    cheapened = {"max_ctr_complexity"} if fitted.get_cat_feature_indices() else set()
    if len(fitted.feature_names_) <= _FEW_COLUMNS:
        cheapened.add("leaf_estimation_iterations")
    return any(chosen.get(name, 1) != 1 for name in cheapened - settings.keys())


def _has_automatic_rate(estimator: Estimator, settings: dict[str, Any]) -> bool:
    usual = "Logloss" if is_classifier(estimator) else "RMSE"
    loss = settings.get("objective", settings.get("loss_function", usual))
    is_automatic = str(loss).partition(":")[0] in _LOSSES_WITH_AUTOMATIC_RATE
    return is_automatic and settings.keys().isdisjoint(_FIX_THE_RATE)
