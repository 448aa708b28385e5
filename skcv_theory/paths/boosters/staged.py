"""scikit-learn's boosters, which have staged predictions and may end a fit by themselves."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.boosters.rounds import RoundsPath
from skcv_theory.paths.family import EarlyStoppingMonitor, FamilyPath, StagedResponses
from skcv_theory.protocols import Responses


class StagedPath(RoundsPath):
    """The last stage of a fit that ended by itself stands for all larger sizes."""

    @property
    def n_stages(self) -> int:
        return len(self.largest.estimators_)

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Sequence[int]:
        return list(cls(estimator, param, rows, None).values)

    def fit_largest(
        self, values: Sequence[Any] | None, watch: EarlyStoppingMonitor | None
    ) -> Estimator:
        self.largest = super().fit_largest(values, watch)
        if watch is None:
            self.values = range(1, self.n_stages + 1)
        return self.largest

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
