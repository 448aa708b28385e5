"""`PathSearchCV` against `GridSearchCV`."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import cohen_kappa_score, get_scorer, make_scorer, max_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

from skcv_theory import IntervalClassifier, PathSearchCV
from skcv_theory.metrics import Cost, FBeta

TREE = DecisionTreeClassifier(random_state=0)
TREE_GRID = {
    "max_leaf_nodes": [2, 7, 4, None],
    "ccp_alpha": [0.0, 0.013],
    "min_samples_leaf": [1, 9],
}
SIZES = {"n_estimators": [4, 1, 2], "max_depth": [1, 3]}
MODELS = [
    (TREE, TREE_GRID),
    (DecisionTreeRegressor(random_state=0), TREE_GRID),
    (ensemble.RandomForestClassifier(random_state=0), SIZES | {"max_leaf_nodes": [2, 3, 5, 9]}),
    (ensemble.GradientBoostingRegressor(random_state=0), SIZES),
    (
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        {"max_iter": [1, 3], "max_depth": [1, 2]},
    ),
    (KNeighborsClassifier(), {"n_neighbors": [1, 8, 3, 500], "weights": ["uniform", "distance"]}),
    (KNeighborsRegressor(), {"n_neighbors": [1, 8, 3], "p": [1, 2]}),
    (Ridge(), {"alpha": [0.1, 30, 3, -1], "fit_intercept": [True, False]}),
    (RidgeClassifier(), {"alpha": [0.1, 30, 300], "class_weight": [None, "balanced"]}),
    (IntervalClassifier(), {"max_segments": [1, 5, 2], "feature": ["best", 0]}),
    (LogisticRegression(), {"C": [0.01, 1]}),
]
STEPS = [
    ("scale", StandardScaler(copy=False), {"scale__with_std": [True, False]}),
    ("range", "passthrough", {"range": [MinMaxScaler(), "passthrough"]}),
    ("pick", SelectKBest(f_regression, k=4), {"pick__k": [3, 4, "all"]}),
    ("pca", PCA(3), {"pca__n_components": [1, 3, 2]}),
]
FOR_CLASSES = [None, "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "f1"]
FOR_CLASSES += ["precision", "recall_macro", make_scorer(cohen_kappa_score)]
FOR_NUMBERS = [None, "neg_mean_absolute_error", "neg_root_mean_squared_error", "r2"]
FOR_NUMBERS += [make_scorer(max_error, greater_is_better=False), "neg_median_absolute_error"]


def random_search(rng):
    def some(grid):
        return {name: values for name, values in grid.items() if rng.random() < 0.7}

    estimator, grid = MODELS[rng.integers(len(MODELS))]
    grids = [some(grid) for _ in range(rng.integers(1, 3))]
    if "n_estimators" in grid:
        estimator = clone(estimator).set_params(n_estimators=3)
    X = rng.normal(size=(90, 5)).round(rng.choice([0, 6]))
    y, key = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=90), "sample_weight"
    takes_weights, scorings = has_fit_parameter(estimator, key), FOR_NUMBERS
    if is_classifier(estimator):
        y, scorings = (y > 1).astype(int), FOR_CLASSES
        scorings = scorings + ["neg_log_loss", "neg_brier_score"] * hasattr(
            estimator, "predict_proba"
        )
    elif rng.random() < 0.4:
        estimator = TransformedTargetRegressor(estimator, func=np.arcsinh, inverse_func=np.sinh)
        grids = [{f"regressor__{name}": values for name, values in g.items()} for g in grids]
    if steps := [step for step in STEPS if rng.random() < 0.3]:
        earlier = {name: values for *_, step_grid in steps for name, values in step_grid.items()}
        grids = [some(earlier) | {f"last__{k}": v for k, v in g.items()} for g in grids]
        named, key = [step[:2] for step in steps], "last__sample_weight"
        if is_classifier(estimator) and rng.random() < 0.3:
            named, takes_weights = [*named, ("sample", SMOTE(k_neighbors=2, random_state=0))], False
            estimator = SamplingPipeline([*named, ("last", estimator)])
        else:
            estimator = Pipeline([*named, ("last", estimator)])
    scoring = [*scorings, lambda model, X, y: -np.ptp(model.predict(X) - y)][
        rng.integers(len(scorings) + 1)
    ]
    options = {"scoring": scoring, "cv": 2, "return_train_score": bool(rng.integers(2))}
    if isinstance(scoring, str) and rng.random() < 0.3:
        options |= {"scoring": {"a": scoring, "b": scorings[1]}, "refit": "a"}
    params = {key: rng.choice([0.5, 1, 2.3], 90)} if takes_weights and rng.integers(2) else {}
    return (estimator, grids), options, (pd.DataFrame(X) if rng.integers(2) else X, y), params


def assert_same_results(ours, theirs):
    assert set(ours.cv_results_) == set(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("split", "mean_te", "mean_tr")):
            assert_allclose(ours.cv_results_[key], expected, rtol=1e-8, atol=1e-10, err_msg=key)
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == expected.tolist()
            assert ours.cv_results_[key].dtype == expected.dtype
    means = theirs.cv_results_[f"mean_test_{theirs.refit if theirs.multimetric_ else 'score'}"]
    # Candidates that differ by rounding alone may change places.
    rounding = abs(means[ours.best_index_] - theirs.best_score_)
    assert ours.best_index_ == theirs.best_index_ or 0 < rounding < 1e-12


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 10)) for seed in range(50)]
)
def test_random_searches_equal_grid_search(seed):
    arguments, options, data, params = random_search(np.random.default_rng(seed))
    before = np.array(data[0])
    with warnings.catch_warnings(action="ignore"):  # of failed fits, and of unweighted scores
        ours = PathSearchCV(*arguments, **options).fit(*data, **params)
        assert_array_equal(data[0], before)
        # A step that works in place would spoil GridSearchCV's training scores.
        copying = {name: True for name in arguments[0].get_params() if name == "scale__copy"}
        safe = clone(arguments[0]).set_params(**copying)
        theirs = GridSearchCV(safe, arguments[1], **options).fit(*data, **params)
    assert_same_results(ours, theirs)
    if ours.best_index_ == theirs.best_index_:
        assert_allclose(ours.predict(before.copy()), theirs.predict(before.copy()))


X = np.random.default_rng(0).normal(size=(90, 4))
y = (X[:, 0] + np.random.default_rng(1).normal(size=90) > 0).astype(int)


class Counted(TransformerMixin, BaseEstimator):
    fitted = []  # noqa: RUF012

    def __init__(self, name="", factor=1):
        self.name, self.factor = name, factor

    def fit(self, X, y=None):
        Counted.fitted.append(self.name)
        return self

    def transform(self, X):
        X *= self.factor  # into the array that it was given
        return X


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        StandardScaler(copy=False),
        Counted(factor=3),
        FunctionTransformer(lambda X: np.multiply(X, 3, out=X)),
        ColumnTransformer([("all", Counted(factor=3), [0, 1])]),
    ],
)
def test_a_large_table_is_copied_for_every_step_that_may_overwrite_it(step, monkeypatch):
    pipeline = Pipeline([("step", step), ("model", Ridge())])
    search = PathSearchCV(pipeline, {"model__fit_intercept": [True, False]}, cv=2)
    given = X + 5
    with_copies = search.fit(given, y).cv_results_["mean_test_score"]
    monkeypatch.setattr("skcv_theory._utils.rows._LARGE_TABLE", 1)
    assert_array_equal(search.fit(given, y).cv_results_["mean_test_score"], with_copies)
    assert_array_equal(given, X + 5)


def test_each_distinct_prefix_is_fitted_once_a_fold():
    steps = [("a", Counted("a")), ("b", Counted("b")), ("pca", PCA()), ("tree", TREE)]
    grid = {"a__factor": [2, 3], "b__factor": [1, -1, 5], "pca__n_components": [1, 2]}
    grid |= {"tree__max_leaf_nodes": [2, 3, 4], "tree__criterion": ["gini", "entropy"]}
    Counted.fitted.clear()
    search = PathSearchCV(Pipeline(steps), grid, cv=2, refit=False).fit(X, y)
    assert (Counted.fitted.count("a"), Counted.fitted.count("b")) == (2 * 2, 6 * 2)
    assert search.n_fits_ == 2 * 3 * 2 * 2 * 2
    for shared in ("'a'", "values of pca__n_components", "values of tree__max_leaf_nodes"):
        assert shared in search.route_note_
    assert search.set_params(share="none").fit(X, y).n_fits_ == 72 * 2


@pytest.mark.parametrize(
    ("grid", "n_fits"),
    [
        ({"n_estimators": [1, 2, 3, 4], "max_leaf_nodes": [2, 3]}, 1),
        ({"max_depth": [1, 2], "max_leaf_nodes": [2, 3, 4, 5, 6]}, 2),
        ({"n_estimators": [1, 2], "max_leaf_nodes": [2, 3, 4], "ccp_alpha": [0.01]}, 3),
    ],
)
def test_it_shares_the_parameter_that_saves_most(grid, n_fits):
    search = PathSearchCV(ensemble.RandomForestClassifier(), grid, cv=2, refit=False).fit(X, y)
    assert search.n_fits_ == 2 * n_fits


def test_wrappers_keep_the_sharing():
    sampled = SamplingPipeline([("sample", SMOTE(random_state=0)), ("tree", TREE)])
    assert PathSearchCV(sampled, {"tree__max_leaf_nodes": [2, 3]}, cv=2).fit(X, y).n_fits_ == 3
    inner = Pipeline([("scale", StandardScaler()), ("ridge", Ridge())])
    wrapped = TransformedTargetRegressor(inner, transformer=StandardScaler())
    search = PathSearchCV(wrapped, {"regressor__ridge__alpha": [1, 2, 3]}, cv=2)
    assert search.fit(X, X[:, 0]).n_fits_ == 3


@pytest.mark.parametrize(
    ("estimator", "grid", "data"),
    [
        (
            Pipeline([("s", StandardScaler()), ("k", KMeans(random_state=0))]),
            {"k__n_clusters": [2, 3]},
            [X],
        ),
        (SVC(kernel="precomputed"), {"C": [0.01, 1]}, [X @ X.T, y]),
        (KNeighborsClassifier(metric="precomputed"), {"n_neighbors": [1, 5]}, [abs(X @ X.T), y]),
        (Ridge(), {"alpha": [1, 99]}, [X, X[:, :2]]),
        (
            KNeighborsRegressor(),
            {"n_neighbors": [1, 40]},
            [np.sort(X, axis=0), np.arange(90) // 45],
        ),
    ],
)
def test_kernels_and_missing_several_or_constant_targets(estimator, grid, data):
    assert_same_results(
        *(kind(estimator, grid).fit(*data) for kind in (PathSearchCV, GridSearchCV))
    )


def test_routed_metadata_reaches_each_step_and_each_metric():
    rng = np.random.default_rng(0)
    params = {name: rng.random(90) for name in ("for_scaler", "for_fit", "for_auc")}
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight="for_scaler")
        tree = clone(TREE).set_fit_request(sample_weight="for_fit")
        scoring = {
            "auc": get_scorer("roc_auc").set_score_request(sample_weight="for_auc"),
            "plain": get_scorer("accuracy").set_score_request(sample_weight=False),
        }
        arguments = Pipeline([("scaler", scaler), ("tree", tree)]), {"tree__max_leaf_nodes": [2, 5]}
        ours, theirs = (
            kind(*arguments, scoring=scoring, refit="auc", cv=GroupKFold(3)).fit(
                X, y, groups=np.arange(90) // 5, **params
            )
            for kind in (PathSearchCV, GridSearchCV)
        )
    assert_same_results(ours, theirs)
    assert ours.n_fits_ == 4


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:invalid value")  # of odd targets
@parametrize_with_checks(
    [
        PathSearchCV(TREE, {"max_leaf_nodes": [4, 8]}, cv=2, error_score="raise"),
        PathSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2, error_score="raise"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


SWAPPED = """
import inspect, json, pytest, sklearn.model_selection, skcv_theory
for name, ours in [
    ("GridSearchCV", skcv_theory.PathSearchCV),
    ("RandomizedSearchCV", skcv_theory.RandomizedPathSearchCV),
]:
    ours.__name__ = name  # some tests choose by the name
    setattr(sklearn.model_selection, name, ours)

