import numpy as np
import pytest
from scipy import signal, stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import (
    cohen_kappa_score,
    get_scorer,
    get_scorer_names,
    make_scorer,
    precision_score,
)

from skcv_theory import estimate_interval
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.estimates.estimation import estimate_holdout
from tests.given import Guesses, Says, Scores, columns, from_confusion

MAE = "neg_mean_absolute_error"


def width(found):
    return found.upper - found.lower


@pytest.mark.parametrize(
    "name", [n for n in get_scorer_names() if not n.endswith(("_samples", "k_accuracy"))]
)
@pytest.mark.filterwarnings("ignore:.*perfect score")
def test_every_scorer_name_has_an_estimate_with_its_natural_sign(name):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)
    model, X = Scores(), columns(0.3 * y + 0.7 * rng.random(60))
    if name.endswith(("error", "deviance", "variance", "r2", "error_score")):
        model, y = Guesses(), y + 0.5
    found = estimate_interval(model, X, y, name, n_resamples=4)
    sign = -1 if name.startswith("neg_") else 1
    assert found.observed == pytest.approx(sign * get_scorer(name)(model, X, y))
    assert found.greater_is_better == (sign > 0)
    assert found.lower <= found.observed == found.estimate <= found.upper


def test_it_agrees_with_scipys_bca_on_a_skewed_and_bounded_loss():
    risks = np.random.default_rng(0).beta(0.5, 3, size=100)
    y = np.zeros(100, int)
    found = estimate_interval(Scores(), columns(risks), y, "brier_score", n_resamples=20_000)
    theirs = stats.bootstrap([risks**2], np.mean, random_state=0).confidence_interval
    assert (found.lower, found.upper) == pytest.approx(tuple(theirs), abs=0.03 * width(found))
    assert found.upper - found.observed > 1.2 * (found.observed - found.lower)


def test_a_replayed_scorer_gives_the_interval_of_our_own_code():
    rng = np.random.default_rng(0)
    X, y = columns(rng.normal(size=50)), rng.normal(size=50)
    twice = make_scorer(lambda y, p: 2 * np.mean(abs(y - p)), greater_is_better=False)
    ours, theirs = (estimate_interval(Guesses(), X, y, m, n_resamples=300) for m in (MAE, twice))
    assert (theirs.lower, theirs.upper) == pytest.approx((2 * ours.lower, 2 * ours.upper))
    assert estimate_interval(Guesses(), X, y, MAE, n_resamples=300) == ours
    assert estimate_interval(Guesses(), X, y, MAE, n_resamples=300, random_state=1) != ours
    kappa = estimate_interval(
        Says(), X > 0, X[:, 0] > 0.5, make_scorer(cohen_kappa_score), n_resamples=9
    )
    assert (kappa.metric, kappa.baseline) == ("cohen_kappa_score", 0)


def test_groups_and_blocks_widen_it_as_the_dependence_demands():
    rng = np.random.default_rng(0)
    errors, groups = rng.uniform(size=100), np.arange(1600) // 16
    X, y = columns(errors[groups]), np.zeros(1600)
    found = estimate_interval(Guesses(), X, y, MAE, groups=groups)
    as_rows = estimate_interval(Guesses(), X, y, MAE, groups=range(1600))
    assert width(found) / width(as_rows) == pytest.approx(4, rel=0.2)
    assert (found.n_units, found.units) == (100, "groups")

    # A series with autocorrelation 0.8 has a mean three times as uncertain as independent rows.
    X, y = columns(20 + signal.lfilter([1], [1, -0.8], rng.normal(size=4000))), np.zeros(4000)
    rows, blocks = (
        estimate_interval(Guesses(), X, y, MAE, block_length=n, n_resamples=500) for n in (None, 60)
    )
    assert width(blocks) / width(rows) == pytest.approx(3, rel=0.25)


