"""What a certificate and an estimate both start from: metrics, models and a level."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory._utils.checks import check_between, check_option
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.reports import SIDES
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.names import is_several, methods_needed, resolve_all
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import OfOneClass


def collect_both(
    estimator: Estimator, versus: Estimator | None, X: Table, y: Column, metric: Any, **options: Any
) -> tuple[HoldoutPredictions, HoldoutPredictions | None]:
    """The evidence that `metric` needs of a model, and of its rival if there is one."""
    methods = methods_needed(metric)
    evidence = HoldoutPredictions.collect(estimator, X, y, methods=methods, **options)
    return evidence, None if versus is None else HoldoutPredictions.collect(
        versus, X, y, methods=methods
    )


@dataclass(frozen=True, eq=False)
class IntervalRequest:
    evidence: HoldoutPredictions
    versus: HoldoutPredictions | None
    models: list[Outcomes]  # one, or two whose difference is asked for
    metrics: dict[str, Metric]
    delta: float
    side: str

    @classmethod
    def of(
        cls,
        evidence: HoldoutPredictions,
        versus: HoldoutPredictions | None,
        metric: Any,
        pos_label: Any,
        delta: float,
        side: str,
    ) -> Self:
        delta = check_between("delta", delta, 0, 1)
        check_option("side", side, SIDES)
        models = [evidence.outcomes()]
        if versus is not None:
            models.append(evidence.outcomes_of(versus, models[0].targets))
        metrics = resolve_all(metric if is_several(metric) else [metric], models[0], pos_label)
        return cls(evidence, versus, models, metrics, delta, side)

    @property
    def targets(self) -> Targets:
        return self.models[0].targets

    @property
    def level(self) -> float:
        """The log of the chance that any one limit may fail."""
        n_limits = len(self.metrics) * (2 if self.side == "both" else 1)
        return math.log(self.delta) + self.evidence.log_share - math.log(n_limits)

    def observed(self, metric: Metric, weights: Floats | None = None) -> float:
        first, *rival = (metric.value(outcomes, weights) for outcomes in self.models)
        return first - sum(rival)

    def interval(
        self, metric: Metric, centre: float, limit_at: Callable[[int], float]
    ) -> dict[str, Any]:
        """Limits on either side of `centre`. One that is not claimed is the metric's extreme."""
        low, high = metric.extremes(self.targets)
        if self.versus is not None:
            low, high = low - high, high - low
        if self.side == "both" or metric.greater_is_better:
            low = max(low, limit_at(-1))
        if self.side == "both" or not metric.greater_is_better:
            high = min(high, limit_at(1))
        return {"lower": float(min(low, centre)), "upper": float(max(high, centre))}

    def described(
        self, metric: Metric, weights: Floats | None = None, **known: Any
    ) -> dict[str, Any]:
        """The fields of a report that do not depend on how its limits were found."""
        targets, groups = self.targets, self.evidence.groups
        pos_label = targets.labels[metric.code(targets)] if isinstance(metric, OfOneClass) else None
        return {
            "model": self.evidence.model,
            "metric": metric.name,
            "quantity": metric.quantity(targets),
            "greater_is_better": metric.greater_is_better,
            "baseline": metric.baseline(targets, weights) if self.versus is None else 0.0,
            "delta": self.delta,
            "side": self.side,
            "n_rows": len(targets),
            "n_units": len(targets) if groups is None else int(groups.max()) + 1,
            "units": "rows" if groups is None else "groups",
            "pos_label": pos_label,
            "versus": None if self.versus is None else self.versus.model,
            "n_candidates": self.evidence.n_candidates,
            "n_metrics": len(self.metrics),
        } | known