class Outcomes(dict):
    __hash__ = object.__hash__

    def pytest_collection_modifyitems(self, items):
        def uses_them(item):
            values = repr(getattr(item, "callspec", None) and item.callspec.params.values())
            text = inspect.getsource(item.function) + values
            is_ours = "GridSearchCV" in text or "RandomizedSearchCV" in text
            return is_ours and "Halving" not in values
        items[:] = filter(uses_them, items)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and not report.skipped:
            self[report.nodeid.rpartition("::")[2]] = report.passed

outcomes = Outcomes()
tests = "sklearn.model_selection.tests.test_search"
pytest.main(["-q", "--tb=short", "-p", "no:cacheprovider", "--pyargs", tests], [outcomes])
json.dump(outcomes, open("outcomes.json", "w"))
"""
EXPECTED_FAILURES = {
    "test_grid_search_precomputed_kernel": "it wants a kernel refused that is given as a list",
    "test_custom_run_search": "it wants no attributes beyond GridSearchCV's",
    "test_search_callbacks_propagation": "it wants a candidate that is drawn twice fitted twice",
}


@pytest.mark.slow
def test_scikit_learns_own_tests_pass_with_the_names_swapped(tmp_path):
    subprocess.run([sys.executable, "-c", SWAPPED], cwd=tmp_path, check=True)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    failed = {name.partition("[")[0] for name, passed in outcomes.items() if not passed}
    print(f"{sum(outcomes.values())} of {len(outcomes)} pass")
    assert len(outcomes) > 80
    assert failed == EXPECTED_FAILURES.keys() & {name.partition("[")[0] for name in outcomes}


def test_our_metrics_serve_in_a_weighted_dict_of_either_search():
    scoring = {"f2": FBeta(2), "cost": Cost([[0, 1], [5, 0]])}
    ours, theirs = (
        kind(TREE, {"max_leaf_nodes": [2, 5]}, scoring=scoring, refit="cost")
        for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(*(search.fit(X, y, sample_weight=1 + y) for search in (ours, theirs)))


def test_the_brier_score_takes_text_labels():
    search = PathSearchCV(TREE, {"max_leaf_nodes": [2]}, scoring="neg_brier_score", cv=KFold(2))
    assert search.fit(X, y).best_score_ == pytest.approx(
        search.fit(X, np.array(["b", "a"])[y]).best_score_
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
@pytest.mark.filterwarnings("ignore:The following error was raised")  # GridSearchCV 1.7, of "drop"
@pytest.mark.parametrize(
    "grid",
    [
        {"s": ["drop", StandardScaler()]},
        {"k__n_neighbors": [5.0, 5, 3]},
        {"k__n_neighbors": [5, 5.0]},
    ],
)
def test_values_that_only_look_valid_fail(grid):
    pipeline = Pipeline([("s", StandardScaler()), ("k", KNeighborsClassifier())])
    assert_same_results(*(kind(pipeline, grid).fit(X, y) for kind in (PathSearchCV, GridSearchCV)))


def test_kept_predictions_rank_across_families_and_refuse_weights():
    pipeline, grid = Pipeline([("m", TREE)]), {"m": [RidgeClassifier(), TREE]}
    search = PathSearchCV(pipeline, grid, scoring="roc_auc", keep_predictions=True).fit(X, y)
    assert search.estimate_interval(n_resamples=50).observed == pytest.approx(
        search.best_score_, abs=0.05
    )
    search = PathSearchCV(TREE, {}, keep_predictions=True).fit(X, y, sample_weight=1 + y)
    with pytest.raises(ValueError, match="weighted"):
        search.estimate_interval()


def test_under_routing_groups_reach_the_holdout():
    with config_context(enable_metadata_routing=True):
        search = PathSearchCV(TREE, {}, holdout=0.2, cv=2).fit(X, y, groups=np.arange(90) // 3)
    assert search.certify().n_units == 6


@pytest.mark.parametrize("data", [[X], [X, y]])
def test_a_holdout_needs_predictions(data):
    with pytest.raises(ValueError, match="holdout certifies predictions"):
        PathSearchCV(PCA(), {}, holdout=0.2).fit(*data)
