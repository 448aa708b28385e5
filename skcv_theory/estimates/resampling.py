"""Resamples as weights for the rows, so that a metric takes many of them at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.checks import check_count
from skcv_theory.metrics.base import UndefinedMetric, ratio

CELLS_AT_ONCE = 2**16  # a batch stays in the processor's cache
_MOST_FOLDS = 100
_MOST_POOLS = 5000  # which tell a standard error to 1%, as well as 5,000 resamples do
_FEWEST_DISJOINT_BLOCKS = 100


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws units: rows, whole groups, or blocks of consecutive rows that wrap around the end."""

    n_rows: int
    groups: Ints | None = None
    block_length: int | None = None
    strata: Ints | None = None  # rows are drawn within each, so that its size stays
    weights: Floats | None = None  # which travel with their rows

    def __post_init__(self) -> None:
        if self.block_length is not None:
            if self.groups is not None or self.strata is not None:
                other = "class_mix" if self.groups is None else "groups"
                raise ValueError(f"{other} and block_length cannot go together; give one of them.")
            check_count("block_length", self.block_length, 1)
            if self.block_length > (longest := max(self.n_rows // 2, 1)):
                raise UndefinedMetric(
                    f"block_length must be an integer from 1 to {longest}; got {self.block_length}."
                )
        if self.n_units < 2:
            raise UndefinedMetric(f"Resampling needs at least two {self.units}; got one.")

    @property
    def units(self) -> str:
        return "groups" if self.groups is not None else "blocks" if self.block_length else "rows"

    @cached_property
    def unit_of_rows(self) -> Ints:
        """Each row's unit. For this purpose, blocks are laid end to end."""
        if self.groups is not None:
            return self.groups
        return np.arange(self.n_rows) // (self.block_length or 1)

    @cached_property
    def n_units(self) -> int:
        return int(self.unit_of_rows.max()) + 1

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def draws(
        self, n_resamples: int, rng: np.random.Generator, cells_at_once: int = CELLS_AT_ONCE
    ) -> Iterator[Floats]:
        """Batches of [resample, row]: how often each row was drawn, times its weight."""
        batch = max(cells_at_once // self.n_rows, 1)
        n = self.n_rows if self.groups is None else self.n_units
        for start in range(0, n_resamples, batch):
            size = min(batch, n_resamples - start)
            drawn = self._drawn(size, n, rng) + n * np.arange(size)[:, np.newaxis]
            counts = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).astype(float)
            counts = counts if self.groups is None else counts.take(self.groups, axis=1)
            yield counts if self.weights is None else counts * self.weights

    def jackknife(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Batches of [fold, row]: the weights of all the rows but one fold of the units."""
        n_folds, batch = min(self.n_units, _MOST_FOLDS), max(CELLS_AT_ONCE // self.n_rows, 1)
        folds = (rng.permutation(self.n_units) % n_folds)[self.unit_of_rows]
        for start in range(0, n_folds, batch):
            left_out = np.arange(start, min(start + batch, n_folds))
            kept = (folds != left_out[:, np.newaxis]).astype(float)
            if self.strata is not None and self.weights is not None:
                sizes = np.bincount(self.strata)
                for row in kept:  # the rest of a stratum makes up for what is left out
                    row *= ratio(sizes, np.bincount(self.strata, row), 0)[self.strata]
            yield kept if self.weights is None else kept * self.weights

    def pooled(self, rng: np.random.Generator) -> "tuple[csr_array, Resampler] | None":
        """Deal many rows into few pools: `members[pool, row]`, and a resampler of the pools.

        Pools of independent units are independent too, so drawing them estimates the same spread.
        None if there is nothing to gain.
        """
        too_few_blocks = self.block_length is not None and self.n_units < _FEWEST_DISJOINT_BLOCKS
        if self.n_rows <= 2 * _MOST_POOLS or too_few_blocks:
            return None
        strata = np.zeros(self.n_units, np.int64) if self.strata is None else self.strata
        sizes = np.bincount(strata)
        n_pools = np.minimum(sizes, max(_MOST_POOLS // len(sizes), _MOST_FOLDS))
        order = rng.permutation(self.n_units)
        order = order[np.argsort(strata[order], kind="stable")]
        pools, own = np.empty_like(order), strata[order]
        pools[order] = (n_pools.cumsum() - n_pools)[own] + np.arange(len(order)) % n_pools[own]
        members = csr_array((self.row_weights, (pools[self.unit_of_rows], np.arange(self.n_rows))))
        of_pools = None if self.strata is None else np.arange(len(sizes)).repeat(n_pools)
        weights = None if self.weights is None else np.ones(n_pools.sum())
        return members, Resampler(int(n_pools.sum()), strata=of_pools, weights=weights)

    @cached_property
    def _by_stratum(self) -> list[Ints]:
        assert self.strata is not None
        ends = np.bincount(self.strata).cumsum()[:-1]
        return [
            rows for rows in np.split(np.argsort(self.strata, kind="stable"), ends) if len(rows)
        ]

    def _drawn(self, size: int, n: int, rng: np.random.Generator) -> Ints:
        if self.strata is not None:
            return np.hstack([rng.choice(rows, (size, len(rows))) for rows in self._by_stratum])
        drawn = rng.integers(n, size=(size, self.n_units))
        if self.block_length is None:
            return drawn
        blocks = drawn[:, :, np.newaxis] + np.arange(self.block_length)
        return blocks.reshape(size, -1)[:, :n] % n


def defined(values: Floats, name: str) -> Floats:
    """The resamples on which a metric has a value. They must be most of them, and must vary."""
    kept = values[np.isfinite(values)]
    if len(kept) < max(len(values) / 2, 2):
        raise UndefinedMetric(
            f"{name} is undefined on {len(values) - len(kept):,} of {len(values):,} resamples: "
            "there are too few rows, or too few of some class."
        )
    if are_tied(kept, kept[0]).all():
        raise UndefinedMetric(
            f"{name} is {kept[0]:.4g} on every resample, so the bootstrap cannot tell how "
            "uncertain it is. Use more rows, or a metric that has exact limits, such as a rate."
        )
    return kept


def are_tied(values: Floats, value: float) -> Array:
    """Equal but for rounding."""
    return np.abs(values - value) <= 1e-12 * math.fabs(value)
