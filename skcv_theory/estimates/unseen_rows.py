"""How far a metric would move if kinds of rows that the sample happens to lack were in it.

No resample holds a row that the sample lacks. A kind of row that is expected k times is absent with
chance exp(-k), so a limit that may fail with chance p has to allow for -log(p) such rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.estimates.resampling import Resampler
from skcv_theory.metrics.base import Metric, ratio
from skcv_theory.metrics.losses import ErrorRate, LogLoss
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.regression import R2, ErrorQuantile

_N_TRIED = 5  # of the worst units by each ranking, and of the smallest classes
# These were set by simulation, to cover heavy tails and cost normal errors about twice the width.
_LOG_LOSS_HARM = 3.0
_MORE_FOR_R2 = 1.3
_HEAVINESS_RANGE = (0.8, 3.0)
_EACH_SIDE_OF_A_DIFFERENCE = 0.6


def unseen_shifts(
    metric: Metric, models: list[Outcomes], resampler: Resampler, level: float
) -> dict[int, float]:
    """How far unseen rows could move the value down (at -1) and up (at 1)."""
    targets, is_pair = models[0].targets, len(models) == 2
    shifts: list[float] = []
    if targets.classes is not None and metric.methods == ("predict",):
        # A plain count of mistakes does not care which class has them.
        is_plain_count = isinstance(metric, ErrorRate) and resampler.weights is None
        if targets.y.ndim == 1 and not (is_pair or is_plain_count):
            shifts = list(_of_empty_cells(metric, models[0], resampler, round(-level)))
    elif isinstance(metric, LogLoss):
        shifts = _of_larger_errors(metric, models, resampler, -level)
        shifts += [
            side * _of_wrong_certainties(each, -level)
            for side, each in zip((1, -1), models, strict=False)
        ]
    elif targets.classes is None and not isinstance(metric, ErrorQuantile):
        shifts = _of_larger_errors(metric, models, resampler, -level)
    shifts = [0.0, *filter(math.isfinite, shifts)]
    return {-1: -min(shifts), 1: max(shifts)}


def _of_empty_cells(
    metric: Metric, outcomes: Outcomes, resampler: Resampler, n_unseen: int
) -> Iterator[float]:
    """The shift from mistakes in a class that has none, or from hits in one that has none."""
    targets, weights = outcomes.targets, resampler.row_weights
    assert targets.classes is not None
    misses, hits = outcomes.cell_counts[: targets.n_classes, 2:].T
    one_sided = np.flatnonzero((misses == 0) != (hits == 0))
    for code in one_sided[np.argsort(targets.counts[one_sided])][:_N_TRIED]:
        own = np.flatnonzero(targets.codes == code)
        predicted = (code + 1) % targets.n_classes if hits[code] else code
        longer = Outcomes(
            Targets(np.append(targets.y, targets.y[own[:1]]), targets.classes),
            {"predict": targets.classes[np.append(outcomes.predicted, predicted)]},
        )
        added = [np.append(weights, n * weights[own].mean()) for n in (0, n_unseen)]
        before, after = metric.statistic(longer)(np.array(added))
        yield after - before


def _of_larger_errors(
    metric: Metric, models: list[Outcomes], resampler: Resampler, n_unseen: float
) -> list[float]:
    """The shift from units like one of the worst, but with errors twice as large."""
    weights, units = resampler.row_weights, resampler.unit_of_rows
    first, *rival = map(metric.statistic, models)

    def value(weights: Floats) -> float:
        return float(sum((-other(weights[None]) for other in rival), first(weights[None]))[0])

    if isinstance(metric, LogLoss):
        rankings, harm = [metric.of_rows(each) for each in models], _LOG_LOSS_HARM
    else:
        errors = [_errors(each) for each in models]
        rankings = [(each**2).mean(axis=1) for each in errors]
        harm = max(_harm_of_doubling(metric, each, weights) for each in models)
        harm *= max(_heaviness(each[weights > 0]) for each in errors)
        harm *= _MORE_FOR_R2 if isinstance(metric, R2) and not rival else 1
        sizes = np.abs(models[0].targets.numbers.reshape(errors[0].shape))
        rankings += [ratio(each, sizes, 0).mean(axis=1) for each in errors]  # for relative errors
    if rival:
        rankings += [rankings[0] - rankings[1], rankings[1] - rankings[0]]
        harm *= _EACH_SIDE_OF_A_DIFFERENCE
    worst = {unit for each in rankings for unit in _largest(np.bincount(units, weights * each))}

    # One more copy of a unit shows its pull. Each further copy pulls a little less.
    observed, n, copies = value(weights), resampler.n_units, harm * n_unseen
    pulls = [value(weights * (1 + (units == unit))) - observed for unit in sorted(worst)]
    shifts = [pull * copies * (n + 1) / (n + copies) for pull in pulls]
    return shifts if rival else [shift for shift in shifts if metric.sign * shift < 0]


def _of_wrong_certainties(outcomes: Outcomes, n_unseen: float) -> float:
    """The shift in log loss if some rows with a probability of 0 were of that very class."""
    probabilities = outcomes.probabilities
    n_wrong = min(n_unseen, int((probabilities.min(axis=1) == 0).sum()))
    return -math.log(np.finfo(probabilities.dtype).eps) * n_wrong / (len(probabilities) + n_wrong)


def _errors(outcomes: Outcomes) -> Floats:
    """The absolute errors, [row, output]."""
    y = outcomes.targets.numbers.reshape(len(outcomes.targets), -1)
    return np.abs(outcomes.response("predict").astype(float).reshape(y.shape) - y)


def _harm_of_doubling(metric: Metric, outcomes: Outcomes, weights: Floats) -> float:
    """How many times more an error harms than half of it: 2 if absolute, and 4 if squared."""
    y = outcomes.targets.numbers
    predictions = outcomes.response("predict").astype(float).reshape(y.shape)
    row = (weights * _errors(outcomes).sum(axis=1)).argmax()
    error, values = predictions[row] - y[row], []
    for part in (0, 0.5, 1):
        predictions[row] = y[row] + part * error
        changed = Outcomes(outcomes.targets, {"predict": predictions.copy()})
        values.append(metric.statistic(changed)(weights[np.newaxis])[0])
    none, half, whole = values
    harm = (whole - none) / (half - none) if half != none else 1.0
    # A root hides part of a square's growth, so the nearest of 1, 2 and 4 is not taken.
    return 4.0 if harm > 2.1 else 2.0 if harm > 1.1 else 1.0


def _heaviness(errors: Floats) -> float:
    """1 for normal errors, and more the more their mean square exceeds their squared mean."""
    mean = errors.mean()
    spread = np.mean((errors / mean) ** 2) / (math.pi / 2) if mean else 1.0
    return float(np.clip(spread**3, *_HEAVINESS_RANGE))


def _largest(values: Array) -> Ints:
    return np.argpartition(-values, min(_N_TRIED, len(values)) - 1)[:_N_TRIED]
