"""The first phase of an evaluation: finding the default ranges that only a fit can tell.

A selector that is given no values tries the whole path of its parameter, such as every number of
leaves that a tree grows. Until that fit, the candidate's `values` are None. The fit that finds them
is kept and scored like any other, and from then on the candidate is complete.

All splits must try the same values, so the first one finds them for the others. A booster is the
exception. Its rounds mean the same on any rows, so each split goes as far as its own fit does, and
the table lists the longest range.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skcv_theory._typing import Ints
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine.patience import Patience, RefittedRounds
from skcv_theory.model_selection._engine.results import FitResult
from skcv_theory.model_selection._space.batches import Group
from skcv_theory.model_selection._space.candidates import Candidate, SearchSpace, Series
from skcv_theory.paths.family import PlannedFit
from skcv_theory.paths.planning import plan_default_range
from skcv_theory.paths.values import Values, thinned


def find_range(batch: Group, rows: Rows, monitor: Patience | None) -> tuple[Values, PlannedFit]:
    """The default range of a batch on these training rows, and the fit that serves it."""
    param = str(batch.range_param)
    values, fit = plan_default_range(batch.estimator, param, rows, batch.share, monitor)
    if monitor is not None and fit.path is None:  # the rounds are not nested, yet are to stop early
        path = RefittedRounds(batch.estimator, param, rows, values)
        path.grow(monitor)
        fit = fit._replace(path=path, entries=fit.positions)
    return values, fit


def shortened(values: Values, fit: PlannedFit, longest: float) -> tuple[Values, PlannedFit]:
    """A path's range with at most `longest` values, since each has to be scored."""
    if len(values) <= longest:
        return np.asarray(values), fit
    kept = thinned(len(values), int(longest))
    return np.asarray(values)[kept], PlannedFit(np.arange(len(kept)), fit.path, kept)


def completed_batch(batch: Group, values: Values, fit: PlannedFit) -> tuple[Group, PlannedFit]:
    """The batch with the range that was found, and `fit` as the plan for all its candidates."""
    members = [m._replace(candidate=m.candidate._replace(values=values)) for m in batch.members]
    entries = None if fit.entries is None else np.tile(fit.entries, len(members))
    positions = np.arange(len(members) * len(values))
    return replace(batch, members=members, found_range=values), fit._replace(
        positions=positions, entries=entries
    )


def waiting_for_first_split(batches: list[Group]) -> list[Group]:
    """The batches whose range one split has to find for all the others."""
    return [batch for batch in batches if batch.lacks_range and not batch.stops_early]


def completed_candidates(
    candidates: Sequence[Candidate], waiting: list[Group], results: list[FitResult]
) -> list[Candidate]:
    """The candidates with the ranges that were found. Those whose fit failed are left out."""
    waited = {member.candidate.number for batch in waiting for member in batch.members}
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
