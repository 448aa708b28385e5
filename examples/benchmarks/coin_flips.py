"""How often a search's certificate is false, on labels from a fair coin.

Every model's true accuracy is a half, so a lower limit above that is a miss. The naive limit is the
exact one for a single model, applied to the score that won the search.
"""

import warnings

import numpy as np
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import HoldoutComplexitySelector, PathSearchCV, RandomizedPathSearchCV

from common import header, options, row

N_ROWS, DELTA = 200, 0.05


def searches(seed: int) -> dict[str, BaseEstimator]:
    """Half of the rows choose. In the two searches, the other half is the holdout."""
    tree = DecisionTreeClassifier(max_features=2, random_state=0)
    grid = {"min_samples_leaf": range(1, 13), "max_depth": [3, None]}
    drawn = {"min_samples_leaf": stats.randint(1, 9), "random_state": stats.randint(0, 1000)}
    booster = LGBMClassifier(
        n_estimators=60, num_leaves=4, learning_rate=1, min_child_samples=3, n_jobs=1, verbose=-1
    )
    search = {"holdout": 0.5, "cv": 3, "random_state": seed}
    selector = {"gamma": 0.5, "random_state": seed}
    return {
        "grid search, `race=True`": PathSearchCV(tree, grid, race=True, **search),
        "grid search, `max_time=0.03`": PathSearchCV(tree, grid, max_time=0.03, **search),
        "random search": RandomizedPathSearchCV(tree, drawn, n_iter=12, **search),
        "selector, `n_iter=12`": HoldoutComplexitySelector(
            tree, param_grid=drawn, n_iter=12, **selector
        ),
        "selector, `n_iter=40`, `max_time=0.03`": HoldoutComplexitySelector(
            tree, param_grid=drawn, n_iter=40, max_time=0.03, **selector
        ),
        "selector, `patience=20`": HoldoutComplexitySelector(booster, patience=20, **selector),
    }


def misses(search: BaseEstimator, X: np.ndarray, y: np.ndarray) -> tuple[bool, bool]:
    """Whether the certificate misses, and whether the naive limit does."""
    certificate = search.fit(X, y).certify("accuracy", delta=DELTA)
    n_chose = N_ROWS // 2
    n_right = round(search.best_score_ * n_chose)
    return certificate.lower > 0.5, stats.beta.ppf(DELTA, n_right, n_chose - n_right + 1) > 0.5


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The winner|X does not have valid feature names")
    n_runs = 1 if options(__doc__).quick else 300
    rng, found = np.random.default_rng(0), {}
    for seed in range(n_runs):
        X, y = rng.normal(size=(N_ROWS, 8)), rng.integers(2, size=N_ROWS)
        for name, search in searches(seed).items():
            found.setdefault(name, []).append(misses(search, X, y))
    header(f"misses at {1 - DELTA:.0%}, {n_runs} runs", "`certify`", "naive limit")
    for name, runs in found.items():
        row(name, *(f"{rate:.1%}" for rate in np.mean(runs, axis=0)))
