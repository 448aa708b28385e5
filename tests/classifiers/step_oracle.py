"""Brute force over labelings, sharing nothing with the fast search."""

from fractions import Fraction
from itertools import pairwise, product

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
