import io
import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcv_theory import IntervalClassifier, ScorecardClassifier, SparsePerceptron
from skcv_theory.classifiers._targets import check_two_classes, read_targets
from skcv_theory.export import tables
from skcv_theory.export.tables import as_table, column_position
from skcv_theory.export.values import as_number, natural

CELLS = {
    "number": [[1, None, 3], [0.5, None, 2.0], [Decimal("0.70"), None, Decimal("1.25")]],
    "boolean": [[True, None, False]],
    "date": [
        [date(1960, 1, 2), None, date(2020, 1, 1)],
        [datetime(2020, 1, 2, 3, 4, 5, 6), None, datetime(2020, 1, 1)],
    ],
    "zoned date": [[datetime(2020, 1, 2, tzinfo=UTC), None, datetime(2020, 7, 1, tzinfo=UTC)]],
    "duration": [[timedelta(days=1), None, timedelta(seconds=-1.5)]],
    "category": [["a", None, "b"]],
}


def read_column(X, position, **options):
    return tables.read_column(as_table(X), position, **options)


def arrow_table(cells):
    return pytest.importorskip("pyarrow").table({"a": cells})


CONTAINERS = {
    "objects": lambda cells: np.array(cells, dtype=object)[:, None],
    "pandas": lambda cells: pd.DataFrame({"a": cells}),
    "nullable": lambda cells: pd.DataFrame({"a": cells}).convert_dtypes(),
    "NA": lambda cells: np.array([[cells[0]], [pd.NA], [cells[2]]], dtype=object),
    "polars": lambda cells: pl.DataFrame({"a": cells}),
    "arrow": arrow_table,
    "arrow dtypes": lambda cells: arrow_table(cells).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_column(container):
    for kind, examples in CELLS.items():
        for cells in examples:
            column = read_column(CONTAINERS[container](cells), 0)
            assert column.kind == kind
            if kind != "category":
                cells = [as_number(cells[0]), np.nan, as_number(cells[2])]
                assert as_number(natural(cells[0], kind)) == cells[0]
            assert_array_equal(column.values, cells)


@pytest.mark.parametrize("unit", ["D", "s", "ms", "us", "ns"])
def test_dates_are_the_same_at_any_resolution(unit):
    column = read_column(np.array([["1970-01-02"], ["NaT"]], dtype=f"M8[{unit}]"), 0)
    assert_array_equal(column.values, [86_400e6, np.nan])


def test_zones_are_one_clock():
    utc = pd.DataFrame({"a": pd.date_range("2020", periods=3, tz="UTC")})
    tokyo = utc.assign(a=utc.a.dt.tz_convert("Asia/Tokyo"))
    assert_array_equal(read_column(utc, 0).values, read_column(tokyo, 0).values)
    with pytest.raises(ValueError, match=r"'a'.*with a time zone.*without a time zone in fit"):
        read_column(utc, 0, fitted="date")


def test_categories_of_numbers_can_be_either():
    table = pd.DataFrame({"a": pd.Categorical([3, None, 1])})
    assert read_column(table, 0).values.tolist() == [3, None, 1]
    assert_array_equal(read_column(table, 0, parses_text=True).values, [3, np.nan, 1])
    assert read_column(table.astype(float), 0, fitted="category").values.tolist() == [3, None, 1]


def test_a_sparse_column():
    assert_array_equal(read_column(sparse.csc_array([[0, 2], [1, 0]]), 1).values, [2, 0])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"id": 2**62 + np.arange(6)}),
        pd.DataFrame({"id": [2**62, 2**62 + 1, None]}, dtype="Int64"),
        pd.DataFrame({"id": [2**70, 2**70 + 1]}),
        pl.DataFrame({"id": [2**62, 2**62 + 1, None]}),
        pd.DataFrame({"id": pd.date_range("2020", periods=4, freq="ns")}),
    ],
)
def test_values_that_would_merge_are_refused_by_name(table):
    with pytest.raises(ValueError, match=r"column 'id'.*tell apart"):
        read_column(table, 0)


