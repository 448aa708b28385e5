"""The rows that a search may see, its holdout and folds, and the verdict on them."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import (
    GroupKFold,
    PredefinedSplit,
)
from sklearn.utils import get_tags

from skcv_theory._leakage.case import (
    Case,
    Units,
    has_error_rate,
    keeps_time_order,
    treats_rows_as_independent,
)
from skcv_theory._leakage.causes import FRESH_ROWS
from skcv_theory._leakage.gate import Refusal, Verdict, judge
from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import weight_key
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import seeded_value
from skcv_theory.bounds.splitting import Sides, holdout_split
from skcv_theory.metrics.outcomes import Targets, check_same_kind, check_same_labels
from skcv_theory.model_selection._plan.metadata import Metadata, addressed, sort_metadata
from skcv_theory.model_selection._plan.splits import (
    Split,
    auto_gamma,
    given_splits,
    numbered,
    splits_of,
    stratified_split,
)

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
_VALIDATION = ("X_val", "y_val", "sample_weight_val")
_UNDER_CV = Refusal(
    "cv",
    "The splits of cv may be stratified, ordered or several, and no bound covers those. "
    f"Use gamma in place of cv (inner_cv adds folds), or {FRESH_ROWS}",
    "allowed",
)
_SEVERAL_SPLITS = Refusal(
    "several splits",
    "Several splits leave no holdout. PathSearchCV(keep_predictions=True) gives an estimate after "
    "cross-validation.",
)
_AFTER_REFIT = Refusal(
    "refit",
    "refit=True trained the model on the holdout too, so no rows are left to certify it. "
    f"Use refit=False, or {FRESH_ROWS}",
    "allowed",
)


@dataclass(frozen=True)
class Holdout:
    """One set of rows that is kept from training."""

    train: Rows
    rows: Rows
    train_indices: Ints
    indices: Ints | None  # None if the caller supplied the rows
    groups: Ints | None  # of all the rows of X
    n_rows: int  # of X
    is_stratified: bool = False
    is_shuffled: bool = False  # drawn at random
    gamma: float | None = None  # the fraction that was drawn

    @property
    def is_plain_draw(self) -> bool:
        return self.gamma is not None and not self.is_stratified

    @property
    def train_groups(self) -> Ints | None:
        return None if self.groups is None else self.groups[self.train_indices]

    @property
    def held_groups(self) -> Ints | None:
        if self.groups is None or self.indices is None:
            return None
        return np.unique(self.groups[self.indices], return_inverse=True)[1]


@dataclass(frozen=True)
class DataPlan:
    """The rows that the candidates may see, and their splits."""

    rows: Rows
    splits: list[Split]  # whose scores make the choice
    holdout: Holdout | None  # on which the winner is certified
    case: Case  # what the gate was shown
    verdict: Verdict  # and what it said
    groups: Ints | None = None  # of `rows`
    inner_folds: tuple[Split, ...] = ()  # of a holdout's training rows; they only aid the choice
    # A selector's fit on all rows, which gives several folds their common default range. It is not
    # scored, so its number lies beyond the table.
    all_rows: Split | None = None


def case_of(
    owner: Estimator, pattern: Estimator, rows: Rows, units: Units, holdout: Holdout | None = None
) -> Case:
    """What the judge is shown before `owner` is fitted. `pattern` stands for its candidates."""
    case = Case(
        estimator=type(owner)(**owner.get_params(deep=False)),  # without what an earlier fit left
        rows=rows,
        units=units,
        has_classes=has_error_rate(pattern, rows),
        trains_on_rows=True,
    )
    if holdout is None:
        return case
    return replace(
        case,
        train=holdout.train,
        held=holdout.rows,
        is_held_supplied=holdout.indices is None,
        is_shuffled=holdout.is_shuffled,
    )


def verdict_after_fit(case: Case, verdict: Verdict, model: Estimator) -> Verdict:
    """Only the fitted model shows which splitter a grid gave it, and what its steps pass on."""
    causes = ("training rows", "time order", "unknown splits")
    still_open = [cause for cause in causes if not verdict.has(cause)]
    later = judge(replace(case, estimator=model), only=still_open)
    return verdict.followed_by(*later.refusals)


def params_of_splitter(cv: Any, units: Units, params: dict[str, Any]) -> dict[str, Any]:
    """`params` without the groups, where `cv` would only warn that it has no use for them."""
    is_idle = units.groups is None and treats_rows_as_independent(cv)
    return {} if is_idle or isinstance(cv, PredefinedSplit) else params


def drawn_holdout(
    estimator: Estimator,
    rows: Rows,
    units: Units,
    fraction: float | str,
    rng: np.random.Generator | None,
    stratify: bool = False,
) -> Holdout:
    """Set a `fraction` of the rows or groups aside: the last ones if `rng` is None."""
    groups = units.groups
    if isinstance(fraction, str):
        fraction = auto_gamma(max(len(rows), 1) if groups is None else int(groups.max()) + 1)
    if not stratify:
        sides = holdout_split(len(rows), fraction, groups, rng)
    elif groups is not None or rng is None:
        other = "shuffle=False" if rng is None else "groups"
        raise ValueError(
            f"stratify=True draws single rows at random, so it cannot go with {other}."
        )
    else:
        _check_can_stratify(estimator, rows)
        sides = stratified_split(rows.y, fraction, rng)
    holdout = listed_holdout(rows, units, sides)
    return replace(holdout, is_stratified=stratify, is_shuffled=rng is not None, gamma=fraction)


def listed_holdout(rows: Rows, units: Units, sides: Sides) -> Holdout:
    """The rows of one split."""
    train, held = Split(0, rows, sides).take()
    train_indices, held_indices = sides
    return Holdout(train, held, train_indices, held_indices, units.groups, len(rows))


def supplied_holdout(
    estimator: Estimator,
    rows: Rows,
    units: Units,
    validation: tuple[Table, Column, Column | None],
    is_stratified: bool = False,
) -> Holdout:
    """The caller's `X_val`, `y_val` and weights."""
    X_val, y_val, weights = validation
    # A precomputed kernel of the holdout is not square, so its rows are checked as plain ones.
    plain = BaseEstimator() if rows.pairwise else estimator
    held = Rows.of(plain, X_val, y_val, {}, {} if weights is None else {"sample_weight": weights})
    check_count("The number of rows in X_val", len(held))
    if is_stratified:
        _check_can_stratify(estimator, rows)
    if has_error_rate(estimator, rows):
        check_same_kind(rows.y, held.y)
        check_same_labels(Targets(np.ravel(held.y), np.unique(rows.y)))
    return Holdout(rows, held, np.arange(len(rows)), None, units.groups, len(rows), is_stratified)


