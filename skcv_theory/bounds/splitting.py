"""Random splits of one data set in two: plain, stratified, or by group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Self

import numpy as np
from scipy import sparse

from skcv_theory._typing import Array, Ints
from skcv_theory._utils.checks import check_between, is_count
from skcv_theory.theory.tails import as_written

Sides = tuple[Ints, Ints]

MAX_EXACT_SPLITS = 200_000


@dataclass(frozen=True)
class Splitting:
    """All splits that train on a fixed number of the units of each stratum, equally likely.

    A unit is a row, or a group of rows. Without stratification there is one stratum.
    """

    strata: Ints  # of each unit
    train_counts: Ints  # of each stratum
    groups: Ints | None  # the unit of each row

    @classmethod
    def of(cls, n_rows: int, test_size: float, classes: Ints | None, groups: Ints | None) -> Self:
        """Stratified if the rows' `classes` are given. A group goes by its commonest class."""
        n_units = n_rows if groups is None else int(groups.max()) + 1
        if is_count(test_size):
            n_test = int(test_size)
        else:
            n_test = math.ceil(as_written(check_between("test_size", test_size, 0, 1)) * n_units)
        if n_test >= n_units:
            units = "rows" if groups is None else "groups"
            raise ValueError(f"test_size={test_size} leaves none of {n_units} {units} to train on.")

        strata = np.zeros(n_units, np.int64) if classes is None else classes
        if classes is not None and groups is not None:
            strata = np.ravel(sparse.csr_array((np.ones(n_rows), (groups, classes))).argmax(axis=1))
        _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        return cls(strata, sizes - held_of_each_class(sizes, n_test), groups)

    @property
    def n_train(self) -> int:
        return int(self.train_counts.sum())

    @property
    def n_test(self) -> int:
        return len(self.strata) - self.n_train

    def draw(self, rng: np.random.Generator) -> Ints:
        """The training rows of a random split, in random order."""
        order = rng.permutation(len(self.strata))
        if len(self.train_counts) == 1:
            units = order[: self.n_train]
        else:
            members = np.split(order[np.argsort(self.strata[order], kind="stable")], self._starts)
            chosen = [each[:count] for each, count in zip(members, self.train_counts, strict=True)]
            units = rng.permutation(np.concatenate(chosen))
        return units if self.groups is None else rng.permutation(self._rows_of(units))

    def count(self) -> int:
        """The number of all splits. More than can be fitted are refused."""
        sizes = np.bincount(self.strata)
        smaller = np.minimum(self.train_counts, sizes - self.train_counts)
        # The first test spares computing a number with millions of digits.
        if smaller.sum() <= 20:
            n_splits = math.prod(map(math.comb, sizes.tolist(), smaller.tolist()))
            if n_splits <= MAX_EXACT_SPLITS:
                return n_splits
        raise ValueError(
            f"method='exact' would fit every split into {self.n_train:,} and {self.n_test:,}, and "
            f"the limit is {MAX_EXACT_SPLITS:,} splits (20 rows in halves). Use method='resample'."
        )

    def every(self) -> Iterator[Ints]:
        """The training rows of each split, in their given order."""
        members = np.split(np.argsort(self.strata, kind="stable"), self._starts)
        # The smaller side is listed, since the lists are all held at once.
        lists_train = self.n_train <= self.n_test
        choices = (
            combinations(each.tolist(), count if lists_train else len(each) - count)
            for each, count in zip(members, self.train_counts.tolist(), strict=True)
        )
        for sides in product(*choices):
            is_listed = np.zeros(len(self.strata), bool)
            is_listed[list(chain(*sides))] = True
            yield self._rows_of(np.flatnonzero(is_listed == lists_train))

    @property
    def _starts(self) -> Ints:
        return np.bincount(self.strata).cumsum()[:-1]

    def _rows_of(self, units: Ints) -> Ints:
        return units if self.groups is None else np.flatnonzero(np.isin(self.groups, units))


def holdout_split(
    n_rows: int, gamma: float, groups: Ints | None, rng: np.random.Generator | None
) -> Sides:
    """Hold out `gamma` of the rows or groups, rounded up: the last ones if `rng` is None.

    The draw ignores the labels, because a stratified holdout voids the bound.
    """
    if groups is not None:
        return sides_of(_held_groups(groups, gamma, rng)[groups])
    n_held, is_held = n_held_of(gamma, n_rows), np.zeros(n_rows, dtype=bool)
    if rng is None:
        is_held[-n_held:] = True
    else:
        is_held[rng.choice(n_rows, n_held, replace=False, shuffle=False)] = True
    return sides_of(is_held)


def held_of_each_class(sizes: Ints, n_held: int) -> Ints:
    """In proportion to the sizes, but a class of two rows or more is on both sides."""
    quotas = sizes * n_held / sizes.sum()
    counts = np.clip(quotas.astype(np.int64), np.minimum(sizes - 1, 1), sizes - 1)
    if not counts.any():
        raise ValueError("stratify=True needs a class with at least two rows.")
    while (missing := n_held - counts.sum()) and (
        movable := np.flatnonzero(counts < sizes - 1 if missing > 0 else counts > 1)
    ).size:
        counts[movable[((quotas - counts)[movable] * missing).argmax()]] += np.sign(missing)
    return counts


def n_held_of(gamma: float, n_rows: int) -> int:
    n_held = math.ceil(as_written(gamma) * n_rows)
    if n_held >= n_rows:
        raise ValueError(
            f"Holding out {gamma} of n_samples={n_rows} leaves no rows to train on. "
            "Lower gamma, or a search's holdout."
        )
    return n_held


def sides_of(is_held: Array) -> Sides:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _held_groups(groups: Ints, gamma: float, rng: np.random.Generator | None) -> Array:
    """A count of groups that ignores their sizes: stopping at a count of rows would bias them."""
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise ValueError("groups has a single group, which cannot be on both sides.")
    if rng is None:
        order = np.argsort(np.unique(groups[::-1], return_index=True)[1])
    else:
        order = rng.permutation(n_groups)
    n_held = min(math.ceil(as_written(gamma) * n_groups), n_groups - 1)
    return np.isin(np.arange(n_groups), order[:n_held])
