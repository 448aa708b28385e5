"""A beam search over supports, ranked by training errors.

Each size starts from the best supports of the size before, adds promising columns, and then swaps
columns in and out of the leaders. New supports race: all get a short descent, and the better ones
a longer one and then longer and longer annealing.

Its schedules say how broadly it looks, and how its bands narrow and its heat falls. A band is the
number of rows that count as near the boundary.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.rows import Halfspace, MergedRows, Support
from skcv_theory.classifiers._halfspaces.search_kernels import LANES, N_ALL_BINS, anneal, descend
from skcv_theory.classifiers._halfspaces.workers import Workers

_STEPS_AT_ONCE = 3 * 10**7  # entries times stages, between two looks at the clock and at Ctrl-C
_USUAL_ROWS, _USUAL_ERROR, _LEAST_ERROR = 1000, 0.15, 0.005
_ANNEALING_BANDS = 3.9, 0.68  # first and last, times the square root of the rows


class Batch(NamedTuple):
    """Halfspaces of one size in standard units, a row each. The intercept is a column here."""

    supports: Ints
    weights: Floats
    gains: Floats  # two for each: the gain itself, and the smooth gain of the last descent

    @classmethod
    def unrated(cls, supports: Ints, weights: Floats) -> Self:
        return cls(supports, weights, np.full((len(supports), 2), -np.inf))

    def take(self, rows: Array | slice) -> "Batch":
        return Batch(self.supports[rows], self.weights[rows], self.gains[rows])

    def join(self, other: "Batch") -> "Batch":
        parts: list[Array] = [np.concatenate(pair) for pair in zip(self, other, strict=True)]
        return Batch(*parts)

    def best_of(self, other: "Batch") -> "Batch":
        """Row by row, the one with more gain."""
        wins = other.gains[:, :1] > self.gains[:, :1]
        return Batch(*(np.where(wins, new, old) for new, old in zip(other, self, strict=True)))

    def ranked(self) -> "Batch":
        """By falling gain."""
        return self.take((-self.gains[:, 0]).argsort(kind="stable"))

    def likeliest(self, count: int) -> Ints:
        """The rows that should end best. Early on, the smooth gain tells as much as the gain."""
        return (-self.gains.sum(axis=1)).argsort(kind="stable")[:count]


class Improver:
    """Improves batches. A halfspace whose turn comes too late is returned as it was."""

    def __init__(self, rows: MergedRows, columns: Columns, workers: Workers) -> None:
        self.workers = workers
        self.table = columns.starts, columns.row_numbers, columns.values
        self.signs = np.append(columns.limits.signs, 0)
        typical_vote = np.abs(rows.votes[rows.votes != 0]).mean()
        self.unit = 2.0 ** np.round(np.log2(typical_vote))  # a power of two keeps sums exact
        self.typical_vote = typical_vote / self.unit
        self.votes = _aligned_zeros(1, len(rows.votes))[0]
        self.votes[: len(rows.votes)] = rows.votes / self.unit
        self._of_thread = threading.local()

    def descend(self, batch: Batch, bands: Floats) -> Batch:
        """Gauss-Newton steps on a sigmoid loss, with `bands` rows near the boundary."""
        return self._descend(batch, bands, np.empty((len(batch.gains), 0), dtype=np.float32))

    def screen(self, batch: Batch, bands: Floats) -> Array:
        """For each halfspace, how much each column of the table promises to add."""
        promise = np.zeros((len(batch.gains), len(self.signs) - 1), dtype=np.float32)
        self._descend(batch, bands, promise)
        return promise

    def anneal(self, batch: Batch, schedule: Floats, rng: np.random.Generator) -> Batch:
        """A stage of annealing for each (band, heat, slack) of the `schedule`."""
        size = batch.supports.shape[1]
        states = rng.bit_generator.random_raw(len(batch.gains))
        width = max(len(self.votes) + size, N_ALL_BINS)

        def rest(rows: slice) -> tuple[Array, ...]:
            work = self._work("anneal", 3 * size + 7, width)
            return work, schedule, states[rows], np.empty(width + 1, dtype=np.uint32)

        return self._in_tasks(anneal, rest, batch, 10 * len(schedule) * size * len(self.votes))

    def _descend(self, batch: Batch, bands: Floats, promise: Array) -> Batch:
        size = batch.supports.shape[1]

        def rest(rows: slice) -> tuple[Array, ...]:
            return self._work("descend", 2 * size + 5, len(self.votes)), bands, promise[rows]

        n_entries = len(bands) * len(self.votes) + (len(self.table[2]) if promise.size else 0)
        return self._in_tasks(descend, rest, batch, n_entries * (size + 2) * (1 + size // 10))

    def _in_tasks(
        self,
        kernel: Callable[..., None],
        rest: Callable[[slice], tuple[Array, ...]],
        batch: Batch,
        steps_each: int,
    ) -> Batch:
        """Run a kernel on a copy of the batch. `rest` gives its last arguments for some rows."""
        batch = Batch(batch.supports.copy(), batch.weights.copy(), batch.gains.copy())
        (n_tasks, size), step = batch.supports.shape, _STEPS_AT_ONCE // steps_each + 1

        def run(rows: slice) -> None:
            small = np.empty((2 * size + 4, size))
            kernel(self.table, self.votes, self.signs, *batch.take(rows), small, *rest(rows))

        self.workers.map(run, [slice(start, start + step) for start in range(0, n_tasks, step)])
        return batch

    def _work(self, name: str, n_arrays: int, length: int) -> Array:
        """This thread's work space for a kernel. It is kept, because fresh memory is slow."""
        work = getattr(self._of_thread, name, None)
        if work is None or len(work) < n_arrays:
            work = _aligned_zeros(n_arrays, length)
            setattr(self._of_thread, name, work)
        return work


