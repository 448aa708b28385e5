import time
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from skcv_theory import ScorecardClassifier
from skcv_theory.classifiers._scorecards import likelihood, logistic
from tests.classifiers.scorecard_oracle import all_conditions, least_log_loss, random_table
from tests.classifiers.test_scorecard_search import (
    assert_keeps_limits,
    card_of,
    noisy_rows,
    random_case,
)


def planted_case(seed, n_rows):
    """A small raw table whose risk follows three of its conditions."""
    rng = np.random.default_rng(seed)
    X = random_table(rng, n_rows, 4)
    holds = rng.permutation([holds for _, holds, _ in all_conditions(X)])[:3]
    log_odds = rng.normal(0, 1.2, 3) @ holds
    return X, rng.random(n_rows) < expit(log_odds - log_odds.mean() + rng.normal(0, 0.5))


@pytest.mark.parametrize("size", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_the_log_loss_is_within_one_percent_of_brute_force(size):
    ratios = []
    for seed in range(12):
        X, y = planted_case(seed, 200)
        model = ScorecardClassifier(size, max_points=3, min_samples_condition=1).fit(X, y)
        ratios.append(log_loss(y, model.predict_proba(X)) / least_log_loss(X, y, size, 3))
        assert not model.optimal_
    assert min(ratios) > 1 - 1e-6
    assert np.mean(ratios) < 1.01


def test_points_keep_their_limits_and_labels_come_from_one_cut():
    """Bounds from the training error count only such cards."""
    for seed in range(60):
        X, y, weights, params = random_case(seed, 4, seed % 2, n_columns=5)
        params |= {"class_weight": [None, "balanced", {True: 20}][seed % 3]}
        model = ScorecardClassifier(6, pos_label=bool(seed % 5), **params).fit(X, y, weights)
        assert model.points_.dtype.kind == "i"
        if model.pos_label:
            assert_keeps_limits(model, X)
        assert np.abs(model.points_).max(initial=0) <= model.max_points
        is_above = model.total_points(X) > model.threshold_
        assert_array_equal(model.predict(X) == model.pos_label, is_above)


def test_the_risk_is_a_logistic_curve_that_expects_the_events_seen():
    X, y = noisy_rows()
    weights = np.random.default_rng(0).lognormal(size=len(y))
    model = ScorecardClassifier().fit(X, y, weights)
    risks, totals = model.predict_proba(X)[:, 1], model.total_points(X)
    assert_allclose(
        np.polyval(np.polyfit(totals, logit(risks), 1), totals), logit(risks), atol=1e-9
    )
    assert weights @ risks == pytest.approx(weights @ y, rel=1e-5)
    assert_allclose(model.rates_, np.unique(risks))
    assert_array_equal(model.predict(X), risks > 0.5)


@pytest.mark.parametrize("factor", [0.2, 4])
def test_class_weights_move_only_the_decision(factor):
    X, y = noisy_rows()
    plain = ScorecardClassifier().fit(X, y)
    model = ScorecardClassifier(class_weight={True: factor}).fit(X, y)
    assert card_of(model)[:2] == card_of(plain)[:2]
    risks = model.predict_proba(X)[:, 1]
    assert_array_equal(risks, plain.predict_proba(X)[:, 1])
    assert_array_equal(model.predict(X), factor * risks > 1 - risks)
    assert model.threshold_ != plain.threshold_


def test_whole_weights_are_repeats_and_neither_their_scale_nor_the_order_of_rows_matters():
    X, y = noisy_rows()
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    pairs = [((X, y, counts), (X[rows], y[rows]))]
    weights, order = rng.lognormal(size=len(y)), rng.permutation(len(y))
    pairs.append(((X, y, weights), (X[order], y[order], 1000 * weights[order])))
    for given, alike in pairs:
        first, second = (ScorecardClassifier().fit(*each) for each in (given, alike))
        assert card_of(first) == card_of(second)
        assert_allclose(first.rates_, second.rates_)
    with pytest.raises(ValueError, match="0 for all rows of one class"):
        ScorecardClassifier().fit(X, y, y * 1)


def test_a_planted_card_comes_back():
    rng, points = np.random.default_rng(0), [3, -2, 1, 2]
    X = np.tile(list(product([False, True], repeat=6)), (500, 1))
    y = rng.random(len(X)) < expit(0.5 * X[:, :4] @ points - 2)
    model = ScorecardClassifier(4).fit(X, y)
    assert model.points_.tolist() == points
    assert_allclose(model.rates_, expit(0.5 * model.totals_ - 2), atol=0.02)


def test_a_rare_class_is_ranked():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23_400, 8))
    risks = expit(X[:, :3] @ [0.6, -0.5, 0.4] - 4.3)
    y = rng.random(len(X)) < risks
    found = ScorecardClassifier().fit(X[:3400], y[:3400]).predict_proba(X[3400:])[:, 1]
    assert roc_auc_score(y[3400:], found) > roc_auc_score(y[3400:], risks[3400:]) - 0.1
    assert found.max() < 0.3


@pytest.mark.parametrize("include", [None, [5, 4, 0]])
def test_a_path_equals_separate_fits(include):
    X, y = noisy_rows()
    template = ScorecardClassifier(include=include, signs={1: -1}, pos_label=False)
    path, losses = template.fit_path(X, y), []
    assert list(path.values) == list(range(3 if include else 1, 11))
    for index, size in enumerate(path.values):
        model, separate = path.model(index), template.set_params(max_conditions=size).fit(X, y)
        assert card_of(model) == card_of(separate)
        assert_array_equal(model.predict_proba(X), separate.predict_proba(X))
        assert path.training_errors[index] == np.mean(model.predict(X) != y)
        losses.append(log_loss(y, model.predict_proba(X)))
    assert losses[-1] < losses[1] < losses[0]


def test_effort_and_max_time_limit_the_swaps(monkeypatch):
    X, y = noisy_rows(200, 40)
    X, tried = pd.DataFrame(X).add_prefix("x"), []
    original = likelihood._Search._tried
    monkeypatch.setattr(likelihood._Search, "_tried", lambda *a: tried.append(1) or original(*a))

    def n_tried(**options):
        tried.clear()
        assert_keeps_limits(ScorecardClassifier(include=["x9"], **options).fit(X, y), X)
        return len(tried)

    little, much = n_tried(effort=0.1), n_tried(effort=10)
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    assert max(little, n_tried(effort=1e9, max_time=5)) < much / 5


def test_each_kernel_is_compiled_once():
    X, y = noisy_rows()
    for table in (X[:, :1], np.asfortranarray(X, np.float32), pd.DataFrame(X).round().astype(str)):
        ScorecardClassifier(4, include=[0], max_time=9).fit(table, y, np.arange(len(y)) ** 0.5)
    kernels = [likelihood._add_by_bin, logistic.fit_weights, logistic.fit_points]
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 3
