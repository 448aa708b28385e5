"""The limits that a step function must keep, and the search under a least segment size.

In the kernels, `cost[edge, label]` is the cost of giving that label to all the runs before an edge.
A segment that starts at `edge` has enough rows if it stops at `reach[edge]` or later.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._steps.segmentation import (
    INFEASIBLE,
    STEPS_A_CALL,
    Segmentations,
    check_work,
    run_starts,
    value_starts,
    weights_by_run,
)
from skcv_theory.classifiers._targets import sums_by

EDGE, LABEL, PARENT, ERRORS = range(4)  # the columns of a partial rule; its misses follow


class SegmentLimits(NamedTuple):
    min_rows: int  # in a segment
    max_misses: dict[int, int]  # for some classes, the weight that may get another label

    @classmethod
    def checked(
        cls, min_rows: Any, min_recall: Any, classes: Array, codes: Array, weights: Ints | None
    ) -> "SegmentLimits":
        """The estimator's arguments, for these rows."""
        if not (min_recall is None or isinstance(min_recall, dict)):
            raise ValueError(
                f"min_recall must be None or a dict from class to share, such as "
                f"{{{classes.tolist()[-1]!r}: 0.95}}; got {min_recall!r}."
            )
        labels, max_misses = classes.tolist(), {}
        for label, given in (min_recall or {}).items():
            proportion = check_between(f"min_recall[{label!r}]", given, 0, 1, closed="[]")
            totals = sums_by(codes, weights, len(classes))
            if label not in labels or not totals[labels.index(label)]:
                counted = classes[totals > 0][:20].tolist()
                raise ValueError(
                    f"min_recall names the class {label!r}, which has no training rows of "
                    f"positive weight. Those that have some include {counted}."
                )
            if proportion > 0:
                total = int(totals[labels.index(label)])
                meant = Fraction(proportion).limit_denominator(10**12)  # 0.9 of ten rows is nine
                max_misses[labels.index(label)] = total - max(math.ceil(meant * total), 1)
        return cls(check_count("min_samples_segment", min_rows), dict(sorted(max_misses.items())))


class ColumnEntries(NamedTuple):
    """A column's entries. One entry may stand for many rows, as the zeros of a sparse one do."""

    x: Floats
    codes: Array
    weights: Ints | None = None
    counts: Ints | None = None

    def where(self, chosen: Array) -> "ColumnEntries":
        parts: list[Any] = [None if part is None else part[chosen] for part in self]
        return ColumnEntries(*parts)

    def n_rows(self) -> int:
        return len(self.x) if self.counts is None else int(self.counts.sum())

    def class_weights(self, n_classes: int) -> Ints:
        return sums_by(self.codes, self.weights, n_classes)


