"""One row for each setting, with its gap to the winner."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import (
    IntervalClassifier,
    PathSearchCV,
    PenalizedComplexitySelector,
    RandomizedPathSearchCV,
)

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(300, n_features=6, flip_y=0.2, random_state=0)
TREE, LEAVES = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 3, 9, 20, 30, 110]}
BOOSTER = LGBMClassifier(n_estimators=200, num_leaves=4, n_jobs=1, verbose=-1)
OWN_COLUMNS = ["score", "gap", "gap_se", "tied", "n_splits_scored", "fit_time"]


def split_scores(search):
    return np.array([search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)])


@pytest.mark.parametrize(
    ("cv", "test_to_train"),
    [
        (KFold(5), 1 / 4),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), 1 / 2),
        (ShuffleSplit(4, test_size=30, train_size=150, random_state=0), 1 / 5),
    ],
)
def test_gaps_and_their_errors_are_nadeau_and_bengios(cv, test_to_train):
    board = PathSearchCV(TREE, LEAVES, cv=cv).fit(X, y).leaderboard()
    peer = GridSearchCV(TREE, LEAVES, cv=cv).fit(X, y)
    scores = split_scores(peer)
    behind = scores[:, [peer.best_index_]] - scores
    errors = np.sqrt((1 / len(scores) + test_to_train) * behind.var(axis=0, ddof=1))
    assert list(board) == ["min_samples_leaf", *OWN_COLUMNS]
    assert board["min_samples_leaf"][0] == peer.best_params_["min_samples_leaf"]
    assert board["gap"].is_monotonic_increasing
    board = board.sort_values("min_samples_leaf")
    assert_allclose(board["score"], scores.mean(axis=0))
    assert_allclose(board["gap"], behind.mean(axis=0))
    assert_allclose(board["gap_se"], errors)
    assert board["tied"].tolist() == (behind.mean(axis=0) <= errors).tolist()
    assert 1 < board["tied"].sum() < len(board)


def test_a_dropped_setting_is_compared_on_its_own_splits_and_comes_later():
    X, y = make_classification(4000, n_features=6, flip_y=0.2, random_state=0)
    grid = {"min_samples_leaf": range(5, 200, 5)}
    search = PathSearchCV(TREE, grid, scoring="roc_auc", race=True).fit(X, y)
    board, scores = search.leaderboard(), split_scores(search)
    assert board["n_splits_scored"].is_monotonic_decreasing
    assert {0, 1, 2, 5} <= set(board["n_splits_scored"])
    for row in board.itertuples():
        own = scores[:, grid["min_samples_leaf"].index(row.min_samples_leaf)]
        behind = (scores[:, search.best_index_] - own)[~np.isnan(own)]
        assert len(behind) == row.n_splits_scored
        assert row.gap == pytest.approx(behind.mean() if len(behind) else np.nan, nan_ok=True)
        assert np.isnan(row.gap_se) == (row.tied is pd.NA) == (len(behind) < 2)
    assert f"{board['tied'].isna().sum()} settings not assessed" in search.summary()


def test_under_patience_a_setting_is_one_row_at_its_best_round(capsys):
    space = {"learning_rate": loguniform(0.05, 0.5)}
    search = RandomizedPathSearchCV(
        BOOSTER, space, n_iter=4, cv=3, scoring="neg_log_loss", patience=5, random_state=0
    )
    board = search.set_params(verbose=3).fit(X, y).leaderboard()
    rounds = pd.DataFrame(search.cv_results_)
    best = rounds.loc[rounds.groupby("param_learning_rate")["mean_test_score"].idxmax()]
    best = best.sort_values("rank_test_score")
    assert len(rounds) > 40
    assert board["n_estimators"].tolist() == best["param_n_estimators"].tolist()
    assert_allclose(board["score"], best["mean_test_score"])
    assert_allclose(board["fit_time"], best["mean_fit_time"])
    assert "among 4 settings" in search.summary()
    assert len(capsys.readouterr().out.splitlines()) == 1 + 4 * 3


def test_sizes_that_the_user_gave_are_settings():
    search = PathSearchCV(BOOSTER, {"n_estimators": [5, 10, 20]}, cv=2).fit(X, y)
    assert sorted(search.leaderboard()["n_estimators"]) == [5, 10, 20]


def test_a_selectors_path_is_one_row_and_one_split_assesses_no_tie():
    selector = Selector(TREE, param_grid={"min_samples_leaf": [1, 9, 30]}, random_state=0).fit(X, y)
    board, sizes = selector.leaderboard(), pd.DataFrame(selector.cv_results_)
    best = sizes.groupby("param_min_samples_leaf")["mean_test_score"].max()
    assert_allclose(board["score"], best[board["min_samples_leaf"]])
    assert board.iloc[0][list(selector.best_params_)].to_dict() == selector.best_params_
    assert board["gap_se"].isna().all()
    assert board["tied"].tolist() == [True, pd.NA, pd.NA]
    assert "2 settings not assessed" in selector.summary()


def test_families_go_by_their_classes_and_further_metrics_have_columns():
    grids = [
        {"m": [RidgeClassifier()], "m__alpha": [1, 100]},
        {"m": [RandomForestClassifier(5)], "m__max_depth": [2, None]},
    ]
    search = PathSearchCV(Pipeline([("m", TREE)]), grids, scoring=["f1", "recall"], refit="recall")
    board = search.fit(X, y).leaderboard()
    assert set(board["m"]) == {"RidgeClassifier", "RandomForestClassifier"}
    assert board["score"][0] == pytest.approx(search.best_score_)
    assert_allclose(sorted(board["f1"]), sorted(search.cv_results_["mean_test_f1"]))
    assert sum(depth is None for depth in board["m__max_depth"]) == 1  # the others lack it


def test_the_winner_is_first_though_it_is_not_the_best():
    search = PathSearchCV(TREE, LEAVES, refit=lambda results: 0).fit(X, y)
    board = search.leaderboard()
    assert (board["min_samples_leaf"][0], board["gap"][0]) == (1, 0)
    assert board["gap"][1] < 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
def test_a_setting_that_failed_is_last_and_not_assessed():
    last = PathSearchCV(TREE, {"min_samples_leaf": [-1, 1, 9]}).fit(X, y).leaderboard().iloc[-1]
    assert last["min_samples_leaf"] == -1
    assert last[["score", "gap", "gap_se", "tied"]].isna().all()


def test_the_summary_names_the_settings_that_are_tied():
    search = PathSearchCV(TREE, {"min_samples_leaf": [1, 9, 20, 30]}).fit(X, y)
    (line,) = (line for line in search.summary().splitlines() if line.startswith("Tied"))
    for row in search.leaderboard()[1:].itertuples():
        assert (f"min_samples_leaf={row.min_samples_leaf}" in line) == row.tied


@pytest.mark.parametrize(
    "search",
    [
        PathSearchCV(TREE, LEAVES, race=True, refit=False),
        RandomizedPathSearchCV(BOOSTER, {"num_leaves": [2, 3, 4]}, n_iter=2, patience=3, cv=2),
        Selector(TREE, param_grid=LEAVES, cv=3, refit=True),
        PenalizedComplexitySelector(IntervalClassifier()),
    ],
)
def test_it_needs_a_fit_and_survives_a_pickle(search):
    with pytest.raises(NotFittedError):
        search.leaderboard()
    board = search.fit(X, y).leaderboard()
    assert (board["fit_time"][board["n_splits_scored"] > 0] > 0).all()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(search)).leaderboard(), board)


def test_several_metrics_need_one_to_go_by():
    search = PathSearchCV(TREE, LEAVES, scoring=["f1", "recall"], refit=False).fit(X, y)
    with pytest.raises(ValueError, match="Name one of them in refit"):
        search.leaderboard()
