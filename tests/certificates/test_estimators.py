"""What is asked of an estimator, and how it is named."""

import math
import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, certify, estimate_interval, holdout_bound
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.wording import model_name
from tests.given import Says, Scores, from_confusion

X, Y = from_confusion([[135, 15], [5, 45]])


class Plain:
    def predict(self, X):
        return X[:, 0]


class Untagged(Plain, BaseEstimator):
    pass


def booster():
    xgboost = pytest.importorskip("xgboost")
    return xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 1)


@pytest.mark.parametrize("make", [certify, estimate_interval, holdout_bound])
@pytest.mark.parametrize(
    "model", [Plain, Untagged, booster, lambda: make_pipeline(Plain()), lambda: Says]
)
def test_a_model_without_tags_is_told_what_it_needs(make, model):
    with pytest.raises(ValueError, match=r"certify_predictions.*ClassifierMixin"):
        make(model(), X, Y)


def test_collected_predictions_are_plain_data_and_keep_a_refusal():
    arrays = vars(HoldoutPredictions.collect(Scores(), X, Y, delta_share=DeltaShare(3, -np.log(3))))
    assert b"skcv_theory" not in pickle.dumps(arrays)
    found = certify_holdout(HoldoutPredictions(**arrays), "roc_auc")
    assert found == certify(Scores(), X, Y, "roc_auc", n_candidates=3)
    with pytest.raises(ValueError, match="tags"):
        certify_holdout(HoldoutPredictions.collect(Untagged(), X, Y))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda shape: SVC(decision_function_shape=shape),
        lambda shape: make_pipeline(StandardScaler(), SVC(decision_function_shape=shape)),
        lambda shape: GridSearchCV(make_pipeline(SVC()), {"svc__decision_function_shape": [shape]}),
    ],
)
def test_scores_of_pairs_are_not_taken_for_scores_of_classes(wrap):
    X, y = load_iris(return_X_y=True)
    assert certify(wrap("ovr").fit(X, y), X, y, "roc_auc", pos_label=2).observed > 0.95
    model = FrozenEstimator(wrap("ovo").fit(X, y))
    assert certify(model, X, y).observed > 0.9
    for make in (certify, estimate_interval):
        with pytest.raises(ValueError, match="'ovo'"):
            make(model, X, y, "roc_auc", pos_label=2)
    two = wrap("ovo").fit(X[50:], y[50:])
    assert certify(two, X[50:], y[50:], "roc_auc", pos_label=2).observed > 0.95


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (certify, {"class_mix": "observed"}),
        (certify, {"by": np.arange(200) % 2}),
        (estimate_interval, {"block_length": 5, "n_resamples": 50}),
    ],
)
def test_groups_that_are_all_distinct_change_nothing(make, options):
    with_groups = make(Scores(), X, Y, "roc_auc", groups=np.arange(200).astype(str), **options)
    assert with_groups == make(Scores(), X, Y, "roc_auc", **options)


def test_a_selector_keeps_its_share_of_delta_on_the_rows_that_chose():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3, 200, 2))
    y = X[..., 0] > rng.normal(size=(3, 200))
    first, second = (
        HoldoutComplexitySelector(
            DecisionTreeClassifier(random_state=0), "max_depth", range(1, n + 1)
        ).fit(X[0], y[0], X_val=X[1], y_val=y[1])
        for n in (7, 3)
    )
    rows, winners = (X[1], y[1]), (first.best_estimator_, second.best_estimator_)
    assert certify(first, *rows).lower == first.certify().lower
    assert certify(first, *rows).model.startswith("DecisionTreeClassifier(max_depth=")
    assert holdout_bound(first, *rows).upper == first.bound_.upper
    assert estimate_interval(first, *rows, n_resamples=50).n_candidates == 7
    pair = certify(first, *rows, versus=second, n_candidates=2)
    by_hand = certify(winners[0], *rows, versus=winners[1], n_candidates=42)
    assert pair.n_candidates == 42
    assert math.isclose(pair.lower, by_hand.lower)
    assert certify(winners[0], *rows, versus=second).n_candidates == 3
    assert certify(first, X[2], y[2]).n_candidates == 1
    with pytest.raises(ValueError, match="overlaps"):
        certify(winners[0], X[0], y[0], versus=second)


def test_a_name_has_the_settings_that_identify_the_model():
    model = LogisticRegression(C=np.float64(0.1 + 0.2), random_state=0)
    assert certify(model.fit(X, Y), X, Y).model == "LogisticRegression(C=0.3)"
    search = GridSearchCV(make_pipeline(model), {"logisticregression__C": [1 / 3]}, cv=2).fit(X, Y)
    expected = "a Pipeline ending in LogisticRegression(C=0.333333)"
    assert model_name(search) == model_name(make_pipeline(FrozenEstimator(search))) == expected
    assert model_name(BaggingClassifier(SVC(C=2))) == "BaggingClassifier(estimator=SVC(C=2))"
    xgboost = pytest.importorskip("xgboost")
    assert model_name(xgboost.XGBClassifier(max_depth=3)) == "XGBClassifier(max_depth=3)"
