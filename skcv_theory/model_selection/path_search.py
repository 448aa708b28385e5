"""`GridSearchCV`'s results from shared fits."""

from copy import deepcopy
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
)
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skcv_theory._typing import Column, Estimator, Seed, Table
from skcv_theory._utils.checks import (
    check_between,
    check_count,
    check_error_score,
    check_flag,
    check_option,
)
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.pages import Page
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.wording import model_name
from skcv_theory.model_selection import search_results, summary
from skcv_theory.model_selection.axes import most_saving_axis
from skcv_theory.model_selection.callbacks import Tasks, with_callbacks
from skcv_theory.model_selection.certifying import Certifies, Grounds
from skcv_theory.model_selection.evaluation import Evaluation
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.metadata import scorers_for, sort_metadata
from skcv_theory.model_selection.out_of_fold import OutOfFold, check_can_keep
from skcv_theory.model_selection.plan import FRESH_ROWS, Plan, Refusals
from skcv_theory.model_selection.progress import Lines
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.scorers import Scorer
from skcv_theory.model_selection.scoring import ONLY_METRIC, Scoring
from skcv_theory.model_selection.search_plan import plan_search
from skcv_theory.paths.routes import SHARE_OPTIONS

_ALL_ROWS_USED = Refusals.to_guarantees(
    f"The search and the refit used all the rows. Set holdout=0.2, or {FRESH_ROWS}"
).then(Refusals(estimate="The search used all the rows. Set keep_predictions=True, or holdout."))