class LimitedSegmentations(Segmentations):
    """Functions whose segments all have `min_rows` rows."""

    def __init__(
        self, rows: ColumnEntries, n_classes: int, min_rows: int, max_segments: int | None
    ) -> None:
        rows = rows.where(np.argsort(rows.x))
        # A segment that is short of rows may have to take a part of a run.
        starts = run_starts(rows.x, rows.codes) if min_rows == 1 else value_starts(rows.x)
        starts = starts[:1] if max_segments == 1 else starts
        n_runs = len(starts)
        self.max_segments = max(min(max_segments or n_runs, n_runs, rows.n_rows() // min_rows), 1)
        check_work(self.max_segments, n_runs, n_classes, *self._work(n_runs, n_classes))

        weights = 1 if rows.weights is None else rows.weights
        by_run = weights_by_run(starts, rows.codes, weights, n_classes)
        super().__init__(rows.x, starts)
        self.before = by_run.cumsum(axis=0, out=by_run)
        rows_before = np.append(starts, len(rows.x))
        if rows.counts is not None:
            rows_before = np.append(0, rows.counts.cumsum())[rows_before]
        self.reach = np.searchsorted(rows_before, rows_before + min(min_rows, rows.n_rows() + 1))
        self.wrong = self.before.sum(axis=1, keepdims=True) - self.before  # by edge and label

    def _work(self, n_runs: int, n_classes: int) -> tuple[int, int]:
        """The table cells and the steps that the search needs."""
        cells = 2 * n_runs * (self.max_segments + 2 * n_classes)
        return cells, 2 * n_runs * self.max_segments * n_classes


class SizedSegmentations(LimitedSegmentations):
    def __init__(
        self, rows: ColumnEntries, n_classes: int, min_rows: int, max_segments: int | None
    ) -> None:
        super().__init__(rows, n_classes, min_rows, max_segments)
        self._least = least_costs(self.wrong, self.reach, self.max_segments)
        self.errors = self._least[1:, 0].copy()

    def edges(self, size: int) -> Ints:
        return trace_segments(self.wrong, self.reach, self._least[: size + 1])[0]


def least_costs(cost: Array, reach: Ints, max_segments: int) -> Array:
    """Entry [d, edge] is the least cost of the runs from an edge on, with at most d segments."""
    least = np.empty((max_segments + 1, len(cost)), dtype=cost.dtype)
    least[0], least[0, -1] = INFEASIBLE if cost.dtype.kind == "i" else np.inf, 0
    at_once = max(STEPS_A_CALL // cost.size, 1)
    for done in range(0, max_segments, at_once):
        add_first_segments(cost, reach, least[done : done + at_once + 1])
    return least


@kernel
def add_first_segments(cost: Array, reach: Ints, least: Array) -> None:
    """Fill `least[d, edge]`, the least cost from an edge on with d more segments than in row 0."""
    n_edges, n_classes = cost.shape
    for d in range(1, len(least)):
        onward, stop = cost[-1].copy(), n_edges - 1  # by label, the best stop so far
        least[d, -1] = 0
        for edge in range(n_edges - 2, -1, -1):
            best = least[d - 1, edge]
            while stop > reach[edge]:
                stop -= 1
                for label in range(n_classes):
                    onward[label] = min(onward[label], cost[stop, label] + least[d - 1, stop])
            if reach[edge] < n_edges:
                for label in range(n_classes):
                    best = min(best, onward[label] - cost[edge, label])
            least[d, edge] = best


@kernel
def trace_segments(cost: Array, reach: Ints, least: Array) -> tuple[Ints, Ints]:
    """The edges and labels of a function whose cost is `least[-1, 0]`."""
    edges, labels = np.zeros(len(least), dtype=np.int64), np.zeros(len(least), dtype=np.int64)
    size = 0
    for d in range(len(least) - 1, 0, -1):
        edge = edges[size]
        if least[d, edge] == least[d - 1, edge]:
            continue
        stop, label = reach[edge], 0
        while cost[stop, label] + least[d - 1, stop] - cost[edge, label] != least[d, edge]:
            label = (label + 1) % cost.shape[1]
            stop += label == 0
        labels[size], edges[size + 1] = label, stop
        size += 1
    return edges[: size + 1], labels[:size]


@kernel
def extend_rules(
    rules: Ints,
    label: int,
    is_last_but_one: bool,
    by_label: Ints,
    reach: Ints,
    allowed: Ints,
    prices: Floats,
    room: Floats,
    extended: Ints,
    max_steps: int,
) -> tuple[int, int]:
    """Add a segment of `label` to partial `rules`, which are sorted by their last edge.

    `by_label[label, edge]` holds the errors and misses before an edge. A rule that stops at
    an edge is written to `extended` if they are within `allowed`, if their price is within
    `room[edge]`, and if no other is as good in all of them. Returns the rules written and the
    steps taken, or -1 rules if `extended` or `max_steps` ran out.
    """
    tallies = by_label[label]
    n_edges, n_tallies = tallies.shape
    spare, later_spare = np.empty(n_edges), np.empty(n_edges)
    most = -np.inf
    for edge in range(n_edges - 1, -1, -1):
        spare[edge] = room[edge]
        for k in range(n_tallies):
            spare[edge] -= prices[k] * tallies[edge, k]
        later_spare[edge] = most = max(most, spare[edge])

    # The open rules, with tallies as if their last segment began at edge 0.
    bases, parents = np.empty((len(rules), n_tallies), np.int64), np.empty(len(rules), np.int64)
    price = np.empty(len(rules))
    n_open = n_written = n_seen = steps = 0
    for edge in range(1, n_edges):
        while n_seen < len(rules) and reach[rules[n_seen, EDGE]] <= edge:
            new, rule = n_open, n_seen
            n_seen += 1
            price[new], parents[new] = 0.0, rule
            for k in range(n_tallies):
                bases[new, k] = rules[rule, ERRORS + k] - tallies[rules[rule, EDGE], k]
                price[new] += prices[k] * bases[new, k]
            if price[new] > later_spare[edge] or (
                rules[rule, EDGE] and rules[rule, LABEL] == label
            ):
                continue
            is_needed = True
            for old in range(n_open - 1, -1, -1):
                steps += 1
                old_wins = new_wins = True
                for k in range(n_tallies):
                    old_wins &= bases[old, k] <= bases[new, k]
                    new_wins &= bases[new, k] <= bases[old, k]
                if old_wins:
                    is_needed = False
                    break
                if new_wins:
                    price[old] = np.inf
            n_open += is_needed
            if steps > max_steps:
                return -1, steps

        steps += n_open
        if n_written + n_open > len(extended) or steps > max_steps:
            return -1, steps
        n_kept = 0
        for old in range(n_open):
            is_alive = price[old] <= later_spare[edge]
            for k in range(n_tallies):
                bases[n_kept, k] = bases[old, k]
                extended[n_written, ERRORS + k] = bases[old, k] + tallies[edge, k]
                is_alive &= extended[n_written, ERRORS + k] <= allowed[k]
            price[n_kept], parents[n_kept] = price[old], parents[old]
            extended[n_written, EDGE], extended[n_written, LABEL] = edge, label
            extended[n_written, PARENT] = parents[old]
            if is_alive and price[old] <= spare[edge]:
                n_written += not is_last_but_one or _can_end(extended[n_written], by_label, allowed)
            n_kept += is_alive
        n_open = n_kept
    return n_written, steps


@kernel
def _can_end(rule: Ints, by_label: Ints, allowed: Ints) -> bool:
    """Whether one more segment brings the rule to the last edge within the `allowed` tallies."""
    for label in range(len(by_label)):
        fits = label != rule[LABEL]
        for k in range(len(allowed)):
            rest = by_label[label, -1, k] - by_label[label, rule[EDGE], k]
            fits &= rule[ERRORS + k] + rest <= allowed[k]
        if fits:
            return True
    return False
