"""Every public way to get a bound or an estimate, as a function of a user's job."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold

import skcv_theory as sk
from skcv_theory.plot import CertificateDisplay, DecisionCurveDisplay, RiskTableDisplay


@dataclass(frozen=True)
class Job:
    """Entry points that fit get `model` and all rows. The rest get a fitted model and test rows."""

    model: object
    X: np.ndarray
    y: np.ndarray
    params: dict = field(default_factory=dict)  # such as groups, for all the rows
    earlier: object = None  # a model that was fitted before, in place of a clone of `model`
    tests_on_training_rows: bool = False
    cv: object = field(default_factory=lambda: KFold(2))  # of a search around `model`
    asked: dict = field(default_factory=dict)  # further arguments of an estimate

    def fit(self, search):
        return search.fit(self.X, self.y, **self.params)

    def split(self, model=None):
        """A fitted model, the test rows, their labels, and their groups as an argument."""
        is_tested = np.arange(len(self.y)) >= len(self.y) // 2
        trained = is_tested if self.tests_on_training_rows else ~is_tested
        if model is None and self.earlier is not None:
            fitted = self.earlier
        else:
            fitted = clone(self.model if model is None else model)
            fitted.fit(self.X[trained], self.y[trained])
        params = {name: np.asarray(value)[is_tested] for name, value in self.params.items()}
        return fitted, self.X[is_tested], self.y[is_tested], params


class WithRisks(ClassifierMixin, BaseEstimator):
    """A user's own wrapper around a fitted model."""

    def __init__(self, model):
        self.model, self.classes_ = model, model.classes_

    def predict(self, X):
        return self.model.predict(X)

    def predict_proba(self, X):
        return expit(np.outer(self.model.predict(X) - 0.5, [-1, 1]))


def selector(job, **options):
    """Every model of the table has a parameter, and one value of it will do."""
    name, value = job.model.get_params(deep=False).popitem()
    options = {"random_state": 0, "keep_predictions": True} | options
    return sk.HoldoutComplexitySelector(job.model, name, [value], **options)


def search(job, **options):
    return sk.PathSearchCV(job.model, {}, scoring="accuracy", cv=job.cv, random_state=0, **options)


def error_bound(fitted):
    if fitted.bound_ is None:
        raise ValueError(fitted.bound_note_)
    return fitted.bound_


def on_test_rows(function):
    def ask(job, store):
        model, X, y, params = job.split()
        return function(store(model), X, y, **params, **job.asked)

    return ask


def as_rival(model, X, y, **params):
    return sk.certify(DummyClassifier().fit(X, y), X, y, versus=model, **params)


def card_risk_table(job, store):
    card, X, y, params = job.split(sk.ScorecardClassifier(2, effort=0.05))
    return store(card).risk_table(X, y, **params)


def training_bound(job, store):
    model = store(clone(job.model).fit(job.X, job.y))
    return sk.training_bound(model, job.X, job.y, **job.params)


def axes():
    return Figure().subplots()


FEW = {"n_resamples": 20}
# Each takes a job, and a function that may pass a fitted object through a pickle.
ENTRY_POINTS = {
    "selector.bound_": lambda job, store: error_bound(store(job.fit(selector(job)))),
    "selector.certify": lambda job, store: store(job.fit(selector(job))).certify("recall"),
    "selector.estimate_interval": lambda job, store: store(
        job.fit(selector(job))
    ).estimate_interval(**FEW),
    "search.certify": lambda job, store: store(job.fit(search(job, holdout=0.3))).certify(),
    "randomized search.certify": lambda job, store: store(
        job.fit(sk.RandomizedPathSearchCV(job.model, {}, n_iter=1, cv=2, holdout=0.3))
    ).certify(),
    "out-of-fold estimate": lambda job, store: store(
        job.fit(search(job, keep_predictions=True))
    ).estimate_interval(**FEW, **job.asked),
    "penalized.bound_": lambda job, store: error_bound(
        store(job.fit(sk.PenalizedComplexitySelector(job.model, "fit_intercept", [True])))
    ),
    "threshold": lambda job, store: (
        store(
            job.fit(sk.CertifiedThresholdClassifier(job.model, target=0.5, random_state=0))
        ).certificate_
    ),
    "training_bound": training_bound,
    "ExchangeableBound": lambda job, _: sk.ExchangeableBound(delta=0.4, n_splits=8).report(
        job.model, job.X, job.y, **job.params
    ),
    "gamma_curve": lambda job, _: sk.gamma_curve(
        selector(job), job.X, job.y, [0.3], n_splits=2, **job.params
    ),
    "predict_learning_curve": lambda job, _: sk.predict_learning_curve(
        job.model, job.X, job.y, [2000], n_splits=3, **job.params
    ),
    "certify": on_test_rows(sk.certify),
    "certify, as the rival": on_test_rows(as_rival),
    "estimate_interval": on_test_rows(
        lambda *given, **params: sk.estimate_interval(*given, **FEW, **params)
    ),
    "holdout_bound": on_test_rows(sk.holdout_bound),
    "CertificateDisplay": on_test_rows(
        lambda *given, **params: CertificateDisplay.from_estimator(*given, ax=axes(), **params)
    ),
    "RiskTableDisplay": on_test_rows(
        lambda model, X, y, **params: RiskTableDisplay.from_estimator(
            WithRisks(model), X, y, ax=axes(), **params
        )
    ),
    "DecisionCurveDisplay": on_test_rows(
        lambda model, X, y, **params: DecisionCurveDisplay.from_estimator(
            WithRisks(model), X, y, thresholds=[0.5], ax=axes(), **params
        )
    ),
    "card.risk_table": card_risk_table,
    "certify_predictions": on_test_rows(
        lambda model, X, y, **params: sk.certify_predictions(
            y, model.predict(X), "accuracy", **params
        )
    ),
    "estimate_predictions": on_test_rows(
        lambda model, X, y, **params: sk.estimate_predictions(
            y, model.predict(X), "accuracy", **FEW, **params
        )
    ),
    "risk_table": on_test_rows(
        lambda model, X, y, **params: sk.risk_table(y, 0.25 + model.predict(X) / 2, **params)
    ),
}
