import numpy as np
import pytest
from sklearn.metrics import make_scorer

from skcv_theory.estimates.after_search import estimate_after_search


def after_search(y, predictions, rows=None, **options):
    rows = np.arange(len(y)) if rows is None else rows
    options = {
        "folds": np.arange(len(rows)) * 5 // len(rows),
        "winner": int((predictions == y[rows]).mean(axis=1).argmax()),
        "classes": np.arange(2),
        "scoring": "accuracy",
        "n_resamples": 200,
        "name": "the winner",
    } | options
    return estimate_after_search(y, {"predict": predictions}, rows, **options)


def one_good_candidate(n=300):
    rng = np.random.default_rng(0)
    y, predictions = rng.integers(2, size=n), rng.integers(2, size=(20, n)).astype(float)
    predictions[7], predictions[3] = y ^ (rng.random(n) < 0.1), np.nan
    return y, predictions


def test_the_best_of_many_coins_is_still_a_coin():
    rng = np.random.default_rng(0)
    found = [
        after_search(rng.integers(2, size=200), rng.integers(2, size=(100, 200))) for _ in range(20)
    ]
    assert np.mean([each.observed for each in found]) == pytest.approx(0.588, abs=0.01)
    assert np.mean([each.estimate for each in found]) == pytest.approx(0.5, abs=0.012)
    assert sum(each.lower <= 0.5 <= each.upper for each in found) >= 19


def test_a_clear_winner_keeps_its_score_and_repeats_are_drawn_together():
    y, predictions = one_good_candidate()
    once = after_search(y, predictions, metric=["error", "f1"])
    assert once["error"].estimate == pytest.approx(once["error"].observed, abs=0.005)
    rows = np.tile(np.arange(300), 3)
    thrice = after_search(y, predictions[:, rows], rows, metric=["error", "f1"])
    assert (thrice["f1"].lower, thrice["f1"].n_units) == (pytest.approx(once["f1"].lower), 300)
    assert after_search(y, predictions, groups=np.arange(300) // 10).n_units == 30
    blocks = after_search(y, predictions, block_length=10)
    assert (blocks.n_units, blocks.units) == (30, "blocks")
    with pytest.raises(ValueError, match="n_resamples=10000 or fewer"):
        after_search(y, predictions, scoring="rand_score", n_resamples=20_000)


def test_leave_one_out_chooses_as_one_fold_does():
    rng = np.random.default_rng(0)
    y, predictions = rng.integers(2, size=40), rng.integers(2, size=(10, 40))
    assert after_search(y, predictions, folds=np.arange(40)) == after_search(
        y, predictions, folds=np.zeros(40, int)
    )


def specificity_at_recall(y, predictions):
    return np.mean(predictions[y == 0] == 0) * (np.mean(predictions[y == 1]) >= 0.9)


def test_the_choice_goes_by_the_mean_over_folds():
    # The bold candidate has a recall of 94% in all, but of 70% in one fold. The other misses none.
    y, places = np.arange(1000) % 2, np.arange(1000) // 2
    bold = np.where(y, places >= 30, places % 10 < 2)
    careful = np.where(y, True, places % 100 < 28)
    options = {"scoring": make_scorer(specificity_at_recall), "metric": "specificity", "winner": 1}
    found = after_search(y, np.array([bold, careful]) * 1, **options)
    assert found.estimate == pytest.approx(found.observed, abs=0.01)
    pooled = after_search(y, np.array([bold, careful]) * 1, folds=0 * y, **options)
    assert pooled.estimate == pytest.approx(0.8, abs=0.01)


def test_subgroups_share_one_choice():
    y, predictions = one_good_candidate()
    sites = np.where(np.arange(300) < 240, "large", "small")
    predictions[8] = np.where(sites == "small", y, 1 - y)
    sites[0] = "lone"
    found = after_search(y, predictions, by=sites)
    for site in ("large", "small"):
        own = np.mean((predictions[7] == y)[sites == site])
        assert (found[site].observed, found[site].n_rows) == (own, np.sum(sites == site))
        assert found[site].estimate == pytest.approx(own, abs=0.015)
    assert (found["lone"].lower, found["lone"].upper) == (0, 1)


def test_a_winner_without_mistakes_is_not_certain():
    y, predictions = one_good_candidate(60)
    predictions[7] = y
    assert after_search(y, predictions).lower == pytest.approx(0.025 ** (1 / 60), abs=1e-4)
