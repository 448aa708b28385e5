"""Trees and forests: the parameters that only stop growth, and which fit serves which candidate.

A forest's members draw their seeds in order, so a smaller forest is the start of a larger one.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.families import subtrees
from skcv_theory.paths.families.forest_threads import FORESTS, fit_with_idle_workers
from skcv_theory.paths.families.subtrees import Subtrees
from skcv_theory.paths.families.tree_path import TreePath, has_categories, trees_of
from skcv_theory.paths.family import (
    NO_STAND_IN,
    Columns,
    EarlyStoppingMonitor,
    Family,
    PlannedFit,
    Settings,
    Sharing,
    StandIn,
    each_candidate,
)
from skcv_theory.paths.values import (
    Values,
    is_fraction,
    is_one_of,
    is_penalty,
    is_size,
    spread_between,
    thinned,
)
from skcv_theory.protocols import NotNested

TREES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
_STAND_IN_TREES = 20
_DEFAULT_VALUES = 50
_SURELY_FITS = 2**20  # a fit sets memory aside for all the leaves that it may grow, and can fail


class Cut(Family):
    """A parameter that stops growth. A split stays if its key is at most the value's limit."""

    estimators: ClassVar[tuple[type, ...]] = TREES + FORESTS
    loosest: ClassVar[Any]  # the value that stops nothing

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        """A number that rises as the value allows more growth. NaN if the value is invalid."""
        raise NotImplementedError

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        """A key for each split, never below its parent's."""
        raise NotImplementedError

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        """The default range, given fully grown trees."""
        raise NotImplementedError

    @classmethod
    def why_not_cut(cls, estimator: Estimator, share: str) -> str | None:
        """Why a fit with a loose limit does not hold the trees of a tighter one."""
        if not (is_penalty(estimator.ccp_alpha) and estimator.ccp_alpha == 0):
            return f"trees pruned by ccp_alpha are not nested in {cls.param}"
        if cls.is_exact:
            return None
        if estimator.max_leaf_nodes is not None:
            return "under max_leaf_nodes, a tree that stops sooner spends its leaves elsewhere"
        if share == "exact":
            return (
                f"{type(estimator).__name__} has no one-fit path over {cls.param} that is exact; "
                "share='close' allows one that differs by ties or by random draws"
            )
        return None

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        return [_way(cls.param)] if cls.is_exact else []

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if getattr(estimator, "oob_score", False) and has_categories(estimator):
            raise NotNested("with categorical_features, oob_score needs a fit of its own")

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Values:
        if (known := cls.known_range(estimator, param)) is not None:
            return known
        return cls.whole_range(_subtrees(cls._grown(estimator, rows)), rows)

    @classmethod
    def default_path(
        cls,
        estimator: Estimator,
        param: str,
        rows: Rows,
        share: str,
        monitor: EarlyStoppingMonitor | None,
    ) -> TreePath:
        if (reason := cls.why_not_cut(estimator, share)) is not None:
            raise NotNested(reason)
        largest = cls._grown(estimator, rows)
        trees = _subtrees(largest)
        values = cls.known_range(estimator, param) or cls.whole_range(trees, rows)
        table = _LimitTable(estimator, [{param: value} for value in values], rows, share)
        path = table.path(largest, np.arange(len(values)), trees)
        path.delta_sharing = cls.delta_sharing
        return path

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        return _LimitTable(estimator, each_candidate(columns), rows, share).fits()

    @classmethod
    def _grown(cls, estimator: Estimator, rows: Rows) -> Estimator:
        return _fit(estimator, rows, {cls.param: cls.loosest})


class ForestSize(Cut):
    estimators = FORESTS
    param = "n_estimators"

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        return value if is_size(value) else np.nan

    @classmethod
    def why_not_cut(cls, estimator: Estimator, share: str) -> None:
        return None

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> range:
        return range(1, check_count(param, estimator.n_estimators) + 1)

    @classmethod
    def _grown(cls, estimator: Estimator, rows: Rows) -> Estimator:
        return _fit(estimator, rows, {})

    @classmethod
    def stand_in(cls, estimator: Estimator) -> StandIn:
        if not is_size(estimator.n_estimators, _STAND_IN_TREES + 1):
            return NO_STAND_IN
        # So few trees would leave some rows without an out-of-bag score, and warn of it.
        settings = {cls.param: _STAND_IN_TREES, "oob_score": False}
        return StandIn(settings, estimator.n_estimators / _STAND_IN_TREES)


