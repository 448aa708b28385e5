"""Resuming from `memory`."""

import errno
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy.stats import randint
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, RandomizedPathSearchCV
from skcv_theory.model_selection._engine.memory import ScoreMemory

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(150, n_features=5, flip_y=0.1, random_state=0)
TREE, LEAVES = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 5, 9, 20]}
FOREST = make_pipeline(StandardScaler(), RandomForestClassifier(3))
CUTS = {f"randomforestclassifier__{n}": [1, 2, 4] for n in ("max_depth", "max_features")}
BOOSTER = GradientBoostingClassifier(n_estimators=12, learning_rate=0.6, subsample=0.7)
SEARCHES = [
    PathSearchCV(FOREST, CUTS, cv=KFold(3, shuffle=True), holdout=0.2),
    PathSearchCV(FOREST, CUTS, race=True, scoring=["f1", "accuracy"], refit="f1"),
    PathSearchCV(BOOSTER, {"min_samples_leaf": range(1, 21)}, cv=2, scoring="roc_auc", race=True),
    RandomizedPathSearchCV(BOOSTER, {"max_features": randint(1, 5)}, n_iter=4, cv=2, patience=2),
    Selector(
        FOREST,
        "randomforestclassifier__max_depth",
        param_grid={"standardscaler__with_std": [True, False]},
        inner_cv=2,
    ),
    Selector(TREE, param_grid=LEAVES, cv=3, refit=True),
    Selector(TREE, "max_depth", share="exact", param_grid={"max_features": [1, 2]}),
]


def assert_same_outcome(first, second):
    assert first.cv_results_["params"] == second.cv_results_["params"]
    for name in [name for name in first.cv_results_ if "test" in name]:
        assert_array_equal(first.cv_results_[name], second.cv_results_[name])
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert first.bound_ == second.bound_


@pytest.mark.parametrize("search", SEARCHES)
def test_an_interrupted_search_resumes_with_the_results_of_an_unbroken_one(
    search, tmp_path, monkeypatch
):
    search, keep, kept = clone(search).set_params(memory=tmp_path), ScoreMemory.keep, []
    unbroken = clone(search).fit(X, y)
    for path in tmp_path.glob("*/*/*"):
        if path.parent.name != "seed":
            path.unlink()

    def keep_three(self, result):
        keep(self, result)
        kept.append(result)
        if len(kept) == 3:
            raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch:
        patch.setattr(ScoreMemory, "keep", keep_three)
        with pytest.raises(KeyboardInterrupt):
            search.fit(X, y)
    n_resumed = search.fit(X, y).n_fits_
    assert_same_outcome(search, unbroken)
    assert_same_outcome(search.fit(X, y), unbroken)
    assert search.n_fits_ == 1 < n_resumed <= unbroken.n_fits_ + 1
    assert "came from memory" in search.summary()


KILLED = """
import os, sys
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
from skcv_theory import PathSearchCV

fit, calls = DecisionTreeClassifier.fit, iter(range(7))
DecisionTreeClassifier.fit = lambda *a: os.kill(os.getpid(), 9) if next(calls) == 6 else fit(*a)
PathSearchCV(DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 5, 9, 20]}, cv=3,
             memory=sys.argv[1]).fit(*load_iris(return_X_y=True))
"""


@pytest.mark.slow
def test_another_process_resumes_a_search_that_was_killed(tmp_path):
    from sklearn.datasets import load_iris

    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode
    resumed, unbroken = (
        PathSearchCV(TREE, LEAVES, cv=3, memory=memory).fit(*load_iris(return_X_y=True))
        for memory in (str(tmp_path), None)
    )
    assert resumed.n_fits_ == unbroken.n_fits_ - 6
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (resumed, unbroken)))


KILLED_RACE = """
import os, pickle, sys
from sklearn.ensemble import GradientBoostingClassifier as Booster

with open(sys.argv[1], "rb") as file:
    search, X, y, n_fits = pickle.load(file)
fit, calls = Booster.fit, iter(range(n_fits, -1, -1))
Booster.fit = lambda *a, **k: fit(*a, **k) if next(calls) else os.kill(os.getpid(), 9)
search.fit(X, y)
"""


