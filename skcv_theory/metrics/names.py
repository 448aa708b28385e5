"""From what a user writes as `metric=` or `scoring=` to a metric."""

import difflib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import metrics as theirs
from sklearn.metrics import get_scorer, get_scorer_names

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.pipelines import own_positive_class
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.calibration import (
    CalibrationIntercept,
    CalibrationSlope,
    ObservedToExpected,
)
from skcv_theory.metrics.losses import Accuracy, BrierScore, ErrorRate, LogLoss, MicroAveraged
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.ranking import Auc, AveragePrecision, Ranking
from skcv_theory.metrics.rates import (
    COUNT_RATIOS,
    Averaged,
    FBeta,
    Kappa,
    LikelihoodRatio,
    Matthews,
    NamedRate,
    NegativeLikelihoodRatio,
    OfOneClass,
)
from skcv_theory.metrics.regression import (
    R2,
    AbsoluteError,
    ErrorQuantile,
    RelativeError,
    RootSquaredError,
    SquaredError,
)
from skcv_theory.metrics.scorer_fields import MADE_SCORER, fields_of
from skcv_theory.metrics.scorers import ScorerMetric

_AVERAGED_RATES = ("recall", "precision", "f1", "jaccard")
NAMED: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Accuracy(),
        ErrorRate(),
        Averaged("recall", "balanced"),
        *map(NamedRate, COUNT_RATIOS),
        NamedRate("recall", "sensitivity"),
        NamedRate("precision", "ppv"),
        *map(MicroAveraged, ("recall", "precision", "f1")),
        Matthews(),
        Kappa(),
        LikelihoodRatio(),
        NegativeLikelihoodRatio(),
        ObservedToExpected(),
        CalibrationSlope(),
        CalibrationIntercept(),
        Auc(),
        AveragePrecision(),
        BrierScore(),
        LogLoss(),
        *(Averaged(rate, way) for way in ("macro", "weighted") for rate in _AVERAGED_RATES),
        ErrorQuantile(0.5),
        AbsoluteError(),
        RelativeError(),
        SquaredError(),
        RootSquaredError(),
        R2(),
    )
}
# These scorers of scikit-learn take the label 1 as positive, wherever it stands in `classes_`.
POSITIVE_IS_ONE = (*_AVERAGED_RATES, "average_precision")
_FUNCTIONS = {
    theirs.accuracy_score: "accuracy",
    theirs.zero_one_loss: "error",
    theirs.hamming_loss: "error",
    theirs.balanced_accuracy_score: "balanced_accuracy",
    theirs.recall_score: "recall",
    theirs.precision_score: "precision",
    theirs.f1_score: "f1",
    theirs.fbeta_score: "f1",
    theirs.jaccard_score: "jaccard",
    theirs.matthews_corrcoef: "matthews_corrcoef",
    theirs.cohen_kappa_score: "cohen_kappa_score",
    fields_of(get_scorer("positive_likelihood_ratio")).function: "positive_likelihood_ratio",
    fields_of(get_scorer("neg_negative_likelihood_ratio")).function: "negative_likelihood_ratio",
    theirs.roc_auc_score: "roc_auc",
    theirs.average_precision_score: "average_precision",
    theirs.brier_score_loss: "brier_score",
    theirs.log_loss: "log_loss",
    theirs.median_absolute_error: "median_absolute_error",
    theirs.mean_absolute_error: "mean_absolute_error",
    theirs.mean_absolute_percentage_error: "mean_absolute_percentage_error",
    theirs.mean_squared_error: "mean_squared_error",
    theirs.root_mean_squared_error: "root_mean_squared_error",
    theirs.r2_score: "r2",
}


def metric_of_scorer(scorer: Any, classes: Array | None) -> Metric | None:
    """The metric of ours that a `make_scorer` object computes for these classes, if any."""
    function, sign, _, methods = fields = fields_of(scorer)
    name = next((name for known, name in _FUNCTIONS.items() if known is function), None)
    if name is None:
        return None
    metric: Metric | None = NAMED[name]
    settings, labels = fields.changed_settings(), [] if classes is None else classes.tolist()
    if "labels" in settings and set(np.ravel(settings["labels"]).tolist()) == set(labels):
        del settings["labels"]
    pos_label = settings.pop("pos_label", 1 if name in POSITIVE_IS_ONE else None)
    if name in _AVERAGED_RATES:
        metric = _rate_of(name, settings, pos_label, len(labels))
    elif isinstance(metric, Ranking) and len(labels) == 2 and set(methods) <= set(metric.methods):
        metric = replace(metric, pos_label=pos_label, response_methods=methods)
        settings = {k: v for k, v in settings.items() if k not in ("average", "multi_class")}
    elif isinstance(metric, LikelihoodRatio) and len(labels) == 2:
        metric = metric.for_class(labels[1])
    elif isinstance(metric, OfOneClass):
        return None
    is_same = metric is not None and (metric.sign, metric.methods) == (sign, methods)
    return metric if is_same and not settings else None


def _rate_of(rate: str, settings: dict[str, Any], pos_label: Any, n_classes: int) -> Metric | None:
    """A rate as scikit-learn's settings describe it. Those that it accounts for are removed."""
    average, beta = settings.pop("average", "binary"), settings.pop("beta", 1)
    is_of_one = average == "binary" and n_classes == 2
    if average in ("micro", "macro", "weighted") and len(settings.get("labels", ())) == 1:
        is_of_one, (pos_label,) = True, settings.pop("labels")
    if is_of_one or settings.get("zero_division") == 0:
        settings.pop("zero_division", None)
    if is_of_one and 0 < beta < np.inf:
        return (NAMED[rate] if beta == 1 else FBeta(beta)).for_class(pos_label)
    return NAMED.get(f"{rate}_{average}") if beta == 1 else None


