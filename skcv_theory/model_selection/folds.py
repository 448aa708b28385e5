"""A cross-validated search's plan: first the holdout, and then `cv` over the rows that are left."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit
from sklearn.utils import get_tags

from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import seeded_value
from skcv_theory.bounds.exchangeable import WholeSample
from skcv_theory.bounds.splitting import Sides
from skcv_theory.model_selection.metadata import Metadata
from skcv_theory.model_selection.plan import FRESH_ROWS, Plan, Refusals, Units, drawn_holdout
from skcv_theory.model_selection.splits import (
    is_in_order,
    numbered,
    splits_of,
    treats_rows_as_independent,
)

_ALL_ROWS_USED = Refusals(
    f"The search and the refit used all the rows. Set holdout=0.2, or {FRESH_ROWS}",
    "The search used all the rows. Set keep_predictions=True, or holdout.",
)
_UNKNOWN_SPLITS = Refusals.of_all(
    "The splits of cv may keep related rows together or respect their order, and a statement about "
    "independent rows would then be false. Pass groups= to fit; if the rows are independent, "
    "groups=range(len(X)) says so. For rows in time order, keep the last ones aside, and call "
    "estimate_interval(search, X_last, y_last, block_length=...)."
)


def plan_folds(
    search: Any, like: Estimator, X: Table, y: Column, metadata: Metadata, rng: np.random.Generator
) -> Plan:
    """The plan's rows are those that the search and the refit may see."""
    cv, classifier = search.cv, is_classifier(search.estimator)
    if search.holdout is not None:
        _check_holdout(cv, y is not None and hasattr(like, "predict"))
    if search.memory is not None and hasattr(cv, "split"):  # a later run must find the same splits
        cv = seeded_value(cv, rng.spawn(1)[0])
    needs_y = get_tags(like).target_tags.required
    rows = Rows.of(like, X, y, metadata.fit, metadata.score, needs_y=needs_y)
    if search.holdout is None and (not search.keep_predictions or y is None):
        folds = splits_of(cv, rows, metadata.split, classifier=classifier)
        return Plan(rows, numbered(rows, folds), None, _ALL_ROWS_USED)

    units = Units.of(metadata.groups, len(rows))
    split_params = units.for_splitter(cv, metadata.split)
    if search.holdout is None:
        folds = splits_of(cv, rows, split_params, classifier=classifier)
        refusals = Refusals(_ALL_ROWS_USED.certificate).then(_of_folds(cv, folds, units))
        refusals = refusals.then(Refusals(estimate=units.why_dependent(like, rows)))
        return Plan(rows, numbered(rows, folds), None, refusals, units.groups)

    holdout = drawn_holdout(like, rows, units, search.holdout, rng, search.stratify)
    train, searched = holdout.train, holdout.train_indices
    if units.groups is not None and (cv is None or isinstance(cv, Integral)):
        # Plain folds would reward the candidates that recognise a group.
        cv, split_params = GroupKFold(5 if cv is None else cv), {"groups": units.groups}
    if _lists_rows(cv):
        listed = splits_of(cv, rows, split_params, classifier=classifier)
        folds = [_among(searched, sides) for sides in listed]
    else:
        split_params = Rows(np.arange(len(rows)), None, split_params).take(searched).fit_params
        folds = splits_of(cv, train, split_params, classifier=classifier)
    refusals = holdout.refusals.then(_of_splitter(cv, units))
    if not search.refit:
        refusals = Refusals.but_on_fresh_rows("refit=False leaves no model to speak of. Set refit")
    return Plan(train, numbered(train, folds), holdout, refusals, holdout.train_groups)


def _of_folds(cv: Any, folds: list[Sides], units: Units) -> Refusals:
    """What stands in the way of an estimate from the predictions on the folds."""
    groups = units.groups
    if groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in folds
    ):
        return Refusals(
            estimate="A split of cv has a group on both sides, so its scores are optimistic. Use "
            "GroupKFold or its like."
        )
    return Refusals(needs_blocks=True) if is_in_order(folds) else _of_splitter(cv, units)


def _of_splitter(cv: Any, units: Units) -> Refusals:
    is_known = units.are_declared or treats_rows_as_independent(cv) or type(cv) is WholeSample
    return Refusals() if is_known else _UNKNOWN_SPLITS


def _check_holdout(cv: Any, has_predictions: bool) -> None:
    if not has_predictions:
        raise ValueError("holdout certifies predictions, so it needs y and a model that predicts.")
    if isinstance(cv, TimeSeriesSplit):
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
