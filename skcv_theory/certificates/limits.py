"""Which limit serves which metric, for one model or for the difference of two.

AUC and balanced accuracy have no loss for each row. For them, the rows of all classes are dealt
into independent blocks, each of which estimates the metric.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.certificates.sampling import (
    ByClass,
    Grouped,
    Independent,
    as_losses,
    from_loss,
    rate_limit,
)
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.calibration import ObservedToExpected
from skcv_theory.metrics.losses import Accuracy, ErrorRate, LogLoss, RowMean
from skcv_theory.metrics.outcomes import Outcomes
from skcv_theory.metrics.ranking import Auc
from skcv_theory.metrics.rates import Averaged, ClassRate
from skcv_theory.metrics.regression import ErrorQuantile, OfErrors
from skcv_theory.theory._series import cautious, first_true, log_binomial_cdf
from skcv_theory.theory.means import Tally, mean_is_below, quantile_mean_bound, tally

_WITH_LIMITS = (RowMean, ClassRate, Auc, ErrorQuantile, ObservedToExpected)
N_DEALS = 25
_LONGEST_KEPT_ORDER = 500


class Limits(NamedTuple):
    method: str
    at: Callable[[int, float], float]  # of the side (1 above, -1 below) and the log of the level


def why_no_limits(metric: Metric, has_groups: bool) -> str | None:
    """The reason that a metric has no certificate, with the way out, or else None."""
    estimate = "estimate_interval gives an approximate interval"
    if isinstance(metric, OfErrors) and not isinstance(metric, ErrorQuantile):
        return (
            f"No bound exists for {metric.name}: one unseen row could have any error. Put a cap on "
            "the error, with CappedAbsoluteError(cap) or CappedSquaredError(cap) of "
            f"skcv_theory.metrics, or certify ErrorQuantile(q); {estimate}."
        )
    if isinstance(metric, LogLoss):
        return (
            "No bound exists for log_loss: one unseen row could have any loss. Certify "
            f"'brier_score', or put a cap on the loss with metrics.BoundedLoss; {estimate}."
        )
    if isinstance(metric, Auc) and has_groups:
        return f"No bound is known for roc_auc with groups; {estimate}."
    is_averaged = isinstance(metric, Averaged) and metric.average != "weighted"
    if is_averaged or isinstance(metric, _WITH_LIMITS):
        return None
    return (
        f"No useful bound is known for {metric.name}; {estimate}. A mean of row losses with a cap "
        "can be certified as a metrics.BoundedLoss."
    )


def limits_of(metric: Metric, sampling: Independent, models: list[Outcomes]) -> Limits:
    """Limits on the first model's value, less the second's if there are two."""
    if isinstance(metric, RowMean):
        return _of_mean(metric, sampling, models)
    if isinstance(metric, ObservedToExpected):
        return _of_calibration(metric, sampling, models[0])
    if isinstance(metric, Auc):
        return _of_auc(metric, sampling, models)
    if isinstance(metric, Averaged):
        return _of_average(metric, sampling, models)
    if isinstance(metric, ClassRate):
        return _of_rate(metric, sampling, models)
    assert isinstance(metric, ErrorQuantile)
    return _apart([_of_quantile(metric.q, sampling, each.errors) for each in models])


def _of_mean(metric: RowMean, sampling: Independent, models: list[Outcomes]) -> Limits:
    targets = sampling.targets
    values = _difference([metric.of_rows(each).astype(np.float64) for each in models])
    is_by_class, is_rate = isinstance(sampling, ByClass), isinstance(metric, ErrorRate)
    ranges = metric.class_extremes(targets) if is_by_class else np.array([metric.extremes(targets)])
    if len(models) == 2:
        ranges = np.ptp(ranges, axis=1, keepdims=True) * [-1, 1]  # those of a difference
    elif is_rate and isinstance(sampling, ByClass) and sampling.is_observed:
        return Limits("Clopper-Pearson", partial(sampling.rate_as_observed, values))
    elif is_rate and type(sampling) is Independent:
        count = int(np.count_nonzero(values))
        return Limits("Clopper-Pearson", partial(rate_limit, count, len(values)))
    method = _rate_method(sampling) if is_rate and len(models) == 1 else "Gaffke"
    return Limits(method, partial(sampling.mean, values, ranges, None))


def _of_rate(metric: ClassRate, sampling: Independent, models: list[Outcomes]) -> Limits:
    targets, count_ratio = sampling.targets, metric.count_ratio
    code = metric.code(targets)
    if len(models) == 2 and metric.rate in ("recall", "specificity"):
        # The labels alone pick these rates' rows, so both models have the same ones.
        is_positive = np.arange(len(targets.labels)) == code
        among = is_positive if metric.rate == "recall" else ~is_positive
        is_right = [(each.predicted == code) == (targets.codes == code) for each in models]
        values = _difference([each.astype(np.float64) for each in is_right])
        ranges = np.tile([-1.0, 1.0], (len(among), 1))
        return Limits("Gaffke", partial(sampling.mean, values, ranges, among))

    # An F-score may weigh its two kinds of error unequally, and is then no plain rate.
    is_uneven = len(set(count_ratio.bad) - {0}) > 1 and not isinstance(sampling, ByClass)
    method = "Gaffke" if is_uneven else _rate_method(sampling)

    def of_one(outcomes: Outcomes) -> Limits:
        return Limits(method, partial(sampling.rate, count_ratio, outcomes, code))

    return _apart(list(map(of_one, models)))


def _of_average(metric: Averaged, sampling: Independent, models: list[Outcomes]) -> Limits:
    targets = sampling.targets
    n = len(targets.labels)

    def of_one(outcomes: Outcomes) -> Limits:
        def at(side: int, level: float) -> float:
            level -= math.log(n)
            limit_of = partial(sampling.rate, metric.count_ratio, outcomes)
            return sum(limit_of(code, side, level) for code in range(n)) / n

        return Limits(f"{_rate_method(sampling)} for each class", at)

    # The choice goes by the class counts alone, never by which limit comes out tighter.
    may_deal = metric.rate == "recall" and not isinstance(sampling, Grouped)
    if may_deal and blocks_promise_more(targets.counts):
        values = _difference([Accuracy().of_rows(each) for each in models])
        return _of_blocks(_class_mean_blocks(values, targets.codes), 0.5, len(models))
    return _apart(list(map(of_one, models)))


def _of_auc(metric: Auc, sampling: Independent, models: list[Outcomes]) -> Limits:
    scores, are_positive = zip(*map(metric.scored, models), strict=True)
    if isinstance(sampling, ByClass) and len(sampling.proportions) > 2:
        raise ValueError(
            "With class_mix, roc_auc needs two classes; estimate_interval gives an approximate "
            "interval."
        )
    deals = _auc_blocks(list(scores), are_positive[0])
    return _of_blocks(deals, _auc_quantile(are_positive[0]), len(models))


def _of_calibration(metric: ObservedToExpected, sampling: Independent, model: Outcomes) -> Limits:
    (events, risks), code = metric.parts(model), metric.code(model.targets)
    if isinstance(sampling, ByClass):
        return Limits("Gaffke", partial(sampling.ratio_for_class, code, risks))
    return Limits("Gaffke", partial(sampling.ratio_of_means, events, risks))


def _of_blocks(deals: list[Tally], q: float, n_models: int) -> Limits:
    low = 0 if n_models == 1 else -1  # a difference can be negative
    return Limits("Gaffke on blocks", partial(_blocks_limit, deals, q, low))


def _of_quantile(q: float, sampling: Independent, errors: Floats) -> Limits:
    ordered, n = np.sort(errors), len(errors)

    def at(side: int, level: float) -> float:
        # Going outwards, the first error beyond which too few rows lie for it to be the quantile.
        outwards, beyond = (ordered, 1 - q) if side > 0 else (ordered[::-1], q)

        def too_few_beyond(index: int) -> bool:
            if isinstance(sampling, Grouped):
                proportions = sampling.group_means(side * errors > side * outwards[index])
                return mean_is_below(tally(proportions), beyond, level)
            return log_binomial_cdf(n - 1 - index, n, min(beyond, 1 - 1e-15)) <= cautious(level, n)

        index = first_true(too_few_beyond, 0, n)
        if index < n:
            return float(outwards[index])
        return math.inf if side > 0 else 0.0

    return Limits("Gaffke" if isinstance(sampling, Grouped) else "order statistic", at)


def _apart(limits: list[Limits]) -> Limits:
    """One model's limits as they are, or a difference from two limits at half the level."""
    if len(limits) == 1:
        return limits[0]
    first, second = limits

    def at(side: int, level: float) -> float:
        level -= math.log(2)
        return first.at(side, level) - second.at(-side, level)

    return Limits(f"{first.method}, each model apart", at)


