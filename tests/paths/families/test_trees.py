import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import ks_2samp
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import ParameterSampler
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    export_text,
)

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families import tree_path
from skcv_theory.paths.families.subtrees import Subtrees
from skcv_theory.paths.families.tree_path import trees_of
from skcv_theory.paths.families.trees import Depth
from skcv_theory.paths.planning import family_of, plan_default_range
from tests.paths.separate_fits import (
    assert_responds_as,
    assert_same_attributes,
    checked_plans,
    n_fits,
    plans,
    separate,
    table,
    weights,
)

LEAVES, PRUNING, DEPTH = "max_leaf_nodes", "ccp_alpha", "max_depth"
SPLIT, DECREASE = "min_samples_split", "min_impurity_decrease"
VALUES = {LEAVES: [2, 7, 500], PRUNING: [0.0, 0.004, 0.0213, 9.0], DEPTH: [1, 3, 40]}
VALUES |= {SPLIT: [2, 0.2, 9], DECREASE: [0, 0.01, 0.003]}
GROWTH = {DEPTH: [None, 2, 4], SPLIT: [2, 12, 0.3], DECREASE: [0.0, 0.0113]}
NODE_FIELDS = ["children_left", "children_right", "feature", "threshold", "impurity", "value"]
NODE_FIELDS += ["n_node_samples", "weighted_n_node_samples", "max_depth", "n_leaves", "node_count"]
ESTIMATORS = [
    DecisionTreeClassifier(class_weight="balanced", max_features=2),
    DecisionTreeClassifier(monotonic_cst=[1, 1, 0, -1, 0]),
    DecisionTreeRegressor(min_impurity_decrease=0.01, max_depth=5),
    DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=20),
    ExtraTreeRegressor(min_weight_fraction_leaf=0.02),
    RandomForestClassifier(3, class_weight="balanced_subsample", criterion="entropy"),
    RandomForestClassifier(3, max_samples=40, max_leaf_nodes=12, warm_start=True),
    RandomForestRegressor(3, monotonic_cst=[1, 0, 0, 0, -1]),
    ExtraTreesClassifier(3, min_samples_leaf=2),
    ExtraTreesRegressor(3, bootstrap=True),
]


def seeded(estimator, **params):
    return clone(estimator).set_params(random_state=1, **params)


def one_fit(estimator, grid, X, y, **fit_params):
    ((plan, _),) = plans(estimator, grid, X, y, "cuts", **fit_params)
    return plan.path


def shared(param, estimator, values, X, y, **fit_params):
    if values is None:
        return plan_default_range(estimator, param, Rows(X, y), "cuts")[1].path
    sizes = {"n_estimators": [1, 3]} if getattr(estimator, "n_estimators", 0) == 3 else {}
    return one_fit(estimator, {param: values} | sizes, X, y, **fit_params)


def assert_same_trees(model, again):
    assert_same_attributes(model, again, unless={"tree_", "estimators_", "estimator_"})
    assert_allclose(model.feature_importances_, again.feature_importances_)
    for ours, theirs in zip(trees_of(model), trees_of(again), strict=True):
        assert repr(ours) == repr(theirs)
        for name in NODE_FIELDS:
            assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name), name)


@pytest.mark.parametrize("param", [LEAVES, PRUNING])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_cut_models_are_separate_fits_node_for_node(param, estimator):
    X, y, new = table(estimator, levels=5)
    path = shared(param, seeded(estimator), VALUES[param], X, y, sample_weight=weights(len(y)))
    assert_responds_as(separate, path, new)
    for index in range(len(path.values)):
        assert_same_trees(pickle.loads(pickle.dumps(path.model(index))), separate(path, index))
    assert path.n_fits == 1


@pytest.mark.parametrize("param", [LEAVES, PRUNING])
@pytest.mark.parametrize("kind", [DecisionTreeRegressor(), RandomForestClassifier(3)], ids=repr)
@pytest.mark.parametrize("form", ["missing", "sparse", "frame", "one target"])
def test_any_table(param, kind, form):
    X, y, new = table(kind, n_classes=3, levels=4)
    if form == "missing":
        X[::7, 0], new[::3, 0], new[1::3, 1] = np.nan, np.nan, np.nan
    elif form == "sparse":
        X, new = sparse.coo_matrix(X), sparse.csc_matrix(new)
    elif form == "frame":
        X, new = (pd.DataFrame(part, columns=[*"abcde"]) for part in (X, new))
    else:
        y = np.repeat(y[:1], len(y))
    path = shared(param, seeded(kind), VALUES[param], X, y)
    assert_responds_as(separate, path, new)
    assert path.n_fits == 1


