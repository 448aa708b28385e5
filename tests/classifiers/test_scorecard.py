import decimal
import pickle
import sqlite3
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.isotonic import isotonic_regression
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcv_theory import (
    CertifiedThresholdClassifier,
    HoldoutComplexitySelector,
    PenalizedComplexitySelector,
    certify,
)
from skcv_theory.classifiers._scorecards.conditions import Granularity, offers_of, roundest_between
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.export.tables import as_table, read_column

each_loss = pytest.mark.parametrize("loss", ["log_loss", "error"])


@pytest.fixture(scope="module")
def loans():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "income": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(7, 1, n).round(2)),
            "job": rng.choice(np.array(["fixed", "it's temporary", "none", None]), n),
            "owner": rng.random(n) < 0.4,
            "opened": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    facts = [X.age > 45, X.income > 900, X.job == "fixed", X.owner, X.opened < "2021-03"]
    return X, np.where(np.sum(facts, axis=0) + rng.normal(0, 0.4, n) > 2.5, "good", "bad")


def offered(values, max_thresholds=9, min_rows=1):
    column = read_column(as_table(pd.DataFrame({"x": values})), 0)
    ones = np.ones(len(values), dtype=np.int64)
    bins, offers = offers_of(column, ones, ones, Granularity(max_thresholds, min_rows))
    conditions = [offer.condition(column) for offer in offers]
    for offer, condition in zip(offers, conditions, strict=True):
        assert (condition.holds(column.values) == (offer.low <= bins) & (bins < offer.high)).all()
    return conditions


@parametrize_with_checks([ScorecardClassifier(), ScorecardClassifier(loss="error", effort=0.05)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_loss
def test_a_card_is_added_up_by_hand_and_in_sql(loans, loss):
    X, y = loans
    model = ScorecardClassifier(loss=loss).fit(X, y)
    assert [condition.column for condition in model.conditions_] == list(X)
    totals = 0
    for condition, points in zip(model.conditions_, model.points_, strict=True):
        compare = {"<=": "le", ">": "gt", "is": "eq"}[condition.operator]
        totals += points * getattr(X[condition.column], compare)(condition.value)
        assert str(condition) in model.to_text()
    np.testing.assert_array_equal(model.total_points(X), totals)
    np.testing.assert_array_equal(model.decision_function(X), totals - model.threshold_)
    assert model.training_error_ == np.mean(model.predict(X) != y) < 0.2

    X = X.drop(columns="opened")
    database = sqlite3.connect(":memory:")
    X.to_sql("loans", database)
    labels = database.execute(f"SELECT {model.fit(X, y).to_sql()} FROM loans").fetchall()
    database.close()
    assert np.ravel(labels).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda X: X.astype({"job": "category", "age": "uint8", "opened": "M8[s]"}),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
    ],
)
def test_the_container_does_not_matter(loans, convert):
    X, y = loans
    expected = ScorecardClassifier(effort=0.1).fit(X, y)
    model = pickle.loads(pickle.dumps(ScorecardClassifier(effort=0.1).fit(convert(X), y)))
    assert [c.value for c in model.conditions_] == [c.value for c in expected.conditions_]
    np.testing.assert_array_equal(model.predict_proba(convert(X)), expected.predict_proba(X))


def test_new_categories_and_new_missing_values_earn_no_points():
    X = pd.DataFrame({"job": ["a", "a", "a", "b"] * 2, "age": [20] * 4 + [50] * 4})
    model = ScorecardClassifier(loss="error").fit(X, (X.job == "b") | (X.age == 20))
    assert list(map(str, model.conditions_)) == ["job is b", "age <= 20"]
    new = pd.DataFrame({"job": ["c", None, "b"], "age": [np.nan, 10, np.nan]})
    assert model.total_points(new).tolist() == [0, 1, 1]