class LeafCount(Cut):
    """A tree grown best first numbers its nodes as it goes: k leaves are nodes 0 to 2k - 2."""

    param = "max_leaf_nodes"

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        if value is None:
            return np.inf
        is_valid = is_size(value, 2) and (value <= _SURELY_FITS or value <= len(rows))
        return value if is_valid else np.nan

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        return tree.right // 2 + 1  # the leaves that the tree has once this split is made

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        most = max(2, *(len(tree.inner) + 1 for tree in trees))
        if len(trees) > 1 and most > _DEFAULT_VALUES + 1:
            return np.unique(np.geomspace(2, most, _DEFAULT_VALUES).round().astype(int)).tolist()
        return range(2, most + 1)

    @classmethod
    def _grown(cls, estimator: Estimator, rows: Rows) -> Estimator:
        return _fit(estimator, rows, {cls.param: max(len(rows), 2)})  # None grows depth first


class Pruning(Cut):
    """Cost-complexity pruning removes a split once alpha reaches the split's breakpoint."""

    param = "ccp_alpha"
    loosest = 0.0
    larger_is_simpler = True
    delta_sharing = "equal"  # a pruned tree's class is the same for any alpha

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        if not is_penalty(value):
            return np.nan
        return -float(value) if value > 0 else np.inf  # zero keeps even splits of no gain

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        return np.nextafter(-subtrees.breakpoints(tree, -limits[limits < 0]), np.inf)

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        return subtrees.default_alphas(trees, _DEFAULT_VALUES if len(trees) > 1 else None)

    @classmethod
    def why_not_cut(cls, estimator: Estimator, share: str) -> None:
        return None


class Depth(Cut):
    """The top levels of a deep tree. This cut and the next two can be made together.

    A fit that stops sooner spends no random numbers on the lower nodes. So it draws other columns
    for its later nodes, and breaks ties in another way: a cut has its distribution, not its draws.
    """

    param = "max_depth"
    loosest = None
    is_exact = False

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        if value is None:
            return np.inf
        return value if is_size(value) else np.nan

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        return tree.depths[tree.left]

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        return range(1, max(1, *(tree.tree.max_depth for tree in trees)) + 1)

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        if share == "exact":  # a fit serves the depths that it stayed below
            return [Sharing(_way(cls.param).params, (ForestSize.param,), True)]
        return [_way(cls.param, SplitSize.param, ImpurityDecrease.param)._replace(is_exact=False)]


class SplitSize(Cut):
    param = "min_samples_split"
    loosest = 2
    is_exact = False
    larger_is_simpler = True
    delta_sharing = "equal"

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        if is_fraction(value):
            return -max(math.ceil(value * len(rows)), 2)
        return -int(value) if is_size(value, 2) else np.nan

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        return -tree.tree.n_node_samples[tree.inner]

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        most = max(2, *(tree.tree.n_node_samples[0] for tree in trees))
        return (thinned(most - 1, _DEFAULT_VALUES) + 2).tolist()


class ImpurityDecrease(Cut):
    param = "min_impurity_decrease"
    loosest = 0.0
    is_exact = False
    larger_is_simpler = True
    delta_sharing = "equal"

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        return -float(value) if is_penalty(value) else np.nan

    @staticmethod
    def keys(tree: Subtrees, limits: Floats) -> Array:
        return tree.inherited(-_decreases(tree) - np.finfo(np.float64).eps)

    @staticmethod
    def whole_range(trees: list[Subtrees], rows: Rows) -> Values:
        decreases = np.concatenate([_decreases(tree) for tree in trees])
        if not (largest := decreases.max(initial=0)):
            return [0.0]
        least = decreases[decreases > 1e-9 * largest].min()
        return [0.0, *spread_between(least, 2 * largest, _DEFAULT_VALUES - 1)]

    @classmethod
    def why_not_cut(cls, estimator: Estimator, share: str) -> str | None:
        if is_one_of(estimator.criterion, "friedman_mse"):
            return "criterion='friedman_mse' measures a split by more than its impurities"
        return super().why_not_cut(estimator, share)


class _ColumnCount(Cut):
    """`max_features` cuts nothing, but "sqrt", "log2" and a number may name the same count."""

    param = "max_features"

    @staticmethod
    def limit(value: Any, rows: Rows) -> float:
        n_columns = np.shape(rows.X[:1] if isinstance(rows.X, list) else rows.X)[-1]
        if value is None or is_fraction(value):
            return max(int((value or 1) * n_columns), 1)
        if is_one_of(value, "sqrt", "log2"):
            return max(int(getattr(np, value)(max(n_columns, 1))), 1)
        return value if is_size(value) and value <= n_columns else np.nan

    @classmethod
    def why_not_cut(cls, estimator: Estimator, share: str) -> str:
        return "max_features changes the splits"


