import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.svm import SVC, SVR

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families import svm
from skcv_theory.paths.planning import why_not_shared
from tests.paths.separate_fits import checked_plans, n_fits, plans, table

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter was deprecated")
KERNELS = {"kernel": ["rbf", "poly", "linear", "sigmoid"], "C": [0.1, 30]}
ROUNDING = 1e-13  # the solver's tolerance is 1e-3; compilers may round a product and a sum as one
FORMS = {
    "dense": lambda X: X,
    "wide float32": lambda X: np.asfortranarray(np.tile(X, 9) * np.sin(np.arange(45)), np.float32),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "sparse": sparse.coo_matrix,
}


@pytest.fixture
def on_small_tables(monkeypatch):
    monkeypatch.setattr(svm, "_LEAST_SAVING", 0)


def n_with_a_matrix(found):
    return sum(plan.path is not None and plan.path.kernel is not None for plan in found)


@pytest.mark.usefixtures("on_small_tables")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "model",
    [SVC(class_weight="balanced", coef0=0.3), SVR(gamma="auto", degree=2), SVR(gamma=0.7)],
    ids=repr,
)
def test_shared_kernels_give_the_answers_of_separate_fits_on_tied_rows(model, form):
    X, y, new = table(model, n_rows=150, n_classes=3, levels=3)
    by_row = np.random.default_rng(0).choice([0.5, 2], len(y))
    X, new = FORMS[form](0.3 * X), FORMS[form](0.3 * new)
    found = checked_plans(model, KERNELS, X, y, new, rtol=ROUNDING, sample_weight=by_row)
    assert n_with_a_matrix(found) >= 6


@pytest.mark.usefixtures("on_small_tables")
def test_probabilities_are_fitted_only_once_they_are_asked_for():
    model, grid = SVC(probability=True, random_state=0), {"C": [0.1, 1, 10, 100]}
    rows = table(model, n_classes=3)
    found = checked_plans(model, grid, *rows, ["predict", "decision_function"], ROUNDING)
    assert not any(hasattr(plan.path.fitted, "predict_proba") for plan in found)
    assert n_fits(checked_plans(model, grid, *rows, rtol=ROUNDING)) == 4 + 1


@pytest.mark.usefixtures("on_small_tables")
def test_a_model_has_the_true_kernel_and_a_pickle_has_no_matrix():
    model = SVC(probability=True, random_state=0)
    X, y, new = table(model, n_rows=200)
    steps = plans(model, {"C": [0.01, 0.03, 0.1, 0.3, 1]}, X, y)
    path = [next(steps), next(steps)][1][0].path
    stored = pickle.dumps(path)
    assert len(stored) < path.shared.products.nbytes / 4
    again = clone(model).set_params(C=0.3).fit(X, y)
    assert_array_equal(pickle.loads(stored).on(new).get(0), again.predict(new))
    assert repr(path.model(0)) == repr(again)
    assert_array_equal(path.model(0).predict_proba(new), again.predict_proba(new))
    assert path.n_fits == 2
    assert "needs models" in next(steps)[0].why_separate


@pytest.mark.usefixtures("on_small_tables")
def test_each_set_of_rows_gets_its_own_kernel(monkeypatch):
    monkeypatch.setattr(svm, "MOST_ROWS", 120)
    monkeypatch.setattr(svm, "_BLOCK", 50)
    X, y, new = table(SVR())
    for plan, (settings,) in plans(SVR(), {"C": [1, 5], "epsilon": [0.1, 0.2]}, X, y):
        assert (plan.path.kernel is None) == (settings == {"C": 5, "epsilon": 0.1})
        again = SVR(**settings).fit(X, y)
        for rows in (new, X, new[::-1], np.r_[X, new]):
            assert plan.path.on(rows).get(0) == pytest.approx(again.predict(rows), abs=1e-12)
    assert "120 training rows" in why_not_shared(SVR(), ["C"], Rows(np.r_[X, X], [*y, *y]), "exact")


@pytest.mark.usefixtures("on_small_tables")
def test_rows_of_no_weight_and_few_support_vectors_get_ordinary_fits():
    X, y, new = table(SVC())
    grid, by_row = {"C": [1, 10, 100]}, np.arange(len(y)) % 3
    assert n_with_a_matrix(checked_plans(SVC(), grid, X, y, new, sample_weight=by_row)) == 0
    assert n_with_a_matrix(checked_plans(SVC(), grid, X + 9 * (y == "a")[:, None], y, new)) == 0


def test_one_fit_serves_each_way_to_predict_and_bad_values_fail_alone():
    grid = {"C": [1, -1], "gamma": [0.5, "big"], "decision_function_shape": ["ovo", "ovr", "all"]}
    found = checked_plans(SVC(), grid, *table(SVC(), n_classes=3))
    assert [len(plan.positions) for plan in found if plan.path is not None] == [2]
