"""Predictions from a log or a file, in the form in which an estimator would have given them."""

import math
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._typing import Array, Column, Table
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.columns import (
    as_column,
    check_spelling,
    columns_by_class,
    listed,
    repeated_groups,
)
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.metrics.base import Metric
from skcv_theory.metrics.losses import Cost
from skcv_theory.metrics.names import each_given
from skcv_theory.metrics.outcomes import Targets, check_same_kind, finite_numbers, reaches

_MOST_LIKELY_CLASSES = 10


def from_columns(
    y_true: Column,
    predictions: Table,
    versus: Table | None,
    metric: Any,
    threshold: Any,
    labels: Column | None,
    name: Any,
    pos_label: Any,
    groups: Column | None,
    n_candidates: int = 1,
) -> tuple[HoldoutPredictions, HoldoutPredictions | None]:
    """The arguments of `certify_predictions` as one model's predictions, and its rival's."""
    y, n_candidates = as_column(y_true, "y_true"), check_count("n_candidates", n_candidates)
    tables = {"predictions": predictions}
    if versus is not None:
        tables["versus"] = versus
    arrays = [_checked(table, argument, y) for argument, table in tables.items()]
    cuts = [_checked_threshold(each) for each in _for_each("threshold", threshold, len(tables))]
    names = _names(name, len(tables))
    metrics = each_given(metric)

    is_about_classes = any(each is not None for each in (labels, pos_label, *cuts))
    if _is_regression(y, arrays[0], metrics, is_about_classes):
        classes, responses = None, [{"predict": array} for array in arrays]
    elif y.ndim > 1:
        if is_about_classes:
            raise ValueError("threshold, labels and pos_label need y_true to be one column.")
        classes, responses = np.arange(y.shape[1]), [{"predict": array} for array in arrays]
    else:
        needs_labels = not metrics or any(each.methods == ("predict",) for each in metrics)
        # One column with no threshold holds labels, unless all the metrics need scores.
        predicted = {
            place: array
            for place, array in enumerate(arrays)
            if needs_labels and array.ndim == 1 and cuts[place] is None
        }
        order = _labels(y, labels, list(predicted.values()), pos_label, metrics)
        classes, responses = np.array(sorted(order)), []
        for place, table in enumerate(tables.values()):
            by_method = {"predict": arrays[place]}
            if place not in predicted:
                by_method = _of_scores(table, arrays[place], order, pos_label, cuts[place])
            responses.append(_those_needed(by_method, metrics))
    first, *rival = (
        HoldoutPredictions(model=model, y=y, classes=classes, responses=by_method, threshold=cut)
        for model, by_method, cut in zip(names, responses, cuts, strict=True)
    )
    delta_share = DeltaShare.equal(n_candidates)
    first = replace(first, groups=repeated_groups(groups, len(y)), **delta_share._asdict())
    return first, rival[0] if rival else None


def _checked(table: Table, argument: str, y: Array) -> Array:
    array = as_column(table, argument)
    if len(array) != len(y):
        raise ValueError(
            f"The lengths are inconsistent: y_true has {len(y):,} rows, but {argument} has "
            f"{len(array):,}."
        )
    if array.ndim > 2:
        raise ValueError(f"{argument} must be a column or a table; got shape {array.shape}.")
    return array


def _checked_threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    return check_between("threshold", threshold, -math.inf, math.inf, closed="[]")


def _for_each(argument: str, value: Any, n_models: int) -> list[Any]:
    if np.ndim(value) == 0:
        return [value] * n_models
    if n_models != 2 or len(value) != 2:
        raise ValueError(f"{argument} must be one value, or with versus a pair; got {value!r}.")
    return list(value)


def _names(name: Any, n_models: int) -> list[str]:
    if np.ndim(name) > 0:
        return list(map(str, _for_each("name", name, n_models)))
    return [str(name or "the model"), "the other model"][:n_models]


def _is_regression(y: Array, first: Array, metrics: list[Metric], is_about_classes: bool) -> bool:
    tasks = {metric.task for metric in metrics} - {None}
    if tasks == {"regressor"} and is_about_classes:
        raise ValueError(
            f"{metrics[0].name} is a metric of numbers, so it takes no threshold, labels or "
            "pos_label."
        )
    cannot_be_numbers = is_about_classes or y.dtype.kind not in "iuf" or first.ndim > y.ndim
    if tasks or cannot_be_numbers:
        return tasks == {"regressor"}
    # The metric is a scorer or the user's own loss, so only the values can tell.
    if _has_fractions(y) or first.dtype.kind not in "iuf":
        return _has_fractions(y)
    true_values = set(_distinct(y))
    if _has_fractions(first):
        return len(true_values) > 2
    predicted_values = set(_distinct(first))
    are_nested = predicted_values <= true_values or true_values <= predicted_values
    return len(true_values) > _MOST_LIKELY_CLASSES and not are_nested


