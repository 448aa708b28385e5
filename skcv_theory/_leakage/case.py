"""What the judge is shown: a model, its rows, and what the caller has said of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator

from skcv_theory._leakage.seen_rows import Match, SeenRows, seen_by
from skcv_theory._typing import Column, Estimator, Ints, Table
from skcv_theory._utils.columns import repeated_groups
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import Part, parts_within, transformed
from skcv_theory._utils.rows import Rows, n_rows_of, single_output

_OF_INDEPENDENT_ROWS = (
    *(model_selection.KFold, model_selection.StratifiedKFold, model_selection.LeaveOneOut),
    *(model_selection.RepeatedKFold, model_selection.RepeatedStratifiedKFold),
    *(model_selection.ShuffleSplit, model_selection.StratifiedShuffleSplit),
    model_selection.LeavePOut,
)


class Units(NamedTuple):
    """What is independent: the groups if any of them has several rows, and else the rows."""

    groups: Ints | None
    are_declared: bool  # the caller gave groups, even if each has one row

    @classmethod
    def of(cls, groups: Column | None, n_rows: int) -> Self:
        return cls(repeated_groups(groups, n_rows), groups is not None)

    @property
    def kind(self) -> Literal["none", "distinct", "shared"]:
        """The groups, as a fit remembers them."""
        if self.groups is not None:
            return "shared"
        return "distinct" if self.are_declared else "none"


class EarlierFit(NamedTuple):
    """A model that remembers its rows, and what the tested rows have in common with them."""

    name: str
    seen: SeenRows
    match: Match


@dataclass(frozen=True, eq=False, kw_only=True)
class Case:
    """A statement that is about to be made."""

    estimator: Estimator
    rival: Estimator | None = None  # that it is compared with
    rows: Rows  # as the caller gave them
    units: Units
    has_classes: bool
    trains_on_rows: bool = False  # so only what is frozen within the estimator was fitted elsewhere
    train: Rows | None = None  # and `held`, if there is one holdout
    held: Rows | None = None
    is_held_supplied: bool = False  # as `X_val`, and so no part of `rows`
    folds: Sequence[tuple[Ints, Ints]] = ()  # if the statement rests on their test sides
    is_shuffled: bool = False  # the tested rows are drawn at random, which loses their order
    counts_rows: bool = False  # the statement has no form for groups

    @classmethod
    def of(
        cls, estimator: Estimator, X: Table, y: Column, groups: Column | None, **facts: Any
    ) -> Self:
        """The case of a function's arguments. `facts` are further fields."""
        rows = Rows(X, y)
        return cls(
            estimator=estimator,
            rows=rows,
            units=Units.of(groups, n_rows_of(X)),
            has_classes=has_error_rate(estimator, rows),
            **facts,
        )

    @property
    def samples(self) -> list[Rows]:
        """The tables whose rows are taken to be independent, unless the caller gave groups."""
        if self.units.are_declared:
            return []
        return [self.rows, self.held] if self.is_held_supplied and self.held else [self.rows]

    @cached_property
    def parts(self) -> list[Part]:
        """Every estimator and splitter within the model, at any depth."""
        return list(parts_within([self.estimator, self.rival]))

    @cached_property
    def earlier_fits(self) -> list[EarlierFit]:
        """The fits within the model that remember their rows, each set against the tested rows."""
        X, fits = (self.rows if self.held is None else self.held).X, []
        y = self.held.y if self.held and self.is_held_supplied else self.rows.y
        for part in self.parts:
            if (seen := seen_by(part.value)) is not None and not self._is_fitted_by_an_owner(part):
                name = type(part.value).__name__
                fits += [EarlierFit(name, seen, match) for match in _matches(seen, part, X, y)]
        return fits

    def _is_fitted_by_an_owner(self, part: Part) -> bool:
        """Whether its rows are among those that an outer fit answers for."""
        for owner in reversed(part.owners):
            if isinstance(owner, FrozenEstimator):
                return False
            if seen_by(owner) is not None:
                return True
        return self.trains_on_rows


def _matches(seen: SeenRows, part: Part, X: Table, y: Column) -> list[Match]:
    """The rows as they are given, and as they reach the part behind any steps."""
    if not part.steps:
        return [seen.match(X, y)]
    # A step may have given the search other values in `fit` than it gives now, so the labels are
    # compared too. That match never rules out that these rows made the choice.
    matches = [seen.match(X), seen.match_labels(y)]
    behind_steps = attempt(partial(transformed, part.steps, X))  # they may be unfitted yet
    return matches if isinstance(behind_steps, Failure) else [*matches, seen.match(behind_steps)]


def has_error_rate(estimator: Estimator, rows: Rows) -> bool:
    return is_classifier(estimator) and single_output(rows.y) is not None


def splitter_of(part: Any) -> Any:
    """A splitter itself, or an estimator's `cv`. None if it has none."""
    return part if hasattr(type(part), "get_n_splits") else getattr(part, "__dict__", {}).get("cv")


def treats_rows_as_independent(cv: Any) -> bool:
    """False where `cv` may keep together rows that belong together, or respect their order."""
    # A subclass may do either, as one that purges a time series does.
    is_known = type(cv) in _OF_INDEPENDENT_ROWS or getattr(cv, "_has_independent_rows", False)
    return cv is None or isinstance(cv, Real | str) or is_known


def keeps_time_order(part: Any) -> bool:
    """Whether a splitter or an estimator tests only on rows after those that it trains on."""
    is_series = isinstance(splitter_of(part), model_selection.TimeSeriesSplit)
    return is_series or getattr(part, "_holds_out_last_rows", False)


def divides_a_group(folds: Iterable[tuple[Ints, Ints]], groups: Ints) -> bool:
    return any(np.isin(groups[test], groups[train]).any() for train, test in folds)
