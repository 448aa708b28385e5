"""SparsePerceptron as an estimator: its path, its inputs and its exports."""

import _thread
import itertools
import pickle
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcv_theory.classifiers._halfspaces import driver, search
from skcv_theory.classifiers._halfspaces.rows import MergedRows
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.datasets import make_sparse_teacher
from skcv_theory.theory.model_classes import Halfspaces


@pytest.fixture
def noisy():
    return make_sparse_teacher(200, 8, 4, noise=0.15, random_state=0)


def fitted_state(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def assert_same_fit(first, second):
    np.testing.assert_equal(fitted_state(first), fitted_state(second))


@parametrize_with_checks([SparsePerceptron(), SparsePerceptron(2, solver="exact")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_path_equals_separate_fits(noisy, fit_intercept):
    X, y = pd.DataFrame(noisy[0], columns=list("abcdefgh")), noisy[1]
    weights = np.random.default_rng(0).random(len(y))
    estimator = SparsePerceptron(fit_intercept=fit_intercept)
    path = estimator.fit_path(X, y, [1, 2, 3, 5, 11], sample_weight=weights)
    assert not fitted_state(estimator)
    assert path.values == [1, 2, 3, 5, 11]
    for index, value in enumerate(path.values):
        separate = clone(estimator).set_params(max_nonzero=value).fit(X, y, weights)
        assert_same_fit(path.model(index), separate)
        assert path.model(index).get_params() == separate.get_params()
        recounted = np.average(separate.predict(X) != y, weights=weights)
        assert path.training_errors[index] == separate.training_error_ == pytest.approx(recounted)
        assert separate.support_.tolist() == np.flatnonzero(separate.coef_).tolist()
        assert len(separate.support_) <= value == len(separate.training_errors_)
        assert (np.diff(separate.training_errors_) <= 0).all()
        assert fit_intercept or separate.intercept_ == 0


def test_the_default_path_ends_at_twenty_or_the_last_column_or_zero_error(noisy):
    quick = SparsePerceptron(effort=0.01)
    assert quick.fit_path(*noisy).values == list(range(1, 9))
    assert quick.fit_path(*make_sparse_teacher(100, 8, 3, random_state=0)).values == [1, 2, 3]
    wide = make_sparse_teacher(400, 25, 3, noise=0.4, random_state=0)
    assert quick.fit_path(*wide).values == list(range(1, 21))


@pytest.mark.parametrize("values", [[], [2, 1], [1, 1], [0, 1], [1.5]])
def test_bad_path_values_are_named(noisy, values):
    with pytest.raises(ValueError, match="values"):
        SparsePerceptron().fit_path(*noisy, values)


def test_the_model_class_needs_no_fit():
    assert SparsePerceptron(np.int64(3)).model_class() == Halfspaces(3)


def test_the_fit_depends_only_on_the_weighted_set_of_rows(noisy):
    X, y = noisy[0].round(), noisy[1]
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(y))
    shuffled = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted = SparsePerceptron().fit(X, y, counts)
    assert_same_fit(weighted, SparsePerceptron().fit(X[shuffled], y[shuffled]))
    assert_same_fit(weighted, SparsePerceptron().fit(X, y, 0.01 * counts))


def test_threads_and_ample_time_do_not_change_the_fit(noisy, monkeypatch):
    monkeypatch.setattr(driver, "_ROWS_WORTH_THREADS", 0)
    alone = SparsePerceptron(4).fit(*noisy)
    monkeypatch.setattr(search, "_STEPS_AT_ONCE", 10**4)
    assert_same_fit(alone, SparsePerceptron(4, n_jobs=2).fit(*noisy))
    assert_same_fit(alone, SparsePerceptron(4, max_time=1e4).fit(*noisy))


def test_class_weights_multiply_sample_weights(noisy):
    X, y = noisy
    estimator = SparsePerceptron(3, class_weight={0: 1, 1: 4})
    assert_same_fit(clone(estimator).fit(X, y), SparsePerceptron(3).fit(X, y, 1 + 3 * y))
    assert estimator.fit_path(X, y, [1]).training_errors is None


def test_a_heavy_class_is_never_missed(noisy):
    X, y = noisy
    predicted = SparsePerceptron(class_weight={0: 1000, 1: 0.0001}).fit(X, y).predict(X)
    assert not predicted[y == 0].any()
    assert predicted[y == 1].any()


def test_a_class_without_weight_is_never_predicted(noisy):
    X, y = noisy
    model = SparsePerceptron().fit(X, y, sample_weight=y)
    assert model.predict(X).all()
    assert (model.support_.size, model.training_error_, model.optimal_) == (0, 0, True)


def test_the_teacher_is_recovered_through_noise():
    X, y = make_sparse_teacher(2000, 100, 10, noise=0.2, random_state=0)
    model = SparsePerceptron(10).fit(X, y)
    assert model.support_.tolist() == list(range(10))
    assert model.score(*make_sparse_teacher(20_000, 100, 10, random_state=1)) > 0.975


def test_real_data_needs_fewer_errors_than_the_best_logistic_peers():
    X, y = load_breast_cancer(return_X_y=True)
    errors = SparsePerceptron().fit_path(X, y, [3, 5, 10]).training_errors * len(y)
    assert (errors.round() < [13, 11, 6]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_found_where_no_single_column_helps(seed):
    X = np.random.default_rng(seed).choice([0.0, 1.0], size=(1500, 60))
    y = X[:, -5:].sum(axis=1) == 5
    model = SparsePerceptron(5).fit(X, y)
    assert model.training_errors_[0] == y.mean()
    assert (model.support_.tolist(), model.training_error_) == ([55, 56, 57, 58, 59], 0)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_all_columns_do_better_than_logistic_regression(fit_intercept):
    X, y = make_classification(600, 8, n_informative=6, weights=[0.8], random_state=0)
    ours = SparsePerceptron(8, fit_intercept=fit_intercept).fit(X, y)
    logistic = LogisticRegression(solver="newton-cholesky", fit_intercept=fit_intercept).fit(X, y)
    assert ours.score(X, y) > logistic.score(X, y)


def test_of_equal_rules_the_widest_margin_wins():
    X = np.array([[0, 0], [3, 0], [0, 3], [5, 2], [2, 5], [5, 5]])
    model = SparsePerceptron(2).fit(X, [0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(
        np.append(model.coef_, model.intercept_) / model.coef_[0, 0], [1, 1, -5], atol=0.01
    )
    narrow_and_wide = np.array([[0, 0], [4.9, 1], [5.1, 9], [10, 10]])
    assert SparsePerceptron(1).fit(narrow_and_wide, [0, 0, 1, 1]).to_text() == (
        "if 1.0 * x1 - 5.0 > 0: 1\nelse: 0"
    )


@pytest.mark.parametrize("seed", range(5))
def test_rows_of_a_coarse_grid_stay_off_the_boundary(seed):
    X, y = make_sparse_teacher(150, 6, 4, noise=0.25, random_state=seed)
    path = SparsePerceptron().fit_path(X.round(), y)
    for index in range(len(path.values)):
        assert np.abs(path.model(index).decision_function(X.round())).min() > 1e-4


def test_constant_and_duplicated_columns_and_too_few_of_them(noisy):
    X, y = noisy
    X = np.column_stack([np.full(len(y), 7.0), X[:, :3], X[:, 0], np.zeros(len(y))])
    model = SparsePerceptron(50).fit(X, y)
    assert model.coef_[0, [0, 5]].tolist() == [0, 0]
    assert model.training_error_ == SparsePerceptron(3).fit(X[:, 1:4], y).training_error_


def test_only_constant_columns_give_the_majority():
    model = SparsePerceptron().fit(np.ones((3, 2)), ["a", "b", "b"])
    assert (model.to_text(), model.optimal_) == ("if 1.0 > 0: b\nelse: a", True)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda X: X * np.logspace(-9, 9, X.shape[1]),
        lambda X: X * np.logspace(-250, 250, X.shape[1]),
        lambda X: X + 1.7e9,
    ],
    ids=["units", "extreme units", "offset"],
)
def test_units_do_not_matter(noisy, rewrite):
    X, y = (1000 * noisy[0]).round(), noisy[1]
    standard, raw = SparsePerceptron(6).fit(scale(X), y), SparsePerceptron(6).fit(rewrite(X), y)
    np.testing.assert_array_equal(raw.training_errors_, standard.training_errors_)
    assert raw.training_error_ == np.mean(raw.predict(rewrite(X)) != y)


@pytest.mark.parametrize("outlier", [1e12, -1e300])
def test_an_outlier_costs_at_most_its_own_row(outlier):
    X, y = make_sparse_teacher(200, 6, 3, random_state=0)
    X[0, 0] = outlier
    assert (SparsePerceptron(3).fit(X, y).predict(X) != y).sum() <= 1


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (0, 5e-324), (-1.7e308, 1.7e308)])
@pytest.mark.parametrize("y", [[0, 1], [1, 0]])
def test_any_two_values_are_separated(pair, y):
    X = np.array(pair)[:, None]
    assert SparsePerceptron().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_one_hot_columns_equal_dense_ones(noisy, container):
    X, y = OneHotEncoder(sparse_output=False).fit_transform(noisy[0].round()), noisy[1]
    dense, compressed = SparsePerceptron().fit(X, y), SparsePerceptron().fit(container(X), y)
    assert_same_fit(dense, compressed)
    np.testing.assert_array_equal(dense.decision_function(X), dense.decision_function(container(X)))


def test_a_wide_sparse_table_is_never_made_dense(noisy):
    SparsePerceptron(3).fit(*noisy)  # compiling takes memory too
    rng = np.random.default_rng(0)
    entries = rng.integers(4000, size=8000), rng.integers(50_000, size=8000)
    signal = rng.random((4000, 3)) < 0.2
    X = sparse.hstack([sparse.coo_array((np.ones(8000), entries), (4000, 50_000)), signal * 1.0])
    tracemalloc.start()
    model = SparsePerceptron(3).fit(X, signal.any(axis=1))
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.support_.tolist() == [50_000, 50_001, 50_002]
    assert peak < 4000 * 50_000 / 4


def test_inputs_are_never_changed(noisy):
    X, y, weights = noisy[0].astype(np.float32), noisy[1], np.arange(200.0)
    expected = SparsePerceptron(3).fit(X.astype(float), y, weights)
    for array in (X, y, weights):
        array.flags.writeable = False
    assert_same_fit(SparsePerceptron(3).fit(X, y, weights), expected)

    unsorted = sparse.csr_array(([1.0, 0.0, 2.0, 1.0], [1, 0, 1, 0], [0, 3, 4, 4]), shape=(3, 2))
    before = pickle.dumps((unsorted.data, unsorted.indices, unsorted.indptr))
    model = SparsePerceptron().fit(unsorted, [1, 0, 0])
    assert model.predict(unsorted).tolist() == [1, 0, 0]
    assert pickle.dumps((unsorted.data, unsorted.indices, unsorted.indptr)) == before


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_their_names_to_the_text(frame):
    X = frame({"age": [20, 30, 50, 60], "flag": [1.0, 0.0, 1.0, 0.0]})
    model = SparsePerceptron().fit(X, ["yes", "yes", "no", "no"])
    name = StandardScaler().fit(X).get_feature_names_out()[0]  # 1.7 reads none from new polars
    assert model.to_text() == f"if -1.0 * {name} + 40.0 > 0: yes\nelse: no"
    assert name == "age" or frame is pl.DataFrame
    assert model.to_text(["years", "other"]).startswith("if -1.0 * years")


@pytest.mark.parametrize("size", [1, 4])
def test_sql_equals_predict_and_text_stays_text(noisy, size):
    X = noisy[0][:, :4] * [1e-9, 1, 1e3, 1e9]
    names, labels = ['a"b', "x); DROP TABLE t; --", "it's", "select"], np.array(["o'no", 'y"es'])
    model = SparsePerceptron(size).fit(X, labels[noisy[1]])
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE t ("a""b", "x); DROP TABLE t; --", "it\'s", "select")')
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", [*X.tolist(), [None] * 4])
        answers = [row[0] for row in database.execute(f"SELECT {model.to_sql(names)} FROM t")]
    assert answers == [*model.predict(X), None]


def test_a_pickle_holds_only_arrays_and_numbers(noisy):
    model = SparsePerceptron(3).fit(*noisy)
    assert b"_halfspaces" not in pickle.dumps(model)
    assert_same_fit(pickle.loads(pickle.dumps(model)), model)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_missing_and_infinite_values_are_named(noisy, value, cause):
    X, y = noisy
    model = SparsePerceptron(1).fit(X, y)
    X[3, 2] = value
    with pytest.raises(ValueError, match=cause):
        model.predict(X)
    with pytest.raises(ValueError, match=cause):
        SparsePerceptron().fit(X, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_nonzero", 0),
        ("max_nonzero", 2.0),
        ("max_nonzero", 10**12),
        ("solver", "milp"),
        ("effort", 0),
        ("effort", np.nan),
        ("max_time", -1),
        ("fit_intercept", "no"),
        ("class_weight", "even"),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_named(noisy, name, value):
    with pytest.raises(ValueError, match=name):
        SparsePerceptron(**{name: value}).fit(*noisy)


def test_hundreds_of_weights_need_a_time_limit():
    with pytest.raises(ValueError, match="max_time"):
        SparsePerceptron(250).fit(*make_sparse_teacher(300, 250, 5, random_state=0))


def test_three_classes_point_to_one_vs_rest():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        SparsePerceptron().fit(X, y)
    assert OneVsRestClassifier(SparsePerceptron(2)).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("method", ["to_text", "to_sql"])
def test_exports_need_a_fit(method):
    with pytest.raises(NotFittedError):
        getattr(SparsePerceptron(), method)()


@pytest.mark.parametrize("max_time", [1e-9, 0.3])
def test_max_time_ends_a_search_of_days_with_the_best_so_far(max_time):
    X, y = make_sparse_teacher(3000, 60, 20, noise=0.2, random_state=0)
    model = SparsePerceptron(20, effort=1e6, max_time=max_time).fit(X, y)
    assert not model.optimal_
    assert model.training_error_ == np.mean(model.predict(X) != y)
    assert model.training_error_ <= SparsePerceptron(1).fit(X, y).training_error_


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_search(n_jobs, monkeypatch, request):
    # A background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    calls, descend = itertools.count(), search.descend

    def interrupt_once(*arguments):
        if next(calls) == 10:
            _thread.interrupt_main()
        descend(*arguments)

    monkeypatch.setattr(search, "descend", interrupt_once)
    monkeypatch.setattr(driver, "_ROWS_WORTH_THREADS", 0)
    X, y = make_sparse_teacher(1000, 40, 20, noise=0.2, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        SparsePerceptron(20, effort=1e6, n_jobs=n_jobs).fit(X, y)
    assert next(calls) < 30


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_merged_in_dictionary_order(seed):
    rng = np.random.default_rng(seed)
    X, positive = rng.choice([-2.0, -1, 0, 0, 0, 1, 2], (300, 1 + seed)), rng.random(300) < 0.5
    rows = MergedRows.merge(X, positive, None, True)
    distinct, inverse = np.unique(X, axis=0, return_inverse=True)
    np.testing.assert_array_equal(rows.table.toarray(), distinct)
    np.testing.assert_array_equal(rows.votes, np.bincount(inverse.ravel(), 2 * positive - 1))


@pytest.mark.slow
def test_kernels_compile_after_the_import_and_before_the_clock_of_max_time_starts():
    program = """
import gc, numba.extending, numpy as np, scipy.sparse
from skcv_theory import SparsePerceptron
from skcv_theory.classifiers._halfspaces import driver
kernels = [item for item in gc.get_objects() if numba.extending.is_jitted(item)]
ours = [item for item in kernels if item.__module__.startswith("skcv_theory")]
assert ours and not any(item.signatures for item in ours), "importing compiled a kernel"
driver._compile()
before = [len(item.signatures) for item in kernels]
rng = np.random.default_rng(0)
X, y = rng.normal(size=(30, 5)), rng.integers(2, size=30)
for table in X, X[:, :1], np.asfortranarray(X, np.float32), scipy.sparse.csr_array(X > 0):
    for options in {}, {"solver": "exact", "fit_intercept": False}, {"include": 0, "signs": {0: 1}}:
        SparsePerceptron(3, **options).fit(table, y)
SparsePerceptron(3, include=[0, 1]).fit(X, y, rng.random(30))
assert before == [len(item.signatures) for item in kernels]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
