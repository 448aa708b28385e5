"""Following one output column of fitted transformers back to the raw column behind it.

What an encoder makes of each category is found by asking it.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.columns import is_missing
from skcv_theory._utils.pipelines import flat_steps, loaded_classes
from skcv_theory.export.sources import NONE, Formula, NotExportable, Operation, RawColumn, Source
from skcv_theory.export.values import Kind

Inputs = Callable[[int], Source]  # the source of each column that a step receives
_UNKNOWN = "\0 no such category"
_CATEGORIES_AT_ONCE = 256  # a dense one-hot answer is as wide as all the categories
# What a column holds, if any cell shows it; whether its missing text reaches a step as None; and
# whether it `has_repeats`. It is a plain tuple, since searches store it.
ColumnType: TypeAlias = tuple[Kind | None, bool, bool]
MOST_CATEGORIES = 1000  # in one column


def steps_of(model: Estimator) -> list[Estimator]:
    """The transformers that a row passes, and last any classifier, from inside plain wrappers."""
    return flat_steps(model, lambda wrapper: not overrides_responses(wrapper))


def overrides_responses(wrapper: Estimator) -> bool:
    """Whether a subclass of a wrapper replaces a way to transform or predict."""
    known = loaded_classes("imblearn.pipeline", "Pipeline")  # it only skips its samplers
    bases = [base for base in type(wrapper).__mro__ if base not in known]
    n_original = 0 if isinstance(wrapper, FrozenEstimator) else 1  # it forwards its methods
    return any(
        sum(name in vars(base) for base in bases) > n_original
        for name in ("transform", "predict", "predict_proba", "decision_function")
    )


def check_steps(steps: Sequence[Estimator]) -> None:
    """Refuse any step that cannot be traced. The steps need not be fitted."""
    for step in steps:
        if _tracer(step) is None:
            raise NotExportable(
                f"Cannot export a model with the step {type(step).__name__}. The steps that can "
                "be exported are ColumnTransformer, StandardScaler, MinMaxScaler, MaxAbsScaler, "
                "RobustScaler, SimpleImputer, MissingIndicator, OneHotEncoder, OrdinalEncoder "
                "and scikit-learn's feature selectors."
            )
        if isinstance(step, ColumnTransformer):
            given = [*step.transformers, ("remainder", step.remainder, None)]
            for _, part, _ in getattr(step, "transformers_", given):
                check_steps(steps_of(part))


def outputs_of(steps: Sequence[Estimator], inputs: Inputs) -> Inputs:
    """The source of each column that leaves the last of the checked `steps`."""
    for step in steps:
        inputs = _tracer(step)(step, inputs)
    return inputs


def _tracer(step: Estimator) -> Any:
    """The function from a step and its inputs to its outputs, or None."""
    if isinstance(step, SelectorMixin) and type(step).transform is SelectorMixin.transform:
        return _by_column(_selected)
    if type(step) is FunctionTransformer and step.func is None:  # a fitted "passthrough"
        return lambda step, inputs: inputs
    return _TRACERS.get(type(step))  # a subclass may do anything


def _by_column(
    trace: Callable[[Estimator, Inputs, int], Source],
) -> Callable[[Estimator, Inputs], Inputs]:
    """The tracer of a step whose outputs share no work."""
    return lambda step, inputs: partial(trace, step, inputs)


def _selected(step: Estimator, inputs: Inputs, j: int) -> Source:
    return inputs(int(step.get_support(indices=True)[j]))


def _columns(step: Estimator, inputs: Inputs) -> Inputs:
    parts = {name: (part, columns) for name, part, columns in step.transformers_}
    places, weights = step.output_indices_, step.transformer_weights or {}

    @cache
    def outputs_of_part(name: str) -> Inputs:
        part, columns = parts[name]
        positions = _positions(step, columns)
        return outputs_of(steps_of(part), lambda i: inputs(positions[i]))

    def output(j: int) -> Source:
        name = next(name for name in parts if places[name].start <= j < places[name].stop)
        source, weight = outputs_of_part(name)(j - places[name].start), weights.get(name)
        return source if weight is None else source.computed(Operation("*", float(weight)))

    return output


def _positions(step: Estimator, columns: Any) -> list[int]:
    """The positions that names, positions, a mask or a slice stand for."""
    every, names = np.arange(step.n_features_in_), list(getattr(step, "feature_names_in_", ()))
    if isinstance(columns, slice):
        start, stop = columns.start, columns.stop
        start = names.index(start) if isinstance(start, str) else start
        stop = names.index(stop) + 1 if isinstance(stop, str) else stop  # names include the end
        return every[start : stop : columns.step].tolist()
    listed: list[Any] = [columns] if np.isscalar(columns) else list(columns)
    if isinstance(listed[0], str):
        return [names.index(name) for name in listed]
    return every[listed].tolist()


def _centred(source: Source, centres: Any, scales: Any, j: int) -> Source:
    pairs = ("-", centres), ("/", scales)
    return source.computed(*(Operation(s, float(by[j])) for s, by in pairs if by is not None))


def _clipped(step: Estimator, source: Source, low: float, high: float) -> Source:
    if not getattr(step, "clip", False):
        return source
    return source.computed(Operation("at least", float(low)), Operation("at most", float(high)))


def _standard(step: Estimator, inputs: Inputs, j: int) -> Source:
    return _centred(inputs(j), step.mean_ if step.with_mean else None, step.scale_, j)


def _robust(step: Estimator, inputs: Inputs, j: int) -> Source:
    return _centred(inputs(j), step.center_, step.scale_, j)


def _max_abs(step: Estimator, inputs: Inputs, j: int) -> Source:
    return _clipped(step, _centred(inputs(j), None, step.scale_, j), -1, 1)


def _min_max(step: Estimator, inputs: Inputs, j: int) -> Source:
    scale, shift = Operation("*", float(step.scale_[j])), Operation("+", float(step.min_[j]))
    return _clipped(step, inputs(j).computed(scale, shift), *step.feature_range)


def _imputer(step: Estimator, inputs: Inputs, j: int) -> Source:
    fills = step.statistics_.tolist()
    # Only NaN marks a column that was dropped. None can be the most frequent value.
    is_empty = [fill is not None and is_missing(fill) for fill in fills]
    kept = [i for i, empty in enumerate(is_empty) if step.keep_empty_features or not empty]
    if j >= len(kept):
        return _indicator(step.indicator_, inputs, j - len(kept))
    fill = math.nan if is_missing(fills[kept[j]]) else fills[kept[j]]
    source = inputs(kept[j])
    if _marks_missing(step, source):
        return source.recoded({}, fill, Formula())
    if is_missing(step.missing_values):
        return source
    unfilled = NONE if source.missing is NONE else math.nan
    return source.recoded({step.missing_values: fill}, unfilled, Formula())


def _indicator(step: Estimator, inputs: Inputs, j: int) -> Source:
    source = inputs(int(step.features_[j]))
    if is_missing(step.missing_values):
        return source.recoded({}, float(_marks_missing(step, source)), 0.0)
    return source.recoded({step.missing_values: 1.0}, 0.0, 0.0)


def _marks_missing(imputer: Estimator, source: Source) -> bool:
    """Whether it acts on the source's missing values. Among text, one for NaN lets None pass."""
    if source.missing is NONE and getattr(imputer, "strategy", None) not in ("mean", "median"):
        return imputer.missing_values is None
    return is_missing(imputer.missing_values)


