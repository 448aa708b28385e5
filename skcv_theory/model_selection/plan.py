"""The splits of a search, its independent units, and why no bound would hold."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import indexable

from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.rows import Rows, check_no_missing_target, n_rows_of, single_output
from skcv_theory.metrics.outcomes import check_same_kind
from skcv_theory.model_selection import leaks
from skcv_theory.model_selection.duplicate_rows import warn_of_copies
from skcv_theory.model_selection.splits import Sides, holdout_split, stratified_split

FRESH_ROWS = "call certify or holdout_bound on a plain random sample that was not used here."


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to score on: `sides` of `rows`, or `rows` and a `holdout`."""

    rows: Rows
    sides: Sides | None = None
    holdout: Rows | None = None

    def take(self) -> tuple[Rows, Rows]:
        if self.sides is None:
            return self.rows, self.rows if self.holdout is None else self.holdout
        train, test = self.sides
        return self.rows.take(train), self.rows.take(test, train)


class Refusals(NamedTuple):
    """Why each kind of statement cannot be made, with the way to get it; None where it can."""

    bound: str | None = None
    certificate: str | None = None
    estimate: str | None = None

    def then(self, later: "Refusals") -> "Refusals":
        """These reasons, and the `later` ones where there is none yet."""
        return Refusals(*(mine or theirs for mine, theirs in zip(self, later, strict=True)))

    def no_certificate(self) -> str:
        """The refusal of a certificate, which points to an estimate where there is one."""
        refusal = f"No certificate holds. {self.certificate}"
        if self.estimate is None and "estimate_interval" not in refusal:
            refusal += " estimate_interval() gives an approximate interval."
        return refusal

    @classmethod
    def to_guarantees(cls, reason: str) -> "Refusals":
        return cls(reason, reason)

    @classmethod
    def to_all(cls, reason: str | None) -> "Refusals":
        return cls() if reason is None else cls(*[f"{reason}, or {FRESH_ROWS}"] * 3)


UNDER_CV = Refusals.to_guarantees(
    "The splits of cv may be stratified, ordered or several, and no bound covers those. "
    f"Use gamma in place of cv (inner_cv adds folds), or {FRESH_ROWS}"
)
AFTER_REFIT = Refusals.to_guarantees(
    "refit=True trained the model on the holdout too, so no rows are left to certify it. "
    f"Use refit=False, or {FRESH_ROWS}"
)


@dataclass(frozen=True)
class Holdout:
    """One set of rows that is kept from training."""

    train: Rows
    rows: Rows
    train_indices: Ints
    indices: Ints | None  # None if the caller supplied the rows
    groups: Ints | None  # of all the rows of X
    is_stratified: bool = False
    obstacles: Refusals = Refusals()  # noqa: RUF009

    @property
    def split(self) -> Split:
        return Split(self.train, holdout=self.rows)

    @property
    def train_groups(self) -> Ints | None:
        return None if self.groups is None else self.groups[self.train_indices]

    @property
    def held_groups(self) -> Ints | None:
        if self.groups is None or self.indices is None:
            return None
        return np.unique(self.groups[self.indices], return_inverse=True)[1]

    def hindered_by(self, obstacles: Refusals) -> "Holdout":
        return replace(self, obstacles=self.obstacles.then(obstacles))


@dataclass(frozen=True)
class Plan:
    """All the rows, their splits, and the holdout if a statement can rest on one."""

    rows: Rows
    splits: list[Split]
    holdout: Holdout | None
    groups: Ints | None = None  # of `rows`


def has_error_rate(estimator: Estimator, rows: Rows) -> bool:
    return is_classifier(estimator) and single_output(rows.y) is not None


def draw_holdout(
    estimator: Estimator,
    rows: Rows,
    groups: Ints | None,
    fraction: float,
    rng: np.random.Generator | None,
    stratify: bool,
) -> Holdout:
    """Set a `fraction` of the rows or groups aside: the last ones if `rng` is None."""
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
    holdout = holdout_of(rows, sides, groups, stratify)
    if rng is None:
        in_order = (
            "shuffle=False held out the last rows. If the rows are in time order, no bound covers "
            "later ones. estimate_interval(block_length=...) gives an estimate."
        )
        is_testable = has_error_rate(estimator, rows) and groups is None
        drift = leaks.why_not_exchangeable(holdout.train, holdout.rows) if is_testable else None
        holdout = holdout.hindered_by(Refusals(drift and f"{drift} Or {FRESH_ROWS}", in_order))
    return holdout


def holdout_of(
    rows: Rows, sides: Sides, groups: Ints | None, is_stratified: bool = False
) -> Holdout:
    return Holdout(*Split(rows, sides).take(), *sides, groups, is_stratified)


def supplied_holdout(
    estimator: Estimator,
    rows: Rows,
    groups: Ints | None,
    X: Table,
    validation: tuple[Table, Column, Column | None],
    stratify: bool,
) -> Holdout:
    """The caller's `X_val`, `y_val` and weights. `X` is the table that `rows` were made from."""
    X_val, y_val, weights = indexable(*validation)
    check_count("The number of rows in X_val", n_rows_of(y_val))
    check_no_missing_target(y_val)
    held = Rows(X_val, y_val, {}, {} if weights is None else {"sample_weight": weights})
    if stratify:
        _check_can_stratify(estimator, rows)
    if has_error_rate(estimator, rows):
        check_same_kind(rows.y, held.y)
    obstacles = Refusals.to_all(leaks.why_overlapping(X, validation[0], rows, held))
    if groups is not None:
        unknown = "The groups of X_val are not known. Let gamma draw the holdout by groups"
        obstacles = obstacles.then(Refusals.to_all(unknown))
    return Holdout(rows, held, np.arange(len(rows)), None, groups, stratify, obstacles)


def inspected(estimator: Estimator, holdout: Holdout) -> Holdout:
    """The holdout with every obstacle that can be seen before any fit."""
    leak = leaks.why_passed_to_fit(estimator, holdout.train, holdout.rows)
    holdout = holdout.hindered_by(Refusals.to_all(leak))
    is_classification = has_error_rate(estimator, holdout.train)
    if holdout.obstacles.estimate is None:
        warn_of_copies(holdout.train, holdout.rows, is_classification)
    reason = None
    if not is_classification:
        reason = (
            "bound_ speaks of an error rate, so it needs a classifier with one output. "
            "certify() covers a regressor's error."
        )
    elif holdout.groups is not None:
        reason = (
            "Rows of one group are not independent, so bound_ and holdout_bound, which count rows, "
            "would be false. certify() counts the groups."
        )
    elif holdout.is_stratified:
        reason = (
            "The holdout is stratified, and bound_ and holdout_bound need a plain random sample. "
            "certify() speaks of the holdout's class mix."
        )
    # Each of these reasons points to certify(), which may have an obstacle of its own.
    return holdout.hindered_by(Refusals(reason and (holdout.obstacles.certificate or reason)))


def _check_can_stratify(estimator: Estimator, rows: Rows) -> None:
    if not has_error_rate(estimator, rows):
        raise ValueError(
            "stratify=True draws class by class, so it needs a classifier with one output."
        )
