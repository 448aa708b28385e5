"""Equal rows have equal fingerprints, in whatever container they come."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from skcv_theory._leakage.copies import find_copies
from skcv_theory._leakage.fingerprints import fingerprints
from skcv_theory._leakage.interpolation import interpolated_proportion
from skcv_theory._leakage.seen_rows import SeenRows

CONTAINERS = [np.asfortranarray, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix]
CONTAINERS += [pd.DataFrame, pl.DataFrame, np.ndarray.tolist, lambda X: X.astype(object)]
CONTAINERS += [
    lambda X: pd.DataFrame(X).convert_dtypes(),
    lambda X: pd.DataFrame(X, columns=["same"] * 4),
    lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    lambda X: pa.table(dict(zip("abcd", X.T, strict=True))),
    lambda X: X.reshape(-1, 2, 2),
]
MIXED = {
    "number": [1.5, None, 1.5, -0.0, 0.0],
    "text": ["a", None, "a", "é", "é"],
    "flag": [True, None, True, False, False],
    "day": [datetime.datetime(2020, 1, day) if day else None for day in (1, 0, 1, 2, 3)],
    "price": [Decimal("1.25"), None, Decimal("1.25"), Decimal(2), Decimal(2)],
}


class OnlyAnArray:
    def __array__(self, dtype=None, copy=None):
        return np.arange(80.0).reshape(40, 2)


@pytest.mark.parametrize("container", CONTAINERS)
def test_numbers_in_any_container(container):
    table = np.random.default_rng(0).normal(size=(300, 4)).clip(0)
    prints = fingerprints(container(table))
    assert (prints == fingerprints(table)).all()
    assert len(set(prints)) == len(np.unique(table, axis=0))


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(MIXED),
        pa.table(MIXED),
        pd.DataFrame(MIXED).convert_dtypes(),
        pd.DataFrame(MIXED).astype({"text": "category", "day": "datetime64[s]"}),
        pd.DataFrame(MIXED).to_numpy(),
        list(zip(*MIXED.values(), strict=True)),
    ],
)
def test_text_dates_and_missing_values_in_any_container(table):
    prints = fingerprints(table)
    assert (prints == fingerprints(pd.DataFrame(MIXED))).all()
    assert prints[0] == prints[2]
    assert len(set(prints)) == 4


def test_small_integers_do_not_collide():
    table = np.indices((6,) * 7).reshape(7, -1).T
    assert len(np.unique(fingerprints(table))) == len(table)


@pytest.mark.parametrize(
    "table",
    [
        [f"document {i}" for i in range(40)],
        pd.Series([f"\ud800{i}" for i in range(40)], dtype=object),
        pl.Series([f"document {i}" for i in range(40)]),
        [{"word": i} for i in range(40)],
        [["token"] * i for i in range(40)],
        [np.ones((2, i + 1)) for i in range(40)],
        [sparse.csr_array(np.full((2, 2), i)) for i in range(40)],
        [10**400 + i for i in range(40)],
        np.arange(40) * 1j,
        np.arange(40).astype("S"),
        np.array([(i, "a") for i in range(40)], dtype=[("a", int), ("b", "U1")]),
        np.ma.masked_less(np.arange(40.0), 3),
        sparse.csr_matrix(np.eye(40)).todense(),
        pd.DataFrame({"when": pd.date_range("2020", periods=40, tz="CET"), "all": [[1]] * 40}),
        pd.DataFrame({"month": pd.period_range("2020", periods=40, freq="M")}),
        pd.DataFrame({"band": pd.interval_range(0, 40), "long": pd.to_timedelta(range(40), "D")}),
        pl.DataFrame({"list": [[i, 1] for i in range(40)], "struct": [{"a": 1, "b": 2}] * 40}),
        pl.DataFrame({"embedding": np.arange(120.0).reshape(40, 3), "text": ["a"] * 40}),
        pl.Series("wide", range(40), pl.Int128).to_frame(),
        OnlyAnArray(),
    ],
    ids=lambda table: type(table).__name__,
)
def test_whatever_an_estimator_might_take(table):
    assert len(set(SeenRows.of([table], table).chosen_on)) == 40
    assert find_copies(table, np.arange(40) % 2, True) is None
    assert interpolated_proportion(table, np.arange(40) % 2) == 0
