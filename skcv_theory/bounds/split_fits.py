"""Fit a model on many splits of one data set, and keep a few numbers from each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.base import clone

from skcv_theory._typing import Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, Failures, attempt
from skcv_theory._utils.parallel import attempt_each, repeat_seeded
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import seeded
from skcv_theory.bounds.split_scores import SplitScore, SplitScorer
from skcv_theory.bounds.splitting import Splitting
from skcv_theory.metrics.outcomes import Outcomes


@dataclass(frozen=True)
class SplitResults:
    """`train` and `test` have the splits whose fit succeeded, with NaN where it is undefined.

    `gaps` and `test_values` have all splits, with the worst value in place of any that is missing.
    """

    n_train: int
    n_test: int
    train: Floats
    test: Floats
    gaps: Floats
    test_values: Floats
    n_patterns: int  # of wrong rows

    @property
    def n_splits(self) -> int:
        return len(self.gaps)

    @property
    def n_failed(self) -> int:
        return self.n_splits - len(self.test)


@dataclass(frozen=True)
class SplitFitter:
    """Fits `estimator` on splits of `rows`. Workers draw each random split from its own seed."""

    estimator: Estimator
    rows: Rows
    splitting: Splitting
    scorer: SplitScorer
    n_jobs: int | None
    verbose: int

    def random_splits(self, n_splits: int, rng: np.random.Generator) -> SplitResults:
        """Independent splits, each with its own order of rows and its own learner's seed."""
        failures, options = Failures(), {"n_jobs": self.n_jobs, "verbose": self.verbose}
        scores = repeat_seeded(self._fit_random, n_splits, rng, failures, raises=True, **options)
        return self._collect(scores, failures)

    def every_split(self) -> SplitResults:
        """All splits, with the rows in their given order."""
        failures = Failures()
        scores = attempt_each(
            self._fit_listed,
            self.splitting.every(),
            failures,
            total=self.splitting.count(),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            raises=True,
        )
        return self._collect(scores, failures)

    def _fit_random(self, rng: np.random.Generator) -> SplitScore | Failure:
        train = self.splitting.draw(rng)
        return self._score(seeded(self.estimator, rng), train)

    def _fit_listed(self, train: Ints) -> SplitScore | Failure:
        return self._score(clone(self.estimator), train)

    def _score(self, model: Estimator, train: Ints) -> SplitScore | Failure:
        found = attempt(partial(self._fit, model, train))
        return found if isinstance(found, Failure) else self.scorer.score(found, train)

    def _fit(self, model: Estimator, train: Ints) -> Outcomes:
        subset = self.rows.take(train)
        model.fit(subset.X, subset.y, **subset.fit_params)
        return self.scorer.respond(model, self.rows.inputs_for(train))

    def _collect(self, scores: Iterable[SplitScore], failures: Failures) -> SplitResults:
        scores = list(scores)
        n_splits = len(scores) + len(failures)
        failures.report(n_splits, "count as the worst value")
        train, test, gaps = np.array([score[:3] for score in scores]).T
        low, high = self.scorer.extremes

        def completed(values: Floats, worst: float) -> Floats:
            return np.append(np.where(np.isnan(values), worst, values), [worst] * len(failures))

        return SplitResults(
            self.splitting.n_train,
            self.splitting.n_test,
            train,
            test,
            completed(gaps, high - low),
            completed(test, low if self.scorer.greater_is_better else high),
            len({score.pattern for score in scores}),
        )
