"""Finding the rules inside Pipelines, searches, thresholds and `OneVsRestClassifier`."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Estimator, Table
from skcv_theory._utils.pipelines import answering, flat_steps, inside
from skcv_theory.export.linear import check_one_score, is_linear_classifier, linear_rule
from skcv_theory.export.raw_rules import Contest, RawRule, in_raw_terms
from skcv_theory.export.rules import LinearRule, Rule, Threshold
from skcv_theory.export.sources import NotExportable
from skcv_theory.export.tables import raw_type
from skcv_theory.export.tracing import ColumnType, check_steps, outputs_of, raw_inputs, steps_of
from skcv_theory.protocols import offers

_CERTIFIED = "skcv_theory", "CertifiedThresholdClassifier"  # by name, as it imports this package


class ExportedPart(NamedTuple):
    """One classifier within a model."""

    steps: list[Estimator]  # the transformers that a row passes first
    classifier: Estimator
    wrappers: list[Estimator]  # those that turn its responses into labels, the innermost first
    types: Sequence[ColumnType] | None = None  # of the raw columns, if a wrapper's `fit` noted them

    @property
    def first(self) -> Estimator:
        """What receives the raw table."""
        return self.steps[0] if self.steps else self.classifier

    @property
    def is_ours(self) -> bool:
        return not is_linear_classifier(self.classifier)

    @property
    def forgets_types(self) -> bool:
        """Whether the raw columns become plain numbers before anything notes what they held."""
        return bool(self.steps) or not self.is_ours


def unwrapped(model: Estimator) -> list[Estimator]:
    """The transformers that a row passes, and last the classifier."""
    return steps_of(model) or [model]


def parts_of(model: Estimator) -> list[ExportedPart]:
    """The model's one part, or one for each class under `OneVsRestClassifier`."""
    *steps, last = unwrapped(model)
    if type(last) is OneVsRestClassifier:
        if hasattr(last, "estimators_") and last.multilabel_:
            raise NotExportable("Cannot export a multilabel model. Export its estimators_ in turn.")
        inner = getattr(last, "estimators_", [last.estimator])
    elif has_threshold(last):
        inner = [getattr(last, "estimator_", last.estimator)]
    elif offers(last, "_rule"):
        inner = []
    elif is_linear_classifier(last):
        check_one_score(last)
        inner = []
    else:
        raise NotExportable(
            f"Cannot export {type(last).__name__}. The model must end in IntervalClassifier, "
            "SparsePerceptron, ScorecardClassifier or a linear classifier of scikit-learn, with "
            "their own ways to fit and predict. A search must have a best_estimator_."
        )
    check_steps(steps)
    types = _noted_types(model)
    return [
        ExportedPart(
            steps + part.steps,
            part.classifier,
            [*part.wrappers, last],
            types if steps else types or part.types,
        )
        for estimator in inner
        for part in parts_of(estimator)
    ] or [ExportedPart(steps, last, [], types)]


def _noted_types(model: Estimator) -> Sequence[ColumnType] | None:
    """Those that a search or a threshold classifier saw, unless a step comes before it."""
    for wrapper in answering(model):
        if (types := vars(wrapper).get("_column_types")) is not None:
            return types
        if any(map(flat_steps, (inside(wrapper) or [])[:-1])):
            return None
    return None


def raw_rule(
    model: Estimator, feature_names: Sequence[str] | None = None, X: Table = None
) -> RawRule | Contest:
    """The whole fitted model, in the terms of the raw table, of which `X` may show some rows."""
    last = unwrapped(model)[-1]
    if not has_threshold(last):  # a fixed one may be unfitted, around a fitted model
        check_is_fitted(last)
    parts = parts_of(model)
    rules = [_traced(part, feature_names, X) for part in parts]
    if len(rules) == 1:
        return rules[0]
    if type(last) is not OneVsRestClassifier:
        raise NotExportable(f"{type(last).__name__} needs a model of two classes.")
    order = 1 if _first_wins_ties() else -1
    return Contest(tuple(last.classes_.tolist()[::order]), tuple(rules[::order]))


def _traced(part: ExportedPart, feature_names: Sequence[str] | None, X: Table) -> RawRule:
    check_is_fitted(part.classifier)
    rule = part.classifier._rule() if part.is_ours else linear_rule(part.classifier)
    for wrapper in part.wrappers:
        if len(rule.classes) != 2:
            raise NotExportable(f"{type(wrapper).__name__} needs a model of two classes.")
        rule = rule.under(threshold_of(wrapper)) if has_threshold(wrapper) else _one(rule, wrapper)
    type_of: Callable[[int], ColumnType] | None = None
    if part.forgets_types and X is not None:
        type_of = cache(partial(raw_type, X, part.first))
    elif part.forgets_types and part.types is not None:
        type_of = part.types.__getitem__
    inputs = outputs_of(part.steps, raw_inputs(part.first, feature_names, type_of))
    return in_raw_terms(rule, inputs, part.forgets_types)


def _one(rule: Rule, one_vs_rest: Estimator) -> Rule:
    """The rule of one class against the rest, which goes by its score, whatever its threshold."""
    if not isinstance(rule, LinearRule):
        second = rule.probabilities[:, 1]
        rule = replace(rule, probabilities=np.column_stack([1 - second, second]))
    rule = rule.under(Threshold("decision_function", 0.0, positive=0))
    classes = one_vs_rest.classes_.tolist()
    return replace(rule, classes=tuple(classes)) if len(classes) == 2 else rule


def _first_wins_ties() -> bool:
    """Whether `OneVsRestClassifier` gives a tie to the first class. Its versions differ."""
    tied = OneVsRestClassifier(DummyClassifier()).fit([[0]] * 3, [0, 1, 2])
    return tied.predict([[0]])[0] == 0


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
