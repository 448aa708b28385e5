"""The drop-ins for `GridSearchCV` and `RandomizedSearchCV`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)

from skcv_theory._typing import Estimator, Seed
from skcv_theory._utils.checks import check_count
from skcv_theory.model_selection._space.candidates import Settings
from skcv_theory.model_selection.cross_validation import CrossValidatedSearch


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
        The share of the rows (or groups) to set aside first. The search and the refit never see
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
        After each fifth of the splits, go on with only the third of the fits that leads. A
        candidate that was dropped has a NaN mean, and ranks last.
    patience : int, optional
        Stop a booster on each split once its score there has not improved for this many rounds.
        Every round up to the largest that was given is then a candidate. A round that a split did
        not reach takes that split's last score, and one that no split reached is not listed.
    max_time : float, optional
        Seconds, after which no new fit starts. One candidate is always completed, and the refit is
        extra. Candidates that were not reached are marked like those that lost a race.
    memory : str, path or joblib.Memory, optional
        A folder that keeps finished scores, so that a search that was killed, or whose grid has
        grown, fits only what is missing. An unseeded search keeps its seed there too.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, like its other attributes. The time of a shared fit is divided among
        its candidates. Under `race` or `max_time` it also has `n_splits_scored`.
    n_fits_ : int
        How often the last step was fitted in this run, the refit included.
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
