"""What a fit remembers of its rows, to tell them from new ones when a statement is asked for."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.stats import binom

from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._leakage.fingerprints import (
    as_cells,
    as_sliceable,
    cells_by_name,
    column_names,
    fingerprints,
    without_columns,
)
from skcv_theory._leakage.overlap import RARE, overlap_beyond_chance
from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.stored import from_keys, stored_keys, to_keys

_UNLIKELY = 1e-2  # the chance of charging new rows for the choice
# In a pickle, one new row in five then matches by chance, so that a match proves nothing.
_STORED_VALUES_A_ROW = 4
_ROWS_LOOKED_AT = 500  # to find identifiers
_LABELS_HASHED = 1000
_FEWEST_BYTES = 36  # of their compressed pattern; sorted or periodic labels may be any table's
_STORED = stored_keys("columns", "width", "identifiers", "labels", "n_rows", "has_copies", "groups")
_STORED_OF_DELTA_SHARE = stored_keys("n_candidates", "log_share")


class Match(NamedTuple):
    """What some rows have in common with those of a fit."""

    trained_it: bool = False
    are_further_copies: bool = False  # of training rows that were copies among themselves
    may_have_chosen: bool = True
    are_too_many: bool = False  # those that equal a training row, to be mostly those rows


@dataclass(frozen=True, eq=False, kw_only=True)
class SeenRows:
    """Hashes of a sample of the rows that trained a model, and of those that chose it."""

    columns: tuple[str, ...] = ()
    width: int | None = None  # None if no rows are known
    identifiers: tuple[int, ...] = ()  # not hashed, as callers drop or renumber such columns
    labels: tuple[int, int] | None = None  # how many of the first ones were hashed, and the hash
    n_rows: int = 0  # that trained
    trained_on: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    chosen_on: Array | None = None
    are_cut: bool = False  # the hashes come from a pickle, and are too short to single out a row
    has_copies: bool = False  # equal training rows were copies, and no matter of chance
    groups: Literal["none", "distinct", "shared"] = "none"  # that `fit` was given
    delta_share: DeltaShare = field(default_factory=DeltaShare)

    @classmethod
    def of(
        cls, trained_on: Sequence[Table], chosen_on: Table = None, y: Column = None, **facts: Any
    ) -> Self:
        """Remember tables of training rows, and the `y` that `fit` got. `facts` are more fields."""
        tables = list(map(as_sliceable, trained_on))
        names, first = column_names(tables[0]), as_cells(tables[0], sampled=True)
        samples = [first, *(cells_by_name(table, names, sampled=True) for table in tables[1:])]
        chosen = None if chosen_on is None else cells_by_name(chosen_on, names, sampled=True)
        identifiers = _identifiers(first) if names else ()
        hashes = partial(_hashes, identifiers=identifiers)
        return cls(
            columns=tuple(names),
            width=first.shape[1],
            identifiers=identifiers,
            labels=_hash_of_labels(y, _LABELS_HASHED),
            n_rows=sum(table.shape[0] for table in tables),
            trained_on=np.concatenate(list(map(hashes, samples))),
            chosen_on=None if chosen is None else hashes(chosen),
            **facts,
        )

    def match(self, X: Table, y: Column = None) -> Match:
        """Compare the rows of X with those of the fit, or else `y` if X has other columns."""
        if (given := self._hashes_of(X)) is None:
            return self.match_labels(y)
        given = self._cut(given) if self.are_cut else given
        trained_it = overlap_beyond_chance(self.trained_on, given)
        return Match(
            trained_it,
            self.has_copies and self._has_twins_of(given),
            self.chosen_on is None or _may_overlap(self.chosen_on, given),
            trained_it and self._is_outnumbered_by(given),
        )

    def match_labels(self, y: Column) -> Match:
        """Where rows cannot be compared, the order of its labels still gives a table away."""
        if self.labels is None:
            return Match()
        return Match(trained_it=self.labels == _hash_of_labels(y, self.labels[0]))

    def to_plain(self) -> dict[str, Any]:
        """For a pickle, which shows no row, and does not prove that one was used."""
        hashes = self.trained_on if self.are_cut else self._cut(self.trained_on)
        delta_share = to_keys(self.delta_share, _STORED_OF_DELTA_SHARE)
        return to_keys(self, _STORED) | delta_share | {"cut_hashes": np.sort(hashes)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        return cls(
            **from_keys(plain, _STORED),
            trained_on=plain["cut_hashes"],
            are_cut=True,
            delta_share=DeltaShare(**from_keys(plain, _STORED_OF_DELTA_SHARE)),
        )

    def _hashes_of(self, X: Table) -> Array | None:
        """None if X lacks a column that was hashed."""
        hashed = [name for place, name in enumerate(self.columns) if place not in self.identifiers]
        if hashed and set(hashed) <= set(column_names(X)):
            return _hashes(cells_by_name(X, hashed))
        if self.width is not None and (cells := as_cells(X)).shape[1] == self.width:
            return _hashes(cells, self.identifiers)
        return None

    def _is_outnumbered_by(self, given: Array) -> bool:
        """As a table of frequencies is by any large sample, which holds each of its rows often."""
        trained, n_trained = np.unique(self.trained_on, return_counts=True)
        given = given[np.isin(given, trained)]
        n_given = np.bincount(np.searchsorted(trained, given), minlength=len(trained))
        n_possible = np.minimum(n_given, n_trained * self.n_rows / len(self.trained_on)).sum()
        return bool(len(given) > 2 * n_possible)

    @property
    def _n_cut_values(self) -> int:
        return _STORED_VALUES_A_ROW * max(self.n_rows, 1)

    def _cut(self, hashes: Array) -> Array:
        # The high bits of a product are the well mixed ones.
        return (hashes >> np.uint64(24)) % np.uint64(self._n_cut_values)

    def _has_twins_of(self, given: Array) -> bool:
        """Whether more of the given rows equal a training row than cut hashes would by chance."""
        trained, given = np.unique(self.trained_on), np.unique(given)
        chance = len(trained) / self._n_cut_values if self.are_cut else 0.0
        return bool(binom.sf(np.isin(given, trained).sum() - 1, len(given), chance) < RARE)


def seen_by(model: Estimator) -> SeenRows | None:
    """What a fitted search, threshold classifier or scorecard remembers. Other models keep none."""
    # The type is asked, because a frozen estimator passes on the attributes of its model.
    return getattr(model, "_seen_rows", None) if hasattr(type(model), "_seen_rows") else None


def _hashes(cells: Table, identifiers: Sequence[int] = ()) -> Array:
    # Single precision also recognises a table that was converted to it in the meantime.
    return fingerprints(without_columns(cells, identifiers), np.float32)


def _hash_of_labels(y: Column, n_most: int) -> tuple[int, int] | None:
    if y is None:
        return None
    hashes = _hashes(as_sliceable(y)[:n_most])
    pattern = hashes[1:] > hashes[:-1]
    is_irregular = len(zlib.compress(pattern.tobytes())) >= _FEWEST_BYTES
    return (len(hashes), zlib.crc32(hashes.tobytes())) if is_irregular else None


def _identifiers(cells: Array) -> tuple[int, ...]:
    """The columns of distinct whole numbers or texts, if the others still tell the rows apart."""
    cells = cells[:_ROWS_LOOKED_AT]
    ordered = np.sort(cells.astype(np.float64), axis=0)
    is_distinct = (ordered[1:] > ordered[:-1]).all(axis=0)
    found = tuple(np.flatnonzero(is_distinct & (ordered == np.floor(ordered)).all(axis=0)).tolist())
    return found if found and len(np.unique(_hashes(cells, found))) > 0.9 * len(cells) else ()


def _may_overlap(chosen: Array, given: Array) -> bool:
    # Where most rows have a twin anyway, no test could tell that these are new.
    has_twins = max(np.isin(given, chosen).mean(), np.isin(chosen, given).mean()) > 0.5
    return bool(has_twins) or overlap_beyond_chance(chosen, given, _UNLIKELY)
