"""Trees and forests by `ccp_alpha`."""

import heapq
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.rows import Rows
from skcv_theory.classifiers._jit import kernel
from skcv_theory.paths.penalties import is_penalty, spread_between
from skcv_theory.paths.trees import DEFAULT_FOREST_VALUES, SubtreePath

_ROUNDING = 1e-12  # of a node's risk: how far scikit-learn's breakpoint may lie from ours


class PruningPath(SubtreePath):
    """Cost-complexity pruning removes a split once alpha reaches the split's breakpoint."""

    param = "ccp_alpha"
    larger_is_simpler = True
    delta_sharing = "equal"  # a pruned tree's class is the same for any alpha

    @classmethod
    def batches(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        return [[value for value in values if is_penalty(value)]]

    def largest_value(self, values: Sequence[Any] | None) -> float:
        return 0.0

    def default_values(self) -> list[float]:
        """No pruning, one alpha inside each gap between breakpoints, and one beyond them all."""
        alphas, errors = np.concatenate(self._breakpoints, axis=1)
        starts, stops = _uncertain_ranges(alphas, errors)
        if self.is_forest and (gains := alphas[alphas > errors]).size:
            return [0.0, *spread_between(gains.min(), 2 * gains.max(), DEFAULT_FOREST_VALUES - 1)]
        lows, highs = stops[:-1], starts[1:]
        between = np.sqrt((lows * highs)[highs > lows * (1 + 1e-9)])
        return [0.0, *between.tolist(), *(2 * stops[-1:]).tolist()]

    def limits_of(self, values: Floats) -> Floats:
        return np.where(values == 0, np.inf, -values)

    def keys_of(self, number: int) -> Array:
        tree, (alphas, errors) = self.trees[number], self._breakpoints[number]
        starts, stops = _uncertain_ranges(alphas, errors)
        asked = -self.limits[self.limits < 0]
        if (np.searchsorted(starts, asked, "right") > np.searchsorted(stops, asked)).any():
            # Round values often are breakpoints: 0.005 is the gain of parting 2 rows of 200.
            weights = tree.tree.weighted_n_node_samples
            risks = weights * tree.tree.impurity / weights[0]
            alphas = _weakest_links(risks, tree.parents, tree.inner)[tree.inner]
        return np.nextafter(-alphas, np.inf)  # a split is gone at its breakpoint

    def renumbers(self, index: int) -> bool:
        return self.values[index] > 0 and self.largest.max_leaf_nodes is not None

    @cached_property
    def _breakpoints(self) -> list[tuple[Floats, Floats]]:
        return [_breakpoints(tree.tree) for tree in self.trees]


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

    found: dict[int, tuple[float, float]] = {}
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
        groups_below[node], found[node] = groups, (gain / n_splits, _ROUNDING * abs(risks[node]))

    for node in inner:  # no split outlives its parent's
        for child in (left[node], right[node]):
            if child in found and found[node] < found[child]:
                found[child] = found[node]
    alphas, errors = np.array([found[node] for node in inner]).reshape(-1, 2).T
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
