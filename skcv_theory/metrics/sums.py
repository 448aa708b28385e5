"""Statistics that see the rows only through a few weighted sums, so that rows can be pooled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skcv_theory._typing import Floats, Ints

_MOST_DENSE_CELLS = 32


@dataclass(frozen=True, eq=False)
class OfSums:
    """`finish` of the weighted sum of each column of `terms[row, column]`."""

    terms: Any
    finish: Callable[[Floats], Floats]

    def __call__(self, weights: Floats) -> Floats:
        return self.finish(weights @ self.terms)

    def pooled(self, members: csr_array) -> "OfSums":
        """The same for weights of pools, where `members[pool, row]` is each row's own weight."""
        return OfSums(members @ self.terms, self.finish)


@dataclass(frozen=True, eq=False)
class OfCounts:
    """`finish` of the weight in each cell. Each array of `cells` names a cell for every row."""

    cells: list[Ints]
    n_cells: int
    finish: Callable[[Floats], Floats]

    def __call__(self, weights: Floats) -> Floats:
        n = self.n_cells
        if n <= min(len(weights), _MOST_DENSE_CELLS):  # one product then beats a loop
            return self.finish(weights @ sum(np.eye(n)[each] for each in self.cells))
        counts = [sum(np.bincount(each, row, n) for each in self.cells) for row in weights]
        return self.finish(np.array(counts))

    def pooled(self, members: csr_array) -> OfSums:
        n = members.shape[1]
        ones, starts, shape = np.ones(n), np.arange(n + 1), (n, self.n_cells)
        terms = sum(csr_array((ones, each, starts), shape) for each in self.cells)
        return OfSums(members @ terms, self.finish)


def of_mean(values: Floats, finish: Callable[[Floats], Floats] = np.asarray) -> OfSums:
    """`finish` of the weighted mean of `values`."""
    terms = np.column_stack([values, np.ones(len(values))])
    return OfSums(terms, lambda sums: finish(sums[:, 0] / sums[:, 1]))
