"""Forests and bagging by their number of members, which draw their seeds in order."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.family import FamilyPath, StagedResponses
from skcv_theory.paths.trees import FORESTS
from skcv_theory.protocols import Responses


class AveragingPath(FamilyPath):
    estimators = (*FORESTS, BaggingClassifier, BaggingRegressor)
    param = "n_estimators"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.refits = bool(self.estimator.oob_score)  # the out-of-bag attributes are of all members

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> range:
        return range(1, check_count(param, estimator.n_estimators) + 1)

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> range:
        return cls.known_range(estimator, param)

    def default_values(self) -> range:
        return self.default_range(self.estimator, self.param, self.rows)

    def model(self, index: int) -> Estimator:
        size = self.values[index]
        if self.refits and size < self.largest.n_estimators:
            return self.refitted(index)
        model = self.members(0, size)
        if hasattr(model, "_seeds"):  # bagging draws `estimators_samples_` again from these
            model._seeds = model._seeds[:size]
        return model

    def members(self, start: int, stop: int) -> Estimator:
        """The ensemble of some of the members."""
        model = copy(self.largest)
        model.n_estimators, model.estimators_ = stop - start, model.estimators_[start:stop]
        if hasattr(model, "estimators_features_"):
            model.estimators_features_ = model.estimators_features_[start:stop]
        return model

    def on(self, X: Table) -> Responses:
        return _AveragingResponses(self, X)


class _AveragingResponses(StagedResponses):
    path: AveragingPath

    def stages(self, method: str) -> Iterator[Array]:
        largest = self.path.largest
        if method == "predict" and is_classifier(largest):
            return (largest.classes_[p.argmax(axis=1)] for p in self._means("predict_proba"))
        return self._means(method)

    def _means(self, method: str) -> Iterator[Array]:
        total: Any = 0
        for size in range(1, self.path.largest.n_estimators + 1):
            # An ensemble of one takes care of the member's own columns and classes.
            single = self.path.members(size - 1, size)
            single.n_jobs, single.verbose = 1, 0
            total = total + getattr(single, method)(self.X)
            yield total / size
