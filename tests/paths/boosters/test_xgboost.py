import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.paths.boosters.oracle import (
    assert_declined,
    assert_equals_separate_fits,
    data,
    family_of,
    first_rounds_differ,
    path_of,
)

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(XGBRF|booster=dart).* is deprecated")
SIZES = [1, 2, 7, 9]
SAMPLED = {"subsample": 0.6, "colsample_bynode": 0.6, "random_state": 1}


def booster(n_classes, **params):
    kind = xgboost.XGBClassifier if n_classes else xgboost.XGBRegressor
    return kind(max_depth=3, n_jobs=1, **params)


def squared_error(y, scores):
    return scores - y, np.ones_like(scores)


def assert_same_model(cut, separate):
    assert cut.get_booster().save_raw("json") == separate.get_booster().save_raw("json")
    assert set(vars(cut)) == set(vars(separate))
    assert_array_equal(cut.feature_importances_, separate.feature_importances_)
    assert getattr(cut, "evals_result_", None) == getattr(separate, "evals_result_", None)


@pytest.mark.parametrize(
    ("n_classes", "form", "params"),
    [
        (2, "gaps", SAMPLED),
        (3, "frame", {"enable_categorical": True, "max_cat_to_onehot": 1}),
        (2, "csr", {"tree_method": "exact"}),
        (0, "csc", {"tree_method": "approx", **SAMPLED}),
        (2, "polars", {"num_parallel_tree": 3, **SAMPLED}),
        (0, "list", {"missing": 0.0, "monotone_constraints": (1, 0, 0, -1)}),
        (3, "array", {"objective": "multi:softmax"}),
        (2, "array", {"objective": "multi:softmax", "num_class": 2}),
        (2, "array", {"objective": "multi:softprob", "num_class": 2}),
        (2, "array", {"objective": "binary:hinge"}),
        (2, "array", {"objective": "binary:logitraw"}),
        (2, "array", {"objective": squared_error}),
        (2, "array", {"reg_alpha": 12, **SAMPLED}),
        (0, "array", {"objective": squared_error}),
        (0, "array", {"objective": "count:poisson"}),
        (0, "array", {"objective": "reg:tweedie"}),
        (0, "array", {"objective": "reg:absoluteerror"}),
        (0, "array", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        (0, "array", {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
    ],
)
def test_the_path_equals_separate_fits(n_classes, form, params):
    X, y, others = data(n_classes, form)
    path = path_of(booster(n_classes, **params), X, y, SIZES)
    assert_equals_separate_fits(path, others, assert_same_model)


def test_trees_with_a_leaf_value_for_each_class():
    X, y, others = data(3)
    path = path_of(booster(3, multi_strategy="multi_output_tree"), X, y, SIZES)
    assert_equals_separate_fits(path, others)


def test_weights_margins_and_the_records_of_an_eval_set():
    X, y, others = data(2)
    weights, margins = np.random.default_rng(0).random((2, len(y)))
    params = {"sample_weight": weights, "base_margin": margins, "verbose": False}
    path = path_of(booster(2), X, y, SIZES, eval_set=[(others, y[:50])], **params)
    assert_equals_separate_fits(path, others, assert_same_model)


def test_a_schedule_of_learning_rates_keeps_the_nesting():
    X, y, others = data()
    schedule = xgboost.callback.LearningRateScheduler(np.linspace(0.5, 0.1, 9).tolist())
    path = path_of(booster(0, callbacks=[schedule]), X, y, SIZES)
    alone = booster(0, callbacks=[schedule], n_estimators=7).fit(X, y)
    assert_array_equal(path.on(others).get(2), alone.predict(others))


def test_categories_in_another_order_and_columns_that_do_not_fit():
    X, y, others = data(2, "frame")
    path = path_of(booster(2, enable_categorical=True), X, y, SIZES)
    turned = others["x0"].cat.reorder_categories(others["x0"].cat.categories[::-1])
    assert_equals_separate_fits(path, others.assign(x0=turned))
    with pytest.raises(ValueError, match="feature_names mismatch"):
        path.on(others.rename(columns={"x1": "other"})).get(0)
    with pytest.raises(ValueError, match="expected: 4, got 3"):
        path.on(np.ones((5, 3))).get(0)


@pytest.mark.parametrize("objective", ["multi:softmax", "multi:softprob"])
def test_an_infinity_is_predicted_as_the_estimator_predicts_it(objective):
    X, y, others = data(3)
    others[0, 0] = np.inf
    assert_equals_separate_fits(path_of(booster(3, objective=objective), X, y, SIZES), others)


def test_the_default_range_ends_at_its_own_rounds():
    X, y, _ = data(2)
    assert path_of(booster(2), X, y, None).values == range(1, 101)
    forest = xgboost.XGBRFClassifier(n_estimators=7)
    assert family_of(forest).default_range(forest, "n_estimators", None) == range(1, 8)


def test_dart_is_declined_because_its_first_rounds_change():
    X, y, _ = data()
    dart = booster(0, booster="dart", rate_drop=0.5)
    assert_declined(dart, "booster='gbtree'", X, y)
    assert first_rounds_differ(
        dart, "n_estimators", X, y, lambda model, k: model.predict(X, iteration_range=(0, k))
    )


def test_other_settings_that_break_the_nesting_are_declined():
    X, y, _ = data(2)
    stopping = xgboost.callback.EarlyStopping(rounds=2)
    assert_declined(booster(2, booster="gblinear"), "gblinear", X, y)
    assert_declined(booster(2, rate_drop=0.5), "rate_drop", X, y)
    assert_declined(booster(2, one_drop=True), "one_drop", X, y)
    assert_declined(xgboost.XGBRFClassifier(), "one round", X, y)
    assert_declined(xgboost.XGBRFRegressor(), "one round", X, y)
    assert_declined(booster(2, early_stopping_rounds=2), "early_stopping_rounds.*patience", X, y)
    assert_declined(booster(2, callbacks=[stopping]), "EarlyStopping", X, y)
    assert_declined(booster(2), "xgb_model", X, y, xgb_model=booster(2, n_estimators=1).fit(X, y))
