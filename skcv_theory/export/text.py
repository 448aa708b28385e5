"""Rules as pages for people.

A linear rule is shown as weights on raw columns, with the scalers folded in. Any other is shown as
the raw values that lead to each result.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._reports.pages import Page, TextTable
from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.columns import is_missing
from skcv_theory.export.raw_rules import Contest, RawLinear, RawPoints, RawRule, RawSteps
from skcv_theory.export.rules import Condition, LinearRule, PointsRule, Threshold
from skcv_theory.export.sources import Formula, Lookup, RawColumn, Source
from skcv_theory.export.values import (
    ALL_DIGITS,
    DEFAULT_DIGITS,
    TIME_KINDS,
    Rounder,
    category_text,
    natural,
    number_text,
    to_digits,
    value_text,
)

_BRACKETS = "A condition in [brackets] counts 1 if it holds, and otherwise 0."
_MOST_TERMS_ON_A_LINE = 12
_SCORE_TOLERANCE = 1e-4  # of the range of the scores, for the default number of digits


@dataclass(frozen=True)
class Sample:
    """Labelled rows to count."""

    read: Callable[[RawColumn], Array]
    labels: list[Any]
    predictions: list[Any]
    classes: list[Any]

    def counts(self, groups: Sequence[Hashable]) -> Callable[[Hashable], list[str]]:
        """For each group, how many of its rows each class has."""
        found = Counter(zip(groups, self.labels, strict=True))
        return lambda group: [str(found[group, label]) for label in self.classes]


def rule_page(
    raw: RawRule | Contest, digits: int | None, sample: Sample | None = None, *, wide: bool = True
) -> Page:
    """The rule. A `wide` page has a short linear rule on one line, and another has a table."""
    rules = raw.rules if isinstance(raw, Contest) else (raw,)
    rounder = Rounder(digits or max(map(_default_digits, rules)), keeps_decimals=digits is None)
    if isinstance(raw, Contest):
        page = _contest(raw, rounder, sample)
    elif isinstance(raw, RawSteps):
        page = [_steps(raw, list(map(_label, raw.rule.labels)), rounder, sample)]
    elif isinstance(raw, RawLinear):
        page = _linear(raw, rounder, sample, wide)
    else:
        page = _card(raw, rounder, sample)
    columns = [column for rule in rules for column in _columns(rule)]
    if isinstance(rules[0], RawLinear) and any(column.kind == "category" for column in columns):
        page.append(_BRACKETS)
    if rounder.has_rounded:
        page.append(
            f"(Rounded to {rounder.digits} digit{'s' if rounder.digits > 1 else ''}, so a row near "
            "a boundary may get another label from predict.)"
        )
    return page


def _default_digits(raw: RawRule) -> int:
    if isinstance(raw, RawLinear):
        return digits_for_weights(raw, DEFAULT_DIGITS)
    lookups = [raw.segments] if isinstance(raw, RawSteps) else raw.answers
    cuts = [lookup.cuts for lookup in lookups if lookup.column.kind not in TIME_KINDS]
    return max((digits_for_cuts(each, DEFAULT_DIGITS) for each in cuts), default=DEFAULT_DIGITS)


def _columns(raw: RawRule) -> list[RawColumn]:
    if isinstance(raw, RawSteps):
        return [raw.segments.column]
    return [part.column for part in (raw.sources if isinstance(raw, RawLinear) else raw.answers)]


def _steps(
    raw: RawSteps, outcomes: list[str], rounder: Rounder, sample: Sample | None
) -> TextTable:
    lookup = raw.segments
    phrases = present_values(lookup, rounder, bare_integers=False)
    # Categories come in the order of their segments, and ranges in that of their values.
    order = sorted(phrases.keys() - {None}) if not lookup.cuts else list(phrases)
    lines = [(segment, phrases[segment], outcomes[segment]) for segment in order]
    if lookup.missing is not None:
        missing = Condition(lookup.column.name, "is missing")
        lines.append(("missing", str(missing), outcomes[lookup.missing]))
    groups = []
    if sample is not None:
        values = sample.read(lookup.column)
        groups = [
            "missing" if is_missing(v) else s
            for v, s in zip(values, lookup.on(values), strict=True)
        ]
    table = TextTable(["if", "predict"], [list(line[1:]) for line in lines], "<<", "if {}: {}")
    return _counted(table, [line[0] for line in lines], groups, sample)


def _linear(raw: RawLinear, rounder: Rounder, sample: Sample | None, wide: bool) -> Page:
    terms = linear_terms(raw, rounder)
    negative, positive = raw.rule.classes
    cutoff = value_text(raw.rule.cutoff)
    predictions = sample.predictions if sample else []
    if wide and len(terms) <= _MOST_TERMS_ON_A_LINE:
        test = f"if {sum_text(terms, rounder)} {raw.rule.comparison} {cutoff}"
        rows = [[test, _label(positive)], ["else", _label(negative)]]
        table = TextTable(["if", "predict"], rows, "<<", "{}: {}")
        return [_counted(table, [positive, negative], predictions, sample), *_curve(raw.rule)]
    rows = [[number_text(rounder(t.weight)), t.factor or "1"] for t in terms]
    enough = f"{'above' if raw.rule.comparison == '>' else 'at least'} {cutoff}"
    return [
        TextTable(["weight", "times"], rows, "><"),
        f"Predict {_label(positive)} if the sum is {enough}, and otherwise {_label(negative)}.",
        *_curve(raw.rule),
        *_by_prediction(raw.rule.classes, sample),
    ]


def _curve(rule: LinearRule) -> list[str]:
    """How the sum gives a probability, and which probability the cutoff stands for."""
    if rule.log_odds_per_unit is None:
        return []
    exponent = "-sum" if rule.log_odds_per_unit == 1 else f"{-rule.log_odds_per_unit:g} * sum"
    lines = [f"The probability of {_label(rule.classes[1])} is 1 / (1 + exp({exponent}))."]
    if rule.thresholds and (last := rule.thresholds[-1]).method == "predict_proba":
        label, value = _label(rule.classes[last.positive]), value_text(last.value)
        lines.append(f"The rule predicts {label} where its probability is at least {value}.")
    return lines


def _card(raw: RawPoints, rounder: Rounder, sample: Sample | None) -> Page:
    rule = raw.rule
    page: Page = [
        "Add up the points of the conditions that hold.",
        _points(raw, rounder),
        *_missing_values(raw),
        "",
        _decision(rule),
        *_training_rows(rule),
    ]
    return page if sample is None else [*page, "", *_given_rows(raw, sample)]


def _decision(rule: PointsRule) -> str:
    lowest, highest = (_verdict(rule, total) for total in rule.totals[[0, -1]])
    if lowest == highest:
        return f"Predict {lowest} at every total."
    return f"Predict {highest} if the total is {rule.cutoff} or more, and otherwise {lowest}."


def _missing_values(raw: RawPoints) -> list[str]:
    """What they earn. Where a step refuses them, there is no total."""
    answers = [answers.missing for answers in raw.answers]
    if not any(answer is not None for answer in answers):
        return []
    line = f"A missing value earns no points{', unless a line names it' * any(answers)}."
    if None in answers:
        return [line]
    total = sum(points for points, holds in zip(raw.rule.points, answers, strict=True) if holds)
    return [f"{line} A row with every value missing totals {total}: {_verdict(raw.rule, total)}."]


def _training_rows(rule: PointsRule) -> Page:
    totals, counts, weighted_rates = rule.training
    columns = {}
    if counts is not None:
        columns = _rows_and_rates(rule, counts, weighted_rates)
        title = f"The {counts.sum():,} training rows:"
    elif rule.has_real_rates:
        title = "This card was stored by an earlier release, which kept no counts of training rows."
    else:
        title = (
            "This card was stored by an earlier release, whose probabilities include the class "
            "weights. For real rates, fit it again or call risk_table."
        )
    if rule.has_real_rates:
        columns["probability"] = _percents(
            rule.probabilities[totals - rule.totals[0], rule.positive]
        )
    return [title, _by_total(rule, totals, columns)]


def _given_rows(raw: RawPoints, sample: Sample) -> Page:
    rule = raw.rule
    if strangers := [label for label in sample.classes if label not in rule.classes]:
        raise ValueError(f"y has labels that the card does not know: {strangers[:10]}.")
    by_row = np.zeros(len(sample.labels), dtype=np.int64)
    for answers, points in zip(raw.answers, rule.points, strict=True):
        by_row += points * np.array(answers.on(sample.read(answers.column)), dtype=bool)
    found, totals = Counter(zip(by_row.tolist(), sample.labels, strict=True)), np.unique(by_row)
    counts = np.array([[found[total, label] for label in rule.classes] for total in totals])
    table = _by_total(rule, totals, _rows_and_rates(rule, counts, None))
    return [f"The {len(by_row):,} rows given as X:", table]


def _rows_and_rates(
    rule: PointsRule, counts: Ints, weighted_rates: Floats | None
) -> dict[str, list[str]]:
    names = list(map(_label, rule.classes))
    columns = {f"rows of {n}": list(map(str, c)) for n, c in zip(names, counts.T, strict=True)}
    event, events = names[rule.positive], counts[:, rule.positive]
    if weighted_rates is not None:
        return columns | {f"weighted rate of {event}": _percents(weighted_rates)}
    return columns | {f"rate of {event}": _percents(events / counts.sum(axis=1))}


def _by_total(rule: PointsRule, totals: Ints, columns: dict[str, list[str]]) -> TextTable:
    rows = [
        [str(total), _verdict(rule, total), *cells]
        for total, *cells in zip(totals.tolist(), *columns.values(), strict=True)
    ]
    return TextTable(["total", "predict", *columns], rows, "><" + ">" * len(columns))


def _verdict(rule: PointsRule, total: int) -> str:
    return _label(rule.label_at(total))


def _percents(rates: Floats) -> list[str]:
    return [f"{rate:.1%}" for rate in rates]


def _points(raw: RawPoints, rounder: Rounder) -> TextTable:
    rows = [
        [f"{points:+d}", all_values(answers, rounder).get(True, "never")]
        for answers, points in zip(raw.answers, raw.rule.points, strict=True)
    ]
    return TextTable(["points", "condition"], rows, "><")


def _contest(contest: Contest, rounder: Rounder, sample: Sample | None) -> Page:
    page: Page = ["Predict the class with the highest score, and of equal ones the first."]
    for label, raw in zip(map(_label, contest.classes), contest.rules, strict=True):
        if isinstance(raw, RawLinear):
            page.append(f"score of {label}: {sum_text(linear_terms(raw, rounder), rounder)}")
            page += [_shift(raw.rule, shift) for shift in raw.rule.shifts]
        elif isinstance(raw, RawSteps):
            scores = [number_text(rounder(score)) for score in raw.rule.scores.tolist()]
            page += ["", f"score of {label}:", _steps(raw, scores, rounder, None)]
        else:
            page += ["", *_card_in_contest(raw, label, rounder)]
    return [*page, *_by_prediction(contest.classes, sample)]


def _shift(rule: LinearRule, shift: Threshold) -> str:
    """What a certified threshold makes of a score in a contest."""
    is_on_probability = shift.method == "predict_proba"
    origin = shift.value if shift.positive else is_on_probability - shift.value
    curve = f"1 / (1 + exp({-(rule.log_odds_per_unit or 1):g} * that))"
    return f"  and then {curve if is_on_probability else 'that'}, less {value_text(origin)}"


def _card_in_contest(raw: RawPoints, label: str, rounder: Rounder) -> Page:
    rule = raw.rule
    if rule.distances is None:
        start = f"{-rule.sign * rule.threshold}, {'plus' if rule.positive else 'less'}"
        return [f"score of {label}: {start} the points of what holds", _points(raw, rounder)]
    pairs = zip(rule.totals.tolist(), rule.distances.tolist(), strict=True)
    rows = [[str(total), number_text(rounder(score))] for total, score in pairs]
    start = f"score of {label}: by the total of the points of what holds"
    return [start, _points(raw, rounder), TextTable(["total", "score"], rows, ">>")]


def _by_prediction(classes: Sequence[Any], sample: Sample | None) -> Page:
    if sample is None:
        return []
    table = TextTable(["predicted"], [[_label(label)] for label in classes], "<")
    return ["", _counted(table, classes, sample.predictions, sample)]


def _counted(
    table: TextTable, keys: Sequence[Any], groups: list[Any], sample: Sample | None
) -> TextTable:
    """The table, and for each row the classes of the sample's rows whose group is its key."""
    if sample is None:
        return table
    counts, names = sample.counts(groups), list(map(_label, sample.classes))
    rows = [row + counts(key) for row, key in zip(table.rows, keys, strict=True)]
    listed = ", ".join(name.replace("{", "{{").replace("}", "}}") + ": {}" for name in names)
    header = table.header + [f"rows of {name}" for name in names]
    return TextTable(
        header, rows, table.aligns + ">" * len(names), table.line and f"{table.line}  ({listed})"
    )


