"""The scores of a search by split and candidate, and the same in `GridSearchCV`'s columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.stored import from_keys, stored_keys, to_keys
from skcv_theory.model_selection._engine.ranges import completed_series, offsets_in
from skcv_theory.model_selection._engine.results import (
    CARRIED_OVER,
    FAILED,
    NOT_RUN,
    ONLY_METRIC,
    FitResult,
)
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection._space.candidates import SearchSpace, Series
from skcv_theory.paths.family import Settings

TIE = 1e-12  # scores this close, relatively, differ only in the order of a sum
_TIMES: tuple[str, ...] = ("fit_time", "score_time")
_STORED = stored_keys("key", "extras", "tolerance", "error_score", cells="by_split")
_STORED_OF_SERIES = stored_keys(
    "settings", "param", "values", "simpler", "precedence", "is_added", family="kind"
)


@dataclass
class ScoreTable:
    """The scores of every model. A model's index runs through the `series`, one after another."""

    series: list[Series]
    # Such as "state" and "test_score", with a row for each split and a column for each model.
    by_split: dict[str, Floats]
    key: str = ONLY_METRIC  # of the metric that makes the choice
    extras: dict[str, Array] = field(default_factory=dict)  # with an entry for each model
    tolerance: float = 0.0  # of a tie in the ranks
    error_score: float = np.nan  # is shown for a failure, but is not ranked
    # While a search runs: where each of its flat list of candidates starts.
    candidate_starts: Ints = field(default_factory=lambda: np.arange(0))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Ints:
        """The index at which each series starts, and last the number of models."""
        return np.cumsum([0, *map(len, self.series)])

    @cached_property
    def was_run(self) -> Array:
        """By split and model."""
        return self.by_split["state"] != NOT_RUN

    @cached_property
    def setting_starts(self) -> Ints:
        """The index at which each setting starts. Sizes that we added make one setting."""
        is_start = np.repeat([not one.is_added for one in self.series], np.diff(self.starts))
        is_start[self.starts[:-1]] = True
        return np.flatnonzero(is_start)

    def locate(self, index: int) -> tuple[int, int]:
        """The number of a model's series, and its offset there."""
        number = int(np.searchsorted(self.starts, index, side="right")) - 1
        return number, int(index - self.starts[number])

    def params(self, index: int) -> Settings:
        number, offset = self.locate(index)
        return self.series[number].params(offset)

    def candidate_at(self, index: int) -> int:
        """The number of a model's candidate in the flat list."""
        return int(np.searchsorted(self.candidate_starts, index, side="right")) - 1

    def indices_of(self, result: FitResult) -> Ints:
        """The indices of the models of a result."""
        starts = self.candidate_starts[result.numbers]
        number, _ = self.locate(starts[0])
        return starts + offsets_in(self.series[number], result)

    @property
    def keys(self) -> list[str]:
        """Those of all the metrics."""
        return [name.removeprefix("test_") for name in self.by_split if name.startswith("test_")]

    @property
    def split_scores(self) -> Floats:
        if f"test_{self.key}" not in self.by_split:
            raise ValueError("This search needs one metric to choose by: name it in refit.")
        return self.by_split[f"test_{self.key}"]

    @cached_property
    def means(self) -> Floats:
        return self.split_scores[0] if len(self.split_scores) == 1 else self.split_scores.mean(0)

    @property
    def n_splits_scored(self) -> Ints:
        return self.was_run.sum(axis=0)

    @property
    def is_complete(self) -> Array:
        """Which models were run on every split."""
        return self.n_splits_scored == len(self.was_run)

    @cached_property
    def order(self) -> Ints:
        """From the simplest on: by kind, by the value on the path, and by the other settings."""
        complexities = [series.complexities() for series in self.series]
        if len(self.series) == 1:
            return np.argsort(complexities[0], kind="stable")
        numbers, sizes = range(len(self.series)), np.diff(self.starts)
        by_settings = sorted(numbers, key=lambda number: self.series[number].precedence)
        ranks_of_settings = np.repeat(np.argsort(by_settings), sizes)
        kinds = np.repeat([series.kind for series in self.series], sizes)
        return np.lexsort((ranks_of_settings, np.concatenate(complexities), kinds))

    def within(self, score: float, margin: float = 0.0, scores: Floats | None = None) -> Ints:
        """The models that score at least `score - margin`, from the simplest on."""
        scores = self.means if scores is None else scores
        rounding = TIE * abs(score) if np.isfinite(score) else 0
        is_within = scores >= score - margin - rounding
        return self.order[is_within[self.order]]

    def best(self, scores: Floats | None = None) -> int:
        """The simplest of those with the highest mean, or with the highest of other `scores`."""
        highest = np.fmax.reduce(self.means if scores is None else scores)  # it skips NaN
        if np.isnan(highest):
            raise ValueError(
                "Every candidate's score is NaN, so none is best. The holdout may be too small "
                "for this metric, or hold one class only: stratify=True prevents that."
            )
        return int(self.within(highest, scores=scores)[0])

    def on_splits(self, splits: slice) -> Self:
        return replace(
            self, by_split={name: array[splits] for name, array in self.by_split.items()}
        )

    def is_reached(self) -> Array:
        """False for the rounds before which early stopping ended the fit on every split."""
        state = self.by_split["state"]
        was_fitted = ((state != CARRIED_OVER) & self.was_run).any(axis=0)
        was_carried_over = (state == CARRIED_OVER).any(axis=0)
        return was_fitted | ~was_carried_over

    def params_as_given(self, index: int) -> Settings:
        """A model's parameters, without a size that we added."""
        series = self.series[self.locate(index)[0]]
        added = series.param if series.is_added else None
        return {name: value for name, value in self.params(index).items() if name != added}

    def times(self, name: str) -> np.ma.MaskedArray:
        """Seconds, masked where a model was not run."""
        return np.ma.masked_array(self.by_split[name], ~self.was_run)

    def only(self, is_kept: Array) -> Self:
        """The table without some values of its ranges."""
        if is_kept.all():
            return self
        series = [
            one if kept.all() else replace(one, values=np.asarray(one.values)[kept])
            for one, kept in zip(self.series, np.split(is_kept, self.starts[1:-1]), strict=True)
        ]
        by_split = {name: array[:, is_kept] for name, array in self.by_split.items()}
        extras = {name: column[is_kept] for name, column in self.extras.items()}
        return replace(self, series=series, by_split=by_split, extras=extras)

    @cached_property
    def cv_results(self) -> dict[str, Any]:
        """`GridSearchCV`'s columns. They are made on first use, as a path can be very long."""
        params = [one.params(offset) for one in self.series for offset in range(len(one))]
        results: dict[str, Any] = {}
        for name in [name for name in _TIMES if name in self.by_split]:
            times = self.times(name)
            results[f"mean_{name}"] = times.mean(axis=0).filled(np.nan)
            results[f"std_{name}"] = times.std(axis=0).filled(np.nan)
        results |= _param_columns(params) | {"params": params}
        for key in self.keys:
            for name in [name for name in (f"test_{key}", f"train_{key}") if name in self.by_split]:
                scores = self.by_split[name]
                results |= _score_columns(name, scores)
                if name.startswith("test_"):
                    results[f"rank_{name}"] = _ranks(results[f"mean_{name}"], self.tolerance)
                if not np.isnan(self.error_score):
                    shown = np.where(np.isnan(scores) & self.was_run, self.error_score, scores)
                    results |= _score_columns(name, shown)
        return results | self.extras

    def to_plain(self) -> dict[str, Any]:
        """The table as built-in types and arrays, for a pickle."""
        series = [to_keys(one, _STORED_OF_SERIES) for one in self.series]
        return to_keys(self, _STORED) | {"series": series}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        series = [Series(**from_keys(one, _STORED_OF_SERIES)) for one in plain["series"]]
        return cls(series, **from_keys(plain, _STORED))


