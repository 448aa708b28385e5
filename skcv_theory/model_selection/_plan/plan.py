"""The rows that a search may see, its holdout, and the case that they make for a statement."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import PredefinedSplit

from skcv_theory._leakage.case import Case, Units, has_error_rate
from skcv_theory._leakage.gate import Verdict, judge
from skcv_theory._leakage.splitters import treats_rows_as_independent
from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.rows import Rows
from skcv_theory.bounds.splitting import Sides, holdout_split
from skcv_theory.metrics.outcomes import Targets, check_same_kind, check_same_labels
from skcv_theory.model_selection._plan.splits import Split, auto_gamma, stratified_split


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
class Plan:
    """The rows that the candidates may see, and their splits."""

    rows: Rows
    splits: list[Split]
    holdout: Holdout | None
    case: Case
    verdict: Verdict
    groups: Ints | None = None  # of `rows`


def case_of(
    owner: Estimator, like: Estimator, rows: Rows, units: Units, holdout: Holdout | None = None
) -> Case:
    """What the judge is shown before `owner` is fitted. `like` stands for its candidates."""
    case = Case(
        estimator=type(owner)(**owner.get_params(deep=False)),  # without what an earlier fit left
        rows=rows,
        units=units,
        has_classes=has_error_rate(like, rows),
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
    later = judge(replace(case, estimator=model), only=[c for c in causes if not verdict.has(c)])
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
    return Holdout(*Split(0, rows, sides).take(), *sides, units.groups, len(rows))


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