def _label(label: Any) -> str:
    return value_text(str(label))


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


def digits_for_cuts(cuts: tuple[float, ...], least: int) -> int:
    """Enough digits to keep the whole part of each cut, and every segment's width within 1%."""
    whole = max((len(f"{abs(cut):.0f}") for cut in cuts if abs(cut) < 1e15), default=0)
    for digits in range(max(least, whole + 1), ALL_DIGITS):
        errors = [abs(to_digits(cut, digits) - cut) for cut in cuts]
        pairs = zip(pairwise(cuts), pairwise(errors), strict=True)
        if all(sum(error) <= (high - low) / 100 for (low, high), error in pairs):
            return digits
    return ALL_DIGITS


def present_values(lookup: Lookup, rounder: Rounder, *, bare_integers: bool) -> dict[Any, str]:
    """For each result, the values that get it, other than the missing ones."""
    name, exceptions = lookup.column.name, lookup.exceptions()
    taken_from = defaultdict(list)
    for value in (value for values in exceptions.values() for value in values):
        taken_from[lookup.by_cuts(value)].append(value)

    cuts = [_cut(lookup, cut, rounder, bare_integers) for cut in lookup.cuts]
    phrases = defaultdict(list)
    for (low, high), result in zip(pairwise([None, *cuts, None]), lookup.results, strict=True):
        parts = [_range(value_text(name), low, high)] if cuts else []
        parts += [_among(name, "is not", taken_from[result])] if taken_from[result] else []
        phrases[result].append(" and ".join(parts) or str(Condition(name, "is present")))
    for result, values in exceptions.items():
        phrases[result].append(_among(name, "is", values))
    return {result: " or ".join(parts) for result, parts in phrases.items()}