@pytest.mark.parametrize("seed", range(4))
def test_alphas_on_breakpoints_prune_as_fit_does(seed):
    kind = (DecisionTreeClassifier, DecisionTreeRegressor)[seed % 2]
    tree = kind(random_state=seed, max_leaf_nodes=25 if seed > 1 else None)
    X, y, _ = table(tree, n_rows=70, n_classes=3, levels=4, seed=seed)
    y = y if seed % 2 == 0 else y.round()
    points = tree.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0)
    path = shared(PRUNING, tree, sorted({*points, *np.nextafter(points, 0)}), X, y)
    for index in range(len(path.values)):
        assert_same_trees(path.model(index), separate(path, index))
    assert path.n_fits == 1


def test_round_alphas_are_breakpoints_in_a_forest_of_a_round_size():
    forest = RandomForestClassifier(8, random_state=0)
    X, y, new = table(forest, n_rows=200)
    path = shared(PRUNING, forest, [0.005, 0.01, 0.015], X, y)
    assert any(np.isclose(tree.keys, -0.005, rtol=1e-13).any() for tree in path.trees)
    assert_responds_as(separate, path, new)


def cut_by_walking(forest, X, n_rows, settings):
    """Each row goes down each tree until a node that the settings would not have split."""
    fewest = settings[SPLIT] if settings[SPLIT] > 1 else math.ceil(settings[SPLIT] * n_rows)
    values = []
    for tree in trees_of(forest)[: settings.get("n_estimators")]:
        nodes = tree.tree_
        risks = nodes.impurity * nodes.weighted_n_node_samples / nodes.weighted_n_node_samples[0]
        gains = risks - risks[nodes.children_left] - risks[nodes.children_right]
        ends = (nodes.children_left < 0) | (nodes.n_node_samples < fewest)
        ends |= gains + 1e-12 < settings[DECREASE]
        ways = {0: np.array([0])}
        for node in np.flatnonzero(nodes.children_left >= 0):
            for child in (nodes.children_left[node], nodes.children_right[node]):
                ways[child] = np.append(ways[node], child)
        ways = [ways[leaf][: (settings[DEPTH] or 99) + 1] for leaf in tree.apply(X)]
        values.append(nodes.value[[min(way[ends[way]], default=way[-1]) for way in ways], 0])
    return np.mean(values, axis=0)


@pytest.mark.parametrize("form", ["plain", "missing", "sparse"])
@pytest.mark.parametrize(
    "kind",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(class_weight="balanced_subsample", max_samples=0.8),
        ExtraTreesRegressor(),
    ],
    ids=repr,
)
def test_cuts_stop_where_the_settings_say_and_are_the_models_that_were_scored(
    kind, form, monkeypatch
):
    monkeypatch.setattr(tree_path, "_MOST_RESPONSES", 1)
    monkeypatch.setattr(tree_path, "_SMALLEST_BLOCK", 5)  # a block then ends within a cut's sizes
    X, y, new = table(kind, n_classes=3)
    new = new[:30]
    if form == "missing":
        X[::7, 0], new[::3, 0], new[1::3, 1] = np.nan, np.nan, np.nan
    elif form == "sparse":
        X, new = sparse.csr_matrix(X.clip(0)), sparse.csr_matrix(new.clip(0))
    grid = GROWTH | ({"n_estimators": [3, 1]} if hasattr(kind, "n_estimators") else {})
    ((plan, served),) = plans(seeded(kind), grid, X, y, "cuts")
    path, method = plan.path, "predict_proba" if is_classifier(kind) else "predict"
    responses = path.on(new)
    for entry, settings in zip(plan.entries, served, strict=True):
        expected = cut_by_walking(path.largest, new, len(y), settings)
        assert_allclose(responses.get(entry, method), expected.squeeze())
        if entry % 7 == 0:
            model = path.model(entry)
            assert_array_equal(getattr(model, method)(new), responses.get(entry, method))
            assert settings.items() <= model.get_params().items()
    assert path.n_fits == 1


