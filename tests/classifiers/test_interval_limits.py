from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcv_theory import HoldoutComplexitySelector, IntervalClassifier
from skcv_theory.classifiers._steps import recall
from skcv_theory.datasets import make_intervals
from skcv_theory.protocols import NotNested
from tests.classifiers.step_oracle import least_errors_by_misses, least_limited_errors


def limited_problem(seed, n_rows, n_values):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(n_rows, rng.integers(1, 3))).astype(float)
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    X[0] = 0
    y = rng.integers(rng.integers(2, 4), size=n_rows)
    weights = [np.ones(n_rows), rng.integers(4, size=n_rows), rng.random(n_rows)][seed % 3]
    weights[0] = 1
    limited = rng.permutation(np.unique(y[weights > 0]))[: rng.choice([0, 1, 1, 1, 2, 2, 3])]
    shares = {int(label): float(rng.choice([0.3, 0.5, 0.7, 0.9, 1])) for label in limited}
    limits = {"min_samples_segment": int(rng.choice([1, 1, 2, 3, 5])), "min_recall": shares}
    return X, y, weights, limits


def assert_limits_are_kept(model, X, y, weights):
    predictions, x = model.predict(X), X[weights > 0, model.feature_]
    for label, share in model.min_recall.items():
        found = np.average(predictions[y == label] == label, weights=weights[y == label])
        assert found >= share - 1e-12
    segments = np.searchsorted(model.thresholds_, x[~np.isnan(x)])
    assert np.bincount(segments, minlength=model.n_segments_).min() >= model.min_samples_segment
    scores = model.decision_function(X)
    codes = 1 * (scores > 0) if scores.ndim == 1 else scores.argmax(axis=1)
    assert_array_equal(model.classes_[codes], predictions)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.average(predictions != y, weights=weights) == pytest.approx(model.training_error_)


@pytest.mark.parametrize("seed", range(100))
def test_limits_reach_the_brute_force_minimum(seed):
    X, y, weights, limits = limited_problem(seed, n_rows=6 + seed % 17, n_values=5)
    by_column = [least_limited_errors(x, y, weights, *limits.values()) for x in X.T]
    least = [min(errors.get(d, np.inf) for errors in by_column) for d in range(1, 6)]
    for d, expected in enumerate(least, start=1):
        model = IntervalClassifier(d, **limits)
        if expected == np.inf:
            with pytest.raises(ValueError, match="No step function"):
                model.fit(X, y, weights)
            continue
        assert_limits_are_kept(model.fit(X, y, weights), X, y, weights)
        assert_allclose(model.training_errors_, np.array(least[:d], dtype=float), atol=1e-12)
        assert model.n_segments_ == 1 + least.index(expected)