def _aligned_zeros(n_arrays: int, length: int) -> Array:
    """Arrays of at least `length` in float32, each a whole number of cache lines."""
    length += -length % LANES
    memory = np.zeros(n_arrays * length + LANES, dtype=np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + n_arrays * length].reshape(n_arrays, length)


class Descent(NamedTuple):
    """Bands are proportions of the rows, at the usual error."""

    first_band: float
    last_band: float
    n_steps: int


class Annealing(NamedTuple):
    """Heats are in typical votes. A stage is undone if it loses `slack` heats for each weight."""

    n_leaders: float  # at the usual breadth
    n_stages: int
    first_heat: float = 0.42
    last_heat: float = 0.14
    slack: float = 0.45


@dataclass(frozen=True)
class Schedules:
    """For one size of rule. `error` is the training error of the size before."""

    n_rows: int
    error: float
    effort: float

    def scaled(self, count: float) -> int:
        """A count, for this effort. With few rows or errors, more supports are worth trying."""
        worth = (_USUAL_ROWS / self.n_rows) ** 0.36 * self._relative_error**-0.16
        return max(round(count * math.sqrt(self.effort) * min(worth, 2)), 1)

    def bands(self, descent: Descent) -> Floats:
        """Few errors lie close to the boundary, and need narrow bands."""
        unit = self.n_rows * self._relative_error**0.35
        return np.minimum(_fall(*descent) * unit, 0.8 * self.n_rows)

    def stages(self, annealing: Annealing, typical_vote: float) -> Floats:
        """A row of band, heat and slack for each stage."""
        _, n_stages, first_heat, last_heat, slack = annealing
        stages = np.full((n_stages, 3), slack)
        bands = _fall(*_ANNEALING_BANDS, n_stages) * math.sqrt(self.n_rows)
        stages[:, 0] = np.minimum(bands, self.n_rows / 2)
        stages[:, 1] = _fall(first_heat, last_heat, n_stages) * typical_vote
        return stages

    @property
    def _relative_error(self) -> float:
        return max(self.error, _LEAST_ERROR) / _USUAL_ERROR