def _check_can_stratify(estimator: Estimator, rows: Rows) -> None:
    if not has_error_rate(estimator, rows):
        raise ValueError(
            "stratify=True draws class by class, so it needs a classifier with one output."
        )


def plan_folds(
    search: Any,
    pattern: Estimator,
    X: Table,
    y: Column,
    metadata: Metadata,
    rng: np.random.Generator,
) -> DataPlan:
    """A cross-validated search's plan: first the holdout, and then `cv` over the other rows."""
    cv, classifier = search.cv, is_classifier(search.estimator)
    if search.holdout is not None:
        _check_holdout(cv, y is not None and hasattr(pattern, "predict"))
    if search.memory is not None and hasattr(cv, "split"):  # a later run must find the same splits
        cv = seeded_value(cv, rng.spawn(1)[0])
    needs_y = get_tags(pattern).target_tags.required
    rows = Rows.of(pattern, X, y, metadata.fit, metadata.score, needs_y=needs_y)
    if search.holdout is None and (not search.keep_predictions or y is None):
        folds = splits_of(cv, rows, metadata.split, classifier=classifier)
        case = case_of(search, pattern, rows, _units_of_any_groups(metadata.groups, len(rows)))
        # It makes no statement. Its summary and its memory of the rows need only these facts.
        verdict = judge(case, only=["time order", "copies"] if search.refit else ["time order"])
        verdict = _without_holdout(verdict, _NOTHING_KEPT)
        return DataPlan(rows, numbered(rows, folds), None, case, verdict)

    units = Units.of(metadata.groups, len(rows))
    split_params = params_of_splitter(cv, units, metadata.split)
    if search.holdout is None:  # the predictions on the folds are kept, for an estimate
        folds = splits_of(cv, rows, split_params, classifier=classifier)
        case = replace(case_of(search, pattern, rows, units), folds=folds)
        verdict = _without_holdout(judge(case), _NO_HOLDOUT)
        return DataPlan(rows, numbered(rows, folds), None, case, verdict, units.groups)

    holdout = drawn_holdout(pattern, rows, units, search.holdout, rng, search.stratify)
    train, searched = holdout.train, holdout.train_indices
    if units.groups is not None and (cv is None or isinstance(cv, Integral)):
        # Plain folds would reward the candidates that recognise a group.
        cv, split_params = GroupKFold(5 if cv is None else cv), {"groups": units.groups}
    if _lists_rows(cv):
        listed = splits_of(cv, rows, split_params, classifier=classifier)
        folds = [_among(searched, sides) for sides in listed]
    else:
        # The splitter's metadata is cut down to the searched rows, as that of a fit would be.
        split_params = Rows(np.arange(len(rows)), None, split_params).take(searched).fit_params
        folds = splits_of(cv, train, split_params, classifier=classifier)
    case = case_of(search, pattern, rows, units, holdout)
    verdict = judge(case) if search.refit else judge(case).led_by(_NO_MODEL)
    return DataPlan(train, numbered(train, folds), holdout, case, verdict, holdout.train_groups)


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
    """Whether `cv` names rows of X, and is no rule that can split any rows."""
    is_rule = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not is_rule or isinstance(cv, PredefinedSplit)


