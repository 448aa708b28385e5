"""An estimate of what more rows would buy."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from skcv_theory._checks import check_count
from skcv_theory._fitting import Rows, generator, report_failures, run_each, seeded
from skcv_theory._typing import Array, Column, Estimator, Floats, Ints, Seed, Table
from skcv_theory.bounds.unseen import check_classification
from skcv_theory.selection.power_laws import extrapolate

_FEWEST_ROWS = 50
_N_SIZES = 8


@dataclass(frozen=True, eq=False)
class LearningCurvePrediction:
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
        At least 50 rows.
    train_sizes : array-like of int
        The numbers of training rows to predict for.
    n_splits : int, default=30
        The number of fits at each of the eight measured sizes.
    n_jobs, random_state, verbose
        As in `ExchangeableBound`.

    Returns
    -------
    LearningCurvePrediction
    """
    wanted = np.atleast_1d(train_sizes)
    if wanted.dtype.kind not in "iuf" or wanted.ndim > 1 or not wanted.size:
        raise ValueError(f"train_sizes must be a list of numbers of rows; got {train_sizes!r}.")
    if not (np.isfinite(wanted) & (wanted >= 1) & (wanted == wanted.round())).all():
        raise ValueError(f"train_sizes must be whole numbers of rows; got {train_sizes!r}.")
    labels, rows = check_classification(estimator, y), Rows.of(estimator, X, y)
    n_rows = check_count("The number of rows", len(rows), _FEWEST_ROWS)
    sizes = np.geomspace(max(n_rows / 8, 15), 0.85 * n_rows, _N_SIZES).round().astype(np.int64)

    seeds = generator(random_state).integers(2**63, size=check_count("n_splits", n_splits, 2))
    measure = partial(_measure, estimator, rows, labels, sizes)
    outcomes = list(
        run_each(measure, seeds, total=n_splits, n_jobs=n_jobs, verbose=verbose, label="Splits")
    )
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    if len(failures) == n_splits - 1:  # one split has no spread to build a band from
        raise failures[0]
    report_failures(failures, n_splits, "their splits are left out")
    errors = np.array([outcome for outcome in outcomes if not isinstance(outcome, Exception)])

    curves = extrapolate(sizes, errors[:, 0], errors[:, 1], wanted, n_rows)
    return LearningCurvePrediction(wanted.astype(np.int64), *curves, sizes, *errors.mean(axis=0))


def _measure(
    estimator: Estimator, rows: Rows, labels: Array, sizes: Ints, seed: int
) -> Floats | Exception:
    """The training and the test error at each size, on nested subsets in one random order."""
    rng = np.random.default_rng(seed)
    order, errors = rng.permutation(len(rows)), []
    try:
        for size in sizes:
            model = rows.take(order[:size]).fit(seeded(estimator, rng))
            wrong = np.ravel(model.predict(rows.inputs_for(order[:size]))) != labels
            errors.append([wrong[order[:size]].mean(), wrong[order[size:]].mean()])
    except Exception as error:
        return error
    return np.transpose(errors)
