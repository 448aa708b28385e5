import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import cohen_kappa_score, make_scorer, recall_score

from skcv_theory import certify, estimate_interval
from skcv_theory.metrics import FBeta
from skcv_theory.metrics.names import NAMED
from skcv_theory.metrics.outcomes import Outcomes, Targets, check_same_labels
from tests.given import Says, Scores, columns, from_confusion

MATRIX = [[135, 15], [5, 45]]


def of_risks(y, risks):
    return Outcomes(Targets(y, np.arange(2)), {"predict_proba": columns(1 - risks, risks)})


@pytest.mark.parametrize(
    "classes", [(0, 1), (-1, 1), (False, True), ("no", "yes"), (2, 4)], ids=str
)
def test_the_second_of_two_classes_is_positive(classes):
    X, y = from_confusion(MATRIX)
    found = certify(Says(classes), X, np.take(classes, y), "recall")
    assert (found.observed, found.pos_label) == (0.9, classes[1])


@pytest.mark.parametrize("classes", [(1, 2), (0, 1, 2, 3, 4)], ids=str)
@pytest.mark.parametrize("metric", ["recall", "specificity", "f1", FBeta(2)], ids=str)
def test_an_ambiguous_positive_class_must_be_named(classes, metric):
    X, y = from_confusion(1 + 5 * np.eye(len(classes), dtype=int))
    model, y = Says(classes), np.take(classes, y)
    with pytest.raises(ValueError, match="Give pos_label"):
        certify(model, X, y, metric)
    assert certify(model, X, y, metric, pos_label=2).pos_label == 2


def test_a_scorer_names_its_class_and_auc_needs_none():
    X, y = from_confusion(MATRIX)
    assert certify(Says((1, 2)), X, y + 1, make_scorer(recall_score)).pos_label == 1
    assert certify(Scores((1, 2)), X, y + 1, "roc_auc").observed == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("classes", "counts", "is_refused"),
    [
        ([0, 1], {1: 50, 2: 50}, True),
        ([0, 1], {1: 97, 2: 3}, True),
        ([0, 1], {-1: 70, 1: 30}, True),
        (["no", "yes"], {"No": 2, "Yes": 1}, True),
        (range(50), dict.fromkeys(range(1, 51), 2), True),
        ([0, 1], {0: 50, 1: 50, 2: 30}, False),
        ([0, 1, 2], {0: 50, 1: 50, 3: 2}, False),
        ([0, 1], {0: 50}, False),
    ],
)
def test_labels_in_another_coding_are_told_from_a_rare_class(classes, counts, is_refused):
    targets = Targets(np.repeat(list(counts), list(counts.values())), np.array(classes))
    if is_refused:
        with pytest.raises(ValueError, match=r"y has the labels \[.*model's classes are \["):
            check_same_labels(targets)
    else:
        assert check_same_labels(targets) is None


def test_clinical_names_are_the_same_rates_and_give_their_counts():
    X, y = from_confusion(MATRIX)
    for name, same in [("sensitivity", "recall"), ("ppv", "precision")]:
        found = certify(Says(), X, y, name)
        assert (found.metric, found.lower) == (name, certify(Says(), X, y, same).lower)
    outcomes = Outcomes(Targets(y, np.arange(2)), {"predict": Says().predict(X)})
    expected = {"ppv": (45, 60), "npv": (135, 140), "error": (20, 200), "f1": None, "r2": None}
    assert {name: NAMED[name].fraction(outcomes) for name in expected} == expected
    assert "over the 2 classes seen" in certify(Says(), X, y, "f1_macro").quantity


def test_kappa_is_scikit_learns():
    rng = np.random.default_rng(0)
    (y, said), weights = rng.integers(4, size=(2, 80)), rng.random(80)
    outcomes = Outcomes(Targets(y, np.arange(4)), {"predict": said})
    assert NAMED["cohen_kappa_score"].value(outcomes, weights) == pytest.approx(
        cohen_kappa_score(y, said, sample_weight=weights)
    )


@pytest.mark.parametrize("true_slope", [0.05, 0.5, 4, -1])
def test_the_calibration_slope_maximises_the_likelihood(true_slope):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1, 4 if true_slope < 1 else 1, size=120)
    y, weights = (rng.random(120) < expit(true_slope * log_odds)) * 1, rng.poisson(1, (3, 120))
    found = NAMED["calibration_slope"].statistic(of_risks(y, expit(log_odds)))(weights * 1.0)

    def loss(line, weights):
        return weights @ np.logaddexp(0, (1 - 2 * y) * (line[0] + line[1] * log_odds))

    assert found == pytest.approx([minimize(loss, [0, 0], (w,)).x[1] for w in weights], abs=1e-4)


def test_overconfident_risks_show_in_both_calibration_metrics():
    rng = np.random.default_rng(0)
    true = rng.beta(2, 6, size=1500)
    y, risks = (rng.random(1500) < true) * 1, expit(2 * logit(true))
    names = ["calibration_slope", "observed_to_expected"]
    slope, ratio = estimate_interval(Scores(), columns(risks), y, names, n_resamples=200).values()
    assert slope.lower < 0.5 < slope.upper < 0.7
    assert ratio.observed == pytest.approx(y.sum() / risks.sum())
    assert 1 < ratio.lower < true.sum() / risks.sum() < ratio.upper


@pytest.mark.parametrize(
    ("risks", "message"),
    [([0.1, 0.2, 0.7, 0.8], "do not overlap"), ([0, 0.6, 0.4, 1], "2 are exactly 0 or 1")],
)
def test_a_slope_that_does_not_exist_is_refused(risks, message):
    with pytest.raises(ValueError, match=message):
        estimate_interval(Scores(), columns(risks), [0, 0, 1, 1], "calibration_slope")


@pytest.mark.parametrize("shift", [-3, 0, 0.4])
def test_the_calibration_intercept_makes_the_expected_events_equal_those_seen(shift):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 2000)
    y, weights = rng.random(2000) < expit(log_odds + shift), rng.poisson(1, (3, 2000)) * 1.0
    outcomes = of_risks(y * 1, expit(log_odds))
    found = NAMED["calibration_intercept"].statistic(outcomes)(weights)
    assert (weights * expit(log_odds + found[:, None])).sum(axis=1) == pytest.approx(weights @ y)
    assert np.isnan(NAMED["calibration_intercept"].value(outcomes, y * 1.0))

    given = Scores(), columns(expit(log_odds)), y * 1, "calibration_intercept"
    estimate = estimate_interval(*given, n_resamples=200, delta=0.2)
    assert estimate.lower - 0.1 < shift < estimate.upper + 0.1
    assert abs(estimate.limit) == max(-estimate.lower, estimate.upper)
    with pytest.raises(ValueError, match="estimate_interval"):
        certify(*given)
