"""Time budgets."""

import math

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from tests.model_selection.strategies.scripted import Scripted

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
BOOSTER = GradientBoostingClassifier(n_estimators=30, learning_rate=0.6, random_state=0)


@pytest.mark.parametrize("max_time", [0.5, 12, 31, 1000])
def test_no_fit_starts_after_max_time_but_one_candidate_is_completed(clock, max_time):
    search = PathSearchCV(Scripted(), {"quality": range(20)}, cv=3, max_time=max_time, refit=False)
    n_scored = search.fit(X, y).cv_results_["n_splits_scored"]
    n_complete = np.count_nonzero(n_scored == 3)
    assert max(Scripted.starts) < max(max_time, 3)
    assert n_complete == min(max(max_time // 3, 1), 20) == search.best_index_ + 1
    assert np.isnan(search.cv_results_["mean_test_score"]).sum() == 20 - n_complete
    assert (f"{20 - n_complete} settings were not reached" in search.summary()) == (n_complete < 20)


def test_a_race_leaves_its_leaders_the_time_to_finish(clock):
    search = PathSearchCV(Scripted(), {"quality": range(99)}, race=True, max_time=50, refit=False)
    n_scored = search.fit(X, y).cv_results_["n_splits_scored"]
    assert 35 < max(Scripted.starts) < 50
    assert n_scored[search.best_index_] == 5
    assert search.best_index_ == np.flatnonzero(n_scored)[-1] > 90


@pytest.mark.parametrize("options", [{}, {"inner_cv": 2}])
def test_candidates_that_a_selector_did_not_reach_keep_their_shares(clock, options):
    selector = Selector(Scripted(), "quality", range(50), max_time=9, **options).fit(X, y)
    assert selector.n_fits_ == 9
    assert selector.bound_.log_share == pytest.approx(-math.log(50))
    assert "not reached" in selector.summary()


def test_max_time_also_stops_the_separate_fits_of_a_default_range():
    selector = Selector(BOOSTER, share="none", max_time=1e-9, random_state=0).fit(X, y)
    assert selector.n_fits_ == 1
    assert selector.bound_.n_candidates == 30
    assert "29 sizes were not reached" in selector.summary()


def test_under_a_budget_delta_goes_first_to_the_settings_then_to_their_default_ranges():
    grid = {"min_samples_leaf": [10, 20, 30]}
    selector = Selector(TREE, param_grid=grid, max_time=1e-9, random_state=0).fit(X, y)
    n_sizes = np.count_nonzero(selector.cv_results_["n_splits_scored"])
    assert (selector.n_fits_, selector.best_params_["min_samples_leaf"]) == (1, 10)
    assert selector.bound_.log_share == pytest.approx(-math.log(3 * n_sizes))


def test_the_draws_of_a_large_search_do_not_use_up_its_time(clock):
    class SlowDraws:
        def rvs(self, random_state):
            Scripted.clock += 1
            return random_state.random()

    search = RandomizedPathSearchCV(Scripted(), {"quality": SlowDraws()}, n_iter=500, max_time=30)
    n_scored = search.set_params(cv=3, refit=False).fit(X, y).cv_results_["n_splits_scored"]
    assert np.count_nonzero(n_scored == 3) == 10


def test_under_a_budget_a_race_goes_on_for_as_long_as_the_time_lasts(clock):
    search = PathSearchCV(Scripted(), {"quality": range(400)}, race=True, refit=False)
    n_tried = []
    for max_time in (100, None, 500):
        results = search.set_params(max_time=max_time).fit(X, y).cv_results_
        n_tried.append(np.count_nonzero(results["n_splits_scored"]))
    assert n_tried[0] < n_tried[1] == 80 < n_tried[2]
