"""What the winner of a race loses on new rows, against the winner of the full search.

Six searches run on some rows of three real tables, over five folds and by three metrics. Other rows
test the refitted winners. A loss is in standard errors of the full winner's score over the folds.
"""

import time
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, StratifiedKFold, train_test_split
from sklearn.preprocessing import scale

from skcv_theory import PathSearchCV

from common import header, parser, real_table, row
from public_searches import candidates
from searches import FROM_SCRIPTS, SEARCHES, Search, make

TABLES = ("credit_data", "mlc_churn", "wa_churn")
CASES = {"plain": 3000, "small": 500, "rare": 2000, "groups": 1500}  # with their training rows
N_FOLDS, RARE, N_GROUPS, MOST_NEW_ROWS = 5, 0.03, 100, 3000
RACED = {
    "tree": SEARCHES["g01"],
    "logistic regression": FROM_SCRIPTS["g47"],
    "SVC": SEARCHES["g37"],
    "forest": Search(
        "classification",
        make("RandomForestClassifier"),
        {
            "n_estimators": [50, 100],
            "max_depth": [6, None],
            "min_samples_leaf": [1, 3, 10],
            "max_features": ["sqrt", 0.4],
            "class_weight": [None, "balanced"],
        },
    ),
    "XGBoost": Search(
        "classification", make("XGBClassifier", n_jobs=1), FROM_SCRIPTS["r17"].space, n_iter=30
    ),
    "LightGBM": Search(
        "classification",
        make("LGBMClassifier", n_jobs=1, verbose=-1),
        {
            "n_estimators": [100, 200],
            "num_leaves": [4, 12, 31],
            "learning_rate": [0.02, 0.05, 0.1],
            "min_child_samples": [5, 20, 50],
        },
    ),
}


class Trial(NamedTuple):
    training: tuple[np.ndarray, np.ndarray]
    new: tuple[np.ndarray, np.ndarray]
    folds: list
    metrics: list[str]


def numeric(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = real_table(name)
    X = pd.get_dummies(X.drop(columns="state", errors="ignore"), drop_first=True, dtype=float)
    return scale(X.fillna(X.median())), y


def trial_of(case: str, X: np.ndarray, y: np.ndarray, n_rows: int, seed: int) -> Trial:
    """Under "groups", a group is a cluster of similar rows, and the new rows are of other ones."""
    rng, groups = np.random.default_rng(seed), None
    splitter: Any = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    rows = rng.permutation(len(y))
    if case == "rare":
        n_positives = round(np.count_nonzero(y == 0) * RARE / (1 - RARE))
        rows = rows[(y[rows] == 0) | (y[rows].cumsum() <= n_positives)]
    if case == "groups":
        clusters = KMeans(N_GROUPS, random_state=seed).fit_predict(X)
        sides = GroupShuffleSplit(train_size=n_rows / len(y), random_state=seed)
        train, new = next(sides.split(X, y, clusters))
        splitter, groups = GroupKFold(N_FOLDS), clusters[train]
    else:
        train, new = train_test_split(rows, train_size=n_rows, stratify=y[rows], random_state=seed)
    new = rng.permutation(new)[:MOST_NEW_ROWS]
    metrics = ["average_precision" if case == "rare" else "accuracy", "roc_auc", "neg_log_loss"]
    folds = list(splitter.split(X[train], y[train], groups))
    return Trial((X[train], y[train]), (X[new], y[new]), folds, metrics)


def full_search(search: Search, trial: Trial, seed: int) -> PathSearchCV:
    """Unfitted, and by all the metrics that the learner allows."""
    points = [{name: [value] for name, value in each.items()} for each in candidates(search)]
    has_probabilities = hasattr(search.estimator, "predict_proba")
    metrics = trial.metrics if has_probabilities else trial.metrics[:-1]
    return PathSearchCV(
        search.estimator, points, scoring=metrics, cv=trial.folds, refit=False, random_state=seed
    )


def compared(search: Search, trial: Trial, seed: int) -> Iterator[dict[str, Any]]:
    """A race by each metric, against one full search."""

    def seconds_of(searcher: PathSearchCV) -> float:
        start = time.process_time()
        searcher.fit(*trial.training)
        return time.process_time() - start

    def on_new_rows(index: int, metric: str) -> float:
        point = full.param_grid[index]
        alone = PathSearchCV(search.estimator, point, cv=trial.folds[:1], random_state=seed)
        return get_scorer(metric)(alone.fit(*trial.training), *trial.new)

    full = full_search(search, trial, seed)
    full_seconds, results = seconds_of(full), full.cv_results_
    for metric in full.scoring:
        race = clone(full).set_params(scoring=metric, race=True)
        gain = full_seconds / seconds_of(race)
        best, lost = int(results[f"rank_test_{metric}"].argmin()), 0.0
        if race.best_index_ != best:
            lost = on_new_rows(best, metric) - on_new_rows(race.best_index_, metric)
        standard_error = results[f"std_test_{metric}"][best] / np.sqrt(N_FOLDS - 1)
        yield {"metric": metric, "lost": lost / standard_error, "log_gain": np.log(gain)}


def report(runs: pd.DataFrame, by: str) -> None:
    header(by, "races", "standard errors lost", "times faster than our full search")
    for name, group in runs.groupby(by, sort=False):
        # The races of one search on one draw of rows are not independent.
        error = group.groupby("draw")["lost"].mean().sem()
        lost = f"{group['lost'].mean():.3f} ± {error:.3f}"
        row(name, len(group), lost, float(np.exp(group["log_gain"].mean())))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3, help="draws of rows from each table")
    options.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = options.parse_args()
    tables, raced, cases = TABLES, RACED, {case: CASES[case] for case in given.cases}
    if given.quick:
        tables, raced, cases = TABLES[:1], {"tree": RACED["tree"]}, {"small": 200}
    records = []
    for table in tables:
        X, y = numeric(table)
        for (case, n_rows), seed in product(cases.items(), range(given.seeds)):
            trial = trial_of(case, X, y, n_rows, seed)
            for learner, search in raced.items():
                labels = {"case": case, "table": table, "learner": learner, "draw": len(records)}
                records += [labels | record for record in compared(search, trial, seed)]
    runs = pd.DataFrame(records)
    report(pd.concat([runs, runs.assign(case="all")]), "case")
    for by in ("table", "learner", "metric"):
        report(runs, by)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # the authors' deprecated settings
        main()