class PathSearchCV(Stored, Certifies, Exports, GridSearchCV):
    """`GridSearchCV` from shared fits, with a certificate for the winner if you hold rows out.

    In each grid one fit serves all values of the parameter that saves most, and each distinct
    start of a Pipeline is fitted once a split.

    Parameters
    ----------
    estimator, param_grid, scoring, refit, cv, error_score, return_train_score
        As in `GridSearchCV`.
    n_jobs, verbose, pre_dispatch
        Likewise.
    holdout : float, optional
        The share of the rows (or groups) to set aside first. The search and the refit never see
        them. Indices that `cv` lists refer to X, and lose those rows.
    stratify : bool, default=False
        Draw the holdout class by class. Certificates are then for its class mix.
    share : {"exact", "close", "none"}, default="exact"
        Share a fit where the scores equal those of separate fits; also where they differ by a
        solver's tolerance or by ties; or never.
    keep_predictions : bool, default=False
        Keep every candidate's out-of-fold predictions, up to 250 million numbers. With no holdout,
        `estimate_interval` then takes the optimism out of the best score.
    delta : float, default=0.05
        The probability that a certificate is false.
    random_state : int, RandomState or None, default=None
        Seeds the holdout and, unless it is None, any learner that has no seed.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, like its other attributes. The time of a shared fit is divided among
        its candidates.
    n_fits_ : int
        How often the last step was fitted, the refit included.
    route_note_ : str
        What was shared, what was not, and why.
    holdout_indices_ : ndarray or None
        The rows of X that were set aside.
    bound_ : ErrorBound or None
        The guarantee on the error rate of `best_estimator_`.
    bound_note_ : str or None
        Why there is no bound, and how to get one.
    """

    bound_: ErrorBound | None

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        holdout: float | None = None,
        stratify: bool = False,
        share: str = "exact",
        keep_predictions: bool = False,
        delta: float = 0.05,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.holdout = holdout
        self.stratify = stratify
        self.share = share
        self.keep_predictions = keep_predictions
        self.delta = delta
        self.random_state = random_state

    @atomic
    @with_callbacks
    def fit(self, X: Table, y: Column = None, **params: Any) -> Self:
        """Search the grid. `params` go as in `GridSearchCV`, and `groups` shape the holdout too."""
        self._check_params()
        # As in GridSearchCV, an unseeded search leaves NumPy's global state to the learners.
        rng = generator(
            0 if self.holdout is None and self.random_state is None else self.random_state
        )
        plan = plan_search(self, X, y, sort_metadata(self, params, "sample_weight"), rng)
        grid, tasks = self._grid(plan.rows, None if self.random_state is None else rng), Tasks(self)
        with tasks.fitting(plan.rows):
            results = self._evaluate(plan, grid, tasks)
            self._choose(results)
            self._refit(plan.rows, grid, tasks)
            self._certify(plan, results)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Route as `GridSearchCV` does. A holdout and kept predictions also take `groups`."""
        router = super().get_metadata_routing()
        if self.holdout is None and not self.keep_predictions:
            return router
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(holdout=GroupShuffleSplit(), method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.array_api_support = False
        return tags

    def _check_params(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise TypeError(f"estimator must have a fit method; got {self.estimator!r}.")
        check_between("delta", self.delta, 0, 1)
        check_option("share", self.share, SHARE_OPTIONS)
        for name in ("stratify", "keep_predictions", "return_train_score"):
            check_flag(name, getattr(self, name))
        if not (isinstance(self.refit, str) or callable(self.refit)):
            check_flag("refit", self.refit)
        check_error_score(self.error_score)
        if not isinstance(self.verbose, bool):
            check_count("verbose", self.verbose, 0)
        check_scoring(self.estimator, self.scoring)
        if self._lists_metrics:
            search_results.check_refit(self.refit, self.scoring)
        if self.holdout is None and self.stratify:
            raise ValueError("stratify=True shapes the holdout, so it needs holdout=.")

    def _grid(self, rows: Rows, rng: np.random.Generator | None) -> Grid:
        estimator = clone(self.estimator) if rng is None else seeded(self.estimator, rng)
        return Grid.of(estimator, self.param_grid, most_saving_axis(rows, self.share), rng)

    def _evaluate(self, plan: Plan, grid: Grid, tasks: Tasks) -> Results:
        scorers = scorers_for(self.estimator, self.scoring, plan.rows.score_params)
        if self.keep_predictions:
            check_can_keep(grid, plan.rows, plan.splits)
        raises = self.error_score == "raise"
        fill = np.nan if raises else float(self.error_score)
        evaluation = Evaluation(
            Scoring(
                scorers,
                raises,
                fill,
                allows_running_sums=False,
                keeps_responses=self.keep_predictions,
            ),
            self.share,
            scores_training_rows=self.return_train_score,
            observer=tasks,
            n_jobs=self.n_jobs,
            pre_dispatch=self.pre_dispatch,
        )
        with tasks.evaluating(grid, len(plan.splits)):
            progress = Lines(grid.candidates, len(plan.splits), self.verbose)
            results = evaluation.run(grid, plan.splits, progress=progress)
            search_results.report_failures(results)
        self.n_splits_, self.n_fits_ = len(plan.splits), results.n_fits
        self.route_note_ = search_results.route_note(results)
        return results

    @property
    def _lists_metrics(self) -> bool:
        return isinstance(self.scoring, list | tuple | set | dict)

    def _choose(self, results: Results) -> None:
        self.multimetric_ = self._lists_metrics or any(
            p.scores.is_multimetric for p in results.pieces
        )
        keys = [ONLY_METRIC]
        if self._lists_metrics:
            keys = list(self.scoring)
            self.scorer_ = {
                key: check_scoring(self.estimator, self._scoring_of(key)) for key in keys
            }
        else:
            self.scorer_ = check_scoring(self.estimator, self.scoring)
            if self.multimetric_:
                keys = search_results.metric_keys(results)
                search_results.check_refit(self.refit, keys)
        table = self.cv_results_ = search_results.cv_results(results, keys, self.return_train_score)
        for name in ("best_index_", "best_params_", "best_score_", "best_estimator_"):
            self.__dict__.pop(name, None)
        if self.refit or not self.multimetric_:
            self.best_index_ = search_results.best_index(table, self.refit, self._refit_key)
            self.best_params_ = table["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = table[f"mean_test_{self._refit_key}"][self.best_index_]

    @property
    def _refit_key(self) -> Any:
        return self.refit if self.multimetric_ else ONLY_METRIC

    def _scoring_of(self, key: str) -> Any:
        return self.scoring[key] if isinstance(self.scoring, dict) else key

    def _refit(self, rows: Rows, grid: Grid, tasks: Tasks) -> None:
        if not self.refit:
            return
        model, start = grid.build(self.best_params_), perf_counter()
        with tasks.refitting(rows, model):
            self.best_estimator_ = rows.fit_in_place(model)
        self.refit_time_, self.n_fits_ = perf_counter() - start, self.n_fits_ + 1
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_

    def _certify(self, plan: Plan, results: Results) -> None:
        holdout, evidence, obstacles = plan.holdout, None, _ALL_ROWS_USED
        if holdout is not None and not self.refit:
            obstacles = Refusals.to_all("refit=False leaves no model to speak of. Set refit")
        elif holdout is not None:
            model, rows, obstacles = self.best_estimator_, holdout.rows, holdout.obstacles
            name = model_name(model, self.best_params_)
            evidence = HoldoutPredictions.collect(
                model, rows.X, rows.y, groups=holdout.held_groups, name=name
            )
        is_weighted = bool(plan.rows.score_params)
        self._adopt(Grounds(evidence, obstacles, float(self.delta), self.stratify, is_weighted))
        self.holdout_indices_ = holdout and holdout.indices
        self._out_of_fold = OutOfFold.of(results, plan) if self.keep_predictions else None

    def _chosen_by(self) -> Any:
        if not self._lists_metrics:
            return self.scoring
        return self._scoring_of(self.refit) if isinstance(self.refit, str) else None

    def _estimate(self, metric: Any, **options: Any) -> Any:
        kept = self._out_of_fold
        if self.holdout is not None or kept is None:
            return super()._estimate(metric, **options)
        if options.pop("block_length") is not None:
            raise ValueError("block_length is for one holdout in time order, not for folds.")
        if callable(self.refit) or (self.refit is False and self.multimetric_):
            raise ValueError("The estimate repeats the choice, so refit must name its metric.")
        if self._grounds.is_weighted:
            raise ValueError(
                "The estimate cannot repeat a choice by weighted scores. Use holdout=."
            )
        model = getattr(self, "best_estimator_", self.estimator)
        scoring = self._chosen_by() or Scorer(None).name_for(model)
        name = model_name(self.estimator, self.best_params_)
        return kept.estimate(
            self.best_index_,
            is_classifier(model),
            scoring=scoring,
            name=name,
            metric=metric,
            **options,
        )

    def _summary(self) -> Page:
        grounds, candidates = self._grounds, summary.n_candidates(len(self.cv_results_["params"]))
        name = Scorer(None).name_for(getattr(self, "best_estimator_", self.estimator))
        parts = summary.on_the_winner(self._headline(name), grounds.evidence, grounds.is_weighted)
        work = f"{candidates} on {self.n_splits_} splits, from {self.n_fits_:,} fits"
        if hasattr(self, "best_params_"):
            parts.append(f"Chose {summary.settings_text(self.best_params_)} among {work}.")
        else:
            parts.append(f"Scored {work}.")
        if hasattr(self, "best_score_"):
            scoring = self._chosen_by() or name
            metric = scoring if isinstance(scoring, str) else self._refit_key
            parts.append(
                f"Its {'weighted ' * grounds.is_weighted}{metric} averaged over the splits is "
                f"{self.best_score_:.4g}, which is optimistic after tuning."
            )
        if grounds.evidence is not None:
            where = summary.on_the_holdout(grounds.evidence, grounds.is_stratified)
            parts.append(f"Neither the search nor the refit saw {where}.")
        parts += [self.route_note_, *summary.on_the_bound(self, grounds.obstacles, None)]
        return parts
