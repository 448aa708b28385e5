"""A search's settings in their order of merit, each with its gap to the winner."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints, Table
from skcv_theory._utils.checks import import_extra
from skcv_theory.model_selection._engine.table import TIE, ScoreTable
from skcv_theory.model_selection._space.candidates import is_estimator, token
from skcv_theory.paths.family import Settings

_OWN_COLUMNS = ("score", "gap", "gap_se", "tied", "n_splits_scored", "fit_time")


@dataclass(frozen=True)
class Standings:
    """Each array has an entry for each setting, and the winner's is first."""

    table: ScoreTable
    indices: Ints  # in the table, of the setting's best size
    gaps: Floats
    gap_errors: Floats

    @classmethod
    def of(cls, table: ScoreTable, winner: int, test_to_train: Floats) -> Self:
        """`test_to_train` is the ratio of their rows, on each split."""
        indices = _best_sizes(table, winner)
        gaps, errors = paired_gaps(table, indices, winner), np.full(len(indices), np.nan)
        was_run = table.was_run[:, indices]
        n_splits = was_run.sum(axis=0)
        if len(was_run) > 1:
            # Folds share training rows, so their gaps vary less than those of new samples would.
            factors = 1 / n_splits.clip(1) + _mean(test_to_train[:, None], was_run)
            with np.errstate(invalid="ignore", divide="ignore"):
                squares = _mean((_behind(table, indices, winner) - gaps) ** 2, was_run)
                errors = np.sqrt(factors * squares * n_splits / (n_splits - 1))
        order = np.lexsort((gaps, -n_splits, indices != winner))
        return cls(table, indices[order], gaps[order], errors[order])

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def is_assessed(self) -> Array:
        """Whether there is a standard error to judge a tie by. The winner needs none."""
        return np.r_[True, ~np.isnan(self.gap_errors[1:])]

    @property
    def is_tied(self) -> Array:
        """False also for a setting that is not assessed."""
        return np.r_[True, self.gaps[1:] <= self.gap_errors[1:]]

    @property
    def n_splits(self) -> Ints:
        return self.table.n_splits_scored[self.indices]

    @cached_property
    def params(self) -> list[Settings]:
        return [self.table.params(index) for index in self.indices.tolist()]

    def to_frame(self) -> Table:
        pandas, table = import_extra("pandas", "pandas"), self.table
        was_run = table.was_run[:, self.indices]
        columns = {}
        for name in dict.fromkeys(name for settings in self.params for name in settings):
            values = [_named(settings.get(name, np.nan)) for settings in self.params]
            # Left to pandas, None would become NaN, which marks a parameter that a row lacks.
            # And beside a NaN, whole numbers would become fractions.
            kinds = {float if isinstance(value, float) else type(value) for value in values}
            dtype = object if len(kinds) > 1 else None
            is_taken = name in _OWN_COLUMNS or name in table.keys
            columns[f"param_{name}" if is_taken else name] = pandas.Series(values, dtype=dtype)
        for key in sorted(table.keys, key=lambda key: key != table.key):
            name = "score" if key == table.key else f"test_{key}" if key in _OWN_COLUMNS else key
            columns[name] = _mean(table.by_split[f"test_{key}"][:, self.indices], was_run)
        columns |= {
            "gap": self.gaps,
            "gap_se": self.gap_errors,
            "tied": pandas.Series(self.is_tied, dtype="boolean").where(self.is_assessed),
            "n_splits_scored": self.n_splits,
            "fit_time": table.extras["mean_fit_time"][self.indices],
        }
        return pandas.DataFrame(columns)


def paired_gaps(table: ScoreTable, indices: Ints, winner: int) -> Floats:
    """How far some models are behind the winner, each over the splits that it was run on."""
    return _mean(_behind(table, indices, winner), table.was_run[:, indices])


def differences(settings: Settings, others: Settings) -> Settings:
    """Those of `settings` that `others` lack, or have another value for."""
    return {
        name: value
        for name, value in settings.items()
        if name not in others or token(value) != token(others[name])
    }


def _named(value: Any) -> Any:
    """An estimator goes by the name of its class."""
    return type(value).__name__ if is_estimator(value) else value


def _behind(table: ScoreTable, indices: Ints, winner: int) -> Floats:
    """By split. Scores that differ only by rounding count as equal."""
    scores, best = table.split_scores[:, indices], table.split_scores[:, [winner]]
    with np.errstate(invalid="ignore"):
        return np.where(np.isclose(scores, best, rtol=TIE, atol=0), 0, best - scores)


def _mean(by_split: Floats, was_run: Array) -> Floats:
    """NaN for a model that was never run, and for one that failed on some split."""
    with np.errstate(invalid="ignore"):
        return np.where(was_run, by_split, 0).sum(axis=0) / was_run.sum(axis=0)


def _best_sizes(table: ScoreTable, winner: int) -> Ints:
    """For each setting, its best model of those on the most splits. Ties go to the simplest."""
    starts = table.setting_starts
    stops, indices = np.r_[starts[1:], len(table)], starts.copy()
    indices[(starts <= winner) & (winner < stops)] = winner
    for place in np.flatnonzero((stops - starts > 1) & (indices != winner)):
        sizes = slice(starts[place], stops[place])
        was_run = table.was_run[:, sizes]
        means = _mean(table.split_scores[:, sizes], was_run)
        complexities = table.series[table.locate(starts[place])[0]].complexities()
        by_merit = np.lexsort((complexities, -means, -was_run.sum(axis=0), np.isnan(means)))
        indices[place] += by_merit[0]
    return indices
