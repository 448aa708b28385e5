"""The trees or forests that one fit holds: the first members, each cut back to some limits."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array, indexable
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.jit import kernel
from skcv_theory._utils.rows import Rows, n_rows_of, take_rows
from skcv_theory.paths.families.subtrees import Subtrees
from skcv_theory.paths.family import EnsemblePath, Settings, relabelled, values_of
from skcv_theory.protocols import Responses, RowLoss

_ROWS_TO_CHECK = 256
_MOST_RESPONSES = 2**20  # numbers that are held at a time, for a block of entries
_SMALLEST_BLOCK = 8


class TreePath(EnsemblePath):
    """Entry i is `candidates[i]`: the first `sizes[i]` of the `trees`, cut at `limits[i]`.

    `limits` has a column for each row of the trees' keys, and none if nothing is cut. Entries
    with equal limits should stand together, in rising size.
    """

    def __init__(
        self,
        estimator: Estimator,
        rows: Rows,
        largest: Estimator,
        trees: list[Subtrees],
        candidates: list[Settings],
        sizes: Ints,
        limits: Floats,
    ) -> None:
        self.estimator, self.rows, self.largest, self.trees = estimator, rows, largest, trees
        self.candidates, self.sizes, self.limits = candidates, sizes, limits
        self.values = values_of(candidates)
        self.is_forest = hasattr(largest, "estimators_")

    @property
    def n_members(self) -> Ints:
        return self.sizes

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
        if self.limits.shape[1] == 0:
            model = self._assembled(index, trees_of(self.largest))
        else:
            model = attempt(partial(self._checked_cut, index))
        if model is None or isinstance(model, Failure):
            self.n_fits += 1
            return self.rows.fit(self.estimator, **self.candidates[index])
        if getattr(self.estimator, "oob_score", False):
            self._score_out_of_bag(model)
        return model

    def on(self, X: Table) -> Responses:
        return _TreeResponses(self, X)

    def _assembled(self, index: int, trees: list[Estimator]) -> Estimator:
        settings = self.candidates[index]
        of_trees = {name: value for name, value in settings.items() if name != "n_estimators"}
        members = [relabelled(tree, of_trees) for tree in trees[: self.sizes[index]]]
        if not self.is_forest:
            return members[0]
        return relabelled(self.largest, settings | {"estimators_": members})

    def _checked_cut(self, index: int) -> Estimator | None:
        """The entry cut through the pickled state, if it answers on some rows as the path does."""
        # Pruning numbers the nodes depth first, though a limit on the leaves grew them otherwise.
        is_pruned = self.candidates[index].get("ccp_alpha", 0) > 0
        renumbers = is_pruned and self.largest.max_leaf_nodes is not None
        trees, limits = self.trees[: self.sizes[index]], self.limits[index]
        model = self._assembled(index, [tree.cut(limits, depth_first=renumbers) for tree in trees])
        asked = relabelled(model, {"n_jobs": 1, "verbose": 0})  # threads add up in any order
        method = "predict_proba" if is_classifier(model) else "predict"
        path = self._on_training_rows
        is_right = np.array_equal(getattr(asked, method)(path.X), path.get(index, method))
        return model if is_right else None

    @cached_property
    def _on_training_rows(self) -> Responses:
        step = math.ceil(len(self.rows) / _ROWS_TO_CHECK)
        return self.on(take_rows(indexable(self.rows.X)[0], np.arange(0, len(self.rows), step)))

    def _score_out_of_bag(self, forest: Estimator) -> None:
        """A warm start that adds no tree sets the out-of-bag attributes, if they are absent."""
        forest.__dict__.pop("oob_score_", None)
        forest.set_params(warm_start=True, oob_score=self.estimator.oob_score)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*warm.start", UserWarning)
            self.rows.fit_in_place(forest)
        forest.set_params(warm_start=self.estimator.warm_start)


def trees_of(model: Estimator) -> list[Estimator]:
    return getattr(model, "estimators_", [model])


def has_categories(model: Estimator) -> bool:
    """Whether it splits by categories, as it can from scikit-learn 1.10. X may then hold text."""
    return getattr(model, "categorical_features", None) is not None


class _TreeResponses(Responses):
    """One walk of each row through each tree serves a whole block of entries."""

    path: TreePath

    def __init__(self, path: TreePath, X: Table) -> None:
        super().__init__(path, X)
        self.trees = trees_of(path.largest)
        self.classes = getattr(path.largest, "classes_", None)
        self.shape = n_rows_of(X), self.trees[0].tree_.value.shape[-1]
        self.block_size = max(_MOST_RESPONSES // max(np.prod(self.shape), 1), _SMALLEST_BLOCK)
        self._means: dict[int, Floats] = {}
        # The sums over the first trees under each row of limits, with which a later block goes on.
        self._limits, self._sums, self._n_added = np.empty(0), np.empty(0), 0

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in ("predict", "predict_proba"):
            return super().get(index, method)
        if index not in self._means:
            self._means.clear()
            self._means = dict(self._block(index))
        means = self._means[index]
        return self._predictions(means) if method == "predict" else means

    def total_loss(self, loss: RowLoss) -> Floats:
        if self.path.is_forest or len(self.path.values) <= self.trees[0].tree_.max_depth:
            return super().total_loss(loss)
        (tree,), nodes = self.path.trees, self._leaves(0)
        predictions = self._predictions(tree.tree.value[:, 0])
        rows, node_losses = np.arange(len(nodes)), np.zeros(len(tree.parents))
        while len(rows):  # every row climbs from its leaf to the root
            np.add.at(node_losses, nodes, loss(predictions[nodes], rows))
            below_root = nodes > 0
            rows, nodes = rows[below_root], tree.parents[nodes[below_root]]
        return tree.totals(node_losses, self.path.limits)

    def _predictions(self, means: Floats) -> Array:
        return means[:, 0] if self.classes is None else self.classes[means.argmax(axis=1)]

    @cached_property
    def _leaves(self) -> Callable[[int], Ints]:
        """Gives the rows' leaves in one tree. A forest's own `apply` is slow for each tree."""
        largest = self.path.largest
        if has_categories(largest) or not self.path.is_forest:
            by_tree = np.atleast_2d(largest.apply(self.X).T).copy()
            return lambda number: by_tree[number]
        options = {"dtype": np.float32, "accept_sparse": "csr", "ensure_all_finite": False}
        X = validate_data(largest, self.X, reset=False, **options)
        self.trees[0].apply(X)  # it refuses the values that the forest would refuse
        return lambda number: self.trees[number].tree_.apply(X)

    def _block(self, start: int) -> Iterator[tuple[int, Floats]]:
        """The mean responses of the entries from `start` on, added in the order of `predict`."""
        block = slice(start, start + self.block_size)
        sizes, limits = self.path.sizes[block], self.path.limits[block]
        is_new = np.append(True, (limits[1:] != limits[:-1]).any(axis=1))
        limits, slots = limits[is_new], is_new.cumsum() - 1  # entries of equal limits have one sum
        if sizes.min() < self._n_added or not np.array_equal(limits, self._limits):
            self._limits, self._n_added = limits, 0
            self._sums = np.zeros((len(limits), *self.shape))
        add = self._adder(limits)
        for entry in np.argsort(sizes, kind="stable").tolist():
            for number in range(self._n_added, sizes[entry]):
                add(number)
                self._n_added = number + 1
            yield start + entry, self._sums[slots[entry]] / sizes[entry]

    def _adder(self, limits: Floats) -> Callable[[int], None]:
        """A function that adds one tree's responses to the sums."""
        steps = np.sort(limits.T, axis=1).copy()
        places = np.array([np.searchsorted(*pair) for pair in zip(steps, limits.T, strict=True)])

        def add(number: int) -> None:
            values, leaves = self.trees[number].tree_.value[:, 0], self._leaves(number)
            if limits.shape[1] == 0:
                self._sums += values.take(leaves, axis=0)
            else:
                tree = self.path.trees[number]
                splits = tree.parents, tree.inner, tree.keys
                _add_cuts(self._sums, np.ascontiguousarray(values), leaves, *splits, steps, places)

        return add


