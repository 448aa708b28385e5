"""Pick a model's complexity from the training error and a penalty, with no holdout."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.checks import check_between, check_option
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.routing import routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory.bounds.capacity import model_class_of
from skcv_theory.bounds.error_bounds import check_classification, training_bound
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.bounds.row_shapes import n_columns
from skcv_theory.certificates.wording import model_name
from skcv_theory.model_selection.base import Selector
from skcv_theory.model_selection.choice import Finalists, tabulate
from skcv_theory.model_selection.criteria import Penalty
from skcv_theory.model_selection.evaluation import Evaluation
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.metadata import addressed
from skcv_theory.model_selection.plan import Split
from skcv_theory.model_selection.progress import Bar
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.scorers import Scorer
from skcv_theory.model_selection.scoring import ONLY_METRIC
from skcv_theory.theory.model_classes import RowShape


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
        """Fit every candidate on all rows. `params` go to the fits; errors are counted plainly."""
        rows, grid, penalty = self._plan(X, y, params)
        progress = Bar(grid.candidates, 1, self.verbose)
        results = Evaluation(penalty, n_jobs=self.n_jobs).run(grid, [Split(rows)], "best", progress)
        table = tabulate(results, self.criterion)
        self._record(table, table.best(), results)
        finalists = Finalists(results, rows, rows)
        self.best_estimator_ = finalists[self.best_index_].model
        self.bound_, self.bound_note_ = self._certify(rows, results, penalty)
        self.n_fits_ = results.n_fits + finalists.n_refits
        return self

    def score(self, X: Table, y: Column, sample_weight: Column | None = None) -> float:
        """The accuracy of `best_estimator_`."""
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

    def _plan(self, X: Table, y: Column, params: dict[str, Any]) -> tuple[Rows, Grid, Penalty]:
        check_option("criterion", self.criterion, ("bound", "grm", "mdl"))
        delta = check_between("delta", self.delta, 0, 1)
        if routing_enabled():
            fit_params = dict(process_routing(self, "fit", **params).estimator.fit)
        else:
            fit_params = addressed(self.estimator, params)
        rows = Rows.of(self.estimator, X, y, fit_params)
        n_classes = len(np.unique(check_classification(self.estimator, rows.y)))
        rows, rng = replace(rows, y=column_or_1d(rows.y, warn=True)), generator(0)
        grid = self._grid(seeded(self.estimator, rng), rng)
        # Refuse what cannot be counted before any fit.
        model_class_of(grid.build(grid.candidates.params(len(grid.candidates) - 1)))
        penalty = Penalty(
            {ONLY_METRIC: Scorer("accuracy")},
            criterion=self.criterion,
            series=grid.candidates.series[0],
            shape=RowShape(len(rows), len(rows), n_columns(rows.X), max(n_classes, 2)),
            delta=delta,
        )
        return rows, grid, penalty

    def _certify(
        self, rows: Rows, results: Results, penalty: Penalty
    ) -> tuple[ErrorBound | None, str | None]:
        if self.criterion != "bound":
            return None, (
                f"criterion={self.criterion!r} is a heuristic. Use criterion='bound', or call "
                "holdout_bound on rows that the selector has not seen."
            )
        origin = next(p.origin for p in results.pieces if self.best_index_ in p.origin.offsets)
        bound = replace(
            training_bound(self.best_estimator_, rows.X, rows.y, delta=penalty.delta),
            model=model_name(self.estimator, self.best_params_),
            n_candidates=len(results.grid.candidates),
            log_share=penalty.log_share(origin, self.best_index_),
        )
        return bound, None
