import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.paths.boosters.oracle import (
    Recorder,
    assert_declined,
    assert_equals_separate_fits,
    data,
    first_rounds_differ,
    path_of,
    separate_fit,
)

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names",  # LightGBM 4.6 names the columns of an array
    "ignore:Cannot compute class probabilities",
    "ignore:The argument 'eval_set' is deprecated",
)
SIZES = [1, 2, 7, 9]
SAMPLED = {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.6, "random_state": 1}


def booster(n_classes, **params):
    kind = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    return kind(num_leaves=5, min_child_samples=5, n_jobs=1, verbose=-1, **params)


def squared_error(y, scores):
    return scores - y, np.ones_like(scores)


def assert_same_model(cut, separate):
    trees, others = (model.booster_.dump_model() for model in (cut, separate))
    assert trees == others
    assert set(vars(cut)) == set(vars(separate))
    assert cut.booster_.params == separate.booster_.params
    assert f"[num_iterations: {cut.booster_.params['num_iterations']}]" in (
        cut.booster_.model_to_string()
    )
    assert_array_equal(cut.feature_importances_, separate.feature_importances_)
    for name in ("n_estimators_", "n_iter_", "best_iteration_", "best_score_", "evals_result_"):
        assert getattr(cut, name) == getattr(separate, name)


@pytest.mark.parametrize(
    ("n_classes", "form", "params"),
    [
        (2, "gaps", SAMPLED),
        (3, "frame", {"min_data_per_group": 5, "class_weight": "balanced"}),
        (2, "csr", {"sigmoid": 0.123456789, "zero_as_missing": True}),
        (0, "csc", {"extra_trees": True}),
        (0, "list", {"monotone_constraints": [1, 0, 0, -1]}),
        (2, "polars", {"data_sample_strategy": "goss", "learning_rate": 0.5}),
        (10, "array", {}),
        (3, "array", {"objective": "multiclassova"}),
        (2, "array", {"objective": "cross_entropy"}),
        (2, "array", {"objective": "cross_entropy_lambda"}),
        (2, "array", {"objective": squared_error}),
        (3, "gaps", {"linear_tree": True}),
        (0, "array", {"linear_tree": True}),
        (0, "array", {"objective": squared_error}),
        (0, "array", {"reg_sqrt": True}),
        (0, "array", {"objective": "quantile", "alpha": 0.8}),
        (0, "array", {"min_split_gain": 1e9}),
        *[(0, "array", {"objective": name}) for name in ("poisson", "gamma", "tweedie", "l1")],
    ],
)
def test_the_path_equals_separate_fits(n_classes, form, params):
    if form == "polars" and lightgbm.__version__.startswith("4.6"):
        pytest.skip("LightGBM 4.6 cannot fit a polars frame")
    X, y, others = data(n_classes, form)
    y = np.array([*"qwertyuiop"])[y] if n_classes else y
    path = path_of(booster(n_classes, **params), X, y, SIZES)
    assert_equals_separate_fits(path, others, assert_same_model)

    monitor = Recorder(path.estimator, others, enough=7)
    path_of(path.estimator, X, y, None, monitor)
    for method, seen in monitor.seen[7].items():
        assert_array_equal(seen, path.on(others).get(2, method))


def test_a_frame_is_read_as_the_estimator_reads_it():
    X, y, others = data(2, "frame")
    X, others = (
        rows.astype({"x1": "Float32"}).assign(x2=rows["x2"].cat.as_ordered(), x3=rows["x3"] > 0.5)
        for rows in (X, others)
    )
    path = path_of(booster(2, min_data_per_group=5), X, y, range(1, 12))
    for name in ("x0", "x2"):  # in another order, with a new category and a missing value
        others[name] = others[name].cat.set_categories(["new", *X[name].cat.categories[:0:-1]])
        others.loc[others.index[::7], name] = "new"
    assert_equals_separate_fits(path, others)
    with pytest.raises(ValueError, match="categorical_feature do not match"):
        path.on(others.astype({"x0": object})).get(0)
    with pytest.raises(ValueError, match="pandas dtypes must be"):
        path.on(others.assign(x3="text")).get(0)


def test_rounds_with_no_split_are_dropped_and_later_ones_go_on():
    X, y, others = data(2)
    estimator = booster(2, reg_alpha=8, learning_rate=0.5, **SAMPLED)
    path = path_of(estimator, X, y, range(1, 31, 2))
    kept = [separate_fit(path, size).n_iter_ for size in path.values]
    first_drop = next(i for i, size in enumerate(path.values) if kept[i] < size)
    assert kept[first_drop] < kept[-1]
    assert_equals_separate_fits(path, others, assert_same_model)

    monitor = Recorder(estimator, others, enough=29)
    path_of(estimator, X, y, None, monitor)
    for index, size in enumerate(path.values):
        expected = path.on(others).get(index, "predict_proba")
        assert_array_equal(monitor.seen[size]["predict_proba"], expected)


def test_weights_init_scores_and_the_records_of_an_eval_set(monkeypatch):
    monkeypatch.setattr("skcv_theory.paths.boosters.lightgbm.MOST_LEAF_INDICES", 200)
    X, y, others = data(2)
    weights, scores = np.random.default_rng(0).random((2, len(y)))
    params = {"sample_weight": weights, "init_score": scores, "categorical_feature": [0]}
    params |= {"eval_set": [(others, y[:50])], "callbacks": [lightgbm.log_evaluation(0)]}
    path = path_of(booster(2), X, y, range(1, 10), **params)
    assert_equals_separate_fits(path, others, assert_same_model)
    assert len(params["callbacks"]) == 1


@pytest.mark.parametrize("alias", ["num_iterations", "num_boost_round", "max_iter", "nrounds"])
def test_an_alias_is_the_parameter_to_tune_and_blocks_the_others(alias):
    X, y, others = data()
    path = path_of(booster(0, **{alias: 3}), X, y, None)
    assert (path.param, path.values) == (alias, range(1, 4))
    assert_equals_separate_fits(path, others, assert_same_model)
    assert_equals_separate_fits(path_of(booster(0), X, y, [2, 3], param=alias), others)
    assert_declined(path.estimator, alias, X, y, param="n_estimators")


def test_dart_is_declined_because_its_first_rounds_change():
    X, y, _ = data()
    dart = booster(0, boosting_type="dart", drop_rate=0.5, skip_drop=0)
    assert_declined(dart, "boosting_type='gbdt'", X, y)
    assert first_rounds_differ(
        dart, "n_estimators", X, y, lambda model, k: model.predict(X, num_iteration=k)
    )


@pytest.mark.parametrize(
    "params",
    [
        {"boosting_type": "rf"},
        {"boosting": "DART"},
        {"boost": "random_forest"},
        {"early_stopping_rounds": 3},
        {"n_iter_no_change": 3},
        {"pred_early_stop": True},
    ],
)
def test_other_settings_that_break_the_nesting_are_declined(params):
    assert_declined(booster(2, **params), next(iter(params)), *data(2)[:2])


def test_callbacks_and_continued_training_are_declined():
    X, y, _ = data(2)
    assert_declined(booster(2), "patience", X, y, callbacks=[lightgbm.early_stopping(2)])
    schedule = lightgbm.reset_parameter(learning_rate=[0.2, 0.1])  # its length must be the size
    assert_declined(booster(2), "callback", X, y, callbacks=[schedule])
    assert_declined(booster(2), "init_model", X, y, init_model=booster(2).fit(X, y))
