"""Pick a model's complexity from the training error and a penalty, with no holdout."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skcv_theory._leakage.case import Units
from skcv_theory._leakage.causes import FRESH_ROWS
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._leakage.gate import Refusal, judge
from skcv_theory._reports.pages import Page
from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory._utils.checks import check_option
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.pipelines import routing_enabled
from skcv_theory._utils.rows import Rows, configured
from skcv_theory._utils.seeds import generator
from skcv_theory.bounds.capacity import model_class_of, n_columns
from skcv_theory.bounds.error_bounds import check_classification, training_error_bound
from skcv_theory.certificates.wording import model_name
from skcv_theory.model_selection import advice, summary
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.results import (
    ONLY_METRIC,
    FitResult,
    FittedPath,
    Predictor,
)
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection._plan.metadata import addressed
from skcv_theory.model_selection._plan.plan import DataPlan, case_of
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection.base import Choice, Setup, Winner
from skcv_theory.model_selection.selector import Selector
from skcv_theory.paths.family import SeparateFit
from skcv_theory.paths.planning import family_of
from skcv_theory.theory.kearns import grm_criterion, mdl_criterion
from skcv_theory.theory.model_classes import ModelClass, RowShape, SizeFoundByFit, Steps
from skcv_theory.theory.tails import GHOST_ROWS_PER_ROW, training_risk_bound

_TRAINS_ON_ALL = Refusal(
    "trains on all rows",
    f"This selector trains on all rows, and bound_ is its one guarantee. For others, {FRESH_ROWS}",
)
MOST_BOUNDS_LISTED = 500


class PenalizedComplexitySelector(Selector):
    """Choose one parameter of a classifier by its training error and a penalty, on all rows.

    Parameters
    ----------
    estimator : classifier or Pipeline
        Of a class that can be counted, as for `training_bound`. It is cloned.
    param_name, param_range
        As in `HoldoutComplexitySelector`.
    criterion : {"bound", "grm", "mdl"}, default="bound"
        The lowest training bound, guaranteed risk minimisation (two classes), or minimum
        description length (step functions with two classes). Only "bound" sets `bound_`.
    delta : float, default=0.05
        The probability that the bound is false. The candidates share it.
    n_jobs : int, optional
        The number of joblib workers for separate fits.
    verbose : int, default=0
        1 shows a progress bar for separate fits.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, bound_, bound_note_, route_, route_note_, n_fits_
        As in `HoldoutComplexitySelector`.
    best_score_ : float
        Minus the criterion, as is `mean_test_score` in `cv_results_`.

    Examples
    --------
    >>> from skcv_theory import IntervalClassifier, datasets
    >>> X, y = datasets.make_intervals(2000, 3, noise=0.1, random_state=0)
    >>> selector = PenalizedComplexitySelector(IntervalClassifier()).fit(X, y)
    >>> selector.best_params_, selector.bound_.upper < 0.2
    ({'max_segments': 3}, True)
    """

    def __init__(
        self,
        estimator: Estimator,
        param_name: str | None = None,
        param_range: Iterable[Any] | None = None,
        *,
        criterion: str = "bound",
        delta: float = 0.05,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_name = param_name
        self.param_range = param_range
        self.criterion = criterion
        self.delta = delta
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Table, y: Column, **params: Any) -> Self:
        """Fit every candidate on all rows, and count its errors there without weights.

        Parameters
        ----------
        X, y : array-like
            The rows and their labels.
        **params
            For the estimator's `fit`, apart from `groups`. The bound counts rows, so there is none
            if a group has several. Groups that are all distinct declare the rows independent.
        """
        self._search(X, y, params)
        return self

    def score(self, X: Table, y: Column, sample_weight: Column | None = None) -> float:
        """Score `best_estimator_` by its accuracy.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The rows, their labels, and optionally their weights.
        """
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _set_up(self, X: Table, y: Column, params: dict[str, Any], seed: Any) -> Setup:
        check_option("criterion", self.criterion, ("bound", "grm", "mdl"))
        groups = params.pop("groups", None)
        if routing_enabled():
            fit_params = dict(process_routing(self, "fit", **params).estimator.fit)
        else:
            fit_params = addressed(self.estimator, params)
        rows = Rows.of(self.estimator, X, y, fit_params)
        n_classes = len(np.unique(check_classification(self.estimator, rows.y)))
        rows = replace(rows, y=column_or_1d(rows.y, warn=True))
        metrics = {ONLY_METRIC: "accuracy"}
        (series,) = self._series(rows, Scoring(metrics))
        space = self._space([series], generator(seed))
        model_class_of(space.build(series.params(-1)))  # refuses, before any fit, the uncountable
        penalty = Penalty(
            metrics,
            criterion=self.criterion,
            n_listed=len(series),
            shape=RowShape(len(rows), len(rows), n_columns(rows.X), max(n_classes, 2)),
            delta=float(self.delta),
        )
        case = case_of(self, self.estimator, rows, Units.of(groups, len(rows)))
        verdict = judge(replace(case, is_shuffled=True, counts_rows=True))
        if self.criterion != "bound":
            reason = (
                f"criterion={self.criterion!r} is a heuristic. Use criterion='bound', or call "
                "holdout_bound on rows that the selector has not seen."
            )
            verdict = verdict.led_by(Refusal("heuristic", reason))
        plan = DataPlan(rows, [Split(0, rows, may_give_winner=True)], None, case, verdict)
        return plan, space, penalty

    def _choose(self, evaluation: Evaluation, plan: DataPlan) -> Choice:
        table = evaluation.table()
        advice.check_some_score(evaluation, table, is_classification=False)
        advice.report_failures(evaluation, table)
        self._adopt(table, table.best(), self.criterion)
        return Choice(table, self.best_index_)

    def _fit_winner(self, evaluation: Evaluation, plan: DataPlan, choice: Choice) -> Winner:
        winner = evaluation.winner(choice.table, self.best_index_, plan.splits[0])
        self.best_estimator_ = winner.model
        return Winner(plan.rows)

    def _certify(self, plan: DataPlan, choice: Choice, winner: Winner, is_weighted: bool) -> None:
        with_no_holdout = replace(plan, verdict=plan.verdict.followed_by(_TRAINS_ON_ALL))
        super()._certify(with_no_holdout, choice, winner, is_weighted)
        if plan.verdict.refusals:
            return
        self.bound_note_ = None
        self.bound_ = replace(
            training_error_bound(self.best_estimator_, plan.rows.X, plan.rows.y, self.delta),
            model=model_name(self.estimator, self.best_params_),
            n_candidates=len(choice.table),
            log_share=float(choice.table.by_split["log_share"][0, self.best_index_]),
        )

    def _on_the_choice(self) -> Page:
        lines = [summary.chose(self, self._table)]
        lines.append(f"All rows trained, and criterion={self._metric!r} made the choice.")
        lines += summary.on_ties(self._standings())
        return [*lines, *summary.on_simplicity(self._table, self.best_index_)]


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
                lambda place: self._sized_class(place).vc_dimension(shape.n_features) or np.inf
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
        family = family_of(fitted.batch.estimator, fitted.batch.range_param or "")
        source = family if isinstance(fitted.path, SeparateFit) else fitted.path
        delta_sharing = getattr(source, "delta_sharing", "by_size")
        values = fitted.batch.found_range  # None unless these very rows suggested them
        n_rows = (1 + GHOST_ROWS_PER_ROW) * shape.n_rows
        with_ghosts = RowShape(n_rows, n_rows, shape.n_features, shape.n_classes)

        @cache
        def bound(place: int, n_errors: float) -> float:
            if values is None:
                delta_share = DeltaShare.equal(penalty.n_listed)
            else:
                delta_share = DeltaShare.in_default_range(
                    delta_sharing, values, fitted.batch.offsets[place]
                )
            self.log_shares[place] = delta_share.log_share
            level = math.log(penalty.delta) + self.log_shares[place]
            log_growth = self._class(place).log_growth(with_ghosts)
            return training_risk_bound(
                int(n_errors), shape.n_rows, log_delta=level, log_growth=log_growth
            )

        grows_with_size = values is not None and delta_sharing == "by_size"
        if len(self.n_errors) > MOST_BOUNDS_LISTED and grows_with_size:
            return _where_lowest(bound, self.n_errors)
        return self._each(lambda place: bound(place, self.n_errors[place]))

    def _each(self, function: Callable[[int], Any]) -> Floats:
        failed = np.isnan(self.n_errors)
        return np.array(
            [np.nan if has_failed else function(place) for place, has_failed in enumerate(failed)]
        )

    def _class(self, place: int) -> ModelClass:
        """The class of the fitted candidate, found without building it where that is possible."""
        fitted, entry = self.fitted, self.fitted.entries[place]
        if isinstance(fitted.path, SeparateFit):
            return model_class_of(fitted.winner(place).model)
        unfitted = configured(fitted.last_step, fitted.batch.settings_at(place))
        whole = fitted.whole(Predictor.of(unfitted, fitted.split.train), place).model
        sizes = fitted.path.fitted_sizes
        return model_class_of(whole, n_leaves=None if sizes is None else sizes[entry])

    def _sized_class(self, place: int) -> ModelClass:
        """The class at the size that the fit reached, without the cost of having found it."""
        model_class = self._class(place)
        return model_class.inner if isinstance(model_class, SizeFoundByFit) else model_class

    def _segments(self) -> Floats | None:
        """The caps on the segments, if the candidates are step functions."""
        innermost: Any = self._sized_class(0)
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
    stretches = [(0.0, 0, len(n_errors))]  # a heap of (the least that it can hold, start, stop)
    while True:
        _, start, stop = heapq.heappop(stretches)
        bounds[start] = bound(start, n_errors[start])
        if stop - start == 1:
            return bounds
        middle = (start + stop) // 2
        for low, high in ((start, middle), (middle, stop)):
            heapq.heappush(stretches, (bound(low, n_errors[low:high].min()), low, high))
