"""Which parameters mattered."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, PathSearchCV, RandomizedPathSearchCV
from skcv_theory.plot import ComplexityCurveDisplay, ParameterEffectsDisplay

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(300, n_features=6, flip_y=0.2, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)


def drawn(search, kind=ParameterEffectsDisplay):
    display = kind.from_estimator(search, ax=Figure().add_subplot())
    display.figure_.draw_without_rendering()
    return display


def marks(panel):
    return np.vstack([line.get_xydata() for line in panel.lines if line.get_marker() == "o"])


@pytest.fixture(scope="module")
def under_patience():
    booster = LGBMClassifier(n_estimators=99, n_jobs=1, verbose=-1)
    space = {"learning_rate": loguniform(0.05, 0.5), "num_leaves": [2, 8]}
    options = {"n_iter": 10, "cv": 2, "scoring": "neg_log_loss", "patience": 3, "random_state": 0}
    return RandomizedPathSearchCV(booster, space, **options).fit(X, y)


def test_the_parameter_that_explains_most_comes_first_with_a_mark_for_each_setting():
    grid = {"criterion": ["gini", "entropy"], "min_samples_leaf": [1, 20, 150], "max_depth": [9]}
    search = PathSearchCV(TREE, grid).fit(X, y)
    panels, board = drawn(search).axes_, search.leaderboard()
    assert [panel.get_xlabel() for panel in panels] == ["min_samples_leaf", "criterion"]
    for panel in panels:
        ticks = [label.get_text() for label in panel.get_xticklabels()]
        shown = sorted((ticks[round(x)], gap) for x, gap in marks(panel))
        assert shown == sorted(zip(map(str, board[panel.get_xlabel()]), board["gap"], strict=True))


def test_added_rounds_get_no_panel_and_drawn_numbers_stand_on_a_scale(under_patience):
    panels = {panel.get_xlabel(): panel for panel in drawn(under_patience).axes_}
    assert panels.keys() == {"learning_rate", "num_leaves"}
    assert_allclose(
        marks(panels["learning_rate"]), under_patience.leaderboard()[["learning_rate", "gap"]]
    )


def test_the_complexity_curve_names_a_line_for_each_of_the_best_settings(under_patience):
    display, board = drawn(under_patience, ComplexityCurveDisplay), under_patience.leaderboard()
    assert display.param_name == "n_estimators"
    assert len(display.names) == 5
    lines = {line.get_label(): line for line in display.ax_.lines}
    for name, row in zip(display.names, board.itertuples(), strict=False):
        assert f"learning_rate={row.learning_rate:.4g}" in name
        assert lines[name].get_ydata().max() == pytest.approx(row.score)


def test_a_familys_parameter_shows_only_its_own_settings():
    grids = [
        {"m": [RidgeClassifier()], "m__alpha": [1, 100]},
        {"m": [TREE], "m__max_depth": [1, 3, None]},
    ]
    panels = drawn(PathSearchCV(Pipeline([("m", TREE)]), grids).fit(X, y)).axes_
    n_marks = {panel.get_xlabel(): len(marks(panel)) for panel in panels}
    assert n_marks == {"m": 5, "alpha": 2, "max_depth": 3}


def test_the_title_counts_the_settings_that_a_race_never_scored():
    search = PathSearchCV(TREE, {"min_samples_leaf": range(1, 99)}, race=True).fit(X, y)
    display, n_untried = drawn(search), (search.cv_results_["n_splits_scored"] == 0).sum()
    assert (
        f"{n_untried} more have no score"
        in display.figure_.axes[-1].get_legend().get_title().get_text()
    )
    assert len(marks(display.axes_[0])) == 98 - n_untried


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="use ComplexityCurveDisplay"):
        drawn(HoldoutComplexitySelector(TREE).fit(X, y))
    with pytest.raises(TypeError, match="got GridSearchCV"):
        drawn(GridSearchCV(TREE, {}).fit(X, y))
