import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import linear_model as linear
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skcv_theory import HoldoutComplexitySelector, IntervalClassifier
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families.solvers import Iterations
from skcv_theory.paths.planning import plan_fits
from skcv_theory.paths.same_models import canonical
from tests.paths.separate_fits import METHODS, checked_plans, n_fits, plans, table

does_not_converge = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SGD = {"max_iter": 5, "tol": None, "random_state": 0}
EQUAL_SETTINGS = [
    (
        DecisionTreeClassifier(random_state=0),
        {"criterion": ["gini", "entropy", "log_loss", "log"], "min_samples_leaf": [3]}
        | {"min_samples_split": [1, 2, 2.0, 5, 6, 7, 0.5]},
        2 * 3,
    ),
    (DecisionTreeRegressor(), {"criterion": ["entropy", "log_loss"]}, 0),
    (
        RandomForestClassifier(2, random_state=0),
        {"class_weight": ["balanced", "balanced_subsample"], "bootstrap": [True, False]},
        3,
    ),
    (
        SVC(),
        {"kernel": ["linear", "rbf", "poly", "sigmoid"], "gamma": ["auto", 0.1, -1]}
        | {"degree": [2, 3, 2.0], "coef0": [0, -1]},
        1 + 2 + 8 + 4,
    ),
    (
        KNeighborsClassifier(),
        {"metric": ["minkowski", "euclidean", "manhattan"], "p": [1, 2.0, 3, -1]}
        | {"algorithm": ["brute", "kd_tree"], "leaf_size": [2, 40, 0]},
        3 * 3,
    ),
    (
        linear.SGDRegressor(**SGD),
        {"penalty": ["l1", "l2", None, "elasticnet"], "l1_ratio": [0.1, 0.9, 2]}
        | {"loss": ["squared_error", "huber"], "epsilon": [0.1, 1]},
        5 * 3,
    ),
    (
        linear.SGDClassifier(**SGD),
        {"learning_rate": ["optimal", "constant", "adaptive", "invscaling"], "eta0": [0.1, 1]}
        | {"power_t": [0.2, 1], "epsilon": [0.1, 1], "loss": ["hinge", "log_loss"]},
        (1 + 2 + 2 + 4) * 2,
    ),
    (
        MLPClassifier(2, max_iter=6, n_iter_no_change=1, tol=1, random_state=0),
        {"solver": ["adam", "lbfgs", "sgd"], "learning_rate": ["constant", "adaptive", "slow"]}
        | {"momentum": [0, 0.5], "learning_rate_init": [0.1, 0.2]},
        2 + 1 + 8,
    ),
]
if hasattr(linear.LogisticRegression(), "penalty"):  # until scikit-learn 1.10
    grid = {"penalty": ["l1", "l2", None, "elasticnet"], "l1_ratio": [0.2, 1], "C": [0.1, 1, 0]}
    EQUAL_SETTINGS += [(linear.LogisticRegression(solver="saga", random_state=0), grid, 9)]


def answers(estimator, settings, X, y, new):
    try:
        model = clone(estimator).set_params(**settings).fit(X, y)
    except ValueError:
        return None
    return np.column_stack([getattr(model, m)(new) for m in METHODS if hasattr(model, m)])


@does_not_converge
@pytest.mark.filterwarnings("ignore:.*penalty")
@pytest.mark.parametrize(
    ("estimator", "grid", "n_models"), EQUAL_SETTINGS, ids=lambda value: type(value).__name__
)
def test_equal_settings_are_the_same_model_and_invalid_ones_still_fail(estimator, grid, n_models):
    X, y, new = table(linear.Ridge(), n_rows=41, levels=3)
    rows, models = (X, 1 * (y > 2), new), {}
    for settings in ParameterGrid(grid):
        plain, expected = canonical(estimator, settings), answers(estimator, settings, *rows)
        assert list(plain) == list(settings)
        if (key := repr(plain)) not in models:
            models[key] = expected if key == repr(settings) else answers(estimator, plain, *rows)
        assert_array_equal(models[key], expected, key)
    assert sum(model is not None for model in models.values()) == n_models


def test_a_subclass_may_use_any_setting():
    own, settings = type("Own", (SVC,), {})(kernel="linear"), {"gamma": 3}
    assert canonical(own, settings) == settings


