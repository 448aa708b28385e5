"""A beam search over supports, ranked by training errors.

Each size starts from the best supports of the size before, adds promising columns, and then swaps
columns in and out of the leaders. Many new supports get a cheap descent, and the better ones get
longer and longer annealing.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory.classifiers._halfspaces import search_kernels as kernels
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support
from skcv_theory.classifiers._halfspaces.workers import Workers

# These counts grow with the square root of the effort, and the work is products of two of them.
_BEAM_WIDTH = 12
_COLUMNS_TO_ADD = 5
_SWAP_ROUNDS = 2
_LEADERS_TO_SWAP = 2
_TRIALS = ((20, 3), (6, 14))  # of new supports: how many are annealed, and for how many stages
_FINAL = (3, 24)  # the same for the leaders, new or not

_COLUMNS_TO_DROP = 7
_MOST_DROPS_TRIED = 20
_COLUMNS_TO_SWAP_IN = 8
_DESCENT_BANDS = np.geomspace(0.5, 0.015, 10)  # as shares of the rows
_SCREENING_BAND = 0.25
_ANNEALING_BANDS = 4.0, 0.7  # first and last, times the square root of the rows
_TEMPERATURES = 0.8, 0.17  # first and last, in typical votes


class Candidate(NamedTuple):
    """Weights in standard units. They end with the intercept, if there is one."""

    gain: float
    support: Support
    weights: Floats


Pool = dict[Support, Candidate]


class Search:
    """Each call of `add_column` goes one size up, starting at two columns."""

    def __init__(
        self, rows: MergedRows, columns: Columns, effort: float, seed: int, workers: Workers
    ) -> None:
        self.columns, self.workers = columns, workers
        self.table = columns.starts, columns.row_numbers, columns.values
        self.usable = columns.usable
        self.n_rows, self.fit_intercept = len(rows.votes), rows.fit_intercept
        self.rng = np.random.default_rng(seed)
        # Few rows make the errors of a support noisy and cheap to find, so more supports are tried.
        self.breadth = math.sqrt(effort) * min(1.4, (1000 / self.n_rows) ** 0.35)

        typical_vote = np.abs(rows.votes[rows.votes != 0]).mean()
        unit = 2.0 ** np.round(np.log2(typical_vote))  # a power of two keeps sums of votes exact
        self.votes = (rows.votes / unit).astype(np.float32)
        self.typical_vote = typical_vote / unit
        self.beam = self._first_beam()

    def add_column(self) -> list[tuple[Support, Floats, float]]:
        """The support, coefficients and intercept of the tied leaders; none if time is up."""
        pool: Pool = {}
        self._grow(pool, self.beam, self._scaled(_COLUMNS_TO_ADD))
        swapped: set[Support] = set()
        for _ in range(self._scaled(_SWAP_ROUNDS)):
            waiting = (leader for leader in pool.values() if leader.support not in swapped)
            leaders = self._best(waiting, _LEADERS_TO_SWAP)
            if not leaders or self.workers.stage_is_over():
                break
            swapped.update(leader.support for leader in leaders)
            reductions = self.workers.map(self._reductions, leaders)
            self._grow(pool, [part for parts in reductions for part in parts], _COLUMNS_TO_SWAP_IN)
        self.beam = self._best(pool.values(), _BEAM_WIDTH)
        return [
            (leader.support, *self.columns.to_user_units(leader.support, leader.weights))
            for leader in self.beam[:_BEAM_WIDTH]
            if leader.gain == self.beam[0].gain
        ]

    def _scaled(self, count: int) -> int:
        return math.ceil(count * self.breadth)

    def _best(self, candidates: Iterable[Candidate], count: int) -> list[Candidate]:
        return _ranked(candidates)[: self._scaled(count)]

    def _first_beam(self) -> list[Candidate]:
        """The best columns by errors and by correlation, for when no column beats a constant."""
        width = self._scaled(_BEAM_WIDTH)
        constant = Candidate(0.0, (), np.zeros(int(self.fit_intercept)))
        correlated = set(self._promising_columns(constant)[:width].tolist())
        return [
            self._from_stump(stump)
            for rank, stump in enumerate(self.columns.stumps)
            if rank < width or stump.support[0] in correlated
        ]

    def _from_stump(self, stump: Halfspace) -> Candidate:
        weights = np.nan_to_num(self.columns.to_standard_units(stump)[: 1 + self.fit_intercept])
        weights /= np.abs(weights).max() or 1.0
        # Rounding hides the last bits, which depend on the column's units.
        return Candidate(0.0, stump.support, weights.round(5))

    def _grow(self, pool: Pool, parents: list[Candidate], n_columns: int) -> None:
        """Add to the pool each parent with each of its most promising untried columns."""
        starts: Pool = {}
        screened = self.workers.map(lambda one: (one, self._promising_columns(one)), parents)
        for parent, promising in screened:
            enough = len(starts) + n_columns
            for column in map(int, promising):
                support = tuple(sorted((*parent.support, column)))
                if support not in pool and support not in starts:
                    weights = np.insert(parent.weights, support.index(column), 0.0)
                    starts[support] = Candidate(parent.gain, support, weights)
                if len(starts) == enough:
                    break
            if self.workers.stage_is_over():
                break
        fresh = self.workers.map(self._descend, list(starts.values()))
        pool.update((candidate.support, candidate) for candidate in fresh)
        for count, n_stages in _TRIALS:
            self._anneal_all(pool, self._best((pool[c.support] for c in fresh), count), n_stages)
        count, n_stages = _FINAL
        self._anneal_all(pool, self._best(pool.values(), count), n_stages)

    def _design(self, support: Support) -> Array:
        design = np.zeros((len(support) + self.fit_intercept, self.n_rows), dtype=np.float32)
        design[len(support) :] = 1
        kernels.gather(*self.table, np.array(support, dtype=np.int64), design)
        return design

    def _promising_columns(self, parent: Candidate) -> Array:
        """The columns outside the parent's support, best first."""
        design, weights = self._design(parent.support), parent.weights.copy()
        band = _SCREENING_BAND * self.n_rows
        kernels.descend(design, self.votes, weights, np.full(2, band), weights.copy())
        promise = kernels.screen(*self.table, design, self.votes, weights, band)
        order = self.usable[np.argsort(-promise[self.usable], kind="stable")]
        return order[~np.isin(order, parent.support, kind="sort")]

    def _reductions(self, leader: Candidate) -> list[Candidate]:
        """The leader without one column, for the columns that it misses least."""
        _, support, weights = leader
        smaller = [
            self._descend(Candidate(0.0, support[:j] + support[j + 1 :], np.delete(weights, j)))
            for j in np.argsort(np.abs(weights[: len(support)]))[:_MOST_DROPS_TRIED]
            if not self.workers.out_of_time()
        ]
        return _ranked(smaller)[:_COLUMNS_TO_DROP]

    def _descend(self, start: Candidate) -> Candidate:
        design, best = self._design(start.support), start.weights.copy()
        gain = kernels.descend(design, self.votes, best.copy(), _DESCENT_BANDS * self.n_rows, best)
        return Candidate(gain, start.support, best)

    def _anneal_all(self, pool: Pool, candidates: list[Candidate], n_stages: int) -> None:
        progress = np.linspace(0, 1, n_stages)
        bands = np.minimum(_fall(*_ANNEALING_BANDS, progress) * self.n_rows**0.5, self.n_rows / 2)
        schedule = np.column_stack([bands, _fall(*_TEMPERATURES, progress) * self.typical_vote])
        seeds = self.rng.integers(2**63, size=(len(candidates), 1), dtype=np.uint64)
        tasks = list(zip(candidates, seeds, strict=True))
        for result in self.workers.map(partial(self._anneal, schedule), tasks):
            pool[result.support] = result

    def _anneal(self, schedule: Floats, task: tuple[Candidate, Array]) -> Candidate:
        (_, support, weights), seed = task
        best = weights.copy()
        gain = kernels.anneal(self._design(support), self.votes, best, schedule, seed)
        return Candidate(gain, support, best)


def _ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.gain)


def _fall(first: float, last: float, progress: Floats) -> Floats:
    return first * (last / first) ** progress
