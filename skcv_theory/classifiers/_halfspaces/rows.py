"""The training rows in a form that depends only on their weighted set."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skcv_theory._typing import Array, Floats, Ints, Table
from skcv_theory.classifiers._halfspaces.table_kernels import sort_rows

Support = tuple[int, ...]
_BLOCK_ENTRIES = 2**18


class Halfspace(NamedTuple):
    """The rule `x[support] @ coef + intercept > 0`, and the weight of the rows it gets wrong."""

    errors: int
    support: Support
    coef: Floats
    intercept: float


def scores_of(columns: Floats, coef: Floats, intercept: float) -> Floats:
    """Sum from left to right, so that a row's score never depends on its batch or on BLAS."""
    scores = np.zeros(len(columns))
    with np.errstate(over="ignore", invalid="ignore"):
        for column, weight in zip(columns.T, coef, strict=True):
            scores += weight * column
        return scores + intercept


@dataclass(frozen=True)
class MergedRows:
    """Distinct rows in dictionary order, each with its weight in class 1 less that in class 0."""

    table: Any  # compressed by column
    votes: Ints
    positive_weight: int
    total_weight: int
    fit_intercept: bool

    @classmethod
    def merge(
        cls, X: Table, positive: Array, weights: Ints | None, fit_intercept: bool
    ) -> "MergedRows":
        weights = np.ones(len(positive), dtype=np.int64) if weights is None else weights
        table = _compressed_rows(X)
        counted = np.flatnonzero(weights)
        is_new = np.ones(len(counted), dtype=bool)
        order = sort_rows(
            table.indptr.astype(np.int64),
            table.indices.astype(np.int32, copy=False),
            table.data,
            counted,
            is_new,
        )
        firsts = np.flatnonzero(is_new)
        totals = np.add.reduceat(weights[order], firsts)
        positives = np.add.reduceat((weights * positive)[order], firsts)
        unit = np.gcd.reduce(np.concatenate([totals, positives]))
        totals, positives = totals // unit, positives // unit
        table = table[order[firsts]]
        votes = positives - (totals - positives)
        return cls(table.tocsc(), votes, int(positives.sum()), int(totals.sum()), fit_intercept)

    @property
    def unavoidable_errors(self) -> int:
        """The errors of the best function of any kind: equal rows may carry both labels."""
        return self.positive_weight - int(self.votes[self.votes > 0].sum())

    def columns(self, support: Support) -> Floats:
        """A few columns as a dense array."""
        dense = np.zeros((len(self.votes), len(support)), order="F")
        for slot, column in enumerate(support):
            entries = slice(*self.table.indptr[column : column + 2])
            dense[self.table.indices[entries], slot] = self.table.data[entries]
        return dense

    def count(self, support: Support, coef: Floats, intercept: float) -> Halfspace:
        """The rule without its zero weights, and its errors as `predict` would make them."""
        support = tuple(int(column) for column, used in zip(support, coef, strict=True) if used)
        coef = coef[coef != 0]
        predicted = scores_of(self.columns(support), coef, intercept) > 0
        errors = self.positive_weight - int(self.votes[predicted].sum())
        return Halfspace(errors, support, coef, float(intercept))

    def best_constant(self) -> Halfspace:
        intercept = (1.0 if self.votes.sum() > 0 else -1.0) if self.fit_intercept else 0.0
        return self.count((), np.empty(0), intercept)


def _compressed_rows(X: Table) -> Any:
    """A copy with sorted columns and no stored zero."""
    if sparse.issparse(X):
        table = sparse.csr_array(X, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return table
    step = max(_BLOCK_ENTRIES // X.shape[1], 1)  # converting at once takes thrice the memory
    blocks = [sparse.csr_array(X[start : start + step]) for start in range(0, len(X), step)]
    return sparse.csr_array(sparse.vstack(blocks, format="csr"))
