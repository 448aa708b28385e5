"""What a scorer is given, and what becomes of its answer."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import IntervalClassifier
from skcv_theory.datasets import make_intervals
from tests.comparison import assert_matches_grid_search

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, random_state=0)
TREE, FOREST = DecisionTreeClassifier(random_state=0), RandomForestClassifier(8, random_state=0)


@pytest.mark.parametrize("estimator", [TREE, make_pipeline("passthrough", FOREST)])
@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: check_is_fitted(model) or model.score(X, y),
        lambda model, X, y: copy.deepcopy(model).score(X, y),
        lambda model, X, y: pickle.loads(pickle.dumps(model)).score(X, y),
        lambda model, X, y: model.score(X, y) + (type(model) in (Pipeline, type(TREE))),
        lambda model, X, y: len(model[-1]) if type(model) is Pipeline else model.get_n_leaves(),
    ],
)
def test_a_plain_callable_gets_a_real_model(estimator, scoring):
    assert_matches_grid_search(Selector(estimator, None, [2, 3, 5], scoring=scoring), X, y)


def test_a_default_range_is_thinned_for_a_plain_callable():
    X, y = make_intervals(3000, 5, noise=0.2, random_state=0)
    selector = Selector(IntervalClassifier(), random_state=0)
    assert selector.fit(X, y).bound_.n_candidates > 300
    selector.set_params(scoring=lambda model, X, y: model.score(X, y))
    assert_matches_grid_search(selector, X, y)
    assert 30 < selector.bound_.n_candidates == len(selector.cv_results_["params"]) <= 50
    assert selector.best_params_ == {"max_segments": 5}


def test_models_that_are_neither_classifiers_nor_regressors():
    selector = Selector(PCA(), "n_components", [1, 2]).fit(X, y)
    assert selector.transform(X).shape == (200, selector.best_params_["n_components"])
    assert "makes none" in selector.summary()
    outliers = Selector(
        IsolationForest(n_estimators=3), "max_samples", [10, 20], scoring="accuracy"
    )
    assert 0 < outliers.fit(X, 2 * y - 1).standard_error_ < 0.3


@pytest.mark.parametrize(
    "options",
    [{"scoring": "neg_log_loss", "cv": KFold(3), "refit": True}, {"scoring": "roc_auc_ovr"}],
)
def test_a_class_that_one_side_lacks_is_named(options):
    selector = Selector(LogisticRegression(), "C", [1, 2], gamma=0.1, random_state=1, **options)
    with pytest.raises(ValueError, match=r"Class 2 is on only one side.*stratify"):
        selector.fit(X, np.r_[y[:-2], 2, 2])


def test_a_nan_score_is_reported():
    def scoring(model, X, y):
        return np.nan if model.max_depth == 2 else 1.0

    with pytest.warns(UserWarning, match="NaN for 1 of 3 .*'max_depth': 2"):
        Selector(TREE, "max_depth", [1, 2, 3], scoring=scoring).fit(X, y)


@pytest.mark.parametrize(
    "scoring",
    [make_scorer(lambda y, p: np.mean(y == p)), lambda model, X, y: model.score(X, y)],
)
def test_a_scorer_without_weights_runs_and_warns(scoring):
    selector = Selector(TREE, scoring=scoring, random_state=0)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        selector.fit(X, y, sample_weight=1 + y)
    held = selector.holdout_indices_
    assert selector.best_score_ == np.mean(selector.predict(X[held]) == y[held])
    assert "weighted" not in selector.summary()


@pytest.mark.parametrize("estimator", [FOREST, make_pipeline("passthrough", LogisticRegression())])
def test_log_loss_is_scored_against_the_models_classes(estimator):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.repeat([0, 1, 2], [145, 145, 10])
    param = None if estimator is FOREST else "logisticregression__C"
    n_lacking = 0
    for seed in range(6):
        selector = Selector(estimator, param, [1, 3], scoring="neg_log_loss", random_state=seed)
        held = selector.fit(X, y).holdout_indices_
        expected = -log_loss(y[held], selector.predict_proba(X[held]), labels=[0, 1, 2])
        assert selector.best_score_ == pytest.approx(expected)
        assert selector.score(X[held], y[held]) == pytest.approx(expected)
        n_lacking += 2 not in y[held]
    assert n_lacking


def test_numbers_in_an_object_array_are_targets():
    selector = Selector(KNeighborsRegressor(), random_state=0)
    assert (
        selector.fit(X, X[:, 0].astype(object)).best_score_ == selector.fit(X, X[:, 0]).best_score_
    )
