"""What shared fits cost, beside one fit of the largest candidate and beside `GridSearchCV`."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, RidgeClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, PathSearchCV

from common import best_times, data_sets, header, options, peak_bytes, row

BESIDE = "`GridSearchCV`, s", "times faster", "largest difference of scores"


def families(size: int) -> dict[str, tuple[BaseEstimator, str]]:
    members = {"n_estimators": size, "random_state": 0}
    tree, forest = DecisionTreeClassifier(random_state=0), RandomForestClassifier(**members)
    return {
        "tree, leaves": (tree, "max_leaf_nodes"),
        "tree, pruning": (tree, "ccp_alpha"),
        "tree, depth": (tree, "max_depth"),
        "random forest, leaves": (forest, "max_leaf_nodes"),
        "random forest, pruning": (forest, "ccp_alpha"),
        "random forest, depth": (forest, "max_depth"),
        "random forest, trees": (forest, "n_estimators"),
        "extra trees, trees": (ExtraTreesClassifier(**members), "n_estimators"),
        "bagging": (BaggingClassifier(max_samples=0.25, **members), "n_estimators"),
        "neighbours": (KNeighborsClassifier(), "n_neighbors"),
        "`RidgeClassifier`": (RidgeClassifier(), "alpha"),
        "`Lasso`": (Lasso(), "alpha"),
    }


def compare(
    name: str, X: np.ndarray, y: np.ndarray, size: int, n_searched: int, repeats: int
) -> None:
    """`GridSearchCV` gets `n_searched` evenly spaced candidates, on the selector's split."""
    searches = [f"`GridSearchCV` over {n_searched}, s"] if n_searched else []
    header(name, "candidates", "largest, s", "selector, s", "ratio", *searches)
    for family, (estimator, param) in families(size).items():
        selector = HoldoutComplexitySelector(
            estimator, param, gamma=0.1, share="close", random_state=0
        )
        values = selector.fit(X, y).cv_results_[f"param_{param}"].tolist()
        train, held = selector.train_indices_, selector.holdout_indices_
        largest = clone(estimator).set_params(**{param: values[0 if "alpha" in param else -1]})
        one = partial(fit_and_score, largest, X[train], y[train], X[held], y[held])
        ours, theirs = best_times(partial(selector.fit, X, y), one, repeats=repeats)

        search_times = []
        if n_searched:
            grid = {
                param: [values[i] for i in np.linspace(0, len(values) - 1, n_searched, dtype=int)]
            }
            search = GridSearchCV(
                estimator, grid, cv=[(train, held)], refit=False, error_score="raise"
            )
            search_times = best_times(partial(search.fit, X, y), repeats=1)
        row(family, len(values), theirs, ours, ours / theirs, *search_times)


def fit_and_score(model: BaseEstimator, *data: np.ndarray) -> float:
    return model.fit(*data[:2]).score(*data[2:])


def memory(X: np.ndarray, y: np.ndarray) -> None:
    """A table of candidates by holdout rows would show as growth from left to right."""
    header("peak MB, half the rows held out", "10 candidates", "200 candidates")
    for family, (estimator, param) in families(3).items():
        if family in ("tree, leaves", "random forest, leaves", "`RidgeClassifier`"):
            ranges = np.linspace(2, 201, 10, dtype=int), range(2, 202)
            selectors = [
                HoldoutComplexitySelector(estimator, param, r, gamma=0.5, random_state=0)
                for r in ranges
            ]
            row(family, *(peak_bytes(partial(s.fit, X, y)) / 1e6 for s in selectors))


def beside_grid_search(name: str, estimator, grid: dict, X, y: np.ndarray, repeats: int) -> None:
    split = ShuffleSplit(1, test_size=0.2, random_state=0)
    ours, theirs = (
        search(estimator, grid, cv=split, refit=False, error_score="raise")
        for search in (PathSearchCV, GridSearchCV)
    )
    times = best_times(partial(ours.fit, X, y), partial(theirs.fit, X, y), repeats=repeats)
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    row(name, times[1], times[1] / times[0], np.abs(scores[0] - scores[1]).max())


def wide(n_rows: int, n_columns: int, sizes: list[int]) -> None:
    """Two sizes on a wide frame, where checking X costs as much as a prediction."""
    header(f"{n_rows:,} x {n_columns:,} frame", *BESIDE)
    X, y = make_classification(n_rows, n_columns, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    searches = {
        "forest": (RandomForestClassifier(max_depth=4, random_state=0), {"n_estimators": sizes}),
        "bagging": (
            BaggingClassifier(max_features=10, max_samples=0.1, random_state=0),
            {"n_estimators": sizes},
        ),
        "neighbours": (KNeighborsClassifier(), {"n_neighbors": [size // 2 for size in sizes]}),
    }
    for name, search in searches.items():
        beside_grid_search(name, *search, frame, y, repeats=2)
        beside_grid_search(f"{name}, nullable columns", *search, frame.convert_dtypes(), y, 2)


def kernels(shapes: list[tuple[int, int]]) -> None:
    header("`SVC`, 4 values of `C` by 3 of `gamma`", *BESIDE)
    grid = {"C": [0.1, 1, 10, 100], "gamma": ["scale", 0.01, 0.001]}
    for shape in shapes:
        X, y = make_classification(*shape, random_state=0)
        is_text = shape[1] > shape[0]
        X = sparse.csr_array(X * (X > 2.3)) if is_text else X
        name = f"{shape[0]:,} x {shape[1]:,}{', sparse' * is_text}"
        beside_grid_search(name, SVC(), grid, X, y, repeats=2)


def synthetic(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n_rows, 10, n_informative=6, flip_y=0.1, random_state=0)


if __name__ == "__main__":
    given = options(__doc__, "real", "synthetic", "memory", "wide", "kernels")
    if "real" in given.parts:
        name, (X, y) = max(data_sets(given.data).items(), key=lambda item: len(item[1][1]))
        if given.quick:
            compare(name, X[:200, :10], y[:200] % 2, size=2, n_searched=2, repeats=1)
        else:
            compare(f"{name}, {len(y):,} rows", X, y, size=50, n_searched=10, repeats=3)
    if "synthetic" in given.parts and not given.quick:
        compare("50,000 synthetic rows", *synthetic(50_000), size=5, n_searched=0, repeats=2)
    if "memory" in given.parts:
        memory(*synthetic(200 if given.quick else 40_000))
    if "wide" in given.parts:
        wide(*((200, 20, [2, 4]) if given.quick else (2000, 3000, [100, 200])))
    if "kernels" in given.parts:
        shapes = [(150, 4), (1000, 4), (1000, 20), (1000, 200), (3000, 20), (1000, 3000)]
        kernels(shapes[:1] if given.quick else shapes)