def metric_of_scoring(scoring: Any, classes: Array | None = None) -> tuple[Any, Any]:
    """The `metric` and the `pos_label` that stand for a `scoring=`. Either is None if unknown.

    `classes` are a classifier's, and serve to find the class that a `make_scorer` object uses.
    """
    classes = None if classes is None else np.asarray(classes)
    if isinstance(scoring, str):
        if scoring.endswith("likelihood_ratio") and classes is not None:
            return scoring, classes.tolist()[-1]
        is_of_one = scoring in POSITIVE_IS_ONE and (classes is None or len(classes) <= 2)
        return scoring, 1 if is_of_one else None
    if not isinstance(scoring, Metric | MADE_SCORER):
        return None, None
    known = scoring if isinstance(scoring, Metric) else metric_of_scorer(scoring, classes)
    if isinstance(known, OfOneClass):  # apart, so that a caller can ask for another class
        return replace(known, pos_label=None), known.pos_label
    return scoring, None


def for_model(scoring: Any, model: Estimator) -> Any:
    """A `scoring=`, with the positive class that a metric object takes from the model."""
    return scoring.for_class(own_positive_class(model)) if isinstance(scoring, Metric) else scoring


def resolve(metric: Any, outcomes: Outcomes, pos_label: Any = None) -> Metric:
    """One name, metric object or `make_scorer` object, as a metric that suits these outcomes."""
    targets = outcomes.targets
    if metric is None:
        metric = "median_absolute_error" if targets.classes is None else "accuracy"
    found = _for_several_outputs(metric) if targets.y.ndim > 1 else as_given(metric)
    if isinstance(found, ScorerMetric) and found.given_name is None and targets.y.ndim == 1:
        found = metric_of_scorer(found.scorer, targets.classes) or found
    found.check_task(targets)
    if pos_label is not None and targets.y.ndim == 1:
        _check_pos_label(pos_label, targets)
        found = found.for_class(pos_label)
    elif found == AveragePrecision() and targets.n_classes > 2:
        found = _scorer_named(found.name)  # which averages over the classes
    if isinstance(found, ScorerMetric) and found.given_name is None:
        found.check_rows(outcomes)
    return found


def resolve_all(metrics: Any, outcomes: Outcomes, pos_label: Any = None) -> dict[str, Metric]:
    """Each of a list of metrics, under the name that it was given by, or else its own."""
    if not metrics:
        raise ValueError("metric is an empty list.")
    if isinstance(metrics, Mapping):
        return {name: resolve(metric, outcomes, pos_label) for name, metric in metrics.items()}
    named: dict[str, Metric] = {}
    for metric in sorted(metrics, key=str) if isinstance(metrics, set) else metrics:
        found = resolve(metric, outcomes, pos_label)
        name = stem = metric if isinstance(metric, str) else found.name
        number = 1
        while named.setdefault(name, found) != found:
            number += 1
            name = f"{stem}_{number}"
    return named


def is_several(metric: Any) -> bool:
    return isinstance(metric, list | tuple | set | Mapping)


def each_given(metric: Any) -> list[Metric]:
    """A metric, or each of several. The default is left out, as it depends on the model."""
    entries = metric if is_several(metric) else [metric]
    entries = entries.values() if isinstance(entries, Mapping) else entries
    return [as_given(each) for each in entries if each is not None]


def methods_needed(metric: Any) -> set[str]:
    """The response methods that a metric, or any of several, may ask for beside `predict`."""
    return {method for each in each_given(metric) for method in each.methods}


def as_given(metric: Any) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, MADE_SCORER):
        return ScorerMetric(metric)
    if isinstance(metric, str):
        return NAMED.get(metric.removeprefix("neg_")) or _scorer_named(metric)
    raise ValueError(
        "metric must be a name, an object of skcv_theory.metrics, a scorer from make_scorer, or a "
        f"list of those; got {metric!r}."
    )


def _scorer_named(name: str) -> ScorerMetric:
    known = {scorer.removeprefix("neg_"): scorer for scorer in get_scorer_names()}
    plain = name.removeprefix("neg_")
    if plain not in known:
        close = difflib.get_close_matches(plain.lower(), {*known, *NAMED}, n=1)
        raise ValueError(
            f"Unknown metric {name!r}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + "The names are those of sklearn.metrics.get_scorer_names(), with or without 'neg_', "
            "and 'error', 'sensitivity', 'specificity', 'ppv', 'npv', 'observed_to_expected', "
            "'calibration_slope' and 'calibration_intercept'."
        )
    return ScorerMetric(get_scorer(known[plain]), plain)


def _for_several_outputs(metric: Any) -> ScorerMetric:
    found = _scorer_named(metric) if isinstance(metric, str) else as_given(metric)
    if not isinstance(found, ScorerMetric):
        raise ValueError(f"{found.name} needs y to have one output.")
    return found


def _check_pos_label(pos_label: Any, targets: Targets) -> None:
    if targets.classes is None:
        raise ValueError("pos_label names a class, so it needs a classifier.")
    targets.code_of(pos_label)
