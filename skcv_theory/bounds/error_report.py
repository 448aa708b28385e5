"""A guarantee on one classifier's error for rows that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length

from skcv_theory._typing import Array
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates import wording as _wording
from skcv_theory.certificates.records import Record, as_json
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.metrics.outcomes import Targets
from skcv_theory.theory.model_classes import ModelClass, RowShape
from skcv_theory.theory.tails import (
    GHOST_ROWS_PER_ROW,
    future_errors_bound,
    risk_bound,
    training_risk_bound,
)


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
    """

    model: str
    method: str
    class_counts: tuple[ClassCount, ...]
    delta: float
    n_candidates: int = 1
    log_share: float = 0.0
    model_class: ModelClass | None = None
    n_features: int | None = None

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
            return risk_bound(self.n_errors, self.n_rows, log_delta=self._log_level)
        log_growth = self._log_growth((1 + GHOST_ROWS_PER_ROW) * self.n_rows)
        return training_risk_bound(
            self.n_errors, self.n_rows, log_delta=self._log_level, log_growth=log_growth
        )

    @property
    def vacuous(self) -> bool:
        """Whether `upper` fails to show that the model beats the `baseline`."""
        return self.upper >= self.baseline

    def future(self, n: int) -> float:
        """The bound on the error rate of the next `n` rows, for exchangeable rows."""
        n = check_count("n", n)
        level = self._log_level - self._log_growth(self.n_rows + n)
        return future_errors_bound(self.n_errors, self.n_rows, n, log_delta=level) / n

    @property
    def per_class(self) -> Mapping[Any, float] | None:
        """Bounds on each class's miss rate, all true together. None without a holdout."""
        if self.model_class is not None:
            return None
        level = self._log_level - math.log(len(self.class_counts))
        return MappingProxyType(
            {
                label: risk_bound(n_errors, n_rows, log_delta=level) if n_rows else 1.0
                for label, n_errors, n_rows in self.class_counts
            }
        )

    def to_dict(self) -> dict[str, Any]:
        """The bound as JSON, which `from_dict` reads back."""
        derived = ("upper", "observed", "baseline", "n_errors", "n_rows", "vacuous")
        names = [*(field.name for field in fields(self)), *derived]
        per_class = self.per_class
        return {
            "kind": "ErrorBound",
            "format": _wording.FORMAT,
            **{name: getattr(self, name) for name in names},
            "class_counts": [
                count._replace(label=as_json(count.label))._asdict() for count in self.class_counts
            ],
            "model_class": self.model_class and self.model_class.to_dict(),
            "per_class": per_class and {str(label): upper for label, upper in per_class.items()},
            "statement": str(self),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "ErrorBound":
        """Rebuild a bound from the result of `to_dict`. A damaged field is a `ValueError`."""
        read = Record.of(record, "ErrorBound")
        method = read.option("method", ("holdout", "training"))
        is_training = method == "training"
        if not is_training:
            read.require("model_class", read["model_class"] is None, "None for method='holdout'")
        has_columns = is_training or read["n_features"] is not None
        bound = cls(
            model=read.text("model"),
            method=method,
            class_counts=tuple(map(_read_class_count, read.entries("class_counts"))),
            delta=read.number("delta", 0, 1),
            n_candidates=read.count("n_candidates"),
            log_share=read.number("log_share", high=0, closed="]"),
            model_class=_read_model_class(read) if is_training else None,
            n_features=read.count("n_features") if has_columns else None,
        )
        read.require("class_counts", bound.n_rows > 0, "counts of at least one row")
        read.check_derived(bound, "n_errors", "n_rows")
        if "upper" in read:
            read.require(
                "upper",
                read.number("upper", 0, 1, closed="]") <= bound.upper * (1 + 1e-6),
                f"{bound.upper}, as delta, log_share, model_class and n_features imply",
            )
        return bound

    def __str__(self) -> str:
        evidence = [f"{self.n_errors:,} of {self.n_rows:,} {self.method} rows wrong"]
        assumed = "these rows and new ones are i.i.d."
        if self.model_class is None:
            assumed += f", and that {_wording.unseen_labels(self.n_candidates)}."
        else:
            evidence.append("corrected for every model that the fit could have returned")
        evidence += _wording.choice_among(self.n_candidates)
        sentence = (
            f"With {percent_confidence(self.delta)} confidence, the true error rate of "
            f"{self.model} is at most {percent_up(self.upper)} (one-sided; {', '.join(evidence)}), "
            f"assuming that {assumed}"
        )
        if self.vacuous:
            sentence += (
                " That does not show it to beat always predicting the majority class "
                f"({self.baseline:.2%})."
            )
        return sentence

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
        return _wording.as_html(str(self), rows)

    @property
    def _log_level(self) -> float:
        return math.log(self.delta) + self.log_share

    def _log_growth(self, n_rows: int) -> float:
        if self.model_class is None or self.n_features is None:
            return 0.0
        n_classes = max(len(self.class_counts), 2)
        return self.model_class.log_growth(RowShape(n_rows, n_rows, self.n_features, n_classes))


def class_counts(y: Array, predictions: Array, classes: Array) -> tuple[ClassCount, ...]:
    """The errors and the rows of each of `classes`, and of any other label in `y`."""
    check_consistent_length(predictions, y)
    targets = Targets(y, np.asarray(classes))
    is_wrong = np.ravel(predictions) != y
    n_errors = np.bincount(targets.codes[is_wrong], minlength=len(targets.labels))
    return tuple(map(ClassCount, targets.labels, n_errors.tolist(), targets.counts.tolist()))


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
