import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skcv_theory import HoldoutComplexitySelector
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families.neighbors import NeighborsPath
from skcv_theory.protocols import NotNested
from tests.comparison import assert_matches_grid_search
from tests.paths.separate_fits import assert_responds_as, assert_same, separate, shared, table

SIZES = [1, 2, 3, 4, 9]


@pytest.mark.filterwarnings("ignore:The winner")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_near_ties_on_columns_of_zero_and_a_tenth(seed, weights):
    rng = np.random.default_rng(seed)
    X, y = 0.1 * rng.integers(2, size=(400, 20)), rng.integers(2, size=400)
    model = KNeighborsClassifier(weights=weights)
    selector = HoldoutComplexitySelector(model, None, range(1, 12), gamma=0.25, random_state=seed)
    assert_matches_grid_search(selector, X, y)
    held = selector.holdout_indices_
    assert selector.bound_.n_errors == np.sum(selector.predict(X[held]) != y[held])


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({"algorithm": "kd_tree", "leaf_size": 2}, lambda X: 0.1 * X),
        ({"algorithm": "ball_tree", "leaf_size": 2}, lambda X: 0.1 * X + 0.7),
        ({"algorithm": "brute"}, lambda X: 0.1 * X + 1e4),
        ({"algorithm": "brute"}, lambda X: (0.1 * X).astype(np.float32)),
        ({"algorithm": "brute", "p": 1}, lambda X: pd.DataFrame(0.1 * X)),
        ({"metric": "cosine"}, lambda X: (0.1 * X + 0.1).astype(np.float32)),
        ({"metric": "correlation"}, lambda X: 0.1 * np.c_[X, np.full(len(X), 7)]),
        ({"metric": "hamming"}, np.array),
        ({"metric": "nan_euclidean"}, lambda X: np.c_[X, np.where(X[:, 0], np.nan, 1)]),
        ({}, lambda X: sparse.coo_matrix(0.1 * X)),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_ties_under_any_search(options, form, kind, weights):
    model = kind(weights=weights, **options)
    X, y, new = table(model, n_rows=90, n_classes=3, levels=3)
    path = shared(NeighborsPath, model, SIZES[::2], form(X), y)
    assert_responds_as(separate, path, form(new), rtol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_ties_of_every_size(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2 + seed % 6, size=(40 + 40 * seed, 2)) * 1.0
    y = np.where(rng.random(len(X)) < 0.2, rng.integers(3, size=len(X)), X.sum(axis=1) % 2)
    X += (seed % 3 == 0) * rng.integers(2, size=X.shape) / 4
    weights, algorithm = ("uniform", "distance")[seed % 2], ("kd_tree", "brute")[seed // 6]
    model = KNeighborsClassifier(weights=weights, algorithm=algorithm)
    path = shared(NeighborsPath, model, list(range(1, 3 + seed, 2)), X[::2], y[::2])
    assert_responds_as(separate, path, X[1::2], rtol=1e-12)


def with_repeats(n_rows, n_new):
    """Distinct rows, but for a few that recur with any label."""
    X, y, new = table(KNeighborsClassifier(), n_rows=n_rows, n_columns=16)
    X[:24] = X[np.arange(24) % 3] + 3
    new[:6] = X[:6] + 0.1 * new[:6]
    return X, y == "a", new[:n_new]


@pytest.mark.parametrize("n_new", [150, 170, 400])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_few_ties_in_batches_that_threads_share_in_other_ways(n_new, metric):
    X, y, new = with_repeats(400, n_new)
    with config_context(pairwise_dist_chunk_size=20):
        path = shared(NeighborsPath, KNeighborsClassifier(metric=metric), SIZES, X, y)
        assert_responds_as(separate, path, new)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_a_few_ties_do_not_cost_a_query_of_all_rows(algorithm, monkeypatch):
    X, y, new = with_repeats(400, 300)
    path = shared(NeighborsPath, KNeighborsClassifier(algorithm=algorithm, p=1), SIZES, X, y)
    responses, asked, ask = path.on(new), [], KNeighborsClassifier.predict_proba
    monkeypatch.setattr(
        KNeighborsClassifier, "predict_proba", lambda m, X: asked.append(len(X)) or ask(m, X)
    )
    for index in range(len(SIZES)):
        responses.get(index, "predict_proba")
    assert 0 < max(asked) < 40


def test_every_training_row_as_a_neighbour_from_precomputed_distances():
    X, y, new = table(KNeighborsClassifier(), n_rows=12, levels=2)
    model = KNeighborsClassifier(metric="precomputed")
    path = shared(NeighborsPath, model, [1, 6, 11, 12], pairwise_distances(X), y)
    assert_responds_as(separate, path, pairwise_distances(new, X))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("kind", [object, np.float32, int, bool])
def test_a_regressor_takes_numbers_of_any_type(kind, weights):
    model = KNeighborsRegressor(weights=weights)
    X, y, new = table(model)
    path = shared(NeighborsPath, model, SIZES, X, y.clip(0).round(1).astype(kind))
    for index in range(len(SIZES)):  # plain means are equal to the last digit, so ties stay
        ours = path.on(new).get(index)
        assert ours.dtype.kind == "f"
        expected = separate(path, index).predict(new).astype(float)
        assert_same(ours, expected, rtol=1e-14 if weights == "distance" else 0)


def test_the_selector_takes_numbers_in_an_object_array():
    X, y, _ = table(KNeighborsRegressor(), levels=4)
    selector = HoldoutComplexitySelector(KNeighborsRegressor(), None, SIZES, random_state=0)
    assert_matches_grid_search(selector, X, y.astype(object))


def test_auto_changes_its_search_at_half_the_rows():
    X, y, new = table(KNeighborsClassifier(), n_rows=40, levels=2)
    values, model = [0, 1, 19, 20, 40, 41, 10**30], KNeighborsClassifier()
    batches = NeighborsPath.values_by_fit(model, Rows(X, y), values)
    assert batches == [[1, 19], [20, 40]]
    for batch in batches:
        assert_responds_as(separate, shared(NeighborsPath, model, batch, X, y), new)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"weights": np.exp}, "callable"),
        ({"metric": "precomputed"}, "sparse graph"),
        ({"metric_params": {"p": 3}}, "twice"),
    ],
)
def test_settings_that_break_the_nesting_are_named(options, reason):
    with pytest.raises(NotNested, match=reason):
        NeighborsPath.check(KNeighborsClassifier(**options), "", Rows(sparse.eye(3), [0, 1, 1]))
