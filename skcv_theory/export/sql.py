"""Rules as one expression in standard SQL."""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from skcv_theory._typing import Floats
from skcv_theory.export.raw_rules import Contest, RawLinear, RawPoints, RawRule, RawSteps
from skcv_theory.export.rules import AT_THRESHOLD, Threshold
from skcv_theory.export.sources import Formula, Lookup, NotExportable, RawColumn, Source
from skcv_theory.export.values import (
    TIME_KINDS,
    Kind,
    in_microseconds,
    is_just_below_decimal,
    natural,
)

MAX_CONTESTANTS = 100  # each pair of classes is compared
_LARGEST_EXPONENT = 700  # PostgreSQL raises where EXP overflows or underflows, from about 709
_LONGEST_SUM = 250  # SQLite and DuckDB refuse an expression that is 1,000 terms deep
_LONGEST_LINE = 4  # in terms
Branch = tuple[str, str]
_WRITABLE = (str, Real, Decimal, np.bool_, time, UUID)  # beside dates and durations


def label_sql(raw: RawRule | Contest) -> str:
    if isinstance(raw, Contest):
        return _contest(raw)
    if isinstance(raw, RawSteps):
        labels = raw.segments.mapped(list(map(_label, raw.rule.labels)).__getitem__)
        return _case(*_branches(labels, always_null=True), indent="\n  ")
    if isinstance(raw, RawLinear):
        negative, positive = map(_label, raw.rule.classes)
        score, rule = _linear_score(raw), raw.rule
        if math.isinf(rule.cutoff):  # a tuned threshold may be
            always = negative if rule.cutoff > 0 else positive
            return _case([(f"{score} IS NOT NULL", always)], None)
        limit = _double(rule.cutoff) if rule.cutoff else "0"
        opposite = {">": "<=", ">=": "<"}[rule.comparison]
        tests = f"{score} {rule.comparison} {limit}", f"{score} {opposite} {limit}"
        return _case(list(zip(tests, (positive, negative), strict=True)), None)
    total, cutoff = _total(raw), raw.rule.cutoff
    negative, positive = (_label(raw.rule.label_at(each)) for each in (cutoff - 1, cutoff))
    if any(None in (a.missing, *a.cases.values(), *a.results) for a in raw.answers):
        branches = [(f"{total} >= {cutoff}", positive), (f"{total} < {cutoff}", negative)]
        return _case(branches, None, indent="\n  ")
    return _case([(f"{total} >= {cutoff}", positive)], negative, indent="\n  ")


def score_sql(raw: RawRule | Contest, label: Any) -> str:
    """`decision_function`, for the class `label`."""
    if isinstance(raw, Contest):
        return _score(raw.rules[raw.classes.index(label)])
    code = raw.rule.classes.index(label)
    if isinstance(raw, RawSteps) and raw.rule.scores.ndim == 2:
        return _by_segment(raw, raw.rule.scores[:, code])
    return _score(raw) if code else f"-({_score(raw)})"


def probability_sql(raw: RawRule | Contest, label: Any) -> str:
    """The column of `predict_proba` for the class `label`."""
    if not isinstance(raw, Contest):
        return _probability(raw, raw.rule.classes.index(label))
    probabilities = {
        name: _probability(r, 1) for name, r in zip(raw.classes, raw.rules, strict=True)
    }
    own = probabilities[label]
    total = "\n  + ".join(probabilities[name] for name in sorted(probabilities))
    return _case([(f"{total} = 0", "0e0")], f"{own} / ({total})", indent="\n  ")


def points_sql(raw: RawRule | Contest, label: Any) -> str:
    """`total_points` of the card that counts towards the class `label`."""
    card = raw.rules[raw.classes.index(label)] if isinstance(raw, Contest) else raw
    if not isinstance(card, RawPoints):
        raise NotExportable("Only a ScorecardClassifier has points. Use output='score'.")
    if card is raw and label != (own := card.rule.classes[card.rule.positive]):
        raise ValueError(f"The points count towards {_label(own)}. Leave out pos_label={label!r}.")
    return _total(card)


