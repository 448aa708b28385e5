import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcv_theory import IntervalClassifier, SparsePerceptron, theory, training_bound
from skcv_theory import PenalizedComplexitySelector as Selector
from skcv_theory.datasets import make_intervals
from skcv_theory.model_selection import penalized

X, y = make_intervals(400, 5, noise=0.1, random_state=0)


@parametrize_with_checks([Selector(IntervalClassifier()), Selector(DecisionTreeClassifier())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("criterion", "formula"),
    [
        ("grm", lambda e, d: e + d / 400 * (1 + math.sqrt(1 + e * 400 / d))),
        ("mdl", lambda e, d: entropy([e, 1 - e], base=2) + entropy([d, 400 - d], base=2)),
    ],
)
def test_criteria_match_separate_fits(criterion, formula):
    selector = Selector(IntervalClassifier(), None, range(1, 30), criterion=criterion).fit(X, y)
    expected = [formula(IntervalClassifier(d).fit(X, y).training_error_, d) for d in range(1, 30)]
    assert_allclose(-selector.cv_results_["mean_test_score"], expected)
    assert selector.best_params_ == {"max_segments": 5}
    assert (selector.bound_, selector.route_) == (None, "one_fit")
    assert criterion in pickle.loads(pickle.dumps(selector)).bound_note_


@pytest.mark.parametrize(
    ("estimator", "param", "values"),
    [
        (IntervalClassifier(), "max_segments", [1, 2, 9, None]),
        (SparsePerceptron(), "max_nonzero", [1, 2, 3]),
        (DecisionTreeClassifier(random_state=0), "max_leaf_nodes", [2, 4, 8]),
        (DecisionTreeClassifier(random_state=0), "ccp_alpha", [0.00013, 0.0113, 0.13]),
        (make_pipeline(SelectKBest(), LogisticRegression()), "selectkbest__k", [1, 2, 5]),
    ],
)
def test_candidates_share_delta(estimator, param, values):
    X, y = make_classification(400, n_features=5, random_state=0)
    selector = Selector(estimator, param, values).fit(X, y)
    models = [clone(estimator).set_params(**{param: value}).fit(X, y) for value in values]
    bounds = [training_bound(model, X, y, delta=0.05 / len(values)).upper for model in models]
    assert_allclose(-selector.cv_results_["mean_test_score"], bounds)
    assert selector.bound_.upper == min(bounds) == -selector.best_score_


def test_a_default_range_shares_delta_by_size():
    selector = Selector(IntervalClassifier()).fit(X, y)
    assert selector.best_params_ == {"max_segments": 5}
    assert (
        selector.bound_.upper
        == training_bound(selector.best_estimator_, X, y, delta=0.05 / 30).upper
    )


def test_skipping_hopeless_candidates_keeps_the_winner(monkeypatch):
    X, y = make_intervals(1000, 12, noise=0.15, random_state=1)
    every = Selector(IntervalClassifier()).fit(X, y)
    monkeypatch.setattr(penalized, "MOST_BOUNDS_LISTED", 10)
    some = Selector(IntervalClassifier()).fit(X, y)
    assert np.isnan(some.cv_results_["mean_test_score"]).any()
    assert some.bound_ == every.bound_


def test_grm_uses_the_vc_dimension_of_other_families():
    X, y = make_classification(400, n_features=5, random_state=0)
    selector = Selector(LogisticRegression(), "C", [1.0], criterion="grm").fit(X, y)
    error = 1 - selector.score(X, y)
    assert -selector.best_score_ == pytest.approx(
        error + 6 / 400 * (1 + (1 + error * 400 / 6) ** 0.5)
    )


@pytest.mark.parametrize(
    ("estimator", "criterion", "message"),
    [
        (RandomForestClassifier(), "bound", "RandomForestClassifier"),
        (DecisionTreeClassifier(), "mdl", "code length"),
        (IntervalClassifier(), "grm", "two classes"),
        (IntervalClassifier(), "aic", "criterion"),
    ],
)
def test_refusals(estimator, criterion, message):
    with pytest.raises(ValueError, match=message):
        Selector(estimator, criterion=criterion).fit(*load_iris(return_X_y=True))


def test_a_default_range_that_the_rows_chose_needs_a_declared_share():
    """Equal shares would be false here: the range, and so each class, depends on the rows."""

    class Fractions(IntervalClassifier):
        def model_class(self):
            return theory.Steps(3)

        def fit_path(self, X, y, values=None):
            path = super().fit_path(X, y, [1, 2, 3])
            path.values = [0.5, 1.5, 2.5]
            return path

    with pytest.raises(ValueError, match="param_range in advance"):
        Selector(Fractions()).fit(X, y)
