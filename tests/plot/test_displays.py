import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    ExchangeableBound,
    GammaCurve,
    HoldoutComplexitySelector,
    IntervalClassifier,
    PathSearchCV,
    PenalizedComplexitySelector,
    SparsePerceptron,
    plot,
)
from skcv_theory.datasets import make_intervals, make_sparse_teacher

X, y = make_intervals(300, 4, noise=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(display):
    """The artists by label, after the figure has really been rendered."""
    display.figure_.savefig(io.BytesIO(), dpi=30)
    handles, labels = display.ax_.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def test_complexity_curve_shows_the_choice_the_band_and_the_bound():
    selector = HoldoutComplexitySelector(IntervalClassifier(), gamma=0.3, random_state=0).fit(X, y)
    display = plot.ComplexityCurveDisplay.from_estimator(selector)
    holdout, training, band, choice, bound, baseline = drawn(display).values()
    assert_allclose(holdout.get_ydata(), 1 - selector.cv_results_["mean_test_score"])
    assert training.get_ydata()[-1] == 0
    corners = band.get_patch_transform().transform(band.get_path().vertices)
    assert np.ptp(corners[:, 1]) == pytest.approx(selector.standard_error_)
    assert choice.get_xdata() == [selector.best_params_["max_segments"]]
    assert bound.get_ydata()[0] == selector.bound_.upper
    assert baseline.get_ydata()[0] == pytest.approx(selector.bound_.baseline)


def test_complexity_curve_has_a_place_for_the_values_of_every_grid():
    grids = [{"max_features": [0.5, 1.0], "max_depth": [3]}, {"max_features": ["sqrt", None]}]
    search = PathSearchCV(TREE, grids, scoring={"own": make_scorer(f1_score)}, refit="own", cv=2)
    lines = drawn(plot.ComplexityCurveDisplay.from_estimator(search.fit(X, y), "max_features"))
    assert list(lines["max_depth=3"].get_xdata()) == [0, 1]
    assert list(lines["the defaults"].get_xdata()) == [2, 3]


@pytest.mark.parametrize(
    ("selector", "curve"),
    [
        (HoldoutComplexitySelector(TREE, "ccp_alpha", cv=3, refit=True), "Cross-validated error"),
        (HoldoutComplexitySelector(TREE, "max_depth", [None, 2], scoring="f1"), "Holdout f1"),
        (HoldoutComplexitySelector(Ridge(), "alpha", [0.1, 1e3]), "Holdout r2"),
        (PenalizedComplexitySelector(IntervalClassifier()), "Training bound"),
        (PenalizedComplexitySelector(IntervalClassifier(), criterion="mdl"), "Bits a row (MDL)"),
    ],
)
def test_complexity_curve_names_what_was_measured(selector, curve):
    _, ax = plt.subplots()
    display = plot.ComplexityCurveDisplay.from_estimator(selector.fit(X, y), ax=ax)
    assert display.ax_ is ax
    assert len(drawn(display)[curve].get_xdata()) == len(selector.cv_results_["params"])


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)]
)
def test_step_function_marks_the_wrong_rows(wrap):
    frame, labels = pd.DataFrame({r"$\cost$": X[:, 0]}), np.array([r"$\no$", "yes"])[y]
    model = wrap(IntervalClassifier(4)).fit(frame, labels)
    artists = drawn(plot.StepFunctionDisplay.from_estimator(model, frame, labels))
    assert len(artists["Wrong"].get_offsets()) == np.sum(model.predict(frame) != labels)
    assert_array_equal(artists["Rule"].get_data().values, [0, 1, 0, 1])


def test_weight_path_has_a_row_for_each_column_in_use():
    X, y = make_sparse_teacher(200, 6, 2, random_state=0)
    display = plot.WeightPathDisplay.from_estimator(
        SparsePerceptron(2), X * [1, 1e6, 1, 1, 1, 1], y
    )
    drawn(display)
    assert {label.get_text() for label in display.ax_.get_yticklabels()} == {"x0", "x1"}
    assert display.weights[1, 0] == pytest.approx(display.weights[1, 1], rel=0.3)


def test_gap_distribution_marks_each_bound():
    bound = ExchangeableBound("exact")
    display = plot.GapDistributionDisplay.from_estimator(
        IntervalClassifier(2), X[:8], y[:8], bound=bound
    )
    _, quantile, true_count, _, classical = drawn(display).values()
    assert quantile.get_xdata()[0] == display.report.deviation
    assert true_count.get_xdata()[0] == display.report.union_deviation
    assert "off the scale" in classical.get_label()
    assert sum(bar.get_height() for bar in display.ax_.patches) == pytest.approx(1)


