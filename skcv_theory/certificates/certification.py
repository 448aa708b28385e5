"""From a model's responses on unseen rows to a certificate."""

from typing import Any

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory.certificates.certificate import Certificate, Certificates
from skcv_theory.certificates.limits import limits_of, why_no_limits
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.request import IntervalRequest, collect_both
from skcv_theory.certificates.sampling import ByClass, Grouped, Independent
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.names import is_several


def certify(
    estimator: Estimator,
    X: Table,
    y: Column,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "worst",
    groups: Column | None = None,
    class_mix: Any = None,
    versus: Estimator | None = None,
    pos_label: Any = None,
    n_candidates: int = 1,
) -> Any:
    """Bound a metric of a fitted model, from rows that it has not seen.

    The result is true at any number of rows. Where no bound exists, a `ValueError` says why, and
    names the way out. Weighted rows are not covered: for weights by class, use `class_mix` or
    `metrics.Cost`.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Neither it nor its preprocessing may have been fitted on these rows.
    X, y : array-like
        The holdout: a plain random sample, unless `groups` or `class_mix` says otherwise.
    metric : str, metric object, scorer, or a list of them, optional
        A name of scikit-learn's, with or without `neg_`, or an object of `skcv_theory.metrics`.
        The default is "accuracy", or "median_absolute_error" for a regressor.
    delta : float, default=0.05
        The probability that the certificate, or any of a list, is false.
    side : {"worst", "both"}, default="worst"
        "worst" gives a lower limit on a score, and an upper limit on a loss.
    groups : array-like, optional
        Each row's group, where whole groups are the independent units.
    class_mix : "observed" or dict, optional
        For rows that were drawn class by class: each class's share among the rows to come.
    versus : fitted estimator, optional
        The certificate is then on the value of `estimator` minus the value of this one.
    pos_label : label, optional
        The class that recall, precision and the like speak of. The default is `classes_[1]`.
    n_candidates : int, default=1
        How many models, or pairs with `versus`, were compared on these rows, all of them fixed
        beforehand.

    Returns
    -------
    Certificate, or for a list a mapping from name to Certificate
    """
    evidence, rival = collect_both(
        estimator, versus, X, y, metric, groups=groups, n_candidates=n_candidates
    )
    return certify_evidence(
        evidence,
        metric,
        delta=delta,
        side=side,
        class_mix=class_mix,
        pos_label=pos_label,
        versus=rival,
    )


def certify_evidence(
    evidence: HoldoutPredictions,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "worst",
    class_mix: Any = None,
    pos_label: Any = None,
    versus: HoldoutPredictions | None = None,
) -> Any:
    """`certify`, for responses that are already known."""
    question = _certifiable(evidence, versus, metric, pos_label, delta, side)
    sampling = _sampling(question, class_mix)
    found = {name: _certify(question, each, sampling) for name, each in question.metrics.items()}
    return Certificates(found) if is_several(metric) else next(iter(found.values()))


def _certifiable(evidence: HoldoutPredictions, *arguments: Any) -> IntervalRequest:
    if evidence.y.ndim > 1:
        raise ValueError(
            f"A certificate needs y to have one output, and it has {evidence.y.shape[1]}; "
            "estimate_interval gives an approximate interval."
        )
    question = IntervalRequest.of(evidence, *arguments)
    for metric in question.metrics.values():
        if reason := why_no_limits(metric, evidence.groups is not None):
            raise ValueError(reason)
    return question


def _sampling(question: IntervalRequest, class_mix: Any) -> Independent:
    targets, groups = question.targets, question.evidence.groups
    if groups is not None and class_mix is not None:
        raise ValueError(
            "groups and class_mix cannot go together: rows are drawn either group by group or "
            "class by class."
        )
    if groups is not None:
        return Grouped(targets, groups)
    return Independent(targets) if class_mix is None else ByClass.of(targets, class_mix)


def _certify(question: IntervalRequest, metric: Metric, sampling: Independent) -> Certificate:
    weights, mix = sampling.weights, None
    if isinstance(sampling, ByClass):
        mix = tuple(zip(question.targets.labels, sampling.shares.tolist(), strict=True))
        weights = weights if metric.depends_on_mix(question.targets) else None
    limits = limits_of(metric, sampling, question.models)
    observed = question.observed(metric, weights)
    return Certificate(
        **question.described(metric, weights),
        **question.interval(metric, observed, lambda side: limits.at(side, question.level)),
        observed=observed,
        method=limits.method,
        class_mix=mix,
    )
