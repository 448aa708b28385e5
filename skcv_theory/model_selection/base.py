"""What every search does: split, evaluate under a strategy, choose, refit and certify."""

from contextlib import ExitStack
from dataclasses import replace
from time import time
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.utils.validation import check_is_fitted

from skcv_theory._leakage.copies import why_not_independent
from skcv_theory._leakage.seen_rows import remember_rows, share_of_choice
from skcv_theory._reports.notebook import NotebookView
from skcv_theory._reports.pages import Page, page_text
from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.checks import (
    check_between,
    check_count,
    check_error_score,
    check_flag,
    check_option,
)
from skcv_theory._utils.rows import Rows
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.bounds.exchangeable import ExchangeableBound, WholeSample
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.wording import model_name
from skcv_theory.model_selection import summary
from skcv_theory.model_selection.callbacks import Callbacks
from skcv_theory.model_selection.candidates import SearchSpace
from skcv_theory.model_selection.evaluation import Evaluation
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.fitted import Predictor
from skcv_theory.model_selection.fitting import Fitter
from skcv_theory.model_selection.memory import ScoreMemory, folder_of, remembered_seed
from skcv_theory.model_selection.plan import Holdout, Plan, Refusals, has_error_rate
from skcv_theory.model_selection.progress import Bar, Progress
from skcv_theory.model_selection.scoring import Scoring
from skcv_theory.model_selection.splits import Split
from skcv_theory.model_selection.statements import Basis, Statements
from skcv_theory.model_selection.strategies import run_search
from skcv_theory.model_selection.table import ScoreTable
from skcv_theory.model_selection.upgrades import upgraded

# All that is settled before the first fit. The splits include any that only aid the choice.
Setup = tuple[Plan, SearchSpace, Scoring, list[Split]]


class Choice(NamedTuple):
    """The winner's place in the table, and what its choice costs a statement on the holdout."""

    table: ScoreTable
    winner: int = 0
    n_candidates: int = 1
    log_share: float = 0.0  # of delta


class Winner(NamedTuple):
    """The rows that the returned model has seen, and the model that statements speak of."""

    trained_on: Rows  # by `best_estimator_`
    on_holdout: Predictor | None = None
    remark: str = ""  # follows its name in a statement


