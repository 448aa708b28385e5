import numpy as np
import pytest
from scipy import signal, stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score, get_scorer, get_scorer_names, make_scorer

from skcv_theory import estimate_interval
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.estimates.after_search import estimate_after_search
from skcv_theory.estimates.estimation import estimate_holdout
from tests.given import Guesses, Says, Scores, columns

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


def test_it_agrees_with_scipys_bca_on_skewed_errors():
    errors = np.random.default_rng(0).lognormal(size=100)
    found = estimate_interval(Guesses(), columns(errors), 0 * errors, MAE, n_resamples=20_000)
    theirs = stats.bootstrap([errors], np.mean, random_state=0).confidence_interval
    assert (found.lower, found.upper) == pytest.approx(theirs, abs=0.03 * width(found))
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
    assert width(found) / width(estimate_interval(Guesses(), X, y, MAE)) == pytest.approx(
        4, rel=0.1
    )
    assert (found.n_units, found.units) == (100, "groups")

    # A series with autocorrelation 0.8 has a mean three times as uncertain as independent rows.
    X, y = columns(20 + signal.lfilter([1], [1, -0.8], rng.normal(size=4000))), np.zeros(4000)
    rows, blocks = (
        estimate_interval(Guesses(), X, y, MAE, block_length=n, n_resamples=500) for n in (None, 60)
    )
    assert width(blocks) / width(rows) == pytest.approx(3, rel=0.2)


def test_a_difference_is_paired():
    errors = np.random.default_rng(0).exponential(size=(2, 200))
    X, y = columns(errors[0], errors[0] + 0.02 * errors[1]), np.zeros(200)
    found = estimate_interval(Guesses(), X, y, MAE, versus=Guesses(1))
    assert found.better
    assert -0.03 < found.lower < found.upper < -0.015


def test_a_choice_is_corrected_by_the_standard_error():
    errors = np.random.default_rng(0).uniform(size=2000)
    evidence = HoldoutPredictions.collect(Guesses(), columns(errors), 0 * errors, n_candidates=5000)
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
    assert "understates" in str(estimate_interval(Says(), columns(y), y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_length": 6}, "block_length must be an integer from 1 to 5"),
        ({"block_length": 2, "groups": np.arange(10)}, "groups and block_length"),
        ({"groups": np.zeros(10)}, "at least two groups"),
        ({"n_resamples": 1}, "n_resamples"),
        ({"metric": "r2"}, "r2 is undefined"),
        ({"metric": "mae"}, "Unknown metric"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        estimate_interval(Guesses(), columns(np.arange(10)), np.ones(10), **options)


def after_search(y, predictions, rows=None, **options):
    rows = np.arange(len(y)) if rows is None else rows
    winner = int((predictions == y[rows]).mean(axis=1).argmax())
    options = {"scoring": "accuracy", "n_resamples": 200, "name": "the winner"} | options
    return estimate_after_search(
        y, {"predict": predictions}, rows, classes=np.arange(2), winner=winner, **options
    )


def test_the_best_of_many_coins_is_still_a_coin():
    rng = np.random.default_rng(0)
    found = [
        after_search(rng.integers(2, size=200), rng.integers(2, size=(100, 200))) for _ in range(30)
    ]
    assert np.mean([each.observed for each in found]) == pytest.approx(0.588, abs=0.01)
    assert np.mean([each.estimate for each in found]) == pytest.approx(0.5, abs=0.012)
    assert sum(each.lower <= 0.5 <= each.upper for each in found) >= 28


def test_a_clear_winner_keeps_its_score_and_repeats_are_drawn_together():
    rng = np.random.default_rng(0)
    y, predictions = rng.integers(2, size=300), rng.integers(2, size=(20, 300)).astype(float)
    predictions[7], predictions[3] = y ^ (rng.random(300) < 0.1), np.nan
    once = after_search(y, predictions, metric=["error", "f1"])
    assert once["error"].estimate == pytest.approx(once["error"].observed, abs=0.005)
    rows = np.tile(np.arange(300), 3)
    thrice = after_search(y, predictions[:, rows], rows, metric=["error", "f1"])
    assert (thrice["f1"].lower, thrice["f1"].n_units) == (pytest.approx(once["f1"].lower), 300)
    assert after_search(y, predictions, groups=np.arange(300) // 10).n_units == 30
    with pytest.raises(ValueError, match="n_resamples=10000 or fewer"):
        after_search(y, predictions, scoring="rand_score", n_resamples=20_000)
