import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta

from skcv_theory import theory
from tests.theory import exact_values
from tests.theory.tail_oracle import gap_quantile, most_future_errors

LOG_5_PERCENT = math.log(0.05)


@pytest.mark.parametrize("case", exact_values.QUANTILES)
def test_quantiles_match_exact_values(case):
    n_errors, n, n_train, log_eta, epsilon, log_tail, is_tie = case
    found = theory.deviation_quantile(n_errors, n, n_train, log_eta=log_eta)
    assert found >= epsilon if is_tie else found == epsilon
    tail = theory.log_deviation_tail(n_errors, n, n_train, epsilon=epsilon, inclusive=True)
    assert tail == pytest.approx(log_tail, abs=1e-7)
    assert theory.log_deviation_tail(n_errors, n, n_train, epsilon=found) <= log_eta


@pytest.mark.parametrize("case", exact_values.HOLDOUTS)
def test_holdout_limits_match_exact_values(case):
    k, n_seen, n_future, level, most, risk, is_tie = case
    assert most <= theory.future_errors_bound(k, n_seen, n_future, log_delta=level) <= most + is_tie
    assert risk <= theory.risk_bound(k, n_seen, log_delta=level) <= risk * (1 + 1e-6)


@pytest.mark.parametrize("case", exact_values.TRAINING)
def test_training_limits_match_exact_values(case):
    k, n_seen, n_future, dimension, log_growth, most, risk = case
    assert theory.log_growth_vc(n_seen + n_future, dimension) == pytest.approx(log_growth)
    level = LOG_5_PERCENT - log_growth
    assert theory.future_errors_bound(k, n_seen, n_future, log_delta=level) == most
    ghosts = theory.future_errors_bound(k, n_seen, n_future, log_delta=level - math.log(4))
    assert ghosts / n_future == risk
    if n_future == 4 * n_seen:
        levels = {"log_delta": LOG_5_PERCENT, "log_growth": log_growth}
        assert theory.training_risk_bound(k, n_seen, **levels) == risk


@pytest.mark.parametrize(("kind", "arguments", "log_count"), exact_values.GROWTH)
def test_growth_counts_match_exact_values(kind, arguments, log_count):
    assert getattr(theory, f"log_growth_{kind}")(*arguments) == pytest.approx(log_count, rel=1e-12)


@pytest.mark.parametrize(("n", "delta", "confidence", "marginal", "rank"), exact_values.RANKS)
def test_ranks_match_exact_values(n, delta, confidence, marginal, rank):
    for level, expected in ((None, marginal), (confidence, rank)):
        assert theory.quantile_rank(n, delta=delta, confidence=level) == expected
        assert (theory.fewest_draws(delta=delta, confidence=level) <= n) == (expected is not None)


def test_tails_match_their_definitions():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n = int(rng.integers(2, 40))
        n_train, n_errors = int(rng.integers(1, n)), int(rng.integers(n + 1))
        level, k = 0.99 * rng.random() ** 4, min(n_errors, n_train)
        quantile = theory.deviation_quantile(n_errors, n, n_train, log_eta=math.log(level))
        assert quantile == float(gap_quantile(n_errors, n, n_train, level))
        most = theory.future_errors_bound(k, n_train, n - n_train, log_delta=math.log(level))
        assert most == most_future_errors(k, n_train, n - n_train, level)


@pytest.mark.parametrize(("k", "n"), [(0, 1), (307, 1337), (5, 10**7), (3 * 10**6, 10**7), (9, 10)])
@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-30])
def test_risk_bound_is_clopper_pearson_and_never_below(k, n, delta):
    expected = beta.isf(delta, k + 1, n - k)
    found = theory.risk_bound(k, n, log_delta=math.log(delta))
    assert expected <= found == pytest.approx(expected, rel=1e-4)


def test_a_huge_future_approaches_the_risk_bound():
    most = theory.future_errors_bound(20, 200, 10**15, log_delta=LOG_5_PERCENT)
    assert most / 10**15 == pytest.approx(theory.risk_bound(20, 200, log_delta=LOG_5_PERCENT))


def test_tail_of_a_small_case():
    tail = theory.log_deviation_tail(4, 10, 5, epsilon=0.8, inclusive=True)
    assert math.exp(tail) == pytest.approx(12 / 252)
    assert theory.log_deviation_tail(4, 10, 5, epsilon=0.8) == -math.inf


@pytest.mark.parametrize(
    ("target", "rate", "n_candidates"),
    [(0.05, "0", 1), (0.1, "0.05", 1), (0.1, "0.03", 20), (0.5, "0.37", 3), (0.9, "0.7", 1)],
)
def test_holdout_size_is_the_first_that_certifies(target, rate, n_candidates):
    def certifies(n):
        k = math.ceil(Fraction(rate) * n)
        return k < n and beta.isf(0.05 / n_candidates, k + 1, n - k) <= target

    size = theory.holdout_size(target, expected_error=float(rate), n_candidates=n_candidates)
    assert size == next(filter(certifies, range(1, 5000)))


@pytest.mark.parametrize("n", [4, 10, 60, 400])
@pytest.mark.parametrize("log_eta", [-0.5, -3.0, -20.0])
def test_equations_12_and_13_lie_above_the_exact_quantile(n, log_eta):
    for n_errors in range(0, n + 1, 1 + n // 100):
        exact = theory.deviation_quantile(n_errors, n, n // 2, log_eta=log_eta)
        assert exact <= theory.absolute_deviation_bound(n, n // 2, log_eta=log_eta)
        assert exact <= theory.relative_deviation_bound(n_errors, n, n // 2, log_eta=log_eta)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.risk_bound(1, 10, log_delta=0.05), "natural log"),
        (lambda: theory.risk_bound(11, 10, log_delta=-3), "n_errors"),
        (lambda: theory.future_errors_bound(1, 10, 0, log_delta=-3), "n_future"),
        (lambda: theory.deviation_quantile(1, 10, 10, log_eta=-3), "n_train"),
        (lambda: theory.deviation_quantile(1, 10, 5, log_eta=math.nan), "log_eta"),
        (lambda: theory.holdout_size(0.05, expected_error=0.05), "expected_error"),
        (lambda: theory.holdout_size(0.1 + 1e-9, expected_error=0.1), "limit"),
        (lambda: theory.absolute_deviation_bound(100, 80, log_eta=-3), "equal halves"),
        (lambda: theory.relative_deviation_bound(5, 100, 80, log_eta=-3), "equal halves"),
        (lambda: theory.vc_deviation_bound(101, 50, 3, log_delta=-3), "equal halves"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
