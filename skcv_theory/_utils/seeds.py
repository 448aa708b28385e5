"""Seeds for whatever the user left unseeded, so that fits repeat."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from skcv_theory._typing import Estimator

SEED_LIMIT = 2**31 - 1


def generator(random_state: Any) -> np.random.Generator:
    """A fast generator for a `random_state` with scikit-learn's meaning."""
    if random_state is None:
        return np.random.default_rng(np.random.randint(SEED_LIMIT))
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(SEED_LIMIT))
    return np.random.default_rng(random_state)


def seeded(estimator: Estimator, rng: np.random.Generator, has_classes: bool = False) -> Estimator:
    """A clone in which each `random_state=None`, a splitter's too, is one integer.

    `has_classes` says that it is a part of a classifier.
    """
    params, seeds = estimator.get_params(), {}
    for name, value in params.items():
        own_name = name.rpartition("__")[2]
        prefix = name.removesuffix(own_name)
        # Where `shuffle` is that of `cv`, scikit-learn rejects a seed without it.
        rejects_seed = f"{prefix}cv" in params and params.get(f"{prefix}shuffle") is False
        if own_name == "random_state" and value is None and not rejects_seed:
            seeds[name] = _draw(rng)
    for name, value in params.items():
        owner, _, own_name = name.rpartition("__")
        if _is_unseeded_splitter(value):
            seeds[name] = _seeded_splitter(value, rng)
        elif own_name == "cv" and _shuffles_unseeded(params.get(owner, estimator)):
            # From scikit-learn 1.9, a TargetEncoder takes a seed only through its splitter.
            target_type = params.get(owner, estimator).target_type
            stratifies = target_type != "continuous"
            if target_type == "auto":
                stratifies = has_classes or is_classifier(estimator)
            kind = StratifiedKFold if stratifies else KFold
            seeds[name] = kind(value, shuffle=True, random_state=_draw(rng))
    return clone(estimator).set_params(**seeds)


def seeded_value(value: Any, rng: np.random.Generator, has_classes: bool = False) -> Any:
    """A candidate's value for a parameter, seeded if it is an estimator or a splitter."""
    if _is_unseeded_splitter(value):
        return _seeded_splitter(value, rng)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return seeded(value, rng, has_classes)
    if type(value) in (list, tuple):  # such as a Pipeline's steps
        return type(value)(seeded_value(entry, rng, has_classes) for entry in value)
    return value


def _shuffles_unseeded(estimator: Estimator) -> bool:
    return (
        isinstance(estimator, TargetEncoder)
        and isinstance(estimator.cv, Integral)
        and getattr(estimator, "random_state", "deprecated") == "deprecated"
        and getattr(estimator, "shuffle", True) is not False
    )


def _is_unseeded_splitter(value: Any) -> bool:
    return (
        hasattr(value, "get_n_splits")
        and getattr(value, "random_state", 0) is None
        and getattr(value, "shuffle", True)
    )


def _seeded_splitter(splitter: Any, rng: np.random.Generator) -> Any:
    splitter = copy(splitter)
    splitter.random_state = _draw(rng)
    return splitter


def _draw(rng: np.random.Generator) -> int:
    return int(rng.integers(SEED_LIMIT))
