"""The classifier around a certified threshold."""

import copy
import pickle
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.stats import beta, binom, norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcv_theory import (
    Certificate,
    HoldoutComplexitySelector,
    IntervalClassifier,
    PathSearchCV,
    ScorecardClassifier,
    SparsePerceptron,
    certify,
)
from skcv_theory import CertifiedThresholdClassifier as Certified
from skcv_theory.certificates.thresholds import certified_threshold
from skcv_theory.plot import ThresholdDisplay

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
MODEL, TREE = LogisticRegression(), DecisionTreeClassifier()


@pytest.fixture(autouse=True)
def same_holdouts_in_every_run():
    np.random.seed(0)


def sample(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    return rng.normal(size=(n_rows, 2)) + np.outer(y, [2, 0]), y


(X, y), (V, v), (NEW, new) = sample(1000, 0), sample(400, 1), sample(400, 2)
GROUPS = np.arange(1000) // 4


class FirstColumn(ClassifierMixin, BaseEstimator):
    def __init__(self, dtype=float):
        self.dtype = dtype

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.seen_, self.weights_ = np.unique(y), np.array(X), sample_weight
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 0].astype(self.dtype)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 1).astype(int)]


class NoScores(FirstColumn):
    decision_function = property()


# The first fails for scikit-learn's own classifiers that move a threshold, too.
EXPECTED_FAILURES = {
    "check_classifiers_train": "predict does not cut the probabilities at a half",
    "check_classifiers_one_label_sample_weights": "weights do not move the threshold",
    "check_fit2d_1feature": "its holdout has one positive row",
}


