"""Telling rows that a search has used from new ones."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import CertifiedThresholdClassifier, PathSearchCV, certify
from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory.certificates.thresholds import certified_threshold

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
TRAINED, CHOSEN, NEW = np.random.default_rng(0).normal(size=(3, 300, 4))
MODEL, y = LogisticRegression(), np.arange(300) % 2


def named(frame, table, order="abcd"):
    return frame({name: table[:, "abcde".index(name) % 4] for name in order})


def stored(seen):
    return SeenRows.from_plain(seen.to_plain())


def selector():
    return Selector(MODEL, "C", [0.1, 1, 10]).fit(TRAINED, y, X_val=CHOSEN, y_val=y)


@pytest.mark.parametrize(
    "container",
    [
        np.float32,
        np.ndarray.tolist,
        sparse.csc_array,
        lambda table: named(pd.DataFrame, table, "dcba"),
        lambda table: named(pl.DataFrame, table, "ebacd"),
    ],
)
def test_rows_are_known_in_another_container_or_order(container):
    seen = SeenRows.of([named(pd.DataFrame, TRAINED)], named(pd.DataFrame, CHOSEN, "badc"))
    for rows in (TRAINED, TRAINED[::-50], np.r_[NEW, TRAINED[:30]], np.r_[TRAINED, CHOSEN]):
        assert seen.match(container(rows)).trained_it
    for rows in (CHOSEN, CHOSEN[:1], np.r_[NEW, CHOSEN[:30]]):
        assert seen.match(container(rows)) == (False, False, True)
    assert not any(seen.match(container(NEW)))
    assert stored(seen).match(container(TRAINED)).trained_it


def test_a_small_part_of_a_large_table_is_known_from_a_sample():
    trained, chosen = np.random.default_rng(0).normal(size=(2, 200_000, 2))
    seen = SeenRows.of([trained], chosen)
    assert len(seen.trained_on) < 25_000
    assert seen.match(trained[5000:5100]).trained_it
    assert seen.match(chosen[5000:5100]) == (False, False, True)
    assert stored(seen).match(trained[5000:6000]).trained_it
    assert not stored(seen).match(chosen).trained_it


def test_a_table_of_categories_is_known_by_its_counts():
    trained, chosen, new = np.random.default_rng(0).integers(3, size=(3, 1000, 2))
    seen = SeenRows.of([trained], chosen)
    assert seen.match(trained[::-1]).trained_it
    assert seen.match(chosen[:100]) == seen.match(new) == (False, False, True)


def test_rows_that_cannot_be_compared_may_have_made_the_choice():
    assert SeenRows.of([TRAINED], CHOSEN).match(NEW[:, :3]) == (False, False, True)
    assert SeenRows().match(NEW) == (False, False, True)


@pytest.mark.parametrize("seed", range(20))
def test_a_pickle_knows_a_table_of_used_rows_from_one_of_new_rows(seed):
    rng = np.random.default_rng(seed)
    trained, new = rng.normal(size=(2, 1000, 8))
    seen = stored(stored(SeenRows.of([trained])))
    assert seen.match(trained[:50]).trained_it
    assert seen.match(np.r_[trained[:100], new[:100]]).trained_it
    assert not seen.match(new).trained_it
    assert not stored(SeenRows.of([trained > 0])).match(new > 0).trained_it


def test_a_pickle_shows_no_row_and_does_not_prove_that_one_was_used():
    search = PathSearchCV(MODEL, {"C": [1]}).fit(TRAINED, y)
    data, whole = pickle.dumps(search), search._seen_rows
    assert not any(value.tobytes() in data for value in [*whole.trained_on, *TRAINED.ravel()])
    seen = pickle.loads(data)._seen_rows
    assert not any(seen.match(TRAINED[[row]]).trained_it for row in range(300))
    of_strangers = stored(SeenRows.of([NEW])).trained_on
    assert 0.15 < np.isin(of_strangers, seen.trained_on).mean() < 0.3


def test_a_search_pays_for_its_choice_on_the_rows_that_made_it_and_on_any_after_a_pickle():
    fitted = selector()
    loaded = pickle.loads(pickle.dumps(fitted))
    for model in (fitted, FrozenEstimator(fitted), loaded):
        assert certify(model, CHOSEN, y).lower == fitted.certify().lower
    assert [certify(model, NEW, y).n_candidates for model in (fitted, loaded)] == [1, 3]


def test_a_search_behind_steps_always_pays_and_the_rows_stay_as_they_were():
    steps = StandardScaler(copy=False), Selector(MODEL, "C", [0.1, 1, 10])
    model, given = make_pipeline(*steps).fit(TRAINED.copy(), y), NEW.copy()
    assert certify(model, given, y).n_candidates == 3
    assert (given == NEW).all()


def test_a_fit_around_a_frozen_search_pays_for_both_choices():
    frozen = FrozenEstimator(selector())
    second = Selector(FixedThresholdClassifier(frozen), "threshold", [0.3, 0.6], random_state=0)
    assert [second.fit(rows, y).bound_.n_candidates for rows in (CHOSEN, NEW)] == [6, 2]
    model = CertifiedThresholdClassifier(frozen)
    assert [model.fit(rows, y).certificate_.n_candidates for rows in (NEW, CHOSEN)] == [1, 3]
    scores = frozen.predict_proba(CHOSEN)[:, 1]
    assert model.threshold_ == certified_threshold(scores, y, "recall", 0.9, 0.05 / 3)


def test_the_rows_that_set_a_threshold_are_spent():
    model = CertifiedThresholdClassifier(MODEL).fit(TRAINED, y, X_val=CHOSEN, y_val=y)
    for rows in (TRAINED, CHOSEN):
        with pytest.raises(ValueError, match="overlaps"):
            certify(model, rows, y)
    assert certify(model, NEW, y).n_candidates == 1


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_test_side_of_a_table_that_was_resampled_before_its_split_is_refused(is_stored):
    trained, tested = np.random.default_rng(0).integers(300, size=(2, 1000))
    search = PathSearchCV(DecisionTreeClassifier(), {}, cv=2).fit(TRAINED[trained], y[trained])
    search, tested = pickle.loads(pickle.dumps(search)) if is_stored else search, np.unique(tested)
    with pytest.raises(ValueError, match="overlaps"):
        certify(search, TRAINED[tested], y[tested])
    assert certify(search, NEW, y).lower < 0.5
