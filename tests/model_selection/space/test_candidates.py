"""The candidates of a search, and their seeds."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PenalizedComplexitySelector

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, random_state=0)
TREE, FOREST = DecisionTreeClassifier(random_state=0), RandomForestClassifier(8, random_state=0)
CATEGORIES = np.random.default_rng(0).integers(30, size=(200, 2))
FORESTS = [RandomForestClassifier(3), ExtraTreesClassifier(3)]


@pytest.mark.parametrize(
    ("estimator", "param", "values", "table"),
    [
        (make_pipeline(TargetEncoder(), TREE), None, None, CATEGORIES),
        (make_pipeline(TargetEncoder(), TREE), "targetencoder__cv", [2, 3], CATEGORIES),
        (CalibratedClassifierCV(TREE, cv=KFold(2, shuffle=True)), "ensemble", [True], X),
        (CalibratedClassifierCV(TREE), "cv", [KFold(2), KFold(3, shuffle=True)], X),
        (Pipeline([("model", TREE)]), "model", FORESTS, X),
    ],
)
def test_one_seed_fixes_everything(estimator, param, values, table):
    before = joblib.hash((estimator, values))
    first, second = (
        Selector(estimator, param, values, scoring="neg_brier_score", random_state=0).fit(table, y)
        for _ in range(2)
    )
    assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (first, second)))
    assert_array_equal(first.predict_proba(table), second.predict_proba(table))
    assert joblib.hash((estimator, values)) == before


def test_a_shuffling_cv_is_seeded_too():
    selector = Selector(TREE, cv=KFold(3, shuffle=True), refit=True, random_state=0)
    assert_array_equal(*(selector.fit(X, y).cv_results_["split0_test_score"] for _ in range(2)))


@pytest.mark.filterwarnings("ignore:`TargetEncoder.shuffle`")
def test_no_seed_is_added_where_it_would_be_rejected():
    pipeline = make_pipeline(TargetEncoder(shuffle=False, random_state=None), TREE)
    fitted = Selector(pipeline, random_state=0).fit(CATEGORIES, y).best_estimator_
    assert fitted[0].random_state is None


@pytest.mark.parametrize("kind", [Selector, PenalizedComplexitySelector])
def test_a_grid_in_place_of_a_name_is_explained(kind):
    with pytest.raises(ValueError, match="param_grid="):
        kind(LogisticRegression(), {"C": [1, 2]}).fit(X, y)
