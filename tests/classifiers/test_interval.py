import re
import sqlite3
from contextlib import closing
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from skcv_theory import IntervalClassifier
from tests.classifiers.step_oracle import least_errors, least_errors_by_table


def column(values):
    return np.array(values, dtype=float)[:, None]


def random_problem(seed, n_rows, n_values, n_columns=1):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(n_rows, n_columns)).astype(float)
    X[rng.random(X.shape) < 0.15 * (seed % 5 == 0)] = np.nan
    y = rng.integers(2 + seed % 2, size=n_rows)
    weights = [np.ones(n_rows), rng.integers(4, size=n_rows), rng.random(n_rows)][seed % 3]
    weights[0] = 1
    return X, y, weights


@parametrize_with_checks([IntervalClassifier(), IntervalClassifier(None, feature=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(90))
def test_predictions_reach_the_brute_force_minimum_for_every_size(seed):
    X, y, weights = random_problem(seed, n_rows=1 + seed % 16, n_values=6, n_columns=1 + seed % 4)
    least = np.min([least_errors(x, y, weights) for x in X.T], axis=0).astype(float)
    for d, expected in enumerate(least[:7], start=1):
        model = IntervalClassifier(d).fit(X, y, weights)
        assert np.average(model.predict(X) != y, weights=weights) == pytest.approx(expected)
        assert_allclose(model.training_errors_, least[:d], atol=1e-12)
        assert model.n_segments_ == 1 + np.argmax(least == expected) == len(model.labels_)


@pytest.mark.parametrize("seed", range(60))
def test_long_paths_match_the_recurrence(seed):
    X, y, weights = random_problem(seed, n_rows=150, n_values=20 + 5 * seed)
    X, weights = np.nan_to_num(X), np.ceil(weights * (1 + seed % 3 // 2 * 1000))
    least = least_errors_by_table(X[:, 0], y, weights)
    path = IntervalClassifier().fit_path(X, y, range(1, len(least) + 1), weights)
    errors = [weights[path.model(i).predict(X) != y].sum() for i in range(len(least))]
    assert_array_equal(errors, least)


@pytest.mark.parametrize("seed", range(30))
def test_a_path_equals_separate_fits_on_new_rows(seed):
    X, y, weights = random_problem(seed, n_rows=60, n_values=25, n_columns=3)
    X_new, y_new, _ = random_problem(seed + 30, n_rows=50, n_values=50, n_columns=3)
    X_new /= 2  # some rows fall on thresholds
    path = IntervalClassifier().fit_path(X, y, sample_weight=weights)
    separate = [IntervalClassifier(d).fit(X, y, weights).predict(X_new) for d in path.values]
    totals = path.on(X_new).total_loss(lambda predictions: predictions != y_new)
    assert_array_equal(totals, [np.sum(predictions != y_new) for predictions in separate])
    assert_array_equal([path.on(X_new).get(i) for i in range(len(separate))], separate)
    for index, method in product(
        range(len(separate)), ["predict", "predict_proba", "decision_function"]
    ):
        model = path.model(index)
        answers = path.on(X_new).of_winner(index, model, method)
        assert_array_equal(answers, getattr(model, method)(X_new))


def test_small_example():
    model = IntervalClassifier().fit(column(range(1, 7)), [0, 0, 1, 1, 0, 0])
    assert_allclose(model.training_errors_ * 6, [2, 2, 0])
    assert_array_equal(model.thresholds_, [2.5, 4.5])
    assert_array_equal(model.predict(column([2.5, 4.5, np.nan])), [0, 1, 0])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1.7e9), (1e-10, 0)])
def test_units_do_not_matter(scale, shift):
    x = np.arange(100)
    model = IntervalClassifier().fit(column(x * scale + shift), x >= 50)
    assert (len(model.thresholds_), model.training_error_) == (1, 0)


@pytest.mark.parametrize("low", [-1.7e308, -1.0, -5e-324, 0.0, 5e-324, 1.5e-323, 0.1, 1.7e308])
def test_any_two_floats_are_separated(low):
    for high in (np.nextafter(low, np.inf), np.finfo(float).max):
        X = column([low, high])
        assert_array_equal(IntervalClassifier().fit(X, [0, 1]).predict(X), [0, 1])


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (1, 2), (-1, 1), (0.0, 1.0)])
@pytest.mark.parametrize("container", [list, pd.Categorical, pd.Series, pl.Series])
def test_labels_come_back_as_given(labels, container):
    y = [labels[i] for i in (0, 0, 1, 1, 0, 0)]
    model = IntervalClassifier().fit(column(range(1, 7)), container(y))
    assert model.predict(column(range(1, 7))).tolist() == y
    assert_array_equal(model.thresholds_, [2.5, 4.5])


def test_iris_petal_length():
    X, y = load_iris(return_X_y=True)
    model = IntervalClassifier(3, feature=2).fit(X, y)
    assert_array_equal(model.labels_, [0, 1, 2])
    assert np.sum(model.predict(X) != y) == 7


