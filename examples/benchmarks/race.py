"""What a race gives away, and what it saves, beside `HalvingGridSearchCV`.

Public searches run on 900 rows of a real table, by accuracy over five folds. The other rows test
the refitted winners. Both strategies are held against the full search's scores on the same folds.
"""

import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, StratifiedKFold, train_test_split
from sklearn.preprocessing import scale

from skcv_theory import PathSearchCV

from common import header, parser, real_table, row
from public_searches import scaled
from searches import SEARCHES, Search, make

TABLES = ("credit_data", "mlc_churn", "cells")
N_FOLDS = 5
RACED = {
    "tree": SEARCHES["g01"],
    "forest": SEARCHES["g31"],
    "SVC": SEARCHES["g37"],
    "logistic regression": SEARCHES["g25"],
    "XGBoost": Search("classification", make("XGBClassifier"), SEARCHES["r03"].space),
}


def numeric(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = real_table(name)
    X = pd.get_dummies(X.drop(columns=["state", "case"], errors="ignore"), dtype=float)
    return scale(X.fillna(X.median())), y


def one_run(search: Search, X: np.ndarray, y: np.ndarray, n_rows: int, seed: int) -> list[dict]:
    X, X_test, y, y_test = train_test_split(X, y, train_size=n_rows, random_state=seed)
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    arguments, options = (search.estimator, search.space), {"scoring": "accuracy", "cv": folds}

    def seconds_of(searcher: BaseEstimator) -> float:
        start = time.process_time()
        searcher.fit(X, y)
        return time.process_time() - start

    full = PathSearchCV(*arguments, share="exact", **options)
    full_seconds, results = seconds_of(full), full.cv_results_
    standard_error = results["std_test_score"][full.best_index_] / np.sqrt(N_FOLDS - 1)
    strategies = {
        "`race=True`": PathSearchCV(*arguments, race=True, **options),
        "`HalvingGridSearchCV`": HalvingGridSearchCV(*arguments, random_state=seed, **options),
    }
    records = []
    for name, searcher in strategies.items():
        seconds = seconds_of(searcher)
        score = results["mean_test_score"][results["params"].index(searcher.best_params_)]
        records.append(
            {
                "strategy": name,
                "is_as_good": score >= full.best_score_ - 1e-12,
                "is_within": score >= full.best_score_ - standard_error - 1e-12,
                "lost": full.score(X_test, y_test) - searcher.score(X_test, y_test),
                "log_gain": np.log(full_seconds / seconds),
            }
        )
    return records


def report(runs: pd.DataFrame, by: str) -> None:
    header(
        *("strategy", by, "runs", "the best mean score", "within one standard error of it"),
        *("test accuracy lost", "times faster than our full search"),
    )
    for names, group in runs.groupby(["strategy", by], sort=False):
        shares = (f"{group[column].mean():.0%}" for column in ("is_as_good", "is_within"))
        lost = f"{group['lost'].mean():.4f} ± {group['lost'].sem():.4f}"
        row(*names, len(group), *shares, lost, float(np.exp(group["log_gain"].mean())))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=4, help="runs of a search on a table")
    given = options.parse_args()
    tables, raced, n_rows, n_seeds = TABLES, RACED, 900, given.seeds
    if given.quick:
        tables, raced, n_rows, n_seeds = (
            TABLES[:1],
            {"logistic regression": SEARCHES["g25"]},
            100,
            2,
        )
    records = []
    for table in tables:
        X, y = numeric(table)
        for (learner, search), seed in product(raced.items(), range(n_seeds)):
            for record in one_run(scaled(search, seeded=True), X, y, n_rows, seed):
                records.append(record | {"table": table, "learner": learner})
    runs = pd.DataFrame(records)
    report(pd.concat([runs, runs.assign(table="all")]), "table")
    report(runs, "learner")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # the authors' deprecated settings
        main()
