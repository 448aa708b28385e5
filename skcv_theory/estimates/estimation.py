"""Approximate intervals for any metric, from an estimator or from its predictions."""

from typing import Any

from skcv_theory._typing import Column, Estimator, Seed, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.seeds import generator
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.request import IntervalRequest, collect_both
from skcv_theory.estimates.bootstrap import bootstrap_estimate
from skcv_theory.estimates.estimate import Estimates
from skcv_theory.estimates.resampling import Resampler
from skcv_theory.metrics.names import is_several


def estimate_interval(
    estimator: Estimator,
    X: Table,
    y: Column,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "both",
    groups: Column | None = None,
    block_length: int | None = None,
    versus: Estimator | None = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
) -> Any:
    """An approximate interval for any metric of a fitted model, by the bootstrap.

    It can miss more often than `delta`, above all on few rows or heavy tails. Prefer `certify`
    where that has an answer.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Neither it nor its preprocessing may have been fitted on these rows.
    X, y : array-like
        The holdout.
    metric : str, metric object, scorer, or a list of them, optional
        Anything that `certify` takes, any scorer name of scikit-learn, or a `make_scorer` object.
    delta : float, default=0.05
        How often the interval, or any of a list, is meant to miss.
    side : {"both", "worst"}, default="both"
        "worst" gives a lower limit on a score, and an upper limit on a loss.
    groups : array-like, optional
        Each row's group, to draw whole groups.
    block_length : int, optional
        For rows in time order: draw blocks of this many consecutive rows.
    versus : fitted estimator, optional
        The interval is then for the value of `estimator` minus the value of this one.
    pos_label : label, optional
        The class that recall, average precision and the like speak of. The default is
        `classes_[1]`.
    n_resamples : int, default=2000
        How many resamples to draw.
    random_state : int, RandomState or None, default=0
        Seeds the resamples.

    Returns
    -------
    Estimate, or for a list a mapping from name to Estimate
    """
    evidence, rival = collect_both(estimator, versus, X, y, metric, groups=groups)
    return estimate_evidence(
        evidence,
        metric,
        delta=delta,
        side=side,
        block_length=block_length,
        pos_label=pos_label,
        n_resamples=n_resamples,
        random_state=random_state,
        versus=rival,
    )


def estimate_evidence(
    evidence: HoldoutPredictions,
    metric: Any = None,
    *,
    delta: float = 0.05,
    side: str = "both",
    block_length: int | None = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    versus: HoldoutPredictions | None = None,
) -> Any:
    """`estimate_interval`, for responses that are already known."""
    n_resamples = check_count("n_resamples", n_resamples, 2)
    question = IntervalRequest.of(evidence, versus, metric, pos_label, delta, side)
    resampler, rng = (
        Resampler(len(evidence.y), evidence.groups, block_length),
        generator(random_state),
    )
    found = {
        name: bootstrap_estimate(question, each, resampler, n_resamples, rng)
        for name, each in question.metrics.items()
    }
    return Estimates(found) if is_several(metric) else next(iter(found.values()))
