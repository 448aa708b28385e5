"""Separate fits as the oracle for a path."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.planning import plan_fits

METHODS = ("predict", "predict_proba", "decision_function")


def shared(family, estimator, values, X, y=None, **fit_params):
    """The path over `values`, which the family must accept as one batch."""
    rows = Rows(X, y, fit_params)
    family.check(estimator, family.param, rows)
    assert values is None or values in family.values_by_fit(estimator, rows, values)
    return family(estimator, family.param, rows, values)


def plans(estimator, candidates, X, y, share="exact", **fit_params):
    """The planned fits of a grid or a list of settings, one at a time, with their settings."""
    candidates = list(ParameterGrid(candidates)) if isinstance(candidates, dict) else candidates
    columns, seen = {name: [each[name] for each in candidates] for name in candidates[0]}, []
    for plan in plan_fits(estimator, columns, Rows(X, y, fit_params), share):
        seen += plan.positions.tolist()
        yield plan, [candidates[position] for position in plan.positions]
    assert sorted(seen) == list(range(len(candidates)))


def checked_plans(estimator, candidates, X, y, new, methods=METHODS, rtol=0.0, **fit_params):
    """The plans under share="exact", whose paths must respond as separate fits do."""
    found = []
    for plan, served in plans(estimator, candidates, X, y, **fit_params):
        found.append(plan)
        if plan.path is None:
            continue
        responses = plan.path.on(new)
        for entry, settings in zip(plan.entries, served, strict=True):
            again = clone(estimator).set_params(**settings).fit(X, y, **fit_params)
            for method in (name for name in methods if hasattr(again, name)):
                assert_same(responses.get(entry, method), getattr(again, method)(new), rtol)
    return found


def n_fits(found):
    return sum(len(plan.positions) if plan.path is None else plan.path.n_fits for plan in found)


def separate(path, index):
    settings = path.candidates[index] if hasattr(path, "candidates") else None
    model = clone(path.estimator).set_params(**settings or {path.param: path.values[index]})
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
