import json
import math
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from skcv_theory import RiskTable, ScorecardClassifier, Subgroups, risk_table
from skcv_theory.plot import RiskTableDisplay

RISKS = np.repeat([0.0, 0.1, 0.15, 0.3, 0.7, 1.0], 50)
EVENTS = np.random.default_rng(0).random(300) < RISKS
GROUPS = np.arange(300) // 5


def patients(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(20, 90, n_rows), "ward": rng.choice(list("abc"), n_rows)})
    risks = 0.03 + 0.2 * (X.age > 60) + 0.1 * (X.ward == "a")
    return X, np.where(rng.random(n_rows) < risks, "died", "lived")


@pytest.mark.parametrize(
    ("bands", "edges"),
    [
        (None, [0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1]),
        (10, [tenths / 10 for tenths in range(11)]),
        ([0.15, 0.7], [0, 0.15, 0.7, 1]),
        ([0, 1], [0, 1]),
    ],
)
def test_each_band_has_scipys_exact_interval_at_its_share_of_delta(bands, edges):
    frame = pd.DataFrame({"risk": RISKS, "event": EVENTS})
    cut = pd.cut(frame.risk, [*edges[:-1], 1.001], right=False)
    by_band = frame.groupby(cut, observed=True)
    table = risk_table(EVENTS, RISKS, bands=bands, delta=0.1).to_frame()
    assert table.start.tolist() == [band.left for band, _ in by_band]
    for row, (_, own) in zip(table.itertuples(), by_band, strict=True):
        assert (row.n_rows, row.n_events) == (len(own), own.event.sum())
        assert [row.predicted, row.observed] == pytest.approx(own.mean().tolist())
        exact = binomtest(row.n_events, row.n_rows).proportion_ci(1 - 0.1 / len(table))
        assert [row.lower, row.upper] == pytest.approx(list(exact), abs=1e-6)


def miss_rate(n_runs, group_size, **options):
    """Ten tied risks, each on an edge. All rows of a group share their outcome."""
    rng, levels = np.random.default_rng(0), np.arange(10) / 10
    truths, n_missed = 0.2 + 0.6 * levels, 0
    for _ in range(n_runs):
        bands = rng.integers(10, size=600)
        y = rng.random(600) < truths[bands]
        table = risk_table(
            y.repeat(group_size), levels[bands].repeat(group_size), bands=10, **options
        )
        n_missed += ((truths < table.lower) | (table.upper < truths)).any()
    return n_missed / n_runs


def test_the_limits_hold_together_and_fail_without_the_correction(monkeypatch):
    assert miss_rate(400, 1) <= 0.05
    module = import_module("skcv_theory.certificates.risk_table")
    monkeypatch.setattr(module, "_level", lambda delta, n_bands: math.log(delta / 2))
    assert miss_rate(100, 1) > 0.2


def test_the_limits_hold_for_groups_and_fail_if_rows_count_as_independent():
    assert miss_rate(40, 4, groups=np.arange(600).repeat(4), delta=0.1) <= 0.1
    assert miss_rate(40, 4, delta=0.1) > 0.5


def test_groups_count_equally_and_distinct_ones_change_nothing():
    table = risk_table([1, 1, 1, 0, 0], [0.31] * 3 + [0.41] * 2, groups=list("aaabb"))
    assert (table.n_rows, table.n_groups, table.observed) == (5, 2, 0.5)
    assert table.predicted == pytest.approx(0.36)
    assert risk_table(EVENTS, RISKS, groups=range(300)) == risk_table(EVENTS, RISKS)


@pytest.mark.parametrize(
    ("y", "risks", "pos_label"),
    [
        (pd.Series(EVENTS, range(300, 0, -1), "boolean"), pd.Series(RISKS, dtype="Float64"), None),
        (pl.Series(np.where(EVENTS, "died", "lived")), pl.Series(RISKS), "died"),
        (pd.Categorical(np.where(EVENTS, "yes", "no")), np.column_stack([1 - RISKS, RISKS]), None),
        (pd.Series(EVENTS, dtype=object), RISKS.astype(np.float32), None),
        (np.where(EVENTS, 1, np.arange(300) % 2 * 2).tolist(), pd.DataFrame(RISKS), 1),
    ],
)
def test_any_columns_give_the_table_of_clean_arrays(y, risks, pos_label):
    table = risk_table(y, risks, pos_label=pos_label)
    assert_allclose(table.to_frame(), risk_table(EVENTS, RISKS).to_frame(), atol=1e-7)


