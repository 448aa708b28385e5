"""What a certificate and an estimate both start from: rows, metrics, models and a level."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Column, Floats, Ints
from skcv_theory._utils.checks import check_between, check_flag, check_option
from skcv_theory._utils.columns import as_column, distinct_values, listed
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.statement import SIDES
from skcv_theory.certificates.wording import at_threshold, counted
from skcv_theory.metrics.base import Metric, row_weights
from skcv_theory.metrics.calibration import ObservedToExpected
from skcv_theory.metrics.names import is_several, resolve_all
from skcv_theory.metrics.net_benefit import NetBenefit
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import Averaged, ClassRate, OfOneClass

_DENOMINATORS = {
    "recall": "positive",
    "specificity": "negative",
    "precision": "predicted positive",
    "npv": "predicted negative",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class IntervalRequest:
    """The checked arguments of a call. Its methods give the fields of each statement."""

    models: list[Outcomes]  # one, or two whose difference is asked for
    metrics: dict[str, Metric]
    is_list: bool  # whether a list of metrics was asked for, be it of one
    delta: float
    side: str
    n_candidates: int
    log_share: float  # of delta, for this model among the candidates
    names: dict[str, Any]  # the fields of a statement that name its models and its rows
    groups: Ints | None
    sample_weight: Floats | None = None
    class_mix: Floats | None = None  # each label's proportion, if rows were drawn class by class
    is_mix_given: bool = False  # and not just observed
    rows: Ints | None = None  # a subgroup's places among all the rows
    n_subgroups: int = 1
    simultaneous: bool = True  # or else each metric in each subgroup has the whole of delta

    @classmethod
    def of(
        cls,
        predictions: HoldoutPredictions,
        versus: HoldoutPredictions | None,
        metric: Any,
        pos_label: Any,
        delta: float,
        side: str,
        class_mix: Any = None,
        sample_weight: Column | None = None,
        *,
        simultaneous: bool,
    ) -> Self:
        check_option("side", side, SIDES)
        models = [predictions.outcomes()]
        targets = models[0].targets
        passed_on = ("model", "threshold", "chose_threshold", "drew_holdout")
        names = {key: getattr(predictions, key) for key in passed_on}
        metrics = resolve_all(metric if is_several(metric) else [metric], models[0], pos_label)
        if versus is not None:
            _check_comparable(predictions, versus, metrics)
            models.append(versus.outcomes(targets))
            names["versus"] = versus.model + at_threshold(versus.threshold)
        if class_mix is not None and predictions.groups is not None:
            raise ValueError(
                "groups and class_mix cannot go together: rows are drawn either group by group or "
                "class by class."
            )
        weights = _checked_weights(sample_weight, len(targets))
        delta = check_between("delta", delta, 0, 1)
        mix = None if class_mix is None else _class_proportions(class_mix, targets, weights)
        return cls(
            models=models,
            metrics=metrics,
            is_list=is_several(metric),
            delta=delta,
            side=side,
            n_candidates=predictions.n_candidates,
            log_share=predictions.log_share,
            names=names,
            groups=predictions.groups,
            sample_weight=weights,
            class_mix=mix,
            is_mix_given=hasattr(class_mix, "items"),
            simultaneous=check_flag("simultaneous", simultaneous),
        )

    def for_subgroup(self, rows: Ints, condition: str, n_subgroups: int) -> Self:
        targets = self.targets.take(rows)
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        has_mix = self.class_mix is not None and (weights is None or weights.any())
        return replace(
            self,
            models=[outcomes.take(rows, targets) for outcomes in self.models],
            names=self.names | {"subgroup": condition},
            groups=None if self.groups is None else distinct_values(self.groups[rows])[1],
            sample_weight=weights,
            class_mix=targets.proportions(weights) if has_mix else None,
            is_mix_given=False,
            rows=rows,
            n_subgroups=n_subgroups,
        )

    def for_metric(self, metric: Metric) -> Self:
        """A metric that is best at one value has no worst side, so both are claimed."""
        return self if metric.ideal is None else replace(self, side="both")

    @property
    def targets(self) -> Targets:
        return self.models[0].targets

    @property
    def sharing_delta(self) -> dict[str, int]:
        """How many metrics, and how many subgroups, divide delta."""
        counts = {"n_metrics": len(self.metrics), "n_subgroups": self.n_subgroups}
        return counts if self.simultaneous else dict.fromkeys(counts, 1)

    @property
    def level(self) -> float:
        """The log of the chance that any one limit may fail."""
        n_limits = math.prod(self.sharing_delta.values()) * (2 if self.side == "both" else 1)
        return math.log(self.delta) + self.log_share - math.log(n_limits)

    @cached_property
    def weights(self) -> Floats | None:
        """`sample_weight`, scaled within each class to a class mix that was given."""
        if self.class_mix is None or not self.is_mix_given:
            return self.sample_weight
        present = self.targets.proportions(self.sample_weight)
        factors = (self.class_mix / np.where(present > 0, present, 1))[self.targets.codes]
        return factors if self.sample_weight is None else factors * self.sample_weight

    def observed(self, metric: Metric, weights: Floats | None = None) -> float:
        first, *rival = (metric.value(outcomes, weights) for outcomes in self.models)
        return first - rival[0] if rival else first

    def lacks_a_class(self, metric: Metric) -> bool:
        """Whether the value needs a class of which there is no row."""
        if self.class_mix is not None and self.is_mix_given and metric.depends_on_mix(self.targets):
            return bool(self.class_mix[self.targets.counts == 0].any())
        # An average over the classes that a subgroup happens to have would be another quantity.
        is_macro = isinstance(metric, Averaged) and metric.average != "weighted"
        return is_macro and self.rows is not None and not self.targets.counts.all()

    def undefined(self, metric: Metric, **known: Any) -> dict[str, Any]:
        """The fields of a statement on a subgroup whose rows say nothing of the metric."""
        extremes = self.interval(metric, math.nan, lambda side: side * math.inf)
        nothing: dict[str, Any] = {"observed": math.nan, "method": "too few rows"}
        return self.described(metric, baseline=None, **(nothing | extremes | known))

    def interval(
        self, metric: Metric, centre: float, limit_at: Callable[[int], float]
    ) -> dict[str, Any]:
        """Limits on either side of `centre`. One that is not claimed is the metric's extreme."""
        low, high = metric.extremes(self.targets)
        if len(self.models) == 2:
            low, high = low - high, high - low  # the extremes of a difference
        if self.side == "both" or metric.greater_is_better:
            low = max(low, limit_at(-1))
        if self.side == "both" or not metric.greater_is_better:
            high = min(high, limit_at(1))
        return {"lower": float(np.fmin(low, centre)), "upper": float(np.fmax(high, centre))}

    def described(
        self, metric: Metric, weights: Floats | None = None, **known: Any
    ) -> dict[str, Any]:
        """The fields of a statement that do not depend on how its limits were found.

        Those that are `known` already are taken as they are.
        """
        targets, groups, mix = self.targets, self.groups, self.class_mix
        if "baseline" not in known and metric.ideal is None:
            known["baseline"] = metric.baseline(targets, weights) if len(self.models) == 1 else 0.0
        pos_label = targets.labels[metric.code(targets)] if isinstance(metric, OfOneClass) else None
        proportions = None if mix is None else tuple(zip(targets.labels, mix.tolist(), strict=True))
        return {
            **self.names,
            **counts_of(metric, self.models),
            "metric": metric.name,
            "quantity": metric.quantity(targets),
            "greater_is_better": metric.greater_is_better if metric.ideal is None else None,
            "baseline": None,
            "delta": self.delta,
            "side": self.side,
            "n_rows": len(targets),
            "n_units": len(targets) if groups is None else int(groups.max()) + 1,
            "units": "rows" if groups is None else "groups",
            "pos_label": pos_label,
            "class_mix": proportions,
            "n_classes": targets.n_classes,
            "n_candidates": self.n_candidates,
            **self.sharing_delta,
        } | known


