"""The three ways in which rows can be drawn, and each one's limit on a mean and on a rate.

A `side` is 1 for an upper limit and -1 for a lower one. A `level` is the log of the chance of
failing. `ranges` holds the least and the greatest value for a row of each label.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import FN, FP, TN, TP, CountRatio, confusion_codes
from skcv_theory.theory.means import mean_bound, ratio_bound
from skcv_theory.theory.tails import risk_bound

_MOST_TABLES = 2**62  # that an integer can number


@dataclass(frozen=True, eq=False)
class Independent:
    """Each row is drawn on its own."""

    targets: Targets

    @property
    def weights(self) -> Floats | None:
        """What makes the rows at hand stand for those that the statement is about."""
        return None

    def mean(
        self, values: Floats, ranges: Floats, among: Array | None, side: int, level: float
    ) -> float:
        """A limit on the mean of `values` over the rows whose label is `among` those marked."""
        rows = np.ones(len(values), bool) if among is None else among[self.targets.codes]
        return _mean_limit(values[rows], ranges.min(), ranges.max(), side, level)

    def rate(
        self, ratio: CountRatio, outcomes: Outcomes, code: int, side: int, level: float
    ) -> float:
        return _ratio_limit(ratio, np.eye(4), outcomes.one_vs_rest_counts[code], side, level)

    def ratio_of_means(self, events: Floats, risks: Floats, side: int, level: float) -> float:
        """A limit on the mean of `events` over that of `risks`. Both lie in [0, 1]."""
        part, rest = (events, risks)[::side]
        ratio = ratio_bound(part, rest, np.ones(len(part)), 1, level)
        return _quotient(*(ratio, 1 - ratio)[::side])


@dataclass(frozen=True, eq=False)
class Grouped(Independent):
    """Whole groups are drawn, and each counts alike."""

    groups: Ints

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.groups)

    @property
    def weights(self) -> Floats:
        return 1 / self.sizes[self.groups]

    def group_means(self, values: Array) -> Floats:
        return np.bincount(self.groups, values) / self.sizes

    def mean(
        self, values: Floats, ranges: Floats, among: Array | None, side: int, level: float
    ) -> float:
        low, high = ranges.min(), ranges.max()
        losses = as_losses(values, low, high, side)
        rows = True if among is None else among[self.targets.codes]
        parts, rests = self.group_means(losses * rows), self.group_means((1 - losses) * rows)
        return from_loss(ratio_bound(parts, rests, np.ones(len(parts)), 1, level), low, high, side)

    def ratio_of_means(self, events: Floats, risks: Floats, side: int, level: float) -> float:
        return super().ratio_of_means(
            self.group_means(events), self.group_means(risks), side, level
        )

    def rate(
        self, ratio: CountRatio, outcomes: Outcomes, code: int, side: int, level: float
    ) -> float:
        n, codes = len(self.sizes), confusion_codes(outcomes, code)
        counts = np.bincount(4 * self.groups + codes, minlength=4 * n).reshape(n, 4)
        # Many small groups repeat a few tables, and equal ones share a factor of the integral.
        if (self.sizes.max() + 1.0) ** 4 > _MOST_TABLES:
            return _ratio_limit(ratio, counts / self.sizes[:, np.newaxis], np.ones(n), side, level)
        shape = (self.sizes.max() + 1,) * 4
        keys, repeats = np.unique(np.ravel_multi_index(tuple(counts.T), shape), return_counts=True)
        tables = np.column_stack(np.unravel_index(keys, shape))
        return _ratio_limit(ratio, tables / tables.sum(axis=1, keepdims=True), repeats, side, level)


@dataclass(frozen=True, eq=False)
class ByClass(Independent):
    """Each class's rows are drawn on their own, and the rows to come have these `proportions`."""

    proportions: Floats
    is_observed: bool  # the proportions are those of the rows at hand

    def mean(
        self, values: Floats, ranges: Floats, among: Array | None, side: int, level: float
    ) -> float:
        proportions = self._proportions_among(among)
        used = np.flatnonzero(proportions)
        if len(used) == 0:
            return float(ranges.max() if side > 0 else ranges.min())
        level -= math.log(len(used))
        limits = [
            _mean_limit(values[self.targets.codes == k], ranges[k, 0], ranges[k, 1], side, level)
            for k in used
        ]
        return float(proportions[used] @ limits / proportions.sum())

    def rate_as_observed(self, is_counted: Array, side: int, level: float) -> float:
        """Clopper-Pearson for rows whose chances differ (Hoeffding 1956)."""
        n, level = len(is_counted), min(level, math.log(1 / 4))
        count = int(np.count_nonzero(is_counted == (side > 0)))
        limit = risk_bound(count, n, log_delta=level)
        if count == n - 1:
            limit = max(limit, 1 - math.exp(level) / n)
        return from_loss(limit, 0, 1, side)

    def rate(
        self, ratio: CountRatio, outcomes: Outcomes, code: int, side: int, level: float
    ) -> float:
        is_own = np.arange(len(self.proportions)) == code
        is_used = np.add(ratio.good, ratio.bad) > 0
        proportions = self._proportions_among(
            np.where(is_own, is_used[[TP, FN]].any(), is_used[[TN, FP]].any())
        )
        used, counts = np.flatnonzero(proportions), self.targets.counts
        level -= math.log(max(len(used), 1))
        flagged = np.bincount(
            self.targets.codes[outcomes.predicted == code], minlength=len(proportions)
        )
        n_right, right = np.where(is_own, flagged, counts - flagged), np.zeros(len(proportions))
        pairs = zip(n_right[used].tolist(), counts[used].tolist(), strict=True)
        right[used] = [rate_limit(count, n, side, level) for count, n in pairs]
        own, rest = proportions * is_own, proportions * ~is_own
        table = np.array([rest @ right, rest @ (1 - right), own @ (1 - right), own @ right])
        return float(ratio.of(table, otherwise=side > 0))

    def ratio_for_class(self, code: int, risks: Floats, side: int, level: float) -> float:
        """The class's proportion is known, so only the mean of the `risks` needs a limit."""
        ranges = np.tile([0.0, 1.0], (len(self.proportions), 1))
        expected = self.mean(risks, ranges, None, -side, level)
        return _quotient(self.proportions[code], expected) if self.proportions[code] else 0.0

    def _proportions_among(self, among: Array | None) -> Floats:
        if among is None:
            return self.proportions
        # A rate within one class does not depend on that class's proportion.
        return among * (1.0 if among.sum() == 1 else self.proportions)


