"""The rows that a search may see, its holdout, and why no statement would hold on that."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from skcv_theory._leakage import overlap as leaks
from skcv_theory._leakage.copies import why_not_independent
from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.columns import repeated_groups
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.bounds.splitting import Sides, holdout_split
from skcv_theory.metrics.outcomes import Targets, check_same_kind, check_same_labels
from skcv_theory.model_selection.splits import (
    Split,
    auto_gamma,
    is_in_order,
    stratified_split,
    treats_rows_as_independent,
)

FRESH_ROWS = "call certify or holdout_bound on a plain random sample that was not used here."


class Refusals(NamedTuple):
    """Why each kind of statement cannot be made, with the way to get it; None where it can."""

    certificate: str | None = None
    estimate: str | None = None
    needs_blocks: bool = False  # the rows may be in time order

    def then(self, later: "Refusals") -> "Refusals":
        """These reasons, and the `later` ones where there is none yet."""
        return Refusals(
            self.certificate or later.certificate,
            self.estimate or later.estimate,
            self.needs_blocks or later.needs_blocks,
        )

    def no_certificate(self, offers_estimate: bool = True) -> str:
        """The refusal of a certificate, which points to an estimate where there is one."""
        refusal = f"No certificate holds. {self.certificate}"
        if offers_estimate and self.estimate is None and "estimate_interval" not in refusal:
            blocks = "block_length=..." * self.needs_blocks
            refusal += f" estimate_interval({blocks}) gives an approximate interval."
        return refusal

    @classmethod
    def of_all(cls, reason: str | None) -> Self:
        return cls(reason, reason)

    @classmethod
    def but_on_fresh_rows(cls, reason: str | None) -> Self:
        return cls.of_all(reason and f"{reason}, or {FRESH_ROWS}")


UNDER_CV = Refusals(
    "The splits of cv may be stratified, ordered or several, and no bound covers those. "
    f"Use gamma in place of cv (inner_cv adds folds), or {FRESH_ROWS}"
)
AFTER_REFIT = Refusals(
    "refit=True trained the model on the holdout too, so no rows are left to certify it. "
    f"Use refit=False, or {FRESH_ROWS}"
)
IN_ORDER = Refusals(
    "shuffle=False says that the rows may be in time order, and no bound covers later rows of a "
    "series. estimate_interval(block_length=...) gives an estimate.",
    needs_blocks=True,
)
_ESTIMATOR_IN_ORDER = (
    "The estimator's own TimeSeriesSplit says that the rows are in time order, and no bound covers "
    "later rows of a series. Hold out the last rows, as the selector's shuffle=False does, and "
    "call estimate_interval(block_length=...)."
)


class Units(NamedTuple):
    """What is independent: the groups if any of them has several rows, and else the rows."""

    groups: Ints | None
    are_declared: bool  # the caller gave groups, even if each has one row

    @classmethod
    def of(cls, groups: Column | None, n_rows: int) -> Self:
        return cls(repeated_groups(groups, n_rows), groups is not None)

    def for_splitter(self, cv: Any, params: dict[str, Any]) -> dict[str, Any]:
        """`params` without the groups, where `cv` would only warn that it has no use for them."""
        is_idle = self.groups is None and treats_rows_as_independent(cv)
        return {} if is_idle or isinstance(cv, PredefinedSplit) else params

    def why_dependent(self, estimator: Estimator, rows: Rows) -> str | None:
        """A reason if the rows hold copies that the caller has said nothing of."""
        if self.are_declared:
            return None
        return why_not_independent(rows.X, rows.y, has_error_rate(estimator, rows))


@dataclass(frozen=True)
class Holdout:
    """One set of rows that is kept from training."""

    train: Rows
    rows: Rows
    train_indices: Ints
    indices: Ints | None  # None if the caller supplied the rows
    groups: Ints | None  # of all the rows of X
    n_rows: int  # of X
    refusals: Refusals
    is_stratified: bool = False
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
    refusals: Refusals
    groups: Ints | None = None  # of `rows`


def has_error_rate(estimator: Estimator, rows: Rows) -> bool:
    return is_classifier(estimator) and single_output(rows.y) is not None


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
    order = IN_ORDER if rng is None else Refusals.of_all(_why_in_order(estimator))
    holdout = _holdout_of(estimator, rows, units, sides, order)
    return replace(holdout, is_stratified=stratify, gamma=fraction)


def listed_holdout(estimator: Estimator, rows: Rows, units: Units, sides: Sides) -> Holdout:
    """The one split of the caller's `cv`."""
    refusals = UNDER_CV._replace(needs_blocks=is_in_order([sides]))
    return _holdout_of(estimator, rows, units, sides, refusals)


def supplied_holdout(
    estimator: Estimator,
    rows: Rows,
    units: Units,
    X: Table,
    validation: tuple[Table, Column, Column | None],
    is_stratified: bool = False,
    is_shuffled: bool = True,
) -> Holdout:
    """The caller's `X_val`, `y_val` and weights. `X` is the table that `rows` were made from."""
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
    reason = leaks.why_overlapping(X, validation[0], rows, held)
    if reason is None and units.groups is not None:
        reason = "The groups of X_val are not known. Let gamma draw the holdout by groups"
    refusals = _found_before_any_fit(estimator, units, rows, held, [rows, held], reason)
    if not is_shuffled:
        refusals = refusals.then(IN_ORDER)
    elif reason := _why_in_order(estimator):
        refusals = refusals.then(Refusals(reason, needs_blocks=True))
    return Holdout(
        rows, held, np.arange(len(rows)), None, units.groups, len(rows), refusals, is_stratified
    )


def _holdout_of(
    estimator: Estimator, rows: Rows, units: Units, sides: Sides, refusals: Refusals
) -> Holdout:
    train, held = Split(0, rows, sides).take()
    found = _found_before_any_fit(estimator, units, train, held, [rows])
    return Holdout(train, held, *sides, units.groups, len(rows), found.then(refusals))


def _found_before_any_fit(
    estimator: Estimator,
    units: Units,
    train: Rows,
    held: Rows,
    tables: list[Rows],
    leak: str | None = None,
) -> Refusals:
    if leak := leak or leaks.why_passed_to_fit(estimator, train, held):
        return Refusals.but_on_fresh_rows(leak)
    reasons = (units.why_dependent(estimator, rows) for rows in tables)
    return Refusals.of_all(next(filter(None, reasons), None))


def _why_in_order(estimator: Estimator) -> str | None:
    values = estimator.get_params().values()
    return _ESTIMATOR_IN_ORDER if any(isinstance(v, TimeSeriesSplit) for v in values) else None


def _check_can_stratify(estimator: Estimator, rows: Rows) -> None:
    if not has_error_rate(estimator, rows):
        raise ValueError(
            "stratify=True draws class by class, so it needs a classifier with one output."
        )