@kernel
def _add_cuts(
    sums: Floats,
    values: Floats,
    leaves: Ints,
    parents: Ints,
    inner: Ints,
    keys: Floats,
    steps: Floats,
    places: Ints,
) -> None:
    """Add to `sums[cut, row]` the values of the node at which the row stops under that cut.

    `steps[k]` are the rising limits on key k, and `places[k, cut]` is a cut's place among them.
    """
    n_keys, n_cuts = steps.shape
    first_kept = np.zeros((n_keys, len(parents)), dtype=np.int64)  # the least step to keep a split
    for k in range(n_keys):
        for split, node in enumerate(inner):
            low, high = 0, n_cuts
            while low < high:
                middle = (low + high) // 2
                is_cut = steps[k, middle] < keys[k, split]
                low, high = (middle + 1, high) if is_cut else (low, middle)
            first_kept[k, node] = low

    stops = np.empty((n_keys, n_cuts), dtype=np.int64)
    for row, leaf in enumerate(leaves):
        for k in range(n_keys):
            node = leaf
            for step in range(n_cuts - 1, -1, -1):  # the tighter the limit, the higher it climbs
                while node > 0 and first_kept[k, parents[node]] > step:
                    node = parents[node]
                stops[k, step] = node
        for cut in range(n_cuts):
            node = leaf
            for k in range(n_keys):  # a node's number is above its parent's
                node = min(node, stops[k, places[k, cut]])
            for column in range(values.shape[1]):
                sums[cut, row, column] += values[node, column]


def _nodes_hold_training_errors(tree: Estimator, X: Table) -> bool:
    if not is_classifier(tree) or tree.class_weight or tree.monotonic_cst is not None:
        return False
    if has_categories(tree):
        return False
    # A row with NaN can be counted in one node and then predicted by another.
    numbers = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    return not np.isnan(numbers.min())
