"""Separate fits as the oracle for a path."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

from skcv_theory._utils.rows import Rows

METHODS = ("predict", "predict_proba", "decision_function")


def shared(family, estimator, values, X, y=None, **fit_params):
    """The path over `values`, which the family must accept as one batch."""
    rows = Rows(X, y, fit_params)
    family.check(estimator, family.param, rows)
    assert values is None or values in family.batches(estimator, rows, values)
    return family(estimator, family.param, rows, values)


def separate(path, index):
    model = clone(path.estimator).set_params(**{path.param: path.values[index]})
    return model.fit(path.rows.copy_of_X(), path.rows.y, **path.rows.fit_params)


def assert_responds_as(model_at, path, X, rtol=0.0):
    """The path's responses, its models' and its winners' are those of `model_at(path, index)`."""
    responses = path.on(X)
    for index in range(len(path.values)):
        ours, theirs = path.model(index), model_at(path, index)
        for method in (name for name in METHODS if hasattr(theirs, name)):
            expected, own = getattr(theirs, method)(X), getattr(ours, method)(X)
            assert_same(responses.get(index, method), expected, rtol)
            assert_same(own, expected, rtol)
            assert_array_equal(responses.of_winner(index, ours, method), own)


def assert_same(actual, expected, rtol=0.0):
    assert np.shape(actual) == np.shape(expected)
    if rtol and np.asarray(expected).dtype.kind == "f":
        assert_allclose(actual, expected, rtol=rtol, atol=rtol * np.abs(expected).max(initial=0))
    else:
        assert_array_equal(actual, expected)


def assert_same_attributes(model, again, rtol=0.0, unless=()):
    assert type(model) is type(again)
    assert repr(model) == repr(again)
    assert set(vars(model)) == set(vars(again))
    for name in {name for name in vars(again) if name.endswith("_")} - set(unless):
        assert_same(getattr(model, name), getattr(again, name), rtol)


def table(estimator, n_rows=120, n_columns=5, n_classes=2, levels=None, seed=0):
    """Rows to fit, their targets, and new rows. With `levels`, the columns take few values."""
    rng = np.random.default_rng(seed)
    shape = 2 * n_rows, n_columns
    X = rng.normal(size=shape) if levels is None else rng.integers(levels, size=shape) * 1.0
    y = X[:n_rows, 0] + X[:n_rows, 1] + rng.normal(size=n_rows)
    if is_classifier(estimator):
        y = np.array(["c", "a", "b"])[y.argsort().argsort() * n_classes // n_rows]
    return X[:n_rows], y, X[n_rows:]


def weights(n_rows):
    return np.random.default_rng(0).choice([0, 0.5, 1, 2.7], n_rows)
