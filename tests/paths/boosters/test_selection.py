"""The three libraries through the selector and the search, as users meet them."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import HoldoutComplexitySelector, PathSearchCV
from skcv_theory._utils.failures import Failure, attempt
from tests.paths.boosters.oracle import booster_named, data, family_of

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
libraries = pytest.mark.parametrize("name", ["xgboost.XGB", "lightgbm.LGBM", "catboost.CatBoost"])


@libraries
@pytest.mark.parametrize(
    ("n_classes", "scoring"), [(2, "roc_auc"), (3, "neg_log_loss"), (3, None), (0, None)]
)
def test_a_search_finds_the_scores_of_grid_search(name, n_classes, scoring):
    X, y, _ = data(n_classes)
    estimator = booster_named(name, n_classes)
    grid, options = {family_of(estimator).param: [6, 2, 9]}, {"cv": 2, "scoring": scoring}
    ours = PathSearchCV(estimator, grid, refit=False, **options).fit(X, y)
    theirs = GridSearchCV(estimator, grid, refit=False, **options).fit(X, y)
    assert ours.n_fits_ == 2
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "params", "grid", "n_models"),
    [
        ("lightgbm.LGBM", {"subsample_freq": 0}, {"subsample": [0.5, 0.8, 1.0]}, 1),
        ("lightgbm.LGBM", {}, {"subsample": [0.5, 0.8]}, 2),
        ("lightgbm.LGBM", {"subsample_freq": 0, "bagging_freq": 1}, {"subsample": [0.5, 0.8]}, 2),
        (
            "lightgbm.LGBM",
            {"min_child_samples": 2, "feature_fraction_bynode": 0.6, "extra_trees": True},
            {"max_depth": [-1, 2], "num_leaves": [3, 4, 5, 31]},
            6,
        ),
        ("sklearn.ensemble.GradientBoosting", {}, {"min_samples_split": [2, 10, 11]}, 2),
    ],
)
def test_candidates_that_are_the_same_model_are_fitted_once(name, params, grid, n_models):
    X, y, _ = data()
    estimator = booster_named(name, 0, rounds=8).set_params(**params)
    ours, theirs = (kind(estimator, grid, cv=2).fit(X, y) for kind in (PathSearchCV, GridSearchCV))
    assert ours.n_fits_ == 2 * n_models + 1
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), rtol=1e-12)
    assert ours.best_estimator_.get_params() == theirs.best_estimator_.get_params()


def test_invalid_settings_fail_in_the_words_of_the_library():
    X, y, _ = data()
    estimator = booster_named("xgboost.XGB", 0).set_params(callbacks=5)
    with pytest.raises(TypeError) as theirs:
        estimator.fit(X, y)
    with pytest.raises(TypeError) as ours:
        PathSearchCV(estimator, {"n_estimators": [1, 2]}, cv=2, error_score="raise").fit(X, y)
    assert ours.traceback[-1].path == theirs.traceback[-1].path


def squared_error(y, scores):
    targets = np.eye(scores.shape[1])[y.astype(int)] if scores.ndim == 2 else y
    return scores - targets, np.ones_like(scores)


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities", "ignore:The y_prob values")
@pytest.mark.parametrize(
    ("name", "n_classes", "params"),
    [
        ("lightgbm.LGBM", 2, {"objective": squared_error}),
        ("lightgbm.LGBM", 3, {"objective": squared_error}),
        ("lightgbm.LGBM", 0, {"objective": squared_error}),
        ("lightgbm.LGBM", 2, {"objective": "multiclass", "num_class": 2}),
        ("xgboost.XGB", 2, {"objective": squared_error}),
        ("xgboost.XGB", 2, {"objective": "binary:logitraw"}),
        ("xgboost.XGB", 2, {"objective": "multi:softprob", "num_class": 2}),
        ("xgboost.XGB", 0, {"objective": "reg:quantileerror", "quantile_alpha": (0.2, 0.8)}),
        ("catboost.CatBoost", 0, {"loss_function": "RMSEWithUncertainty"}),
        ("catboost.CatBoost", 0, {"objective": "MultiQuantile:alpha=0.2,0.8"}),
    ],
)
def test_unusual_objectives_give_the_scores_or_the_errors_of_grid_search(name, n_classes, params):
    X, y, _ = data(n_classes)
    estimator = booster_named(name, n_classes).set_params(**params)
    grid = {family_of(estimator).param: [2, 9]}
    named = ["balanced_accuracy", "neg_log_loss", "roc_auc"] if n_classes else ["r2"]
    for scoring in [None, *named]:
        theirs, ours = (
            attempt(
                partial(kind(estimator, grid, scoring=scoring, cv=2, error_score="raise").fit, X, y)
            )
            for kind in (GridSearchCV, PathSearchCV)
        )
        if isinstance(theirs, Failure):
            # scikit-learn 1.7 cannot rank by a single column of scores. We can, as 1.9 does.
            if (scoring, type(theirs.error)) != ("roc_auc", IndexError):
                assert repr(ours.error) == repr(theirs.error)
        else:
            assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), rtol=1e-5)


@libraries
def test_patience_in_a_pipeline_stops_where_a_plain_loop_would(name):
    X, y, _ = data(2)
    y[::4] = 1 - y[::4]
    estimator = booster_named(name, 2, rounds=1000).set_params(learning_rate=0.7)
    param, pipeline = family_of(estimator).param, make_pipeline(StandardScaler(), estimator)
    options = {"gamma": 0.4, "scoring": "neg_log_loss", "random_state": 0}
    selector = HoldoutComplexitySelector(pipeline, patience=3, **options).fit(X, y)

    train, held, losses = selector.train_indices_, selector.holdout_indices_, []
    while not losses or len(losses) - np.argmin(losses) <= 3:
        model = clone(pipeline)
        model[-1].set_params(**{param: len(losses) + 1})
        losses.append(log_loss(y[held], model.fit(X[train], y[train]).predict_proba(X[held])))
    assert list(selector.best_params_.values()) == [np.argmin(losses) + 1]
    assert selector.best_score_ == pytest.approx(-min(losses))
    again = clone(selector.best_estimator_).fit(X[train], y[train])
    assert_array_equal(again.predict_proba(X), selector.predict_proba(X))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The winner")
def test_with_patience_the_bound_holds_on_coin_flips_and_needs_its_correction():
    lightgbm = pytest.importorskip("lightgbm")
    restless = lightgbm.LGBMClassifier(
        n_estimators=60, num_leaves=4, learning_rate=1, min_child_samples=3, n_jobs=1, verbose=-1
    )
    rng, delta, n_runs, misses = np.random.default_rng(0), 0.1, 100, np.zeros(2)
    for seed in range(n_runs):
        X, y = rng.normal(size=(160, 8)), rng.integers(2, size=160)
        selector = HoldoutComplexitySelector(
            restless, gamma=0.5, patience=20, delta=delta, random_state=seed
        )
        bound = selector.fit(X, y).bound_
        uncorrected = beta.isf(delta, bound.n_errors + 1, 80 - bound.n_errors)
        misses += np.array([bound.upper, uncorrected]) < 0.5
    assert misses[0] <= delta * n_runs
    assert misses[1] > 2 * delta * n_runs


def test_where_a_booster_ends_its_own_fit_each_score_is_of_the_size_that_it_is_listed_at():
    X, y = make_classification(400, n_features=5, flip_y=0.1, random_state=0)
    booster = GradientBoostingClassifier(
        n_estimators=600, max_depth=1, learning_rate=0.05, n_iter_no_change=20, random_state=0
    )
    options = {"scoring": lambda m, X, y: -log_loss(y, m.predict_proba(X)), "cv": KFold(3)}
    found = HoldoutComplexitySelector(booster, refit=True, **options).fit(X, y).cv_results_
    places = np.flatnonzero(np.isfinite(found["mean_test_score"]))[-3:]
    grid = {"n_estimators": found["param_n_estimators"][places].tolist()}
    separate = GridSearchCV(booster, grid, refit=False, **options).fit(X, y).cv_results_
    assert_allclose(found["mean_test_score"][places], separate["mean_test_score"])
