import time

import joblib
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    ExchangeableBound,
    HoldoutComplexitySelector,
    PathSearchCV,
    RandomizedPathSearchCV,
)

X, y = make_classification(300, random_state=0)
TREE = DecisionTreeClassifier(max_features=3)  # unseeded, so that the seeds are tested too
SELECTORS = [
    HoldoutComplexitySelector(TREE, "max_depth", range(1, 12), random_state=0),
    HoldoutComplexitySelector(TREE, cv=4, refit=True, random_state=0),
    HoldoutComplexitySelector(TREE, inner_cv=3, random_state=0),
]
GRID = {"pca__n_components": [2, 3, 5], "decisiontreeclassifier__max_leaf_nodes": [2, 4, 8]}
GRID |= {"standardscaler__with_std": [True, False], "decisiontreeclassifier__max_features": [1, 2]}
PIPELINE = make_pipeline(StandardScaler(), PCA(), TREE)
SEARCHES = [
    HoldoutComplexitySelector(PIPELINE, param_grid=GRID, rule="one_se", random_state=0),
    PathSearchCV(PIPELINE, GRID, cv=2, holdout=0.2, random_state=0),
    PathSearchCV(  # with stand-ins, in a guided order
        GradientBoostingClassifier(n_estimators=16, max_depth=1, max_features=2),
        {"min_samples_leaf": range(1, 100, 5)},
        cv=2,
        scoring="neg_log_loss",
        race=True,
        random_state=0,
    ),
    RandomizedPathSearchCV(
        GradientBoostingClassifier(n_estimators=9, max_features=2),
        {"learning_rate": uniform(0.3, 1)},
        n_iter=4,
        cv=2,
        race=True,
        patience=2,
        max_time=600,
        holdout=0.2,
        random_state=0,
    ),
]
FORESTS = PathSearchCV(RandomForestClassifier(max_depth=2), {"n_estimators": [2, 12]}, cv=3)
ENOUGH_FOR_THREADS = make_classification(2400, random_state=0)
pytestmark = pytest.mark.filterwarnings("ignore:The winner")


def results(n_jobs):
    fitted = [selector.set_params(n_jobs=n_jobs).fit(X, y) for selector in SELECTORS + SEARCHES]
    scores = [
        (s.cv_results_["mean_test_score"].tobytes(), s.predict(X).tolist(), s.bound_, s.n_fits_)
        for s in fitted
    ]
    for share in ("auto", "none"):  # threads must reach no prediction, whose last bits they move
        options = {"share": share, "scoring": "neg_log_loss", "random_state": 0, "n_jobs": n_jobs}
        forests = clone(FORESTS).set_params(**options).fit(*ENOUGH_FOR_THREADS)
        trees = [tree.predict_proba(X).tobytes() for tree in forests.best_estimator_]
        scores.append((forests.cv_results_["std_test_score"].tobytes(), trees))
    return scores, ExchangeableBound(n_splits=59, n_jobs=n_jobs).report(TREE, X, y)


@pytest.fixture(scope="module")
def serial():
    return results(n_jobs=1)


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_workers_do_not_change_results(backend, serial):
    with joblib.parallel_config(backend=backend):
        assert results(n_jobs=2) == serial


@pytest.mark.slow
def test_dask_equals_serial(client, serial, tmp_path):
    remembering = clone(SEARCHES[-1]).set_params(memory=tmp_path, n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        on_dask = results(n_jobs=-1)
        scores = remembering.fit(X, y).cv_results_["mean_test_score"]
    assert_array_equal(
        remembering.set_params(n_jobs=1).fit(X, y).cv_results_["mean_test_score"], scores
    )
    assert remembering.n_fits_ == 1
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert on_dask == serial


@pytest.mark.slow
@pytest.mark.parametrize("job", ["selector", "search", "report"])
def test_dask_survives_a_worker_that_is_closed_mid_run(client, job):
    slow = make_pipeline(FunctionTransformer(lambda X, pause=0.01: time.sleep(pause) or X), TREE)
    name = "functiontransformer__kw_args"  # so that no two candidates share that step
    pauses = [{"pause": 0.01 + number / 1e6} for number in range(40)]

    def run(n_jobs):
        if job == "report":
            return ExchangeableBound(n_splits=59, n_jobs=n_jobs).report(slow, X, y).gaps
        search = HoldoutComplexitySelector(slow, name, pauses)
        if job == "search":
            search = PathSearchCV(
                slow, {name: pauses[:20], "decisiontreeclassifier__max_leaf_nodes": [2, 9]}, cv=2
            )
        return (
            search.set_params(random_state=0, n_jobs=n_jobs)
            .fit(X, y)
            .cv_results_["mean_test_score"]
        )

    class CloseDuringTheFirstTask(WorkerPlugin):
        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **details):
            if self.worker.name == 0 and finish == "executing":
                self.worker.loop.add_callback(self.worker.close, executor_wait=False)

    client.register_plugin(CloseDuringTheFirstTask())
    with joblib.parallel_config(backend="dask"):
        on_dask = run(n_jobs=-1)
    assert len(client.nthreads()) == 1
    assert_array_equal(on_dask, run(n_jobs=1))


def test_verbose_shows_a_bar(capsys):
    for selector, label in zip(SELECTORS, ("Candidates", "Folds", "Folds"), strict=True):
        clone(selector).set_params(verbose=1, n_jobs=1).fit(X, y)
        assert f"{label}: 100%" in capsys.readouterr().err
    ExchangeableBound(n_splits=59, verbose=1).report(TREE, X, y)
    assert "59/59" in capsys.readouterr().err
