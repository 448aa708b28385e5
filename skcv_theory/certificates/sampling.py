"""The three ways in which rows can be drawn, and each one's limit on a mean and on a rate.

A `side` is 1 for an upper limit and -1 for a lower one. A `level` is the log of the chance of
failing. `ranges` holds the least and the greatest value for a row of each label.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.columns import group_weights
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
        """A limit on a ratio of the counts of class `code` against the rest."""
        counts = outcomes.one_vs_rest_counts[code]
        return _ratio_limit(ratio, np.eye(4), counts, side, level)  # a row is a table of one count

    def ratio_of_means(self, events: Floats, risks: Floats, side: int, level: float) -> float:
        """A limit on the mean of `events` over that of `risks`. Both lie in [0, 1]."""
        ones = np.ones(len(events))
        if side > 0:
            of_events = ratio_bound(events, risks, ones, 1, level)  # events / (events + risks)
            return _quotient(of_events, 1 - of_events)
        of_risks = ratio_bound(risks, events, ones, 1, level)
        return _quotient(1 - of_risks, of_risks)


@dataclass(frozen=True, eq=False)
class Grouped(Independent):
    """Whole groups are drawn, and each counts alike."""

    groups: Ints

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.groups)

    @property
    def weights(self) -> Floats:
        return group_weights(self.groups)

    def group_means(self, values: Array) -> Floats:
        return np.bincount(self.groups, values) / self.sizes

    def mean(
        self, values: Floats, ranges: Floats, among: Array | None, side: int, level: float
    ) -> float:
        low, high = ranges.min(), ranges.max()
        losses = as_losses(values, low, high, side)
        is_counted = True if among is None else among[self.targets.codes]
        parts = self.group_means(losses * is_counted)
        rests = self.group_means((1 - losses) * is_counted)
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
        is_positive = np.arange(len(self.proportions)) == code
        # Only the classes whose rows enter the ratio need a limit, and they divide the level.
        enters = np.add(ratio.good, ratio.bad) > 0
        among = np.where(is_positive, enters[[TP, FN]].any(), enters[[TN, FP]].any())
        proportions = self._proportions_among(among)
        used, n_rows = np.flatnonzero(proportions), self.targets.counts
        level -= math.log(max(len(used), 1))

        flagged = self.targets.codes[outcomes.predicted == code]
        n_flagged = np.bincount(flagged, minlength=len(proportions))
        n_right = np.where(is_positive, n_flagged, n_rows - n_flagged)
        right = np.zeros(len(proportions))  # a limit on each class's rate of right answers
        pairs = zip(n_right[used].tolist(), n_rows[used].tolist(), strict=True)
        right[used] = [rate_limit(count, n, side, level) for count, n in pairs]

        positive, negative = proportions * is_positive, proportions * ~is_positive
        table = [negative @ right, negative @ (1 - right), positive @ (1 - right), positive @ right]
        return float(ratio.of(np.array(table), otherwise=1 if side > 0 else 0))

    def ratio_for_class(self, code: int, risks: Floats, side: int, level: float) -> float:
        """The class's proportion is known, so only the mean of the `risks` needs a limit."""
        ranges = np.tile([0.0, 1.0], (len(self.proportions), 1))
        expected = self.mean(risks, ranges, None, -side, level)
        return _quotient(self.proportions[code], expected) if self.proportions[code] else 0.0

    def _proportions_among(self, among: Array | None) -> Floats:
        if among is None:
            return self.proportions
        # A rate within one class does not depend on that class's proportion.
        return among.astype(np.float64) if among.sum() == 1 else among * self.proportions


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
    """The inverse of `as_losses`."""
    return float(low + limit * (high - low) if side > 0 else high - limit * (high - low))


def _quotient(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else math.inf


def _mean_limit(values: Floats, low: float, high: float, side: int, level: float) -> float:
    limit = mean_bound(as_losses(values, low, high, side), log_delta=level) if len(values) else 1
    return from_loss(limit, low, high, side)


def _ratio_limit(
    ratio: CountRatio, tables: Floats, counts: Array, side: int, level: float
) -> float:
    """From the units' distinct confusion `tables`, and how many units have each."""
    part, rest = (ratio.good, ratio.bad) if side > 0 else (ratio.bad, ratio.good)
    limit = ratio_bound(tables @ part, tables @ rest, counts, max(part), level)
    return from_loss(limit, 0, 1, side)


@lru_cache(maxsize=4096)  # many classes repeat the same few counts
def rate_limit(count: int, n: int, side: int, level: float) -> float:
    """The Clopper-Pearson limit on a rate of which `count` of `n` rows were seen."""
    limit = risk_bound(count if side > 0 else n - count, n, log_delta=level) if n else 1
    return from_loss(limit, 0, 1, side)
