"""The wrappers that label a row by comparing a classifier's response with a threshold."""

import math
from copy import copy

from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Estimator
from skcv_theory.export.rules import Threshold

_CERTIFIED = "skcv_theory", "CertifiedThresholdClassifier"  # by name, as it imports this package


def has_threshold(model: Estimator) -> bool:
    """Whether it is one of the three wrappers. A subclass may predict in any way."""
    kind = type(model)
    is_certified = (kind.__module__.partition(".")[0], kind.__name__) == _CERTIFIED
    return is_certified or kind in (FixedThresholdClassifier, TunedThresholdClassifierCV)


def threshold_of(wrapper: Estimator) -> Threshold:
    if isinstance(wrapper, FixedThresholdClassifier):
        method, label = _method(wrapper), wrapper.pos_label
        usual = 0.5 if method == "predict_proba" else 0.0
        value = usual if wrapper.threshold == "auto" else wrapper.threshold
    elif isinstance(wrapper, TunedThresholdClassifierCV):
        check_is_fitted(wrapper, "best_threshold_")
        method, value, label = _method(wrapper), wrapper.best_threshold_, _tuned_label(wrapper)
    else:
        check_is_fitted(wrapper, "threshold_")
        method, value, label = wrapper.response_method_, wrapper.threshold_, wrapper.pos_label_
    positive = 1 if label is None else wrapper.classes_.tolist().index(label)
    return Threshold(method, float(value), positive, getattr(wrapper, "_shifts_scores", False))


def _method(wrapper: Estimator) -> str:
    if wrapper.response_method != "auto":
        return wrapper.response_method
    return "predict_proba" if hasattr(wrapper, "predict_proba") else "decision_function"


def _tuned_label(tuned: Estimator) -> object:
    """The positive class, which only its scorer knows: the answer when every score passes."""
    probe = copy(tuned)
    probe.estimator_ = DummyClassifier().fit([[0], [0]], tuned.classes_)
    probe.response_method, probe.best_threshold_ = "predict_proba", -math.inf
    return probe.predict([[0]])[0]
