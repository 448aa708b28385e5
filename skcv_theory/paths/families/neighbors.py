"""Nearest neighbours by their number, from one query.

A row whose response depends on how a tie at the k-th neighbour is broken is put to the model.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.neighbors import VALID_METRICS, KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils import indexable

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, n_rows_of, take_rows
from skcv_theory.paths.family import (
    Columns,
    Family,
    FamilyPath,
    PlannedFit,
    Sharing,
    StagedResponses,
    each_candidate,
    is_sparse,
    relabelled,
    setting,
)
from skcv_theory.paths.values import is_one_of, is_size
from skcv_theory.protocols import ComplexityPath, NotNested, Responses

_NEAR = 1e-9  # relatively: rounding may put distances this close in either order
_DEFAULT_LARGEST = 50
_MOST_COLUMNS_FOR_A_TREE = 15  # above it, algorithm="auto" always searches by brute force
_MOST_CHUNKS_IN_A_SMALL_BATCH = 8
_SPARE_NEIGHBORS = 2  # one shows whether the last is tied, and another that it is just a pair
_WIDENING = 4
_WEIGHTINGS = ("uniform", "distance")
_BLOCK = 16  # rows
_CLOSE_VOTE = 1e-9


class Neighbors(NamedTuple):
    """Distances and targets, with one row a neighbour, nearest first, and one column a query."""

    distances: Floats
    targets: Array
    is_everyone: bool  # whether they are all the training rows

    def weights(self, kind: str | None) -> Floats:
        if kind != "distance":
            return np.broadcast_to(1.0, self.distances.shape)
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1 / self.distances
        return np.where(np.isinf(weights[0]), np.isinf(weights), weights)  # exact matches take all

    def ties(self) -> Array:
        """Whether each neighbour but the last is tied with the next."""
        with np.errstate(invalid="ignore"):
            return ~(self.distances[:-1] < self.distances[1:] * (1 - _NEAR))

    def undecided(
        self, sizes: Sequence[int] | Array, weighting: str | None, n_classes: int | None
    ) -> tuple[Array, Array]:
        """Whether a tie can change the response: with `n_classes`, only the elected class.

        The first result has a row for each size and a column for each query. The second says for
        which queries more neighbours may settle it, since the tie reaches the last known one.
        """
        width, n_queries = self.distances.shape
        undecided = np.zeros((len(sizes), n_queries), dtype=bool)
        goes_on = np.zeros(n_queries, dtype=bool)
        ties = self.ties()
        queries = np.flatnonzero(ties.any(axis=0))
        ties, targets = ties[:, queries], self.targets[:, queries]
        votes = self.weights(weighting)[:, queries]

        # A run is a stretch of tied neighbours. Their order is harmless if all have one target.
        starts = np.vstack([width * np.arange(len(queries)), ~ties])
        runs = starts.cumsum(axis=0)
        is_open = (runs == runs[-1]) & (not self.is_everyone)
        is_mixed = np.zeros(width * len(queries), dtype=bool)
        is_mixed[runs[1:][ties & (targets[1:] != targets[:-1])]] = True
        matters = ties & ((is_mixed[runs] | is_open) & (votes != 0))[:-1]

        for index, k in enumerate(sizes):
            if k == width or not (tied := np.flatnonzero(matters[k - 1])).size:
                continue
            if n_classes is not None:
                in_run = runs[:, tied] == runs[k - 1, tied]
                ballot = targets[:, tied], votes[:k, tied], in_run, is_open[k - 1, tied]
                tied = tied[~_has_sure_winner(*ballot, n_classes)]
            undecided[index, queries[tied]] = True
            goes_on[queries[tied]] |= is_open[k - 1, tied]
        return undecided, goes_on


def _has_sure_winner(
    targets: Array, votes: Floats, in_run: Array, is_open: Array, n_classes: int
) -> Array:
    """Whether one class wins whichever members of the tied run take the last seats."""
    k, n_rows = votes.shape
    bins, size = targets * n_rows + np.arange(n_rows), n_classes * n_rows
    sure_votes = votes * ~in_run[:k]
    nearer = np.bincount(bins[:k].ravel(), sure_votes.ravel(), size).reshape(-1, n_rows)
    members = np.bincount(bins[in_run], minlength=size).reshape(-1, n_rows)
    seats = in_run[:k].sum(axis=0)
    most_seats = np.where(is_open, seats, np.minimum(members, seats))
    fewest_seats = np.maximum(seats - (most_seats.sum(axis=0) - most_seats), 0)
    least = (nearer + votes[-1] * fewest_seats).max(axis=0)
    return (nearer + votes[-1] * most_seats >= least * (1 - 1e-6)).sum(axis=0) == 1


class NeighborsPath(FamilyPath):
    estimators = (KNeighborsClassifier, KNeighborsRegressor)
    param = "n_neighbors"
    larger_is_simpler = True

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if callable(estimator.weights):
            raise NotNested("a callable `weights` may depend on the number of neighbours")
        if estimator.metric == "precomputed" and is_sparse(rows.X):
            raise NotNested("a sparse graph of neighbours may not show ties")
        extras = estimator.metric_params
        if estimator.p is not None and isinstance(extras, dict) and "p" in extras:
            raise NotNested(
                "p is given twice, and `predict` and `kneighbors` may each take another"
            )

    @classmethod
    def values_by_fit(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        sizes = [k for k in super().values_by_fit(estimator, rows, values)[0] if k <= len(rows)]
        if estimator.algorithm != "auto" or not _may_use_a_tree(estimator, rows.X):
            return [sizes]
        half = len(rows) // 2  # from here on, algorithm="auto" searches by brute force
        return [[k for k in sizes if k < half], [k for k in sizes if k >= half]]

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> range:
        # A quarter of the rows stays below half of any fold's training rows.
        most = min(max(_DEFAULT_LARGEST, estimator.n_neighbors or 0), len(rows) // 4 - 1)
        return range(1, max(most, 1) + 1)

    def on(self, X: Table) -> Responses:
        return _NeighborsResponses(self, X)

    @cached_property
    def targets(self) -> Array:
        """The training rows' numbers, or the positions of their classes."""
        y, classes = np.asarray(self.rows.y).ravel(), getattr(self.largest, "classes_", None)
        return y if classes is None else np.searchsorted(classes, y)

    @cached_property
    def uses_a_tree(self) -> bool:
        """A tree answers each row alone. Brute force may round and break ties by the batch."""
        model = self.largest
        if model.algorithm == "auto" and (
            model.n_neighbors >= len(self.rows) // 2
            or model.effective_metric_ not in VALID_METRICS["ball_tree"]
            or model.effective_metric_params_.get("p", 1) < 1
        ):
            return False
        return _may_use_a_tree(model, self.rows.X)


