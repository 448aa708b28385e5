"""From weights that classify well to a rule in the user's units with a wide margin."""

import math

import numpy as np
from scipy.optimize import nnls

from skcv_theory._typing import Array, Floats
from skcv_theory.classifiers._halfspaces.columns import Columns, threshold_between
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support, scores_of
from skcv_theory.classifiers._halfspaces.table_kernels import best_cut

_INTERCEPT_SCALE = 30.0  # a long constant column makes the intercept nearly free


def widest(
    rows: MergedRows, columns: Columns, support: Support, coef: Floats, intercept: float
) -> tuple[Halfspace, float]:
    """A rule with no more errors than the given one, and its margin in standard units.

    It is the widest separator of the rows that the given rule gets right, if rounding allows.
    """
    if not np.isfinite([*coef, intercept]).all():
        return rows.best_constant(), 0.0
    given = rows.count(support, coef, intercept)
    values = rows.columns(given.support)
    right = (scores_of(values, given.coef, intercept) > 0) == (rows.votes > 0)
    weights = _separate(rows, columns, given.support, values, right & (rows.votes != 0))
    if weights is None:
        return given, 0.0
    coef, intercept = columns.to_user_units(given.support, weights)
    if not np.isfinite([*coef, intercept]).all():
        return given, 0.0
    if rows.fit_intercept:
        intercept = _centred_intercept(rows, values, coef, intercept)
    wide = rows.count(given.support, coef, intercept)
    if wide.errors > given.errors:
        return given, 0.0
    return wide, float(np.abs(scores_of(values, coef, intercept)).min())


def _separate(
    rows: MergedRows, columns: Columns, support: Support, values: Floats, kept: Array
) -> Floats | None:
    """Unit standard weights of the hard-margin separator, as a least-distance problem."""
    with np.errstate(over="ignore"):
        points = (values[kept] - columns.centres[list(support)]) / columns.scales[list(support)]
    constant = np.full(len(points), _INTERCEPT_SCALE * rows.fit_intercept)
    points = np.column_stack([points, constant]) * np.sign(rows.votes[kept])[:, None]
    points = points[points.any(axis=1)]
    if len(points) == 0 or not np.abs(points).max() < 1e100:
        return None
    system = np.vstack([points.T, np.ones(len(points))])
    target = np.append(np.zeros(points.shape[1]), 1.0)
    shares = nnls(system, target, maxiter=100 * sum(system.shape))[0]
    # Solving on the touching rows alone keeps the digits that a narrow margin cancels in `shares`.
    touching = points[shares > 0]
    weights = np.linalg.lstsq(touching, np.ones(len(touching)), rcond=None)[0]
    length = math.hypot(*weights[:-1])
    if not 1e-200 < length < 1e200:
        return None
    weights[np.abs(weights) < 1e-12 * length] = 0.0
    weights[-1] *= _INTERCEPT_SCALE * rows.fit_intercept
    return weights / length


def _centred_intercept(rows: MergedRows, values: Floats, coef: Floats, intercept: float) -> float:
    """The middle of the best gap between scores, of those too wide to come from rounding."""
    scores = scores_of(values, coef, 0.0)
    order = np.argsort(scores)
    scores, rounding = scores[order], 2.0**-48 * scores_of(np.abs(values), np.abs(coef), 0.0)[order]
    firsts = np.flatnonzero(np.append(True, np.diff(scores) > rounding[1:] + rounding[:-1]))
    votes = np.add.reduceat(rows.votes[order], firsts)
    _, sign, below, above = best_cut(scores[firsts], votes, True, -rows.total_weight)
    return -threshold_between(below, above) if sign > 0 else intercept
