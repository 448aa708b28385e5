"""How often ExchangeableBound is exceeded, how tight it is, and what it costs."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import ExchangeableBound, IntervalClassifier, SparsePerceptron

from common import best_times, header, options, row

LEARNERS = {
    "1-NN": KNeighborsClassifier(1),
    "logistic": LogisticRegression(),
    "8-leaf tree": DecisionTreeClassifier(max_leaf_nodes=8, random_state=0),
    "4 segments": IntervalClassifier(4),
    "2 weights": SparsePerceptron(2),
}
WIDE_LEARNERS = {
    "naive Bayes": MultinomialNB(),
    "ridge": RidgeClassifier(),
    "stump": DecisionTreeClassifier(max_depth=1),
}


def bare_splits(
    estimator: BaseEstimator, X: np.ndarray, y: np.ndarray, n_splits: int
) -> np.ndarray:
    """The gap and the test error of fresh splits, by a plain loop."""
    rng, results = np.random.default_rng(12345), []
    for _ in range(n_splits):
        order = rng.permutation(len(y))
        train, test = order[: len(y) // 2], order[len(y) // 2 :]
        wrong = clone(estimator).fit(X[train], y[train]).predict(X) != y
        results.append([abs(wrong[test].mean() - wrong[train].mean()), wrong[test].mean()])
    return np.array(results)


def measure(
    name: str, X: np.ndarray, y: np.ndarray, n_fresh: int, n_reports: int, n_splits: int
) -> None:
    header(name, "resample exceeded", "over true quantile", "union exceeded", "time over bare fits")
    for learner, estimator in LEARNERS.items():
        fresh = bare_splits(estimator, X, y, n_fresh)
        bounds = [ExchangeableBound(n_splits=n_splits, random_state=s) for s in range(n_reports)]
        reports = [bound.report(estimator, X, y) for bound in bounds]
        limits = np.array([[report.deviation, report.error_bound] for report in reports])
        exceeded = (fresh[:, None] > limits + 1e-12).mean(axis=(0, 1)).max()
        tightness = (limits.mean(axis=0) / np.quantile(fresh, 0.95, axis=0)).max()
        by_union = "no count"
        if learner != "1-NN":
            union = ExchangeableBound("union").report(estimator, X, y)
            by_union = f"{(fresh > [union.deviation, union.error_bound]).mean(axis=0).max():.1%}"
        works = (
            partial(bounds[0].report, estimator, X, y),
            partial(bare_splits, estimator, X, y, n_splits),
        )
        ours, bare = best_times(*works, repeats=min(n_reports, 2))
        row(learner, f"{exceeded:.1%}", float(tightness), by_union, ours / bare)


def scored_splits(
    estimator: BaseEstimator, metric: str, splitter: Any, X: np.ndarray, y: np.ndarray, groups: Any
) -> np.ndarray:
    """The gap and minus the test score of scikit-learn's splits, by its scorer."""
    scorer, results = get_scorer(metric), []
    for train, test in splitter.split(X, y, groups):
        model = clone(estimator).fit(X[train], y[train])
        trained, tested = (scorer(model, X[side], y[side]) for side in (train, test))
        results.append([abs(tested - trained), -tested])
    return np.array(results)


def measure_metrics(n_fresh: int, n_reports: int, n_splits: int) -> None:
    header("metric, splits", "exceeded", "limit", "true quantile", "time over a loop of scorers")
    tumours, patients = load_breast_cancer(return_X_y=True), load_diabetes(return_X_y=True)
    by_age = patients[0][:, 0]
    for name, estimator, metric, kind, (X, y), groups in (
        ("AUC, stratified", GaussianNB(), "roc_auc", StratifiedShuffleSplit, tumours, None),
        ("F1, plain", GaussianNB(), "f1", ShuffleSplit, tumours, None),
        ("RMSE, plain", Ridge(0.1), "neg_root_mean_squared_error", ShuffleSplit, patients, None),
        ("R², by group", Ridge(0.1), "r2", GroupShuffleSplit, patients, by_age),
    ):
        loop = partial(scored_splits, estimator, metric, X=X, y=y, groups=groups)
        fresh = loop(kind(n_fresh, test_size=0.5, random_state=0))
        bound = ExchangeableBound(n_splits=n_splits, metric=metric, stratify="strat" in name)
        report = partial(bound.report, estimator, X, y, groups=groups)
        bounds = (clone(bound).set_params(random_state=seed) for seed in range(n_reports))
        reports = [each.report(estimator, X, y, groups=groups) for each in bounds]
        sign = -1 if reports[0].greater_is_better else 1
        limits = np.array([[each.deviation, sign * each.limit] for each in reports])
        exceeded = (fresh[:, None] > limits + 1e-12).mean(axis=(0, 1)).max()
        ours, bare = best_times(report, partial(loop, kind(n_splits, test_size=0.5)), repeats=1)
        figures = sign * limits[:, 1].mean(), sign * np.quantile(fresh[:, 1], 0.95)
        row(name, f"{exceeded:.1%}", *(f"{figure:.4g}" for figure in figures), ours / bare)


def measure_wide(n_rows: int, n_columns: int, repeats: int) -> None:
    """Counting the distinct values of many columns must cost little beside the fits."""
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows, n_columns, 30 / n_columns, "csr", random_state=rng)
    y, bound = rng.integers(2, size=n_rows), ExchangeableBound(n_splits=59)
    header(f"sparse, {n_rows:,} x {n_columns:,}", "seconds", "time over bare fits")
    for learner, estimator in WIDE_LEARNERS.items():
        works = partial(bound.report, estimator, X, y), partial(bare_splits, estimator, X, y, 59)
        ours, bare = best_times(*works, repeats=repeats)
        row(learner, ours, ours / bare)


if __name__ == "__main__":
    quick = options(__doc__).quick
    X, y = load_breast_cancer(return_X_y=True)
    if quick:
        measure("breast cancer", scale(X[::10, :2]), y[::10], 20, 1, 59)
        measure_metrics(10, 1, 59)
        measure_wide(40, 100, repeats=1)
    else:
        measure("breast cancer, 10 columns", scale(X[:, :10]), y, 1000, 5, 200)
        measure_metrics(1000, 5, 200)
        measure_wide(1000, 30_000, repeats=3)
