import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.paths.boosters.oracle import (
    Recorder,
    assert_declined,
    assert_equals_separate_fits,
    data,
    family_of,
    first_rounds_differ,
    params_of,
    path_of,
    separate_fit,
)

catboost = pytest.importorskip("catboost")
SIZES = [1, 6, 9]
CATEGORIES = {"cat_features": ("x0", "x2")}


@pytest.fixture
def in_one_pass(monkeypatch):
    """Few sizes are then served as many are, from several blocks of trees."""
    monkeypatch.setattr("skcv_theory.paths.boosters.catboost._MOST_SIZES_ONE_BY_ONE", 1)
    monkeypatch.setattr("skcv_theory.paths.boosters.catboost.MOST_LEAF_INDICES", 200)


def booster(n_classes, **params):
    kind = catboost.CatBoostClassifier if n_classes else catboost.CatBoostRegressor
    usual = {"learning_rate": 0.2, "depth": 2, "thread_count": 1, "verbose": 0}
    return kind(**usual | params, allow_writing_files=False)


def assert_same_model(cut, separate):
    assert cut.tree_count_ == separate.tree_count_
    assert cut.get_all_params() == separate.get_all_params()
    for name in ("evals_result_", "best_score_"):
        for rows, metrics in getattr(separate, name).items():
            for metric, recorded in metrics.items():
                assert_allclose(getattr(cut, name)[rows][metric], recorded)
    assert_allclose(cut.feature_importances_, separate.feature_importances_)


@pytest.mark.parametrize(
    ("n_classes", "form", "params"),
    [
        (2, "gaps", {"rsm": 0.6, "custom_metric": "Accuracy"}),
        (3, "frame", CATEGORIES),
        (0, "frame", {"boosting_type": "Ordered", **CATEGORIES}),
        (2, "csr", {"boost_from_average": True, "auto_class_weights": "Balanced"}),
        (0, "list", {"bootstrap_type": "Bernoulli"}),
        (3, "array", {"loss_function": "MultiClassOneVsAll"}),
        (2, "array", {"loss_function": "MultiClass"}),
        (2, "array", {"learning_rate": None, "l2_leaf_reg": 2}),
        (0, "array", {"learning_rate": None, "loss_function": "Quantile:alpha=0.8"}),
        (0, "array", {"loss_function": "Poisson"}),
        (0, "array", {"loss_function": "Huber:delta=1", "rsm": 0.5}),
        (0, "array", {"objective": "Tweedie:variance_power=1.5"}),
        (0, "array", {"loss_function": "RMSEWithUncertainty"}),
        (0, "array", {"loss_function": "MultiQuantile:alpha=0.2,0.8"}),
        (0, "array", {"monotone_constraints": "(1,0,0,0)", "model_shrink_rate": 0}),
        (0, "array", {"langevin": True, "model_shrink_rate": 0}),
    ],
)
@pytest.mark.usefixtures("in_one_pass")
def test_the_path_equals_separate_fits(n_classes, form, params):
    X, y, others = data(n_classes, form)
    y = np.array([*"qwe"])[y] if n_classes else y
    path = path_of(booster(n_classes, **params), X, y, SIZES)
    assert_equals_separate_fits(path, others, assert_same_model, rtol=1e-14)

    monitor = Recorder(path.estimator, others, enough=25)
    paused = path_of(path.estimator, X, y, None, monitor)
    assert paused.n_fits == 1 or "boost_from_average" in params
    for size in (24, paused.largest.tree_count_):
        model, separate = paused.model(size - 1), separate_fit(path, size)
        assert_same_model(model, separate)
        assert params_of(model) == params_of(separate)
        assert_array_equal(*(m.predict(others, "RawFormulaVal") for m in (model, separate)))


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        ([False, True], {}),
        ([7.0, 2.0], {"class_weights": (1, 3)}),
        (["b", "a"], {"class_names": ("b", "a")}),
        ([0, 2], {"classes_count": 4, "loss_function": "MultiClass"}),
        ([0.1, 0.9], {"loss_function": "CrossEntropy"}),
        ([3, 8], {"target_border": 5}),
    ],
)
@pytest.mark.usefixtures("in_one_pass")
def test_labels_keep_their_meaning(labels, params):
    X, y, others = data(2)
    path = path_of(booster(2, **params), X, np.array(labels)[y], [4, 6])
    assert_equals_separate_fits(path, others)


@pytest.mark.usefixtures("in_one_pass")
def test_weights_baselines_and_columns_named_in_fit():
    X, y, others = data(2, "frame")
    weights, baseline = np.random.default_rng(0).random((2, len(y)))
    params = {"sample_weight": weights, "baseline": baseline, **CATEGORIES}
    path = path_of(booster(2), X, y, np.array(SIZES), **params)
    assert_equals_separate_fits(path, others, assert_same_model)


