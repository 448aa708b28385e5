"""The raw columns: their names, and what a sample of the table shows of their types."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skcv_theory._typing import Estimator, Table
from skcv_theory.export.sources import NONE, RawColumn, Source
from skcv_theory.export.tracing import Inputs


def raw_inputs(
    first: Estimator, classifier: Estimator, feature_names: Sequence[str] | None, X: Table
) -> Inputs:
    """The source of each column that the `first` step of a model receives."""
    names = input_names(first, feature_names)
    by_case = Counter(map(str.casefold, names))

    def source(position: int) -> Source:
        name = names[position]
        column = RawColumn(position, name, has_namesake=by_case[name.casefold()] > 1)
        if X is None or first is classifier:
            return Source(column)
        kind, writes_none = classifier._raw_type(X, first, position)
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
