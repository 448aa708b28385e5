"""Races."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from scipy.stats import randint
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from tests.model_selection.strategies.scripted import Scripted
from tests.model_selection.test_guarantees import Guesser, coin_flips

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
FOREST = RandomForestClassifier(60, max_depth=3, random_state=0)
LARGE = make_classification(2600, n_features=5, flip_y=0.1, random_state=0)
NUMBERED = np.arange(200.0)[:, None]


@pytest.mark.parametrize(
    ("rows", "n_scored"),
    [
        (LARGE, [5, 2, 2, 2] + [1] * 12),
        ((X, y), [5, 4, 3, 3] + [2] * 4 + [1] * 8),
        ((LARGE[0], np.arange(2600) % 30 == 0), [5, 4, 3, 3] + [2] * 4 + [1] * 8),
    ],
    ids=["many rows", "few rows", "a rare class"],
)
def test_a_race_keeps_the_quarter_that_leads_or_on_little_evidence_the_half(rows, n_scored):
    qualities = np.random.default_rng(0).permutation(16).tolist()
    search = PathSearchCV(Scripted(), {"quality": qualities}, race=True).fit(*rows)
    results, by_quality = search.cv_results_, np.argsort(qualities)[::-1]
    assert results["n_splits_scored"][by_quality].tolist() == n_scored
    assert results["rank_test_score"][by_quality].tolist() == [1] + [2] * 15
    assert np.isnan(results["mean_test_score"]).sum() == 15
    assert (search.best_score_, search.n_fits_) == (15, sum(n_scored) + 1)
    assert "finished 1 setting, with 15 dropped after some splits." in search.summary()


def test_a_race_is_between_fits_and_starts_on_the_largest_training_set():
    grid = {"min_samples_leaf": [1, 50, 100, 200, 300, 400], "max_leaf_nodes": [2, 4, 8]}
    options = {"cv": TimeSeriesSplit(3), "scoring": ["f1", "roc_auc"], "refit": "roc_auc"}
    raced, whole = (PathSearchCV(TREE, grid, race=r, **options).fit(*LARGE) for r in (True, False))
    n_scored = raced.cv_results_["n_splits_scored"].reshape(3, 6)
    assert (n_scored == n_scored[0]).all()
    assert sorted(n_scored[0]) == [1, 1, 1, 1, 2, 3]
    assert_array_equal(*(s.cv_results_["split2_test_f1"] for s in (raced, whole)))
    assert raced.best_score_ == whole.cv_results_["mean_test_roc_auc"][raced.best_index_]


def test_fits_that_tie_at_the_cut_all_go_on():
    grid = {"quality": [1, 2, 3], "fails_at": [None, 0.5, 1.5]}  # no row is missing either value
    rows = np.tile([[0.5], [1.5]], (1300, 1)), LARGE[1]
    results = PathSearchCV(Scripted(), grid, race=True).fit(*rows).cv_results_
    assert (results["n_splits_scored"][results["param_quality"] == 3] == 5).all()


@pytest.mark.parametrize("n_values", [15, 40])
@pytest.mark.parametrize("order", [1, -1])
def test_a_clinic_without_a_case_drops_nobody(n_values, order):
    X, y = make_classification(700, n_features=5, weights=[0.85], random_state=0)
    clinics = np.arange(700) % 4
    clinics[np.flatnonzero(y == 0)[:30]] = 4  # the smallest, so it is the first to be left out
    grid = {"C": np.logspace(-5, 2, n_values)[::order]}
    options = {"scoring": "f1", "cv": LeaveOneGroupOut(), "refit": False}
    raced, whole = (
        PathSearchCV(LogisticRegression(), grid, race=race, **options).fit(X, y, groups=clinics)
        for race in (True, False)
    )
    assert raced.best_score_ > 0.97 * whole.best_score_ > 0.5


def test_the_order_of_a_large_grid_decides_nothing():
    grid = {"min_samples_leaf": range(1, 30), "max_features": [1, 2, 3]}
    boards = [
        PathSearchCV(TREE, each, scoring="roc_auc", race=True).fit(X, y).leaderboard()
        for each in (grid, {name: values[::-1] for name, values in grid.items()})
    ]
    first, second = (
        board.sort_values(list(grid))[["score", "n_splits_scored"]].to_numpy() for board in boards
    )
    assert_array_equal(first, second)


def test_the_guide_finds_the_best_of_a_large_space_from_a_few():
    search = PathSearchCV(Scripted(), {"quality": range(900)}, cv=2, race=True)
    for seed in range(3):
        results = search.set_params(random_state=seed).fit(X, y).cv_results_
        tried = np.flatnonzero(results["n_splits_scored"])
        assert len(tried) == 4 * 30
        assert search.best_index_ >= 895
        assert np.count_nonzero(tried >= 800) > 50  # by chance it would be 13
        assert "780 not tried" in search.summary()


@pytest.mark.parametrize(
    "model", [FOREST, GradientBoostingClassifier(n_estimators=40, max_depth=2, random_state=0)]
)
def test_the_scores_of_stand_ins_appear_nowhere(model):
    grid = {"max_features": [1, 2, 4], "min_samples_leaf": [1, 10, 60]}
    options = {"cv": 2, "scoring": "neg_log_loss"}
    raced = PathSearchCV(model, grid, race=True, **options).fit(X, y)
    whole = GridSearchCV(model, grid, **options).fit(X, y).cv_results_
    n_scored = raced.cv_results_["n_splits_scored"]
    assert sorted(n_scored) == [0] * 6 + [1, 2, 2]
    for column in ("split0_test_score", "split1_test_score"):
        is_scored = ~np.isnan(raced.cv_results_[column])
        assert not is_scored[n_scored == 0].any()
        assert raced.cv_results_[column][is_scored] == pytest.approx(whole[column][is_scored])
    assert raced.best_estimator_.get_params() == model.get_params() | raced.best_params_
    assert raced.n_fits_ == 9 + n_scored.sum() + 1
    assert "6 dropped as small stand-ins" in raced.summary()


def test_a_stand_in_is_never_set_against_another_family():
    grids = [
        {"m": [FOREST], "m__max_features": [1, 2, 4], "m__min_samples_leaf": [1, 10]},
        {"m": [LogisticRegression()], "m__C": [1e-4, 1, 10]},
    ]
    search = PathSearchCV(Pipeline([("m", TREE)]), grids, scoring="neg_log_loss", race=True)
    board = search.fit(X, y).leaderboard()
    n_entrants = board[board["n_splits_scored"] > 0]["m"].value_counts().to_dict()
    assert n_entrants == {"RandomForestClassifier": 2, "LogisticRegression": 3}


def test_a_candidate_that_fails_is_reported_though_its_stand_in_failed_first():
    grid = {"max_features": [1, 2, 4], "min_samples_leaf": [-1, 1, 10]}
    with pytest.raises(ValueError, match="min_samples_leaf"):
        PathSearchCV(FOREST, grid, cv=2, race=True, error_score="raise").fit(X, y)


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
    assert len(Scripted.starts) <= 30 * 5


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


@pytest.mark.slow
def test_certificates_are_true_after_stand_ins_and_a_guided_order():
    booster = LGBMClassifier(n_estimators=40, min_child_samples=3, n_jobs=1, verbose=-1)
    search = PathSearchCV(booster, {"num_leaves": range(2, 20)}, cv=2, race=True, holdout=0.5)
    rng, misses, n_narrowed = np.random.default_rng(0), [], 0
    for seed in range(40):
        search.set_params(random_state=seed).fit(*coin_flips(rng, 120, 20))
        n_narrowed += "stand-ins" in search.summary()
        misses.append(search.certify().lower > 0.5)
    assert n_narrowed > 20  # in the other runs, all the stand-ins tie
    assert np.mean(misses) <= 0.05 + 2 * (0.05 * 0.95 / 40) ** 0.5