def test_gap_distribution_says_where_its_bound_comes_from():
    display = plot.GapDistributionDisplay.from_estimator(TREE, X, y)
    assert any("196 of these 200 splits keep" in label for label in drawn(display))
    assert "95% of all splits lie within each bound (95% confidence)" in display.ax_.get_title()


def test_gap_distribution_draws_the_test_values_of_any_metric():
    bound = ExchangeableBound(metric="roc_auc", n_splits=59, stratify=True)
    display = plot.GapDistributionDisplay.from_estimator(
        TREE, X, y, bound=bound, groups=np.arange(len(y)) // 2, show="test"
    )
    (splits, _), (claim, limit), (_, training) = drawn(display).items()
    assert splits == "59 stratified splits of these groups"
    assert display.report.claim() in claim
    assert limit.get_xdata()[0] == min(display.report.test_values)
    assert training.get_label().startswith("Mean in training")
    assert display.ax_.get_xlabel().startswith("Test ROC AUC")
    assert sum(bar.get_height() for bar in display.ax_.patches) == pytest.approx(1)


@pytest.mark.parametrize(
    ("means", "marked", "label"),
    [([0.2, 0.2, 0.3], [0.1, 0.2], "Any could be best"), ([0.3, 0.2, 0.3], [0.2], "Best beyond")],
)
def test_gamma_curve_singles_out_no_point_within_the_noise(means, marked, label):
    errors = np.random.default_rng(0).normal(means, 0.01, size=(20, 3)).T
    curve = GammaCurve(np.array([0.1, 0.2, 0.5]), errors, "error rate")
    *_, rings = drawn(plot.GammaCurveDisplay(curve).plot()).values()
    assert rings.get_xdata().tolist() == marked
    assert rings.get_label().startswith(label)


@pytest.mark.parametrize("name", plot.__all__)
def test_a_display_prints_no_arrays(name):
    display = object.__new__(getattr(plot, name))
    assert repr(display) == f"<{name}, not drawn; call .plot()>"
    display.figure_ = plt.figure()
    assert repr(display) == f"<{name}, drawn on .figure_>"


def test_gamma_and_learning_curves():
    selector = HoldoutComplexitySelector(IntervalClassifier())
    gamma = plot.GammaCurveDisplay.from_estimator(selector, X, y, [0.5, 0.1], n_splits=3)
    assert_allclose(drawn(gamma)["Mean of 3 splits"].get_ydata(), gamma.curve.mean_error[::-1])
    learning = plot.PredictedLearningCurveDisplay.from_estimator(TREE, X, y, n_splits=3)
    assert drawn(learning)["Test error, estimated"].get_xdata()[-1] == 1200


def test_missing_extras_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"matplotlib.*'plot' extra"):
        plot.StepFunctionDisplay.from_estimator(IntervalClassifier().fit(X, y), X, y)
    with pytest.raises(ImportError, match=r"tqdm.*'progress' extra"):
        ExchangeableBound(verbose=1).report(TREE, X, y)


def test_a_race_shows_the_candidates_that_it_dropped():
    X, y = make_intervals(200, 3, noise=0.1, random_state=0)
    grid = {"min_samples_leaf": [1, 2, 4, 8, 16, 32]}
    search = PathSearchCV(DecisionTreeClassifier(), grid, cv=2, race=True).fit(X, y)
    display, results = plot.ComplexityCurveDisplay.from_estimator(search), search.cv_results_
    is_dropped = results["n_splits_scored"] == 1
    assert display.unfinished[0].tolist() == results["param_min_samples_leaf"][is_dropped].tolist()
    behind = results["split0_test_score"][search.best_index_] - results["split0_test_score"]
    assert is_dropped.any()
    assert_allclose(display.unfinished[1], 1 - search.best_score_ + behind[is_dropped])
    assert display.ax_.get_title("left") == "Scored on 2 splits of the rows"


def test_the_legends_of_two_displays_side_by_side_do_not_collide():
    rng = np.random.default_rng(0)
    risks = rng.random(300)
    events = rng.random(300) < risks
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
    plot.RiskTableDisplay.from_predictions(events, risks, ax=left)
    plot.DecisionCurveDisplay.from_predictions(events, risks, name="a long name " * 3, ax=right)
    figure.draw_without_rendering()
    first, second = (ax.get_legend().get_window_extent() for ax in (left, right))
    assert 0 <= first.x0 < first.x1 < second.x0 < second.x1 <= figure.bbox.x1
    assert first.y1 < left.xaxis.label.get_window_extent().y0
