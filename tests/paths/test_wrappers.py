import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector
from tests.comparison import assert_matches_grid_search

X, y = make_classification(200, n_redundant=0, random_state=0)


@pytest.mark.parametrize(
    ("param", "values", "route"),
    [
        ("rest__tree__max_leaf_nodes", range(2, 22), "one_fit"),
        ("rest__tree__max_depth", range(1, 21), "separate_fits"),
        ("rest__pca__n_components", [1, 3, 9], "separate_fits"),
        ("rest__pca", [PCA(2), "passthrough"], "separate_fits"),
    ],
)
def test_earlier_steps_are_fitted_once_on_training_rows(param, values, route):
    fitted_on = []

    class Costly(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            fitted_on.append(X)
            return self

        def transform(self, X):
            return 2 * X

    rest = Pipeline([("pca", PCA()), ("tree", DecisionTreeClassifier(random_state=0))])
    pipeline = Pipeline([("costly", Costly()), ("nothing", "passthrough"), ("rest", rest)])
    selector = HoldoutComplexitySelector(pipeline, param, values, random_state=0).fit(X, y)
    assert len(fitted_on) == 1
    assert (fitted_on[0] == X[selector.train_indices_]).all()
    assert not hasattr(rest["pca"], "components_")
    held = selector.holdout_indices_
    assert selector.score(X[held], y[held]) == selector.best_score_
    assert list(selector.best_estimator_.named_steps) == ["costly", "nothing", "rest"]
    assert_matches_grid_search(selector, X, y, route=route)


@pytest.mark.parametrize(
    ("param", "values"), [("model__C", [0.01, 1]), ("pca__n_components", [1, 5])]
)
def test_routed_metadata_reaches_each_step_under_its_alias(param, values):
    rng = np.random.default_rng(0)
    params = {name: rng.random(len(y)) ** 4 for name in ("for_scaler", "for_fit", "for_score")}
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight="for_scaler")
        model = LogisticRegression().set_fit_request(sample_weight="for_fit")
        scoring = get_scorer("neg_log_loss").set_score_request(sample_weight="for_score")
        pipeline = Pipeline([("scaler", scaler), ("pca", PCA()), ("model", model)])
        selector = HoldoutComplexitySelector(pipeline, param, values, scoring=scoring, gamma=0.4)
        assert_matches_grid_search(selector, X, y, route="separate_fits", **params)


def test_metadata_that_the_pipeline_transforms_keeps_it_whole():
    class WantsScaledProbe(LogisticRegression):
        def fit(self, X, y, probe):
            assert abs(probe.mean()) < 1
            return super().fit(X, y)

    with config_context(enable_metadata_routing=True):
        steps = [
            ("scaler", StandardScaler()),
            ("model", WantsScaledProbe().set_fit_request(probe=True)),
        ]
        pipeline = Pipeline(steps, transform_input=["probe"])
        selector = HoldoutComplexitySelector(pipeline, "model__tol", [0.1, 1e-4], random_state=0)
        assert_matches_grid_search(selector, X + 50, y, route="separate_fits", probe=X[:9] + 50)


def test_prefixed_parameters_reach_an_earlier_step():
    pipeline = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression())])
    selector = HoldoutComplexitySelector(pipeline, "model__C", [0.001, 1], scoring="neg_log_loss")
    weights = np.random.default_rng(0).random(len(y)) ** 4
    assert_matches_grid_search(selector, X, y, route="separate_fits", scaler__sample_weight=weights)
