import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso, MultiTaskLasso, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score

from skcv_theory import HoldoutComplexitySelector
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families import linear
from skcv_theory.paths.families.linear import LassoPath, RidgePath
from skcv_theory.protocols import NotNested
from tests.paths.separate_fits import (
    assert_responds_as,
    assert_same_attributes,
    separate,
    shared,
    table,
    weights,
)

ALPHAS = [1e-3, 1, 300.0]
ill_conditioned = pytest.mark.filterwarnings(
    "ignore::scipy.linalg.LinAlgWarning", "ignore:Singular matrix"
)
FORMS = {
    "plain": lambda X: X,
    "by columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (3 * X).astype(int),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "list": np.ndarray.tolist,
    "unscaled": lambda X: (X + 50) * np.geomspace(1e-6, 1e7, X.shape[1]),
    "collinear": lambda X: np.c_[X, X[:, 0] + 1e-7 * X[:, 1] ** 2, X[:, 2], np.ones(len(X))],
    "wide": lambda X: np.sin(X @ np.arange(500.0).reshape(5, 100) ** 0.7),
}


@ill_conditioned
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("estimator", "n_classes", "is_weighted"),
    [
        (Ridge(), None, False),
        (Ridge(solver="svd", copy_X=False), None, True),
        (Ridge(solver="cholesky", fit_intercept=False), None, True),
        (RidgeClassifier(), 2, False),
        (RidgeClassifier(class_weight="balanced"), 3, True),
        (RidgeClassifier(class_weight={"a": 3}, solver="svd", fit_intercept=False), 2, False),
    ],
    ids=repr,
)
def test_ridge_equals_separate_fits(estimator, n_classes, is_weighted, form):
    X, y, new = table(estimator, n_rows=61, n_classes=n_classes)
    params = {"sample_weight": weights(len(y))} if is_weighted else {}
    path = shared(RidgePath, estimator, ALPHAS, FORMS[form](X), y, **params)
    assert_responds_as(separate, path, FORMS[form](new), rtol=1e-10)
    assert_same_attributes(path.model(1), separate(path, 1), rtol=1e-10)
    assert path.n_fits == 1


@ill_conditioned
@pytest.mark.parametrize("form", ["plain", "collinear", "wide"])
@pytest.mark.parametrize("solver", ["auto", "svd"])
def test_ridge_with_no_penalty_on_singular_rows(form, solver):
    X, y, new = table(Ridge(), n_rows=40)
    path = shared(RidgePath, Ridge(solver=solver), [0, 1e-30, 1e-12, 1.0], FORMS[form](X), y)
    new = FORMS[form](new) + np.random.default_rng(0).normal(size=FORMS[form](new).shape)
    assert_responds_as(separate, path, new, rtol=1e-10)
    for index in range(4):
        assert_same_attributes(path.model(index), separate(path, index), rtol=1e-10)


@pytest.mark.parametrize("target", [lambda y: y[:, None], lambda y: y.astype(object), pd.Series])
@pytest.mark.parametrize("weight", [2.0, [1, 2] * 20])
def test_ridge_takes_targets_and_weights_in_any_form(target, weight):
    X, y, new = table(Ridge(), n_rows=40)
    path = shared(RidgePath, Ridge(), ALPHAS, X, target(y), sample_weight=weight)
    assert_responds_as(separate, path, new, rtol=1e-10)
    assert_same_attributes(path.model(1), separate(path, 1), rtol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_ridge_keeps_the_ties_of_repeated_rows(seed):
    X, y, new = table(RidgeClassifier(), n_rows=203, n_columns=9, levels=2, seed=seed)
    new = 0.1 * new[np.arange(len(new)) % 7]
    path = shared(RidgePath, RidgeClassifier(), ALPHAS, 0.1 * X, y)
    for index in range(3):
        ours = path.on(new).get(index, "decision_function")
        theirs = separate(path, index).decision_function(new)
        assert roc_auc_score(y, ours) == roc_auc_score(y, theirs)


def test_ridge_declines_if_its_solution_is_not_that_of_fit(monkeypatch):
    solver = linear._by_cholesky
    monkeypatch.setattr(linear, "_by_cholesky", lambda rows: lambda a: solver(rows)(a + 1e-4))
    with pytest.raises(NotNested, match="rounding decides"):
        shared(RidgePath, Ridge(), ALPHAS, *table(Ridge())[:2])


@pytest.mark.parametrize(
    ("estimator", "form", "reason"),
    [
        (Ridge(positive=True), np.array, "positive"),
        *((Ridge(solver=name), np.array, name) for name in ("lsqr", "sag", "saga", "sparse_cg")),
        (RidgeClassifier(), sparse.csr_matrix, "sparse"),
        (Ridge(), lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), "sparse"),
        (Lasso(precompute=np.eye(5)), np.array, "precompute"),
    ],
)
def test_other_solvers_are_declined_but_have_the_default_range(estimator, form, reason):
    family = LassoPath if isinstance(estimator, Lasso) else RidgePath
    X, y, _ = table(estimator, levels=3)
    with pytest.raises(NotNested, match=reason):
        family.check(estimator, "alpha", Rows(form(X), y))
    plain = shared(family, type(estimator)(), None, X, y)
    assert family.default_range(estimator, "alpha", Rows(form(X), y)) == plain.values


