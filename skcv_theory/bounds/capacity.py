"""What a growth count needs: the class that holds an estimator's models, and the rows' shape.

A count is true only if no two values that a model can tell apart are taken for one. So columns are
compared in their own types, since a cast to float would merge large integers and close dates.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from inspect import getattr_static, isfunction
from itertools import pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import _safe_indexing

from skcv_theory._leakage.fingerprints import as_frame
from skcv_theory._typing import Array, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.pipelines import flat_steps
from skcv_theory._utils.rows import n_rows_of
from skcv_theory.export.linear import is_linear_classifier
from skcv_theory.protocols import offers
from skcv_theory.theory.model_classes import (
    ColumnShape,
    Halfspaces,
    ModelClass,
    OnSelectedColumns,
    RowShape,
    SizeFoundByFit,
    Trees,
    UncountableError,
    VCClass,
)

_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)
_LARGEST_EXACT_FLOAT = 2**53


def model_class_of(
    estimator: Estimator, vc_dimension: int | None = None, *, n_leaves: int | None = None
) -> ModelClass:
    """The class of `estimator`. A fitted one without a cap on its size has the size read off.

    `n_leaves` is that size for a tree that is known from a path, and is not fitted itself.
    """
    if vc_dimension is not None:
        return VCClass(check_count("vc_dimension", vc_dimension))
    *steps, last = flat_steps(estimator, lambda pipeline: type(pipeline) is Pipeline)
    model_class = _class_of_classifier(last, n_leaves)
    for step in reversed(steps):
        model_class = _class_behind(step, model_class, last)
    return model_class


def _class_of_classifier(estimator: Estimator, n_leaves: int | None) -> ModelClass:
    kind = type(estimator)  # exact types only: a subclass may predict in any way
    if offers(estimator, "model_class") and not _replaces_a_helper(estimator):
        return estimator.model_class()
    if is_linear_classifier(estimator):
        return Halfspaces(two_classes_only=kind in (SVC, NuSVC))  # theirs vote in pairs
    if kind in (DecisionTreeClassifier, ExtraTreeClassifier):
        return _class_of_tree(estimator, n_leaves)
    raise UncountableError(kind.__name__)


def _replaces_a_helper(estimator: Estimator) -> bool:
    """Whether a subclass replaces a private helper of the class that offers the count."""
    actual = type(estimator)
    owner = next(base for base in actual.__mro__ if "model_class" in vars(base))
    return any(
        getattr_static(actual, name) is not helper
        for name, helper in vars(owner).items()
        if isfunction(helper) and name.startswith("_") and not name.endswith(("__", "_html_"))
    )


def _class_of_tree(tree: Estimator, n_leaves: int | None) -> ModelClass:
    if getattr(tree, "categorical_features", None) is not None:  # new in scikit-learn 1.10
        raise UncountableError("a tree with categorical_features, which splits on subsets")
    caps = [tree.max_leaf_nodes, tree.max_depth and 2 ** min(int(tree.max_depth), 62)]
    cap = min((int(cap) for cap in caps if cap), default=None)
    n_leaves = int(tree.get_n_leaves()) if hasattr(tree, "tree_") else n_leaves
    if cap is None and n_leaves is not None:
        return SizeFoundByFit(Trees(n_leaves), n_leaves)
    if cap is not None and hasattr(tree, "tree_") and tree.get_n_leaves() > cap:
        raise UncountableError(
            f"a tree of {n_leaves} leaves that was capped at {cap} after its fit"
        )
    return Trees(cap)


def _class_behind(step: Estimator, later: ModelClass, last: Estimator) -> ModelClass:
    """The class of `step` followed by a model of the class `later`."""
    kind, core = type(step), later
    while isinstance(core, OnSelectedColumns | SizeFoundByFit):
        core = core.inner
    if kind in _SCALERS and not getattr(step, "clip", False) and core.scale_free:
        return later
    if kind is PCA and type(core) is Halfspaces:
        return Halfspaces(two_classes_only=core.two_classes_only)  # dense in the original columns
    if kind is SelectKBest:
        return later if step.k == "all" else OnSelectedColumns(later, check_count("k", step.k))
    name = kind.__name__ if "\n" in repr(step) else repr(step)
    raise UncountableError(f"the Pipeline step {name} before {type(last).__name__}")


class _Counts(NamedTuple):
    """Each column's distinct values, whether any is missing, and a code for equal rows."""

    n_values: Ints
    has_missing: Array
    row_codes: Ints


