"""What each candidate costs under the three penalties."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory._utils.rows import configured
from skcv_theory.bounds.capacity import model_class_of
from skcv_theory.certificates.multiplicity import equal_share, share_in_default_range
from skcv_theory.model_selection.candidates import Series
from skcv_theory.model_selection.fitted import FittedPath, Origin
from skcv_theory.model_selection.scoring import Scores, Scoring
from skcv_theory.paths.separate import SeparateFit
from skcv_theory.theory.model_classes import ModelClass, RowShape, SizeFoundByFit, Steps
from skcv_theory.theory.penalties import grm_criterion, mdl_criterion
from skcv_theory.theory.tails import GHOST_ROWS_PER_ROW, training_risk_bound

MOST_BOUNDS_LISTED = 500


@dataclass(frozen=True, kw_only=True)
class Penalty(Scoring):
    """Scores a candidate by minus its criterion, from its accuracy on the training rows."""

    criterion: str
    series: Series
    shape: RowShape  # of the training rows
    delta: float

    def scores(self, fitted: FittedPath) -> Scores:
        scores = super().scores(fitted)
        accuracies = scores.column("test_score")
        n_errors = np.rint((1 - accuracies) * self.shape.n_rows)
        scores.columns["free_train_score"] = 1 - n_errors / self.shape.n_rows
        scores.columns["test_score"] = -getattr(_Criteria(self, fitted, n_errors), self.criterion)()
        return scores

    def log_share(self, origin: Origin, offset: int) -> float:
        if origin.default_range is None:
            return equal_share(len(self.series.known_values))
        return share_in_default_range(origin.delta_sharing, origin.default_range, offset)


@dataclass(frozen=True)
class _Criteria:
    """Each criterion is NaN for a candidate that failed, which has NaN in `n_errors`."""

    penalty: Penalty
    fitted: FittedPath
    n_errors: Floats

    def grm(self) -> Floats:
        shape = self.penalty.shape
        if shape.n_classes > 2:
            raise ValueError("criterion='grm' rests on a VC dimension, which needs two classes.")
        dimensions = self._segments()
        if dimensions is None:
            dimensions = self._each(
                lambda i: self._core(i).vc_dimension(shape.n_features) or np.inf
            )
        return grm_criterion(self.n_errors / shape.n_rows, dimensions, shape.n_rows)

    def mdl(self) -> Floats:
        shape = self.penalty.shape
        if shape.n_classes > 2 or (segments := self._segments()) is None:
            raise ValueError(
                "criterion='mdl' has a code length only for the segments of a step function with "
                "two classes. Use 'bound' or 'grm'."
            )
        return mdl_criterion(self.n_errors / shape.n_rows, segments, shape.n_rows)

    def bound(self) -> Floats:
        """The training bounds. On a long default path, those that cannot win may be NaN."""
        penalty, origin, shape = self.penalty, self.fitted.origin, self.penalty.shape
        n_rows = (1 + GHOST_ROWS_PER_ROW) * shape.n_rows
        with_ghosts = RowShape(n_rows, n_rows, shape.n_features, shape.n_classes)

        @cache
        def bound(number: int, n_errors: float) -> float:
            level = math.log(penalty.delta) + penalty.log_share(origin, origin.offsets[number])
            log_growth = self._class(number).log_growth(with_ghosts)
            return training_risk_bound(
                int(n_errors), shape.n_rows, log_delta=level, log_growth=log_growth
            )

        grows_with_size = origin.default_range is not None and origin.delta_sharing == "by_size"
        if len(self.n_errors) > MOST_BOUNDS_LISTED and grows_with_size:
            return _where_lowest(bound, self.n_errors)
        return self._each(lambda number: bound(number, self.n_errors[number]))

    def _each(self, function: Callable[[int], Any]) -> Floats:
        failed = np.isnan(self.n_errors)
        return np.array([np.nan if failed[i] else function(i) for i in range(len(failed))])

    def _class(self, number: int) -> ModelClass:
        """The class of the fitted candidate, found without building it where that is possible."""
        fitted, entry = self.fitted, self.fitted.entries[number]
        if isinstance(fitted.path, SeparateFit):
            return model_class_of(fitted.candidate(number).model)
        unfitted = configured(
            fitted.estimator, {str(fitted.origin.param): fitted.path.values[entry]}
        )
        sizes = fitted.path.fitted_sizes
        return model_class_of(
            fitted.stage.around(unfitted), n_leaves=None if sizes is None else sizes[entry]
        )

    def _core(self, number: int) -> ModelClass:
        model_class = self._class(number)
        return model_class.inner if isinstance(model_class, SizeFoundByFit) else model_class

    def _segments(self) -> Floats | None:
        """The caps on the segments, if the candidates are step functions."""
        innermost: Any = self._core(0)
        while hasattr(innermost, "inner"):
            innermost = innermost.inner
        if not isinstance(innermost, Steps):
            return None
        if isinstance(self.fitted.path, SeparateFit):
            return np.array([innermost.max_segments], dtype=np.float64)
        return np.asarray(self.fitted.path.values)[self.fitted.entries]


def _where_lowest(bound: Callable[[int, float], float], n_errors: Floats) -> Floats:
    """Branch and bound: no candidate in a stretch beats its first size with its fewest errors."""
    bounds = np.full(len(n_errors), np.nan)
    stretches = [(0.0, 0, len(n_errors))]
    while True:
        _, start, stop = heapq.heappop(stretches)
        bounds[start] = bound(start, n_errors[start])
        if stop - start == 1:
            return bounds
        middle = (start + stop) // 2
        for low, high in ((start, middle), (middle, stop)):
            heapq.heappush(stretches, (bound(low, n_errors[low:high].min()), low, high))
