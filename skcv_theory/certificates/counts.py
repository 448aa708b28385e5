"""The counts that a statement rests on, which can be far fewer than its rows."""

from typing import Any

from skcv_theory.certificates.wording import counted
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.calibration import ObservedToExpected
from skcv_theory.metrics.outcomes import Outcomes
from skcv_theory.metrics.rates import ClassRate, OfOneClass

_DENOMINATORS = {
    "recall": "positive",
    "specificity": "negative",
    "precision": "predicted positive",
    "npv": "predicted negative",
}


def counts_of(metric: Metric, models: list[Outcomes]) -> dict[str, Any]:
    """A statement's `numerator`, `denominator` and `counts`. No weight enters them."""
    fraction = metric.fraction(models[0]) if len(models) == 1 else None
    numerator, denominator = fraction or (None, None)
    words = dict.fromkeys(_in_words(metric, outcomes) for outcomes in models)
    return {
        "numerator": numerator,
        "denominator": denominator,
        "counts": " against ".join(words) or None,
    }


def _in_words(metric: Metric, outcomes: Outcomes) -> str:
    if not isinstance(metric, OfOneClass):
        return ""
    code, fraction = metric.code(outcomes.targets), metric.fraction(outcomes)
    if isinstance(metric, ObservedToExpected) and fraction:
        return f"{counted(fraction[0], 'event')} for {fraction[1]:,.1f} expected"
    if isinstance(metric, ClassRate) and metric.rate in _DENOMINATORS and fraction:
        return f"{fraction[0]:,} of {counted(fraction[1], _DENOMINATORS[metric.rate])}"
    if metric.methods != ("predict",):
        return counted(outcomes.targets.counts[code], "positive")
    _, alarms, misses, hits = outcomes.cell_counts[code]
    return f"{hits:,} of {counted(hits + misses, 'positive')} and {counted(alarms, 'false alarm')}"
