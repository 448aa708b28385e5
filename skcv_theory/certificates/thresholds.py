"""The threshold that gives away least while a rate stays at its target on new rows.

A score at or above a threshold is positive. Specificity and NPV are the recall and the precision
of the negative class, so they are found on the negated scores.
"""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import entr
from scipy.stats import binom, nbinom

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.columns import group_weights
from skcv_theory.theory._series import cautious, first_true, log_binomial_cdf
from skcv_theory.theory.means import mean_is_below, ratio_bound, tally

# What each rate is traded against as the threshold moves.
OTHER_RATE = {
    "recall": "specificity",
    "specificity": "recall",
    "precision": "recall",
    "npv": "specificity",
}
OF_ONE_CLASS = ("recall", "specificity")
_ROUNDING_STEPS = 16


def certified_threshold(
    scores: Array,
    is_positive: Array,
    rate: str,
    target: float,
    delta: float,
    *,
    groups: Ints | None = None,
    unit: float = 0.0,
) -> float:
    """A threshold at which `rate` is at least `target`, except with probability `delta`.

    The scores must come from a model that has not seen these rows. `unit` is the size of the terms
    that a score was summed from, or 0 for probabilities. A `ValueError` says what could have been
    certified, if the target cannot.
    """
    if not np.isfinite(scores).all():
        raise ValueError(
            f"{np.count_nonzero(~np.isfinite(scores)):,} of the {len(scores):,} scores are NaN or "
            "infinite, so no threshold can be set on them."
        )
    sign = 1.0 if rate in ("recall", "precision") else -1.0
    signed, is_counted = sign * scores.astype(np.float64), is_positive == (sign > 0)
    clear_of = partial(
        _clear_of, dtype=scores.dtype if scores.dtype.kind == "f" else float, unit=unit
    )

    if rate in OF_ONE_CLASS:
        lowest = _lowest_score_to_keep(signed, is_counted, groups, rate, target, delta)
        threshold = sign * clear_of(lowest, -1)
        if rate == "specificity" and not unit and scores.max() <= 1 < threshold:
            raise ValueError(
                f"No threshold certifies specificity of at least {target:g}: too many negative "
                "rows have a probability of 1, so no row could be called positive. Use a model "
                "that is less sure, or response_method='decision_function' if it has one, or "
                "lower the target."
            )
        return threshold

    ordered, of_errors = np.sort(signed), np.sort(signed[~is_counted])
    # A score that equals the threshold is positive, whichever class is counted.
    side: Literal["left", "right"] = "left" if sign > 0 else "right"

    def passing(target: float) -> Floats:
        """The thresholds of the ladder at which the precision is shown to reach `target`."""
        sizes = ladder(len(ordered), target, delta)
        # A precision has no safe side, so it is tested at the very value that will be used.
        thresholds = np.array([clear_of(below, 1) for below in ordered[-1 - sizes].tolist()])
        n_called = (len(ordered) - ordered.searchsorted(thresholds, side)).tolist()
        n_errors = (len(of_errors) - of_errors.searchsorted(thresholds, side)).tolist()
        level = math.log(delta / max(len(sizes), 1))
        passes = [_passes(k, n, target, level) for k, n in zip(n_errors, n_called, strict=True)]
        return thresholds[passes]

    if len(certified := passing(target)):
        return float(sign * certified.min())
    lower_targets = (percent / 100 for percent in range(math.ceil(100 * target) - 1, 0, -1))
    best = next((each for each in lower_targets if len(passing(each))), None)
    could = "no target of 0.01 or more" if best is None else f"a target of {best:g}"
    fewest = _fewest_rows(target, delta / max(len(ladder(len(scores), target, delta)), 1))
    raise ValueError(
        f"No threshold certifies {rate} of at least {target:g} on these {len(scores):,} rows; "
        f"{could} could have been certified. The model's surest rows are too often wrong, or too "
        f"few: even with none wrong, it takes {fewest:,} that are called "
        f"{'positive' if sign > 0 else 'negative'}. Use a better model or more rows."
    )


