"""Random raw tables, random Pipelines for them, and a way to run SQL on the tables."""

import sqlite3
import warnings
from contextlib import closing
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

from skcv_theory import IntervalClassifier, ScorecardClassifier, SparsePerceptron

TYPES = {
    "real": "DOUBLE PRECISION",
    'the "price"': "DECIMAL(12, 2)",
    "count": "INTEGER",
    "coded": "INTEGER",
    "empty": "DOUBLE PRECISION",
    "flag": "BOOLEAN",
    "job": "VARCHAR(40)",
    "grade": "INTEGER",
    "day": "DATE",
    "moment": "TIMESTAMP",
}
NUMBERS = ["real", 'the "price"', "count", "empty", "flag"]
JOBS = ["fixed", "it's", "none'); --", "part\ntime", "rare", "rarer", "unknown"]


def random_table(rng, n_rows, is_new=False):
    """New rows have unknown categories and a wider range, on a finer grid that hits thresholds."""
    width = 1 + is_new
    table = pd.DataFrame(
        {
            "real": 1000 + width * rng.standard_normal(n_rows),
            'the "price"': rng.integers(0, 30 * width**2, n_rows) * (10 // width) / 100,
            "count": rng.integers(-3, 6, n_rows) * (2 // width),
            "coded": rng.integers(-1, 5, n_rows),
            "empty": np.nan,
            "flag": rng.random(n_rows) < 0.4,
            "job": rng.choice(
                JOBS, n_rows, p=None if is_new else [0.4, 0.2, 0.2, 0.1, 0.05, 0.05, 0]
            ),
            "grade": rng.integers(1, 4 + is_new, n_rows),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 40, n_rows), "D"),
            "moment": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 99, n_rows), "h"),
        }
    ).astype({"job": object})
    for name in ("real", 'the "price"', "job", "day"):
        table.loc[rng.random(n_rows) < 0.15, name] = np.nan
    return table


