"""Fewer conditions and smaller points, at no more errors."""

import math

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._scorecards.problem import Card, Problem
from skcv_theory.classifiers._targets import sums_by

_MOST_TRIED = 1024


def simplest(problem: Problem, conditions: Ints, points: Ints, rng: np.random.Generator) -> Card:
    """Move points towards zero while the exact gain does not fall, and drop those that get there.

    Signs never change, and an included column keeps a condition.
    """
    order = np.argsort(conditions)
    conditions, points = conditions[order], points[order]
    while True:
        cells, net = _cells(problem.holds(conditions), problem.net)
        options = np.sign(points) * _smaller_sizes(np.abs(points), rng)
        for column in problem.included:
            options = options[options[:, problem.column[conditions] == column].any(axis=1)]
        gains = _best_gains(cells, net, np.ascontiguousarray(options), np.abs(points).sum())
        best = np.lexsort((np.abs(options).sum(axis=1), (options != 0).sum(axis=1), -gains))[0]
        if (options[best] == points).all():
            return Card(tuple(conditions.tolist()), tuple(points.tolist()), int(gains[best]))
        conditions, points = conditions[options[best] != 0], options[best][options[best] != 0]


def _smaller_sizes(sizes: Ints, rng: np.random.Generator) -> Ints:
    """Vectors from 0 up to `sizes`, which is among them: all of them, if they are few."""
    if (n_vectors := math.prod((sizes + 1).tolist())) <= _MOST_TRIED:
        return np.arange(n_vectors)[:, None] // (np.cumprod(sizes + 1) // (sizes + 1)) % (sizes + 1)
    factors: Floats = rng.random((_MOST_TRIED // 2, 1))
    scaled = (sizes * factors + rng.random((len(factors), len(sizes)))).astype(np.int64)
    one_each = np.eye(len(sizes), dtype=np.int64)
    return np.vstack([sizes, sizes - one_each, sizes * (1 - one_each), np.minimum(scaled, sizes)])


def _cells(holds: Array, net: Ints) -> tuple[Array, Ints]:
    """The distinct answers to the conditions, as [condition, cell], and their net weights."""
    cell = np.zeros(len(net), dtype=np.intp)
    for start in range(0, len(holds), 8):
        some = holds[start : start + 8]
        cell = (cell << len(some)) + np.packbits(some, axis=0, bitorder="little")[0]
        cell = (np.cumsum(np.bincount(cell) > 0) - 1)[cell]
    member = np.empty(cell.max() + 1, dtype=np.intp)
    member[cell] = np.arange(len(cell))
    return holds.take(member, axis=1), sums_by(cell, net, len(member))


@kernel
def _best_gains(cells: Array, net: Ints, options: Ints, reach: int) -> Ints:
    """The gain of each row of points at its best cutoff. Totals lie within `reach` of 0."""
    gains, totals = np.zeros(len(options), np.int64), np.zeros(len(net), np.int64)
    by_total = np.zeros(2 * reach + 1, np.int64)
    for option in range(len(options)):
        for slot in range(len(cells)):
            points = options[option, slot]
            for cell in range(len(net)):
                totals[cell] += points * cells[slot, cell]
        for cell in range(len(net)):
            by_total[reach - totals[cell]] += net[cell]
            totals[cell] = 0
        gain = 0
        for place in range(len(by_total)):
            gain += by_total[place]
            by_total[place] = 0
            gains[option] = max(gains[option], gain)
    return gains
