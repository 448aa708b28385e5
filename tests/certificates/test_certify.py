import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import certify, holdout_bound, theory
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.metrics import (
    BoundedLoss,
    CappedAbsoluteError,
    CappedSquaredError,
    Cost,
    ErrorQuantile,
    FBeta,
)
from tests.given import Guesses, Says, Scores, columns, from_confusion

TABLE = from_confusion([[135, 15], [5, 45]])
THREE = from_confusion([[50, 5, 5], [2, 30, 8], [0, 1, 9]])
NAMES = [
    *("accuracy", "error", "balanced_accuracy", "precision", "recall", "specificity", "npv", "f1"),
    *("jaccard", "roc_auc", "brier_score", "recall_macro", "precision_macro", "f1_macro"),
]


def low(k, n, level=0.05):
    return stats.beta.ppf(level, k, n - k + 1) if k else 0.0


def high(k, n, level=0.05):
    return 1 - low(n - k, n, level)


def near(value):
    return pytest.approx(value, abs=3e-7)


def scored(n=300, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    return columns(*(stats.norm.cdf(d * (y - 0.5) + rng.normal(size=n)) for d in (2, 0.5))), y


@pytest.mark.parametrize(
    ("metric", "limit"),
    [
        ("recall", 0.8011670),
        ("precision", 0.6414602),
        ("f1", 0.7382292),
        (FBeta(1), 0.7382292),
        (FBeta(2), 0.7816616),
        (Cost([[0, 1], [5, 0]]), 0.3359551),
        ("specificity", low(135, 150)),
        ("npv", low(135, 140)),
        ("jaccard", low(45, 65)),
        ("error", high(20, 200)),
        ("precision_macro", (low(45, 60, 0.025) + low(135, 140, 0.025)) / 2),
    ],
    ids=str,
)
def test_exact_values(metric, limit):
    assert certify(Says(), *TABLE, metric).limit == near(limit)


def test_a_paired_difference_proves_what_two_limits_cannot():
    counts = [30, 8, 400, 62]
    X, y = (
        columns(np.repeat([1, 0, 1, 0], counts), np.repeat([0, 1, 1, 0], counts)),
        np.ones(500, int),
    )
    gain = certify(Says(), X, y, versus=Says(column=1))
    assert (gain.observed, gain.lower, gain.upper) == (near(0.044), near(0.0222012), 1)
    assert gain.better is True
    assert certify(Says(), X, y, "recall", versus=Says(column=1)).lower == gain.lower
    assert certify(Says(), X, y, "error", versus=Says(column=1)).upper == near(-0.0222012)
    assert certify(Says(column=1), X, y, versus=Says()).better is False
    apart = certify(Says(), X, y, "jaccard", versus=Says(column=1))
    assert apart.lower == near(low(430, 500, 0.025) - high(408, 500, 0.025))
    assert not apart.better


@pytest.mark.parametrize(
    ("q", "n", "rank"), [(0.5, 100, 59), (0.9, 100, 96), (0.9, 29, 29), (0.9, 28, math.inf)]
)
def test_quantiles_are_order_statistics(q, n, rank):
    X, y = columns(np.random.default_rng(0).permutation(n) + 1), np.zeros(n)
    for groups in (None, np.arange(n)):
        found = certify(Guesses(), X, y, ErrorQuantile(q), groups=groups)
        assert (found.lower, found.upper) == (0, rank)
        both = certify(Guesses(), X, y, ErrorQuantile(q), groups=groups, side="both", delta=0.1)
        below = max(r for r in range(n + 1) if stats.binom.cdf(r - 1, n, q) <= 0.05)
        assert (both.lower, both.upper) == (below, rank)


def test_a_quantile_at_a_tiny_level():
    X = columns(np.arange(1, 1001))
    rank = min(r for r in range(1001) if stats.binom.sf(r - 1, 1000, 0.5) <= 1e-30)
    assert certify(Guesses(), X, np.zeros(1000), delta=1e-30).upper == rank


def test_capped_losses_and_brier_scores_are_scaled_by_their_range():
    X, y, level = columns([1, -2, 3, 50]), np.zeros(4), math.log(0.05)
    absolute = certify(Guesses(), X, y, CappedAbsoluteError(10))
    assert absolute.upper == near(10 * theory.mean_bound([0.1, 0.2, 0.3, 1], log_delta=level))
    squared = certify(Guesses(), X, y, CappedSquaredError(10))
    assert squared.upper == near(100 * theory.mean_bound([0.01, 0.04, 0.09, 1], log_delta=level))
    shifted = BoundedLoss(lambda y, p: np.minimum(abs(y - p), 10) - 4, -4, 6)
    assert certify(Guesses(), X, y, shifted).upper == near(absolute.upper - 4)
    prior = DummyClassifier().fit([[0]] * 3, [0, 1, 2])
    brier = certify(prior, X, [0, 1, 2, 2], "neg_brier_score")
    assert brier.upper == near(2 * theory.mean_bound([1 / 3] * 4, log_delta=level))


@pytest.mark.parametrize("name", NAMES)
def test_observed_is_scikit_learns_and_the_level_is_shared(name):
    X, y = scored()
    found = certify(Scores(), X, y, name)
    if name not in ("error", "specificity", "npv"):
        scorer = get_scorer("neg_brier_score" if name == "brier_score" else name)
        assert found.observed == pytest.approx(abs(scorer(Scores(), X, y)))
    assert 0 <= found.lower <= found.observed <= found.upper <= 1
    assert (found.upper == 1) if found.greater_is_better else (found.lower == 0)
    for same in (
        certify(Scores(), X, y, name, delta=0.1, side="both"),
        certify(Scores(), X, y, name, delta=0.15, n_candidates=3),
        certify(Scores(), X, y, [name, FBeta(3)], delta=0.1)[name],
    ):
        assert same.limit == near(found.limit)


def test_the_error_rate_is_that_of_holdout_bound():
    bound = holdout_bound(Says(), *TABLE, n_candidates=7)
    found = certify(Says(), *TABLE, "error", n_candidates=7)
    assert (found.upper, found.claim()) == (bound.upper, bound.claim())
    assert found.baseline == pytest.approx(bound.baseline)
    assert bound.to_frame().upper.tolist() == [bound.upper]


def test_baselines():
    metrics = ["accuracy", "precision", "recall", "f1", "balanced_accuracy", Cost([[0, 1], [5, 0]])]
    found = certify(Scores(), *TABLE, [*metrics, "roc_auc", "brier_score"])
    expected = [0.75, 0.25, 0, 0.4, 0.5, 0.75, 0.5, 0.1875]
    assert [each.baseline for each in found.values()] == pytest.approx(expected)
    assert certify(Guesses(), columns([0, 0, 0]), [1, 2, 9]).baseline == 1


def test_auc_of_few_blocks_and_of_ties():
    y = np.repeat([1, 0], [10, 95])
    for label in (0, 1):
        perfect = certify(Scores(), columns(y), y, "roc_auc", pos_label=label)
        assert (perfect.observed, perfect.lower) == (1, near(0.025 ** (1 / 10)))
    assert certify(Scores(), columns(1 - y), 1 - y, "roc_auc").lower == near(perfect.lower)
    tied = certify(Scores(), columns(0 * y), y, "roc_auc")
    assert (tied.observed, tied.lower) == (0.5, near(0.025 ** (1 / 10) / 2))
    y = np.arange(80) % 2
    assert certify(Scores(), columns(y), y, "roc_auc").lower == near(0.01 ** (1 / 40))
    X, y = scored()
    assert certify(Scores(), X, y, "roc_auc", versus=Scores(column=1)).better


def test_blocks_serve_balanced_accuracy_by_the_class_counts_alone():
    even = certify(Says(), *from_confusion([[160, 40], [40, 160]]), "balanced_accuracy")
    assert low(160, 200, 0.025) + 0.005 < even.lower < 0.8
    assert (
        certify(Says(), *from_confusion([[200, 0], [0, 200]]), "recall_macro").method == even.method
    )
    uneven = certify(Says(), *from_confusion([[900, 100], [1, 4]]), "balanced_accuracy")
    assert uneven.lower == near((low(900, 1000, 0.025) + low(4, 5, 0.025)) / 2)


def test_classes_without_rows_and_labels_without_a_class_count():
    level = 0.05 / 3
    expected = (low(135, 150, level) + low(45, 50, level)) / 3
    assert certify(Says((0, 1, 2)), *TABLE, "balanced_accuracy").lower == near(expected)
    X, y = np.append(TABLE[0], [[0]], axis=0), np.append(TABLE[1], 7)
    assert certify(Says(), X, y, "recall_macro").lower == near(expected)
    recall = certify(Says((0, 1, 2)), *THREE, "recall", pos_label=2)
    assert (recall.lower, recall.pos_label) == (near(low(9, 10)), 2)


@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(20) // 4}, {"class_mix": {0: 0.5, 1: 0.5}}], ids=list
)
@pytest.mark.parametrize("name", ["precision", "recall", "f1", FBeta(2)], ids=str)
def test_an_empty_denominator_gives_the_extremes(name, options):
    found = certify(Says(), *from_confusion([[20, 0], [0, 0]]), name, side="both", **options)
    assert (found.lower, np.isnan(found.observed), found.upper) == (0, True, 1)


