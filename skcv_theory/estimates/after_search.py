"""The winner's score after cross-validation, without the optimism of the choice.

This is the bootstrap of Tsamardinos, Greasidou and Borboudakis (2018): choose on the rows that are
drawn, and score that choice on the rest.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Column, Floats, Ints, Seed
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.seeds import generator
from skcv_theory.certificates.predictions import HoldoutPredictions, checked_targets, group_codes
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.estimates.bootstrap import checked_observed, normal_limits, reaches
from skcv_theory.estimates.estimate import AFTER_SEARCH, Estimate, Estimates
from skcv_theory.estimates.resampling import Resampler, defined
from skcv_theory.metrics.base import Metric, Statistic
from skcv_theory.metrics.names import is_several, metric_of_scoring, resolve
from skcv_theory.metrics.outcomes import Outcomes
from skcv_theory.metrics.scorers import Replayed

MOST_SCORER_CALLS = 200_000


def estimate_after_search(
    y: Column,
    responses: Mapping[str, Array],
    rows: Ints,
    *,
    classes: Array | None,
    winner: int,
    scoring: Any,
    name: str,
    metric: Any = None,
    groups: Column | None = None,
    delta: float = 0.05,
    side: str = "both",
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
) -> Any:
    """An `Estimate` of `metric` for the model called `name`, which `scoring` chose.

    `responses[method][candidate, i]` is an out-of-fold response for the row `rows[i]` of `y` and
    `groups`. Folds are pooled. A candidate whose responses hold NaN never wins.
    """
    n_resamples = check_count("n_resamples", n_resamples, 2)
    y, n_candidates = checked_targets(y), len(next(iter(responses.values())))
    codes = group_codes(groups, len(y))
    # A row that was tested several times is drawn as one.
    units = np.unique(rows if codes is None else codes[rows], return_inverse=True)[1]
    evidence = HoldoutPredictions(
        model=name,
        y=y[rows],
        classes=None if classes is None else np.asarray(classes),
        responses={method: values[winner] for method, values in responses.items()},
        groups=None if codes is None else units,
        n_candidates=n_candidates,
    )
    own, chosen_label = metric_of_scoring(scoring, classes)
    if own is None:
        raise ValueError(
            "The choice can be repeated only for a scoring that is a name, an object of "
            f"skcv_theory.metrics or from make_scorer; got {scoring!r}."
        )
    metric = own if metric is None else metric
    pos_label = chosen_label if pos_label is None else pos_label
    question = IntervalRequest.of(evidence, None, metric, pos_label, delta, side)
    observed = {key: checked_observed(question, each) for key, each in question.metrics.items()}

    @cache
    def statistic(of: Metric, candidate: int) -> Statistic:
        own = {method: values[candidate] for method, values in responses.items()}
        found = attempt(lambda: of.statistic(Outcomes(question.targets, own)), candidate == winner)
        return (lambda w: np.full(len(w), np.nan)) if isinstance(found, Failure) else found

    choosing = resolve(scoring, question.models[0], chosen_label)
    if isinstance(choosing, Replayed) and n_candidates * n_resamples > MOST_SCORER_CALLS:
        raise ValueError(
            f"Choosing by {choosing.name} in {n_resamples:,} resamples of {n_candidates:,} "
            f"candidates would call its scorer more than the limit of {MOST_SCORER_CALLS:,} times. "
            f"Use n_resamples={max(MOST_SCORER_CALLS // n_candidates, 2)} or fewer."
        )
    resampler, scored = Resampler(len(units), units), []
    for counts in resampler.draws(n_resamples, generator(random_state)):
        scores = [choosing.sign * statistic(choosing, c)(counts) for c in range(n_candidates)]
        scored.append(_out_of_bag(np.array(scores), counts, question, statistic))

    n_rows = len(np.unique(rows))
    found = {
        key: _estimate(question, each, observed[key], values, resampler.n_units, n_rows)
        for (key, each), values in zip(question.metrics.items(), np.hstack(scored), strict=True)
    }
    return Estimates(found) if is_several(metric) else next(iter(found.values()))


def _out_of_bag(
    scores: Floats, counts: Floats, question: IntervalRequest, statistic: Callable[..., Statistic]
) -> Floats:
    """[metric, resample]: the value of each resample's winner on the rows that were not drawn."""
    left = (counts == 0).astype(float)
    chosen = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
    usable = left.any(axis=1) & np.isfinite(scores).any(axis=0)
    values = np.full((len(question.metrics), len(counts)), np.nan)
    for candidate in np.unique(chosen[usable]).tolist():
        won = usable & (chosen == candidate)
        for row, metric in zip(values, question.metrics.values(), strict=True):
            row[won] = statistic(metric, candidate)(left[won])
    return values


def _estimate(
    question: IntervalRequest,
    metric: Metric,
    observed: float,
    values: Floats,
    n_units: int,
    n_rows: int,
) -> Estimate:
    values = defined(values, metric.name)
    centre, tail = float(values.mean()), np.exp(question.level)

    def percentile(side: int) -> float:
        return float(np.quantile(values, 1 - tail if side > 0 else tail))

    by_error = normal_limits(centre, values, question.level, n_units)
    limit_at = percentile if reaches(question.level, values) else by_error
    return Estimate(
        **question.described(metric, n_units=n_units, n_rows=n_rows),
        **question.interval(metric, centre, limit_at),
        observed=observed,
        estimate=centre,
        method=AFTER_SEARCH,
        n_resamples=len(values),
    )