@pytest.mark.slow
@pytest.mark.parametrize("n_fits", [11, 21], ids=["among stand-ins", "after them"])
def test_a_race_that_was_killed_resumes(tmp_path, n_fits):
    grid = {"min_samples_leaf": range(1, 21)}
    search = PathSearchCV(BOOSTER, grid, scoring="neg_log_loss", race=True, random_state=0)
    unbroken = clone(search).fit(X, y)
    search.set_params(memory=tmp_path / "scores")
    (tmp_path / "job").write_bytes(pickle.dumps((search, X, y, n_fits)))
    assert subprocess.run([sys.executable, "-c", KILLED_RACE, tmp_path / "job"]).returncode == -9
    assert_same_outcome(search.fit(X, y), unbroken)
    assert search.n_fits_ == unbroken.n_fits_ - n_fits


def test_a_grid_that_grew_fits_only_what_is_missing(tmp_path):
    search = PathSearchCV(TREE, LEAVES, cv=2, refit=False, memory=joblib.Memory(tmp_path))
    assert search.fit(X, y).n_fits_ == 8
    grown = {"min_samples_leaf": [2, 20, 9, 5, 1]}
    assert search.set_params(param_grid=grown).fit(X, y).n_fits_ == 2
    plain = clone(search).set_params(memory=None).fit(X, y)
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (search, plain)))


def test_a_cut_matches_only_the_fit_that_it_came_from(tmp_path):
    forest = RandomForestClassifier(3, random_state=0)
    options = {"share": "close", "scoring": "neg_brier_score", "refit": False}
    PathSearchCV(forest, {"max_depth": [2, 3]}, memory=tmp_path, **options).fit(X, y)
    grown, plain = (
        PathSearchCV(forest, {"max_depth": [2, 3, 6]}, memory=memory, **options).fit(X, y)
        for memory in (tmp_path, None)
    )
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (grown, plain)))


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:-20] + b"x" + b[-19:]]
)
def test_a_damaged_entry_is_fitted_again(tmp_path, damage):
    search = PathSearchCV(TREE, LEAVES, cv=2, refit=False, random_state=0, memory=tmp_path)
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    for path in sorted(tmp_path.glob("*/*/*"))[:3]:
        path.write_bytes(damage(path.read_bytes()))
    assert search.fit(X, y).n_fits_ == 3
    assert_array_equal(search.cv_results_["mean_test_score"], scores)
    assert search.fit(X, y).n_fits_ == 0


def scorer_with(factor):
    return lambda model, X, y: factor * model.score(X, y)


