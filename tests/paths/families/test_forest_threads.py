"""Idle workers grow a forest's trees, and leave no trace of it."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV

pytestmark = [
    pytest.mark.filterwarnings("ignore:The winner"),
    pytest.mark.skipif(joblib.cpu_count() < 2, reason="no thread is lent on one core"),
]
X, y = make_regression(3200, n_features=3, noise=20, random_state=0)
FOREST = RandomForestRegressor(6, max_depth=3, random_state=0)


@pytest.fixture
def threads(monkeypatch):
    """The `n_jobs` of each forest that is fitted."""
    fit, seen = RandomForestRegressor.fit, []

    def noting(self, X, y, sample_weight=None):
        seen.append(self.n_jobs or 1)
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(RandomForestRegressor, "fit", noting)
    with joblib.parallel_config(backend="threading"):
        yield seen


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        (PathSearchCV(FOREST, {"n_estimators": [2, 6]}, cv=3), [1, 1, 2, 2]),
        (PathSearchCV(FOREST, {"n_estimators": [2, 6]}, cv=2, race=True), [1, 1, 2]),
        (PathSearchCV(FOREST, {"min_samples_leaf": [1, 300]}, cv=2), [1, 1, 1, 1, 2]),
        (Selector(FOREST, random_state=0), [2]),
    ],
)
def test_only_fits_that_leave_a_worker_idle_get_threads(threads, search, expected):
    scores = search.set_params(n_jobs=1).fit(X, y).cv_results_["mean_test_score"]
    predictions = search.predict(X)
    assert set(threads) == {1}
    threads.clear()
    search.set_params(n_jobs=2).fit(X, y)
    assert sorted(threads) == expected
    assert search.best_estimator_.n_jobs is None
    assert_array_equal(search.cv_results_["mean_test_score"], scores)
    assert_array_equal(search.predict(X), predictions)


def test_the_clones_that_a_wrapper_fitted_get_their_own_n_jobs_back(threads):
    model = make_pipeline(StandardScaler(), MultiOutputRegressor(FOREST))
    wrapper = PathSearchCV(model, {}, cv=2, n_jobs=2).fit(X, np.c_[y, -y]).best_estimator_[-1]
    assert threads[-2:] == [2, 2]
    assert [forest.n_jobs for forest in (wrapper.estimator, *wrapper.estimators_)] == [None] * 3


def test_a_forest_with_threads_of_its_own_keeps_them(threads):
    search = PathSearchCV(FOREST, {"n_jobs": [3]}, cv=3, n_jobs=2).fit(X, y)
    assert set(threads) == {3} == {search.best_estimator_.n_jobs}