def _check_comparable(
    first: HoldoutPredictions, second: HoldoutPredictions, metrics: dict[str, Metric]
) -> None:
    ours: list[Any] = [] if first.classes is None else first.classes.tolist()
    theirs: list[Any] = [] if second.classes is None else second.classes.tolist()
    if ours != theirs:
        raise ValueError(
            "versus must be a model of the same task, with the same classes; the two have the "
            f"classes {listed(ours)} and {listed(theirs)}."
        )
    for metric in metrics.values():
        if metric.ideal is not None:
            raise ValueError(
                f"{metric.name} is best at {metric.ideal:g}, so a difference does not tell which "
                "model is better. Leave out versus, and make one call for each model."
            )


def _checked_weights(sample_weight: Column | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_column(sample_weight, "sample_weight")
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight has {len(weights):,} entries for {n_rows:,} rows.")
    return row_weights(weights)


def _class_proportions(class_mix: Any, targets: Targets, weights: Floats | None) -> Floats:
    if targets.classes is None or targets.y.ndim > 1:
        raise ValueError("class_mix needs a classifier with one output.")
    if isinstance(class_mix, str) and class_mix == "observed":
        return targets.proportions(weights)
    if not hasattr(class_mix, "items"):
        raise ValueError(
            f"class_mix must be 'observed', or map each class to its share; got {class_mix!r}."
        )
    proportions = np.zeros(len(targets.labels))
    for label, proportion in class_mix.items():
        if label not in targets.labels:
            known = listed(targets.labels)
            raise ValueError(f"class_mix names {label!r}, which is not a label in {known}.")
        name = f"The share of {label!r} in class_mix"
        code = targets.labels.index(label)
        proportions[code] = check_between(name, proportion, 0, 1, closed="[]")
    if abs(proportions.sum() - 1) > 1e-6:
        raise ValueError(f"The shares in class_mix must add up to 1; got {proportions.sum():.7g}.")
    if not proportions[targets.counts > 0].any():
        raise ValueError("y has no row of any class to which class_mix gives a share.")
    return proportions / proportions.sum()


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
    n_positives = outcomes.targets.counts[code]
    if isinstance(metric, NetBenefit):
        gains = metric.of_rows(outcomes)
        hits, alarms = int((gains > 0).sum()), int((gains < 0).sum())
    elif metric.methods == ("predict",):
        _, alarms, _, hits = outcomes.one_vs_rest_counts[code]
    else:
        return counted(n_positives, "positive")
    return f"{hits:,} of {counted(n_positives, 'positive')} and {counted(alarms, 'false alarm')}"