def test_thresholds_divide_the_rows_as_the_quantiles_do():
    rng = np.random.default_rng(0)
    for n_rows, n_thresholds in [(37, 9), (100, 9), (208, 3), (50, 1)]:
        x = rng.normal(size=n_rows) * 10.0 ** rng.integers(-8, 9)
        levels = np.arange(1, n_thresholds + 1) / (n_thresholds + 1)
        expected = [(x <= q).sum() for q in np.quantile(x, levels, method="lower")]
        assert [(x <= c.value).sum() for c in offered(x, n_thresholds)] == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] + [1] * 99, ["<= 0"]),
        ([*range(20)] + [20] * 980, ["<= 19"]),
        ([1, 2, np.nan], ["<= 1", "> 1", "is missing"]),
        ([3, 3, np.nan], ["is missing"]),
        ([True, False], ["is True"]),
        ([True, False, None], ["is True", "is False", "is missing"]),
        (["b", "a", "c", None], ["is a", "is b", "is c", "is missing"]),
        (["no", "no", "yes"], ["is yes"]),
        (["a", None, None], ["is missing"]),
        (pd.Categorical([10, 20, 30]), ["is 10", "is 20", "is 30"]),
        (pd.to_datetime(["2024-01-01 13:00", "2024-01-02 01:00"]), ["<= 2024-01-02"]),
        (pd.to_datetime(["2024-01-01 13:10", "2024-01-01 15:00"]), ["<= 2024-01-01 14:00:00"]),
        (np.float32([0.1, 0.2]), ["<= 0.11"]),
        ([5, 5], []),
        (["a", "a"], []),
        ([np.nan, np.nan], []),
    ],
)
def test_the_conditions_of_a_column(values, expected):
    assert [str(condition).removeprefix("x ") for condition in offered(values)] == expected


def test_times_keep_their_type():
    assert offered(pd.to_timedelta([30, 90], "min"))[0].value == timedelta(hours=1)
    zoned = pd.to_datetime(["2024-01-01 22:00-05:00", "2024-01-03 12:00-05:00"])
    assert offered(zoned)[0].value == datetime(2024, 1, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (45, 46, 45),
        (45, 52, 50),
        (16.77, 16.82, 16.8),
        (0.1 + 0.2, 0.4, 0.31),
        (-3, 4, 0),
        (-0.26, 0, -0.2),
        (0, 500, 0),
        (1, np.nextafter(1, 2), 1),
        (0.1 + 0.2, np.nextafter(0.1 + 0.2, 1), 0.1 + 0.2),
        (1.5e308, 1.7e308, 1.5e308),
        (5e-324, 1e-323, 5e-324),
    ],
)
def test_a_threshold_is_the_shortest_decimal(low, high, expected):
    with decimal.localcontext(prec=2):
        assert roundest_between(float(low), float(high), "number") == expected


@each_loss
def test_probabilities_rise_with_the_total_and_agree_with_predict(loss):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 4, (40, 4)), np.append([0, 1], rng.random(38) < rng.random())
        model = ScorecardClassifier(loss=loss, include=[0] * (seed % 2), effort=0.05)
        model.fit(X, y, rng.random(40) if seed % 3 else None)
        new = np.where(rng.random((300, 4)) < 0.1, np.nan, rng.integers(0, 4, (300, 4)))
        scores, firsts = np.unique(model.decision_function(new), return_index=True)
        probabilities = model.predict_proba(new[firsts])
        assert (np.diff([0, *probabilities[:, 1], 1]) > 0).all()
        assert (probabilities.argmax(axis=1) == (scores > 0)).all()
        assert (model.predict(new[firsts]) == (scores > 0)).all()


def test_under_the_error_loss_probabilities_are_the_rates_after_one_more_average_row():
    X = np.repeat([[0], [1]], 100, axis=0)
    y = np.concatenate([np.arange(100) < 3, np.arange(100) < 55])
    model = ScorecardClassifier(loss="error").fit(X, y)
    assert model.rates_ == pytest.approx([3.29 / 101, 55.29 / 101])
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx(model.rates_, abs=1e-3)

    empty = model.fit(X, np.arange(200) % 25 == 0)
    assert (empty.conditions_, empty.training_error_, empty.optimal_) == ([], 0.04, True)
    assert empty.predict_proba([[0]])[0] == pytest.approx([0.96, 0.04], abs=1e-3)
    assert "False" in empty.to_text()


@pytest.mark.parametrize("class_weight", ["balanced", {True: 9}, {False: 0.1}])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_class_weights_move_the_decision_and_not_the_rates(class_weight, is_weighted):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 2, (2000, 3)), rng.integers(4, size=2000) if is_weighted else None
    y = rng.random(2000) < 0.02 + 0.06 * X.sum(axis=1)
    model = ScorecardClassifier(3, loss="error", class_weight=class_weight).fit(X, y, weights)
    totals, counted = model.decision_function(X), np.ones(2000) if weights is None else weights
    rows = [totals == total for total in np.unique(totals)]
    rates = [np.average(y[at], weights=counted[at]) for at in rows]
    sizes = np.array([counted[at].sum() for at in rows])
    shrunk = (sizes * rates + np.average(y, weights=counted)) / (sizes + 1)
    pooled = isotonic_regression(shrunk, sample_weight=sizes + 1)
    assert [model.predict_proba(X[at])[0, 1] for at in rows] == pytest.approx(pooled, abs=1e-3)
    assert model.counts_.tolist() == [np.bincount(y[at & (counted > 0)]).tolist() for at in rows]
    assert all(f"{rate:.1%}" in model.to_text() for rate in rates)
    assert max(rates) < 0.5 < 2 * model.predict(X).mean()