@pytest.mark.parametrize(
    "name", ["accuracy", "precision", "f1_macro", "brier_score", FBeta(2)], ids=str
)
def test_copies_of_a_row_in_its_group_add_nothing(name):
    X, y = scored(80)
    groups = np.arange(80).repeat(np.arange(80) % 5 + 1)
    plain = certify(Scores(), X, y, name, side="both")
    found = certify(Scores(), X[groups], y[groups], name, side="both", groups=groups.astype(str))
    assert (found.n_units, found.n_rows) == (80, 240)
    for field in ("lower", "observed", "upper", "baseline"):
        assert getattr(found, field) == near(getattr(plain, field))


def test_one_huge_group_counts_as_one():
    X, y = TABLE
    groups = np.append(np.arange(200), np.full(50_000, 199))
    assert certify(Says(), X[groups], y[groups], FBeta(2), groups=groups).lower == near(0.7816616)


def test_a_class_mix_combines_the_rates_within_the_classes():
    def at(metric, table=TABLE, mix=None, **options):
        model = Says(tuple(np.unique(table[1])))
        return certify(model, *table, metric, class_mix=mix or {0: 0.99, 1: 0.01}, **options)

    found, alarms = 0.01 * low(45, 50, 0.025), 0.99 * high(15, 150, 0.025)
    assert at("precision").lower == near(found / (found + alarms))
    assert at("precision").observed == pytest.approx(0.009 / (0.009 + 0.099))
    assert at("f1").lower == near(2 * found / (found + 0.01 + alarms))
    assert at(Cost([[0, 1], [5, 0]])).upper == near(alarms + 5 * (0.01 - found))
    assert at("accuracy").lower == near(found + 0.99 - alarms)
    assert at("accuracy").baseline == pytest.approx(0.99)
    assert at("recall", mix={0: 1, 1: 0}).lower == near(low(45, 50))
    assert at("recall", mix={0: 1, 1: 0}).observed == 0.9
    assert at("error", mix="observed").upper == near(high(20, 200))

    mix, level, counts = (
        np.array([0.2, 0.3, 0.5]),
        0.05 / 9,
        np.array([[50, 5, 5], [2, 30, 8], [0, 1, 9]]),
    )
    rates = [
        [(low if j == k else high)(counts[j, k], counts[j].sum(), level) for k in range(3)]
        for j in range(3)
    ]
    cells = mix[:, None] * rates
    macro = at("precision_macro", THREE, dict(enumerate(mix)))
    assert macro.lower == near(np.mean(cells.diagonal() / cells.sum(axis=0)))


