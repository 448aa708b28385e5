"""A guarantee over the splits of one data set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

from skcv_theory._reports.records import Record, to_frame, to_record
from skcv_theory._utils.checks import check_between
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.split_limits import exact_rank
from skcv_theory.certificates.statement import is_rate
from skcv_theory.certificates.wording import as_html, percent_confidence, percent_exact, rounded
from skcv_theory.theory.splits import quantile_rank

if TYPE_CHECKING:
    from pandas import DataFrame

METHODS = "resample", "union", "exact"
_OF_THE_ERROR_RATE = {"error_bound": "limit", "train_error": "train_value"}
_OF_THE_ERROR_RATE |= {"test_error": "test_value"}
_OF_THE_COUNTS = "log_cardinality", "union_deviation", "certified_deviation", "vc_deviation"


@dataclass(frozen=True, kw_only=True)
class DeviationReport(Stored):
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
        Whether the splits keep the classes' shares.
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

    model: str
    method: str
    metric: str
    quantity: str
    greater_is_better: bool
    limit: float
    deviation: float
    train_value: float
    test_value: float
    error_bound: float | None = None
    train_error: float | None = None
    test_error: float | None = None
    n_train: int
    n_test: int
    units: str
    stratified: bool
    n_splits: int
    n_failed: int
    n_undefined: int
    delta: float
    confidence: float | None
    vacuous: bool
    log_cardinality: float | None = None
    union_deviation: float | None = None
    certified_deviation: float | None = None
    vc_deviation: float | None = None
    gaps: tuple[float, ...] = field(repr=False)
    test_values: tuple[float, ...] = field(repr=False)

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

    def to_frame(self) -> "DataFrame":
        """The report as a table. It needs pandas.

        Returns
        -------
        DataFrame
            One row, with a column for each attribute but `gaps` and `test_values`.
        """
        return to_frame([{f.name: getattr(self, f.name) for f in fields(self) if f.repr}])

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON.

        Returns
        -------
        dict
            What `from_dict` reads back. Infinity is the text "inf", and NaN is None.
        """
        return to_record(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Rebuild a report from JSON.

        Parameters
        ----------
        record : dict
            The result of `to_dict`. A field that is missing or out of range is refused by name.

        Returns
        -------
        DeviationReport
            The report that was stored.
        """
        added = _added_fields(record) if isinstance(record, Mapping) else None
        read = Record.of(record, cls.__name__, added)
        method, n_splits = read.option("method", METHODS), read.count("n_splits")
        if read["confidence"] is not None:
            read.number("confidence", 0, 1, closed="]" * (method == "exact"))
        optional: dict[str, Any] = {
            name: None if read[name] is None else read.number(name, 0, math.inf, closed="[")
            for name in (*_OF_THE_ERROR_RATE, *_OF_THE_COUNTS)
        }
        gaps, test_values = _numbers(read, "gaps", 0), _numbers(read, "test_values", -math.inf)
        if len(gaps) != n_splits:
            raise ValueError(f"gaps must have n_splits={n_splits} entries; got {len(gaps)}.")
        return cls(
            model=read.text("model"),
            method=method,
            metric=read.text("metric"),
            quantity=read.text("quantity"),
            greater_is_better=read.flag("greater_is_better"),
            limit=read.number("limit", closed="[]"),
            deviation=read.number("deviation", 0, math.inf, closed="[]"),
            train_value=read.value("train_value"),
            test_value=read.value("test_value"),
            n_train=read.count("n_train"),
            n_test=read.count("n_test"),
            units=read.option("units", ("rows", "groups")),
            stratified=read.flag("stratified"),
            n_splits=n_splits,
            n_failed=read.count("n_failed", 0, n_splits - 1),
            n_undefined=read.count("n_undefined", 0, n_splits),
            delta=read.number("delta", 0, 1),
            confidence=read["confidence"],
            vacuous=read.flag("vacuous"),
            gaps=gaps,
            test_values=test_values,
            **optional,
        )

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

    def _repr_html_(self) -> str:
        rows = [
            ("Method", self.method),
            (f"Test {self.quantity}", self.claim()),
            ("Gap to the training value", f"at most {self._shown(self.deviation, 1)}"),
            ("Mean in testing", self._shown(self.test_value)),
            ("Mean in training", self._shown(self.train_value)),
        ]
        return as_html(str(self), rows + self._comparisons())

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

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        return state | _added_fields(state)


def _added_fields(old: Mapping[str, Any]) -> dict[str, Any]:
    """What a report lacks if it is from before 0.3.0, when all were of the error rate."""
    metric = {"metric": "error", "quantity": "error rate", "greater_is_better": False}
    splits = {"units": "rows", "stratified": False, "n_undefined": 0, "test_values": ()}
    return metric | splits | {new: old.get(name) for name, new in _OF_THE_ERROR_RATE.items()}


def _numbers(read: Record, name: str, lowest: float) -> tuple[float, ...]:
    values = (float(each) if each in ("inf", "-inf") else each for each in read.entries(name))
    return tuple(check_between(name, each, lowest, math.inf, closed="[]") for each in values)
