"""Which candidate wins, and what the selector says about it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV
from skcv_theory._leakage.delta_shares import DeltaShare
from tests.model_selection.engine.test_patience import stopped_by_hand

X, y = make_classification(300, n_features=5, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)


def rare_event(share, n_rows=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    risk = X[:, 0] + 1.2 * rng.normal(size=n_rows)
    return X, (risk > np.quantile(risk, 1 - share)).astype(int)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy"])
def test_inner_cv_follows_scoring(scoring):
    tree = DecisionTreeClassifier(class_weight="balanced", random_state=0)
    selector = Selector(tree, "min_samples_split", [10, 300, 9999], gamma=0.3, inner_cv=5)
    selector.set_params(scoring=scoring, random_state=0).fit(*rare_event(0.03))
    results = selector.cv_results_
    assert results["mean_test_score"][2] == 0.5 < 0.65 < selector.best_score_
    assert_array_equal(np.argsort(results["inner_rank"]), np.argsort(-results["inner_score"]))
    together = 0.7 * results["inner_score"] + 0.3 * results["mean_test_score"]
    assert selector.best_index_ == together.argmax()
    assert (
        selector.bound_.log_share
        == DeltaShare.of_rank(results["inner_rank"][together.argmax()], 3).log_share
    )


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_inner_cv_serves_regressors(scoring):
    X, y = make_regression(300, 3, noise=40, random_state=0)
    selector = Selector(DecisionTreeRegressor(), inner_cv=3, scoring=scoring, random_state=0)
    results = selector.fit(X, y).cv_results_
    together = 0.9 * results["inner_score"] + 0.1 * results["mean_test_score"]
    assert together[selector.best_index_] == pytest.approx(together.max())
    assert selector.best_index_ != results["mean_test_score"].argmax()


@pytest.mark.parametrize("options", [{}, {"cv": 3, "refit": True}])
def test_a_winner_that_ignores_a_rare_class_is_reported(options):
    X, y = rare_event(0.05, 1000)
    selector = Selector(
        RandomForestClassifier(min_samples_leaf=120), None, [2, 5], random_state=0, **options
    )
    with pytest.warns(UserWarning, match="does not beat .* majority class.*scoring="):
        selector.fit(X, y)
    assert selector.set_params(scoring="roc_auc").fit(X, y).best_score_ > 0.6


def test_a_class_that_is_never_predicted_is_named():
    labels = np.where(np.arange(300) % 10 == 0, "rare", y)
    with pytest.warns(UserWarning, match="winner never predicts class rare"):
        Selector(TREE, None, [2], gamma=0.3, random_state=0).fit(X, labels)


@pytest.mark.parametrize(
    ("library", "param", "values", "expected", "direction"),
    [
        ("lightgbm", "max_depth", [2, 4, -1], 2, "smaller"),
        ("lightgbm", "min_split_gain", [0, 1, 5], 5, "larger"),
        ("lightgbm", "scale_pos_weight", [1, 1.1], 1, "smaller"),
        ("xgboost", "max_depth", [0, 4, 2], 2, "smaller"),
        ("xgboost", "gamma", [0, 1, 5], 5, "larger"),
    ],
)
def test_ties_among_a_boosters_settings(library, param, values, expected, direction):
    module = pytest.importorskip(library)
    model = module.LGBMClassifier(verbose=-1) if library == "lightgbm" else module.XGBClassifier()
    selector = Selector(model.set_params(n_estimators=5), param, values).fit(y[:, None], y)
    assert selector.best_params_ == {param: expected}
    assert f"which has the {direction} {param}" in selector.summary()


@pytest.mark.parametrize("scoring", ["accuracy", "f1_micro"])
def test_the_standard_error_is_over_groups(scoring):
    rows = np.arange(200).repeat(20)
    selector = Selector(TREE, None, [2], scoring=scoring, gamma=0.3, random_state=0)
    accuracy = selector.fit(X[rows], y[rows], groups=rows).best_score_
    assert selector.standard_error_ == pytest.approx(
        (accuracy * (1 - accuracy) / 60) ** 0.5, rel=0.3
    )


def test_the_standard_error_of_folds_and_the_choice_by_it():
    selector = Selector(TREE, None, range(2, 30), cv=KFold(5), refit=True, rule="one_se").fit(X, y)
    scores = np.array([selector.cv_results_[f"split{split}_test_score"] for split in range(5)])
    means = scores.mean(axis=0)
    error = scores[:, means.argmax()].std(ddof=1) / 5**0.5
    assert selector.standard_error_ == pytest.approx(error)
    assert selector.best_index_ == np.flatnonzero(means >= means.max() - error)[0]


def assert_same_scores_as_a_grid_search(selector):
    grids = [{k: [v] for k, v in params.items()} for params in selector.cv_results_["params"]]
    split = [(selector.train_indices_, selector.holdout_indices_)]
    search = GridSearchCV(selector.estimator, grids, cv=split, refit=False).fit(X, y)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (selector, search)))
    assert selector.bound_.n_candidates == len(grids)
    held = selector.holdout_indices_
    assert selector.score(X[held], y[held]) == selector.best_score_ == search.best_score_


def test_a_grid_is_crossed_with_the_path():
    grid = {"criterion": ["gini", "entropy"], "min_samples_leaf": [20, 40]}
    selector = Selector(TREE, param_grid=grid, gamma=0.3, random_state=0).fit(X, y)
    assert set(selector.best_params_) == {*grid, "max_leaf_nodes"}
    assert (selector.route_, selector.n_fits_) == ("one_fit", 4)
    assert_same_scores_as_a_grid_search(selector)
    selector.set_params(param_grid=grid | {"max_leaf_nodes": [5, 2, 3]}).fit(X, y)
    assert (len(selector.cv_results_["params"]), selector.n_fits_) == (12, 4)


def test_a_list_of_grids_chooses_among_families():
    grids = [
        {"model": [TREE, KNeighborsClassifier()]},
        {"model": [SVC()], "model__C": [0.1, 1], "scale": ["passthrough", StandardScaler()]},
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", TREE)])
    selector = Selector(pipeline, param_grid=grids, gamma=0.3, random_state=0).fit(X, y)
    assert selector.n_fits_ == 2 + 4
    assert {"param_model__n_neighbors", "param_model__max_leaf_nodes"} < set(selector.cv_results_)
    assert_same_scores_as_a_grid_search(selector)
    for options in ({"inner_cv": 3}, {"cv": 3, "refit": True}):
        assert clone(selector).set_params(**options).fit(X, y).score(X, y) > 0.8


def test_ties_among_settings_go_to_the_simplest():
    grid = {"C": [10.0, 1.0], "fit_intercept": [True]}
    selector = Selector(LogisticRegression(), param_grid=grid).fit(y[:, None], y)
    assert selector.best_params_["C"] == 1


@pytest.mark.parametrize(("share", "n_fits"), [("close", 1), ("exact", 3), ("none", 3)])
def test_share_decides_which_paths_serve(share, n_fits):
    X, y = make_regression(100, 4, noise=5, random_state=0)
    selector = Selector(Lasso(), "alpha", [0.1, 1, 10], share=share).fit(X, y)
    assert selector.n_fits_ == n_fits
    assert ("share='close'" in (selector.route_note_ or "")) == (share == "exact")


BOOSTER = GradientBoostingClassifier(n_estimators=60, learning_rate=0.4, random_state=0)


@pytest.mark.parametrize("share", ["exact", "none"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", None, lambda model, X, y: model.score(X, y)])
def test_patience_stops_by_any_scoring_inside_a_pipeline(scoring, share):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", BOOSTER)])
    selector = Selector(pipeline, None, range(1, 21), scoring=scoring, gamma=0.3, random_state=0)
    scores = selector.fit(X, y).cv_results_["mean_test_score"]
    _, stop = stopped_by_hand(scores, 3)
    selector.set_params(patience=3, share=share).fit(X, y)
    assert stop < 20
    assert_allclose(selector.cv_results_["mean_test_score"], scores[:stop])
    assert selector.best_estimator_[-1].n_estimators == scores[:stop].argmax() + 1
    assert selector.bound_.n_candidates == 20  # rounds that were never reached keep their shares
    assert f"stopped early, which spared {20 - stop} rounds" in selector.summary()


def test_under_patience_the_inner_ranks_ignore_the_holdout():
    selector = Selector(BOOSTER, patience=3, inner_cv=3, scoring="neg_log_loss", random_state=0)
    first, second = (
        selector.fit(X[:200], y[:200], X_val=X[200:], y_val=labels).cv_results_["inner_rank"]
        for labels in (y[200:], 1 - y[200:])
    )
    assert len(second) < len(first)
    assert_array_equal(first[: len(second)], second)


def test_patience_with_folds_and_a_grid():
    selector = Selector(BOOSTER, param_grid={"max_depth": [1, 3]}, patience=3, cv=3, refit=True)
    results = selector.set_params(scoring="neg_log_loss").fit(X, y).cv_results_
    assert np.isfinite(results["mean_test_score"]).all()
    assert len(results["params"]) < 60
    assert results["params"][selector.best_index_] == selector.best_params_
    assert len(selector.best_estimator_.estimators_) == selector.best_params_["n_estimators"]


def test_the_summary_names_estimators_weights_and_groups():
    pipeline = Pipeline([("model", TREE)])
    selector = Selector(pipeline, "model", [LogisticRegression(C=2)], gamma=0.2, random_state=0)
    text = selector.fit(X, y, sample_weight=1 + y, groups=np.arange(300) // 3).summary()
    assert "a Pipeline ending in LogisticRegression(C=2) " in text
    assert "weighted accuracy on the holdout of 60 rows in 20 groups" in text


def test_under_a_close_path_the_winner_is_the_model_that_was_scored():
    forest, n_made_again = RandomForestClassifier(3, random_state=0), 0
    selector = Selector(forest, "max_depth", [2, 4, 6], param_grid={"max_features": [1, 2, 3]})
    for seed in range(8):
        selector.set_params(share="close", inner_cv=2, gamma=0.3, random_state=seed).fit(X, y)
        held = selector.holdout_indices_
        assert selector.score(X[held], y[held]) == pytest.approx(selector.best_score_)
        n_made_again += selector.n_fits_ > 3 * 3
    assert n_made_again


def test_a_grid_can_fill_an_empty_last_step():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", "passthrough")])
    grid = {"model": [LogisticRegression(), TREE]}
    assert Selector(pipeline, param_grid=grid, gamma=0.3).fit(X, y).bound_.upper < 0.4
    assert (
        PathSearchCV(pipeline, grid, scoring="accuracy", holdout=0.3).fit(X, y).bound_.upper < 0.4
    )