@parametrize_with_checks(
    [Certified(MODEL, target=0.5, delta=0.5, holdout=0.5, random_state=0)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_whole_fit_keeps_its_promise_and_so_does_the_other_rate():
    misses = np.zeros(2)
    for seed in range(100):
        model = Certified(FirstColumn(), delta=0.2, random_state=seed).fit(*sample(300, seed))
        true_recall, true_specificity = norm.sf(model.threshold_, 2), norm.cdf(model.threshold_)
        misses += [true_recall < 0.9, true_specificity < model.certify("specificity").lower]
    assert (misses > 5).all()
    assert (misses <= binom.isf(1e-3, 100, 0.2)).all()


@pytest.mark.parametrize("pos_label", [None, "ill"])
@pytest.mark.parametrize("estimator", [MODEL, RidgeClassifier()], ids=["proba", "decision"])
@pytest.mark.parametrize("metric", ["sensitivity", "specificity", "ppv", "npv"])
def test_the_threshold_comes_from_the_holdouts_scores(metric, estimator, pos_label):
    labels = np.array(["ill", "well"])[y]
    model = Certified(estimator, metric, 0.8, pos_label=pos_label, random_state=0).fit(X, labels)
    held, positive = model.holdout_indices_, pos_label or "well"
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)[:, 0 if pos_label else 1]
    else:
        scores = model.estimator_.decision_function(X) * (-1 if pos_label else 1)
    rate = {"sensitivity": "recall", "ppv": "precision"}.get(metric, metric)
    unit = float(model.response_method_ == "decision_function")
    expected = certified_threshold(
        scores[held], labels[held] == positive, rate, 0.8, 0.05, unit=unit
    )
    assert model.threshold_ == pytest.approx(expected, abs=1e-12)
    assert ((model.predict(X) == positive) == (scores >= model.threshold_)).all()
    found = model.certify()
    assert found is model.certificate_ is model.certify(rate)
    assert (found.lower, found.upper, found.n_rows, found.pos_label) == (0.8, 1, 300, positive)
    assert found.observed > 0.8
    assert Certificate.from_dict(found.to_dict()) == found
    assert "at least 80.00%" in model.summary()
    assert "setting the threshold" not in f"{found} {model.estimate_interval(n_resamples=50)}"


def test_single_precision_scores_are_compared_in_double():
    model = Certified(FirstColumn(np.float32), "specificity").fit(X.round(1), y, groups=range(1000))
    tied = np.float32(round(model.threshold_, 1))
    assert float(tied) < float(np.nextafter(tied, np.float32(9))) < model.threshold_
    assert model.predict([[tied, 0], [tied + 1e-2, 0]]).tolist() == [0, 1]


def test_the_threshold_is_printed_stored_and_exported_as_one_number():
    model = Certified(ScorecardClassifier(3, effort=0.05), target=0.8, random_state=0).fit(X, y)
    printed = {
        float(number)
        for text in (model.summary(), str(model.certificate_), model.certificate_._repr_html_())
        for number in re.findall(r"(?:threshold|class is at least) (0\.\d+(?:e-\d+)?)", text)
    }
    assert printed == {model.threshold_} == {model.certificate_.to_dict()["threshold"]}
    rule = Certified(SparsePerceptron(), target=0.8, random_state=0).fit(X, y)
    for text in (rule.to_text(), rule.to_sql(["a", "b"])):
        assert repr(rule.threshold_) in text


@pytest.mark.parametrize("estimator", [RidgeClassifier(), LinearDiscriminantAnalysis()], ids=repr)
@pytest.mark.parametrize("metric", ["recall", "specificity", "precision", "npv"])
def test_tied_rows_get_the_same_label_singly_as_in_a_batch(estimator, metric):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table = np.c_[rng.integers(3, size=(1500, 3)), rng.integers(2018, 2022, size=1500)] * 1.0
        labels = table.sum(axis=1) + rng.normal(size=1500) > 2022.5
        model = Certified(estimator, metric, 0.75, random_state=0)
        model.fit(table, labels, groups=range(1500))
        firsts = np.unique(table, axis=0, return_index=True)[1]
        singly = [model.predict(table[[row]])[0] for row in firsts]
        assert singly == model.predict(table)[firsts].tolist()
        # The terms of a score are near a thousand, and it may move by their last bits.
        if not hasattr(estimator, "predict_proba"):
            assert abs(model.decision_function(table)).min() > 1e-10


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("estimator", [MODEL, RidgeClassifier(), GaussianNB()], ids=repr)
def test_the_decision_function_is_above_zero_exactly_for_the_second_class(estimator, pos_label):
    model = Certified(estimator, pos_label=pos_label, random_state=0).fit(X, y)
    assert ((model.decision_function(NEW) > 0) == model.predict(NEW)).all()
    tied = Certified(FirstColumn(), pos_label=pos_label, random_state=0).fit(X, y)
    at_threshold = [[tied.threshold_ if pos_label else -tied.threshold_, 0]]
    assert tied.predict(at_threshold)[0] == pos_label
    assert np.sign(tied.decision_function(at_threshold)[0]) == 2 * pos_label - 1


def test_one_against_the_rest_keeps_the_recall_of_every_tag():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(8000, 3))
    tags = 1 * (table + rng.normal(size=(8000, 3)) > 1.2)
    model = OneVsRestClassifier(Certified(MODEL, "recall", 0.9)).fit(table[:4000], tags[:4000])
    assert (recall_score(tags[4000:], model.predict(table[4000:]), average=None) > 0.89).all()


def test_the_auc_comes_from_scores_that_the_shift_has_not_merged():
    model = Certified(GaussianNB(), target=0.5, random_state=0).fit(X, y)
    far = NEW - [40, 0]
    assert len(set(model.decision_function(far))) == 1
    expected = roc_auc_score(new, model.predict_proba(far)[:, 1])
    assert certify(model, far, new, "roc_auc").observed == pytest.approx(expected)
    assert expected > 0.8


def test_a_threshold_that_no_probability_can_reach_is_refused():
    table = np.tile(X, 300) + np.random.default_rng(0).normal(size=(1000, 600)) / 100
    with pytest.raises(ValueError, match="no row could be called positive"):
        Certified(GaussianNB(), "specificity", 0.95, random_state=0).fit(table, y)


