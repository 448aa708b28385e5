"""Which candidates of a flat list share a fit: random draws, cuts of trees, and thresholds."""

import joblib
import numpy as np
import pytest
from scipy.stats import loguniform, randint
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from skcv_theory.model_selection._engine import fitting
from skcv_theory.paths.planning import plan_fits
from tests.model_selection.test_path_search import assert_same_results

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)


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


def test_ties_among_random_draws_go_to_the_simplest():
    grid = {"max_leaf_nodes": randint(2, 60)}
    selector = Selector(TREE, param_grid=grid, n_iter=6, scoring=lambda *_: 1.0, random_state=0)
    sizes = selector.fit(X, y).cv_results_["param_max_leaf_nodes"]
    assert selector.best_params_["max_leaf_nodes"] == sizes.min() < sizes[0]
