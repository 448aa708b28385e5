"""Holdouts that the fit has seen, and rows that were copied before the split."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, certify

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
rng = np.random.default_rng(0)
X, y = rng.normal(size=(300, 4)), rng.integers(2, size=300)
V, v = rng.normal(size=(60, 4)), rng.integers(2, size=60)
OTHER = rng.normal(size=(60, 4)), rng.integers(2, size=60)
TREE = DecisionTreeClassifier(random_state=0)
CONTAINERS = [np.array, sparse.csc_matrix, sparse.csr_array, sparse.coo_matrix, sparse.lil_matrix]
CONTAINERS += [pd.DataFrame, pl.DataFrame, np.ndarray.tolist]


class Peeker(ClassifierMixin, BaseEstimator):
    def __init__(self, size=1):
        self.size = size

    def fit(self, X, y, eval_set=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.arange(np.shape(X)[0]) % 2


def assert_nothing_is_promised(selector, reason):
    assert selector.bound_ is None
    assert reason in selector.bound_note_
    for statement in (selector.certify, selector.estimate_interval):
        with pytest.raises(ValueError, match=reason):
            statement()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rows", [slice(None), slice(40, 90), [7, 250, 3, 99, 120]])
def test_no_bound_from_training_rows_in_any_container(container, rows):
    selector = Selector(TREE).fit(container(X), y, X_val=container(X[rows]), y_val=y[rows])
    assert_nothing_is_promised(selector, "overlaps")
    assert selector.fit(container(X), y, X_val=container(V), y_val=v).bound_ is not None


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_no_bound_from_a_holdout_that_overlaps_in_part_or_in_another_precision(container, dtype):
    mixed = container(np.r_[X[:10], V].astype(dtype))
    selector = Selector(TREE).fit(container(X), y, X_val=mixed, y_val=np.r_[y[:10], v])
    assert_nothing_is_promised(selector, "overlaps")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("order", ["dcba", "cab", "bcdae"])
def test_the_columns_of_a_holdout_go_by_name(frame, order):
    def table(values, names):
        return frame({name: values[:, "abcde".index(name) % 4].copy() for name in names})

    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b", "c"])), TREE)
    selector = Selector(model, "decisiontreeclassifier__max_depth", [2])
    selector.fit(table(X, "abcd"), y, X_val=table(X[::5], order), y_val=y[::5])
    assert_nothing_is_promised(selector, "overlaps")
    assert selector.fit(table(X, "abcd"), y, X_val=table(V, order), y_val=v).bound_ is not None


@pytest.mark.parametrize("seed", range(20))
def test_rows_that_two_honest_samples_share_by_chance_keep_the_bound(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(2 + seed, size=(400, 1 + seed % 3))
    labels = rng.integers(2, size=400)
    assert (
        Selector(TREE).fit(table[:300], labels[:300], X_val=table[300:], y_val=labels[300:]).bound_
    )


@pytest.mark.parametrize(
    "eval_set",
    [
        [(V, v)],
        [(V[:9].astype(np.float32), v[:9])],
        (V.copy(), v),
        [OTHER, (pd.DataFrame(V[:5]), v[:5])],
        [(sparse.csr_array(V), v)],
        [(V.tolist(), v.tolist())],
        {"valid": (2 * V, v)},
    ],
)
def test_no_bound_when_a_fit_parameter_holds_the_holdout(eval_set):
    selector = Selector(Peeker(), "size", [1, 2]).fit(X, y, X_val=V, y_val=v, eval_set=eval_set)
    assert_nothing_is_promised(selector, "eval_set holds rows of the holdout")
    assert "patience" in selector.bound_note_


@pytest.mark.parametrize(
    "search", [Selector(Peeker(), "size", [1]), PathSearchCV(Peeker(), {"size": [1]}, holdout=0.2)]
)
def test_an_eval_set_of_all_rows_holds_a_drawn_holdout_too(search):
    assert_nothing_is_promised(search.fit(X, y, eval_set=[(X, y)]), "holds rows")
    assert search.fit(X, y, eval_set=[OTHER]).bound_ is not None


def test_an_eval_set_behind_other_steps_cannot_be_cleared():
    selector = Selector(make_pipeline(StandardScaler(), Peeker()), "peeker__size", [1])
    selector.fit(X, y, peeker__eval_set=[(StandardScaler().fit_transform(X)[:200], y[:200])])
    assert_nothing_is_promised(selector, "cannot be told apart")


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_a_booster_that_stops_on_the_holdout_gets_no_bound(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = pytest.importorskip(library)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=20, early_stopping_rounds=3)
        params = {"eval_set": [(V, v)]}
    else:
        model, params = module.CatBoostClassifier(iterations=5), {"eval_set": module.Pool(V, v)}
    selector = Selector(model, "max_depth", [2])
    selector.fit(X, y, X_val=V, y_val=v, verbose=False, **params)
    assert_nothing_is_promised(selector, "eval_set")


RARE = (np.arange(300) % 10 == 0).astype(int)


@pytest.mark.parametrize(
    "search",
    [Selector(TREE), PathSearchCV(TREE, {"max_depth": [None]}, cv=2, holdout=0.2)],
)
@pytest.mark.parametrize("is_numbered", [False, True])
def test_no_bound_on_copied_rows_unless_groups_declare_them_independent(search, is_numbered):
    table = np.c_[np.tile(X, (3, 1)), is_numbered * np.arange(900)]
    assert_nothing_is_promised(search.fit(table, np.tile(y, 3)), "600 of the 900 rows are copies")
    assert "groups=" in search.summary()
    assert search.fit(table, np.tile(y, 3), groups=range(900)).bound_ is not None


def test_no_bound_on_a_supplied_holdout_of_copies():
    selector = Selector(TREE).fit(X, y, X_val=V.repeat(5, axis=0), y_val=v.repeat(5))
    assert_nothing_is_promised(selector, "240 of the 300 rows are copies")


@pytest.mark.parametrize("search", [Selector(TREE), PathSearchCV(TREE, {"max_depth": [3]}, cv=2)])
def test_certify_refuses_the_rows_that_a_search_was_fitted_on(search):
    search.fit(X, y)
    for rows in (slice(None), slice(100, 130)):
        with pytest.raises(ValueError, match="overlaps"):
            certify(search, X[rows], y[rows])
    assert certify(search, V, v).n_candidates == 1


@pytest.mark.parametrize("search", [Selector(TREE), PathSearchCV(TREE, {"max_depth": [3]}, cv=2)])
def test_certify_refuses_the_test_side_of_a_table_that_was_resampled_before_its_split(search):
    trained, tested = np.random.default_rng(0).integers(300, size=(2, 1000))
    search.fit(X[trained], y[trained])
    with pytest.raises(ValueError, match="further copies"):
        certify(search, X[tested], y[tested])
    assert certify(search, V, v).lower < 0.5


def test_the_safe_ways_to_repeat_rows_keep_their_certificates():
    pipeline = make_sampling_pipeline(RandomOverSampler(), TREE)
    assert Selector(pipeline, random_state=0).fit(X, RARE).bound_ is not None
    twice = Selector(TREE).fit(np.tile(X, (2, 1)), np.tile(y, 2), groups=np.tile(range(300), 2))
    assert twice.certify().n_units == 90


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("data", [load_iris(return_X_y=True), (X, np.arange(300) > 200), (X, y)])
def test_nothing_advises_shuffling_rows_that_may_be_in_time_order(data, recwarn):
    selector = Selector(TREE, gamma=0.4, shuffle=False).fit(*data)
    with pytest.raises(ValueError, match="estimate_interval") as refusal:
        selector.certify()
    for text in (selector.summary(), refusal.value, *(warning.message for warning in recwarn)):
        assert "shuffle=True" not in str(text)
