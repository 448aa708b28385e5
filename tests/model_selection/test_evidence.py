"""What the searches may state under their default settings, and what their pickles keep."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifierCV
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    CertifiedThresholdClassifier,
    ExchangeableBound,
    IntervalClassifier,
    PathSearchCV,
    PenalizedComplexitySelector,
    RandomizedPathSearchCV,
    WholeSample,
    certify,
    estimate_interval,
    risk_table,
)
from skcv_theory import HoldoutComplexitySelector as Selector
from tests.released.facts import loads, read_pickles

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(300, n_features=5, random_state=0)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": [2, 4, None]}
SEARCHES = [
    Selector(TREE, random_state=0),
    PathSearchCV(TREE, GRID, holdout=0.3, cv=2, random_state=0),
    RandomizedPathSearchCV(TREE, GRID, n_iter=2, holdout=0.3, cv=2, random_state=0),
    PenalizedComplexitySelector(IntervalClassifier()),
]


def assert_withheld(search, way_out):
    assert search.bound_ is None
    with pytest.raises(ValueError, match=way_out):
        search.certify()
    assert way_out in search.bound_note_
    assert way_out in search.summary()
    assert "confidence" not in search.summary()


def test_with_a_holdout_plain_folds_keep_groups_whole():
    rows, labels = np.tile(np.arange(300), 3), np.random.default_rng(0).integers(2, size=300)
    search = PathSearchCV(TREE, {}, holdout=0.2, random_state=0)
    assert search.fit(X[rows], labels[rows], groups=rows).best_score_ < 0.6
    assert "each group counts alike" in search.summary()


@pytest.mark.parametrize("search", [*SEARCHES, Selector(TREE, stratify=True, random_state=0)])
def test_groups_that_are_all_distinct_change_nothing(search):
    plain = clone(search).fit(X, y).summary()
    assert clone(search).fit(X, y, groups=[f"p{row}" for row in range(300)]).summary() == plain


@pytest.mark.parametrize("validation", [{}, {"X_val": X[200:], "y_val": y[200:]}])
def test_rows_in_order_get_no_bound_and_an_estimate_only_from_blocks(validation):
    selector = Selector(TREE, shuffle=False).fit(X[:200], y[:200], **validation)
    assert_withheld(selector, "block_length")
    with pytest.raises(ValueError, match="block_length"):
        selector.estimate_interval()
    assert selector.estimate_interval(block_length=5).observed == selector.best_score_


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("data", [load_iris(return_X_y=True), (X, np.arange(300) > 200), (X, y)])
def test_nothing_advises_shuffling_rows_that_may_be_in_time_order(data, recwarn):
    selector = Selector(TREE, gamma=0.4, shuffle=False).fit(*data)
    with pytest.raises(ValueError, match="estimate_interval") as refusal:
        selector.certify()
    for text in (selector.summary(), refusal.value, *(warning.message for warning in recwarn)):
        assert "shuffle=True" not in str(text)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(2), list(TimeSeriesSplit(2).split(X[:90]))])
def test_splits_that_a_grid_gives_to_the_model_count_too(cv):
    search = PathSearchCV(RidgeClassifierCV(), {"cv": [cv]}, cv=2, holdout=0.3, random_state=0)
    assert_withheld(search.fit(X, y), "block_length")


def test_rows_in_order_get_no_bound_from_a_selector_that_an_earlier_release_stored():
    selector = loads(read_pickles("0.2.0/pickles.xz")["holdout, time order", "unused"])
    assert_withheld(selector, "block_length")


@pytest.mark.parametrize(
    ("n_rows", "n_held"), [(10, 3), (300, 90), (1667, 500), (2999, 500), (4321, 500), (6000, 600)]
)
def test_the_default_holdout(n_rows, n_held):
    X = np.arange(float(n_rows))[:, None]
    selector = Selector(Ridge(), "alpha", [1]).fit(X, X[:, 0])
    assert len(selector.holdout_indices_) == n_held
    assert selector.gamma_ == pytest.approx(n_held / n_rows)


@pytest.mark.parametrize(
    "search", [Selector(Ridge()), PathSearchCV(Ridge(), {"alpha": [1, 9]}, holdout=0.3)]
)
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_holds_no_targets_unless_asked_to(search, protocol):
    X, y = make_regression(200, 3, noise=5, random_state=0)
    search = clone(search).set_params(random_state=0).fit(X, y)
    held = search.holdout_indices_
    secrets = np.r_[y[held], search.predict(X[held])]
    assert not any(value.tobytes() in pickle.dumps(search) for value in secrets)
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(search, protocol))))
    assert (loaded.summary(), loaded.certify()) == (search.summary(), search.certify())
    for statement in (loaded.estimate_interval, lambda: loaded.certify(side="both")):
        with pytest.raises(ValueError, match="keep_predictions=True"):
            statement()
    expected = search.estimate_interval("r2")
    kept = pickle.loads(pickle.dumps(clone(search).set_params(keep_predictions=True).fit(X, y)))
    for whole in (copy.copy(search), copy.deepcopy(search), kept):
        assert whole.estimate_interval("r2") == expected


@pytest.mark.parametrize("search", SEARCHES[:3])
def test_a_search_certifies_by_subgroup_and_at_another_delta(search):
    search, by = clone(search).fit(X, y), np.array(["a", "b", "c"])[np.arange(300) % 3]
    held = search.holdout_indices_
    expected = certify(search, X[held], y[held], by=by[held], delta=0.2)
    found = search.certify(by=by, delta=0.2)
    assert [each.lower for each in found.values()] == [each.lower for each in expected.values()]
    assert set(search.estimate_interval(by=by, n_resamples=50)) == {"a", "b", "c"}
    with pytest.raises(ValueError, match="300"):
        search.certify(by=by[held])


def test_exchangeable_bound_as_a_scorer_needs_the_whole_sample():
    scoring = ExchangeableBound(n_splits=59)
    for search in (PathSearchCV(TREE, GRID, scoring=scoring), Selector(TREE, scoring=scoring)):
        with pytest.raises(ValueError, match=r"WholeSample.*holdout="):
            search.fit(X, y)
    search = PathSearchCV(TREE, {"max_depth": [1]}, scoring=scoring, cv=WholeSample())
    assert search.fit(X, y).best_score_ < 0


def test_statements_are_about_the_class_that_the_model_was_told_is_positive():
    labels, recall = np.array(["bad", "good"])[y], make_scorer(recall_score, pos_label="bad")
    fixed = FixedThresholdClassifier(TREE, pos_label="bad")
    certified = CertifiedThresholdClassifier(TREE, target=0.5, pos_label="bad", random_state=0)
    searches = [PathSearchCV(fixed, {}, holdout=0.3), PathSearchCV(TREE, {}, scoring=recall)]
    for model in (make_pipeline("passthrough", fixed), certified, *searches):
        frozen = FrozenEstimator(model.fit(X[:200], labels[:200]))
        for statement in (certify, estimate_interval):
            assert statement(frozen, X[200:], labels[200:], "recall").pos_label == "bad"
        assert certify(model, X[200:], labels[200:], "recall", pos_label="good").pos_label == "good"
    assert searches[0].certify("recall").pos_label == "bad"


def test_a_risk_table_refuses_two_spellings_of_a_label():
    with pytest.raises(ValueError, match="one way"):
        risk_table(["Yes", "yes ", "No"], [0.9, 0.9, 0.1], pos_label="Yes")


@pytest.mark.parametrize("search", SEARCHES[:3])
@pytest.mark.parametrize("arguments", [{"by": "a column"}, {"versus": TREE}, {"groups": y}])
def test_what_needs_the_table_points_to_the_function_that_takes_it(search, arguments):
    search = clone(search).fit(X, y)
    for statement in (search.certify, search.estimate_interval):
        with pytest.raises(ValueError, match=r"certify\(search, X, y, \.\.\.\)"):
            statement(**arguments)
    with pytest.raises(TypeError, match="'detla'"):
        search.certify(detla=0.1)
