"""A random LightGBM search with `race`, `patience` and `max_time`, in a third of Optuna's time.

Both draw from the same ranges, use the same five folds, stop after 20 rounds without a better log
loss, and refit the winner. Optuna's TPE makes 50 trials on a table that is binned once, and its
median pruner may end a trial after any fold. A quarter of each table is kept for the test.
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
N_TRIALS, N_DRAWS = 50, 500
OUR_TIME = 0.3  # `max_time` over Optuna's time. The rest of a third is for the draws and the refit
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


def by_race(X: Any, y: np.ndarray, folds: list, seconds: float, seed: int) -> Any:
    space = {
        name: (LogUniformCount if isinstance(low, int) else stats.loguniform)(low, high)
        for name, (low, high) in RANGES.items()
    }
    return RandomizedPathSearchCV(
        BOOSTER,
        space,
        n_iter=N_DRAWS,
        scoring="neg_log_loss",
        cv=folds,
        race=True,
        patience=PATIENCE,
        max_time=seconds,
        random_state=seed,
    ).fit(X, y)


def by_optuna(X: Any, y: np.ndarray, folds: list, seed: int) -> Any:
    import optuna

    fixed = {"objective": "binary", "num_threads": 1, "verbose": -1, "feature_pre_filter": False}
    binned = lightgbm.Dataset(X, y, params=fixed, free_raw_data=False)
    sides = [[binned.subset(sorted(rows)) for rows in fold] for fold in folds]

    def loss_of(trial: optuna.Trial) -> float:
        for name, (low, high) in RANGES.items():
            suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
            suggest(name, low, high, log=True)
        losses, rounds = [], []
        for number, (train, test) in enumerate(sides):
            stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)]
            model = lightgbm.train(
                fixed | trial.params, train, MOST_ROUNDS, [test], callbacks=stopping
            )
            losses.append(model.best_score["valid_0"]["binary_logloss"])
            rounds.append(model.best_iteration)
            trial.report(np.mean(losses), number)
            if trial.should_prune():
                raise optuna.TrialPruned
        trial.set_user_attr("n_estimators", round(np.mean(rounds)))
        return float(np.mean(losses))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(loss_of, N_TRIALS)
    return clone(BOOSTER).set_params(**study.best_params, **study.best_trial.user_attrs).fit(X, y)


def one_run(X: Any, y: np.ndarray, seed: int, with_optuna: bool) -> list[float]:
    """The seconds and the test loss of ours, and then of Optuna."""
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y))

    def measured(search: Any, *arguments: float) -> list[float]:
        start = time.perf_counter()
        model = search(X, y, folds, *arguments, seed)
        return [time.perf_counter() - start, log_loss(y_test, model.predict_proba(X_test))]

    if not with_optuna:
        return measured(by_race, 0.3)
    theirs = measured(by_optuna)
    return measured(by_race, OUR_TIME * theirs[0]) + theirs


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=5, help="runs on each table")
    given = options.parse_args()
    tables, most_rows, n_seeds = TABLES, 15_000, given.seeds
    of_optuna = ["Optuna's", "ours less Optuna's", "Optuna, s", "our time over that"]
    if given.quick:  # Optuna is not among the packages that the tests need
        tables, most_rows, n_seeds, of_optuna = TABLES[:1], 200, 1, []
    header("table", "rows", "our test loss", *of_optuna)
    for name in tables:
        X, y = real_table(name)
        X, y = resample(X, y, replace=False, n_samples=min(most_rows, len(y)), random_state=0)
        runs = np.array([one_run(X, y, seed, bool(of_optuna)) for seed in range(n_seeds)])
        our_seconds, our_loss, *theirs = runs.mean(axis=0)
        cells = [f"{our_loss:.4f}"]
        if theirs:
            seconds, loss = theirs
            behind = f"{our_loss - loss:+.4f} ± {stats.sem(runs[:, 1] - runs[:, 3]):.4f}"
            cells += [f"{loss:.4f}", behind, seconds, our_seconds / seconds]
        row(name, f"{len(y):,}", *cells)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The winner")
    main()