_CUTS = (ForestSize, LeafCount, Pruning, Depth, SplitSize, ImpurityDecrease, _ColumnCount)


class _LimitTable:
    """Candidates, with a column of limits for each parameter in which they differ."""

    def __init__(
        self, estimator: Estimator, candidates: list[Settings], rows: Rows, share: str
    ) -> None:
        self.estimator, self.candidates, self.rows = estimator, candidates, rows
        self.limits: dict[type[Cut], Floats] = {
            cut: np.array([cut.limit(each[cut.param], rows) for each in candidates], dtype=float)
            for cut in _CUTS
            if cut.param in candidates[0]
        }
        # What a fit must have in common with every candidate that it serves, and why.
        self.fixed = {
            cut: reason for cut in self.limits if (reason := cut.why_not_cut(estimator, share))
        }
        self.must_match = {cut: self.limits[cut] for cut in self.fixed}
        if LeafCount in self.limits and LeafCount not in self.fixed:
            # Any number of leaves grows a tree best first, and None grows it depth first.
            self.must_match[LeafCount] = np.isinf(self.limits[LeafCount])
        # Pruned trees do not show how deep they grew.
        self.sees_depth = Depth in self.fixed and not LeafCount.why_not_cut(estimator, share)
        self.deepest = -1  # the greatest depth that a fit has reached so far

    def fits(self) -> Iterator[PlannedFit]:
        """Fit the largest candidate that is waiting, serve all that it holds, and go on."""
        is_invalid = np.isnan([*self.limits.values()]).any(axis=0)
        waiting, alone = np.flatnonzero(~is_invalid), []
        while len(waiting):
            together = self._next_together(waiting)
            if self._is_alone(together) and not self._may_serve_other_depths(together, waiting):
                alone.append(together[0])  # the search can run it beside others
                done = together
            else:
                fit = self._shared_fit(together, waiting)
                done = fit.positions
                yield fit
            waiting = np.setdiff1d(waiting, done, assume_unique=True)
        if alone:
            yield PlannedFit.separate(alone, self._why_alone())
        if (invalid := np.flatnonzero(is_invalid)).size:
            bad = self.candidates[invalid[0]]
            cut = next(cut for cut, limits in self.limits.items() if np.isnan(limits[invalid[0]]))
            yield PlannedFit.separate(invalid, f"one fit cannot serve {cut.param}={bad[cut.param]}")

    def _may_serve_other_depths(self, together: Ints, waiting: Ints) -> bool:
        """A fit that stays below its cap serves other caps too. It may, if no fit got that deep."""
        if not self.sees_depth or len(waiting) == 1:
            return False
        return bool(self.limits[Depth][together[0]] > self.deepest)

    def _shared_fit(self, together: Ints, waiting: Ints) -> PlannedFit:
        """Fit for the candidates that go `together`, and serve all those that the fit holds."""
        largest = attempt(partial(self._fit, together))
        if isinstance(largest, Failure):
            return PlannedFit.separate(together, largest)
        depths = np.maximum.accumulate([tree.tree_.max_depth for tree in trees_of(largest)])
        self.deepest = max(self.deepest, depths[-1])
        served = self._served(largest, depths, waiting)
        reason = self._why_alone() if self._is_alone(served) else None
        return PlannedFit.on(self.path(largest, served), served)._replace(why_separate=reason)

    def path(
        self, largest: Estimator, served: Ints, trees: list[Subtrees] | None = None
    ) -> TreePath:
        """The path of the `served` candidates, in their order."""
        columns = {}  # the limits that cut something off the fitted trees
        for cut, column in self.limits.items():
            limits, fitted = column[served], self._fitted(cut, largest)
            if cut not in (ForestSize, *self.fixed) and (limits < fitted).any():
                columns[cut] = np.where(limits < fitted, limits, np.inf)
        needs_nodes = columns or isinstance(largest, TREES)
        trees = (trees or _subtrees(largest)) if needs_nodes else []
        for tree in trees:
            keys = [cut.keys(tree, limits) for cut, limits in columns.items()]
            tree.keys = np.array(keys, dtype=float).reshape(len(keys), len(tree.inner))
        sizes = self._sizes(served, len(trees_of(largest)))
        candidates = [self.candidates[position] for position in served]
        table = np.array([*columns.values()]).reshape(len(columns), len(served)).T
        return TreePath(self.estimator, self.rows, largest, trees, candidates, sizes, table)

    def _next_together(self, waiting: Ints) -> Ints:
        """Candidates for one fit: those that can share with the largest, deepest forest."""
        sizes, depths = self._sizes(waiting, 1), self._levels(waiting)
        caps = self.limits[Depth][waiting] if Depth in self.limits else depths
        leader = waiting[np.lexsort((caps, sizes))[-1]]
        is_alike = np.ones(len(waiting), dtype=bool)
        for column in self.must_match.values():
            is_alike &= column[waiting] == column[leader]
        together, sizes, depths = waiting[is_alike], sizes[is_alike], depths[is_alike]
        # Many stumps and a few deep trees cost less apart than many deep trees do.
        apart = sum(size * depths[sizes == size].max() for size in np.unique(sizes))
        return together if sizes.max() * depths.max() <= apart else together[sizes == sizes.max()]

    def _levels(self, positions: Ints) -> Floats:
        """Roughly what one tree of each candidate costs: its levels, and two more to set it up."""
        levels = np.full(len(positions), np.log2(max(len(self.rows), 2)))
        if Depth in self.limits:
            levels = np.minimum(levels, self.limits[Depth][positions])
        if LeafCount in self.limits:
            levels = np.minimum(levels, np.log2(self.limits[LeafCount][positions]))
        return levels + 2

    def _fit(self, together: Ints) -> Estimator:
        """One fit, with the loosest value that any of the candidates has for each parameter."""
        settings = {
            cut.param: self.candidates[together[limits[together].argmax()]][cut.param]
            for cut, limits in self.limits.items()
        }
        if Pruning in self.limits and len(set(self.limits[Pruning][together])) > 1:
            settings[Pruning.param] = Pruning.loosest  # breakpoints are those of the whole tree
        return _fit(self.estimator, self.rows, settings)

    def _served(self, largest: Estimator, depths: Ints, waiting: Ints) -> Ints:
        """Those of `waiting` that a fit holds, in a good order for a path.

        `depths[i]` is the depth that the first i + 1 trees reached.
        """
        holds = np.ones(len(waiting), dtype=bool)
        for cut, column in self.limits.items():
            limits, fitted = column[waiting], self._fitted(cut, largest)
            if cut is Depth and self.sees_depth:  # a cap that no tree reached has changed nothing
                reached = depths[np.minimum(self._sizes(waiting, len(depths)), len(depths)) - 1]
                holds &= (limits == fitted) | (reached < np.minimum(limits, fitted))
            elif cut in self.fixed or (cut is LeafCount and fitted == np.inf):
                holds &= limits == fitted
            else:
                holds &= limits <= fitted
        served = waiting[holds]
        return served[np.lexsort([column[served] for column in self.limits.values()])]

    def _fitted(self, cut: type[Cut], largest: Estimator) -> float:
        """The limit that the fit itself had."""
        return cut.limit(getattr(largest, cut.param), self.rows)

    def _sizes(self, positions: Ints, otherwise: int) -> Ints:
        """The number of trees of each candidate, if they differ in that."""
        if ForestSize in self.limits:
            return self.limits[ForestSize][positions].astype(np.int64)
        return np.full(len(positions), otherwise)

    def _is_alone(self, together: Ints) -> bool:
        return len(together) == 1 and len(self.candidates) > 1

    def _why_alone(self) -> str:
        if LeafCount in self.limits and LeafCount not in self.fixed:
            return "max_leaf_nodes=None grows a tree in another order than a number does"
        return next(iter(self.fixed.values()), "one fit for all sizes and depths costs more")


def _way(*params: str) -> Sharing:
    """One fit for these parameters and for a forest's size, at each count of columns."""
    one_fit = tuple(dict.fromkeys((*params, ForestSize.param)))
    return Sharing((*one_fit, _ColumnCount.param), one_fit, True)


def _fit(estimator: Estimator, rows: Rows, settings: Settings) -> Estimator:
    """A fit without the out-of-bag score, which only a model that is asked for needs."""
    if getattr(estimator, "oob_score", False) is True and estimator.bootstrap is True:
        settings = settings | {"oob_score": False}
    return fit_with_idle_workers(configured(estimator, settings), rows)


def _subtrees(model: Estimator) -> list[Subtrees]:
    return [Subtrees(tree) for tree in trees_of(model)]


def _decreases(tree: Subtrees) -> Floats:
    """What each split takes off the impurity, rounded as `fit` rounds it."""
    weights, impurities = tree.tree.weighted_n_node_samples, tree.tree.impurity
    whole = weights[tree.inner]
    right, left = (weights[side] / whole * impurities[side] for side in (tree.right, tree.left))
    return whole / weights[0] * (impurities[tree.inner] - right - left)
