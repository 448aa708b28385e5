"""Sorting `fit`'s keyword arguments among the estimator, the scorers and the splitter."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import process_routing

from skcv_theory._typing import Column, Estimator
from skcv_theory._utils.columns import with_nulls
from skcv_theory._utils.failures import warn
from skcv_theory._utils.pipelines import final_step
from skcv_theory._utils.routing import routing_enabled, weight_key
from skcv_theory.metrics.scorer_fields import takes_sample_weight
from skcv_theory.model_selection._engine.results import ONLY_METRIC
from skcv_theory.model_selection.scorers import Scorer


class Metadata(NamedTuple):
    fit: dict[str, Any]
    score: dict[str, Any]
    split: dict[str, Any]
    groups: Column | None


def sort_metadata(search: Estimator, params: dict[str, Any], weight_name: str) -> Metadata:
    """Without routing, the fit parameter `weight_name` also weights the scores."""
    if "groups" in params:
        params = params | {"groups": with_nulls(params["groups"])}
    if routing_enabled():
        routed = process_routing(search, "fit", **params)
        score, split = dict(routed.scorer.score), dict(routed.splitter.split)
        groups = split.get("groups", params.get("groups"))
        return Metadata(dict(routed.estimator.fit), _given(score), split, groups)
    fit = {name: value for name, value in params.items() if name != "groups"}
    weights, groups = fit.get(weight_name), params.get("groups")
    score = {} if weights is None or np.isscalar(weights) else {"sample_weight": weights}
    return Metadata(fit, score, {"groups": groups}, groups)


def addressed(estimator: Estimator, params: dict[str, Any]) -> dict[str, Any]:
    """The selectors' shorthand: a plain `sample_weight` goes to a Pipeline's last step."""
    key = weight_key(estimator)
    return {key if name == "sample_weight" else name: v for name, v in _given(params).items()}


def scorers_for(estimator: Estimator, scoring: Any, names: Mapping[str, Any]) -> dict[str, Scorer]:
    """The scorers by the keys of their results, each with those of the `names` that it takes."""
    is_multimetric = isinstance(scoring, list | tuple | set | dict)
    given = {ONLY_METRIC: scoring}
    if is_multimetric:
        given = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    takes = {key: {name: name for name in names} for key in given}
    if names and routing_enabled() and is_multimetric:
        routed = process_routing(
            check_scoring(estimator, scoring), "score", **{name: name for name in names}
        )
        takes = {key: dict(routed[key].score) for key in given}
    elif names and not routing_enabled():
        for key in [key for key in given if not _takes_weights(estimator, given[key])]:
            shown = check_scoring(estimator, given[key])
            warn(
                f"The scoring {f'{key}=' if is_multimetric else ''}{shown} does not support "
                "sample_weight, so its scores are unweighted although the fits are weighted."
            )
            takes[key] = {}
    return {key: Scorer(given[key], takes[key]) for key in given}


def _takes_weights(estimator: Estimator, scoring: Any) -> bool:
    if scoring is None:
        last = final_step(estimator)[1]
        return "sample_weight" in signature(getattr(last, "score", estimator.score)).parameters
    return takes_sample_weight(scoring)


def _given(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