def sampling_of(request: IntervalRequest) -> Independent:
    targets, mix = request.targets, request.class_mix
    if request.groups is not None:
        return Grouped(targets, request.groups)
    if mix is None:
        return Independent(targets)
    return ByClass(targets, mix, np.allclose(mix, targets.proportions(None), rtol=1e-14, atol=0))


def as_losses(values: Floats, low: float, high: float, side: int) -> Floats:
    """Values scaled to [0, 1], so that the limit that is sought is an upper one."""
    distances = values - low if side > 0 else high - values
    return np.clip(distances / ((high - low) or 1), 0, 1)


def from_loss(limit: float, low: float, high: float, side: int) -> float:
    return float(low + limit * (high - low) if side > 0 else high - limit * (high - low))


def _quotient(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else math.inf


def _mean_limit(values: Floats, low: float, high: float, side: int, level: float) -> float:
    limit = mean_bound(as_losses(values, low, high, side), log_delta=level) if len(values) else 1
    return from_loss(limit, low, high, side)


def _ratio_limit(
    ratio: CountRatio, tables: Floats, counts: Array, side: int, level: float
) -> float:
    part, rest = ratio if side > 0 else ratio[::-1]
    return from_loss(
        ratio_bound(tables @ part, tables @ rest, counts, max(part), level), 0, 1, side
    )


@lru_cache(maxsize=4096)  # many classes repeat the same few counts
def rate_limit(count: int, n: int, side: int, level: float) -> float:
    """The Clopper-Pearson limit on a rate of which `count` of `n` rows were seen."""
    limit = risk_bound(count if side > 0 else n - count, n, log_delta=level) if n else 1
    return from_loss(limit, 0, 1, side)
