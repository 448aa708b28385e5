from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import (
    CertifiedThresholdClassifier,
    PathSearchCV,
    ScorecardClassifier,
    certify,
    certify_predictions,
    estimate_predictions,
)
from skcv_theory.metrics import FBeta, NetBenefit
from skcv_theory.plot import DecisionCurveDisplay
from tests.given import Scores, columns

Y = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
RISKS = np.array([0.9, 0.7, 0.2, 0.1, 0.7, 0.3, 0.2, 0.19, 0.1, 0.0])
DELTA = 0.2


def by_hand(y, risks, t):
    return (np.sum(y[risks >= t]) - np.sum(1 - y[risks >= t]) * t / (1 - t)) / len(y)


def curve(y, risks, **options):
    return DecisionCurveDisplay.from_predictions(y, risks, ax=Figure().add_subplot(), **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("t", "hits", "alarms"), [(0.2, 3, 3), (0.7, 2, 1), (0.95, 0, 0)])
def test_it_equals_a_count_by_hand(t, hits, alarms, dtype):
    expected = pytest.approx((hits - alarms * t / (1 - t)) / 10)
    certificate = certify_predictions(Y, RISKS.astype(dtype), NetBenefit(t))
    assert certificate.observed == expected
    assert certificate.counts.startswith(f"{hits} of 4 positives and {alarms} false alarm")
    assert certificate.baseline == pytest.approx(max(0.4 - 0.6 * t / (1 - t), 0))
    assert estimate_predictions(Y, RISKS.astype(dtype), NetBenefit(t)).observed == expected
    assert NetBenefit(t)(Scores(), columns(RISKS), Y) == expected


def test_it_follows_the_event_the_class_mix_and_the_rival():
    metric, labels = NetBenefit(0.2), np.where(Y, "bad", "good")
    assert certify_predictions(labels, RISKS, metric, pos_label="bad").observed == 0.225
    mixed = certify_predictions(Y, RISKS, metric, class_mix={0: 0.9, 1: 0.1})
    assert mixed.observed == pytest.approx(0.1 * 3 / 4 - 0.9 * 3 / 6 / 4)
    paired = certify_predictions(Y, RISKS, metric, versus=np.ones(10))
    assert paired.observed == pytest.approx(0.225 - 0.25)


def test_it_tunes_a_search_and_is_certified_after_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = X[:, 0] + rng.normal(size=600) > 1
    search = PathSearchCV(
        LogisticRegression(), {"C": [1e-4, 1]}, scoring=NetBenefit(0.3), holdout=0.3, random_state=0
    ).fit(X, y)
    rows = search.holdout_indices_
    assert search.best_params_ == {"C": 1}
    expected = by_hand(y[rows], search.predict_proba(X[rows])[:, 1], 0.3)
    assert search.certify().observed == pytest.approx(expected)


def test_bad_input_is_named():
    for t in 0, 1, 20, np.nan, "0.1":
        with pytest.raises(ValueError, match="risk_threshold"):
            NetBenefit(t)
    with pytest.raises(ValueError, match="probabilit"):
        certify_predictions(Y, 10 * RISKS, NetBenefit(0.2))
    for thresholds in 0.1, [], np.linspace(0.01, 0.9, 101):
        with pytest.raises(ValueError, match="list of 1 to 100 risks"):
            curve(Y, RISKS, thresholds=thresholds)
    with pytest.raises(ValueError, match="takes no versus"):
        curve(Y, RISKS, versus=RISKS)


def miss_rate(y, risks, t, rival=None):
    """Of the lower limit, on 20 rows from a population."""
    truth = by_hand(y, risks, t) - (0 if rival is None else by_hand(y, rival, t))
    misses = []
    for rows in np.random.default_rng(0).integers(len(y), size=(200, 20)):
        options = {"labels": [0, 1], "versus": None if rival is None else rival[rows]}
        found = certify_predictions(y[rows], risks[rows], NetBenefit(t), delta=DELTA, **options)
        misses.append(found.lower > truth)
    return np.mean(misses)


def test_a_limit_holds_and_fails_if_a_false_alarm_is_taken_to_cost_at_most_1(monkeypatch):
    # False alarms are rare, and each costs 19, so that many samples have none.
    y, risks = np.arange(100) < 50, (np.arange(100) < 53) * 1.0
    assert miss_rate(y * 1, risks, 0.95) <= DELTA
    monkeypatch.setattr(NetBenefit, "extremes", lambda *_: (-1.0, 1.0))
    assert miss_rate(y * 1, risks, 0.95) > 2 * DELTA


