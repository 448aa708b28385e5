"""The kernels of the search.

Descent on a sigmoid loss improves halfspaces, and suggests further columns. Annealing then lowers
the count of errors itself, on fixed columns.

`design` has one row for each weight and one column for each training row. The gain of a halfspace
is the sum of the `votes` of the rows with a positive score: the more gain, the fewer errors.
Scores are kept at a scale at which a chosen number of rows lie in the band |score| < 1.

Kernels get their memory from the caller, because allocating it would be slow to compile. They stand
with their helpers, since numba compiles a cached kernel again only when its own file changes.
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
_RADIUS = 0.65  # of the ball in which one stage walks, in scores
_NEAR = 2.25  # rows with larger scores seldom change side within that ball
_STEPS_PER_AXIS = 8
_WRONG_SIGN = -1024.0  # the vote of a weight on the wrong side of zero; a typical row has 1
_N_BINS = 32
_N_SPARE_BINS = 32  # take the rows that cross nowhere, so that their additions need not queue
N_ALL_BINS = _N_BINS + _N_SPARE_BINS
_N_NOISE = 4096
_GUMBEL_NOISE = np.random.RandomState(0).gumbel(size=_N_NOISE + _N_BINS).astype(f32)
# The arrays in `near`, which has an entry for each row near the boundary.
_SCORES, _VOTES, _RATES, _JUMPS, _HISTOGRAM, _AXES = range(6)
_MASSES, _SPARE = _JUMPS, _HISTOGRAM  # before a walk begins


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


@part
def _weigh(votes: Array, masses: Array, pulls: Array) -> None:
    """From the nearness in `masses`, each row's pull on its score, and the size of that pull."""
    for i in range(len(votes)):
        pulls[i] = masses[i] * votes[i]
        masses[i] = abs(pulls[i])


@part
def _explain(change: Array, slope: float, masses: Array, probe: Array, pulls: Array) -> None:
    """Make the probe of an axis, and take from `pulls` what a step along that axis would."""
    for i in range(len(masses)):
        probe[i] = change[i] * masses[i]
        pulls[i] -= f32(slope) * probe[i]


@part
def _advance(scores: Array, change: Array, votes: Array) -> float:
    """Move the scores along `change`. Returns how far."""
    length, best_length, most = 0.4, 0.0, f32(-np.inf)
    while length < 7:
        gain = f32(0)
        for i in range(len(votes)):
            score = scores[i] + f32(length) * change[i]
            gain += votes[i] * score / np.sqrt(f32(1) + score * score)
        if not gain > most:
            break
        length, best_length, most = 2.5 * length, length, gain
    for i in range(len(votes)):
        scores[i] += f32(best_length) * change[i]
    return best_length


@part
def _smooth_gain(scores: Array, votes: Array, band: float) -> float:
    """The smooth gain, less a constant, at the scale that puts exactly `band` rows in the band.

    The scale moves it more than most columns do, so it is corrected to first order.
    """
    gain, gain_slope, n_near, near_slope = f32(0), f32(0), f32(1e-6), f32(1e-6)
    for i in range(len(votes)):
        root = f32(1) / np.sqrt(f32(1) + scores[i] * scores[i])
        sigmoid, nearness = scores[i] * root, root * root * root * f32(scores[i] != 0)
        gain += votes[i] * sigmoid
        gain_slope += votes[i] * sigmoid * root * root
        n_near += nearness
        near_slope += f32(3) * nearness * sigmoid * sigmoid
    stretch = 2 * (n_near - band) / (n_near + band) * n_near / near_slope
    return (gain + gain_slope * (-1.0 if stretch < -1 else 1.0 if stretch > 1 else stretch)) / 2


@part
def _screen(
    table: CompressedTable, signs: Ints, masses: Array, probes: Array, dense: Array, promise: Array
) -> None:
    """A score test for adding each column of the table.

    The last of the `probes` is each row's pull on its score. The others measure how much of a
    column the present ones explain.
    """
    starts, row_numbers, values = table
    for column in range(len(promise)):
        first, last = np.uint64(starts[column]), np.uint64(starts[column + 1])
        square, explained, slope = f32(0), f32(0), f32(0)
        is_dense = 16 * (starts[column + 1] - starts[column]) > len(masses)
        if is_dense:
            load(table, column, dense)
            for i in range(len(masses)):
                square += dense[i] * dense[i] * masses[i]
            last = first
        for entry in range(first, last):
            square += values[entry] * values[entry] * masses[row_numbers[entry]]
        for probe in range(len(probes)):
            explained += slope * slope
            slope = dot(dense, probes, probe) if is_dense else f32(0)
            for entry in range(first, last):
                slope += values[entry] * probes[probe, row_numbers[entry]]
        left = square - explained if explained < 0.999 * square else 1e-3 * square
        promise[column] = slope * slope / (left + 1e-20) if slope * signs[column] >= 0 else 0.0