@pytest.mark.parametrize("options", [{}, {"criterion": "poisson"}, {"monotonic_cst": [1]}], ids=str)
def test_without_ties_or_draws_a_cut_is_the_separate_fit(options):
    tree = DecisionTreeRegressor(random_state=0, **options)
    X, y, _ = table(tree)
    by_row = np.random.default_rng(0).uniform(1, 2, len(y))
    path = one_fit(tree, GROWTH, X[:, :1], y + 9, sample_weight=by_row)
    for index in range(len(path.values)):
        assert export_text(path.model(index)) == export_text(separate(path, index))


def least_p_value(forest, other, X):
    """Of two tests that the trees, which are independent draws, have one distribution."""
    sizes, sharpness = [], []
    for trees in ([tree.tree_ for tree in each] for each in (forest, other)):
        sizes.append([tree.n_leaves for tree in trees])
        sharpness.append([np.mean(tree.predict(X.astype(np.float32)) ** 2) for tree in trees])
    return min(ks_2samp(*samples, method="asymp").pvalue for samples in (sizes, sharpness))


def test_cuts_have_the_distribution_of_separate_fits(monkeypatch):
    cuts = [(2, 2, 0.0), (4, 2, 0.0), (3, 12, 0.0), (None, 20, 0.0), (None, 2, 0.0113)]
    cuts = [dict(zip(GROWTH, cut, strict=True)) for cut in cuts]
    forest = RandomForestClassifier(120, random_state=0)
    X, y, new = table(forest, levels=6)
    others = [seeded(forest, **settings).fit(X, y) for settings in cuts]

    def p_values():
        ((plan, _),) = plans(forest, cuts, X, y, "cuts")
        entries = plan.entries[np.argsort(plan.positions)]
        return [
            least_p_value(plan.path.model(e), o, new) for e, o in zip(entries, others, strict=True)
        ]

    assert min(p_values()) > 0.002
    monkeypatch.setattr(Depth, "keys", lambda tree, limits: tree.depths[tree.left] - 1)
    assert max(p_values()[:3]) < 1e-6


@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 30}, {"ccp_alpha": 0.02}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_fit_serves_just_the_depths_that_its_trees_stayed_below(options, seed):
    forest = RandomForestClassifier(random_state=seed, **options)
    X, y, new = table(forest, n_rows=60, levels=3, seed=seed)
    depths = [tree.get_depth() for tree in clone(forest).set_params(n_estimators=3).fit(X, y)]
    caps = [None, *range(min(depths) - 1, max(depths) + 3)]
    found = checked_plans(forest, {DEPTH: caps, "n_estimators": [1, 3]}, X, y, new)
    assert n_fits(found) == len(caps) - (0 if "ccp_alpha" in options else 2)


@pytest.mark.parametrize("seed", range(8))
def test_any_list_of_candidates_is_exact_or_fitted_separately(seed):
    columns = {"n_estimators": [1, 2, 4], "max_features": ["sqrt", "log2", 2, 0.5, None]}
    name, values = [
        (DEPTH, [None, 1, 5, 7, 30]),
        (LEAVES, [None, 2, 5, 30]),
        (PRUNING, [0, 0.01, 0.05]),
        ("n_estimators", [1, 3]),
    ][seed % 4]
    candidates = list(ParameterSampler(columns | {name: values}, 9, random_state=seed))
    forest = ExtraTreesRegressor(random_state=seed, min_samples_leaf=1 + seed // 2)
    assert n_fits(checked_plans(forest, candidates, *table(forest, n_rows=40))) < 9


def test_many_stumps_are_not_grown_deep_for_the_sake_of_one_deep_tree():
    candidates = [{"n_estimators": 9, DEPTH: 1}, {"n_estimators": 9, DEPTH: 2}]
    candidates += [{"n_estimators": 1, DEPTH: None}]
    forest = RandomForestClassifier()
    (stumps, _), (deep, _) = plans(forest, candidates, *table(forest)[:2], "cuts")
    assert (stumps.path.largest.max_depth, stumps.positions.tolist()) == (2, [0, 1])
    assert deep.path is None


@pytest.mark.parametrize("param", VALUES)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier(), RandomForestClassifier(2)], ids=repr)
def test_default_ranges_run_from_a_stump_to_the_whole_trees(param, kind):
    X, y, _ = table(kind, n_rows=400)
    path = shared(param, seeded(kind), None, X, y)
    ends = [trees_of(path.model(index)) for index in (0, len(path.values) - 1)]
    least, most = sorted([tree.get_n_leaves() for tree in trees] for trees in ends)
    assert max(least) <= 3
    assert most == [tree.get_n_leaves() for tree in trees_of(path.largest)]
    assert list(path.values) == sorted(set(path.values))
    assert list(path.values) == list(
        family_of(kind, param).default_range(path.estimator, param, path.rows)
    )
    assert len(path.values) <= 50 or not path.is_forest


