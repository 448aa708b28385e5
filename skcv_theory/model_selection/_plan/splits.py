"""Which rows train and which are held out."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, check_cv

from skcv_theory._leakage.case import divides_a_group
from skcv_theory._typing import Column, Ints
from skcv_theory._utils.failures import warn
from skcv_theory._utils.rows import Rows
from skcv_theory.bounds.splitting import Sides, held_of_each_class, n_held_of, sides_of

_AUTO_HELD, _AUTO_LEAST, _AUTO_MOST = 500, 0.1, 0.3


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to score on: `sides` of `rows`, or `rows` and a `holdout`."""

    number: int  # its row in the table of scores, if it is scored
    rows: Rows
    sides: Sides | None = None
    holdout: Rows | None = None
    may_give_winner: bool = False  # whether its best model is worth keeping

    @property
    def n_training_rows(self) -> int:
        return len(self.rows if self.sides is None else self.sides[0])

    @property
    def n_test_rows(self) -> int:
        return len((self.holdout or self.rows) if self.sides is None else self.sides[1])

    def take(self) -> tuple[Rows, Rows]:
        if self.sides is None:
            return self.rows, self.rows if self.holdout is None else self.holdout
        train, test = self.sides
        return self.rows.take(train), self.rows.take(test, train)


def numbered(rows: Rows, folds: list[Sides], start: int = 0) -> list[Split]:
    return [Split(number, rows, sides) for number, sides in enumerate(folds, start)]


def auto_gamma(n_units: int) -> float:
    """The fraction that holds out 500 rows or groups, but from a tenth to three tenths."""
    fraction = min(max(_AUTO_HELD / n_units, _AUTO_LEAST), _AUTO_MOST)
    is_exact = fraction in (_AUTO_LEAST, _AUTO_MOST)
    return fraction if is_exact else math.floor(fraction * 1e12) / 1e12  # rounds up to 500, not 501


def stratified_split(y: Column, gamma: float, rng: np.random.Generator) -> Sides:
    """As many rows, drawn class by class. A class of two rows or more is on both sides."""
    codes = np.unique(np.ravel(y), return_inverse=True)[1]
    counts = held_of_each_class(np.bincount(codes), n_held_of(gamma, len(codes)))
    return sides_of(_places_in_class(codes, rng) < counts[codes])


def given_splits(
    cv: Any, rows: Rows, groups: Ints | None, split_params: dict[str, Any], *, classifier: bool
) -> list[Sides]:
    """The splits of `cv`, checked for rows and groups that are on both sides."""
    if isinstance(cv, Integral) and groups is not None:
        cv, split_params = GroupKFold(cv), {"groups": groups}
    checked = []
    for train, test in splits_of(cv, rows, split_params, classifier=classifier):
        if len(train) == 0 or len(test) == 0:
            raise ValueError("A split of cv has an empty side.")
        if np.isin(test, train).any():
            raise ValueError("The training and holdout rows of a split of cv overlap.")
        if groups is not None and divides_a_group([(train, test)], groups):
            raise ValueError("A split of cv has a group on both sides. Use GroupKFold or its like.")
        checked.append((train, test))
    return checked


def splits_of(
    cv: Any, rows: Rows, split_params: dict[str, Any], *, classifier: bool
) -> list[Sides]:
    """The splits of `cv`, each side as positions."""
    splitter, positions = check_cv(cv, rows.y, classifier=classifier), np.arange(len(rows))
    if isinstance(splitter, PredefinedSplit) and len(splitter.test_fold) != len(rows):
        warn(
            f"PredefinedSplit has {len(splitter.test_fold):,} entries, but X has {len(rows):,} "
            "rows. Rows without an entry are left out of every split."
        )
    n_splits = splitter.get_n_splits(rows.X, rows.y, **split_params)
    splits = list(splitter.split(rows.X, rows.y, **split_params))
    if len(splits) != n_splits:
        raise ValueError(
            "cv.split and cv.get_n_splits return inconsistent results. "
            f"Expected {n_splits} splits, got {len(splits)}"
        )
    if not splits:
        raise ValueError(
            "No fits were performed. Was the CV iterator empty? Were there no candidates? "
            "A generator of splits can be used only once."
        )
    try:
        return [(_picked(positions, train), _picked(positions, test)) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"A split of cv does not fit the {len(rows):,} rows: {error}") from error


def _picked(positions: Ints, side: Any) -> Ints:
    return positions[np.asarray(side)] if np.size(side) else positions[:0]


def _places_in_class(codes: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place in a random order of its class."""
    sizes = np.bincount(codes)
    return _dealt(codes, rng) - (sizes.cumsum() - sizes)[codes]


def _dealt(codes: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place in a random order that takes the classes one after another."""
    return np.argsort(np.lexsort((rng.permutation(len(codes)), codes)))


def inner_splits(
    n_rows: int, n_folds: int, groups: Ints | None, labels: Column | None, rng: np.random.Generator
) -> list[Sides]:
    """Shuffled folds that keep groups whole, or else spread the classes of `labels` evenly."""
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    if n_folds > (n_units := int(units.max()) + 1):
        raise ValueError(f"inner_cv={n_folds} exceeds the {n_units} training rows or groups.")
    if labels is None or groups is not None:
        places = rng.permutation(n_units)[units]
    else:
        places = _dealt(np.unique(np.ravel(labels), return_inverse=True)[1], rng)
    return [sides_of(places % n_folds == fold) for fold in range(n_folds)]
