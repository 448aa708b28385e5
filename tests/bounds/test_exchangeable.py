import json
import math
import pickle
from dataclasses import replace
from itertools import combinations

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    DeviationReport,
    ExchangeableBound,
    IntervalClassifier,
    SparsePerceptron,
    WholeSample,
    theory,
    training_bound,
)
from skcv_theory.datasets import make_intervals, make_sparse_teacher

X, y = make_intervals(200, 4, noise=0.1, random_state=0)
LEARNERS = [
    KNeighborsClassifier(1),
    LogisticRegression(),
    DecisionTreeClassifier(max_leaf_nodes=4, random_state=0),
    IntervalClassifier(4),
    SparsePerceptron(1),
]


def errors_of(estimator, X, y, train):
    wrong = clone(estimator).fit(X[train], y[train]).predict(X) != y
    test_error = np.delete(wrong, train).mean()
    return abs(test_error - wrong[train].mean()), test_error, tuple(wrong)


def real_rows():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X[::2, :4]), y[::2]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", LEARNERS, ids=str)
@pytest.mark.parametrize(
    "data", [real_rows(), make_sparse_teacher(200, 3, 2, noise=0.1, random_state=0)]
)
def test_bounds_hold_on_fresh_splits(estimator, data):
    X, y = data
    rng = np.random.default_rng(1)
    trains = [rng.permutation(len(y))[: len(y) // 2] for _ in range(300)]
    fresh = np.array([errors_of(estimator, X, y, train)[:2] for train in trains])
    for method in ["resample"] + ["union"] * (not isinstance(estimator, KNeighborsClassifier)):
        # One report in twenty is allowed to be wrong, so three are averaged.
        reports = [
            ExchangeableBound(method, random_state=s).report(estimator, X, y) for s in range(3)
        ]
        limits = np.array([[report.deviation, report.error_bound] for report in reports])
        assert ((fresh[:, None] > limits + 1e-12).mean(axis=(0, 1)) <= 0.05).all()
        if method == "resample":
            assert (limits.mean(axis=0) < 1.4 * np.quantile(fresh, 0.95, axis=0)).all()


class Fixed(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize(("n_splits", "confidence"), [(19, None), (59, 0.95)])
def test_the_rank_holds_where_an_empirical_quantile_does_not(n_splits, confidence):
    """For a fixed model, the share of splits beyond a limit is known exactly."""
    labels, shares = np.arange(2000) % 2, []
    for seed in range(150):
        bound = ExchangeableBound(n_splits=n_splits, confidence=confidence, random_state=seed)
        report = bound.report(Fixed(), labels[:, None], labels)
        limits = report.deviation, np.quantile(report.gaps, 0.95)
        shares.append(
            [math.exp(theory.log_deviation_tail(1000, 2000, 1000, epsilon=e)) for e in limits]
        )
    by_rank, by_quantile = np.mean(
        shares if confidence is None else np.greater(shares, 0.05), axis=0
    )
    assert by_rank <= 0.05 < by_quantile


def test_union_needs_its_count():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 1)), rng.integers(2, size=200)
    report = ExchangeableBound("union").report(IntervalClassifier(10), X, y)
    assert report.log_cardinality == pytest.approx(theory.log_growth_steps(200, 10))
    assert report.log_cardinality > math.log(report.n_splits)  # never the patterns that were seen
    uncounted = theory.deviation_quantile(85, 200, 100, log_eta=math.log(0.05))
    assert np.mean(np.array(report.gaps) > uncounted) > 0.5
    assert max(report.gaps) < report.deviation < report.vc_deviation


def test_the_union_bound_is_one_models_quantile_at_its_share_of_delta():
    labels = (np.arange(400) < 40).astype(int)
    report = ExchangeableBound("union", vc_dimension=2).report(Fixed(), labels[:, None], labels)
    level = math.log(0.05) - math.log(4)  # two distinct inputs have four labelings
    assert report.deviation == theory.deviation_quantile(40, 400, 200, log_eta=level)
    assert not report.vacuous
    assert ExchangeableBound("union").report(DecisionTreeClassifier(), X, y).vacuous


@pytest.mark.parametrize("estimator", LEARNERS, ids=str)
@pytest.mark.parametrize("n_train", [6, 8])
def test_exact_equals_enumeration_and_lies_below_the_union_bound(estimator, n_train):
    X, y = np.random.default_rng(n_train).random((10, 1)), np.arange(10) % 2
    report = ExchangeableBound("exact", test_size=10 - n_train, delta=0.1).report(estimator, X, y)
    gaps, errors, patterns = zip(
        *(errors_of(estimator, X, y, list(train)) for train in combinations(range(10), n_train)),
        strict=True,
    )
    quantiles = np.quantile([gaps, errors], 0.9, axis=1, method="inverted_cdf")
    assert [report.deviation, report.error_bound] == pytest.approx(quantiles)
    assert report.log_cardinality == math.log(len(set(patterns)))
    assert report.deviation <= report.union_deviation <= (report.certified_deviation or 1)


def test_a_failed_fit_counts_as_the_worst_value():
    rare = (np.arange(200) < 2).astype(int)
    with pytest.warns(FitFailedWarning, match="worst value"):
        report = ExchangeableBound(n_splits=59).report(LogisticRegression(), X, rare)
    assert (report.deviation, report.error_bound, report.vacuous) == (1, 1, True)
    with pytest.raises(ValueError, match="NaN"):
        ExchangeableBound().report(LogisticRegression(), X * np.nan, y)


def test_each_split_has_its_own_seed_unless_one_is_given():
    seeds = []

    class Recorder(Fixed):
        def __init__(self, random_state=None):
            self.random_state = random_state

        def fit(self, X, y):
            seeds.append(self.random_state)

    for seed, n_distinct in ((None, 59), (7, 1)):
        seeds.clear()
        ExchangeableBound(n_splits=59).report(Recorder(seed), X, y)
        assert len(set(seeds)) == n_distinct


def test_a_precomputed_kernel():
    bound = ExchangeableBound(n_splits=59)
    kernel, linear = (
        bound.report(SVC(kernel="precomputed"), X @ X.T, y),
        bound.report(SVC(kernel="linear"), X, y),
    )
    assert kernel.gaps == linear.gaps


def test_a_search_finds_the_number_of_segments():
    X, y = make_intervals(600, 5, noise=0.1, random_state=0)
    search = GridSearchCV(
        IntervalClassifier(),
        {"max_segments": [1, 4, 5, 15, 40]},
        scoring=ExchangeableBound(n_splits=59),
        cv=WholeSample(),
        error_score="raise",
    )
    assert search.fit(X, y).best_params_ == {"max_segments": 5}


@pytest.mark.parametrize("routing", [False, True])
def test_the_scorer_works_in_a_dict_with_weights(routing):
    bound, weights = ExchangeableBound(n_splits=59, statistic="deviation"), 1 + 3 * y
    expected = -bound.report(IntervalClassifier(), X, y, weights).deviation
    with config_context(enable_metadata_routing=routing):
        model = IntervalClassifier()
        model = model.set_fit_request(sample_weight=True) if routing else model
        options = {"scoring": {"gap": bound}, "cv": WholeSample(), "error_score": "raise"}
        search = GridSearchCV(model, {"max_segments": [3]}, refit="gap", **options)
        assert search.fit(X, y, sample_weight=weights).best_score_ == expected
        assert cross_validate(model, X, y, **options)["test_gap"] == bound(model, X, y)


def test_the_report_says_what_it_covers_and_survives_storage():
    report = ExchangeableBound(n_splits=59).report(IntervalClassifier(), X, y)
    assert "not of new rows" in str(report)
    assert "holdout_bound" in report._repr_html_()
    assert not hasattr(report, "future")
    assert DeviationReport.from_dict(json.loads(json.dumps(report.to_dict()))) == report
    assert pickle.loads(pickle.dumps(report)) == report
    with pytest.raises(AttributeError):
        report.deviation = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_splits": 58}, "at least 59"),
        ({"n_splits": 18, "confidence": None}, "at least 19"),
        ({"method": "exact"}, "limit is 200,000"),
        ({"method": "union", "delta": 1e-9}, "limit"),
        ({"method": "sampled"}, "method"),
        ({"test_size": 200}, "test_size"),
        ({"test_size": 0}, "test_size"),
        ({"confidence": 1}, "confidence"),
        ({"statistic": "gap"}, "statistic"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        ExchangeableBound(**options).report(IntervalClassifier(), X, y)


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        (y, np.ones(100), "sample_weight has 100 entries, but X has 200"),
        (y, [1] * 201, "sample_weight has 201 entries, but X has 200"),
        (y, pd.Series(np.ones(180)), "sample_weight has 180 entries, but X has 200"),
        (y, [np.nan] + [1] * 199, "sample_weight contains NaN"),
        (y, pd.array([None] + [1] * 199, dtype="Int64"), "sample_weight contains NaN"),
        (y[:180], None, "200, 180"),
        (pd.Series([pd.NA, *y[1:]], dtype="Int64"), None, "y contains NaN"),
        (pd.Series([pd.NA, *(y[1:] > 0)], dtype="boolean"), None, "y contains NaN"),
        (pd.Series([pd.NA, *y[1:].astype(str)], dtype="string"), None, "y contains NaN"),
        (pl.Series([None, *y[1:].astype(str).tolist()]), None, "y contains NaN"),
    ],
)
def test_bad_labels_and_weights_are_named(labels, weights, message):
    bound = ExchangeableBound(n_splits=59)
    for call in (bound.report, bound):
        with pytest.raises(ValueError, match=message):
            call(make_pipeline(DecisionTreeClassifier()), X, labels, weights)