@pytest.mark.parametrize("param", VALUES)
def test_sizes_and_training_errors_are_those_of_the_models(param):
    tree = DecisionTreeClassifier(random_state=0)
    X, y, _ = table(tree, levels=3)
    path = shared(param, tree, VALUES[param], X, y)
    models = [path.model(index) for index in range(len(path.values))]
    assert path.fitted_sizes == [model.get_n_leaves() for model in models]
    assert_allclose(path.training_errors, [1 - model.score(X, y) for model in models])


def left_whole(self, limits, *, depth_first):
    return self.model


def unreadable(self, limits, *, depth_first):
    raise KeyError("nodes")


@pytest.mark.parametrize("cut", [left_whole, unreadable])
def test_a_cut_that_goes_wrong_is_fitted_again(cut, monkeypatch):
    forest = RandomForestRegressor(2, random_state=0)
    path = shared(LEAVES, forest, [3, 20], *table(forest)[:2])
    monkeypatch.setattr(Subtrees, "cut", cut)
    assert_same_trees(path.model(0), separate(path, 0))
    assert path.n_fits == 2


def test_threads_do_not_fail_the_check_and_cuts_leave_the_largest_alone():
    forest = RandomForestRegressor(6, n_jobs=2, random_state=0)
    path = shared(LEAVES, forest, [3, 20], *table(forest)[:2])
    assert path.model(0).n_jobs == 2
    assert path.n_fits == 1
    assert_same_trees(path.largest, separate(path, 1))


@pytest.mark.parametrize("oob_score", [True, lambda y, predictions: predictions.std()])
def test_out_of_bag_attributes_are_those_of_the_smaller_trees(oob_score):
    forest = RandomForestRegressor(oob_score=oob_score, random_state=0)
    grid = {LEAVES: [3, 20], "n_estimators": [13, 15]}
    path = one_fit(forest, grid, *table(forest, n_rows=30)[:2])
    for index in (0, 3):
        assert_same_trees(path.model(index), separate(path, index))
    assert path.n_fits == 1


@pytest.mark.parametrize(
    ("param", "params"),
    [
        (LEAVES, {"ccp_alpha": 0.01}),
        (DEPTH, {"ccp_alpha": 0.01}),
        (SPLIT, {"max_leaf_nodes": 8}),
    ],
)
def test_settings_that_break_the_nesting_are_named(param, params):
    tree = DecisionTreeClassifier(**params)
    ((plan, _),) = plans(tree, {param: [2, 3]}, *table(tree)[:2], "close")
    assert plan.path is None
    assert next(iter(params)) in plan.why_separate


@pytest.mark.parametrize("param", VALUES)
def test_values_that_may_fail_stay_out_of_the_shared_fit(param):
    wild = [-1, np.nan, np.inf, 10**400, "2", [2]]
    wild += [] if param in (PRUNING, DECREASE) else [0, 2.5, 3.0, True, 10**30]
    wild += {LEAVES: [1, 2**31 - 1], SPLIT: [1, None]}.get(param, [])
    tree = DecisionTreeClassifier()
    (_, served), (left, _) = plans(tree, {param: [2, *wild, 3]}, *table(tree)[:2], "cuts")
    assert sorted(settings[param] for settings in served) == [2, 3]
    assert left.why_separate == f"one fit cannot serve {param}=-1"
