"""How often estimates hold the true value, what that costs in width, and how long they take."""

from functools import cache, partial

import numpy as np
from scipy import signal, stats
from sklearn import metrics

from skcv_theory import estimate_predictions
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.estimates.after_search import estimate_after_search
from skcv_theory.estimates.estimation import estimate_holdout

from common import best_times, header, options, row
from populations import holdouts, population

given = options(__doc__, "tails", "coverage", "widths", "speed")
N_RUNS = 1 if given.quick else 400
RMSE, MAE = "root_mean_squared_error", "mean_absolute_error"
FUNCTIONS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
    MAE: metrics.mean_absolute_error,
    RMSE: metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
}
OF_LABELS = list(FUNCTIONS)[:5]
ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "Student's t, 3 degrees": lambda rng, n: rng.standard_t(3, size=n),
}


@cache
def numbers(name):
    """A real table, or else simulated errors on a signal of twice their spread."""
    if name not in ERRORS:
        return population(name)
    rng, n = np.random.default_rng(0), 1000 if given.quick else 2_000_000
    errors = ERRORS[name](rng, n)
    predictions, noise = rng.normal(size=(2, n)) * errors.std()
    return np.column_stack([2 * predictions, 2 * predictions + noise / 2]), 2 * predictions + errors


def estimate(X, y, metric, is_pair=False, **more):
    X = (X > 0.5) * 1 if metric in OF_LABELS else X
    more |= {"versus": X[:, 1]} if is_pair else {}
    return estimate_predictions(y, X[:, 0], metric, **{"n_resamples": 1000} | more)


def value(X, y, metric, is_pair=False):
    X = (X > 0.5) * 1 if metric in OF_LABELS else X
    return FUNCTIONS[metric](y, X[:, 0]) - (FUNCTIONS[metric](y, X[:, 1]) if is_pair else 0)


def coverage_of(estimates, truth):
    """The share of intervals that hold the truth. Refusals are counted apart."""
    held, n_refused = [], 0
    for make in estimates:
        try:
            found = make()
            held.append(found.lower <= truth <= found.upper)
        except ValueError:
            n_refused += 1
    return f"{np.mean(held):.0%}" + f" ({n_refused} refused)" * (n_refused > 0)


def on_rows(table, n_rows, *asked):
    samples = holdouts(*table, n_rows, N_RUNS)
    return coverage_of(
        (partial(estimate, *each, *asked) for each in samples), value(*table, *asked)
    )


def tails():
    header("coverage of 95%: errors", "rows", "MAE", "RMSE", "R²", "difference in RMSE")
    for name in ["lognormal"] if given.quick else ["houses", "wages", *ERRORS]:
        for n_rows in (50, 500):
            cases = [(MAE,), (RMSE,), ("r2",), (RMSE, True)]
            row(name, n_rows, *(on_rows(numbers(name), n_rows, *case) for case in cases))