def _encoder(step: Estimator, inputs: Inputs) -> Inputs:
    codes_of = cache(partial(_codes, step))  # a linear model uses thousands of the outputs

    def output(j: int) -> Source:
        column = _one_hot_input(step, j) if type(step) is OneHotEncoder else j
        codes = codes_of(column)[:, [j]].toarray().ravel().tolist()
        return _encoded(step, column, codes, inputs(column))

    return output


_TRACERS = {
    ColumnTransformer: _columns,
    StandardScaler: _by_column(_standard),
    RobustScaler: _by_column(_robust),
    MaxAbsScaler: _by_column(_max_abs),
    MinMaxScaler: _by_column(_min_max),
    SimpleImputer: _by_column(_imputer),
    MissingIndicator: _by_column(_indicator),
    OneHotEncoder: _encoder,
    OrdinalEncoder: _encoder,
}


def _one_hot_input(encoder: Estimator, output: int) -> int:
    """The input column behind an output column of a `OneHotEncoder`."""
    nothing = [None] * len(encoder.categories_)
    pooled = getattr(encoder, "infrequent_categories_", nothing)
    dropped = nothing if encoder.drop_idx_ is None else encoder.drop_idx_
    widths = [
        len(categories) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for categories, rare, drop in zip(encoder.categories_, pooled, dropped, strict=True)
    ]
    return int(np.searchsorted(np.cumsum(widths), output, side="right"))


