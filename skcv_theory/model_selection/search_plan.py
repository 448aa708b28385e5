"""`PathSearchCV`'s plan: first the holdout, and then `cv` over the rows that are left."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.utils import get_tags

from skcv_theory._typing import Column, Ints, Table
from skcv_theory._utils.checks import check_between
from skcv_theory._utils.rows import Rows
from skcv_theory.certificates.predictions import group_codes
from skcv_theory.model_selection.grid import representative
from skcv_theory.model_selection.metadata import Metadata
from skcv_theory.model_selection.plan import Plan, Split, draw_holdout, inspected
from skcv_theory.model_selection.splits import Sides, splits_of


def plan_search(
    search: Any, X: Table, y: Column, metadata: Metadata, rng: np.random.Generator
) -> Plan:
    """The plan's rows are those that the search and the refit may see."""
    estimator = representative(search.estimator, search.param_grid)
    if search.holdout is not None:
        _check_holdout(search, y is not None and hasattr(estimator, "predict"))
    needs_y = get_tags(estimator).target_tags.required
    rows = Rows.of(estimator, X, y, metadata.fit, metadata.score, needs_y=needs_y)
    cv, classifier = search.cv, is_classifier(search.estimator)
    if search.holdout is None:
        splits = splits_of(cv, rows, metadata.split, classifier=classifier)
        groups = group_codes(metadata.groups, len(rows)) if search.keep_predictions else None
        return Plan(rows, [Split(rows, sides) for sides in splits], None, groups)

    groups = group_codes(metadata.groups, len(rows))
    holdout = draw_holdout(estimator, rows, groups, search.holdout, rng, search.stratify)
    holdout = inspected(estimator, holdout)
    train, searched = holdout.train, holdout.train_indices
    if _lists_rows(cv):
        listed = splits_of(cv, rows, metadata.split, classifier=classifier)
        splits = [_among(searched, sides) for sides in listed]
    else:
        split_params = Rows(np.arange(len(rows)), None, metadata.split).take(searched).fit_params
        splits = splits_of(cv, train, split_params, classifier=classifier)
    return Plan(train, [Split(train, sides) for sides in splits], holdout, holdout.train_groups)


def _check_holdout(search: Any, has_predictions: bool) -> None:
    check_between("holdout", search.holdout, 0, 1)
    if not has_predictions:
        raise ValueError("holdout certifies predictions, so it needs y and a model that predicts.")
    if isinstance(search.cv, TimeSeriesSplit):
        raise ValueError(
            "holdout draws rows at random, and TimeSeriesSplit says that they are in time order, "
            "where no bound holds. Keep the last rows aside yourself, and call "
            "estimate_interval(search, X_last, y_last, block_length=...)."
        )


def _lists_rows(cv: Any) -> bool:
    is_rule = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not is_rule or isinstance(cv, PredefinedSplit)


def _among(searched: Ints, sides: Sides) -> Sides:
    """Positions in X as positions among the `searched` rows, less those of the holdout."""
    train, test = (np.searchsorted(searched, side[np.isin(side, searched)]) for side in sides)
    return train, test