def _probability(raw: RawRule, code: int) -> str:
    if isinstance(raw, RawLinear):
        return _logistic(raw) if code else f"(1e0 - {_logistic(raw)})"
    if not raw.rule.has_real_rates:
        raise NotExportable(
            "This model was stored by an earlier release, whose probabilities include the class "
            "weights or min_recall, and are not real rates. Fit it again."
        )
    if isinstance(raw, RawSteps):
        return _by_segment(raw, raw.rule.probabilities[:, code])
    return _by_total(raw, raw.rule.probabilities[:, code])


def _logistic(raw: RawLinear) -> str:
    """The probability of the second class."""
    if (per_unit := raw.rule.log_odds_per_unit) is None:
        raise NotExportable(
            "This linear rule has no probabilities that are a logistic curve of its score. Use "
            "output='score', or a LogisticRegression."
        )
    score, limit = _linear_score(raw), _LARGEST_EXPONENT / per_unit
    exponent = f"-({score})" if per_unit == 1 else f"{_double(-per_unit)} * ({score})"
    ends = [(f"{score} > {limit:g}", "1e0"), (f"{score} < {-limit:g}", "0e0")]
    return _case(ends, f"1e0 / (1e0 + EXP({exponent}))", indent="\n  ")


def _by_total(raw: RawPoints, numbers: Floats) -> str:
    possible = {0}
    for points in raw.rule.points:
        possible |= {total + points for total in possible}
    pairs = zip(raw.rule.totals.tolist(), numbers.tolist(), strict=True)
    lines = [f"\n  WHEN {total} THEN {_double(n)}" for total, n in pairs if total in possible]
    return f"CAST(CASE {_total(raw)}{''.join(lines)}\nEND AS DOUBLE PRECISION)"


def _contest(contest: Contest) -> str:
    if len(contest.classes) > MAX_CONTESTANTS:
        raise NotExportable(
            f"SQL compares every pair of classes, which is done for at most {MAX_CONTESTANTS}; "
            f"this model has {len(contest.classes)}."
        )
    scores = [f"({_score(rule)})" for rule in contest.rules]
    *labels, last = map(_label, contest.classes)
    branches = [(" OR ".join(f"{score} IS NULL" for score in scores), "NULL")]
    for place, label in enumerate(labels):
        beats = (f"{scores[place]} >= {rival}" for rival in scores[place + 1 :])
        branches.append(("\n    AND ".join(beats), label))
    return _case(branches, last, indent="\n  ")


def _score(raw: RawRule) -> str:
    if isinstance(raw, RawSteps):
        return _by_segment(raw, raw.rule.scores)
    if isinstance(raw, RawLinear):
        score = _linear_score(raw)
        for shift in raw.rule.shifts:
            score = _distance(raw, score, shift)
        return score
    if raw.rule.distances is not None:
        return _by_total(raw, raw.rule.distances)
    total, threshold = f"CAST({_total(raw)} AS DOUBLE PRECISION)", raw.rule.threshold
    if not raw.rule.positive:
        return f"{threshold} - {total}"
    return f"{total} {'-' if threshold > 0 else '+'} {abs(threshold)}"


def _distance(raw: RawLinear, score: str, shift: Threshold) -> str:
    """`Threshold.distances`, where `score` is the decision function inside that threshold."""
    if shift.method == "predict_proba":
        response = _probability(raw, shift.positive)
    else:
        response = score if shift.positive else f"-({score})"
    value = _double(shift.value)
    excess = _case([(f"{response} = {value}", _double(AT_THRESHOLD))], f"{response} - ({value})")
    return excess if shift.positive else f"-({excess})"


def _by_segment(raw: RawSteps, numbers: Floats) -> str:
    return _doubles(raw.segments.mapped(numbers.tolist().__getitem__))


def _total(raw: RawPoints) -> str:
    terms = [
        _case(*_branches(answers.mapped({True: str(points), False: "0"}.get)))
        for answers, points in zip(raw.answers, raw.rule.points, strict=True)
    ]
    return "\n     + ".join(terms) or "0"