def test_equal_values_cannot_be_split():
    model = IntervalClassifier(5).fit(column([3, 3, 3]), [0, 1, 1])
    assert_array_equal(model.labels_, [1])
    assert_allclose(model.predict_proba([[3]]), [[1 / 3, 2 / 3]])


def test_nan_has_its_own_label():
    model = IntervalClassifier(2).fit(column([1, 2, np.nan]), [0, 1, 1], [1, 1, 5])
    assert (model.training_error_, model.missing_label_) == (0, 1)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.3}])
def test_scale_of_weights_and_order_of_rows_do_not_matter(seed, class_weight):
    X, y, weights = random_problem(seed, n_rows=50, n_values=30)
    order = np.random.default_rng(seed).permutation(len(y))
    model = IntervalClassifier(5, class_weight=class_weight)
    thresholds = model.fit(X, y, weights).thresholds_
    assert_array_equal(model.fit(X[order], y[order], 0.01 * weights[order]).thresholds_, thresholds)


def test_class_weights_are_sample_weights():
    X, y, _ = random_problem(2, n_rows=80, n_values=40)
    by_class = IntervalClassifier(6, class_weight={0: 1, 1: 3}).fit(X, y)
    assert_array_equal(by_class.thresholds_, IntervalClassifier(6).fit(X, y, 1 + 2 * y).thresholds_)
    balanced = IntervalClassifier(1, class_weight="balanced").fit(X, y)
    assert balanced.training_error_ == 0.5


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "params", [{"class_weight": "balanced"}, {"class_weight": {1: 0}}, {"min_recall": {1: 0.9}}]
)
def test_probabilities_are_real_rates_and_scores_agree_with_predict(seed, params):
    X, y, weights = random_problem(seed, n_rows=80, n_values=12, n_columns=2)
    model = IntervalClassifier(4, **params)
    model.fit(sparse.csr_array(X) if seed % 4 == 0 else X, y, weights)
    x = X[:, model.feature_]
    segments = np.where(np.isnan(x), -1, np.searchsorted(model.thresholds_, x))
    for segment in np.unique(segments[weights > 0]):
        rows = segments == segment
        rates = np.bincount(y[rows], weights[rows], len(model.classes_)) / weights[rows].sum()
        assert_allclose(model.predict_proba(X[rows])[0], rates)
    X = np.vstack([X, [np.nan, np.nan]])
    scores = model.decision_function(X)
    assert_array_equal(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1), model.predict(X))


@pytest.mark.parametrize(
    "params",
    [{"max_segments": 1}, {"max_segments": 3}, {"max_segments": 1, "min_samples_segment": 9}],
)
def test_many_rows_of_many_classes(params):
    X, y = column(range(130_000)), np.arange(130_000) % 1000
    y[50_000:50_100] = 7
    model = IntervalClassifier(**params).fit(X, y)
    assert model.predict([[50_050]]) == 7
    assert model.training_error_ == pytest.approx(1 - model.score(X, y))


def test_tiny_weights_still_count():
    model = IntervalClassifier().fit(column([1, 2, 3]), [0, 1, 0], [1, 1e-300, np.pi])
    assert model.n_segments_ == 3


@pytest.mark.parametrize(
    "X",
    [
        np.array([[np.nan, 1], [np.nan, 2], [np.nan, np.nan], [np.nan, 4]]),
        pd.DataFrame({"a": [pd.NA] * 4, "b": [1, 2, pd.NA, 4]}, dtype="Int64"),
        pl.DataFrame({"a": [None] * 4, "b": [1, 2, None, 4]}, schema={"a": float, "b": int}),
        sparse.csr_array([[0, 0], [0, 2], [0, 3], [0, 4]]),
    ],
)
def test_containers_with_an_empty_column(X):
    model = IntervalClassifier().fit(X, [0, 0, 1, 1])
    assert (model.feature_, model.predict(X).tolist()) == (1, [0, 0, 1, 1])