def random_labels(rng, table, n_classes):
    """Labels that follow a few columns, so that each kind of column gets its turn in a rule."""
    score = 0.3 * rng.standard_normal(len(table))
    for name in rng.choice(list(TYPES), 3, replace=False):
        codes = pd.factorize(table[name], sort=True)[0]
        score += rng.choice([-1, 1]) * codes / (codes.std() or 1)
    names = [["no", "y'es", "maybe"], [3, -1, 7], [False, True]][rng.integers(5 - n_classes)]
    return np.array(names)[np.argsort(np.argsort(score)) * n_classes // len(table)]


def random_model(rng, family):
    def pick(*options):
        return options[rng.integers(len(options))]

    def scaler():
        return pick(
            StandardScaler(with_mean=pick(True, False), with_std=pick(True, False)),
            MinMaxScaler(pick((0, 1), (-2, 3)), clip=pick(True, False)),
            MaxAbsScaler(),
            RobustScaler(with_centering=pick(True, False)),
            "passthrough",
        )

    def imputer(*strategies, **options):
        options |= {"add_indicator": pick(True, False), "keep_empty_features": pick(True, False)}
        return SimpleImputer(strategy=pick(*strategies), **options)

    def encoder():
        rare = pick({}, {"min_frequency": 10}, {"max_categories": 3})
        return pick(
            OneHotEncoder(
                drop=pick(None, "first", "if_binary"),
                handle_unknown=pick("ignore", "infrequent_if_exist", "warn"),
                sparse_output=pick(True, False),
                **rare,
            ),
            OrdinalEncoder(
                handle_unknown="use_encoded_value",
                unknown_value=-1,
                encoded_missing_value=-2,
                **rare,
            ),
        )

    takes_missing = family in ("steps", "scorecard") and pick(True, False)
    numbers = [imputer("mean", "median", "constant")] * (not takes_missing) + [scaler()]
    categories = [imputer("most_frequent", "constant")] * pick(0, 1) + [encoder()]
    parts = [
        (
            "numbers",
            make_pipeline(*numbers),
            [n for n in NUMBERS if n != "empty" or not takes_missing],
        ),
        ("job", make_pipeline(*categories), ["job"]),
        (
            "coded",
            pick(imputer("median", missing_values=-1), scaler(), "drop"),
            pick([3], slice(3, 4)),
        ),
        ("grade", pick(encoder(), "passthrough"), pick(["grade", "flag"], slice("grade", "grade"))),
    ]
    weights = pick(None, {"numbers": -2.5}, {"job": 3, "coded": 0.1})
    steps = [ColumnTransformer(parts, transformer_weights=weights, sparse_threshold=0)]
    if not takes_missing:
        steps += [pick(VarianceThreshold(), SelectKBest(k=6), "passthrough"), scaler()]
    classifier = {
        "steps": lambda: IntervalClassifier(pick(2, 4, 9)),
        "perceptron": lambda: SparsePerceptron(pick(1, 3, 4), effort=0.05),
        "scorecard": lambda: ScorecardClassifier(
            pick(1, 3, 5), loss=pick("log_loss", "error"), effort=0.05
        ),
        "logistic": lambda: LogisticRegression(
            C=pick(0.01, 1, 100), fit_intercept=pick(True, False)
        ),
    }[family]().set_params(class_weight=pick(None, None, "balanced"))
    if family == "scorecard" and pick(True, False, False):
        steps = []
    if family == "steps" and pick(True, False, False, False):
        steps = []
        classifier.set_params(feature=pick("day", "moment", "flag", 'the "price"'))
    wrap = pick(*[lambda inner: inner] * 3, OneVsRestClassifier)
    if steps and pick(True, False):
        return make_pipeline(steps[0], wrap(make_pipeline(*steps[1:], classifier)))
    return wrap(make_pipeline(*steps, classifier))


def random_case(seed, family):
    """A fitted model, new rows, and its predictions for them."""
    rng = np.random.default_rng(seed)
    model, table = random_model(rng, family), random_table(rng, 120)
    takes_many = family == "steps" or "OneVsRest" in repr(model.get_params())
    takes_many |= isinstance(model, OneVsRestClassifier)
    y = random_labels(rng, table, 2 + int(takes_many and rng.random() < 0.6))
    new = pd.concat([table, random_table(rng, 120, is_new=True)], ignore_index=True)
    with warnings.catch_warnings(action="ignore"):  # of empty columns and unknown categories
        return model.fit(table, y), new, model.predict(new)


def at_a_tied_threshold(rng, model, table):
    """The fitted model of two classes, under a threshold that some row's response equals."""
    method = rng.choice([m for m in ("predict_proba", "decision_function") if hasattr(model, m)])
    side, responses = rng.integers(2), getattr(model, method)(table)
    responses = responses[:, side] if responses.ndim == 2 else responses * (2 * side - 1)
    return FixedThresholdClassifier(
        FrozenEstimator(model),
        threshold=rng.choice(responses),
        pos_label=model.classes_.tolist()[side],
        response_method=str(method),
    )


def table_and_rows(table, types):
    """The statement that creates t, and the table's rows with each value as a database takes it."""

    def cell(value, kind):
        if pd.isna(value):
            return None
        if kind.startswith("DECIMAL"):
            return str(Decimal(str(value)))
        if "TIME" in kind or kind == "DATE":
            return str(value.date() if kind == "DATE" else value)
        return value

    columns = ", ".join('"{}" {}'.format(n.replace('"', '""'), types[n]) for n in table.columns)
    rows = [
        [place, *map(cell, row, (types[name] for name in table.columns))]
        for place, row in enumerate(table.astype(object).to_numpy().tolist())
    ]
    return f"CREATE TEMPORARY TABLE t (place INTEGER, {columns})", rows


@cache
def duckdb():
    """One database, which takes long to start. Each cursor has its own temporary tables."""
    return pytest.importorskip("duckdb").connect(":memory:", config={"threads": 1})


def run_sql(engine, sql, table, types=TYPES):
    return run_all(engine, [sql], table, types)[0]


def run_all(engine, expressions, table, types=TYPES):
    """The values of each expression, row by row."""
    create, rows = table_and_rows(table, types)
    with closing(
        sqlite3.connect(":memory:") if engine == "sqlite" else duckdb().cursor()
    ) as database:
        database.execute(create)
        if engine == "sqlite":
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
        else:  # far quicker than parameters
            database.register("given", pd.DataFrame(rows, dtype=object).rename(columns=str))
            database.execute("INSERT INTO t SELECT * FROM given")
        rows = database.execute(f"SELECT {', '.join(expressions)} FROM t ORDER BY place")
        return list(map(list, zip(*rows.fetchall(), strict=True)))
