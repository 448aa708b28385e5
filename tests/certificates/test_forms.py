import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    Certificate,
    Estimate,
    certify,
    certify_predictions,
    estimate_interval,
    holdout_bound,
    training_bound,
)
from skcv_theory.certificates.wording import model_name, rounded
from skcv_theory.metrics import BoundedLoss
from tests.given import Guesses, Says, Scores, columns, from_confusion

X, Y = from_confusion([[135, 15], [5, 45]])
MARKED = Says(("<b>", "<i>"))
REPORTS = {
    "mix": lambda: certify(MARKED, X, MARKED.classes_[Y], "f1", class_mix="observed"),
    "infinite": lambda: certify(Guesses(), X[:3], Y[:3], versus=Guesses()),
    "list": lambda: certify(
        MARKED, X, MARKED.classes_[Y], ["f1", "error"], groups=np.arange(200) % 9
    ),
    "estimate": lambda: estimate_interval(Says(), X, Y, BoundedLoss(lambda y, p: y > p, 0, 1)),
    "estimates": lambda: estimate_interval(
        Guesses(), X, Y, ["r2", "neg_mean_squared_error"], side="worst", block_length=3
    ),
    "holdout": lambda: holdout_bound(Says(), X, Y, n_candidates=3),
    "training": lambda: training_bound(
        DecisionTreeClassifier(max_leaf_nodes=2).fit(X, Y), X, Y, groups=range(200)
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_every_form_keeps_the_report(name):
    report = REPORTS[name]()
    record = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for copy in (type(report).from_dict(record), pickle.loads(pickle.dumps(report))):
        assert (copy, str(copy)) == (report, str(report))
    assert "<i>" not in report._repr_html_()
    if name.startswith("estimate"):
        assert "approximate" in str(report)
        assert "bound" not in f"{report}{report!r}{report._repr_html_()}{record}".lower()
    if name != "training":
        assumptions = [line for line in str(report).splitlines() if line.startswith("Assumes")]
        assert len(assumptions) == 1
        assert len(assumptions[0]) <= 100


@pytest.mark.parametrize("make", [certify, estimate_interval])
def test_a_constant_model_is_named_only_where_it_says_something(make):
    rates = make(Says(), X, Y, ["sensitivity", "specificity"], by=np.arange(len(Y)) % 2)
    assert [each.baseline for each in rates[0].values()] == [0, 1]
    assert "constant" not in f"{rates} {rates[0]['sensitivity']} {rates[0]['specificity']}"
    assert "constant model" in str(make(Says(), X, Y, ["sensitivity", "accuracy"]))


def test_the_sentence_names_all_that_it_rests_on():
    found = certify(Says(), X, Y, "recall")
    assert str(found) == (
        "With 95% confidence, the true recall for class 1 of Says is at least 80.11% (observed "
        "90.00%: 45 of 50 positives in 200 rows; one-sided, Clopper-Pearson).\n"
        "Assumes i.i.d. rows that no earlier step used."
    )
    assert "choosing among 3 candidates" in str(certify(Says(), X, Y, n_candidates=3))
    assert "mix of 75% of class '<b>', 25% of class '<i>'" in str(REPORTS["mix"]())
    assert "200 rows in 9 groups" in str(REPORTS["list"]())
    assert "does not prove" in str(REPORTS["infinite"]())
    assert "does not show it to beat" in str(certify(Says(), 1 - X, Y))
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.lower = 1
    assert not issubclass(Estimate, Certificate)
    with pytest.raises(ValueError, match="kind Certificate"):
        Certificate.from_dict(REPORTS["estimate"]().to_dict())


def test_a_list_has_a_name_for_each_metric():
    losses = [BoundedLoss(lambda y, p: y > p, 0, 1), BoundedLoss(lambda y, p: y < p, 0, 1)]
    assert list(certify(Says(), X, Y, [*losses, "f1", "f1"])) == ["loss", "loss_2", "f1"]
    assert "mine: F1 score" in str(certify(Says(), X, Y, {"mine": "f1"}))
    assert REPORTS["estimates"]()["mean_squared_error"].observed == 0.1


@pytest.mark.parametrize("make", [certify, holdout_bound, estimate_interval])
@pytest.mark.parametrize("delta", [1e-15, 1e-300])
def test_confidence_is_never_complete(make, delta):
    assert "99.99999999999% confidence" in str(make(Says(), X, Y, delta=delta))


def test_printed_limits_are_rounded_outwards():
    assert [rounded(0.123449, side) for side in (-1, 0, 1)] == ["0.1234", "0.1234", "0.1235"]
    assert [rounded(-12345.6, side) for side in (-1, 1)] == ["-12,346", "-12,345"]
    assert rounded(1.234e-7, -1, percent=True) == "0.00001%"


@pytest.mark.parametrize("name", ["mix", "estimate", "holdout", "training"])
def test_a_missing_field_is_named(name):
    report = REPORTS[name]()
    for field in dataclasses.fields(report):
        record = report.to_dict()
        del record[field.name]
        with pytest.raises(ValueError, match=field.name):
            type(report).from_dict(record)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("training", "model_class", None),
        ("training", "model_class", {}),
        ("training", "n_features", None),
        ("training", "method", "other"),
        ("holdout", "log_share", 1.0),
        ("holdout", "delta", 7),
        ("holdout", "class_counts", []),
        ("mix", "delta", "0.05"),
        ("mix", "upper", 0.1),
        ("mix", "lower", float("nan")),
        ("mix", "n_units", 0),
        ("mix", "class_mix", [{"label": 0}]),
        ("estimate", "estimate", "5"),
        ("list", "reports", {}),
    ],
)
def test_a_damaged_field_is_named(name, field, value):
    report = REPORTS[name]()
    with pytest.raises(ValueError, match=field):
        type(report).from_dict(report.to_dict() | {field: value})