def _linear_score(raw: RawLinear) -> str:
    """The very operations of `predict`, in their order if it has one, so that it rounds alike."""
    terms: list[str] = []
    by_category: dict[int, list[tuple[float, Source]]] = defaultdict(list)
    for weight, source in zip(raw.rule.weights, raw.sources, strict=True):
        if raw.rule.is_in_order or isinstance(source.other, Formula):
            terms.append(f"{_signed(weight)} * {_input(source)}")
        else:
            by_category[source.column.position].append((weight, source))
    terms += [f"+ {_doubles(_weighted_sum(each))}" for each in by_category.values()]
    if raw.rule.intercept or not terms:
        terms.append(_signed(raw.rule.intercept))
    if len(terms) > _LONGEST_SUM:
        starts = range(0, len(terms), _LONGEST_SUM)
        terms = [f"+ ({_sum(terms[start : start + _LONGEST_SUM])})" for start in starts]
    return _sum(terms)


def _signed(number: float) -> str:
    return f"{'-' if number < 0 else '+'} {_double(abs(number))}"


def _sum(terms: list[str]) -> str:
    """Each term starts with its sign and a space."""
    sign, first = terms[0].split(" ", 1)
    return ("\n    " if len(terms) > _LONGEST_LINE else " ").join(
        [sign.strip("+") + first, *terms[1:]]
    )


def _weighted_sum(terms: list[tuple[float, Source]]) -> Lookup:
    """What all the outputs of an encoder add for each value of their raw column."""
    weights, sources = zip(*terms, strict=True)

    def total(inputs: list[Any]) -> float | None:
        return None if None in inputs else float(np.dot(weights, inputs))

    values = dict.fromkeys(value for source in sources for value in source.cases)
    cases = {value: total([s.cases.get(value, s.other) for s in sources]) for value in values}
    missing, rest = total([s.missing for s in sources]), total([s.other for s in sources])
    may_be_boolean = any(source.column.may_be_boolean for source in sources)
    column = replace(sources[0].column, may_be_boolean=may_be_boolean)
    return Lookup(column, missing, cases, (rest,))


def _input(source: Source) -> str:
    if not isinstance(source.other, Formula):
        return _doubles(source.lookup())
    value = _as_double(source.column)
    for symbol, operand in source.other.operations:
        if symbol in ("at least", "at most"):
            beyond = f"{value} {'<' if symbol == 'at least' else '>'} {_double(operand)}"
            value = _case([(beyond, _double(operand))], value)
        else:
            value = f"({value} {symbol} {_double(operand)})"
    special = replace(source, other=None).lookup().mapped(_double)
    branches, _ = _branches(special)
    return _case(branches, value)


def _doubles(lookup: Lookup) -> str:
    return f"CAST({_case(*_branches(lookup.mapped(_double)))} AS DOUBLE PRECISION)"


def _branches(lookup: Lookup, always_null: bool = False) -> tuple[list[Branch], str | None]:
    """The tests and results of a lookup whose results are SQL, and the result for all else."""
    column, rest = lookup.column, lookup.results[-1]
    branches = []
    if always_null or lookup.missing != rest:  # NULL fails every other test
        branches.append((f"{_name(column)} IS NULL", lookup.missing))
    branches += [(_among(column, values), found) for found, values in lookup.exceptions().items()]
    branches += [
        (_up_to(column, cut), found)
        for cut, found in zip(lookup.cuts, lookup.results, strict=False)
    ]
    return [(test, found or "NULL") for test, found in branches], rest


def _case(branches: list[Branch], rest: str | None, indent: str = " ") -> str:
    if not branches:
        return rest or "NULL"
    lines = [f"WHEN {test} THEN {result}" for test, result in branches]
    lines += [f"ELSE {rest}"] if rest else []
    return "CASE" + "".join(indent + line for line in lines) + f"{indent[0]}END"


