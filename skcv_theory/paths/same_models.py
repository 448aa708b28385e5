"""Settings that a learner ignores, or that are another spelling of the same model.

Candidates that are the same model need one fit between them. No rule may change an invalid value,
since that has to fail as it would alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, LinearSVC

from skcv_theory._typing import Estimator
from skcv_theory.paths.boosters.lightgbm import LightGBMPath
from skcv_theory.paths.families.forest_threads import FORESTS
from skcv_theory.paths.families.svm import is_coef0, is_degree, is_gamma
from skcv_theory.paths.families.trees import TREES
from skcv_theory.paths.family import Settings, setting
from skcv_theory.paths.values import is_fraction, is_one_of, is_penalty, is_positive, is_size

Rewrite: TypeAlias = Callable[[Estimator, Settings], Settings]
_LOG_MOST_LEAVES = 17  # LightGBM refuses more


def canonical(estimator: Estimator, settings: Settings) -> Settings:
    """`settings` with equal values for candidates that are the same model."""
    for rewrite in _rewrites_of(type(estimator)):  # type: ignore[arg-type]
        settings = rewrite(estimator, settings)
    return settings


@dataclass(frozen=True)
class _Same:
    """While the setting `when` is `among` some values, `param` may as well be `stand_in`."""

    param: str
    stand_in: Any
    applies_to: Callable[[Any], bool]  # a value of `param`
    when: str
    among: tuple[str | bool | None, ...]

    def __call__(self, estimator: Estimator, settings: Settings) -> Settings:
        if self.param not in settings or not self.applies_to(settings[self.param]):
            return settings
        if is_one_of(setting(estimator, settings, self.when), *self.among):
            return settings | {self.param: self.stand_in}
        return settings


@lru_cache(maxsize=256)
def _rewrites_of(kind: type) -> list[Rewrite]:
    """The rules of exactly this type. A subclass may use any setting."""
    table: dict[tuple[type, ...], list[Rewrite]] = {
        FORESTS: [_Same("class_weight", "balanced", _is_by_subsample, "bootstrap", (False,))],
        TREES + FORESTS: [_criterion, _split_size],
        (GradientBoostingClassifier, GradientBoostingRegressor): [_split_size],
        LightGBMPath.kinds(): [_lightgbm_subsample, _lightgbm_leaves],
        (KNeighborsClassifier, KNeighborsRegressor): [
            _Same("leaf_size", 30, is_size, "algorithm", ("brute",)),
            _distance,
        ],
        (SVC, SVR): [
            _Same("gamma", "scale", is_gamma, "kernel", ("linear", "precomputed")),
            _Same("coef0", 0.0, is_coef0, "kernel", ("linear", "rbf", "precomputed")),
            _Same("degree", 3, is_degree, "kernel", ("linear", "rbf", "sigmoid", "precomputed")),
        ],
        (LogisticRegression, LinearSVC): [
            _Same("C", 1.0, is_positive, "penalty", (None,)),
            _Same("l1_ratio", 0.0, _is_ratio, "penalty", ("l2", None)),
            _Same("l1_ratio", 1.0, _is_ratio, "penalty", ("l1",)),
        ],
        (SGDClassifier, SGDRegressor): [
            _Same("l1_ratio", 0.15, _is_ratio, "penalty", ("l1", "l2", None)),
            _Same("eta0", 0.01, is_positive, "learning_rate", ("optimal",)),
            _Same("power_t", 0.5, is_penalty, "learning_rate", ("optimal", "constant", "adaptive")),
            _Same("epsilon", 0.1, is_penalty, "loss", ("squared_error", "hinge", "log_loss")),
        ],
        (MLPClassifier, MLPRegressor): [
            _Same("learning_rate", "constant", _is_schedule, "solver", ("adam", "lbfgs")),
            _Same("momentum", 0.9, _is_ratio, "solver", ("adam", "lbfgs")),
            _Same("learning_rate_init", 0.001, is_positive, "solver", ("lbfgs",)),
        ],
    }
    return [rewrite for kinds, rewrites in table.items() if kind in kinds for rewrite in rewrites]


def _criterion(tree: Estimator, settings: Settings) -> Settings:
    if is_one_of(settings.get("criterion"), "log_loss") and is_classifier(tree):
        return settings | {"criterion": "entropy"}
    return settings


def _split_size(tree: Estimator, settings: Settings) -> Settings:
    """A node with too few rows for two leaves is never split."""
    split: Any = settings.get("min_samples_split")
    leaf = setting(tree, settings, "min_samples_leaf")
    if is_size(split, 2) and is_size(leaf) and split <= 2 * int(leaf):
        return settings | {"min_samples_split": 2}
    return settings


def _lightgbm_subsample(booster: Estimator, settings: Settings) -> Settings:
    """`subsample` does nothing without a frequency."""
    value_of = partial(setting, booster, settings)
    has_no_frequency = value_of("subsample_freq") == 0 and value_of("bagging_freq") in (0, "absent")
    if has_no_frequency and is_fraction(settings.get("subsample")):
        return settings | {"subsample": 1.0}
    return settings


def _lightgbm_leaves(booster: Estimator, settings: Settings) -> Settings:
    """A depth limits the leaves."""
    depth, leaves = setting(booster, settings, "max_depth"), settings.get("num_leaves", 0)
    if is_size(depth) and is_size(leaves) and depth < np.log2(leaves) <= _LOG_MOST_LEAVES:
        return settings | {"num_leaves": 2 ** int(depth)}
    return settings


def _distance(neighbors: Estimator, settings: Settings) -> Settings:
    """Minkowski's distance has other names at p=1 and p=2, and those ignore `p`."""
    value_of = partial(setting, neighbors, settings)
    metric, p = value_of("metric"), value_of("p")
    if value_of("metric_params") is not None or not (is_positive(p) and p >= 1):
        return settings
    if "metric" in settings and is_one_of(metric, "minkowski"):
        metric = {1: "manhattan", 2: "euclidean"}.get(p, metric)
        settings = settings | {"metric": metric}
    if "p" in settings and is_one_of(metric, "manhattan", "euclidean", "chebyshev", "cosine"):
        settings = settings | {"p": 2}
    return settings


def _is_ratio(value: Any) -> bool:
    return is_penalty(value) and value <= 1


def _is_schedule(value: Any) -> bool:
    return is_one_of(value, "constant", "invscaling", "adaptive")


def _is_by_subsample(class_weight: Any) -> bool:
    return is_one_of(class_weight, "balanced_subsample")
