"""The steps of one fit of `HoldoutComplexitySelector`, after the plan."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.failures import warn
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.routing import weight_key
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.wording import model_name
from skcv_theory.model_selection import choice as rules
from skcv_theory.model_selection.advice import (
    explain_missing_classes,
    warn_of_poor_winner,
    warn_of_unseen_classes,
)
from skcv_theory.model_selection.candidates import CandidateList
from skcv_theory.model_selection.certifying import Grounds
from skcv_theory.model_selection.choice import Choice, Finalists
from skcv_theory.model_selection.contenders import Keep
from skcv_theory.model_selection.evaluation import Evaluation
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.joining import joined
from skcv_theory.model_selection.metadata import scorers_for
from skcv_theory.model_selection.plan import (
    UNDER_CV,
    Holdout,
    Plan,
    Refusals,
    Split,
    has_error_rate,
)
from skcv_theory.model_selection.progress import Bar
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.scorers import Scorer
from skcv_theory.model_selection.scoring import ONLY_METRIC, Scoring
from skcv_theory.model_selection.splits import inner_splits
from skcv_theory.model_selection.table import ScoreTable
from skcv_theory.paths.routes import families_of

_PLAIN_ACCURACY = "plain_accuracy"
_NO_HOLDOUT = (
    "Several splits leave no holdout. PathSearchCV(keep_predictions=True) gives an estimate after "
    "cross-validation."
)


class Tuning:
    """Carries out a `plan` over a `grid`, under the arguments of `selector`."""

    finalists: Finalists

    def __init__(self, selector: Any, plan: Plan, grid: Grid, like: Estimator) -> None:
        self.selector, self.plan, self.grid, self.like = selector, plan, grid, like
        self.is_classification = has_error_rate(like, plan.rows)
        self.scorer, self.n_side_fits = self._scorer(), 0
        self.metric = self.scorer.name_for(like) or getattr(self.scorer.given, "name", "score")
        self.goes_by_error = self.is_classification and selector.scoring in (None, "accuracy")
        scoring = Scoring({ONLY_METRIC: self.scorer}, raises=selector.error_score == "raise")
        self.evaluation = Evaluation(
            scoring, selector.share, selector.patience, n_jobs=selector.n_jobs
        )
        if selector.patience is not None:
            _check_has_booster(grid)

    def evaluate(self) -> Results:
        """Score every candidate on every split."""
        plan, grid, evaluation = self.plan, self.grid, self.evaluation
        if plan.holdout is not None:
            if self.selector.inner_cv is not None and self.goes_by_error:
                evaluation = self._scored_by(
                    {ONLY_METRIC: self.scorer, _PLAIN_ACCURACY: Scorer("accuracy")}
                )
            results = self._run(evaluation, grid, plan.splits, "best")
            again = partial(_evaluate_series, evaluation, grid, plan.splits)
            self.finalists = Finalists(results, plan.holdout.train, plan.holdout.rows, again)
            return results
        # A fit on all rows gives the folds their common default range, and may serve as the refit.
        keep: Keep = "best" if len(grid.candidates.series) == 1 else "none"
        on_all_rows = replace(evaluation, only_finds_ranges=True).run(
            grid, [Split(plan.rows)], keep
        )
        on_all_rows.failures.report(len(on_all_rows.pieces) or 1, "those settings have no range")
        self.finalists = Finalists(on_all_rows, plan.rows, plan.rows)
        results = self._run(evaluation, on_all_rows.grid, plan.splits)
        self.n_side_fits += results.n_fits
        return results

    def choose(self, results: Results, rng: np.random.Generator) -> Choice:
        """Apply the rule. With `inner_cv`, rank the candidates on the training rows first."""
        selector, holdout = self.selector, self.plan.holdout
        if any(piece.scores.is_multimetric for piece in results.pieces):
            raise ValueError("scoring must return one number, because one candidate has to win.")
        shown = np.nan if selector.error_score == "raise" else float(selector.error_score)
        if self.is_classification and results.score_failures:
            explain_missing_classes(results, self.plan.splits)
        table = rules.tabulate(results, self.metric, shown)
        table.best()  # raises if no candidate has a score
        rules.warn_of_nan_scores(results, table)
        if holdout is None:
            return rules.choose_on_folds(table, selector.rule)
        ranked = None if selector.inner_cv is None else self._rank(results, table, holdout, rng)
        is_needed = selector.rule == "one_se"
        error_of = partial(
            rules.holdout_standard_error, self.scorer, self.finalists, holdout, is_needed
        )
        return rules.choose_on_holdout(table, selector.rule, error_of, ranked)

    def certify(self, choice: Choice) -> Grounds:
        """The winner's responses on the holdout, with its share of delta."""
        holdout, delta = self.plan.holdout, float(self.selector.delta)
        is_weighted = bool(self.scorer.takes)
        if holdout is None:
            if self.goes_by_error:
                warn_of_poor_winner(self.plan.rows, choice.table.means[choice.winner], None)
            obstacles = UNDER_CV.then(Refusals(estimate=_NO_HOLDOUT))
            return Grounds(None, obstacles, delta, is_weighted=is_weighted)
        winner, candidates = self.finalists[choice.winner], choice.table.candidates
        if not hasattr(winner.model, "predict"):
            reason = "Guarantees speak of predictions, and this model makes none."
            return Grounds(None, Refusals(reason, reason, reason), delta, is_weighted=is_weighted)
        name = model_name(winner.model, candidates.params(choice.winner))
        evidence = HoldoutPredictions.collect(
            winner.model,
            holdout.rows.X,
            holdout.rows.y,
            groups=holdout.held_groups,
            name=name + (" before its refit on all rows" if self.selector.refit else ""),
            n_candidates=len(candidates),
            log_share=choice.log_share,
            respond=winner.respond,
        )
        if self.is_classification:
            warn_of_unseen_classes(evidence, holdout.train)
        if self.goes_by_error:
            warn_of_poor_winner(holdout.rows, choice.table.means[choice.winner], evidence)
        return Grounds(evidence, holdout.obstacles, delta, holdout.is_stratified, is_weighted)

    def final_model(self, choice: Choice) -> Estimator:
        """The winner as it was validated, or else trained on all rows."""
        holdout, rows = self.plan.holdout, self.plan.rows
        if holdout is None or not self.selector.refit:
            return self.finalists[choice.winner].model
        if holdout.indices is None:
            rows = joined(rows, holdout.rows, weight_key(self.grid.estimator))
        return self.finalists.fit(choice.winner, rows)

    def table_to_show(self, results: Results, choice: Choice) -> tuple[ScoreTable, int]:
        """The table without the rounds that were never reached, and the winner's place there."""
        is_reached = ~rules.is_unreached(results)
        if is_reached.all():
            return choice.table, choice.winner
        return choice.table.only(is_reached), int(is_reached[: choice.winner].sum())

    @property
    def n_fits(self) -> int:
        return self.finalists.results.n_fits + self.finalists.n_refits + self.n_side_fits

    @property
    def baseline(self) -> float | None:
        """The error rate of always predicting the majority class of the scored rows."""
        if not self.is_classification:
            return None
        rows = self.plan.rows if self.plan.holdout is None else self.plan.holdout.rows
        return 1 - np.unique(rows.y, return_counts=True)[1].max() / len(rows)

    def _scorer(self) -> Scorer:
        holdout, estimator = self.plan.holdout, self.like
        scored = self.plan.rows if holdout is None else holdout.rows
        scorer = scorers_for(estimator, self.selector.scoring, scored.score_params)[ONLY_METRIC]
        if scorer.given is None and scorer.name_for(estimator) == "r2" and len(scored) == 1:
            warn("R² is undefined on one holdout row; using squared error.")
            return replace(scorer, given="neg_mean_squared_error")
        return scorer

    def _rank(
        self, results: Results, table: ScoreTable, holdout: Holdout, rng: np.random.Generator
    ) -> tuple[Ints, int]:
        train, selector = holdout.train, self.selector
        # A rare class must reach every fold for its metric to exist there.
        labels = train.y if self.is_classification and not self.goes_by_error else None
        folds = inner_splits(len(train), selector.inner_cv, holdout.train_groups, labels, rng)
        scoring = "accuracy" if self.goes_by_error else self.scorer.given
        scorers = {ONLY_METRIC: replace(self.scorer, given=scoring)}
        if holdout.indices is None:  # the holdout's weights are then apart from the folds'
            scorers = scorers_for(self.like, scoring, train.score_params)
        inner = self._run(
            self._scored_by(scorers), results.grid, [Split(train, fold) for fold in folds]
        )
        self.n_side_fits += inner.n_fits
        if not self.goes_by_error:
            return rules.rank_by_score(table, inner, holdout)
        n_rows = len(holdout.rows)
        n_errors = np.rint((1 - results.column(f"test_{_PLAIN_ACCURACY}")[0]) * n_rows)
        return rules.rank_by_error(table, inner, n_errors, n_rows, float(selector.delta))

    def _scored_by(self, scorers: dict[str, Scorer]) -> Evaluation:
        return replace(self.evaluation, scoring=replace(self.evaluation.scoring, scorers=scorers))

    def _run(
        self, evaluation: Evaluation, grid: Grid, splits: list[Split], keep: Keep = "none"
    ) -> Results:
        progress = Bar(grid.candidates, len(splits), self.selector.verbose)
        return evaluation.run(grid, splits, keep, progress)


def _evaluate_series(
    evaluation: Evaluation, grid: Grid, splits: list[Split], number: int
) -> Results:
    alone = replace(grid, candidates=CandidateList([grid.candidates.series[number]]))
    return evaluation.run(alone, splits, "all")


def _check_has_booster(grid: Grid) -> None:
    for series in grid.candidates.series:
        last = innermost(grid.build(series.settings))[1]
        name = (series.param or "").rpartition("__")[2]
        if any(f.stops_early and name in f.param_names(last) for f in families_of(last)):
            return
    raise ValueError(
        "patience stops the rounds of a booster, but no candidate is a booster that is tuned over "
        "its rounds."
    )
