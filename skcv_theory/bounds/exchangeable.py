"""Bounds over the splits of one data set, as a report and as a scorer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.gate import judge
from skcv_theory._typing import Column, Estimator, Floats, Ints, Seed, Table
from skcv_theory._utils.checks import check_between, check_count, check_flag, check_option
from skcv_theory._utils.columns import as_column
from skcv_theory._utils.pipelines import card_label, routing_enabled, weight_key
from skcv_theory._utils.rows import Rows, n_rows_of
from skcv_theory._utils.seeds import generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.capacity import model_class_of, shape_of
from skcv_theory.bounds.deviation_report import METHODS, DeviationReport
from skcv_theory.bounds.split_fits import SplitFitter, SplitResults, SplitScorer
from skcv_theory.bounds.split_limits import exact_rank, ranked_limits, union_gap, union_limits
from skcv_theory.bounds.splitting import Splitting
from skcv_theory.certificates.predictions import why_task_unknown
from skcv_theory.certificates.wording import model_name
from skcv_theory.theory.model_classes import UncountableError
from skcv_theory.theory.splits import fewest_draws, quantile_rank, vc_deviation_bound

MAX_UNION_SPLITS = 100_000


class ExchangeableBound(Stored, BaseEstimator):
    """How much a score depends on the split. As a scorer, it needs `cv=WholeSample()`.

    Under an ordinary `cv` it would ignore the fitted model and refit inside each test fold, so this
    package's searches refuse that. For a guarantee on new rows, use a search's `holdout=` instead:
    these bounds speak of splits of the given rows, never of new rows.

    It fits an estimator on many splits, and bounds the test value of a metric and the gap between
    its test and training values. Call `report` for the figures.

    Parameters
    ----------
    method : {"resample", "union", "exact"}, default="resample"
        "resample" sorts the results of random splits and takes one near the worst. "exact" fits
        every split, up to 200,000. "union" shares `delta` among all the patterns of right and wrong
        rows that a classifier's class allows; it is for the error rate over plain splits only.
    delta : float, default=0.05
        The fraction of splits that may fall beyond the bound.
    test_size : float or int, default=0.5
        The fraction of test rows, rounded up, or their number. With groups, it counts groups.
    n_splits : int, default=200
        The number of splits for "resample". "union" draws the fewest that `delta` and
        `confidence` allow, which is 59 by default.
    confidence : float or None, default=0.95
        The probability that the drawn splits give a true bound. With None it is true on average.
    statistic : {"error", "deviation"}, default="error"
        What the scorer returns: the report's `limit`, signed so that greater is better, or minus
        its `deviation`.
    vc_dimension : int, optional
        The VC dimension of the whole estimator, preprocessing included, if you know it.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result.
    random_state : int, RandomState or None, default=0
        Seeds the splits, and any learner that has no seed.
    verbose : int, default=0
        1 shows a progress bar.
    metric : str, metric object or scorer, optional
        One of the metrics that `estimate_interval` takes, capped or not. The default is the error
        rate for a classifier, and the median absolute error for a regressor.
    pos_label : label, optional
        The class that the metric speaks of. The default is a scorecard's own, or else the second.
    stratify : bool, default=False
        Whether each split keeps the classes' proportions. A group goes by its commonest class.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> bound = ExchangeableBound(metric="root_mean_squared_error", test_size=0.25)
    >>> report = bound.report(Ridge(alpha=0.1), *load_diabetes(return_X_y=True))
    >>> round(report.test_value), round(report.limit)
    (55, 60)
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
        metric: Any = None,
        pos_label: Any = None,
        stratify: bool = False,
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
        self.metric = metric
        self.pos_label = pos_label
        self.stratify = stratify

    def report(
        self,
        estimator: Estimator,
        X: Table,
        y: Column,
        sample_weight: Column | None = None,
        *,
        groups: Column | None = None,
    ) -> DeviationReport:
        """Fit clones of an estimator on splits of the rows, and bound the results.

        Parameters
        ----------
        estimator : classifier or regressor
            It is cloned, and need not be fitted.
        X, y : array-like
            The whole data set. Rows that a random split would leak, such as copies, are refused.
        sample_weight : array-like, optional
            Weights for the fits. The metric is unweighted.
        groups : array-like, optional
            The rows of one group stay on one side of each split. Groups that are all distinct
            declare that the rows are independent.

        Returns
        -------
        DeviationReport
            The bounds, with the value on each split.
        """
        check_option("method", self.method, METHODS)
        check_option("statistic", self.statistic, ("error", "deviation"))
        delta, rng = check_between("delta", self.delta, 0, 1), generator(self.random_state)
        fitter = self._fitter(estimator, X, y, sample_weight, groups, rng)
        scorer, splitting = fitter.scorer, fitter.splitting
        is_plain = scorer.counts_errors and not self.stratify and splitting.groups is None
        if self.method == "union" and not is_plain:
            raise ValueError(
                "method='union' is for the error rate over plain splits. For another metric, "
                "stratify=True or groups, use method='resample'."
            )
        log_count, vc_deviation = self._capacity(fitter) if is_plain else (None, None)

        counted: dict[str, Any] = {}
        if self.method == "resample":
            rank = self._rank()
            results = fitter.random_splits(self.n_splits, rng)
            limits = ranked_limits(results, scorer, rank)
        elif self.method == "union" and log_count is not None:
            results = fitter.random_splits(self._n_union_splits(), rng)
            limits, counted = (
                union_limits(results, delta, log_count),
                {"log_cardinality": log_count},
            )
        else:
            results = fitter.every_split()
            limits = ranked_limits(results, scorer, exact_rank(results.n_splits, delta))
            counted = _union_figures(results, delta, log_count) if is_plain else {}

        train_value, test_value = _mean(results.train), _mean(results.test)
        if scorer.counts_errors:
            counted.update(error_bound=limits.limit, train_error=train_value, test_error=test_value)
        confidence = self.confidence and float(self.confidence)
        return DeviationReport(
            model=model_name(fitter.estimator),
            method=self.method,
            metric=scorer.name,
            quantity=scorer.quantity,
            greater_is_better=scorer.greater_is_better,
            train_value=train_value,
            test_value=test_value,
            n_train=results.n_train,
            n_test=results.n_test,
            units="rows" if splitting.groups is None else "groups",
            stratified=bool(self.stratify),
            n_splits=results.n_splits,
            n_failed=results.n_failed,
            n_undefined=int(np.isnan(results.train + results.test).sum()),
            delta=delta,
            confidence=1.0 if self.method == "exact" else confidence,
            vc_deviation=None if results.n_failed else vc_deviation,
            gaps=tuple(results.gaps.tolist()),
            test_values=tuple(results.test_values.tolist()),
            **limits._asdict(),
            **counted,
        )

    def __call__(
        self,
        estimator: Estimator,
        X: Table,
        y: Column,
        sample_weight: Column | None = None,
        *,
        groups: Column | None = None,
    ) -> float:
        """Score an estimator by its report. Its fitted state is not used.

        Parameters
        ----------
        estimator, X, y, sample_weight, groups
            As in `report`. A search hands over `groups` only if metadata routing is on.

        Returns
        -------
        float
            The bound that `statistic` names, signed so that greater is better.
        """
        if routing_enabled() and not _asks_for(estimator, "sample_weight"):
            sample_weight = None  # they were meant for another scorer
        report = self.report(estimator, X, y, sample_weight, groups=groups)
        if self.statistic == "deviation":
            return -report.deviation
        return report.limit if report.greater_is_better else -report.limit

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for weights, so that the clones are fitted as the estimator is, and for groups.

        Returns
        -------
        MetadataRequest
            The scorer's requests.
        """
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_weight", "groups"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # Given weights without routing, scikit-learn's searches call this on every scorer in a
        # dict, and crash if it is absent. No public hook replaces it.
        return True

    def _fitter(
        self,
        estimator: Estimator,
        X: Table,
        y: Column,
        weights: Column | None,
        groups: Column | None,
        rng: np.random.Generator,
    ) -> SplitFitter:
        if reason := why_task_unknown(estimator):
            raise ValueError(reason)
        has_classes = is_classifier(estimator)
        rows = Rows.of(estimator, X, y, _fit_params(estimator, weights, groups))
        pos_label = card_label(estimator) if self.pos_label is None else self.pos_label
        scorer = SplitScorer.of(self.metric, pos_label, as_column(rows.y, "y"), has_classes)
        if check_flag("stratify", self.stratify) and not (
            has_classes and scorer.targets.y.ndim == 1
        ):
            raise ValueError("stratify=True needs a classifier, with one label a row.")
        case = Case.of(estimator, rows.X, rows.y, groups, trains_on_rows=True, is_shuffled=True)
        judge(case).require_certificate()
        strata = scorer.targets.codes if self.stratify else None
        splitting = Splitting.of(len(rows), self.test_size, strata, case.units.groups)
        estimator = seeded(estimator, rng) if self.method == "exact" else clone(estimator)
        return SplitFitter(estimator, rows, splitting, scorer, self.n_jobs, self.verbose)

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

    def _capacity(self, fitter: SplitFitter) -> tuple[float | None, float | None]:
        """The certified log count and the classical figure, each None where it does not apply."""
        log_count = vc_deviation = None
        n, n_train = len(fitter.rows), fitter.splitting.n_train
        # Only "union" rests on the count. The other methods show it for comparison.
        with suppress(*([] if self.method == "union" else [UncountableError])):
            model_class = model_class_of(fitter.estimator, self.vc_dimension)
            shape = shape_of(fitter.rows.X, fitter.scorer.targets.n_classes)
            log_count = model_class.log_growth(shape)
            if shape.n_classes == 2 and n == 2 * n_train > 2:
                has_missing = shape.worst_column().has_missing
                dimension = model_class.vc_dimension(shape.n_features, has_missing)
                if dimension is not None:
                    log_delta = math.log(self.delta)
                    vc_deviation = vc_deviation_bound(n, n_train, dimension, log_delta=log_delta)
        return log_count, vc_deviation


def _fit_params(
    estimator: Estimator, weights: Column | None, groups: Column | None
) -> dict[str, Any]:
    params = {}
    if groups is not None and routing_enabled() and _asks_for(estimator, "groups"):
        params["groups"] = groups
    if weights is not None:
        # Otherwise only the splits that train on such a row would fail, and void the bound.
        check_array(np.atleast_1d(weights), ensure_2d=False, input_name="sample_weight")
        params[weight_key(estimator)] = weights
    return params


def _asks_for(estimator: Estimator, name: str) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", [name]))


def _union_figures(results: SplitResults, delta: float, log_count: float | None) -> dict[str, Any]:
    """The union bound over the error patterns that occur, and over those of the model's class."""
    log_patterns = math.log(results.n_patterns)
    return {
        "log_cardinality": log_patterns,
        "union_deviation": union_gap(results, delta, log_patterns),
        "certified_deviation": None if log_count is None else union_gap(results, delta, log_count),
    }


def _mean(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan


class WholeSample(BaseCrossValidator):
    """A splitter with one split, which has all rows on both sides.

    It hands `ExchangeableBound` the whole data set in a search. Any other scorer would see the
    training rows.
    """

    _has_independent_rows = True

    def split(self, X: Table, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Give the one split.

        Parameters
        ----------
        X : array-like
            The rows.
        y : ignored
        groups : array-like, optional
            Refused, because a splitter cannot hand them on to the scorer. With metadata routing
            on, a search gives them to the scorer itself.

        Yields
        ------
        train, test : ndarray
            The indices of all rows, twice.
        """
        if groups is not None:
            raise ValueError(
                "groups reach ExchangeableBound in a search only with metadata routing. Call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        yield np.arange(n_rows_of(X)), np.arange(n_rows_of(X))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X, y, groups : ignored
        """
        return 1
