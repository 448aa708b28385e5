"""A random LightGBM search with `patience` and a race, beside Optuna, at equal CPU time.

All draw from the same ranges, stop after 20 rounds without a better log loss, and refit the winner.
Optuna's TPE starts trials until it has spent what ours did, refit included; its own refit is free.
It runs on the same five folds, and again on the first of them alone, which buys more trials.
A quarter of each table is kept for the test.
"""

import time
import warnings
from typing import Any

import lightgbm
import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.utils import resample

from skcv_theory import RandomizedPathSearchCV

from common import header, parser, real_table, row

TABLES = ("credit_data", "mlc_churn", "wa_churn", "diamonds")
PATIENCE, MOST_ROUNDS = 20, 1000
RANGES = {  # each is drawn evenly on a log scale
    "learning_rate": (0.02, 0.3),
    "num_leaves": (4, 64),
    "min_child_samples": (5, 100),
    "colsample_bytree": (0.3, 1.0),
    "reg_lambda": (0.01, 30.0),
}
BOOSTER = lightgbm.LGBMClassifier(n_estimators=MOST_ROUNDS, n_jobs=1, verbose=-1, random_state=0)


class LogUniformCount:
    def __init__(self, low: int, high: int) -> None:
        self.distribution = stats.loguniform(low - 0.5, high + 0.5)

    def rvs(self, random_state: Any = None) -> int:
        return round(self.distribution.rvs(random_state=random_state))


def by_random_search(X: Any, y: np.ndarray, folds: list, n_iter: int, seed: int) -> Any:
    space = {
        name: (LogUniformCount if isinstance(low, int) else stats.loguniform)(low, high)
        for name, (low, high) in RANGES.items()
    }
    return RandomizedPathSearchCV(
        BOOSTER,
        space | {"n_estimators": [MOST_ROUNDS]},
        n_iter=n_iter,
        scoring="neg_log_loss",
        cv=folds,
        patience=PATIENCE,
        race=True,
        random_state=seed,
    ).fit(X, y)


def by_optuna(X: Any, y: np.ndarray, folds: list, seconds: float, seed: int) -> tuple[Any, int]:
    """The refitted winner, and the number of trials. The table is binned once for all of them."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    end = time.process_time() + seconds
    fixed = {"objective": "binary", "num_threads": 1, "verbose": -1, "feature_pre_filter": False}
    binned = lightgbm.Dataset(X, y, params=fixed, free_raw_data=False)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    while not study.trials or time.process_time() < end:
        trial = study.ask()
        for name, (low, high) in RANGES.items():
            suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
            suggest(name, low, high, log=True)
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        losses = lightgbm.cv(fixed | trial.params, binned, MOST_ROUNDS, folds, callbacks=[stopping])
        by_round = losses["valid binary_logloss-mean"]
        trial.set_user_attr("n_estimators", int(np.argmin(by_round)) + 1)
        study.tell(trial, min(by_round))
    winner = study.best_params | study.best_trial.user_attrs
    return clone(BOOSTER).set_params(**winner).fit(X, y), len(study.trials)


def one_run(X: Any, y: np.ndarray, n_iter: int, seed: int, with_optuna: bool) -> list[float]:
    """Our seconds and test loss, then each Optuna search's trials and test loss."""
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y))
    start = time.process_time()
    model = by_random_search(X, y, folds, n_iter, seed)
    seconds = time.process_time() - start
    figures = [seconds, log_loss(y_test, model.predict_proba(X_test))]
    for some_folds in (folds, folds[:1]) if with_optuna else ():
        model, n_trials = by_optuna(X, y, some_folds, seconds, seed)
        figures += [n_trials, log_loss(y_test, model.predict_proba(X_test))]
    return figures


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=2, help="runs on each table")
    options.add_argument("--settings", type=int, default=20, help="how many settings we draw")
    given = options.parse_args()
    tables, most_rows, n_iter, n_seeds = TABLES, 15_000, given.settings, given.seeds
    if given.quick:  # Optuna is not among the packages that the tests need
        tables, most_rows, n_iter, n_seeds = TABLES[:1], 200, 2, 1
    peers = [] if given.quick else ["Optuna, 5 folds", "Optuna, 1 fold"]
    header("table", "rows", "CPU s", f"test log loss: ours, {n_iter} settings", *peers)
    for name in tables:
        X, y = real_table(name)
        X, y = resample(X, y, replace=False, n_samples=min(most_rows, len(y)), random_state=0)
        runs = [one_run(X, y, n_iter, seed, bool(peers)) for seed in range(n_seeds)]
        seconds, ours, *theirs = np.mean(runs, axis=0)
        cells = (f"{loss:.4f} ({n:.0f} trials)" for n, loss in np.reshape(theirs, (-1, 2)))
        row(name, f"{len(y):,}", seconds, f"{ours:.4f}", *cells)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The winner")
    main()
