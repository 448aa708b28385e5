import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import ErrorBound, IntervalClassifier, holdout_bound, theory, training_bound
from skcv_theory.datasets import intervals_error, make_intervals


def with_errors(n_errors, n_rows, labels=(0, 1)):
    y = np.array(labels)[(np.arange(n_rows) < n_errors).astype(int)]
    X = np.zeros((n_rows, 1))
    return DummyClassifier(strategy="constant", constant=labels[0]).fit(X[:2], labels), X, y


def test_known_holdout_values():
    assert holdout_bound(*with_errors(0, 30)).upper == pytest.approx(0.095, abs=1e-4)
    bound = holdout_bound(*with_errors(307, 1337))
    assert bound.upper == pytest.approx(0.2493, abs=1e-4)
    assert "one-sided" in str(bound)
    assert (bound.observed, bound.n_rows, bound.vacuous) == (307 / 1337, 1337, True)
    assert bound.baseline == pytest.approx(307 / 1337)
    assert holdout_bound(*with_errors(20, 200), n_candidates=100).future(200) == 0.225
    assert theory.holdout_size(0.05) == 59


def test_known_training_values():
    bound = training_bound(*with_errors(100, 1000), vc_dimension=10)
    assert (bound.upper, bound.future(1000), bound.per_class) == (0.26675, 0.293, None)
    assert "at most 26.68%" in str(bound)  # rounded up
    vapnik = 0.1 + math.sqrt((math.log(4 / 0.05) + theory.log_growth_vc(2000, 10)) / 1000) + 0.001
    assert vapnik == pytest.approx(0.357, abs=0.001)


def test_per_class_splits_delta_and_is_one_without_rows():
    per_class = holdout_bound(*with_errors(0, 30)).per_class
    assert per_class == {0: pytest.approx(1 - 0.025 ** (1 / 30)), 1: 1.0}


def test_per_class_holds_together_only_with_its_correction():
    rng, model = np.random.default_rng(0), KNeighborsClassifier(1).fit(np.c_[:8], range(8))
    misses = []
    for _ in range(300):
        y = rng.integers(8, size=800)
        X = ((y + (rng.random(800) < 0.3)) % 8)[:, None]
        bounds = holdout_bound(model, X, y), holdout_bound(model, X, y, delta=8 * 0.05)
        misses.append([min(bound.per_class.values()) < 0.3 for bound in bounds])
    corrected, uncorrected = np.mean(misses, axis=0)
    assert corrected <= 0.05 < uncorrected / 2


def test_the_next_rows_need_future_and_not_upper():
    rng = np.random.default_rng(0)
    bounds = {k: holdout_bound(*with_errors(k, 400)) for k in range(40, 130)}
    limits = {k: (bound.future(200), bound.upper) for k, bound in bounds.items()}
    seen, coming = rng.binomial(400, 0.2, 5000), rng.binomial(200, 0.2, 5000) / 200
    by_future, by_upper = np.mean(coming[:, None] > [limits[k] for k in seen], axis=0)
    assert by_future <= 0.05 < by_upper / 2


@pytest.mark.parametrize(
    "model",
    [
        IntervalClassifier(20),
        IntervalClassifier(None),
        DecisionTreeClassifier(max_leaf_nodes=20),
        DecisionTreeClassifier(),
    ],
)
def test_training_bounds_hold_only_with_the_growth_count(model):
    misses = []
    for seed in range(40):
        X, y = make_intervals(300, 4, noise=0.3, random_state=seed)
        X_next, y_next = make_intervals(300, 4, noise=0.3, random_state=seed + 1000)
        bound, naive = training_bound(model.fit(X, y), X, y), holdout_bound(model, X, y)
        risk, coming = 0.3 + 0.4 * intervals_error(model, 4), 1 - model.score(X_next, y_next)
        misses.append([[b.upper < risk, b.future(300) < coming] for b in (bound, naive)])
    counted, uncounted = np.mean(misses, axis=0)
    assert (counted <= 0.05).all()
    assert (uncounted > 0.5).all()


def test_a_size_read_off_the_fit_pays_for_it():
    X, y = make_intervals(500, 4, random_state=0)
    free = training_bound(IntervalClassifier(None).fit(X, y), X, y)
    assert (
        free.upper == training_bound(IntervalClassifier(4).fit(X, y), X, y, delta=0.05 / 20).upper
    )


def test_bounds_are_immutable_and_survive_storage():
    X, y = make_intervals(500, 4, noise=0.1, random_state=0)
    for bound in (
        holdout_bound(*with_errors(3, 30, ("a", "b")), n_candidates=4),
        holdout_bound(*with_errors(3, 30, (False, True))),
        training_bound(DecisionTreeClassifier(min_samples_leaf=50).fit(X, y), X, y),
    ):
        record = json.loads(json.dumps(bound.to_dict(), allow_nan=False))
        assert record == bound.to_dict()
        for restored in (ErrorBound.from_dict(record), pickle.loads(pickle.dumps(bound))):
            assert (restored, restored.future(77)) == (bound, bound.future(77))
        with pytest.raises(dataclasses.FrozenInstanceError):
            bound.upper = 0
        with pytest.raises(ValueError, match="format"):
            ErrorBound.from_dict(record | {"format": 99})


def test_format_1_opens():
    record = {
        "kind": "ErrorBound",
        "format": 1,
        "model": "LinearSVC",
        "method": "training",
        "class_counts": [
            {"label": "a", "n_errors": 40, "n_rows": 500},
            {"label": "b", "n_errors": 60, "n_rows": 500},
        ],
        "delta": 0.05,
        "n_candidates": 1,
        "log_share": 0.0,
        "model_class": {"kind": "VCClass", "dimension": 10},
        "n_features": 9,
    }
    bound = ErrorBound.from_dict(record)
    assert (bound.upper, bound.future(1000)) == (0.26675, 0.293)


def test_html_escapes_labels():
    html = holdout_bound(*with_errors(3, 30, ("<script>", "b")))._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_bad_input_is_named():
    model, X, y = with_errors(3, 30)
    for call, message in (
        (lambda: holdout_bound(LinearRegression().fit(X, y), X, y), "classifier"),
        (lambda: holdout_bound(model, X, y, delta=math.nan), "delta"),
        (lambda: holdout_bound(model, X, y, n_candidates=0), "n_candidates"),
        (lambda: holdout_bound(model, X, y.astype(str)), "Mix of label"),
        (lambda: holdout_bound(model, X, y[:5]), "inconsistent"),
        (lambda: holdout_bound(model, X, np.where(y, np.nan, 0)), "NaN"),
        (lambda: holdout_bound(model, X, y).future(0), "n must"),
        (lambda: training_bound(LogisticRegression(), X, y), "not fitted"),
        (lambda: training_bound(model, X, np.arange(30) % 3, vc_dimension=2), "3 classes"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
