"""The pickled classifiers and paths of releases 0.1.0 and 0.2.0, as today's code needs them.

Their probabilities stay as they were, since a threshold around them must keep its labels. Where
those include class weights or `min_recall`, `_has_real_rates` keeps them from being shown as rates.
"""

from typing import Any, TypeAlias

import numpy as np

from skcv_theory.classifiers._scorecards.rates import pooled_rates
from skcv_theory.classifiers._steps.many_classes import ManyClassSegmentations
from skcv_theory.classifiers._steps.segmentation import sparse_weights
from skcv_theory.export.rules import Feature

State: TypeAlias = dict[str, Any]


def upgraded_interval(state: State) -> State:
    if "n_features_in_" in state:
        state["_has_real_rates"] = state["class_weight"] is None and not state["min_recall"]
    if "probabilities_" in state:
        state["_votes"] = state["probabilities_"]
        # A stored calibrator was fitted on the probabilities, and would prefer decision_function.
        state["_lacks_scores"] = True
        state["_feature"] = _fields(state["_feature"]) if state.get("_feature") else None
    return state


def upgraded_perceptron(state: State) -> State:
    if "support_" in state:
        state["_features"] = _linear_features(state["support_"].tolist(), state.get("_features"))
    return state


def upgraded_scorecard(state: State) -> State:
    if "_is_weighted" in state:
        state["_has_real_rates"] = not state.pop("_is_weighted") or state["class_weight"] is None
    if "points_" in state:
        state["_features"] = list(map(_fields, state["_features"]))
        state["counts_"] = state["_weighted_rates"] = None
    return state


def upgraded_interval_path(state: State) -> State:
    for column in state["columns"].values():
        feature, solved = vars(column).get("feature"), column.segmentations
        column.feature = feature and Feature(**_fields(feature))
        if isinstance(solved, ManyClassSegmentations):
            by_run = np.diff(vars(solved).pop("before"), axis=0)
            runs, codes = np.nonzero(by_run)
            solved._entries = sparse_weights(runs, codes, by_run[runs, codes], len(by_run))
            solved._n_classes = by_run.shape[1]
    return state


def upgraded_rule_path(state: State) -> State:
    if "levels" in state:
        rules = {size: _linear_rule(*level) for size, level in enumerate(state.pop("levels"), 1)}
    else:
        rules = {size: _card(*card) for size, card in state.pop("cards").items()}
    return state | {"rules": rules}


def _linear_rule(rule: Any, error_rate: float, is_optimal: bool, features: Any = ()) -> State:
    _, support, coef, intercept = rule
    return {
        "support": support,
        "coef": coef,
        "intercept": intercept,
        "features": _linear_features(support, features),
        "error_rate": error_rate,
        "is_optimal": is_optimal,
    }


def _card(features: Any, conditions: Any, points: Any, tally: Any, is_optimal: bool) -> State:
    threshold, error_rate, totals, negative, positive = tally
    return {
        "features": list(map(_fields, features)),
        "conditions": list(conditions),
        "points": points,
        "is_optimal": is_optimal,
        "threshold": threshold,
        "error_rate": error_rate,
        "totals": totals,
        "counts": None,
        "rates": pooled_rates(np.column_stack([negative, positive])),
        "weighted_rates": None,
    }


def _linear_features(support: Any, features: Any) -> list[State]:
    return list(map(_fields, features)) if features else [{"index": index} for index in support]


def _fields(feature: Feature) -> State:
    return {name.replace("gaps", "missing"): value for name, value in vars(feature).items()}
