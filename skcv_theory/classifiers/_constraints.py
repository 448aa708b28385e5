"""What a user may demand of a rule: columns that it must use, and the signs of their effects."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Ints, Table
from skcv_theory.export.tables import column_position


class Constraints(NamedTuple):
    """`include` and `signs`, by position."""

    include: tuple[int, ...]  # rising, with no repeats
    signs: Ints  # of every column: +1, -1, or 0 where either is allowed

    @classmethod
    def of(cls, include: Any, signs: Any, table: Table) -> "Constraints":
        """Check an estimator's arguments against the columns of its table."""
        included = {_position("include", key, table) for key in _listed(include)}
        by_position = np.zeros(table.shape[1], dtype=np.int64)
        for key, sign in _pairs(signs):
            column = _position("signs", key, table)
            if by_position[column] == -sign:
                raise ValueError(f"signs gives column {key!r} both signs, under two spellings.")
            by_position[column] = sign
        return cls(tuple(sorted(included)), by_position)

    @property
    def smallest_size(self) -> int:
        """The least size of a rule that has room for `include`."""
        return max(len(self.include), 1)

    def check_room(self, param: str, size: int) -> None:
        """Refuse a value of the size parameter `param` that leaves no room for `include`."""
        if size < len(self.include):
            raise ValueError(
                f"include lists {len(self.include)} columns, and {param}={size} has no room for "
                f"them. Raise {param} to at least {len(self.include)}."
            )


def _listed(include: Any) -> Iterable[Any]:
    if include is None:
        return ()
    if isinstance(include, str | Integral):
        return (include,)
    # An iterator would be empty at the second fit.
    if not isinstance(include, Iterable) or iter(include) is include:
        raise ValueError(f"include must be a list of column names or positions; got {include!r}.")
    return include


def _pairs(signs: Any) -> list[tuple[Any, int]]:
    if signs is None:
        return []
    if not hasattr(signs, "items"):
        raise ValueError(
            f"signs must be a dict from column to +1 or -1, such as {{'age': -1}}; got {signs!r}."
        )
    for key, sign in signs.items():
        if isinstance(sign, bool) or not isinstance(sign, Real) or sign not in (1, -1):
            raise ValueError(
                f"signs must give each column +1 or -1; got {sign!r} for {key!r}. "
                "Leave out a column that may have either sign."
            )
    return [(key, int(sign)) for key, sign in signs.items()]


def _position(argument: str, key: Any, table: Table) -> int:
    if isinstance(key, str) and not hasattr(table, "columns"):
        raise ValueError(
            f"{argument} names the column {key!r}, but X has no column names. Give its position, "
            "or a data frame; in a Pipeline, set_output(transform='pandas') keeps the names."
        )
    return column_position(argument, key, table)
