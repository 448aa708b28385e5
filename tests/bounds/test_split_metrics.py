"""`ExchangeableBound` for any metric, against scikit-learn's scorers on splits made by hand."""

import json
import math
import pickle
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import chisquare
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import f1_score, get_scorer, log_loss, make_scorer, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from skcv_theory import DeviationReport, ExchangeableBound, PathSearchCV, WholeSample, metrics
from skcv_theory.bounds import exchangeable
from skcv_theory.bounds.splitting import Splitting
from tests.given import Guesses, Scores

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
NUMBERS = X[:, 0] + RNG.normal(size=60)
Y, GROUPS = (NUMBERS > 0.3).astype(int), RNG.permutation(60) % 15
FEW = np.array([0, 1, 0, 1, 1, 0, 0, 1])


class FixedScores(Scores):
    def fit(self, X, y):
        return self


class FixedGuesses(Guesses):
    def fit(self, X, y):
        return self


def quick(metric=None, **options):
    return ExchangeableBound(metric=metric, **{"n_splits": 19, "confidence": None} | options)


def by_hand(model, scorer, X, y, trains):
    """Training and test scores, with scikit-learn's sign."""
    found = []
    for train in map(np.array, trains):
        fitted, test = clone(model).fit(X[train], y[train]), np.delete(np.arange(len(y)), train)
        found.append([scorer(fitted, X[side], y[side]) for side in (train, test)])
    return np.array(found).T


@pytest.mark.parametrize(
    ("metric", "model", "y", "split_by"),
    [
        ("neg_root_mean_squared_error", LinearRegression(), NUMBERS[:8], None),
        ("r2", LinearRegression(), NUMBERS[:8], "groups"),
        ("neg_max_error", LinearRegression(), NUMBERS[:8], None),
        (metrics.ErrorQuantile(0.7), LinearRegression(), NUMBERS[:8], "groups"),
        ("neg_mean_absolute_error", LinearRegression(), np.c_[NUMBERS[:8], FEW], "groups"),
        ("roc_auc", RidgeClassifier(), FEW, "class"),
        ("neg_brier_score", GaussianNB(var_smoothing=0.1), FEW, "class"),
        ("accuracy", KNeighborsClassifier(1), FEW, "groups"),
        (make_scorer(f1_score, pos_label="0"), RidgeClassifier(), FEW.astype(str), "class"),
        (metrics.Cost([[0, 1], [5, 0]]), RidgeClassifier(), FEW, "class"),
    ],
)
def test_exact_equals_enumeration(metric, model, y, split_by):
    groups = np.array([0, 0, 1, 2, 3, 3, 4, 5]) if split_by == "groups" else None
    trains = list(combinations(range(8), 4))
    if split_by == "class":
        trains = [train for train in trains if FEW[list(train)].sum() == 2]
    elif split_by == "groups":
        trains = [np.flatnonzero(np.isin(groups, side)) for side in combinations(range(6), 3)]
    train, test = by_hand(model, get_scorer(metric), X[:8], y, trains)

    bound = ExchangeableBound("exact", delta=0.2, metric=metric, stratify=split_by == "class")
    report = bound.report(model, X[:8], y, groups=groups)
    sign = 1 if report.greater_is_better else -1
    gap, loss = np.quantile([abs(test - train), -test], 0.8, axis=1, method="inverted_cdf")
    assert sorted(report.test_values) == pytest.approx(sorted(sign * test))
    assert (report.deviation, sign * report.limit) == pytest.approx((gap, -loss))
    assert (report.train_value, report.test_value) == pytest.approx(
        (sign * train.mean(), sign * test.mean())
    )
    assert bound(model, X[:8], y, groups=groups) == sign * report.limit
    assert (report.error_bound, report.union_deviation, report.vc_deviation) == (None,) * 3


@pytest.mark.parametrize("groups", [None, np.array([0, 0, 1, 2, 2, 3, 4, 5])])
@pytest.mark.parametrize("classes", [None, np.array([0, 0, 0, 1, 1, 0, 1, 0])])
@pytest.mark.parametrize("test_size", [0.3, 0.6])
def test_random_splits_are_the_listed_ones_and_equally_likely(classes, groups, test_size):
    splitting, rng = Splitting.of(8, test_size, classes, groups), np.random.default_rng(0)
    listed = [tuple(train) for train in splitting.every()]
    drawn = Counter(tuple(sorted(splitting.draw(rng))) for _ in range(1000))
    assert len(listed) == len(set(listed)) == splitting.count()
    assert drawn.keys() == set(listed)
    assert chisquare(list(drawn.values())).pvalue > 0.001
    units = np.arange(8) if groups is None else groups
    for train in map(list, listed):
        held = set(np.delete(units, train))
        assert len(held) == math.ceil(test_size * len(set(units)))
        assert not held & set(units[train])
        if classes is not None and groups is None:
            assert abs(classes[train].sum() - classes.mean() * len(train)) <= 0.5


