"""The best rule for each number of columns: search first, then prove what can be proved."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcv_theory._typing import Array, Ints, Table
from skcv_theory._utils.failures import warn
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.margin import widest, with_included
from skcv_theory.classifiers._halfspaces.proof import Prover, check_work
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows
from skcv_theory.classifiers._halfspaces.search import BeamSearch
from skcv_theory.classifiers._halfspaces.workers import Workers

LARGEST_UNTIMED_SUPPORT = 200
_ROWS_WORTH_THREADS = 50_000  # on fewer, the search's tasks are shorter than a hand-over


class HalfspaceOptions(NamedTuple):
    exact: bool = False
    effort: float = 1.0
    max_time: float | None = None
    fit_intercept: bool = True
    n_jobs: int | None = None
    seed: int = 0


class SizedRule(NamedTuple):
    """The best rule on at most some number of columns."""

    rule: Halfspace
    error_rate: float
    optimal: bool


def fit_levels(
    X: Table,
    positive: Array,
    weights: Ints | None,
    max_nonzero: int,
    limits: Constraints,
    settings: HalfspaceOptions,
) -> list[SizedRule]:
    """Entry d - 1 is for d columns, whatever `max_nonzero` is; the last stands for all larger d.

    The error rate is NaN where d leaves no room for the included columns.
    """
    if settings.max_time is not None:
        _compile()
    with Workers(settings.n_jobs, settings.max_time) as workers:
        rows = MergedRows.merge(X, positive, weights, settings.fit_intercept)
        columns = Columns.describe(rows, limits)
        # From here on, sizes count usable columns. An included constant one only takes up a place.
        n_idle = len(limits.include) - len(columns.required)
        _check_size(rows, columns, max_nonzero - n_idle, settings)
        largest = max(min(max_nonzero - n_idle, len(columns.usable)), limits.smallest_size - n_idle)
        sizes = range(limits.smallest_size - n_idle, largest + 1)
        searchers = workers if len(rows.votes) >= _ROWS_WORTH_THREADS else workers.one_thread()
        found = _search(rows, columns, sizes, settings, searchers)
        levels = _prove(rows, columns, sizes, found, settings, workers)
    return [SizedRule(levels[0].rule, math.nan, False)] * (limits.smallest_size - 1) + levels


def _search(
    rows: MergedRows, columns: Columns, sizes: range, settings: HalfspaceOptions, workers: Workers
) -> dict[int, Halfspace]:
    """The best rule for 0, 1, 2, ... columns, until errors cannot fall or time is up.

    Sizes that have no room for the required columns are only steps on the way.
    """
    constant = with_included(rows, columns.limits, rows.best_constant())
    best = constant
    if columns.stumps:
        best = with_included(rows, columns.limits, rows.count(*columns.stumps[0][1:]))
    found = {0: constant, 1: best}
    if sizes[-1] < 2 or best.errors == rows.unavoidable_errors:
        return found
    search = BeamSearch(rows, columns, settings.effort, settings.seed, workers)
    for size in range(max(sizes[0], 2), sizes.stop):
        if best.errors == rows.unavoidable_errors or workers.out_of_time():
            break
        workers.start_stage(sizes.stop - size)
        leaders = search.next_size(best.errors)
        better = [leader for leader in leaders if rows.count(*leader).errors < best.errors]
        widened = [widest(rows, columns, *leader) for leader in better]
        if widened:
            rule, _ = min(widened, key=lambda entry: (entry[0].errors, -np.float32(entry[1])))
            found[size] = best = min(best, rule, key=lambda r: r.errors)
    workers.start_stage(1)
    return found


def _prove(
    rows: MergedRows,
    columns: Columns,
    sizes: range,
    found: dict[int, Halfspace],
    settings: HalfspaceOptions,
    workers: Workers,
) -> list[SizedRule]:
    if settings.exact:
        prover = Prover(rows, columns, workers, math.inf)
    else:
        prover = Prover(rows, columns, workers.one_thread(), _cheap_proof(rows, settings.effort))
    levels, rule = [], found[min(sizes[0], 1)]
    for size in sizes:
        rule = min(rule, found.get(size, rule), key=lambda r: r.errors)
        fewest: int | None = rows.unavoidable_errors
        if size < 2:  # the sort has tried every rule
            fewest = rule.errors
        elif rule.errors > rows.unavoidable_errors and (settings.exact or size == 2):
            rule, fewest = prover.prove(size, rule)
        levels.append(SizedRule(rule, rule.errors / rows.total_weight, rule.errors == fewest))
    if settings.exact and fewest not in (None, rule.errors):
        warn(
            "A rule with fewer errors exists, but passes so close to some rows that no float64 "
            "weights were found for it; optimal_ is False. Rounding the columns to the digits "
            "that matter, or dropping columns that others determine, avoids this.",
            ConvergenceWarning,
        )
    return levels


def _check_size(
    rows: MergedRows, columns: Columns, max_nonzero: int, settings: HalfspaceOptions
) -> None:
    if settings.exact:
        check_work(rows, columns, max_nonzero)
    largest = min(max_nonzero, len(columns.usable), len(rows.votes))
    if largest > LARGEST_UNTIMED_SUPPORT and settings.max_time is None:
        raise ValueError(
            f"max_nonzero={max_nonzero} on {len(columns.usable)} columns could search for hours. "
            f"Keep it to {LARGEST_UNTIMED_SUPPORT}, set max_time, or use LogisticRegression."
        )


def _cheap_proof(rows: MergedRows, effort: float) -> float:
    """The steps allowed for proving two columns: in proportion to the table, within limits."""
    return effort * min(max(300 * math.prod(rows.table.shape), 3e7), 1e8)


@cache
def _compile() -> None:
    """Run every kernel once, so that compiling them does not use up `max_time`."""
    rng = np.random.default_rng(0)
    X, positive = rng.normal(size=(40, 3)), rng.random(40) < 0.5
    fit_levels(
        X,
        positive,
        None,
        2,
        Constraints((), np.zeros(3, dtype=np.int64)),
        HalfspaceOptions(exact=True),
    )