def ladder(n_rows: int, target: float, delta: float) -> Ints:
    """The numbers of highest scores that are tried for a precision. No score has a say in them."""
    fewest = _fewest_rows(target, delta)
    if n_rows <= fewest:
        return np.array([], dtype=np.int64)
    # Each rung costs a part of delta, so they stand no closer than chance blurs the sizes anyway.
    rungs = [n_rows - 1.0]
    while (lower := rungs[-1] / _step_below(rungs[-1])) > fewest:
        rungs.append(lower)
    sizes = np.array(rungs, dtype=np.int64)
    level = math.exp(cautious(math.log(delta / len(sizes)), n_rows))
    # More rows only help once they allow one more error, so a rung steps down to where they do.
    n_errors = np.unique(binom.ppf(level, sizes, 1 - target)) - 1
    n_errors = n_errors[n_errors >= 0]
    if len(n_errors) == 0:  # with this few rows, a single rung is all that can pass
        return np.array([fewest])
    sizes = nbinom.isf(level, n_errors + 1, 1 - target) + n_errors + 1
    return np.minimum(sizes, n_rows - 1).astype(np.int64)


def _step_below(n_rows: float) -> float:
    """The ratio of a rung of the ladder to the next lower one."""
    return 1 + float(np.clip(1.5 / math.sqrt(n_rows), 0.03, 0.3))


def _lowest_score_to_keep(
    scores: Floats, is_counted: Array, groups: Ints | None, rate: str, target: float, delta: float
) -> float:
    """The highest of a class's scores that the proportion `target` of the class reaches."""
    of_class, level = scores[is_counted], math.log(delta)
    ordered, kind = np.sort(of_class), "positive" if rate == "recall" else "negative"
    if groups is None:
        n_passing = first_true(
            lambda k: not _passes(k, len(of_class), target, level), 0, len(of_class)
        )
    else:
        weights, codes = group_weights(groups)[is_counted], groups[is_counted]

        def fails(index: int) -> bool:
            # Each group's loss has a mean below 1 - target just if the class's rate of misses does.
            excess = np.bincount(codes, weights * ((of_class < ordered[index]) - (1 - target)))
            losses: Array = excess + (1 - target)
            return not mean_is_below(tally(losses), 1 - target, level)

        n_passing = first_true(fails, 0, len(of_class))
    if n_passing:
        return float(ordered[n_passing - 1])

    proportions: Array = np.ones(len(of_class))
    needed = f"{_fewest_rows(target, delta):,} {kind} rows"
    if groups is not None:
        proportions = np.bincount(codes, weights).astype(np.float64)
        needed = f"more than the {np.count_nonzero(proportions):,} groups that have a {kind} row"
    no_misses, once_each = np.zeros(len(proportions)), np.ones(len(proportions))
    best = 1 - ratio_bound(no_misses, proportions, once_each, 1, level)
    could = f"A target of {math.floor(1000 * best) / 1000:g}" if best >= 0.001 else "No target"
    raise ValueError(
        f"No threshold certifies {rate} of at least {target:g}: that takes {needed}, and the "
        f"{len(scores):,} rows that set the threshold have {len(of_class):,} {kind} rows. "
        f"{could} could have been certified. Hold out more rows, or lower the target."
    )


def _clear_of(score: float, side: int, dtype: Any, unit: float) -> float:
    """The shortest decimal that lies one to two margins above a score, or at `side` -1 below it."""
    margin = _margin(score, dtype, unit)
    nearest = Decimal(score + side * margin)
    for n_digits in range(1, 17):
        rounding = Context(n_digits, ROUND_CEILING if side > 0 else ROUND_FLOOR)
        if abs((shorter := float(rounding.plus(nearest))) - score) <= 2 * margin:
            return shorter
    return float(nearest)


def _margin(score: float, dtype: Any, unit: float) -> float:
    """More than a score can move when its row is scored in another batch."""
    kind, size = np.finfo(dtype), abs(score)
    # The terms of a linear score can cancel, and then half of its digits may move.
    moved = math.sqrt(kind.eps)
    if unit or size > 1:
        return moved * max(size, unit)
    # A probability moves with its log-odds, and so very little near 0 and 1. It also moves with its
    # own last bits, or with those of 1 - p if it was found by that subtraction.
    tail = min(size, 1 - size)
    may_be_complement = 1 - (1 - kind.dtype.type(size)) == size
    last_bits = _ROUNDING_STEPS * float(kind.eps) * max(size, 1 / 8 if may_be_complement else 0)
    return max(moved * (tail + float(entr(tail))), last_bits, float(kind.tiny))


def _passes(n_errors: int, n_rows: int, target: float, level: float) -> bool:
    """Whether Clopper-Pearson's lower limit reaches the target."""
    return log_binomial_cdf(n_errors, n_rows, 1 - target) <= cautious(level, n_rows)


def _fewest_rows(target: float, delta: float) -> int:
    return math.ceil(cautious(math.log(delta), 0) / math.log(target))