@pytest.mark.parametrize(
    "params",
    [
        {"grow_policy": "Lossguide"},
        {"eval_fraction": 0.2, "use_best_model": False},
        {"text_features": ("words",)},
    ],
)
@pytest.mark.usefixtures("in_one_pass")
def test_a_winner_that_cannot_be_cut_is_refitted(params):
    X, y, others = data()
    if "text_features" in params:
        X, others = (
            pd.DataFrame({"x": rows[:, 0], "words": [f"some word{v:.0f}" for v in rows[:, 1]]})
            for rows in (X, others)
        )
    path = path_of(booster(0, **params), X, y, SIZES)
    separate = separate_fit(path, 6)
    assert_array_equal(path.on(others).get(1), separate.predict(others))
    assert_same_model(path.model(1), separate)
    assert path.n_fits == 2


@pytest.mark.parametrize(
    ("n_classes", "form", "n_columns", "params", "n_fits"),
    [
        (2, "array", 19, {}, 2),
        (2, "array", 20, {}, 1),
        (2, "array", 4, {"leaf_estimation_iterations": 2}, 1),
        (0, "array", 4, {}, 1),
        (0, "frame", 4, CATEGORIES, 2),
        (0, "frame", 4, {"max_ctr_complexity": 2, **CATEGORIES}, 1),
    ],
)
def test_defaults_that_change_at_200_iterations(n_classes, form, n_columns, params, n_fits):
    X, y, others = data(n_classes, form, n_rows=60, n_columns=n_columns)
    path = path_of(booster(n_classes, **params), X, y, range(170, 202))
    assert path.n_fits == n_fits
    method, responses = "predict_proba" if n_classes else "predict", path.on(others)
    for size in (199, 200):
        index, separate = path.values.index(size), separate_fit(path, size)
        assert_array_equal(responses.get(index, method), getattr(separate, method)(others))
        assert path.model(index).get_all_params() == separate.get_all_params()


def test_a_sparse_range_of_sizes():
    X, y, others = data(3)
    assert_equals_separate_fits(path_of(booster(3), X, y, [3, 30]), others, assert_same_model)


def test_a_fit_that_cannot_go_on_after_a_pause_starts_again(monkeypatch):
    def fit_without_state(model, *data, init_model=None, **params):
        return fit(model, *data, init_model=init_model and init_model.copy(), **params)

    fit = catboost.CatBoostRegressor.fit
    monkeypatch.setattr(catboost.CatBoostRegressor, "fit", fit_without_state)
    X, y, others = data()
    path = path_of(booster(0), X, y, None, Recorder(booster(0), others, enough=15))
    assert path.n_fits == 2
    assert_array_equal(path.model(14).predict(others), separate_fit(path, 15).predict(others))


@pytest.mark.parametrize(
    ("patience", "n_columns", "n_fits"), [(60, 4, 2), (250, 4, 2), (60, 20, 1)]
)
def test_a_monitor_crosses_200_iterations(patience, n_columns, n_fits):
    X, y, others = data(2, n_rows=60, n_columns=n_columns)
    monitor = Recorder(booster(2), others, enough=203, patience=patience)
    path = path_of(booster(2, iterations=210), X, y, None, monitor)
    for size in (150, 202):
        expected = separate_fit(path, size).predict_proba(others)
        assert_array_equal(monitor.seen[size]["predict_proba"], expected)
        assert_array_equal(path.model(size - 1).predict_proba(others), expected)
    assert path.n_fits == n_fits


@pytest.mark.parametrize("alias", ["n_estimators", "num_boost_round", "num_trees"])
def test_an_alias_is_the_parameter_to_tune_and_blocks_the_others(alias):
    X, y, others = data()
    path = path_of(booster(0, **{alias: 2}), X, y, None)
    assert (path.param, path.values) == (alias, range(1, 3))
    assert_equals_separate_fits(path, others, assert_same_model)
    assert_declined(path.estimator, alias, X, y, param="iterations")


def test_the_default_range_needs_no_fit():
    default = catboost.CatBoostClassifier()
    assert family_of(default).default_range(default, "iterations", None) == range(1, 1001)


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"learning_rate": None}, "set learning_rate"),
        ({"model_shrink_rate": 0.2}, "model_shrink_rate"),
        ({"langevin": True}, "model_shrink_rate=0"),
        ({"posterior_sampling": True}, "posterior_sampling"),
        ({"monotone_constraints": "(1,0,0,0)"}, "model_shrink_rate=0"),
    ],
)
def test_settings_are_declined_under_which_the_first_trees_change(params, reason):
    X, y, _ = data()
    assert_declined(booster(0, **params), reason, X, y)
    assert first_rounds_differ(
        booster(0, **params),
        "iterations",
        X,
        y,
        lambda model, k: model.predict(X, ntree_end=k),
        large=150,
    )


def test_its_own_stopping_and_continued_training_are_declined():
    X, y, _ = data()
    assert_declined(booster(0), "use_best_model=False", X, y, eval_set=(X, y))
    assert_declined(booster(0, eval_fraction=0.2), "use_best_model=False", X, y)
    assert_declined(booster(0, od_type="Iter"), "patience", X, y)
    assert_declined(booster(0), "patience", X, y, early_stopping_rounds=2)
    assert_declined(booster(0), "callbacks", X, y, callbacks=[object()])
    assert_declined(booster(0, save_snapshot=True), "save_snapshot", X, y)
    assert_declined(booster(0), "init_model", X, y, init_model="earlier.cbm")
