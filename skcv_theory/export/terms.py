"""A linear rule as weights on raw columns, with the scalers folded in."""

import math
from collections import Counter
from typing import NamedTuple

from skcv_theory.export.phrases import all_values
from skcv_theory.export.raw_rules import RawLinear
from skcv_theory.export.rounding import ALL_DIGITS, Rounder, to_digits
from skcv_theory.export.sources import Formula, Source
from skcv_theory.export.values import number_text, value_text

_SCORE_TOLERANCE = 1e-4  # of the range of the scores, for the default number of digits


class Term(NamedTuple):
    weight: float
    factor: str  # empty for the constant
    size: float = 1.0  # about the largest value of the factor


def linear_terms(raw: RawLinear, rounder: Rounder) -> list[Term]:
    """The terms before rounding, with the constant last. `rounder` serves within the factors."""
    rule = raw.rule
    terms, constants = [], [rule.intercept]
    for source, feature, weight in zip(raw.sources, rule.features, rule.weights, strict=True):
        if isinstance(source.other, Formula):
            slope, offset, _, _ = source.other.line()
            constants.append(weight * offset)
            if slope:
                size = max(abs((end - offset) / slope) for end in (feature.low, feature.high))
                terms.append(Term(weight * slope, _factor(source, rounder), size))
        else:
            known = Counter(value for value in source.cases.values() if value is not None)
            commonest = max(known, key=known.__getitem__, default=0.0)
            usual = commonest if source.other is None else source.other
            constants.append(weight * usual)
            terms += [
                Term(weight * (value - usual), f"[{phrase}]")
                for value, phrase in all_values(source.lookup(), rounder).items()
                if value not in (None, usual)
            ]
    constant = math.fsum(constants)
    if abs(constant) < 1e-15 * max(map(abs, constants)):  # all that is left of terms that cancel
        constant = 0.0
    return [*terms, Term(constant, "")] if constant or not terms else terms


def digits_for_weights(raw: RawLinear, least: int) -> int:
    """Enough digits for columns that lie far from zero, whose terms nearly cancel."""
    terms = linear_terms(raw, Rounder(least, keeps_decimals=True))
    pairs = zip(raw.rule.weights, raw.rule.features, strict=True)
    spread = sum(abs(weight) * (feature.high - feature.low) for weight, feature in pairs)
    for digits in range(least, ALL_DIGITS):
        error = sum(abs(to_digits(t.weight, digits) - t.weight) * t.size for t in terms)
        if not spread or error <= _SCORE_TOLERANCE * spread:
            return digits
    return ALL_DIGITS


def sum_text(terms: list[Term], rounder: Rounder) -> str:
    parts = [
        f"{'-' if weight < 0 else '+'} {number_text(abs(rounder(weight)))}"
        + (f" * {factor}" if factor else "")
        for weight, factor, _ in terms
    ]
    sign, first = parts[0].split(" ", 1)
    return " ".join([sign.strip("+") + first, *parts[1:]])


def _factor(source: Source, rounder: Rounder) -> str:
    """The raw column, with its limits and with what stands in for its missing values."""
    slope, offset, low, high = source.other.line()

    def shown(number: float) -> str:
        return value_text(rounder(number, abs(offset / slope)))

    factor = value_text(source.column.name)
    if math.isfinite(low) or math.isfinite(high):
        factor = f"clip({factor}, {shown(low)}, {shown(high)})"
    special = [(value_text(value), result) for value, result in source.cases.items()]
    fills = [
        f", or {shown((result - offset) / slope)} if {case}"
        for case, result in [*special, ("missing", source.missing)]
        if result is not None
    ]
    return f"({factor}{''.join(fills)})" if fills else factor