@fast_kernel
def descend(
    table: CompressedTable,
    votes: Array,
    signs: Ints,
    supports: Ints,
    all_weights: Floats,
    gains: Floats,
    small: Floats,
    work: Array,
    bands: Floats,
    promise: Array,
) -> None:
    """Improve each halfspace by a Gauss-Newton step at each band.

    `all_weights` gets the iterate with the most gain, and `gains` that gain and the last smooth
    gain. If `promise` has columns, the last band fills it and takes no step.
    """
    keep_loops_plain()
    size = supports.shape[1]
    scores, masses, change, pulls = work[0], work[1], work[2], work[2 * size + 4]
    design, probes = work[3 : size + 3], work[size + 3 : 2 * size + 5]
    weights, gradient, step, moments, axes = (
        small[0],
        small[1],
        small[2],
        small[3:],
        small[size + 3 :],
    )
    for task in range(len(supports)):
        for j in range(size):
            if task == 0 or supports[task, j] != supports[task - 1, j]:
                load(table, supports[task, j], design[j])
            weights[j] = all_weights[task, j]
        project(design, weights, scores)
        for stage in range(len(bands)):
            factor = bands[stage - 1] / bands[stage] if stage else 1.0
            focus(weights, scores, factor, bands[stage], masses)
            _weigh(votes, masses, pulls)
            measure(design, masses, change, moments)
            for j in range(size):
                gradient[j], step[j] = dot(pulls, design, j), 0.0
                if weights[j] == 0 and signs[supports[task, j]] * gradient[j] < 0:
                    moments[j, j] *= 1e12  # holds the weight at its limit
            whiten(moments, weights, axes)
            screens = promise.shape[1] > 0 and stage == len(bands) - 1
            for axis in range(size + screens):
                slope = 0.0
                for j in range(size):
                    slope += gradient[j] * axes[axis, j]
                for j in range(size):
                    step[j] += slope * axes[axis, j]
                if screens:
                    project(design, axes[axis], change)
                    _explain(change, slope, masses, probes[axis], pulls)
            if screens:
                _screen(table, signs, masses, probes, change, promise[task])
                break
            project(design, step, change)
            length = _advance(scores, change, votes)
            clipped = False
            for j in range(size):
                weights[j] += length * step[j]
                if weights[j] * signs[supports[task, j]] < 0:
                    weights[j], clipped = 0.0, True
            if clipped:
                project(design, weights, scores)
            gain = gain_of(scores, votes)
            if stage == 0 or gain >= gains[task, 0]:
                gains[task, 0] = gain
                for j in range(size):
                    all_weights[task, j] = weights[j]
        gains[task, 1] = _smooth_gain(scores, votes, bands[-1])


