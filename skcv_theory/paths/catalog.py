"""Every family that is known."""

from skcv_theory.paths.boosters import catboost, lightgbm, scikit_learn, xgboost
from skcv_theory.paths.families import solvers, svm, trees
from skcv_theory.paths.families.bagging import BaggingPath
from skcv_theory.paths.families.k_best import KBestPath
from skcv_theory.paths.families.lasso import LassoPath
from skcv_theory.paths.families.neighbors import NeighborsPath, Weightings
from skcv_theory.paths.families.pca import PCAPath
from skcv_theory.paths.families.ridge import RidgePath
from skcv_theory.paths.family import Family

# An estimator's first family here names its default parameter.
FAMILIES: tuple[type[Family], ...] = (
    scikit_learn.GradientBoostingPath,
    scikit_learn.HistogramBoostingPath,
    scikit_learn.AdaBoostPath,
    xgboost.XGBoostPath,
    lightgbm.LightGBMPath,
    catboost.CatBoostPath,
    trees.ForestSize,
    trees.LeafCount,
    trees.Pruning,
    trees.Depth,
    trees.SplitSize,
    trees.ImpurityDecrease,
    BaggingPath,
    NeighborsPath,
    RidgePath,
    LassoPath,
    svm.SupportVectors,
    solvers.LogisticAlpha,
    solvers.LinearC,
    PCAPath,
    KBestPath,
)
WITHOUT_DEFAULT_RANGE: tuple[type[Family], ...] = (
    Weightings,
    solvers.Iterations,
    solvers.GradientDescent,
    solvers.NeuralNetwork,
)
