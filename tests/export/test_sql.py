import pickle
import warnings
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.svm import SVC

from skcv_theory import (
    CertifiedThresholdClassifier,
    HoldoutComplexitySelector,
    IntervalClassifier,
    PathSearchCV,
    ScorecardClassifier,
    SparsePerceptron,
)
from skcv_theory.export import NotExportable, can_export, to_sql, to_text
from tests.export.random_models import at_a_tied_threshold, random_case, run_all, run_sql

ENGINES = ("sqlite", "duckdb")
DOUBLE = "DOUBLE PRECISION"


def assert_sql_equals_predict(model, table, types, engines=ENGINES):
    sql = to_sql(model, X=table)
    for engine in engines:
        assert run_sql(engine, sql, table, types) == model.predict(table).tolist()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("family", ["steps", "perceptron", "scorecard"])
def test_labels_scores_and_probabilities_equal_pythons_for_random_pipelines(family, seed):
    model, table, predictions = random_case(seed, family)
    rng, expected = np.random.default_rng(seed), {to_sql(model, X=table): predictions}
    code = rng.integers(len(model.classes_))
    asked = {"pos_label": model.classes_[code], "X": table}
    with warnings.catch_warnings(action="ignore"):  # of empty columns and unknown categories
        scores = model.decision_function(table)
        scores = scores[:, code] if scores.ndim == 2 else scores * (2 * code - 1)
        expected[to_sql(model, output="score", **asked)] = scores
        if family != "perceptron":
            probabilities = model.predict_proba(table)[:, code]
            expected[to_sql(model, output="probability", **asked)] = probabilities
        if isinstance(model, Pipeline) and isinstance(model[-1], ScorecardClassifier):
            rows = model[:-1].transform(table) if len(model) > 1 else table
            expected[to_sql(model, output="points", X=table)] = model[-1].total_points(rows)
        for _ in range(3 * (len(model.classes_) == 2)):
            wrapped = at_a_tied_threshold(rng, model, table)
            expected[to_sql(wrapped, X=table)] = wrapped.predict(table)
    for engine in ENGINES:
        assert run_all(engine, expected, table) == [found.tolist() for found in expected.values()]


@pytest.mark.parametrize(
    "classifier",
    [
        IntervalClassifier(4),
        SparsePerceptron(),
        ScorecardClassifier(3),
        ScorecardClassifier(3, pos_label=1),
    ],
    ids=repr,
)
def test_thresholds_in_and_around_pipelines_and_searches(classifier):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 30, (120, 2)), columns=["a", "b"])
    y = 1 + (table.a + table.b + rng.normal(0, 9, 120) > 29)  # so that "f1" is of the first class
    inner = make_pipeline(StandardScaler(), classifier)
    of_second = make_scorer(f1_score, pos_label=2)
    strict = FixedThresholdClassifier(classifier, threshold=0.8)
    for model in [
        TunedThresholdClassifierCV(inner, scoring="f1", cv=2, thresholds=9),
        TunedThresholdClassifierCV(inner, scoring=of_second, cv=2, thresholds=9),
        FixedThresholdClassifier(GridSearchCV(inner, {}, cv=2), pos_label=1),
        FixedThresholdClassifier(classifier, threshold=np.inf),
        FixedThresholdClassifier(strict, threshold=0.3),
        make_pipeline(MinMaxScaler(), GridSearchCV(strict, {}, cv=2)),
        OneVsRestClassifier(strict),
        CertifiedThresholdClassifier(inner, target=0.7, pos_label=1, random_state=0),
        CertifiedThresholdClassifier(inner, target=0.7, pos_label=2, random_state=0),
        CertifiedThresholdClassifier(
            GridSearchCV(inner, {}, cv=2), "specificity", 0.5, pos_label=2, random_state=0
        ),
    ]:
        expressions = to_sql(model.fit(table, y), X=table), to_sql(model, output="score", X=table)
        labels, scores = run_all("sqlite", expressions, table, dict.fromkeys("ab", "INTEGER"))
        assert labels == model.predict(table).tolist()
        assert scores == model.decision_function(table).tolist()
        assert to_text(model, X=table, y=y)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (IntervalClassifier(), {"output": "risk"}, "output must be one of"),
        (IntervalClassifier(), {"output": "points", "pos_label": 1}, "Only a ScorecardClassifier"),
        (IntervalClassifier(), {"output": "score"}, r"pos_label must be one of \[0, 1, 2\]"),
        (
            OneVsRestClassifier(SparsePerceptron()),
            {"output": "probability", "pos_label": 1},
            "no probabilities",
        ),
        (make_pipeline(MinMaxScaler(), IntervalClassifier()), {"X": [[1, 2]]}, "X has 2 columns"),
    ],
)
def test_bad_arguments_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        to_sql(model.fit([[1], [2], [3]], [0, 1, 2]), feature_names=["a"], **options)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize("classifier", [IntervalClassifier(), SparsePerceptron()])
@pytest.mark.parametrize("ends", [(0.6, 0.8), (0.1, 0.7), (16.77, 16.83)])
def test_a_decimal_on_the_boundary(steps, classifier, ends):
    model = make_pipeline(*steps, classifier).fit(pd.DataFrame({"a": ends}), [0, 1])
    table = pd.DataFrame({"a": [*ends, round(np.mean(ends), 2)]})
    assert_sql_equals_predict(model, table, {"a": "DECIMAL(5, 2)"})


