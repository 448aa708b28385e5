"""AdaBoost by its number of members."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.boosters.staged import StagedPath
from skcv_theory.paths.family import FamilyPath, StagedResponses
from skcv_theory.protocols import NotNested, Responses


class AdaBoostPath(StagedPath):
    estimators = (AdaBoostClassifier, AdaBoostRegressor)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if isinstance(estimator, AdaBoostClassifier) and len(np.unique(rows.y)) == 1:
            raise NotNested("AdaBoost has no staged predictions for a single class")

    def model(self, index: int) -> Estimator:
        model = self.relabelled(index)
        size = model.n_estimators
        model.estimators_ = model.estimators_[:size]
        # These have an entry for each member that was asked for, whether it was fitted or not.
        for name, unfitted in (("estimator_weights_", 0), ("estimator_errors_", 1)):
            kept = getattr(model, name)[:size]
            setattr(model, name, np.pad(kept, (0, size - len(kept)), constant_values=unfitted))
        return model

    def on(self, X: Table) -> Responses:
        is_median = isinstance(self.largest, AdaBoostRegressor)
        return _MedianResponses(self, X) if is_median else super().on(X)


class _MedianResponses(StagedResponses):
    """AdaBoostRegressor's own `staged_predict` asks all members again at every stage."""

    path: FamilyPath

    def stages(self, method: str) -> Iterator[Array]:
        model = self.path.largest
        X = validate_data(model, self.X, reset=False, accept_sparse=True, allow_nd=True, dtype=None)
        predictions = np.array([member.predict(X) for member in model.estimators_]).T
        members = np.argsort(predictions, axis=1)
        predictions = np.take_along_axis(predictions, members, axis=1)
        weights = model.estimator_weights_[members]
        for size in range(1, len(model.estimators_) + 1):
            weight_below = np.where(members < size, weights, 0).cumsum(axis=1)
            medians = (weight_below >= 0.5 * weight_below[:, -1:]).argmax(axis=1)
            yield predictions[np.arange(len(medians)), medians]