def test_a_paired_limit_holds_and_fails_in_the_range_of_one_model(monkeypatch):
    # The rival finds a few positives more. That loses 1 each, where one model loses at most 0.01.
    y, risks, rival = (np.arange(100) < 50) * 1, np.arange(100) < 47, np.arange(100) < 50
    assert miss_rate(y, risks * 1.0, 0.01, rival * 1.0) <= DELTA
    # A difference then reaches no lower than one model's value does.
    monkeypatch.setattr(NetBenefit, "extremes", lambda metric, _: (-metric.harm, 0.0))
    assert miss_rate(y, risks * 1.0, 0.01, rival * 1.0) > 2 * DELTA


@pytest.mark.slow
def test_a_curve_holds_at_all_thresholds_together_and_fails_without_the_correction():
    rng, thresholds = np.random.default_rng(0), np.arange(1, 10) / 10
    risks = rng.random(5000)
    y = (rng.random(5000) < 0.5) * 1
    truths, misses = [by_hand(y, risks, t) for t in thresholds], {True: 0, False: 0}
    metrics = list(map(NetBenefit, thresholds))
    for rows in rng.integers(5000, size=(100, 400)):
        for simultaneous in misses:
            options = {"delta": DELTA, "side": "both", "simultaneous": simultaneous}
            found = certify_predictions(y[rows], risks[rows], metrics, **options).values()
            pairs = zip(found, truths, strict=True)
            misses[simultaneous] += any(not c.lower <= truth <= c.upper for c, truth in pairs)
    assert misses[True] <= 100 * DELTA
    assert stats.binom.sf(misses[False] - 1, 100, DELTA) < 0.001


def test_the_display_draws_those_limits_beside_treating_all_and_none():
    thresholds, ax = np.linspace(0.1, 0.7, 7), Figure().add_subplot()
    display = DecisionCurveDisplay.from_estimator(
        Scores(), columns(RISKS), Y, thresholds=thresholds[::-1], ax=ax, groups=range(10)
    )
    assert display.thresholds.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    treat_all, treat_none, model = ax.lines
    assert list(treat_none.get_ydata()) == [0, 0]
    for place, t in enumerate(display.thresholds):
        alone = certify_predictions(Y, RISKS, NetBenefit(t), side="both", delta=0.05 / 7)
        limits = ax.collections[0].get_segments()[place][:, 1]
        assert limits == pytest.approx([alone.lower, alone.upper])
        assert model.get_ydata()[place] == pytest.approx(by_hand(Y, RISKS, t))
        assert treat_all.get_ydata()[place] == pytest.approx(by_hand(Y, np.ones(10), t))

    DecisionCurveDisplay.from_predictions(Y, RISKS / 2, name="_$old$", simultaneous=False, ax=ax)
    ax.figure.draw_without_rendering()
    *_, first, second = legend = [text.get_text() for text in ax.get_legend().texts]
    assert len(legend) == 4
    assert first.endswith("95% limits that hold together")
    assert second == r" _\$old\$, with 95% limits each on its own"


@pytest.mark.parametrize(
    "options",
    [
        {"groups": [0, 0, 0, 0, 1, 1, 2, 2, 3, 4]},
        {"class_mix": {0: 0.95, 1: 0.05}},
        {"pos_label": 0},
    ],
)
def test_treating_all_is_for_the_population_of_the_limits(options):
    display = curve(Y, np.ones(10), **options)
    observed = [each.observed for each in display.certificates.values()]
    assert display.treat_all == pytest.approx(observed)


@pytest.mark.parametrize(
    "model",
    [
        ScorecardClassifier(2, pos_label="bad"),
        make_pipeline(StandardScaler(), ScorecardClassifier(2, pos_label="bad")),
        FixedThresholdClassifier(LogisticRegression(), pos_label="bad"),
        CertifiedThresholdClassifier(
            LogisticRegression(), target=0.5, pos_label="bad", random_state=0
        ),
        CertifiedThresholdClassifier(
            ScorecardClassifier(2, pos_label="bad"), target=0.5, random_state=0
        ),
    ],
    ids=repr,
)
@pytest.mark.parametrize("metric", [partial(NetBenefit, 0.3), partial(FBeta, 2)])
def test_a_search_scores_the_class_that_the_model_calls_positive(model, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.where(X[:, 0] + rng.normal(size=400) > 0.5, "bad", "good")
    named = GridSearchCV(model, {}, scoring=metric(pos_label="bad"), cv=2).fit(X, y)
    for kind in GridSearchCV, PathSearchCV:
        search = kind(model, {}, scoring=metric(), cv=2).fit(X, y)
        assert search.best_score_ == pytest.approx(named.best_score_)
    assert certify(search, X + 1e-3, y[::-1], metric()).pos_label == "bad"
