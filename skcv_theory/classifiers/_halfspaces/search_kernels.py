"""Kernels that improve one halfspace on fixed columns, and that suggest further columns.

`design` has one row for each weight and one column for each training row. The gain of a halfspace
is the sum of the `votes` of the rows with a positive score: the more gain, the fewer errors.
Scores are kept at a scale at which a chosen number of rows lie in the band |score| < 1.
"""

from functools import partial
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._jit import kernel

fast_kernel = partial(kernel, fastmath={"reassoc", "contract", "arcp", "nsz", "afn"})
f32: Any = np.float32  # kernels treat its scalars as floats

_RADIUS = 0.55  # of the ball in which one stage of annealing walks, in scores
_NEAR = 2.4  # rows with larger scores seldom change side within that ball
_STEPS_PER_AXIS = 8
_N_BINS = 32
_N_NOISE = 4096
_GUMBEL_NOISE = np.random.RandomState(0).gumbel(size=_N_NOISE + _N_BINS).astype(f32)


@fast_kernel
def _uniform(state: Array) -> float:
    """Knuth's linear congruential generator. A state for each task makes threads harmless."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(32)) / 2.0**32


@fast_kernel
def _dot(first: Array, second: Array) -> float:
    total = f32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@fast_kernel
def _project(design: Array, weights: Floats, scores: Array) -> None:
    for i in range(len(scores)):
        scores[i] = 0
    for j in range(len(weights)):
        weight = f32(weights[j])
        for i in range(len(scores)):
            scores[i] += weight * design[j, i]


@fast_kernel
def _gain(scores: Array, votes: Array) -> float:
    total = f32(0)
    for i in range(len(scores)):
        total += votes[i] * f32(scores[i] > 0)
    return total


@fast_kernel
def _keep_if_better(weights: Floats, gain: float, best: Floats, best_gain: float) -> float:
    if gain > best_gain:
        for j in range(len(weights)):
            best[j] = weights[j]
    return max(gain, best_gain)


@fast_kernel
def _focus(weights: Floats, scores: Array, band: float, nearness: Array) -> None:
    """Rescale until about `band` rows are near the boundary; nearness is the sigmoid's slope."""
    for _ in range(6):
        total, on_boundary = f32(0), f32(0)
        for i in range(len(scores)):
            root = f32(1) / np.sqrt(f32(1) + scores[i] * scores[i])
            nearness[i] = root * root * root
            total += nearness[i]
            on_boundary += f32(scores[i] == 0)
        excess = (total - on_boundary) / (band * (1 - on_boundary / len(scores)))
        if not (excess < 0.85 or excess > 1.15):
            return
        factor = f32(min(max(excess, 0.25), 4.0))
        for j in range(len(weights)):
            weights[j] *= factor
        for i in range(len(scores)):
            scores[i] *= factor


@fast_kernel
def _whiten(design: Array, masses: Array, weights: Floats, state: Array) -> Floats:
    """Random directions, orthonormal over rows of these masses. The first is along `weights`."""
    size, n_rows = design.shape
    moments, weighted = np.empty((size, size)), np.empty(n_rows, f32)
    for j in range(size):
        for i in range(n_rows):
            weighted[i] = masses[i] * design[j, i]
        for k in range(j + 1):
            moments[j, k] = moments[k, j] = _dot(weighted, design[k])
        moments[j, j] = moments[j, j] * (1 + 1e-5) + 1e-12  # dependent columns stay solvable
    basis, images = np.empty((size, size)), np.empty((size, size))
    for b in range(size):
        for j in range(size):
            basis[b, j] = weights[j] if b == 0 else (_uniform(state) - 0.5) / np.sqrt(moments[j, j])
        for earlier in range(b):
            overlap = 0.0
            for j in range(size):
                overlap += basis[b, j] * images[earlier, j]
            for j in range(size):
                basis[b, j] -= overlap * basis[earlier, j]
        square = 1e-200
        for j in range(size):
            image = 0.0
            for k in range(size):
                image += moments[j, k] * basis[b, k]
            images[b, j] = image
            square += image * basis[b, j]
        shrink = 1 / np.sqrt(square) if square > 0 else 0.0
        for j in range(size):
            basis[b, j] *= shrink
            images[b, j] *= shrink
    return basis


@fast_kernel
def gather(starts: Ints, row_numbers: Array, values: Array, support: Ints, design: Array) -> None:
    """Write the columns `support` of a compressed table into the zeros of `design`."""
    for slot in range(len(support)):
        for entry in range(starts[support[slot]], starts[support[slot] + 1]):
            design[slot, np.uint32(row_numbers[entry])] = values[entry]


