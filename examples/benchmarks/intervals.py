"""The selector's whole fit over every number of segments, and the speed of the tails."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, IntervalClassifier, theory
from skcv_theory.datasets import intervals_error, make_intervals

from common import best_times, header, options, peak_bytes, row

SEGMENTS, NOISE = 100, 0.3
FIRST_FIT = """
import time
from skcv_theory import HoldoutComplexitySelector, IntervalClassifier, datasets
X, y = datasets.make_intervals(1000, 10, noise=0.1)
start = time.perf_counter()
HoldoutComplexitySelector(IntervalClassifier()).fit(X, y)
print(time.perf_counter() - start)
"""
selector = HoldoutComplexitySelector(IntervalClassifier(), random_state=0)


def against_argsort(sizes: list[int]) -> None:
    header("rows", "fit, s", "`np.argsort`, s", "ratio", "extra bytes a row")
    for n_rows in sizes:
        X, y = make_intervals(n_rows, SEGMENTS, noise=NOISE, random_state=0)
        fit = partial(selector.fit, X, y)
        ours, sort = best_times(fit, partial(np.argsort, X[:, 0]), repeats=15)
        row(f"{n_rows:,}", ours, sort, ours / sort, peak_bytes(fit) / n_rows)


def against_grid_search(most_leaves: int) -> None:
    X, y = make_intervals(5000, SEGMENTS, noise=NOISE, random_state=0)
    (ours,) = best_times(partial(selector.fit, X, y), repeats=50)
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0),
        {"max_leaf_nodes": range(2, most_leaves + 1)},
        cv=[(selector.train_indices_, selector.holdout_indices_)],
        error_score="raise",
        refit=False,
    )
    (theirs,) = best_times(partial(search.fit, X, y), repeats=2)
    tree = search.estimator.set_params(**search.best_params_)
    tree.fit(X[selector.train_indices_], y[selector.train_indices_])
    header("5,000 rows", "seconds", "times ours", "exact error")
    row("selector, every size", ours, 1, intervals_error(selector, SEGMENTS))
    name = f"`GridSearchCV`, 2 to {most_leaves} leaves"
    row(name, theirs, f"{theirs / ours:,.0f}", intervals_error(tree, SEGMENTS))


def limits(n_rows: int) -> None:
    X, y = make_intervals(n_rows, 8, noise=NOISE, random_state=0)
    weights = np.random.default_rng(0).random(n_rows)
    cases = {
        "none": ({}, None),
        "`min_samples_segment=50`": ({"min_samples_segment": 50}, None),
        "`min_recall={1: 0.95}`": ({"min_recall": {1: 0.95}}, None),
        "the same, with random weights": ({"min_recall": {1: 0.95}}, weights),
    }
    fits = [partial(IntervalClassifier(8, **kept).fit, X, y, w) for kept, w in cases.values()]
    seconds = best_times(*fits, repeats=3)
    header(f"limits, {n_rows:,} rows, 8 segments", "fit, s", "times no limit")
    for name, time in zip(cases, seconds, strict=True):
        row(name, time, f"{time / seconds[0]:,.0f}")


def shapes(scale: int) -> None:
    rng = np.random.default_rng(0)
    header("table", "selector's fit, s")
    for n_columns in (100 * scale, 1000 * scale):
        X = sparse.random(200 * scale, n_columns, density=0.003, format="csr", random_state=rng)
        (seconds,) = best_times(
            partial(selector.fit, X, rng.integers(2, size=X.shape[0])), repeats=3
        )
        row(f"sparse, {X.shape[0]:,} x {n_columns:,}, {X.nnz:,} non-zeros", seconds)
    X, y = rng.random((2000 * scale, 1)), rng.integers(100 * scale, size=2000 * scale)
    row(
        f"{len(y):,} rows of {100 * scale:,} classes",
        *best_times(partial(selector.fit, X, y), repeats=2),
    )


def compilation() -> None:
    header("first fit in a process", "seconds")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("compiling", "from the cache"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            row(
                name,
                float(subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment)),
            )


def tails() -> None:
    n, levels = 10**7, (-0.7, -3.0, -1000.0)
    counts = [(k, level) for k in (0, 1000, n // 10, n // 2) for level in levels]
    cases = {
        "deviation_quantile": [
            partial(theory.deviation_quantile, k, n, n // 2, log_eta=e) for k, e in counts
        ],
        "future_errors_bound": [
            partial(theory.future_errors_bound, k, n, n, log_delta=e) for k, e in counts
        ],
        "risk_bound": [partial(theory.risk_bound, k, n, log_delta=e) for k, e in counts],
        "holdout_size": [
            partial(theory.holdout_size, error + 5.2e-4 * error**0.5, expected_error=error)
            for error in (0.0123, 0.1, 0.37)
        ],
    }
    header("at 10,000,000 rows", "slowest case, ms")
    for name, calls in cases.items():
        row(f"`{name}`", 1000 * max(best_times(*calls, repeats=3)))


if __name__ == "__main__":
    given = options(__doc__, "argsort", "search", "limits", "shapes", "compilation", "tails")
    if "argsort" in given.parts:
        against_argsort([10**4] if given.quick else [10**6, 10**7])
    if "search" in given.parts:
        against_grid_search(5 if given.quick else 400)
    if "limits" in given.parts:
        limits(1000 if given.quick else 100_000)
    if "shapes" in given.parts:
        with warnings.catch_warnings(action="ignore"):  # no rule predicts random labels
            shapes(1 if given.quick else 10)
    if "compilation" in given.parts and not given.quick:
        compilation()
    if "tails" in given.parts:
        tails()
