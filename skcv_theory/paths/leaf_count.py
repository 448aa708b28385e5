"""Trees and forests by `max_leaf_nodes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.trees import DEFAULT_FOREST_VALUES, SubtreePath, trees_of
from skcv_theory.protocols import NotNested

_SURELY_FITS = 2**20  # a fit sets memory aside for all the leaves that it may grow, and can fail


class LeafCountPath(SubtreePath):
    """A tree grown best-first numbers its nodes as it goes: k leaves are nodes 0 to 2k - 2."""

    param = "max_leaf_nodes"
    smallest = 2

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if estimator.ccp_alpha != 0:
            raise NotNested("trees pruned by ccp_alpha are not nested in max_leaf_nodes")

    @classmethod
    def batches(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        (sizes,) = super().batches(estimator, rows, values)
        return [[size for size in sizes if size <= max(len(rows), _SURELY_FITS)]]

    def largest_value(self, values: Sequence[Any] | None) -> int:
        return max(len(self.rows), 2) if values is None else values[-1]

    def default_values(self) -> Sequence[int]:
        most = max(2, *(tree.get_n_leaves() for tree in trees_of(self.largest)))
        if self.is_forest and most > DEFAULT_FOREST_VALUES + 1:
            return np.unique(
                np.geomspace(2, most, DEFAULT_FOREST_VALUES).round().astype(int)
            ).tolist()
        return range(2, most + 1)

    def keys_of(self, number: int) -> Array:
        return self.trees[number].right // 2 + 1
