"""The times and the notes that a fit leaves."""

import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV
from skcv_theory.model_selection._engine import fitting, patience

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, flip_y=0.1, random_state=0)


@pytest.fixture
def a_tree_takes_a_second(monkeypatch):
    """The clock moves only when a forest or a booster has been fitted."""
    seconds = [0]
    for kind in (RandomForestClassifier, GradientBoostingClassifier):

        def timed(self, X, y, sample_weight=None, fit=kind.fit, **params):
            fit(self, X, y, sample_weight, **params)
            seconds[0] += len(self.estimators_)
            return self

        monkeypatch.setattr(kind, "fit", timed)
    for module in (fitting, patience):
        monkeypatch.setattr(module, "perf_counter", lambda: seconds[0])


@pytest.mark.usefixtures("a_tree_takes_a_second")
@pytest.mark.parametrize("share", ["exact", "close", "none"])
def test_a_forests_fit_time_is_what_it_would_take_alone(share):
    grid = {"max_depth": [2, 3], "n_estimators": [2, 20]}
    search = PathSearchCV(RandomForestClassifier(random_state=0), grid, cv=2, share=share)
    assert_allclose(search.fit(X, y).cv_results_["mean_fit_time"], [2, 20, 2, 20])


@pytest.mark.usefixtures("a_tree_takes_a_second")
def test_under_patience_the_winners_fit_time_is_that_of_its_rounds():
    booster = GradientBoostingClassifier(n_estimators=500, random_state=0)
    search = PathSearchCV(booster, {}, scoring="neg_log_loss", cv=2, patience=10).fit(X, y)
    assert search.leaderboard()["fit_time"][0] == pytest.approx(search.best_params_["n_estimators"])


@pytest.mark.parametrize("options", [{}, {"race": True}, {"max_time": 600}])
def test_the_note_names_every_parameter_that_forced_separate_fits(options):
    grid = {"criterion": ["gini", "entropy"], "min_samples_leaf": [1, 5], "max_features": [1, 2]}
    tree = DecisionTreeClassifier(random_state=0)
    note = PathSearchCV(tree, grid, cv=2, **options).fit(X, y).route_note_
    assert all(name in note for name in grid)


def test_the_note_leaves_out_what_only_the_stand_ins_of_a_race_changed():
    grid = {"max_depth": [1, 2], "max_features": [1, 2, 3]}
    grid |= {"learning_rate": [0.1], "n_estimators": [40]}
    search = PathSearchCV(GradientBoostingClassifier(), grid, cv=2, scoring="roc_auc", race=True)
    assert "stand-ins" in search.fit(X, y).summary()
    assert "differ in max_depth or max_features were" in search.route_note_


def test_a_selectors_note_names_them_too():
    grid = {"criterion": ["gini", "entropy"], "max_features": [1, 2]}
    tree = DecisionTreeClassifier(random_state=0)
    note = Selector(tree, "min_samples_leaf", [1, 5], param_grid=grid).fit(X, y).route_note_
    assert all(name in note for name in [*grid, "min_samples_leaf"])
