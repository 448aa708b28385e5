"""The drop-ins for `GridSearchCV` and `RandomizedSearchCV`."""

from collections.abc import Iterable
from copy import deepcopy
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from skcv_theory._reports.pages import Page
from skcv_theory._typing import Column, Estimator, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_flag
from skcv_theory._utils.failures import atomic, warn
from skcv_theory._utils.seeds import generator
from skcv_theory.certificates.wording import model_name
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.metrics.names import for_model
from skcv_theory.model_selection import advice, summary
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.progress import Lines, Progress, with_callbacks
from skcv_theory.model_selection._engine.results import NOT_RUN, ONLY_METRIC, SCORED, Predictor
from skcv_theory.model_selection._engine.scoring import Scoring, lists_metrics, metric_name
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.metadata import sort_metadata
from skcv_theory.model_selection._plan.plan import DataPlan, plan_folds
from skcv_theory.model_selection._space.candidates import SearchSpace, Series
from skcv_theory.model_selection._space.grids import as_series, pattern_of, with_every_round
from skcv_theory.model_selection.base import BaseSearch, Choice, Setup, Winner
from skcv_theory.model_selection.evidence import (
    check_can_keep,
    collect_out_of_fold,
    estimate_out_of_fold,
)
from skcv_theory.model_selection.leaderboard import Standings
from skcv_theory.paths.family import Settings

_OF_THE_WINNER = ("best_index_", "best_params_", "best_score_", "best_estimator_")


