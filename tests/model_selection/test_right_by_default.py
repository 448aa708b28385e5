"""Ordinary calls that could print a false guarantee, or leak rows."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    RepeatedStratifiedKFold,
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
GROUPS = np.arange(300) // 3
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


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_folds_that_divide_a_group_give_no_estimate():
    search = PathSearchCV(TREE, GRID, keep_predictions=True).fit(X, y, groups=np.arange(300) % 50)
    with pytest.raises(ValueError, match="GroupKFold"):
        search.estimate_interval()


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("is_numbered", [False, True])
def test_repeated_rows_get_no_guarantee_unless_they_are_declared_independent(search, is_numbered):
    rows = np.arange(100).repeat(3)
    table, search = np.c_[X[rows], np.arange(300) * is_numbered], clone(search)
    assert_withheld(search.fit(table, y[rows]), "groups=")
    with pytest.raises(ValueError, match="groups="):
        search.estimate_interval()
    assert search.fit(table, y[rows], groups=np.arange(300)).bound_ is not None
    assert search.fit(table, y[rows], groups=rows).bound_ is None


@pytest.mark.parametrize("search", [*SEARCHES, Selector(TREE, stratify=True, random_state=0)])
def test_groups_that_are_all_distinct_change_nothing(search):
    plain = clone(search).fit(X, y).summary()
    assert clone(search).fit(X, y, groups=[f"p{row}" for row in range(300)]).summary() == plain


def test_with_a_supplied_holdout_copies_are_looked_for_too():
    rows = np.random.default_rng(0).permutation(np.arange(100).repeat(3))
    validation, selector = {"X_val": X[rows[240:]], "y_val": y[rows[240:]]}, Selector(TREE)
    assert selector.fit(X[rows[:240]], y[rows[:240]], **validation).bound_ is None
    validation = {"X_val": X[200:], "y_val": y[200:]}
    assert selector.fit(X[:200], y[:200], groups=range(200), **validation).bound_ is not None


@pytest.mark.parametrize("validation", [{}, {"X_val": X[200:], "y_val": y[200:]}])
def test_rows_in_order_get_no_bound_and_an_estimate_only_from_blocks(validation):
    selector = Selector(TREE, shuffle=False).fit(X[:200], y[:200], **validation)
    assert_withheld(selector, "block_length")
    with pytest.raises(ValueError, match="block_length"):
        selector.estimate_interval()
    assert selector.estimate_interval(block_length=5).observed == selector.best_score_


@pytest.mark.parametrize("validation", [{}, {"X_val": X[200:], "y_val": y[200:]}])
def test_an_estimator_that_splits_in_time_order_gets_no_bound(validation):
    selector = Selector(GridSearchCV(TREE, GRID, cv=TimeSeriesSplit(2)), "refit", [True])
    assert_withheld(selector.fit(X[:200], y[:200], **validation), "time order")


def test_rows_in_order_get_no_bound_from_a_selector_that_an_earlier_release_stored():
    selector = loads(read_pickles("0.2.0/pickles.xz")["holdout, time order", "unused"])
    assert_withheld(selector, "block_length")


def test_a_frozen_search_is_charged_for_the_rows_that_it_has_seen():
    first = Selector(TREE).fit(X[:100], y[:100], X_val=X[100:200], y_val=y[100:200])
    model = FixedThresholdClassifier(FrozenEstimator(first))
    second = Selector(model, "threshold", [0.3, 0.6], gamma=0.6, random_state=0)
    assert_withheld(second.fit(X[:100], y[:100]), "overlaps")
    assert second.fit(X[100:200], y[100:200]).bound_.n_candidates == 2 * first.bound_.n_candidates
    assert second.fit(X[200:], y[200:]).bound_.n_candidates == 2


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), list(TimeSeriesSplit(3).split(X))])
def test_folds_in_order_give_an_estimate_only_from_blocks(cv):
    search = PathSearchCV(TREE, GRID, cv=cv, keep_predictions=True).fit(X, y)
    with pytest.raises(ValueError, match="block_length"):
        search.estimate_interval()
    assert "estimate_interval(block_length" in search.summary()
    assert search.estimate_interval(block_length=15, n_resamples=50).n_units == 15


@pytest.mark.parametrize(
    "cv",
    [
        list(GroupKFold(2).split(X, y, GROUPS)),
        list(TimeSeriesSplit(2).split(X)),
        PredefinedSplit(GROUPS % 2),
    ],
)
def test_splits_of_an_unknown_kind_need_groups(cv):
    search = PathSearchCV(TREE, GRID, cv=cv, holdout=0.2)
    assert_withheld(search.fit(X, y), "groups=")
    assert search.fit(X, y, groups=GROUPS).certify().units == "groups"
    assert search.fit(X, y, groups=range(300)).bound_ is not None
    with pytest.raises(ValueError, match="no estimate"):
        search.set_params(holdout=None, keep_predictions=True).fit(X, y).estimate_interval()
    known = RepeatedStratifiedKFold(n_splits=2, n_repeats=1)
    assert search.set_params(holdout=0.2, cv=known).fit(X, y).bound_ is not None


def test_certifying_a_search_on_rows_that_it_has_seen():
    selector = Selector(TREE, random_state=0).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    for each in (selector, pickle.loads(pickle.dumps(selector))):
        assert certify(each, X[200:], y[200:]).lower == selector.certify().lower
    for search in (PathSearchCV(TREE, GRID), Selector(TREE, refit=True), *SEARCHES):
        with pytest.raises(ValueError, match="rows"):
            certify(clone(search).fit(X, y), X[:150], y[:150])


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


@pytest.mark.parametrize("search", SEARCHES)
def test_a_summary_says_each_thing_once(search):
    text = clone(search).fit(X, y).summary()
    assert text.startswith("Chose max_")
    assert text.count("95% confidence") == text.count("i.i.d.") == 1
    assert text.count("constant") <= 1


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
