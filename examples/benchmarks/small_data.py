"""What one split costs in error, against inner folds and a 5-fold search."""

import time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector

from common import DataSet, data_sets, header, options, row

TREE = DecisionTreeClassifier(random_state=0)


def trial(X: np.ndarray, y: np.ndarray, leaves: range, seed: int) -> list[list[float]]:
    """The test error, the bound and the seconds of each way to tune."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    folds, results = KFold(5, shuffle=True, random_state=seed), []
    for tuner in (
        HoldoutComplexitySelector(TREE, None, leaves, random_state=seed),
        HoldoutComplexitySelector(TREE, None, leaves, inner_cv=5, random_state=seed),
        HoldoutComplexitySelector(TREE, None, leaves, cv=folds, refit=True),
        GridSearchCV(TREE, {"max_leaf_nodes": leaves}, cv=folds, error_score="raise"),
    ):
        start = time.perf_counter()
        bound = getattr(tuner.fit(X, y), "bound_", None)
        seconds = time.perf_counter() - start
        results.append([1 - tuner.score(X_test, y_test), bound.upper if bound else np.nan, seconds])
    return results


def compare(sets: dict[str, DataSet], leaves: range, n_trials: int) -> None:
    tuners = "default", "`inner_cv=5`", "`cv=5, refit=True`", "`GridSearchCV`"
    header("error / bound / ms", *tuners, "default's extra error")
    trials = {
        f"{name} ({len(y):,})": np.array([trial(X, y, leaves, seed) for seed in range(n_trials)])
        for name, (X, y) in sets.items()
    }
    for name, table in (trials | {"mean": np.mean(list(trials.values()), axis=0)}).items():
        cells = [f"{e:.3f} / {b:.3f} / {1000 * s:,.0f}" for e, b, s in table.mean(axis=0)]
        extra = table[:, 0, 0] - table[:, -1, 0]
        paired = f"{extra.mean():+.3f} ± {extra.std(ddof=1) / n_trials**0.5:.3f}"
        row(name, *(cell.replace("nan", "none") for cell in cells), paired)


def ranked_share(n_trials: int) -> None:
    X, y = make_classification(60_000, 10, n_informative=5, flip_y=0.1, random_state=0)
    header("64 trees, 200 holdout rows", "mean bound", "mean error", "misses", "per-class misses")
    for inner_cv in (None, 5):
        results = []
        for seed in range(n_trials):
            rows = np.random.default_rng(seed).integers(len(y), size=1000)  # i.i.d. from these rows
            selector = HoldoutComplexitySelector(
                TREE, None, range(2, 66), gamma=0.2, inner_cv=inner_cv, random_state=seed
            )
            bound, wrong = selector.fit(X[rows], y[rows]).bound_, selector.predict(X) != y
            class_miss = any(wrong[y == c].mean() > upper for c, upper in bound.per_class.items())
            results.append([bound.upper, wrong.mean(), wrong.mean() > bound.upper, class_miss])
        row(f"`inner_cv={inner_cv}`", *np.mean(results, axis=0).tolist())


if __name__ == "__main__":
    given = options(__doc__, "tuners", "share")
    if "tuners" in given.parts:
        compare(data_sets(given.data), range(2, 4 if given.quick else 34), 2 if given.quick else 50)
    if "share" in given.parts:
        ranked_share(2 if given.quick else 400)
