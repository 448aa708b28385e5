"""Certificates beside the usual intervals, and their speed, also by subgroup."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from skcv_theory import certify_predictions, estimate_predictions
from skcv_theory.metrics import CappedAbsoluteError, Cost, ErrorQuantile, FBeta

from common import best_times, data_sets, header, options, peak_bytes, row
from populations import holdouts, out_of_fold, population

given = options(__doc__, "widths", "speed", "subgroups")
Z = stats.norm.isf(0.05)


def t_limit(X, y):
    losses = (X[:, 0] - y) ** 2
    return losses.mean() + stats.t.isf(0.05, len(y) - 1) * losses.std(ddof=1) / len(y) ** 0.5


def hoeffding_bentkus_limit(X, y):
    from mapie.risk_control.methods import compute_hoeffding_bentkus_p_value as p_value

    low = mean = np.mean((X[:, 0] - y) ** 2)
    high = 1 - 1e-9
    for _ in range(3):
        grid = np.linspace(low, high, 40)
        first = np.argmax(p_value(np.array([mean]), len(y), grid)[0] <= 0.05)
        low, high = grid[first - 1], grid[first]
    return high


def delong_limit(X, y):
    ranks, placements = stats.rankdata(X[:, 0]), []
    for own in (y == 1, y == 0):
        placements.append((ranks[own] - stats.rankdata(X[own, 0])) / np.sum(~own))
    return (
        placements[0].mean() - Z * sum(each.var(ddof=1) / len(each) for each in placements) ** 0.5
    )


def compare(metric, function, tables, peers):
    def ours(X, y):
        return certify_predictions(y, X[:, 0], metric).limit

    def bootstrap(X, y):
        return estimate_predictions(y, X[:, 0], metric, side="worst", n_resamples=400).limit

    methods = {"certify": ours, **peers, "bootstrap": bootstrap}
    header(
        "table", metric.removeprefix("neg_"), "rows", *methods, *(f"over {name}" for name in peers)
    )
    for name, (X, y) in tables.items():
        truth, sign = function(y, X[:, 0]), -1 if metric.startswith("neg_") else 1
        for n_rows, n_runs in [(100, 3)] if given.quick else [(100, 400), (1000, 150)]:
            samples = list(holdouts(X, y, n_rows, n_runs))
            observed = np.array([function(truths, said[:, 0]) for said, truths in samples])
            limits = np.array([[f(*sample) for sample in samples] for f in methods.values()])
            widths = (sign * (observed - limits)).mean(axis=1)
            misses = (sign * (limits - truth) > 0).mean(axis=1)
            cells = [
                f"{width:.4f} ({miss:.0%})" for width, miss in zip(widths, misses, strict=True)
            ]
            row(name, truth, f"{n_rows:,}", *cells, *(f"{widths[0] / w:.2f}" for w in widths[1:-1]))


def widths():
    print("\nDistance from the observed value to the one-sided 95% limit (and how often it missed)")
    tables = {
        name: population(name) for name in ["credit", "churn", "default"][: 1 if given.quick else 3]
    }
    sets = data_sets(given.data)
    if not given.quick:
        tables |= {
            name: out_of_fold(*sets[name]) for name in ("spambase", "breast_cancer") if name in sets
        }
    peers = {"t": t_limit} | (
        {"Hoeffding-Bentkus": hoeffding_bentkus_limit}
        if find_spec("mapie") and not given.quick
        else {}
    )
    compare("neg_brier_score", brier_score_loss, tables, peers)
    compare("roc_auc", roc_auc_score, tables, {"DeLong": delong_limit})


def made_up(n_rows):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.3).astype(int)
    return stats.norm.cdf(y[:, None] - 0.7 + rng.normal(size=(n_rows, 2))), y


def speed():
    sizes = (100, 200) if given.quick else (1000, 1_000_000)
    cases = {
        "accuracy": "accuracy",
        "cost": Cost([[0, 1], [5, 0]]),
        "F2": FBeta(2),
        "observed to expected": "observed_to_expected",
        "Brier score": "brier_score",
        "Brier score, versus": "brier_score",
        "Brier score, class mix": "brier_score",
        "AUC": "roc_auc",
        "AUC, versus": "roc_auc",
        "balanced accuracy, versus": "balanced_accuracy",
        "macro F1, groups, versus": "f1_macro",
        "capped error, groups": CappedAbsoluteError(0.9),
        "error quantile, groups": ErrorQuantile(0.9),
    }

    def work(name, X, y):
        return partial(
            certify_predictions,
            y,
            X[:, 0],
            cases[name],
            side="both",
            threshold=None if "error" in name else 0.5,
            versus=X[:, 1] if "versus" in name else None,
            groups=np.arange(len(y)) // 4 if "groups" in name else None,
            class_mix="observed" if "mix" in name else None,
        )

    header("two-sided certificate", *(f"seconds, {n:,} rows" for n in sizes), "bytes a row")
    samples = [made_up(n) for n in sizes]
    for name in cases:
        small, large = (work(name, *sample) for sample in samples)
        times = best_times(small, repeats=1 if given.quick else 5) + best_times(large, repeats=1)
        row(name, *times, "" if given.quick else round(peak_bytes(large) / sizes[1]))


def subgroups():
    n_rows, n_subgroups = (200, 2) if given.quick else (1_000_000, 100)
    (X, y), codes = made_up(n_rows), np.random.default_rng(1).integers(n_subgroups, size=n_rows)
    text = np.array([f"site {number}" for number in range(n_subgroups)])[codes]
    columns = {"integers": codes, "pandas text": pd.Series(text), "NumPy text": text}
    print(f"\nThe time for {n_subgroups} subgroups of {n_rows:,} rows, over that for the whole")
    header("certificate", "seconds for the whole", *(f"by {name}" for name in columns))
    for metric in ("accuracy", "recall", "f1", "brier_score", "observed_to_expected", "roc_auc"):
        whole = partial(certify_predictions, y, X[:, 0], metric, threshold=0.5)
        works = [partial(whole, by=column) for column in columns.values()]
        first, *rest = best_times(whole, *works, repeats=1 if given.quick else 2)
        row(metric, first, *(f"{each / max(first, 1e-6):.1f}" for each in rest))


for part in given.parts:
    {"widths": widths, "speed": speed, "subgroups": subgroups}[part]()