@pytest.mark.parametrize(
    ("y", "risks", "options", "message"),
    [
        ([0, 1], [0.1, np.nan], {}, "risks contains NaN"),
        ([0, None], [0.1, 0.2], {}, "y_true contains NaN or a missing value"),
        ([0, 1], [0.1], {}, "2 rows, and risks has 1"),
        ([], [], {}, "at least one row"),
        ([1, 1], [0.1, 0.2], {}, "one class"),
        ([0.1, 0.2], [0, 1], {}, "fractions, not classes"),
        ([0, 1], [10, 20], {}, r"probabilities in \[0, 1\]"),
        ([0, 1], ["low", "high"], {}, "must be numbers"),
        ([0, 1], np.full((2, 3), 0.3), {}, "one for each of the labels"),
        ([1, 2], [0.1, 0.2], {}, "Give pos_label"),
        ([0, 1, 2], [0.1] * 3, {}, "Give pos_label"),
        ([0, 1], [0.1, 0.2], {"pos_label": "yes"}, "not one of the labels"),
        ([0, 1], [0.1, 0.2], {"delta": 5}, "delta must"),
        ([0, 1], [0.1, 0.2], {"bands": [0.5, 0.2]}, "rising edges"),
        ([0, 1], [0.1, 0.2], {"bands": [5, 20]}, "rising edges"),
        ([0, 1], [0.1, 0.2], {"bands": 5000}, "from 1 to 1000"),
        ([0, 1], [0.1, 0.9], {"groups": ["a", "a"]}, "Each group must lie in one band"),
        ([0, 1], [0.1, 0.9], {"groups": ["a"]}, "groups has shape"),
    ],
)
def test_bad_input_is_named(y, risks, options, message):
    with pytest.raises(ValueError, match=message):
        risk_table(y, risks, **options)


def test_a_table_is_stored_and_shown():
    labels = np.where(EVENTS, "<b>$died", "lived")
    card = ScorecardClassifier(effort=0.05, class_weight="balanced").fit(*patients(400, 0))
    grouped = risk_table(labels, RISKS, groups=GROUPS, pos_label="<b>$died", delta=0.05 / 3)
    for table in risk_table(EVENTS, RISKS), card.risk_table(*patients(400, 1)), grouped:
        record = json.loads(json.dumps(table.to_dict(), allow_nan=False))
        assert RiskTable.from_dict(record) == pickle.loads(pickle.dumps(table)) == table
        for field, value in ("upper", [2.0] * len(table)), ("n_events", []), ("lower", None):
            with pytest.raises(ValueError, match=field):
                RiskTable.from_dict(record | {field: value})
        assert "not drawn by class" in str(table)
        lines = str(table).splitlines()[2:-1]
        shown = np.array([line.replace("%", "").split()[-2:] for line in lines], dtype=float) / 100
        assert (shown[:, 0] <= table.lower + 1e-15).all()
        assert (shown[:, 1] >= table.upper - 1e-15).all()

        ax = RiskTableDisplay(table).plot(Figure().add_subplot()).ax_
        ax.figure.draw_without_rendering()
        limits, points = ax.collections
        assert_array_equal(np.array(limits.get_segments())[:, :, 1].T, [table.lower, table.upper])
        assert_array_equal(points.get_offsets().T, [table.predicted, table.observed])
    assert "&lt;b&gt;" in grouped._repr_html_()
    assert "<b>" not in grouped._repr_html_()


def test_a_card_has_a_line_for_each_total():
    card = ScorecardClassifier(effort=0.05, class_weight="balanced").fit(*patients(2000, 0))
    X, y = patients(3000, 1)
    table = card.risk_table(X, y, pos_label="died")
    totals = card.total_points(X)
    assert_array_equal([table.totals, table.n_rows], np.unique(totals, return_counts=True))
    assert table.n_events.tolist() == [sum(y[totals == total] == "died") for total in table.totals]
    assert ((table.lower < table.predicted) & (table.predicted < table.upper)).mean() > 0.7
    assert_allclose(card.risk_table(X, y).upper, 1 - table.lower)
    with pytest.raises(ValueError, match=r"other than the model's, \['dead'\]"):
        card.risk_table(X, np.where(y == "died", "dead", y))


def test_the_display_of_an_estimator_is_that_of_its_predictions():
    X, y = patients(400, 0)
    model, ax = LogisticRegression().fit(X[["age"]][:200], y[:200]), Figure().add_subplot()
    X, y = X[["age"]][200:], y[200:]
    display = RiskTableDisplay.from_estimator(model, X, y, pos_label="died", ax=ax)
    assert display.table == risk_table(y, model.predict_proba(X)[:, 0], pos_label="died")
    assert (ax.get_title(), ax.get_ylabel()) == ("Calibration on 200 rows", "Rate of died")


