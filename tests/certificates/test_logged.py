"""Statements from predictions alone."""

import io
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from pyarrow import parquet
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skcv_theory import (
    Subgroups,
    certify,
    certify_predictions,
    estimate_interval,
    estimate_predictions,
    risk_table,
)
from skcv_theory.metrics import Cost, ErrorQuantile
from tests.given import Guesses, Scores, columns

RNG = np.random.default_rng(0)
Y = (RNG.random(200) < 0.4).astype(int)
X = columns(*(np.clip(0.35 + d * Y + RNG.normal(0, 0.2, 200), 0.01, 0.99) for d in (0.3, 0.1)))
X = X.round(2) + 0.001
P, SITE = X[:, 0], RNG.integers(3, size=200)
METRICS = ["accuracy", "sensitivity", "ppv", "f1_macro", "brier_score", Cost([[0, 1], [5, 0]])]
FEW = {"n_resamples": 20}


def figures(result):
    names = ["metric", "observed", "lower", "upper", "baseline", "numerator", "n_units", "method"]
    return result.to_frame()[names]


def assert_same(first, second):
    pd.testing.assert_frame_equal(figures(first), figures(second), rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"pos_label": 0, "side": "both"},
        {"groups": np.arange(200) // 4},
        {"class_mix": {0: 0.9, 1: 0.1}},
        {"by": SITE},
    ],
    ids=list,
)
def test_arrays_give_what_the_estimator_gives(options):
    metrics = METRICS + ["observed_to_expected"] + ["roc_auc"] * ("groups" not in options)
    scores = P if options.get("pos_label", 1) else 1 - P
    for direct, logged, more in (
        (certify, certify_predictions, {"n_candidates": 3}),
        (estimate_interval, estimate_predictions, FEW | {"sample_weight": 1 + SITE}),
    ):
        expected = direct(Scores(), X, Y, metrics, **options, **more)
        assert_same(logged(Y, scores, metrics, threshold=0.5, **options, **more), expected)
        assert_same(logged(Y, Scores().predict_proba(X), metrics, **options, **more), expected)


def test_labels_numbers_and_a_rival():
    expected = certify(Scores(), X, Y, METRICS[:4], versus=Scores(column=1))
    assert_same(certify_predictions(Y, P > 0.5, METRICS[:4], versus=X[:, 1] > 0.5), expected)
    pair = certify_predictions(
        Y, P, METRICS[:4], versus=100 * X[:, 1], threshold=(0.5, 50), name=("new", "old")
    )
    assert_same(pair, expected)
    assert "new at the threshold 0.5 minus that of old at the threshold 50" in str(pair)
    assert "set no model or threshold" in str(pair)
    quantile = ErrorQuantile(0.8)
    assert_same(certify_predictions(Y, P, quantile), certify(Guesses(), X, Y, quantile))
    for metric in ("r2", "explained_variance"):
        expected = estimate_interval(Guesses(), X, SITE, metric, **FEW)
        assert_same(estimate_predictions(SITE, P, metric, **FEW), expected)


def test_whole_numbers_may_be_a_regressors():
    prices = 10 * np.arange(30)
    assert estimate_predictions(prices, prices + np.arange(30), "max_error", **FEW).observed == 29


def test_a_score_at_the_threshold_is_positive_and_any_scale_ranks():
    found = certify_predictions([1, 1, 1, 0], [3, 2, 1, 0], "recall", threshold=2)
    assert (found.numerator, found.denominator, found.threshold) == (2, 3, 2)
    auc = certify_predictions(Y, 1000 * P - 300, "roc_auc").observed
    assert auc == pytest.approx(roc_auc_score(Y, P))


