"""The raw columns: their names, and what a sample of the table shows of their types."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from skcv_theory._typing import Estimator
from skcv_theory.export.sources import NONE, RawColumn, Source
from skcv_theory.export.tracing import Inputs
from skcv_theory.export.values import Kind

# What a column holds, if any cell shows it, and whether its missing text reaches a step as None.
ColumnType: TypeAlias = tuple[Kind | None, bool]


def raw_inputs(
    first: Estimator,
    feature_names: Sequence[str] | None,
    type_of: Callable[[int], ColumnType] | None,
) -> Inputs:
    """The source of each column that the `first` step of a model receives."""
    names = input_names(first, feature_names)
    by_case = Counter(map(str.casefold, names))

    def source(position: int) -> Source:
        name = names[position]
        column = RawColumn(position, name, has_namesake=by_case[name.casefold()] > 1)
        if type_of is None:
            return Source(column)
        kind, writes_none = type_of(position)
        column = replace(column, seen_as=kind)
        return Source(column, NONE) if kind == "category" and writes_none else Source(column)

    return source


def input_names(estimator: Estimator, feature_names: Sequence[str] | None = None) -> list[str]:
    """The names as given, else as seen in `fit`, else x0, x1 and so on."""
    if feature_names is None:
        feature_names = getattr(estimator, "feature_names_in_", None)
    if feature_names is None:
        return [f"x{index}" for index in range(estimator.n_features_in_)]
    if len(feature_names) != estimator.n_features_in_:
        raise ValueError(
            f"feature_names has {len(feature_names)} names; "
            f"the model was fitted on {estimator.n_features_in_} columns."
        )
    return [str(name) for name in feature_names]
