"""Resamples as counts for each row, so that a metric takes many of them at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.checks import check_count

_CELLS_AT_ONCE = 2**16  # a batch stays in the processor's cache
_MOST_FOLDS = 100


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws rows, whole groups, or blocks of consecutive rows that wrap around the end."""

    n_rows: int
    groups: Ints | None = None
    block_length: int | None = None

    def __post_init__(self) -> None:
        if self.block_length is not None:
            if self.groups is not None:
                raise ValueError("groups and block_length cannot go together; give one of them.")
            check_count("block_length", self.block_length, 1, max(self.n_rows // 2, 1))
        if self.n_units < 2:
            raise ValueError(f"Resampling needs at least two {self.units}; got one.")

    @property
    def units(self) -> str:
        return "groups" if self.groups is not None else "blocks" if self.block_length else "rows"

    @property
    def n_units(self) -> int:
        if self.groups is not None:
            return int(self.groups.max()) + 1
        return math.ceil(self.n_rows / (self.block_length or 1))

    def draws(self, n_resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Batches of [resample, row]: how often each row was drawn."""
        batch = max(_CELLS_AT_ONCE // self.n_rows, 1)
        for start in range(0, n_resamples, batch):
            size = min(batch, n_resamples - start)
            n = self.n_rows if self.groups is None else self.n_units
            drawn = rng.integers(n, size=(size, self.n_units))
            if self.block_length is not None:
                drawn = drawn[:, :, np.newaxis] + np.arange(self.block_length)
                drawn = drawn.reshape(size, -1)[:, :n] % n
            drawn += n * np.arange(size)[:, np.newaxis]
            counts = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).astype(float)
            yield counts if self.groups is None else counts.take(self.groups, axis=1)

    def jackknife(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Batches of [fold, row]: all the rows but one fold of the units."""
        units = self.groups
        if units is None:
            units = np.arange(self.n_rows) // (self.block_length or 1)
        n_folds, batch = min(self.n_units, _MOST_FOLDS), max(_CELLS_AT_ONCE // self.n_rows, 1)
        folds = (rng.permutation(self.n_units) % n_folds)[units]
        for start in range(0, n_folds, batch):
            left_out = np.arange(start, min(start + batch, n_folds))
            yield (folds != left_out[:, np.newaxis]).astype(float)


def defined(values: Floats, name: str) -> Floats:
    """The resamples on which a metric has a value, which must be most of them."""
    kept = values[np.isfinite(values)]
    if len(kept) < max(len(values) / 2, 2):
        raise ValueError(
            f"{name} is undefined on {len(values) - len(kept):,} of {len(values):,} resamples: "
            "there are too few rows, or too few of some class."
        )
    return kept
