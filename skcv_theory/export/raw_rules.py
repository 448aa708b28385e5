"""Rules in the terms of the raw table."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from skcv_theory._utils.failures import warn
from skcv_theory._utils.rows import is_missing
from skcv_theory.export.rules import Condition, Feature, LinearRule, PointsRule, Rule, StepRule
from skcv_theory.export.sources import Formula, Lookup, NotExportable, Source
from skcv_theory.export.tracing import Inputs
from skcv_theory.export.values import as_number

_TICKS = 1e14, 1e19  # from 1973 in microseconds to 2286 in nanoseconds


@dataclass(frozen=True)
class RawSteps:
    segments: Lookup  # to an index into `labels` and `rates`
    labels: tuple[Any, ...]
    rates: tuple[float, ...]


@dataclass(frozen=True)
class RawLinear:
    sources: tuple[Source, ...]
    rule: LinearRule


@dataclass(frozen=True)
class RawPoints:
    answers: tuple[Lookup, ...]  # to whether each condition holds
    rule: PointsRule


RawRule: TypeAlias = RawSteps | RawLinear | RawPoints


@dataclass(frozen=True)
class Contest:
    """The class whose rule gives the highest score. Of equal scores, the first wins."""

    classes: tuple[Any, ...]
    rules: tuple[RawRule, ...]


def in_raw_terms(rule: Rule, inputs: Inputs, has_steps: bool) -> RawRule:
    """The rule of a classifier that receives `inputs`."""

    def source(feature: Feature) -> Source:
        found = inputs(feature.index)
        if has_steps:
            _check_against_fit(found, feature)
        return _typed(found, feature, has_steps)

    if isinstance(rule, StepRule):
        segments = source(rule.feature).segments(rule.thresholds)
        return RawSteps(segments, (*rule.labels, rule.missing_label), rule.rates)
    sources = tuple(map(source, rule.features))
    if isinstance(rule, LinearRule):
        return RawLinear(tuple(s.mapped(_number_or_refusal) for s in sources), rule)
    return RawPoints(tuple(map(_answers, sources, rule.conditions)), rule)


def relabelled(raw: RawRule, classes: tuple[Any, Any]) -> RawRule:
    """The rule as `OneVsRestClassifier` applies it to two classes."""
    if isinstance(raw, RawSteps):
        return replace(raw, labels=tuple(classes[rate > 0.5] for rate in raw.rates))
    if isinstance(raw, RawLinear):
        return replace(raw, rule=replace(raw.rule, classes=classes))
    return replace(raw, rule=replace(raw.rule, classes=classes))


def _check_against_fit(source: Source, feature: Feature) -> None:
    """Catch what the steps do not reveal, from the values that the classifier received."""
    name, formula = source.column.name, source.other
    if feature.has_gaps and not any(map(is_missing, [source.missing, *source.cases.values()])):
        raise NotExportable(
            f"Column {name!r} still had gaps after its imputer, which fills either NaN or None. "
            "SQL has one NULL for both. Write the gaps as the imputer's missing_values, as with "
            "X.where(X.notna(), np.nan), and fit again."
        )
    if feature.kind == "number" and isinstance(formula, Formula):
        slope, offset, _, _ = formula.line()
        if slope and _TICKS[0] < (feature.high - offset) / slope < _TICKS[1]:
            warn(
                f"Column {name!r} has numbers as large as the ticks that scikit-learn's steps make "
                "of dates. If it holds dates, the export is wrong: turn them into numbers first."
            )


def _typed(source: Source, feature: Feature, has_steps: bool) -> Source:
    """The source, with what the classifier's view of it tells about the raw column."""
    if not isinstance(source.other, Formula):
        zero_one = bool(source.cases) and all(value in (0, 1) for value in source.cases)
        return replace(
            source, column=replace(source.column, kind="category", may_be_boolean=zero_one)
        )
    if feature.kind == "boolean":
        cases = {False: 0.0, True: 1.0} | source.cases
        return Source(replace(source.column, kind="category"), source.missing, cases, None)
    zero_one = False
    if has_steps and feature.kind == "number" and feature.n_values <= 3:
        images = source.other(0.0), source.other(1.0), source.missing
        numbers = [image for image in images if isinstance(image, int | float)]
        zero_one = all(np.isclose(end, numbers).any() for end in (feature.low, feature.high))
    return replace(
        source, column=replace(source.column, kind=feature.kind, may_be_boolean=zero_one)
    )


def _number_or_refusal(value: Any) -> float | None:
    return None if is_missing(value) else float(value)


def _answers(source: Source, condition: Condition) -> Lookup:
    if condition.value is None:
        asked = source.recoded({}, True, False).lookup()
        return asked.mapped(lambda missing: missing == (condition.operator == "is missing"))
    if condition.operator in ("<=", ">"):
        side = int(condition.operator == ">")
        return source.segments([as_number(condition.value)]).mapped(lambda found: found == side)
    equal = condition.operator == "is"
    if source.column.kind == "category":
        return source.recoded({condition.value: equal}, False, not equal).lookup()
    value = as_number(condition.value)
    segments = source.segments([math.nextafter(value, -math.inf), value])
    return segments.mapped(lambda found: found >= 0 and (found == 1) == equal)
