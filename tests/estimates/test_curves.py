import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification, make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skcv_theory import (
    GammaCurve,
    HoldoutComplexitySelector,
    IntervalClassifier,
    gamma_curve,
    predict_learning_curve,
)
from skcv_theory.datasets import make_intervals
from skcv_theory.estimates.learning_curve import extrapolate


@pytest.mark.filterwarnings("ignore:The winner")
def test_gamma_curve_shows_the_cost_of_a_huge_holdout():
    X, y = make_intervals(800, 30, noise=0.1, random_state=0)
    curve = gamma_curve(HoldoutComplexitySelector(IntervalClassifier()), X, y, [0.15, 0.95])
    assert curve.best_gamma == 0.15
    assert curve.errors.shape == (2, 20)
    assert curve.mean_error[0] == pytest.approx(0.15, abs=0.04)
    assert "estimated" in str(pickle.loads(pickle.dumps(curve)))


def test_gamma_curve_for_a_regressor_with_groups():
    X, y = make_regression(200, 2, random_state=0)
    selector = HoldoutComplexitySelector(DecisionTreeRegressor())
    curves = [
        gamma_curve(selector, X, y, [0.2], n_splits=3, groups=np.arange(200) // 4) for _ in range(2)
    ]
    assert_allclose(curves[0].errors, curves[1].errors)
    assert 0 < curves[0].mean_error[0] < y.var() / 2
    with pytest.raises(ValueError, match="cv=None"):
        gamma_curve(selector.set_params(cv=3), X, y, [0.2])


def test_gamma_curve_lists_auto_as_the_fraction_that_it_came_to():
    X, y = make_intervals(200, 3, random_state=0)
    selector = HoldoutComplexitySelector(IntervalClassifier())
    curve = gamma_curve(selector, X, y, ["auto", 0.3, 0.1], n_splits=3)
    assert curve.gammas.tolist() == [0.3, 0.3, 0.1]
    assert_allclose(curve.errors[0], curve.errors[1])


def test_copied_rows_are_refused_and_groups_keep_them_out_of_the_test():
    rng, groups = np.random.default_rng(0), np.arange(600) % 200
    X, y = rng.normal(size=(200, 3))[groups], rng.integers(2, size=200)[groups]
    model = KNeighborsClassifier(1)
    selector = HoldoutComplexitySelector(model, "n_neighbors", [1])
    for curve in (
        lambda **given: predict_learning_curve(model, X, y, [500], n_splits=6, **given).test_error,
        lambda **given: gamma_curve(selector, X, y, [0.1], n_splits=6, **given).mean_error,
    ):
        with pytest.raises(ValueError, match="copies of other rows"):
            curve()
        assert curve(groups=groups) == pytest.approx(0.5, abs=0.1)
        assert curve(groups=range(600)) < 0.15


def test_gammas_are_told_apart_by_paired_differences():
    luck, noise = np.random.default_rng(0).normal(size=(2, 4, 20)) * [[[0.05]], [[0.002]]]
    errors = 0.3 + luck[0] + noise + [[0.01], [0], [0], [0.01]]
    curve = GammaCurve(np.array([0.05, 0.2, 0.1, 0.5]), errors, "error rate")
    assert np.ptp(curve.mean_error) < 1.5 * curve.standard_error.min()
    assert curve.plausible_gammas.tolist() == [0.1, 0.2]
    assert "cannot tell which is best of gamma=0.1, 0.2." in str(curve)
    assert "gamma=0.2 is best" in str(GammaCurve(curve.gammas[:2], errors[:2], "error rate"))
    assert len(GammaCurve(curve.gammas, errors * 0, "error rate").plausible_gammas) == 4


def test_the_best_gamma_is_seldom_dropped_though_seldom_lowest():
    gammas, rng = np.arange(1, 9) / 10, np.random.default_rng(0)
    curves = [GammaCurve(gammas, rng.normal(size=(8, 10)), "") for _ in range(500)]
    is_dropped = [~np.isin(gammas, curve.plausible_gammas) for curve in curves]
    assert np.mean(is_dropped) <= 0.05  # all eight are equally good
    assert np.mean([curve.best_gamma != 0.1 for curve in curves]) > 0.8


def test_a_step_that_works_in_place_does_not_spoil_the_next_gamma():
    X, y = make_intervals(200, 3, random_state=0)
    selectors = (
        HoldoutComplexitySelector(make_pipeline(StandardScaler(copy=copy), IntervalClassifier()))
        for copy in (True, False)
    )
    assert_allclose(*(gamma_curve(s, X, y, [0.2, 0.3], n_splits=2).errors for s in selectors))


def test_true_power_laws_are_recovered():
    sizes, wanted = np.geomspace(100, 1000, 8), np.array([4000])
    noise = np.random.default_rng(0).normal(scale=1e-3, size=(2, 30, 8))
    train, test = 0.1 - 0.8 * sizes**-0.5 + noise[0], 0.1 + 3 * sizes**-0.6 + noise[1]
    curves = extrapolate(sizes, train, test, wanted, n_rows=100_000)
    assert curves.test_error == pytest.approx(0.1 + 3 * wanted**-0.6, abs=0.002)
    assert curves.train_error == pytest.approx(0.1 - 0.8 * wanted**-0.5, abs=0.002)
    assert curves.asymptote == pytest.approx(0.1, abs=0.003)


def test_the_prediction_beats_the_last_measurement():
    X, y = make_classification(20_000, n_features=40, n_redundant=0, flip_y=0.1, random_state=0)
    model = LinearDiscriminantAnalysis()
    curve = predict_learning_curve(model, X[:400], y[:400], [400, 1600], n_splits=10)
    truth = 1 - model.fit(X[:1600], y[:1600]).score(X[1600:], y[1600:])
    assert abs(curve.test_error[1] - truth) < abs(curve.measured_test_error[-1] - truth)
    assert curve.test_error_low[1] < truth < curve.test_error_high[1]
    assert (curve.train_error < curve.test_error).all()
    assert "estimated" in str(pickle.loads(pickle.dumps(curve)))


@pytest.mark.parametrize(("n_rows", "sizes"), [(100, [0.5]), (100, []), (100, [-4]), (20, [80])])
def test_bad_sizes_are_named(n_rows, sizes):
    with pytest.raises(ValueError, match="rows"):
        predict_learning_curve(IntervalClassifier(), *make_intervals(n_rows, 2), sizes)
