"""A support vector machine's kernel for all pairs of rows, rounded exactly as libsvm rounds it.

A matrix product is faster, but differs in the last bit. Among tied rows the solver then takes
other steps, and ends at another point within its tolerance.
"""

import ctypes
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address
from scipy.sparse import issparse

from skcv_theory._typing import Floats, Ints, Table
from skcv_theory._utils.jit import kernel

KERNELS = ("linear", "poly", "rbf", "sigmoid")
_LINEAR, _POLY, _RBF, _SIGMOID = range(4)
_TILE = 32


class Kernel(NamedTuple):
    kind: int  # its place in KERNELS
    gamma: float
    coef0: float
    degree: int

    @property
    def is_radial(self) -> bool:
        return self.kind == _RBF


def inner_products(X: Table) -> Floats:
    """The product of each training row with each. A sparse X is in canonical CSR form."""
    if issparse(X):
        return (X @ X.T).toarray(order="C")
    products = np.empty((len(X), len(X)))
    _fill_products(products, np.array(X, order="C"), _dot())
    return products


def training_matrix(products: Floats, function: Kernel, spare: Floats | None) -> Floats:
    """The kernel between the training rows. It may be written over `spare`, an earlier result."""
    if function.kind == _LINEAR:
        return products
    matrix = np.empty_like(products) if spare is None or spare is products else spare
    _fill_training_matrix(matrix, products, *function)
    return matrix


def against(new: Table, known: Table, is_radial: bool) -> Floats:
    """Squared distances if `is_radial`, or else inner products, with a row for each `new` row."""
    if issparse(known) and not is_radial:
        return (new @ known.T).toarray(order="C")
    table = np.empty((new.shape[0], known.shape[0]))
    if issparse(known):
        _fill_sparse_distances(table, *_parts(new), *_parts(known))
    else:
        _fill_pairs(table, np.array(new, order="C"), np.array(known, order="C"), is_radial, _dot())
    return table


def prediction_matrix(pairs: Floats, columns: Ints, function: Kernel) -> Floats:
    """The kernel in some `columns` of what `against` gave, and zero in the others."""
    matrix = np.zeros_like(pairs)
    _fill_columns(matrix, pairs, columns.astype(np.int64), *function)
    return matrix


@cache
def _dot() -> Any:
    """The very routine that libsvm calls. NumPy has another copy of BLAS."""
    address = get_cython_function_address("scipy.linalg.cython_blas", "ddot")
    return ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_size_t] * 5)(address)


def _parts(X: Table) -> tuple[Floats, Ints, Ints]:
    return np.array(X.data), X.indices.astype(np.int64), X.indptr.astype(np.int64)


@kernel
def _value(pair: float, kind: int, gamma: float, coef0: float, degree: int) -> float:
    if kind == _RBF:
        return math.exp(-gamma * pair)
    if kind == _SIGMOID:
        return math.tanh(gamma * pair + coef0)
    if kind == _LINEAR:
        return pair
    power, square = 1.0, gamma * pair + coef0
    while degree > 0:
        if degree % 2:
            power *= square
        square, degree = square * square, degree // 2
    return power


@kernel
def _fill_products(products: Floats, X: Floats, dot: Any) -> None:
    counts = np.ones(2, dtype=np.int32)  # BLAS takes the length and the stride by their addresses
    counts[0] = X.shape[1]
    length, stride, start = counts.ctypes.data, counts[1:].ctypes.data, np.int64(X.ctypes.data)
    for i in range(len(X)):
        for j in range(i + 1):
            one, other = start + i * 8 * counts[0], start + j * 8 * counts[0]
            products[i, j] = dot(length, one, stride, other, stride)
    _mirror(products)


@kernel
def _fill_pairs(table: Floats, new: Floats, known: Floats, is_radial: bool, dot: Any) -> None:
    counts, difference = np.ones(2, dtype=np.int32), np.empty(new.shape[1])
    counts[0] = new.shape[1]
    length, stride = counts.ctypes.data, counts[1:].ctypes.data
    for i in range(len(new)):
        for j in range(len(known)):
            if is_radial:
                for k in range(counts[0]):
                    difference[k] = new[i, k] - known[j, k]
                one = other = np.int64(difference.ctypes.data)
            else:
                one = np.int64(new.ctypes.data) + i * 8 * counts[0]
                other = np.int64(known.ctypes.data) + j * 8 * counts[0]
            table[i, j] = dot(length, one, stride, other, stride)


@kernel
def _fill_sparse_distances(
    table: Floats,
    values: Floats,
    columns: Ints,
    starts: Ints,
    other_values: Floats,
    other_columns: Ints,
    other_starts: Ints,
) -> None:
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            a, b, a_end, b_end = starts[i], other_starts[j], starts[i + 1], other_starts[j + 1]
            total = 0.0
            while a < a_end or b < b_end:
                takes_a = b == b_end or (a < a_end and columns[a] <= other_columns[b])
                takes_b = a == a_end or (b < b_end and other_columns[b] <= columns[a])
                difference = (values[a] if takes_a else 0) - (other_values[b] if takes_b else 0)
                total, a, b = total + difference * difference, a + takes_a, b + takes_b
            table[i, j] = total


@kernel
def _fill_training_matrix(
    matrix: Floats, products: Floats, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    squares = np.empty(len(matrix))
    for i in range(len(matrix)):
        squares[i] = products[i, i]
        for j in range(i + 1):
            pair = squares[i] + squares[j] - 2 * products[i, j] if kind == _RBF else products[i, j]
            matrix[i, j] = _value(pair, kind, gamma, coef0, degree)
    _mirror(matrix)


@kernel
def _mirror(matrix: Floats) -> None:
    """Copy the lower triangle to the upper one, in strips that stay in the processor's cache."""
    for start in range(0, len(matrix), _TILE):
        stop = min(start + _TILE, len(matrix))
        for j in range(stop):
            for i in range(max(start, j), stop):
                matrix[j, i] = matrix[i, j]


@kernel
def _fill_columns(
    matrix: Floats, pairs: Floats, columns: Ints, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    for i in range(len(matrix)):
        for j in columns:
            matrix[i, j] = _value(pairs[i, j], kind, gamma, coef0, degree)
