"""SparsePerceptron on the teacher problem: recovery, growth in time and memory, and compilation.

python examples/benchmarks/sparse_scaling.py [--quick]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np

from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.datasets import make_sparse_teacher

FIRST_FIT = """
import time
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.datasets import make_sparse_teacher
start = time.process_time()
SparsePerceptron(3).fit(*make_sparse_teacher(100, 4, 3, noise=0.2, random_state=0))
print(f"{time.process_time() - start:.1f}")
"""


def report_recovery(n_rows, n_columns, size, n_seeds):
    print(f"Teacher: {n_rows} rows, {n_columns} columns, {size} unit weights, noise 0.2")
    errors, n_recovered = [], 0
    for seed in range(n_seeds):
        X, y = make_sparse_teacher(n_rows, n_columns, size, noise=0.2, random_state=seed)
        model = SparsePerceptron(size).fit(X, y)
        n_recovered += model.support_.tolist() == list(range(size))
        clean = make_sparse_teacher(50 * n_rows, n_columns, size, random_state=1000 + seed)
        errors.append(1 - model.score(*clean))
    print(f"support recovered in {n_recovered} of {n_seeds}; clean error {np.mean(errors):.2%}")


def cost(n_rows, n_columns, size):
    """CPU seconds and peak megabytes of one fit."""
    X, y = make_sparse_teacher(n_rows, n_columns, size, noise=0.2, random_state=0)
    start = time.process_time()
    SparsePerceptron(size).fit(X, y)
    seconds = time.process_time() - start
    tracemalloc.start()
    SparsePerceptron(size).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def report_growth(shapes, size):
    print(f"\nTen times the table, d = {size}")
    previous = None
    for shape in shapes:
        current = cost(*shape, size)
        line = "{:>7} x {:<6} {:6.2f} s {:7.1f} MB".format(*shape, *current)
        if previous is not None:
            line += "   time x{:.1f}, memory x{:.1f}".format(*current / previous)
        print(line)
        previous = current


def report_compilation():
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": empty_cache}
        for label in ("\nFirst fit, compiling", "First fit, from the cache"):
            command = [sys.executable, "-c", FIRST_FIT]
            seconds = subprocess.check_output(command, env=environment, text=True).strip()
            print(f"{label}: {seconds} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes only")
    if parser.parse_args().quick:
        report_recovery(400, 20, 3, n_seeds=2)
        report_growth([(100, 10), (1000, 10)], size=3)
        return
    report_recovery(2000, 100, 10, n_seeds=5)
    report_growth([(1000, 100), (10_000, 100), (100_000, 100)], size=10)
    report_growth([(2000, 10), (2000, 100), (2000, 1000), (2000, 10_000)], size=10)
    report_compilation()


if __name__ == "__main__":
    main()