SCORES = np.column_stack([np.linspace(0.02, 0.98, 14) ** 2, np.arange(14) * 5 % 4 / 4 + 0.1])
LABELS = np.array([0, 0, 1, 0, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "model", "y", "stratify", "groups"),
    [
        ("root_mean_squared_error", FixedGuesses(), NUMBERS[:14] ** 3, False, None),
        ("mean_absolute_error", FixedGuesses(), NUMBERS[:14], False, np.arange(14) % 11),
        ("roc_auc", FixedScores(column=1), LABELS, True, None),  # four distinct scores
        ("precision", FixedScores(), LABELS, False, None),  # tied, and sometimes undefined
    ],
)
def test_the_limit_holds_and_fails_without_the_ranks_correction(
    metric, model, y, stratify, groups, monkeypatch
):
    """The share of all splits beyond a limit is known, from the exact method."""
    options = {"metric": metric, "stratify": stratify, "delta": 0.25, "test_size": 4}
    every = ExchangeableBound("exact", **options).report(model, SCORES, y, groups=groups)
    sign, values = 1 if every.greater_is_better else -1, np.array(every.test_values)

    def shares_of_false_reports():
        bounds = [
            ExchangeableBound(n_splits=10, confidence=0.8, random_state=seed, **options)
            for seed in range(40)
        ]
        reports = [bound.report(model, SCORES, y, groups=groups) for bound in bounds]
        beyond = [
            [
                sign * values < sign * each.limit - 1e-9,
                np.greater(every.gaps, each.deviation + 1e-9),
            ]
            for each in reports
        ]
        return (np.mean(beyond, axis=2) > 0.25).mean(axis=0)

    assert (shares_of_false_reports() <= 0.2).all()
    monkeypatch.setattr(exchangeable, "quantile_rank", lambda n, **_: math.ceil(0.75 * n))
    assert (shares_of_false_reports() > 0.3).all()


def test_the_default_is_the_error_rate_or_the_median_absolute_error():
    plain, named = (quick(metric).report(GaussianNB(), X, Y) for metric in (None, "error"))
    accuracy = quick("accuracy").report(GaussianNB(), X, Y)
    assert plain == named
    assert (plain.metric, plain.limit) == ("error", plain.error_bound)
    assert (plain.train_value, plain.test_value) == (plain.train_error, plain.test_error)
    assert (1 - accuracy.limit, accuracy.deviation) == pytest.approx((plain.limit, plain.deviation))
    assert quick().report(LinearRegression(), X, NUMBERS).metric == "median_absolute_error"


def test_an_undefined_value_counts_as_the_worst():
    rare = (np.arange(60) < 2).astype(int)
    report = quick("roc_auc").report(DummyClassifier(), X, rare)
    assert 0 < report.n_undefined < 19
    assert (report.limit, report.deviation, report.vacuous, report.test_value) == (0, 1, True, 0.5)
    assert f"On {report.n_undefined} of the 19 splits the metric is undefined" in str(report)
    assert quick("roc_auc", stratify=True).report(DummyClassifier(), X, rare).limit == 0.5

    never = quick("precision").report(DummyClassifier(), X, rare)
    assert (never.limit, never.n_undefined, math.isnan(never.test_value)) == (0, 19, True)


def test_a_rare_class_is_on_both_sides_of_a_stratified_split():
    rare = (np.arange(60) < 2).astype(int)
    report = quick("roc_auc", stratify=True, test_size=0.1).report(DummyClassifier(), X, rare)
    assert (report.n_undefined, report.n_test) == (0, 6)


def test_a_failed_fit_makes_an_uncapped_limit_infinite_and_the_report_survives_storage():
    class Fragile(LinearRegression):
        def predict(self, X):
            return super().predict(X) * (np.nan if self.coef_[1] > 0 else 1)

    with pytest.warns(FitFailedWarning, match="worst value.*NaN"):
        report = quick("r2").report(Fragile(), X, NUMBERS)
    assert (report.limit, report.deviation, report.vacuous) == (-math.inf, math.inf, True)
    record = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert DeviationReport.from_dict(record) == pickle.loads(pickle.dumps(report)) == report
    assert report.to_frame()[["metric", "limit"]].to_numpy().tolist() == [["r2", -math.inf]]


def test_a_class_that_a_fit_has_not_seen_keeps_its_place():
    y = np.array([1, 2, 1, 2, 0, 1, 2, 1])
    model = KNeighborsClassifier(3)

    def loss(fitted, X, y):
        risks = np.zeros((len(y), 3))
        risks[:, fitted.classes_] = fitted.predict_proba(X)
        return log_loss(y, risks, labels=[0, 1, 2])

    _, test = by_hand(model, loss, X[:8], y, combinations(range(8), 6))
    report = ExchangeableBound("exact", metric="log_loss", test_size=2).report(model, X[:8], y)
    assert report.test_values == pytest.approx(tuple(test[::-1]))


