"""From weights that classify well to a rule in the user's units with a wide margin.

An included column that the rule has no use for gets its weight here too.
"""

import math

import numpy as np
from scipy.optimize import nnls

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces.columns import Columns, best_cut, threshold_between
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support, scores_of

_INTERCEPT_SCALE = 30.0  # a long constant column makes the intercept nearly free
# Any target gives the same rows. A small one keeps rounding below the fixed tolerance of nnls in
# SciPy 1.12 to 1.14, which otherwise takes in dependent rows and raises.
_TARGET = 2.0**-16
_FIRST_ROWS = 16  # for each weight: the nearest rows, which mostly hold all that touch the margin
_TINY, _HUGE = np.finfo(np.float64).smallest_subnormal, np.finfo(np.float64).max
_PROPORTION_OF_MARGIN = 0.25


def widest(
    rows: MergedRows, columns: Columns, support: Support, coef: Floats, intercept: float
) -> tuple[Halfspace, float]:
    """A rule within the limits, and its margin in standard units. The given one keeps the signs.

    It is the widest separator of the rows that the given rule gets right, unless rounding or an
    included column would give that more errors.
    """
    if not np.isfinite([*coef, intercept]).all():
        return with_included(rows, columns.limits, rows.best_constant()), 0.0
    given = rows.count(support, coef, intercept)
    values = rows.columns(given.support)
    weights = _separate(rows, columns, given, values)
    support, given = given.support, with_included(rows, columns.limits, given)
    if weights is None:
        return given, 0.0
    coef, intercept = columns.to_user_units(support, weights)
    if not np.isfinite([*coef, intercept]).all():
        return given, 0.0
    if rows.fit_intercept:
        intercept = _centred_intercept(rows, values, coef, intercept)
    wide = with_included(rows, columns.limits, rows.count(support, coef, intercept))
    if wide.errors > given.errors:
        return given, 0.0
    return wide, float(np.abs(scores_of(values, coef, intercept)).min())


def _separate(rows: MergedRows, columns: Columns, rule: Halfspace, values: Floats) -> Floats | None:
    """Unit standard weights of the hard-margin separator of the rows that `rule` gets right."""
    support, scores = list(rule.support), scores_of(values, rule.coef, rule.intercept)
    with np.errstate(over="ignore"):
        points = (values - columns.centres[support]) / columns.scales[support]
    constant = np.full(len(points), _INTERCEPT_SCALE * rows.fit_intercept)
    points = np.column_stack([points, constant])
    kept = ((scores > 0) == (rows.votes > 0)) & (rows.votes != 0) & points.any(axis=1)
    points = points[kept] * np.sign(rows.votes[kept])[:, None]
    if len(points) == 0 or not np.abs(points).max() < 1e100:
        return None
    signs = np.append(columns.limits.signs[support], 0)
    weights = _shortest(points, np.abs(scores[kept]), signs)
    length = math.hypot(*weights[:-1])
    if not 1e-200 < length < 1e200:
        return None
    weights[(np.abs(weights) < 1e-12 * length) | (weights * signs < 0)] = 0.0
    weights[-1] *= _INTERCEPT_SCALE * rows.fit_intercept
    return weights / length


def _shortest(points: Floats, distances: Floats, signs: Ints) -> Floats:
    """The shortest weights with these signs that give every point a score of at least 1.

    It starts with the points at the least `distances`, and adds those that are left short.
    """
    taken = np.zeros(len(points), dtype=bool)
    waiting, n_more = np.arange(len(points)), _FIRST_ROWS * len(signs)
    while len(waiting):
        taken[waiting[np.argsort(distances[waiting], kind="stable")[:n_more]]] = True
        normals = np.vstack([points[taken], np.diag(signs)[signs != 0]])
        weights = _least_distance(normals, np.arange(len(normals)) < taken.sum())
        distances = points @ weights
        waiting, n_more = np.flatnonzero((distances < 1 - 1e-9) & ~taken), 2 * n_more
    return weights


def _least_distance(normals: Floats, floors: Array) -> Floats:
    """The shortest w with `normals @ w >= floors`, by Lawson and Hanson's reduction."""
    system = np.vstack([normals.T, floors])
    target = np.append(np.zeros(normals.shape[1]), _TARGET)
    touching = (
        nnls(system / np.linalg.norm(system, axis=0), target, maxiter=100 * sum(system.shape))[0]
        > 0
    )
    # Solving on the touching rows alone keeps the digits that a narrow margin cancels in `nnls`.
    return np.linalg.lstsq(normals[touching], system[-1, touching], rcond=None)[0]


def _centred_intercept(rows: MergedRows, values: Floats, coef: Floats, intercept: float) -> float:
    """The middle of the best gap between scores, of those too wide to come from rounding."""
    scores = scores_of(values, coef, 0.0)
    order = np.argsort(scores)
    scores, rounding = scores[order], 2.0**-48 * scores_of(np.abs(values), np.abs(coef), 0.0)[order]
    firsts = np.flatnonzero(np.append(True, np.diff(scores) > rounding[1:] + rounding[:-1]))
    votes = np.add.reduceat(rows.votes[order], firsts)
    _, sign, below, above = best_cut(scores[firsts], votes, True, -rows.total_weight, 0)
    return -threshold_between(below, above) if sign > 0 else intercept


def with_included(rows: MergedRows, limits: Constraints, rule: Halfspace) -> Halfspace:
    """The rule with a weight on every included column, and its errors counted again.

    A weight that is added has an allowed sign, and is too small to move a row across the boundary.
    Only a row on the boundary can change side, and an intercept first moves those off it.
    """
    for column in sorted(set(limits.include) - set(rule.support)):
        scores = scores_of(rows.columns(rule.support), rule.coef, rule.intercept)
        room = _PROPORTION_OF_MARGIN * min(np.abs(scores[scores != 0]).tolist(), default=1.0)
        intercept = rule.intercept
        if rows.fit_intercept and not scores.all():
            intercept -= 2 * room
        values = rows.columns((column,))[:, 0]
        with np.errstate(over="ignore"):
            size = np.clip(room / (np.abs(values).max() or 1.0), _TINY, _HUGE)
        support = tuple(sorted((*rule.support, column)))
        signs = [limits.signs[column]] if limits.signs[column] else _likelier_first(rows, values)
        weights = (np.insert(rule.coef, support.index(column), sign * size) for sign in signs)
        rule = min((rows.count(support, w, intercept) for w in weights), key=lambda r: r.errors)
    return rule


def _likelier_first(rows: MergedRows, values: Floats) -> list[int]:
    """Both signs, starting with the one that the column has on its own."""
    is_high = values > values.min() / 2 + values.max() / 2
    return [1, -1] if (rows.votes * (is_high - is_high.mean())).sum() >= 0 else [-1, 1]