def test_integers_are_positions():
    assert column_position("feature", 1, as_table(pd.DataFrame([[0, 0]]))) == 1
    with pytest.raises(ValueError, match="the one at that position, which is named 0"):
        column_position("feature", 1, as_table(pd.DataFrame([[0, 0]], columns=[1, 0])))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (pd.Series(["a", pd.NA, "b"], dtype="string"), None, "y contains.*1 of 3 rows"),
        (pd.Series([True, pd.NA, False], dtype="boolean"), None, "y contains.*1 of 3 rows"),
        (pd.Series([1, pd.NA, 0], dtype="Int64"), None, "y contains NaN"),
        (["a", np.nan, "b"], None, "y contains.*1 of 3 rows"),
        (pd.Series(["a", 1, "b"]), None, "y mixes text"),
        ([0, 1, 1], [1, pd.NA, 1], "sample_weight contains NaN"),
        ([0, 1], None, "3 rows and 2 labels"),
        ([0, 1, 1], [1, 1], r"sample_weight has shape \(2,\), but y has 3 rows"),
    ],
)
def test_bad_targets_are_named(y, weights, message):
    with pytest.raises(ValueError, match=message):
        read_targets(y, weights, None, 3)


def test_nullable_labels_keep_their_type():
    assert read_targets(pd.Series([True, False], dtype="boolean"), None, None).classes.dtype == bool


@pytest.mark.parametrize("model", [IntervalClassifier(), SparsePerceptron(), ScorecardClassifier()])
def test_odd_containers_give_the_clean_result(model):
    pa = pytest.importorskip("pyarrow")
    x, y, weights = [0.5, 1.5, 2.5, 3.5, 4.5, 5.5], [0, 1, 0, 1, 1, 0], [1, 2, 3, 4, 5, 6]
    X, decimals = pd.DataFrame({"a": x}), [Decimal(str(value)) for value in x]
    expected = model.fit(X, y, weights).decision_function(X)
    for rows, labels, given in [
        (X, y, range(1, 7)),
        (X, pa.chunked_array([y]), pa.chunked_array([weights[:2], weights[2:]])),
        (pl.DataFrame({"a": decimals}), y, pl.Series(list(map(Decimal, weights)))),
        (pa.table({"a": decimals}), pl.Series(list(map(Decimal, y))), pa.array(weights)),
        (X, pd.Series(np.equal(y, 1), dtype=object), weights),
        (X, pd.Series(y, dtype=object), pd.Series(weights, dtype="Int64")),
        (X.astype(pd.SparseDtype(float, 0.5)), y, weights),
    ]:
        assert_array_equal(model.fit(rows, labels, given).decision_function(rows), expected)
        assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize(
    "model",
    [
        IntervalClassifier(class_weight="balanced"),
        IntervalClassifier(min_samples_segment=2),
        IntervalClassifier(min_recall={1: 0.9}),
        SparsePerceptron(effort=0.05),
        ScorecardClassifier(effort=0.05),
    ],
    ids=repr,
)
def test_pickles_of_models_and_paths_name_only_public_classes(model):
    class PublicOnly(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("skcv_theory"):
                assert "._" not in module
                assert name in [type(model).__name__, "Condition", "IntervalPath", "RulePath"]
            return super().find_class(module, name)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    for n_classes in [2, 3][: 1 + isinstance(model, IntervalClassifier)]:
        y = rng.integers(n_classes, size=60)
        path = model.fit_path(X, y, [1, 2, 3])
        stored = io.BytesIO(pickle.dumps([model.fit(X, y), path]))
        loaded, loaded_path = PublicOnly(stored).load()
        assert loaded.to_sql(["a", "b"]) == model.to_sql(["a", "b"])
        assert_array_equal(*(p.model(2).decision_function(X) for p in (loaded_path, path)))
        assert_array_equal(*(p.on(X).total_loss(y.__ne__) for p in (loaded_path, path)))


def test_spellings_are_listed_in_place_of_one_vs_rest():
    with pytest.raises(ValueError, match=r"case or spaces: 'Yes', 'Yes ', 'yes'\.$"):
        check_two_classes(np.unique(["Yes", "yes", "Yes ", "No"]), "SparsePerceptron")