def test_a_column_of_nan_alone_predicts_the_majority():
    model = IntervalClassifier().fit(column([np.nan] * 3), ["a", "b", "b"])
    assert model.predict(column([np.nan, 7])).tolist() == ["b", "b"]
    assert model.training_error_ == pytest.approx(1 / 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_named_column_among_text_columns(frame):
    X = frame({"Home": ["rent", "own", "rent"], "Income": [1.0, 2.0, 3.0]})
    model = IntervalClassifier(feature="Income").fit(X, [0, 1, 1])
    assert (model.feature_, model.predict(X).tolist()) == (1, [0, 1, 1])
    with pytest.raises(ValueError, match="Cannot use column 'Home'"):
        IntervalClassifier().fit(X, [0, 1, 1])


def test_text_prints_thresholds_that_read_back():
    model = IntervalClassifier().fit(column([0.01, 0.0102, 0.0156]), ["a", "b", "a"])
    printed = re.findall(r"<= (\S+):", model.to_text())
    assert [float(number) for number in printed] == model.thresholds_.tolist()


@pytest.mark.parametrize("labels", [["it's", "'); DROP TABLE t; --"], [False, True], [-1, 3]])
def test_sql_equals_predict(labels):
    rng = np.random.default_rng(0)
    name = 'a "quoted" name'
    x = rng.standard_normal(4000) * 10.0 ** rng.integers(-20, 20, 4000)
    model = IntervalClassifier(None).fit(pd.DataFrame({name: x}), rng.choice(labels, len(x)))
    probes = np.concatenate([model.thresholds_, np.nextafter(model.thresholds_, np.inf), [np.nan]])
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE t ("a ""quoted"" name" REAL)')
        database.executemany("INSERT INTO t VALUES (?)", probes[:, None].tolist())
        from_sql = [label for (label,) in database.execute(f"SELECT {model.to_sql()} FROM t")]
    assert from_sql == model.predict(pd.DataFrame({name: probes})).tolist()


@pytest.mark.parametrize(
    ("params", "x", "weights", "message"),
    [
        ({"max_segments": 0}, [1, 2], None, "max_segments"),
        ({"max_segments": 2.5}, [1, 2], None, "max_segments"),
        ({"feature": 1}, [1, 2], None, "feature must be"),
        ({"feature": "Income"}, [1, 2], None, "X has none"),
        ({"class_weight": "even"}, [1, 2], None, "class_weight"),
        ({}, [1, np.inf], None, "infinity"),
        ({}, [1, 2], [1, -1], "negative"),
        ({}, [1, 2], [1, np.nan], "sample_weight contains NaN"),
    ],
)
def test_bad_input_is_named(params, x, weights, message):
    with pytest.raises(ValueError, match=message):
        IntervalClassifier(**params).fit(column(x), [0, 1], weights)


def test_a_huge_table_is_refused():
    x = np.arange(100_000)
    with pytest.raises(ValueError, match="Lower max_segments"):
        IntervalClassifier(None).fit(column(x), x % 3)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_at_any_resolution(unit):
    days = pd.DataFrame({"day": [*pd.date_range("2020", periods=4), pd.NaT]})
    model = IntervalClassifier().fit(days.astype(f"M8[{unit}]"), [0, 0, 1, 1, 1])
    assert model.to_text().splitlines()[::2] == [
        "if day <= 2020-01-02 12:00:00: 0",
        "if day is missing: 1",
    ]
    assert model.thresholds_ == np.datetime64("2020-01-02T12")
    for other in days.astype("M8[s]"), days.astype("M8[ns]"), days.assign(day=days.day.dt.date):
        assert_array_equal(model.predict(other), [0, 0, 1, 1, 1])
    with pytest.raises(ValueError, match=r"'day'.*numbers, and held dates"):
        model.predict(pd.DataFrame({"day": [1.6e9]}))


def test_an_old_model_of_dates_refuses_them_and_takes_its_ticks():
    days = np.arange(4).astype("M8[D]")[:, None]
    model = IntervalClassifier().fit(days.astype(int), [0, 0, 1, 1])
    model._feature = None
    with pytest.raises(ValueError, match="Fit it again"):
        model.predict(days)
    assert_array_equal(model.predict(days.astype(int)), [0, 0, 1, 1])


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = pd.DataFrame({"a": [1, 2], "b": [0, 0], "c": [2, 1]}), [0, 1]
    model = IntervalClassifier()
    with pytest.raises(ValueError, match="labels"):
        model.fit(X, [0])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    text = model.fit(X, y).to_text()
    with pytest.raises(ValueError, match="labels"):
        model.fit(X[["c", "b", "a"]], [0])
    assert (model.to_text(), model.predict(X).tolist()) == (text, y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_integers_that_would_merge_are_refused(container):
    X = np.column_stack([np.arange(6), 2**62 + np.arange(6)])
    with pytest.raises(ValueError, match=r"'x1'.*cannot tell apart"):
        IntervalClassifier().fit(container(X), [0, 0, 0, 1, 1, 1])


def test_labels_that_differ_only_in_spelling_get_a_warning():
    with pytest.warns(UserWarning, match="case or spaces: 'Yes', 'Yes ', 'yes'"):
        IntervalClassifier().fit(column(range(4)), ["Yes", "yes", "Yes ", "No"])


@pytest.mark.slow
def test_the_default_range_allows_for_a_thousand_classes():
    rng = np.random.default_rng(0)
    path = IntervalClassifier().fit_path(rng.random((20_000, 1)), rng.integers(1000, size=20_000))
    assert path.values[-1] == 2500


@pytest.mark.parametrize("limits", [{}, {"min_samples_segment": 2}])
def test_kernels_return_now_and_then_with_the_same_result(monkeypatch, limits):
    X, y, _ = random_problem(1, n_rows=100, n_values=80)
    text = IntervalClassifier(None, **limits).fit(X, y).to_text()
    for module in "segmentation", "limits":
        monkeypatch.setattr(f"skcv_theory.classifiers._steps.{module}.STEPS_A_CALL", 700)
    assert IntervalClassifier(None, **limits).fit(X, y).to_text() == text
