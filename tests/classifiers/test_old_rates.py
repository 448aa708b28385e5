"""What the rules of release 0.2.0 show, where they lack the real rates."""

import pytest

from skcv_theory.export import NotExportable
from tests.released.facts import loads, read_pickles

PICKLES = read_pickles("0.2.0/pickles.xz")


@pytest.mark.parametrize("name", ["card, balanced", "steps, limits"])
def test_probabilities_that_are_no_real_rates_are_neither_printed_nor_exported(name):
    model = loads(PICKLES[name, "unused"])
    assert "%" not in model.to_text()
    with pytest.raises(NotExportable, match="Fit it again"):
        model.to_sql(list("abcd"), output="probability")


@pytest.mark.parametrize("name", ["card", "card, weights"])
def test_real_probabilities_are_shown_without_counts(name):
    model = loads(PICKLES[name, "unused"])
    assert "kept no counts" in model.to_text()
    assert "%" in model.to_text()
    assert model.to_sql(list("abcd"), output="probability").count("WHEN") >= len(model.totals_)
