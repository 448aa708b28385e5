import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier, is_regressor
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import IntervalClassifier, SparsePerceptron, theory
from skcv_theory.datasets import make_intervals, make_sparse_teacher
from tests.comparison import assert_matches_grid_search

X, y = make_classification(200, n_features=5, random_state=0)
NUMBERED = np.c_[y, range(200)]
OTHERS = np.c_[y[::-1], range(200, 400)]
pytestmark = pytest.mark.filterwarnings("ignore:The winner")
TREE = DecisionTreeClassifier(random_state=0)


class Scripted(ClassifierMixin, BaseEstimator):
    """Gets the first `errors[size]` rows of `NUMBERED` wrong."""

    def __init__(self, size=0, errors=()):
        self.size, self.errors = size, errors

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return X[:, 0] ^ (X[:, 1] < self.errors[self.size])


@pytest.mark.filterwarnings("ignore::UserWarning")  # ten rows leave a holdout of one
@parametrize_with_checks(
    [
        Selector(IntervalClassifier(), random_state=0),
        Selector(DecisionTreeClassifier()),
        Selector(DecisionTreeRegressor()),
        Selector(LogisticRegression(), "C", [0.1, 1]),
        Selector(Ridge(), "alpha", [0.1, 1], cv=2, refit=True),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_bad_cell_in_the_holdout_is_not_blamed_on_a_class_that_it_lacks():
    X, y = np.arange(20.0).reshape(-1, 1).astype(object), np.arange(20) % 4
    X[-1, 0] = {}
    with pytest.raises(TypeError, match="not 'dict'"):
        Selector(DecisionTreeClassifier(), shuffle=False).fit(X, y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "roc_auc"])
def test_the_whole_interval_path_equals_grid_search(seed, scoring):
    X, y = make_intervals(150, 6, noise=0.2, random_state=seed)
    params = {"sample_weight": np.random.default_rng(seed).random(150)} if seed % 2 else {}
    selector = Selector(IntervalClassifier(), scoring=scoring, gamma=0.3, random_state=seed)
    assert_matches_grid_search(selector, X.round(2), y, **params)


def test_the_sparse_perceptron_needs_one_fit():
    X, y = make_sparse_teacher(150, 5, 3, noise=0.1, random_state=0)
    assert_matches_grid_search(Selector(SparsePerceptron(), gamma=0.3, random_state=0), X, y)


@pytest.mark.parametrize(
    ("param", "values", "simpler", "expected"),
    [
        ("max_leaf_nodes", [2, 4, 8], "auto", 2),
        ("max_leaf_nodes", [8, 4, 2], "auto", 2),
        ("ccp_alpha", [0.001, 0.1, 0.01], "auto", 0.1),
        ("min_samples_leaf", [1, 5, 2], "auto", 5),
        ("max_depth", [None, 9, 3], "auto", 3),
        ("max_depth", [None, 9, 3], "larger", 9),
        ("max_depth", [None, 9, 3], "first", None),
        ("min_samples_leaf", [2, 1, 5], "smaller", 1),
        ("criterion", ["gini", "entropy"], "auto", "gini"),
    ],
)
def test_ties_go_to_the_simplest(param, values, simpler, expected):
    selector = Selector(TREE, param, values, simpler=simpler).fit(y[:, None], y)
    assert selector.best_params_ == {param: expected}
    assert pd.DataFrame(selector.cv_results_)["rank_test_score"].tolist() == [1] * len(values)


@pytest.mark.parametrize(("rule", "expected"), [("best", 2), ("one_se", 1)])
@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.score(X, y)])
def test_rules(rule, expected, scoring):
    rows = np.random.default_rng(0).permutation(100)
    selector = Selector(Scripted(errors=(30, 21, 20)), "size", range(3), rule=rule, scoring=scoring)
    selector.fit(OTHERS, y, X_val=NUMBERED[rows], y_val=y[rows])
    assert selector.best_index_ == expected
    assert selector.cv_results_["rank_test_score"].tolist() == [3, 2, 1]
    errors = (30, 21, 20)[expected]
    assert selector.bound_.upper == theory.risk_bound(errors, 100, log_delta=math.log(0.05 / 3))


