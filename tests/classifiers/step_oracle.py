"""Brute force over labelings, sharing nothing with the fast search."""

from fractions import Fraction
from itertools import combinations, groupby, pairwise, product

import numpy as np


def least_errors(x, y, weights):
    """Entry d - 1 is the least weighted error rate with at most d segments, as a fraction."""
    weights = [Fraction(float(weight)) for weight in weights]
    classes, values = np.unique(y).tolist(), np.unique(x[~np.isnan(x)]).tolist()

    def cost(rows, label):
        return sum(weights[row] for row in np.flatnonzero(rows & (y != label)))

    on_missing = min(cost(np.isnan(x), label) for label in classes)
    costs = [{label: cost(x == value, label) for label in classes} for value in values]
    least = [sum(weights)] * (len(x) + 1)
    for labels in product(classes, repeat=len(values)):
        n_cuts = sum(left != right for left, right in pairwise(labels))
        error = on_missing + sum(c[label] for c, label in zip(costs, labels, strict=True))
        least[n_cuts] = min(least[n_cuts], error)
    return [min(least[: d + 1]) / sum(weights) for d in range(len(least))]


def least_errors_by_table(x, y, weights):
    """The same for longer columns of whole weights, by the textbook recurrence. Not a rate."""
    classes, values = np.unique(y), np.unique(x)
    table = np.zeros((len(values), len(classes)))
    for value in values:
        cost = [weights[(x == value) & (y != label)].sum() for label in classes]
        table[1:] = np.minimum(table[1:], table[:-1].min(axis=1, keepdims=True))
        table += cost
    return table.min(axis=1)


def least_limited_errors(x, y, weights, min_rows, min_recall):
    """For each cap on the segments that can meet the limits, the least error rate."""
    x, y = x[weights > 0], y[weights > 0]
    scaled = [int(Fraction(float(weight)) * 2**110) for weight in weights[weights > 0]]
    weights, classes = np.array(scaled, dtype=object), np.unique(y).tolist()
    values = np.unique(x[~np.isnan(x)]).tolist()
    groups = [*(x == value for value in values), np.isnan(x)]
    held = [{label: sum(weights[rows & (y == label)]) for label in classes} for rows in groups]
    needed = {k: Fraction(str(share)) * sum(weights[y == k]) for k, share in min_recall.items()}
    n_rows, total, least = [int(rows.sum()) for rows in groups], sum(weights), {}
    for labels in product(classes, repeat=len(groups)):
        stretches = groupby(zip(labels[:-1], n_rows, strict=False), key=lambda pair: pair[0])
        sizes = [sum(n for _, n in stretch) for _, stretch in stretches]
        found = dict.fromkeys(classes, 0)
        for group, label in zip(held, labels, strict=True):
            found[label] += group[label]
        if min(sizes) >= min_rows and all(found[k] >= needed[k] for k in needed):
            least[len(sizes)] = min(least.get(len(sizes), total), total - sum(found.values()))
    return {
        cap: Fraction(min(errors for d, errors in least.items() if d <= cap), total)
        for cap in range(min(least, default=len(x) + 6), len(x) + 6)
    }


def least_errors_by_misses(x, y, weights, min_rows, share, max_segments):
    """The same for long columns, two classes and a recall of class 1, by a table. Not a rate."""
    edges = [*np.unique(x), np.inf]
    rows, zeros, ones = (
        [int(by[x < edge].sum()) for edge in edges]
        for by in (np.ones(len(x)), weights * (y == 0), weights * (y == 1))
    )
    n_misses = int((1 - share) * ones[-1]) + 1
    alarms = np.full((len(edges), max_segments + 1, n_misses), np.inf)  # by segments and misses
    alarms[0, :, 0] = 0
    for start, stop in combinations(range(len(edges)), 2):
        if rows[stop] - rows[start] >= min_rows:
            old, new, missed = alarms[start, :-1], alarms[stop, 1:], ones[stop] - ones[start]
            np.minimum(new, old + zeros[stop] - zeros[start], out=new)
            np.minimum(new[:, missed:], old[:, : max(n_misses - missed, 0)], out=new[:, missed:])
    return (alarms[-1, 1:] + np.arange(n_misses)).min(axis=1)
