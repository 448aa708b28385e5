"""The table of candidates: their order of simplicity, their scores, and the rules that pick one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Floats, Ints

LARGER_IS_SIMPLER = frozenset(
    {
        "alpha",
        "ccp_alpha",
        "l2_regularization",
        "min_child_samples",
        "min_child_weight",
        "min_impurity_decrease",
        "min_samples_leaf",
        "min_samples_split",
        "min_weight_fraction_leaf",
        "n_neighbors",
        "radius",
        "reg_alpha",
        "reg_lambda",
        "reg_param",
        "var_smoothing",
    }
)
_TIE = 1e-12  # scores this close, relatively, differ only in the order of a sum


def simplest_first(param: str, values: Sequence[Any] | Array, simpler: str) -> Ints:
    """The indices of `values` from the simplest on. None is the most complex."""
    if simpler == "first":
        return np.arange(len(values))
    if simpler == "auto":
        sign = -1 if param.rpartition("__")[2] in LARGER_IS_SIMPLER else 1
    else:
        sign = -1 if simpler == "larger" else 1
    if isinstance(values, np.ndarray | range):  # a default range, which rises
        return np.arange(len(values))[::sign]
    if all(value is None or isinstance(value, Real) for value in values):
        keys = [np.inf if value is None else sign * float(value) for value in values]
        return np.argsort(keys, kind="stable")
    if simpler != "auto":
        raise ValueError(f"simpler={simpler!r} needs numbers in param_range; use simpler='first'.")
    return np.arange(len(values))


@dataclass
class Candidates:
    """Scores as arrays. `cv_results` is built on first use, as a path can have millions of rows."""

    param: str
    values: Sequence[Any] | Array
    order: Ints  # from the simplest on
    metric: str
    split_scores: Floats  # one row a split; NaN where a candidate failed
    error_score: float = np.nan
    columns: dict[str, Array] = field(default_factory=dict)

    @property
    def means(self) -> Floats:
        return self.split_scores[0] if len(self.split_scores) == 1 else self.split_scores.mean(0)

    def value(self, index: int) -> Any:
        value = self.values[index]
        return value.item() if isinstance(self.values, np.ndarray) else value

    def within(self, score: float, margin: float = 0.0) -> Ints:
        """The candidates that score at least `score - margin`, from the simplest on."""
        floor = score - margin - (_TIE * abs(score) if np.isfinite(score) else 0)
        return self.order[(self.means >= floor)[self.order]]

    def best(self) -> int:
        """The simplest of those with the highest score."""
        if np.isnan(highest := np.fmax.reduce(self.means)):
            raise ValueError(
                "Every candidate's score is NaN, so none is best. The holdout may be too small "
                "for this metric, or hold one class only."
            )
        return int(self.within(highest)[0])

    @cached_property
    def cv_results(self) -> dict[str, Any]:
        values = self.values.tolist() if isinstance(self.values, np.ndarray) else self.values
        is_numeric = all(
            isinstance(value, Real) and not isinstance(value, bool) for value in values
        )
        column = np.array(values) if is_numeric else np.fromiter(values, dtype=object)
        shown = np.where(np.isnan(self.split_scores), self.error_score, self.split_scores)
        with np.errstate(invalid="ignore"):  # the spread of infinite scores
            spread = shown.std(axis=0)
        return {
            "params": [{self.param: value} for value in values],
            f"param_{self.param}": np.ma.MaskedArray(column, mask=False),
            **{f"split{split}_test_score": scores for split, scores in enumerate(shown)},
            "mean_test_score": shown.mean(axis=0),
            "std_test_score": spread,
            "rank_test_score": _ranks(self.means),
            **self.columns,
        }


def _ranks(scores: Floats) -> Array:
    """1 for the highest. Ties share the lowest rank, and NaN comes last."""
    order = np.argsort(-scores)
    falling = scores[order]
    is_tied = np.isclose(falling[1:], falling[:-1], rtol=_TIE, atol=0, equal_nan=True)
    ranks = np.empty(len(scores), dtype=np.int32)
    ranks[order] = np.maximum.accumulate(np.where([False, *is_tied], 0, np.arange(len(scores)) + 1))
    return ranks
