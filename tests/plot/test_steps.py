import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import IntervalClassifier
from skcv_theory.plot import StepFunctionDisplay

rng = np.random.default_rng(0)
MONEY = np.append(rng.lognormal(8, 2, 180), np.zeros(20))


def drawn(model, X, y):
    display = StepFunctionDisplay.from_estimator(model.fit(X, y), X, y, ax=Figure().subplots())
    display.figure_.draw_without_rendering()
    return display, {points.get_label(): points.get_offsets() for points in display.ax_.collections}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_column_is_spread_over_the_axis(sign):
    display, points = drawn(IntervalClassifier(), sign * MONEY[:, None], MONEY > 2000)
    ax = display.ax_
    across = (ax.transData - ax.transAxes).transform(points["Right"].data)[:, 0]
    assert np.ptp(np.quantile(across, [0.25, 0.75])) > 0.2


@pytest.mark.parametrize(("start", "scale"), [(40, "symlog"), (400, "linear")])
def test_close_cuts_get_the_axis_that_parts_them(start, scale):
    x = np.append(np.arange(20.0, 500), 950)
    display, _ = drawn(IntervalClassifier(), x[:, None], (start <= x) & (x < start + 4))
    ax = display.ax_
    assert ax.get_xscale() == scale
    across = (ax.transData - ax.transAxes).transform(np.c_[display.thresholds, [0, 0]])[:, 0]
    assert np.ptp(across) > 0.015 or scale == "linear"


@pytest.mark.parametrize(
    "values",
    [MONEY, pd.date_range("2020", periods=200, tz="UTC"), pd.to_timedelta(range(200), "h")],
)
def test_missing_rows_stand_apart(values):
    X, y = pd.DataFrame({"a": values}), rng.random(200) < 0.5
    X.iloc[:30] = None
    model = IntervalClassifier()
    display, points = drawn(model, X, y)
    assert len(points["Wrong"]) == np.sum(model.predict(X) != y)
    last_edge = display.ax_.patches[-1].get_data().edges[-1]
    assert sum(np.sum(points[name][:, 0] > last_edge) for name in ("Right", "Wrong")) == 30
    assert "missing" in [text.get_text() for text in display.ax_.texts]


def test_a_pipeline_is_drawn_in_raw_units():
    model = make_pipeline(SimpleImputer(), StandardScaler(), IntervalClassifier())
    display, _ = drawn(model, pd.DataFrame({"age": [20, 30, 60, 70, None]}), [0, 0, 1, 1, 1])
    assert_allclose(display.thresholds, [37.5])
    assert (display.feature_name, display.missing_label) == ("age", 1)


def test_a_pipeline_that_cannot_be_exported_is_drawn_in_the_units_that_the_rule_sees():
    X = pd.DataFrame({"a": [True, True, True, False, None, None]})  # None passes the imputer
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), IntervalClassifier())
    display, points = drawn(model, X, [1, 1, 1, 1, 0, 0])
    assert (display.missing_label, len(points["Right"])) == (0, 6)
