"""What the paths of trees and of forests share: each member is a subtree of the largest."""

from abc import abstractmethod
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from sklearn.utils import check_array, indexable

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import take_rows
from skcv_theory.paths.family import FamilyPath
from skcv_theory.paths.subtrees import Subtrees
from skcv_theory.protocols import Responses, RowLoss

TREES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
DEFAULT_FOREST_VALUES = 50  # each costs a pass over all the trees
_ROWS_TO_CHECK = 256


class SubtreePath(FamilyPath):
    """A tree, or each tree of a forest, keeps the splits whose keys are at most a limit."""

    estimators = TREES + FORESTS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.limits = self.limits_of(np.asarray(self.values, dtype=np.float64))
        for number, tree in enumerate(self.trees):
            tree.keys = self.keys_of(number)
        # The out-of-bag attributes are those of the whole trees.
        self.refits = bool(getattr(self.largest, "oob_score", False))

    @abstractmethod
    def keys_of(self, number: int) -> Array:
        """A key for each inner node of `trees[number]`, never below its parent's."""

    def limits_of(self, values: Floats) -> Floats:
        return values

    def renumbers(self, index: int) -> bool:
        """Whether a separate fit puts the nodes in depth-first order, which they are not in."""
        return False

    @property
    def is_forest(self) -> bool:
        return isinstance(self.largest, FORESTS)

    @cached_property
    def trees(self) -> list[Subtrees]:
        return [Subtrees(tree) for tree in trees_of(self.largest)]

    @cached_property
    def fitted_sizes(self) -> list[int] | None:  # type: ignore[override]
        if self.is_forest:
            return None
        (tree,) = self.trees
        return tree.totals(np.ones(len(tree.parents)), self.limits).astype(int).tolist()

    @cached_property
    def training_errors(self) -> Floats | None:  # type: ignore[override]
        if self.is_forest or not _nodes_hold_training_errors(self.largest, self.rows.X):
            return None
        nodes = self.largest.tree_
        weights = nodes.weighted_n_node_samples
        errors = self.trees[0].totals(weights * (1 - nodes.value[:, 0].max(axis=1)), self.limits)
        return np.maximum(errors, 0) / weights[0]

    def model(self, index: int) -> Estimator:
        if self.refits and any((tree.keys > self.limits[index]).any() for tree in self.trees):
            return self.refitted(index)
        model = attempt(lambda: self._checked_cut(index))
        return self.refitted(index) if model is None or isinstance(model, Failure) else model

    def on(self, X: Table) -> Responses:
        return _ForestResponses(self, X) if self.is_forest else _TreeResponses(self, X)

    def _checked_cut(self, index: int) -> Estimator | None:
        """The member cut out of the largest, if it says what the path says of training rows."""
        cut = [t.cut(self.limits[index], depth_first=self.renumbers(index)) for t in self.trees]
        for tree in cut:
            setattr(tree, self.param, self.values[index])
        model = asked = cut[0]
        if self.is_forest:
            model = self.relabelled(index)
            model.estimators_ = cut
            asked = copy(model)
            asked.n_jobs, asked.verbose = 1, 0  # threads add up the trees in any order
        method, path = (
            "predict_proba" if is_classifier(model) else "predict",
            self._on_training_rows,
        )
        return (
            model
            if np.array_equal(getattr(asked, method)(path.X), path.get(index, method))
            else None
        )

    @cached_property
    def _on_training_rows(self) -> Responses:
        step = -(-len(self.rows) // _ROWS_TO_CHECK)
        return self.on(take_rows(indexable(self.rows.X)[0], np.arange(0, len(self.rows), step)))


def trees_of(model: Estimator) -> list[Estimator]:
    return model.estimators_ if isinstance(model, FORESTS) else [model]


class _ForestResponses(Responses):
    path: SubtreePath

    @cached_property
    def leaves(self) -> Ints:
        """One row a tree."""
        return np.atleast_2d(self.path.largest.apply(self.X).T)

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in ("predict", "predict_proba"):
            return super().get(index, method)
        total: Any = 0.0
        for tree, leaves in zip(self.path.trees, self.leaves, strict=True):
            nodes = tree.leaf_above(self.path.limits[index]).take(leaves)
            total += tree.values.take(nodes, axis=0)  # in `predict`'s order, for its ties
        means = total / len(self.leaves)
        return _predictions(self.path.largest, means) if method == "predict" else means


class _TreeResponses(_ForestResponses):
    def total_loss(self, loss: RowLoss) -> Floats:
        (tree,), (nodes,) = self.path.trees, self.leaves
        predictions = _predictions(self.path.largest, tree.values)
        rows, node_losses = np.arange(len(nodes)), np.zeros(len(tree.parents))
        while len(rows):  # every row climbs from its leaf to the root
            np.add.at(node_losses, nodes, loss(predictions[nodes], rows))
            below_root = nodes > 0
            rows, nodes = rows[below_root], tree.parents[nodes[below_root]]
        return tree.totals(node_losses, self.path.limits)


def _predictions(model: Estimator, values: Floats) -> Array:
    return model.classes_[values.argmax(axis=1)] if is_classifier(model) else values[:, 0]


def _nodes_hold_training_errors(tree: Estimator, X: Table) -> bool:
    if not is_classifier(tree) or tree.class_weight or tree.monotonic_cst is not None:
        return False
    if getattr(tree, "categorical_features", None) is not None:  # X may then hold text
        return False
    # A row with NaN can be counted in one node and then predicted by another.
    return not np.isnan(check_array(X, accept_sparse="csr", ensure_all_finite=False).min())
