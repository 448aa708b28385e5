"""Certificates and estimates after tuning."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix, make_scorer, recall_score
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import Certificate, CertifiedThresholdClassifier, Estimate, PathSearchCV, certify
from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.metrics import CappedAbsoluteError, Cost
from tests.model_selection.test_guarantees import DELTA, Guesser, coin_flips

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(400, n_features=5, weights=[0.75], random_state=0)
TREE, GROUPS = DecisionTreeClassifier(random_state=0), np.arange(400) // 4


def limits(certificate):
    return certificate.metric, certificate.observed, certificate.lower, certificate.upper


@pytest.mark.parametrize(
    ("scoring", "metric", "options"),
    [
        (None, "accuracy", {}),
        ("roc_auc", "roc_auc", {}),
        ("neg_brier_score", "brier_score", {}),
        (make_scorer(recall_score, pos_label=0), "recall", {"pos_label": 0}),
        (Cost([[0, 1], [5, 0]]), Cost([[0, 1], [5, 0]]), {}),
    ],
)
@pytest.mark.parametrize("stratify", [False, True])
def test_a_pickled_selector_certifies_its_own_metric(scoring, metric, options, stratify):
    selector = Selector(TREE, None, range(2, 9), scoring=scoring, gamma=0.4, stratify=stratify)
    selector = pickle.loads(pickle.dumps(selector.set_params(random_state=0).fit(X, y)))
    held, mix = selector.holdout_indices_, "observed" if stratify else None
    expected = certify(selector, X[held], y[held], metric, class_mix=mix, **options)
    assert expected.n_candidates == 7
    assert limits(selector.certify()) == limits(expected)
    assert (selector.bound_ is None) == stratify
    assert selector.summary().count(str(selector.certify())) == 1


def test_accuracy_agrees_with_the_error_bound_under_inner_ranks():
    selector = Selector(TREE, gamma=0.4, inner_cv=3, random_state=0).fit(X, y)
    assert selector.certify("error").upper == pytest.approx(selector.bound_.upper, rel=1e-6)
    assert set(selector.certify(["recall", "precision"], side="both")) == {"recall", "precision"}


def test_regressors_are_certified_and_estimated():
    X, y = make_regression(300, 3, noise=10, random_state=0)
    selector = Selector(Ridge(), "alpha", [1, 100], gamma=0.4, random_state=0).fit(X, y)
    assert selector.certify().metric == "median_absolute_error"
    assert 0 < selector.certify(CappedAbsoluteError(50)).upper < 20
    with pytest.raises(ValueError, match="estimate_interval"):
        selector.certify("r2")
    estimate = selector.estimate_interval("r2")
    assert isinstance(estimate, Estimate)
    assert estimate.observed == pytest.approx(selector.best_score_)
    assert str(estimate) in selector.summary()


@pytest.mark.parametrize("gamma", [0.1, 0.25, 0.33])
def test_a_stratified_holdout_has_every_class_in_proportion(gamma):
    labels = np.repeat(["a", "b", "c", "d"], [300, 89, 9, 2])
    held = Selector(TREE, gamma=gamma, stratify=True).fit(X, labels).holdout_indices_
    counts = np.unique(labels[held], return_counts=True)[1]
    assert len(held) == round(400 * gamma)
    assert np.abs(counts - gamma * np.array([300, 89, 9, 2])).max() < 1.5


def test_groups_are_held_out_by_their_count_whatever_their_sizes():
    groups = np.minimum(np.arange(400), 40)
    for seed in range(10):
        selector = Selector(TREE, gamma=0.25, random_state=seed).fit(X, y, groups=groups)
        assert selector.certify().n_units == len(set(groups[selector.holdout_indices_])) == 11


@pytest.mark.parametrize(
    ("options", "params", "reason", "has_estimate"),
    [
        ({"refit": True}, {}, "refit", True),
        ({"shuffle": False}, {}, "time order", True),
        ({"cv": ShuffleSplit(1)}, {}, "cv", True),
        ({"cv": 3, "refit": True}, {}, "cv", False),
        ({}, {"groups": GROUPS, "X_val": X[:50] + 1, "y_val": y[:50]}, "groups of X_val", False),
    ],
)
def test_certify_refuses_with_the_reason(options, params, reason, has_estimate):
    selector = Selector(TREE, random_state=0, **options).fit(X, y, **params)
    with pytest.raises(ValueError, match=reason):
        selector.certify()
    if has_estimate:
        blocks = None if selector.shuffle else 5
        assert selector.estimate_interval(block_length=blocks).observed == selector.best_score_
    else:
        with pytest.raises(ValueError, match="no estimate"):
            selector.estimate_interval()
    assert "Chose max_leaf_nodes" in selector.summary()


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({}, {"groups": GROUPS}, "groups"),
        ({"shuffle": False}, {}, "shuffle=False"),
        ({"cv": 3}, {}, "cv replaces"),
        ({"estimator": Ridge()}, {}, "needs a classifier"),
    ],
)
def test_stratify_names_what_it_cannot_go_with(options, params, message):
    with pytest.raises(ValueError, match=message):
        Selector(TREE, stratify=True).set_params(**options).fit(X, y, **params)


def test_rows_in_order_are_pointed_to_blocks_and_not_to_a_certificate():
    selector = Selector(Ridge(), shuffle=False).fit(*make_regression(100, 3, random_state=0))
    with pytest.raises(ValueError, match=r"block_length=\.\.\.\)\.$") as refusal:
        selector.certify("median_absolute_error")
    assert str(refusal.value) in selector.summary()
    assert "certify()" not in selector.summary()


def test_the_summary_says_how_groups_count_and_how_many_fits_there_were():
    selector = Selector(TREE, inner_cv=3, random_state=0).fit(X, y, groups=GROUPS)
    assert "30 groups" in selector.summary()
    assert f"from {selector.n_fits_} fits" in selector.summary()


def test_the_summary_and_the_notebook_show_the_counts_as_text():
    labels = np.array(["<b>no</b>", "yes"])[y]
    selector = Selector(TREE, scoring="roc_auc", gamma=0.4, random_state=0)
    assert "recall" not in selector._repr_html_()
    held = selector.fit(X, labels).holdout_indices_
    (_, false_alarms), (misses, hits) = confusion_matrix(labels[held], selector.predict(X[held]))
    rates = f"{hits / (hits + misses):.1%} {hits / (hits + false_alarms):.1%}"
    assert f"yes {misses} {hits} {rates}" in " ".join(selector.summary().split())
    assert "constant model has 0.5000" in selector.summary()
    html = selector._repr_mimebundle_()["text/html"]
    assert html.index("AUC") < html.index("&lt;b&gt;no") < html.index("sk-top-container")


# These limits are nearly exact, so 200 trials may exceed delta by their own noise.
ALLOWED = DELTA + 2 * (DELTA * (1 - DELTA) / 200) ** 0.5


def miss_rates(selector, make_data, truth, spoil, n_trials=200):
    """How often the certificate is false, with its correction and after `spoil` removes it."""
    rng, misses = np.random.default_rng(0), []
    for seed in range(n_trials):
        X, y, params = make_data(rng)
        selector.set_params(random_state=seed).fit(X, y, **params)
        spoilt = certify_holdout(spoil(selector._evidence.predictions), selector.scoring)
        misses.append([selector.certify().lower > truth, spoilt.lower > truth])
    return np.mean(misses, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "recall", "stratify": True},
        {"scoring": "f1", "inner_cv": 2},
        {"scoring": "accuracy", "param_grid": {"size": range(1, 31)}},
    ],
)
def test_the_certificate_is_true_after_any_choice(options):
    selector = Selector(Guesser(), gamma=0.5, **options)
    true, uncorrected = miss_rates(
        selector,
        lambda rng: (*coin_flips(rng, 120, 30), {}),
        0.5,
        lambda e: replace(e, log_share=0),
    )
    assert true <= ALLOWED < 2 * ALLOWED < uncorrected


@pytest.mark.slow
def test_the_certificate_is_true_on_groups_of_very_different_sizes():
    def grouped(rng):
        X, y = coin_flips(rng, 60, 1)
        rows = np.arange(60).repeat(np.where(X[:, 0] == y, 12, 2))
        return X[rows], y[rows], {"groups": rows}

    selector = Selector(Guesser(), scoring="accuracy", gamma=0.5)
    true, as_rows = miss_rates(selector, grouped, 0.5, lambda e: replace(e, groups=None))
    assert true <= ALLOWED < 2 * ALLOWED < as_rows


GRID = {"max_leaf_nodes": [2, 4, 8]}


@pytest.mark.parametrize(
    ("options", "params"),
    [({}, {}), ({"stratify": True}, {}), ({"cv": GroupKFold(3)}, {"groups": GROUPS})],
)
def test_a_search_never_sees_its_holdout(options, params):
    search = PathSearchCV(TREE, GRID, scoring="f1", holdout=0.25, random_state=0, **options)
    held = search.fit(X, y, **params).holdout_indices_
    assert search.best_estimator_.tree_.n_node_samples[0] == 300
    mix = "observed" if search.stratify else None
    expected = certify(
        search, X[held], y[held], "f1", groups=GROUPS[held] if params else None, class_mix=mix
    )
    assert isinstance(expected, Certificate)
    assert limits(pickle.loads(pickle.dumps(search)).certify()) == limits(expected)
    assert (search.bound_ is None) == bool(options)
    assert str(search.certify()) in search.summary()

    scores, changed = search.cv_results_["mean_test_score"], X.copy()
    changed[held] *= -1
    assert (search.fit(changed, y, **params).cv_results_["mean_test_score"] == scores).all()


def test_listed_splits_refer_to_x_and_lose_the_holdout():
    seen = []

    def scoring(model, X, y):
        return seen.append(X[:, 0]) or 0.0

    numbered, splits = np.c_[range(400), X], list(KFold(2).split(X))
    search = PathSearchCV(TREE, {}, scoring=scoring, cv=splits, holdout=0.25).fit(numbered, y)
    for rows, (_, test) in zip(seen, splits, strict=True):
        assert rows.tolist() == np.setdiff1d(test, search.holdout_indices_).tolist()


def test_a_search_refuses_what_it_cannot_promise():
    search = PathSearchCV(TREE, GRID).fit(X, y)
    assert search.bound_ is None
    with pytest.raises(ValueError, match="holdout="):
        search.certify()
    with pytest.raises(ValueError, match="keep_predictions"):
        search.estimate_interval()
    with pytest.raises(ValueError, match="time order"):
        PathSearchCV(TREE, GRID, holdout=0.2, cv=TimeSeriesSplit()).fit(X, y)
    with pytest.raises(ValueError, match="the limit is 250,000,000"):
        PathSearchCV(TREE, {"max_leaf_nodes": range(2, 1000)}, keep_predictions=True).fit(
            np.zeros((10**5, 1)), np.arange(10**5) % 2
        )


def test_kept_predictions_take_the_optimism_out():
    rng, found = np.random.default_rng(0), []
    search = PathSearchCV(Guesser(), {"size": range(60, 0, -1)}, cv=KFold(2), keep_predictions=True)
    for _ in range(20):
        estimate = search.fit(*coin_flips(rng, 100, 60)).estimate_interval(n_resamples=100)
        assert estimate.observed == pytest.approx(search.best_score_)
        found.append([estimate.observed, estimate.estimate])
    observed, corrected = np.mean(found, axis=0)
    assert observed > 0.6
    assert corrected == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize(
    "search",
    [
        Selector(TREE, random_state=0),
        CertifiedThresholdClassifier(LogisticRegression(), "npv", 0.3, random_state=0),
    ],
)
def test_only_rows_that_the_caller_split_off_may_have_been_stratified(search):
    drawn = pickle.loads(pickle.dumps(clone(search).fit(X, y)))
    assert "stratified" not in f"{drawn.summary()} {getattr(drawn, 'bound_', '')}"
    given = clone(search).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    assert "if stratified" in given.summary()
    assert "if stratified" in str(getattr(given, "bound_", given.certify()))


def test_a_subgroup_that_lacks_a_class_has_no_macro_average_after_cross_validation():
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    search = PathSearchCV(TREE, {"max_depth": [1, 2]}, cv=cv, keep_predictions=True).fit(X, y)
    only_zeros = (y == 0) & (np.arange(400) < 100)
    for metric in ("f1_macro", "matthews_corrcoef"):
        found = search.estimate_interval(metric, by=only_zeros, n_resamples=50)
        assert np.isnan(found[True].observed)
        assert [each.n_rows for each in found.values()] == np.bincount(only_zeros).tolist()
