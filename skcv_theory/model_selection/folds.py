"""A cross-validated search's plan: first the holdout, and then `cv` over the rows that are left."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, PredefinedSplit
from sklearn.utils import get_tags

from skcv_theory._leakage.case import Units
from skcv_theory._leakage.causes import FRESH_ROWS
from skcv_theory._leakage.gate import Refusal, Verdict, judge
from skcv_theory._leakage.splitters import keeps_time_order
from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import seeded_value
from skcv_theory.bounds.splitting import Sides
from skcv_theory.model_selection._plan.metadata import Metadata
from skcv_theory.model_selection._plan.plan import Plan, case_of, drawn_holdout, params_of_splitter
from skcv_theory.model_selection._plan.splits import numbered, splits_of

_NO_HOLDOUT = Refusal(
    "no holdout",
    "The search used all the rows. For a certificate, set holdout=0.2, or certify on new rows.",
    "allowed",
)
_NOTHING_KEPT = Refusal(
    "no holdout", f"{_NO_HOLDOUT.reason} For an estimate, set keep_predictions=True."
)
_NO_MODEL = Refusal(
    "no model", f"refit=False leaves no model to speak of. Set refit, or {FRESH_ROWS}"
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
        case = case_of(search, like, rows, _units_of_any_groups(metadata.groups, len(rows)))
        # It makes no statement. Its summary and its memory of the rows need only these facts.
        verdict = judge(case, only=["time order", "copies"] if search.refit else ["time order"])
        return Plan(
            rows, numbered(rows, folds), None, case, _without_holdout(verdict, _NOTHING_KEPT)
        )

    units = Units.of(metadata.groups, len(rows))
    split_params = params_of_splitter(cv, units, metadata.split)
    if search.holdout is None:
        folds = splits_of(cv, rows, split_params, classifier=classifier)
        case = replace(case_of(search, like, rows, units), folds=folds)
        verdict = _without_holdout(judge(case), _NO_HOLDOUT)
        return Plan(rows, numbered(rows, folds), None, case, verdict, units.groups)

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
    case = case_of(search, like, rows, units, holdout)
    verdict = judge(case) if search.refit else judge(case).led_by(_NO_MODEL)
    return Plan(train, numbered(train, folds), holdout, case, verdict, holdout.train_groups)


def _without_holdout(verdict: Verdict, refusal: Refusal) -> Verdict:
    """The advice to hold rows out comes first, unless a time order rules that out too."""
    return verdict.followed_by(refusal) if verdict.has("time order") else verdict.led_by(refusal)


def _units_of_any_groups(groups: Column | None, n_rows: int) -> Units:
    """As in `GridSearchCV`, only the splitter has to understand them, so they may be a table."""
    units = attempt(partial(Units.of, groups, n_rows))
    return Units(np.zeros(n_rows, np.int64), True) if isinstance(units, Failure) else units


def _check_holdout(cv: Any, has_predictions: bool) -> None:
    if not has_predictions:
        raise ValueError("holdout certifies predictions, so it needs y and a model that predicts.")
    if keeps_time_order(cv):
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
