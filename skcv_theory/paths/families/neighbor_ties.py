"""Which rows' responses depend on how a tie at the k-th neighbour is broken."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats

_NEAR = 1e-9  # relatively: rounding may put distances this close in either order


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

        # A group is a run of tied neighbours. Their order is harmless if all have one target.
        starts = np.vstack([width * np.arange(len(queries)), ~ties])
        groups = starts.cumsum(axis=0)
        is_open = (groups == groups[-1]) & (not self.is_everyone)
        is_mixed = np.zeros(width * len(queries), dtype=bool)
        is_mixed[groups[1:][ties & (targets[1:] != targets[:-1])]] = True
        matters = ties & ((is_mixed[groups] | is_open) & (votes != 0))[:-1]

        for index, k in enumerate(sizes):
            if k == width or not (tied := np.flatnonzero(matters[k - 1])).size:
                continue
            if n_classes is not None:
                in_group = groups[:, tied] == groups[k - 1, tied]
                ballot = targets[:, tied], votes[:k, tied], in_group, is_open[k - 1, tied]
                tied = tied[~_has_sure_winner(*ballot, n_classes)]
            undecided[index, queries[tied]] = True
            goes_on[queries[tied]] |= is_open[k - 1, tied]
        return undecided, goes_on


def _has_sure_winner(
    targets: Array, votes: Floats, in_group: Array, is_open: Array, n_classes: int
) -> Array:
    """Whether one class wins whichever members of the tied group take the last seats."""
    k, n_rows = votes.shape
    cells, size = targets * n_rows + np.arange(n_rows), n_classes * n_rows
    sure_votes = votes * ~in_group[:k]
    nearer = np.bincount(cells[:k].ravel(), sure_votes.ravel(), size).reshape(-1, n_rows)
    members = np.bincount(cells[in_group], minlength=size).reshape(-1, n_rows)
    seats = in_group[:k].sum(axis=0)
    most_seats = np.where(is_open, seats, np.minimum(members, seats))
    fewest_seats = np.maximum(seats - (most_seats.sum(axis=0) - most_seats), 0)
    least = (nearer + votes[-1] * fewest_seats).max(axis=0)
    return (nearer + votes[-1] * most_seats >= least * (1 - 1e-6)).sum(axis=0) == 1
