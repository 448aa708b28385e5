"""Races and time budgets."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import randint
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import (
    KFold,
    TimeSeriesSplit,
)
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from skcv_theory.model_selection._engine import fitting
from skcv_theory.model_selection._strategies import budget
from tests.model_selection.test_guarantees import Guesser, coin_flips

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
BOOSTER = GradientBoostingClassifier(n_estimators=30, learning_rate=0.6, random_state=0)
NUMBERED = np.arange(200.0)[:, None]


class Scripted(ClassifierMixin, BaseEstimator):
    """Scores `quality`, or fails on the fold that tests row `fails_at`. A fit takes a second."""

    clock, starts = 0.0, []

    def __init__(self, quality=0, fails_at=None):
        self.quality, self.fails_at = quality, fails_at

    def fit(self, X, y):
        Scripted.starts.append(Scripted.clock)
        Scripted.clock += 1
        if self.fails_at is not None and self.fails_at not in X:
            raise ValueError("as scripted")
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)

    def score(self, X, y):
        return self.quality


@pytest.fixture
def clock(monkeypatch):
    Scripted.clock, Scripted.starts = 0.0, []
    for module in (fitting, budget):
        monkeypatch.setattr(module, "time", lambda: Scripted.clock)


def test_a_race_keeps_the_third_that_leads():
    qualities = np.random.default_rng(0).permutation(20).tolist()
    search = PathSearchCV(Scripted(), {"quality": qualities}, race=True).fit(X, y)
    results, by_quality = search.cv_results_, np.argsort(qualities)[::-1]
    assert results["n_splits_scored"][by_quality].tolist() == [5, 5, 3] + [2] * 4 + [1] * 13
    assert results["rank_test_score"][by_quality].tolist() == [1, 2] + [3] * 18
    assert np.isnan(results["mean_test_score"]).sum() == 18
    assert (search.best_score_, search.n_fits_) == (19, 20 + 7 + 3 + 2 + 2 + 1)
    assert "dropped 18 candidates" in search.summary()


def test_a_race_is_between_fits_and_starts_on_the_largest_training_set():
    grid = {"min_samples_leaf": [1, 5, 10, 20, 40, 60], "max_leaf_nodes": [2, 4, 8]}
    options = {"cv": TimeSeriesSplit(3), "scoring": ["f1", "accuracy"], "refit": "accuracy"}
    raced, whole = (PathSearchCV(TREE, grid, race=r, **options).fit(X, y) for r in (True, False))
    n_scored = raced.cv_results_["n_splits_scored"].reshape(3, 6)
    assert (n_scored == n_scored[0]).all()
    assert sorted(n_scored[0]) == [1, 1, 1, 1, 3, 3]
    assert_array_equal(*(s.cv_results_["split2_test_f1"] for s in (raced, whole)))
    assert raced.best_score_ == whole.cv_results_["mean_test_accuracy"][raced.best_index_]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
def test_when_the_leaders_of_a_race_fail_the_next_ones_go_on():
    grids = [{"quality": [8, 9], "fails_at": [199]}, {"quality": [1, 3, 2]}]
    search = PathSearchCV(Scripted(), grids, cv=KFold(5), race=True).fit(NUMBERED, y)
    assert search.best_params_ == {"quality": 3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_split_on_which_all_fail_costs_a_race_no_more_than_the_whole_grid(clock):
    search = PathSearchCV(Scripted(fails_at=199), {"quality": range(30)}, cv=KFold(5), race=True)
    with pytest.warns(UserWarning, match="non-finite"):
        search.set_params(refit=False).fit(NUMBERED, y)
    assert len(Scripted.starts) == 30 * 5


def test_a_race_in_which_no_candidate_has_a_score_warns():
    search = PathSearchCV(Scripted(), {"quality": [np.nan] * 3}, race=True, share="none")
    with pytest.warns(UserWarning, match="non-finite"):
        search.fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"race": True, "scoring": ["f1", "accuracy"], "refit": False}, "one metric"),
        ({"race": True, "scoring": lambda *_: {"a": 1, "b": 2}, "refit": False}, "one metric"),
        ({"race": True, "keep_predictions": True}, "needs holdout"),
        ({"race": True, "refit": lambda r: np.argmax(r["mean_test_score"])}, "nanargmax"),
        ({"race": "yes"}, "race"),
        ({"max_time": 0}, "max_time"),
        ({"patience": 3}, "booster"),
        ({"memory": 3}, "memory"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        PathSearchCV(Scripted(), {"quality": range(9)}, **options).fit(X, y)


@pytest.mark.parametrize("max_time", [0.5, 12, 31, 1000])
def test_no_fit_starts_after_max_time_but_one_candidate_is_completed(clock, max_time):
    search = PathSearchCV(Scripted(), {"quality": range(20)}, cv=3, max_time=max_time, refit=False)
    n_scored = search.fit(X, y).cv_results_["n_splits_scored"]
    n_complete = np.count_nonzero(n_scored == 3)
    assert max(Scripted.starts) < max(max_time, 3)
    assert n_complete == min(max(max_time // 3, 1), 20) == search.best_index_ + 1
    assert np.isnan(search.cv_results_["mean_test_score"]).sum() == 20 - n_complete
    assert (f"{20 - n_complete} candidates were not reached" in search.summary()) == (
        n_complete < 20
    )


def test_a_race_leaves_its_leaders_the_time_to_finish(clock):
    search = PathSearchCV(Scripted(), {"quality": range(99)}, race=True, max_time=50, refit=False)
    n_scored = search.fit(X, y).cv_results_["n_splits_scored"]
    assert 40 < max(Scripted.starts) < 50
    assert np.count_nonzero(n_scored == 5) == 2
    assert search.best_index_ == np.flatnonzero(n_scored)[-1] > 20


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
    assert "29 candidates were not reached" in selector.summary()


def test_under_a_budget_delta_goes_first_to_the_settings_then_to_their_default_ranges():
    grid = {"min_samples_leaf": [10, 20, 30]}
    selector = Selector(TREE, param_grid=grid, max_time=1e-9, random_state=0).fit(X, y)
    n_sizes = np.count_nonzero(selector.cv_results_["n_splits_scored"])
    assert (selector.n_fits_, selector.best_params_["min_samples_leaf"]) == (1, 10)
    assert selector.bound_.log_share == pytest.approx(-math.log(3 * n_sizes))


@pytest.mark.slow
@pytest.mark.parametrize(
    "search",
    [
        PathSearchCV(Guesser(), {"size": range(1, 21)}, cv=2, race=True, share="none", holdout=0.5),
        RandomizedPathSearchCV(Guesser(), {"size": randint(1, 21)}, n_iter=20, cv=2, holdout=0.5),
        Selector(Guesser(), param_grid={"size": randint(1, 21)}, n_iter=20, gamma=0.5),
        Selector(Guesser(), max_time=60, gamma=0.5),
    ],
)
def test_certificates_are_true_after_a_race_a_budget_or_random_draws(search):
    rng, misses = np.random.default_rng(0), []
    for seed in range(100):
        search.set_params(random_state=seed).fit(*coin_flips(rng, 120, 20))
        # What one would claim from the best score, as if it came from 60 untouched rows.
        misses.append([search.certify().lower > 0.5, search.best_score_ >= 37 / 60])
    true, naive = np.mean(misses, axis=0)
    assert true <= 0.05 + 2 * (0.05 * 0.95 / 100) ** 0.5 < 0.2 < naive