def _among(searched: Ints, sides: Sides) -> Sides:
    """Positions in X as positions among the `searched` rows, less those of the holdout."""
    train, test = (np.searchsorted(searched, side[np.isin(side, searched)]) for side in sides)
    return train, test


def plan_holdout(
    selector: Estimator,
    pattern: Estimator,
    X: Table,
    y: Column,
    params: dict[str, Any],
    rng: np.random.Generator,
) -> DataPlan:
    """The selector's split: the caller's `X_val`, that of `cv`, or one that `gamma` draws."""
    validation: Any = tuple(params.pop(name) for name in _VALIDATION)
    metadata = sort_metadata(selector, addressed(pattern, params), weight_key(pattern))
    rows, cv = Rows.of(pattern, X, y, metadata.fit, metadata.score), selector.cv
    units, stratify = Units.of(metadata.groups, len(rows)), selector.stratify
    if validation[0] is not None:
        holdout = supplied_holdout(pattern, rows, units, validation, stratify)
    elif cv is None:
        shuffler = rng if selector.shuffle else None
        holdout = drawn_holdout(pattern, rows, units, selector.gamma, shuffler, stratify)
    else:
        cv = seeded_value(cv, rng.spawn(1)[0]) if hasattr(cv, "split") else cv
        split_params = params_of_splitter(cv, units, metadata.split)
        folds = given_splits(
            cv, rows, units.groups, split_params, classifier=is_classifier(pattern)
        )
        if len(folds) > 1:
            if not selector.refit:
                raise ValueError(f"cv has {len(folds)} splits and so no one model: set refit=True.")
            if selector.inner_cv is not None:
                raise ValueError("inner_cv needs one holdout, but cv has several splits.")
            case = case_of(selector, pattern, rows, units)
            verdict = judge(case, only=["copies"]).led_by(_UNDER_CV, _SEVERAL_SPLITS)
            return DataPlan(rows, numbered(rows, folds), None, case, verdict)
        holdout = listed_holdout(rows, units, folds[0])
    case = case_of(selector, pattern, rows, units, holdout)
    verdict = judge(case) if cv is None else judge(case).led_by(_UNDER_CV)
    if selector.refit:
        verdict = verdict.followed_by(_AFTER_REFIT)
    split = Split(0, holdout.train, holdout=holdout.rows, may_give_winner=True)
    return DataPlan(rows, [split], holdout, case, verdict)
