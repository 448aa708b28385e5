"""The small models of a race's first round."""

import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR
from xgboost import XGBRegressor, XGBRFRegressor

from skcv_theory.paths.planning import stand_in

FOREST = {"n_estimators": 20, "oob_score": False}


class OwnForest(RandomForestRegressor):
    pass


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (RandomForestRegressor(500, oob_score=True), FOREST),
        (ExtraTreesRegressor(), FOREST),
        (GradientBoostingRegressor(), {"n_estimators": 25, "learning_rate": 0.4}),
        (HistGradientBoostingRegressor(max_iter=9), {"max_iter": 3, "learning_rate": 0.4}),
        (LGBMRegressor(learning_rate=0.4), {"n_estimators": 50, "learning_rate": 0.8}),
        (XGBRegressor(n_estimators=80), {"n_estimators": 30, "learning_rate": 0.8}),
        (XGBRegressor(eta=0.01), {"n_estimators": 25, "eta": 0.04}),
        (CatBoostRegressor(), {"iterations": 250}),
        (CatBoostRegressor(n_estimators=40, eta=0.1), {"n_estimators": 10, "eta": 0.4}),
        (
            Pipeline([("m", MultiOutputRegressor(RandomForestRegressor()))]),
            {f"m__estimator__{name}": value for name, value in FOREST.items()},
        ),
    ],
)
def test_forests_have_few_trees_and_boosters_learn_faster(estimator, settings):
    smaller = stand_in(estimator)
    assert smaller.settings == pytest.approx(settings)
    assert smaller.times_cheaper > 1


@pytest.mark.parametrize(
    "estimator",
    [
        SVR(),
        OwnForest(),
        AdaBoostRegressor(),
        RandomForestRegressor(20),
        RandomForestRegressor(-5),
        GradientBoostingRegressor(learning_rate=-1),
        GradientBoostingRegressor(n_estimators=0),
    ],
)
def test_unknown_small_and_invalid_models_have_none(estimator):
    assert stand_in(estimator) == ({}, 1)


@pytest.mark.filterwarnings("ignore:.*XGBRFRegressor.* is deprecated")
def test_xgboosts_forest_has_no_rate_to_raise():
    assert stand_in(XGBRFRegressor(learning_rate=0.1)) == ({}, 1)
