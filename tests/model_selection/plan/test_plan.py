"""The rows that a search is given, and those on which it refits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector as Selector
from skcv_theory import PathSearchCV, PenalizedComplexitySelector

pytestmark = pytest.mark.filterwarnings("ignore:The winner")
X, y = make_classification(200, n_features=5, random_state=0)
TREE, FOREST = DecisionTreeClassifier(random_state=0), RandomForestClassifier(8, random_state=0)


@pytest.mark.parametrize(
    "search",
    [
        Selector(TREE, cv=PredefinedSplit([-1] * 10 + [0] * 10)),
        PathSearchCV(TREE, {"max_depth": [1]}, cv=PredefinedSplit([-1] * 10 + [0] * 10)),
    ],
)
def test_a_predefined_split_of_another_length_is_named(search):
    with pytest.warns(UserWarning, match="20 entries, but X has 200"):
        search.fit(X, y)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_refit_keeps_categories_that_the_two_parts_list_differently(library):
    def frame(letters):
        column = library.Series(np.resize([*letters], 100))
        column = column.astype("category") if library is pd else column.cast(pl.Enum([*letters]))
        return library.DataFrame(
            {"letter": column, "x": np.random.default_rng(len(letters)).random(100)}
        )

    selector = Selector(HistGradientBoostingClassifier(max_iter=2), refit=True)
    selector.fit(frame("abc"), y[:100], X_val=frame("ab"), y_val=y[100:])
    assert selector.best_estimator_.is_categorical_.tolist() == [True, False]


@pytest.mark.parametrize("routing", [False, True])
def test_a_refit_with_a_supplied_holdout_keeps_all_the_weights(routing):
    weights = np.random.default_rng(0).random(200) ** 3
    with config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        validation = {"X_val": X[150:], "y_val": y[150:], "sample_weight_val": weights[150:]}
        selector = Selector(model, "C", [1.0], refit=True)
        selector.fit(X[:150], y[:150], sample_weight=weights[:150], **validation)
    expected = LogisticRegression().fit(X, y, sample_weight=weights)
    assert_allclose(selector.best_estimator_.coef_, expected.coef_)


@pytest.mark.parametrize(
    "search", [Selector(TREE), PenalizedComplexitySelector(TREE), PathSearchCV(TREE, {})]
)
@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        (pd.array([pd.NA, *(y[1:] == 1)], dtype="boolean"), {}, "y contains NaN or a missing"),
        (pd.Series([*y[1:].astype(str), pd.NA], dtype="string"), {}, "y contains .* row 199"),
        (y, {"sample_weight": np.ones(180)}, "180 entries, but X has 200"),
    ],
)
def test_bad_targets_and_weights_are_named(search, labels, params, message):
    with pytest.raises(ValueError, match=message):
        search.fit(X, labels, **params)