def test_summary():
    selector = Selector(Scripted(errors=(30, 21, 20)), "size", range(3))
    text = selector.fit(OTHERS, y, X_val=NUMBERED[:100], y_val=y[:100]).summary()
    for part in ("size=2", "(0.04) of the best: 1, 2.", "constant", "edge", "at least", "i.i.d."):
        assert text.count(part) == 1 + (part == "size=2")
    selector.set_params(estimator__errors=(200, 2, 200), refit=True).fit(NUMBERED, y)
    assert "edge" not in selector.summary()
    assert selector.bound_note_ in selector.summary()


def test_the_jackknife_agrees_with_the_closed_form():
    X, y = make_intervals(4000, 3, noise=0.2, random_state=0)
    closed, jackknife = (
        np.mean(
            [
                Selector(IntervalClassifier(), None, [3], scoring=scoring, random_state=seed)
                .fit(X, y)
                .standard_error_
                for seed in range(10)
            ]
        )
        for scoring in ("accuracy", "f1_micro")
    )
    assert jackknife == pytest.approx(closed, rel=0.15)


@pytest.mark.parametrize("error_score", [np.nan, 5.0])
@pytest.mark.parametrize(
    ("estimator", "param"),
    [(TREE, "max_depth"), (TREE, "max_leaf_nodes"), (IntervalClassifier(), "max_segments")],
)
def test_a_failed_candidate_warns_and_never_wins(estimator, param, error_score):
    selector = Selector(estimator, param, [-10, 3, 10], error_score=error_score)
    with pytest.warns(FitFailedWarning, match="1 of 3"):
        selector.fit(X, y)
    assert selector.best_index_ > 0
    assert_array_equal(selector.cv_results_["mean_test_score"][0], error_score)
    assert selector.cv_results_["rank_test_score"][0] == 3
    for options in ({"error_score": "raise"}, {"param_range": [-10, -20]}):
        with pytest.raises(ValueError, match="-10"):
            clone(selector).set_params(**options).fit(X, y)


def test_rows_sorted_by_class():
    X, y = load_iris(return_X_y=True)
    assert Selector(TREE, gamma=0.3, random_state=0).fit(X, y).score(X, y) > 0.9
    with pytest.warns(UserWarning, match="Class 2 is missing from the training rows"):
        selector = Selector(TREE, gamma=0.4, shuffle=False).fit(X, y)
    assert_array_equal(selector.holdout_indices_, range(90, 150))
    assert selector.bound_ is None
    assert "time order" in selector.bound_note_


@pytest.mark.parametrize(
    ("gamma", "n_rows", "n_held"),
    [(0.1, 30, 3), (0.07, 100, 7), (0.1, 31, 4), (np.float32(0.25), 8, 2)],
)
def test_the_holdout_is_gamma_of_the_rows_rounded_up(gamma, n_rows, n_held):
    selector = Selector(TREE, gamma=gamma).fit(X[:n_rows], y[:n_rows])
    assert len(selector.holdout_indices_) == n_held
    assert sorted([*selector.train_indices_, *selector.holdout_indices_]) == list(range(n_rows))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    ("estimator", "param"), [(IntervalClassifier(), "max_segments"), (TREE, "max_depth")]
)
def test_weights_count_in_the_score(estimator, param, in_pipeline, routing):
    X, y, weights = [[0], [1], [0], [1]], [0, 1, 1, 1], [1, 1, 9, 1]
    with config_context(enable_metadata_routing=routing):
        estimator = clone(estimator)
        if routing:
            estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        if in_pipeline:
            estimator = make_pipeline(FunctionTransformer(), estimator)
            param = f"{estimator.steps[-1][0]}__{param}"
        selector = Selector(estimator, param, [2], gamma=0.5, shuffle=False)
        assert selector.fit(X, y, sample_weight=weights).best_score_ == 0.1
        assert selector.score(X[2:], y[2:], sample_weight=weights[2:]) == 0.1
    assert selector._evidence.predictions.confusion()[1].tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("options", [{}, {"shuffle": False}, {"inner_cv": 3}])
