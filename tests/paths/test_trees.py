import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    export_text,
)

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.depth import DepthPath
from skcv_theory.paths.leaf_count import LeafCountPath
from skcv_theory.paths.pruning import PruningPath
from skcv_theory.paths.subtrees import Subtrees
from skcv_theory.paths.trees import trees_of
from skcv_theory.protocols import NotNested
from tests.paths.separate_fits import (
    assert_responds_as,
    assert_same_attributes,
    separate,
    shared,
    table,
    weights,
)

VALUES = {LeafCountPath: [2, 7, 500], PruningPath: [0.0, 0.004, 0.0213, 9.0], DepthPath: [1, 3, 40]}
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


def assert_same_trees(model, again):
    assert_same_attributes(model, again, unless={"tree_", "estimators_", "estimator_"})
    assert_allclose(model.feature_importances_, again.feature_importances_)
    for ours, theirs in zip(trees_of(model), trees_of(again), strict=True):
        assert repr(ours) == repr(theirs)
        for name in NODE_FIELDS:
            assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name), name)


@pytest.mark.parametrize("family", [LeafCountPath, PruningPath])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_cut_models_are_separate_fits_node_for_node(family, estimator):
    X, y, new = table(estimator, levels=5)
    path = shared(family, seeded(estimator), VALUES[family], X, y, sample_weight=weights(len(y)))
    assert_responds_as(separate, path, new)
    for index in range(len(path.values)):
        assert_same_trees(pickle.loads(pickle.dumps(path.model(index))), separate(path, index))
    assert path.n_fits == 1


@pytest.mark.parametrize("family", [LeafCountPath, PruningPath])
@pytest.mark.parametrize("kind", [DecisionTreeRegressor(), RandomForestClassifier(3)], ids=repr)
@pytest.mark.parametrize("form", ["gaps", "sparse", "frame", "one target"])
def test_any_table(family, kind, form):
    X, y, new = table(kind, n_classes=3, levels=4)
    if form == "gaps":
        X[::7, 0], new[::3, 0], new[1::3, 1] = np.nan, np.nan, np.nan
    elif form == "sparse":
        X, new = sparse.coo_matrix(X), sparse.csc_matrix(new)
    elif form == "frame":
        X, new = (pd.DataFrame(part, columns=[*"abcde"]) for part in (X, new))
    else:
        y = np.repeat(y[:1], len(y))
    path = shared(family, seeded(kind), VALUES[family], X, y)
    assert_responds_as(separate, path, new)
    assert path.n_fits == 1


@pytest.mark.parametrize("seed", range(4))
def test_alphas_on_breakpoints_prune_as_fit_does(seed):
    kind = (DecisionTreeClassifier, DecisionTreeRegressor)[seed % 2]
    tree = kind(random_state=seed, max_leaf_nodes=25 if seed > 1 else None)
    X, y, _ = table(tree, n_rows=70, n_classes=3, levels=4, seed=seed)
    y = y if seed % 2 == 0 else y.round()
    points = tree.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0)
    path = shared(PruningPath, tree, sorted({*points, *np.nextafter(points, 0)}), X, y)
    for index in range(len(path.values)):
        assert_same_trees(path.model(index), separate(path, index))
    assert path.n_fits == 1


def test_round_alphas_are_breakpoints_in_a_forest_of_a_round_size():
    forest = RandomForestClassifier(8, random_state=0)
    X, y, new = table(forest, n_rows=200)
    path = shared(PruningPath, forest, [0.005, 0.01, 0.015], X, y)
    assert any(np.isclose(tree.keys, -0.005, rtol=1e-13).any() for tree in path.trees)
    assert_responds_as(separate, path, new)


def cut_by_walking(model, X, depth):
    """Each row's deepest node within `depth` levels, averaged over the trees."""
    values = []
    for tree in trees_of(model):
        ways = np.split((visits := tree.decision_path(X)).indices, visits.indptr[1:-1])
        values.append(tree.tree_.value[[way[: depth + 1][-1] for way in ways], 0])
    return np.mean(values, axis=0)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier(), ExtraTreesClassifier(3)], ids=repr)