def test_the_observed_mix_mends_the_ends_of_clopper_pearson():
    options = {"metric": "error", "class_mix": "observed", "side": "both", "delta": 0.1}
    assert certify(Says(), *from_confusion([[4, 1], [0, 5]]), **options).lower == near(0.005)
    assert certify(Says(), *from_confusion([[1, 4], [5, 0]]), **options).upper == near(0.995)


def test_tables_as_users_have_them():
    X, y = make_classification(120, n_features=5, random_state=0)
    kept, names, labels = X.copy(), ["roc_auc", "recall", "brier_score"], np.array(["no", "yes"])[y]

    def limits(y, X=X, **options):
        model = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(kept.copy(), y)
        return [each.limit for each in certify(model, X, y, names, **options).values()]

    clean = limits(y)
    for spelled in (
        labels.tolist(),
        pd.Series(labels, dtype="category"),
        pl.Series(labels),
        y == 1,
        y * 1.0,
        pd.Series(y, dtype="Int64", index=np.arange(120)[::-1]),
    ):
        assert limits(spelled) == pytest.approx(clean)
    assert (
        limits(y, X.tolist(), class_mix=pd.Series(y).value_counts(normalize=True))[:2] == clean[:2]
    )
    assert np.array_equal(X, kept)


def test_predictions_keep_a_failure_until_it_matters():
    class Broken(Says):
        def predict_proba(self, X):
            raise RuntimeError("no memory")

    X, y = TABLE[0], TABLE[1].copy()
    predictions = HoldoutPredictions.collect(Broken(), X, y, delta_share=DeltaShare(3, -np.log(3)))
    y[:] = 0
    assert certify_holdout(predictions) == certify(Broken(), *TABLE, n_candidates=3)
    assert predictions.confusion()[1].tolist() == [[135, 15], [5, 45]]
    assert certify_holdout(predictions, "f1").metric == "f1"
    for metric, reason in [("neg_log_loss", "No bound exists"), ("r2", "needs a regressor")]:
        with pytest.raises(ValueError, match=reason):
            certify_holdout(predictions, metric)
    with pytest.raises(ValueError, match="predict_proba failed: RuntimeError: no memory"):
        certify_holdout(predictions, "roc_auc")


