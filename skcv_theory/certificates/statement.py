"""The fields and the forms that a certificate and an estimate have in common."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any

from skcv_theory._reports.pages import Page, named_values
from skcv_theory._reports.report import (
    Count,
    CountOrZero,
    Delta,
    Flag,
    JsonRecord,
    Limit,
    Report,
    Text,
    Value,
    one_of,
)
from skcv_theory.certificates import wording
from skcv_theory.metrics.names import NAMED

SIDES = ("worst", "both")
_RATES = {"accuracy", "error", "balanced_accuracy", "specificity", "npv"}
_RATES |= {"recall", "sensitivity", "precision", "ppv", "f1_micro"}
_COUNTS_OF_ERRORS = {"accuracy", "error", "recall_micro", "precision_micro", "f1_micro"}
# The limits on these take the labels as given, so they hold however the classes were drawn.
_WITHIN_CLASSES = {"recall", "sensitivity", "balanced_accuracy", "recall_macro"}
_WITHIN_TWO_CLASSES = {"specificity", "roc_auc"}
_FIRST_COLUMNS = ("metric", "observed", "lower", "upper", "numerator", "denominator", "n_rows")


def _read_class_mix(read: JsonRecord, name: str) -> tuple[tuple[Any, float], ...]:
    mix = [JsonRecord(entry, name) for entry in read.entries(name)]
    return tuple((each["label"], each.number("share", 0, 1, closed="[]")) for each in mix)


def _read_denominator(read: JsonRecord, name: str) -> float:
    """A count of rows, which stays an integer, or a sum of risks."""
    return read.count(name, 0) if isinstance(read[name], int) else read.value(name)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Statement(Report, ABC):
    """Limits on one metric of one model. `Certificate` describes the fields."""

    model: Text
    metric: Text
    quantity: Text
    greater_is_better: Flag | None
    observed: Value
    lower: Limit
    upper: Limit
    baseline: Value | None
    delta: Delta
    side: Annotated[str, one_of(*SIDES)]
    n_rows: Count
    n_units: Count
    units: Annotated[str, one_of("rows", "groups", "blocks")]
    method: Text
    pos_label: Any = None
    versus: Text | None = None
    n_candidates: Count = 1
    n_metrics: Count = 1
    class_mix: Annotated[tuple[tuple[Any, float], ...], _read_class_mix] | None = None
    numerator: CountOrZero | None = None
    denominator: Annotated[float, _read_denominator] | None = None
    counts: Text | None = None
    n_classes: CountOrZero = 0
    threshold: Limit | None = None
    chose_threshold: Flag = False
    drew_holdout: Flag = False
    subgroup: Text | None = None
    n_subgroups: Count = 1

    @property
    def limit(self) -> float:
        """The worst side: `lower` for a score, `upper` for a loss, or the farther from an ideal."""
        if self.greater_is_better is None:
            ideal = NAMED[self.metric].ideal or 0.0
            return max(self.lower, self.upper, key=lambda end: abs(end - ideal))
        return self.lower if self.greater_is_better else self.upper

    @property
    def better(self) -> bool | None:
        """Whether `limit` puts the model ahead of `versus`. None without `versus`."""
        return None if self.versus is None else self._beats(0.0)

    def claim(self) -> str:
        """The limits in words.

        Returns
        -------
        str
            Such as "at least 80.11%". The numbers are rounded outwards.
        """
        lower, upper = self.shown(self.lower, -1), self.shown(self.upper, 1)
        if self.side == "both":
            return f"between {lower} and {upper}"
        return f"at least {lower}" if self.greater_is_better else f"at most {upper}"

    def sentence(self) -> str:
        """The claim with its confidence and what it rests on.

        Returns
        -------
        str
            One sentence, without the assumptions.
        """
        where = "" if self.subgroup is None else f" where {self.subgroup}"
        claim = f"the true {self.quantity} of {self._subject()}{where} is {self.claim()}"
        sample = self._sample(self.n_rows, self.n_units)
        if self.counts is None:
            sample = f" on {sample}"
        elif self._is_reweighted():
            sample = f", reweighted from an unweighted {self.counts} in {sample}"
        else:
            sample = f": {self.counts} in {sample}"
        details = [
            f"observed {self.shown(self.observed)}{sample}",
            f"{self._sidedness()}, {self.method}",
            *wording.corrections(self.n_candidates, self.n_metrics, self.n_subgroups),
        ]
        return f"{self._opening()} {claim}{self._population()} ({'; '.join(details)})."

    @abstractmethod
    def comparison(self) -> str:
        """How the model stands against `versus`, or else against a constant model.

        Returns
        -------
        str
            One sentence, or nothing if there is no baseline.
        """

    def assumptions(self) -> str:
        """What the statement takes for granted.

        Returns
        -------
        str
            One line.
        """
        return self._assumptions(self._if_stratified())

    def shown(self, value: float | None, side: int = 0) -> str:
        """A value of this metric as text.

        Parameters
        ----------
        value : float or None
            The value.
        side : {0, 1, -1}, default=0
            Whether to round it to the nearest, up, or down.

        Returns
        -------
        str
            About four digits, as a percentage for a rate.
        """
        percent = is_rate(self.metric)
        return "none" if value is None else wording.rounded(value, side, percent=percent)

    def __eq__(self, other: object) -> bool:
        # Through JSON, so that two undefined values are equal.
        return type(other) is type(self) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.model, self.metric, self.lower, self.upper))

    def __str__(self) -> str:
        return f"{self.sentence()} {self.comparison()}".rstrip() + f"\n{self.assumptions()}"

    def __repr__(self) -> str:
        names = ("metric", "observed", "lower", "upper", "delta", "n_rows")
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({values})"

    def _page(self) -> Page:
        return [
            str(self),
            named_values((name, text) for name, text in self._cells().items() if text),
        ]

    @abstractmethod
    def _opening(self) -> str:
        """The words before a claim, which say how sure it is."""

    def _frame_rows(self) -> list[dict[str, Any]]:
        values = self._fields()
        first = {name: values[name] for name in _FIRST_COLUMNS}
        return [first | {"limit": self.limit} | values | {"better": self.better}]

    def _written_apart(self) -> dict[str, Any]:
        mix = self.class_mix and [{"label": label, "share": part} for label, part in self.class_mix]
        return {"class_mix": mix, "limit": self.limit, "better": self.better}

    def _check_fields_agree(self, read: JsonRecord) -> None:
        read.require("upper", self.upper >= self.lower, "at least lower")

    @classmethod
    def _added_since_format_1(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        return {each.name: each.default for each in fields(cls) if each.default is not MISSING}

    def _cells(self) -> dict[str, str]:
        """The statement as a line of a table."""
        cells = {
            "metric": self.quantity,
            "observed": self.shown(self.observed),
            "counts": self._counts_text(),
            "true value" if self.versus is None else "true difference": self.claim(),
        }
        if self.versus is not None:
            verdict = "no, worse" if self._is_worse() else "not shown"
            return cells | {"better": "yes" if self.better else verdict}
        baseline = telling_baseline(self)
        return cells | {"constant model": "" if baseline is None else self.shown(baseline)}

    def _assumptions(self, if_stratified: str) -> str:
        drawn = wording.how_drawn(self.units)
        return wording.assumptions(
            drawn if self.class_mix is None else f"{drawn} within each class",
            if_stratified,
            is_chosen=self.n_candidates > 1 or self.chose_threshold,
            has_threshold=self.threshold is not None and not self.chose_threshold,
        )

    def _if_stratified(self) -> str:
        """What becomes of the statement if rows were drawn class by class, where that matters."""
        may_be_stratified = self.n_classes and self.units == "rows" and not self.drew_holdout
        is_free_of_mix = self.metric in _WITHIN_CLASSES or (
            self.n_classes == 2 and self.metric in _WITHIN_TWO_CLASSES
        )
        if not may_be_stratified or self.class_mix is not None or is_free_of_mix:
            return ""
        otherwise = "it does not hold" if self.chose_threshold else "pass class_mix"
        if self.metric not in _COUNTS_OF_ERRORS or self.numerator is None:
            return otherwise
        n_errors = self.n_rows - self.numerator if self.greater_is_better else self.numerator
        return wording.if_errors_are_stratified(
            n_errors, self.n_rows, self.delta, self.side == "both", otherwise
        )

    def _counts_text(self) -> str:
        """The counts for a table, which stand beside a value that may be weighted."""
        of_rows = "" if self.numerator is None else f"{self.numerator:,} of {self.n_rows:,}"
        counts = self.counts or of_rows
        return f"{counts}, unweighted" if counts and self._is_reweighted() else counts

    def _is_reweighted(self) -> bool:
        """Whether `observed` is other than the counts give."""
        if not self.denominator or math.isnan(self.observed):
            return False
        return not math.isclose(self.observed * self.denominator, self.numerator or 0)

    def _subject(self) -> str:
        model = self.model + wording.at_threshold(self.threshold)
        if self.versus is None:
            return model
        if self.versus == model:
            return f"{model} minus that of the other {model.removeprefix('a ')}"
        return f"{model} minus that of {self.versus}"

    def _population(self) -> str:
        """Which new rows are meant, unless they are drawn just like those at hand."""
        if self.class_mix is None:
            return ""
        proportions = (
            f"{100 * proportion:.3g}% of class {label!r}" for label, proportion in self.class_mix
        )
        return f", at a class mix of {', '.join(proportions)}"

    def _sample(self, n_rows: int, n_units: int | None) -> str:
        rows = wording.counted(n_rows, "row")
        if self.units == "rows":
            return rows
        unit = self.units.removesuffix("s")
        return f"{rows} in {self.units if n_units is None else wording.counted(n_units, unit)}"

    def _sidedness(self) -> str:
        return "two-sided" if self.side == "both" else "one-sided"

    def _is_worse(self) -> bool:
        """Whether even the best limit of a difference puts the model behind `versus`."""
        return self.upper < 0 if self.greater_is_better else self.lower > 0

    def _beats(self, value: float) -> bool:
        return bool(self.limit > value if self.greater_is_better else self.limit < value)


def common_class(statements: list[Statement]) -> str:
    """The words " for class ..." where a table or a plot need say them only once, or nothing."""
    labels = {each.pos_label for each in statements} - {None}
    return f" for class {labels.pop()!r}" if len(labels) == 1 else ""


def telling_baseline(statement: Statement) -> float | None:
    """The baseline, unless it says nothing: a constant finds all of a class, or none of it."""
    is_of_one_class = statement.metric in ("recall", "sensitivity", "specificity")
    return None if is_of_one_class and statement.versus is None else statement.baseline


def is_rate(metric: str) -> bool:
    """Whether a metric is shown as a percentage."""
    return metric in _RATES or re.sub("_(macro|micro|weighted)$", "", metric) in _RATES