@cache
def _fall(first: float, last: float, count: int) -> Floats:
    """A geometric series. One term alone is the middle one."""
    return np.geomspace(first, last, count) if count > 1 else np.sqrt([first * last])


# These counts grow with the square root of the effort, and the work is products of two of them.
_BEAM_WIDTH = 8
_COLUMNS_TO_ADD = 4.4
_LEADERS_TO_SWAP = 1.6
_SWAP_ROUNDS = 2
_LEADERS_TO_RESTART = 3
_TRIALS = Annealing(9, 1), Annealing(2.5, 3)  # of new supports
_FINAL = Annealing(4, 5)  # of the leaders, new or not
_ROAMING = Annealing(1, 1800, 1.1, 0.2, slack=3.0)  # its stages are divided by the weights squared

_MOST_DROPS_TRIED = 20
_COLUMNS_TO_DROP = 4
_COLUMNS_TO_SWAP_IN = 6
_MOST_TIED_LEADERS = 3
_DESCENT = Descent(0.3, 0.017, 10)
_STEPS_FOR_ALL, _PROPORTION_GOING_ON = 2, 0.35  # of that descent
_RESTART = Descent(0.7, 0.03, 10)
_AFTER_A_DROP = Descent(0.25, 0.06, 3)
_SCREENING = Descent(0.25, 0.25, 2)
_AT_ONCE = Descent(0.25, 0.25, 1)  # screening with no step first