def _difference(values: list[Floats]) -> Floats:
    return values[0] if len(values) == 1 else values[0] - values[1]


def _rate_method(sampling: Independent) -> str:
    return "Gaffke" if isinstance(sampling, Grouped) else "Clopper-Pearson"


def _auc_blocks(scores: list[Array], is_positive: Array) -> list[Tally]:
    """For each deal, the blocks' AUC under one model's scores, or the difference under two."""
    # Each row of the smaller class is a block, and meets its part of the larger class.
    positives_are_few = 2 * is_positive.sum() <= len(is_positive)
    is_few = is_positive == positives_are_few
    n_blocks, n_many = int(is_few.sum()), int((~is_few).sum())
    signed = scores if positives_are_few else [-each for each in scores]
    pairs = [(np.resize(each[is_few], n_many), each[~is_few]) for each in signed]
    deals = []
    for order in _short_orders(n_many) if n_many <= _LONGEST_KEPT_ORDER else _orders(n_many):
        wins = [(np.sign(few - many[order]) + 1) / 2 for few, many in pairs]  # a tie is half a win
        deals.append(tally(_block_means(_difference(wins), n_blocks)))
    return deals


def _auc_quantile(is_positive: Array) -> float:
    """Which quantile of the deals' limits to take. It sees no response."""
    few, many = sorted(np.bincount(is_positive))
    # Small blocks make deals differ much, and then a tight one is worth its stricter level.
    return 0.2 if few >= 30 and many <= 4 * few else 0.5


