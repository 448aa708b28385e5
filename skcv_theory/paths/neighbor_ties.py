"""Which rows' responses depend on how a tie at the k-th neighbour is broken."""

from collections.abc import Callable

import numpy as np

from skcv_theory._typing import Array, Floats, Ints

# Distances and targets, with one row a neighbour and one column a query.
Neighbors = tuple[Floats, Array]
_WIDENING = 4


class Ties:
    """The neighbours of the rows that have ties. `query(rows, n)` finds more of them."""

    def __init__(
        self, known: Neighbors, n_train: int, query: Callable[[Ints, int], Neighbors]
    ) -> None:
        distances, targets = known
        self.is_tied = np.zeros(distances.shape, dtype=bool)
        self.is_tied[:-1] = distances[:-1] == distances[1:]
        self.rows = np.flatnonzero(self.is_tied.any(axis=0))
        self.is_tied = self.is_tied[:, self.rows]

        # A tie that reaches the last known neighbour may go on, so those rows look further.
        width = min(_WIDENING * len(distances), n_train)
        padding = (0, width - len(distances)), (0, 0)
        self.distances = np.pad(distances[:, self.rows], padding, constant_values=np.inf)
        self.targets = np.pad(targets[:, self.rows], padding)
        self.sees_all = width == n_train
        if width > len(distances) and (going_on := np.flatnonzero(self.is_tied[-2])).size:
            self.distances[:, going_on], self.targets[:, going_on] = query(
                self.rows[going_on], width
            )

    def undecided(self, k: int, weights: Floats, n_classes: int | None) -> Ints:
        """The rows whose response the tie can change: with `n_classes`, only the elected class."""
        tied = np.flatnonzero(self.is_tied[k - 1])
        if len(tied) == 0:
            return tied
        distances, targets = self.distances[:, tied], self.targets[:, tied]
        in_group = distances == distances[k - 1]
        is_open = in_group[-1] & (not self.sees_all)
        matters = is_open | (in_group & (targets != targets[k - 1])).any(axis=0)
        if n_classes is not None and matters.any():
            votes = weights[:k, self.rows[tied]]
            matters &= ~_has_sure_winner(targets, votes, in_group, is_open, n_classes)
        return self.rows[tied[matters]]


def _has_sure_winner(
    targets: Array, votes: Floats, in_group: Array, is_open: Array, n_classes: int
) -> Array:
    """Whether one class wins whichever members of the tied group take the last seats."""
    k, n_rows = votes.shape
    cells, size = targets * n_rows + np.arange(n_rows), n_classes * n_rows
    nearer = np.bincount(cells[:k].ravel(), (votes * ~in_group[:k]).ravel(), size).reshape(
        -1, n_rows
    )
    members = np.bincount(cells[in_group], minlength=size).reshape(-1, n_rows)
    seats = in_group[:k].sum(axis=0)
    most_seats = np.where(is_open, seats, np.minimum(members, seats))
    fewest_seats = np.maximum(seats - (most_seats.sum(axis=0) - most_seats), 0)
    least = (nearer + votes[-1] * fewest_seats).max(axis=0)
    return (nearer + votes[-1] * most_seats >= least * (1 - 1e-9)).sum(axis=0) == 1
