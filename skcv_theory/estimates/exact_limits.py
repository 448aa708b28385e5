"""A certificate's limits, for samples on which the bootstrap has too little to draw from."""

from collections.abc import Callable

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory.certificates.limits import limits_of, why_no_limits
from skcv_theory.certificates.request import IntervalRequest
from skcv_theory.certificates.sampling import Grouped, sampling_of
from skcv_theory.estimates.resampling import Resampler, are_tied
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.ranking import Auc

# Three mistakes are all left out of 5% of resamples, four out of 2%, and six out of 0.25%.
_PILE_RANGE = (0.005, 0.03)
_FEWEST_PILED = 5


def is_degenerate(values: Floats, level: float) -> bool:
    """Whether more resamples pile up at one end, or have no value, than a limit may leave out."""
    kept = values[np.isfinite(values)]
    if len(kept) < 2:
        return True
    piled = max(are_tied(kept, end).sum() for end in (kept.min(), kept.max()))
    most = max(np.clip(1.2 * np.exp(level), *_PILE_RANGE) * len(values), _FEWEST_PILED)
    return bool(piled == len(kept) or piled + len(values) - len(kept) >= most)


def exact_limits(
    request: IntervalRequest, metric: Metric, resampler: Resampler
) -> tuple[str, Callable[[int], float]] | None:
    """The method's name and the limit on each side, if a certificate covers these rows."""
    targets, has_groups = request.targets, resampler.n_units < resampler.n_rows
    is_weighted = request.sample_weight is not None and np.ptp(request.sample_weight) > 0
    is_mixed_auc = (
        isinstance(metric, Auc) and request.class_mix is not None and len(targets.labels) > 2
    )
    if targets.y.ndim > 1 or is_weighted or is_mixed_auc or why_no_limits(metric, has_groups):
        return None
    sampling = Grouped(targets, resampler.unit_of_rows) if has_groups else sampling_of(request)
    limits = limits_of(metric, sampling, request.models)
    return limits.method, lambda side: limits.at(side, request.level)
