"""Pick a model's complexity on a holdout, and certify its error."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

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
from skcv_theory._utils.pipelines import final_step
from skcv_theory._utils.routing import routing_enabled, weight_key
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import generator, seeded, seeded_value
from skcv_theory.certificates.predictions import group_codes
from skcv_theory.model_selection import plan as planning
from skcv_theory.model_selection import summary
from skcv_theory.model_selection.base import Selector
from skcv_theory.model_selection.certifying import Certifies, Grounds
from skcv_theory.model_selection.fitted import Candidate
from skcv_theory.model_selection.grid import representative
from skcv_theory.model_selection.metadata import addressed, sort_metadata
from skcv_theory.model_selection.plan import Plan, Refusals, Split
from skcv_theory.model_selection.scorers import Scorer
from skcv_theory.model_selection.splits import given_splits
from skcv_theory.model_selection.tuning import Tuning
from skcv_theory.paths.routes import SHARE_OPTIONS


class HoldoutComplexitySelector(Certifies, Selector):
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
    gamma : float, default=0.1
        The fraction of rows (or groups) held out, rounded up. Fix it before you look at any result.
    shuffle : bool, default=True
        False holds out the last rows.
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
        Stop a booster once `scoring` on the holdout has not improved for this many rounds.
    share : {"exact", "close", "none"}, default="exact"
        Share a fit where the scores equal those of separate fits; also where they differ by a
        solver's tolerance or by ties; or never.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, n_splits_
        As in `GridSearchCV`.
    bound_ : ErrorBound or None
        The guarantee on the error rate of `best_estimator_`, corrected for the selection.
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
    n_fits_ : int
        How often the last step was fitted.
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
        stratify: bool = False,
        param_grid: Any = None,
        patience: int | None = None,
        share: str = "exact",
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

        `X_val`, `y_val` and `sample_weight_val` supply the holdout; all of X then trains. For a
        true bound it must be a plain random sample of other rows, or come with `stratify=True`.
        Of `params`, `groups` shapes the split, and sample weights serve both fitting and scoring.
        """
        self._check_params(X_val, y_val, sample_weight_val)
        rng, like = generator(self.random_state), self._representative()
        plan = self._plan(like, X, y, (X_val, y_val, sample_weight_val), params, rng)
        grid = self._grid(seeded(self.estimator, rng), rng, self.param_grid, self.simpler)
        tuning = Tuning(self, plan, grid, like)

        results = tuning.evaluate()
        choice = tuning.choose(results, rng)
        grounds = tuning.certify(choice)
        model = tuning.final_model(choice)

        self._record(*tuning.table_to_show(results, choice), results)
        self._adopt(grounds)
        self.best_estimator_, self.standard_error_ = model, choice.standard_error
        self.train_indices_ = plan.holdout and plan.holdout.train_indices
        self.holdout_indices_ = plan.holdout and plan.holdout.indices
        self.n_splits_, self.n_fits_ = len(plan.splits), tuning.n_fits
        self._baseline = tuning.baseline
        return self

    def score(self, X: Table, y: Column, **params: Any) -> float:
        """The score of `best_estimator_` under `scoring`."""
        check_is_fitted(self, "best_estimator_")
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        model, rows = self.best_estimator_, Rows(X, y, {}, params)
        scorer = Scorer(self.scoring, {name: name for name in params})
        return scorer.on(rows, model)(Candidate.of(model, rows))

    @property
    def scorer_(self) -> Any:
        """The scorer that `scoring` stands for."""
        name = Scorer(self.scoring).name_for(self.best_estimator_)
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

    def _chosen_by(self) -> Any:
        return self.scoring

    def _summary(self) -> Page:
        grounds, table = self._grounds, self._table
        where = (
            "on the holdout" if self.n_splits_ == 1 else f"averaged over {self.n_splits_} splits"
        )
        if grounds.evidence is not None:
            where = f"on {summary.on_the_holdout(grounds.evidence, grounds.is_stratified)}"
        parts = summary.on_the_winner(
            self._headline(table.metric), grounds.evidence, grounds.is_weighted
        )
        parts += summary.on_the_choice(self, table, where, grounds.is_weighted)
        if grounds.evidence is not None and grounds.evidence.n_candidates > len(table.means):
            parts.append(
                f"patience={self.patience} stopped before the rest of the "
                f"{summary.n_candidates(grounds.evidence.n_candidates)}, which keep their shares "
                "of delta."
            )
        parts += summary.on_the_bound(self, grounds.obstacles, self._baseline)
        return parts

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        if found_format == 1 and "best_estimator_" in state:
            reason = (
                "This selector was stored by skcv_theory 0.1, which kept no holdout responses. "
                "Fit it again"
            )
            state["_grounds"] = Grounds(None, Refusals.to_all(reason), state["delta"])
        return super()._upgraded(state, found_format)

    def _check_params(
        self, X_val: Table | None, y_val: Column | None, weights_val: Column | None
    ) -> None:
        check_between("gamma", self.gamma, 0, 1)
        check_between("delta", self.delta, 0, 1)
        check_option("rule", self.rule, ("best", "one_se"))
        check_option("simpler", self.simpler, ("auto", "smaller", "larger", "first"))
        check_option("share", self.share, SHARE_OPTIONS)
        for name in ("shuffle", "refit", "stratify"):
            check_flag(name, getattr(self, name))
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(
                "scoring must be one metric, because one candidate has to win. certify() and "
                "PathSearchCV take several."
            )
        check_error_score(self.error_score)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is None and weights_val is not None:
            raise ValueError("sample_weight_val needs X_val and y_val.")
        if X_val is not None and self.cv is not None:
            raise ValueError("X_val and cv each replace the split; give one of them.")
        if self.stratify and self.cv is not None:
            raise ValueError(
                "stratify=True shapes the holdout that gamma draws, which cv replaces."
            )
        if self.inner_cv is not None:
            check_count("inner_cv", self.inner_cv, 2)
        if self.patience is not None:
            check_count("patience", self.patience)

    def _representative(self) -> Estimator:
        name, values = self.param_name, self.param_range
        is_axis = isinstance(name, str) and isinstance(values, list | tuple) and len(values) > 0
        return representative(
            self.estimator, self.param_grid or ({name: values} if is_axis else {})
        )

    def _plan(
        self,
        estimator: Estimator,
        X: Table,
        y: Column,
        validation: tuple[Table, Column, Column | None],
        params: dict[str, Any],
        rng: np.random.Generator,
    ) -> Plan:
        metadata = sort_metadata(self, addressed(estimator, params), weight_key(estimator))
        rows = Rows.of(estimator, X, y, metadata.fit, metadata.score)
        groups = group_codes(metadata.groups, len(rows))
        if validation[0] is not None:
            holdout = planning.supplied_holdout(
                estimator, rows, groups, X, validation, self.stratify
            )
        elif self.cv is None:
            order = rng if self.shuffle else None
            holdout = planning.draw_holdout(
                estimator, rows, groups, self.gamma, order, self.stratify
            )
        else:
            cv = seeded_value(self.cv, rng.spawn(1)[0]) if hasattr(self.cv, "split") else self.cv
            splits = given_splits(
                cv, rows, groups, metadata.split, classifier=is_classifier(estimator)
            )
            if len(splits) > 1:
                self._check_several_splits(len(splits))
                return Plan(rows, [Split(rows, sides) for sides in splits], None)
            holdout = planning.holdout_of(rows, splits[0], groups).hindered_by(planning.UNDER_CV)
        if self.refit:
            holdout = holdout.hindered_by(planning.AFTER_REFIT)
        holdout = planning.inspected(estimator, holdout)
        return Plan(rows, [holdout.split], holdout)

    def _check_several_splits(self, n_splits: int) -> None:
        if not self.refit:
            raise ValueError(f"cv has {n_splits} splits and so no one model: set refit=True.")
        if self.inner_cv is not None:
            raise ValueError("inner_cv needs one holdout, but cv has several splits.")
