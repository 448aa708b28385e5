"""Samples on which a plain bootstrap misleads: heavy tails, few events, and undefined values."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs
from sklearn.datasets import load_iris
from sklearn.metrics import make_scorer
from sklearn.svm import SVC

from skcv_theory import estimate_interval
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.estimates import bootstrap
from skcv_theory.estimates.estimation import estimate_holdout
from tests.given import Guesses, Says, Scores, columns, from_confusion

RMSE = "root_mean_squared_error"


def limits(found):
    return found.lower, found.upper


def without_unseen_rows(monkeypatch):
    monkeypatch.setattr(bootstrap, "unseen_shifts", lambda *_: {-1: 0, 1: 0})


def intervals(draw_errors, metric, n_runs, **options):
    """On 50 rows with a signal of variance 9. The rival has normal errors."""
    rng, found = np.random.default_rng(0), []
    for _ in range(n_runs):
        y, other = rng.normal(size=(2, 50)) * [[3], [1]]
        X = columns(y + draw_errors(rng), y + other)
        found.append(limits(estimate_interval(Guesses(), X, y, metric, n_resamples=200, **options)))
    return np.array(found).T


@pytest.mark.parametrize(
    ("metric", "truth", "options"),
    [(RMSE, np.e, {}), ("r2", 1 - np.e**2 / 9, {}), (RMSE, np.e - 1, {"versus": Guesses(1)})],
    ids=["rmse", "r2", "difference"],
)
def test_heavy_tails_are_covered_at_a_bounded_cost_in_width(metric, truth, options, monkeypatch):
    def coverage_and_width():
        lower, upper = intervals(lambda rng: rng.lognormal(size=50), metric, 100, **options)
        normal = intervals(lambda rng: rng.normal(size=50), metric, 40, **options)
        return np.mean((lower <= truth) & (truth <= upper)), np.ptp(normal, axis=0).mean()

    coverage, width = coverage_and_width()
    without_unseen_rows(monkeypatch)
    plain_coverage, plain_width = coverage_and_width()
    assert plain_coverage < 0.9 <= coverage
    assert width <= 2.25 * plain_width


def test_a_heavy_tail_widens_only_the_worst_side_of_any_scorer(monkeypatch):
    errors = np.random.default_rng(0).lognormal(size=60)
    X, y = columns(5 + errors, errors / (1 + errors.max())), np.full(60, 5.0)
    cases = [(Guesses(), y, name) for name in (RMSE, "mean_squared_log_error")]
    cases.append((Scores(column=1), np.zeros(60, int), "log_loss"))

    def found():
        return [limits(estimate_interval(m, X, y, name, n_resamples=200)) for m, y, name in cases]

    widened = np.array(found())
    without_unseen_rows(monkeypatch)
    plain = np.array(found())
    assert (widened[:, 0] == plain[:, 0]).all()
    assert (widened[:, 1] > 1.2 * plain[:, 1]).all()


def test_log_loss_allows_for_certainties_that_are_seldom_wrong():
    # If one certainty in 200 is wrong, a third of such samples show none of them.
    risks, y = np.tile([0, 1, 0.3, 0.7], 100), np.tile([0, 1], 200)
    found = estimate_interval(Scores(), columns(risks), y, "log_loss", n_resamples=200)
    assert found.upper > found.observed - np.log(np.finfo(float).eps) / 400


@pytest.mark.parametrize(("hits", "n"), [(8, 8), (3, 3), (7, 8), (0, 5), (97, 100)])
@pytest.mark.parametrize("metric", ["recall", "sensitivity"])
def test_few_misses_or_hits_get_the_exact_limits(hits, n, metric):
    found = estimate_interval(Says(), *from_confusion([[50, 10], [n - hits, hits]]), metric)
    assert limits(found) == pytest.approx(tuple(stats.binomtest(hits, n).proportion_ci()), abs=1e-5)
    assert (found.observed, found.method) == (hits / n, "Clopper-Pearson")


def test_a_stricter_level_needs_more_events_to_resample():
    X, y = from_confusion([[96, 4], [0, 0]])
    methods = [estimate_interval(Says(), X, y, delta=delta).method for delta in (0.05, 0.001)]
    assert methods == ["BCa bootstrap", "Clopper-Pearson"]


def test_exact_limits_count_groups_and_blocks_as_one_each():
    X, y = from_confusion([[40, 0], [0, 40]])
    for units in ({"groups": np.arange(80) // 8}, {"block_length": 8}):
        assert estimate_interval(Says(), X, y, **units).lower == pytest.approx(0.025**0.1, abs=1e-3)


def test_a_rate_of_no_rows_is_undefined():
    found = estimate_interval(Says(), *from_confusion([[50, 10], [0, 0]]), "recall")
    assert np.isnan([found.observed, found.estimate]).all()
    assert limits(found) == (0, 1)


def test_a_small_class_without_mistakes_is_not_taken_for_certain():
    X, y = from_confusion([[1800, 200], [0, 8]])
    # A recall of 70% would give 8 of 8 in one sample of 17.
    assert estimate_interval(Says(), X, y, "balanced_accuracy").lower < (0.9 + 0.7) / 2


def test_perfect_scores_get_exact_limits_or_a_refusal():
    X, y = from_confusion([[30, 0], [0, 20]])
    assert estimate_interval(Scores(), X, y, "roc_auc").lower < 0.9
    for metric in ("average_precision", "matthews_corrcoef"):
        with pytest.raises(ValueError, match="is 1 on every resample"):
            estimate_interval(Scores(), X, y, metric)


def test_a_maximum_has_no_upper_limit():
    X = columns(np.random.default_rng(0).random(30))
    assert (
        estimate_interval(Guesses(), X, np.zeros(30), "max_error", n_resamples=100).upper == np.inf
    )


@pytest.mark.parametrize(
    ("metric", "observed", "variance"),
    [
        ("positive_likelihood_ratio", 25.5, 1 / 34 - 1 / 40 + 1 / 2 - 1 / 60),
        ("neg_negative_likelihood_ratio", 0.15 * 60 / 58, 1 / 6 - 1 / 40 + 1 / 58 - 1 / 60),
    ],
)
def test_likelihood_ratios_have_the_limits_of_the_log_method(metric, observed, variance):
    found = estimate_interval(Says(), *from_confusion([[58, 2], [6, 34]]), metric)
    assert found.observed == pytest.approx(observed)
    expected = observed * np.exp(np.array([-1.96, 1.96]) * variance**0.5)
    assert limits(found) == pytest.approx(expected, rel=0.07)


@pytest.mark.parametrize(
    ("metric", "matrix"),
    [
        ("positive_likelihood_ratio", [[60, 0], [6, 34]]),
        (make_scorer(lambda y, p: theirs.class_likelihood_ratios(y, p)[0]), [[60, 0], [6, 34]]),
        (make_scorer(lambda y, p: theirs.precision_score(y, p)), [[60, 0], [6, 0]]),
        ("matthews_corrcoef", [[60, 0], [6, 0]]),
    ],
)
def test_a_scorers_stand_in_for_undefined_is_no_value(metric, matrix):
    with pytest.raises(ValueError, match="undefined on these rows"):
        estimate_interval(Says(), *from_confusion(matrix), metric)


@pytest.mark.parametrize(
    "metric", ["roc_auc_ovr", "f1_micro", "jaccard_micro", "matthews_corrcoef", "rand_score"]
)
def test_limits_after_a_choice_stay_within_the_metrics_range(metric):
    X, y = from_confusion([[48, 2], [3, 47]])
    predictions = HoldoutPredictions.collect(
        Scores(), X, y, delta_share=DeltaShare(100, -np.log(100))
    )
    found = estimate_holdout(predictions, metric, n_resamples=50)
    assert found.lower < found.observed < found.upper <= 1


WEIGHTS = np.arange(100.0)


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(theirs.precision_score, sample_weight=WEIGHTS),
        make_scorer(partial(theirs.precision_score, sample_weight=list(WEIGHTS))),
        make_scorer(lambda y, p, amounts: np.mean(amounts * (y == p)), amounts=WEIGHTS),
        make_scorer(lambda y, p: theirs.precision_score(y, p, sample_weight=WEIGHTS)),
    ],
    ids=["keyword", "partial", "other keyword", "closure"],
)
def test_a_scorer_with_values_for_each_row_is_refused(scorer):
    with pytest.raises(ValueError, match=r"values for each row.*sample_weight="):
        estimate_interval(Says(), *from_confusion([[50, 10], [10, 30]]), scorer)


def test_a_scorer_that_ignores_its_weights_is_given_rows():
    X, y = from_confusion([[50, 10], [10, 30]])
    deaf = make_scorer(lambda y, p, sample_weight=None: np.mean(y == p))
    found, plain = (estimate_interval(Says(), X, y, m, n_resamples=300) for m in (deaf, "accuracy"))
    assert limits(found) == pytest.approx(limits(plain))


def test_a_partial_auc_is_named_by_its_range():
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 1)), rng.integers(2, size=60)
    scorers = [
        make_scorer(theirs.roc_auc_score, response_method="predict_proba", max_fpr=most)
        for most in (0.1, 0.5)
    ]
    found = estimate_interval(Scores(), X, y, scorers, n_resamples=9)
    assert list(found) == ["roc_auc_score(max_fpr=0.1)", "roc_auc_score(max_fpr=0.5)"]
    assert "partial ROC AUC (max_fpr=0.5)" in str(found["roc_auc_score(max_fpr=0.5)"])


def test_scores_for_pairs_of_classes_are_refused():
    X, y = load_iris(return_X_y=True)
    pairs = SVC(decision_function_shape="ovo").fit(X, y)
    responses = {name: getattr(pairs, name)(X) for name in ("predict", "decision_function")}
    predictions = HoldoutPredictions(model="SVC", y=y, classes=pairs.classes_, responses=responses)
    with pytest.raises(ValueError, match="decision_function_shape"):
        estimate_holdout(predictions, "roc_auc", pos_label=2)
    assert estimate_interval(SVC().fit(X, y), X, y, "roc_auc", pos_label=2).observed > 0.98


@pytest.mark.parametrize("groups", [None, np.arange(40_000) // 4], ids=["rows", "groups"])
def test_pooled_rows_give_the_interval_of_theory(groups):
    rng, repeats = np.random.default_rng(0), 1 if groups is None else 4
    n = 40_000 // repeats
    y, errors = rng.integers(2, size=n).repeat(repeats), rng.random(n).repeat(repeats)
    X, options = columns(y ^ (errors < 0.2), y + errors), {"groups": groups, "n_resamples": 1000}
    for model, metric, deviation in [
        (Says(), "accuracy", 0.4),
        (Says(), "matthews_corrcoef", 0.8),
        (Guesses(1), "mean_absolute_error", 12**-0.5),
    ]:
        found = estimate_interval(model, X, y, metric, **options)
        assert found.upper - found.lower == pytest.approx(3.92 * deviation / n**0.5, rel=0.08)
        assert (found.upper + found.lower) / 2 == pytest.approx(found.observed, abs=0.3 / n**0.5)
