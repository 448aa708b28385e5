"""The best rule for each number of columns: search first, then prove what can be proved."""

import math
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcv_theory._typing import Array, Ints, Table
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.margin import widest
from skcv_theory.classifiers._halfspaces.proof import Prover, check_work
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows
from skcv_theory.classifiers._halfspaces.search import Search
from skcv_theory.classifiers._halfspaces.workers import Workers

LARGEST_UNTIMED_SUPPORT = 200
_ROWS_WORTH_THREADS = 50_000  # on fewer, the search's tasks are shorter than a hand-over


class Settings(NamedTuple):
    exact: bool = False
    effort: float = 1.0
    max_time: float | None = None
    fit_intercept: bool = True
    n_jobs: int | None = None
    seed: int = 0


class Level(NamedTuple):
    """The best rule on at most some number of columns."""

    rule: Halfspace
    error_rate: float
    optimal: bool


def fit_levels(
    X: Table, positive: Array, weights: Ints | None, max_nonzero: int, settings: Settings
) -> list[Level]:
    """Entry d - 1 is for d columns, whatever `max_nonzero` is; the last stands for all larger d."""
    if settings.max_time is not None:
        _compile()
    with Workers(settings.n_jobs, settings.max_time) as workers:
        rows = MergedRows.merge(X, positive, weights, settings.fit_intercept)
        return _solve(rows, max_nonzero, settings, workers)


def _solve(rows: MergedRows, max_nonzero: int, settings: Settings, workers: Workers) -> list[Level]:
    columns = Columns.describe(rows)
    n_levels = max(min(max_nonzero, len(columns.usable)), 1)
    _check_size(rows, columns, max_nonzero, settings)

    searchers = workers if len(rows.votes) >= _ROWS_WORTH_THREADS else workers.one_thread()
    found = _search(rows, columns, n_levels, settings, searchers)
    if settings.exact:
        prover = Prover(rows, columns, workers, math.inf)
    else:
        prover = Prover(rows, columns, workers.one_thread(), _cheap_proof(rows, settings.effort))

    levels = [Level(found[0], found[0].errors / rows.total_weight, True)]
    for size in range(2, n_levels + 1):
        rule = min(levels[-1].rule, found[min(size, len(found)) - 1], key=lambda r: r.errors)
        fewest: int | None = rows.unavoidable_errors
        if rule.errors > rows.unavoidable_errors and (settings.exact or size == 2):
            rule, fewest = prover.prove(size, rule)
        if settings.exact and size == n_levels and fewest not in (None, rule.errors):
            warnings.warn(
                "A rule with fewer errors exists, but passes so close to some rows that no float64 "
                "weights were found for it; optimal_ is False. Rounding the columns to the digits "
                "that matter, or dropping columns that others determine, avoids this.",
                ConvergenceWarning,
                stacklevel=5,
            )
        levels.append(Level(rule, rule.errors / rows.total_weight, rule.errors == fewest))
    return levels


def _search(
    rows: MergedRows, columns: Columns, n_levels: int, settings: Settings, workers: Workers
) -> list[Halfspace]:
    """A rule for 1, 2, ... columns, until errors cannot fall or time is up."""
    found = [rows.count(*columns.stumps[0][1:]) if columns.stumps else rows.best_constant()]
    if n_levels == 1 or found[0].errors == rows.unavoidable_errors:
        return found
    search = Search(rows, columns, settings.effort, settings.seed, workers)
    while len(found) < n_levels and found[-1].errors > rows.unavoidable_errors:
        workers.start_stage(n_levels - len(found))
        leaders = search.add_column()
        if not leaders:
            break
        widened = [widest(rows, columns, *leader) for leader in leaders]
        found.append(min(widened, key=lambda entry: (entry[0].errors, -np.float32(entry[1])))[0])
    workers.start_stage(1)
    return found


def _check_size(rows: MergedRows, columns: Columns, max_nonzero: int, settings: Settings) -> None:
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
    X = np.array([[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1.0, 0.0], [2.0, 3.0]])
    fit_levels(X, np.arange(5) < 2, None, 2, Settings())