def test_columns_of_probabilities_go_by_labels_or_by_name():
    X, y = load_iris(return_X_y=True)
    X, y = X[:, :2], np.array(["a", "b", "c"])[y]
    model, metrics = LogisticRegression().fit(X, y), ["accuracy", "log_loss", "roc_auc_ovr"]
    given, expected = model.predict_proba(X), estimate_interval(model, X, y, metrics, **FEW)
    for table, labels in (
        (given.tolist(), None),
        (given[:, [2, 0, 1]], ["c", "a", "b"]),
        (pd.DataFrame(given[:, [2, 0, 1]], columns=list("cab")).convert_dtypes(), None),
        (pl.DataFrame(given[:, [2, 0, 1]], schema=list("cab")), None),
    ):
        assert_same(estimate_predictions(y, table, metrics, labels=labels, **FEW), expected)


READERS = {
    "pandas": pd.read_csv,
    "nullable": lambda file: pd.read_csv(file, dtype_backend="numpy_nullable"),
    "arrow types": lambda file: pd.read_csv(file, dtype_backend="pyarrow"),
    "objects": lambda file: pd.read_csv(file).astype(object).set_axis(np.arange(200)[::-1] // 2),
    "categories": lambda file: pd.read_csv(file).astype("category"),
    "polars": pl.read_csv,
    "pyarrow": pyarrow.csv.read_csv,
    "lists": lambda file: pd.read_csv(file).to_dict("list"),
}


@pytest.mark.parametrize("reader", READERS)
def test_columns_of_a_csv_file_give_the_results_of_clean_arrays(reader):
    text, sites = np.array(["no", "yes"]), np.array(["east", "north", "west"])[SITE]
    person = np.arange(200) // 4
    written = {"text": text[Y], "flag": Y == 1, "number": Y, "score": P, "site": sites}
    written |= {
        "said text": text[(P > 0.5) * 1],
        "said flag": P > 0.5,
        "person": person.astype(str),
    }
    table = READERS[reader](io.BytesIO(pd.DataFrame(written).to_csv(index=False).encode()))
    metrics = ["sensitivity", "ppv"]
    by_site = certify_predictions(Y, P, metrics, threshold=0.5, by=SITE)
    by_person = certify_predictions(Y, P > 0.5, metrics, groups=person)
    for y, said in (("text", "said text"), ("flag", "said flag"), ("number", "said flag")):
        found = certify_predictions(
            table[y], table["score"], metrics, threshold=0.5, by=table["site"]
        )
        assert_same(found, by_site)
        assert list(found) == ["east", "north", "west"]
        found = certify_predictions(table[y], table[said], metrics, groups=table["person"])
        assert_same(found, by_person)


def test_decimals_are_numbers():
    decimals = [Decimal(f"{score:.3f}") for score in P]
    assert_same(*(certify_predictions(Y, each, "brier_score") for each in (decimals, P)))


FOUR, TWO = [0, 1, 0, 1], np.tile([0.4, 0.6], (4, 1))
SCORES = [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("make", [certify_predictions, estimate_predictions])
@pytest.mark.parametrize(
    ("y", "given", "metric", "options", "message"),
    [
        (FOUR, [0.1, np.nan, 0.3, 0.4], "recall", {"threshold": 0.2}, "predictions.*NaN.*row 1"),
        (FOUR, pd.array([0.1, 0.2, None, 1], "Float64"), "roc_auc", {}, "NaN.*row 2"),
        (FOUR, np.ma.masked_less(SCORES, 0.2), "roc_auc", {}, "missing value.*row 0"),
        (["a", np.nan, "a", "b"], SCORES, "roc_auc", {}, "y_true.*missing value.*row 1"),
        (FOUR, SCORES, "roc_auc", {"versus": [0.1, 0.2, np.inf, 0]}, "versus contains NaN"),
        (FOUR, SCORES[1:], "roc_auc", {}, "4 rows, but predictions has 3"),
        ([], [], "accuracy", {}, "at least one row"),
        ([1] * 4, SCORES, "roc_auc", {}, "only one class"),
        ([1] * 4, SCORES, "roc_auc", {"labels": [0, 1], "by": FOUR}, "only one class"),
        ([0, 1, 2, 1], SCORES, "recall", {"threshold": 0.2}, "needs two classes, and there are 3"),
        (FOUR, SCORES, "recall", {}, "threshold="),
        (FOUR, [3, 7, 2, 9], "accuracy", {}, "threshold="),
        (["a", "b"] * 2, FOUR, "accuracy", {}, r"\['a', 'b'\].*\[0, 1\]"),
        ([1, 2] * 2, FOUR, "accuracy", {}, r"\[1, 2\].*\[0, 1\]"),
        ([1, 2] * 2, SCORES, "roc_auc", {}, "pos_label"),
        (FOUR, FOUR, ["recall", "roc_auc"], {}, "roc_auc needs scores"),
        (FOUR, ["a", "b"] * 2, "roc_auc", {}, "must be numbers"),
        (FOUR, [1, 20, 30, 40], "brier_score", {}, r"outside \[0, 1\]"),
        (FOUR, [-0.1, 0.5, 0.5, 1], "observed_to_expected", {}, r"outside \[0, 1\]"),
        (FOUR, 2 * TWO, "accuracy", {}, r"in \[0, 1\]"),
        (FOUR, TWO / 2, "accuracy", {}, "add up to 1"),
        ([0, 1, 2, 1], TWO, "accuracy", {}, "2 columns.*3 classes"),
        (FOUR, TWO, "accuracy", {"labels": [1, 2]}, r"labels is \[1, 2\]"),
        (FOUR, TWO, "accuracy", {"labels": [0, 1, 1]}, "each once"),
        (FOUR, TWO, Cost(np.eye(2)), {"labels": [1, 0]}, "must be sorted"),
        (FOUR, SCORES, "recall", {"threshold": np.nan}, "threshold must be a number"),
        (FOUR, SCORES, "recall", {"threshold": (0.1, 0.2)}, "with versus a pair"),
        (FOUR, SCORES, "recall", {"threshold": 0.2, "pos_label": "yes"}, "pos_label='yes'"),
        (np.eye(4), np.eye(4), "accuracy", {"threshold": 0.2}, "one column"),
        (SCORES, SCORES, "accuracy", {"threshold": 0.2}, "y_true is continuous"),
        (SCORES, SCORES, "median_absolute_error", {"threshold": 0.2}, "takes no threshold"),
    ],
)
def test_bad_input_is_named(make, y, given, metric, options, message):
    with pytest.raises(ValueError, match=message):
        make(y, given, metric, **options)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("names", [(1, 0), ("1", "0"), (True, False), (10, 20, 5)], ids=str)
def test_columns_that_bear_the_classes_names_go_by_them(names, frame):
    rng = np.random.default_rng(0)
    classes = np.array([int(name) if isinstance(name, str) else name for name in names])
    chances = rng.dirichlet([0.5] * len(names), 300)
    truth = classes[(chances + rng.normal(size=chances.shape) / 4).argmax(axis=1)]
    header = names if frame is pd.DataFrame else map(str, names)
    table = frame(dict(zip(header, chances.T, strict=True)))
    right = np.mean(classes[chances.argmax(axis=1)] == truth)
    assert certify_predictions(truth, table, "accuracy").observed == right > 0.7
    if len(names) == 2:
        assert risk_table(truth, table) == risk_table(truth, chances[:, 0])


@pytest.mark.parametrize("container", [np.array, pd.Series, pl.Series])
def test_a_threshold_is_compared_in_the_precision_of_the_scores(container):
    scores = np.float32([0.2, 0.7, 0.9]).repeat(20)
    truth = np.r_[np.zeros(20), np.arange(20) < 12, np.arange(20) < 19].astype(int)
    found = certify_predictions(truth, container(scores), "precision", threshold=0.7)
    assert found.observed == 0.775


def test_two_series_with_one_index_in_different_orders_are_refused():
    truth = pd.Series(np.arange(100) % 2)
    scores = (0.1 + 0.8 * truth).sample(frac=1, random_state=0)
    for ask in (partial(certify_predictions, metric="recall", threshold=0.5), risk_table):
        with pytest.raises(ValueError, match="same index in different orders"):
            ask(truth, scores)
        unrelated = scores.sort_index().set_axis(range(500, 600))
        assert ask(truth, unrelated) == ask(truth, scores.loc[truth.index])


@pytest.mark.parametrize(("stray", "reason"), [("", "blank"), (" ", "blank"), ("y", "case or")])
def test_blank_labels_and_second_spellings_are_refused_unless_they_are_listed(stray, reason):
    truth, predicted = ["Y", "N"] * 20 + [stray], ["Y", "N"] * 20 + ["Y"]
    table = np.arange(41)[:, np.newaxis]
    with pytest.raises(ValueError, match=f"{reason}.*labels="):
        certify_predictions(truth, predicted, "accuracy")
    with pytest.raises(ValueError, match=reason):
        certify(DummyClassifier().fit(table, predicted), table, truth)
    listed = certify_predictions(truth, predicted, "accuracy", labels=["N", "Y", stray])
    assert listed.observed == 40 / 41
    assert certify(DummyClassifier().fit(table, truth), table, truth).observed == 20 / 41


def test_the_nulls_of_a_category_from_parquet_stay_missing(tmp_path):
    cells, truth = ["a", "b", None, "a"] * 15, np.arange(60) % 2
    parquet.write_table(pa.table({"c": pa.array(cells).dictionary_encode()}), tmp_path / "t")
    category = parquet.read_table(tmp_path / "t")["c"]
    found = certify_predictions(truth, truth, "accuracy", by=category)
    assert {key: each.n_rows for key, each in found.items()} == {"a": 30, "b": 15, None: 15}
    with pytest.raises(ValueError, match="missing"):
        certify_predictions(category, ["a"] * 60, "accuracy")
    with pytest.raises(ValueError, match="missing"):
        certify_predictions(truth, truth, "accuracy", groups=category)


@pytest.mark.parametrize("column", [pl.Series, pa.array, lambda cells: pl.DataFrame({"id": cells})])
def test_large_integers_with_a_null_stay_apart_as_subgroups(column):
    cells, truth = [2**53, 2**53 + 1, None] * 20, np.arange(60) % 2
    found = certify_predictions(truth, truth, "accuracy", by=column(cells))
    assert [each.n_rows for each in found.values()] == [20, 20, 20]


def test_subgroups_count_a_group_once_or_refuse_it():
    rng = np.random.default_rng(0)
    truth, districts, sex = rng.integers(2, size=600), np.arange(600) // 10, np.arange(600) % 2
    table = estimate_predictions(truth, truth, "accuracy", groups=districts, by=sex, n_resamples=9)
    for each in (table, Subgroups.from_dict(table.to_dict())):
        assert "600 rows in 60 groups" in str(each)
    with pytest.raises(ValueError, match="one subgroup"):
        certify_predictions(truth, truth, "accuracy", groups=districts, by=sex)


def test_counts_beside_a_weighted_value_are_marked_as_unweighted():
    truth, metrics = 1 * (np.arange(100) < 30), ["observed_to_expected", "brier_score"]
    options = {"sample_weight": 1 + truth + np.arange(100) % 2, "n_resamples": 9}
    table = estimate_predictions(truth, np.full(100, 0.4), metrics, **options)
    assert "30 events for 40.0 expected, unweighted" in str(table)
    assert "an unweighted 30 events for 40.0 expected" in str(table["observed_to_expected"])


@pytest.mark.parametrize("make", [certify_predictions, estimate_predictions])
def test_a_model_that_is_shown_to_be_worse_is_called_so(make):
    truth = np.arange(400) % 2
    ours = np.where(np.arange(400) < 90, 1 - truth, truth)
    found = make(truth, ours, "accuracy", versus=truth, side="both")
    assert found.upper < 0
    assert "worse" in str(found)
    assert "does not" not in str(found)
