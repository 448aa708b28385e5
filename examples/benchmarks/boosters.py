"""Boosters from shared fits, beside one fit, their own early stopping and GridSearchCV."""

import warnings
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.utils import resample
from xgboost import XGBClassifier

from skcv_theory import HoldoutComplexitySelector, PathSearchCV

from common import best_times, data_sets, header, options, real_table, row


def libraries(rounds: int) -> dict[str, BaseEstimator]:
    shared = {"n_estimators": rounds, "random_state": 0}
    quiet = {"verbose": 0, "allow_writing_files": False}
    return {
        "XGBoost": XGBClassifier(n_jobs=1, **shared),
        "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1, **shared),
        "CatBoost": CatBoostClassifier(learning_rate=0.1, thread_count=1, **quiet, **shared),
    }


def holdout_of(selector: HoldoutComplexitySelector, X: Any, y: np.ndarray) -> tuple:
    train, held = selector.train_indices_, selector.holdout_indices_
    return X.take(train, axis=0), y[train], X.take(held, axis=0), y[held]


def fit_and_score(model: BaseEstimator, *data: np.ndarray) -> float:
    return clone(model).fit(*data[:2]).score(*data[2:])


def one_family(X: np.ndarray, y: np.ndarray, rounds: int, repeats: int) -> None:
    boosters = libraries(rounds) | {
        "HistGradientBoosting": ensemble.HistGradientBoostingClassifier(max_iter=rounds),
        "GradientBoosting": ensemble.GradientBoostingClassifier(n_estimators=rounds),
        "AdaBoost": ensemble.AdaBoostClassifier(n_estimators=rounds),
    }
    header(f"every size up to {rounds}", "largest alone, s", "selector, s", "ratio")
    for name, booster in boosters.items():
        selector = HoldoutComplexitySelector(booster, random_state=0).fit(X, y)
        alone = partial(fit_and_score, booster, *holdout_of(selector, X, y))
        theirs, ours = best_times(alone, partial(selector.fit, X, y), repeats=repeats)
        row(name, theirs, ours, ours / theirs)


def own_early_stopping(booster: BaseEstimator, patience: int, *data: np.ndarray) -> float:
    """The holdout's log loss after the library's own early stopping."""
    model, params = clone(booster), {"eval_set": [data[2:]]}
    if isinstance(model, LGBMClassifier):
        params["callbacks"] = [lightgbm.early_stopping(patience, verbose=False)]
    else:
        model.set_params(early_stopping_rounds=patience)
        params["verbose"] = False
    return log_loss(data[3], model.fit(*data[:2], **params).predict_proba(data[2]))


def other_tables() -> dict[str, tuple]:
    X, y = resample(*real_table("diamonds"), replace=False, n_samples=19_000, random_state=0)
    return {
        "19,000 diamonds": (X.select_dtypes("number").to_numpy(), y),
        "loans, with categories": real_table("credit_data"),
    }