@pytest.mark.parametrize("form", ["plain", "float32", "frame", "wide", "sparse"])
@pytest.mark.parametrize(
    ("estimator", "is_weighted"),
    [
        (Lasso(), False),
        (Lasso(positive=True, precompute=True, warm_start=True), True),
        (ElasticNet(l1_ratio=0.2, fit_intercept=False, selection="random", random_state=0), True),
    ],
    ids=repr,
)
def test_lasso_is_within_the_tolerance_and_is_the_model_that_was_scored(
    estimator, is_weighted, form
):
    X, y, new = table(estimator, n_rows=61)
    tol, rtol = (1e-5, 1e-2) if form == "float32" else (1e-11, 1e-4)
    estimator = clone(estimator).set_params(tol=tol, max_iter=100_000)
    change = FORMS.get(form, lambda X: sparse.csr_matrix(X.clip(0)))
    params = {"sample_weight": weights(len(y))} if is_weighted else {}
    path = shared(LassoPath, estimator, [0.03, 0.1, 0.3, 50], change(X), y + 3, **params)
    assert_responds_as(LassoPath.model, path, change(new))
    assert_responds_as(separate, path, change(new), rtol)
    model = path.model(0)
    assert_same_attributes(model, separate(path, 0), rtol, unless={"n_iter_", "dual_gap_"})
    assert model.n_iter_ > path.largest.n_iter_
    assert model.coef_.dtype == path.largest.coef_.dtype
    assert path.n_fits == 1
    assert not path.is_exact


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
@pytest.mark.parametrize("estimator", [Ridge(), Lasso(), ElasticNet()], ids=repr)
def test_default_alphas_run_from_least_squares_to_a_constant(estimator, unit):
    X, y, _ = table(estimator)
    family = RidgePath if isinstance(estimator, Ridge) else LassoPath
    for rows in (X * unit, y), (X, y * unit), (np.c_[X, np.full(len(X), 0.1)], y):
        path = shared(family, estimator, None, *rows)
        scores = [path.model(index).score(*rows) for index in (0, len(path.values) - 1)]
        assert_allclose(scores, [Ridge(1e-20, solver="svd").fit(X, y).score(X, y), 0], atol=0.04)
        assert len(path.values) == 50


@pytest.mark.parametrize("estimator", [Ridge(), MultiTaskLasso(), ElasticNet(l1_ratio=0)], ids=repr)
def test_default_alphas_for_constant_rows_and_several_outputs(estimator):
    family = RidgePath if isinstance(estimator, Ridge) else LassoPath
    alphas = family.default_range(estimator, "alpha", Rows(np.ones((4, 2)), np.ones((4, 3))))
    assert 0 < alphas[0] < alphas[-1] < np.inf


def test_values_that_may_fail_stay_out_of_the_shared_fit():
    values, rows = [-1, 0, np.float32(0.5), 2, 10**400, np.inf, np.nan], Rows([[0]], [0])
    assert RidgePath.values_by_fit(Ridge(), rows, values) == [[0, 0.5, 2]]
    assert LassoPath.values_by_fit(Lasso(), rows, values) == [[0.5, 2]]


@pytest.mark.parametrize("estimator", [Ridge(), Lasso()], ids=repr)
def test_a_gap_in_X_is_named_with_the_estimator_that_refuses_it(estimator):
    X = np.where(np.eye(20, 2), np.nan, 1.0)
    with pytest.raises(ValueError, match=f"X contains NaN.\n{type(estimator).__name__} does not"):
        HoldoutComplexitySelector(estimator, shuffle=False).fit(X, np.arange(20.0))
