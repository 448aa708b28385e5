"""LightGBM by its number of rounds. The package is imported only for one of its own estimators."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

from skcv_theory._typing import Estimator, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.boosters.lightgbm_responses import RoundResponses, Trees
from skcv_theory.paths.boosters.rounds import (
    RoundsPath,
    aliases_in,
    check_no_other_alias,
    check_not_continued,
    own_early_stopping,
)
from skcv_theory.paths.family import EarlyStoppingMonitor
from skcv_theory.protocols import NotNested, Responses

# Any of these overrides `n_estimators`.
_ROUND_ALIASES = (
    *("num_iterations", "num_iteration", "n_iter", "max_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round"),
)
_STOPPING = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_NOT_ADDED_UP = {
    "dart": "changes its earlier rounds as it goes on",
    **dict.fromkeys(["rf", "random_forest"], "averages its trees in place of adding them"),
}


class LightGBMPath(RoundsPath):
    trees: Trees

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        return loaded_classes("lightgbm", "LGBMClassifier", "LGBMRegressor")

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys([*aliases_in(estimator, _ROUND_ALIASES), "n_estimators", *_ROUND_ALIASES])
        )

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        return estimator.get_params()[cls.param_names(estimator)[0]]

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        from lightgbm import log_evaluation

        params = estimator.get_params()
        check_no_other_alias(estimator, _ROUND_ALIASES, param)
        for name in ("boosting_type", "boosting", "boost"):
            if (fault := _NOT_ADDED_UP.get(str(params.get(name)).lower())) is not None:
                raise NotNested(
                    f"{name}={params[name]!r} {fault}; set {name}='gbdt' to share one fit"
                )
        if str(params.get("pred_early_stop")).lower() in ("true", "+"):
            raise NotNested("pred_early_stop skips trees; leave it out to share one fit")
        for name in _STOPPING:
            if params.get(name) not in (None, 0, -1):
                raise own_early_stopping(name)
        for callback in rows.fit_params.get("callbacks") or ():
            if type(callback) is not type(log_evaluation()):
                raise own_early_stopping("a callback other than log_evaluation")
        check_not_continued(rows, "init_model")

    def fit_rounds(self, size: int) -> Estimator:
        return self._fit(size, lambda progress: None)

    def fit_watched(self, watch: EarlyStoppingMonitor) -> Estimator:
        from lightgbm.callback import EarlyStopException

        cap, offered, responses = len(self.values), 0, self.on(watch.X)

        def offer_rounds(progress: Any) -> None:
            nonlocal offered
            size = progress.iteration + 1
            # Each prediction converts the rows anew, so rounds wait until one could be the last.
            if size >= min(watch.horizon, cap):
                if not self.offer(watch, responses, offered, size):
                    # No best round is named, or LightGBM would drop the later ones.
                    raise EarlyStopException(-1, progress.evaluation_result_list)
                offered = size

        return self._fit(cap, offer_rounds)

    def _fit(self, size: int, after_round: Callable[[Any], None]) -> Estimator:
        def callback(progress: Any) -> None:
            if progress.iteration == 0:
                self.trees = Trees(progress.model)
            self.trees.record_round()
            after_round(progress)

        callbacks = [*(self.rows.fit_params.get("callbacks") or ()), callback]
        callback.order = 100  # type: ignore[attr-defined]  # after LightGBM has kept its records
        self.largest = configured(self.estimator, {self.param: size})
        rows = replace(self.rows, fit_params=self.rows.fit_params | {"callbacks": callbacks})
        return rows.fit_in_place(self.largest)

    def on(self, X: Table) -> Responses:
        return RoundResponses(self, X)

    def model(self, index: int) -> Estimator:
        if self.values[index] == self.largest.get_params()[self.param]:
            return self.largest
        return self.checked(self._cut, index)

    def _cut(self, size: int) -> Estimator:
        whole = self.largest.booster_
        text = whole.model_to_string(num_iteration=self.trees.kept[size - 1])
        setting = "[num_iterations: {}]".format
        text = text.replace(setting(whole.params["num_iterations"]), setting(size))
        booster = type(whole)(model_str=text)
        booster.params = whole.params | {"num_iterations": size}
        booster.best_iteration = whole.best_iteration
        records, booster.best_score = {}, {}
        for name, metrics in self.largest.evals_result_.items():
            records[name] = {metric: history[:size] for metric, history in metrics.items()}
            booster.best_score[name] = {key: history[size - 1] for key, history in metrics.items()}

        model = copy(self.largest)
        state = vars(model)
        state.update(_Booster=booster, _evals_result=records, _best_score=booster.best_score)
        state["_other_params"] = dict(state["_other_params"])  # `set_params` writes into it
        return model.set_params(**{self.param: size})
