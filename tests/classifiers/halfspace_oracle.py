"""The fewest errors of a sparse halfspace, by brute force in exact arithmetic.

It shares no idea with the solver: labelings are tried one by one, and Fourier-Motzkin elimination
says whether some weights produce them.
"""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, product


def fewest_errors(X, y, max_nonzero, weights=None, fit_intercept=True, include=(), signs=None):
    """The least weight of wrong rows under `x @ coef + intercept > 0`. Floats are read exactly."""
    X = [[Fraction(value) for value in row] for row in X.tolist()]
    weights = [1] * len(X) if weights is None else weights.tolist()
    n_columns = len(X[0])
    best = sum(weights)
    for support in combinations(range(n_columns), min(max_nonzero, n_columns)):
        if not set(include) <= set(support):
            continue
        points = [_whole([row[j] for j in support] + [Fraction(1)] * fit_intercept) for row in X]
        rows = list(zip(points, y.tolist(), weights, strict=True))
        for sides in product((1, -1), repeat=len(include)):
            limits = [(j, side, True) for j, side in zip(include, sides, strict=True)]
            limits += [(j, sign, False) for j, sign in (signs or {}).items()]
            axes = [*support, *[None] * fit_intercept]
            constraints = frozenset(
                (tuple(sign * (axis == j) for axis in axes), strict) for j, sign, strict in limits
            )
            best = _cheapest_labeling(rows, constraints, 0, best)
    return best


def _cheapest_labeling(rows, constraints, errors, best):
    if errors >= best or not _feasible(constraints):
        return best
    if not rows:
        return errors
    (point, label, weight), *rest = rows
    for predicted in (bool(label), not label):
        constraint = (point, True) if predicted else (tuple(-x for x in point), False)
        cost = weight * (predicted != label)
        best = _cheapest_labeling(rest, constraints | {constraint}, errors + cost, best)
    return best


@lru_cache(maxsize=2**14)
def _feasible(constraints):
    """Whether some w has a @ w > 0 for each (a, True), and a @ w >= 0 for each (a, False)."""
    if any(strict and not any(a) for a, strict in constraints):
        return False
    constraints = [(a, strict) for a, strict in constraints if any(a)]
    if not constraints:
        return True
    free = [(a[1:], strict) for a, strict in constraints if a[0] == 0]
    combined = [
        (_lowest_terms([q * a[0] - p * b[0] for p, q in zip(a, b, strict=True)][1:]), left or right)
        for a, left in constraints
        if a[0] > 0
        for b, right in constraints
        if b[0] < 0
    ]
    return _feasible(frozenset(free + combined))


def _whole(fractions):
    scale = math.lcm(*(x.denominator for x in fractions))
    return _lowest_terms([int(x * scale) for x in fractions])


def _lowest_terms(a):
    divisor = math.gcd(*a) or 1
    return tuple(x // divisor for x in a)
