"""What holds for every booster: the monitor, the check of a cut model, optional packages."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.paths.boosters.scikit_learn import HistogramBoostingPath
from tests.paths.boosters.oracle import (
    SETTINGS,
    Recorder,
    assert_declined,
    assert_equals_separate_fits,
    booster_named,
    data,
    params_of,
    path_of,
    separate_fit,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
every_booster = pytest.mark.parametrize("name", SETTINGS)


@every_booster
@pytest.mark.parametrize(("n_classes", "needs_models"), [(0, False), (3, False), (2, True)])
def test_a_monitor_sees_separate_fits_and_ends_the_fit(
    name, n_classes, needs_models, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    X, y, others = data(n_classes)
    estimator = booster_named(name, n_classes, rounds=5000)
    monitor = Recorder(estimator, others, enough=8, needs_models=needs_models)
    path = path_of(estimator, X, y, None, monitor)
    assert path.values == range(1, 5001)
    assert list(monitor.seen) == list(range(1, 9))
    for size in (1, 5, 8):
        separate, model = separate_fit(path, size), path.model(size - 1)
        assert params_of(model) == params_of(separate)
        for method, seen in monitor.seen[size].items():
            expected = getattr(separate, method)(others)
            assert_array_equal(getattr(model, method)(others), expected)
            # AdaBoost's stages add up in another order, and CatBoost has its own exponential.
            assert_allclose(seen, expected, rtol=1e-14 if "Ada" in name or "Cat" in name else 0)
    assert len(pickle.dumps(path.largest)) < 10 * len(pickle.dumps(separate))
    assert not list(tmp_path.iterdir())


@every_booster
def test_a_monitor_that_never_has_enough_gets_every_size_up_to_the_cap(name):
    X, y, others = data(2)
    monitor = Recorder(booster_named(name, 2), others, enough=99)
    path = path_of(booster_named(name, 2), X, y, [2, 11], monitor)
    assert (list(monitor.seen), path.values) == (list(range(1, 12)), [2, 11])
    expected = separate_fit(path, 11).predict_proba(others)
    assert_array_equal(path.model(1).predict_proba(others), expected)


@every_booster
def test_the_monitored_rows_leave_no_trace(name):
    X, y, others = data(2)
    responses = []
    for shift in (0, 100):
        monitor = Recorder(booster_named(name, 2), others + shift, enough=6)
        model = path_of(booster_named(name, 2), X, y, None, monitor).model(5)
        references = weakref.ref(monitor), weakref.ref(monitor.X)
        del monitor
        gc.collect()
        assert [reference() for reference in references] == [None, None]
        responses.append(pickle.loads(pickle.dumps(model)).predict_proba(X))
    assert_array_equal(*responses)
    assert_array_equal(clone(model).fit(X, y).predict_proba(X), responses[0])


@every_booster
def test_rows_that_cannot_be_predicted_fail_the_scores_and_keep_every_size(name):
    class Failing(Recorder):
        def wants_more(self, size, respond, model=None):
            self.seen[size] = attempt(lambda: respond("predict"))
            return size < self.enough

    X, y, _ = data(2)
    monitor = Failing(booster_named(name, 2), np.full((5, 4), "text"), enough=4)
    assert path_of(booster_named(name, 2), X, y, None, monitor).values == range(1, 41)
    assert [type(outcome) for outcome in monitor.seen.values()] == [Failure] * 4


@every_booster
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_the_monitor_comes_through(name, error):
    class Failing(Recorder):
        def wants_more(self, *_):
            raise error

    X, y, others = data()
    with pytest.raises(error):
        path_of(
            booster_named(name, 0), X, y, None, Failing(booster_named(name, 0), others, enough=5)
        )


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.GradientBoostingClassifier(n_iter_no_change=1, tol=0.05),
        ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1, tol=0.05),
        ensemble.AdaBoostClassifier(ensemble.ExtraTreesClassifier(2)),
    ],
)
@pytest.mark.parametrize("patience", [1, 2, 3])
def test_a_fit_that_ends_by_itself_stands_for_the_larger_sizes(estimator, patience):
    X, y, others = data(2, n_columns=9)
    estimator = clone(estimator).set_params(random_state=0)
    monitor = Recorder(estimator, others, enough=40, patience=patience)
    path = path_of(estimator, X, y, range(1, 61), monitor)
    separate, model = separate_fit(path, 40), path.model(39)
    assert path.n_stages < 20
    assert_allclose(monitor.seen[40]["predict_proba"], separate.predict_proba(others))
    for name in ("train_score_", "estimator_weights_", "estimator_errors_"):
        assert_array_equal(getattr(model, name, 0), getattr(separate, name, 0))


@pytest.mark.parametrize(
    ("member", "form"), [(None, "nullable"), (None, "csr"), (Ridge(), "array")]
)
def test_the_weighted_medians_of_adaboost_are_those_of_separate_fits(member, form):
    X, y, others = data(0, form)
    if form == "nullable":
        X, others = (pd.DataFrame(rows).astype("Float64") for rows in (X, others))
    estimator = ensemble.AdaBoostRegressor(member, random_state=0)
    assert_equals_separate_fits(path_of(estimator, X, y, [1, 2, 9, 14]), others)


def test_a_monitor_of_the_users_own_is_declined():
    X, y, _ = data()
    assert_declined(ensemble.GradientBoostingRegressor(), "monitor", X, y, monitor=print)


@pytest.mark.parametrize(
    ("n_classes", "form", "params"),
    [(3, "frame", {}), (2, "gaps", {"early_stopping": True}), (0, "array", {"loss": "poisson"})],
)
def test_histogram_boosting_is_cut_without_a_fit(n_classes, form, params):
    def assert_same_model(cut, separate):
        assert set(vars(cut)) == set(vars(separate))
        for name in ("n_iter_", "train_score_", "validation_score_"):
            assert_array_equal(getattr(cut, name), getattr(separate, name))

    X, y, others = data(n_classes, form)
    estimator = booster_named("sklearn.ensemble.HistGradientBoosting", n_classes).set_params(
        **params
    )
    assert_equals_separate_fits(path_of(estimator, X, y, [1, 4, 6]), others, assert_same_model)


@pytest.mark.parametrize("cut", [lambda path, size: path.largest, lambda path, size: {}["renamed"]])
def test_a_cut_that_goes_wrong_is_refitted(cut, monkeypatch):
    monkeypatch.setattr(HistogramBoostingPath, "_cut", cut)
    X, y, others = data()
    path = path_of(ensemble.HistGradientBoostingRegressor(), X, y, [2, 5])
    assert_array_equal(path.model(0).predict(others), separate_fit(path, 2).predict(others))
    assert path.n_fits == 2


@pytest.mark.slow
def test_the_optional_packages_are_never_imported():
    program = """
import sys
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from skcv_theory import HoldoutComplexitySelector
selector = HoldoutComplexitySelector(AdaBoostClassifier(n_estimators=3), random_state=0)
selector.fit(*load_iris(return_X_y=True))
print(sorted({"xgboost", "lightgbm", "catboost"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
