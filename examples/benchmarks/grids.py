"""`PathSearchCV` against `GridSearchCV` on the same grids and folds."""

from functools import partial

import numpy as np
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from skcv_theory import PathSearchCV

from common import best_times, data_sets, header, options, peak_bytes, row


def grids(size: int) -> dict[str, tuple]:
    """By name: the estimator, the grid and the scoring."""
    neighbours = {
        "pca__n_components": range(2, 2 + size, 2),
        "kneighborsclassifier__n_neighbors": range(1, 1 + size),
    }
    return {
        "scaler, PCA (10 sizes), neighbours (20 counts)": (
            make_pipeline(StandardScaler(), PCA(), KNeighborsClassifier()),
            neighbours,
            None,
        ),
        "scaler, Ridge (50 alphas)": (
            make_pipeline(StandardScaler(), Ridge()),
            {"ridge__alpha": np.logspace(-2, 4, size * 5 // 2)},
            None,
        ),
        "nothing to share: logistic regression (20 of C)": (
            LogisticRegression(solver="liblinear"),
            {"C": np.logspace(-3, 0, size)},
            "roc_auc",
        ),
        "nothing to share: naive Bayes (20 smoothings)": (
            GaussianNB(),
            {"var_smoothing": np.logspace(-9, -1, size)},
            None,
        ),
    }


def speed(X: np.ndarray, y: np.ndarray, size: int, repeats: int) -> None:
    header("grid", "`GridSearchCV`, s", "`PathSearchCV`, s", "times faster", "largest difference")
    for name, (estimator, grid, scoring) in grids(size).items():
        searches = [
            kind(estimator, grid, scoring=scoring, cv=3, refit=False, error_score="raise")
            for kind in (GridSearchCV, PathSearchCV)
        ]
        theirs, ours = best_times(*(partial(s.fit, X, y) for s in searches), repeats=repeats)
        difference = np.ptp([s.cv_results_["mean_test_score"] for s in searches], axis=0).max()
        row(name, theirs, ours, theirs / ours, float(difference))


def memory(X: np.ndarray, y: np.ndarray, most: int) -> None:
    header("peak MB, separate fits of neighbours", "5 candidates", f"{most} candidates")
    searches = [
        PathSearchCV(KNeighborsClassifier(algorithm="brute"), {"leaf_size": range(1, n + 1)}, cv=3)
        for n in (5, most)
    ]
    row("`PathSearchCV`", *(peak_bytes(partial(s.fit, X, y)) / 1e6 for s in searches))


def pipeline_memory(n_rows: int) -> None:
    """Each step's output is as large as the table, so a search must not hold them all."""
    X, y = make_regression(n_rows, n_features=10, noise=1, random_state=0)
    steps = SimpleImputer(), StandardScaler(), MinMaxScaler(), Normalizer(), Ridge()
    alphas = {"ridge__alpha": [0.1, 1, 10]}
    tuned = {
        "the last step": alphas,
        "the second and the last": alphas | {"standardscaler__with_mean": [True, False]},
    }
    header(
        f"peak MB, five steps on {n_rows:,} rows; tuned",
        "`GridSearchCV`",
        "`PathSearchCV`",
        "ratio",
    )
    for name, grid in tuned.items():
        theirs, ours = (
            peak_bytes(partial(kind(make_pipeline(*steps), grid, cv=3).fit, X, y)) / 1e6
            for kind in (GridSearchCV, PathSearchCV)
        )
        row(name, theirs, ours, ours / theirs)


if __name__ == "__main__":
    given = options(__doc__, "speed", "memory")
    X, y = max(data_sets(given.data).values(), key=lambda data: len(data[1]))
    if given.quick:
        X, y = X[:150], y[:150]
    if "speed" in given.parts:
        speed(X, y % 2, size=2 if given.quick else 20, repeats=1 if given.quick else 5)
    if "memory" in given.parts:
        memory(X, y % 2, most=6 if given.quick else 50)
        pipeline_memory(200 if given.quick else 1_000_000)