def all_values(lookup: Lookup, rounder: Rounder) -> dict[Any, str]:
    """For each result, the values that get it."""
    phrases = present_values(lookup, rounder, bare_integers=True)
    missing = str(Condition(lookup.column.name, "is missing"))
    present = phrases.get(lookup.missing)
    return phrases | {lookup.missing: f"{present} or {missing}" if present else missing}


def _cut(lookup: Lookup, cut: float, rounder: Rounder, bare_integers: bool) -> tuple[str, bool]:
    """The cut as text, and whether the value so written lies to its left."""
    if lookup.column.kind in TIME_KINDS:
        return value_text(natural(cut, lookup.column.kind)), True
    own = Rounder(rounder.digits, rounder.keeps_decimals)
    shown = own(cut, lookup.magnitude)
    rounder.has_rounded |= own.has_rounded
    text = value_text(shown) if bare_integers else number_text(shown)
    return text, own.has_rounded or shown <= cut


def _range(name: str, low: tuple[str, bool] | None, high: tuple[str, bool] | None) -> str:
    if low and not high:
        return f"{name} {'>' if low[1] else '>='} {low[0]}"
    start = f"{low[0]} {'<' if low[1] else '<='} " if low else ""
    return f"{start}{name} {'<=' if high[1] else '<'} {high[0]}" if high else name


def _among(name: str, operator: str, values: list[Any]) -> str:
    if len(values) == 1:
        return f"{value_text(name)} {operator} {category_text(values[0])}"
    listed = ", ".join(repr(v) if isinstance(v, str) else value_text(v) for v in values)
    return f"{value_text(name)} {operator} in ({listed})"