def _class_mean_blocks(values: Floats, codes: Ints) -> list[Tally]:
    """For each deal, each block's mean over the classes of its mean within the class."""
    counts = np.bincount(codes)
    classes, n_blocks = [values[codes == code] for code in range(len(counts))], counts.min()
    deals = []
    for rng in _deals():
        by_class = [_block_means(rng.permutation(of_class), n_blocks) for of_class in classes]
        deals.append(tally(np.mean(by_class, axis=0)))
    return deals


def _blocks_limit(deals: list[Tally], q: float, low: float, side: int, level: float) -> float:
    """A limit on the blocks' common mean, where their values lie from `low` to 1."""
    samples = [(as_losses(values, low, 1, side), counts) for values, counts in deals]
    return from_loss(quantile_mean_bound(samples, q, level), low, 1, side)


def blocks_promise_more(counts: Ints) -> bool:
    """Whether blocks should beat a limit for each class, at recalls of 0.8. It sees no response."""
    if counts.min() == 0:
        return False
    # Rough widths of the two limits at 95%. They only pick a method, so no guarantee rests on them.
    log_by_class, log_of_blocks = math.log(len(counts) / 0.025), math.log(2 / 0.025)
    width_by_class = np.mean(0.45 * np.sqrt(log_by_class / counts) + 0.3 * log_by_class / counts)
    spread = math.sqrt(np.sum(1 / counts)) / len(counts)
    least = 0.8 * log_of_blocks / counts.min()  # the worst block, which is always added
    width_of_blocks = math.hypot(0.45 * math.sqrt(log_of_blocks) * spread + least / 4, 0.75 * least)
    return bool(width_of_blocks < width_by_class)


def _block_means(values: Floats, n_blocks: int) -> Floats:
    """Rows are dealt in turn, so that the blocks are as even as can be."""
    n_rounds, n_left = divmod(len(values), n_blocks)
    sums = values[: n_rounds * n_blocks].reshape(n_rounds, n_blocks).sum(axis=0)
    sums[:n_left] += values[n_rounds * n_blocks :]
    return sums / (n_rounds + (np.arange(n_blocks) < n_left))


def _orders(n_rows: int) -> Iterable[Ints]:
    return (rng.permutation(n_rows) for rng in _deals())


@lru_cache(maxsize=128)
def _short_orders(n_rows: int) -> Iterable[Ints]:
    """Many small subgroups have equal sizes, and seeding would be a fifth of their work."""
    return list(_orders(n_rows))


def _deals() -> Iterator[np.random.Generator]:
    # The seed is fixed, so that nobody can try seeds for a better limit.
    return map(np.random.default_rng, range(N_DEALS))
