"""Seeded simulations of the selectors' bounds. Each also shows its correction to be needed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import (
    ExchangeableBound,
    HoldoutComplexitySelector,
    IntervalClassifier,
    PenalizedComplexitySelector,
    holdout_bound,
)
from skcv_theory.datasets import make_intervals
from skcv_theory.protocols import ComplexityPath

DELTA = 0.05
pytestmark = pytest.mark.filterwarnings("ignore:The winner")


class Guesser(ClassifierMixin, BaseEstimator):
    """Predicts column `size - 1`, so its candidates are as independent as the columns."""

    complexity_param = "size"

    def __init__(self, size=1):
        self.size = size

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def fit_path(self, X, y, values=None):
        return GuesserPath(values or range(1, X.shape[1] + 1))

    def predict(self, X):
        return X[:, self.size - 1]


class GuesserPath(ComplexityPath):
    def __init__(self, values):
        self.values = values

    def model(self, index):
        return Guesser(self.values[index]).fit(None, None)


def coin_flips(rng, n_rows, n_columns):
    return rng.integers(2, size=(n_rows, n_columns)), rng.integers(2, size=n_rows)


def miss_rates(selector, make_data, n_trials, correct=lambda bound: bound):
    """How often `upper`, `future(200)` and `per_class` are false, when every error rate is 1/2."""
    rng, misses = np.random.default_rng(0), []
    for seed in range(n_trials):
        bound = correct(selector.set_params(random_state=seed).fit(*make_data(rng)).bound_)
        future = rng.binomial(200, 0.5) / 200
        misses.append(
            [bound.upper < 0.5, bound.future(200) < future, min(bound.per_class.values()) < 0.5]
        )
    return np.mean(misses, axis=0)


def uncorrected(bound):
    return replace(bound, log_share=0.0)


@pytest.mark.slow
@pytest.mark.parametrize("inner_cv", [None, 2])
def test_the_best_of_100_independent_candidates(inner_cv):
    selector = HoldoutComplexitySelector(Guesser(), gamma=0.5, inner_cv=inner_cv)
    simulation = selector, lambda rng: coin_flips(rng, 200, 100), 300
    assert (miss_rates(*simulation) <= DELTA).all()
    assert (miss_rates(*simulation, uncorrected) > 2 * DELTA).all()


@pytest.mark.slow
def test_the_whole_interval_path_on_coin_flips():
    selector = HoldoutComplexitySelector(IntervalClassifier(), gamma=0.2)
    simulation = selector, lambda rng: (rng.random((1000, 1)), rng.integers(2, size=1000)), 300
    assert (miss_rates(*simulation)[:2] <= DELTA).all()
    assert (miss_rates(*simulation, uncorrected)[:2] > DELTA).all()


def test_the_lowest_training_bound_on_coin_flips():
    rng, selector = np.random.default_rng(0), PenalizedComplexitySelector(IntervalClassifier())
    bounds = [
        selector.fit(rng.random((60, 30)), rng.integers(2, size=60)).bound_ for _ in range(40)
    ]
    assert np.mean([bound.upper < 0.5 for bound in bounds]) <= DELTA
    as_if_unseen = [replace(bound, model_class=None, log_share=0.0) for bound in bounds]
    assert np.mean([bound.upper < 0.5 for bound in as_if_unseen]) > 2 * DELTA


X, y = make_intervals(200, 3, noise=0.1, random_state=0)


@pytest.mark.parametrize(
    ("options", "params", "reason"),
    [
        ({"refit": True}, {}, "refit"),
        ({"cv": StratifiedShuffleSplit(1)}, {}, "stratified"),
        ({"cv": ShuffleSplit(1)}, {}, "cv"),
        ({"cv": 3, "refit": True}, {}, "cv"),
        ({}, {"groups": np.arange(200) // 5}, "group"),
        ({}, {"X_val": X[:50], "y_val": y[:50]}, "overlaps"),
    ],
)
def test_there_is_no_bound_where_no_statement_holds(options, params, reason):
    selector = HoldoutComplexitySelector(IntervalClassifier()).fit(X, y)
    assert (selector.bound_.method, selector.bound_note_) == ("holdout", None)
    selector.set_params(**options).fit(X, y, **params)
    assert selector.bound_ is None
    assert reason in selector.bound_note_
    assert "holdout_bound" in selector.bound_note_


@pytest.mark.parametrize("library", [pd, pl])
def test_a_slice_of_the_training_frame_is_no_holdout(library):
    frame, selector = (
        library.DataFrame({"x": X[:, 0]}),
        HoldoutComplexitySelector(IntervalClassifier()),
    )
    assert selector.fit(frame, y, X_val=frame[:50], y_val=y[:50]).bound_ is None
    assert selector.fit(frame[50:], y[50:], X_val=frame[:50], y_val=y[:50]).bound_ is not None


@pytest.mark.parametrize(
    "bound_of",
    [
        lambda p, X: (
            HoldoutComplexitySelector(p, "standardscaler__with_std", [True, False], random_state=0)
            .fit(X, y)
            .bound_
        ),
        lambda p, X: (
            HoldoutComplexitySelector(p, scoring=lambda m, X, y: m.score(X, y), random_state=0)
            .fit(X, y)
            .bound_
        ),
        lambda p, X: PenalizedComplexitySelector(p).fit(X, y).bound_,
        lambda p, X: ExchangeableBound(n_splits=59).report(p, X, y),
        lambda p, X: holdout_bound(p.fit(X.copy(), y), X, y),
    ],
)
def test_steps_that_work_in_place_change_nothing(bound_of):
    given = X + 50
    safe, in_place = (
        bound_of(make_pipeline(StandardScaler(copy=copy), IntervalClassifier()), given)
        for copy in (True, False)
    )
    assert in_place == safe
    assert (given == X + 50).all()


def test_the_split_ignores_the_labels():
    selector = HoldoutComplexitySelector(IntervalClassifier(), random_state=0)
    held = selector.fit(X, y).holdout_indices_
    assert (selector.fit(X, np.sort(y)).holdout_indices_ == held).all()


def test_gamma_cannot_be_a_list_to_pick_the_best_bound_from():
    with pytest.raises(ValueError, match="gamma must be a number"):
        HoldoutComplexitySelector(IntervalClassifier(), gamma=[0.1, 0.2]).fit(X, y)
