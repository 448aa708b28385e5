"""The subtrees of one fitted tree, read off its nodes or cut out through its pickled state."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats, Ints

_OF_THE_ROWS = ("impurity", "n_node_samples", "weighted_n_node_samples")  # the rest is of the split


class Subtrees:
    """The subtree at some limits keeps the splits whose keys are all at most their limits.

    `keys` has a row for each limit and a column for each of the `inner` nodes. A node's key is
    never below its parent's.
    """

    keys: Floats
    breakpoints: tuple[Floats, Floats] | None = None

    def __init__(self, model: Estimator) -> None:
        self.model, self.tree = model, model.tree_
        left = self.tree.children_left
        self.inner = np.flatnonzero(left >= 0)
        self.left, self.right = left[self.inner], self.tree.children_right[self.inner]
        self.parents = np.zeros(self.tree.node_count, dtype=np.int64)
        self.parents[self.left] = self.parents[self.right] = self.inner

    @cached_property
    def depths(self) -> Ints:
        return self.tree.compute_node_depths() - 1

    def inherited(self, keys: Floats) -> Floats:
        """For each split, the largest of its own key and those of the splits above it."""
        largest, above = np.zeros(len(self.parents)), self.parents
        largest[self.inner] = keys
        for _ in range(int(self.tree.max_depth).bit_length()):  # each pass doubles the climb
            largest, above = np.maximum(largest, largest[above]), above[above]
        return largest[self.inner]

    def staying(self, limits: Floats) -> Array:
        """Whether each split stays under one row of limits."""
        return np.logical_and.reduce(self.keys <= limits[:, None])

    def totals(self, by_node: Floats, limits: Array) -> Floats:
        """The sum of a quantity over the leaves of the subtree at each row of limits."""
        changes = by_node[self.left] + by_node[self.right] - by_node[self.inner]
        if len(self.keys) != 1:
            return by_node[0] + np.array([changes @ self.staying(row) for row in limits])
        order = np.argsort(self.keys[0], kind="stable")
        after_splits = np.concatenate([by_node[:1], changes[order]]).cumsum()
        return after_splits[np.searchsorted(self.keys[0, order], limits[:, 0], side="right")]

    def cut(self, limits: Floats, *, depth_first: bool) -> Estimator:
        """The subtree as an estimator. Its nodes keep their order, or are numbered depth first."""
        stays = self.staying(limits)
        splits, left, right = self.inner[stays], self.left[stays], self.right[stays]
        kept = (
            _depth_first(splits, left, right)
            if depth_first
            else np.sort(np.concatenate([[0], left, right]))
        )
        numbers = np.empty_like(self.parents)
        numbers[kept] = np.arange(len(kept))

        kind, arguments, state = self.tree.__reduce__()
        whole = state["nodes"]
        nodes = np.repeat(whole[-1:], len(kept))  # the last node is a leaf, whatever its fields
        for name in _OF_THE_ROWS:
            nodes[name] = whole[name][kept]
        places = numbers[splits]
        nodes[places] = whole[splits]
        nodes["left_child"][places], nodes["right_child"][places] = numbers[left], numbers[right]

        changes: dict[str, Any] = {"nodes": nodes, "values": state["values"][kept]}
        changes |= {"node_count": len(kept), "max_depth": self.depths[kept].max()}
        model = copy(self.model)
        model.tree_ = kind(*arguments)
        model.tree_.__setstate__(state | changes)
        return model


def _depth_first(splits: Ints, left: Ints, right: Ints) -> Ints:
    children = dict(zip(splits.tolist(), np.c_[right, left].tolist(), strict=True))
    order, waiting = [], [0]
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], [])
    return np.array(order)