def test_a_scaled_threshold_is_exact_to_the_last_bit():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(3, 50, 40)})
    model = make_pipeline(StandardScaler(), IntervalClassifier(None))
    model.fit(table, rng.integers(2, size=40))
    cuts = model[0].inverse_transform(model[1].thresholds_[:, None])
    probes = (cuts + np.spacing(cuts) * np.arange(-4, 5)).ravel()
    assert_sql_equals_predict(model, pd.DataFrame({"a": probes}), {"a": DOUBLE})


def test_booleans_stay_booleans():
    table = pd.DataFrame({"a": pd.array([True, False, None], dtype="boolean")})
    model = IntervalClassifier().fit(table, pd.array([False, True, True], dtype="boolean"))
    assert 'WHEN "a" = TRUE THEN FALSE' in model.to_sql()
    assert_sql_equals_predict(model, table, {"a": "BOOLEAN"})


def test_times_with_a_zone_and_durations():
    moments = pd.DataFrame({"a": pd.date_range("2020", periods=4, freq="h", tz="Asia/Tokyo")})
    model = IntervalClassifier().fit(moments, [0, 0, 1, 1])
    assert "<= '2019-12-31 16:30:00.000000+00:00'" in model.to_sql()
    in_utc = moments.assign(a=moments.a.dt.tz_convert("UTC"))
    assert_sql_equals_predict(model, in_utc, {"a": "TIMESTAMP WITH TIME ZONE"})
    waits = pd.DataFrame({"a": pd.to_timedelta([1, 2, 3, 4], "D")})
    model.fit(waits, [0, 0, 1, 1])
    assert_sql_equals_predict(model, waits, {"a": "INTERVAL"}, ["duckdb"])


def test_dates_as_categories():
    table = pd.DataFrame({"a": [date(2020, 1, day) for day in (1, 2, 3)]})
    model = make_pipeline(OneHotEncoder(), IntervalClassifier()).fit(table, [0, 1, 0])
    sql = to_sql(model, X=table)
    for engine in ENGINES:
        assert run_sql(engine, sql, table.astype("M8[s]"), {"a": "DATE"}) == [0, 1, 0]


@pytest.mark.parametrize("steps", [[], [OneHotEncoder()]])
@pytest.mark.parametrize("unit", ["s", "ms"])
def test_times_in_a_column_that_rounds_its_literals(steps, unit):
    table = pd.DataFrame({"a": pd.date_range("2020", periods=3, freq=unit)})
    model = make_pipeline(*steps, IntervalClassifier(3)).fit(table, [0, 1, 0])
    assert_sql_equals_predict(model, table, {"a": f"TIMESTAMP_{unit.upper()}"})
    assert_sql_equals_predict(model, table[:1], {"a": "DATE"})


@pytest.mark.parametrize("never", [datetime(9999, 12, 31), datetime.max])
def test_a_far_date_as_a_category(never):
    table = pd.DataFrame({"a": [datetime(2020, 1, 1), datetime(2021, 1, 1), never]}, dtype=object)
    model = make_pipeline(OneHotEncoder(), IntervalClassifier()).fit(table, [0, 0, 1])
    assert_sql_equals_predict(model, table, {"a": "TIMESTAMP"})


