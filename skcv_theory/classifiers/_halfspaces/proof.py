"""The fewest errors on a given number of columns, by visiting every support.

It works on columns as whole numbers, so that nothing is rounded.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._halfspaces.arrangement import Arrangement, exact_steps, filter_steps
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.margin import widest
from skcv_theory.classifiers._halfspaces.proof_kernels import PairBounds
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support
from skcv_theory.classifiers._halfspaces.workers import Workers

# Both are relative to the column's largest magnitude.
_ROUNDING = 2.0**-50
_FINEST_STEP = 2.0**-40
WORK_LIMIT = 5e10  # steps; see `filter_steps`
_SUPPORTS_AT_ONCE = 1024


class Grid(NamedTuple):
    """A column as `origin + step * levels[ranks]`, where `levels` are rising Python integers."""

    ranks: Ints
    levels: Array
    origin: Fraction
    step: Fraction


def read_grid(column: Floats, may_shift: bool) -> Grid:
    """The column as written, if it lies on an even grid but for rounding; else bit for bit.

    0.1, 0.2 and 0.3 are evenly spaced on paper and not in binary. Read bit for bit, such columns
    would allow rules that split collinear rows by 1e-17, and that no float64 weights can follow.
    Distinct values always stay distinct.
    """
    values, ranks = np.unique(column, return_inverse=True)
    largest = np.abs(values).max()
    if 1e-290 < largest < 1e290:
        for origin, step in _likely_grids(values, largest, may_shift):
            sample = values[len(values) // 2] - float(origin)
            if abs(math.remainder(sample, step)) > 2 * _ROUNDING * largest:
                continue  # one value rules out most grids
            offsets = values - float(origin)
            levels = np.rint(offsets / float(step))
            misfit = np.abs(offsets - levels * float(step)).max()
            if misfit <= _ROUNDING * largest and (np.diff(levels) > 0).all():
                return Grid(ranks, levels.astype(np.int64).astype(object), origin, step)
    ratios = [value.as_integer_ratio() for value in values.tolist()]
    denominator = max(ratio[1] for ratio in ratios)
    levels = np.array([top * (denominator // bottom) for top, bottom in ratios], dtype=object)
    return Grid(ranks, levels, Fraction(0), Fraction(1, denominator))


def _likely_grids(
    values: Floats, largest: float, may_shift: bool
) -> list[tuple[Fraction, Fraction]]:
    """Origins and steps: decimals first, then the smallest gap, as after a change of units."""
    grids = list(_decimal_grids(int(np.floor(np.log10(largest)))))
    marks = values if may_shift else np.union1d(values, 0.0)
    span, gap = marks[-1] - marks[0], np.diff(marks).min()
    if gap > _FINEST_STEP * largest:
        origin = Fraction(marks[0] if may_shift else 0)
        grids.append((origin, Fraction(span) / round(span / gap)))
    return grids


@cache
def _decimal_grids(leading: int) -> tuple[tuple[Fraction, Fraction], ...]:
    return tuple((Fraction(0), Fraction(10) ** (leading - digits)) for digits in range(12))


class Proof(NamedTuple):
    """The best rule found, and a count that no rule goes below (None if the proof stopped)."""

    rule: Halfspace
    fewest_errors: int | None


class _Stopped(Exception):
    """The time or the allowance ran out."""


def check_work(rows: MergedRows, columns: Columns, max_nonzero: int) -> None:
    """Refuse a proof that could take more than `WORK_LIMIT` steps if no bound prunes it."""
    n_columns, n_required, work = len(columns.usable), len(columns.required), 0
    most_values = sorted(columns.n_values.tolist(), reverse=True)
    signs = columns.limits.signs
    n_cases = 1 if rows.fit_intercept else 2 ** sum(not signs[j] for j in columns.required)
    for size in range(max(2, n_required), min(max_nonzero, n_columns) + 1):
        n_points = min(len(rows.votes), math.prod(most_values[:size]))
        n_pivots = min(size + rows.fit_intercept - 2, n_points)
        work += (
            n_cases
            * math.comb(n_columns - n_required, size - n_required)
            * (
                math.comb(n_points, n_pivots) * filter_steps(n_points)
                + math.perm(n_points, max(n_pivots - 1, 0)) * exact_steps(n_points)
                + len(rows.votes)
            )
        )
        if work > WORK_LIMIT:
            raise ValueError(
                f"solver='exact' on {len(rows.votes)} distinct rows and {n_columns} columns is too "
                f"large: {size} columns at a time already take up to {min(work, 10**300):.1e} "
                f"steps, and the limit is {WORK_LIMIT:.0e}. Use solver='search', fewer than {size} "
                "columns in max_nonzero, or a smaller table."
            )


class Prover:
    """Improves a rule until none is better, within `allowance` steps.

    A finite allowance needs workers with one thread, or threads would race to spend it.
    """

    def __init__(
        self, rows: MergedRows, columns: Columns, workers: Workers, allowance: float
    ) -> None:
        self.rows, self.columns, self.workers = rows, columns, workers
        self.allowance = allowance
        self.unavoidable = rows.unavoidable_errors
        self._pairs = PairBounds(rows, columns)
        self._grids: dict[int, Grid] = {}

    def prove(self, size: int, rule: Halfspace) -> Proof:
        """The proof over all rules on `size` usable columns that keep the limits.

        It starts from `rule`, which must keep them, and with an intercept be as good as a constant.
        """
        required, optional = self.columns.required, self.columns.optional.tolist()
        n_chosen, fewest = size - len(required), rule.errors
        supports = (tuple(sorted(required + chosen)) for chosen in combinations(optional, n_chosen))
        try:
            self._spend(math.comb(len(optional), n_chosen) * filter_steps(len(self.rows.votes)))
            while batch := list(islice(supports, _SUPPORTS_AT_ONCE)):
                # A batch shares one starting rule, so the result cannot depend on the threads.
                tasks = [(support, rule) for support in batch if self._may_beat(support, rule)]
                if (
                    size == 2
                    and sum(self._likely_steps(task[0]) for task in tasks) > self.allowance
                ):
                    raise _Stopped
                proofs = self.workers.map(lambda task: self._prove_support(*task), tasks)
                rule = min([rule, *(proof.rule for proof in proofs)], key=lambda r: r.errors)
                counts = [errors for _, errors in proofs if errors is not None]
                if len(counts) < len(tasks):
                    raise _Stopped
                fewest = min([fewest, *counts])
        except _Stopped:
            return Proof(rule, None)
        return Proof(rule, min(fewest, rule.errors))

    def _grid(self, column: int) -> Grid:
        if column not in self._grids:
            values = self.rows.columns((column,))[:, 0]
            self._grids[column] = read_grid(values, self.rows.fit_intercept)
        return self._grids[column]

    def _likely_steps(self, support: Support) -> int:
        """About what two columns take, so that a proof that cannot finish does not start."""
        n_off_centre = sum(self.columns.starts[j + 1] - self.columns.starts[j] for j in support)
        n_cells = self.columns.n_values[list(support)].prod()
        n_points = int(min(len(self.rows.votes), n_off_centre + 1, n_cells))
        proportion = min((self.rows.votes > 0).mean(), (self.rows.votes < 0).mean())
        n_pivots = math.ceil(proportion * n_points) if self.rows.fit_intercept else 0
        return n_pivots * filter_steps(n_points) + exact_steps(n_points)

    def _spend(self, steps: int) -> None:
        self.allowance -= steps
        if self.allowance < 0 or self.workers.out_of_time():
            raise _Stopped

    def _may_beat(self, support: Support, rule: Halfspace) -> bool:
        self._spend(0)
        limit = rule.errors - self.unavoidable
        if len(support) != 2:
            return limit > 0
        return self._pairs.may_beat(support[0], support[1], limit)

    def _prove_support(self, support: Support, rule: Halfspace) -> Proof:
        fewest = rule.errors
        try:
            self._spend(10 * filter_steps(len(self.rows.votes)))
            points, votes = self._points(support)
            floor = self.rows.positive_weight - int(votes[votes > 0].sum())
            arrangement = Arrangement(rule.errors - floor, self.rows.fit_intercept, self._spend)
            for case in self._within_limits(support, points, votes, arrangement.limit):
                for errors, normal in arrangement.better_normals(*case):
                    self._spend(10 * exact_steps(len(votes)))
                    fewest = min(fewest, floor + errors)
                    rule = min(rule, self._realise(support, normal), key=lambda r: r.errors)
                    arrangement.limit = rule.errors - floor
        except _Stopped:
            return Proof(rule, None)
        return Proof(rule, fewest)

    def _within_limits(
        self, support: Support, points: Array, votes: Ints, penalty: int
    ) -> Iterator[tuple[Array, Ints]]:
        """Problems without limits, whose rules with errors under `penalty` keep the limits.

        A weight w has the sign s, or is 0, if the point -s on its axis is put in class 0. It has
        that sign and is not 0 if the point s is put in class 1. With an intercept, an included
        column needs no point: any rule has room for a small weight on it.
        """
        axes = np.eye(points.shape[1], dtype=object)
        choices = []
        for axis, column in zip(axes, support, strict=False):
            sign = int(self.columns.limits.signs[column])
            if column in self.columns.required and not self.rows.fit_intercept:
                choices.append([(side * axis, penalty) for side in (1, -1) if side != -sign])
            elif sign:
                choices.append([(-sign * axis, -penalty)])
        if self.rows.total_weight + len(choices) * penalty >= 2**63:  # the sums would overflow
            raise _Stopped
        for added in product(*choices) if penalty > 0 else ():
            more_votes = np.array([vote for _, vote in added], dtype=np.int64)
            yield np.vstack([points, *(point for point, _ in added)]), np.append(votes, more_votes)

    def _points(self, support: Support) -> tuple[Array, Ints]:
        """The distinct rows on these columns as whole numbers, without those whose votes cancel."""
        grids = [self._grid(column) for column in support]
        labels = grids[0].ranks
        for grid in grids[1:]:
            labels = labels * len(grid.levels) + grid.ranks
            _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
        votes = np.zeros(len(firsts), dtype=np.int64)
        np.add.at(votes, labels, self.rows.votes)
        firsts = firsts[votes != 0]
        points = np.ones((len(firsts), len(grids) + self.rows.fit_intercept), dtype=object)
        for slot, grid in enumerate(grids):
            points[:, slot] = grid.levels[grid.ranks[firsts]]
        return points, votes[votes != 0]

    def _realise(self, support: Support, normal: Array) -> Halfspace:
        """The nearest float64 rule to an exact normal, with its errors counted again."""
        grids = [self._grid(column) for column in support]
        coef = [weight / grid.step for weight, grid in zip(normal, grids, strict=False)]
        shift = sum(weight * grid.origin for weight, grid in zip(coef, grids, strict=True))
        exact = [*coef, Fraction(normal[-1] - shift if self.rows.fit_intercept else 0)]
        # Whole numbers over a power of two keep a row that is meant to score 0 at exactly 0.
        common = math.lcm(*(weight.denominator for weight in exact))
        whole = [int(weight * common) for weight in exact]
        divisor = math.gcd(*whole) or 1
        divisor <<= (max(map(abs, whole)) // divisor).bit_length()
        weights = np.array([weight / divisor for weight in whole])
        return widest(self.rows, self.columns, support, weights[:-1], weights[-1])[0]
