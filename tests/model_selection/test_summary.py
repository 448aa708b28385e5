"""What a fitted search says of itself."""

import numpy as np
import pytest
from sklearn.base import clone

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import (
    PathSearchCV,
)
from skcv_theory.model_selection import base
from tests.model_selection.test_evidence import GRID, SEARCHES, TREE, X, assert_withheld, y

pytestmark = pytest.mark.filterwarnings("ignore:The winner")


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("is_numbered", [False, True])
def test_a_summary_counts_the_copies_and_claims_nothing(search, is_numbered):
    rows = np.arange(100).repeat(3)
    search = clone(search).fit(np.c_[X[rows], np.arange(300) * is_numbered], y[rows])
    assert_withheld(search, "200 of the 300 rows are copies")
    assert ("row numbers" in search.bound_note_) == is_numbered


@pytest.mark.parametrize("search", SEARCHES)
def test_a_summary_says_each_thing_once(search):
    text = clone(search).fit(X, y).summary()
    assert text.startswith("Chose max_")
    assert text.count("95% confidence") == text.count("i.i.d.") == 1
    assert text.count("constant") <= 1


def test_the_summary_of_a_plain_search_hints_at_a_holdout_and_reports_no_failure():
    text = PathSearchCV(TREE, GRID).fit(X, y).summary()
    assert "For a certificate, set holdout=" in text
    assert "No certificate holds" not in text


def test_showing_a_search_in_a_notebook_computes_nothing(monkeypatch):
    selector = Selector(TREE, scoring="adjusted_rand_score", random_state=0).fit(X, y)
    with monkeypatch.context() as patch:
        for name in ("estimate_holdout", "certify_holdout"):
            patch.setattr(base, name, lambda *_, **__: pytest.fail("a statement was worked out"))
        assert "estimate_interval()" in selector._repr_html_()
    assert "approximate" in selector.summary()
    assert "between" in selector._repr_html_()
