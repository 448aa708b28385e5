"""A data set with its metadata: checking it, taking some of its rows, and joining two."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.columns import as_array, for_fitting

_LARGE_TABLE = 10**6  # cells


@dataclass(frozen=True)
class Rows:
    """A data set, with the metadata for fitting and for scoring on it. `y` may be None."""

    X: Table
    y: Column
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    pairwise: bool = False  # the columns of X stand for rows, as in a precomputed kernel

    @classmethod
    def of(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *params: dict[str, Any],
        needs_y: bool = True,
    ) -> "Rows":
        """Check the caller's data. `params` are those for fitting, and then those for scoring."""
        if y is None and needs_y:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        X, y = indexable(X, y)
        pairwise = get_tags(estimator).input_tags.pairwise
        if pairwise and np.shape(X) != (n_rows_of(X),) * 2:
            raise ValueError(f"A precomputed kernel must be square; got shape {np.shape(X)}.")
        fit_params, score_params = (
            {name: _as_metadata(name, value, n_rows_of(X)) for name, value in given.items()}
            for given in (*params, {}, {})[:2]
        )
        return cls(X, for_fitting(y, "y"), fit_params, score_params, pairwise)

    def __len__(self) -> int:
        return n_rows_of(self.X)

    def take(self, indices: Array, trained_on: Array | None = None) -> "Rows":
        """Some rows: to train on, or to show to a model that was `trained_on` others."""
        X = take_rows(self.X, indices)
        if self.pairwise:
            columns = indices if trained_on is None else trained_on
            X = _safe_indexing(np.asarray(X) if isinstance(X, list) else X, columns, axis=1)
        fit_params, score_params = (
            {name: self._take_if_aligned(value, indices) for name, value in params.items()}
            for params in (self.fit_params, self.score_params)
        )
        y = None if self.y is None else take_rows(self.y, indices)
        return Rows(X, y, fit_params, score_params, self.pairwise)

    def copy_of_X(self) -> Table:
        """X for one call, because an estimator may overwrite what it is given."""
        return copy_of(self.X)

    def inputs_for(self, trained_on: Array) -> Table:
        """All of X, as a model that was trained on some of the rows takes it."""
        return self.take(np.arange(len(self)), trained_on).X if self.pairwise else self.copy_of_X()

    def fit(self, estimator: Estimator, /, **params: Any) -> Estimator:
        """A clone of `estimator`, with `params` set, fitted on these rows."""
        return self.fit_in_place(configured(estimator, params))

    def fit_in_place(self, model: Estimator) -> Estimator:
        targets = () if self.y is None else (self.y,)
        model.fit(safe_for(model, self.X), *targets, **self.fit_params)
        return model

    def _take_if_aligned(self, value: Any, indices: Array) -> Any:
        if _is_sequence(value) and n_rows_of(value) == len(self):
            return take_rows(indexable(value)[0], indices)
        return value


def configured(estimator: Estimator, params: dict[str, Any]) -> Estimator:
    """An unfitted clone with `params` set. Estimators among the values are cloned too."""
    model = clone(estimator)
    return model.set_params(**clone(params, safe=False)) if params else model


def safe_for(estimator: Estimator, table: Table) -> Table:
    """A copy of `table`, unless that is costly and `estimator` is sure not to overwrite it."""
    is_large = math.prod(getattr(table, "shape", ())) >= _LARGE_TABLE
    return table if is_large and _never_overwrites(estimator) else copy_of(table)


def _never_overwrites(part: Any) -> bool:
    """True of scikit-learn's own estimators, unless a setting such as `copy=False` allows it."""
    if isinstance(part, list | tuple):
        return all(map(_never_overwrites, part))
    is_estimator = hasattr(part, "fit")
    if isinstance(part, type) or not (is_estimator or callable(part)):
        return True
    if not str(getattr(part, "__module__", "")).startswith("sklearn."):
        return False
    settings = part.get_params(deep=False) if is_estimator else {}
    copies = all(value for name, value in settings.items() if name.startswith("copy"))
    return copies and _never_overwrites(list(settings.values()))


def copy_of(table: Table) -> Table:
    if type(table) is np.ndarray:  # deepcopy would visit every entry of an object array
        return table.copy(order="K")
    if nw.dependencies.is_pandas_dataframe(table) and _is_one_block(table):
        # pandas 2 changes the order in memory as it copies, and with it the rounding of sums.
        values = table.to_numpy().copy(order="K")
        return type(table)(values, table.index, table.columns, copy=False)
    return deepcopy(table)


def _is_one_block(frame: Table) -> bool:
    dtypes = set(frame.dtypes)
    return len(dtypes) == 1 and dtypes <= {np.dtype(np.float64), np.dtype(np.float32)}


def n_rows_of(table: Table) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


def take_rows(table: Table, indices: Array) -> Table:
    if type(table) is np.ndarray:  # _safe_indexing costs more than a whole small fit
        return table.take(indices, axis=0)
    return _safe_indexing(table, indices)


def single_output(y: Column) -> Array | None:
    """`y` as a flat array, or None if there is none or it has several outputs."""
    if y is None or issparse(y):
        return None
    array = np.asarray(y)
    return array.ravel() if array.size == len(array) else None


def _as_metadata(name: str, value: Any, n_rows: int) -> Any:
    """A column that has no `shape`, such as a range or one of Arrow's, becomes an array."""
    is_column = isinstance(value, Sequence) or (
        hasattr(value, "__array__") and hasattr(value, "__len__")
    )
    if is_column and not (_is_sequence(value) or np.isscalar(value)):
        value = as_array(value)
    if name.rpartition("__")[2] != "sample_weight" or not _is_sequence(value):
        return value
    if n_rows_of(value) != n_rows:
        raise ValueError(f"{name} has {n_rows_of(value):,} entries, but X has {n_rows:,} rows.")
    return for_fitting(value, name)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0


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