@fast_kernel
def descend(design: Array, votes: Array, weights: Floats, bands: Floats, best: Floats) -> float:
    """Take a Gauss-Newton step on a sigmoid loss at each band. Returns the gain of `best`.

    `weights` ends as the last iterate, and `best` as the one with the most gain.
    """
    size, n_rows = design.shape
    scores, nearness = np.empty(n_rows, f32), np.empty(n_rows, f32)
    pulls, change = np.empty(n_rows, f32), np.empty(n_rows, f32)
    gradient, step = np.empty(size), np.empty(size)
    state = np.empty(1, np.uint64)
    state[0] = 1
    _project(design, weights, scores)
    best_gain = _keep_if_better(weights, float(_gain(scores, votes)), best, -np.inf)
    for band in bands:
        _focus(weights, scores, band, nearness)
        for i in range(n_rows):
            pulls[i] = nearness[i] * votes[i]
            nearness[i] = abs(pulls[i])
        basis = _whiten(design, nearness, weights, state)
        for j in range(size):
            gradient[j], step[j] = _dot(pulls, design[j]), 0.0
        for b in range(1, size):
            slope = 0.0
            for j in range(size):
                slope += gradient[j] * basis[b, j]
            for j in range(size):
                step[j] += slope * basis[b, j]
        _project(design, step, change)
        best_length, most = 0.0, -np.inf
        for length in (0.4, 1.0, 2.5, 6.0):
            smooth_gain = f32(0)
            for i in range(n_rows):
                score = scores[i] + f32(length) * change[i]
                smooth_gain += votes[i] * score / np.sqrt(f32(1) + score * score)
            if not smooth_gain > most:
                break
            best_length, most = length, smooth_gain
        for j in range(size):
            weights[j] += best_length * step[j]
        _project(design, weights, scores)
        best_gain = _keep_if_better(weights, float(_gain(scores, votes)), best, best_gain)
    return best_gain


@fast_kernel
def _walk(axes: Array, scores: Array, votes: Array, heat: float, state: Array) -> Floats:
    """Sample the gain along random chords of a ball. Returns the last and the best position.

    A histogram of where the rows change side gives the gain at evenly spaced points of a chord,
    with no sort. The largest gain plus Gumbel noise is a draw from their Boltzmann distribution.
    """
    n_axes, n_rows = axes.shape
    change, jumps, bins = np.empty(n_rows, f32), np.empty(n_rows, f32), np.empty(n_rows, np.uint32)
    histogram = np.empty((4, _N_BINS + 1), f32)  # four copies, so that additions need not queue
    ends = np.empty((2, n_axes))
    position = ends[0]
    for j in range(n_axes):
        ends[0, j] = ends[1, j] = 0.0
    best_gain, room = float(_gain(scores, votes)), _RADIUS**2
    for step in range(_STEPS_PER_AXIS * n_axes):
        first, second = step % n_axes, int(_uniform(state) * (n_axes - 1))
        second = (first + 1 + second) % n_axes
        mix = 2 * _uniform(state) - 1 if n_axes > 1 else 0.0
        cosine, sine = (1 - mix * mix) / (1 + mix * mix), 2 * mix / (1 + mix * mix)
        along = cosine * position[first] + sine * position[second]
        half_chord = np.sqrt(max(along * along + room, 1e-12))
        width = 2 * half_chord / _N_BINS
        start = width * _uniform(state) - along - half_chord
        # Most steps keep the present point among the choices; the others shift the grid.
        start = width * np.ceil(start / width - 0.5) if step % 4 else start
        gain = f32(0)
        for i in range(n_rows):
            change[i] = f32(cosine) * axes[first, i] + f32(sine) * axes[second, i]
            score = scores[i] + f32(start) * change[i]
            crossing = f32(1) - score / (change[i] * f32(width))
            crossing = crossing if crossing >= 1 else f32(_N_BINS)
            bins[i] = np.int32(crossing if crossing < _N_BINS else f32(_N_BINS))
            jumps[i] = votes[i] if change[i] > 0 else -votes[i]
            gain += votes[i] * f32(score > 0)
        for copy in range(4):
            for b in range(_N_BINS + 1):
                histogram[copy, b] = 0
        for i in range(n_rows):
            histogram[i & 3, bins[i]] += jumps[i]
        noise = _GUMBEL_NOISE[int(_uniform(state) * _N_NOISE) :]
        chosen, chosen_draw, top, top_gain = 0, f32(-np.inf), 0, f32(-np.inf)
        for b in range(_N_BINS):
            gain += (histogram[0, b] + histogram[1, b]) + (histogram[2, b] + histogram[3, b])
            draw = gain + f32(heat) * noise[b]
            chosen, chosen_draw = (b, draw) if draw > chosen_draw else (chosen, chosen_draw)
            top, top_gain = (b, gain) if gain > top_gain else (top, top_gain)
        if top_gain > best_gain:
            best_gain = _keep_if_better(position, float(top_gain), ends[1], best_gain)
            ends[1, first] += (start + top * width) * cosine
            ends[1, second] += (start + top * width) * sine
        length = start + chosen * width
        position[first] += length * cosine
        position[second] += length * sine
        room -= length * (2 * along + length)
        for i in range(n_rows):
            scores[i] += f32(length) * change[i]
    return ends