class CrossValidatedSearch(BaseSearch):
    """List it before one of scikit-learn's searches, and supply `_settings`."""

    refit: Any
    return_train_score: bool
    holdout: float | None
    stratify: bool
    _tells_what_was_shared = True

    @atomic
    @with_callbacks
    def fit(self, X: Table, y: Column = None, **params: Any) -> Self:
        """Score the candidates by cross-validation, and refit the best.

        Parameters
        ----------
        X, y : array-like
            The rows, and their targets if the estimator takes any.
        **params
            As in `GridSearchCV`. `groups` shape the holdout too.
        """
        self._search(X, y, params)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Route as `GridSearchCV` does. A holdout and kept predictions also take `groups`."""
        router = super().get_metadata_routing()  # type: ignore[misc]
        if self.holdout is None and not self.keep_predictions:
            return router
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(holdout=GroupShuffleSplit(), method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))  # type: ignore[misc]
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.array_api_support = False
        return tags

    def _settings(self, seed: Any) -> Iterable[Settings]:
        """The candidates, in the order of `cv_results_`."""
        raise NotImplementedError

    def _check_params(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise TypeError(f"estimator must have a fit method; got {self.estimator!r}.")
        super()._check_params()
        if self.scoring is None:
            check_scoring(self.estimator)
        for name in ("stratify", "return_train_score"):
            check_flag(name, getattr(self, name))
        if not (isinstance(self.refit, str) or callable(self.refit)):
            check_flag("refit", self.refit)
        if not isinstance(self.verbose, bool):
            check_count("verbose", self.verbose, 0)
        if lists_metrics(self.scoring):
            _check_refit(self.refit, self.scoring)
            for name in ("race", "patience"):
                if getattr(self, name) and not isinstance(self.refit, str):
                    raise ValueError(f"{name} needs one metric to go by: name it in refit.")
        if self.holdout is not None:
            check_between("holdout", self.holdout, 0, 1)
        elif self.stratify:
            raise ValueError("stratify=True shapes the holdout, so it needs holdout=.")
        elif self.race and self.keep_predictions:
            raise ValueError(
                "A race leaves most candidates without predictions on most folds, so no estimate "
                "can repeat its choice. With race=True, keep_predictions needs holdout=."
            )

    def _set_up(self, X: Table, y: Column, params: dict[str, Any], seed: Any) -> Setup:
        # An earlier fit's winner would travel to the workers, and this fit may have none.
        for name in _OF_THE_WINNER:
            self.__dict__.pop(name, None)
        series = [Series(settings) for settings in self._settings(seed)]
        # As in GridSearchCV, an unseeded search leaves NumPy's global state to the learners.
        rng = generator(0 if self.holdout is None and seed is None else seed)
        pattern = pattern_of(self.estimator, lambda: series[0].settings if series else {})
        plan = plan_folds(self, pattern, X, y, sort_metadata(self, params, "sample_weight"), rng)
        if self.patience is not None:
            series = with_every_round(self.estimator, series)
        space = SearchSpace.of(self.estimator, series, None if seed is None else (rng, rng))
        keeps_responses = self.keep_predictions and self.holdout is None
        if keeps_responses:
            check_can_keep(space, plan)
        raises = self.error_score == "raise"
        scoring = Scoring.of(
            self.estimator,
            self.scoring,
            plan.rows.score_params,
            key=self.refit if isinstance(self.refit, str) else ONLY_METRIC,
            raises=raises,
            error_score=np.nan if raises else float(self.error_score),
            scores_training_rows=self.return_train_score,
            allows_running_sums=False,
            keeps_responses=keeps_responses,
        )
        return plan, space, scoring

    def _progress(self, evaluation: Evaluation) -> Progress:
        key = evaluation.fitter.scoring.key
        return Lines(evaluation.space, len(evaluation.splits), self.verbose, key)

    def _choose(self, evaluation: Evaluation, plan: DataPlan) -> Choice:
        whole = evaluation.table()
        advice.report_failures(evaluation, whole)
        table = whole.only(whole.is_reached())
        if self.race or self.max_time is not None:
            table.extras["n_splits_scored"] = table.n_splits_scored
        self.multimetric_ = lists_metrics(self.scoring) or any(
            result.is_multimetric for result in evaluation.results
        )
        if lists_metrics(self.scoring):
            self.scorer_ = {
                key: check_scoring(self.estimator, self._scoring_of(key)) for key in self.scoring
            }
        else:
            self.scorer_ = check_scoring(self.estimator, self.scoring)
        if self.multimetric_:
            _check_refit(self.refit, table.keys)
        self.cv_results_ = table.cv_results
        _warn_of_infinite_scores(table)
        if self.refit or not self.multimetric_:
            self.best_index_ = _best_index(table, self.refit)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{table.key}"][self.best_index_]
        keeps_responses = evaluation.fitter.scoring.keeps_responses
        self._out_of_fold = (
            collect_out_of_fold(evaluation, whole, plan) if keeps_responses else None
        )
        return Choice(whole)

    def _fit_winner(self, evaluation: Evaluation, plan: DataPlan, choice: Choice) -> Winner:
        if not self.refit:
            return Winner(plan.rows)
        start = perf_counter()
        model = self.best_estimator_ = evaluation.refit(self.best_params_, plan.rows)
        self.refit_time_ = perf_counter() - start
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
        return Winner(
            plan.rows, None if plan.holdout is None else Predictor.of(model, plan.holdout.rows)
        )

    def _scores(self) -> ScoreTable:
        results, splits = self.cv_results_, range(self.n_splits_)
        by_split = {
            name: np.array([results[f"split{number}_{name}"] for number in splits])
            for name in (column.removeprefix("mean_") for column in results)
            if name.startswith("test_")
        }
        key = self.refit if self.multimetric_ and isinstance(self.refit, str) else ONLY_METRIC
        # `cv_results_` does not say which NaN is a failure, only how many splits were run.
        is_missing = np.isnan([*by_split.values()]).all(axis=0)
        places = np.argsort(np.argsort(is_missing, axis=0, kind="stable"), axis=0)
        was_run = places < results.get("n_splits_scored", self.n_splits_)
        by_split["state"] = np.where(was_run, SCORED, NOT_RUN)
        extras = {"mean_fit_time": results["mean_fit_time"]}
        if (train := results.get(f"mean_train_{key}")) is not None:
            extras["mean_train_score"] = train
        if self.patience is None:
            series = [Series(settings) for settings in results["params"]]
        else:
            series = as_series(self.estimator, results["params"])
        return ScoreTable(series, by_split, key, extras)

    def _standings(self) -> Standings:
        check_is_fitted(self, "_evidence")
        if not self._goes_by_one_metric:
            raise ValueError("This search has several metrics. Name one of them in refit.")
        return super()._standings()

    @property
    def _goes_by_one_metric(self) -> bool:
        return not self.multimetric_ or isinstance(self.refit, str)

    def _scoring_of(self, key: str) -> Any:
        return self.scoring[key] if isinstance(self.scoring, dict) else key

    def _chosen_by(self) -> Any:
        if not lists_metrics(self.scoring):
            return self.scoring
        return self._scoring_of(self.refit) if isinstance(self.refit, str) else None

    def _metric_name(self) -> str | None:
        return metric_name(self._chosen_by(), getattr(self, "best_estimator_", self.estimator))

    def _metric_label(self) -> str:
        is_named = self.multimetric_ and isinstance(self.refit, str)
        return self._metric_name() or (self.refit if is_named else ONLY_METRIC)

    def _estimate(self, by: Column | None, **options: Any) -> EstimateResult:
        if self.holdout is not None or self._out_of_fold is None:
            return super()._estimate(by, **options)
        if callable(self.refit) or (self.refit is False and self.multimetric_):
            raise ValueError("The estimate repeats the choice, so refit must name its metric.")
        if self._evidence.is_weighted:
            raise ValueError(
                "The estimate cannot repeat a choice by weighted scores. Use holdout=."
            )
        return estimate_out_of_fold(
            self._out_of_fold,
            self.best_index_,
            is_classifier(getattr(self, "best_estimator_", self.estimator)),
            scoring=for_model(self._chosen_by(), self) or self._metric_name(),
            name=model_name(self.estimator, self.best_params_),
            by=by,
            **options,
        )

    def _on_the_choice(self) -> Page:
        evidence = self._evidence
        lines: Page = [summary.chose(self, self._scores())]
        if hasattr(self, "best_score_"):
            metric, where = self._metric_label(), "averaged over the splits"
            lines.append(summary.optimistic_score(self.best_score_, metric, where, evidence))
        if evidence.holdout_size is not None:
            lines.append(f"Neither the search nor the refit saw {summary.the_holdout(evidence)}.")
        if self._goes_by_one_metric:
            lines += summary.on_ties(self._standings())
        return lines


def _check_refit(refit: Any, keys: Any) -> None:
    if not (refit is False or callable(refit) or (isinstance(refit, str) and refit in keys)):
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
            f"callable to refit the winner, or else to False; got {refit!r}."
        )


def _best_index(table: ScoreTable, refit: Any) -> int:
    results, is_complete = table.cv_results, table.is_complete
    if not callable(refit):
        ranks = results[f"rank_test_{table.key}"]
        return int(np.where(is_complete, ranks, np.inf).argmin())
    index = refit(results)
    if not isinstance(index, Integral):
        raise TypeError("best_index_ returned is not an integer")
    if not 0 <= int(index) < len(table):
        raise IndexError("best_index_ index out of range")
    if not is_complete[int(index)]:
        raise ValueError(
            f"refit chose candidate {index}, which was not scored on every split. Such a "
            "candidate's mean is NaN, which np.argmax takes for the largest; use np.nanargmax."
        )
    return int(index)


def _warn_of_infinite_scores(table: ScoreTable) -> None:
    # A race leaves means NaN on purpose, but never all of them.
    is_checked = table.is_complete if table.is_complete.any() else slice(None)
    for name in table.by_split:
        side = name.partition("_")[0]
        means = table.cv_results.get(f"mean_{name}") if side in ("test", "train") else None
        if means is not None and not np.isfinite(means[is_checked]).all():
            warn(f"One or more of the {side} scores are non-finite: {means}")


class PathSearchCV(CrossValidatedSearch, GridSearchCV):
    """`GridSearchCV` from shared fits, with a certificate for the winner if you hold rows out.

    One fit serves all the candidates that it can, and each distinct start of a Pipeline is fitted
    once a split.

    Parameters
    ----------
    estimator, param_grid, scoring, refit, cv, error_score, return_train_score
        As in `GridSearchCV`.
    n_jobs, verbose, pre_dispatch
        Likewise.
    holdout : float, optional
        The fraction of the rows (or groups) to set aside first. The search and the refit never see
        them. Indices that `cv` lists refer to X, and lose those rows. With `groups`, a number of
        folds then stands for `GroupKFold`.
    stratify : bool, default=False
        Draw the holdout class by class. Certificates are then for its class mix.
    share : {"auto", "exact", "close", "none"}, default="auto"
        "exact" shares a fit only where the scores equal those of separate fits. "close" also cuts
        shallow trees out of deep ones, and lets a solver start from its last solution. "auto" is
        "exact", with those cuts for a learner that has no seed; in a race it is "close".
    keep_predictions : bool, default=False
        With no holdout, keep every candidate's out-of-fold predictions, up to 250 million numbers,
        so that `estimate_interval` can take the optimism out of the best score. With a holdout,
        put its labels and predictions in a pickle, so that a loaded search can make any statement.
    delta : float, default=0.05
        The probability that a certificate is false.
    random_state : int, RandomState or None, default=None
        Seeds the holdout and, unless it is None, any learner that has no seed.
    race : bool, default=False
        After each fifth of the splits, go on with the quarter of the fits that leads, or on few
        rows the half. Forests and boosters are first tried as small stand-ins, and of more than 16
        fits only some are tried. A candidate that did not finish has a NaN mean, and ranks last.
    patience : int, optional
        Stop a booster on each split this many rounds after its best score there, unless the score
        is rising. Every round up to the largest that was given is then a candidate. A round that a
        split did not reach takes that split's last score, and one that none reached is not listed.
    max_time : float, optional
        Seconds from the first fit, after which no new one starts. One candidate is always
        completed, and the refit is extra. Candidates that were not reached are marked like those
        that lost a race.
    memory : str, path or joblib.Memory, optional
        A folder that keeps finished scores, so that a search that was killed, or whose grid has
        grown, fits only what is missing. An unseeded search keeps its seed there too.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, like its other attributes. A fit time is about what the candidate
        would take alone. Under `race` or `max_time` it also has `n_splits_scored`.
    n_fits_ : int
        How often the last step was fitted in this run, with the refit and a race's stand-ins.
    route_ : {"one_fit", "separate_fits"}
        Whether every candidate came from a shared fit.
    route_note_ : str
        What was shared, what was not, and why.
    holdout_indices_ : ndarray or None
        The rows of X that were set aside.
    bound_ : ErrorBound or None
        The guarantee on the error rate of `best_estimator_`.
    bound_note_ : str or None
        Why there is no bound, and how to get one.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> grid = {"n_estimators": [5, 10], "max_depth": [2, 4, None], "min_samples_split": [2, 10]}
    >>> search = PathSearchCV(RandomForestClassifier(), grid, cv=3).fit(X, y)
    >>> len(search.cv_results_["params"]), search.n_fits_
    (12, 4)
    """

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
        share: str = "auto",
        keep_predictions: bool = False,
        delta: float = 0.05,
        random_state: Seed = None,
        race: bool = False,
        patience: int | None = None,
        max_time: float | None = None,
        memory: Any = None,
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
        self.race = race
        self.patience = patience
        self.max_time = max_time
        self.memory = memory

    def _settings(self, seed: Any) -> Iterable[Settings]:
        return ParameterGrid(self.param_grid)


class RandomizedPathSearchCV(CrossValidatedSearch, RandomizedSearchCV):
    """`RandomizedSearchCV` from shared fits, with all that `PathSearchCV` adds.

    With the same `random_state` it draws the same candidates, and gives them the same scores.

    Parameters
    ----------
    estimator, param_distributions, n_iter, scoring, refit, cv, error_score, return_train_score
        As in `RandomizedSearchCV`.
    n_jobs, verbose, pre_dispatch
        Likewise.
    random_state : int, RandomState or None, default=None
        Seeds the draws, the holdout and, unless it is None, any learner that has no seed.
    holdout, stratify, share, keep_predictions, delta, race, patience, max_time, memory
        As in `PathSearchCV`, whose fitted attributes it has too.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> search = RandomizedPathSearchCV(Ridge(), {"alpha": loguniform(1e-3, 1e3)}, n_iter=40)
    >>> search.fit(X, y).n_fits_
    6
    """

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 10,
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
        share: str = "auto",
        keep_predictions: bool = False,
        delta: float = 0.05,
        random_state: Seed = None,
        race: bool = False,
        patience: int | None = None,
        max_time: float | None = None,
        memory: Any = None,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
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
        self.race = race
        self.patience = patience
        self.max_time = max_time
        self.memory = memory

    def _settings(self, seed: Any) -> Iterable[Settings]:
        n_iter = check_count("n_iter", self.n_iter)
        return ParameterSampler(self.param_distributions, n_iter, random_state=seed)
