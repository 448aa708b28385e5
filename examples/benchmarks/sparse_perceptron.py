"""SparsePerceptron against abess and scikit-learn's L1 path: errors, time and held-out error.

    python examples/benchmarks/sparse_perceptron.py --data FOLDER --reference FILE

FOLDER holds .npz files with `X` and a 0/1 `y`. FILE is JSON of the form
{"errors": {set: {d: {"best_peer_retuned": count, "optimum": count or null}}}}.
abess is GPL and no dependency of this package: install it yourself. --quick needs none of these.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import l1_min_c

from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron

L1 = {"l1_ratio": 1} if LogisticRegression().l1_ratio is not None else {"penalty": "l1"}


def our_path(X, y, sizes, **params):
    path = SparsePerceptron(**params).fit_path(X, y, sizes)
    return [path.model(index) for index in range(len(sizes))]


def abess_path(X, y, sizes):
    """One call fits the whole path, but keeps only one of its models."""
    import abess

    return abess.LogisticRegression(support_size=sizes).fit(X, y)


def abess_models(X, y, sizes):
    return [abess_path(X, y, [size]) for size in sizes]


def l1_path(X, y, sizes):
    """For each size, the last support on the L1 path that fits it, fitted again without penalty."""
    lasso = LogisticRegression(solver="liblinear", random_state=0, **L1)
    supports = [np.zeros(X.shape[1], dtype=bool)]
    for C in l1_min_c(X, y, loss="log") * np.logspace(0, 4, 100):
        supports.append(lasso.set_params(C=C).fit(X, y).coef_[0] != 0)
        if supports[-1].sum() > sizes[-1] or supports[-1].all():
            break
    models = []
    for size in sizes:
        used = [support for support in supports if support.sum() <= size][-1]
        model = LogisticRegression(C=1e6, max_iter=1000).fit(X * used, y)
        model.coef_ *= used
        models.append(model)
    return models


def cpu_time(function, *arguments, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds)


def count_errors(models, X, y):
    return np.array([np.count_nonzero(model.predict(X) != y) for model in models])


def sizes_for(X, largest):
    return list(range(1, min(largest, X.shape[1]) + 1))


def report_times(sets, paths, largest, repeats):
    print(f"\nCPU seconds for the path to d = {largest}, best of {repeats}")
    totals = dict.fromkeys(paths, 0.0)
    for name, (X, y) in sets.items():
        arguments = scale(X), y, sizes_for(X, largest)
        times = {key: cpu_time(path, *arguments, repeats=repeats) for key, path in paths.items()}
        totals = {key: totals[key] + times[key] for key in paths}
        print(f"{name:14}", *(f"{key} {seconds:6.3f} " for key, seconds in times.items()))
    print(f"{'all':14}", *(f"{key} {seconds:6.3f} " for key, seconds in totals.items()))
    for key in list(paths)[1:]:
        print(f"ours / {key}: {totals['ours'] / totals[key]:.1f}")


def report_errors(sets, methods, largest, n_folds):
    print(f"\nAt d = 3, 5 and {largest}: training errors | held-out error over {n_folds} folds")
    for name, (X, y) in sets.items():
        sizes = sorted({min(size, X.shape[1]) for size in (3, 5, largest)})
        folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(X, y))
        for key, fit in methods.items():
            held_out = 0
            for train, test in folds:
                scaler = StandardScaler().fit(X[train])
                models = fit(scaler.transform(X[train]), y[train], sizes)
                held_out += count_errors(models, scaler.transform(X[test]), y[test])
            training = count_errors(fit(scale(X), y, sizes), scale(X), y)
            print(f"{name:14} {key:6}", *training, "|", *(f"{n / len(y):.3f}" for n in held_out))


def report_reference(sets, reference, n_seeds):
    for effort in (1, 10):
        print(f"\nTraining errors / the best peer's with a retuned intercept, effort={effort}")
        for seed in range(n_seeds):
            ratios, n_worse = [], 0
            for name, entries in reference.items():
                X, y = sets[name]
                sizes = sorted(map(int, entries))
                ours = count_errors(our_path(X, y, sizes, effort=effort, random_state=seed), X, y)
                peers = np.array([entries[str(size)]["best_peer_retuned"] for size in sizes])
                ratios.extend((ours / peers)[np.array(sizes) >= 3])
                n_worse += np.count_nonzero(ours > peers)
                if seed == 0:
                    cells = zip(sizes, ours, peers, strict=True)
                    print(f"{name:14}", *(f"d={d}: {a}/{b} " for d, a, b in cells))
            print(f"seed {seed}: geometric mean for d >= 3 {gmean(ratios):.3f}, worse in {n_worse}")


def report_proofs(sets, reference):
    print("\nsolver='exact'")
    for name, entries in reference.items():
        X, y = sets[name]
        for size, entry in entries.items():
            if entry["optimum"] is not None or X.shape[1] <= 3:
                start = time.process_time()
                model = SparsePerceptron(int(size), solver="exact").fit(X, y)
                print(
                    f"{name:14} d={size}: {count_errors([model], X, y)[0]} errors, known optimum "
                    f"{entry['optimum']}, proved {model.optimal_}, "
                    f"{time.process_time() - start:.2f} s"
                )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--reference", type=Path, metavar="FILE")
    parser.add_argument("--seeds", type=int, default=1, help="for the comparison with FILE")
    parser.add_argument("--quick", action="store_true", help="one small set, without abess")
    options = parser.parse_args()
    if options.reference and not options.data:
        parser.error("--reference needs --data")

    sets = {"breast_cancer": load_breast_cancer(return_X_y=True)}
    if options.data:
        files = {path.stem: np.load(path) for path in sorted(options.data.glob("*.npz"))}
        sets = {name: (file["X"], file["y"]) for name, file in files.items()}
        if not sets:
            parser.error(f"{options.data} holds no .npz file")
    paths = {"ours": our_path, "L1": l1_path}
    methods = dict(paths)
    if not options.quick:
        paths["abess"], methods["abess"] = abess_path, abess_models

    warnings.simplefilter("ignore", ConvergenceWarning)  # the peers' solvers, on separable folds
    X, y = next(iter(sets.values()))
    our_path(X, y, [3])  # compile
    largest, repeats, n_folds = (5, 1, 2) if options.quick else (10, 3, 5)
    report_times(sets, paths, largest, repeats)
    report_errors(sets, methods, largest, n_folds)
    if options.reference:
        reference = json.loads(options.reference.read_text())["errors"]
        report_proofs(sets, reference)
        report_reference(sets, reference, options.seeds)


if __name__ == "__main__":
    main()
