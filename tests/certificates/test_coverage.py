"""How often certificates miss a known truth, with each correction and without it.

A population is a finite table, drawn from with replacement, so its true values are exact.
"""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs

from skcv_theory import certify, certify_predictions
from skcv_theory.metrics import CappedAbsoluteError, Cost, ErrorQuantile, FBeta, NetBenefit
from skcv_theory.metrics.names import resolve
from skcv_theory.metrics.outcomes import Outcomes, Targets
from tests.given import Guesses, Says, Scores, columns, from_confusion

pytestmark = pytest.mark.slow

DELTA, COSTS = 0.2, np.array([[0, 1], [8, 0]])


def of_labels(function, **options):
    return lambda y, p: function(y, p > 0.5, **options)


# The metric, and its value on a table by other code.
CASES = {
    "error": ("error", of_labels(theirs.zero_one_loss)),
    "cost": (Cost(COSTS), lambda y, p: COSTS[y, (p > 0.5) * 1].mean()),
    "benefit": (NetBenefit(0.4), lambda y, p: np.mean((p >= 0.4) * (y - (1 - y) * 0.4 / 0.6))),
    "brier": ("brier_score", theirs.brier_score_loss),
    "capped": (CappedAbsoluteError(0.8), lambda y, p: np.minimum(abs(y - p), 0.8).mean()),
    "recall": ("recall", of_labels(theirs.recall_score)),
    "precision": ("precision", of_labels(theirs.precision_score)),
    "npv": ("npv", of_labels(theirs.precision_score, pos_label=0)),
    "f1": ("f1", of_labels(theirs.f1_score)),
    "f3": (FBeta(3), of_labels(theirs.fbeta_score, beta=3)),
    "balanced": ("balanced_accuracy", of_labels(theirs.balanced_accuracy_score)),
    "f1 macro": ("f1_macro", of_labels(theirs.f1_score, average="macro")),
    "quantile": (ErrorQuantile(0.8), lambda y, p: np.quantile(abs(y - p), 0.8, method="higher")),
    "auc": ("roc_auc", theirs.roc_auc_score),
    "events": ("observed_to_expected", lambda y, p: y.sum() / p.sum()),
}
DIFFERENCES = ["error minus", "benefit minus", "recall minus", "precision minus", "auc minus"]


class Population:
    """Labels and two models' probabilities. 0.3 of the rows are positive."""

    def __init__(self, case, shape):
        rng, self.is_difference = np.random.default_rng(0), case.endswith(" minus")
        self.metric, value = CASES[case.removesuffix(" minus")]
        self.y = (np.arange(2000) < 600).astype(int)
        if shape == "skewed":
            errors = rng.beta(0.4, 1.4, (2000, 2)) ** (1 - 0.4 * self.y[:, None])
        else:
            errors = np.where(rng.random((2000, 2)) < 0.15 + 0.15 * self.y[:, None], 0.97, 0.02)
        self.X = abs(self.y[:, None] - errors)
        self.truth = value(self.y, self.X[:, 0]) - self.is_difference * value(self.y, self.X[:, 1])
        self.model = Guesses if case in ("capped", "quantile") else Scores

    def like(self, y, rng):
        """Fresh rows with these labels."""
        return np.where(y == 1, rng.integers(600, size=y.shape), rng.integers(600, 2000, y.shape))

    def misses(self, rows, **options):
        versus = self.model(column=1) if self.is_difference else None
        # Draws with replacement look like copies, so they are declared independent.
        options = {"delta": DELTA, "versus": versus, "groups": range(len(rows))} | options
        found = certify(self.model(), self.X[rows], self.y[rows], self.metric, **options)
        return not found.lower - 1e-12 <= self.truth <= found.upper + 1e-12

    def luckiest(self, candidates):
        model, y = self.model(), self.y[candidates[0]]
        targets = Targets(y, getattr(model, "classes_", None))
        metric = resolve(self.metric, Outcomes(targets, {}))

        def score(X):
            return metric.value(
                Outcomes(targets, {m: getattr(model, m)(X) for m in metric.methods[-1:]})
            )

        scores = [
            score(X) - (score(X[:, 1:]) if self.is_difference else 0) for X in self.X[candidates]
        ]
        return candidates[np.argmax(metric.sign * np.array(scores))]


population = cache(Population)


def exceeds(misses, delta=DELTA):
    """Whether there are more misses than chance explains, at a rate of `delta`."""
    return stats.binom.sf(sum(misses) - 1, len(misses), delta) < 0.01


@pytest.mark.parametrize("shape", ["skewed", "two-point"])
@pytest.mark.parametrize("case", [*CASES, *DIFFERENCES])
def test_few_rows(case, shape):
    rng, people = np.random.default_rng(1), population(case, shape)
    n_runs = 30 if "auc" in case else 120
    labels = (rng.random((n_runs, 25)) < 0.3).astype(int)
    labels[:, 0] |= "auc" in case
    assert not exceeds([people.misses(rows) for rows in people.like(labels, rng)])