def _encoded(encoder: Estimator, column: int, codes: list[float], source: Source) -> Source:
    """One output of the encoder, given its `_codes` and the source of its input `column`."""
    categories = list(encoder.categories_[column])
    unknown = None if encoder.handle_unknown == "error" else codes.pop()
    pairs = list(zip(categories, codes, strict=True))
    of_missing = [code for category, code in pairs if is_missing(category)]
    if len(np.unique(of_missing)) > 1:
        raise NotExportable(
            f"{type(encoder).__name__} tells None from NaN in column {source.column.name!r}, and "
            "both are missing values to a rule. Write them in one way, and fit again."
        )
    table = {_plain(category): code for category, code in pairs if not is_missing(category)}
    if encoder.categories_[column].dtype == np.float32:  # an imputer's fill was rounded too
        source = source.mapped(lambda value: float(np.float32(value)))
    takes_none = any(category is None for category in categories)
    is_known = of_missing and (takes_none or source.missing is not NONE)
    source = source.recoded(table, of_missing[0] if is_known else unknown, unknown)
    if takes_none:  # so the table writes missing values as None, which an imputer of NaN lets pass
        source = replace(source, missing=of_missing[0])
    pooled = getattr(encoder, "infrequent_categories_", [None] * (column + 1))[column]
    pools_unknown = encoder.handle_unknown in ("infrequent_if_exist", "warn")
    n_named = len(table) - (len(pooled) if pools_unknown and pooled is not None else 0)
    return source.with_column(n_categories=n_named)


def _codes(encoder: Estimator, column: int) -> Any:
    """All the outputs for each category of one input, and last for an unknown one, if allowed."""
    categories, step = list(encoder.categories_[column]), _CATEGORIES_AT_ONCE
    batches = [categories[start : start + step] for start in range(0, len(categories), step)]
    if encoder.handle_unknown != "error":
        batches.append([_UNKNOWN])
    return vstack([_transformed(encoder, column, batch) for batch in batches], format="csc")


def _transformed(encoder: Estimator, column: int, values: list[Any]) -> Any:
    rows: Array = np.empty((len(values), len(encoder.categories_)), dtype=object)
    for index, known in enumerate(encoder.categories_):
        rows[:, index] = values if index == column else [known[0]] * len(values)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # no names; unknown values
        answer = encoder.transform(rows)
    return csr_array(answer if issparse(answer) else np.asarray(answer, np.float64), dtype=float)


def _plain(category: Any) -> Any:
    if isinstance(category, np.datetime64 | np.timedelta64):
        category = category.astype(f"{category.dtype.kind}8[us]")
    return category.item() if isinstance(category, np.generic) else category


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
        kind, writes_none, has_repeats = type_of(position)
        column = replace(column, seen_as=kind, has_repeats=has_repeats)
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
