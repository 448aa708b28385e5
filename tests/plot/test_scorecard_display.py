from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from skcv_theory import HoldoutComplexitySelector
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.plot.scorecard import ScorecardDisplay

X = pd.DataFrame({"$a_$": [0, 0, 1, 1] * 10, "b": [0, 1, 0, 1] * 10})
y = np.where(X.all(axis=1), "_yes", "$no^$")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "model",
    [
        ScorecardClassifier(),
        make_pipeline(SimpleImputer(), ScorecardClassifier()).set_output(transform="pandas"),
        HoldoutComplexitySelector(ScorecardClassifier(loss="error"), gamma=0.5, random_state=0),
    ],
)
def test_it_draws_the_points_and_the_rows_at_each_total(model):
    display = ScorecardDisplay.from_estimator(model.fit(X, y), X, y)
    display.figure_.canvas.draw()
    assert display.conditions == ["$a_$ <= 0", "b <= 0"]
    assert [bar.get_width() for bar in display.points_ax_.patches] == [-1, -1]
    assert [bar.get_height() for bar in display.totals_ax_.patches] == [10, 20, 0, 0, 0, 10]
    legend = [text.get_text().strip() for text in display.ax_.get_legend().texts]
    assert legend == [r"\$no^\$", "_yes", "0 or more: predict _yes"]


def test_an_empty_card_is_drawn_and_other_input_refused():
    empty = ScorecardClassifier().fit(X * 0, y)
    assert ScorecardDisplay.from_estimator(empty, X, y).points_ax_.get_title() == "No conditions"
    with pytest.raises(ValueError, match="labels other than"):
        ScorecardDisplay.from_estimator(empty, X, np.char.upper(y))
    with pytest.raises(TypeError, match="needs a ScorecardClassifier"):
        ScorecardDisplay.from_estimator(DummyClassifier().fit(X, y), X, y)


def test_the_positive_class_comes_second_and_a_far_threshold_stays_out_of_view():
    card = ScorecardClassifier(pos_label="$no^$", class_weight={"$no^$": 0}).fit(X, y)
    display = ScorecardDisplay.from_estimator(card, X, y)
    assert display.classes.tolist() == ["_yes", "$no^$"]
    assert display.counts.tolist() == [[10, 0, 0], [0, 20, 10]]
    assert display.totals_ax_.get_xlim() == (-1, 3)


@pytest.mark.parametrize("n_totals", [10, 18, 30])
def test_the_rates_over_the_bars_do_not_overlap(n_totals):
    counts = np.array([[0] * n_totals, [50] * n_totals])
    display = ScorecardDisplay(
        ["a long name of a column <= 1000"],
        np.array([1]),
        0.5,
        ["a", "b"],
        np.arange(n_totals),
        counts,
    ).plot()
    display.figure_.draw_without_rendering()
    boxes = [text.get_window_extent() for text in display.totals_ax_.texts]
    assert len(boxes) == n_totals
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))
