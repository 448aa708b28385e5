"""Objects made with the interface of release 0.2.0, which `record.py` stores there."""

import numpy as np
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import skcv_theory as sk
from skcv_theory import IntervalClassifier as Steps
from skcv_theory import PenalizedComplexitySelector as Penalized
from skcv_theory import ScorecardClassifier as Card
from skcv_theory import SparsePerceptron as Perceptron
from skcv_theory import metrics
from tests.released import cases_0_1
from tests.released.cases_0_1 import (
    GROUPS,
    NUMBERS,
    THREE,
    WEIGHTS,
    WITH_MISSING,
    WORDS,
    Fit,
    X,
    Y,
    holdout,
    own_scorer,
    scaled,
)

MIXED = WITH_MISSING.astype(object)
MIXED[:, 1] = np.array(["low", "middle", "high"])[np.digitize(X[:, 1], [-0.3, 0.3])]
SMOOTHING, PENALTIES = {"var_smoothing": [1e-9, 0.5, 5.0]}, {"alpha": [0.1, 10.0, 300.0]}
COSTS = [[0, 1], [5, 0]]


def search(estimator, grid, **options):
    return sk.PathSearchCV(estimator, grid, **{"cv": 3, "random_state": 0} | options)


def missed(y, probability):
    return np.abs(y - probability)


def second_best(results):
    return int(np.argsort(results["rank_test_score"], kind="stable")[1])


def stored_fits():
    """Our estimators, with only such parts of other libraries as their later versions open."""
    weighted, grouped, held = {"sample_weight": WEIGHTS}, {"groups": GROUPS}, {"holdout": 0.3}
    bayes, ridge, kept = (GaussianNB(), SMOOTHING), (Ridge(), PENALTIES), {"keep_predictions": True}
    booster = LGBMClassifier(n_estimators=60, num_leaves=4, min_child_samples=5, verbose=-1)
    several = {"auc": "roc_auc", "cost": metrics.Cost(COSTS), "f2": metrics.FBeta(2)}
    families = [{"gaussiannb": [Steps(2), Steps(4)]}, {"gaussiannb__var_smoothing": [1e-9, 1.0]}]
    return cases_0_1.stored_fits() | {
        "steps, limits": Fit(Steps(3, min_samples_segment=10, min_recall={"yes": 0.9}), WORDS),
        "perceptron, limits": Fit(Perceptron(2, include=[2], signs={1: 1})),
        "card": Fit(Card(3), WORDS),
        "card, text and missing values": Fit(Card(4), WORDS, MIXED),
        "card, limits": Fit(Card(3, max_points=2, include=[3], signs={1: 1})),
        "card, balanced": Fit(Card(3, class_weight="balanced"), (THREE == 2).astype(int)),
        "card, weights": Fit(Card(2), params=weighted),
        "holdout, card": Fit(holdout(Card(), "max_conditions", [1, 2, 3]), WORDS, MIXED),
        "holdout, grid": Fit(holdout(Steps(), param_grid={"feature": [0, 1]}), WORDS),
        "holdout, list of grids": Fit(holdout(scaled(GaussianNB()), param_grid=families)),
        "holdout, stratified": Fit(holdout(bayes[0], param_grid=SMOOTHING, stratify=True), THREE),
        "holdout, delta": Fit(holdout(bayes[0], param_grid=SMOOTHING, delta=0.2, inner_cv=3)),
        "holdout, cost": Fit(holdout(Steps(), scoring=metrics.Cost(COSTS))),
        "holdout, callable": Fit(holdout(bayes[0], param_grid=SMOOTHING, scoring=own_scorer)),
        "holdout, patience": Fit(holdout(booster, patience=4, scoring="neg_log_loss")),
        "holdout, regressor": Fit(holdout(Ridge()), NUMBERS),
        "holdout, regressor, groups": Fit(holdout(scaled(Ridge())), NUMBERS, params=grouped),
        "holdout, failures": Fit(holdout(Ridge(), "alpha", [-1.0, 1.0, 50.0]), NUMBERS),
        "holdout, two outputs": Fit(holdout(Ridge()), np.column_stack([NUMBERS, X[:, 2]])),
        "holdout, time order": Fit(holdout(Ridge(), shuffle=False), NUMBERS),
        "penalized, card": Fit(Penalized(Card(), "max_conditions", [1, 2])),
        "search": Fit(search(*bayes), WORDS),
        "search, no refit": Fit(search(*bayes, refit=False, return_train_score=True)),
        "search, refit by a function": Fit(search(*bayes, refit=second_best, **held)),
        "search, holdout": Fit(search(Steps(), {"max_segments": [1, 3, 5]}, **held), WORDS),
        "search, stratified": Fit(search(*bayes, stratify=True, delta=0.1, **held), THREE),
        "search, groups": Fit(search(*bayes, cv=GroupKFold(3), **held), params=grouped),
        "search, weights": Fit(search(*bayes, **held), params=weighted),
        "search, several metrics": Fit(search(*bayes, scoring=several, refit="auc", **held)),
        "search, list of grids": Fit(search(scaled(GaussianNB()), families, **held)),
        "search, regressor": Fit(
            search(*ridge, scoring="neg_mean_absolute_error", **held), NUMBERS
        ),
        "search, kept": Fit(search(*bayes, scoring="roc_auc", **kept), WORDS),
        "search, kept, three classes": Fit(search(*bayes, **kept), THREE),
        "search, kept, groups": Fit(search(*ridge, cv=GroupKFold(4), **kept), NUMBERS, X, grouped),
        "search, kept, several metrics": Fit(
            search(*bayes, scoring=["accuracy", "f1"], refit="f1", **kept)
        ),
        "search, kept and holdout": Fit(search(*ridge, cv=KFold(3), **kept, **held), NUMBERS),
    }