def tabulate(
    space: SearchSpace, results: list[FitResult], n_splits: int, scoring: Scoring
) -> ScoreTable:
    """Put the results of single fits in their places."""
    table = ScoreTable(completed_series(space, results), {})
    numbers, offsets = space.places
    table.candidate_starts = table.starts[numbers] + offsets
    scored = [result for result in results if result.split < n_splits]
    for name in _array_names(scored, scoring):
        is_score = name.startswith(("test_", "train_", "free_"))
        table.by_split[name] = np.full((n_splits, len(table)), np.nan if is_score else 0.0)
    score_names = [name for name in table.by_split if name.startswith(("test_", "train_"))]
    for result in scored:
        if (result.columns["state"] == FAILED).any():
            for name in score_names:
                result.column(name)  # so that the scores which it lacks become error_score
        indices = table.indices_of(result)
        for name, values in result.columns.items():
            table.by_split[name][result.split, indices] = values
    # `refit` may name a metric although the scorer gave one plain number.
    has_one_number = scoring.key not in table.keys and ONLY_METRIC in table.keys
    table.key = ONLY_METRIC if has_one_number else scoring.key
    return table


def _array_names(results: list[FitResult], scoring: Scoring) -> list[str]:
    """In the order of `cv_results_`. A scorer that returns a dict brings its own names."""
    names = ["state", *_TIMES]
    if not any(result.is_multimetric for result in results):
        sides = ("test", "train") if scoring.scores_training_rows else ("test",)
        names += [f"{side}_{key}" for key in scoring.metrics for side in sides]
    names += [name for result in results for name in result.columns]
    return list(dict.fromkeys(names))


def _param_columns(params: list[Settings]) -> dict[str, Any]:
    """A column for each parameter, masked where a candidate does not have it."""
    columns = {}
    for name in dict.fromkeys(name for candidate in params for name in candidate):
        has_it = np.array([name in candidate for candidate in params])
        values = [candidate[name] for candidate in params if name in candidate]
        is_numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
        array = np.array(values) if is_numeric else np.fromiter(values, object, len(values))
        column = np.ma.masked_all(len(params), array.dtype)
        column[has_it] = array
        columns[f"param_{name}"] = column
    return columns


def _score_columns(name: str, by_split: Floats) -> dict[str, Floats]:
    by_candidate = np.ascontiguousarray(by_split.T)  # summed in GridSearchCV's order
    listed = {f"split{split}_{name}": scores for split, scores in enumerate(by_split)}
    with np.errstate(invalid="ignore"):  # the spread of infinite scores
        return listed | {f"mean_{name}": by_candidate.mean(1), f"std_{name}": by_candidate.std(1)}


def _ranks(scores: Floats, tolerance: float) -> Array:
    """1 for the highest. Ties share the lowest rank, and NaN comes last."""
    order = np.argsort(-scores)
    falling = scores[order]
    is_tied = np.isclose(falling[1:], falling[:-1], rtol=tolerance, atol=0, equal_nan=True)
    ranks = np.empty(len(scores), dtype=np.int32)
    new_ranks = np.where([False, *is_tied], 0, np.arange(1, len(scores) + 1))
    ranks[order] = np.maximum.accumulate(new_ranks)  # a tied score repeats the rank before it
    return ranks
