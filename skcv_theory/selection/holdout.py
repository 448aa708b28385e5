"""Pick a model's complexity on a holdout, and certify its error."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.validation import check_is_fitted

from skcv_theory._checks import check_between, check_count, check_option
from skcv_theory._fitting import (
    Rows,
    generator,
    report_failures,
    routing_enabled,
    seeded,
    single_output,
    weight_key,
)
from skcv_theory._typing import Column, Estimator, Ints, Seed, Table
from skcv_theory.bounds._wording import model_name
from skcv_theory.bounds.error_bound import ErrorBound
from skcv_theory.bounds.unseen import class_counts
from skcv_theory.selection import ranking
from skcv_theory.selection.base import Selector
from skcv_theory.selection.candidates import Candidates, simplest_first
from skcv_theory.selection.metadata import Metadata, router_of, sort_metadata
from skcv_theory.selection.scoring import Scoring
from skcv_theory.selection.splits import (
    Split,
    given_splits,
    group_codes,
    holdout_split,
    inner_splits,
    joined,
)
from skcv_theory.selection.summary import summarise
from skcv_theory.selection.trial import Evaluation, Scores, Task, Trial, score_folds
from skcv_theory.selection.validity import why_no_bound, why_not_exchangeable


class HoldoutComplexitySelector(Selector):
    """Choose one parameter on a holdout, and bound the error of the model that wins.

    Nested families are scored from one fit. Others get separate fits.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        It is cloned, and each `random_state=None` in the clone becomes one integer.
    param_name : str, optional
        The parameter to tune. By default, the complexity parameter of a known family.
    param_range : sequence, optional
        Its values. By default, the family's whole path.
    gamma : float, default=0.1
        The fraction of rows held out, rounded up. Fix it before you look at any result.
    shuffle : bool, default=True
        False holds out the last rows.
    cv : int, splitter or iterable, optional
        Splits to use in place of `gamma`. Several need `refit=True`. They give no bound.
    inner_cv : int, optional
        Rank the candidates by their error over this many folds of the training rows, spend
        `delta` by that rank, and take the lowest bound. For classifiers; best on small data.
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
        1 shows a progress bar where many fits run.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, n_splits_
        As in `GridSearchCV`.
    bound_ : ErrorBound or None
        The guarantee on `best_estimator_`, corrected for the selection.
    bound_note_ : str or None
        Why there is no bound, and how to get one.
    standard_error_ : float
        An estimate for the best score. NaN for a plain callable scorer under `rule="best"`.
    train_indices_, holdout_indices_ : ndarray or None
        The rows of X on each side, if there is one split of X.
    route_ : {"one_fit", "separate_fits"}
        How the candidates were fitted.
    route_note_ : str or None
        Why one fit did not serve.
    """

    def __init__(
        self,
        estimator: Estimator,
        param_name: str | None = None,
        param_range: Iterable[Any] | None = None,
        *,
        gamma: float = 0.1,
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

        `X_val`, `y_val` and `sample_weight_val` supply the holdout; all of X then trains. Of
        `params`, `groups` shapes the split, and sample weights serve both fitting and scoring.
        """
        self._check_params(X_val, y_val)
        metadata = sort_metadata(self, params)
        rows = Rows.of(self.estimator, X, y, metadata.fit, metadata.score)
        groups, rng = group_codes(metadata.groups, len(rows)), generator(self.random_state)
        splits = [] if X_val is not None else self._splits(rows, groups, metadata, rng)
        estimator, raises = seeded(self.estimator, rng), self.error_score == "raise"
        task = Task(estimator, *self._param_and_values(), raises, self.n_jobs, self.verbose)
        note = why_no_bound(self, rows, X_val, groups is not None)

        sides: tuple[Ints | None, Ints | None] = None, None
        if X_val is not None:
            weights = {} if sample_weight_val is None else {"sample_weight": sample_weight_val}
            X_val, y_val, _ = indexable(X_val, y_val, sample_weight_val)
            sides, holdout = (np.arange(len(rows)), None), Rows(X_val, y_val, {}, weights)
            all_rows = joined(rows, holdout, weight_key(estimator)) if self.refit else rows
            self._select_on_holdout(task, rows, holdout, all_rows, groups, rng)
        elif len(splits) == 1:
            sides = train, held = splits[0]
            holdout, train_groups = (
                rows.take(held, train),
                None if groups is None else groups[train],
            )
            if note is None and not self.shuffle:
                note = why_not_exchangeable(np.ravel(rows.y), np.ravel(holdout.y))
            self._select_on_holdout(task, rows.take(train), holdout, rows, train_groups, rng)
        else:
            self._select_on_folds(task, rows, splits)

        self.train_indices_, self.holdout_indices_ = sides
        self.n_splits_, self.bound_note_ = max(len(splits), 1), note
        if note is not None:
            self.bound_ = None
        return self

    def score(self, X: Table, y: Column, **params: Any) -> float:
        """The score of `best_estimator_` under `scoring`."""
        check_is_fitted(self, "best_estimator_")
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        return self.scorer_(self.best_estimator_, X, y, **params)

    @property
    def scorer_(self) -> Any:
        """The scorer that `scoring` stands for."""
        return check_scoring(self.best_estimator_, self.scoring)

    def summary(self) -> str:
        """The choice, its close rivals, the baseline and the bound, as text."""
        check_is_fitted(self, "best_estimator_")
        return summarise(self, self._candidates, self._metric, self._baseline)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator, the scorer and the splitter, as `GridSearchCV` does."""
        return router_of(self)

    def _check_params(self, X_val: Table | None, y_val: Column | None) -> None:
        check_between("gamma", self.gamma, 0, 1)
        check_between("delta", self.delta, 0, 1)
        check_option("rule", self.rule, ("best", "one_se"))
        check_option("simpler", self.simpler, ("auto", "smaller", "larger", "first"))
        for name in ("shuffle", "refit"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ValueError(f"error_score must be a number or 'raise'; got {self.error_score!r}.")
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None and self.cv is not None:
            raise ValueError("X_val and cv each replace the split; give one of them.")
        if self.inner_cv is not None:
            check_count("inner_cv", self.inner_cv, 2)
            if not is_classifier(self.estimator):
                raise ValueError("inner_cv picks by an error bound, so it needs a classifier.")

    def _splits(
        self, rows: Rows, groups: Ints | None, metadata: Metadata, rng: np.random.Generator
    ) -> list[Split]:
        if self.cv is None:
            return [holdout_split(len(rows), self.gamma, groups, rng if self.shuffle else None)]
        classifier = is_classifier(self.estimator)
        splits = given_splits(self.cv, rows, groups, metadata.split, classifier=classifier)
        if len(splits) > 1 and not self.refit:
            raise ValueError(f"cv has {len(splits)} splits and so no one model: set refit=True.")
        if len(splits) > 1 and self.inner_cv is not None:
            raise ValueError("inner_cv needs one holdout, but cv has several splits.")
        return splits

    def _select_on_folds(self, task: Task, rows: Rows, splits: list[Split]) -> None:
        # The path on all rows gives the folds their common range, and is the refit as well.
        whole = Trial(task, rows) if task.values is None else None
        values = whole.values if whole else task.values
        scoring = Scoring.of(task.estimator, self.scoring)
        folds = score_folds(replace(task, values=values), rows, splits, scoring)
        candidates = self._tabulate(task.param, values, folds)
        best = candidates.best()
        error = candidates.split_scores[:, best].std(ddof=1) / math.sqrt(len(splits))
        index = self._apply_rule(candidates, best, float(error), scoring, folds)
        self.best_estimator_ = (
            whole.model(index) if whole else rows.fit(task.estimator, **self.best_params_)
        )
        y = single_output(rows.y) if is_classifier(self) else None
        self._baseline = (
            None if y is None else 1 - np.unique(y, return_counts=True)[1].max() / len(y)
        )

    def _select_on_holdout(
        self,
        task: Task,
        train: Rows,
        holdout: Rows,
        all_rows: Rows,
        groups: Ints | None,
        rng: np.random.Generator,
    ) -> None:
        scoring = Scoring.of(task.estimator, self.scoring)
        if self.scoring is None and scoring.name == "r2" and len(holdout) == 1:
            warnings.warn("R² is undefined on one holdout row; using squared error.", stacklevel=3)
            scoring = Scoring.of(task.estimator, "neg_mean_squared_error")
        trial = Trial(task, train)
        evaluation = Evaluation(trial, holdout)
        scores = evaluation.scores(scoring)
        candidates = self._tabulate(task.param, trial.values, [scores])
        best, ranks = candidates.best(), None
        if self.inner_cv is not None:
            folds = inner_splits(len(train), self.inner_cv, groups, rng)
            ranks, best = ranking.rank_and_choose(evaluation, candidates, folds, self.delta)

        # A plain callable may be costly or have effects, so it is called again only on request.
        is_wanted = self.rule == "one_se" or scoring.sees_only_responses(holdout)
        error = evaluation.standard_error(scoring, best) if is_wanted else np.nan
        index = self._apply_rule(candidates, best, error, scoring, [scores])
        self.best_estimator_ = trial.model(index)
        self._certify(evaluation, index, ranks)
        if self.refit:
            self.best_estimator_ = all_rows.fit(task.estimator, **self.best_params_)

    def _tabulate(self, param: str, values: Any, results: list[Scores]) -> Candidates:
        failures = [failure for result in results for failure in result.failures]
        scores = np.array([result.test for result in results])
        if failures and np.isnan(scores).any(axis=0).all():
            raise failures[0]
        report_failures(failures, scores.size, "those candidates cannot win")
        shown = np.nan if isinstance(self.error_score, str) else self.error_score
        order = simplest_first(param, values, self.simpler)
        candidates = Candidates(param, values, order, scores, shown)
        trains = [result.train for result in results if result.train is not None]
        if len(trains) == len(results):
            candidates.columns["mean_train_score"] = sum(trains[1:], trains[0]) / len(trains)
        return candidates

    def _apply_rule(
        self,
        candidates: Candidates,
        best: int,
        error: float,
        scoring: Scoring,
        results: list[Scores],
    ) -> int:
        if self.rule == "one_se":
            if np.isnan(error):
                raise ValueError("rule='one_se' needs more holdout rows for this metric.")
            best = int(candidates.within(candidates.means[best], error)[0])
        self._record(candidates, best, next(filter(None, (r.why_separate for r in results)), None))
        self.standard_error_, self._metric = error, scoring.name or "score"
        return best

    def _certify(self, evaluation: Evaluation, index: int, ranks: Ints | None) -> None:
        self.bound_ = self._baseline = None
        y = single_output(evaluation.rows.y)
        if y is None or not is_classifier(self.estimator):
            return
        classes = self.best_estimator_.classes_
        counts = class_counts(y, evaluation.predictions(index), classes)
        if unseen := [count.label for count in counts[len(classes) :]]:
            warnings.warn(
                f"Class {', '.join(map(str, unseen))} is missing from the training rows, so no "
                "candidate can predict it. If the rows are sorted, use shuffle=True.",
                stacklevel=4,
            )
        n_candidates = len(evaluation.trial.values)
        self.bound_ = ErrorBound(
            model=model_name(self.estimator, self.best_params_),
            method="holdout",
            class_counts=counts,
            delta=float(self.delta),
            n_candidates=n_candidates,
            log_share=-math.log(n_candidates)
            if ranks is None
            else ranking.log_share_of_rank(int(ranks[index]), n_candidates),
        )
        self._baseline = self.bound_.baseline
