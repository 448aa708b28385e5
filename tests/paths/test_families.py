import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier
from sklearn.utils import get_tags

from skcv_theory import HoldoutComplexitySelector, IntervalClassifier, PathSearchCV, training_bound
from tests.comparison import assert_matches_grid_search

SIZES, LEAVES, ALPHAS = [5, 1, 2, 8], [9, 2, 3, 30, 500], [0.0, 0.0031, 0.0113, 0.0307, 9.0]
FOREST_LEAVES = [9, 2, 30]
HISTOGRAM = {"min_samples_leaf": 5, "max_leaf_nodes": 4}
FAMILIES = [
    (IntervalClassifier(), "max_segments", [1, 2, 7, 3, 50]),
    (DecisionTreeClassifier(), "max_leaf_nodes", LEAVES),
    (DecisionTreeClassifier(max_features=2, class_weight="balanced"), "max_leaf_nodes", LEAVES),
    (ExtraTreeClassifier(max_depth=6), "max_leaf_nodes", LEAVES),
    (DecisionTreeRegressor(), "max_leaf_nodes", LEAVES),
    (DecisionTreeClassifier(criterion="entropy"), "ccp_alpha", ALPHAS),
    (DecisionTreeRegressor(), "ccp_alpha", ALPHAS),
    (ensemble.GradientBoostingClassifier(subsample=0.7), "n_estimators", SIZES),
    (ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.05), "n_estimators", [1, 3, 40]),
    (ensemble.HistGradientBoostingClassifier(**HISTOGRAM), "max_iter", SIZES),
    (ensemble.HistGradientBoostingRegressor(**HISTOGRAM, max_features=0.5), "max_iter", SIZES),
    (ensemble.AdaBoostClassifier(), "n_estimators", SIZES),
    (ensemble.AdaBoostRegressor(), "n_estimators", SIZES),
    (ensemble.RandomForestClassifier(), "n_estimators", SIZES),
    (ensemble.RandomForestRegressor(), "n_estimators", SIZES),
    (ensemble.ExtraTreesClassifier(), "n_estimators", SIZES),
    (ensemble.ExtraTreesRegressor(), "n_estimators", SIZES),
    (ensemble.BaggingClassifier(max_features=0.6, max_samples=12), "n_estimators", SIZES),
    (ensemble.BaggingClassifier(RidgeClassifier()), "n_estimators", SIZES),
    (ensemble.BaggingRegressor(max_features=0.6), "n_estimators", SIZES),
    (KNeighborsClassifier(), "n_neighbors", [1, 2, 3, 4, 10, 25]),
    (KNeighborsClassifier(weights="distance", algorithm="brute"), "n_neighbors", SIZES),
    (KNeighborsClassifier(metric="manhattan", algorithm="ball_tree"), "n_neighbors", SIZES),
    (KNeighborsRegressor(), "n_neighbors", SIZES),
    (KNeighborsRegressor(weights="distance"), "n_neighbors", SIZES),
    (ensemble.RandomForestClassifier(3), "max_leaf_nodes", FOREST_LEAVES),
    (ensemble.ExtraTreesRegressor(2), "ccp_alpha", ALPHAS),
    (Ridge(), "alpha", [10, 0.0, 0.1, 1e4]),
]
families = pytest.mark.parametrize(
    ("estimator", "param", "values"), FAMILIES, ids=lambda value: str(value)[:30]
)
pytestmark = pytest.mark.filterwarnings(
    "ignore:The winner",
    "ignore:.*(low number|max_samples).*:UserWarning",
    "ignore:divide by zero:RuntimeWarning:sklearn.ensemble",  # AdaBoost's log of a zero weight
)


def seeded(estimator):
    has_seed = "random_state" in estimator.get_params()
    return clone(estimator).set_params(**({"random_state": 3} if has_seed else {}))


