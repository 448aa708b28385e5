import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from skcv_theory.bounds.capacity import n_columns, shape_of

CONTAINERS = {
    "array": np.array,
    "fortran float32": lambda X: np.asfortranarray(X, dtype=np.float32),
    "objects": lambda X: np.where(np.isnan(X), None, X),
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float64", 2: "Int64"}),
    "categories": lambda X: pd.DataFrame(X).astype({1: "category"}),
    "polars": lambda X: pl.DataFrame(X, orient="row").fill_nan(None).cast({"column_0": pl.Int8}),
    "arrow": lambda X: pa.table({f"x{j}": column for j, column in enumerate(X.T)}),
}


def counts(X):
    shape = shape_of(X, 2)
    return shape.n_points, [column[:2] for column in shape.columns]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_counts_of_a_plain_loop(container):
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = [0.0, -0.0, 1, -2, np.nan][: rng.integers(1, 6)]
        X = rng.choice(values, size=(rng.integers(1, 30), 3))
        rows = {tuple(None if math.isnan(v) else v for v in row) for row in X.tolist()}
        columns = [set(column) for column in zip(*rows, strict=True)]
        expected = len(rows), [(len(column - {None}), None in column) for column in columns]
        assert counts(CONTAINERS[container](X)) == expected


def test_a_sparse_matrix_counts_as_what_it_stands_for_and_is_left_alone():
    X = sparse.csr_matrix(([1.0, 1.0, 2.0, 0.0], [0, 0, 0, 1], [0, 2, 4]), shape=(2, 2))
    assert counts(X) == (1, [(1, False), (1, False)])
    assert X.data.tolist() == [1, 1, 2, 0]


LARGE = [2**62 + step for step in range(4)]
CLOSE = pd.Timestamp("2020-01-01").as_unit("ns") + pd.to_timedelta(np.arange(4), "ns")


@pytest.mark.parametrize(
    ("X", "has_missing"),
    [
        (np.array(LARGE)[:, None], False),
        ([[value, 0.5] for value in LARGE], False),
        (pd.DataFrame({"a": LARGE, "b": 0.5}), False),
        (pd.DataFrame({"a": pd.array([*LARGE, None], dtype="Int64")}), True),
        (pl.DataFrame({"a": [*LARGE, None]}), True),
        (pd.DataFrame({"a": CLOSE}), False),
        (pd.DataFrame({"a": [*CLOSE, pd.NaT]}), True),
        (pd.DataFrame({"a": [*CLOSE.tz_localize("UTC"), pd.NaT]}), True),
        (pd.DataFrame({"a": ["1", "1.0", "01", "nan"]}), True),
        (pl.DataFrame({"a": ["1", "1.0", "01", "nan", "1"]}), True),
        (["a text", "another", "a third", "a fourth", "another"], True),
        ([{"a": 1}, {"a": 2}, {"a": 3}, {"b": 1}], True),
    ],
)
def test_values_that_a_float_would_merge_stay_apart(X, has_missing):
    n_points, columns = counts(X)
    assert n_points >= 4
    assert columns[0] == (4, has_missing)


def test_documents_of_any_length_are_one_column():
    assert n_columns([["a", "b"], ["c"]]) == n_columns(["a b", "c"]) == 1