def test_no_group_is_on_both_sides(routing, options):
    groups = np.array(list("abcdefghijklmnopqrst")).repeat(10)
    with config_context(enable_metadata_routing=routing):
        selector = Selector(TREE, **options).fit(X, y, groups=groups)
    assert not set(groups[selector.train_indices_]) & set(groups[selector.holdout_indices_])
    assert len(selector.holdout_indices_) == 60


def test_groups_reach_a_splitter():
    groups = np.arange(200) // 10
    selector = Selector(TREE, None, [2, 5, 9], cv=GroupKFold(3), refit=True)
    assert_matches_grid_search(selector, X, y, groups=groups)
    assert_allclose(
        clone(selector).set_params(cv=3).fit(X, y, groups=groups).best_score_, selector.best_score_
    )
    with pytest.raises(ValueError, match="group on both sides"):
        Selector(TREE, cv=[([0, 1], [2, 50])]).fit(X, y, groups=groups)


@pytest.mark.parametrize("options", [{}, {"cv": 3, "refit": True}])
def test_a_precomputed_kernel(options):
    selector = Selector(SVC(kernel="precomputed"), "C", [1e-3, 1], random_state=0, **options)
    assert_matches_grid_search(selector, X @ X.T, y, route="separate_fits")


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_and_a_refit_with_a_supplied_holdout(library):
    frame, labels = library.DataFrame(dict(zip("abcde", X.T, strict=True))), library.Series(y)
    selector = Selector(TREE, random_state=0)
    assert_array_equal(
        selector.fit(frame, labels).predict(frame), clone(selector).fit(X, y).predict(X)
    )
    assert selector.feature_names_in_.tolist() == list("abcde")
    selector.set_params(refit=True).fit(
        frame[:150], labels[:150], X_val=frame[150:], y_val=labels[150:]
    )
    assert selector.best_estimator_.tree_.n_node_samples[0] == 200


def test_several_folds_share_a_default_range_and_refit_on_all_rows():
    selector = Selector(TREE, cv=KFold(3), refit=True, rule="one_se")
    assert_matches_grid_search(selector, X, y)
    expected = clone(TREE).set_params(**selector.best_params_).fit(X, y)
    assert_array_equal(selector.predict_proba(X), expected.predict_proba(X))