def test_a_fit_scores_the_holdout_once(monkeypatch):
    calls, score = [], GaussianNB.predict_proba
    monkeypatch.setattr(
        GaussianNB, "predict_proba", lambda *given: calls.append(1) or score(*given)
    )
    Certified(GaussianNB()).fit(X, y)
    assert len(calls) == 1


def test_the_holdout_never_reaches_the_estimator_and_weights_shape_only_the_fit():
    weights = np.arange(1000.0)
    plain = Certified(make_pipeline("passthrough", FirstColumn()), random_state=0).fit(X, y)
    model = copy.deepcopy(plain).fit(X, y, sample_weight=weights)
    trained = np.delete(np.arange(1000), model.holdout_indices_)
    assert (model.estimator_[-1].seen_ == X[trained]).all()
    assert (model.estimator_[-1].weights_ == weights[trained]).all()
    assert model.certificate_ == plain.certificate_
    assert not hasattr(model.estimator[-1], "seen_")


def test_only_the_other_class_can_be_certified_too():
    model = Certified(MODEL).fit(X, y, X_val=V, y_val=v)
    right, wrong = np.bincount(model.predict(V[v == 0]))
    assert model.certify("specificity").lower == pytest.approx(beta.ppf(0.05, right, wrong + 1))
    assert len(model.certify("specificity", delta=0.1, by=V[:, 1] > 0)) == 2
    assert model.estimate_interval().observed == right / (right + wrong)
    grouped, precise = Certified(MODEL).fit(X, y, groups=GROUPS), Certified(MODEL, "ppv", 0.8)
    for refused in (
        lambda: model.certify("accuracy"),
        lambda: model.certify(delta=0.5),
        lambda: model.certify(by=V[:, 1] > 0),
        lambda: grouped.certify("specificity"),
        lambda: precise.fit(X, y).certify("recall"),
    ):
        with pytest.raises(ValueError, match="These rows set the threshold"):
            refused()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "search",
    [
        MODEL,
        GridSearchCV(MODEL, {"C": [1, 2]}, cv=GroupKFold(2)),
        PathSearchCV(TREE, {"max_depth": [1, 2]}, cv=GroupKFold(2)),
        HoldoutComplexitySelector(make_pipeline(StandardScaler(), TREE)),
    ],
)
def test_groups_stay_whole_and_reach_a_search(search, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = Certified(search, target=0.8, random_state=0).fit(X, y, groups=GROUPS)
    assert set(np.bincount(GROUPS[model.holdout_indices_])) == {0, 4}
    assert (model.certificate_.n_units, model.certificate_.units) == (75, "groups")
    if isinstance(search, HoldoutComplexitySelector):
        assert model.estimator_.certify().units == "groups"


def test_a_seed_repeats_the_fit_of_an_unseeded_estimator():
    for estimator in (DecisionTreeClassifier(splitter="random"), HoldoutComplexitySelector(TREE)):
        first, second = (Certified(estimator, random_state=1).fit(X, y) for _ in range(2))
        assert (first.predict_proba(NEW) == second.predict_proba(NEW)).all()


def test_the_sql_of_a_tuned_rule_has_the_threshold():
    search = HoldoutComplexitySelector(IntervalClassifier(), "max_segments", [2])
    model = Certified(search, target=0.95, random_state=0).fit(X, y)
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(NEW, columns=["a", "b"]).to_sql("new", database)
        labels = np.ravel(
            database.execute(f"SELECT {model.to_sql(['a', 'b'])} FROM new").fetchall()
        )
    assert (labels == model.predict(NEW)).all()
    assert (labels != model.estimator_.predict(NEW)).any()
    assert model.to_text() != model.estimator_.to_text()
    assert not hasattr(Certified(SVC()), "to_sql")


def test_a_precomputed_kernel():
    model = Certified(SVC(kernel="precomputed")).fit(X @ X.T, y, X_val=V @ X.T, y_val=v)
    assert model.predict(NEW @ X.T)[new == 1].mean() > 0.85
    with pytest.raises(ValueError, match="precomputed"):
        model.fit(X @ X.T, y)


def test_a_pickle_holds_no_rows_unless_asked():
    model = Certified(HoldoutComplexitySelector(MODEL, "C", [1, 2]), random_state=0).fit(X, y)
    scores = model.predict_proba(X[model.holdout_indices_])
    stored = pickle.dumps(model)
    assert scores[0, 1].tobytes() not in stored
    assert y[model.holdout_indices_].tobytes() not in stored
    loaded = pickle.loads(stored)
    assert (loaded.predict(NEW) == model.predict(NEW)).all()
    assert loaded.summary() == model.summary()
    assert loaded.certify("specificity") == model.certify("specificity")
    with pytest.raises(ValueError, match="keep_predictions=True"):
        loaded.estimate_interval()
    whole = pickle.loads(pickle.dumps(copy.deepcopy(model).set_params(keep_predictions=True)))
    assert whole.estimate_interval("f1") == model.estimate_interval("f1")


@pytest.mark.parametrize(
    "column",
    [
        lambda y: pd.Series(y == 1, index=np.arange(1000)[::-1], dtype="boolean"),
        lambda y: pd.Series(y, dtype="int64[pyarrow]"),
        lambda y: pd.Series(y + 1, dtype=object),
        lambda y: pd.Series(y.astype(str), dtype="category"),
        lambda y: pl.Series(y.astype(str)),
        lambda y: y.astype(float).tolist(),
    ],
)
def test_columns_from_a_file_give_the_result_of_clean_arrays(column):
    clean, model = (Certified(MODEL, random_state=0).fit(X, each) for each in (y, column(y)))
    assert model.threshold_ == clean.threshold_
    assert (model.predict(NEW) == model.classes_[clean.predict(NEW)]).all()


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"target": 1}, {}, r"target must be a number in \(0, 1\)"),
        ({"holdout": 0}, {}, "holdout must be"),
        ({"metric": "f1"}, {}, "metric must be one of"),
        ({"pos_label": 2}, {}, "pos_label=2 is not one of"),
        ({"response_method": "predict_proba"}, {}, "has no predict_proba"),
        ({"estimator": NoScores()}, {}, "needs scores"),
        ({"estimator": LinearRegression()}, {}, "must be a classifier"),
        ({}, {"y": y[1:]}, "inconsistent numbers"),
        ({}, {"y": 0 * y}, "one class"),
        ({}, {"y": np.arange(1000) % 3}, "3 classes"),
        ({}, {"X": np.where(X > 3, np.nan, X)}, "scores are NaN"),
        ({}, {"X": X[:100], "y": y[:100]}, "takes 29 positive rows"),
        ({}, {"X_val": V}, "together"),
        ({}, {"X_val": V, "y_val": v + 1}, "labels"),
        ({"metric": "npv"}, {"groups": GROUPS}, "cannot go with groups"),
        ({"metric": "precision", "target": 0.999}, {}, "could have been certified"),
        ({"estimator": FrozenEstimator(FirstColumn().fit(X, y + 1))}, {}, "has the classes"),
    ],
)
def test_bad_input_is_named_and_leaves_no_half_fit(params, data, message):
    model = Certified(FirstColumn(), random_state=0).set_params(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | data)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("metric", ["recall", "npv"])
def test_the_display_has_the_rates_at_every_threshold(metric):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = Certified(FirstColumn(), metric, 0.8).fit(X, y, X_val=V.round(1), y_val=v)
    for given, scores, labels in [((), V[:, 0].round(1), v), ((NEW, new), NEW[:, 0], new)]:
        display = ThresholdDisplay.from_estimator(model, *given)
        is_low = scores < display.thresholds[1:, np.newaxis]
        n_right = (is_low & (labels == 0)).sum(axis=1)
        own = (~is_low)[:, labels == 1].mean(1) if metric == "recall" else n_right / is_low.sum(1)
        assert display.rates[metric][1:] == pytest.approx(own)
        assert display.rates["specificity"][1:] == pytest.approx(n_right / np.sum(labels == 0))
        assert "at least 80%" in display.ax_.get_legend_handles_labels()[1][2]
        pyplot.close(display.figure_)
