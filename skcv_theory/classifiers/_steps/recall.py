"""The best step functions that miss at most a given weight of some classes.

A rule's tallies are its errors, and then its misses of each limited class. Put a price on each
miss, and the cheapest rule is easy to find; its cost bounds the errors of any rule within the
limits. The exact search then builds rules a segment at a time, and keeps only the partial rules
that this bound does not rule out and that no other beats in every tally.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from skcv_theory._typing import Floats, Ints
from skcv_theory.classifiers._steps.limits import (
    EDGE,
    ERRORS,
    LABEL,
    PARENT,
    ColumnEntries,
    LimitedSegmentations,
    SegmentLimits,
    extend_rules,
    least_costs,
    trace_segments,
)
from skcv_theory.classifiers._steps.segmentation import INFEASIBLE

MAX_RULES = 20_000_000  # partial rules in memory
MAX_COMPARISONS = 3_000_000_000  # for one column
_COMPARISONS_A_CALL = 300_000_000
_USUAL_PRICINGS, _MOST_PRICINGS = 4, 30  # for each size and limit; any prices give a true bound
_HIGHEST_PRICE = 1e5
_SLACK = 1e-11  # of the largest cost: more than rounding can move a bound


class Solution(NamedTuple):
    errors: int
    edges: Ints
    labels: Ints
    missing_label: int


class Pricing(NamedTuple):
    prices: Floats  # of each tally; 1 for the errors
    least: Floats  # the table of `least_costs`
    tallies: Ints  # of the cheapest rule


class RecallSegmentations(LimitedSegmentations):
    """Its `errors` include those among the missing values, whose label is chosen with the rest."""

    def __init__(
        self, rows: ColumnEntries, missing: Ints, limits: SegmentLimits, max_segments: int | None
    ) -> None:
        self._limited = list(limits.max_misses)
        super().__init__(rows, len(missing), limits.min_rows, max_segments)
        self._max_misses = np.array(list(limits.max_misses.values()))
        self._total = int(self.before[-1].sum() + missing.sum())
        self._tallies = self._tallies_of(self.before)
        self._on_missing = self._tallies_of(missing[None])[:, 0]
        self._has_missing, self._comparisons = bool(missing.any()), 0

        self._known: list[list[int]] = []  # see `_promising_prices`
        self._solutions: dict[int, Solution] = {}
        self.errors = np.full(self.max_segments, INFEASIBLE)
        to_beat = self._total + 1
        for size in range(1, self.max_segments + 1 if self.reach[0] < len(self.reach) else 0):
            if solution := self._better(size, to_beat):
                self._solutions[size] = solution
                self.errors[size - 1 :] = to_beat = solution.errors

    def edges(self, size: int) -> Ints:
        return self._solutions[size].edges

    def missing_labels(self, sizes: Ints, majority: int) -> Ints | int:
        if self._has_missing:
            return np.array([self._solutions[size].missing_label for size in sizes])
        # Without any in training, they get the best single label that keeps the limits.
        return int(self._solutions[1].labels[0]) if 1 in self._solutions else majority

    def _labelled(self, sizes: Ints) -> Iterator[tuple[Ints, Ints]]:
        return ((self._solutions[size].edges, self._solutions[size].labels) for size in sizes)

    def _work(self, n_runs: int, n_classes: int) -> tuple[int, int]:
        cells, steps = super()._work(n_runs, n_classes)
        pricings = _USUAL_PRICINGS * len(self._limited) * (self.max_segments + 1) // 2
        return 3 * cells + 2 * n_runs * n_classes * (1 + len(self._limited)), steps * pricings

    def _tallies_of(self, weights: Ints) -> Ints:
        """Entry [label, row] holds the tallies of giving that label to a row of class weights."""
        tallies = np.empty((*weights.T.shape, 1 + len(self._limited)), dtype=np.int64)
        tallies[:, :, 0] = weights.sum(axis=1) - weights.T
        tallies[:, :, 1:] = weights[:, self._limited]
        tallies[self._limited, :, 1 + np.arange(len(self._limited))] = 0
        return tallies

    def _better(self, size: int, to_beat: int) -> Solution | None:
        """The best rule of `size` segments, if it has fewer errors than `to_beat`."""
        pricing, most = self._best_pricing(size, to_beat - 1)
        bound, guess = self._bound(pricing), -1
        # A tight guess at the errors rules out the most, and any rule that meets it is found.
        margin = max(1, (most - bound) / 4096)
        while bound <= most and guess < most:
            guess = min(int(bound + margin), most)
            if found := self._search(size, pricing, guess):
                return found
            margin *= 2
        return None

    def _best_pricing(self, size: int, most: int) -> tuple[Pricing, int]:
        """The prices with the highest bound. Rules met on the way may lower `most` errors."""
        limits = np.append(0, self._max_misses)
        self._known = self._known[-4 * len(limits) :]  # smaller rules are a good start
        best = None
        for _ in range(_MOST_PRICINGS * len(self._limited)):
            prices = _promising_prices(np.reshape(self._known, (-1, len(limits))) / self._total)
            pricing = self._priced(size, prices)
            best = max(best or pricing, pricing, key=self._bound)
            excess = pricing.tallies - limits
            if (excess[1:] <= 0).all():
                most = min(most, int(excess[0]))
            if self._bound(best) > most or excess.tolist() in self._known:
                break
            self._known.append(excess.tolist())
        return best or pricing, most

    def _priced(self, size: int, prices: Floats) -> Pricing:
        cost = np.ascontiguousarray((self._tallies @ prices).T)
        least = least_costs(cost, self.reach, size)
        edges, labels = trace_segments(cost, self.reach, least)
        tallies = (self._tallies[labels, edges[1:]] - self._tallies[labels, edges[:-1]]).sum(axis=0)
        on_missing = self._on_missing[(self._on_missing @ prices).argmin()]
        return Pricing(prices, least, tallies + on_missing)

    def _bound(self, pricing: Pricing) -> float:
        """No rule within the limits has fewer errors."""
        excess = pricing.tallies - np.append(0, self._max_misses)
        return float(pricing.prices @ excess - self._slack(pricing))

    def _slack(self, pricing: Pricing) -> float:
        return _SLACK * self._total * pricing.prices.sum()

    def _search(self, size: int, pricing: Pricing, most_errors: int) -> Solution | None:
        """The best rule of exactly `size` segments, if it has at most `most_errors`."""
        allowed = np.append(most_errors, self._max_misses)
        budget = pricing.prices @ allowed + self._slack(pricing)
        labels = np.argsort(self._on_missing[:, 0], kind="stable")[
            : None if self._has_missing else 1
        ]
        layers = [np.column_stack([0 * labels, labels, 0 * labels, self._on_missing[labels]])]
        for n_left in range(size - 1, -1, -1):
            room = budget - pricing.least[n_left]
            if n_left:
                room[-1] = -np.inf  # shorter rules were searched before
            layers.append(self._extended(layers, allowed, pricing.prices, room, n_left))
            if not len(layers[-1]):
                return None
        index, path = np.lexsort(layers[-1][:, ERRORS:].T[::-1])[0], []
        for layer in reversed(layers):
            path.append(layer[index])
            index = layer[index, PARENT]
        rule = np.array(path[::-1])
        return Solution(int(rule[-1, ERRORS]), rule[:, EDGE], rule[1:, LABEL], int(rule[0, LABEL]))

    def _extended(
        self, layers: list[Ints], allowed: Ints, prices: Floats, room: Floats, n_left: int
    ) -> Ints:
        rules, n_written = layers[-1], 0
        capacity = MAX_RULES * 5 // rules.shape[1] - sum(map(len, layers))
        capacity = min(capacity, (len(rules) + 1) * len(self._tallies) * len(room))
        extended = np.empty((max(capacity, 0), rules.shape[1]), dtype=np.int64)
        for label in range(len(self._tallies)):
            most = min(_COMPARISONS_A_CALL, MAX_COMPARISONS - self._comparisons)
            n_new, n_steps = extend_rules(
                rules,
                label,
                n_left == 1,
                self._tallies,
                self.reach,
                allowed,
                prices,
                room,
                extended[n_written:],
                most,
            )
            if n_new < 0:
                raise ValueError(
                    f"min_recall leaves too many rules to compare for an exact answer at "
                    f"{len(layers)} or more segments. Lower max_segments, limit fewer classes, or "
                    "round the column and the weights to fewer distinct values."
                )
            n_written, self._comparisons = n_written + n_new, self._comparisons + n_steps
        return extended[np.argsort(extended[:n_written, EDGE], kind="stable")]


def _promising_prices(known: Floats) -> Floats:
    """The prices at which the cheapest known rule costs most: Kelley's cutting planes.

    A row of `known` holds a rule's errors, and its misses beyond each limit.
    """
    errors, excess = known[:, 0], known[:, 1:]
    n_known, n_limits = excess.shape
    if n_known and n_limits > 1:
        result = linprog(
            np.append(-1, np.zeros(n_limits)),
            np.column_stack([np.ones(n_known), -excess]),
            errors,
            bounds=[(None, None), *[(0, _HIGHEST_PRICE)] * n_limits],
        )
        return np.append(1.0, np.maximum(result.x[1:], 0) if result.success else np.ones(n_limits))
    if not (excess > 0).any():
        return np.append(1.0, np.zeros(n_limits))
    # With one limit, the best price is where a rising line meets a falling one.
    slopes, rises = excess[:, 0], excess[:, 0] > 0
    meetings = (errors[~rises] - errors[rises, None]) / (slopes[rises, None] - slopes[~rises])
    price = meetings.min(axis=1, initial=_HIGHEST_PRICE).max()
    return np.array([1.0, max(price, 0)])
