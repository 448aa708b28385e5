"""A guarantee on one classifier's error for rows that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from skcv_theory._reports.records import Record, to_frame, to_record
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates import wording
from skcv_theory.certificates.sampling import rate_limit
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.theory.model_classes import ModelClass, RowShape
from skcv_theory.theory.tails import GHOST_ROWS_PER_ROW, future_errors_bound, training_risk_bound

if TYPE_CHECKING:
    from pandas import DataFrame


class ClassCount(NamedTuple):
    label: Any
    n_errors: int
    n_rows: int


@dataclass(frozen=True, kw_only=True, repr=False)
class ErrorBound(Stored):
    """What can be promised about a classifier's error on new rows. It is immutable.

    `upper`, each `future(n)` and `per_class` are separate statements, each true with probability
    `1 - delta`. They speak of the plain error rate, never of a weighted one.

    Attributes
    ----------
    model : str
        The model's name.
    method : {"holdout", "training"}
        Which rows the errors were counted on.
    class_counts : tuple
        The label, the errors and the rows of each class.
    delta : float
        The probability that a statement is false.
    n_candidates : int
        How many models could have been chosen.
    log_share : float
        The log of this model's share of `delta`.
    model_class : ModelClass or None
        The class that a training bound counts.
    n_features : int or None
        The number of columns that it is counted on.
    drew_holdout : bool
        Whether `fit` drew the holdout itself, and so knows that it is not stratified.
    """

    model: str
    method: str
    class_counts: tuple[ClassCount, ...]
    delta: float
    n_candidates: int = 1
    log_share: float = 0.0
    model_class: ModelClass | None = None
    n_features: int | None = None
    drew_holdout: bool = field(default=False, compare=False)

    @property
    def n_rows(self) -> int:
        """The number of rows that the errors were counted on."""
        return sum(count.n_rows for count in self.class_counts)

    @property
    def n_errors(self) -> int:
        """The number of errors on those rows."""
        return sum(count.n_errors for count in self.class_counts)

    @property
    def observed(self) -> float:
        """The error rate on those rows. After tuning it is optimistic."""
        return self.n_errors / self.n_rows

    @property
    def baseline(self) -> float:
        """The error rate, on those rows, of always predicting their majority class."""
        return 1 - max(count.n_rows for count in self.class_counts) / self.n_rows

    @cached_property
    def upper(self) -> float:
        """The bound on the true error rate, for i.i.d. rows."""
        if self.model_class is None:
            return rate_limit(self.n_errors, self.n_rows, 1, self._log_level)
        log_growth = self._log_growth((1 + GHOST_ROWS_PER_ROW) * self.n_rows)
        return training_risk_bound(
            self.n_errors, self.n_rows, log_delta=self._log_level, log_growth=log_growth
        )

    @property
    def vacuous(self) -> bool:
        """Whether `upper` fails to show that the model beats the `baseline`."""
        return self.upper >= self.baseline

    def future(self, n: int) -> float:
        """Bound the error rate of the next rows, which need only be exchangeable with these.

        Parameters
        ----------
        n : int
            How many rows are to come.

        Returns
        -------
        float
            The greatest share of them that the model gets wrong.
        """
        n = check_count("n", n)
        level = self._log_level - self._log_growth(self.n_rows + n)
        return future_errors_bound(self.n_errors, self.n_rows, n, log_delta=level) / n

    @property
    def per_class(self) -> Mapping[Any, float] | None:
        """Bounds on each class's miss rate, all true together. None without a holdout."""
        if self.model_class is not None:
            return None
        level = self._log_level - math.log(len(self.class_counts))
        limits = {label: rate_limit(k, n, 1, level) for label, k, n in self.class_counts}
        return MappingProxyType(limits)

    def claim(self) -> str:
        """The bound in words.

        Returns
        -------
        str
            Such as "at most 4.96%". The number is rounded up.
        """
        return f"at most {percent_up(self.upper)}"

    def sentence(self) -> str:
        """The claim with its confidence and what it rests on.

        Returns
        -------
        str
            One sentence, without the assumptions.
        """
        details = [f"{self.n_errors:,} of {self.n_rows:,} {self.method} rows wrong", "one-sided"]
        if self.model_class is not None:
            details.append("corrected for every model that the fit could have returned")
        details += wording.corrections(self.n_candidates)
        return (
            f"With {percent_confidence(self.delta)} confidence, the true error rate of "
            f"{self.model} is {self.claim()} ({'; '.join(details)})."
        )

    def comparison(self) -> str:
        """A caution, if the bound is `vacuous`.

        Returns
        -------
        str
            One sentence, or nothing.
        """
        majority = f"always predicting the majority class ({self.baseline:.2%})"
        return f"That does not show it to beat {majority}." if self.vacuous else ""

    def assumptions(self) -> str:
        """What the bound takes for granted.

        Returns
        -------
        str
            One line.
        """
        if self.model_class is not None:
            return "Assumes i.i.d. rows."
        advice = None if self.drew_holdout else "pass class_mix to certify"
        return wording.assumptions(if_stratified=advice, is_chosen=self.n_candidates > 1)

    def to_frame(self) -> "DataFrame":
        """The bound as a table. It needs pandas.

        Returns
        -------
        DataFrame
            One row, whose columns are named as those of a `Certificate`.
        """
        counts = {"numerator": self.n_errors, "denominator": self.n_rows}
        first = {"metric": "error", "observed": self.observed, "lower": 0.0, "upper": self.upper}
        names = ("n_rows", "n_errors", "model", "baseline", "delta", "method", "n_candidates")
        rest = {name: getattr(self, name) for name in (*names, "vacuous")}
        return to_frame([first | counts | {"limit": self.upper} | rest])

    def to_dict(self) -> dict[str, Any]:
        """The bound as JSON.

        Returns
        -------
        dict
            What `from_dict` reads back.
        """
        derived = ("upper", "observed", "baseline", "n_errors", "n_rows", "vacuous", "per_class")
        return to_record(
            self,
            class_counts=[count._asdict() for count in self.class_counts],
            model_class=self.model_class and self.model_class.to_dict(),
            **{name: getattr(self, name) for name in derived},
        )

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "ErrorBound":
        """Rebuild a bound.

        Parameters
        ----------
        record : dict
            A result of `to_dict`. A field that is missing or out of range is a `ValueError`.

        Returns
        -------
        ErrorBound
        """
        read = Record.of(record, "ErrorBound", {"drew_holdout": False})
        method = read.option("method", ("holdout", "training"))
        is_training = method == "training" or read["model_class"] is not None
        counts = tuple(map(_read_class_count, read.entries("class_counts")))
        read.require("class_counts", any(each.n_rows for each in counts), "of at least one row")
        return cls(
            model=read.text("model"),
            method=method,
            class_counts=counts,
            delta=read.number("delta", 0, 1),
            n_candidates=read.count("n_candidates"),
            log_share=read.number("log_share", high=0, closed="]"),
            model_class=_read_model_class(read) if is_training else None,
            n_features=read.count("n_features") if is_training or read["n_features"] else None,
            drew_holdout=read.flag("drew_holdout"),
        )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"class_counts": tuple(map(tuple, self.class_counts))}
        if self.model_class is not None and _is_built_in(self.model_class):
            state["model_class"] = self.model_class.to_dict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {"class_counts": tuple(map(ClassCount._make, state["class_counts"]))}
        if isinstance(state.get("model_class"), dict):
            state["model_class"] = ModelClass.from_dict(state["model_class"])
        super().__setstate__(state)

    def __str__(self) -> str:
        return f"{self.sentence()} {self.comparison()}".rstrip() + f"\n{self.assumptions()}"

    def __repr__(self) -> str:
        return (
            f"ErrorBound(upper={self.upper!r}, observed={self.observed!r}, n_rows={self.n_rows}, "
            f"delta={self.delta!r}, method={self.method!r})"
        )

    def _repr_html_(self) -> str:
        rows = [
            ("True error, at most", percent_up(self.upper)),
            (f"Error on the {self.method} rows", f"{self.observed:.2%}"),
            ("Majority-class baseline", f"{self.baseline:.2%}"),
        ]
        for label, upper in (self.per_class or {}).items():
            rows.append((f"Miss rate of class {label}, at most", percent_up(upper)))
        return wording.as_html(str(self), rows)

    @property
    def _log_level(self) -> float:
        return math.log(self.delta) + self.log_share

    def _log_growth(self, n_rows: int) -> float:
        if self.model_class is None or self.n_features is None:
            return 0.0
        n_classes = max(len(self.class_counts), 2)
        return self.model_class.log_growth(RowShape(n_rows, n_rows, self.n_features, n_classes))


def _is_built_in(model_class: ModelClass) -> bool:
    """A user's own class stays an object in a pickle, which then imports its module."""
    inner = getattr(model_class, "inner", None)
    is_ours = type(model_class).__module__ == ModelClass.__module__
    return is_ours and (inner is None or _is_built_in(inner))


def _read_class_count(entry: Any) -> ClassCount:
    record = Record(entry, "class_counts")
    n_rows = record.count("n_rows", 0)
    return ClassCount(record["label"], record.count("n_errors", 0, n_rows), n_rows)


def _read_model_class(record: Record) -> ModelClass:
    is_given = isinstance(record["model_class"], dict)
    record.require("model_class", is_given, "the class that a training bound counts")
    try:
        return ModelClass.from_dict(record["model_class"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"model_class cannot be read: {error}") from error
