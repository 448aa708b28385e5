import math

import numpy as np
import pytest
from scipy import stats

from skcv_theory import theory
from skcv_theory.theory.means import (
    _chance_by_race,
    _log_chance_by_integral,
    quantile_mean_bound,
    ratio_bound,
    tally,
)
from tests.theory.mean_oracle import log_mean_tail, log_tail

FIVE_PERCENT = math.log(0.05)
SHAPES = {
    "uniform": lambda rng, n: rng.random(n),
    "mostly small": lambda rng, n: rng.beta(0.05, 2, n),
    "mostly large": lambda rng, n: rng.beta(2, 0.05, n),
    "two points": lambda rng, n: rng.choice(rng.random(2), n, p=[0.95, 0.05]),
    "constant": lambda rng, n: np.full(n, rng.random()),
    "a cluster and outliers": lambda rng, n: np.where(
        rng.random(n) < 0.03, rng.integers(2, size=n), rng.random() * (1 - 1e-3 * rng.random(n))
    ),
}


def test_exact_values():
    for losses, limit in [([0.1, 0.2, 0.3, 0.4], 0.6493386), ([0.1] * 200, 0.1133803)]:
        assert theory.mean_bound(losses, log_delta=FIVE_PERCENT) == pytest.approx(limit, abs=2e-7)
    assert theory.mean_bound([1, 1], log_delta=FIVE_PERCENT) == 1
    assert theory.mean_bound([0.4], log_delta=FIVE_PERCENT) == pytest.approx(0.97)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_agrees_with_the_oracle_and_is_never_below_it(shape):
    rng = np.random.default_rng(0)
    for n in (1, 2, 5, 17, 60, 400):
        for delta in (0.8, 0.05, 1e-4, 1e-12, 1e-30):
            losses, level = SHAPES[shape](rng, n), math.log(delta)
            limit = theory.mean_bound(losses, log_delta=level)
            assert log_mean_tail(losses, limit) <= level < log_mean_tail(losses, limit - 2e-6)


def test_the_oracle_is_the_tail_of_a_dirichlet_mean():
    losses, rng = np.array([0.0, 0.1, 0.1, 0.7]), np.random.default_rng(0)
    means = rng.dirichlet(np.ones(5), 100_000) @ np.append(losses, 1)
    assert math.exp(log_mean_tail(losses, 0.6)) == pytest.approx(np.mean(means > 0.6), abs=0.003)


@pytest.mark.parametrize(("n", "k"), [(30, 0), (200_000, 1), (200_000, 9000), (200_000, 199_990)])
@pytest.mark.parametrize("delta", [0.05, 1e-30])
def test_many_losses_near_0_and_1_give_clopper_pearson(n, k, delta):
    blur = 1e-11 * np.random.default_rng(0).random(n)
    losses = np.abs((np.arange(n) < k) - blur)
    limit = theory.mean_bound(losses, log_delta=math.log(delta))
    assert limit == pytest.approx(stats.beta.isf(delta, k + 1, n - k), rel=1e-5)


def test_a_share_inverts_the_test():
    rng = np.random.default_rng(0)
    for n in (1, 8, 100):
        parts, rests = 3 * rng.random(n) * (rng.random(n) < 0.7), rng.exponential(size=n)
        limit = ratio_bound(parts, rests, np.ones(n), 4, FIVE_PERCENT)
        at, below = (
            log_tail(np.append((1 - r) * parts - r * rests, (1 - r) * 4))
            for r in (limit, limit - 1e-6)
        )
        assert at <= FIVE_PERCENT < below


@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize(("q", "rank"), [(0.5, 13), (0.2, 5)])
def test_a_quantile_of_limits_is_found_without_all_of_them(n, q, rank):
    rng = np.random.default_rng(n)
    for _ in range(2):
        samples = rng.choice([0, 0.25, 1], (25, n), p=[0.8, 0.15, 0.05])
        limits = [theory.mean_bound(each, log_delta=math.log(0.05 * q)) for each in samples]
        found = quantile_mean_bound(list(map(tally, samples)), q, FIVE_PERCENT)
        assert found == pytest.approx(sorted(limits)[rank - 1])


@pytest.mark.parametrize("losses", [[], [0.2, 1.1], [-1e-9], [np.nan], [[0.1, 0.2]]])
def test_bad_losses_are_refused(losses):
    with pytest.raises(ValueError, match="losses must"):
        theory.mean_bound(losses, log_delta=FIVE_PERCENT)
    with pytest.raises(ValueError, match="natural log"):
        theory.mean_bound([0.1], log_delta=0.05)


def test_rows_for_a_recall():
    def certifies(n):
        n_found = 9 * n // 10
        return n_found > 0 and stats.beta.ppf(0.05 / 4, n_found, n - n_found + 1) >= 0.8

    fewest = next(n for n in range(1, 1000) if certifies(n))
    options = {"prevalence": 0.04, "expected_recall": 0.9, "n_candidates": 4}
    assert theory.recall_holdout_size(0.8, **options) == 25 * fewest
    n = theory.recall_holdout_size(0.8, chance=0.95, **options)
    assert stats.binom.sf(fewest - 1, n - 1, 0.04) < 0.95 <= stats.binom.sf(fewest - 1, n, 0.04)
    with pytest.raises(ValueError, match="expected_recall"):
        theory.recall_holdout_size(0.8, prevalence=0.1, expected_recall=0.8)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_race_of_short_sums_agrees_with_the_integral(shape):
    rng = np.random.default_rng(0)
    for n in (1, 3, 20, 255):
        values, counts = tally(np.append(SHAPES[shape](rng, n), 1.0))
        for mean in rng.uniform(values.min(), min(values @ counts / (n + 1) + 0.3, 1), 5):
            raced = _chance_by_race(values - mean, counts, n + 1)
            expected = _log_chance_by_integral(values - mean, counts * 1.0)
            assert raced == pytest.approx(math.exp(expected), rel=1e-7, abs=1e-250)