@pytest.mark.parametrize("case", [*list(CASES)[:-1], "error minus", "recall minus", "auc minus"])
def test_the_choice(case):
    rng, n = np.random.default_rng(2), 250 if "auc" in case else 40
    people = population(case, "two-point" if case in ("cost", "f3") else "skewed")
    labels = rng.random((24, 1, 150)) < 0.3
    winners = [people.luckiest(people.like(y.repeat(n, 0), rng)) for y in labels]
    assert not exceeds([people.misses(rows, n_candidates=n) for rows in winners])
    assert exceeds([people.misses(rows) for rows in winners])


@pytest.mark.parametrize(
    "case", ["error", "cost", "brier", "recall", "f1", "f3", "quantile", "error minus"]
)
def test_the_sides(case):
    people = population(case, "skewed")
    samples = np.random.default_rng(3).integers(2000, size=(70, 600))
    assert not exceeds([people.misses(rows, side="both", delta=0.45) for rows in samples], 0.45)
    assert exceeds([people.misses(rows, side="both", delta=0.9) for rows in samples], 0.45)


@pytest.mark.parametrize("case", [case for case in [*CASES, *DIFFERENCES] if "auc" not in case])
def test_groups(case):
    rng = np.random.default_rng(4)
    people = population(case, "two-point" if case in ("capped", "f3") else "skewed")
    options, grouped, as_rows = {"side": "both"}, [], []
    for _ in range(30):
        groups = np.arange(30).repeat(rng.integers(5, 60, 30))
        shared, own = rng.integers(2000, size=30)[groups], rng.integers(2000, size=len(groups))
        rows = np.where(rng.random(len(groups)) < 0.9, shared, own)
        grouped.append(people.misses(rows, groups=groups, **options))
        as_rows.append(people.misses(rows, **options))
    assert not exceeds(grouped)
    assert exceeds(as_rows)


@pytest.mark.parametrize("shape", ["skewed", "two-point"])
@pytest.mark.parametrize(
    "case", ["error", "cost", "benefit", "brier", "precision", "npv", "f1", "f3", "events"]
)
def test_a_class_mix(case, shape):
    people, y = population(case, shape), np.repeat([0, 1], [60, 340])
    samples = people.like(np.tile(y, (30, 1)), np.random.default_rng(5))
    assert not exceeds(
        [people.misses(rows, side="both", class_mix={0: 0.7, 1: 0.3}) for rows in samples]
    )
    assert exceeds([people.misses(rows, side="both") for rows in samples])


def test_the_tight_deals_of_auc_pay_for_being_picked():
    people = population("auc", "skewed")
    samples = people.like(np.tile([0, 1], (160, 600)), np.random.default_rng(8))
    assert not exceeds([people.misses(rows, delta=0.1) for rows in samples[:60]], 0.1)
    assert exceeds([people.misses(rows, delta=0.5) for rows in samples], 0.1)  # each deal at 0.1


def test_a_list():
    rng, names, alone, together = np.random.default_rng(6), ["recall", "specificity"], [], []
    for _ in range(200):
        hits, rejections = rng.binomial(500, 0.7, 2)
        table = from_confusion([[rejections, 500 - rejections], [500 - hits, hits]])
        together.append(
            max(each.lower for each in certify(Says(), *table, names, delta=DELTA).values()) > 0.7
        )
        alone.append(max(certify(Says(), *table, name, delta=DELTA).lower for name in names) > 0.7)
    assert not exceeds(together)
    assert exceeds(alone)


@pytest.mark.parametrize("case", ["recall", "precision", "brier"])
def test_subgroups_with_tied_scores(case):
    """Each subgroup has its own share of positives and its own scores, which take five values."""
    rng, (metric, value) = np.random.default_rng(9), CASES[case]
    by = np.arange(10).repeat(1000)
    y = (rng.random(len(by)) < 0.3 + 0.04 * by).astype(int)
    scores = 0.1 + 0.2 * rng.binomial(4, np.where(y, 0.6 + 0.01 * by, 0.35)).round(1)
    truths = [value(y[by == k], scores[by == k] - 1e-12) for k in range(10)]

    def misses(rows, delta):
        options = {"threshold": 0.6, "by": by[rows], "delta": delta}
        found = certify_predictions(y[rows], scores[rows], metric, **options)
        return any(not each.lower <= truths[k] <= each.upper for k, each in found.items())

    samples = rng.integers(len(y), size=(30, 3000))
    assert not exceeds([misses(rows, 0.09) for rows in samples], 0.09)
    assert exceeds([misses(rows, 0.9) for rows in samples], 0.09)  # each subgroup at 0.09


def test_observed_to_expected_allows_for_a_row_that_was_not_seen():
    """A rare row of high risk holds most of the expected events, and most samples lack it."""
    rng, truth, ours, plain = np.random.default_rng(10), 0.3 / (0.98 * 0.005 + 0.02), [], []
    for _ in range(60):
        y, risks = rng.random(40) < 0.3, np.where(rng.random(40) < 0.02, 1, 0.005)
        found = certify_predictions(y, risks, "observed_to_expected", delta=DELTA)
        ours.append(not found.lower <= truth <= found.upper)
        events = stats.binomtest(int(y.sum()), 40).proportion_ci(1 - DELTA)
        plain.append(not events.low <= truth * risks.mean() <= events.high)  # expected as known
    assert not exceeds(ours)
    assert exceeds(plain)


