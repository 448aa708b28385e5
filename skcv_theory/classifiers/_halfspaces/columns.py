"""Each column on its own: its best rule, which is exact, and its form in standard units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.jit import kernel
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support

_FARTHEST = 1e6  # scales from the centre; farther outliers would swamp the search's float32 sums


@dataclass(frozen=True)
class Columns:
    """The table as (x - centre) / scale in float32, compressed by column.

    Medians for centres keep a sparse column sparse. Rounding to float32 hides the last bits, in
    which the same column in other units would differ. A last column of ones serves the intercept.
    """

    starts: Ints
    row_numbers: Array
    values: Array
    centres: Floats
    scales: Floats
    n_values: Ints  # distinct ones
    stumps: list[Halfspace]  # on each required column, or else on each usable one; best first
    limits: Constraints

    @classmethod
    def describe(cls, rows: MergedRows, limits: Constraints) -> "Columns":
        """Sort each column once. Of stumps with equal errors, the widest gap comes first."""
        n_rows, n_columns = rows.table.shape
        sizes = np.append(np.zeros(n_columns + 1, dtype=np.int64), n_rows)
        centres, scales = np.zeros(n_columns), np.ones(n_columns)
        n_values = np.ones(n_columns, dtype=np.int64)
        all_numbers, all_values = [], []
        constant, total_votes, ranked = rows.best_constant(), rows.votes.sum(), []
        for column in np.flatnonzero(np.diff(rows.table.indptr)).tolist():
            entries = slice(rows.table.indptr[column], rows.table.indptr[column + 1])
            numbers, values = rows.table.indices[entries], rows.table.data[entries]
            if rows.fit_intercept and 2 * len(values) >= n_rows:
                values = rows.columns((column,))[:, 0]
                centres[column] = _median(values)
                numbers = np.flatnonzero(values != centres[column])
                values = values[numbers]
            if len(values) == 0:
                continue
            seen, votes = values, rows.votes[numbers]
            if len(values) < n_rows or not rows.fit_intercept:  # one entry for all at the centre
                seen = np.append(values, centres[column])
                votes = np.append(votes, total_votes - votes.sum())
            stump, gap, n_values[column] = _best_stump(
                rows, column, limits.signs[column], seen, votes, constant
            )
            with np.errstate(over="ignore"):
                deviations = (values - centres[column]).clip(-1e308, 1e308)
                scales[column] = _median(np.abs(deviations))
                standard = (deviations / scales[column]).clip(-_FARTHEST, _FARTHEST)
            sizes[column + 1] = len(numbers)
            all_numbers.append(numbers.astype(np.uint32))
            all_values.append(standard.astype(np.float32))
            ranked.append((stump.errors, -np.float32(min(gap / float(scales[column]), 1e9)), stump))
        stumps = [entry[2] for entry in sorted(ranked, key=lambda entry: entry[:2])]
        stumps = [stump for stump in stumps if stump.support[0] in limits.include] or stumps
        all_numbers.append(np.arange(n_rows, dtype=np.uint32))
        all_values.append(np.ones(n_rows, dtype=np.float32))
        table = sizes.cumsum(), np.concatenate(all_numbers), np.concatenate(all_values)
        return cls(*table, centres, scales, n_values, stumps, limits)

    @cached_property
    def usable(self) -> Ints:
        """The columns that can change a prediction."""
        return np.flatnonzero(np.diff(self.starts[:-1]))

    @cached_property
    def required(self) -> Support:
        """The usable columns that every rule must have."""
        return tuple(np.intersect1d(self.usable, self.limits.include).astype(int).tolist())

    @cached_property
    def optional(self) -> Ints:
        """The other usable columns."""
        return np.setdiff1d(self.usable, self.required)

    def to_user_units(self, support: Support, weights: Floats) -> tuple[Floats, float]:
        """Coefficients and intercept, from standard weights that may end with an intercept."""
        weights = np.append(weights, 0.0)[: len(support) + 1]
        with np.errstate(over="ignore", invalid="ignore"):
            coef = weights[:-1] / self.scales[list(support)]
            return coef, weights[-1] - (coef * self.centres[list(support)]).sum()

    def to_standard_units(self, rule: Halfspace) -> Floats:
        """The inverse of `to_user_units`."""
        support = list(rule.support)
        with np.errstate(over="ignore", invalid="ignore"):
            shift = (rule.coef * self.centres[support]).sum()
            return np.append(rule.coef * self.scales[support], rule.intercept + shift)


def threshold_between(below: float, above: float) -> float:
    """A value that `above` exceeds and `below` does not: the middle, if floats have one."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


def _best_stump(
    rows: MergedRows, column: int, only_sign: int, values: Floats, votes: Ints, constant: Halfspace
) -> tuple[Halfspace, float, int]:
    """The best rule on a column, the width of the gap it cuts, and the count of distinct values."""
    order = np.argsort(values)
    values, votes = values[order], votes[order]
    gain, sign, below, above = best_cut(
        values, votes, rows.fit_intercept, rows.positive_weight - constant.errors, only_sign
    )
    intercept = constant.intercept
    if sign and rows.fit_intercept:
        intercept = -threshold_between(below, above)
    stump = Halfspace(rows.positive_weight - gain, (column,), np.array([sign]), intercept)
    return stump, above - below, 1 + int(np.count_nonzero(values[1:] != values[:-1]))


def _median(values: Floats) -> float:
    """One of the values, so that subtracting it leaves exact zeros."""
    return np.sort(values)[len(values) // 2]  # `partition` is slower where many are equal


@kernel
def best_cut(
    values: Floats, votes: Ints, fit_intercept: bool, gain_to_beat: int, only_sign: int
) -> tuple[int, float, float, float]:
    """The rule `sign * x > threshold` whose rows have the most votes, for rising `values`.

    Returns the votes, the sign and the two values of `sign * x` around the threshold. Of equal
    rules the widest gap wins. The sign is 0 if no rule has more than `gain_to_beat`. Both signs are
    tried if `only_sign` is 0.
    """
    best_gain, best_sign, best_below, best_above = gain_to_beat, 0.0, 0.0, 0.0
    for sign in (1, -1):
        if sign == -only_sign:
            continue
        gain = 0
        for step in range(len(values) - 1):
            entry = len(values) - 1 - step if sign > 0 else step
            below, above = sign * values[entry - sign], sign * values[entry]
            gain += votes[entry]
            if below == above or not (fit_intercept or below <= 0 < above):
                continue
            wider = best_sign != 0 and above - below > best_above - best_below
            if gain > best_gain or (gain == best_gain and wider):
                best_gain, best_sign, best_below, best_above = gain, float(sign), below, above
    return best_gain, best_sign, best_below, best_above