class Weightings(Family):
    """Uniform weights and weights by distance count the same neighbours."""

    estimators = NeighborsPath.estimators
    param = "weights"
    has_default_range = False
    check = NeighborsPath.check

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        return [Sharing(("n_neighbors", "weights"), ("n_neighbors", "weights"), True)]

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        candidates = each_candidate(columns)
        valid = {
            position: size
            for position, candidate in enumerate(candidates)
            if is_size(size := setting(estimator, candidate, "n_neighbors"))
            and is_one_of(candidate["weights"], *_WEIGHTINGS)
        }
        left = set(range(len(candidates)))
        sizes_by_fit = NeighborsPath.values_by_fit(estimator, rows, sorted({*valid.values()}))
        for sizes in filter(None, sizes_by_fit):
            served = [position for position, size in valid.items() if size in sizes]
            left -= set(served)
            path = attempt(partial(_BothWeightings, estimator, rows, sizes))
            if isinstance(path, Failure):
                yield PlannedFit.separate(served, path)
                continue
            values = [(valid[position], candidates[position]["weights"]) for position in served]
            entries = [path.values.index(value) for value in values]
            yield PlannedFit(np.array(served), path, np.array(entries))
        if left:
            yield PlannedFit.separate(sorted(left), f"one fit cannot serve {candidates[min(left)]}")