def test_a_period_with_no_event_gets_upper_limits():
    table = risk_table(
        np.zeros(100, int), np.repeat([0.1, 0.3], 50), bands=[0, 0.2, 1], pos_label=1
    )
    assert table.lower.tolist() == [0, 0]
    assert table.upper == pytest.approx([1 - (0.05 / 4) ** (1 / 50)] * 2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("tenths", range(1, 10))
def test_a_band_holds_its_printed_left_edge(tenths, dtype):
    risks = np.full(40, tenths / 10, dtype)
    table = risk_table(np.arange(40) % 2, risks, bands=np.linspace(0, 1, 11))
    (line,) = [line for line in str(table).splitlines() if line.startswith("[") and " 40 " in line]
    assert line.startswith(f"[{tenths}0%, ")


def test_subgroups_divide_delta_and_then_each_ones_bands():
    site = np.where(RISKS < 0.2, np.tile(["a", "b"], 150), "b")
    tables = risk_table(EVENTS, RISKS, by={"site": site})
    assert [len(table) for table in tables.values()] == [2, 5]
    for key, table in tables.items():
        alone = risk_table(EVENTS[site == key], RISKS[site == key], delta=0.025)
        assert_array_equal([table.lower, table.upper], [alone.lower, alone.upper])
    assert "for every band and subgroup at once" in str(tables)
    assert "corrected for 2 subgroups and 2 bands" in str(tables["a"])
    assert tables.to_frame().site.tolist() == [*"aabbbbb"]
    assert Subgroups.from_dict(json.loads(json.dumps(tables.to_dict()))) == tables
    assert pickle.loads(pickle.dumps(tables)) == tables
    with pytest.raises(ValueError, match="each group must lie in one subgroup"):
        risk_table(EVENTS, RISKS, by=site, groups=GROUPS)

    apart = risk_table(EVENTS, RISKS, by=site, simultaneous=False)
    assert "for each band on its own" in str(apart)
    for row in apart.to_frame().itertuples():
        exact = binomtest(row.n_events, row.n_rows).proportion_ci(0.95)
        assert [row.lower, row.upper] == pytest.approx(list(exact), abs=1e-6)


def test_subgroups_hold_together_and_fail_without_the_correction():
    rng, site = np.random.default_rng(0), np.arange(1600) // 200
    misses = {True: [], False: []}
    for _ in range(60):
        y = rng.random(1600) < 0.4
        for simultaneous, missed in misses.items():
            tables = risk_table(
                y, np.full(1600, 0.4), by=site, delta=0.2, simultaneous=simultaneous
            )
            missed.append(any(not t.lower[0] <= 0.4 <= t.upper[0] for t in tables.values()))
    assert np.mean(misses[True]) < 0.25
    assert np.mean(misses[False]) > 0.6


def test_subgroups_of_a_model_may_be_named_and_are_drawn_in_colours():
    card = ScorecardClassifier(pos_label="died").fit(*patients(1000, 0))
    X, y = patients(1000, 1)
    tables = card.risk_table(X, y, by="ward")
    assert tables == card.risk_table(X, y, by=X.ward)
    for options in {}, {"bands": 4}:
        ax = Figure().add_subplot()
        RiskTableDisplay.from_estimator(card, X, y, by="ward", ax=ax, **options)
        assert [text.get_text().strip() for text in ax.get_legend().texts][2:] == [
            "ward a",
            "ward b",
            "ward c",
        ]
        assert ax.get_ylabel() == "Rate of died"
    with pytest.raises(ValueError, match="at most 8 subgroups"):
        RiskTableDisplay.from_predictions(EVENTS, RISKS, by=GROUPS, ax=Figure().add_subplot())


@pytest.mark.parametrize(("risk", "n_events"), [(0.06, 0), (0.4, 4), (0.95, 8)])
def test_a_band_of_eight_rows_does_not_flatten_the_rest(risk, n_events):
    risks = np.repeat([0.01, 0.03, risk], [3000, 1000, 8])
    y = np.concatenate([np.arange(3000) < 30, np.arange(1000) < 30, np.arange(8) < n_events])
    display = RiskTableDisplay.from_predictions(y, risks, ax=Figure().add_subplot())
    ax, table = display.ax_, display.table
    ax.figure.draw_without_rendering()
    on_axes = (ax.transData - ax.transAxes).transform
    assert (on_axes([0.03, table.upper[1]]) > 0.17).all()
    points = on_axes(np.column_stack([table.predicted, table.observed]))
    assert ((points > 0) & (points < 1)).all()
    (arrows,) = (line for line in ax.lines if line.get_marker() == "^")
    assert len(arrows.get_xdata()) == (table.upper[2] > ax.get_ylim()[1])
