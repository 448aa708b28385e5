"""Rules as pages for people."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcv_theory._reports.pages import Page, TextTable
from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.columns import is_missing
from skcv_theory.export.phrases import all_values, digits_for_cuts, present_values
from skcv_theory.export.raw_rules import Contest, RawLinear, RawPoints, RawRule, RawSteps
from skcv_theory.export.rounding import DEFAULT_DIGITS, Rounder
from skcv_theory.export.rules import Condition, PointsRule
from skcv_theory.export.sources import RawColumn
from skcv_theory.export.terms import digits_for_weights, linear_terms, sum_text
from skcv_theory.export.values import TIME_KINDS, number_text, value_text

_BRACKETS = "A condition in [brackets] counts 1 if it holds, and otherwise 0."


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
    """The rule. A `wide` page has a linear rule on one line, and another has it as a table."""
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
            f"(Rounded to {rounder.digits} digit{'s' * (rounder.digits > 1)}, so a row near a "
            "boundary may get another label from predict.)"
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
    if not wide:
        rows = [[number_text(rounder(t.weight)), t.factor or "1"] for t in terms]
        enough = f"{'above' if raw.rule.comparison == '>' else 'at least'} {cutoff}"
        verdict = (
            f"Predict {_label(positive)} if the sum is {enough}, and otherwise {_label(negative)}."
        )
        return [TextTable(["weight", "times"], rows, "><"), verdict]
    test = f"if {sum_text(terms, rounder)} {raw.rule.comparison} {cutoff}"
    rows = [[test, _label(positive)], ["else", _label(negative)]]
    table = TextTable(["if", "predict"], rows, "<<", "{}: {}")
    return [_counted(table, [positive, negative], sample.predictions if sample else [], sample)]


def _card(raw: RawPoints, rounder: Rounder, sample: Sample | None) -> Page:
    rule = raw.rule
    negative, positive = map(_label, rule.classes)
    page: Page = [
        "Add up the points of the conditions that hold.",
        _points(raw, rounder),
        *_missing_values(raw),
        "",
        f"Predict {positive} if the total is {rule.cutoff} or more, and otherwise {negative}.",
        *_training_rows(rule),
    ]
    return page if sample is None else [*page, "", *_given_rows(raw, sample)]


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
        columns["probability"] = _percents(rule.probabilities[totals - rule.totals[0], 1])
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
    if weighted_rates is not None:
        return columns | {f"weighted rate of {names[1]}": _percents(weighted_rates)}
    return columns | {f"rate of {names[1]}": _percents(counts[:, 1] / counts.sum(axis=1))}


def _by_total(rule: PointsRule, totals: Ints, columns: dict[str, list[str]]) -> TextTable:
    rows = [
        [str(total), _verdict(rule, total), *cells]
        for total, *cells in zip(totals.tolist(), *columns.values(), strict=True)
    ]
    return TextTable(["total", "predict", *columns], rows, "><" + ">" * len(columns))


def _verdict(rule: PointsRule, total: int) -> str:
    return _label(rule.classes[total >= rule.cutoff])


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
        elif isinstance(raw, RawSteps):
            scores = [number_text(rounder(score)) for score in raw.rule.scores.tolist()]
            page += ["", f"score of {label}:", _steps(raw, scores, rounder, None)]
        else:
            start = f"score of {label}: {raw.rule.score_offset}, plus the points of what holds"
            page += ["", start, _points(raw, rounder)]
    if sample is not None:
        table = TextTable(["predicted"], [[_label(label)] for label in contest.classes], "<")
        page += ["", _counted(table, contest.classes, sample.predictions, sample)]
    return page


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