class BeamSearch:
    """Each call of `next_size` goes one size up, from two columns or from the required ones.

    A support lists the intercept's column and the required columns first. Those are never dropped.
    """

    def __init__(
        self, rows: MergedRows, columns: Columns, effort: float, seed: int, workers: Workers
    ) -> None:
        self.rows, self.columns, self.effort, self.workers = rows, columns, effort, workers
        self.improver = Improver(rows, columns, workers)
        self.rng = np.random.default_rng(seed)
        self.fixed = [len(columns.centres)] * rows.fit_intercept + list(columns.required)
        # A support is known by the sum of its columns' tags, in whatever order they came.
        self.tags = self.rng.integers(2**55, size=len(columns.centres) + 1)
        self.tried: set[int] = set()
        self.beam: Batch | None = None
        self.forward = Batch.unrated(
            np.array([self.fixed], np.int64), np.zeros((1, len(self.fixed)))
        )

    def next_size(self, errors: int) -> list[tuple[Support, Floats, float]]:
        """The support, coefficients and intercept of tied leaders. `errors` is the best so far."""
        self.schedules = Schedules(
            len(self.rows.votes), errors / self.rows.total_weight, self.effort
        )
        if self.beam is None and len(self.columns.required) > 1:
            pool = self._required_alone()
        else:
            self.tried.clear()
            parents = self._first_beam() if self.beam is None else self.beam
            if self.forward.supports.shape[1] < parents.supports.shape[1]:
                self.forward = self._select_forward()
            parents = self.forward.join(parents)
            pool = self._swap(self._grow(parents, self.schedules.scaled(_COLUMNS_TO_ADD)))
        pool = self._polish(pool)
        self.beam = pool.take(slice(self.schedules.scaled(_BEAM_WIDTH)))
        leaders = zip(*pool.take(slice(_MOST_TIED_LEADERS)), strict=True)
        return [
            self._in_user_units(support, weights)
            for support, weights, gains in leaders
            if gains[0] == pool.gains[0, 0]
        ]

    def _first_beam(self) -> Batch:
        """The required column, or else the best columns by errors and by correlation."""
        if self.columns.required:
            return self._from_stumps(self.columns.stumps)
        width = self.schedules.scaled(_BEAM_WIDTH)
        correlated = set(self._promising_columns(self.forward, _AT_ONCE)[0, :width].tolist())
        stumps = enumerate(self.columns.stumps)
        return self._from_stumps([s for i, s in stumps if i < width or s.support[0] in correlated])

    def _select_forward(self) -> Batch:
        """The next support of forward selection by least squares, with weights of zero.

        It stays among the parents whatever its errors, and finds columns that help only together.
        """
        column = self._promising_columns(self.forward, _AT_ONCE)[:, :1]
        supports = np.hstack([self.forward.supports, column])
        return Batch.unrated(supports, np.zeros(supports.shape))

    def _from_stumps(self, stumps: list[Halfspace]) -> Batch:
        first = int(not self.rows.fit_intercept)
        supports = np.array([(len(self.columns.centres), *stump.support) for stump in stumps])
        weights = np.array([self.columns.to_standard_units(stump)[::-1] for stump in stumps])
        weights = np.nan_to_num(weights[:, first:])
        largest = np.abs(weights).max(axis=1, keepdims=True)
        # Rounding hides the last bits, which depend on the column's units.
        weights = (weights / np.where(largest > 0, largest, 1)).round(5)
        return Batch.unrated(supports[:, first:], weights)

    def _required_alone(self) -> Batch:
        """The best rule on the required columns, starting from each one's stump."""
        stumps = self._from_stumps(self.columns.stumps)
        weights = np.zeros((len(stumps.gains), len(self.fixed)))
        for row, (support, known, _) in enumerate(zip(*stumps, strict=True)):
            weights[row, [self.fixed.index(column) for column in support]] = known
        starts = Batch.unrated(np.tile(self.fixed, (len(weights), 1)), weights)
        return self._descend(starts, _DESCENT).ranked().take(slice(1))

    def _polish(self, pool: Batch) -> Batch:
        """The pool, after its leaders have looked for a better valley and then its floor."""
        n_leaders = self.schedules.scaled(_LEADERS_TO_RESTART)
        leaders = pool.take(slice(n_leaders))
        leaders = leaders.best_of(self._descend(leaders, _RESTART))
        pool = leaders.join(pool.take(slice(n_leaders, None))).ranked()
        roaming = _ROAMING._replace(
            n_stages=math.ceil(_ROAMING.n_stages / pool.supports.shape[1] ** 2)
        )
        # What few supports leave of the allowance goes into more rounds.
        for _ in range(max(self.schedules.scaled(_FINAL.n_leaders) // max(len(pool.gains), 1), 1)):
            pool = self._anneal_leaders(self._anneal_leaders(pool, roaming), _FINAL)
            if self.workers.stage_is_over():
                break
        return pool

    def _swap(self, pool: Batch) -> Batch:
        """The pool, with what comes of exchanging one column of its leaders."""
        swapped: set[int] = set()
        n_rounds = math.ceil(_SWAP_ROUNDS * math.sqrt(self.effort))
        for _ in range(n_rounds if pool.supports.shape[1] > len(self.fixed) + 1 else 0):
            keys = self._keys(pool)
            waiting = [row for row, key in enumerate(keys) if key not in swapped]
            leaders = waiting[: self.schedules.scaled(_LEADERS_TO_SWAP)]
            if not leaders or self.workers.stage_is_over():
                break
            swapped.update(keys[row] for row in leaders)
            parents = self._reductions(pool.take(np.array(leaders)))
            pool = pool.join(self._grow(parents, _COLUMNS_TO_SWAP_IN)).ranked()
        return pool

    def _reductions(self, leaders: Batch) -> Batch:
        """Each leader without one column, for the columns that it misses least."""
        n_leaders, size = leaders.supports.shape
        lightest = np.abs(leaders.weights[:, len(self.fixed) :]).argsort(axis=1, kind="stable")
        drops = np.sort(len(self.fixed) + lightest[:, :_MOST_DROPS_TRIED], axis=1)
        # The last column moves into the gap, so that neighbours in the batch share most columns.
        slots = np.arange(size - 1)
        kept = (
            np.arange(n_leaders)[:, None, None],
            np.where(slots == drops[..., None], size - 1, slots),
        )
        supports, weights = leaders.supports[kept], leaders.weights[kept]
        smaller = Batch.unrated(supports.reshape(-1, size - 1), weights.reshape(-1, size - 1))
        smaller = self._descend(smaller, _AFTER_A_DROP)
        best = (-smaller.gains.sum(axis=1)).reshape(drops.shape).argsort(axis=1, kind="stable")
        firsts = np.arange(n_leaders)[:, None] * drops.shape[1]
        return smaller.take((firsts + best[:, :_COLUMNS_TO_DROP]).ravel())

    def _grow(self, parents: Batch, n_columns: int) -> Batch:
        """The better of the parents' children, ranked."""
        children = self._children(parents, n_columns)
        if len(children.gains) == 0:
            return children
        bands = self.schedules.bands(_DESCENT)
        n_annealed = self.schedules.scaled(_TRIALS[0].n_leaders)
        children = self.improver.descend(children, bands[:_STEPS_FOR_ALL])
        n_kept = max(round(_PROPORTION_GOING_ON * len(children.gains)), n_annealed)
        # A rare class shows no gain this early, so the first parent's children always go on.
        firsts = np.arange(min(n_columns, len(children.gains)))
        children = children.take(np.union1d(firsts, children.likeliest(n_kept)))
        children = self.improver.descend(children, bands[_STEPS_FOR_ALL:])
        children = children.take(children.likeliest(n_annealed))
        for trial in _TRIALS:
            children = self._anneal_leaders(children, trial)
        return children

    def _children(self, parents: Batch, n_columns: int) -> Batch:
        """Each parent with each of its most promising untried columns."""
        rows: list[int] = []
        added: list[int] = []
        tags = self.tags.tolist()
        promising = self._promising_columns(parents, _SCREENING)
        for row, key in enumerate(self._keys(parents)):
            enough = len(rows) + n_columns
            for column in promising[row].tolist():
                if key + tags[column] not in self.tried:
                    self.tried.add(key + tags[column])
                    rows.append(row)
                    added.append(column)
                    if len(rows) == enough:
                        break
            if self.workers.stage_is_over():
                break
        supports = np.column_stack([parents.supports[rows], np.array(added, dtype=np.int64)])
        return Batch.unrated(
            supports, np.column_stack([parents.weights[rows], np.zeros(len(rows))])
        )

    def _promising_columns(self, parents: Batch, descent: Descent) -> Ints:
        """For each parent, the columns that it could take, best first."""
        optional, present = self.columns.optional, parents.supports[:, len(self.fixed) :]
        promise = np.fmax(self.improver.screen(parents, self.schedules.bands(descent)), 0)
        promise[np.arange(len(present))[:, None], present] = -1
        order = (-promise[:, optional]).argsort(axis=1, kind="stable")
        return optional[order[:, : len(optional) - present.shape[1]]]

    def _descend(self, batch: Batch, descent: Descent) -> Batch:
        return self.improver.descend(batch, self.schedules.bands(descent))

    def _anneal_leaders(self, pool: Batch, annealing: Annealing) -> Batch:
        """The pool, ranked again after its first rows are annealed."""
        count = self.schedules.scaled(annealing.n_leaders)
        stages = self.schedules.stages(annealing, self.improver.typical_vote)
        leaders = self.improver.anneal(pool.take(slice(count)), stages, self.rng)
        return leaders.join(pool.take(slice(count, None))).ranked()

    def _keys(self, batch: Batch) -> list[int]:
        return self.tags[batch.supports].sum(axis=1).tolist()

    def _in_user_units(self, columns: Ints, weights: Array) -> tuple[Support, Floats, float]:
        order = columns.argsort()  # which puts the intercept last
        support = tuple(columns[order[: len(order) - self.rows.fit_intercept]].tolist())
        return support, *self.columns.to_user_units(support, weights[order])