def test_a_depth_keeps_the_top_levels_and_is_the_model_that_was_scored(kind):
    X, y, new = table(kind, n_classes=3)
    path = shared(DepthPath, seeded(kind), [1, 2, 4, 6], X, y)
    assert_responds_as(DepthPath.model, path, new)
    for index, depth in enumerate(path.values):
        model = path.model(index)
        assert {(tree.get_depth(), tree.max_depth) for tree in trees_of(model)} == {(depth, depth)}
        assert_allclose(model.predict_proba(new), cut_by_walking(path.largest, new, depth))
    assert path.n_fits == 1
    assert not path.is_exact


def test_without_ties_or_draws_a_depth_is_the_separate_fit():
    tree = DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    path = shared(DepthPath, tree, [1, 2, 3, 9], *table(tree, n_rows=300)[:2])
    for index in range(4):
        assert export_text(path.model(index)) == export_text(separate(path, index))


@pytest.mark.parametrize("family", VALUES)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier(), RandomForestClassifier(2)], ids=repr)
def test_default_ranges_run_from_a_stump_to_the_whole_trees(family, kind):
    X, y, _ = table(kind, n_rows=400)
    path = shared(family, seeded(kind), None, X, y)
    ends = [trees_of(path.model(index)) for index in (0, len(path.values) - 1)]
    least, most = sorted([tree.get_n_leaves() for tree in trees] for trees in ends)
    assert max(least) <= 2
    assert most == [tree.get_n_leaves() for tree in trees_of(path.largest)]
    assert list(path.values) == sorted(set(path.values))
    assert list(path.values) == list(family.default_range(path.estimator, path.param, path.rows))
    assert len(path.values) <= 50 or not path.is_forest


@pytest.mark.parametrize("family", VALUES)
def test_sizes_and_training_errors_are_those_of_the_models(family):
    tree = DecisionTreeClassifier(random_state=0)
    X, y, _ = table(tree, levels=3)
    path = shared(family, tree, VALUES[family], X, y)
    models = [path.model(index) for index in range(len(path.values))]
    assert path.fitted_sizes == [model.get_n_leaves() for model in models]
    assert_allclose(path.training_errors, [1 - model.score(X, y) for model in models])


def left_whole(self, limit, *, depth_first):
    return self.model


def unreadable(self, limit, *, depth_first):
    raise KeyError("nodes")


@pytest.mark.parametrize("cut", [left_whole, unreadable])
def test_a_cut_that_goes_wrong_is_fitted_again(cut, monkeypatch):
    forest = RandomForestRegressor(2, random_state=0)
    path = shared(LeafCountPath, forest, [3, 20], *table(forest)[:2])
    monkeypatch.setattr(Subtrees, "cut", cut)
    assert_same_trees(path.model(0), separate(path, 0))
    assert path.n_fits == 2


def test_threads_do_not_fail_the_check_and_cuts_leave_the_largest_alone():
    forest = RandomForestRegressor(6, n_jobs=2, random_state=0)
    path = shared(LeafCountPath, forest, [3, 20], *table(forest)[:2])
    assert path.model(0).n_jobs == 2
    assert path.n_fits == 1
    assert_same_trees(path.largest, separate(path, 1))


def test_out_of_bag_attributes_are_those_of_the_smaller_trees():
    forest = RandomForestRegressor(15, oob_score=True, random_state=0)
    path = shared(LeafCountPath, forest, [3, 20], *table(forest, n_rows=40)[:2])
    for index in (0, 1):
        assert_same_trees(path.model(index), separate(path, index))
    assert path.n_fits == 2


@pytest.mark.parametrize(
    ("family", "params"),
    [
        (LeafCountPath, {"ccp_alpha": 0.01}),
        (DepthPath, {"ccp_alpha": 0.01}),
        (DepthPath, {"max_leaf_nodes": 8}),
        (DepthPath, {"oob_score": True}),
    ],
)
def test_settings_that_break_the_nesting_are_named(family, params):
    with pytest.raises(NotNested, match=next(iter(params))):
        family.check(RandomForestClassifier(**params), family.param, Rows([[0]], [0]))


@pytest.mark.parametrize("family", VALUES)
def test_values_that_may_fail_stay_out_of_the_shared_fit(family):
    wild = [-1, np.nan, np.inf, 10**400]
    wild += [] if family is PruningPath else [0, 2.5, True, 10**30]
    wild += [1, 2**31 - 1] if family is LeafCountPath else []
    rows = Rows([[0]], [0])
    assert family.batches(DecisionTreeClassifier(), rows, [2, 3, *wild]) == [[2, 3]]
