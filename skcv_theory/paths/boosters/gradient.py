"""scikit-learn's GradientBoosting by its number of stages."""

from dataclasses import replace
from typing import Any

from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from skcv_theory._typing import Estimator
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.boosters.rounds import own_early_stopping
from skcv_theory.paths.boosters.staged import StagedPath
from skcv_theory.paths.family import EarlyStoppingMonitor


class GradientBoostingPath(StagedPath):
    estimators = (GradientBoostingClassifier, GradientBoostingRegressor)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if rows.fit_params.get("monitor") is not None:
            raise own_early_stopping("monitor")

    def fit_watched(self, watch: EarlyStoppingMonitor) -> Estimator:
        cap, goes_on = len(self.values), True
        self.largest = configured(self.estimator, {self.param: cap})
        responses = self.on(watch.X)  # it reads each stage only when asked, so it can follow a fit

        def monitor(index: int, *_: Any) -> bool:
            nonlocal goes_on
            goes_on = self.offer(watch, responses, index, index + 1)
            return not goes_on

        fit_params = self.rows.fit_params | {"monitor": monitor}
        replace(self.rows, fit_params=fit_params).fit_in_place(self.largest)
        if goes_on:
            self.offer(watch, self.on(watch.X), self.n_stages, cap)
        return self.largest

    def model(self, index: int) -> Estimator:
        model = self.relabelled(index)
        size = model.n_estimators_ = min(model.n_estimators, self.n_stages)
        for name in ("estimators_", "train_score_", "oob_improvement_", "oob_scores_"):
            if hasattr(model, name):
                setattr(model, name, getattr(model, name)[:size].copy())
        if hasattr(model, "oob_scores_"):
            model.oob_score_ = model.oob_scores_[-1]
        return model
