"""What the kernels of the search share.

`design` has one row for each weight and one column for each training row. The gain of a halfspace
is the sum of the `votes` of the rows with a positive score: the more gain, the fewer errors.
Scores are kept at a scale at which a chosen number of rows lie in the band |score| < 1.
Kernels get their memory from the caller, because allocating it would be slow to compile.

numba compiles a cached kernel again only when its own file changes. So each file that uses these
parts quotes this file's digest, and a test fails until the quote is current.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel

_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
LANES = 16  # float32 values in a cache line, and in the widest vector

f32: Any = np.float32  # kernels treat its scalars as floats
fast_kernel = partial(kernel, fastmath=_FAST_MATH)
# Only kernels call a part, which spares compiling an entry from Python.
part = register_jitable(fastmath=_FAST_MATH, error_model="numpy")

CompressedTable = tuple[Ints, Array, Array]  # where each column starts, row numbers, and values


@intrinsic
def keep_loops_plain(typing_context: Any) -> Any:
    """Ask LLVM not to unroll or vectorise the caller's own loops.

    On loops of a few turns that gains nothing, and takes much of the time of compiling.
    """

    def mark(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), mark


@part
def load(table: CompressedTable, column: int, dense: Array) -> None:
    """Write a column of a compressed table into `dense`."""
    starts, row_numbers, values = table
    for i in range(len(dense)):
        dense[i] = 0
    for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
        dense[row_numbers[entry]] = values[entry]


@part
def dot(values: Array, matrix: Array, row: int) -> float:
    total = f32(0)
    for i in range(len(values)):
        total += values[i] * matrix[row, i]
    return total


@part
def project(design: Array, weights: Floats, scores: Array) -> None:
    for i in range(len(scores)):
        scores[i] = 0
    for j in range(len(weights)):
        weight = f32(weights[j])
        for i in range(len(scores)):
            scores[i] += weight * design[j, i]


@part
def gain_of(scores: Array, votes: Array) -> float:
    total = f32(0)
    for i in range(len(scores)):
        total += votes[i] * f32(scores[i] > 0)
    return total


@part
def focus(weights: Floats, scores: Array, factor: float, band: float, nearness: Array) -> None:
    """Rescale, first by `factor`, until about `band` rows are near the boundary.

    Nearness is the slope of the sigmoid score / sqrt(1 + score**2).
    """
    for _ in range(6):
        for j in range(len(weights)):
            weights[j] *= f32(factor)
        total, on_boundary = f32(0), f32(0)
        for i in range(len(scores)):
            score = scores[i] * f32(factor)
            root = f32(1) / np.sqrt(f32(1) + score * score)
            scores[i], nearness[i] = score, root * root * root
            total += root * root * root
            on_boundary += f32(score == 0)
        factor = (total - on_boundary) / (band * (1 - on_boundary / len(scores)))
        if not (factor < 0.85 or factor > 1.15):
            return
        factor = 0.25 if factor < 0.25 else 4.0 if factor > 4 else factor


@part
def measure(design: Array, masses: Array, weighted: Array, moments: Floats) -> None:
    """The lower triangle of the design's second moments, over rows of these masses."""
    for j in range(moments.shape[1]):
        for i in range(len(masses)):
            weighted[i] = masses[i] * design[j, i]
        for k in range(0, j + 1, 2):  # two sums at a time share their loads
            first, second = f32(0), f32(0)
            other = k + 1 if k < j else k
            for i in range(len(masses)):
                first += weighted[i] * design[k, i]
                second += weighted[i] * design[other, i]
            moments[j, k], moments[j, other] = first, second
        moments[j, j] = moments[j, j] * (1 + 1e-5) + 1e-12  # dependent columns stay solvable


@part
def whiten(moments: Floats, weights: Floats, axes: Floats) -> None:
    """Orthonormal axes under the moments, less their parts along `weights`, which only rescale.

    The last of the `axes` is the unit vector along `weights`. `moments` is overwritten.
    """
    keep_loops_plain()
    size = len(weights)
    for j in range(size):  # Cholesky's factor, with its diagonal inverted, and then its inverse
        for k in range(j + 1):
            rest = moments[j, k]
            for earlier in range(k):
                rest -= moments[j, earlier] * moments[k, earlier]
            if k < j:
                moments[j, k] = rest * moments[k, k]
            else:
                moments[j, j] = 1 / np.sqrt(rest if rest > 1e-7 * moments[j, j] else moments[j, j])
        for k in range(size):
            rest = 1.0 if k == j else 0.0
            for between in range(k, j):
                rest -= moments[j, between] * axes[between, k]
            axes[j, k] = rest * moments[j, j]
    square = 1e-200
    for j in range(size):
        along = weights[j] / moments[j, j]
        for later in range(j + 1, size):
            along += moments[later, j] * weights[later]
        moments[j, j] = along
        square += along * along
    shrink = 1 / np.sqrt(square)
    for k in range(size):
        axes[size, k] = weights[k] * shrink
        for j in range(size):
            axes[j, k] -= moments[j, j] * shrink * axes[size, k]
