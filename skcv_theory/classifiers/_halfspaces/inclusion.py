"""Weights for included columns that a rule has no use for."""

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, scores_of

_TINY, _HUGE = np.finfo(np.float64).smallest_subnormal, np.finfo(np.float64).max
_SHARE_OF_MARGIN = 0.25


def with_included(rows: MergedRows, limits: Constraints, rule: Halfspace) -> Halfspace:
    """The rule with a weight on every included column, and its errors counted again.

    A weight that is added has an allowed sign, and is too small to move a row across the boundary.
    Only a row on the boundary can change side, and an intercept first moves those off it.
    """
    for column in sorted(set(limits.include) - set(rule.support)):
        scores = scores_of(rows.columns(rule.support), rule.coef, rule.intercept)
        room = _SHARE_OF_MARGIN * min(np.abs(scores[scores != 0]).tolist(), default=1.0)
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
