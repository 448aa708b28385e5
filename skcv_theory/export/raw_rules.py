"""Rules in the terms of the raw table."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from skcv_theory._utils.columns import is_missing
from skcv_theory.export.rules import Condition, Feature, LinearRule, PointsRule, Rule, StepRule
from skcv_theory.export.sources import Formula, Lookup, NotExportable, RawColumn, Source
from skcv_theory.export.tracing import MOST_CATEGORIES, Inputs
from skcv_theory.export.values import TIME_KINDS, as_number

_FEWEST_IDENTIFIERS = 20


@dataclass(frozen=True)
class RawSteps:
    segments: Lookup  # to an index into the rule's arrays
    rule: StepRule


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


def in_raw_terms(rule: Rule, inputs: Inputs, forgets_types: bool) -> RawRule:
    """The rule of a classifier that receives `inputs`."""

    def source(feature: Feature) -> Source:
        found = inputs(feature.index)
        if forgets_types:
            _check_against_fit(found, feature)
        return _typed(found, feature, forgets_types)

    if isinstance(rule, StepRule):
        return RawSteps(source(rule.feature).segments(rule.thresholds), rule)
    sources = tuple(map(source, rule.features))
    if isinstance(rule, LinearRule):
        return RawLinear(tuple(s.mapped(_number_or_refusal) for s in sources), rule)
    return RawPoints(tuple(map(_answers, sources, rule.conditions)), rule)


def _check_against_fit(source: Source, feature: Feature) -> None:
    """Catch what the steps do not reveal, from the values that the classifier received."""
    column = source.column
    if feature.has_missing and not any(map(is_missing, [source.missing, *source.cases.values()])):
        raise NotExportable(
            f"Column {column.name!r} still had missing values after its imputer, which fills "
            "either NaN or None. SQL has one NULL for both. Write them as the imputer's "
            "missing_values, as with X.where(X.notna(), np.nan), and fit again."
        )
    if column.seen_as in TIME_KINDS and _was_read_as_number(source, feature):
        raise NotExportable(
            f"Column {column.name!r} holds {column.seen_as}s, which the steps before the "
            "classifier turned into counts of ticks. SQL cannot repeat that. Let the column reach "
            "the classifier as it is, or convert it to numbers in the table, and fit again."
        )
    if column.n_categories > _FEWEST_IDENTIFIERS:
        _check_names_nobody(column, feature.n_rows)


def _check_names_nobody(column: RawColumn, n_rows: int | None) -> None:
    """Refuse an encoder that knows a category for every other training row, or that may."""
    found = f"Column {column.name!r} has {column.n_categories:,} categories"
    way_out = (
        "Drop the column, or encode it with OneHotEncoder(min_frequency=10, "
        "handle_unknown='infrequent_if_exist'), and fit again."
    )
    if n_rows is None and column.n_categories > MOST_CATEGORIES:
        raise NotExportable(f"{found}, so the rule would name single rows. {way_out}")
    if n_rows is None and not column.has_repeats:
        raise NotExportable(
            f"{found}, so the rule would name single rows, unless rows share them. If they do, "
            f"pass enough rows as X to show it (and y for a text). Otherwise: {way_out}"
        )
    if n_rows and column.n_categories > n_rows / 2:
        raise NotExportable(
            f"{found} in {n_rows:,} rows, so the rule would name single rows. {way_out}"
        )


def _was_read_as_number(source: Source, feature: Feature) -> bool:
    """Whether the first step took the raw column's values for numbers."""
    if isinstance(source.other, Formula):
        return feature.kind == "number"
    return any(isinstance(value, Real) for value in source.cases)


def _typed(source: Source, feature: Feature, forgets_types: bool) -> Source:
    """The source, with what the classifier's view of it tells about the raw column."""
    may_hide_boolean = source.column.seen_as != "number"
    if not isinstance(source.other, Formula):
        zero_one = may_hide_boolean and bool(source.cases) and source.cases.keys() <= {0, 1}
        return source.with_column(kind="category", may_be_boolean=zero_one)
    if feature.kind == "boolean":
        cases = {False: 0.0, True: 1.0} | source.cases
        return Source(replace(source.column, kind="category"), source.missing, cases, None)
    zero_one = source.column.seen_as == "boolean"
    is_unseen = forgets_types and source.column.seen_as is None and bool(feature.n_rows)
    if is_unseen and feature.kind == "number" and feature.n_values <= 3:
        images = source.other(0.0), source.other(1.0), source.missing
        numbers = [image for image in images if isinstance(image, int | float)]
        zero_one = all(np.isclose(end, numbers).any() for end in (feature.low, feature.high))
    return source.with_column(kind=feature.kind, may_be_boolean=zero_one)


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
