"""What the engine owes to every search: real models, repeatable fits, failures, memory."""

import copy
import gc
import pickle
import weakref

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import IntervalClassifier, PathSearchCV, PenalizedComplexitySelector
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


class Scripted(ClassifierMixin, BaseEstimator):
    """Scores `quality`, and counts how many of its kind are alive whenever one is fitted."""

    alive, most_alive = weakref.WeakSet(), 0

    def __init__(self, quality=0, error=None):
        self.quality, self.error = quality, error

    def fit(self, X, y):
        self.classes_, self.table_ = np.array([0, 1]), X
        gc.collect(0)
        Scripted.alive.add(self)
        Scripted.most_alive = max(Scripted.most_alive, len(Scripted.alive))
        if self.error is not None and self.quality > 1:
            raise SystemError("returned a result with an exception set") from self.error()
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)

    def score(self, X, y):
        return self.quality


@pytest.fixture
def census():
    Scripted.alive, Scripted.most_alive = weakref.WeakSet(), 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
@pytest.mark.parametrize("error", [None, ValueError])
@pytest.mark.parametrize("qualities", [range(20), range(20, 0, -1), [1] * 20])
def test_only_the_models_that_can_still_win_stay_alive(census, qualities, error):
    selector = Selector(Scripted(error=error), "quality", qualities).fit(X, y)
    assert selector.best_score_ == (1 if error else max(qualities))
    assert selector.n_fits_ == len(set(qualities))
    PathSearchCV(Scripted(error=error), {"quality": qualities}, cv=2).fit(X, y)
    assert Scripted.most_alive <= 4


def test_one_standard_error_makes_a_simpler_winner_again():
    selector = Selector(
        TREE, "max_depth", [9, 1, 5, 2, 3], rule="one_se", gamma=0.3, random_state=3
    )
    held = selector.fit(X, y).holdout_indices_
    assert selector.n_fits_ == 6
    assert selector.cv_results_["rank_test_score"][selector.best_index_] > 1
    assert selector.score(X[held], y[held]) == selector.best_score_


def test_a_fit_that_fails_leaves_the_old_one_whole():
    search = PathSearchCV(TREE, {"max_depth": [1, 2]}, holdout=0.3, random_state=0).fit(X, y)
    before = search.summary(), search.predict(X).tolist()
    with pytest.raises(IndexError):
        search.set_params(refit=lambda results: 7).fit(X[::2], y[::2])
    assert (search.summary(), search.predict(X).tolist()) == before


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


@pytest.mark.parametrize(
    "search",
    [
        Selector(Scripted(error=KeyboardInterrupt), "quality", [1, 2]),
        PathSearchCV(Scripted(error=KeyboardInterrupt), {"quality": [1, 2]}),
    ],
)
def test_an_interrupt_behind_another_error_ends_the_search(search):
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)


def test_the_largest_candidate_of_a_shared_fit_fails_alone():
    class Fragile(IntervalClassifier):
        def fit(self, X, y):
            if self.max_segments > 30:
                raise MemoryError("too many segments")
            return super().fit(X, y)

        def fit_path(self, X, y, values=None):
            clone(self).set_params(max_segments=values[-1]).fit(X, y)
            return IntervalClassifier().fit_path(X, y, values)

    with pytest.warns(FitFailedWarning, match="1 of 31 .*too many segments"):
        selector = Selector(Fragile(), None, range(1, 32), random_state=0).fit(X, y)
    whole = Selector(IntervalClassifier(), None, range(1, 31), random_state=0).fit(X, y)
    assert_array_equal(*(s.cv_results_["mean_test_score"][:30] for s in (selector, whole)))
    assert selector.n_fits_ < 8


@pytest.mark.parametrize("kind", [Selector, PenalizedComplexitySelector])
def test_a_huge_size_fails_alone(kind):
    with pytest.warns(FitFailedWarning, match="1 of 2"):
        selector = kind(TREE, "max_leaf_nodes", [2, 10**30]).fit(X, y)
    assert selector.cv_results_["rank_test_score"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "search",
    [
        Selector(TREE, cv=PredefinedSplit([-1] * 10 + [0] * 10)),
        PathSearchCV(TREE, {"max_depth": [1]}, cv=PredefinedSplit([-1] * 10 + [0] * 10)),
    ],
)
def test_a_predefined_split_of_another_length_is_named(search):
    with pytest.warns(UserWarning, match="20 entries, but X has 200"):
        search.fit(X, y)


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


@pytest.mark.parametrize("library", [pd, pl])
def test_a_refit_keeps_categories_that_the_two_parts_list_differently(library):
    def frame(letters):
        column = library.Series(np.resize([*letters], 100))
        column = column.astype("category") if library is pd else column.cast(pl.Enum([*letters]))
        return library.DataFrame(
            {"letter": column, "x": np.random.default_rng(len(letters)).random(100)}
        )

    selector = Selector(HistGradientBoostingClassifier(max_iter=2), refit=True)
    selector.fit(frame("abc"), y[:100], X_val=frame("ab"), y_val=y[100:])
    assert selector.best_estimator_.is_categorical_.tolist() == [True, False]


@pytest.mark.parametrize("routing", [False, True])
def test_a_refit_with_a_supplied_holdout_keeps_all_the_weights(routing):
    weights = np.random.default_rng(0).random(200) ** 3
    with config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        validation = {"X_val": X[150:], "y_val": y[150:], "sample_weight_val": weights[150:]}
        selector = Selector(model, "C", [1.0], refit=True)
        selector.fit(X[:150], y[:150], sample_weight=weights[:150], **validation)
    expected = LogisticRegression().fit(X, y, sample_weight=weights)
    assert_allclose(selector.best_estimator_.coef_, expected.coef_)


def test_numbers_in_an_object_array_are_targets():
    selector = Selector(KNeighborsRegressor(), random_state=0)
    assert (
        selector.fit(X, X[:, 0].astype(object)).best_score_ == selector.fit(X, X[:, 0]).best_score_
    )


@pytest.mark.parametrize(
    "search", [Selector(TREE), PenalizedComplexitySelector(TREE), PathSearchCV(TREE, {})]
)
@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        (pd.array([pd.NA, *(y[1:] == 1)], dtype="boolean"), {}, "y contains NaN or a missing"),
        (pd.Series([*y[1:].astype(str), pd.NA], dtype="string"), {}, "y contains .* row 199"),
        (y, {"sample_weight": np.ones(180)}, "180 entries, but X has 200"),
    ],
)
def test_bad_targets_and_weights_are_named(search, labels, params, message):
    with pytest.raises(ValueError, match=message):
        search.fit(X, labels, **params)


@pytest.mark.parametrize("kind", [Selector, PenalizedComplexitySelector])
def test_a_grid_in_place_of_a_name_is_explained(kind):
    with pytest.raises(ValueError, match="param_grid="):
        kind(LogisticRegression(), {"C": [1, 2]}).fit(X, y)