def test_a_difference_is_paired():
    errors = np.random.default_rng(0).exponential(size=(2, 200))
    X, y = columns(errors[0], errors[0] + 0.02 * errors[1]), np.zeros(200)
    found = estimate_interval(Guesses(), X, y, MAE, versus=Guesses(1))
    assert found.better
    assert -0.03 < found.lower < found.upper < -0.015


def test_a_choice_is_corrected_by_the_standard_error():
    errors = np.random.default_rng(0).uniform(size=2000)
    evidence = HoldoutPredictions.collect(
        Guesses(), columns(errors), 0 * errors, delta_share=DeltaShare(5000, -np.log(5000))
    )
    found = estimate_holdout(evidence, MAE, side="worst")
    assert found.upper - found.observed == pytest.approx(
        stats.norm.isf(1e-5) * stats.sem(errors), rel=0.05
    )
    assert found.lower == 0


def test_several_outputs_and_rare_classes():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2, 40, 2))
    model = LinearRegression().fit(X, y)
    assert estimate_interval(model, X, y, "r2", n_resamples=9).observed == pytest.approx(
        model.score(X, y)
    )
    y = np.arange(50) < 2
    found = estimate_interval(Scores(), rng.random((50, 1)), y, "roc_auc")
    assert found.n_resamples == pytest.approx(2000 * (1 - (48 / 50) ** 50), rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_length": 6}, "block_length must be an integer from 1 to 5"),
        ({"block_length": 2, "groups": np.arange(10) // 2}, "groups and block_length"),
        ({"groups": np.zeros(10)}, "at least two groups"),
        ({"n_resamples": 1}, "n_resamples"),
        ({"metric": "r2"}, "r2 is undefined"),
        ({"metric": "mae"}, "Unknown metric"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        estimate_interval(Guesses(), columns(np.arange(10)), np.ones(10), **options)


def weighted_sample(n):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    return columns(y ^ (rng.random(n) < np.where(y, 0.1, 0.3))), y, rng.exponential(size=n)


@pytest.mark.parametrize("n", [600, 12_000])
def test_weights_travel_with_their_rows(n):
    X, y, weights = weighted_sample(n)
    found = estimate_interval(Says(), X, y, "precision", sample_weight=weights)
    assert found.observed == pytest.approx(precision_score(y, X[:, 0], sample_weight=weights))
    pulls = weights * X[:, 0] * (y - found.observed) / (weights @ X[:, 0])
    assert width(found) == pytest.approx(3.92 * np.linalg.norm(pulls), rel=0.08)


def test_any_scorer_that_takes_weights_is_given_them():
    X, y, weights = weighted_sample(200)
    own = make_scorer(lambda y, p, sample_weight=None: np.average(y == p, weights=sample_weight))
    options = {"sample_weight": weights, "n_resamples": 300}
    ours, theirs = (estimate_interval(Says(), X, y, m, **options) for m in ("accuracy", own))
    assert (theirs.lower, theirs.upper) == pytest.approx((ours.lower, ours.upper))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        estimate_interval(Says(), X, y, make_scorer(lambda y, p: np.mean(y == p)), **options)


@pytest.mark.parametrize("n", [600, 12_000])
def test_a_class_mix_draws_within_classes_and_reweights(n):
    (X, y, _), shares = weighted_sample(n), np.array([0.9, 0.1])
    found = estimate_interval(Says(), X, y, class_mix=dict(enumerate(shares)))
    rates = np.bincount(y, X[:, 0] == y) / np.bincount(y)
    assert found.observed == pytest.approx(shares @ rates)
    variance = shares**2 @ (rates * (1 - rates) / np.bincount(y))
    assert width(found) == pytest.approx(3.92 * variance**0.5, rel=0.08)


def test_a_fixed_mix_takes_the_classes_shares_out_of_the_uncertainty():
    X, y = from_confusion([[490, 10], [490, 10]])
    fixed = estimate_interval(Says(), X, y, class_mix="observed")
    assert width(fixed) / width(estimate_interval(Says(), X, y)) == pytest.approx(0.28, abs=0.04)
