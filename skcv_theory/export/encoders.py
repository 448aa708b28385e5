"""What an encoder makes of each category, found by asking it."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.columns import is_missing
from skcv_theory.export.sources import NONE, NotExportable, Source

_UNKNOWN = "\0 no such category"
_CATEGORIES_AT_ONCE = 256  # a dense one-hot answer is as wide as all the categories


def one_hot_input(encoder: Estimator, output: int) -> int:
    """The input column behind an output column of a `OneHotEncoder`."""
    nothing = [None] * len(encoder.categories_)
    pooled = getattr(encoder, "infrequent_categories_", nothing)
    dropped = nothing if encoder.drop_idx_ is None else encoder.drop_idx_
    widths = [
        len(categories) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for categories, rare, drop in zip(encoder.categories_, pooled, dropped, strict=True)
    ]
    return int(np.searchsorted(np.cumsum(widths), output, side="right"))


def encoded(encoder: Estimator, column: int, output: int, source: Source) -> Source:
    """The encoder's `output`, given the source of its input `column`."""
    categories = list(encoder.categories_[column])
    codes = [
        code
        for start in range(0, len(categories), _CATEGORIES_AT_ONCE)
        for code in _codes(encoder, column, output, categories[start : start + _CATEGORIES_AT_ONCE])
    ]
    unknown = None
    if encoder.handle_unknown != "error":
        (unknown,) = _codes(encoder, column, output, [_UNKNOWN])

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


def _codes(encoder: Estimator, column: int, output: int, values: list[Any]) -> list[float]:
    rows: Array = np.empty((len(values), len(encoder.categories_)), dtype=object)
    for index, known in enumerate(encoder.categories_):
        rows[:, index] = values if index == column else [known[0]] * len(values)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # no names; unknown values
        answer = encoder.transform(rows)
    codes = answer[:, [output]].toarray() if issparse(answer) else np.asarray(answer)[:, output]
    return [math.nan if is_missing(code) else float(code) for code in codes.ravel()]


def _plain(category: Any) -> Any:
    if isinstance(category, np.datetime64 | np.timedelta64):
        category = category.astype(f"{category.dtype.kind}8[us]")
    return category.item() if isinstance(category, np.generic) else category
