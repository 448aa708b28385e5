"""Programs written against release 0.1.0. `record.py` runs them there, and the tests run them here.

They use the released interface only, and data that no dependency's version changes.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcv_theory as sk
from skcv_theory import IntervalClassifier as Steps
from skcv_theory import PenalizedComplexitySelector as Penalized
from skcv_theory import SparsePerceptron as Perceptron

_rng = np.random.RandomState(0)
X = _rng.uniform(-1, 1, (160, 4)).round(4)
NUMBERS = np.sin(4 * X[:, 0]) + X[:, 1] + 0.3 * _rng.standard_normal(len(X))
Y = (NUMBERS > 0.1).astype(int)
WORDS = np.array(["no", "yes"])[Y]
THREE = np.digitize(NUMBERS, [-0.5, 0.5])
WEIGHTS = _rng.randint(1, 5, len(X)).astype(float)
GROUPS = np.arange(len(X)) // 4
WITH_MISSING = np.where(_rng.uniform(size=X.shape) < 0.1, np.nan, X)


@dataclass
class Fit:
    """An unfitted estimator and its data. If it is `free`, a new fit may find another model."""

    estimator: Any
    y: Any = field(default_factory=Y.copy)
    X: Any = field(default_factory=X.copy)
    params: dict = field(default_factory=dict)
    free: bool = False

    def __call__(self, estimator=None):
        estimator = self.estimator if estimator is None else estimator
        return estimator.fit(self.X, self.y, **self.params)


def holdout(*arguments, **options):
    return sk.HoldoutComplexitySelector(*arguments, **{"gamma": 0.3, "random_state": 0} | options)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def own_scorer(model, X, y):
    return float(np.mean(model.predict_proba(X)[np.arange(len(y)), y]))


def stored_fits():
    """What is pickled: our estimators, with only such parts of scikit-learn as hold plain state."""
    weighted, grouped = {"sample_weight": WEIGHTS}, {"groups": GROUPS}
    sizes = "max_nonzero", [1, 2]
    return {
        "steps": Fit(Steps(4), WORDS),
        "steps, uncapped": Fit(Steps(None, feature=0)),
        "steps, three classes and gaps": Fit(
            Steps(5, class_weight="balanced"), THREE, WITH_MISSING, free=True
        ),
        "perceptron": Fit(Perceptron(3), WORDS, free=True),
        "perceptron, exact": Fit(Perceptron(2, solver="exact"), params=weighted),
        "holdout, steps": Fit(holdout(Steps()), WORDS),
        "holdout, steps, auc": Fit(holdout(Steps(), scoring="roc_auc", rule="one_se")),
        "holdout, steps, cv": Fit(holdout(Steps(), cv=KFold(3), refit=True)),
        "holdout, steps, inner_cv": Fit(holdout(Steps(), inner_cv=3), THREE),
        "holdout, steps, groups": Fit(holdout(Steps()), params=grouped, free=True),
        "holdout, steps, weights": Fit(holdout(Steps()), params=weighted),
        "holdout, steps, Pipeline": Fit(holdout(scaled(Steps()))),
        "holdout, steps, uncapped": Fit(holdout(Steps(), "max_segments", [2, 4, None])),
        "holdout, steps, by column": Fit(holdout(Steps(), "feature", [0, 1], refit=True)),
        "holdout, steps, X_val": Fit(
            holdout(Steps()), Y[:110], X[:110], {"X_val": X[110:].copy(), "y_val": Y[110:]}
        ),
        "holdout, perceptron": Fit(holdout(Perceptron()), free=True),
        "holdout, perceptron, cv": Fit(holdout(Perceptron(), *sizes, cv=3, refit=True)),
        "holdout, perceptron, inner_cv": Fit(holdout(Perceptron(), *sizes, inner_cv=3)),
        "holdout, perceptron, groups": Fit(holdout(Perceptron()), params=grouped, free=True),
        "holdout, perceptron, Pipeline": Fit(holdout(scaled(Perceptron())), free=True),
        "penalized, steps": Fit(Penalized(Steps())),
        "penalized, steps, mdl": Fit(Penalized(Steps(feature=0), criterion="mdl")),
        "penalized, steps, uncapped": Fit(Penalized(Steps(None), "feature", [0, 1])),
        "penalized, perceptron": Fit(Penalized(Perceptron(), *sizes)),
        "penalized, perceptron, Pipeline": Fit(
            Penalized(scaled(Perceptron()), criterion="grm"), free=True
        ),
    }


def stored_paths():
    return {
        "path of steps": lambda: Steps().fit_path(X, Y),
        "path of steps, three classes": lambda: Steps().fit_path(WITH_MISSING, THREE, [1, 3, 6]),
        "path of perceptrons": lambda: Perceptron().fit_path(X, WORDS, [1, 2, 3]),
    }


def reports():
    tree, ridge = DecisionTreeClassifier(random_state=0), RidgeClassifier()
    selected = make_pipeline(SelectKBest(k=2), StandardScaler(), ridge)

    def on_training_rows(model, y=Y, **options):
        return lambda: sk.training_bound(model.fit(X, y), X, y, **options)

    def over_splits(model, n_rows=80, weights=None, **options):
        return lambda: sk.ExchangeableBound(**options).report(
            model, X[:n_rows], Y[:n_rows], weights
        )

    return {
        "holdout bound": lambda: sk.holdout_bound(
            Steps().fit(X[:80], WORDS[:80]), X[80:], WORDS[80:], delta=0.1, n_candidates=3
        ),
        "training bound, steps": on_training_rows(Steps(feature=0)),
        "training bound, uncapped steps": on_training_rows(Steps(None)),
        "training bound, perceptron": on_training_rows(Perceptron(2)),
        "training bound, uncapped tree": on_training_rows(tree),
        "training bound, selected columns": on_training_rows(selected),
        "training bound, three classes": on_training_rows(ridge, THREE),
        "training bound, vc_dimension": on_training_rows(ridge, vc_dimension=5),
        "splits, resample": over_splits(Steps(), n_splits=60),
        "splits, on average": over_splits(
            DecisionTreeClassifier(max_depth=2), weights=WEIGHTS[:80], n_splits=19, confidence=None
        ),
        "splits, union": over_splits(Steps(feature=0), method="union", delta=0.2, test_size=0.3),
        "splits, exact": over_splits(Steps(2), 8, method="exact"),
        "effective dimension": lambda: sk.effective_vc_dimension(Steps(feature=0), X, n_repeats=4),
        "learning curve": lambda: sk.predict_learning_curve(Steps(), X, Y, [80, 640], n_splits=4),
        "gamma curve": lambda: sk.gamma_curve(holdout(Steps()), X, Y, [0.1, 0.4], n_splits=4),
    }


def seeded_fits():
    """Selections around scikit-learn's models, whose pickles open in one version only."""
    tree, regressor = DecisionTreeClassifier(min_samples_leaf=4), DecisionTreeRegressor(max_depth=4)
    neighbours, weighted = ("n_neighbors", [1, 3, 8, 15]), {"sample_weight": WEIGHTS}
    families = {
        "leaves": (tree,),
        "depth": (tree, "max_depth", [1, 2, 4, None]),
        "pruning": (tree, "ccp_alpha"),
        "gradient boosting": (ensemble.GradientBoostingClassifier(n_estimators=8),),
        "histogram boosting": (ensemble.HistGradientBoostingClassifier(max_iter=8),),
        "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=6),),
        "forest": (ensemble.RandomForestClassifier(6),),
        "extra trees": (ensemble.ExtraTreesClassifier(6),),
        "bagging": (ensemble.BaggingClassifier(n_estimators=5),),
        "neighbours": (KNeighborsClassifier(), *neighbours),
        "scaled neighbours": (scaled(KNeighborsClassifier()),),
        "SVC": (SVC(), "C", [0.1, 1, 10]),
        "kernels": (SVC(), "kernel", ["linear", "rbf"]),
        "ridge": (RidgeClassifier(), "alpha", [0.1, 30, 1000]),
        "columns": (
            make_pipeline(SelectKBest(), LogisticRegression()),
            "selectkbest__k",
            [1, 2, 4],
        ),
    }
    scorers = {
        name: name
        for name in ("balanced_accuracy", "roc_auc", "average_precision", "f1", "neg_brier_score")
    } | {"F2": make_scorer(fbeta_score, beta=2), "a callable": own_scorer}
    leaves = tree, "max_leaf_nodes", [2, 3, 5, 8, 12]
    options = {
        "one_se": {"rule": "one_se"},
        "larger is simpler": {"simpler": "larger", "rule": "one_se"},
        "refit": {"refit": True},
        "unshuffled": {"shuffle": False},
        "another seed": {"random_state": 7, "gamma": 0.15, "delta": 0.01},
        "inner_cv": {"inner_cv": 4},
        "inner_cv, one_se": {"inner_cv": 4, "rule": "one_se"},
        "cv": {"cv": 4, "refit": True},
        "cv, one_se": {"cv": 4, "refit": True, "rule": "one_se"},
        "cv, auc": {"cv": 3, "refit": True, "scoring": "roc_auc"},
    }
    regressors = {
        "leaves": (regressor,),
        "boosting": (ensemble.GradientBoostingRegressor(n_estimators=8),),
        "forest": (ensemble.RandomForestRegressor(5),),
        "neighbours": (KNeighborsRegressor(), *neighbours),
    }
    return {
        **{f"family: {name}": Fit(holdout(*given)) for name, given in families.items()},
        **{f"scorer: {name}": Fit(holdout(*leaves, scoring=s)) for name, s in scorers.items()},
        **{f"option: {name}": Fit(holdout(*leaves, **given)) for name, given in options.items()},
        **{
            f"regressor: {name}": Fit(holdout(*given), NUMBERS)
            for name, given in regressors.items()
        },
        "regressor: absolute error": Fit(
            holdout(regressor, scoring="neg_mean_absolute_error", rule="one_se"), NUMBERS
        ),
        "regressor: weights, cv": Fit(
            holdout(regressor, cv=3, refit=True), NUMBERS, params=weighted
        ),
        "weights": Fit(holdout(*leaves), params=weighted),
        "weights, auc": Fit(holdout(*leaves, scoring="roc_auc"), params=weighted),
        "weights, inner_cv": Fit(holdout(*leaves, inner_cv=3), params=weighted),
        "default range, inner_cv": Fit(holdout(tree, inner_cv=3)),
        "separate fits, inner_cv": Fit(holdout(*families["depth"], inner_cv=3)),
        "three classes, log loss": Fit(
            holdout(*families["gradient boosting"], scoring="neg_log_loss"), THREE
        ),
        "penalized: leaves": Fit(Penalized(tree)),
        "penalized: pruning": Fit(Penalized(tree, "ccp_alpha")),
        "penalized: depth, grm": Fit(Penalized(tree, "max_depth", [1, 2, 3], criterion="grm")),
        "penalized: ridge, weights": Fit(Penalized(*families["ridge"]), params=weighted),
    }