class BaseSearch(Statements, NotebookView, Exports):
    """A search supplies `_set_up`, `_choose` and `_fit_winner`, and its `fit` calls `_search`."""

    estimator: Estimator
    delta: float
    n_jobs: int | None
    verbose: int
    best_index_: int
    best_params_: dict[str, Any]
    bound_: ErrorBound | None

    # For the searches that do not take these arguments.
    scoring: Any = None
    cv: Any = None
    share = "exact"
    race = False
    patience: int | None = None
    max_time: float | None = None
    memory: Any = None
    random_state: Any = 0
    error_score: float | str = np.nan
    pre_dispatch: int | str = "2*n_jobs"

    def summary(self) -> str:
        """Describe the winner, what can be said of it, and how it was found.

        Returns
        -------
        str
            A few sentences. A notebook shows the same.
        """
        check_is_fitted(self, "_basis")
        return page_text(self._notebook_page())

    def _search(self, X: Table, y: Column, params: dict[str, Any]) -> None:
        started = time()
        self._check_params()
        folder = None if self.memory is None else folder_of(self.memory)
        seed = self.random_state
        if folder is not None and seed is None:
            seed = remembered_seed(folder)
        plan, space, scoring, splits = self._set_up(X, y, params, seed)

        callbacks = Callbacks(self)
        fitter = Fitter(scoring, self.patience, callbacks)
        share = "close" if self.race and self.share == "auto" else self.share
        memory = None if folder is None else ScoreMemory(folder, space, fitter, share)
        evaluation = Evaluation(
            space, splits, fitter, share, self.n_jobs, self.pre_dispatch, memory
        )
        with callbacks.fitting(plan.rows):
            with ExitStack() as stack:
                if self.verbose:
                    evaluation.progress = self._progress(space, len(splits))
                    stack.callback(evaluation.progress.close)
                stack.enter_context(callbacks.searching(len(space.candidates), len(splits)))
                run_search(evaluation, self.race, started + (self.max_time or np.inf))
            choice = self._choose(evaluation, plan)
            winner = self._fit_winner(evaluation, plan, choice)
            self._record(evaluation, plan, choice)
            self._certify(plan, choice, winner, any(s.takes for s in scoring.scorers.values()))

    def _scores(self) -> ScoreTable:
        """The scores that made the choice, in the order of `cv_results_`."""
        raise NotImplementedError

    def _metric_label(self) -> str:
        """What a reader is to call those scores."""
        return self._metric_name() or "score"

    def _set_up(self, X: Table, y: Column, params: dict[str, Any], seed: Any) -> Setup:
        raise NotImplementedError

    def _choose(self, evaluation: Evaluation, plan: Plan) -> Choice:
        """Set `best_params_` and its like."""
        raise NotImplementedError

    def _fit_winner(self, evaluation: Evaluation, plan: Plan, choice: Choice) -> Winner:
        """Set `best_estimator_`."""
        raise NotImplementedError

    def _on_the_choice(self) -> Page:
        """Sentences on the winner: the first stands before its statement, and the rest after."""
        raise NotImplementedError

    def _progress(self, space: SearchSpace, n_splits: int) -> Progress:
        return Bar(n_splits)

    def _check_params(self) -> None:
        check_between("delta", self.delta, 0, 1)
        check_option("share", self.share, ("auto", "exact", "close", "none"))
        check_flag("race", self.race)
        check_flag("keep_predictions", self.keep_predictions)
        check_error_score(self.error_score)
        if self.patience is not None:
            check_count("patience", self.patience)
        if self.max_time is not None:
            check_between("max_time", self.max_time, 0, np.inf, closed="]")
        if self.scoring is not None:
            check_scoring(self.estimator, self.scoring)
        scorers = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        refits = any(isinstance(scorer, ExchangeableBound) for scorer in scorers)
        if refits and not isinstance(self.cv, WholeSample):
            raise ValueError(
                "ExchangeableBound makes its own splits, so here it would refit each candidate "
                "inside the held-out rows alone. To choose by it, use PathSearchCV with "
                "cv=WholeSample(). For a guarantee on new rows, use an ordinary scoring with "
                "holdout=0.2."
            )

    def _record(self, evaluation: Evaluation, plan: Plan, choice: Choice) -> None:
        results = evaluation.results
        reasons = list(dict.fromkeys(filter(None, (result.why_separate for result in results))))
        self.route_ = "separate_fits" if reasons else "one_fit"
        self.route_note_ = "; ".join(reasons) or None
        self.n_fits_, self.n_splits_ = evaluation.n_fits, len(plan.splits)
        self.holdout_indices_ = None if plan.holdout is None else plan.holdout.indices
        self._notes = summary.on_the_work(self, evaluation, choice.table)

    def _certify(self, plan: Plan, choice: Choice, winner: Winner, is_weighted: bool) -> None:
        basis = Basis(plan.refusals, float(self.delta), is_weighted=is_weighted)
        self._choice_share = choice.n_candidates, choice.log_share
        if (holdout := plan.holdout) is not None:
            basis = replace(basis, is_stratified=holdout.is_stratified, n_rows=holdout.n_rows)
            if winner.on_holdout is not None:
                predictions, reason = self._predict(holdout, winner.on_holdout, winner.remark)
                refusals = plan.refusals.then(Refusals.of_all(reason))
                basis = replace(basis, predictions=predictions, refusals=refusals)
        self._basis = basis
        self.bound_, self.bound_note_ = basis.error_bound()
        self._remember_rows(plan, winner.trained_on)

    def _predict(
        self, holdout: Holdout, predictor: Predictor, remark: str
    ) -> tuple[HoldoutPredictions | None, str | None]:
        """The winner's own predictions on the holdout, and a reason if nothing can rest on them."""
        model, rows = predictor.model, holdout.rows
        if not hasattr(model, "predict"):
            return None, "Guarantees speak of predictions, and this model makes none."
        if any(isinstance(part, FrozenEstimator) for part in (model, *model.get_params().values())):
            try:  # a frozen search may have been trained or chosen on these very rows
                n_earlier, log_earlier = share_of_choice(model, rows.X)
            except ValueError as overlap:
                return None, str(overlap)
            n_candidates, log_share = self._choice_share
            self._choice_share = n_candidates * n_earlier, log_share + log_earlier
        predictions = HoldoutPredictions.collect(
            model,
            rows.X,
            rows.y,
            groups=holdout.held_groups,
            name=model_name(model, self.best_params_) + remark,
            n_candidates=self._choice_share[0],
            log_share=self._choice_share[1],
            respond=predictor.respond,
        )
        return replace(predictions, drew_holdout=holdout.is_plain_draw), predictions.refusal

    def _remember_rows(self, plan: Plan, trained_on: Rows) -> None:
        """So that `skcv_theory.certify(search, X, y)` can tell which rows it is given."""
        self._seen_rows = None
        if not hasattr(self, "best_estimator_"):
            return
        chosen_on = plan.holdout.rows.X if plan.holdout and self._choice_share[0] > 1 else None
        is_suspect = plan.refusals.estimate is not None  # which spares the others a second check
        has_copies = is_suspect and why_not_independent(
            trained_on.X, trained_on.y, has_error_rate(self, trained_on)
        )
        self._seen_rows = remember_rows(trained_on.X, chosen_on, bool(has_copies))

    def _notebook_page(self) -> Page:
        if not hasattr(self, "_basis"):
            return []
        (winner, *details), findings = self._on_the_choice(), self._findings()
        statements = summary.on_the_winner(findings["shown"] or self.bound_, self._basis, self)
        return [winner, *statements, *details, *self._notes, *summary.confusion(findings)]

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        return upgraded(state)
