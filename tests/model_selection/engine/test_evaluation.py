"""Which models stay in memory, and what a fit that fails leaves behind."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    RandomForestClassifier,
)
from sklearn.exceptions import FitFailedWarning
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import IntervalClassifier, PathSearchCV, PenalizedComplexitySelector

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, random_state=0)
TREE, FOREST = DecisionTreeClassifier(random_state=0), RandomForestClassifier(8, random_state=0)


class Scripted(ClassifierMixin, BaseEstimator):
    """Scores `quality`, and counts how many of its kind are alive whenever one is fitted."""

    alive, most_alive = weakref.WeakSet(), 0

    def __init__(self, quality=0, error=None):
        self.quality, self.error = quality, error

    def fit(self, X, y):
        self.classes_, self.table_ = np.array([0, 1]), X
        gc.collect(0)
        Scripted.alive.add(self)
        Scripted.most_alive = max(Scripted.most_alive, len(Scripted.alive))
        if self.error is not None and self.quality > 1:
            raise SystemError("returned a result with an exception set") from self.error()
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)

    def score(self, X, y):
        return self.quality


@pytest.fixture
def census():
    Scripted.alive, Scripted.most_alive = weakref.WeakSet(), 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
@pytest.mark.parametrize("error", [None, ValueError])
@pytest.mark.parametrize("qualities", [range(20), range(20, 0, -1), [1] * 20])
def test_only_the_models_that_can_still_win_stay_alive(census, qualities, error):
    selector = Selector(Scripted(error=error), "quality", qualities).fit(X, y)
    assert selector.best_score_ == (1 if error else max(qualities))
    assert selector.n_fits_ == len(set(qualities))
    PathSearchCV(Scripted(error=error), {"quality": qualities}, cv=2).fit(X, y)
    assert Scripted.most_alive <= 4


def test_one_standard_error_makes_a_simpler_winner_again():
    selector = Selector(
        TREE, "max_depth", [9, 1, 5, 2, 3], rule="one_se", gamma=0.3, random_state=3
    )
    held = selector.fit(X, y).holdout_indices_
    assert selector.n_fits_ == 6
    assert selector.cv_results_["rank_test_score"][selector.best_index_] > 1
    assert selector.score(X[held], y[held]) == selector.best_score_


def test_a_fit_that_fails_leaves_the_old_one_whole():
    search = PathSearchCV(TREE, {"max_depth": [1, 2]}, holdout=0.3, random_state=0).fit(X, y)
    before = search.summary(), search.predict(X).tolist()
    with pytest.raises(IndexError):
        search.set_params(refit=lambda results: 7).fit(X[::2], y[::2])
    assert (search.summary(), search.predict(X).tolist()) == before


@pytest.mark.parametrize(
    "search",
    [
        Selector(Scripted(error=KeyboardInterrupt), "quality", [1, 2]),
        PathSearchCV(Scripted(error=KeyboardInterrupt), {"quality": [1, 2]}),
    ],
)
def test_an_interrupt_behind_another_error_ends_the_search(search):
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)


def test_the_largest_candidate_of_a_shared_fit_fails_alone():
    class Fragile(IntervalClassifier):
        def fit(self, X, y):
            if self.max_segments > 30:
                raise MemoryError("too many segments")
            return super().fit(X, y)

        def fit_path(self, X, y, values=None):
            clone(self).set_params(max_segments=values[-1]).fit(X, y)
            return IntervalClassifier().fit_path(X, y, values)

    with pytest.warns(FitFailedWarning, match="1 of 31 .*too many segments"):
        selector = Selector(Fragile(), None, range(1, 32), random_state=0).fit(X, y)
    whole = Selector(IntervalClassifier(), None, range(1, 31), random_state=0).fit(X, y)
    assert_array_equal(*(s.cv_results_["mean_test_score"][:30] for s in (selector, whole)))
    assert selector.n_fits_ < 8


@pytest.mark.parametrize("kind", [Selector, PenalizedComplexitySelector])
def test_a_huge_size_fails_alone(kind):
    with pytest.warns(FitFailedWarning, match="1 of 2"):
        selector = kind(TREE, "max_leaf_nodes", [2, 10**30]).fit(X, y)
    assert selector.cv_results_["rank_test_score"].tolist() == [1, 2]
