"""Thresholds keep their targets, on scores whose true rates are known exactly."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta, binom, norm

from skcv_theory.certificates import thresholds
from skcv_theory.certificates.thresholds import certified_threshold, ladder

DELTA, N_TRIALS = 0.1, 200
MOST_MISSES = binom.isf(1e-3, N_TRIALS, DELTA)


class Population:
    """Scores with finitely many values, and the chance of each value for either class."""

    def __init__(self, scores, negative, positive):
        self.scores, self.chances = scores, np.array([negative, positive])
        self.chances /= self.chances.sum()

    def mirrored(self):
        return Population(-self.scores, *self.chances[::-1])

    def draw(self, n_rows, rng):
        cells = rng.choice(self.chances.size, n_rows, p=self.chances.ravel())
        return self.scores[cells % len(self.scores)], cells >= len(self.scores)

    def rate(self, name, threshold):
        flagged = self.scores.astype(np.float64) >= threshold
        (fp, tp), (tn, fn) = (self.chances[:, each].sum(axis=1) for each in (flagged, ~flagged))
        right, wrong = {
            "recall": (tp, fn),
            "specificity": (tn, fp),
            "precision": (tp, fp),
            "npv": (tn, fn),
        }[name]
        return right / (right + wrong) if right + wrong else 1.0


def normal_scores(n_values, dtype=np.float64):
    scores = np.linspace(-3, 5, n_values)
    return Population(scores.astype(dtype), norm.pdf(scores), norm.pdf(scores, 2))


def n_misses(population, rate, target, choose, n_rows=300):
    rng, count = np.random.default_rng(0), 0
    for _ in range(N_TRIALS):
        try:
            threshold = choose(*population.draw(n_rows, rng), rate, target, DELTA)
        except ValueError:
            continue
        count += population.rate(rate, threshold) < target
    return count


def just_meeting(scores, is_positive, rate, target, delta):
    values = np.unique(scores)
    seen = Population(
        values, *((scores[is_positive == k, None] == values).sum(0) * 1.0 for k in (0, 1))
    )
    meeting = [value for value in values if seen.rate(rate, value) >= target]
    return max(meeting) if rate in ("recall", "npv") else min(meeting)


@pytest.mark.parametrize("n_values", [40, 2000], ids=["tied", "fine"])
@pytest.mark.parametrize("rate", thresholds.OTHER_RATE)
def test_the_target_holds_where_just_meeting_it_fails(rate, n_values):
    population = normal_scores(n_values, np.float32)
    assert n_misses(population, rate, 0.8, certified_threshold) <= MOST_MISSES
    assert n_misses(population, rate, 0.8, just_meeting, n_rows=60) > MOST_MISSES


@pytest.mark.parametrize(("rate", "n_values"), [("precision", 30), ("npv", 2000)])
def test_a_ladder_needs_its_correction(rate, n_values, monkeypatch):
    useless = Population(
        np.arange(n_values) / n_values, *np.outer([0.201, 0.799], np.ones(n_values))
    )
    monkeypatch.setattr(thresholds, "ladder", cache(ladder))
    population = useless if rate == "precision" else useless.mirrored()
    assert n_misses(population, rate, 0.8, certified_threshold) <= MOST_MISSES
    passes = thresholds._passes
    monkeypatch.setattr(thresholds, "_passes", lambda *given: passes(*given[:3], math.log(DELTA)))
    assert n_misses(population, rate, 0.8, certified_threshold) > MOST_MISSES


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rate", thresholds.OTHER_RATE)
def test_tied_scores_stay_on_their_side_when_their_last_bit_moves(rate, dtype):
    tied = Population(np.array([0.1, 0.3, 0.7], dtype), [0.4, 0.15, 0.005], [0.005, 0.15, 0.29])
    threshold = certified_threshold(*tied.draw(600, np.random.default_rng(0)), rate, 0.9, DELTA)
    for direction in (-1, 1):
        moved = Population(np.nextafter(tied.scores, dtype(direction)), *tied.chances)
        assert moved.rate(rate, threshold) == tied.rate(rate, threshold) > 0.9
    # Without the margin, the tie at the order statistic would come in, or drop out.
    nearest = tied.scores[abs(tied.scores - threshold).argmin()]
    assert threshold == pytest.approx(nearest, rel=10 * math.sqrt(np.finfo(dtype).eps))
    assert tied.rate(rate, 2 * float(nearest) - threshold) < 0.9


@pytest.mark.parametrize("n_values", [12, 1000], ids=["tied", "fine"])
@pytest.mark.parametrize("rate", thresholds.OF_ONE_CLASS)
def test_groups_are_the_units(rate, n_values):
    # A group's rows share one score, and groups with high scores are the large ones.
    rng, misses, sign = np.random.default_rng(0), np.zeros(2), 1 if rate == "recall" else -1
    for _ in range(N_TRIALS):
        values = rng.integers(n_values, size=50)
        groups = np.arange(50).repeat(4 + 8 * (values > n_values / 2))
        is_counted = rng.random(len(groups)) < 0.7
        data = sign * values[groups] * 1.0, is_counted == (sign > 0), rate, 0.7, DELTA
        found = [certified_threshold(*data, groups=each, unit=1) for each in (groups, None)]
        misses += [np.mean(np.arange(n_values) >= sign * each) < 0.7 for each in found]
    assert misses[0] <= binom.isf(1e-3, N_TRIALS, DELTA) < misses[1]


@pytest.mark.parametrize(("n_positives", "rank"), [(29, 1), (100, 5), (1000, 85)])
@pytest.mark.parametrize("has_groups", [False, True])
def test_recall_takes_the_known_order_statistic(n_positives, rank, has_groups):
    scores = np.r_[1 : n_positives + 1, np.linspace(0, 500, 40)]
    rows = np.arange(len(scores))
    groups = rows if has_groups else None
    found = certified_threshold(scores, rows < n_positives, "recall", 0.9, 0.05, groups=groups)
    assert rank * (1 - 1e-7) < found < rank


@pytest.mark.parametrize("seed", range(10))
def test_precision_takes_the_lowest_rung_that_passes(seed):
    scores, is_positive = normal_scores(20 + 50 * seed).draw(400, np.random.default_rng(seed))
    sizes, passing = ladder(400, 0.8, 0.05), []
    for value in np.sort(scores)[::-1][sizes]:
        right, wrong = (np.sum((scores > value) & (is_positive == k)) for k in (True, False))
        if right and beta.ppf(0.05 / len(sizes), right, wrong + 1) >= 0.8:
            passing.append(value)
    found = certified_threshold(scores, is_positive, "precision", 0.8, 0.05, unit=1)
    assert min(passing) < found < min(passing) + 1e-7
    assert certified_threshold(-scores, ~is_positive, "npv", 0.8, 0.05, unit=1) == -found


def test_a_refusal_gives_the_rows_needed_and_a_target_that_works():
    scores, is_positive = np.arange(128.0), np.arange(128) >= 100
    with pytest.raises(ValueError, match=r"takes 29 positive rows.* have 28 .* target of 0\.898 "):
        certified_threshold(scores, is_positive, "recall", 0.9, 0.05)
    assert 99.9999 < certified_threshold(scores, is_positive, "recall", 0.898, 0.05) < 100
    with pytest.raises(ValueError, match=r"a target of 0\.\d+ could") as refusal:
        certified_threshold(scores, is_positive, "precision", 0.95, 0.05)
    best = float(str(refusal.value).split("a target of ")[1].split()[0])
    assert certified_threshold(scores, is_positive, "precision", best, 0.05) > 90
    with pytest.raises(ValueError, match="No threshold"):
        certified_threshold(scores, is_positive, "precision", best + 0.01, 0.05)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("centre", "is_complement"), [(-40, False), (4, True)])
def test_a_tie_of_small_probabilities_outlasts_the_last_bit_of_its_log_odds(
    dtype, centre, is_complement
):
    log_odds = np.random.default_rng(0).normal(centre, 0.5, 200).astype(dtype)
    for nearby in np.nextafter(log_odds[:, None], np.array([-99, 0, 99], dtype)):
        tied, *moved = 1 - expit(nearby) if is_complement else expit(nearby)
        scores, is_positive = np.full(60, tied), np.arange(60) < 30
        assert float(min(moved)) >= certified_threshold(scores, is_positive, "recall", 0.9, 0.05)
        assert float(max(moved)) < certified_threshold(
            scores, is_positive, "specificity", 0.9, 0.05
        )
