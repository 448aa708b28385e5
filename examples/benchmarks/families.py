"""Each family's whole selection against one fit and score of its largest member."""

from functools import partial

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector

from common import best_times, data_sets, header, options, peak_bytes, row


def families(size: int) -> dict[str, tuple[BaseEstimator, str]]:
    members = {"n_estimators": size, "random_state": 0}
    histogram = ensemble.HistGradientBoostingClassifier(
        max_iter=100, early_stopping=False, random_state=0
    )
    return {
        "tree, leaves": (DecisionTreeClassifier(random_state=0), "max_leaf_nodes"),
        "tree, pruning": (DecisionTreeClassifier(random_state=0), "ccp_alpha"),
        "gradient boosting": (ensemble.GradientBoostingClassifier(**members), "n_estimators"),
        "histogram boosting": (histogram, "max_iter"),
        "AdaBoost": (ensemble.AdaBoostClassifier(**members), "n_estimators"),
        "random forest": (ensemble.RandomForestClassifier(**members), "n_estimators"),
        "extra trees": (ensemble.ExtraTreesClassifier(**members), "n_estimators"),
        "bagging": (ensemble.BaggingClassifier(**members), "n_estimators"),
        "neighbours": (KNeighborsClassifier(), "n_neighbors"),
    }


def compare(
    name: str, X: np.ndarray, y: np.ndarray, size: int, n_searched: int, repeats: int
) -> None:
    header(
        name,
        "candidates",
        "largest, s",
        "selector, s",
        "ratio",
        "`GridSearchCV`, s",
        "of candidates",
    )
    for family, (estimator, param) in families(size).items():
        selector = HoldoutComplexitySelector(estimator, param, random_state=0)
        select = partial(selector.fit, X, y)
        (first_time,) = best_times(select, repeats=1)
        values = selector.cv_results_[f"param_{param}"].tolist()
        train, held = selector.train_indices_, selector.holdout_indices_
        largest = clone(estimator).set_params(**{param: values[0 if param == "ccp_alpha" else -1]})
        one = partial(fit_and_score, largest, X[train], y[train], X[held], y[held])
        (theirs,) = best_times(one, repeats=1)
        ours = first_time
        if first_time < 5:  # long fits are steady enough to time once
            ours, theirs = best_times(select, one, repeats=repeats)

        searched = [
            values[i] for i in np.unique(np.linspace(0, len(values) - 1, n_searched, dtype=int))
        ]
        search = GridSearchCV(
            estimator, {param: searched}, cv=[(train, held)], refit=False, error_score="raise"
        )
        (search_time,) = best_times(partial(search.fit, X, y), repeats=1) if searched else ("-",)
        row(family, len(values), theirs, ours, ours / theirs, search_time, len(searched))


def fit_and_score(model: BaseEstimator, *data: np.ndarray) -> float:
    return model.fit(*data[:2]).score(*data[2:])


def memory(X: np.ndarray, y: np.ndarray) -> None:
    """A table of candidates by holdout rows would show as growth from left to right."""
    header("peak MB, half the rows held out", "10 candidates", "200 candidates")
    for family, (estimator, param) in families(200).items():
        if family in ("tree, leaves", "histogram boosting", "AdaBoost"):
            ranges = np.linspace(2, 201, 10, dtype=int), range(2, 202)
            selectors = [
                HoldoutComplexitySelector(estimator, param, r, gamma=0.5, random_state=0)
                for r in ranges
            ]
            row(family, *(peak_bytes(partial(s.fit, X, y)) / 1e6 for s in selectors))


def synthetic(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n_rows, 10, n_informative=6, flip_y=0.1, random_state=0)


if __name__ == "__main__":
    given = options(__doc__, "real", "synthetic", "memory")
    if "real" in given.parts:
        name, (X, y) = max(data_sets(given.data).items(), key=lambda item: len(item[1][1]))
        if given.quick:
            compare(name, X[:200], y[:200] % 2, size=3, n_searched=2, repeats=1)
        else:
            compare(f"{name}, {len(y):,} rows", X, y, size=50, n_searched=20, repeats=5)
    if "synthetic" in given.parts and not given.quick:
        compare("200,000 synthetic rows", *synthetic(200_000), size=10, n_searched=5, repeats=2)
    if "memory" in given.parts:
        memory(*synthetic(200 if given.quick else 40_000))
