"""Pick a model's complexity on a holdout, and certify its error."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupShuffleSplit, ParameterGrid, ParameterSampler
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from skcv_theory._leakage.case import has_error_rate
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._reports.pages import Page
from skcv_theory._typing import Column, Estimator, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option
from skcv_theory._utils.failures import Failure, atomic, attempt, warn
from skcv_theory._utils.pipelines import final_step, routing_enabled, weight_key
from skcv_theory._utils.rows import Rows, joined
from skcv_theory._utils.seeds import SEED_LIMIT, generator
from skcv_theory.model_selection import advice, summary
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.results import ONLY_METRIC, Predictor
from skcv_theory.model_selection._engine.scoring import Scorer, Scoring, lists_metrics, metric_name
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.plan import (
    _VALIDATION,
    DataPlan,
    Holdout,
    plan_holdout,
)
from skcv_theory.model_selection._plan.splits import Split, inner_splits, numbered
from skcv_theory.model_selection._space.candidates import Series
from skcv_theory.model_selection._space.grids import as_one_grid, pattern_of
from skcv_theory.model_selection.base import Choice, Setup, Winner
from skcv_theory.model_selection.selector import Selector
from skcv_theory.theory.tails import risk_bound

_UNWEIGHTED = "unweighted_accuracy"


class HoldoutComplexitySelector(Selector):
    """Tune a model on a holdout, and certify the model that wins.

    Nested families are scored from one fit. Others get separate fits. Put a Pipeline inside the
    selector, never the selector inside a Pipeline: earlier steps would see the holdout, and the
    bound would be false.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        It is cloned, and each `random_state=None` in the clone becomes one integer.
    param_name : str, optional
        The parameter to tune. By default, the complexity parameter of a known family.
    param_range : sequence, optional
        Its values. By default, the family's whole path.
    gamma : float or "auto", default="auto"
        The fraction of rows (or groups) held out, rounded up. Fix it before you look at any result.
        "auto" holds out 500, but at least a tenth and at most three tenths.
    shuffle : bool, default=True
        False is for rows in time order. It holds out the last ones, and gives no bound.
    cv : int, splitter or iterable, optional
        Splits to use in place of `gamma`. Several need `refit=True`. They give no bound.
    inner_cv : int, optional
        Rank the candidates over this many folds of the training rows, and spend `delta` by that
        rank. Under the error rate the lowest bound wins, and under any other `scoring` the best
        score over the folds and the holdout together, weighted by their rows.
    scoring : str or callable, optional
        One scorer. By default, the estimator's `score`.
    rule : {"best", "one_se"}, default="best"
        The simplest candidate with the best score, or within one standard error of it.
    simpler : {"auto", "smaller", "larger", "first"}, default="auto"
        Which values are simpler. "auto" knows the usual parameters; None is the most complex.
    refit : bool, default=False
        Train the winner again on all rows. That model has no bound.
    delta : float, default=0.05
        The probability that the bound is false.
    error_score : float or "raise", default=nan
        The score shown for a candidate that fails. Such a candidate never wins.
    n_jobs : int, optional
        The number of joblib workers for separate fits and for folds.
    random_state : int, RandomState or None, default=None
        Seeds the split, and any learner that has no seed.
    verbose : int, default=0
        1 shows a progress bar.
    stratify : bool, default=False
        Draw the holdout class by class, or declare that `X_val` was. Certificates are then for
        the holdout's class mix.
    param_grid : dict or list of dicts, optional
        Other settings, as in `GridSearchCV`, each crossed with the complexity path. Values given
        here for the path's own parameter are its range.
    patience : int, optional
        Stop a booster this many rounds after its best score on the holdout, unless the score is
        rising. Every round up to the largest that was given or drawn is then a candidate.
    share : {"auto", "exact", "close", "none"}, default="auto"
        Which fits to share, as in `PathSearchCV`.
    n_iter : int, optional
        Draw this many settings from `param_grid`, which may then hold distributions.
    max_time : float, optional
        Seconds from the first fit, after which no new one starts. One candidate is always
        completed, and a refit is extra. Those that were not reached keep their shares of `delta`.
    memory : str, path or joblib.Memory, optional
        A folder that keeps finished scores, so that a run that was killed can resume. Adding
        candidates after you have seen the holdout's scores voids the certificate.
    keep_predictions : bool, default=False
        Put the holdout's labels and predictions in a pickle, so that a loaded selector can make
        any statement. Otherwise it gives only `bound_`, `summary()` and the default `certify()`.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, n_splits_
        As in `GridSearchCV`.
    bound_ : ErrorBound or None
        The guarantee on the error rate of `best_estimator_`, corrected for the selection.
    bound_note_ : str or None
        Why there is no bound, and how to get one.
    gamma_ : float or None
        The fraction that was held out, unless `cv` or `X_val` gave the split.
    standard_error_ : float
        An estimate for the best score. NaN for a plain callable scorer under `rule="best"`.
    train_indices_, holdout_indices_ : ndarray or None
        The rows of X on each side, if there is one split of X.
    route_ : {"one_fit", "separate_fits"}
        How the candidates were fitted.
    route_note_ : str or None
        Why one fit did not serve.
    n_fits_ : int
        How often the last step was fitted in this run.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> selector = HoldoutComplexitySelector(KNeighborsClassifier(), random_state=0).fit(X, y)
    >>> len(selector.cv_results_["params"]), selector.n_fits_
    (50, 1)
    >>> selector.certify().lower > 0.8
    True
    """

    def __init__(
        self,
        estimator: Estimator,
        param_name: str | None = None,
        param_range: Iterable[Any] | None = None,
        *,
        gamma: float | str = "auto",
        shuffle: bool = True,
        cv: Any = None,
        inner_cv: int | None = None,
        scoring: Any = None,
        rule: str = "best",
        simpler: str = "auto",
        refit: bool = False,
        delta: float = 0.05,
        error_score: float | str = np.nan,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        stratify: bool = False,
        param_grid: Any = None,
        patience: int | None = None,
        share: str = "auto",
        n_iter: int | None = None,
        max_time: float | None = None,
        memory: Any = None,
        keep_predictions: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_name = param_name
        self.param_range = param_range
        self.gamma = gamma
        self.shuffle = shuffle
        self.cv = cv
        self.inner_cv = inner_cv
        self.scoring = scoring
        self.rule = rule
        self.simpler = simpler
        self.refit = refit
        self.delta = delta
        self.error_score = error_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.stratify = stratify
        self.param_grid = param_grid
        self.patience = patience
        self.share = share
        self.n_iter = n_iter
        self.max_time = max_time
        self.memory = memory
        self.keep_predictions = keep_predictions

    @atomic
    def fit(
        self,
        X: Table,
        y: Column,
        *,
        X_val: Table | None = None,
        y_val: Column | None = None,
        sample_weight_val: Column | None = None,
        **params: Any,
    ) -> Self:
        """Train every candidate on the training rows, and compare them on the holdout.

        Parameters
        ----------
        X, y : array-like
            The rows and their targets.
        X_val, y_val, sample_weight_val : array-like, optional
            Your own holdout; all of X then trains. For a true bound it must be a plain random
            sample of other rows, or come with `stratify=True`.
        **params
            For the estimator's `fit`. `groups` shapes the split instead, and sample weights serve
            both fitting and scoring.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is None and sample_weight_val is not None:
            raise ValueError("sample_weight_val needs X_val and y_val.")
        if X_val is not None and self.cv is not None:
            raise ValueError("X_val and cv each replace the split; give one of them.")
        validation = dict(zip(_VALIDATION, (X_val, y_val, sample_weight_val), strict=True))
        self._search(X, y, params | validation)
        return self

    def score(self, X: Table, y: Column, **params: Any) -> float:
        """Score `best_estimator_` under `scoring`.

        Parameters
        ----------
        X, y : array-like
            The rows and their targets.
        **params
            For the scorer, such as `sample_weight`.
        """
        check_is_fitted(self, "best_estimator_")
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        model, rows = self.best_estimator_, Rows(X, y, {}, params)
        return Scorer(self.scoring, rows, model)(Predictor.of(model, rows))

    @property
    def scorer_(self) -> Any:
        """The scorer that `scoring` stands for."""
        name = metric_name(self.scoring, self.best_estimator_)
        return check_scoring(self.best_estimator_, name or self.scoring)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator, the scorer and the splitter, as `GridSearchCV` does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        scoring = (
            MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        )
        # A Pipeline's `score` is its last step's, and so are its requests.
        router.add(
            scorer=check_scoring(final_step(self.estimator)[1], self.scoring),
            method_mapping=scoring,
        )
        # Our own split takes groups, as this splitter does.
        splitter = self.cv if hasattr(self.cv, "split") else GroupShuffleSplit()
        return router.add(
            splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )

    @property
    def _holds_out_last_rows(self) -> bool:
        return not self.shuffle

    def _check_params(self) -> None:
        if lists_metrics(self.scoring):
            raise ValueError(
                "scoring must be one metric, because one candidate has to win. certify() and "
                "PathSearchCV take several."
            )
        super()._check_params()
        if not (isinstance(self.gamma, str) and self.gamma == "auto"):
            check_between("gamma", self.gamma, 0, 1)
        check_option("rule", self.rule, ("best", "one_se"))
        check_option("simpler", self.simpler, ("auto", "smaller", "larger", "first"))
        for name in ("shuffle", "refit", "stratify"):
            check_flag(name, getattr(self, name))
        if self.stratify and self.cv is not None:
            raise ValueError(
                "stratify=True shapes the holdout that gamma draws, which cv replaces."
            )
        if self.inner_cv is not None:
            check_count("inner_cv", self.inner_cv, 2)

    def _set_up(self, X: Table, y: Column, params: dict[str, Any], seed: Any) -> Setup:
        rng = generator(seed)
        grid = self._drawn_grid(rng)
        pattern = pattern_of(self.estimator, partial(self._first_settings, grid))
        plan = plan_holdout(self, pattern, X, y, params, rng)
        scoring = self._scoring(pattern, plan)
        holdout = plan.holdout
        # The candidates, and so their default ranges, must not depend on the holdout.
        series = self._series(plan.rows if holdout is None else holdout.train, scoring, grid)
        space = self._space(series if self.n_iter is None else as_one_grid(series), rng)
        if holdout is None:
            # With one series, the fit that finds its range on all rows can also be the refit.
            all_rows = Split(len(plan.splits), plan.rows, may_give_winner=len(space.series) == 1)
            return replace(plan, all_rows=all_rows), space, scoring
        if self.inner_cv is None:
            return plan, space, scoring
        # A rare class must reach every fold for its metric to exist there.
        train = holdout.train
        labels = train.y if has_error_rate(pattern, train) and not self._by_error else None
        folds = inner_splits(len(train), self.inner_cv, holdout.train_groups, labels, rng)
        return replace(plan, inner_folds=tuple(numbered(train, folds, start=1))), space, scoring

    def _drawn_grid(self, rng: np.random.Generator) -> Any:
        """`param_grid`, or `n_iter` grids of one point each."""
        if self.n_iter is None:
            grids = [self.param_grid] if isinstance(self.param_grid, Mapping) else self.param_grid
            if any(hasattr(grid[name], "rvs") for grid in grids or () for name in grid):
                raise ValueError("param_grid holds a distribution, so give n_iter.")
            return self.param_grid
        if self.param_grid is None:
            raise ValueError("n_iter draws settings from param_grid, so give that too.")
        seed = int(rng.spawn(1)[0].integers(SEED_LIMIT))
        n_iter = check_count("n_iter", self.n_iter)
        draws = ParameterSampler(self.param_grid, n_iter, random_state=seed)
        return [{name: [value] for name, value in draw.items()} for draw in draws]

    def _first_settings(self, grid: Any) -> dict[str, Any]:
        """Those of the first candidate, which may fill a Pipeline's empty last step."""
        name, values = self.param_name, self.param_range
        if not grid and isinstance(name, str) and isinstance(values, list | tuple) and values:
            return {name: values[0]}
        return next(iter(ParameterGrid(grid or {})), {})

    def _scoring(self, pattern: Estimator, plan: DataPlan) -> Scoring:
        scored = plan.rows if plan.holdout is None else plan.holdout.rows
        names = scored.score_params | (plan.rows.score_params if self.inner_cv else {})
        scoring = Scoring.of(pattern, self.scoring, names, raises=self.error_score == "raise")
        metric = self.scoring
        if metric is None and metric_name(None, pattern) == "r2" and len(scored) == 1:
            warn("R² is undefined on one holdout row; using squared error.")
            metric = "neg_mean_squared_error"
        self._metric = metric_name(metric, pattern) or getattr(metric, "name", "score")
        self._baseline = None  # the error of always predicting the majority class
        if has_error_rate(pattern, plan.rows):
            self._baseline = 1 - np.unique(scored.y, return_counts=True)[1].max() / len(scored)
        metrics = {ONLY_METRIC: metric}
        if self.inner_cv and self._by_error and scoring.is_weighted:
            metrics[_UNWEIGHTED] = "accuracy"  # the bounds that make the choice count rows
        return replace(scoring, metrics=metrics)

    @property
    def _by_error(self) -> bool:
        """Whether the choice goes by the error rate, which has bounds of its own."""
        return self._metric == "accuracy" and self._baseline is not None

    def _choose(self, evaluation: Evaluation, plan: DataPlan) -> Choice:
        if any(result.is_multimetric for result in evaluation.results):
            raise ValueError("scoring must return one number, because one candidate has to win.")
        holdout, whole = plan.holdout, evaluation.table()
        table = whole.on_splits(slice(len(plan.splits)))  # without the inner folds
        # A round that was never fitted cannot win. Its stand-in, which the holdout picked, would
        # otherwise take that round's share of delta.
        table.split_scores[:, ~table.is_reached()] = np.nan
        advice.check_some_score(evaluation, table, self._baseline is not None)
        advice.report_failures(evaluation, whole)
        best, ranks = table.best(), None
        advice.warn_of_nan_scores(table)
        if holdout is None:
            self.standard_error_ = _error_over_folds(table, best)
        else:
            if self.inner_cv is not None:
                best, ranks = self._best_under_inner_cv(table, whole, holdout)
            self.standard_error_ = self._error_on_holdout(evaluation, table, best, holdout)
        index = _apply_rule(self.rule, table, best, self.standard_error_)
        self._adopt(table, index, self._metric)
        if holdout is None:
            return Choice(table, index)
        planned, is_timed = evaluation.space.series, self.max_time is not None
        delta_share = _planned_delta_share(planned, table, index, is_timed)
        if ranks is not None and not is_timed:
            delta_share = DeltaShare.of_rank(int(ranks[index]), delta_share.n_candidates)
        return Choice(table, index, delta_share)

    def _best_under_inner_cv(
        self, table: ScoreTable, whole: ScoreTable, holdout: Holdout
    ) -> tuple[int, Any]:
        folds = whole.on_splits(slice(1, None))
        scores, ranks = _rank_by_inner_folds(table, folds, self._by_error)
        # Under max_time the ranks depend on what was reached, so they earn no larger share.
        if not self._by_error or self.max_time is not None:
            return _best_over_all_rows(table, scores, holdout), ranks
        accuracies = table.by_split.get(f"test_{_UNWEIGHTED}", table.split_scores)[0]
        accuracies = np.where(np.isnan(table.means), np.nan, accuracies)
        return _lowest_bound(accuracies, ranks, len(holdout.rows), float(self.delta)), ranks

    def _error_on_holdout(
        self, evaluation: Evaluation, table: ScoreTable, index: int, holdout: Holdout
    ) -> float:
        # This builds the best model, and `_fit_winner` gets the same one if it is also the winner.
        best = evaluation.winner(table, index, evaluation.splits[0])
        scorer = evaluation.fitter.scoring.scorers(holdout.rows, best.model)[ONLY_METRIC]
        if scorer.is_plain_callable and self.rule == "best":  # it may be costly, or have effects
            return np.nan
        error = attempt(partial(scorer.standard_error, best, holdout.held_groups))
        return np.nan if isinstance(error, Failure) else error

    def _fit_winner(self, evaluation: Evaluation, plan: DataPlan, choice: Choice) -> Winner:
        assert choice.winner is not None
        holdout, rows = plan.holdout, plan.rows
        winner = evaluation.winner(choice.table, choice.winner, plan.all_rows or plan.splits[0])
        self.best_estimator_ = winner.model
        self.train_indices_ = None if holdout is None else holdout.train_indices
        self.gamma_ = None if holdout is None else holdout.gamma
        if holdout is None:
            return Winner(rows)
        if not self.refit:
            return Winner(holdout.train, winner)
        if holdout.indices is None:
            rows = joined(rows, holdout.rows, weight_key(self.estimator))
        self.best_estimator_ = evaluation.refit(self.best_params_, rows)
        return Winner(rows, winner, " before its refit on all rows")

    def _certify(self, plan: DataPlan, choice: Choice, winner: Winner, is_weighted: bool) -> None:
        super()._certify(plan, choice, winner, is_weighted)
        holdout, predictions = plan.holdout, self._evidence.predictions
        if holdout is not None and predictions is not None and self._baseline is not None:
            advice.warn_of_unseen_classes(predictions, holdout.train)
        if self._by_error:
            scored = plan.rows if holdout is None else holdout.rows
            advice.warn_of_poor_winner(scored, self.best_score_, predictions)

    def _on_the_choice(self) -> Page:
        table, evidence = self._table, self._evidence
        lines: Page = [summary.chose(self, table)]
        # Otherwise the statement has these figures.
        if (evidence.statement or self.bound_) is None or evidence.is_weighted:
            where = f"on {summary.the_holdout(evidence)}"
            where = where if self.n_splits_ == 1 else "averaged over the splits"
            line = summary.optimistic_score(self.best_score_, self._metric, where, evidence)
            if self._baseline is not None and self._by_error and not evidence.is_weighted:
                line += f" A constant model has {1 - self._baseline:.4g}."
            lines.append(line)
        lines += summary.on_the_runners_up(table, self.standard_error_)
        lines += summary.on_ties(self._standings())
        return lines + summary.on_simplicity(table, self.best_index_)