@pytest.mark.parametrize("classifier", [IntervalClassifier(), SparsePerceptron()])
def test_a_category_that_predict_refuses_gives_null(classifier):
    model = make_pipeline(OneHotEncoder(), classifier).fit(pd.DataFrame({"a": ["x", "y"]}), [0, 1])
    table = pd.DataFrame({"a": ["x", "y", "z", None]})
    assert run_sql("sqlite", to_sql(model, X=table), table, {"a": "TEXT"}) == [0, 1, None, None]


def test_missing_values_written_as_none():
    table = pd.DataFrame({"a": ["x", "x", "y", None]}, dtype=object)
    steps = SimpleImputer(strategy="constant"), OneHotEncoder(), IntervalClassifier()
    assert_sql_equals_predict(make_pipeline(*steps).fit(table, [0, 0, 0, 1]), table, {"a": "TEXT"})
    table.loc[0, "a"] = np.nan
    with pytest.raises(NotExportable, match="tells None from NaN in column 'a'"):
        to_sql(make_pipeline(*steps[1:]).fit(table, [0, 0, 0, 1]), X=table)


def test_an_imputer_keeps_a_column_that_is_mostly_none():
    table = pd.DataFrame({"a": [None, None, None, "x"], "b": list("uvuv"), "c": "u"}, dtype=object)
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(), IntervalClassifier()
    model = make_pipeline(*steps).fit(table, [0, 1, 0, 1])
    assert_sql_equals_predict(model, table, dict.fromkeys("abc", "TEXT"))


def test_a_float32_fill_is_found_among_the_categories():
    table = pd.DataFrame({"a": [1, 2, np.nan]}, dtype=np.float32)
    imputer = SimpleImputer(strategy="constant", fill_value=0.1)
    model = make_pipeline(imputer, OneHotEncoder(), IntervalClassifier()).fit(table, [0, 0, 1])
    assert_sql_equals_predict(model, table, {"a": DOUBLE})


def test_a_mark_for_missing_values_among_numbers_as_text():
    table = pd.DataFrame({"a": ["1", "2", "10", "10", "?"]}, dtype=object)
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent")
    model = make_pipeline(imputer, IntervalClassifier()).fit(table, [0, 0, 1, 1, 1])
    assert_sql_equals_predict(model, table, {"a": "TEXT"})
    assert "if a > 6.0 or a is ?: 1" in to_text(model)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_remainder_and_frames_between_the_steps(output):
    table = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": list("xyxy"), "c": [5.0, 0, 5, 7]})
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    text = make_column_selector(dtype_exclude="number")
    columns = make_column_transformer(("drop", ["a"]), (encoder, text), remainder=StandardScaler())
    model = make_pipeline(columns.set_output(transform=output), SparsePerceptron(2))
    model.fit(table, [0, 0, 0, 1])
    assert_sql_equals_predict(model, table, {"a": DOUBLE, "b": "TEXT", "c": DOUBLE})


def test_searches_at_any_depth():
    table = pd.DataFrame({"a": np.arange(60.0)})
    y = table.a // 20 % 2
    inner = make_pipeline(StandardScaler(), IntervalClassifier())
    grid = {"intervalclassifier__max_segments": [2, 3]}
    for search in GridSearchCV(inner, grid, cv=2), HoldoutComplexitySelector(inner, random_state=0):
        model = make_pipeline(SimpleImputer(), search).fit(table, y)
        assert_sql_equals_predict(FrozenEstimator(model), table, {"a": DOUBLE}, ["sqlite"])


class Shifted(StandardScaler):
    def transform(self, X):
        return super().transform(X) + 1


class Weighed(LogisticRegression):
    pass