def n_columns(X: Table) -> int:
    return math.prod((X if hasattr(X, "shape") else np.asarray(X, dtype=object)).shape[1:])


def shape_of(X: Table, n_classes: int) -> RowShape:
    """Count the distinct rows of `X`, and the distinct values of each column."""
    n_rows, n_features = n_rows_of(X), n_columns(X)
    n_values, has_missing = np.zeros(n_features, np.int64), np.zeros(n_features, bool)
    points = np.zeros(n_rows, np.int64)
    for positions, counts in _blocks(X):
        n_values[positions], has_missing[positions] = counts.n_values, counts.has_missing
        points = np.unique(points * n_rows + counts.row_codes, return_inverse=True)[1]

    labels = [None] * n_features if (frame := as_frame(X)) is None else frame.columns
    names = [label if isinstance(label, str) else None for label in labels]
    columns = tuple(map(ColumnShape, n_values.tolist(), has_missing.tolist(), names))
    return RowShape(n_rows, int(points.max()) + 1, n_features, max(n_classes, 2), columns)


def _blocks(X: Table) -> Iterator[tuple[list[int] | slice, _Counts]]:
    """The columns of each type together, as a wide table is too slow to read one by one."""
    if sparse.issparse(X):
        yield slice(None), _count_sparse(X)
    elif (frame := as_frame(X)) is not None:
        by_type = defaultdict(list)
        for position, dtype in enumerate(frame.schema.dtypes()):
            by_type[dtype].append(position)
        for dtype, positions in by_type.items():
            block = np.asarray(_safe_indexing(X, positions, axis=1))
            # Integers with missing values arrive as floats.
            yield positions, _count_dense(block if dtype.is_float() else _with_rounded_apart(block))
    else:
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        array = array if isinstance(X, np.ndarray) else _with_rounded_apart(array)
        yield slice(None), _count_dense(array.reshape(len(array), -1))


def _with_rounded_apart(block: Array) -> Array:
    """Floats that may each stand for several integers become values that equal no other."""
    if block.dtype.kind == "f" and (rounded := np.abs(block) >= _LARGEST_EXACT_FLOAT).any():
        block = block.astype(object)
        block[rounded] = [object() for _ in range(rounded.sum())]
    return block


def _count_dense(block: Array) -> _Counts:
    if block.dtype.kind not in "biufmM":
        return _count_objects(block)
    ordered = np.sort(block, axis=0)  # NaN and NaT come last
    is_new = ordered == ordered
    has_missing = ~is_new[-1]
    is_new[1:] &= ordered[1:] != ordered[:-1]
    if block.dtype.kind == "f":  # one spelling each of NaN and of zero
        block = np.where(np.isnan(block), np.nan, block + 0.0)
    return _Counts(is_new.sum(axis=0), has_missing, _codes(map(np.ndarray.tobytes, block)))


def _count_sparse(X: Table) -> _Counts:
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    n_rows, n_features = X.shape
    order = np.lexsort((X.data, X.indices))
    columns, values = X.indices[order], X.data[order]
    is_new = values == values
    has_missing = np.bincount(columns[~is_new], minlength=n_features) > 0
    is_new[1:] &= (values[1:] != values[:-1]) | (columns[1:] != columns[:-1])
    has_zero = np.bincount(columns, minlength=n_features) < n_rows
    rows = ((X.indices[a:b].tobytes(), X.data[a:b].tobytes()) for a, b in pairwise(X.indptr))
    n_values = np.bincount(columns[is_new], minlength=n_features) + has_zero
    return _Counts(n_values, has_missing, _codes(rows))


def _count_objects(block: Array) -> _Counts:
    keys = [list(map(_key, column)) for column in block.T.tolist()]
    distinct = [set(column) for column in keys]
    n_values = [sum(value is not None for _, value in column) for column in distinct]
    # Whatever is not a number may be read as missing, like the text "nan".
    has_missing = [any(kind is not Number for kind, _ in column) for column in distinct]
    return _Counts(np.array(n_values), np.array(has_missing), _codes(zip(*keys, strict=True)))


def _key(value: Any) -> tuple[type | None, Hashable]:
    """Equal for values that no model tells apart. A missing one's second entry is None."""
    try:
        hash(value)
    except TypeError:
        return None, object()
    if value is None or not isinstance(same := value == value, bool | np.bool_) or not same:
        return type(value), None  # pandas' NA answers a comparison with NA
    return Number if isinstance(value, Number | np.bool_) else type(value), value


def _codes(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
