"""The training rows and the caller's validation rows as one data set, for a refit."""

from importlib import import_module

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skcv_theory._typing import Table
from skcv_theory._utils.rows import Rows, n_rows_of


def joined(train: Rows, validation: Rows, weight_key: str) -> Rows:
    if train.pairwise:
        raise ValueError("refit=True with X_val needs the kernel among the validation rows too.")
    fit_params = dict(train.fit_params)
    for name, value in fit_params.items():
        has_entry_a_row = np.ndim(value) > 0 if hasattr(value, "shape") else isinstance(value, list)
        if not has_entry_a_row or n_rows_of(value) != len(train):
            continue
        if not (name == weight_key or name.endswith("__sample_weight")):
            raise ValueError(f"refit=True with X_val has no {name} for the validation rows.")
        if "sample_weight" not in validation.score_params:
            raise ValueError("refit=True with X_val and sample_weight needs sample_weight_val.")
        fit_params[name] = np.concatenate([value, validation.score_params["sample_weight"]])
    y_val = np.reshape(np.asarray(validation.y), (-1, *np.shape(train.y)[1:]))
    return Rows(_stacked(train.X, validation.X), np.concatenate([train.y, y_val]), fit_params)


def _stacked(top: Table, bottom: Table) -> Table:
    if sparse.issparse(top):
        return sparse.vstack([top, bottom], format="csr")
    if isinstance(top, list) and isinstance(bottom, list):
        return top + bottom
    library = type(top).__module__.partition(".")[0]
    if library == "polars" and type(bottom) is type(top):
        return import_module(library).concat(
            [top, bottom.cast(_polars_types(top))], how="vertical_relaxed"
        )
    if library == "pandas" and type(bottom) is type(top):
        stacked = import_module(library).concat([top, bottom])
        return stacked.astype(_categorical_types(top, bottom)) if top.ndim == 2 else stacked
    if nw.dependencies.is_into_dataframe(top) and type(bottom) is type(top):
        return nw.concat([nw.from_native(top), nw.from_native(bottom)]).to_native()
    return np.concatenate([top, bottom])


def _categorical_types(top: Table, bottom: Table) -> dict[str, object]:
    """pandas turns a column to text when its two parts list different categories."""
    types = {}
    for name, dtype in top.dtypes.items():
        if dtype == "category":
            new = bottom[name].astype("category").cat.categories.difference(dtype.categories)
            types[name] = type(dtype)(dtype.categories.append(new), dtype.ordered)
    return types


def _polars_types(top: Table) -> object:
    """The categorical columns' types, which the other part may list differently."""
    polars = import_module("polars")
    if isinstance(top, polars.Series):
        return top.dtype
    return {n: t for n, t in top.schema.items() if t in (polars.Categorical, polars.Enum)}
