"""Telling rows that a search has used from new ones."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import CertifiedThresholdClassifier, PathSearchCV, ScorecardClassifier, certify
from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory._leakage.seen_rows import Match, SeenRows
from skcv_theory.certificates.thresholds import certified_threshold

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
TRAINED, CHOSEN, NEW = np.random.default_rng(0).normal(size=(3, 300, 4))
MAY_HAVE_CHOSEN = Match(trained_it=False, may_have_chosen=True)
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
        assert seen.match(container(rows)) == MAY_HAVE_CHOSEN
    assert not any(seen.match(container(NEW)))
    assert stored(seen).match(container(TRAINED)).trained_it


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_rows_are_known_when_an_identifier_was_dropped_or_renumbered(frame):
    def table(rows, **more):
        return frame(more | dict(zip("abcd", rows.T, strict=True)))

    seen = SeenRows.of([table(TRAINED, id=np.arange(300))])
    for memory, (rows, is_used) in product([seen, stored(seen)], [(TRAINED, True), (NEW, False)]):
        for given in (table(rows), table(rows, id=np.arange(300) + 7), np.c_[range(300), rows]):
            assert memory.match(given).trained_it == is_used
    flags = table(TRAINED > 0, id=np.arange(300))
    assert SeenRows.of([flags]).match(flags[:30]).trained_it


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_on_a_table_of_frequencies_takes_new_rows(seed):
    rng = np.random.default_rng(seed)
    rows, new = rng.integers(3, size=(2, 2000, 4))
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    card = ScorecardClassifier(1).fit(distinct[:, 1:], distinct[:, 0] > 0, sample_weight=counts)
    assert certify(card, new[:, 1:], new[:, 0] > 0).n_rows == 2000


def test_training_rows_are_refused_however_often_they_are_repeated():
    search, rows = PathSearchCV(MODEL, {}).fit(TRAINED, y), np.arange(300).repeat(4)
    for groups, reason in (
        (None, "copies of other rows"),
        (rows, "overlaps"),
        (range(1200), "overlaps"),
    ):
        with pytest.raises(ValueError, match=reason):
            certify(search, TRAINED[rows], y[rows], groups=groups)


def test_a_small_part_of_a_large_table_is_known_from_a_sample():
    trained, chosen = np.random.default_rng(0).normal(size=(2, 200_000, 2))
    seen = SeenRows.of([trained], chosen)
    assert len(seen.trained_on) < 25_000
    assert seen.match(trained[5000:5100]).trained_it
    assert seen.match(chosen[5000:5100]) == MAY_HAVE_CHOSEN
    assert stored(seen).match(trained[5000:6000]).trained_it
    assert not stored(seen).match(chosen).trained_it


def test_a_table_of_categories_is_known_by_its_counts():
    trained, chosen, new = np.random.default_rng(0).integers(3, size=(3, 1000, 2))
    seen = SeenRows.of([trained], chosen)
    assert seen.match(trained[::-1]).trained_it
    assert seen.match(chosen[:100]) == seen.match(new) == MAY_HAVE_CHOSEN


def test_rows_that_cannot_be_compared_may_have_made_the_choice():
    assert SeenRows.of([TRAINED], CHOSEN).match(NEW[:, :3]) == MAY_HAVE_CHOSEN
    assert SeenRows().match(NEW) == MAY_HAVE_CHOSEN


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


def test_a_card_knows_any_part_of_its_rows_also_when_it_was_cut_from_a_path():
    table, labels = np.r_[TRAINED, NEW], np.tile(y, 2)
    card = ScorecardClassifier(effort=0.05, class_weight="balanced").fit(TRAINED, y)
    chosen = Selector(card, scoring="roc_auc", random_state=0).fit(TRAINED, y).best_estimator_
    for model in (card, chosen):
        for rows in (slice(300), slice(100), slice(600)):
            with pytest.raises(ValueError, match="this ScorecardClassifier was fitted on"):
                model.risk_table(table[rows], labels[rows])
        assert model.risk_table(NEW, y).n_rows.sum() == 300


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


def test_chance_twins_of_rows_that_a_pipeline_oversampled_can_be_declared_independent():
    rng = np.random.default_rng(0)
    table, labels = rng.integers(20, size=(3000, 4)), rng.random(3000) < 0.1
    model = make_sampling_pipeline(RandomOverSampler(random_state=0), PathSearchCV(MODEL, {}))
    model.fit(table[:2000], labels[:2000])
    with pytest.raises(ValueError, match=r"further copies.*range\(len\(X\)\)"):
        certify(model, table[2000:], labels[2000:])
    assert certify(model, table[2000:], labels[2000:], groups=range(1000)).n_rows == 1000


@pytest.mark.parametrize(
    "wrap",
    [
        lambda search: make_pipeline(TargetEncoder(target_type="binary"), search),
        lambda search: make_pipeline(PCA(2, svd_solver="randomized", iterated_power=0), search),
        lambda search: BaggingClassifier(search, 2, max_features=0.5, bootstrap=False),
    ],
    ids=["TargetEncoder", "PCA", "bagging"],
)
def test_behind_steps_that_hide_the_rows_the_training_table_is_known_by_its_labels(wrap):
    rng = np.random.default_rng(0)
    (table, new), (labels, others) = rng.integers(9, size=(2, 300, 20)), rng.random((2, 300)) < 0.3
    model = wrap(PathSearchCV(MODEL, {})).fit(table, labels)
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="overlaps"):
            certify(each, table, labels)
        with pytest.raises(ValueError, match="overlaps"):
            CertifiedThresholdClassifier(FrozenEstimator(each)).fit(table, labels)
        assert certify(each, new, others).n_rows == 300


@pytest.mark.parametrize("n_rows", [20, 200, 5000])
def test_labels_that_two_tables_may_share_give_nothing_away(n_rows):
    rows = np.arange(n_rows)
    for labels in (rows % 2, rows % 10, rows > n_rows / 3, rows * 10 // n_rows, rows % 400 == 7):
        assert not SeenRows.of([TRAINED], y=labels).match_labels(labels).trained_it
