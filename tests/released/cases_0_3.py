"""Objects made with the interface of release 0.3.0, which `record.py` stores there."""

from dataclasses import replace

import numpy as np
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import skcv_theory as sk
from skcv_theory import IntervalClassifier as Steps
from skcv_theory import PenalizedComplexitySelector as Penalized
from skcv_theory import ScorecardClassifier as Card
from tests.released import cases_0_2
from tests.released.cases_0_1 import GROUPS, NUMBERS, THREE, WORDS, Fit, X, Y, holdout, scaled
from tests.released.cases_0_2 import (
    MIXED,
    PENALTIES,
    SMOOTHING,
    metric_objects,
    search,
    stored_paths,
    unseen_by_a_model,
    unseen_for,
)

__all__ = ["metric_objects", "stored_paths", "unseen_for"]

RISKS = 1 / (1 + np.exp(-3 * X[:, 1]))
TWICE = np.tile(np.arange(80), 2)


def threshold(estimator, metric="recall", target=0.7, **options):
    options = {"holdout": 0.5, "random_state": 0} | options
    return sk.CertifiedThresholdClassifier(estimator, metric, target, **options)


def stored_fits():
    """Every search and threshold classifier comes with and without `keep_predictions`."""
    grouped, bayes = {"groups": GROUPS}, (GaussianNB(), SMOOTHING)
    validation = Y[:80], X[:80], {"X_val": X[80:].copy(), "y_val": Y[80:]}
    drawn = GaussianNB(), {"var_smoothing": loguniform(1e-3, 10)}
    options = {"n_iter": 4, "cv": 3, "random_state": 0}
    fits = cases_0_2.stored_fits() | {
        "random search": Fit(sk.RandomizedPathSearchCV(*drawn, **options), WORDS),
        "random search, race": Fit(
            sk.RandomizedPathSearchCV(*drawn, race=True, holdout=0.3, **options)
        ),
        "search, time order": Fit(search(Ridge(), PENALTIES, cv=TimeSeriesSplit(3)), NUMBERS),
        "search, unknown splits": Fit(search(*bayes, cv=PredefinedSplit(GROUPS % 2), holdout=0.3)),
        "search, groups, no holdout": Fit(search(*bayes, cv=GroupKFold(3)), params=grouped),
        "holdout, copies": Fit(holdout(Steps()), Y[TWICE], X[TWICE]),
        "penalized, copies": Fit(Penalized(Steps()), Y[TWICE], X[TWICE]),
        "penalized, groups": Fit(Penalized(Steps()), params=grouped),
        "threshold": Fit(threshold(GaussianNB()), WORDS),
        "threshold, first class": Fit(threshold(GaussianNB(), pos_label="no"), WORDS),
        "threshold, decision function": Fit(threshold(scaled(RidgeClassifier()), "specificity")),
        "threshold, precision": Fit(threshold(GaussianNB(), "precision", 0.4, delta=0.2)),
        "threshold, groups": Fit(threshold(GaussianNB(), target=0.5), params=grouped),
        "threshold, X_val": Fit(threshold(GaussianNB()), *validation),
        "threshold, card": Fit(threshold(Card(3)), WORDS, MIXED),
        "threshold, steps, Pipeline": Fit(threshold(scaled(Steps(4)))),
        "threshold, selector": Fit(threshold(holdout(Steps()))),
    }
    return fits | {
        f"{name}, with predictions": replace(
            fit, estimator=clone(fit.estimator).set_params(keep_predictions=True)
        )
        for name, fit in fits.items()
        if getattr(fit.estimator, "keep_predictions", True) is False
        and "keep_predictions" in fit.estimator.get_params(deep=False)
    }


def fits_of_one_version():
    """Those that only the scikit-learn which stored them is sure to open."""
    frozen = FrozenEstimator(holdout(Steps()).fit(X[:80], Y[:80]))
    return cases_0_2.fits_of_one_version() | {
        "threshold, frozen selector": Fit(threshold(frozen), Y[80:], X[80:]),
    }


def calibrators():
    """They read `decision_function` where there is one, so that must stay as it was."""
    models = {"probabilities": GaussianNB(), "decision function": RidgeClassifier()}
    return {
        f"calibrator around a threshold on {name}": CalibratedClassifierCV(
            FrozenEstimator(threshold(model).fit(X[:100], Y[:100]))
        ).fit(X[100:], Y[100:])
        for name, model in models.items()
    }


def statements():
    def of_risks(function, *arguments, **options):
        return lambda: function(Y, RISKS, *arguments, **options)

    def of_a_model(function, metric, **options):
        return lambda: function(*unseen_by_a_model(WORDS), metric, **options)

    two_columns = {"side": X[:, 2] > 0, "size": MIXED[:, 1]}
    return cases_0_2.statements() | {
        "certificate, threshold": of_risks(sk.certify_predictions, "ppv", threshold=0.4),
        "certificate, calibration": of_risks(sk.certify_predictions, "observed_to_expected"),
        "estimate, weights": of_risks(sk.estimate_predictions, "roc_auc", sample_weight=1 + THREE),
        "subgroups": of_a_model(sk.certify, "recall", by=THREE[80:]),
        "subgroups, two columns": of_risks(
            sk.certify_predictions, ["f1", "roc_auc"], threshold=0.5, by=two_columns
        ),
        "subgroups, estimates": of_a_model(sk.estimate_interval, "accuracy", by=GROUPS[80:] % 2),
        "risk table": of_risks(sk.risk_table, bands=4),
        "risk table, groups": of_risks(sk.risk_table, bands=1, groups=GROUPS),
        "risk table, card": lambda: Card(2).fit(X[:80], Y[:80]).risk_table(X[80:], Y[80:]),
    }


def reports():
    splits = sk.ExchangeableBound(metric="roc_auc", stratify=True, n_splits=59)
    return cases_0_2.reports() | {
        "splits, auc and groups": lambda: splits.report(GaussianNB(), X, Y, groups=GROUPS)
    }