def test_a_rare_class_that_the_rows_lack():
    rng, kept, dropped = np.random.default_rng(7), [], []
    for _ in range(40):
        y = rng.choice(3, 100, p=[0.5, 0.495, 0.005])
        X = columns(y % 2)  # the rare class is never found
        kept.append(certify(Says((0, 1, 2)), X, y, "recall_macro", delta=DELTA).lower > 2 / 3)
        dropped.append(certify(Says(np.unique(y)), X, y, "recall_macro", delta=DELTA).lower > 2 / 3)
    assert not exceeds(kept)
    assert exceeds(dropped)


@pytest.mark.parametrize("delta", [0.05, 0.25, 0.6])
def test_the_observed_mix_exactly(delta):
    """Every count of errors is enumerated, for classes whose error rates differ."""
    n, worst = 6, {"observed": 0, None: 0}
    for mix, n_first in itertools.product(worst, (1, 2, 3)):
        y = (np.arange(n) >= n_first).astype(int)
        tables = (columns(y ^ (np.arange(n) < k)) for k in range(n + 1))
        limits = np.array(
            [certify(Says(), X, y, "error", delta=delta, class_mix=mix).upper for X in tables]
        )
        # The worst truth lies just above a limit.
        for truth, first in itertools.product(limits[:-1] + 1e-9, np.linspace(0, 1, 21)):
            for own, other in ((n_first, n - n_first), (n - n_first, n_first)):
                if 0 <= (second := (truth * n - first * own) / other) <= 1:
                    chances = np.convolve(
                        *(
                            stats.binom.pmf(range(m + 1), m, p)
                            for m, p in ((own, first), (other, second))
                        )
                    )
                    worst[mix] = max(worst[mix], chances[limits < truth].sum())
    assert worst["observed"] <= delta < worst[None]


@pytest.mark.parametrize("order", [1, -1])
def test_auc_in_a_log_that_is_sorted_by_score(order):
    # Half of the blocks get a second negative, and here the positives' scores decide which.
    rng, truth, misses = np.random.default_rng(9), stats.norm.cdf(1 / np.sqrt(10)), []
    for _ in range(80):
        scores = np.append(rng.normal(1, 3, 40), rng.normal(0, 1, 60))
        rows = np.argsort(order * scores)
        found = certify_predictions(rows < 40, scores[rows], "roc_auc", delta=0.3)
        misses.append(found.lower > truth)
    assert any(misses)
    assert not exceeds(misses, 0.3)


def test_for_stratified_rows_accuracy_holds_at_their_own_class_mix_and_not_at_the_populations():
    rng, misses = np.random.default_rng(0), np.zeros(2)
    # The rare classes, which are predicted badly, lose their rows when the shares are rounded.
    counts, population = np.r_[[20] * 5, [0] * 95], np.r_[[0.17] * 5, [0.15 / 95] * 95]
    recalls, y = np.r_[np.linspace(0.6, 1, 5), [0] * 95], np.arange(100).repeat(counts)
    for _ in range(500):
        predicted = np.where(rng.random(100) < recalls[y], y, (y + 1) % 5)
        found = certify_predictions(y, predicted, "accuracy", delta=DELTA)
        assert found.assumptions().endswith("if stratified, it holds at their class mix.")
        misses += found.lower > np.array([recalls[y].mean(), recalls @ population])
    assert misses[0] <= 500 * DELTA < misses[1]


def test_the_claim_for_stratified_rows_is_exact_wherever_it_is_made():
    """Each row is right with a chance of its own, which is the least that a class can have."""
    worst = np.zeros(2)
    for n_rows, side in itertools.product([2, 3, 5, 12, 30], ["worst", "both"]):
        y = np.arange(n_rows) % 2
        found = [
            certify_predictions(y, y ^ (np.arange(n_rows) >= k), "accuracy", delta=DELTA, side=side)
            for k in range(n_rows + 1)
        ]
        lower, upper = np.array([(each.lower, each.upper) for each in found]).T
        is_claimed = np.array(["it holds at" in each.assumptions() for each in found])
        edges = np.r_[lower[1:] - 1e-9, upper[upper < 1] + 1e-9]
        for mean, n_wrong, n_right in itertools.product(edges, range(n_rows), range(n_rows)):
            # The extremes have some rows that are always wrong or right, and the rest alike.
            n_rest = n_rows - n_wrong - n_right
            if n_rest > 0 and 0 <= (chance := (mean * n_rows - n_right) / n_rest) <= 1:
                chances = stats.binom.pmf(np.arange(n_rows + 1) - n_right, n_rest, chance)
                is_missed = (mean < lower) | (upper < mean)
                worst = np.maximum(worst, [chances @ (is_missed & is_claimed), chances @ is_missed])
    assert worst[0] <= DELTA < worst[1]
