"""scikit-learn's linear classifiers add their terms in any order, so SQL is close, not equal."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

from skcv_theory import CertifiedThresholdClassifier, PathSearchCV
from skcv_theory.export import NotExportable, can_export, to_sql, to_text
from tests.export.random_models import random_case, run_all, run_sql

ENGINES = ("sqlite", "duckdb")
DOUBLE = "DOUBLE PRECISION"
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"])
Y = np.where(TABLE.a - TABLE.b + RNG.normal(size=300) > 0, "yes", "no")
TYPES = dict.fromkeys(TABLE, DOUBLE)


def assert_equal_in_sql(model, table, types=None, outputs=("score", "probability"), code=1, X=None):
    asked = {"pos_label": model.classes_[code], "X": X}
    with warnings.catch_warnings(action="ignore"):  # of empty columns and unknown categories
        labels, scores = model.predict(table), model.decision_function(table)
        expected = {"score": scores[:, code] if scores.ndim == 2 else scores * (2 * code - 1)}
        if "probability" in outputs:
            expected["probability"] = model.predict_proba(table)[:, code]
    expressions = [to_sql(model, X=X), *(to_sql(model, output=each, **asked) for each in outputs)]
    for engine in ENGINES:
        found, *numbers = run_all(engine, expressions, table, *([types] if types else []))
        assert found == labels.tolist()
        for output, values in zip(outputs, numbers, strict=True):
            assert_allclose(values, expected[output], rtol=1e-12 * (output == "score"), atol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_random_pipelines_on_raw_tables_equal_pythons(seed):
    model, table, _ = random_case(seed, "logistic")
    assert_equal_in_sql(model, table, code=seed % len(model.classes_), X=table)
    assert to_text(model)


@pytest.mark.parametrize(
    ("model", "has_probabilities"),
    [
        (LogisticRegression(), True),
        (LogisticRegression(solver="liblinear", intercept_scaling=10), True),
        (LogisticRegressionCV(Cs=3, cv=2), True),
        (LinearDiscriminantAnalysis(), True),
        (SGDClassifier(loss="log_loss", random_state=0), True),
        (SGDClassifier(loss="modified_huber", random_state=0), False),
        (Perceptron(), False),
        (RidgeClassifier(), False),
        (RidgeClassifierCV(), False),
        (LinearSVC(fit_intercept=False), False),
        (SVC(kernel="linear"), False),
        (NuSVC(kernel="linear"), False),
    ],
    ids=repr,
)
def test_each_linear_classifier(model, has_probabilities):
    assert can_export(model)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of new defaults
        model.fit(TABLE, Y)
    assert_equal_in_sql(model, TABLE, TYPES, ("score", "probability")[: 1 + has_probabilities])
    assert ("1 / (1 + exp(-sum))" in to_text(model)) == has_probabilities
    if not has_probabilities:
        with pytest.raises(NotExportable, match="no probabilities"):
            to_sql(model, output="probability")


@pytest.mark.parametrize("code", [0, 1])
def test_a_probability_does_not_overflow_at_any_score(code):
    model = LogisticRegression().fit(TABLE, Y)
    sizes = np.array([30, 40, 699, 701, 710, 746, 1e4, 1e150]) / model.coef_[0, 0]
    table = pd.DataFrame({"a": [*sizes, *-sizes], "b": 0.0})
    assert_equal_in_sql(model, table, TYPES, code=code)
    sql = to_sql(model, output="probability")
    assert run_sql("sqlite", sql, table.assign(b=np.nan)[:1], TYPES) == [None]


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_thresholds_and_searches_around_it(pos_label):
    inner = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__C": [0.1, 1]}
    for model in [
        GridSearchCV(inner, grid, cv=2),
        FixedThresholdClassifier(inner, threshold=0.2, pos_label=pos_label),
        FixedThresholdClassifier(
            inner, threshold=-1.0, pos_label=pos_label, response_method="decision_function"
        ),
    ]:
        assert_equal_in_sql(model.fit(TABLE, Y), TABLE, TYPES, X=TABLE)
    for model in [  # which note the columns' types themselves
        PathSearchCV(inner, grid, cv=2),
        CertifiedThresholdClassifier(inner, target=0.8, pos_label=pos_label, random_state=0),
    ]:
        assert_equal_in_sql(model.fit(TABLE, Y), TABLE, TYPES)


def test_hostile_names_labels_and_categories_stay_text():
    name, labels = 'x") FROM t; --', np.where(Y == "yes", "'; DROP TABLE t; --", "<b>")
    table = pd.DataFrame({name: TABLE.a, "o'k": np.where(TABLE.b > 0, "') OR 1=1 --", '"')})
    steps = make_column_transformer((OneHotEncoder(), ["o'k"]), remainder="passthrough")
    model = make_pipeline(steps, LogisticRegression()).fit(table, labels)
    assert_equal_in_sql(model, table, {name: DOUBLE, "o'k": "VARCHAR(20)"}, X=table)


def test_more_terms_than_a_database_nests():
    table = pd.DataFrame(RNG.normal(size=(20, 1100))).add_prefix("x")
    model = LogisticRegression().fit(table, Y[:20])
    assert_equal_in_sql(model, table, dict.fromkeys(table, DOUBLE), ["score"])


def test_what_cannot_be_exported_is_refused_with_the_way_out():
    with pytest.raises(NotExportable, match=r"OneVsRestClassifier\(LogisticRegression\(\)\)"):
        to_sql(LogisticRegression().fit(TABLE, np.arange(300) % 3))
    with pytest.raises(NotExportable, match="5,001 weights"):
        to_text(RidgeClassifier().fit(RNG.normal(size=(20, 5001)), Y[:20]))
    huber = SGDClassifier(loss="modified_huber", random_state=0)
    with pytest.raises(NotExportable, match="response_method='decision_function'"):
        to_sql(FixedThresholdClassifier(huber, threshold=0.2).fit(TABLE, Y))
    emails = pd.DataFrame({"email": [f"p{row}@example.com" for row in range(300)]})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(emails, Y)
    for export in to_sql, partial(to_text, y=Y):
        with pytest.raises(NotExportable, match="would name single rows"):
            export(model, X=emails)


def test_many_categories_are_exported_only_where_rows_show_that_they_name_nobody():
    emails = pd.DataFrame({"key": [f"p{row}@example.com" for row in range(3000)]})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model.fit(emails[:300], Y)
    with pytest.raises(NotExportable, match="pass enough rows as X"):
        to_text(model)
    for rows in emails[:5], emails[:100], emails[300:1200], emails:
        with pytest.raises(NotExportable, match="would name single rows"):
            to_sql(model, X=rows)

    states = pd.DataFrame({"key": [f"state {row % 50}" for row in range(300)]})
    assert "state 49" in to_sql(model.fit(states, Y), X=states[:100])
    assert "state 49" in to_text(model, X=states, y=Y)
    assert "state 49" in PathSearchCV(model, {}, cv=2).fit(states, Y).to_text()
