"""The values of `ccp_alpha` at which cost-complexity pruning removes a tree's splits."""

import heapq
from typing import Any

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.paths.families.subtrees import Subtrees
from skcv_theory.paths.values import spread_between

_ROUNDING = 1e-12  # of a node's risk: how far scikit-learn's breakpoint may lie from ours


def breakpoints(tree: Subtrees, asked: Floats) -> Floats:
    """The alpha that removes each split. It is exact where an `asked` alpha lies close to it."""
    alphas, errors = _breakpoints_of(tree)
    starts, stops = _uncertain_ranges(alphas, errors)
    if (np.searchsorted(starts, asked, "right") <= np.searchsorted(stops, asked)).all():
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
