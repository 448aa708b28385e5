"""The ways from the results of many splits to a bound.

The union bound shares delta among all the error patterns that the fits can have, and takes the
exact quantile of each one's gap. It is equation 8 of Bottou, LeCun and Vapnik.
"""

import math
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Ints
from skcv_theory.bounds.split_fits import SplitResults, SplitScorer
from skcv_theory.theory.splits import deviation_quantile, largest_deviation
from skcv_theory.theory.tails import as_written, future_errors_bound


class SplitLimits(NamedTuple):
    deviation: float
    limit: float
    vacuous: bool


def ranked_limits(results: SplitResults, scorer: SplitScorer, rank: int) -> SplitLimits:
    """The gap and the test value of the given rank, from the best."""
    deviation, (low, high) = float(np.sort(results.gaps)[rank - 1]), scorer.extremes
    limit = np.sort(results.test_values)[-rank if scorer.greater_is_better else rank - 1]
    return SplitLimits(deviation, float(limit), deviation >= high - low)


def exact_rank(n_splits: int, delta: float) -> int:
    """The rank of the true quantile among all splits."""
    return math.ceil(n_splits * (1 - as_written(delta)))


def union_limits(results: SplitResults, delta: float, log_count: float) -> SplitLimits:
    """The largest of the union bound's limits on the error rate, over the drawn splits.

    Each split has a limit of its own, which moves with its errors. One number has to serve a fresh
    split too, so it is never below a drawn split's own limit or own value.
    """
    n_train, n_test, level = results.n_train, results.n_test, math.log(delta) - log_count
    gap, n_errors = _widest_quantile(results, level)
    in_training = _error_counts(results)[0].max()
    most_errors = future_errors_bound(in_training, n_train, n_test, log_delta=level)
    deviation = max(gap, float(results.gaps.max()))
    return SplitLimits(
        deviation,
        max(most_errors / n_test, float(results.test_values.max())),
        deviation == 1 or gap == largest_deviation(n_errors, n_train + n_test, n_train),
    )


def union_gap(results: SplitResults, delta: float, log_count: float) -> float:
    """The union bound as one number, given every split. Failed fits use up delta."""
    left = delta - results.n_failed / results.n_splits
    return _widest_quantile(results, math.log(left) - log_count)[0] if left > 0 else 1.0


def _widest_quantile(results: SplitResults, log_eta: float) -> tuple[float, int]:
    """The quantile is not monotone in the error count, so every count that occurred is tried."""
    n = results.n_train + results.n_test
    return max(
        (deviation_quantile(n_errors, n, results.n_train, log_eta=log_eta), n_errors)
        for n_errors in np.unique(_error_counts(results).sum(axis=0)).tolist()
    )


def _error_counts(results: SplitResults) -> Ints:
    """A row for the training side, and a row for the test side."""
    counts = [results.train * results.n_train, results.test * results.n_test]
    return np.rint(counts).astype(np.int64)