def test_a_category_seen_only_in_the_holdout_raises_the_encoders_error():
    for param, values in (("max_leaf_nodes", [2, 3]), ("max_depth", [1, 2])):
        pipeline, name = make_pipeline(OneHotEncoder(), TREE), f"decisiontreeclassifier__{param}"
        with pytest.raises(ValueError, match="unknown categories"):
            Selector(pipeline, name, values, shuffle=False).fit([["a"], ["b"], ["c"]], [0, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"gamma": gamma}, "gamma") for gamma in (0, 1, np.nan, 0.999, "0.1")),
        ({"cv": [(np.arange(100), np.arange(99, 200))]}, "overlap"),
        ({"cv": [([-1, 0], [199])]}, "overlap"),
        ({"cv": [([0, 1], [])]}, "empty side"),
        ({"cv": 3}, "refit=True"),
        ({"cv": 3, "refit": True, "inner_cv": 3}, "inner_cv"),
        ({"inner_cv": 1}, "inner_cv"),
        ({"patience": 3}, "booster"),
        ({"share": "all"}, "share"),
        ({"delta": 1}, "delta"),
        ({"rule": "worst"}, "rule"),
        ({"param_name": "depth"}, "param_name"),
        ({"param_range": []}, "param_range"),
        ({"param_name": "criterion"}, "Give param_range"),
        ({"estimator": DummyClassifier()}, "no known complexity parameter"),
        ({"scoring": ["f1", "accuracy"]}, "one metric"),
        ({"scoring": lambda *_: np.nan}, "NaN"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Selector(TREE).set_params(**options).fit(X, y)


def test_it_acts_as_its_estimator():
    regressor = Selector(Ridge(), "alpha", [1, 1e6], scoring="neg_mean_absolute_error")
    assert is_regressor(regressor)
    assert not hasattr(regressor, "predict_proba")
    assert_matches_grid_search(regressor, *make_regression(50, 3))
    assert regressor.bound_ is None
    classifier = Selector(TREE, random_state=0)
    assert is_classifier(classifier)
    assert cross_val_score(classifier, X, y, scoring="roc_auc").mean() > 0.8
    assert GridSearchCV(classifier, {"rule": ["best", "one_se"]}).fit(X, y).best_score_ > 0.8
    with pytest.raises(NotFittedError):
        classifier.summary()


def test_inputs_are_left_alone_and_the_result_pickles():
    X, y = make_intervals(300, 4, noise=0.1, random_state=0)
    X.flags.writeable = y.flags.writeable = False
    for estimator in (IntervalClassifier(), DecisionTreeClassifier()):
        before = dict(vars(estimator))
        selector = Selector(estimator).fit(X, y)
        assert vars(estimator) == before
        restored = pickle.loads(pickle.dumps(selector))
        assert (restored.summary(), restored.bound_) == (selector.summary(), selector.bound_)
        assert restored.cv_results_["params"] == selector.cv_results_["params"]


def test_inner_cv_takes_the_lowest_bound_under_shares_that_add_up_to_one():
    selector = Selector(TREE, gamma=0.4, inner_cv=4, random_state=0).fit(X, y)
    results = selector.cv_results_
    ranks, errors = results["inner_rank"], np.rint(80 * (1 - results["mean_test_score"]))
    assert (np.diff(results["inner_error"][np.argsort(ranks)]) > -1e-12).all()
    shares = 1 / (ranks * (ranks + 1))
    bounds = [
        theory.risk_bound(int(k), 80, log_delta=math.log(0.05 * share / shares.sum()))
        for k, share in zip(errors, shares, strict=True)
    ]
    assert selector.bound_.upper == pytest.approx(min(bounds))
    assert selector.best_index_ == np.argmin(bounds)


def test_inner_cv_survives_a_fold_that_cannot_be_fitted():
    selector = Selector(GradientBoostingClassifier(n_estimators=3), inner_cv=3, shuffle=False)
    with pytest.warns(FitFailedWarning, match="1 class"):
        selector.fit(X, np.arange(200) == 3)
    assert np.isfinite(selector.cv_results_["inner_error"]).all()


@pytest.mark.parametrize("estimator", [IntervalClassifier(), SparsePerceptron()])
def test_a_fractional_size_fails_alone(estimator):
    with pytest.warns(FitFailedWarning, match="1 of 3"):
        assert Selector(estimator, None, [1, 1.5, 2]).fit(X, y).best_index_ != 1


def test_validation_labels_must_be_of_the_same_kind():
    with pytest.raises(ValueError, match="Mix of label"):
        Selector(TREE).fit(X[:150], y[:150].astype(str), X_val=X[150:], y_val=y[150:])


def test_validation_labels_must_be_coded_alike():
    with pytest.raises(ValueError, match=r"\[1, 2\].*\[0, 1\]"):
        Selector(TREE).fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:] + 1)


def test_inner_ranks_ignore_the_holdout():
    selector = Selector(TREE, inner_cv=3, random_state=0)
    ranks = [
        selector.fit(X[:150], y[:150], X_val=X[150:], y_val=labels).cv_results_["inner_rank"]
        for labels in (y[150:], 1 - y[150:])
    ]
    assert_array_equal(*ranks)
