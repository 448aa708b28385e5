"""A path's solved columns as dicts and arrays, so that a pickle names none of their classes."""

from typing import Any

from skcv_theory.classifiers._steps.columns import ColumnSteps
from skcv_theory.classifiers._steps.limits import SizedSegmentations
from skcv_theory.classifiers._steps.many_classes import ManyClassSegmentations
from skcv_theory.classifiers._steps.recall import RecallSegmentations, Solution
from skcv_theory.classifiers._steps.two_classes import TwoClassSegmentations, _Ends
from skcv_theory.export.rules import Feature

_TAG = "stored as"
_CLASSES: dict[str, Any] = {
    "column": ColumnSteps,
    "feature": Feature,
    "two classes": TwoClassSegmentations,
    "ends": _Ends,
    "many classes": ManyClassSegmentations,
    "sized": SizedSegmentations,
    "recall": RecallSegmentations,
    "solution": Solution,
}
_TAGS = {kind: tag for tag, kind in _CLASSES.items()}


def to_plain_data(value: Any) -> Any:
    if type(value) in _TAGS:
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return to_plain_data(fields) | {_TAG: _TAGS[type(value)]}
    if isinstance(value, dict):
        return {key: to_plain_data(entry) for key, entry in value.items()}
    return list(map(to_plain_data, value)) if isinstance(value, list) else value


def from_plain_data(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(from_plain_data, value)) if isinstance(value, list) else value
    fields = {key: from_plain_data(entry) for key, entry in value.items() if key != _TAG}
    if _TAG not in value:
        return fields
    kind = _CLASSES[value[_TAG]]
    if issubclass(kind, tuple):
        return kind(**fields)
    restored = object.__new__(kind)
    vars(restored).update(fields)
    return restored
