"""The two problems of Kearns's paper, whose true errors are known."""

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Array, Estimator, Floats, Ints, Seed
from skcv_theory._utils.checks import check_between, check_count

__all__ = ["intervals_error", "make_intervals", "make_sparse_teacher"]


def make_intervals(
    n_samples: int, n_segments: int, *, noise: float = 0.0, random_state: Seed = None
) -> tuple[Floats, Ints]:
    """Draw one uniform column on [0, 1), labelled 0, 1, 0, ... in segments of equal width.

    Parameters
    ----------
    n_samples, n_segments : int
        The numbers of rows and of segments.
    noise : float, default=0
        The probability that a label is flipped.
    random_state : int, RandomState or None, default=None
        Seeds the rows and the noise.

    Returns
    -------
    X, y : ndarray
        The rows and their labels.
    """
    rng = check_random_state(random_state)
    X = rng.uniform(size=(check_count("n_samples", n_samples), 1))
    return X, _flip(_intervals_target(X[:, 0], n_segments), noise, rng)


def make_sparse_teacher(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    *,
    noise: float = 0.0,
    random_state: Seed = None,
) -> tuple[Floats, Ints]:
    """Draw standard normal columns, labelled 1 where the first `n_nonzero` have a positive sum.

    Parameters
    ----------
    n_samples, n_features, n_nonzero : int
        The numbers of rows, of columns, and of columns that matter.
    noise : float, default=0
        The probability that a label is flipped.
    random_state : int, RandomState or None, default=None
        Seeds the rows and the noise.

    Returns
    -------
    X, y : ndarray
        The rows and their labels.
    """
    shape = check_count("n_samples", n_samples), check_count("n_features", n_features)
    check_count("n_nonzero", n_nonzero, maximum=n_features)
    rng = check_random_state(random_state)
    X = rng.standard_normal(shape)
    return X, _flip(X[:, :n_nonzero].sum(axis=1) > 0, noise, rng)


def intervals_error(classifier: Estimator, n_segments: int) -> float:
    """The exact error of a step function against the noise-free target of `make_intervals`.

    Parameters
    ----------
    classifier : fitted estimator
        An `IntervalClassifier` or a decision tree, or a selector that chose one.
    n_segments : int
        That of the target.

    Returns
    -------
    float
        The proportion of [0, 1) on which the two differ.
    """
    check_is_fitted(classifier)
    model: Estimator = getattr(classifier, "best_estimator_", classifier)
    if hasattr(model, "thresholds_"):
        thresholds = model.thresholds_
    elif hasattr(model, "tree_"):
        thresholds = model.tree_.threshold[model.tree_.children_left >= 0]
    else:
        raise TypeError(
            f"intervals_error needs an IntervalClassifier or a decision tree; got {model!r}."
        )
    target_edges = np.linspace(0, 1, check_count("n_segments", n_segments) + 1)
    edges = np.union1d(target_edges, np.clip(thresholds, 0, 1))
    middles = (edges[:-1] + edges[1:]) / 2
    wrong = model.predict(middles[:, None]) != _intervals_target(middles, n_segments)
    return float(np.diff(edges)[wrong].sum())


def _intervals_target(x: Floats, n_segments: int) -> Ints:
    return (x * check_count("n_segments", n_segments)).astype(np.int64) % 2


def _flip(labels: Array, noise: float, rng: np.random.RandomState) -> Ints:
    flipped = rng.uniform(size=len(labels)) < check_between("noise", noise, 0, 1, closed="[]")
    return (labels ^ flipped).astype(np.int64)