@pytest.mark.parametrize("n_rows", [30, 300])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("convert", [lambda X: X, lambda X: X.astype("category"), pl.from_pandas])
def test_no_card_names_a_person(n_rows, class_weight, convert):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"email": [f"p{row // 2}@example.com" for row in range(n_rows)]})
    X["town"] = rng.choice(["a", "b", "c"], n_rows)
    y = (X.town == "a") != (rng.random(n_rows // 2) < 0.2).repeat(2)
    model = ScorecardClassifier(class_weight=class_weight, effort=0.05)
    for weights in None, rng.uniform(100, 900, n_rows):
        model.fit(convert(X), y, weights)
        assert "@" not in model.to_sql() + model.to_text()
        assert b"@example" not in pickle.dumps([model, model.fit_path(convert(X), y)])
    assert "@" in model.set_params(min_samples_condition=1).fit(convert(X), y).to_sql()


def test_every_condition_holds_and_fails_for_ten_rows():
    rng = np.random.default_rng(0)
    for share in [0.002, 0.01, 0.02, 0.03, 0.5, 0.98, 0.99]:
        is_odd = rng.random(500) < share
        numbers = rng.normal(size=500)
        for values in [
            is_odd,
            np.where(is_odd, "a", "b"),
            np.where(is_odd, np.nan, numbers),
            np.where(is_odd, numbers, 0),
        ]:
            column = read_column(as_table(pd.DataFrame({"x": values})), 0)
            counts = [c.holds(column.values).sum() for c in offered(values, min_rows=None)]
            assert all(10 <= count <= 490 for count in counts)
            assert counts or share != 0.5


@pytest.mark.parametrize("code", [-999, 0.5, 999])
@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_value_that_many_rows_hold_gets_thresholds_around_it(code, n_rows, decimals):
    x = np.random.default_rng(0).uniform(-4, 4, n_rows).round(decimals) + 0.01
    y = np.arange(n_rows) % 25 == 0
    X = np.where(y, code, x)[:, None]
    assert ScorecardClassifier(2, loss="error").fit(X, y).predict(X).tolist() == y.tolist()
    totals = ScorecardClassifier(2).fit(X, y).total_points(X)
    assert totals[y].min() > totals[~y].max()


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (lambda x: x.astype(str), lambda x: x),
        (lambda x: x, lambda x: x.astype(str)),
        (lambda x: x.astype("category"), lambda x: x.astype(str)),
        (lambda x: x.astype(str).astype("category"), lambda x: x.astype(float)),
        (lambda x: x.astype(str), lambda x: x.astype(str).map(str.encode)),
        (lambda x: x == 2, lambda x: (x == 2).astype(str)),
    ],
)
def test_codes_that_change_their_type_are_refused_by_name(fitted, given):
    codes = pd.Series([1, 2, 3] * 20, name="ward")
    model = ScorecardClassifier().fit(fitted(codes).to_frame(), codes == 2)
    with pytest.raises(ValueError, match=r"column 'ward': It holds \w+, and held \w+ in fit"):
        model.predict(given(codes).to_frame())
    for empty in [None], [np.nan]:
        assert len(model.predict(pd.DataFrame({"ward": empty}))) == 1


