"""A beam search over supports, ranked by training errors."""

import math
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory.classifiers._halfspaces import search_kernels as kernels
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.rows import Halfspace, Rows, Support
from skcv_theory.classifiers._halfspaces.workers import Workers

P = dict(
    W=8,
    K=8,
    R=2,
    SW=2,
    SK=3,
    SD=5,
    b0=0.5,
    b1=0.06,
    ns=8,
    sb=0.15,
    RAD=1.0,
    CUT=2.5,
    h0=1.0,
    h1=0.25,
    a0=5.0,
    a1=1.5,
    steps=8,
    e1=4,
    e2=12,
    e3=40,
    n1=24,
    n2=8,
    n3=3,
    cold=1,
    hp=0.0,
    ex=0.35,
)


class Candidate(NamedTuple):
    """Weights in standard units. They end with the intercept, if there is one."""

    gain: float
    support: Support
    weights: Floats


class Search:
    def __init__(
        self, rows: Rows, columns: Columns, effort: float, seed: int, workers: Workers
    ) -> None:
        self.rows, self.columns, self.workers = rows, columns, workers
        self.table = columns.starts, columns.row_numbers, columns.values
        self.usable = columns.usable
        self.n_rows = len(rows.votes)
        sizes = np.abs(rows.votes[rows.votes != 0])
        unit = 2.0 ** np.round(np.log2(sizes.mean()))  # a power of two keeps sums of votes exact
        self.votes = (rows.votes / unit).astype(np.float32)
        self.unit = unit
        self.typical_vote = sizes.mean() / unit
        self.breadth = math.sqrt(effort) * min(1.0, (1000 / self.n_rows) ** P["ex"])
        self.rng = np.random.default_rng(seed)
        self.bands = self.n_rows * np.geomspace(P["b0"], P["b1"], P["ns"])
        self.beam = [self.from_rule(stump) for stump in columns.stumps[: self.scaled(2 * P["W"])]]

    def scaled(self, count: float) -> int:
        return math.ceil(count * self.breadth)

    def add_column(self) -> list[tuple[Support, Floats, float]]:
        """Search supports of one more column. Returns the tied leaders in the user's units."""
        pool: dict[Support, Candidate] = {}
        self.grow(pool, self.beam, self.scaled(P["K"]))
        swapped: set[Support] = set()
        for _ in range(self.scaled(P["R"])):
            leaders = [c for c in _ranked(pool) if c.support not in swapped][: self.scaled(P["SW"])]
            swapped.update(c.support for c in leaders)
            smaller = [s for part in self.workers.map(self.reductions, leaders) for s in part]
            self.grow(pool, smaller, P["SK"])
        self.beam = _ranked(pool)[: self.scaled(P["W"])]
        return [
            (
                support,
                *self.columns.to_user_units(support, np.append(weights, 0.0)[: len(support) + 1]),
            )
            for gain, support, weights in self.beam
            if gain == self.beam[0].gain
        ]

    def grow(
        self, pool: dict[Support, Candidate], parents: list[Candidate], n_columns: int
    ) -> None:
        starts: dict[Support, Candidate] = {}
        for parent, order in zip(
            parents, self.workers.map(self.promising_columns, parents), strict=False
        ):
            n_added = 0
            for column in order:
                support = tuple(sorted((*parent.support, int(column))))
                if support not in pool and support not in starts:
                    weights = np.insert(parent.weights, support.index(column), 0.0)
                    starts[support] = Candidate(parent.gain, support, weights)
                    n_added += 1
                    if n_added == n_columns:
                        break
        fresh = self.workers.map(self.descend, list(starts.values()))
        fresh.sort(key=lambda c: -c.gain)
        pool.update((c.support, c) for c in fresh)
        self.anneal_all(pool, fresh[: self.scaled(P["n1"])], P["e1"])
        fresh = sorted((pool[c.support] for c in fresh), key=lambda c: -c.gain)
        self.anneal_all(pool, fresh[: self.scaled(P["n2"])], P["e2"])
        self.anneal_all(pool, _ranked(pool)[: self.scaled(P["n3"])], P["e3"])

    def design(self, support: Support) -> Array:
        design = np.zeros((len(support) + self.rows.fit_intercept, self.n_rows), dtype=np.float32)
        design[len(support) :] = 1
        kernels.gather(*self.table, np.array(support, dtype=np.int64), design)
        return design

    def from_rule(self, rule: Halfspace) -> Candidate:
        weights = self.columns.to_standard_units(rule)[
            : len(rule.support) + self.rows.fit_intercept
        ]
        weights = np.nan_to_num(weights)
        weights = (weights / (np.abs(weights).max() or 1.0)).astype(np.float32).astype(np.float64)
        return Candidate(
            (self.rows.positive_weight - rule.errors) / self.unit, rule.support, weights
        )

    def promising_columns(self, parent: Candidate) -> Array:
        design, weights = self.design(parent.support), parent.weights.copy()
        band = P["sb"] * self.n_rows
        kernels.descend(design, self.votes, weights, np.full(2, band), weights.copy())
        promise = kernels.screen(*self.table, design, self.votes, weights, band)
        promise[list(parent.support)] = -np.inf
        order = np.argsort(-promise[self.usable], kind="stable")
        return self.usable[order[: len(order) - len(parent.support)]]

    def reductions(self, candidate: Candidate) -> list[Candidate]:
        smaller = []
        for slot in range(len(candidate.support)):
            support = candidate.support[:slot] + candidate.support[slot + 1 :]
            smaller.append(
                self.descend(Candidate(0.0, support, np.delete(candidate.weights, slot)))
            )
        return sorted(smaller, key=lambda c: -c.gain)[: P["SD"]]

    def descend(self, start: Candidate) -> Candidate:
        best = start.weights.copy()
        gain = kernels.descend(
            self.design(start.support), self.votes, best.copy(), self.bands, best
        )
        return Candidate(gain, start.support, best)

    def anneal_all(
        self, pool: dict[Support, Candidate], candidates: list[Candidate], n_stages: int
    ) -> None:
        root = math.sqrt(self.n_rows)
        progress = np.linspace(0, 1, n_stages)
        bands = np.minimum(root * P["a0"] * (P["a1"] / P["a0"]) ** progress, self.n_rows / 2)
        heats = (
            self.typical_vote
            * P["h0"]
            * (P["h1"] / P["h0"]) ** progress
            * (self.n_rows / 500) ** P["hp"]
        )
        schedule = np.column_stack([bands, heats])

        def anneal(task: tuple[Candidate, Array]) -> Candidate:
            (_, support, weights), state = task
            best = weights.copy()
            n_steps = P["steps"] * (len(best) - 1)
            gain = kernels.anneal(
                self.design(support), self.votes, best, schedule, n_steps, state, P["RAD"], P["CUT"]
            )
            return Candidate(gain, support, best)

        states = self.rng.integers(2**63, size=(len(candidates), 1), dtype=np.uint64)
        for result in self.workers.map(anneal, list(zip(candidates, states, strict=True))):
            pool[result.support] = result


def _ranked(pool: dict[Support, Candidate]) -> list[Candidate]:
    return sorted(pool.values(), key=lambda candidate: -candidate.gain)
