"""A holdout is recognised among the training rows or in a fit parameter, in any form."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory._leakage.fingerprints import fingerprints
from skcv_theory._leakage.overlap import overlap_beyond_chance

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


def test_independent_samples_overlap_no_more_often_than_the_level():
    rng, n_alarms = np.random.default_rng(0), 0
    for _ in range(400):
        chances = rng.dirichlet(np.full(rng.choice([1, 2, 3, 20, 300, 5000]), rng.choice([0.2, 5])))
        sizes = rng.choice([10, 100, 100, 600], size=2)
        first, second = (fingerprints(rng.choice(len(chances), n, p=chances)) for n in sizes)
        n_alarms += overlap_beyond_chance(first, second, 0.02)
    assert n_alarms <= 8
