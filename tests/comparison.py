"""`GridSearchCV` as the oracle for the selector's scores."""

from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV


def assert_matches_grid_search(selector, X, y, *, route="one_fit", **params):
    """Fit `selector`, then a search over the same values and splits, and compare the two."""
    selector.fit(X, y, **params)
    assert selector.route_ == route, selector.route_note_
    (name,) = selector.best_params_
    search = GridSearchCV(
        selector.estimator,
        {name: [candidate[name] for candidate in selector.cv_results_["params"]]},
        cv=selector.cv or [(selector.train_indices_, selector.holdout_indices_)],
        scoring=selector.scoring,
        return_train_score="mean_train_score" in selector.cv_results_,
        refit=False,
        error_score="raise",
    ).fit(X, y, **params)
    for key in {"mean_test_score", "std_test_score", "mean_train_score"} & {*search.cv_results_}:
        assert_allclose(selector.cv_results_[key], search.cv_results_[key], rtol=1e-9, atol=1e-12)