NUMBERS = columns([1, 2, 3, 4]), np.zeros(4)
NOT_A_NUMBER = columns([0.1, np.nan, 0.3, 0.4]), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("model", "table", "options", "message"),
    [
        *(
            (Guesses(), NUMBERS, {"metric": name}, "cap.*estimate_interval")
            for name in ("r2", "neg_mean_absolute_error", "root_mean_squared_error")
        ),
        (Guesses(), NUMBERS, {"metric": "max_error"}, "estimate_interval"),
        (Scores(), TABLE, {"metric": ["f1", "neg_log_loss"]}, "log_loss.*estimate_interval"),
        (Scores(), TABLE, {"metric": "average_precision"}, "estimate_interval"),
        (Scores(), TABLE, {"metric": "f1_weighted"}, "estimate_interval"),
        (
            Scores(),
            TABLE,
            {"metric": "roc_auc", "groups": np.arange(200) // 2},
            "groups; estimate_interval",
        ),
        (Guesses(), NUMBERS, {"metric": BoundedLoss(np.subtract, -3, 0)}, "row 3 is -4.0, outside"),
        (Guesses(), NUMBERS, {"metric": BoundedLoss(np.dot, 0, 1)}, "one loss for each"),
        (Scores(), NOT_A_NUMBER, {"metric": "roc_auc"}, "predict_proba contain NaN.*row 1"),
        (Scores(), NOT_A_NUMBER, {"metric": "brier_score"}, "NaN"),
        (Guesses(), NOT_A_NUMBER, {}, "predict contain NaN"),
        (Scores(), NUMBERS, {"metric": "brier_score"}, r"in \[0, 1\]"),
        (Scores(), (columns([0.1, 0.2]), [1, 1]), {"metric": "roc_auc"}, "only one class"),
        (Says((0, 1, 2)), THREE, {"metric": "roc_auc"}, "two classes"),
        (Says(), TABLE, {"metric": "roc_auc"}, "needs decision_function or predict_proba"),
        (Says(), TABLE, {"metric": "recal"}, "Unknown metric 'recal'. Did you mean 'recall'"),
        (Says(), TABLE, {"metric": len}, "make_scorer"),
        (Says(), TABLE, {"metric": []}, "empty"),
        (Says(), TABLE, {"metric": ErrorQuantile(0.5)}, "needs a regressor"),
        (Guesses(), NUMBERS, {"metric": "accuracy"}, "needs a classifier"),
        (Says((0, 1, 2)), THREE, {"metric": Cost(np.eye(2))}, "for 2 classes"),
        (Says(), (columns([0, 1]), [0, 2]), {"metric": Cost(np.eye(2))}, r"labels \[2\]"),
        (Says(), TABLE, {"pos_label": "yes"}, r"pos_label='yes'.*\[0, 1\]"),
        (Says(), TABLE, {"metric": FBeta(2, pos_label=5)}, "pos_label=5"),
        (Says(), TABLE, {"class_mix": {0: 0.5, 1: 0.4}}, "add up to 1; got 0.9"),
        (Says(), TABLE, {"class_mix": {0: 1.5, 1: -0.5}}, "share of 0"),
        (Says(), TABLE, {"class_mix": {"0": 0.5, 1: 0.5}}, "names '0'"),
        (Says(), TABLE, {"class_mix": [0.5, 0.5]}, "class_mix must"),
        (Guesses(), NUMBERS, {"class_mix": "observed"}, "needs a classifier"),
        (
            Says(),
            TABLE,
            {"class_mix": "observed", "groups": np.arange(200) // 2},
            "groups and class_mix",
        ),
        (Guesses(), NUMBERS, {"groups": [1, 2]}, "groups has shape"),
        (Guesses(), NUMBERS, {"groups": [1, 2, np.nan, np.nan]}, "groups.*missing"),
        (Guesses(), NUMBERS, {"groups": pd.Series(["a", "b", None, "a"])}, "groups.*missing"),
        (Guesses(), NUMBERS, {"groups": ["a", "b", np.nan, "a"]}, "groups.*missing"),
        (Guesses(), NUMBERS, {"groups": ["a", "b", 1, "a"]}, "all text or all numbers"),
        (Says(), (TABLE[0], TABLE[1] + 1), {}, r"labels \[1, 2\].*classes are \[0, 1\]"),
        (Scores(), TABLE, {"metric": "observed_to_expected", "versus": Scores()}, "best at 1"),
        (Says(), TABLE, {"versus": Guesses()}, "versus must"),
        (Says(), TABLE, {"side": "lower"}, "side must"),
        (Says(), TABLE, {"delta": 95}, "delta must"),
        (Says(), TABLE, {"n_candidates": 0}, "n_candidates must"),
        (Says(), (TABLE[0], TABLE[1][1:]), {}, "200 rows, but y has 199"),
        (Says(), (TABLE[0], TABLE[1].astype(str)), {}, "string and number"),
        (Says(), (TABLE[0], TABLE[1] + 0.5), {}, "continuous"),
        (Says(), (columns([0, 1]), np.array([0, pd.NA])), {}, "y contains NaN or a missing"),
        (Guesses(), (columns([0, 1]), np.zeros((2, 2))), {}, "one output"),
    ],
)
def test_refusals_name_the_cause(model, table, options, message):
    with pytest.raises(ValueError, match=message):
        certify(model, *table, **options)
