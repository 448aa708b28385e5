"""Separate fits as the oracle for the boosters' paths, and a monitor that keeps what it sees."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.planning import FAMILIES
from skcv_theory.protocols import NotNested

METHODS = ("predict", "predict_proba", "decision_function")
SMALL_TREES = {"max_leaf_nodes": 4, "min_samples_leaf": 5, "max_features": 0.6}
SETTINGS = {
    "xgboost.XGB": {"max_depth": 2, "subsample": 0.6, "colsample_bynode": 0.6, "n_jobs": 1},
    "lightgbm.LGBM": {"subsample": 0.6, "subsample_freq": 1, "n_jobs": 1, "verbose": -1},
    "catboost.CatBoost": {
        "depth": 2,
        "learning_rate": 0.2,
        "thread_count": 1,
        "verbose": 0,
        "allow_writing_files": False,
    },
    "sklearn.ensemble.GradientBoosting": {"subsample": 0.6, **SMALL_TREES},
    "sklearn.ensemble.HistGradientBoosting": SMALL_TREES,
    "sklearn.ensemble.AdaBoost": {},
}


def booster_named(name, n_classes, rounds=40):
    module, _, stem = name.rpartition(".")
    kind = getattr(pytest.importorskip(module), stem + ("Classifier" if n_classes else "Regressor"))
    model = kind(random_state=0, **SETTINGS[name])
    return model.set_params(**{family_of(model).param: rounds})


def data(n_classes=0, form="array", n_rows=150, n_columns=4, seed=0):
    """Training rows, their targets, and other rows. With no classes the target is positive."""
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(n_rows + 50, n_columns)) * 0.3
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.random(len(X))
    if n_classes:
        y = y.argsort().argsort() * n_classes // len(y)
    if form in ("gaps", "frame"):
        X[:, 1] = np.where(rng.random(len(X)) < 0.1, np.nan, X[:, 1])
    if form == "frame":
        X = pd.DataFrame(X, columns=[f"x{i}" for i in range(n_columns)])
        for name in ("x0", "x2"):
            X[name] = pd.Categorical([f"level {value:.1f}" for value in X[name]])
    if form == "polars":
        X = pytest.importorskip("polars").DataFrame(X)
    X = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "list": np.ndarray.tolist}.get(
        form, lambda same: same
    )(X)
    return X[:n_rows], y[:n_rows], X[n_rows:]


def family_of(estimator):
    return next(family for family in FAMILIES if type(estimator) in family.kinds())


def path_of(estimator, X, y, values, monitor=None, /, param=None, **fit_params):
    family, rows = family_of(estimator), Rows(X, y, fit_params)
    param = param or family.param_names(estimator)[0]
    family.check(estimator, param, rows)
    return family(estimator, param, rows, values, monitor)


def params_of(model):
    return {name: repr(value) for name, value in model.get_params().items()}  # NaN equals NaN


def separate_fit(path, size):
    return path.rows.fit(path.estimator, **{path.param: int(size)})


def assert_equals_separate_fits(path, X, compare=lambda cut, separate: None, rtol=0):
    """Every response (within `rtol`) and every model, bit for bit, and with no further fit."""
    path = pickle.loads(pickle.dumps(path))  # as from a worker
    responses, n_fits = path.on(X), path.n_fits
    for index in [*range(len(path.values)), 0]:
        separate, cut = separate_fit(path, path.values[index]), path.model(index)
        compare(cut, separate)
        assert type(cut) is type(separate)
        assert params_of(clone(cut)) == params_of(separate)
        opened = pickle.loads(pickle.dumps(cut))
        for method in filter(lambda name: hasattr(separate, name), METHODS):
            expected = getattr(separate, method)(X)
            if rtol and expected.dtype.kind == "f":
                assert_allclose(responses.get(index, method), expected, rtol=rtol)
            else:
                assert_array_equal(responses.get(index, method), expected)
            assert_array_equal(getattr(opened, method)(X), expected)
    assert path.n_fits == n_fits


def assert_declined(estimator, reason, X, y, param=None, **fit_params):
    with pytest.raises(NotNested, match=reason):
        path_of(estimator, X, y, [1, 2], param=param, **fit_params)


def first_rounds_differ(estimator, param, X, y, respond, small=3, large=12):
    """Whether `respond(model, size)` of a larger model is not that of a separate fit."""
    few, many = (clone(estimator).set_params(**{param: n}).fit(X, y) for n in (small, large))
    return not np.allclose(respond(few, small), respond(many, small))


class Recorder:
    """A monitor that wants `enough` rounds, and says so `patience` rounds ahead."""

    def __init__(self, estimator, X, enough, patience=3, needs_models=False):
        self.X, self.enough, self.patience, self.needs_models = X, enough, patience, needs_models
        self.methods = METHODS[: 1 + is_classifier(estimator)]
        self.seen = {}

    @property
    def horizon(self):
        return min(len(self.seen) + self.patience, self.enough)

    def wants_more(self, size, respond, model):
        assert size == len(self.seen) + 1 <= self.enough
        self.seen[size] = {
            name: getattr(model(), name)(self.X) if self.needs_models else respond(name).copy()
            for name in self.methods
        }
        return size < self.enough
