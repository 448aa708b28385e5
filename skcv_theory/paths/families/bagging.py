"""Bagging by its number of members, which draw their seeds in order."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.checks import check_count
from skcv_theory.paths.family import EnsemblePath, FamilyPath, StagedResponses
from skcv_theory.protocols import Responses


class BaggingPath(FamilyPath, EnsemblePath):
    estimators = (BaggingClassifier, BaggingRegressor)
    param = "n_estimators"

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> range:
        return range(1, check_count(param, estimator.n_estimators) + 1)

    def model(self, index: int) -> Estimator:
        size = self.values[index]
        if self.estimator.oob_score and size < self.largest.n_estimators:
            return self.refitted(index)  # the out-of-bag attributes are of all members
        model = super().model(index)
        # It draws `estimators_samples_` again from the seeds.
        for name in vars(model).keys() & {"estimators_", "estimators_features_", "_seeds"}:
            setattr(model, name, getattr(model, name)[:size])
        return model

    def on(self, X: Table) -> Responses:
        return _BaggingResponses(self, X)


class _BaggingResponses(StagedResponses):
    path: BaggingPath

    @cached_property
    def checked(self) -> Table:
        options = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
        return validate_data(self.path.largest, self.X, reset=False, **options)

    def get(self, index: int, method: str = "predict") -> Array:
        largest = self.path.largest
        if method == "predict" and is_classifier(largest):
            return largest.classes_[super().get(index, "predict_proba").argmax(axis=1)]
        return super().get(index, method)

    def stages(self, method: str) -> Iterator[Array]:
        total: Any = 0
        members = self.path.largest.estimators_, self.path.largest.estimators_features_
        for size, (member, columns) in enumerate(zip(*members, strict=True), start=1):
            total = total + self._vote(member, self.checked[:, columns], method)
            yield total / size

    def _vote(self, member: Estimator, X: Table, method: str) -> Array:
        if method != "predict_proba":
            return getattr(member, method)(X)
        # A member's classes are positions among the ensemble's, and it may have seen only some.
        votes = np.zeros((X.shape[0], self.path.largest.n_classes_))
        if hasattr(member, "predict_proba"):
            votes[:, member.classes_] = member.predict_proba(X)
        else:
            votes[np.arange(len(votes)), member.predict(X)] = 1
        return votes
