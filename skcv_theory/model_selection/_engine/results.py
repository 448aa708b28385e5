"""What one fit has given on one split."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.failures import Failure, Failures
from skcv_theory.model_selection._space.candidates import Values
from skcv_theory.model_selection.fitted import FittedPath

ONLY_METRIC = "score"
# What became of a model on a split. A round that early stopping did not reach is carried over.
NOT_RUN, SCORED, CARRIED_OVER, FAILED = range(4)


@dataclass
class FitResult:
    """Columns such as "test_score". Entry i is of candidate `numbers[i]`, at `offsets[i]`."""

    split: int | None
    numbers: Ints
    offsets: Ints
    columns: dict[str, Floats]
    default_range: Values = None  # the candidates', if this fit found it
    notes: tuple[str, ...] = ()  # on what was shared
    why_separate: str | None = None
    is_multimetric: bool = False  # one scorer gave several numbers by name
    n_fits: int = 0
    fill: float = np.nan  # stands where a fit or a score failed
    fit_failures: Failures = field(default_factory=Failures)
    score_failures: Failures = field(default_factory=Failures)
    responses: dict[str, list[Array]] = field(default_factory=dict)  # by method, if kept
    fitted: FittedPath | None = None  # while it may hold the winner

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, name: str) -> Floats:
        if name not in self.columns:
            self.columns[name] = np.full(len(self), self.fill)
        return self.columns[name]

    def enter(self, side: str, key: str, cell: int, outcome: Any) -> None:
        """Take what a scorer gave: a number, a failure, or several numbers by name."""
        if isinstance(outcome, Failure):
            self.score_failures.add(outcome)
            self.columns["state"][cell] = FAILED
        elif isinstance(outcome, dict) and key == ONLY_METRIC:
            self.is_multimetric = True
            for name, score in outcome.items():
                self.column(f"{side}_{name}")[cell] = as_number(score, name)
        else:
            self.column(f"{side}_{key}")[cell] = as_number(outcome, key)

    def release(self) -> None:
        """Let go of the models and the rows."""
        self.n_fits, self.fitted = self.fits_so_far, None

    @property
    def n_scored(self) -> int:
        return 0 if self.split is None else int((self.columns["state"] == SCORED).sum())

    @property
    def fits_so_far(self) -> int:
        return self.n_fits if self.fitted is None else self.fitted.path.n_fits


def keep_the_leader(
    standing: Callable[[FitResult], Any], results: Iterable[FitResult]
) -> list[FitResult]:
    """Collect the results. Only the one of least `standing` keeps its models, to spare memory."""
    collected, leader = [], None
    for result in results:
        collected.append(result)
        if result.fitted is None:
            continue
        if leader is None:
            leader = result
        else:
            leader, beaten = sorted([leader, result], key=standing)
            beaten.release()
    return collected


def as_number(score: Any, key: str) -> float:
    if isinstance(score, float):
        return score
    if isinstance(score, np.ndarray | np.generic) and score.size == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={key})"
        )
    return float(score)  # type: ignore[arg-type]
