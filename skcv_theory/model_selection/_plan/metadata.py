"""Sorting `fit`'s keyword arguments among the estimator, the scorers and the splitter."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.metadata_routing import process_routing

from skcv_theory._typing import Column, Estimator
from skcv_theory._utils.columns import with_nulls
from skcv_theory._utils.pipelines import routing_enabled, weight_key


class Metadata(NamedTuple):
    """The keyword arguments of `fit`, by who takes them."""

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
        return Metadata(dict(routed.estimator.fit), _without_none(score), split, groups)
    fit = {name: value for name, value in params.items() if name != "groups"}
    weights, groups = fit.get(weight_name), params.get("groups")
    score = {} if weights is None or np.isscalar(weights) else {"sample_weight": weights}
    return Metadata(fit, score, {"groups": groups}, groups)


def addressed(estimator: Estimator, params: dict[str, Any]) -> dict[str, Any]:
    """The selectors' shorthand: a plain `sample_weight` goes to a Pipeline's last step."""
    key = weight_key(estimator)
    return {
        key if name == "sample_weight" else name: v for name, v in _without_none(params).items()
    }


def _without_none(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
