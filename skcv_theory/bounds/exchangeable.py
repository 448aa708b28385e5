"""Bounds from exchangeability, as a report and as a scorer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skcv_theory._typing import Column, Estimator, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_option, is_count
from skcv_theory._utils.routing import routing_enabled, weight_key
from skcv_theory._utils.rows import Rows, n_rows_of
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.capacity import model_class_of
from skcv_theory.bounds.deviation_report import DeviationReport
from skcv_theory.bounds.error_bounds import check_classification
from skcv_theory.bounds.row_shapes import shape_of
from skcv_theory.bounds.split_errors import SplitFitter
from skcv_theory.bounds.split_limits import exact_rank, ranked_limits, union_gap, union_limits
from skcv_theory.certificates.wording import model_name
from skcv_theory.theory.model_classes import UncountableError
from skcv_theory.theory.splits import fewest_draws, quantile_rank, vc_deviation_bound
from skcv_theory.theory.tails import as_written

MAX_UNION_SPLITS = 100_000


class ExchangeableBound(Stored, BaseEstimator):
    """Bound the gap between test and training error over the splits of one data set.

    Call `report` for the figures, or pass the object as `scoring`. The bounds speak of splits of
    the given rows, never of new rows.

    Parameters
    ----------
    method : {"resample", "union", "exact"}, default="resample"
        "resample" sorts the results of random splits and takes one near the top, for any
        classifier. "union" shares `delta` among all the patterns of right and wrong rows that the
        model's class allows. "exact" fits every split, up to 200,000.
    delta : float, default=0.05
        The fraction of splits that may exceed the bound.
    test_size : float or int, default=0.5
        The fraction of test rows, rounded up, or their number.
    n_splits : int, default=200
        The number of splits for "resample". "union" draws the fewest that `delta` and
        `confidence` allow, which is 59 by default.
    confidence : float or None, default=0.95
        The probability that the drawn splits give a true bound. With None it is true on average.
    statistic : {"error", "deviation"}, default="error"
        The bound whose negative the scorer returns.
    vc_dimension : int, optional
        The VC dimension of the whole estimator, preprocessing included, if you know it.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result.
    random_state : int, RandomState or None, default=0
        Seeds the splits, and any learner that has no seed.
    verbose : int, default=0
        1 shows a progress bar.
    """

    def __init__(
        self,
        method: str = "resample",
        *,
        delta: float = 0.05,
        test_size: float = 0.5,
        n_splits: int = 200,
        confidence: float | None = 0.95,
        statistic: str = "error",
        vc_dimension: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.delta = delta
        self.test_size = test_size
        self.n_splits = n_splits
        self.confidence = confidence
        self.statistic = statistic
        self.vc_dimension = vc_dimension
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def report(
        self, estimator: Estimator, X: Table, y: Column, sample_weight: Column | None = None
    ) -> DeviationReport:
        """Fit clones of `estimator` on splits of `X, y`, the whole data set, and bound the gap.

        `sample_weight` goes to the fits. The errors are counted without weights.
        """
        check_option("method", self.method, ("resample", "union", "exact"))
        check_option("statistic", self.statistic, ("error", "deviation"))
        delta = check_between("delta", self.delta, 0, 1)
        labels = check_classification(estimator, y)
        rows = Rows.of(estimator, X, y, _weights_for(estimator, sample_weight))
        rng = generator(self.random_state)
        n_train = len(rows) - self._n_test(len(rows))
        estimator = seeded(estimator, rng) if self.method == "exact" else clone(estimator)
        log_count, vc_deviation = self._capacity(estimator, rows, len(np.unique(labels)), n_train)
        fitter = SplitFitter(estimator, rows, labels, n_train, self.n_jobs, self.verbose)

        more: dict[str, Any] = {}
        if self.method == "resample":
            rank = self._rank()
            errors = fitter.random_splits(self.n_splits, rng)
            limits = ranked_limits(errors, rank)
        elif self.method == "union" and log_count is not None:
            errors = fitter.random_splits(self._n_union_splits(), rng)
            limits, more["log_cardinality"] = union_limits(errors, delta, log_count), log_count
        else:
            errors = fitter.every_split()
            limits = ranked_limits(errors, exact_rank(errors.n_splits, delta))
            log_patterns = math.log(errors.n_patterns)
            more["log_cardinality"] = log_patterns
            more["union_deviation"] = union_gap(errors, delta, log_patterns)
            if log_count is not None:
                more["certified_deviation"] = union_gap(errors, delta, log_count)

        return DeviationReport(
            model=model_name(estimator),
            method=self.method,
            train_error=float(errors.train.mean() / errors.n_train),
            test_error=float(errors.test.mean() / errors.n_test),
            n_train=errors.n_train,
            n_test=errors.n_test,
            n_splits=errors.n_splits,
            n_failed=errors.n_failed,
            delta=delta,
            vc_deviation=None if errors.n_failed else vc_deviation,
            gaps=tuple(errors.gaps.tolist()),
            **limits._asdict(),
            confidence=1.0
            if self.method == "exact"
            else self.confidence and float(self.confidence),
            **more,
        )

    def __call__(
        self, estimator: Estimator, X: Table, y: Column, sample_weight: Column | None = None
    ) -> float:
        """Minus the bound that `statistic` names. The fitted state of `estimator` is not used."""
        if routing_enabled() and not get_routing_for_object(estimator).consumes(
            "fit", ["sample_weight"]
        ):
            sample_weight = None  # they were meant for another scorer
        report = self.report(estimator, X, y, sample_weight)
        return -(report.error_bound if self.statistic == "error" else report.deviation)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for sample weights, so that the clones are fitted as the estimator is."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # Given weights without routing, scikit-learn's searches call this on every scorer in a
        # dict, and crash if it is absent. No public hook replaces it.
        return True

    def _n_test(self, n_rows: int) -> int:
        if is_count(self.test_size):
            n_test = int(self.test_size)
        else:
            n_test = math.ceil(
                as_written(check_between("test_size", self.test_size, 0, 1)) * n_rows
            )
        if n_test >= n_rows:
            raise ValueError(
                f"test_size={self.test_size} leaves none of {n_rows} rows to train on."
            )
        return n_test

    def _rank(self) -> int:
        n_splits = check_count("n_splits", self.n_splits)
        rank = quantile_rank(n_splits, delta=self.delta, confidence=self.confidence)
        if rank is None:
            needed = fewest_draws(delta=self.delta, confidence=self.confidence)
            raise ValueError(
                f"delta={self.delta} with confidence={self.confidence} needs n_splits of at least "
                f"{needed}; got {n_splits}."
            )
        return rank

    def _n_union_splits(self) -> int:
        needed = fewest_draws(delta=self.delta, confidence=self.confidence)
        if needed > MAX_UNION_SPLITS:
            raise ValueError(
                f"delta={self.delta} needs {needed:,} splits, and the limit is "
                f"{MAX_UNION_SPLITS:,}. training_bound takes any delta, from one fit."
            )
        return needed

    def _capacity(
        self, estimator: Estimator, rows: Rows, n_classes: int, n_train: int
    ) -> tuple[float | None, float | None]:
        """The certified log count and the classical figure, each None where it does not apply."""
        log_count = vc_deviation = None
        # Only "union" rests on the count. The other methods show it for comparison.
        with suppress(*([] if self.method == "union" else [UncountableError])):
            model_class = model_class_of(estimator, self.vc_dimension)
            shape = shape_of(rows.X, n_classes)
            log_count = model_class.log_growth(shape)
            if n_classes <= 2 and len(rows) == 2 * n_train > 2:
                dimension = model_class.vc_dimension(
                    shape.n_features, shape.worst_column().has_missing
                )
                if dimension is not None:
                    log_delta = math.log(self.delta)
                    vc_deviation = vc_deviation_bound(
                        len(rows), n_train, dimension, log_delta=log_delta
                    )
        return log_count, vc_deviation


def _weights_for(estimator: Estimator, weights: Column | None) -> dict[str, Any]:
    if weights is None:
        return {}
    # Otherwise only the splits that train on such a row would fail, and void the bound.
    check_array(
        weights if np.ndim(weights) else [weights], ensure_2d=False, input_name="sample_weight"
    )
    return {weight_key(estimator): weights}


class WholeSample(BaseCrossValidator):
    """A splitter with one split, which has all rows on both sides.

    It hands `ExchangeableBound` the whole data set in a search. Any other scorer would see the
    training rows.
    """

    def split(self, X: Table, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the indices of all rows, twice."""
        yield np.arange(n_rows_of(X)), np.arange(n_rows_of(X))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return 1."""
        return 1
