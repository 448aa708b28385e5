"""An estimate of what more rows would buy.

The test error a + b n**-alpha and the training error a - c n**-beta are fitted together. A few
noisy points leave many curves plausible, and the single best one swings wildly beyond the data. So
every curve on a grid of (a, exponent) is weighted by how well it fits.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._typing import Array, Column, Estimator, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import repeat_seeded
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_bounds import check_classification

_FEWEST_ROWS = 50
_N_SIZES = 8
_TEST_EXPONENTS = np.linspace(0.1, 1.0, 31)
# Exponents near 0 let a learner that memorises keep its training error far below the asymptote.
_TRAIN_EXPONENTS = np.linspace(0.0, 1.2, 31)
_N_ASYMPTOTES = 200
_BAND_IN_DEVIATIONS = 1.645


@dataclass(frozen=True, eq=False)
class LearningCurvePrediction(Stored):
    """Estimates, never bounds, of the mean error rates at each of `train_sizes`.

    Attributes
    ----------
    train_sizes, train_error, test_error : ndarray
        The sizes asked for, and the estimates there.
    test_error_low, test_error_high : ndarray
        A band that aims to hold the test error 9 times in 10.
    asymptote : float
        The error that both curves approach.
    measured_sizes, measured_train_error, measured_test_error : ndarray
        The means that the curves were fitted to.
    """

    train_sizes: Ints
    train_error: Floats
    test_error: Floats
    test_error_low: Floats
    test_error_high: Floats
    asymptote: float
    measured_sizes: Ints
    measured_train_error: Floats
    measured_test_error: Floats

    def __str__(self) -> str:
        columns = self.train_sizes, self.test_error, self.test_error_low, self.test_error_high
        return "\n".join(
            f"{size:,} rows: estimated test error {error:.1%} ({low:.1%} to {high:.1%})."
            for size, error, low, high in zip(*columns, strict=True)
        )


def predict_learning_curve(
    estimator: Estimator,
    X: Table,
    y: Column,
    train_sizes: ArrayLike,
    *,
    n_splits: int = 30,
    groups: Column | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> LearningCurvePrediction:
    """Estimate a classifier's training and test error at any size, above `len(X)` too.

    Both errors are measured on subsets, and fitted by two power laws with one asymptote.

    Parameters
    ----------
    estimator : classifier or Pipeline
        It is cloned.
    X, y : array-like
        At least 50 rows. Rows that a random split would leak, such as copies, are refused.
    train_sizes : array-like of int
        The numbers of training rows to predict for.
    n_splits : int, default=30
        The number of fits at each of the eight measured sizes.
    groups : array-like, optional
        No model is tested on a group that it was trained on. There must be at least 50.
    n_jobs, random_state, verbose
        As in `ExchangeableBound`.

    Returns
    -------
    LearningCurvePrediction
        The estimates, with a band for the test error.
    """
    wanted = np.atleast_1d(train_sizes)
    if wanted.dtype.kind not in "iuf" or wanted.ndim > 1 or not wanted.size:
        raise ValueError(f"train_sizes must be a list of numbers of rows; got {train_sizes!r}.")
    if not (np.isfinite(wanted) & (wanted >= 1) & (wanted == wanted.round())).all():
        raise ValueError(f"train_sizes must be whole numbers of rows; got {train_sizes!r}.")
    labels, rows = check_classification(estimator, y), Rows.of(estimator, X, y)
    n_rows = check_count("The number of rows", len(rows), _FEWEST_ROWS)
    case = Case.of(estimator, rows.X, labels, groups, trains_on_rows=True, is_shuffled=True)
    judge(case).require_estimate()
    codes = case.units.groups
    units = np.arange(n_rows) if codes is None else codes
    n_units = check_count("The number of groups", units.max() + 1, _FEWEST_ROWS)
    sizes = np.geomspace(max(n_rows / 8, 15), 0.85 * n_rows, _N_SIZES).round().astype(np.int64)

    n_splits, rng = check_count("n_splits", n_splits, 2), generator(random_state)
    measure, failures = partial(_measure, estimator, rows, labels, units, sizes), Failures()
    errors = np.array(
        list(repeat_seeded(measure, n_splits, rng, failures, n_jobs=n_jobs, verbose=verbose))
    )
    if len(errors) < 2:  # one split has no spread to build a band from
        failures.raise_first()
    failures.report(n_splits, "their splits are left out")

    curves = extrapolate(sizes, errors[:, 0], errors[:, 1], wanted, n_units)
    return LearningCurvePrediction(wanted.astype(np.int64), *curves, sizes, *errors.mean(axis=0))


def _measure(
    estimator: Estimator,
    rows: Rows,
    labels: Array,
    units: Ints,
    sizes: Ints,
    rng: np.random.Generator,
) -> Floats:
    """The training and the test error at each size, on nested subsets in one random order.

    Rows come group by group. The rest of the last group that trains is left out of the test.
    """
    places = np.argsort(rng.permutation(units.max() + 1))[units]
    order, errors = np.argsort(places, kind="stable"), []
    for size in sizes:
        train, is_tested = order[:size], places > places[order[size - 1]]
        if not is_tested.any():
            raise ValueError("One group holds so many of the rows that none are left for testing.")
        model = rows.take(train).fit(seeded(estimator, rng))
        wrong = np.ravel(model.predict(rows.inputs_for(train))) != labels
        errors.append([wrong[train].mean(), wrong[is_tested].mean()])
    return np.transpose(errors)


class Curves(NamedTuple):
    train_error: Floats
    test_error: Floats
    low: Floats
    high: Floats
    asymptote: float


def extrapolate(sizes: Array, train: Floats, test: Floats, wanted: Array, n_rows: int) -> Curves:
    """Predict at `wanted` from errors measured on `n_rows` rows, one row of errors a split."""
    sizes, wanted = sizes / sizes[-1], wanted / sizes[-1]
    ceiling = max(test.mean(axis=0)[-3:].max(), train.mean(axis=0).max())
    asymptotes = np.linspace(0, ceiling, _N_ASYMPTOTES)[:, None, None]
    test_misfit, test_curves = _fit(asymptotes, 1, _TEST_EXPONENTS, sizes, test, wanted, n_rows)
    train_misfit, train_curves = _fit(
        asymptotes, -1, _TRAIN_EXPONENTS, sizes, train, wanted, n_rows
    )

    misfit = test_misfit[:, :, None] + train_misfit[:, None, :]
    # Where even the best curve misses by more than the noise, the noise was underrated.
    weights = softmax(-misfit / (2 * max(misfit.min() / (2 * len(sizes) - 5), 1)))
    test_error = np.tensordot(weights.sum(axis=2), test_curves)
    curve_variance = np.tensordot(weights.sum(axis=2), (test_curves - test_error) ** 2)
    # All splits share these rows, so the luck of the sample never averages out among them.
    seen = np.maximum(test_error, test.mean(axis=0)[-1])
    margin = _BAND_IN_DEVIATIONS * np.sqrt(curve_variance + _sampling_variance(seen, n_rows))
    return Curves(
        np.tensordot(weights.sum(axis=1), train_curves),
        test_error,
        np.clip(test_error - margin, 0, 1),
        np.clip(test_error + margin, 0, 1),
        float(weights.sum(axis=(1, 2)) @ asymptotes.ravel()),
    )


def _fit(
    asymptotes: Floats,
    side: int,
    exponents: Floats,
    sizes: Floats,
    errors: Floats,
    wanted: Floats,
    n_rows: int,
) -> tuple[Floats, Floats]:
    """For each asymptote and exponent, the best curve's misfit and its values at `wanted`."""
    means = errors.mean(axis=0)
    variances = errors.var(axis=0, ddof=1) / len(errors) + _sampling_variance(means, n_rows) / 16
    shapes, distances = sizes ** -exponents[:, None], side * (means - asymptotes)
    scales = (shapes * distances / variances).sum(-1) / (shapes**2 / variances).sum(-1)
    # Test error never rises with n, but the training error of neighbours can fall.
    scales = (np.maximum(scales, 0) if side > 0 else scales)[:, :, None]
    misfit = ((scales * shapes - distances) ** 2 / variances).sum(-1)
    return misfit, np.clip(asymptotes + side * scales * wanted ** -exponents[:, None], 0, 1)


def _sampling_variance(error: Floats, n_rows: int) -> Floats:
    return (error * (1 - error) + 1 / n_rows) / n_rows
