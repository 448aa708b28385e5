"""Boosters by their number of rounds."""

from skcv_theory.paths.boosters.catboost import CatBoostPath
from skcv_theory.paths.boosters.lightgbm import LightGBMPath
from skcv_theory.paths.boosters.scikit_learn import (
    AdaBoostPath,
    GradientBoostingPath,
    HistogramBoostingPath,
)
from skcv_theory.paths.boosters.xgboost import XGBoostPath
from skcv_theory.paths.family import FamilyPath

BOOSTERS: tuple[type[FamilyPath], ...] = (
    GradientBoostingPath,
    HistogramBoostingPath,
    AdaBoostPath,
    XGBoostPath,
    LightGBMPath,
    CatBoostPath,
)