def _apply_rule(rule: str, table: ScoreTable, best: int, standard_error: float) -> int:
    if rule == "best":
        return best
    if np.isnan(standard_error):
        raise ValueError("rule='one_se' needs more holdout rows for this metric.")
    return int(table.within(table.means[best], standard_error)[0])


def _error_over_folds(table: ScoreTable, index: int) -> float:
    """The standard error of one model's mean score."""
    return float(table.split_scores[:, index].std(ddof=1)) / math.sqrt(len(table.split_scores))


def _planned_delta_share(
    planned: list[Series], table: ScoreTable, winner: int, may_go_unfitted: bool
) -> DeltaShare:
    """The winner's part of delta, whatever the holdout did.

    A default range is known only after its fit. So where time may run out first, delta is divided
    among the settings, and then among each one's sizes.
    """
    # Under patience the cap is among the settings, and every round up to it counts: the holdout
    # decides how far a fit gets, and so whether it fails or its rounds prove not to be nested.
    sizes = [series.settings.get(str(series.param), len(series)) for series in table.series]
    if may_go_unfitted and any(series.values is None for series in planned):
        number, _ = table.locate(winner)
        return DeltaShare(sum(sizes), -math.log(len(sizes) * sizes[number]))
    return DeltaShare.equal(sum(sizes))