class _BothWeightings(ComplexityPath):
    """A path for each weighting, one after the other."""

    values: list[tuple[int, str]]

    def __init__(self, estimator: Estimator, rows: Rows, sizes: list[int]) -> None:
        uniform = NeighborsPath(
            relabelled(estimator, {"weights": "uniform"}), "n_neighbors", rows, sizes
        )
        by_distance = copy(uniform)
        by_distance.largest = relabelled(uniform.largest, {"weights": "distance"})
        self.paths, self.n_sizes = (uniform, by_distance), len(sizes)
        self.values = [(size, weighting) for weighting in _WEIGHTINGS for size in sizes]

    def model(self, index: int) -> Estimator:
        return self.paths[index // self.n_sizes].model(index % self.n_sizes)

    def on(self, X: Table) -> Responses:
        return _BothResponses(self, X)


class _BothResponses(Responses):
    path: _BothWeightings

    def __init__(self, path: _BothWeightings, X: Table) -> None:
        super().__init__(path, X)
        uniform = _NeighborsResponses(path.paths[0], X)
        self.parts = uniform, _NeighborsResponses(path.paths[1], X, uniform.known)

    def get(self, index: int, method: str = "predict") -> Array:
        part, entry = divmod(index, self.path.n_sizes)
        return self.parts[part].get(entry, method)


class _NeighborsResponses(StagedResponses):
    """Votes among the known neighbours. Where a tie could change them, the member is asked."""

    path: NeighborsPath
    methods = ("predict", "predict_proba")

    def __init__(self, path: NeighborsPath, X: Table, known: Neighbors | None = None) -> None:
        super().__init__(path, indexable(X)[0])
        self.classes = getattr(path.largest, "classes_", None)
        self.known = known or self._query(None, path.largest.n_neighbors + _SPARE_NEIGHBORS)
        self.weights = self.known.weights(path.largest.weights)
        # By method: which rows each member has to be asked about, and a batch that holds them all.
        self._plans: dict[str, tuple[Array, Ints | None]] = {}

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in self.methods:
            return super().get(index, method)
        if method not in self._plans:
            undecided = self._undecided(method)
            self._plans[method] = undecided, self._batch(np.flatnonzero(undecided.any(axis=0)))
        undecided, batch = self._plans[method]
        if not undecided[index].any():
            return self._vote(index, method)
        ask = getattr(self.path.model(index), method)
        if batch is None:
            return _as_numbers(ask(self.X)) if self.classes is None else ask(self.X)
        rows = np.flatnonzero(undecided[index]) if self.path.uses_a_tree else batch
        response = self._vote(index, method).copy()
        response[rows] = ask(take_rows(self.X, rows)).reshape(response[rows].shape)
        return response

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        # Plain votes are whole numbers, and these neighbours come from the very batch of `model`.
        if self.classes is not None and model.weights == "uniform" and method in self.methods:
            sizes, n_classes = [model.n_neighbors], self._n_to_elect_from(method)
            if not self.known.undecided(sizes, "uniform", n_classes)[0].any():
                return self._vote(index, method)
            if self.path.uses_a_tree:
                return self.get(index, method)
        return getattr(model, method)(self.X)

    def stages(self, method: str) -> Iterator[Array]:
        """Each class's votes, whatever the method."""
        rows = np.arange(self.weights.shape[1])
        votes = np.zeros((len(rows), len(self.path.largest.classes_)))
        for targets, weights in zip(self.known.targets, self.weights, strict=True):
            votes[rows, targets] += weights
            yield votes

    def _vote(self, index: int, method: str) -> Array:
        if self.classes is not None:
            votes = super().get(index, method)
            if method == "predict":
                return self.classes[votes.argmax(axis=1)]
            return votes / votes.sum(axis=1, keepdims=True)
        # A running sum would round in another way than `predict`, and part means that it ties.
        targets, weights = (
            np.ascontiguousarray(table[: self.path.values[index]].T)
            for table in (self.known.targets, self.weights)
        )
        if self.path.largest.weights != "distance":
            return _as_numbers(targets.mean(axis=1))
        return _as_numbers((targets * weights).sum(axis=1) / weights.sum(axis=1))

    def _undecided(self, method: str) -> Array:
        """For each member and each row, whether only the member itself knows the response."""
        sizes, weighting = self.path.values, self.path.largest.weights
        n_classes = self._n_to_elect_from(method)
        undecided, goes_on = self.known.undecided(sizes, weighting, n_classes)
        if (rows := self._in_blocks(np.flatnonzero(goes_on))).size:
            wide = self._query(rows, _WIDENING * len(self.known.distances))
            if self.path.uses_a_tree or self._agrees(wide, rows):
                undecided[:, rows] = wide.undecided(sizes, weighting, n_classes)[0]
        if n_classes is not None and weighting == "distance":
            indices = {k: index for index, k in enumerate(sizes)}
            for k, votes in enumerate(self.stages(method), start=1):
                if k in indices:  # the order of a sum decides between nearly equal votes
                    leading = votes >= votes.max(axis=1, keepdims=True) * (1 - _CLOSE_VOTE)
                    undecided[indices[k]] |= leading.sum(axis=1) != 1
        return undecided

    def _n_to_elect_from(self, method: str) -> int | None:
        """The number of classes if only the winning one matters, and otherwise None."""
        return len(self.classes) if method == "predict" and self.classes is not None else None

    def _batch(self, rows: Ints) -> Ints | None:
        """A batch with `rows` that gets the same answers as among all rows, if one is known."""
        if self.path.uses_a_tree or len(rows) == 0:
            return rows
        # Threads share a large batch in another way than a small one, which moves the ties.
        small = _MOST_CHUNKS_IN_A_SMALL_BATCH * get_config()["pairwise_dist_chunk_size"]
        saves_time = 4 * len(rows) < n_rows_of(self.X)
        is_small = n_rows_of(self.X) <= min(small, len(self.path.rows))
        if not (saves_time and is_small):
            return None
        rows = self._in_blocks(rows)
        return rows if self._agrees(self._query(rows, len(self.known.distances)), rows) else None

    def _in_blocks(self, rows: Ints) -> Ints:
        """`rows` and a few more. A matrix product rounds the rows after its last block apart."""
        if self.path.uses_a_tree or len(rows) == 0:
            return rows
        n_rows = n_rows_of(self.X)
        last = np.arange(n_rows - n_rows % _BLOCK, n_rows)
        rows = np.setdiff1d(rows, last)
        n_in_whole_blocks = math.ceil(len(rows) / _BLOCK) * _BLOCK
        return np.concatenate([np.resize(rows, n_in_whole_blocks), last])

    def _agrees(self, of_batch: Neighbors, rows: Ints) -> bool:
        """Whether a smaller batch has rounded the distances as the whole one did."""
        known = self.known.distances[:, rows]
        return np.array_equal(of_batch.distances[: len(known)], known)

    def _query(self, rows: Ints | None, n_neighbors: int) -> Neighbors:
        X, n_train = self.X if rows is None else take_rows(self.X, rows), len(self.path.rows)
        distances, nearest = self.path.largest.kneighbors(X, min(n_neighbors, n_train))
        return Neighbors(distances.T.copy(), self.path.targets[nearest.T], n_neighbors >= n_train)


def _may_use_a_tree(model: Estimator, X: Table) -> bool:
    if model.algorithm == "brute" or model.metric in ("precomputed", "cosine") or is_sparse(X):
        return False
    return model.algorithm != "auto" or np.shape(X)[-1] <= _MOST_COLUMNS_FOR_A_TREE


def _as_numbers(predictions: Array) -> Array:
    return predictions.astype(np.float64) if predictions.dtype == object else predictions