def test_a_missing_value_is_not_bound_by_a_sign():
    X = np.array([[1], [2], [3], [np.nan]])
    for sign, label in [(1, 1), (1, 0), (-1, 1), (-1, 0)]:
        y = [1 - label] * 3 + [label]
        assert ScorecardClassifier(1, signs={0: sign}).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_conditions": 0}, "max_conditions must"),
        ({"max_conditions": 101}, "from 1 to 100"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"pos_label": "late"}, "pos_label"),
        ({"max_points": 2.5}, "max_points must"),
        ({"max_thresholds": 0}, "max_thresholds must"),
        ({"min_samples_condition": 0}, "min_samples_condition must"),
        ({"effort": 0}, "effort must"),
        ({"max_time": -1}, "max_time must"),
        ({"signs": {"job": 1}}, "column 'job', which holds text"),
        ({"include": ["agee"]}, "'agee'"),
        ({"include": ["bank"]}, "'bank', which is the same in all"),
        ({"include": ["age", "job"], "max_conditions": 1}, "no room"),
    ],
)
def test_bad_arguments_are_named_and_leave_the_old_card(loans, params, message):
    X, y = loans
    model = ScorecardClassifier(1).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(X.iloc[:, ::-1].assign(bank="ours"), y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_tables_that_would_explode_are_refused():
    X, y = pd.DataFrame({"age": range(20_000)}), np.arange(20_000) % 2
    with pytest.raises(
        ValueError, match=r"'customer' has 20,000 different values.* limit is 1,000"
    ):
        ScorecardClassifier().fit(X.assign(customer="C" + X.age.astype(str)), y)
    with pytest.raises(ValueError, match=r"limit is 20,000\. Column 'a' gives the most, 9,99"):
        ScorecardClassifier(max_thresholds=10_000).fit((X % 5).assign(a=X.age, b=X.age, c=X.age), y)
    with pytest.raises(ValueError, match="limit for a sparse matrix"):
        ScorecardClassifier().fit(sparse.csr_array((20_000, 20_000)), y)
    with pytest.raises(TypeError, match="column 'tags'"):
        ScorecardClassifier().fit(pd.DataFrame({"tags": [["a"], ["b"]]}), [0, 1])


def test_selectors_and_bounds_take_the_raw_table(loans):
    X, y = loans
    model = ScorecardClassifier(include=["age", "job"], effort=0.1)
    tuned = HoldoutComplexitySelector(model, gamma=0.25, random_state=0).fit(X, y)
    assert tuned.best_params_["max_conditions"] >= 5
    assert tuned.bound_.n_candidates == 9
    assert tuned.bound_.upper < tuned.bound_.baseline
    rows = tuned.holdout_indices_
    assert tuned.bound_.n_errors == np.sum(tuned.predict(X.iloc[rows]) != y[rows])

    penalized = PenalizedComplexitySelector(model).fit(X, y)
    assert penalized.bound_.model_class == penalized.best_estimator_.model_class()
    assert penalized.bound_.n_errors == np.sum(penalized.predict(X) != y)


@each_loss
@pytest.mark.parametrize("n_rows", [40, 400, 3400])
@pytest.mark.parametrize("base_rate", [0.02, 0.3, 0.5])
@pytest.mark.parametrize("weights", [None, 1000.0, 1e-3])
def test_two_events_in_two_rows_are_no_certainty(loss, n_rows, base_rate, weights):
    rows = np.arange(n_rows)
    X, y = (rows < 2)[:, None], rows < 2 + base_rate * n_rows
    model = ScorecardClassifier(loss=loss, include=[0], min_samples_condition=2).fit(X, y, weights)
    assert model.predict_proba(X)[-1, 1] < model.predict_proba(X)[0, 1] < 0.9


@each_loss
def test_pos_label_turns_the_card_round(loans, loss):
    X, y = loans
    X, new, y, labels = X[:400], X[400:], y[:400], y[400:]
    options = {"loss": loss, "signs": {"age": -1}, "effort": 0.1}
    model = ScorecardClassifier(pos_label="bad", **options).fit(X, y)
    plain = ScorecardClassifier(**options).fit(X, y == "bad")
    assert model.classes_.tolist() == ["bad", "good"]
    assert (model.conditions_, model.threshold_) == (plain.conditions_, plain.threshold_)
    for name in "points_", "rates_":
        np.testing.assert_array_equal(getattr(model, name), getattr(plain, name))
    np.testing.assert_array_equal(model.counts_, plain.counts_[:, ::-1])
    np.testing.assert_array_equal(model.total_points(new), plain.total_points(new))
    np.testing.assert_array_equal(model.decision_function(new), -plain.decision_function(new))
    np.testing.assert_array_equal(model.predict_proba(new), plain.predict_proba(new)[:, ::-1])
    np.testing.assert_array_equal(model.predict(new) == "bad", plain.predict(new))

    assert "rate of bad" in model.to_text()
    assert "rate of good" not in model.to_text()
    assert model.risk_table(new, labels).event == "bad"
    assert certify(model, new, labels, "recall").pos_label == "bad"
    for output in "probability", "points":
        assert model.to_sql(output=output) == plain.to_sql(output=output)
    screen = CertifiedThresholdClassifier(model, target=0.8, random_state=0).fit(X, y)
    assert screen.pos_label_ == "bad"