def fits_of_one_version():
    """Those that only the scikit-learn which stored them is sure to open."""
    encoded = make_pipeline(TargetEncoder(cv=3), RidgeClassifier())
    penalties, codes = {"ridgeclassifier__alpha": [0.1, 100.0]}, (3 * X).round()
    forest, sizes = RandomForestClassifier(max_depth=2), {"n_estimators": [2, 4]}
    booster = HistGradientBoostingClassifier(max_iter=40, max_depth=2, learning_rate=0.5)
    return {
        "holdout, TargetEncoder": Fit(holdout(encoded, param_grid=penalties), X=codes),
        "search, TargetEncoder": Fit(search(encoded, penalties, holdout=0.3), X=codes),
        "holdout, tree": Fit(holdout(DecisionTreeClassifier()), WORDS),
        "holdout, boosting, patience": Fit(holdout(booster, patience=3)),
        "penalized, tree": Fit(Penalized(DecisionTreeClassifier(random_state=0))),
        "search, forest": Fit(search(forest, sizes, holdout=0.3)),
    }


def stored_paths():
    sizes = [2, 3, 5]
    return cases_0_1.stored_paths() | {
        "path of steps, long segments": lambda: Steps(min_samples_segment=9).fit_path(X, Y, sizes),
        "path of steps, recall": lambda: Steps(min_recall={1: 0.9}).fit_path(X, Y, sizes),
        "path of steps, sparse": lambda: Steps().fit_path(csr_matrix(X.clip(0)), Y, sizes),
        "path of perceptrons, limits": lambda: Perceptron(signs={1: 1}).fit_path(X, Y, [1, 2]),
        "path of cards": lambda: Card(include=[3]).fit_path(X, Y, sizes),
    }


def metric_objects():
    return {
        "Cost": metrics.Cost(COSTS),
        "FBeta": metrics.FBeta(2),
        "FBeta of a class": metrics.FBeta(0.5, pos_label=0),
        "BoundedLoss": metrics.BoundedLoss(missed, 0, 1, response_method="predict_proba"),
        "CappedAbsoluteError": metrics.CappedAbsoluteError(1.0),
        "CappedSquaredError": metrics.CappedSquaredError(1.5),
        "ErrorQuantile": metrics.ErrorQuantile(0.9),
    }


def unseen_by_a_model(y):
    """A model of half of the rows, and the other half."""
    model = Ridge() if y is NUMBERS else GaussianNB()
    return model.fit(X[:80], y[:80]), X[80:], y[80:]


def unseen_for(metric_name):
    return unseen_by_a_model(NUMBERS if "Error" in metric_name else Y)


def statements():
    def certificate(y, metric, **options):
        return lambda: sk.certify(*unseen_by_a_model(y), metric, **options)

    def estimate(y, metric, **options):
        return lambda: sk.estimate_interval(*unseen_by_a_model(y), metric, **options)

    rival, groups = GaussianNB(var_smoothing=5.0).fit(X[:9], Y[:9]), GROUPS[80:]
    several = ["accuracy", "roc_auc", "f1", "neg_brier_score", metrics.Cost(COSTS)]
    return {
        "certificate": certificate(WORDS, "recall", pos_label="no", n_candidates=4),
        "certificate, both sides": certificate(THREE, "f1_macro", side="both", delta=0.1),
        "certificate, class mix": certificate(Y, "precision", class_mix={0: 0.9, 1: 0.1}),
        "certificate, groups": certificate(Y, "error", groups=groups),
        "certificate, versus": certificate(Y, "roc_auc", versus=rival),
        "certificate, no finite limit": certificate(NUMBERS, metrics.ErrorQuantile(0.99)),
        "certificates": certificate(Y, several),
        "certificates, named": certificate(WORDS, {"found": "recall", "right": "precision"}),
        "estimate": estimate(NUMBERS, "neg_root_mean_squared_error"),
        "estimate, blocks": estimate(NUMBERS, "r2", block_length=5, side="worst"),
        "estimate, groups and versus": estimate(Y, "neg_log_loss", groups=groups, versus=rival),
        "estimate, after a search": lambda: stored_fits()["search, kept"]().estimate_interval(),
        "estimates": estimate(Y, ["average_precision", "matthews_corrcoef", "recall"]),
    }


def reports():
    card = Card(2)
    return cases_0_1.reports() | {
        "training bound, card": lambda: sk.training_bound(card.fit(X, Y), X, Y)
    }
