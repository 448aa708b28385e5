import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from skcv_theory import IntervalClassifier, ScorecardClassifier, SparsePerceptron
from skcv_theory.export import to_text
from tests.export.random_models import random_case


@pytest.mark.parametrize(
    ("ends", "line"),
    [
        ((16.77, 16.82), "if x0 <= 16.795: 0"),
        ((0.1, 0.7), "if x0 < 0.4: 0"),  # 0.4 has always been right of their rounded midpoint
        ((1_700_000_049, 1_700_000_050), "if x0 <= 1700000049.5: 0"),
        ((0.00001, 0.00002), "0.000015: 0"),
    ],
)
def test_decimals_give_short_and_exact_thresholds(ends, line):
    model = IntervalClassifier().fit(np.array(ends)[:, None], [0, 1])
    assert model.to_text().splitlines()[0].endswith(line)
    assert "Rounded" not in model.to_text()


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_a_scaled_threshold_is_short_and_says_which_side_it_is_on(scaler):
    for low in np.arange(-20, 20) / 10:
        X = [[low], [round(low + 0.2, 1)], [31.7]]
        model = make_pipeline(scaler, IntervalClassifier()).fit(X, [0, 1, 1])
        operator, cut = re.match(r"if x0 (<=?) (\S+):", to_text(model)).groups()
        assert float(cut) == round(low + 0.1, 1)
        assert model.predict([[float(cut)]]) == (operator == "<")


def test_rounding_is_owned_up_to():
    model = IntervalClassifier().fit([[0], [2 / 3]], [0, 1])
    assert "<= 0.333333:" in model.to_text()
    assert model.to_text().splitlines()[-1].startswith("(Rounded to 6 digits")
    assert "<= 0.33:" in model.to_text(digits=2)
    assert model.to_text(digits=17).splitlines()[::2] == [
        "if x0 <= 0.3333333333333333: 0",
        "if x0 is missing: 0",
    ]


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_the_printed_weights_are_raw_and_give_the_predictions(offset):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 3))
    y, X = X.sum(axis=1) > 0, X * [1, 3e4, 10] + [offset, 5e4, 0]
    model = make_pipeline(StandardScaler(), SparsePerceptron(3, effort=0.1)).fit(X, y)
    test = re.match(r"if (.*): True", to_text(model))[1]
    assert "e-" not in test
    assert offset or not re.search(r"[1-9]\d{6}", test.replace(".", ""))
    assert_array_equal(eval(test, dict(zip(["x0", "x1", "x2"], X.T, strict=True))), y)


def test_a_linear_rule_names_fills_and_categories():
    table = pd.DataFrame({"age": [20, 30, 40, 50, np.nan] * 2, "job": ["a"] * 5 + ["b"] * 5})
    y = table.age.fillna(35) + 20 * (table.job == "b") > 45
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
        (OneHotEncoder(drop="first"), ["job"]),
    )
    text = to_text(make_pipeline(columns, SparsePerceptron(2)).fit(table, y), X=table, y=y)
    assert "* (age, or 35 if missing)" in text
    assert re.search(r"\[job is [ab]\].*> 0: True  \(False: 0, True: 5\)", text)


def test_a_card_adds_up():
    table = pd.DataFrame({"age": [20, 20, 60, 60] * 5, "job": ["fixed", None] * 10})
    y = np.where((table.age < 40) & table.job.isna(), "bad", "good")
    model = ScorecardClassifier(2).fit(table, y)
    lines = model.to_text(X=table, y=y).splitlines()
    pairs = zip(model.points_, model.conditions_, strict=True)
    assert [line.split(None, 1) for line in lines[2:4]] == [[f"{p:+d}", str(c)] for p, c in pairs]
    nothing = pd.DataFrame({"age": [np.nan], "job": [None]})
    (total,), (label,) = model.decision_function(nothing) + model.threshold_, model.predict(nothing)
    assert lines[4].endswith(f"A row with every value missing totals {total:.0f}: {label}.")

    others = np.where(np.arange(12) % 3, "good", "bad")
    text = model.to_text(X=table[:12], y=others)
    training, given = text.split("The 20 training rows:\n")[1].split(
        "\n\nThe 12 rows given as X:\n"
    )
    for part, labels in (training, y), (given, others):
        rows = table[: len(labels)]
        totals = model.decision_function(rows) + model.threshold_
        assert len(part.splitlines()[1:]) == len(set(totals))
        for total, label, n_bad, n_good, rate, *_ in map(str.split, part.splitlines()[1:]):
            at = totals == int(total)
            assert {label} == set(model.predict(rows)[at])
            assert [int(n_bad), int(n_good)] == [sum(labels[at] == k) for k in model.classes_]
            assert rate == f"{np.mean(labels[at] == 'good'):.1%}"
    assert "weighted" not in text
    assert "weighted rate of good" in model.fit(table, y, range(1, 21)).to_text()


def test_a_threshold_shows_in_the_text():
    X, y = [[1], [1], [1], [2], [2], [2]], [0, 0, 1, 0, 1, 1]
    card = FixedThresholdClassifier(ScorecardClassifier(), threshold=0.2).fit(X, y)
    assert "Predict 1 at every total" in to_text(card)
    steps = FixedThresholdClassifier(IntervalClassifier(), threshold=0.9).fit(X, y)
    assert "if x0 > 1.5: 0" in to_text(steps)
    linear = FixedThresholdClassifier(SparsePerceptron(), threshold=0.25).fit(X, y)
    assert " >= 0.25: 1" in to_text(linear)


@pytest.mark.parametrize("seed", range(12, 24))
def test_the_counts_of_each_line_follow_predict(seed):
    model, table, predictions = random_case(seed, "steps")
    with warnings.catch_warnings(action="ignore"):
        text = to_text(model, X=table, y=predictions)
    lines = re.findall(r"^if .*: (\S+)  \((.*)\)$", text, flags=re.MULTILINE)
    counted = [int(re.search(rf"(?:^| ){label}: (\d+)", counts)[1]) for label, counts in lines]
    assert sum(counted) == len(table) or "highest score" in text


def test_names_and_labels_stay_text():
    name, labels = "<i>{}\nif a", ["<script>\nif x is missing: ok", "{0} "]
    table = pd.DataFrame({name: [1, 2]})
    for model in IntervalClassifier(), SparsePerceptron(), ScorecardClassifier():
        text = model.fit(table, labels).to_text(X=table, y=labels)
        assert repr(labels[0]) in text
        assert not any(line.startswith(("if x", "if a")) for line in text.splitlines())
        view = model._repr_html_().partition("</div>")[0]
        assert "&lt;script&gt;" in view
        assert "<script>" not in view
        assert "<i>" not in view


def test_the_notebook_view_is_that_of_scikit_learn_until_there_is_a_rule():
    model = IntervalClassifier()
    assert "x0" not in model._repr_mimebundle_()["text/html"]
    assert "x0 &lt;= 1.5" in model.fit([[1], [2]], [0, 1])._repr_mimebundle_()["text/html"]
    with config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert "text/html" not in model._repr_mimebundle_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": 0}, "digits"),
        ({"X": [[1]]}, "both X and y"),
        ({"X": [[1]], "y": [0, 1]}, "1 rows, and y has 2"),
        ({"feature_names": ["a", "b"]}, "2 names"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        to_text(IntervalClassifier().fit([[1], [2]], [0, 1]), **options)
