"""A classifier's input as a function of one raw column, and questions about it in raw units."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.columns import is_missing
from skcv_theory.export.values import Kind, as_number, last_floats_where

_UFUNCS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "at least": np.maximum,
    "at most": np.minimum,
}
NONE = float("nan")  # known by its identity: missing text that reaches a step as None


class NotExportable(ValueError, TypeError):
    """The model holds something that cannot be written in the raw table's terms."""


class Operation(NamedTuple):
    symbol: str  # a key of _UFUNCS
    operand: float


class Line(NamedTuple):
    """`slope * clip(x, low, high) + offset`."""

    slope: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Formula:
    """Arithmetic on the raw value, in the order in which the scalers do it. It is monotone."""

    operations: tuple[Operation, ...] = ()

    def __call__(self, values: Any) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            for symbol, operand in self.operations:
                values = _UFUNCS[symbol](values, operand)
        return values

    def line(self) -> Line:
        """The same function in one step, but for rounding."""
        slope, offset, low, high = Line()
        for symbol, operand in self.operations:
            if symbol in ("*", "/"):
                slope = _UFUNCS[symbol](slope, operand)
            if symbol in ("+", "-", "*", "/"):
                offset = _UFUNCS[symbol](offset, operand)
            elif slope and (symbol == "at least") == (slope > 0):
                low = max(low, (operand - offset) / slope)
            elif slope:
                high = min(high, (operand - offset) / slope)
        return Line(float(slope), float(offset), float(low), float(high))

    def last_before(self, thresholds: Floats, rises: bool) -> Floats:
        """The greatest float at which the formula has not yet crossed each threshold."""
        return last_floats_where(lambda x: (self(x) <= thresholds) == rises, len(thresholds))


@dataclass(frozen=True)
class RawColumn:
    position: int
    name: str
    kind: Kind = "number"
    seen_as: Kind | None = None  # in a sample of the raw table, if steps come before the classifier
    may_be_boolean: bool = False  # the steps hide whether it was
    has_namesake: bool = False  # another column's name differs from it at most in case
    n_categories: int = 0  # that an encoder knows, and that SQL may have to name
    has_repeats: bool = False  # that sample has two rows or more for each value


@dataclass(frozen=True)
class Lookup:
    """A result for each raw value. The result None means that `predict` refuses the value.

    A value that is neither missing nor among `cases` gets `results[i]` up to and including
    `cuts[i]`, and the last result above all the cuts.
    """

    column: RawColumn
    missing: Any
    cases: dict[Any, Any]
    results: tuple[Any, ...]
    cuts: tuple[float, ...] = ()
    magnitude: float = 0.0  # of the numbers whose rounding errors the cuts carry

    def mapped(self, function: Callable[[Any], Any]) -> "Lookup":
        function = _unless_refused(function)
        cases = {value: function(result) for value, result in self.cases.items()}
        results = tuple(map(function, self.results))
        return replace(self, missing=function(self.missing), cases=cases, results=results)

    def exceptions(self) -> dict[Any, list[Any]]:
        """For each result, the cases that would not get it from the cuts alone."""
        found: dict[Any, list[Any]] = {}
        for value, result in self.cases.items():
            if result != self.by_cuts(value):
                found.setdefault(result, []).append(value)
        return found

    def by_cuts(self, value: Any) -> Any:
        if self.cuts and not isinstance(value, Real):  # such as the "?" that an imputer replaces
            return None
        return self.results[bisect_left(self.cuts, value)]

    def on(self, values: Array) -> list[Any]:
        """The result for each value of the raw column."""
        return [
            self.missing if is_missing(value) else self.cases.get(value, self.by_cuts(value))
            for value in values.tolist()
        ]


@dataclass(frozen=True)
class Source:
    """What the steps make of a raw column: a constant for some values, and `other` for the rest.

    A constant is NaN for a missing value, and None where a step raises.
    """

    column: RawColumn
    missing: Any = math.nan
    cases: dict[Any, Any] = field(default_factory=dict)
    other: Any = Formula()  # or a constant

    def with_column(self, **facts: Any) -> "Source":
        """With more known of its column."""
        return replace(self, column=replace(self.column, **facts))

    def computed(self, *operations: Operation) -> "Source":
        """After arithmetic."""
        formula = Formula(operations)
        source = self.mapped(lambda value: float(formula(float(value))))
        if isinstance(self.other, Formula):
            return replace(source, other=Formula(self.other.operations + operations))
        return source

    def mapped(self, function: Callable[[Any], Any]) -> "Source":
        """With `function` applied to the constants alone."""
        function = _unless_refused(function)
        return replace(
            self,
            missing=function(self.missing),
            cases={value: function(result) for value, result in self.cases.items()},
            other=self.other if isinstance(self.other, Formula) else function(self.other),
        )

    def recoded(self, table: dict[Any, Any], missing: Any, rest: Any) -> "Source":
        """After a step that looks values up in `table`. A formula as `rest` keeps the rest."""
        keeps = isinstance(rest, Formula)
        source = self.mapped(
            lambda v: missing if is_missing(v) else table.get(v, v if keeps else rest)
        )
        if not isinstance(self.other, Formula):
            return source
        if table and self.other.operations:
            raise NotExportable(
                f"Column {self.column.name!r} is scaled before a step that looks its values up. "
                "Put the encoder or imputer first."
            )
        return replace(source, cases=table | source.cases, other=self.other if keeps else rest)

    def lookup(self) -> Lookup:
        """The source itself, if it has no formula."""
        return Lookup(self.column, self.missing, self.cases, (self.other,))

    def segments(self, thresholds: Sequence[float]) -> Lookup:
        """How many of the rising `thresholds` lie below the input, or -1 where it is missing."""
        source = self.mapped(
            lambda v: -1 if is_missing(v) else bisect_left(thresholds, as_number(v))
        )
        if not isinstance(self.other, Formula):
            return source.lookup()
        cuts, results = np.array(thresholds), np.arange(len(thresholds) + 1)
        line, magnitude = self.other.line(), 0.0
        if self.other.operations:
            # Even without an offset, a cut at zero moves by an underflow.
            magnitude = max(abs(line.offset), 1e-290) / abs(line.slope or 1)
            cuts = self.other.last_before(cuts, rises=line.slope >= 0)
            cuts, results = (cuts, results) if line.slope >= 0 else (cuts[::-1], results[::-1])
        edges = np.concatenate([[-np.inf], cuts, [np.inf]])
        reached = edges[:-1] < edges[1:]
        return replace(
            source.lookup(),
            results=tuple(results[reached].tolist()),
            cuts=tuple(edges[1:][reached][:-1].tolist()),
            magnitude=magnitude,
        )


def _unless_refused(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else function(value)