def test_estimators_as_values_are_named_on_one_line():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    forest = RandomForestClassifier(
        7, max_depth=2, min_samples_leaf=9, min_samples_split=20, n_jobs=1
    )
    assert model_name(pipeline, {"model": forest, "model__max_features": 1}) == (
        "a Pipeline ending in RandomForestClassifier(max_depth=2, min_samples_leaf=9, "
        "min_samples_split=20, n_estimators=7, max_features=1)"
    )
    assert model_name(pipeline, {"scale": StandardScaler()}) == (
        "a Pipeline ending in LogisticRegression with scale=StandardScaler"
    )
    assert (
        model_name(pipeline, {"model__tol": 2}) == "a Pipeline ending in LogisticRegression(tol=2)"
    )


@pytest.mark.parametrize("make", [certify, holdout_bound, training_bound, estimate_interval])
@pytest.mark.parametrize(
    "y",
    [
        pd.Series(["a", None], dtype="string"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series([1, "a"]),
    ],
)
def test_bad_labels_name_y(make, y):
    with pytest.raises(ValueError, match=r"y contains NaN|y mixes text"):
        make(Says(), columns([0, 1]), y)


def test_a_statement_gives_the_counts_that_it_rests_on():
    found = certify(Scores(), X, Y, ["ppv", "npv", "accuracy", "f1", "roc_auc"])
    assert "75.00%: 45 of 60 predicted positives in 200 rows" in str(found["ppv"])
    assert "45 of 50 positives and 15 false alarms" in str(found["f1"])
    assert "50 positives in 200 rows" in str(found["roc_auc"])
    frame = found.to_frame()
    assert frame.metric.tolist() == list(found)
    assert frame.lower.tolist() == [each.lower for each in found.values()]
    assert frame[["numerator", "denominator"]][:3].values.tolist() == [
        [45, 60],
        [135, 140],
        [180, 200],
    ]
    mixed = certify(Says(), X, Y, "ppv", class_mix={0: 0.9, 1: 0.1})
    assert "50.00%, reweighted from an unweighted 45 of 60" in str(mixed)
    assert "not stratified" not in str(mixed)


def test_observed_to_expected_has_two_sides_and_exact_values():
    y = np.arange(100) < 30
    found = certify_predictions(y, np.full(100, 0.25), "observed_to_expected")
    assert (found.numerator, found.denominator, found.observed) == (30, 25, pytest.approx(1.2))
    assert (found.side, found.limit, found.baseline) == ("both", found.upper, None)
    # With risks of 1 on the other rows alone, it is the odds of a binomial.
    odds = certify_predictions(y, 1.0 - y, "observed_to_expected")
    rates = np.array(stats.binomtest(30, 100).proportion_ci())
    assert [odds.lower, odds.upper] == pytest.approx(rates / (1 - rates), rel=1e-5)
    none = certify_predictions(y, np.zeros(100), "observed_to_expected")
    assert (np.isnan(none.observed), none.upper) == (True, np.inf)
