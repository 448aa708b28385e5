"""How the size of the holdout changes the selected model's error, measured on your data."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import is_classifier
from sklearn.metrics import mean_squared_error, zero_one_loss

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._typing import Column, Estimator, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.failures import Failures
from skcv_theory._utils.parallel import repeat_seeded
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.splitting import holdout_split

_CHANCE_TO_DROP_THE_BEST = 0.05


@dataclass(frozen=True, eq=False)
class GammaCurve(Stored):
    """Estimates of the selected model's error for each gamma.

    Attributes
    ----------
    gammas : ndarray
        The fractions held out.
    errors : ndarray of shape (n_gammas, n_splits)
        The error on each outer test set. All gammas share the splits.
    metric : str
        "error rate" for a classifier, "mean squared error" for a regressor.
    """

    gammas: Floats
    errors: Floats
    metric: str

    @property
    def mean_error(self) -> Floats:
        """The mean over the splits."""
        return self.errors.mean(axis=1)

    @property
    def standard_error(self) -> Floats:
        """The noise in `mean_error` that more splits of these rows would remove."""
        return self.errors.std(axis=1, ddof=1) / np.sqrt(self.errors.shape[1])

    @property
    def best_gamma(self) -> float:
        """The gamma with the lowest mean error, which may be luck: see `plausible_gammas`."""
        return float(self.gammas[self.mean_error.argmin()])

    @property
    def plausible_gammas(self) -> Floats:
        """The gammas that no other beats by more than the noise of the splits, in rising order.

        Each pair is compared split by split, by a one-sided t test. A gamma's tests share 5%, so
        about 19 times in 20 these hold the gamma that more splits of these rows would find best.
        """
        n_gammas, n_splits = self.errors.shape
        excess = self.errors[:, None] - self.errors[None]
        noise = excess.std(axis=2, ddof=1) / np.sqrt(n_splits)
        critical = stats.t.isf(_CHANCE_TO_DROP_THE_BEST / max(n_gammas - 1, 1), n_splits - 1)
        is_beaten = (excess.mean(axis=2) > critical * noise).any(axis=1)
        return np.unique(self.gammas[~is_beaten])

    def __str__(self) -> str:
        columns = self.gammas, self.mean_error, self.standard_error
        lines = [
            f"gamma={gamma:g}: estimated {self.metric} {mean:.4g} ± {error:.2g}"
            for gamma, mean, error in zip(*columns, strict=True)
        ]
        plausible = [f"{gamma:g}" for gamma in self.plausible_gammas]
        if len(plausible) > 1:
            lines.append(f"These splits cannot tell which is best of gamma={', '.join(plausible)}.")
        elif len(np.unique(self.gammas)) > 1:
            lines.append(f"gamma={plausible[0]} is best by more than the noise of these splits.")
        return "\n".join(lines)


def gamma_curve(
    selector: Estimator,
    X: Table,
    y: Column,
    gammas: Iterable[float | str],
    *,
    n_splits: int = 20,
    test_size: float = 0.25,
    params: dict[str, Any] | None = None,
    groups: Column | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> GammaCurve:
    """Run the whole selection at each gamma, and measure the winner on outer test rows.

    gamma is the fraction of rows that the selector holds out. One that was picked this way
    voids a bound on the same rows.

    Parameters
    ----------
    selector : HoldoutComplexitySelector
        It is cloned. Its `cv` must be None.
    X, y : array-like
        The whole data set. Rows that a random split would leak, such as copies, are refused.
    gammas : list of float or "auto"
        The fractions to hold out. "auto" is listed as the fraction that it came to.
    n_splits : int, default=20
        The number of outer splits.
    test_size : float, default=0.25
        The fraction of rows in each outer test set.
    params : dict, optional
        Keyword arguments for the selector's `fit`. The outer errors are unweighted.
    groups : array-like, optional
        No group is on both sides of any split.
    n_jobs, random_state, verbose
        As in `ExchangeableBound`.

    Returns
    -------
    GammaCurve
        The errors, with the gammas that could be best.
    """
    if "gamma" not in selector.get_params(deep=False) or getattr(selector, "cv", True) is not None:
        raise ValueError("gamma_curve needs a HoldoutComplexitySelector with cv=None.")
    fractions = [
        gamma if gamma == "auto" else check_between("gamma", gamma, 0, 1)
        for gamma in np.array(gammas, dtype=object).ravel()
    ]
    check_count("The number of gammas", len(fractions))
    fit_params = (params or {}) | ({} if groups is None else {"groups": groups})
    rows = Rows.of(selector, X, y, fit_params)
    groups, is_shuffled = fit_params.get("groups"), bool(selector.shuffle)
    case = Case.of(selector, rows.X, rows.y, groups, trains_on_rows=True, is_shuffled=is_shuffled)
    # With `shuffle=False` the outer splits test on the last rows, which respects a time order.
    judge(case).require_estimate(has_blocks=not is_shuffled)
    codes = case.units.groups
    measure = partial(
        _measure, selector, rows, codes, fractions, check_between("test_size", test_size, 0, 1)
    )
    n_splits, rng = check_count("n_splits", n_splits, 2), generator(random_state)
    runs = partial(repeat_seeded, n_jobs=n_jobs, verbose=verbose, raises=True)
    with warnings.catch_warnings():
        # A holdout that is too small picks poor winners, which is what the curve is there to show.
        warnings.filterwarnings("ignore", "The winner ", UserWarning)
        used, errors = np.transpose(list(runs(measure, n_splits, rng, Failures())))
    metric = "error rate" if is_classifier(selector) else "mean squared error"
    return GammaCurve(used[:, 0], errors, metric)


def _measure(
    selector: Estimator,
    rows: Rows,
    groups: Ints | None,
    gammas: list[float | str],
    test_size: float,
    rng: np.random.Generator,
) -> list[tuple[float, float]]:
    """For each gamma, the fraction that was held out and the winner's error."""
    inner, outer = holdout_split(len(rows), test_size, groups, rng if selector.shuffle else None)
    train, test, selector = rows.take(inner), rows.take(outer, inner), seeded(selector, rng)
    loss = zero_one_loss if is_classifier(selector) else mean_squared_error
    winners = (train.fit(selector, gamma=gamma) for gamma in gammas)
    return [(each.gamma_, loss(test.y, each.predict(test.copy_of_X()))) for each in winners]