def test_a_metric_that_is_best_at_one_is_bounded_by_its_distance():
    report = quick("observed_to_expected").report(FixedScores(), SCORES, LABELS)
    assert not report.greater_is_better
    assert "distance from 1 of the ratio of observed to expected" in str(report)
    whole = ExchangeableBound("exact", metric="observed_to_expected", test_size=13)
    ratios = (LABELS.sum() - LABELS) / (SCORES[:, 0].sum() - SCORES[:, 0])
    assert whole.report(FixedScores(), SCORES, LABELS).test_values == pytest.approx(abs(ratios - 1))


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array, pd.Categorical])
def test_columns_of_any_kind_give_the_report_of_arrays(column):
    words, names = np.array(["no", "yes"])[Y].tolist(), [f"g{g:02}" for g in GROUPS]
    bound = quick("recall", pos_label="no", stratify=True)
    table = pd.DataFrame(X, index=GROUPS, columns=["a", "b"])
    report = bound.report(GaussianNB(), table, column(words), groups=column(names))
    clean = quick(make_scorer(recall_score, pos_label=0), stratify=True)
    assert report.test_values == clean.report(GaussianNB(), X, Y, groups=GROUPS).test_values
    assert (report.units, report.n_train, report.n_test) == ("groups", 7, 8)
    assert "stratified splits of these groups" in str(report)


def test_copied_rows_are_refused_and_groups_are_the_way_out():
    copies, flips = np.tile(X, (3, 1)), np.tile(RNG.integers(2, size=60), 3)
    bound, model = quick(), KNeighborsClassifier(1)
    with pytest.raises(ValueError, match=r"copies of other rows.*groups="):
        bound.report(model, copies, flips)
    assert bound.report(model, copies, flips, groups=np.arange(180) % 60).limit > 0.5
    declared = bound.report(model, copies, flips, groups=range(180))
    assert (declared.units, declared.limit < 0.4) == ("rows", True)
    assert bound.report(model, X, Y, groups=range(60)) == bound.report(model, X, Y)


@pytest.mark.parametrize("search", [GridSearchCV, PathSearchCV])
def test_a_search_hands_over_groups_or_says_how_to(search):
    bound, model = quick("roc_auc"), GaussianNB()
    delta_share = search(model, {"var_smoothing": [1e-9]}, scoring=bound, cv=WholeSample())
    assert delta_share.fit(X, Y).best_score_ == bound.report(model, X, Y).limit
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        delta_share.fit(X, Y, groups=GROUPS)
    with config_context(enable_metadata_routing=True):
        delta_share.fit(X, Y, groups=GROUPS)
    assert delta_share.best_score_ == bound.report(model, X, Y, groups=GROUPS).limit


@pytest.mark.parametrize(
    ("options", "model", "y", "groups", "message"),
    [
        ({"metric": "rocauc"}, GaussianNB(), Y, None, "Did you mean 'roc_auc'"),
        ({"metric": ["f1", "recall"]}, GaussianNB(), Y, None, "one metric"),
        ({"metric": "r2"}, GaussianNB(), Y, None, "needs a regressor"),
        ({"metric": "f1"}, LinearRegression(), NUMBERS, None, "needs a classifier"),
        ({"metric": "log_loss"}, RidgeClassifier(), Y, None, "needs predict_proba"),
        ({"metric": "recall"}, GaussianNB(), Y + 1, None, "Give pos_label"),
        ({"metric": "recall"}, GaussianNB(), GROUPS % 3, None, "Give pos_label"),
        ({"metric": "recall", "pos_label": 7}, GaussianNB(), Y, None, "pos_label=7"),
        ({"metric": "roc_auc"}, DummyClassifier(), 0 * Y, None, "two classes"),
        ({"metric": "f1", "method": "union"}, RidgeClassifier(), Y, None, "use method='resample'"),
        ({"method": "union"}, RidgeClassifier(), Y, GROUPS, "use method='resample'"),
        ({"method": "exact", "stratify": True}, GaussianNB(), Y, None, "limit is 200,000"),
        ({"stratify": True}, LinearRegression(), NUMBERS, None, "stratify=True needs a classifier"),
        ({"stratify": "yes"}, GaussianNB(), Y, None, "stratify must be"),
        ({}, GaussianNB(), Y, GROUPS[1:], r"groups has shape \(59,\)"),
        ({}, GaussianNB(), Y, [None, *GROUPS[1:]], "none missing"),
        ({}, GaussianNB(), Y, 0 * GROUPS, "none of 1 groups"),
        ({}, GaussianNB(), np.c_[Y, Y], None, "one output"),
        ({}, LinearRegression(), NUMBERS * np.nan, None, "y contains NaN"),
        ({}, StandardScaler(), Y, None, "classifier or a regressor"),
    ],
)
def test_bad_input_is_named(options, model, y, groups, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).report(model, X, y, groups=groups)
