"""A guarantee over the splits of one data set."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from skcv_theory._utils.checks import check_between
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.split_limits import exact_rank
from skcv_theory.certificates import wording as _wording
from skcv_theory.certificates.records import Record
from skcv_theory.certificates.wording import percent_confidence, percent_exact, percent_up
from skcv_theory.theory.splits import quantile_rank

_RATES = ("deviation", "error_bound", "train_error", "test_error")
_OPTIONAL_FIGURES = ("log_cardinality", "union_deviation", "certified_deviation", "vc_deviation")


@dataclass(frozen=True, kw_only=True)
class DeviationReport(Stored):
    """What holds over random splits of the given rows. It is immutable, and covers no new rows.

    `deviation` and `error_bound` are separate statements. An error pattern says which rows a
    model gets wrong, and the union bound shares `delta` among all the patterns.

    Attributes
    ----------
    model, method : str
        The model's name, and the method of `ExchangeableBound`.
    deviation : float
        The bound on the gap, ``|test error - training error|``.
    error_bound : float
        The bound on the test error.
    train_error, test_error : float
        The means over the splits that were fitted.
    n_train, n_test, n_splits : int
        The sizes of the two sides, and the number of splits fitted.
    n_failed : int
        How many of those fits failed. Each counts as the worst value.
    delta : float
        The fraction of splits that may exceed a bound.
    confidence : float or None
        The probability that the drawn splits give such a bound. It is 1 for "exact", and None
        where the bound holds on average over the draw.
    vacuous : bool
        Whether `deviation` is the largest gap that there can be, and so excludes nothing.
    log_cardinality : float or None
        The log of the number of error patterns: those that occur for "exact", and a proved limit
        for the model's class for "union".
    union_deviation : float or None
        For "exact": the union bound over the patterns that occur.
    certified_deviation : float or None
        For "exact": the union bound over all patterns of the model's class, if they are counted.
    vc_deviation : float or None
        The classical figure, for two classes, equal halves and a known VC dimension.
    gaps : tuple of float
        The gap of each fitted split.
    """

    model: str
    method: str
    deviation: float
    error_bound: float
    train_error: float
    test_error: float
    n_train: int
    n_test: int
    n_splits: int
    n_failed: int
    delta: float
    confidence: float | None
    vacuous: bool
    log_cardinality: float | None = None
    union_deviation: float | None = None
    certified_deviation: float | None = None
    vc_deviation: float | None = None
    gaps: tuple[float, ...] = field(repr=False)

    @property
    def rank(self) -> int | None:
        """The place of `deviation` among `gaps`, from the smallest. None for "union"."""
        if self.method == "exact":
            return exact_rank(self.n_splits, self.delta)
        if self.method == "union":
            return None
        return quantile_rank(self.n_splits, delta=self.delta, confidence=self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON, which `from_dict` reads back."""
        return {
            "kind": "DeviationReport",
            "format": _wording.FORMAT,
            **{field.name: getattr(self, field.name) for field in fields(self)},
            "gaps": list(self.gaps),
            "statement": str(self),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "DeviationReport":
        """Rebuild a report from the result of `to_dict`. A damaged field is refused by name."""
        stored = Record.of(record, "DeviationReport")
        method = stored.option("method", ("resample", "union", "exact"))
        n_splits, gaps = stored.count("n_splits"), stored.entries("gaps")
        if len(gaps) != n_splits:
            raise ValueError(f"gaps must have n_splits={n_splits} entries; got {len(gaps)}.")
        if method == "exact":
            stored.require("confidence", stored["confidence"] == 1, "1 for the method 'exact'")
        elif stored["confidence"] is not None:
            stored.number("confidence", 0, 1)
        values: dict[str, Any] = {name: stored.number(name, 0, 1, closed="[]") for name in _RATES}
        for name in _OPTIONAL_FIGURES:
            is_absent = stored[name] is None
            values[name] = None if is_absent else stored.number(name, 0, math.inf, closed="[")
        report = cls(
            model=stored.text("model"),
            method=method,
            n_train=stored.count("n_train"),
            n_test=stored.count("n_test"),
            n_splits=n_splits,
            n_failed=stored.count("n_failed", 0, n_splits - 1),
            delta=stored.number("delta", 0, 1),
            confidence=stored["confidence"],
            vacuous=stored.flag("vacuous"),
            gaps=tuple(check_between("gaps", gap, 0, 1, closed="[]") for gap in gaps),
            **values,
        )
        report._check_against_gaps(stored)
        return report

    def _check_against_gaps(self, stored: Record) -> None:
        rank = self.rank
        if self.method == "union":
            rank = quantile_rank(self.n_splits, delta=self.delta, confidence=self.confidence)
        if rank is None:
            raise ValueError(
                f"n_splits={self.n_splits} is too few for delta={self.delta} and "
                f"confidence={self.confidence}."
            )
        least = sorted(self.gaps)[rank - 1]
        reason = f"at least {least}, as gaps, delta and confidence imply"
        stored.require("deviation", self.deviation >= least, reason)

    def __str__(self) -> str:
        if self.method == "exact":
            opening = f"Counting all {self.n_splits:,} splits"
        elif self.confidence is None:
            opening = f"On average over draws of {self.n_splits:,} splits"
        else:
            opening = f"With {percent_exact(self.confidence)} confidence"
        sentences = [
            f"{opening}, on at least {percent_confidence(self.delta)} of the splits of these rows "
            f"into {self.n_train:,} for training and {self.n_test:,} for testing, the test error "
            f"of {self.model} is within {percent_up(self.deviation)} of its training error; "
            f"on as many, it is at most {percent_up(self.error_bound)}."
        ]
        if self.n_failed:
            sentences.append(f"{self.n_failed:,} fits failed, and count as the worst result.")
        if self.vacuous:
            sentences.append("That gap is the largest possible, so the bound on it is vacuous.")
        sentences += [f"{name}: {value}." for name, value in self._comparisons()]
        sentences.append(
            "This speaks of splits of these rows, not of new rows: for those, use holdout_bound, "
            "training_bound or a selector's bound_."
        )
        return " ".join(sentences)

    def _repr_html_(self) -> str:
        rows = [
            ("Method", self.method),
            ("Gap, at most", percent_up(self.deviation)),
            ("Test error, at most", percent_up(self.error_bound)),
            ("Mean training error", f"{self.train_error:.2%}"),
            ("Mean test error", f"{self.test_error:.2%}"),
        ]
        return _wording.as_html(str(self), rows + self._comparisons())

    def _comparisons(self) -> list[tuple[str, str]]:
        gaps = {
            "The union bound on the gap, over the error patterns seen": self.union_deviation,
            "The same over all patterns that the model allows": self.certified_deviation,
            "The classical VC bound on the gap": self.vc_deviation,
        }
        return [(name, percent_up(gap)) for name, gap in gaps.items() if gap is not None]