def with_categories(booster: BaseEstimator, X: Any) -> tuple[BaseEstimator, Any]:
    """The booster and the table, set up as its library needs for categorical columns."""
    names = tuple(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else ()
    if names and isinstance(booster, XGBClassifier):
        booster.set_params(enable_categorical=True)
    if names and isinstance(booster, CatBoostClassifier):
        booster.set_params(cat_features=names)
        X = X.assign(**{name: X[name].cat.add_categories("none").fillna("none") for name in names})
    return booster, X


def early_stopping(tables: dict[str, tuple], patience: int, cap: int, repeats: int) -> None:
    header(
        *(f"`patience={patience}`, up to {cap:,} rounds", "library"),
        *("own stopping, s", "selector, s", "ratio", "own log loss", "selector's"),
    )
    for name, (table, y) in tables.items():
        boosters = libraries(cap)
        if table.shape[1] < 20:
            # Otherwise a model of under 200 rounds has other defaults than one stopped there.
            fixed = {"leaf_estimation_iterations": 10, "max_ctr_complexity": 4}
            boosters["CatBoost, defaults fixed"] = clone(boosters["CatBoost"]).set_params(**fixed)
        for library, booster in boosters.items():
            booster, X = with_categories(booster, table)
            selector = HoldoutComplexitySelector(
                booster, gamma=0.1, scoring="neg_log_loss", patience=patience, random_state=0
            ).fit(X, y)
            own = partial(own_early_stopping, booster, patience, *holdout_of(selector, X, y))
            theirs, ours = best_times(own, partial(selector.fit, X, y), repeats=repeats)
            losses = f"{own():.4f}", f"{-selector.best_score_:.4f}"
            row(name, library, theirs, ours, ours / theirs, *losses)


def grids(
    X: np.ndarray, y: np.ndarray, depths: list[int], sizes: range, folds: int, repeats: int
) -> None:
    header(
        f"{len(depths)} depths x {len(sizes)} sizes up to {sizes[-1]}",
        *("`GridSearchCV`, s", "`PathSearchCV`, s", "times faster", "largest difference in AUC"),
    )
    for name, booster in libraries(1).items():
        grid = {"max_depth": depths, "n_estimators": sizes}
        theirs, ours = (
            kind(booster, grid, scoring="roc_auc", cv=folds, refit=False)
            for kind in (GridSearchCV, PathSearchCV)
        )
        slow, fast = best_times(partial(theirs.fit, X, y), partial(ours.fit, X, y), repeats=repeats)
        differences = theirs.cv_results_["mean_test_score"] - ours.cv_results_["mean_test_score"]
        row(name, slow, fast, slow / fast, f"{abs(differences).max():.1g}")


def few_large_sizes(n_rows: int, sizes: list[int], repeats: int) -> None:
    """A grid in which nearly every round is paid for, and nearly none is asked for."""
    X, y = make_friedman1(n_rows, n_features=20, random_state=0)
    learners = {
        "AdaBoostRegressor": (ensemble.AdaBoostRegressor(random_state=0), X, y),
        "the same on nullable columns": (
            ensemble.AdaBoostRegressor(random_state=0),
            pd.DataFrame(X).astype("Float64"),
            y,
        ),
        "AdaBoostClassifier": (ensemble.AdaBoostClassifier(random_state=0), X, y > 14),
        "LightGBM": (libraries(1)["LightGBM"].set_params(num_leaves=4), X, y > 14),
    }
    split = ShuffleSplit(1, test_size=0.5, random_state=0)
    header(f"`n_estimators={sizes}`", "`GridSearchCV`, s", "`PathSearchCV`, s", "times faster")
    for name, (learner, *data) in learners.items():
        searches = (
            kind(learner, {"n_estimators": sizes}, cv=split, refit=False)
            for kind in (GridSearchCV, PathSearchCV)
        )
        theirs, ours = best_times(*(partial(s.fit, *data) for s in searches), repeats=repeats)
        row(name, theirs, ours, theirs / ours)


if __name__ == "__main__":
    # LightGBM 4.6 lacks the successor of `eval_set`, and names the columns of an array.
    warnings.filterwarnings("ignore", "The argument 'eval_set'|X does not have valid feature names")
    given = options(__doc__, "family", "patience", "grids", "few")
    name, (X, y) = max(data_sets(given.data).items(), key=lambda item: len(item[1][1]))
    X, y = resample(X, y % 2, replace=False, n_samples=200 if given.quick else None, random_state=0)
    print(f"{name}: {X.shape[0]:,} rows, {X.shape[1]} columns")
    if given.quick:
        one_family(X, y, rounds=3, repeats=1)
        early_stopping({name: (X, y)}, patience=1, cap=4, repeats=1)
        grids(X, y, depths=[2], sizes=range(1, 3), folds=2, repeats=1)
        few_large_sizes(100, sizes=[2, 4], repeats=1)
    else:
        if "family" in given.parts:
            one_family(X, y, rounds=100, repeats=3)
        if "patience" in given.parts:
            early_stopping({name: (X, y)} | other_tables(), patience=20, cap=2000, repeats=3)
        if "grids" in given.parts:
            grids(X, y, depths=[3, 5], sizes=range(10, 201, 10), folds=3, repeats=1)
        if "few" in given.parts:
            few_large_sizes(1000, sizes=[500, 1000], repeats=1)
