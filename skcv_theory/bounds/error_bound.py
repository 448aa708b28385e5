"""A guarantee on one classifier's error for rows that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from skcv_theory._checks import check_count
from skcv_theory.bounds import _wording
from skcv_theory.bounds._wording import percent_exact, percent_up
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
class ErrorBound:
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
                count._replace(label=_as_json(count.label))._asdict() for count in self.class_counts
            ],
            "model_class": self.model_class and self.model_class.to_dict(),
            "per_class": per_class and {str(label): upper for label, upper in per_class.items()},
            "statement": str(self),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "ErrorBound":
        """Rebuild a bound from the result of `to_dict`."""
        _wording.check_format(record, "ErrorBound")
        values = {field.name: record[field.name] for field in fields(cls)}
        values["class_counts"] = tuple(ClassCount(**count) for count in record["class_counts"])
        values["model_class"] = record["model_class"] and ModelClass.from_dict(
            record["model_class"]
        )
        return cls(**values)

    def __str__(self) -> str:
        evidence = f"{self.n_errors:,} of {self.n_rows:,} {self.method} rows wrong"
        if self.model_class is not None:
            evidence += ", corrected for every model that the fit could have returned"
        if self.n_candidates > 1:
            evidence += f", corrected for choosing among {self.n_candidates:,} candidates"
        sentence = (
            f"With {percent_exact(1 - self.delta)} confidence, the true error rate of {self.model} "
            f"is at most {percent_up(self.upper)} (one-sided; {evidence}), "
            "assuming that these rows and new ones are i.i.d."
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


def _as_json(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)