class Contrary(IntervalClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


class Negated(Pipeline):
    def transform(self, X):
        return -super().transform(X)


class ContrarySearch(GridSearchCV):
    def predict(self, X):
        return 1 - super().predict(X)


class ContraryFrozen(FrozenEstimator):
    def predict(self, X):
        return 1 - self.estimator.predict(X)


def test_a_wrapper_with_its_own_predict_is_refused():
    X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    search = ContrarySearch(IntervalClassifier(), {"max_segments": [2]}, cv=2).fit(X, y)
    for model in search, ContraryFrozen(GridSearchCV(IntervalClassifier(), {}, cv=2).fit(X, y)):
        with pytest.raises(NotExportable, match=type(model).__name__):
            to_sql(model)


def test_the_pipeline_of_imbalanced_learn():
    pipelines = pytest.importorskip("imblearn.pipeline")
    table = pd.DataFrame({"a": [1.0, 2.0]})
    model = pipelines.make_pipeline(StandardScaler(), IntervalClassifier()).fit(table, [0, 1])
    assert_sql_equals_predict(model, table, {"a": DOUBLE})


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([PCA(), IntervalClassifier()], "PCA"),
        (
            [make_column_transformer((FunctionTransformer(abs), [0])), SparsePerceptron()],
            "Function",
        ),
        ([OneVsRestClassifier(make_pipeline(PCA(), IntervalClassifier()))], "PCA"),
        ([Shifted(), IntervalClassifier()], "Shifted"),
        ([Negated([("scale", StandardScaler())]), IntervalClassifier()], "Negated"),
        ([Contrary()], "Contrary"),
        ([SVC()], "SVC"),
        ([Weighed()], "Weighed"),
    ],
)
def test_anything_else_is_refused_by_name(steps, name):
    model = make_pipeline(*steps)
    assert not can_export(model)
    model.fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    for export in to_sql, to_text:
        with pytest.raises(NotExportable, match=name):
            export(model)


def test_a_model_must_be_fitted():
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(IntervalClassifier()))
    assert can_export(model)
    with pytest.raises(NotFittedError):
        to_sql(model)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()], ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_a_scorecard_keeps_its_cuts_clear_of_float32_rounding(scaler, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(3, 10, (120, 2)) + rng.random(2)
    table = pd.DataFrame(values, columns=["a", "b"], dtype=np.float32)
    table = table.mask(rng.random((120, 2)) < 0.25)
    y = (table["a"].isna() | (table["a"] < table["a"].mean())) & (table["b"] != table["b"].min())
    model = make_pipeline(SimpleImputer(), scaler, ScorecardClassifier(2)).fit(table, 1 * y)
    assert_sql_equals_predict(model, table, {"a": DOUBLE, "b": DOUBLE})


@pytest.mark.parametrize("classifier", [IntervalClassifier(), ScorecardClassifier()], ids=repr)
def test_missing_values_that_passed_an_imputer_are_refused(classifier):
    table, y = pd.DataFrame({"a": [True, True, True, False, None, None]}), [1, 1, 1, 1, 0, 0]
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), classifier)
    with pytest.raises(NotExportable, match="'a' still had missing"):
        to_sql(model.fit(table, y), X=table)
    table = table.where(table.notna(), np.nan)
    assert_sql_equals_predict(model.fit(table, [1, 1, 1, 0, 1, 1]), table, {"a": "BOOLEAN"})


DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=4)})


@pytest.mark.parametrize("step", [StandardScaler(), SimpleImputer()], ids=repr)
@pytest.mark.parametrize(
    "table",
    [
        *(DAYS.astype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")),
        *((DAYS - DAYS.min()).astype(f"m8[{unit}]") for unit in ("s", "ns")),
        pl.from_pandas(DAYS).cast(pl.Date),
        pl.DataFrame({"day": [date(year, 5, 17) for year in (1941, 1969, 1984, 2006)]}),
    ],
)
def test_times_that_a_step_read_as_ticks_are_refused(step, table):
    model = make_pipeline(step, IntervalClassifier()).fit(table, [0, 0, 1, 1])
    with pytest.raises(NotExportable, match="as X="):
        to_sql(model)
    with pytest.raises(NotExportable, match=r"'day' holds (dates|durations), which the steps"):
        to_sql(model, X=table)
    search = PathSearchCV(model, {}, cv=[(np.arange(4), np.arange(4))]).fit(table, [0, 0, 1, 1])
    with pytest.raises(NotExportable, match=r"'day' holds (dates|durations), which the steps"):
        search.to_sql()


def test_x_shows_that_large_numbers_are_no_ticks():
    table = DAYS.astype("M8[s]").astype("int64")
    model = make_pipeline(StandardScaler(), IntervalClassifier()).fit(table, [0, 0, 1, 1])
    assert run_sql("sqlite", to_sql(model, X=table), table, {"day": "BIGINT"}) == [0, 0, 1, 1]


@pytest.mark.parametrize("steps", [[], [OneHotEncoder()]])
def test_bytes_are_refused(steps):
    model = make_pipeline(*steps, ScorecardClassifier())
    table = pd.DataFrame({"a": [b"x", b"y"]})
    with pytest.raises(NotExportable, match="'a' has a category of type bytes"):
        to_sql(model.fit(table, [0, 1]), X=table)


def test_names_that_differ_only_in_case_are_refused():
    table = pd.DataFrame({"age": [1, 1], "Age": [1, 2]})
    model = IntervalClassifier().fit(table, [0, 1])
    with pytest.raises(NotExportable, match="named 'Age', but for case"):
        model.to_sql()
    table.columns = ["a", "b"]
    assert run_sql("sqlite", model.to_sql(["a", "b"]), table, dict.fromkeys("ab", DOUBLE)) == [0, 1]


@pytest.mark.parametrize("missing_values", [np.nan, None, "?"])
@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=9),
    ],
)
@pytest.mark.parametrize("frame", [pl.DataFrame, lambda cells: pd.DataFrame(cells, dtype=object)])
def test_x_shows_that_missing_text_is_none(missing_values, encoder, frame):
    imputer = SimpleImputer(missing_values=missing_values, strategy="most_frequent")
    model = make_pipeline(imputer, encoder, IntervalClassifier())
    model.fit(frame({"a": list("xxxyz")}), [1, 1, 1, 0, 0])
    cells = {"a": ["x", "y", "z", "new", None]}
    labels = run_sql("sqlite", to_sql(model, X=frame(cells)), pd.DataFrame(cells), {"a": "TEXT"})
    assert labels == model.predict(frame(cells)).tolist()


