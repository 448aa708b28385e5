"""Fitting many clones on subsets of the rows."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from skcv_theory._extras import import_extra
from skcv_theory._typing import Array, Column, Estimator, Table

Result = TypeVar("Result")
SEED_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Rows:
    """A data set, with the metadata for fitting and for scoring on it."""

    X: Table
    y: Column
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    pairwise: bool = False  # the columns of X stand for rows, as in a precomputed kernel

    @classmethod
    def of(cls, estimator: Estimator, X: Table, y: Column, *params: dict[str, Any]) -> "Rows":
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        X, y = indexable(X, y)
        pairwise = get_tags(estimator).input_tags.pairwise
        if pairwise and np.shape(X) != (n_rows_of(y),) * 2:
            raise ValueError(f"A precomputed kernel must be square; got shape {np.shape(X)}.")
        fit_params, score_params = (*params, {}, {})[:2]
        return cls(X, y, fit_params, score_params, pairwise)

    def __len__(self) -> int:
        return n_rows_of(self.y)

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
        return Rows(X, take_rows(self.y, indices), fit_params, score_params, self.pairwise)

    def own_X(self) -> Table:
        """A copy of X for one call, because an estimator may overwrite what it is given."""
        return deepcopy(self.X)

    def inputs_for(self, trained_on: Array) -> Table:
        """All of X, as a model that was trained on some of the rows takes it."""
        return self.take(np.arange(len(self)), trained_on).X if self.pairwise else self.own_X()

    def fit(self, estimator: Estimator, **params: Any) -> Estimator:
        """A clone of `estimator`, with `params` set, fitted on these rows."""
        model = clone(estimator).set_params(**clone(params, safe=False))
        model.fit(self.own_X(), self.y, **self.fit_params)
        return model

    def _take_if_aligned(self, value: Any, indices: Array) -> Any:
        is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        if is_sequence and n_rows_of(value) == len(self):
            return take_rows(indexable(value)[0], indices)
        return value


def n_rows_of(table: Table) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


def take_rows(table: Table, indices: Array) -> Table:
    if type(table) is np.ndarray:  # _safe_indexing costs more than a whole small fit
        return table.take(indices, axis=0)
    return _safe_indexing(table, indices)


def single_output(y: Column) -> Array | None:
    """`y` as a flat array, or None if it has several outputs."""
    if issparse(y):
        return None
    array = np.asarray(y)
    return array.ravel() if array.size == len(array) else None


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The estimator at the end of any nesting of Pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def weight_key(estimator: Estimator) -> str:
    """The keyword under which `estimator.fit` takes sample weights."""
    return "sample_weight" if routing_enabled() else f"{final_step(estimator)[0]}sample_weight"


def seeded(estimator: Estimator, rng: np.random.Generator) -> Estimator:
    """A clone in which each `random_state=None` is one integer, so that its fits repeat."""
    seeds = {
        name: int(rng.integers(SEED_LIMIT))
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    }
    return clone(estimator).set_params(**seeds)


def generator(random_state: Any) -> np.random.Generator:
    """A fast generator for a `random_state` with scikit-learn's meaning."""
    if random_state is None:
        return np.random.default_rng(np.random.randint(SEED_LIMIT))
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(SEED_LIMIT))
    return np.random.default_rng(random_state)


def run_each(
    function: Callable[[Any], Result],
    arguments: Iterable[Any],
    *,
    total: int,
    n_jobs: int | None,
    verbose: int,
    label: str,
) -> Iterator[Result]:
    """Apply `function` through joblib, in order, behind a progress bar if `verbose`."""
    progress = import_extra("tqdm.auto", "progress").tqdm if verbose else None
    # Bound into the call, the data travels with each batch. Dask would scatter an argument
    # instead, and lose it with the worker that holds it.
    tasks = (delayed(partial(function, argument))() for argument in arguments)
    results = Parallel(n_jobs=n_jobs, return_as="generator")(tasks)
    return iter(progress(results, total=total, desc=label)) if progress else results


def report_failures(failures: Sequence[Exception], total: int, consequence: str) -> None:
    """Raise the first cause if all `total` attempts failed, and warn if some did."""
    if len(failures) == total:
        raise failures[0]
    if failures:
        warnings.warn(
            f"{len(failures)} of {total} fits or scores failed, and {consequence}. "
            f"The first cause: {type(failures[0]).__name__}: {failures[0]}",
            FitFailedWarning,
            stacklevel=4,
        )
