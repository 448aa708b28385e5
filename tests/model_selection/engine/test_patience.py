"""Early stopping."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV
from tests.model_selection.test_guarantees import Guesser, coin_flips

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)
BOOSTER = GradientBoostingClassifier(n_estimators=30, learning_rate=0.6, random_state=0)


def stopped_by_hand(scores, patience):
    for size in range(1, len(scores) + 1):
        is_rising = scores[size - 1] > scores[max(size - 1 - min(patience, 5), 0)]
        if size - (np.argmax(scores[:size]) + 1) >= patience and not is_rising:
            break
    return np.r_[scores[:size], np.full(len(scores) - size, scores[size - 1])], size


@pytest.mark.parametrize("share", ["auto", "none"])
@pytest.mark.parametrize("has_threshold", [False, True])
def test_each_split_stops_on_its_own_rows_and_keeps_its_last_score(share, has_threshold):
    model, name, scoring, others = BOOSTER, "n_estimators", "neg_log_loss", {"max_depth": [1, 3]}
    if has_threshold:
        model = FixedThresholdClassifier(make_pipeline(StandardScaler(), BOOSTER))
        name = "estimator__gradientboostingclassifier__n_estimators"
        scoring, others = "accuracy", {"threshold": [0.45, 0.6]}
    options = {"scoring": scoring, "cv": 2, "return_train_score": True}
    search = PathSearchCV(model, others | {name: [5, 15]}, patience=2, share=share, **options)
    found = search.fit(X, y).cv_results_
    ((other, values),) = others.items()
    for value in values:
        grid = {other: [value], name: range(1, 16)}
        whole = PathSearchCV(model, grid, refit=False, **options).fit(X, y).cv_results_
        by_hand = [stopped_by_hand(whole[f"split{k}_test_score"], 2) for k in range(2)]
        listed, own = max(size for _, size in by_hand), found[f"param_{other}"] == value
        assert found[f"param_{name}"][own].tolist() == list(range(1, listed + 1))
        assert listed < 15
        for k, (scores, size) in enumerate(by_hand):
            assert_allclose(found[f"split{k}_test_score"][own], scores[:listed])
            train = whole[f"split{k}_train_score"][np.arange(listed).clip(max=size - 1)]
            assert_allclose(found[f"split{k}_train_score"][own], train)
    assert search.best_estimator_.get_params()[name] == search.best_params_[name]
    assert share == "none" or search.n_fits_ == (2 if has_threshold else 4) + 1
    assert "patience=2 stopped" in search.summary()


@pytest.mark.parametrize(
    "options", [{"inner_cv": 2, "scoring": "neg_log_loss"}, {"simpler": "larger"}]
)
def test_a_round_that_the_holdout_did_not_reach_never_wins(options):
    # Its stand-in is picked by the holdout, and must not get that round's share of delta.
    booster = LGBMClassifier(n_estimators=30, min_child_samples=5, verbose=-1, n_jobs=1)
    for seed in range(4):
        selector = Selector(booster, patience=2, random_state=seed, **options).fit(X, y)
        assert selector.cv_results_["params"][selector.best_index_] == selector.best_params_
        assert selector.best_estimator_.n_estimators == selector.best_params_["n_estimators"]


def test_under_patience_rounds_that_are_not_nested_keep_their_shares():
    booster = LGBMClassifier(boosting_type="dart", n_estimators=300, verbose=-1, n_jobs=1)
    assert Selector(booster, patience=1, random_state=0).fit(X, y).bound_.n_candidates == 300


def test_patience_does_not_run_while_the_predictions_are_constant():
    X, y = make_classification(2000, weights=[0.95], flip_y=0, class_sep=1.5, random_state=0)
    booster = LGBMClassifier(n_estimators=150, learning_rate=0.01, num_leaves=4, verbose=-1)
    for search in (
        Selector(booster, patience=10, scoring="f1", random_state=0),
        PathSearchCV(booster, {}, patience=10, scoring="f1", cv=2),
    ):
        assert search.fit(X, y).best_params_["n_estimators"] > 20
        assert search.best_score_ > 0.3


def test_candidates_that_fail_on_the_holdout_keep_their_shares():
    pipeline = Pipeline([("m", BOOSTER)])
    grids = [{"m": [BOOSTER]}, {"m": [Guesser()], "m__size": [1, 2, 3]}]
    X, y = coin_flips(np.random.default_rng(0), 100, 30)
    spoilt = X[50:].astype(float)
    spoilt[0, -1] = np.inf
    selector = Selector(pipeline, param_grid=grids, patience=3, random_state=0)
    with pytest.warns(UserWarning, match="failed"):
        selector.fit(X[:50], y[:50], X_val=spoilt, y_val=y[50:])
    assert selector.bound_.n_candidates == 30 + 3


@pytest.mark.parametrize("weighting", [{"is_unbalance": True}, {"scale_pos_weight": 19}])
@pytest.mark.parametrize("patience", [3, 20])
def test_a_loss_that_rises_before_it_falls_is_followed_down(weighting, patience):
    shape = {"n_informative": 6, "weights": [0.95], "class_sep": 0.7}
    X, y = make_classification(8000, n_features=8, random_state=0, **shape)
    booster = LGBMClassifier(n_estimators=200, num_leaves=12, n_jobs=1, verbose=-1, **weighting)
    selector = Selector(booster, scoring="neg_log_loss", gamma=0.3, random_state=0)
    losses = -selector.fit(X, y).cv_results_["mean_test_score"]
    assert losses[:3].min() < losses[3:30].min()  # the hump outlasts the patience
    assert -selector.set_params(patience=patience).fit(X, y).best_score_ < 0.9 * losses[:3].min()