@fast_kernel
def anneal(design: Array, votes: Array, best: Floats, schedule: Floats, state: Array) -> float:
    """Anneal the gain itself from `best`, which is updated. Returns its gain.

    Each (band, heat) of the `schedule` walks in a ball small enough that only rows near the
    boundary matter, and then counts all rows again.
    """
    size, n_rows = design.shape
    scores, nearness = np.empty(n_rows, f32), np.empty(n_rows, f32)
    near = np.empty(n_rows + 1, np.int64)
    weights, trial = np.empty(size), np.empty(size)
    _project(design, best, scores)
    best_gain = _keep_if_better(best, float(_gain(scores, votes)), weights, -np.inf)
    for stage in range(len(schedule)):
        band, heat = schedule[stage, 0], schedule[stage, 1]
        _focus(weights, scores, band, nearness)
        n_near = 0
        for i in range(n_rows):
            near[n_near] = i
            n_near += abs(scores[i]) < _NEAR
        padded = (n_near + 31) // 32 * 32  # whole vectors, with no scalar remainder
        near_design = np.empty((size, padded), f32)
        near_scores, near_votes = np.empty(padded, f32), np.empty(padded, f32)
        masses = np.empty(padded, f32)
        for slot in range(padded):
            i, real = near[slot] if slot < n_near else 0, f32(slot < n_near)
            near_scores[slot], near_votes[slot] = scores[i], real * votes[i]
            masses[slot] = real * nearness[i] / f32(band)
            for j in range(size):
                near_design[j, slot] = design[j, i]
        basis = _whiten(near_design, masses, weights, state)
        axes = np.empty((size - 1, padded), f32)
        for b in range(1, size):
            _project(near_design, basis[b], axes[b - 1])
        ends = _walk(axes, near_scores, near_votes, heat, state)
        for end in (1, 0):
            for j in range(size):
                trial[j] = weights[j]
                for b in range(1, size):
                    trial[j] += ends[end, b - 1] * basis[b, j]
            _project(design, trial, scores)
            gain = float(_gain(scores, votes))
            best_gain = _keep_if_better(trial, gain, best, best_gain)
        # A walk that has lost the valley starts again from the best point.
        strayed = gain < best_gain - 4 * heat * size
        for j in range(size):
            weights[j] = best[j] if strayed else trial[j]
        if strayed:
            _project(design, weights, scores)
    return best_gain


@fast_kernel
def screen(
    starts: Ints,
    row_numbers: Array,
    values: Array,
    design: Array,
    votes: Array,
    weights: Floats,
    band: float,
) -> Floats:
    """A score test of the sigmoid loss for adding each column of a compressed table."""
    size, n_rows = design.shape
    scores, masses = np.empty(n_rows, f32), np.empty(n_rows, f32)
    residuals, dense = np.empty(n_rows, f32), np.empty(n_rows, f32)
    state = np.empty(1, np.uint64)
    state[0] = 1
    _project(design, weights, scores)
    _focus(weights, scores, band, masses)
    for i in range(n_rows):
        residuals[i] = masses[i] * votes[i]
        masses[i] = abs(residuals[i])
    basis = _whiten(design, masses, weights, state)
    axes = np.empty((size, n_rows), f32)
    for b in range(size):
        _project(design, basis[b], axes[b])
        slope = f32(_dot(axes[b], residuals))
        for i in range(n_rows):
            axes[b, i] *= masses[i]
            residuals[i] -= slope * axes[b, i]
    promise = np.empty(len(starts) - 1)
    for column in range(len(promise)):
        numbers = row_numbers[starts[column] : starts[column + 1]]
        entries = values[starts[column] : starts[column + 1]]
        slope, square, explained = f32(0), f32(0), 0.0
        if 16 * len(entries) > n_rows:
            for i in range(n_rows):
                dense[i] = 0
            for entry in range(len(entries)):
                dense[np.uint32(numbers[entry])] = entries[entry]
            for i in range(n_rows):
                slope += dense[i] * residuals[i]
                square += dense[i] * dense[i] * masses[i]
            for b in range(size):
                overlap = _dot(dense, axes[b])
                explained += overlap * overlap
        else:
            for entry in range(len(entries)):
                slope += entries[entry] * residuals[numbers[entry]]
                square += entries[entry] * entries[entry] * masses[numbers[entry]]
            for b in range(size):
                overlap = f32(0)
                for entry in range(len(entries)):
                    overlap += entries[entry] * axes[b, numbers[entry]]
                explained += overlap * overlap
        promise[column] = slope * slope / (max(square - explained, 1e-3 * square) + 1e-20)
    return promise
