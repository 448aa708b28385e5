"""The candidates of a search, in series that each differ in one parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Ints
from skcv_theory.model_selection.simplicity import Simplicity


@dataclass(frozen=True)
class Series:
    """Candidates with the same `settings` and one of `values` for `param`.

    `values` is None until a fit has found the default range. It then stays an array, as a path can
    have millions of entries. With no `param` the series is one candidate.
    """

    settings: dict[str, Any]
    param: str | None = None
    values: Sequence[Any] | Array | None = (None,)
    simplicity: Simplicity = field(default_factory=Simplicity)
    family: int = 0  # values can be compared only among the series of one family
    precedence: tuple[float, ...] = ()  # the complexities of the settings, which break ties

    def params(self, offset: int) -> dict[str, Any]:
        if self.param is None or self.values is None:
            return dict(self.settings)
        value = self.values[offset]
        is_array = isinstance(self.values, np.ndarray) and self.values.dtype != object
        return self.settings | {self.param: value.item() if is_array else value}

    @property
    def known_values(self) -> Sequence[Any] | Array:
        """`values`, or one blank where the fit that was to find them has failed."""
        return (None,) if self.values is None else self.values


@dataclass(frozen=True)
class CandidateList:
    """The candidates of several series, numbered through."""

    series: Sequence[Series]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *(len(series.known_values) for series in self.series)])

    def locate(self, index: int) -> tuple[int, int]:
        """The number of a candidate's series, and its offset there."""
        number = int(np.searchsorted(self.starts, index, side="right")) - 1
        return number, int(index - self.starts[number])

    def params(self, index: int) -> dict[str, Any]:
        number, offset = self.locate(index)
        return self.series[number].params(offset)

    def all_params(self) -> list[dict[str, Any]]:
        return [s.params(offset) for s in self.series for offset in range(len(s.known_values))]

    def simplest_first(self) -> Ints:
        """The candidates by family, then by the value on the path, then by the other settings."""
        keys = [series.simplicity.complexities(series.known_values) for series in self.series]
        if len(keys) == 1:
            return np.argsort(keys[0], kind="stable")
        by_settings = sorted(range(len(keys)), key=lambda number: self.series[number].precedence)
        sizes, families = np.diff(self.starts), [series.family for series in self.series]
        ties = np.repeat(np.argsort(by_settings), sizes)
        return np.lexsort((ties, np.concatenate(keys), np.repeat(families, sizes)))