@pytest.mark.parametrize(
    "change",
    [
        {"X": X + (np.arange(150) == 7)[:, None]},
        {"y": np.r_[1 - y[0], y[1:]]},
        {"sample_weight": 1.0 + y},
        {"cv": KFold(2, shuffle=True, random_state=1)},
        {"estimator__criterion": "entropy"},
        {"scoring": scorer_with(2)},
        {"scoring": lambda model, X, y: 1 + model.score(X, y)},
        {"return_train_score": True},
        {"version": "9.0"},
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring")
def test_nothing_else_matches_an_old_entry(tmp_path, monkeypatch, change):
    search = PathSearchCV(clone(TREE), LEAVES, cv=KFold(2), scoring=scorer_with(1), memory=tmp_path)
    search.fit(X, y)
    assert search.set_params(scoring=scorer_with(1)).fit(X.copy(), y.copy()).n_fits_ == 1
    change = dict(change)
    monkeypatch.setattr(sklearn, "__version__", change.pop("version", sklearn.__version__))
    data = {name: change.pop(name) for name in ("X", "y", "sample_weight") if name in change}
    assert search.set_params(**change).fit(**{"X": X, "y": y} | data).n_fits_ == 8 + 1


def test_a_default_range_of_separate_fits_goes_on_where_it_stopped(tmp_path):
    selector = Selector(BOOSTER, share="none", random_state=0)
    resumed = clone(selector).set_params(memory=tmp_path, max_time=1e-9)
    assert resumed.fit(X, y).fit(X, y).cv_results_["n_splits_scored"].sum() == 2
    assert "2 scores came from memory" in resumed.set_params(max_time=None).fit(X, y).summary()
    assert resumed.n_fits_ <= 10 + 1  # the winner may be one of the two
    assert_same_outcome(resumed, selector.fit(X, y))


def test_a_score_that_was_stored_twice_is_recalled_once(tmp_path):
    search = PathSearchCV(TREE, LEAVES, cv=2, memory=tmp_path, keep_predictions=True)
    search.fit(X, y).fit(X, y).set_params(keep_predictions=False).fit(X, y)
    assert "\n8 scores came from memory" in search.summary()


def test_kept_predictions_never_come_from_memory(tmp_path):
    search = PathSearchCV(TREE, LEAVES, cv=2, keep_predictions=True, memory=tmp_path)
    first = search.fit(X, y).estimate_interval(n_resamples=50)
    assert search.fit(X, y).estimate_interval(n_resamples=50) == first
    assert search.n_fits_ == 9


def keep_the_column_named_in(X, path):
    with open(path) as file:
        return X[:, [int(file.read())]]


@pytest.mark.parametrize("race", [False, True])
def test_scores_are_made_anew_once_a_file_that_a_step_reads_has_changed(tmp_path, race):
    path = tmp_path / "column"
    step = FunctionTransformer(keep_the_column_named_in, kw_args={"path": str(path)})
    grid = {"decisiontreeclassifier__min_samples_leaf": [1, 5, 9, 20]}
    search = PathSearchCV(make_pipeline(step, TREE), grid, scoring="neg_brier_score", race=race)
    search.set_params(memory=tmp_path / "scores")
    path.write_text("0")
    old_score = search.fit(X, y).best_score_
    path.write_text("3")
    plain = clone(search).set_params(memory=None).fit(X, y)
    assert_same_outcome(search.fit(X, y), plain)
    assert search.best_score_ != old_score
    assert search.n_fits_ == plain.n_fits_
    assert "all were made again" in search.summary()
    assert_same_outcome(search.fit(X, y), plain)
    assert search.n_fits_ == 1


CUT = 0.0


def accuracy_below_the_cut(model, X, y):
    rows = pd.DataFrame({"a": X[:, 0]}).query("a < @CUT").index
    return model.score(X[rows], y[rows])


def test_scores_are_made_anew_once_a_name_in_a_scorers_query_has_changed(tmp_path, monkeypatch):
    search = PathSearchCV(TREE, LEAVES, scoring=accuracy_below_the_cut, cv=2, memory=tmp_path)
    old_score = search.fit(X, y).best_score_
    monkeypatch.setitem(globals(), "CUT", 9.0)
    assert_same_outcome(search.fit(X, y), clone(search).set_params(memory=None).fit(X, y))
    assert search.best_score_ != old_score


def test_clearing_a_joblib_memory_removes_the_entries(tmp_path):
    memory = joblib.Memory(tmp_path, verbose=0)
    search = PathSearchCV(TREE, LEAVES, cv=2, refit=False, memory=memory)
    assert search.fit(X, y).fit(X, y).n_fits_ == 0
    memory.clear(warn=False)
    assert search.fit(X, y).n_fits_ == 8


def test_on_a_full_disk_the_search_finishes_and_warns_once(tmp_path, monkeypatch):
    def refuse(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.warns(UserWarning, match="No space left") as caught:
        search = PathSearchCV(TREE, LEAVES, memory=tmp_path).fit(X, y)
    assert [str(tmp_path) in str(warning.message) for warning in caught].count(True) == 1
    assert_same_outcome(search, PathSearchCV(TREE, LEAVES).fit(X, y))


def test_a_stand_ins_score_is_never_recalled_as_a_candidates(tmp_path):
    forest = RandomForestClassifier(60, max_depth=2, random_state=0)
    grid = {"max_features": [1, 2, 3], "min_samples_leaf": [1, 20]}
    raced = PathSearchCV(forest, grid, scoring="neg_log_loss", cv=2, race=True, memory=tmp_path)
    assert "stand-ins" in raced.fit(X, y).summary()
    small = clone(raced).set_params(race=False, share="close", estimator__n_estimators=20)
    assert small.fit(X, y).n_fits_ == 6 * 2 + 1
    whole = clone(raced).set_params(race=False, share="close")
    assert_same_outcome(whole.fit(X, y), clone(whole).set_params(memory=None).fit(X, y))
