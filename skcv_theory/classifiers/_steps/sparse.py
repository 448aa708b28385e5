"""The columns of a sparse table, in time that grows with their non-zeros."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from skcv_theory._typing import Array, Ints
from skcv_theory.classifiers._steps.limits import Rows
from skcv_theory.classifiers._tables import describe, read_column
from skcv_theory.export.rules import Feature


class SparseColumns:
    """In each column, the zeros of a class are one entry."""

    def __init__(self, table: Any, codes: Array, weights: Ints | None, n_classes: int) -> None:
        self.table = csc_array(table, copy=True)
        self.table.sum_duplicates()
        ones = np.ones(len(codes), dtype=np.int64)
        self.weights = ones if weights is None else weights
        self.rows = Rows(np.zeros(len(codes)), codes, self.weights, ones)
        self.totals = self.rows.class_weights(n_classes)
        self.counts = np.bincount(codes, minlength=n_classes)

    def floors(self) -> Ints:
        """At most the errors among the zeros of each column, and 0 if it has an odd value."""
        table = self.table
        columns = np.repeat(np.arange(table.shape[1]), np.diff(table.indptr))
        codes, weights = self.rows.codes[table.indices], self.weights[table.indices]
        # With many classes, the two heaviest and the third's total bound the zeros' majority.
        heaviest = np.argsort(-self.totals)
        left = np.tile(self.totals.sum(), table.shape[1])
        np.subtract.at(left, columns, weights)
        majority = np.tile(self.totals[heaviest[2:3]].sum(), table.shape[1])
        for code in heaviest[:2]:
            of_class = np.tile(self.totals[code], table.shape[1])
            np.subtract.at(of_class, columns, weights * (codes == code))
            majority = np.maximum(majority, of_class)
        floors = left - majority
        floors[columns[~(np.abs(table.data) < 2**53)]] = 0
        return floors

    def read(self, index: int) -> tuple[Feature, Rows]:
        stored = slice(*self.table.indptr[index : index + 2])
        values = read_column(self.table.data[stored, None], 0, name=f"x{index}")
        rows = self.rows.where(self.table.indices[stored])._replace(x=values.values)
        n_classes = len(self.totals)
        counts = self.counts - np.bincount(rows.codes, minlength=n_classes)
        weights = self.totals - rows.class_weights(n_classes)
        zeros = Rows(np.zeros(n_classes), np.arange(n_classes), weights, counts).where(counts > 0)
        pairs: Any = zip(zeros, rows, strict=True)
        rows = Rows(*map(np.concatenate, pairs))
        return describe(index, values.kind, rows.x, rows.n_rows()), rows
