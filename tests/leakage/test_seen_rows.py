"""Telling rows that a search has used from new ones."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory._leakage.fingerprints import fingerprints
from skcv_theory._leakage.seen_rows import overlap_beyond_chance, remember_rows, share_of_choice

SHARE, WHOLE = (7, -math.log(7)), (1, 0.0)
TRAINED, CHOSEN, NEW = np.random.default_rng(0).normal(size=(3, 300, 4))


class Search(BaseEstimator):
    def fit(self, X, y=None, chosen_on=None):
        self._seen_rows, self._choice_share, self.is_fitted_ = (
            remember_rows(X, chosen_on),
            SHARE,
            True,
        )
        return self


def named(frame, table, order="abcd"):
    return frame({name: table[:, "abcde".index(name) % 4] for name in order})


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
    search = Search().fit(named(pd.DataFrame, TRAINED), None, named(pd.DataFrame, CHOSEN, "badc"))
    for rows in (TRAINED, TRAINED[::-50], np.r_[NEW, TRAINED[:30]], np.r_[TRAINED, CHOSEN]):
        with pytest.raises(ValueError, match="overlaps the rows that this Search was fitted on"):
            share_of_choice(search, container(rows))
    for rows in (CHOSEN, CHOSEN[:1], np.r_[NEW, CHOSEN[:30]]):
        assert share_of_choice(search, container(rows)) == SHARE
    assert share_of_choice(search, container(NEW)) == WHOLE


def test_a_small_part_of_a_large_table_is_known_from_a_sample():
    trained, chosen = np.random.default_rng(0).normal(size=(2, 200_000, 2))
    search = Search().fit(trained, None, chosen)
    assert len(search._seen_rows["trained_on"]) < 25_000
    with pytest.raises(ValueError, match="overlaps"):
        share_of_choice(search, trained[5000:5100])
    assert share_of_choice(search, chosen[5000:5100]) == SHARE


def test_a_table_of_categories_is_known_by_its_counts():
    trained, chosen, new = np.random.default_rng(0).integers(3, size=(3, 1000, 2))
    search = Search().fit(trained, None, chosen)
    with pytest.raises(ValueError, match="overlaps"):
        share_of_choice(search, trained[::-1])
    assert share_of_choice(search, chosen[:100]) == share_of_choice(search, new) == SHARE


def test_the_share_applies_where_rows_cannot_be_compared():
    search = Search().fit(TRAINED, None, CHOSEN)
    assert share_of_choice(search, NEW[:, :3]) == SHARE
    search._seen_rows = None
    assert share_of_choice(search, NEW) == SHARE
    assert share_of_choice(StandardScaler(), NEW) == WHOLE


def test_a_search_is_found_within_wrappers():
    frozen = FrozenEstimator(Search().fit(TRAINED, None, CHOSEN))
    assert [share_of_choice(frozen, rows) for rows in (CHOSEN, NEW)] == [SHARE, WHOLE]
    pipeline = FrozenEstimator(make_pipeline(StandardScaler(copy=False), Search()).fit(1 * TRAINED))
    given = NEW.copy()
    assert share_of_choice(pipeline, given) == SHARE
    assert (given == NEW).all()
    for wrapper in (frozen, pipeline):
        with pytest.raises(ValueError, match="overlaps"):
            share_of_choice(wrapper, TRAINED)


def test_independent_samples_overlap_no_more_often_than_the_level():
    rng, n_alarms = np.random.default_rng(0), 0
    for _ in range(400):
        chances = rng.dirichlet(np.full(rng.choice([1, 2, 3, 20, 300, 5000]), rng.choice([0.2, 5])))
        sizes = rng.choice([10, 100, 100, 600], size=2)
        first, second = (fingerprints(rng.choice(len(chances), n, p=chances)) for n in sizes)
        n_alarms += overlap_beyond_chance(first, second, 0.02)
    assert n_alarms <= 8