@part
def _uniform(state: Any) -> tuple[Any, float]:
    """Knuth's linear congruential generator. A state for each task makes threads harmless."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(state >> np.uint64(32)) / 2.0**32


@part
def _tally(
    near: Array, n_rows: int, bins: Array, moved: float, first: int, second: int, line: Any
) -> float:
    """The gain at the start of a line, and a histogram of how it changes along the line.

    The scores first catch up with the distance `moved` along the line before.
    """
    cosine, sine, start, width = line
    gain = f32(0)
    for i in range(n_rows):
        vote, rate = near[_VOTES, i], cosine * near[first, i] + sine * near[second, i]
        near[_SCORES, i] += moved * near[_RATES, i]
        score = near[_SCORES, i] + start * rate
        crossing = f32(1) - score / (rate * width)
        crosses = (crossing >= 1) & (crossing < f32(_N_BINS))
        bins[i] = np.int32(crossing) if crosses else np.int32(_N_BINS + (i & _N_SPARE_BINS - 1))
        near[_RATES, i], near[_JUMPS, i] = rate, vote if rate > 0 else -vote
        gain += vote * f32(score > 0)
    for b in range(N_ALL_BINS):
        near[_HISTOGRAM, b] = 0
    for i in range(n_rows):
        near[_HISTOGRAM, bins[i]] += near[_JUMPS, i]
    return gain


@partial(fast_kernel, inline="always")  # so that it is optimised once, not again in its caller
def _walk(near: Array, n_rows: int, bins: Array, ends: Floats, heat: float, state: int) -> int:
    """Sample the gain along random chords of a ball, and write the best and last place in `ends`.

    A histogram of where the rows change side gives the gain at evenly spaced points of a chord,
    with no sort. The largest gain plus Gumbel noise is a draw from their Boltzmann distribution.
    """
    n_axes = ends.shape[1]
    best_gain, room, length, first = f32(-np.inf), _RADIUS**2, 0.0, 0
    for step in range(_STEPS_PER_AXIS * n_axes):
        state, draw = _uniform(state)
        first = first + 1 if first + 1 < n_axes else 0
        second = np.int64(draw * (n_axes - 1))
        second += second >= first
        state, draw = _uniform(state)
        mix = 2 * draw - 1
        cosine, sine = (1 - mix * mix) / (1 + mix * mix), 2 * mix / (1 + mix * mix)
        along = cosine * ends[1, first] + sine * ends[1, second]
        half_chord = np.sqrt(abs(along * along + room) + 1e-12)
        width = 2 * half_chord / _N_BINS
        state, draw = _uniform(state)
        start = width * draw - along - half_chord
        # Most steps keep the present point among the choices; the others shift the grid.
        start = width * np.ceil(start / width - 0.5) if (step + 1) & 3 else start
        line = f32(cosine), f32(sine), f32(start), f32(width)
        gain = _tally(near, n_rows, bins, f32(length), _AXES + first, _AXES + second, line)
        state, draw = _uniform(state)
        noise = np.uint64(draw * _N_NOISE)
        chosen, chosen_value, top, top_gain = 0, f32(-np.inf), 0, f32(-np.inf)
        for b in range(_N_BINS):
            gain += near[_HISTOGRAM, b]
            value = gain + f32(heat) * _GUMBEL_NOISE[noise + np.uint64(b)]
            chosen, chosen_value = (b, value) if value > chosen_value else (chosen, chosen_value)
            top, top_gain = (b, gain) if gain > top_gain else (top, top_gain)
        if top_gain > best_gain:
            best_gain = top_gain
            for j in range(n_axes):
                ends[0, j] = ends[1, j]
            ends[0, first] += (start + top * width) * cosine
            ends[0, second] += (start + top * width) * sine
        length = start + chosen * width
        ends[1, first] += length * cosine
        ends[1, second] += length * sine
        room -= length * (2 * along + length)
    return state


@fast_kernel
def anneal(
    table: CompressedTable,
    votes: Array,
    signs: Ints,
    supports: Ints,
    all_weights: Floats,
    gains: Floats,
    small: Floats,
    work: Array,
    schedule: Floats,
    states: Array,
    slots: Array,
) -> None:
    """Anneal each halfspace, whose gain is in `gains`. Both are replaced by the best one seen.

    Each (band, heat, slack) of the `schedule` walks in a ball small enough that only rows near the
    boundary matter, and then counts all rows again. It is undone if it ends below the best gain by
    more than `slack` heats for each weight.
    """
    keep_loops_plain()
    size = supports.shape[1]
    scores, nearness, design = work[0][: len(votes)], work[1], work[2:]
    near, near_design = work[size + 2 :], work[2 * size + 7 :]
    weights, ends, trial, moments, axes = (
        small[0],
        small[1:3],
        small[3],
        small[3:],
        small[size + 3 :],
    )
    for task in range(len(supports)):
        for j in range(size):
            if task == 0 or supports[task, j] != supports[task - 1, j]:
                load(table, supports[task, j], design[j])
        state, strayed = states[task], True
        for stage in range(len(schedule)):
            band, heat, slack = schedule[stage, 0], schedule[stage, 1], schedule[stage, 2]
            for j in range(size):
                weights[j] = all_weights[task, j] if strayed else trial[j]
                ends[1, j] = 0.0
            if strayed:
                project(design, weights, scores)
            focus(weights, scores, 1.0, band, nearness)
            n_near = 0
            for i in range(len(votes)):
                slots[n_near] = i
                n_near += abs(scores[i]) < f32(_NEAR)
            n_padded = n_near + LANES - 1 & -LANES
            for j in range(size):
                n_padded += signs[supports[task, j]] != 0
            for slot in range(n_padded):
                is_row = slot < n_near
                row = slots[slot] if is_row else np.uint32(0)
                near[_SCORES, slot], near[_VOTES, slot] = scores[row], votes[row] * is_row
                near[_RATES, slot], near[_MASSES, slot] = 0, nearness[row] * is_row / f32(band)
                for j in range(size):
                    near_design[j, slot] = design[j, row] * is_row
            for j in range(size):  # a sign is one more row, which is costly to get wrong
                sign = signs[supports[task, j]]
                if sign != 0:
                    near[_SCORES, n_near], near[_VOTES, n_near] = (
                        -sign * weights[j] - 1e-6,
                        _WRONG_SIGN,
                    )
                    near_design[j, n_near] = -sign
                    n_near += 1
            measure(near_design, near[_MASSES][:n_padded], near[_SPARE], moments)
            whiten(moments, weights, axes)
            for axis in range(size):
                project(near_design, axes[axis], near[_AXES + axis][:n_padded])
            state = _walk(near, n_padded, slots, ends, heat, state)
            for end in range(2):
                for j in range(size):
                    weight = weights[j]
                    for axis in range(size):
                        weight += ends[end, axis] * axes[axis, j]
                    trial[j] = weight if weight * signs[supports[task, j]] >= 0 else 0.0
                project(design, trial, scores)
                gain = gain_of(scores, votes)
                if gain > gains[task, 0]:
                    gains[task, 0] = gain
                    for j in range(size):
                        all_weights[task, j] = trial[j]
                strayed = gain < gains[task, 0] - slack * heat * size
