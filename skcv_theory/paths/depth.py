"""Trees and forests by `max_depth`."""

from collections.abc import Sequence
from typing import Any

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.trees import SubtreePath, trees_of
from skcv_theory.protocols import NotNested


class DepthPath(SubtreePath):
    """The top levels of a deep tree.

    A shallow fit spends no random numbers on the lower levels. So it draws other columns for its
    later nodes, and breaks ties between splits in another way.
    """

    param = "max_depth"
    is_exact = False

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if estimator.ccp_alpha != 0:
            raise NotNested("trees pruned by ccp_alpha are not nested in max_depth")
        if estimator.max_leaf_nodes is not None:
            raise NotNested("under max_leaf_nodes, a shallower tree spends its leaves elsewhere")
        if getattr(estimator, "oob_score", False):
            raise NotNested("oob_score needs a fit of its own, which would grow other trees")

    def largest_value(self, values: Sequence[Any] | None) -> int | None:
        return None if values is None else values[-1]

    def default_values(self) -> range:
        return range(1, max(1, *(tree.get_depth() for tree in trees_of(self.largest))) + 1)

    def keys_of(self, number: int) -> Array:
        tree = self.trees[number]
        return tree.depths[tree.left]
