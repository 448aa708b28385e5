import json
import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from skcv_theory import certify_predictions, training_bound
from skcv_theory.bounds.capacity import shape_of
from skcv_theory.classifiers._scorecards.conditions import Granularity, offers_of
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.export.tables import as_table, read_column
from skcv_theory.theory.growth import log_growth_scorecards
from skcv_theory.theory.model_classes import ModelClass, Scorecards

COLUMNS = {
    "numbers": lambda n: np.arange(n) ** 2.0,
    "numbers with a gap": lambda n: np.append(np.arange(n - 1) ** 2.0, np.nan),
    "text with a gap": lambda n: [*map(str, range(n - 1)), None],
    "text that reads as one number": lambda n: ["0" * zeros + "1" for zeros in range(n)],
}


def answers_on_all_rows(X):
    """The answers of every condition that a fit on up to three of the rows can choose."""
    column, found = read_column(as_table(X), 0), set()
    for rows in [*combinations(range(len(X)), 2), *combinations(range(len(X)), 3)]:
        seen = column._replace(values=column.values[list(rows)])
        ones = np.ones(len(rows), dtype=np.int64)
        for offer in offers_of(seen, ones, ones, Granularity(9, None))[1]:
            found.add(offer.condition(seen))
    return {tuple(condition.holds(column.values)) for condition in found}


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_count_covers_every_card_that_any_rows_can_give(kind):
    X = pd.DataFrame({"x": COLUMNS[kind](16)})
    answers, shape = np.array(list(answers_on_all_rows(X))), shape_of(X, 2)
    assert len(X) - 1 <= len(answers) <= 2 * shape.n_points - 1
    labelings = set()
    for size in (1, 2):
        points = np.array(list(product([-1, 0, 1], repeat=size)))
        for card in combinations(answers, size):
            labels = points @ card >= np.arange(-size, size + 2)[:, None, None]
            labelings.update(np.ravel(labels @ 2 ** np.arange(len(X))).tolist())
        assert len(labelings) <= math.exp(Scorecards(size, 1).log_growth(shape)) < 2 ** len(X) - 1


def test_the_count_is_the_stated_formula():
    n_conditions = 13 * (2 * 1000 - 1)
    expected = (n_conditions + 1) ** 5 * 6**5 * (2 * 5 * 3 + 2)
    assert log_growth_scorecards(1000, 13, 5, 3) == pytest.approx(math.log(expected))
    assert log_growth_scorecards(4, 13, 5, 3) == pytest.approx(math.log(16))
    stored = json.dumps(ScorecardClassifier(np.int64(4), max_points=2).model_class().to_dict())
    assert ModelClass.from_dict(json.loads(stored)) == Scorecards(4, 2)


def test_the_training_bound_holds_and_fails_without_the_count():
    # A label is flipped one time in four, so the true error of any card is at least a quarter.
    rng, counted, uncounted = np.random.default_rng(0), [], []
    for _ in range(20):
        X = pd.DataFrame(rng.normal(size=(400, 5))).add_prefix("x")
        X["town"] = rng.integers(0, 30, len(X)).astype(str)
        y = (X.x0 > 0) != (rng.random(len(X)) < 0.25)
        model = ScorecardClassifier(8, loss="error", effort=0.05).fit(X, y)
        new = pd.DataFrame(rng.normal(size=(5000, 5))).add_prefix("x")
        new["town"] = rng.integers(0, 30, len(new)).astype(str)
        truth = 0.25 + 0.5 * np.mean(model.predict(new) != (new.x0 > 0))
        counted.append(training_bound(model, X, y).upper - truth)
        uncounted.append(certify_predictions(y, model.predict(X), "error").upper - truth)
    assert 0 < min(counted) <= max(counted) < 0.7
    assert np.mean(np.less(uncounted, 0)) > 0.5


def test_the_training_bound_of_a_card_by_likelihood_holds_and_fails_without_the_count():
    # The labels come from a fair coin, so the true error of any card is a half.
    rng, counted, uncounted = np.random.default_rng(0), [], []
    for _ in range(20):
        X, y = rng.normal(size=(400, 10)), rng.random(400) < 0.5
        model = ScorecardClassifier(4).fit(X, y)
        counted.append(training_bound(model, X, y).upper)
        uncounted.append(certify_predictions(y, model.predict(X), "error").upper)
    assert 0.5 < min(counted) <= max(counted) < 1
    assert np.mean(np.less(uncounted, 0.5)) > 0.5