@pytest.mark.parametrize("encoder", [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder()])
@pytest.mark.parametrize("classifier", [IntervalClassifier(), SparsePerceptron(1)], ids=repr)
def test_a_rule_on_encoded_identifiers_is_refused(encoder, classifier):
    table = pd.DataFrame({"email": [f"p{row}@example.com" for row in range(50)]})
    model = make_pipeline(encoder, classifier).fit(table, np.arange(50) < 3)
    for export in to_sql, to_text:
        with pytest.raises(NotExportable, match="'email' has 50 categories in 50 rows"):
            export(model)
    table.loc[:19, "email"] = "none"
    pooling = OneHotEncoder(min_frequency=10, handle_unknown="infrequent_if_exist")
    model = make_pipeline(pooling, classifier).fit(table, np.arange(50) < 20)
    assert "@" not in to_sql(model, X=table)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: HoldoutComplexitySelector(model, random_state=0),
        lambda model: PathSearchCV(model, {}, cv=2),
        lambda model: CertifiedThresholdClassifier(model, target=0.5, random_state=0),
    ],
    ids=["selector", "search", "threshold"],
)
def test_steps_need_rows_unless_one_of_our_fits_noted_the_types(wrap):
    rng = np.random.default_rng(0)
    towns = rng.choice(list("xxxyz"), 200)
    table = pl.DataFrame({"a": towns, "b": rng.normal(size=200)})
    encode = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    model = make_pipeline(make_column_transformer((encode, ["a"])), IntervalClassifier())
    with pytest.raises(NotExportable, match="as X="):
        to_sql(model.fit(table, 1 * (towns == "x")))
    stored = pickle.loads(pickle.dumps(wrap(model).fit(table, 1 * (towns == "x"))))
    cells = {"a": ["x", "y", "z", "new", None], "b": [0.0] * 5}
    labels = run_sql("sqlite", stored.to_sql(), pd.DataFrame(cells), {"a": "TEXT", "b": DOUBLE})
    assert labels == stored.predict(pl.DataFrame(cells)).tolist()


def test_a_model_without_column_names_needs_them():
    model = IntervalClassifier().fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    with pytest.raises(NotExportable, match="feature_names"):
        model.to_sql()
    table = pd.DataFrame({"a": [1.0, 4.0]})
    assert run_sql("sqlite", model.to_sql(["a"]), table, {"a": DOUBLE}) == [0, 1]


def test_under_a_threshold_the_probability_is_that_of_its_positive_class():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    y = np.where(table.a + rng.normal(size=400) > 0.5, "bad", "good")
    model = CertifiedThresholdClassifier(
        ScorecardClassifier(3), target=0.7, pos_label="bad", random_state=0
    )
    sql = model.fit(table, y).to_sql(output="probability")
    risks = np.array(run_sql("sqlite", sql, table, dict.fromkeys("ab", DOUBLE)))
    assert risks.tolist() == model.predict_proba(table)[:, 0].tolist()
    assert ((risks >= model.threshold_) == (model.predict(table) == "bad")).all()
