"""What every search does: split, evaluate under a strategy, choose, refit and certify."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils.validation import check_is_fitted

from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._leakage.gate import Refusal
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory._reports.pages import NotebookView, Page, page_text
from skcv_theory._typing import Column, Estimator, Ints, Seed, Table
from skcv_theory._utils.checks import (
    check_between,
    check_count,
    check_error_score,
    check_flag,
    check_option,
)
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.bounds.exchangeable import ExchangeableBound, WholeSample
from skcv_theory.certificates.certificate import Certificate, CertifyResult
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions, positive_class
from skcv_theory.certificates.statement import Statement
from skcv_theory.certificates.wording import model_name
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.estimates.estimation import estimate_holdout
from skcv_theory.metrics.names import metric_of_scoring
from skcv_theory.model_selection import summary
from skcv_theory.model_selection._engine import route
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.fitting import Fitter
from skcv_theory.model_selection._engine.memory import Folder, folder_of, remembered_seed
from skcv_theory.model_selection._engine.progress import Bar, Callbacks, Progress
from skcv_theory.model_selection._engine.results import Predictor
from skcv_theory.model_selection._engine.scoring import Scoring
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.plan import DataPlan, Holdout, verdict_after_fit
from skcv_theory.model_selection._space.candidates import SearchSpace
from skcv_theory.model_selection._strategies.run import run_search
from skcv_theory.model_selection.evidence import Evidence, check_needs_no_table
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.leaderboard import Standings

if TYPE_CHECKING:
    from pandas import DataFrame

_NOT_STORED = (
    "This search was loaded from a pickle, which holds no labels or predictions of rows, so it "
    "gives only bound_, summary() and certify() with no arguments. For other statements, fit it "
    "with keep_predictions=True, or call skcv_theory.certify or estimate_interval on new rows."
)
_NO_PREDICTIONS = "Guarantees speak of predictions, and this model makes none."

Setup = tuple[DataPlan, SearchSpace, Scoring]  # all that is settled before the first fit


class Choice(NamedTuple):
    """The scores that made the choice, and what it costs a statement on the holdout."""

    table: ScoreTable
    winner: int | None = None  # its index there, if its model is to be taken from the fits
    delta_share: DeltaShare = DeltaShare()


class Winner(NamedTuple):
    """The rows that the returned model has seen, and the model that statements speak of."""

    trained_on: Rows  # what `best_estimator_` was fitted on
    on_holdout: Predictor | None = None  # None if no holdout is left to certify it
    remark: str = ""  # follows its name in a statement


class BaseSearch(Stored, NotebookView, Exports):
    """A search supplies `_set_up`, `_choose` and `_fit_winner`, and its `fit` calls `_search`."""

    estimator: Estimator
    delta: float
    n_jobs: int | None
    verbose: int
    best_index_: int
    best_params_: dict[str, Any]
    bound_: ErrorBound | None
    holdout_indices_: Ints | None
    _evidence: Evidence
    _test_to_train: list[float]  # the ratio of their rows, on each split
    _tells_what_was_shared = False  # in `route_note_`

    # For the searches that do not take these arguments.
    scoring: Any = None
    cv: Any = None
    share = "exact"
    race = False
    keep_predictions = False
    patience: int | None = None
    max_time: float | None = None
    memory: Any = None
    random_state: Any = 0
    error_score: float | str = np.nan
    pre_dispatch: int | str = "2*n_jobs"

    def certify(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "worst",
        class_mix: Any = None,
        pos_label: Any = None,
        by: Column | None = None,
        simultaneous: bool = True,
        **others: Any,
    ) -> CertifyResult:
        """A true bound on a metric of `best_estimator_`, corrected for the choice.

        Where no bound holds, a `ValueError` says why.

        Parameters
        ----------
        metric : str, metric object, scorer, or a list of them, optional
            As in `skcv_theory.certify`. The default is that of `scoring`, if one was given.
        delta : float, optional
            The probability that the result is false. The default is the search's own.
        side, class_mix, pos_label, simultaneous
            As in `skcv_theory.certify`.
        by : column or table, optional
            The subgroup of each row that was given to `fit`, or of each row of `X_val`.
        **others
            `versus`, `groups` and the like need rows, so they are refused with the way out.

        Returns
        -------
        Certificate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_evidence")
        check_needs_no_table(by, others)
        evidence = self._evidence
        evidence.verdict.require_certificate()
        if evidence.predictions is not None:
            by = evidence.subgroups_held_out(by, self.holdout_indices_)
            options = self._options(metric, delta, class_mix, pos_label)
            return certify_holdout(
                evidence.predictions, side=side, by=by, simultaneous=simultaneous, **options
            )
        is_default = all(value is None for value in (metric, class_mix, pos_label, by))
        if not (is_default and side == "worst" and delta in (None, evidence.delta)):
            raise ValueError(_NOT_STORED)
        if evidence.certificate is None:
            raise ValueError(evidence.why_no_certificate)
        return evidence.certificate

    def estimate_interval(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "both",
        block_length: int | None = None,
        class_mix: Any = None,
        pos_label: Any = None,
        by: Column | None = None,
        simultaneous: bool = True,
        n_resamples: int = 2000,
        random_state: Seed = 0,
        **others: Any,
    ) -> EstimateResult:
        """An approximate interval for any metric of the winner, corrected for the choice.

        Parameters
        ----------
        metric, delta, by, simultaneous
            As in this search's `certify`.
        side, block_length, class_mix, pos_label, n_resamples, random_state
            As in `skcv_theory.estimate_interval`.
        **others
            `versus`, `groups` and the like need rows, so they are refused with the way out.

        Returns
        -------
        Estimate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_evidence")
        check_needs_no_table(by, others)
        self._evidence.verdict.require_estimate(has_blocks=block_length is not None)
        return self._estimate(
            side=side,
            block_length=block_length,
            by=by,
            simultaneous=simultaneous,
            n_resamples=n_resamples,
            random_state=random_state,
            **self._options(metric, delta, class_mix, pos_label),
        )

    def leaderboard(self) -> "DataFrame":
        """List the settings, with the winner first, and how far each is behind it.

        A setting is a candidate as you gave or drew it. Where the search added sizes, as rounds
        under `patience` or a selector's default path, a row shows the best of them. Settings that
        were scored on fewer splits come later.

        Returns
        -------
        pandas.DataFrame
            A column for each parameter, and then these:

            - `score`, and each further metric: the mean over the splits that it was scored on.
            - `gap`: how far it is behind the winner on those same splits.
            - `gap_se`: an estimated standard error of `gap`, with Nadeau and Bengio's correction
              for the overlap of folds. It is NaN for one split.
            - `tied`: whether `gap` is at most `gap_se`, and missing where that is NaN. The winner
              is tied. This is no test, and no guarantee.
            - `n_splits_scored`, and the mean `fit_time` in seconds.
        """
        return self._standings().to_frame()

    def summary(self) -> str:
        """Describe the winner, what can be said of it, and how it was found.

        Returns
        -------
        str
            A few sentences. A notebook shows the same, but starts no bootstrap for an estimate.
        """
        check_is_fitted(self, "_evidence")
        self._statement()
        return page_text(self._notebook_page())

    def _search(self, X: Table, y: Column, params: dict[str, Any]) -> None:
        """One fit in five steps: set up, search, choose, fit the winner, and certify."""
        self._check_params()
        folder = None if self.memory is None else folder_of(self.memory)
        seed = self.random_state
        if folder is not None and seed is None:
            seed = remembered_seed(folder)
        plan, space, scoring = self._set_up(X, y, params, seed)
        evaluation = self._evaluation(plan, space, scoring, folder)
        callbacks, n_splits = evaluation.fitter.callbacks, len(evaluation.splits)
        with callbacks.fitting(plan.rows):
            with ExitStack() as stack:
                if self.verbose:
                    evaluation.progress = self._progress(evaluation)
                    stack.callback(evaluation.progress.close)
                stack.enter_context(callbacks.searching(len(space.candidates), n_splits))
                run_search(evaluation, self.race, self.max_time)
            choice = self._choose(evaluation, plan)
            winner = self._fit_winner(evaluation, plan, choice)
            self._record(evaluation, plan, choice)
            self._certify(plan, choice, winner, scoring.is_weighted)
        self._note_column_types(plan.rows.X)

    def _evaluation(
        self, plan: DataPlan, space: SearchSpace, scoring: Scoring, folder: Folder | None
    ) -> Evaluation:
        fitter = Fitter(scoring, self.patience, Callbacks(self))
        # Outside a race, what "auto" allows depends on each learner, so `find_batches` decides.
        share = "close" if self.race and self.share == "auto" else self.share
        return Evaluation(
            space,
            splits=[*plan.splits, *plan.inner_folds],
            fitter=fitter,
            share=share,
            n_jobs=self.n_jobs,
            pre_dispatch=self.pre_dispatch,
            folder=folder,
            all_rows=plan.all_rows,
        )

    def _chosen_by(self) -> Any:
        """The value of `scoring` that made the choice."""
        raise NotImplementedError

    def _metric_name(self) -> str | None:
        """The name of the metric that made the choice, if it has one."""
        raise NotImplementedError

    def _scores(self) -> ScoreTable:
        """The scores of `cv_results_`, in its order, with `mean_fit_time` among the extras."""
        raise NotImplementedError

    def _standings(self) -> Standings:
        check_is_fitted(self, "_evidence")
        return Standings.of(self._scores(), self.best_index_, np.array(self._test_to_train))

    def _metric_label(self) -> str:
        """What a reader is to call those scores."""
        return self._metric_name() or "score"

    def _set_up(self, X: Table, y: Column, params: dict[str, Any], seed: Any) -> Setup:
        """Decide the rows, the candidates and the scoring, without any fit."""
        raise NotImplementedError

    def _choose(self, evaluation: Evaluation, plan: DataPlan) -> Choice:
        """Pick the winner from the scores, and set `best_params_` and the like."""
        raise NotImplementedError

    def _fit_winner(self, evaluation: Evaluation, plan: DataPlan, choice: Choice) -> Winner:
        """Set `best_estimator_`."""
        raise NotImplementedError

    def _on_the_choice(self) -> Page:
        """Sentences on the winner: the first stands before its statement, and the rest after."""
        raise NotImplementedError

    def _progress(self, evaluation: Evaluation) -> Progress:
        return Bar(len(evaluation.splits))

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

    def _record(self, evaluation: Evaluation, plan: DataPlan, choice: Choice) -> None:
        self.route_, self.route_note_ = route.described(
            evaluation.notes,
            evaluation.why_separate,
            evaluation.unshared_params,
            self._tells_what_was_shared,
        )
        self.n_fits_, self.n_splits_ = evaluation.n_fits, len(plan.splits)
        self.holdout_indices_ = None if plan.holdout is None else plan.holdout.indices
        self._test_to_train = [split.n_test_rows / split.n_training_rows for split in plan.splits]
        self._notes = summary.on_the_work(self, evaluation, choice.table)

    def _certify(self, plan: DataPlan, choice: Choice, winner: Winner, is_weighted: bool) -> None:
        holdout, verdict, predictions = plan.holdout, plan.verdict, None
        model = getattr(self, "best_estimator_", None)
        if not verdict.refuses_everything:
            verdict = verdict_after_fit(plan.case, verdict, model)
        if holdout is not None and winner.on_holdout is not None:
            delta_share = choice.delta_share.times(verdict.delta_share)
            predictions = self._predict(holdout, winner.on_holdout, winner.remark, delta_share)
            reason = _NO_PREDICTIONS if predictions is None else predictions.refusal
            if reason is not None:
                verdict = verdict.followed_by(Refusal("no predictions", reason))
        self._evidence = Evidence(
            verdict=verdict,
            seen_rows=SeenRows() if model is None else _seen_rows(plan, choice, winner),
            delta=float(self.delta),
            predictions=predictions,
            n_rows=None if holdout is None else holdout.n_rows,
            is_stratified=holdout is not None and holdout.is_stratified,
            is_weighted=is_weighted,
        )
        self.bound_, self.bound_note_ = self._evidence.error_bound()
        self._note_certificates()

    def _predict(
        self, holdout: Holdout, predictor: Predictor, remark: str, delta_share: DeltaShare
    ) -> HoldoutPredictions | None:
        """The winner's own predictions on the holdout, if it makes any."""
        if not hasattr(predictor.model, "predict"):
            return None
        predictions = HoldoutPredictions.collect(
            predictor.model,
            holdout.rows.X,
            holdout.rows.y,
            groups=holdout.held_groups,
            name=model_name(predictor.model, self.best_params_) + remark,
            delta_share=delta_share,
            respond=predictor.respond,
        )
        return replace(predictions, drew_holdout=holdout.is_plain_draw)

    def _note_certificates(self) -> None:
        """Work out the default certificate, and that of the metric which made the choice."""
        evidence, name = self._evidence, self._score_method_metric()
        default = shown = attempt(self.certify)
        if isinstance(default, Certificate):
            evidence.certificate = default
        elif isinstance(default, Failure):
            evidence.why_no_certificate = str(default.error)
        # A regressor's own score is not the metric of the default certificate.
        if name not in (None, "accuracy"):
            shown = attempt(partial(self.certify, name))
        if isinstance(shown, Certificate):
            evidence.statement = shown
        else:
            evidence.is_estimate_due = evidence.verdict.why_no_estimate() is None

    def _statement(self) -> Statement | None:
        """The certificate of the metric that made the choice, or else its estimate."""
        evidence = self._evidence
        if evidence.is_estimate_due:
            with suppress(ValueError):  # not every metric has one on every holdout
                estimate = self.estimate_interval(self._score_method_metric())
                evidence.statement = estimate if isinstance(estimate, Statement) else None
            evidence.is_estimate_due = False
        return evidence.statement

    def _score_method_metric(self) -> str | None:
        """The metric of the estimator's `score` method, if that is what made the choice."""
        return self._metric_name() if self._chosen_by() is None else None

    def _estimate(self, by: Column | None, **options: Any) -> EstimateResult:
        if self._evidence.predictions is None:
            raise ValueError(_NOT_STORED)
        by = self._evidence.subgroups_held_out(by, self.holdout_indices_)
        return estimate_holdout(self._evidence.predictions, by=by, **options)

    def _options(
        self, metric: Any, delta: float | None, class_mix: Any, pos_label: Any
    ) -> dict[str, Any]:
        """The arguments of a statement, with the search's own in place of those not given."""
        evidence, scoring = self._evidence, self._chosen_by()
        held = evidence.predictions
        classes = getattr(self, "classes_", None) if held is None else held.classes
        chosen_by, chosen_label = metric_of_scoring(scoring, classes)
        if metric is None and chosen_by is None and scoring is not None:
            raise ValueError(
                "The metric of a plain callable is not known. Name one, as in metric='accuracy'."
            )
        return {
            "metric": chosen_by if metric is None else metric,
            "delta": evidence.delta if delta is None else delta,
            "class_mix": "observed" if class_mix is None and evidence.is_stratified else class_mix,
            "pos_label": positive_class(self, chosen_label if pos_label is None else pos_label),
        }

    def _notebook_page(self) -> Page:
        if not hasattr(self, "_evidence"):
            return []
        winner, *details = self._on_the_choice()
        statements = summary.on_the_winner(self._evidence, self.bound_)
        return [winner, *statements, *details, *self._notes, *summary.confusion(self._evidence)]

    @property
    def _seen_rows(self) -> SeenRows:
        return self._evidence.seen_rows

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (evidence := state.get("_evidence")) is None:
            return state
        if evidence.predictions and not evidence.keeps_predictions(self.keep_predictions):
            self._statement()  # which cannot be worked out later
        return state | {"_evidence": evidence.to_plain(self.keep_predictions)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_evidence" in vars(self):
            evidence = self._evidence = Evidence.from_plain(vars(self)["_evidence"])
            if evidence.certificate is None and evidence.why_no_certificate is None:
                self._note_certificates()  # earlier releases left that until they were asked


def _seen_rows(plan: DataPlan, choice: Choice, winner: Winner) -> SeenRows:
    """So that `skcv_theory.certify(search, X, y)` can tell which rows it is given."""
    chose_on_holdout = choice.delta_share.n_candidates > 1
    return SeenRows.of(
        [winner.trained_on.X],
        plan.holdout.rows.X if plan.holdout is not None and chose_on_holdout else None,
        plan.case.rows.y,
        has_copies=plan.verdict.has("copies"),
        groups=plan.case.units.kind,
        delta_share=choice.delta_share,
    )