def _up_to(column: RawColumn, cut: float) -> str:
    if column.kind in TIME_KINDS:
        return _up_to_time(_name(column), math.floor(cut), column.kind)
    if is_just_below_decimal(cut):
        return f"{_as_double(column)} < {_decimal(math.nextafter(cut, math.inf))}"
    return f"{_as_double(column)} <= {_decimal(cut)}"


def _up_to_time(name: str, cut: int, kind: Kind) -> str:
    test = f"{name} <= {_time(cut, kind)}"
    if kind != "date" or cut % 10**6 == 0:
        return test
    # DuckDB rounds the text to a column's seconds or milliseconds, which may be upwards.
    unit = 10**3 if cut % 10**3 else 10**6
    below, above = (_time(cut - cut % unit + step, kind) for step in (0, unit))
    return f"{name} <= {below} OR {test} AND {name} < {above}"


def _among(column: RawColumn, values: list[Any]) -> str:
    name, first = _name(column), values[0]
    if all(isinstance(value, date | timedelta) for value in values):
        # A range, since SQLite compares dates as text, in which one date has several forms.
        kind: Kind = "zoned date" if getattr(first, "tzinfo", None) else "date"
        kind = "duration" if isinstance(first, timedelta) else kind
        ends = [(_time(n - 1, kind), _time(n, kind)) for n in map(in_microseconds, values)]
        # The range is empty where DuckDB rounds both ends to a column's seconds, hence the "=".
        return " OR ".join(
            f"{name} = {last} OR {name} > {before} AND {name} <= {last}" for before, last in ends
        )
    for value in values:
        if not isinstance(value, _WRITABLE) or value in (math.inf, -math.inf):
            raise NotExportable(
                f"Column {column.name!r} has a category of type {type(value).__name__} that "
                "standard SQL cannot write. Convert the column to text, and fit again."
            )
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values) and (
        column.may_be_boolean or not all(isinstance(value, Integral) for value in values)
    ):
        name = _as_double(column)
    listed = ", ".join(map(_label, values))
    return f"{name} = {listed}" if len(values) == 1 else f"{name} IN ({listed})"


def _as_double(column: RawColumn) -> str:
    name = _name(column)
    if not column.may_be_boolean:
        return f"CAST({name} AS DOUBLE PRECISION)"
    # PostgreSQL turns both booleans and numbers into text, but only numbers into doubles.
    text = f"CAST({name} AS VARCHAR(64))"
    return f"CAST(REPLACE(REPLACE({text}, 'true', '1'), 'false', '0') AS DOUBLE PRECISION)"


def _time(microseconds: float, kind: Kind) -> str:
    if kind == "duration":
        return f"INTERVAL '{Decimal(math.floor(microseconds)).scaleb(-6):f}' SECOND"
    # Plain text takes the column's own type, and SQLite knows no TIMESTAMP literal.
    return f"'{natural(microseconds, kind).isoformat(' ', 'microseconds')}'"


def _decimal(value: float) -> str:
    """A literal that every database reads as this very double, beside a double."""
    digits = repr(float(value))
    # Near the middle between two doubles, SQLite may read the shortest form as the other one.
    if abs(Fraction(digits) - Fraction(value)) > Fraction(math.ulp(value)) * Fraction(49, 100):
        digits = f"{value:.17g}"
    return digits if "e" in digits or len(digits) <= 15 else f"{digits}e0"


def _double(value: float) -> str:
    """The same with an exponent, which keeps DuckDB from computing in decimals."""
    digits = _decimal(value)
    return digits if "e" in digits else f"{digits}e0"


def _label(label: Any) -> str:
    if isinstance(label, bool | np.bool_):
        return "TRUE" if label else "FALSE"
    if isinstance(label, Integral | Decimal):
        return str(label)
    if isinstance(label, Real):
        return _decimal(float(label))
    return _quoted(str(label), "'")


def _name(column: RawColumn) -> str:
    if column.has_namesake:
        raise NotExportable(
            f"Two columns are named {column.name!r}, but for case, and SQLite and DuckDB would "
            "take them for one. Give the database's own names as feature_names."
        )
    return _quoted(column.name, '"')


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote
