"""Fit a model on many splits of one data set, and keep a metric's value on both sides of each."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.failures import Failure, Failures, attempt
from skcv_theory._utils.parallel import attempt_each, repeat_seeded
from skcv_theory._utils.rows import Rows, copy_of
from skcv_theory._utils.seeds import seeded
from skcv_theory.bounds.splitting import Splitting
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.metrics.base import Metric, UndefinedMetric
from skcv_theory.metrics.losses import ErrorRate
from skcv_theory.metrics.names import is_several, methods_needed, resolve
from skcv_theory.metrics.outcomes import Outcomes, Targets, finite_numbers, positions


class SplitScore(NamedTuple):
    """Each number is NaN where the metric is undefined."""

    train: float
    test: float
    gap: float
    pattern: bytes | None = None  # a digest of which rows were wrong


@dataclass(frozen=True)
class SplitScorer:
    """One metric on one data set. Its classes are those of all rows, whichever a fit has seen.

    A metric whose best value lies inside its range is taken as the distance from that value.
    """

    metric: Metric
    targets: Targets
    name: str
    quantity: str  # the name in words

    @classmethod
    def of(cls, metric: Any, pos_label: Any, y: Array, is_classification: bool) -> Self:
        if is_several(metric):
            raise ValueError(f"metric must be one metric; make a report for each of {metric!r}.")
        classes = None
        if is_classification:
            classes = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
            metric = "error" if metric is None else metric
            if metric == "error" and y.ndim > 1:
                raise ValueError("The error rate needs y to have one output. Name another metric.")
        targets = Targets(y, classes)
        perfect = dict.fromkeys(methods_needed(metric) | {"predict"}, y)
        if classes is not None and y.ndim == 1 and len(perfect) > 1:
            perfect = dict.fromkeys(perfect, np.eye(len(classes))[targets.codes]) | {"predict": y}
        found = resolve(metric, Outcomes(targets, perfect), pos_label)
        if targets.n_classes == 1 and found != ErrorRate():
            raise ValueError(f"{found.name} needs two classes or more, and y has only one.")
        name, quantity, ideal = found.name, found.quantity(targets), found.ideal
        if ideal is not None:
            name, quantity = f"|{name} - {ideal:g}|", f"distance from {ideal:g} of the {quantity}"
        return cls(found, targets, name, quantity)

    @property
    def counts_errors(self) -> bool:
        return self.metric == ErrorRate()

    @property
    def greater_is_better(self) -> bool:
        return self.metric.ideal is None and self.metric.greater_is_better

    @property
    def extremes(self) -> tuple[float, float]:
        return self.metric.extremes(self.targets) if self.metric.ideal is None else (0.0, math.inf)

    def respond(self, model: Estimator, X: Table) -> Outcomes:
        """What the metric needs of a fitted model. X may be overwritten."""
        if self.counts_errors:
            return Outcomes(self.targets, {"predict": np.ravel(model.predict(X))})
        methods = [method for method in self.metric.methods if hasattr(model, method)][:1]
        found = HoldoutPredictions.collect(
            model,
            X,
            self.targets.y,
            name=self.name,
            respond=lambda method: getattr(model, method)(copy_of(X)),
            methods=methods,
        )
        responses = dict(found.responses)
        for method, values in found.responses.items():
            if values.dtype.kind == "f":
                finite_numbers(values, method)
            if method != "predict" and found.classes is not None:
                responses[method] = self._of_all_classes(method, values, found.classes)
        return Outcomes(self.targets, responses, found.failures)

    def score(self, outcomes: Outcomes, train: Ints) -> SplitScore | Failure:
        if self.counts_errors:
            return self._count_errors(outcomes.responses["predict"], train)
        sides = train, np.delete(np.arange(len(self.targets)), train)
        if not {*outcomes.responses, *outcomes.failures} & set(self.metric.methods):
            outcomes.method_among(self.metric.methods)  # raises, since no split would do better
        # The user's function, or the model's responses, may fail on some splits only.
        values = attempt(lambda: list(map(partial(self._value, outcomes), sides)))
        if isinstance(values, Failure):
            return values
        return SplitScore(values[0], values[1], abs(values[1] - values[0]))

    def _count_errors(self, predictions: Array, train: Ints) -> SplitScore:
        wrong = predictions != self.targets.y
        n_train, n_test = len(train), len(wrong) - len(train)
        in_train = int(np.count_nonzero(wrong[train]))
        in_test = int(np.count_nonzero(wrong)) - in_train
        # In integers, so that equal gaps are equal floats, and match the union bound's.
        gap = abs(in_test * n_train - in_train * n_test) / (n_train * n_test)
        pattern = hashlib.sha256(np.packbits(wrong).data).digest()
        return SplitScore(in_train / n_train, in_test / n_test, gap, pattern)

    def _value(self, outcomes: Outcomes, rows: Ints) -> float:
        try:
            value = self.metric.value(outcomes.take(rows, self.targets.take(rows)))
        except UndefinedMetric:
            return math.nan
        return value if self.metric.ideal is None else abs(value - self.metric.ideal)

    def _of_all_classes(self, method: str, scores: Array, own_classes: Array) -> Array:
        """A class that the fit did not see has the probability 0, and the lowest decision."""
        classes = self.targets.classes
        if classes is None or self.targets.y.ndim > 1 or np.array_equal(own_classes, classes):
            return scores
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        lowest = 0 if method == "predict_proba" else scores.min() - 1
        padded = np.full((len(scores), len(classes)), lowest, scores.dtype)
        padded[:, positions(own_classes, classes)] = scores
        return padded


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
