from array import array
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, PathSearchCV
from skcv_theory._utils.rows import Rows

RNG = np.random.RandomState(0)
X = RNG.uniform(size=(90, 2)).round(2)
NUMBERS = (X[:, 0] + RNG.uniform(size=90) / 2).round(2)
Y, WEIGHTS = NUMBERS > 0.7, np.arange(1, 91)
TREE = DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": [2, 3, 6]}
RIDGE = Ridge(), {"alpha": [0.1, 10]}


def decimals(values):
    return [Decimal(str(value)) for value in values]


def results(model, grid, table, y, **params):
    searches = [
        PathSearchCV(model, grid, cv=2, holdout=0.2, random_state=0),
        HoldoutComplexitySelector(model, param_grid=grid, gamma=0.3, random_state=0),
    ]
    fitted = [clone(search).fit(table, y, **params) for search in searches]
    return [
        (s.cv_results_["mean_test_score"].tolist(), s.predict(table).tolist(), s.certify().limit)
        for s in fitted
    ]


@pytest.mark.parametrize(
    "weights",
    [
        range(1, 91),
        array("d", WEIGHTS),
        pa.array(WEIGHTS),
        pa.chunked_array([WEIGHTS[:5], WEIGHTS[5:]]),
        pa.array(decimals(WEIGHTS)),
        pl.Series(decimals(WEIGHTS)),
    ],
    ids=lambda weights: type(weights).__name__,
)
def test_weights_in_any_container_give_the_result_of_an_array(weights):
    expected = results(*TREE, X, Y, sample_weight=WEIGHTS)
    assert results(*TREE, X, Y, sample_weight=weights) == expected != results(*TREE, X, Y)
    with pytest.raises(ValueError, match="sample_weight has 89 entries, but X has 90 rows"):
        results(*TREE, X, Y, sample_weight=weights[1:])


def test_other_metadata_travels_with_its_rows_only_if_it_has_an_entry_for_each():
    params = {"margin": pa.array(NUMBERS), "ids": range(90), "name": "x" * 90, "columns": [0, 1]}
    taken = Rows.of(Ridge(), X, Y, params).take(np.array([7, 2])).fit_params
    assert taken["margin"].tolist() == NUMBERS[[7, 2]].tolist()
    assert taken["ids"].tolist() == [7, 2]
    assert (taken["name"], taken["columns"]) == ("x" * 90, [0, 1])


@pytest.mark.parametrize(
    ("task", "y", "clean"),
    [
        (TREE, Y.astype(object), Y),
        (TREE, pd.Series(Y, index=WEIGHTS[::-1], dtype=object), Y),
        (TREE, Y.astype(int).astype(object), Y.astype(int)),
        (TREE, pl.Series(decimals(Y.astype(int))), Y.astype(int)),
        (RIDGE, pl.Series(decimals(NUMBERS)), NUMBERS),
        (RIDGE, decimals(NUMBERS), NUMBERS),
    ],
)
def test_targets_held_as_objects_give_the_result_of_a_clean_column(task, y, clean):
    assert results(*task, X, y) == results(*task, X, clean)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pd.DataFrame])
def test_decimal_columns_give_the_result_of_floats(frame):
    table = frame({"a": decimals(X[:, 0]), "b": decimals(X[:, 1])})
    assert results(*TREE, table, Y) == results(*TREE, X, Y)