def tied_data(estimator, n_classes=3, n_rows=200, seed=0):
    """Few distinct values, text labels, and NaN where the estimator takes it."""
    rng = np.random.default_rng(seed)
    X = rng.integers(5, size=(n_rows, 4)).astype(float)
    y = X[:, 0] + X[:, 1] + rng.integers(4, size=n_rows)
    if get_tags(estimator).input_tags.allow_nan:
        X[rng.random(X.shape) < 0.05] = np.nan
    if is_classifier(estimator):
        y = np.array(["low", "high", "mid"])[(y // 4).astype(int) % n_classes]
    return X, y


@families
@pytest.mark.parametrize("variant", ["default", "weights", "responses", "folds", "pipeline"])
def test_scores_equal_grid_search(estimator, param, values, variant):
    estimator, params = seeded(estimator), {}
    X, y = tied_data(estimator, n_classes=2 if variant == "folds" else 3)
    options = {"gamma": 0.3, "random_state": 0}
    if variant == "weights" and param != "n_neighbors":
        params["sample_weight"] = np.random.default_rng(0).choice([0, 0.5, 1, 2.7], len(y))
    if variant == "responses":
        scoring = "neg_log_loss" if is_classifier(estimator) else "neg_median_absolute_error"
        options["scoring"] = scoring
    if variant == "folds":
        scoring = "roc_auc" if is_classifier(estimator) else "neg_root_mean_squared_error"
        options |= {"cv": KFold(2), "refit": True, "scoring": scoring}
    if variant == "pipeline":
        estimator, X = (
            make_pipeline(StandardScaler(), estimator),
            pd.DataFrame(X, columns=[*"abcd"]),
        )
        param = f"{estimator.steps[-1][0]}__{param}"
    selector = HoldoutComplexitySelector(estimator, param, values, **options)
    assert_matches_grid_search(selector, X, y, **params)


@families
def test_the_winner_is_an_ordinary_model_and_the_one_that_was_scored(estimator, param, values):
    X, y = tied_data(estimator)
    selector = HoldoutComplexitySelector(estimator, param, values, gamma=0.3, rule="one_se")
    selector.set_params(random_state=1).fit(X, y)
    best, train = pickle.loads(pickle.dumps(selector.best_estimator_)), selector.train_indices_
    again = clone(best).fit(X[train], y[train])
    assert type(best) is type(estimator)
    assert best.get_params()[param] == selector.best_params_[param]
    assert_array_equal(best.predict(X), again.predict(X))
    assert set(vars(best)) == set(vars(again))
    for name in {"feature_importances_", "train_score_", "estimator_weights_"} & set(dir(again)):
        assert_allclose(getattr(best, name, 0), getattr(again, name, 0))
    held = selector.holdout_indices_
    assert best.score(X[held], y[held]) == pytest.approx(selector.best_score_)


@families
def test_no_range_is_needed(estimator, param, values):
    estimator = seeded(estimator)
    if param in ("n_estimators", "max_iter"):
        estimator.set_params(**{param: 4})
    X, y = tied_data(estimator, n_rows=50)
    is_usual = param != "ccp_alpha" and (param, values) != ("max_leaf_nodes", FOREST_LEAVES)
    name = None if is_usual else param
    selector = HoldoutComplexitySelector(estimator, name, gamma=0.3, random_state=0)
    assert_matches_grid_search(selector, X, y)
    assert list(selector.best_params_) == [param]


def test_default_tree_ranges_reach_every_subtree():
    X, y = tied_data(DecisionTreeRegressor(), n_rows=120)
    tree, options = DecisionTreeRegressor(random_state=0), {"X_val": X.copy(), "y_val": y}
    leaves = HoldoutComplexitySelector(tree).fit(X, y, **options).cv_results_["params"][-1]
    assert (
        leaves["max_leaf_nodes"]
        == clone(tree).set_params(max_leaf_nodes=999).fit(X, y).get_n_leaves()
    )
    ours = HoldoutComplexitySelector(tree, "ccp_alpha").fit(X, y, **options).cv_results_
    theirs = np.unique(tree.cost_complexity_pruning_path(X, y).ccp_alphas.round(12))
    gaps = np.searchsorted(theirs, ours["param_ccp_alpha"].data, side="right")
    assert set(gaps) == set(range(1, len(theirs) + 1))


def test_best_first_trees_number_their_nodes_in_order_of_growth():
    X, y = tied_data(DecisionTreeClassifier())
    full = DecisionTreeClassifier(max_leaf_nodes=40, random_state=0).fit(X, y).tree_
    part = DecisionTreeClassifier(max_leaf_nodes=10, random_state=0).fit(X, y).tree_
    assert_array_equal(part.value, full.value[:19])


@pytest.mark.parametrize(
    "scoring",
    [
        "balanced_accuracy",
        "average_precision",
        make_scorer(f1_score, pos_label=0),
        lambda model, X, y: model.score(X, y) - 0.001 * model[-1].get_n_leaves(),
    ],
)
def test_any_scorer_on_sparse_rows(scoring):
    X, y = tied_data(LogisticRegression(), n_classes=2)
    pipeline = make_pipeline(StandardScaler(with_mean=False), seeded(DecisionTreeClassifier()))
    selector = HoldoutComplexitySelector(pipeline, None, LEAVES, scoring=scoring, random_state=0)
    assert_matches_grid_search(selector, sparse.csr_matrix(X), (y == "low").astype(int))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # the forest's own fit
@pytest.mark.skipif(
    not hasattr(DecisionTreeClassifier(), "categorical_features"), reason="needs scikit-learn 1.10"
)
@pytest.mark.parametrize(
    ("kind", "param", "values"),
    [
        (DecisionTreeClassifier, "max_leaf_nodes", LEAVES),
        (ExtraTreeClassifier, "max_leaf_nodes", LEAVES),
        (DecisionTreeClassifier, "ccp_alpha", ALPHAS),
        (ensemble.RandomForestClassifier, "n_estimators", SIZES),
    ],
)
def test_categorical_splits_have_a_path_but_no_count(kind, param, values):
    X, y = tied_data(LogisticRegression(), n_classes=2)
    X = pd.DataFrame(X, columns=[*"abcd"]).astype({"a": str}).astype({"a": "category"})
    model = kind(categorical_features="from_dtype", random_state=0)
    selector = HoldoutComplexitySelector(model, param, values, gamma=0.3, random_state=0)
    assert_matches_grid_search(selector, X, y)
    with pytest.raises(ValueError, match="No certified growth count"):
        training_bound(model.fit(X, y), X, y)


class OwnTree(DecisionTreeClassifier):
    pass


class OwnSteps(IntervalClassifier):
    def predict(self, X):
        return super().predict(-X)


@pytest.mark.parametrize(
    ("estimator", "param", "values", "reason"),
    [
        (DecisionTreeClassifier(ccp_alpha=0.01), "max_leaf_nodes", None, "ccp_alpha"),
        (DecisionTreeClassifier(), "max_leaf_nodes", [2, None], "number"),
        (DecisionTreeClassifier(), "max_depth", None, "no one-fit path"),
        (OwnTree(), "max_leaf_nodes", [2, 5], "subclass"),
        (OwnSteps(), "max_segments", [2, 5], "replaces"),
        (KNeighborsClassifier(weights=lambda d: 1 / (1 + d)), "n_neighbors", [1, 5], "callable"),
        (Ridge(solver="lsqr"), "alpha", None, "lsqr"),
        (Lasso(), "alpha", None, "close"),
    ],
)
def test_separate_fits_serve_where_one_would_differ(estimator, param, values, reason):
    selector = HoldoutComplexitySelector(seeded(estimator), param, values, random_state=0)
    assert_matches_grid_search(selector, *tied_data(estimator), route="separate_fits")
    assert reason in selector.route_note_


def test_several_outputs_get_separate_fits():
    X, y = tied_data(DecisionTreeRegressor())
    selector = HoldoutComplexitySelector(DecisionTreeRegressor(random_state=0), random_state=0)
    assert_matches_grid_search(selector, X, np.c_[y, y**2], route="separate_fits")


def test_out_of_bag_attributes_describe_the_winner():
    X, y = tied_data(LogisticRegression())
    forest = ensemble.RandomForestClassifier(oob_score=True, random_state=0)
    selector = HoldoutComplexitySelector(forest, None, [30, 40], scoring=lambda *_: 0.0).fit(X, y)
    rows = selector.train_indices_
    again = forest.set_params(n_estimators=30).fit(X[rows], y[rows])
    assert selector.best_estimator_.oob_score_ == again.oob_score_


def test_a_bagging_winner_lists_the_rows_of_its_own_members():
    X, y = tied_data(LogisticRegression())
    bagging = ensemble.BaggingClassifier(random_state=0)
    selector = HoldoutComplexitySelector(bagging, None, [2, 5], scoring=lambda *_: 0.0).fit(X, y)
    rows = selector.train_indices_
    again = bagging.set_params(n_estimators=2).fit(X[rows], y[rows])
    assert_array_equal(selector.best_estimator_.estimators_samples_, again.estimators_samples_)


@pytest.mark.parametrize(
    ("estimator", "param", "wild"),
    [
        (DecisionTreeClassifier(), "max_leaf_nodes", 10**30),
        (ensemble.RandomForestClassifier(2), "max_leaf_nodes", 10**30),
        (DecisionTreeClassifier(), "max_depth", 10**30),
        (DecisionTreeClassifier(), "ccp_alpha", -1),
        (KNeighborsClassifier(), "n_neighbors", 10**30),
        (Ridge(), "alpha", np.inf),
    ],
)
def test_a_value_out_of_range_fails_alone(estimator, param, wild):
    selector = HoldoutComplexitySelector(estimator, param, [2, wild, 3], share="close")
    with pytest.warns(match=r"1 of 3|1 fits|Scoring failed"):
        selector.set_params(random_state=0).fit(*tied_data(estimator))
    assert_array_equal(np.isnan(selector.cv_results_["mean_test_score"]), [False, True, False])


@pytest.mark.parametrize(
    ("estimator", "param"),
    [(Lasso(), "alpha"), (ensemble.RandomForestRegressor(3), "max_depth")],
)
def test_a_close_path_returns_the_model_that_it_scored(estimator, param):
    X, y = tied_data(estimator)
    selector = HoldoutComplexitySelector(estimator, param, share="close", random_state=0).fit(X, y)
    held = selector.holdout_indices_
    assert (selector.route_, selector.n_fits_) == ("one_fit", 1)
    assert selector.score(X[held], y[held]) == pytest.approx(selector.best_score_, rel=1e-12)


@pytest.mark.parametrize(
    ("step", "grid"),
    [(PCA(), {"pca__n_components": [3, 1, 0.6]}), (SelectKBest(), {"selectkbest__k": [3, 1, 2]})],
)
@pytest.mark.parametrize(
    ("last", "sizes"),
    [
        (KNeighborsClassifier(), {"kneighborsclassifier__n_neighbors": [1, 4, 9]}),
        (RidgeClassifier(), {"ridgeclassifier__alpha": [0.1, 30, 1e4]}),
    ],
)
def test_a_search_keeps_the_ties_that_auc_sees(step, grid, last, sizes):
    X, y = tied_data(last, n_classes=2)
    arguments = make_pipeline(StandardScaler(), step, last), grid | sizes
    ours, theirs = (
        search(*arguments, scoring="roc_auc", cv=2, refit=False).fit(X, y)
        for search in (PathSearchCV, GridSearchCV)
    )
    for key in ("split0_test_score", "split1_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], rtol=1e-12)
    assert ours.n_fits_ == 2 * 3