@pytest.mark.parametrize("seed", range(20))
def test_long_columns_match_the_recurrence_over_misses(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(60, size=150).astype(float)
    y = (rng.random(150) < 0.5 + 0.1 * (seed % 5) * np.sin(x / 5)).astype(int)
    weights = rng.integers(1, 2 + seed % 3, size=150)
    share, min_rows = Fraction(5 + seed % 5, 10), 1 + 4 * (seed % 2)
    least = least_errors_by_misses(x, y, weights, min_rows, share, max_segments=9)
    model = IntervalClassifier(9, min_samples_segment=min_rows, min_recall={1: float(share)})
    assert_allclose(model.fit(x[:, None], y, weights).training_errors_ * weights.sum(), least)


@pytest.mark.parametrize("seed", range(20))
def test_a_limited_path_equals_separate_fits(seed):
    X, y, weights, limits = limited_problem(seed, n_rows=50, n_values=20)
    limits["min_recall"] = {k: min(share, 0.5) for k, share in limits["min_recall"].items()}
    X_new = np.random.default_rng(seed).choice([*np.arange(40) / 2, np.nan], X.shape)
    path = IntervalClassifier(**limits).fit_path(X, y, sample_weight=weights)
    order = np.random.default_rng(seed).permutation(len(y))
    separate = [
        IntervalClassifier(d, **limits).fit(X[order], y[order], weights[order]).predict(X_new)
        for d in path.values
    ]
    assert_array_equal([path.model(i).predict(X_new) for i in range(len(separate))], separate)
    totals = path.on(X_new).total_loss(lambda predictions: predictions != y)
    assert_array_equal(totals, [np.sum(predictions != y) for predictions in separate])


@pytest.mark.parametrize("seed", range(40))
def test_a_sparse_table_gives_the_rule_of_the_dense_one(seed):
    _, y, weights, limits = limited_problem(seed, n_rows=40, n_values=5)
    limits = {**limits, "min_recall": dict(list(limits["min_recall"].items())[:1])}
    rng = np.random.default_rng(seed)
    X = rng.choice([0, -1, 1, 2, np.nan], (40, 12), p=[0.8, 0.06, 0.06, 0.07, 0.01])
    model = IntervalClassifier(1 + seed % 4, **(limits if seed % 2 else {}))
    dense = model.fit(X, y, weights).to_text(), model.probabilities_, model.training_errors_
    assert model.fit(sparse.csr_array(X), y, weights).to_text() == dense[0]
    assert_array_equal(model.probabilities_, dense[1])
    assert_array_equal(model.training_errors_, dense[2])


def test_a_share_is_read_as_written():
    X, y = np.arange(20.0)[:, None], np.array([1] + [0] * 10 + [1] * 9)
    assert IntervalClassifier(2, min_recall={1: 0.9}).fit(X, y).training_error_ == 1 / 20
    assert IntervalClassifier(2, min_recall={1: 0.901}).fit(X, y).training_error_ == 10 / 20


def test_the_count_is_that_of_all_step_functions():
    limited = IntervalClassifier(4, min_samples_segment=5, min_recall={1: 0.9})
    assert limited.model_class() == IntervalClassifier(4).model_class()


def test_a_size_too_small_for_the_limits_fails_alone():
    X, y = make_intervals(200, 2, random_state=0)
    model = IntervalClassifier(min_recall={0: 0.9, 1: 0.9})
    assert model.fit_path(X, y).values[0] == 2
    with pytest.raises(NotNested, match="fewer than 2 segments"):
        model.fit_path(X, y, [1, 2, 3])
    assert HoldoutComplexitySelector(model, random_state=0).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"min_samples_segment": 0}, "min_samples_segment must be an integer"),
        ({"min_samples_segment": 10**30}, "No step function.*min_samples_segment=10"),
        ({"min_recall": 0.9}, r"dict from class to share, such as \{'b': 0.95\}"),
        ({"min_recall": {"b": 95}}, r"min_recall\['b'\] must be a number in \[0, 1\]"),
        ({"min_recall": {"B": 0.9}}, r"'B'.*\['a', 'b'\]"),
        ({"min_recall": {"a": 1, "b": 1}}, "No step function with max_segments=3 meets"),
    ],
)
def test_bad_limits_are_named(limits, message):
    with pytest.raises(ValueError, match=message):
        IntervalClassifier(**limits).fit([[1], [2], [3], [4]], list("abab"))


@pytest.mark.parametrize("limits", [{"min_samples_segment": 2}, {"min_recall": {1: 0.9}}])
def test_work_that_would_explode_is_refused(limits):
    with pytest.raises(ValueError, match="Lower max_segments"):
        IntervalClassifier(None, **limits).fit(
            *make_intervals(50_000, 5, noise=0.3, random_state=0)
        )


def test_a_search_that_outgrows_its_limit_stops(monkeypatch):
    monkeypatch.setattr(recall, "MAX_RULES", 3)
    with pytest.raises(ValueError, match="too many rules"):
        IntervalClassifier(5, min_recall={1: 0.9}).fit(*make_intervals(200, 5, random_state=0))
