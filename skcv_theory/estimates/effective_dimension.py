"""An estimate of capacity from random labels (Vapnik, Levin and LeCun, 1994)."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcv_theory._typing import Estimator, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import repeat_seeded
from skcv_theory._utils.rows import Rows, copy_of, n_rows_of
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_bounds import check_classification

_SMALLEST_HALF = 3
_LAST_DEVIATION = 0.25  # reached at about 20 times the dimension, and more rows add little
_SATURATED = 0.95
_KAPPA = 0.14928


@dataclass(frozen=True, eq=False)
class EffectiveDimension(Stored):
    """An estimate, never a bound, on the scale of linear classifiers.

    Attributes
    ----------
    dimension : float
        The estimate.
    sizes, deviations : ndarray
        Each n, and the mean of `1 - 2 * training error` on 2n randomly labelled rows.
    saturated : bool
        Whether the learner memorised even the most rows, so that the dimension may be far higher.
    """

    dimension: float
    sizes: Ints
    deviations: Floats
    saturated: bool

    def __str__(self) -> str:
        if self.saturated:
            return (
                f"The learner fits random labels on all {2 * self.sizes[-1]:,} rows tried, so its "
                f"estimated effective VC dimension is {self.dimension:,.0f} or any amount more."
            )
        return f"The estimated effective VC dimension is {self.dimension:,.1f}."


def effective_vc_dimension(
    estimator: Estimator,
    X: Table,
    *,
    n_repeats: int = 20,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> EffectiveDimension:
    """Estimate a classifier's capacity on these inputs, by how well it fits random labels.

    Parameters
    ----------
    estimator : classifier or Pipeline
        It is cloned.
    X : array-like
        The inputs. The estimate is best with 40 rows or more for each unit of dimension.
    n_repeats : int, default=20
        The number of fits at each size.
    n_jobs, random_state, verbose
        As in `ExchangeableBound`.

    Returns
    -------
    EffectiveDimension
        The estimate, with the measurements behind it.
    """
    n_repeats, rng = check_count("n_repeats", n_repeats), generator(random_state)
    n_rows = check_count("The number of rows", n_rows_of(X), 4 * _SMALLEST_HALF)
    rows = Rows.of(estimator, X, check_classification(estimator, np.zeros(n_rows)))
    n_sizes = 2 + int(2 * np.log2(n_rows / 2 / _SMALLEST_HALF))

    measured: dict[int, float] = {}
    failures, options = Failures(), {"n_jobs": n_jobs, "verbose": verbose}
    for size in np.unique(np.geomspace(_SMALLEST_HALF, n_rows // 2, n_sizes).round().astype(int)):
        fit = partial(_deviation, estimator, rows, size)
        label = f"{2 * size} rows"
        deviations = list(repeat_seeded(fit, n_repeats, rng, failures, label=label, **options))
        if len(deviations) == n_repeats:
            measured[size] = float(np.mean(deviations))
            if measured[size] < _LAST_DEVIATION:
                break
    failures.report(len(failures) + n_repeats * len(measured), "their sizes are left out")

    sizes, means = np.array(list(measured)), np.array(list(measured.values()))
    dimensions = np.geomspace(0.01, 2 * sizes[-1], 4000)
    misfits = ((_expected_deviation(sizes / dimensions[:, None]) - means) ** 2).sum(axis=1)
    dimension = float(dimensions[misfits.argmin()])
    return EffectiveDimension(dimension, sizes, means, bool(means[-1] > _SATURATED))


def _deviation(estimator: Estimator, rows: Rows, size: int, rng: np.random.Generator) -> float:
    X, y = (
        rows.take(rng.choice(len(rows), 2 * size, replace=False)).X,
        rng.integers(2, size=2 * size),
    )
    while y.min() == y.max():  # most learners refuse a single class
        y = rng.integers(2, size=2 * size)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = seeded(estimator, rng).fit(copy_of(X), y)
    return 1 - 2 * float(np.mean(model.predict(X) != y))


def _expected_deviation(tau: Floats) -> Floats:
    """The paper's curve, for `tau` rows in each half to a unit of dimension."""
    clipped = np.maximum(tau, 0.5)
    ratio = (np.log(2 * clipped) + 1) / (clipped - _KAPPA)
    return np.where(tau < 0.5, 1.0, 0.16 * ratio * (1 + np.sqrt(1 + 1.2 / ratio)))
