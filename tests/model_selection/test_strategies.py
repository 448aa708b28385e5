"""Flat lists of candidates, random draws, races, time budgets and early stopping."""

import math

import joblib
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform, randint
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from skcv_theory.model_selection import base, fitting, strategies
from skcv_theory.paths.planning import plan_fits
from tests.model_selection.test_guarantees import Guesser, coin_flips
from tests.model_selection.test_path_search import assert_same_results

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
    for module in (base, fitting, strategies):
        monkeypatch.setattr(module, "time", lambda: Scripted.clock)


def test_one_point_grids_take_one_fit_a_fold():
    grids = [{"alpha": [alpha]} for alpha in np.geomspace(1, 1e4, 20)]
    ours, theirs = (
        kind(RidgeClassifier(), grids).fit(X, y) for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    assert ours.n_fits_ == 5 + 1


@pytest.mark.parametrize("seed", [0, 1, np.random.RandomState(2)])
def test_a_random_search_draws_and_scores_as_scikit_learns(seed):
    space = [
        {"max_leaf_nodes": randint(2, 30), "criterion": ["gini", "entropy"]},
        {"ccp_alpha": loguniform(1e-3, 0.1)},
    ]
    ours, theirs = (
        clone(kind(TREE, space, n_iter=12, cv=2, random_state=seed)).fit(X, y)
        for kind in (RandomizedPathSearchCV, RandomizedSearchCV)
    )
    assert_same_results(ours, theirs)
    assert isinstance(ours, RandomizedSearchCV)
    assert ours.n_fits_ <= 3 * 2 + 1


def test_the_selector_crosses_each_draw_with_the_path():
    grid = {"min_samples_leaf": randint(5, 40), "min_impurity_decrease": loguniform(1e-5, 1e-3)}
    selector = Selector(TREE, param_grid=grid, n_iter=4, random_state=0).fit(X, y)
    assert selector.n_fits_ == len(set(selector.cv_results_["param_min_impurity_decrease"])) == 4
    assert selector.bound_.n_candidates == len(selector.cv_results_["params"]) > 8
    assert clone(selector).fit(X, y).best_params_ == selector.best_params_
    with pytest.raises(ValueError, match="give n_iter"):
        selector.set_params(n_iter=None).fit(X, y)


@pytest.mark.parametrize(
    ("seed", "share", "n_fits"),
    [(None, "auto", 1), (0, "auto", 3), (0, "close", 1), (None, "exact", 3)],
)
def test_trees_are_cut_by_default_only_without_a_seed(seed, share, n_fits):
    forest, grid = RandomForestClassifier(3, random_state=seed), {"max_depth": [1, 2, 3]}
    search = PathSearchCV(forest, grid, cv=2, refit=False, share=share, random_state=1)
    assert search.fit(X, y).n_fits_ == 2 * n_fits


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", lambda model, X, y: model.score(X, y)])
@pytest.mark.parametrize("is_last_step", [False, True])
def test_thresholds_come_from_one_fit(scoring, is_last_step):
    labels, inner = np.array(["no", "yes"])[y], RidgeClassifier()
    grid = {"threshold": [-0.3, 0, 0.4, "auto"], "estimator__m__alpha": [1, 300]}
    model = FixedThresholdClassifier(Pipeline([("s", StandardScaler()), ("m", inner)]))
    if is_last_step:
        model = Pipeline([("s", StandardScaler()), ("t", model.set_params(pos_label=0))])
        grid = {f"t__{name}": values for name, values in grid.items()}
    target = y if is_last_step or scoring == "f1" else labels
    ours, theirs = (
        kind(model, grid, scoring=scoring, cv=2, return_train_score=True).fit(X, target)
        for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    assert ours.n_fits_ == 2 * 2 + 1  # "auto" has its own


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
@pytest.mark.parametrize("losses", [["hinge", "log_loss"], ["log_loss", "hinge"]])
def test_a_threshold_meets_the_scores_of_each_candidates_own_kind(losses, scoring):
    # Only one of the losses has probabilities. The estimator's own threshold is never used.
    model = FixedThresholdClassifier(SGDClassifier(alpha=0.1, random_state=0), threshold=None)
    grid = {"estimator__loss": losses, "threshold": [0.3, 0.6]}
    ours, theirs = (
        kind(model, grid, scoring=scoring, cv=2).fit(X, y) for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    assert ours.n_fits_ == 2 * 2 + 1


def test_a_frozen_model_keeps_its_classes_where_a_fold_lacks_one():
    model = FixedThresholdClassifier(FrozenEstimator(LogisticRegression().fit(X, y)))
    cv, grid = [(np.flatnonzero(y == 0), np.arange(200))], {"threshold": [0.3, 0.6]}
    assert_same_results(*(k(model, grid, cv=cv).fit(X, y) for k in (PathSearchCV, GridSearchCV)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
def test_a_candidate_that_no_step_routes_the_weights_for_fails_as_in_grid_search():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight="weights")
        pipeline = Pipeline([("scale", scaler), ("tree", TREE)])
        grid = {"scale": [None, scaler], "tree__max_leaf_nodes": [2, 4]}
        ours, theirs = (
            kind(pipeline, grid, cv=2).fit(X, y, weights=y + 1.0)
            for kind in (PathSearchCV, GridSearchCV)
        )
    assert_same_results(ours, theirs)
    assert np.isnan(ours.cv_results_["mean_test_score"]).tolist() == [True, True, False, False]


def test_idle_workers_divide_the_fits_of_one_split_by_kernel(monkeypatch):
    grid, cv, tasks = {"C": [1, 3, 9], "gamma": [0.1, 1.0]}, ShuffleSplit(1, random_state=0), []

    def recorded(estimator, values, *others):
        tasks.append(values["gamma"])
        return plan_fits(estimator, values, *others)

    monkeypatch.setattr(fitting, "plan_fits", recorded)
    with joblib.parallel_config("threading"):
        ours = PathSearchCV(SVC(), grid, cv=cv, n_jobs=2).fit(X, y)
    assert sorted(tasks) == [[0.1] * 3, [1.0] * 3]
    assert_same_results(ours, GridSearchCV(SVC(), grid, cv=cv).fit(X, y))


def test_a_selector_returns_the_threshold_that_it_scored():
    model = FixedThresholdClassifier(LogisticRegression())
    selector = Selector(model, "threshold", [0.1, 0.3, 0.7, 0.9], scoring="f1", random_state=0)
    held = selector.fit(X, y).holdout_indices_
    assert selector.n_fits_ == 1
    assert selector.best_estimator_.threshold == selector.best_params_["threshold"]
    assert selector.score(X[held], y[held]) == selector.best_score_


def stopped_by_hand(scores, patience):
    for size in range(1, len(scores) + 1):
        if size - (np.argmax(scores[:size]) + 1) >= patience:
            break
    return np.r_[scores[:size], np.full(len(scores) - size, scores[size - 1])], size


@pytest.mark.parametrize("share", ["auto", "none"])
@pytest.mark.parametrize("has_threshold", [False, True])
def test_each_split_stops_on_its_own_rows_and_keeps_its_last_score(share, has_threshold):
    model, name, scoring, others = BOOSTER, "n_estimators", "neg_log_loss", {"max_depth": [1, 3]}
    if has_threshold:
        model = FixedThresholdClassifier(make_pipeline(StandardScaler(), BOOSTER))
        name = "estimator__gradientboostingclassifier__n_estimators"
        scoring, others = "accuracy", {"threshold": [0.45, 0.6]}
    options = {"scoring": scoring, "cv": 2, "return_train_score": True}
    search = PathSearchCV(model, others | {name: [5, 15]}, patience=2, share=share, **options)
    found = search.fit(X, y).cv_results_
    ((other, values),) = others.items()
    for value in values:
        grid = {other: [value], name: range(1, 16)}
        whole = PathSearchCV(model, grid, refit=False, **options).fit(X, y).cv_results_
        by_hand = [stopped_by_hand(whole[f"split{k}_test_score"], 2) for k in range(2)]
        listed, own = max(size for _, size in by_hand), found[f"param_{other}"] == value
        assert found[f"param_{name}"][own].tolist() == list(range(1, listed + 1))
        assert listed < 15
        for k, (scores, size) in enumerate(by_hand):
            assert_allclose(found[f"split{k}_test_score"][own], scores[:listed])
            train = whole[f"split{k}_train_score"][np.arange(listed).clip(max=size - 1)]
            assert_allclose(found[f"split{k}_train_score"][own], train)
    assert search.best_estimator_.get_params()[name] == search.best_params_[name]
    assert share == "none" or search.n_fits_ == (2 if has_threshold else 4) + 1
    assert "patience=2 stopped" in search.summary()


@pytest.mark.parametrize(
    "options", [{"inner_cv": 2, "scoring": "neg_log_loss"}, {"simpler": "larger"}]
)
def test_a_round_that_the_holdout_did_not_reach_never_wins(options):
    # Its stand-in is picked by the holdout, and must not get that round's share of delta.
    booster = LGBMClassifier(n_estimators=30, min_child_samples=5, verbose=-1, n_jobs=1)
    for seed in range(4):
        selector = Selector(booster, patience=2, random_state=seed, **options).fit(X, y)
        assert selector.cv_results_["params"][selector.best_index_] == selector.best_params_
        assert selector.best_estimator_.n_estimators == selector.best_params_["n_estimators"]


def test_under_patience_rounds_that_are_not_nested_keep_their_shares():
    booster = LGBMClassifier(boosting_type="dart", n_estimators=300, verbose=-1, n_jobs=1)
    assert Selector(booster, patience=1, random_state=0).fit(X, y).bound_.n_candidates == 300


def test_ties_among_random_draws_go_to_the_simplest():
    grid = {"max_leaf_nodes": randint(2, 60)}
    selector = Selector(TREE, param_grid=grid, n_iter=6, scoring=lambda *_: 1.0, random_state=0)
    sizes = selector.fit(X, y).cv_results_["param_max_leaf_nodes"]
    assert selector.best_params_["max_leaf_nodes"] == sizes.min() < sizes[0]


def test_patience_does_not_run_while_the_predictions_are_constant():
    X, y = make_classification(2000, weights=[0.95], flip_y=0, class_sep=1.5, random_state=0)
    booster = LGBMClassifier(n_estimators=150, learning_rate=0.01, num_leaves=4, verbose=-1)
    for search in (
        Selector(booster, patience=10, scoring="f1", random_state=0),
        PathSearchCV(booster, {}, patience=10, scoring="f1", cv=2),
    ):
        assert search.fit(X, y).best_params_["n_estimators"] > 20
        assert search.best_score_ > 0.3


def test_candidates_that_fail_on_the_holdout_keep_their_shares():
    pipeline = Pipeline([("m", BOOSTER)])
    grids = [{"m": [BOOSTER]}, {"m": [Guesser()], "m__size": [1, 2, 3]}]
    X, y = coin_flips(np.random.default_rng(0), 100, 30)
    spoilt = X[50:].astype(float)
    spoilt[0, -1] = np.inf
    selector = Selector(pipeline, param_grid=grids, patience=3, random_state=0)
    with pytest.warns(UserWarning, match="failed"):
        selector.fit(X[:50], y[:50], X_val=spoilt, y_val=y[50:])
    assert selector.bound_.n_candidates == 30 + 3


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