def _rank_by_inner_folds(
    table: ScoreTable, folds: ScoreTable, by_error: bool
) -> tuple[Floats, Ints]:
    """The mean scores over the folds, and distinct ranks from 1. Both are added to `table`."""
    is_scored = ~np.isnan(folds.split_scores).all(axis=1)
    if not is_scored.any():
        raise ValueError("Every score of inner_cv is NaN. Its folds are too small for this metric.")
    scores = folds.split_scores[is_scored].mean(axis=0)
    losses = (1 - scores).round(12) if by_error else -scores  # rounded, so that equal counts tie
    ranks = np.empty(len(losses), dtype=np.int64)
    # Ties go to the simpler candidate, and NaN comes last.
    best_first = table.order[np.argsort(losses[table.order], kind="stable")]
    ranks[best_first] = 1 + np.arange(len(ranks))
    table.extras |= {"inner_error": 1 - scores} if by_error else {"inner_score": scores}
    table.extras["inner_rank"] = ranks
    return scores, ranks


def _best_over_all_rows(table: ScoreTable, inner_scores: Floats, holdout: Holdout) -> int:
    """The best mean of the inner folds and the holdout, weighted by their rows."""
    sizes = len(holdout.train), len(holdout.rows)
    return table.best(np.average([inner_scores, table.means], axis=0, weights=sizes))


def _lowest_bound(accuracies: Floats, ranks: Ints, n_rows: int, delta: float) -> int:
    """The candidate whose error has the lowest bound, when each has the share of its rank."""
    by_rank = np.argsort(ranks)
    n_errors = np.rint((1 - accuracies) * n_rows)
    counts = np.nan_to_num(n_errors, nan=n_rows + 1)[by_rank]  # one that failed is worse than any
    # Only a candidate with fewer errors than all of better rank can win.
    fewest_before = np.concatenate([[n_rows + 1], np.minimum.accumulate(counts)[:-1]])

    def bound(place: int) -> float:
        level = math.log(delta) + DeltaShare.of_rank(place + 1, len(ranks)).log_share
        return risk_bound(int(counts[place]), n_rows, log_delta=level)

    contenders = np.flatnonzero(counts < fewest_before).tolist()
    return int(by_rank[min(contenders, key=bound)])
