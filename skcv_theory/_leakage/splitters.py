"""What a model's own splits say about its rows."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from sklearn import model_selection

from skcv_theory._typing import Ints

_OF_INDEPENDENT_ROWS = (
    *(model_selection.KFold, model_selection.StratifiedKFold, model_selection.LeaveOneOut),
    *(model_selection.RepeatedKFold, model_selection.RepeatedStratifiedKFold),
    *(model_selection.ShuffleSplit, model_selection.StratifiedShuffleSplit),
    model_selection.LeavePOut,
)


def splitter_of(part: Any) -> Any:
    """A splitter itself, or an estimator's `cv`. None if it has none."""
    return part if hasattr(type(part), "get_n_splits") else getattr(part, "__dict__", {}).get("cv")


def treats_rows_as_independent(cv: Any) -> bool:
    """False where `cv` may keep together rows that belong together, or respect their order."""
    # A subclass may do either, as one that purges a time series does.
    is_known = type(cv) in _OF_INDEPENDENT_ROWS or getattr(cv, "_has_independent_rows", False)
    return cv is None or isinstance(cv, Real | str) or is_known


def keeps_time_order(part: Any) -> bool:
    """Whether a splitter or an estimator tests only on rows after those that it trains on."""
    is_series = isinstance(splitter_of(part), model_selection.TimeSeriesSplit)
    return is_series or getattr(part, "_holds_out_last_rows", False)


def divides_a_group(folds: Iterable[tuple[Ints, Ints]], groups: Ints) -> bool:
    return any(np.isin(groups[test], groups[train]).any() for train, test in folds)
