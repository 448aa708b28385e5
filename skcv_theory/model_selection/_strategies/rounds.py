"""The rounds of a race: their splits, and how many fits go on after each."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from skcv_theory._utils.rows import single_output
from skcv_theory.model_selection._plan.splits import Split

Round = list[Split]

_N_ROUNDS = 5
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 500, 50  # that a round tests, for it to drop most fits


@dataclass(frozen=True)
class Schedule:
    rounds: list[Round]
    is_noisy: bool  # whether a round tests so few rows that it may well misjudge a fit

    @classmethod
    def of(cls, splits: list[Split], is_classification: bool) -> Self:
        """The largest training sets come first, since they say most about the refitted model."""
        ordered = sorted(splits, key=lambda split: -split.n_training_rows)
        n_rounds = min(_N_ROUNDS, len(splits))
        ends = [len(splits) * number // n_rounds for number in range(n_rounds + 1)]
        rounds = [ordered[start:stop] for start, stop in pairwise(ends)]

        rows = splits[0].rows
        n_tested = min(sum(split.n_test_rows for split in splits) / n_rounds, len(rows))
        is_noisy = n_tested < _ENOUGH_ROWS
        if is_classification and (labels := single_output(rows.y)) is not None:
            rarest = np.unique(labels, return_counts=True)[1].min() / len(rows)
            is_noisy |= n_tested * rarest < _ENOUGH_OF_A_CLASS
        return cls(rounds, bool(is_noisy))

    def n_kept(self, n_fits: int, n_rounds_done: int, had_stand_ins: bool) -> int:
        """One round is too little to name the winner, unless stand-ins have had another."""
        is_too_early = n_rounds_done == 1 and (self.is_noisy or not had_stand_ins)
        leading = math.ceil(n_fits / (2 if self.is_noisy else 4))
        return min(n_fits, max(leading, 2 if is_too_early else 1))

    def work_after(self, n_rounds_done: int, had_stand_ins: bool, n_fits: int) -> int:
        """How many fits the later rounds make, if `n_fits` are running."""
        work = 0
        for number in range(n_rounds_done, len(self.rounds)):
            if number > 0:
                n_fits = self.n_kept(n_fits, number, had_stand_ins)
            work += n_fits * len(self.rounds[number])
        return work
