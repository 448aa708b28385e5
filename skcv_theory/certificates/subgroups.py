"""Dividing the rows by `by=`, and making a statement for each subgroup and each metric."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from skcv_theory._typing import Array, Ints, Table
from skcv_theory._utils.columns import as_array, distinct_values
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.statement import Statement
from skcv_theory.certificates.tables import MetricTable, Subgroups
from skcv_theory.certificates.wording import key_text
from skcv_theory.metrics.base import Metric

MOST_SUBGROUPS = 1000


@dataclass(frozen=True, eq=False)
class Partition:
    """The columns whose combinations are the subgroups."""

    columns: list[tuple[list[Any], Ints]]  # each one's distinct values, and each row's among them
    names: tuple[str, ...] = ()  # one for each column, or none

    @classmethod
    def of(cls, by: Any, n_rows: int, X: Table = None) -> Self:
        """Read a column, a table, a list or a dict of columns, or the names of columns of `X`."""
        if isinstance(by, cls):
            return by
        names, columns = _named_columns(by, n_rows, X)
        if not columns or any(np.shape(column) != (n_rows,) for column in columns):
            shapes = ", ".join(str(np.shape(column)) for column in columns) or "no column"
            raise ValueError(
                f"by must be a column, or several, with one entry for each of the {n_rows:,} "
                f"rows; got {shapes}. Only a call that is given X, as certify(model, X, y, by=...) "
                "is, takes names, which must be those of its columns."
            )
        are_named = all(name not in (None, "") for name in names)
        return cls(list(map(distinct_values, columns)), tuple(map(str, names)) if are_named else ())

    def take(self, rows: Array) -> Self:
        return replace(self, columns=[(values, codes[rows]) for values, codes in self.columns])

    @cached_property
    def subgroups(self) -> dict[Any, Ints]:
        """The rows of each subgroup that occurs, in their order."""
        keys: list[tuple[Any, ...]] = [()]
        codes: Any = 0
        for values, value_codes in self.columns:
            # A pair is a subgroup of the earlier columns, and a value of this one.
            pairs, codes = distinct_values(codes * len(values) + value_codes)
            if len(pairs) > MOST_SUBGROUPS:
                raise ValueError(
                    f"by makes {len(pairs):,} subgroups or more, and the limit is "
                    f"{MOST_SUBGROUPS:,}. Put its values into bands, or pool the rare ones."
                )
            keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in pairs]
        order = np.argsort(codes.astype(np.int16), kind="stable")  # a radix sort
        parts = np.split(order, np.bincount(codes).cumsum()[:-1])
        return {
            key if len(key) > 1 else key[0]: rows for key, rows in zip(keys, parts, strict=True)
        }

    def check_whole_groups(self, groups: Ints) -> None:
        """A bound needs each group to lie in one subgroup."""
        groups_by_subgroup = [np.unique(groups[rows]) for rows in self.subgroups.values()]
        n_subgroups_by_group = np.bincount(np.concatenate(groups_by_subgroup))
        if n_divided := np.count_nonzero(n_subgroups_by_group > 1):
            raise ValueError(
                f"With groups, each group must lie in one subgroup, and by divides {n_divided:,} "
                "of them. Use a column that is the same for all rows of a group; estimate_interval "
                "gives an approximate interval for any column."
            )

    def condition(self, key: Any) -> str:
        """A subgroup in words, to follow "where"."""
        if not self.names:
            return f"the subgroup is {key_text(key)}"
        parts = zip(self.names, key if len(self.names) > 1 else [key], strict=True)
        return " and ".join(f"{name} is {key_text(value)}" for name, value in parts)


def statements_for(
    request: IntervalRequest,
    partition: Partition | None,
    make_statement: Callable[[IntervalRequest, Metric], Statement],
    table: type[MetricTable[Any]],
) -> Any:
    """One statement, or a `table` of them for a list of metrics; or that for each subgroup."""

    def of_rows(part: IntervalRequest) -> Any:
        by_metric = {
            name: make_statement(part.for_metric(metric), metric)
            for name, metric in part.metrics.items()
        }
        return table(by_metric) if part.is_list else next(iter(by_metric.values()))

    if partition is None:
        return of_rows(request)
    by_subgroup = {key: of_rows(part) for key, part in _parts(request, partition)}
    n_groups = None if request.groups is None else int(request.groups.max()) + 1
    return Subgroups(by_subgroup, partition.names, n_groups)


def _parts(request: IntervalRequest, partition: Partition) -> Iterator[tuple[Any, IntervalRequest]]:
    subgroups = partition.subgroups
    for metric in request.metrics.values():
        if request.is_mix_given and metric.depends_on_mix(request.targets):
            raise ValueError(
                f"{metric.name} depends on the class mix, and each subgroup has a mix of its own, "
                "so by cannot go with a given class_mix. Use class_mix='observed', or make one "
                "call for each subgroup with its own mix, and divide delta among the calls."
            )
        request.observed(metric)  # bad input is an error; only a subgroup may lack a value
    for key, rows in subgroups.items():
        yield key, request.for_subgroup(rows, partition.condition(key), len(subgroups))


def _named_columns(by: Any, n_rows: int, X: Table) -> tuple[list[Any], list[Any]]:
    """The names, which may be None, and the columns that `by` stands for."""
    entries = list(by) if isinstance(by, list | tuple) else [by]
    may_be_names = isinstance(by, str) or len(entries) != n_rows
    if may_be_names:
        if entries and all(isinstance(entry, str) for entry in entries):
            known = nw.from_native(X).columns if nw.dependencies.is_into_dataframe(X) else []
            if set(entries) <= set(known):
                return entries, [nw.from_native(X)[name].to_native() for name in entries]
        if isinstance(by, str):
            raise ValueError(f"by={by!r} is no column of a data frame X. Pass the column itself.")
    if isinstance(by, Mapping):
        return list(by), list(by.values())
    if nw.dependencies.is_into_dataframe(by):
        frame = nw.from_native(by)
        return frame.columns, [column.to_native() for column in frame.iter_columns()]
    if isinstance(by, list | tuple) and by and np.ndim(by[0]) > 0:
        are_rows = len(by) == n_rows and isinstance(by[0], list | tuple)
        columns = list(zip(*by, strict=True)) if are_rows else entries
    else:
        columns = list(as_array(by).T) if len(getattr(by, "shape", ())) == 2 else [by]
    return [getattr(column, "name", None) for column in columns], columns