def _labels(
    y: Array, labels: Column | None, predicted: list[Array], pos_label: Any, metrics: list[Metric]
) -> list[Any]:
    """The classes in the order of the columns: those that were given, or else those that occur."""
    if any(map(_has_fractions, predicted)):
        raise ValueError(
            "The predictions are scores, and the metric needs labels. Pass threshold=, the score "
            "at or above which a row is positive."
        )
    if _has_fractions(y):
        raise ValueError("y_true is continuous, and the metric needs classes.")
    if labels is not None:
        order = as_column(labels, "labels").tolist()
        if np.ndim(order) != 1 or len(order) < 2 or len(set(order)) < len(order):
            raise ValueError(f"labels must list two or more classes, each once; got {labels!r}.")
        true_values = set(_distinct(y))
        if not true_values <= set(order):
            raise ValueError(
                f"y_true has {listed(sorted(true_values))}, but labels is {listed(order)}."
            )
        if order != sorted(order) and any(isinstance(metric, Cost) for metric in metrics):
            raise ValueError("A cost matrix goes by the sorted classes, so labels must be sorted.")
        return order
    true_values = occurring = set(_distinct(y))
    for predicted_values in (set(_distinct(array)) for array in predicted):
        # A stray value beside two classes is far more often a score or a slip than a third class.
        is_plausible = len(true_values) > 2 or len(predicted_values) == 2
        may_add_classes = true_values < predicted_values and is_plausible
        if not (predicted_values <= true_values or may_add_classes):
            raise ValueError(
                f"y_true has the labels {listed(sorted(true_values))}, but the predictions have "
                f"{listed(sorted(predicted_values))}. Spell them alike; or, if they are scores, "
                "pass threshold=; or, if all are classes, list them as labels=."
            )
        occurring = occurring | (predicted_values - occurring)  # of 1 and 1.0, y's stays
    classes = with_positive_class(sorted(occurring), pos_label)
    check_spelling(classes, [], "y_true", advice=" If they are classes, list them as labels=.")
    if len(classes) == 1:
        raise ValueError(f"y_true has only one class, {classes[0]!r}. Name them all with labels=.")
    return classes


def with_positive_class(labels: list[Any], pos_label: Any) -> list[Any]:
    """The sorted classes. Rows of a single class may simply have had no event."""
    if len(labels) > 1 or pos_label is None or pos_label in labels:
        return labels
    check_same_kind(np.array([pos_label]), np.array(labels))
    return sorted([*labels, pos_label])


def _of_scores(
    table: Table, array: Array, order: list[Any], pos_label: Any, threshold: float | None
) -> dict[str, Array]:
    """The responses that one column of scores, or a column of probabilities a class, stands for."""
    name, classes = "the predictions, as scores,", np.array(sorted(order))
    scores = finite_numbers(array, name, np.float32 if array.dtype == np.float32 else float)
    if len(classes) > 2 and (scores.ndim == 1 or threshold is not None):
        raise ValueError(
            f"A threshold, or one column of scores, needs two classes, and there are "
            f"{len(classes):,}: {listed(order)}. Give labels, or probabilities for each class."
        )
    if scores.ndim == 2:
        scores = scores[:, _column_order(table, scores, order)]
        if threshold is None:
            return {"predict_proba": scores, "predict": classes[scores.argmax(axis=1)]}
    code = Targets(classes, classes).code_of(pos_label)
    if scores.ndim == 2:
        responses, scores = {"predict_proba": scores}, scores[:, code]
    else:
        responses = {"decision_function": scores if code == 1 else -scores}
        if 0 <= scores.min() <= scores.max() <= 1:
            pair = (1 - scores, scores) if code == 1 else (scores, 1 - scores)
            responses["predict_proba"] = np.column_stack(pair)
    if threshold is not None:
        as_given = scores.astype(array.dtype) if array.dtype.kind == "f" else scores
        is_positive = reaches(as_given, threshold)
        responses["predict"] = classes[np.where(is_positive, code, 1 - code)]
    return responses


def _column_order(table: Table, probabilities: Array, order: list[Any]) -> list[int]:
    """The column of each sorted class. Columns that bear the classes' names go by those."""
    if probabilities.shape[1] != len(order):
        raise ValueError(
            f"There are {probabilities.shape[1]:,} columns of probabilities for the "
            f"{len(order):,} classes {listed(order)}. Name each column's class with labels=."
        )
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError("The predictions' columns must be probabilities, with values in [0, 1].")
    if np.abs(probabilities.sum(axis=1) - 1).max() > 0.005 * len(order) + 1e-9:  # two decimals
        raise ValueError("The predictions' columns must be probabilities that add up to 1.")
    listed_order = [order.index(label) for label in sorted(order)]
    if (named := columns_by_class(table, sorted(order))) is None:
        return listed_order
    are_numbered = list(nw.from_native(table).columns) == list(range(len(order)))
    if are_numbered and order != sorted(order) and named != listed_order:
        raise ValueError(
            f"The columns are named 0, 1 and so on, as a frame's are by default, but labels is "
            f"{listed(order)}. If labels gives their order, pass an array; if the names are their "
            "classes, sort labels."
        )
    return named


def _those_needed(responses: dict[str, Array], metrics: list[Metric]) -> dict[str, Array]:
    for metric in metrics:
        if responses.keys() & set(metric.methods):
            continue
        if "decision_function" in responses:
            raise ValueError(
                f"{metric.name} needs probabilities, and some predictions lie outside [0, 1]."
            )
        raise ValueError(
            f"{metric.name} needs scores or probabilities. To have it beside a metric of labels, "
            "pass the scores and threshold=."
        )
    needed = {"predict"}.union(*(metric.methods for metric in metrics))
    return {method: values for method, values in responses.items() if method in needed}


def _distinct(values: Array) -> list[Any]:
    return list(set(values.tolist())) if values.dtype.kind in "OUS" else np.unique(values).tolist()


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())