@does_not_converge
@pytest.mark.parametrize(
    "estimator",
    [kind() for kind in Iterations.estimators]
    + [linear.LogisticRegression(solver=name) for name in ("liblinear", "saga", "newton-cg")]
    + [LinearSVC(penalty="l1"), LinearSVC(dual=True, C=0.1)],
    ids=repr,
)
def test_a_fit_serves_just_the_caps_that_it_stayed_below(estimator):
    options = {"random_state": 0, "tol": 0.01, "alpha": 0.01, "hidden_layer_sizes": 2}
    options |= {"learning_rate_init": 0.3}
    options = {name: value for name, value in options.items() if name in estimator.get_params()}
    if isinstance(estimator, linear.LogisticRegression):
        options.pop("alpha", None)
    estimator = clone(estimator).set_params(**options, max_iter=5000)
    X, y, new = table(estimator, n_rows=40)
    y = y + 9 if y.dtype.kind == "f" else y
    needed = int(np.max(clone(estimator).fit(X, y).n_iter_))
    caps = [needed + 1, needed, 5000, max(needed - 1, 1), needed + 2]
    shared, alone = checked_plans(estimator, {"max_iter": caps}, X, y, new)
    assert (shared.positions.tolist(), alone.path) == ([0, 2, 4], None)
    assert shared.path.model(shared.entries[0]).max_iter == needed + 1


def test_iterations_that_the_model_does_not_count_prevent_the_sharing():
    for estimator in SVC(probability=True), linear.PoissonRegressor(solver="newton-cholesky"):
        ((plan, _),) = plans(estimator, {"max_iter": [500, 900]}, *table(estimator)[:2])
        assert "iterations" in plan.why_separate


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_one_query_serves_both_weightings(kind, monkeypatch):
    grid = {"n_neighbors": [7, 1, 4, 70, 0], "weights": ["distance", "uniform", np.exp]}
    found = checked_plans(kind(), grid, *table(kind(), levels=4), rtol=1e-12)
    assert [len(plan.positions) for plan in found] == [6, 2, 7]

    X, y, new = table(kind())
    ((plan, _),) = plans(kind(), {"n_neighbors": [1, 4], "weights": grid["weights"][:2]}, X, y)
    assert repr(plan.path.model(plan.entries[0])) == repr(kind(1, weights="distance"))
    responses = plan.path.on(new)
    monkeypatch.setattr(kind, "kneighbors", None)
    assert [len(responses.get(entry)) for entry in plan.entries] == [len(new)] * 4


@pytest.mark.parametrize(
    ("estimator", "param"),
    [
        (IntervalClassifier(), "max_segments"),
        (BaggingClassifier(LinearSVC(), random_state=0), "n_estimators"),
        (RandomForestClassifier(random_state=0), "n_estimators"),
    ],
)
def test_a_column_may_hold_anything_in_any_order(estimator, param):
    column = [5.0, 5, "a", 2, np.int64(5), True, np.nan, [3]]
    found = checked_plans(estimator, {param: column}, *table(estimator), ["predict_proba"])
    assert sorted(found[0].positions) == [1, 3, 4]
    assert n_fits(found) == 1 + 5


def test_a_step_of_the_plan_makes_one_fit(monkeypatch):
    fitted, fit = [], DecisionTreeClassifier.fit
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda m, *r: fitted.append(m) or fit(m, *r))
    columns = {"max_leaf_nodes": np.array([2, 3, 2, 3]), "max_features": [1, 1, 2, 2]}
    tree = DecisionTreeClassifier()
    for count, _ in enumerate(plan_fits(tree, columns, Rows(*table(tree)[:2]), "exact"), start=1):
        assert len(fitted) == count
    assert len(fitted) == 2


@pytest.mark.parametrize("estimator", [linear.LogisticRegression(), LinearSVC(), SVC(), SVR()])
def test_the_penalty_needs_no_name_and_no_range(estimator):
    X, y, _ = table(estimator, n_rows=300)
    y = y * 1e5 if isinstance(estimator, SVR) else y
    selector = HoldoutComplexitySelector(estimator, gamma=0.3, random_state=0).fit(X, y)
    assert list(selector.best_params_) == ["alpha" if hasattr(estimator, "alpha") else "C"]
    assert selector.best_score_ > (0.5 if isinstance(estimator, SVR) else 0.7)
