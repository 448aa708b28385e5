"""The first phase of an evaluation: finding the default ranges that only a fit can tell.

A selector that is given no values tries the whole path of its parameter, such as every number of
leaves that a tree grows. Until that fit, the candidate's `values` are None. The fit that finds them
is kept, and from then on the candidate is complete.

All splits must try the same values. So the holdout's split finds them for any inner folds, and is
scored like them. With several folds and no holdout, a fit on all rows finds them, and is not
scored. A booster is the exception. Its rounds mean the same on any rows, so each split goes as far
as its own fit does, and the table lists the longest range.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from skcv_theory._typing import Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine.patience import Patience, RefittedRounds
from skcv_theory.model_selection._engine.results import FitResult
from skcv_theory.model_selection._engine.scoring import Scoring, longest_default_range
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import Candidate, SearchSpace, Series
from skcv_theory.paths.family import PlannedFit
from skcv_theory.paths.planning import places_to_keep, plan_default_range
from skcv_theory.paths.values import Values


def find_default_range(
    batch: FitBatch, split: TransformedSplit, scoring: Scoring, monitor: Patience | None
) -> tuple[FitBatch, PlannedFit] | Failure:
    """In a worker: the batch with the range that these rows give, and the fit that serves it."""
    outcome = attempt(partial(_fit_whole_range, batch, split.train, monitor), scoring.raises)
    if isinstance(outcome, Failure):
        return outcome
    values, fit = outcome
    entries = fit.entries
    if entries is not None and monitor is None:  # it may have more values than are worth scoring
        longest = longest_default_range(scoring.scorers_on(split, "test", batch.estimator).values())
        kept = places_to_keep(batch.estimator, str(batch.range_param), values, longest)
        values, entries = np.asarray(values)[kept], entries[kept]
    # The candidates differ at most in a threshold, so all have this range.
    candidates = [candidate._replace(values=values) for candidate in batch.candidates.values()]
    batch = batch.with_candidates(candidates, found_range=values)
    entries = None if entries is None else np.tile(entries, len(candidates))
    return batch, fit._replace(positions=np.arange(len(batch)), entries=entries)


def _fit_whole_range(
    batch: FitBatch, rows: Rows, monitor: Patience | None
) -> tuple[Values, PlannedFit]:
    param = str(batch.range_param)
    values, fit = plan_default_range(batch.estimator, param, rows, batch.share, monitor)
    if monitor is not None and fit.path is None:  # the rounds are not nested, yet are to stop early
        path = RefittedRounds(batch.estimator, param, rows, values)
        path.grow(monitor)
        fit = fit._replace(path=path, entries=fit.positions)
    return values, fit


def needing_common_range(batches: list[FitBatch]) -> list[FitBatch]:
    """The batches whose range one split has to find for all the others."""
    return [batch for batch in batches if batch.lacks_range and not batch.stops_early]


def completed_candidates(
    candidates: Sequence[Candidate], waiting: list[FitBatch], results: list[FitResult]
) -> list[Candidate]:
    """The candidates with the ranges that were found. Those whose fit failed are left out."""
    waited = {number for batch in waiting for number in batch.candidates}
    ranges = {
        number: np.asarray(result.found_range)
        for result in results
        if result.found_range is not None
        for number in np.unique(result.numbers).tolist()
    }
    completed = []
    for candidate in candidates:
        if candidate.number not in waited:
            completed.append(candidate)
        elif candidate.number in ranges:
            completed.append(candidate._replace(values=ranges[candidate.number]))
    return completed


def completed_series(space: SearchSpace, results: list[FitResult]) -> list[Series]:
    """The series, each with the longest range that a fit has found for it."""
    series = list(space.series)
    for result in results:
        if (values := result.found_range) is None:
            continue
        for place in {space.candidates[number].series for number in np.unique(result.numbers)}:
            if series[place].values is None or len(series[place]) < len(values):
                series[place] = replace(series[place], values=values)
    return series


def offsets_in(series: Series, result: FitResult) -> Ints:
    """Where the models of a result stand in their completed series."""
    if result.found_range is None or len(result.found_range) == len(series):
        return result.offsets
    # A booster's split may have gone less far than another, or have tried only some sizes.
    return np.searchsorted(series.values, np.asarray(result.found_range)[result.offsets])
