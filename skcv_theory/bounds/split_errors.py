"""Fit a classifier on many splits of one data set, and keep a few numbers from each."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import attempt_each, repeat_seeded
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import seeded

MAX_EXACT_SPLITS = 200_000


class OneSplit(NamedTuple):
    train_errors: int
    test_errors: int
    pattern: bytes | None  # a digest of which rows were wrong


@dataclass(frozen=True)
class SplitErrors:
    """The error counts of the splits whose fit succeeded."""

    n_train: int
    n_test: int
    train: Ints
    test: Ints
    n_failed: int
    n_patterns: int  # meaningful only when every split was fitted

    @property
    def n_splits(self) -> int:
        return len(self.train) + self.n_failed

    @property
    def gaps(self) -> Floats:
        scaled = np.abs(self.test * self.n_train - self.train * self.n_test)
        return self._with_failures(scaled / (self.n_train * self.n_test))

    @property
    def test_rates(self) -> Floats:
        return self._with_failures(self.test / self.n_test)

    def _with_failures(self, values: Floats) -> Floats:
        return np.concatenate([values, np.ones(self.n_failed)])


@dataclass(frozen=True)
class SplitFitter:
    """Fits `estimator` on splits of `rows`. Workers rebuild each split from a few integers."""

    estimator: Estimator
    rows: Rows
    labels: Array
    n_train: int
    n_jobs: int | None
    verbose: int

    def random_splits(self, n_splits: int, rng: np.random.Generator) -> SplitErrors:
        """Independent splits, each with its own order of rows and its own learner's seed."""
        failures, options = Failures(), {"n_jobs": self.n_jobs, "verbose": self.verbose}
        splits = repeat_seeded(self._fit_random, n_splits, rng, failures, **options)
        return self._collect(splits, failures)

    def every_split(self) -> SplitErrors:
        """All splits, with the rows in their given order."""
        n = len(self.rows)
        smaller = min(self.n_train, n - self.n_train)
        # The first test spares computing a number with millions of digits.
        if smaller > 20 or (n_splits := math.comb(n, smaller)) > MAX_EXACT_SPLITS:
            raise ValueError(
                f"method='exact' would fit all C({n}, {self.n_train}) splits, and the limit is "
                f"{MAX_EXACT_SPLITS:,} (20 rows in halves). Use method='resample'."
            )
        failures, sides = Failures(), combinations(range(n), smaller)
        splits = attempt_each(
            self._fit_listed,
            sides,
            failures,
            total=n_splits,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        return self._collect(splits, failures)

    def _fit_random(self, rng: np.random.Generator) -> OneSplit:
        train = rng.permutation(len(self.rows))[: self.n_train]
        return self._fit(seeded(self.estimator, rng), train, wants_pattern=False)

    def _fit_listed(self, smaller_side: tuple[int, ...]) -> OneSplit:
        train = np.array(smaller_side)
        if len(train) != self.n_train:
            train = np.delete(np.arange(len(self.rows)), train)
        return self._fit(clone(self.estimator), train, wants_pattern=True)

    def _fit(self, model: Estimator, train: Ints, *, wants_pattern: bool) -> OneSplit:
        subset = self.rows.take(train)
        model.fit(subset.X, subset.y, **subset.fit_params)
        wrong = np.ravel(model.predict(self.rows.inputs_for(train))) != self.labels
        n_wrong, train_errors = np.count_nonzero(wrong), np.count_nonzero(wrong[train])
        pattern = hashlib.sha256(wrong.tobytes()).digest() if wants_pattern else None
        return OneSplit(int(train_errors), int(n_wrong - train_errors), pattern)

    def _collect(self, splits: Iterable[OneSplit], failures: Failures) -> SplitErrors:
        counts, patterns = [], set()
        for split in splits:
            counts.append(split[:2])
            patterns.add(split.pattern)
        failures.report(len(counts) + len(failures), "count as the worst value")
        train, test = np.array(counts).T
        n_test = len(self.rows) - self.n_train
        return SplitErrors(self.n_train, n_test, train, test, len(failures), len(patterns))