def raw_table():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:60, 0] * 900).astype(int), "D")
    table = pd.DataFrame({"job": np.array(["a", "b", None] * 20), "day": days})
    table.loc[:3, "day"] = pd.NaT
    return table, ((table["day"] - days[0]).dt.days).to_numpy()[:, None], y[:60]


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_text_and_dates_give_the_bounds_of_the_numbers_that_they_stand_for(container):
    table, numbers, labels = raw_table()
    on_dates, on_numbers = IntervalClassifier(feature="day"), IntervalClassifier(feature=0)
    bound, table = ExchangeableBound("union", delta=0.2), container(table)
    expected = bound.report(on_numbers, numbers, labels)
    assert replace(bound.report(on_dates, table, labels), model=expected.model) == expected
    assert (
        training_bound(on_dates.fit(table, labels), table, labels).upper
        == training_bound(on_numbers.fit(numbers, labels), numbers, labels).upper
    )


def test_resampling_takes_any_table_that_the_estimator_does():
    table, _, labels = raw_table()
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]))
    model, bound = make_pipeline(encoder, LogisticRegression()), ExchangeableBound(n_splits=59)
    expected = bound.report(LogisticRegression(), encoder.fit_transform(table), labels)
    assert bound.report(model, table, labels).gaps == expected.gaps


def test_a_wide_sparse_table_is_counted():
    wide = sparse.eye(200, 30_000, format="csr")
    report = ExchangeableBound("union", delta=0.3).report(LogisticRegression(), wide, y)
    assert report.log_cardinality == pytest.approx(200 * math.log(2))


def test_a_backend_that_cannot_stream_gives_the_same_report():
    serial = ExchangeableBound(n_splits=59).report(DecisionTreeClassifier(), X, y)
    with joblib.parallel_config(backend="multiprocessing"):
        bound = ExchangeableBound(n_splits=59, n_jobs=2)
        assert bound.report(DecisionTreeClassifier(), X, y) == serial
