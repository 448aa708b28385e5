"""A guarantee over the splits of one data set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from skcv_theory._reports.pages import Page, named_values
from skcv_theory._reports.report import (
    Count,
    CountOrZero,
    Delta,
    Distance,
    Flag,
    JsonRecord,
    Limit,
    Reader,
    Report,
    Text,
    Value,
    one_of,
)
from skcv_theory._utils.checks import check_between
from skcv_theory.bounds.split_limits import exact_rank
from skcv_theory.certificates.statement import is_rate
from skcv_theory.certificates.wording import percent_confidence, percent_exact, rounded
from skcv_theory.theory.splits import quantile_rank

METHODS = "resample", "union", "exact"
_OF_THE_ERROR_RATE = {"error_bound": "limit", "train_error": "train_value"}
_OF_THE_ERROR_RATE |= {"test_error": "test_value"}


def _numbers_from(lowest: float) -> Reader:
    def read_numbers(read: JsonRecord, name: str) -> tuple[float, ...]:
        values = (float(each) if each in ("inf", "-inf") else each for each in read.entries(name))
        return tuple(check_between(name, each, lowest, math.inf, closed="[]") for each in values)

    return read_numbers


@dataclass(frozen=True, kw_only=True)
class DeviationReport(Report):
    """What holds over random splits of the given rows. It is immutable, and covers no new rows.

    `limit` and `deviation` are separate statements. An error pattern says which rows a model gets
    wrong, and the union bound shares `delta` among all the patterns.

    Attributes
    ----------
    model, method : str
        The model's name, and the method of `ExchangeableBound`.
    metric, quantity : str
        The metric's name, and the same in words. One that is best at 1, such as the calibration
        slope, is taken as its distance from 1.
    greater_is_better : bool
        Whether it is a score. A loss has its natural sign.
    limit : float
        The bound on the test value: from below for a score, and from above for a loss.
    deviation : float
        The bound on the gap, ``|test value - training value|``.
    train_value, test_value : float
        The means over the splits that have a value, or NaN if none has.
    error_bound, train_error, test_error : float or None
        `limit`, `train_value` and `test_value`, if the metric is the error rate.
    n_train, n_test : int
        The sizes of the two sides, in `units`.
    units : {"rows", "groups"}
        What is split.
    stratified : bool
        Whether the splits keep the classes' proportions.
    n_splits, n_failed, n_undefined : int
        The number of splits, of those whose fit failed, and of those where the metric is undefined
        on a side. Each value that is missing counts as the worst.
    delta : float
        The fraction of splits that may fall beyond a bound.
    confidence : float or None
        The probability that the drawn splits give such a bound. It is 1 for "exact", and None
        where the bound holds on average over the draw.
    vacuous : bool
        Whether `deviation` is the largest gap that there can be, and so excludes nothing.
    log_cardinality : float or None
        The log of the number of error patterns: those that occur for "exact", and a proved limit
        for the model's class for "union". Like the next three, it is for the error rate over plain
        splits only.
    union_deviation : float or None
        For "exact": the union bound over the patterns that occur.
    certified_deviation : float or None
        For "exact": the union bound over all patterns of the model's class, if they are counted.
    vc_deviation : float or None
        The classical figure, for two classes, equal halves and a known VC dimension.
    gaps, test_values : tuple of float
        Those of each split. A report that was stored before release 0.3.0 has no `test_values`.
    """

    model: Text
    method: Annotated[str, one_of(*METHODS)]
    metric: Text
    quantity: Text
    greater_is_better: Flag
    limit: Limit
    deviation: Distance
    train_value: Value
    test_value: Value
    error_bound: Distance | None = None
    train_error: Distance | None = None
    test_error: Distance | None = None
    n_train: Count
    n_test: Count
    units: Annotated[str, one_of("rows", "groups")]
    stratified: Flag
    n_splits: Count
    n_failed: CountOrZero
    n_undefined: CountOrZero
    delta: Delta
    confidence: Annotated[float, partial(JsonRecord.number, low=0, high=1, closed="]")] | None
    vacuous: Flag
    log_cardinality: Distance | None = None
    union_deviation: Distance | None = None
    certified_deviation: Distance | None = None
    vc_deviation: Distance | None = None
    gaps: Annotated[tuple[float, ...], _numbers_from(0)] = field(repr=False)
    test_values: Annotated[tuple[float, ...], _numbers_from(-math.inf)] = field(repr=False)

    @property
    def rank(self) -> int | None:
        """The place of each bound among the splits' values, from the best. None for "union"."""
        if self.method == "exact":
            return exact_rank(self.n_splits, self.delta)
        if self.method == "union":
            return None
        return quantile_rank(self.n_splits, delta=self.delta, confidence=self.confidence)

    def claim(self) -> str:
        """The bound on the test value in words.

        Returns
        -------
        str
            Such as "at least 80.11%", rounded so that it stays true.
        """
        if self.greater_is_better:
            return f"at least {self._shown(self.limit, -1)}"
        return f"at most {self._shown(self.limit, 1)}"

    def _frame_rows(self) -> list[dict[str, Any]]:
        values = self._fields()
        del values["gaps"], values["test_values"]
        return [values]

    def _check_fields_agree(self, read: JsonRecord) -> None:
        read.require("confidence", self.confidence != 1 or self.method == "exact", "below 1")
        read.count("n_failed", 0, self.n_splits - 1)
        read.count("n_undefined", 0, self.n_splits)
        if len(self.gaps) != self.n_splits:
            raise ValueError(
                f"gaps must have n_splits={self.n_splits} entries; got {len(self.gaps)}."
            )

    @classmethod
    def _added_since_format_1(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """Before release 0.3.0, all reports were of the error rate over plain splits."""
        metric = {"metric": "error", "quantity": "error rate", "greater_is_better": False}
        splits = {"units": "rows", "stratified": False, "n_undefined": 0, "test_values": ()}
        return metric | splits | {new: record.get(old) for old, new in _OF_THE_ERROR_RATE.items()}

    def __str__(self) -> str:
        if self.method == "exact":
            opening = f"Counting all {self.n_splits:,} splits"
        elif self.confidence is None:
            opening = f"On average over draws of {self.n_splits:,} splits"
        else:
            opening = f"With {percent_exact(self.confidence)} confidence"
        sentences = [
            f"{opening}, on at least {percent_confidence(self.delta)} of the {self._splits()} "
            f"into {self.n_train:,} for training and {self.n_test:,} for testing, {self.model} "
            f"has a test {self.quantity} of {self.claim()}; on as many, that is within "
            f"{self._shown(self.deviation, 1)} of its training value. The means are "
            f"{self._shown(self.test_value)} in testing and {self._shown(self.train_value)} in "
            "training."
        ]
        if self.n_failed:
            sentences.append(f"{self.n_failed:,} fits failed, and count as the worst result.")
        if self.n_undefined:
            sentences.append(
                f"On {self.n_undefined:,} of the {self.n_splits:,} splits the metric is undefined "
                "on a side, which counts as the worst result."
            )
        if self.vacuous:
            sentences.append("The gap may be the largest possible, so the bound on it is vacuous.")
        sentences += [f"{name}: {value}." for name, value in self._comparisons()]
        sentences.append(
            f"This speaks of splits of these {self.units}, not of new {self.units}: for those, use "
            "certify or holdout_bound."
        )
        return " ".join(sentences)

    def _page(self) -> Page:
        rows = [
            ("Method", self.method),
            (f"Test {self.quantity}", self.claim()),
            ("Gap to the training value", f"at most {self._shown(self.deviation, 1)}"),
            ("Mean in testing", self._shown(self.test_value)),
            ("Mean in training", self._shown(self.train_value)),
        ]
        return [str(self), named_values(rows + self._comparisons())]

    def _splits(self) -> str:
        return f"{'stratified ' * self.stratified}splits of these {self.units}"

    def _shown(self, value: float, side: int = 0) -> str:
        return rounded(value, side, percent=is_rate(self.metric))

    def _comparisons(self) -> list[tuple[str, str]]:
        gaps = {
            "The union bound on the gap, over the error patterns seen": self.union_deviation,
            "The same over all patterns that the model allows": self.certified_deviation,
            "The classical VC bound on the gap": self.vc_deviation,
        }
        return [(name, self._shown(gap, 1)) for name, gap in gaps.items() if gap is not None]
