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
from skcv_theory.model_selection._engine.results import FitResult
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection.fitted import FittedPath, Predictor
from skcv_theory.paths.planning import family_of
from skcv_theory.paths.separate import SeparateFit
from skcv_theory.theory.model_classes import ModelClass, RowShape, SizeFoundByFit, Steps
from skcv_theory.theory.penalties import grm_criterion, mdl_criterion
from skcv_theory.theory.tails import GHOST_ROWS_PER_ROW, training_risk_bound

MOST_BOUNDS_LISTED = 500


@dataclass(frozen=True, kw_only=True)
class Penalty(Scoring):
    """Scores a candidate by minus its criterion, from its accuracy on the training rows."""

    criterion: str
    n_listed: int  # values, unless the range is a default one
    shape: RowShape  # of the training rows
    delta: float

    def score(self, fitted: FittedPath, result: FitResult, has_test_scores: bool = False) -> None:
        super().score(fitted, result)
        n_errors = np.rint((1 - result.column("test_score")) * self.shape.n_rows)
        criteria = _Criteria(self, fitted, n_errors, result.column("log_share"))
        result.columns["free_train_score"] = 1 - n_errors / self.shape.n_rows
        result.columns["test_score"] = -getattr(criteria, self.criterion)()


@dataclass(frozen=True)
class _Criteria:
    """Each criterion is NaN for a candidate that failed, which has NaN in `n_errors`."""

    penalty: Penalty
    fitted: FittedPath
    n_errors: Floats
    log_shares: Floats  # of delta; `bound` fills in those that it uses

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
        penalty, fitted, shape = self.penalty, self.fitted, self.penalty.shape
        # Values that get separate fits share delta as their family's path would.
        family = family_of(fitted.group.estimator, fitted.group.range_param or "")
        source = family if isinstance(fitted.path, SeparateFit) else fitted.path
        sharing, values = getattr(source, "delta_sharing", "by_size"), fitted.default_range
        n_rows = (1 + GHOST_ROWS_PER_ROW) * shape.n_rows
        with_ghosts = RowShape(n_rows, n_rows, shape.n_features, shape.n_classes)

        @cache
        def bound(number: int, n_errors: float) -> float:
            self.log_shares[number] = (
                equal_share(penalty.n_listed)
                if values is None
                else share_in_default_range(sharing, values, fitted.cells.offsets[number])
            )
            level = math.log(penalty.delta) + self.log_shares[number]
            log_growth = self._class(number).log_growth(with_ghosts)
            return training_risk_bound(
                int(n_errors), shape.n_rows, log_delta=level, log_growth=log_growth
            )

        grows_with_size = values is not None and sharing == "by_size"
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
            return model_class_of(fitted.winner(number).model)
        member, offset = fitted.cells.members[number], fitted.cells.offsets[number]
        settings = fitted.group.settings_of(member, offset, fitted.default_range)
        last_step = Predictor.of(configured(fitted.last_step, settings), fitted.split.train)
        whole = last_step.inside(fitted.split, fitted.group.members[member], fitted.last_step).model
        sizes = fitted.path.fitted_sizes
        return model_class_of(whole, n_leaves=None if sizes is None else sizes[entry])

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