def on_groups(n_groups, as_groups):
    (X, y), rng = population("unions"), np.random.default_rng(0)  # eight rows a man, in order
    for _ in range(N_RUNS):
        rows = (8 * rng.integers(len(y) // 8, size=(n_groups, 1)) + np.arange(8)).ravel()
        groups = np.arange(len(rows)) // 8 if as_groups else None
        yield partial(estimate, X[rows], y[rows], "roc_auc", groups=groups)


def on_a_series(memory, block_length):
    rng = np.random.default_rng(0)
    for _ in range(N_RUNS):
        shocks = rng.normal(scale=(1 - memory**2) ** 0.5, size=1000)
        X = signal.lfilter([1], [1, -memory], shocks)[-500:, None]
        yield partial(estimate, X, np.zeros(500), MAE, block_length=block_length)


def after_a_choice(by_folds):
    rng, rows, more = np.random.default_rng(0), np.arange(200), {"classes": np.arange(2)}
    for _ in range(N_RUNS // 4 or 1 if by_folds else N_RUNS):
        y, guesses = rng.integers(2, size=200), rng.integers(2, size=(100, 200))
        best = (guesses == y).mean(axis=1).argmax()
        if by_folds:
            search = {"folds": rows % 5, "winner": best, "scoring": "accuracy", "name": "a coin"}
            responses = {"predict": guesses}
            yield partial(
                estimate_after_search, y, responses, rows, n_resamples=300, **search | more
            )
        else:
            share = {"n_candidates": 100, "log_share": -np.log(100)}
            responses = {"predict": guesses[best]}
            winner = HoldoutPredictions(model="a coin", y=y, responses=responses, **share | more)
            yield partial(estimate_holdout, winner, n_resamples=1000)


def coverage():
    header("two-sided 95% estimate", "coverage")
    for table, metric, sizes in [
        ("credit", "roc_auc", [100]),
        ("credit", "average_precision", [100, 500]),
        ("credit", "log_loss", [100]),
        ("credit", "matthews_corrcoef", [100]),
        ("default", "average_precision", [200, 1000]),
        ("default", "log_loss", [200]),
        *(("default", metric, [200]) for metric in OF_LABELS[:4]),
    ][: 1 if given.quick else None]:
        for n in sizes:
            row(f"{metric}, {table}, {n:,} rows", on_rows(population(table), n, metric))
    for metric in ("average_precision", "log_loss"):
        found = on_rows(population("credit"), 200, metric, True)
        row(f"difference in {metric}, credit, 200 rows", found)
    for n, units in [] if given.quick else [(15, "groups"), (60, "groups"), (60, "rows")]:
        found = coverage_of(
            on_groups(n, units == "groups"), value(*population("unions"), "roc_auc")
        )
        row(f"roc_auc, unions, {n} men, drawn as {units}", found)
    for memory, length in [(0.8, None), (0.8, 25), (0.98, 25)]:
        drawn = f"blocks of {length}" if length else "drawn as rows"
        found = coverage_of(on_a_series(memory, length), (2 / np.pi) ** 0.5)
        row(f"{MAE}, 500 steps of autocorrelation {memory}, {drawn}", found)
    for by_folds, where in [(False, "on a holdout of 200"), (True, "in cross-validation on 200")]:
        row(f"accuracy, best of 100 coins {where}", coverage_of(after_a_choice(by_folds), 0.5))


def widths():
    statistics = {
        MAE: lambda y, p, axis: abs(y - p).mean(axis),
        RMSE: lambda y, p, axis: ((y - p) ** 2).mean(axis) ** 0.5,
        "r2": lambda y, p, axis: 1 - ((y - p) ** 2).mean(axis) / y.var(axis),
    }
    header("normal errors: width over SciPy's BCa, rows", "MAE", "RMSE", "R²")
    for n_rows in [20] if given.quick else [20, 50, 100, 500]:
        sums = np.zeros((len(statistics), 2))
        for X, y in holdouts(*numbers("normal"), n_rows, N_RUNS // 4 or 1):
            for own, (metric, statistic) in zip(sums, statistics.items(), strict=True):
                ours, more = estimate(X, y, metric), {"n_resamples": 1000, "random_state": 0}
                theirs = stats.bootstrap((y, X[:, 0]), statistic, paired=True, **more)
                own += ours.upper - ours.lower, np.ptp(theirs.confidence_interval)
        row(n_rows, *(f"{ours / theirs:.2f}" for ours, theirs in sums))


def speed():
    header("2,000 resamples", "rows", "seconds", "a loop over scikit-learn's metric", "ratio")
    for metric, sizes in [
        ("accuracy", [1_000_000]),
        ("matthews_corrcoef", [200_000]),
        ("r2", [1000, 1_000_000]),
        ("log_loss", [1_000_000]),
        ("roc_auc", [1000, 50_000]),
        ("average_precision", [1000, 50_000]),
    ]:
        for n in [100] if given.quick else sizes:
            rng, n_looped = np.random.default_rng(0), 2 if given.quick or n > 1000 else 50
            y = (rng.random(n) < 0.3).astype(float if metric == "r2" else int)
            X = stats.norm.cdf(y[:, None] - 0.7 + rng.normal(size=(n, 1)))

            def loop(X=X, y=y, metric=metric, rng=rng, n_looped=n_looped):
                for rows in rng.integers(len(y), size=(n_looped, len(y))):
                    value(X[rows], y[rows], metric)

            work = partial(estimate, X, y, metric, n_resamples=2000)
            ours, theirs = best_times(work, loop, repeats=2)
            theirs *= 2000 / n_looped
            row(metric, f"{n:,}", ours, theirs, f"{theirs / ours:.0f}")


for part in given.parts:
    {"tails": tails, "coverage": coverage, "widths": widths, "speed": speed}[part]()
