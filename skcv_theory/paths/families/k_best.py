"""SelectKBest by `k`, which acts only once the columns have their scores."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import (
    SelectKBest,
    chi2,
    f_classif,
    f_regression,
    mutual_info_classif,
    mutual_info_regression,
    r_regression,
)

from skcv_theory._typing import Estimator, Table
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.family import TransformerPath
from skcv_theory.protocols import NotNested

_REPEATABLE = (chi2, f_classif, f_regression, r_regression)
_NEEDS_A_SEED = (mutual_info_classif, mutual_info_regression)


class KBestPath(TransformerPath):
    estimators = (SelectKBest,)
    param = "k"
    smallest = 0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if _unwrapped(self.estimator.score_func)[0] not in _REPEATABLE + _NEEDS_A_SEED:
            again = self.refitted(0)  # the only way to learn whether a user's function is random
            if not np.array_equal(again.scores_, self.largest.scores_, equal_nan=True):
                raise NotNested("score_func gives other scores each time")

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        function, keywords = _unwrapped(estimator.score_func)
        if function in _NEEDS_A_SEED and keywords.get("random_state") is None:
            name = function.__name__
            raise NotNested(f"{name} is random; partial({name}, random_state=0) can share a fit")

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> range:
        return range(1, np.shape(rows.X)[-1] + 1)

    def training_output(self, index: int) -> Table:
        return self.model(index).transform(self.rows.X)


def _unwrapped(function: Any) -> tuple[Any, dict[str, Any]]:
    return (function.func, function.keywords) if isinstance(function, partial) else (function, {})
