"""A selector's scores, with the order of simplicity, and results in `GridSearchCV`'s columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.stored import Stored
from skcv_theory.model_selection.candidates import CandidateList, Series
from skcv_theory.model_selection.simplicity import Simplicity

_TIE = 1e-12  # scores this close, relatively, differ only in the order of a sum


@dataclass
class ScoreTable(Stored):
    """Scores as arrays. `cv_results` is built on first use, as a path can have millions of rows."""

    candidates: CandidateList
    order: Ints  # from the simplest on
    metric: str
    split_scores: Floats  # one row a split; NaN where a candidate failed
    error_score: float = np.nan
    columns: dict[str, Array] = field(default_factory=dict)

    @property
    def means(self) -> Floats:
        return self.split_scores[0] if len(self.split_scores) == 1 else self.split_scores.mean(0)

    def within(self, score: float, margin: float = 0.0, scores: Floats | None = None) -> Ints:
        """The candidates that score at least `score - margin`, from the simplest on."""
        floor = score - margin - (_TIE * abs(score) if np.isfinite(score) else 0)
        return self.order[((self.means if scores is None else scores) >= floor)[self.order]]

    def best(self, scores: Floats | None = None) -> int:
        """The simplest of those with the highest mean, or with the highest of other `scores`."""
        if np.isnan(highest := np.fmax.reduce(self.means if scores is None else scores)):
            raise ValueError(
                "Every candidate's score is NaN, so none is best. The holdout may be too small "
                "for this metric, or hold one class only: stratify=True prevents that."
            )
        return int(self.within(highest, scores=scores)[0])

    def only(self, is_kept: Array) -> "ScoreTable":
        """The table without some candidates."""
        series = [
            replace(one, values=np.asarray(one.values)[kept]) if not kept.all() else one
            for one, kept in zip(
                self.candidates.series, np.split(is_kept, self.candidates.starts[1:-1]), strict=True
            )
        ]
        return replace(
            self,
            candidates=CandidateList(series),
            order=(is_kept.cumsum() - 1)[self.order[is_kept[self.order]]],
            split_scores=self.split_scores[:, is_kept],
            columns={name: column[is_kept] for name, column in self.columns.items()},
        )

    @cached_property
    def cv_results(self) -> dict[str, Any]:
        params = self.candidates.all_params()
        shown = np.where(np.isnan(self.split_scores), self.error_score, self.split_scores)
        return {
            "params": params,
            **param_columns(params),
            **score_columns("test_score", shown),
            "rank_test_score": ranks_of(self.means, _TIE),
            **self.columns,
        }

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        """Format 1 had one parameter, and did not say which way was simpler."""
        if found_format > 1:
            return state
        param, values = state.pop("param"), state.pop("values")
        values = np.asarray(values) if isinstance(values, range) else values
        series = Series({}, param, values, Simplicity("unknown"))
        return state | {"candidates": CandidateList([series])}


def param_columns(params: list[dict[str, Any]]) -> dict[str, Any]:
    """A column for each parameter, masked where a candidate does not have it."""
    columns = {}
    for name in dict.fromkeys(name for candidate in params for name in candidate):
        has_it = np.array([name in candidate for candidate in params])
        values = [candidate[name] for candidate in params if name in candidate]
        is_numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
        given = np.array(values) if is_numeric else np.fromiter(values, object, len(values))
        column = np.ma.masked_all(len(params), given.dtype)
        column[has_it] = given
        columns[f"param_{name}"] = column
    return columns


def score_columns(name: str, by_split: Floats, *, lists_splits: bool = True) -> dict[str, Floats]:
    by_candidate = np.ascontiguousarray(by_split.T)  # summed in GridSearchCV's order
    listed = {f"split{split}_{name}": scores for split, scores in enumerate(by_split)}
    with np.errstate(invalid="ignore"):  # the spread of infinite scores
        summary = {f"mean_{name}": by_candidate.mean(1), f"std_{name}": by_candidate.std(1)}
    return listed | summary if lists_splits else summary


def ranks_of(scores: Floats, tolerance: float = 0.0) -> Array:
    """1 for the highest. Ties share the lowest rank, and NaN comes last."""
    order = np.argsort(-scores)
    falling = scores[order]
    is_tied = np.isclose(falling[1:], falling[:-1], rtol=tolerance, atol=0, equal_nan=True)
    ranks = np.empty(len(scores), dtype=np.int32)
    ranks[order] = np.maximum.accumulate(np.where([False, *is_tied], 0, np.arange(len(scores)) + 1))
    return ranks
