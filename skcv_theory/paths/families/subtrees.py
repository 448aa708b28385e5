"""The subtrees of one fitted tree, read off its nodes or cut out through its pickled state.

That includes the values of `ccp_alpha` at which cost-complexity pruning removes each split.
"""

import heapq
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.paths.values import spread_between

_OF_THE_ROWS = ("impurity", "n_node_samples", "weighted_n_node_samples")  # the rest is of the split
_ROUNDING = 1e-12  # of a node's risk: how far scikit-learn's breakpoint may lie from ours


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


def breakpoints(tree: Subtrees, asked: Floats) -> Floats:
    """The alpha that removes each split. It is exact where an `asked` alpha lies close to it."""
    alphas, errors = _breakpoints_of(tree)
    starts, stops = _uncertain_ranges(alphas, errors)
    is_uncertain = np.searchsorted(starts, asked, "right") > np.searchsorted(stops, asked)
    if not is_uncertain.any():
        return alphas
    # Round values often are breakpoints: 0.005 is the gain of parting 2 rows of 200.
    weights = tree.tree.weighted_n_node_samples
    risks = weights * tree.tree.impurity / weights[0]
    return _weakest_links(risks, tree.parents, tree.inner)[tree.inner]


def default_alphas(trees: list[Subtrees], most: int | None) -> list[float]:
    """No pruning, an alpha between each two breakpoints, and one beyond them; or `most` alphas."""
    alphas, errors = np.concatenate([_breakpoints_of(tree) for tree in trees], axis=1)
    if most is not None and (gains := alphas[alphas > errors]).size:
        return [0.0, *spread_between(gains.min(), 2 * gains.max(), most - 1)]
    starts, stops = _uncertain_ranges(alphas, errors)
    lows, highs = stops[:-1], starts[1:]
    between = np.sqrt((lows * highs)[highs > lows * (1 + 1e-9)])
    return [0.0, *between.tolist(), *(2 * stops[-1:]).tolist()]


def _breakpoints_of(tree: Subtrees) -> tuple[Floats, Floats]:
    if tree.breakpoints is None:  # a default range needs them twice
        tree.breakpoints = _breakpoints(tree.tree)
    return tree.breakpoints


def _uncertain_ranges(alphas: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The starts and the stops, each sorted, of the ranges of alpha that rounding decides."""
    errors = errors + np.finfo(np.float64).tiny ** 0.25
    return np.sort(alphas - errors), np.sort(np.maximum(alphas, 0) + errors)


def _breakpoints(tree: Any) -> tuple[Floats, Floats]:
    """The alpha that removes each inner node's split, and its rounding error, in O(n log² n).

    A split goes together with those below it that gain more than it does on average.
    """
    weights = tree.weighted_n_node_samples
    risks = (tree.impurity * weights / weights[0]).tolist()
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    inner = [node for node, child in enumerate(left) if child >= 0]

    removed_at: dict[int, tuple[float, float]] = {}  # by node: the alpha, and its rounding error
    groups_below: dict[int, list[tuple[float, float, int]]] = {}  # heaps of (-mean, gain, splits)
    for node in reversed(inner):  # children are numbered after their parents
        fewer, groups = groups_below.pop(left[node], []), groups_below.pop(right[node], [])
        if len(fewer) > len(groups):
            fewer, groups = groups, fewer
        for group in fewer:
            heapq.heappush(groups, group)
        gain, n_splits = risks[node] - risks[left[node]] - risks[right[node]], 1
        while groups and -groups[0][0] > gain / n_splits:
            _, more_gain, more_splits = heapq.heappop(groups)
            gain, n_splits = gain + more_gain, n_splits + more_splits
        heapq.heappush(groups, (-gain / n_splits, gain, n_splits))
        groups_below[node] = groups
        removed_at[node] = gain / n_splits, _ROUNDING * abs(risks[node])

    for node in inner:  # no split outlives its parent's
        for child in (left[node], right[node]):
            if child in removed_at and removed_at[node] < removed_at[child]:
                removed_at[child] = removed_at[node]
    alphas, errors = np.array([removed_at[node] for node in inner]).reshape(-1, 2).T
    return alphas, errors


@kernel
def _weakest_links(risks: Floats, parents: Ints, inner: Ints) -> Floats:
    """Each node's breakpoint to the last digit, in O(n²): one link at a time, as `fit` prunes."""
    n_leaves = np.zeros_like(parents)
    branch_risks, alphas = np.zeros_like(risks), np.zeros_like(risks)
    for node in inner:
        alphas[node] = np.inf
    for leaf in range(len(risks)):
        node = leaf
        while alphas[leaf] == 0 and node > 0:
            node = parents[node]
            branch_risks[node] += risks[leaf]
            n_leaves[node] += 1

    reached = -np.inf
    while alphas[0] == np.inf:
        weakest, least = 0, np.inf
        for node in inner:
            if alphas[node] == np.inf:
                alphas[node] = alphas[parents[node]]  # it goes with its parent
                gain = (risks[node] - branch_risks[node]) / (n_leaves[node] - 1)
                if alphas[node] == np.inf and gain < least:
                    weakest, least = node, gain
        alphas[weakest] = reached = max(reached, least)
        node = weakest
        while node > 0:
            node = parents[node]
            branch_risks[node] += risks[weakest] - branch_risks[weakest]
            n_leaves[node] -= n_leaves[weakest] - 1
    for node in inner:
        alphas[node] = min(alphas[node], reached)
    return alphas
