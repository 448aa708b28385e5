"""The winner's score after cross-validation, without the optimism of the choice.

This is the bootstrap of Tsamardinos, Greasidou and Borboudakis (2018): choose on the rows that are
drawn, and score that choice on the rest. As in a search, the mean over folds decides.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Column, Floats, Ints, Seed
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.columns import as_column, distinct_values, group_codes
from skcv_theory._utils.seeds import generator
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.subgroups import Partition, statements_for
from skcv_theory.estimates import bootstrap
from skcv_theory.estimates.estimate import AFTER_SEARCH, Estimate, EstimateResult, Estimates
from skcv_theory.estimates.resampling import CELLS_AT_ONCE, Resampler
from skcv_theory.metrics.base import Metric, Statistic, UndefinedMetric, ratio
from skcv_theory.metrics.names import metric_of_scoring, resolve
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.scorers import ScorerMetric

MOST_SCORER_CALLS = 1_000_000


def estimate_after_search(
    y: Column,
    responses: Mapping[str, Array],
    rows: Ints,
    *,
    folds: Ints,
    classes: Array | None,
    winner: int,
    scoring: Any,
    name: str,
    metric: Any = None,
    groups: Column | None = None,
    block_length: int | None = None,
    by: Any = None,
    simultaneous: bool = True,
    delta: float = 0.05,
    side: str = "both",
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
) -> EstimateResult:
    """An `Estimate` of `metric` for the model called `name`, which `scoring` chose.

    `responses[method][candidate, i]` is the response of split `folds[i]` for the row `rows[i]` of
    `y`, `groups` and `by`. A candidate whose responses hold NaN never wins.
    """
    n_resamples = check_count("n_resamples", n_resamples, 2)
    own, chosen_label = metric_of_scoring(scoring, classes)
    if own is None:
        raise ValueError(
            "The choice can be repeated only for a scoring that is a name, an object of "
            f"skcv_theory.metrics or from make_scorer; got {scoring!r}."
        )
    y = as_column(y, "y")
    # A row that was tested several times is drawn as one.
    tested, places = np.unique(rows, return_inverse=True)
    codes = group_codes(groups, len(y))
    codes = None if codes is None else distinct_values(codes[tested])[1]
    resampler = Resampler(len(tested), codes, block_length)
    predictions = HoldoutPredictions(
        model=name,
        y=y[rows],
        classes=None if classes is None else np.asarray(classes),
        responses={method: values[winner] for method, values in responses.items()},
        groups=None if codes is None else codes[places],
        n_candidates=len(next(iter(responses.values()))),
    )
    metric = own if metric is None else metric
    pos_label = chosen_label if pos_label is None else pos_label
    request = IntervalRequest.of(
        predictions, None, metric, pos_label, delta, side, simultaneous=simultaneous
    )
    partition = None if by is None else Partition.of(by, len(y)).take(rows)

    search = _OutOfFold(request.targets, responses, request.n_candidates, resampler, places)
    choosing = resolve(scoring, request.models[0], chosen_label)
    choose = search.chooser(choosing, folds, n_resamples)
    chosen, left_out = [], []
    for counts in resampler.draws(n_resamples, generator(random_state), 64 * CELLS_AT_ONCE):
        chosen.append(choose(counts))
        left_out.append(np.packbits(counts == 0, axis=1))
    repeats = np.concatenate(chosen), np.vstack(left_out)

    def one(request: IntervalRequest, metric: Metric) -> Estimate:
        try:
            if request.lacks_a_class(metric):
                raise UndefinedMetric(f"{metric.name} needs a row of each class.")
            return search.estimate(request, metric, *repeats)
        except UndefinedMetric:
            if request.rows is None:
                raise
            return Estimate(
                **request.undefined(metric, estimate=math.nan, n_resamples=0)
                | search.sizes(request)
            )

    return statements_for(request, partition, one, Estimates)


@dataclass(frozen=True, eq=False)
class _OutOfFold:
    """Every candidate's predictions. `places` gives each one's row among those that are drawn."""

    targets: Targets
    responses: Mapping[str, Array]
    n_candidates: int
    resampler: Resampler
    places: Ints

    def chooser(self, metric: Metric, folds: Ints, n_resamples: int) -> Callable[[Floats], Ints]:
        """From counts [resample, row] to the candidate with the best mean over folds, or -1."""
        order = np.argsort(folds, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)
        _check_scorer_calls(metric, self.n_candidates, len(parts), n_resamples)
        scorers: list[list[Statistic | None]] = []
        has_failed = np.zeros(self.n_candidates, bool)
        for part in parts:
            targets = self.targets.take(part)
            scorers.append([None] * self.n_candidates)
            for candidate in range(self.n_candidates):
                try:
                    scorers[-1][candidate] = metric.scores(self._outcomes(candidate, part, targets))
                except ValueError as error:  # a fold that lacks a class is no candidate's fault
                    has_failed[candidate] |= not isinstance(error, UndefinedMetric)

        def choose(counts: Floats) -> Ints:
            totals, divisors = np.zeros((2, self.n_candidates, len(counts)))
            for part, of_fold in zip(parts, scorers, strict=True):
                drawn = counts[:, self.places[part]]
                # A fold counts as often as its rows were drawn, which matters for leave-one-out.
                times = drawn.mean(axis=1)
                used = np.flatnonzero(times)
                drawn, times = drawn[used], times[used]
                for candidate, scorer in enumerate(of_fold):
                    if scorer is not None and len(used):
                        scores = scorer(drawn)
                        totals[candidate, used] += times * np.nan_to_num(scores)
                        divisors[candidate, used] += times * ~np.isnan(scores)
            divisors[has_failed] = 0
            means = ratio(totals, divisors, -math.inf)
            # As in a search, the first of equal candidates wins, whatever the rounding.
            is_best = np.isclose(means, means.max(axis=0), rtol=1e-13, atol=0)
            return np.where(divisors.any(axis=0), is_best.argmax(axis=0), -1)

        return choose

    def estimate(
        self, request: IntervalRequest, metric: Metric, chosen: Ints, left_out: Array
    ) -> Estimate:
        """From each resample's choice, and a bit for each row that it left out."""
        observed, level = bootstrap.checked_observed(request, metric), request.level
        part = np.arange(len(self.places)) if request.rows is None else request.rows
        places, values = self.places[part], np.full(len(chosen), np.nan)
        bytes_, bits = places // 8, (128 >> places % 8).astype(np.uint8)
        for candidate in np.unique(chosen[chosen >= 0]).tolist():
            statistic = metric.statistic(self._outcomes(candidate, part, request.targets))
            won = np.flatnonzero(chosen == candidate)
            for batch in np.array_split(won, 1 + len(won) * len(part) // CELLS_AT_ONCE):
                is_left = left_out[batch].take(bytes_, axis=1) & bits > 0
                if (used := is_left.any(axis=1)).any():
                    values[batch[used]] = statistic(is_left[used].astype(float))

        units = Resampler(len(part), distinct_values(self.resampler.unit_of_rows[places])[1])
        n_defined = int(np.isfinite(values).sum())
        centre = float(np.nanmean(values)) if n_defined else observed

        def usual(kept: Floats) -> bootstrap.Interval:
            if bootstrap.reaches(level, kept):
                tails = {-1: math.exp(level), 1: 1 - math.exp(level)}
                return bootstrap.Interval("", lambda side: float(np.quantile(kept, tails[side])))
            error = bootstrap.standard_deviation(kept)
            distance = bootstrap.student_quantile(level, units.n_units) * error
            return bootstrap.Interval("", lambda side: centre + side * distance)

        found = bootstrap.guarded(request, metric, units, centre, values, usual, keeps_usual=True)
        return Estimate(
            **request.described(metric, **self.sizes(request)),
            **request.interval(metric, centre, found.limit_at),
            observed=observed,
            estimate=centre,
            method=AFTER_SEARCH,
            n_resamples=n_defined,
        )

    def sizes(self, request: IntervalRequest) -> dict[str, Any]:
        """A statement's counts, in which a row that was tested several times is one."""
        rows = np.unique(self.places if request.rows is None else self.places[request.rows])
        n_units = len(np.unique(self.resampler.unit_of_rows[rows]))
        return {"n_rows": len(rows), "n_units": n_units, "units": self.resampler.units}

    def _outcomes(self, candidate: int, part: Ints, targets: Targets) -> Outcomes:
        return Outcomes(targets, {name: r[candidate, part] for name, r in self.responses.items()})


def _check_scorer_calls(metric: Metric, n_candidates: int, n_folds: int, n_resamples: int) -> None:
    if (
        isinstance(metric, ScorerMetric)
        and n_candidates * n_folds * n_resamples > MOST_SCORER_CALLS
    ):
        raise ValueError(
            f"Choosing by {metric.name} in {n_resamples:,} resamples of {n_candidates:,} "
            f"candidates on {n_folds:,} folds would call its scorer more than the limit of "
            f"{MOST_SCORER_CALLS:,} times. Use "
            f"n_resamples={max(MOST_SCORER_CALLS // (n_candidates * n_folds), 2)} or fewer."
        )
