"""A guarantee on one classifier's error for rows that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import MappingProxyType
from typing import Annotated, Any, NamedTuple

from skcv_theory._reports.pages import Page, named_values
from skcv_theory._reports.report import Count, Delta, Flag, JsonRecord, Report, Text, one_of
from skcv_theory._utils.checks import check_count
from skcv_theory.certificates import wording
from skcv_theory.certificates.sampling import rate_limit
from skcv_theory.certificates.wording import percent_confidence, percent_up
from skcv_theory.theory.model_classes import ModelClass, RowShape
from skcv_theory.theory.tails import GHOST_ROWS_PER_ROW, future_errors_bound, training_risk_bound


class ClassCount(NamedTuple):
    label: Any
    n_errors: int
    n_rows: int


def _read_class_counts(read: JsonRecord, name: str) -> tuple[ClassCount, ...]:
    counts = []
    for entry in (JsonRecord(each, name) for each in read.entries(name)):
        n_rows = entry.count("n_rows", 0)
        counts.append(ClassCount(entry["label"], entry.count("n_errors", 0, n_rows), n_rows))
    read.require(name, any(count.n_rows for count in counts), "of at least one row")
    return tuple(counts)


def _read_model_class(read: JsonRecord, name: str) -> ModelClass:
    read.require(name, isinstance(read[name], dict), "the class that a training bound counts")
    try:
        return ModelClass.from_dict(read[name])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from error


@dataclass(frozen=True, kw_only=True, repr=False)
class ErrorBound(Report):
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

    model: Text
    method: Annotated[str, one_of("holdout", "training")]
    class_counts: Annotated[tuple[ClassCount, ...], _read_class_counts]
    delta: Delta
    n_candidates: Count = 1
    log_share: Annotated[float, partial(JsonRecord.number, high=0, closed="]")] = 0.0
    model_class: Annotated[ModelClass, _read_model_class] | None = None
    n_features: Count | None = None
    drew_holdout: Flag = field(default=False, compare=False)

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
            The greatest proportion of them that the model gets wrong.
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
        if_stratified = wording.if_errors_are_stratified(
            self.n_errors, self.n_rows, self.delta, False, "pass class_mix to certify"
        )
        return wording.assumptions(
            "i.i.d. rows",
            "" if self.drew_holdout else if_stratified,
            is_chosen=self.n_candidates > 1,
        )

    def _frame_rows(self) -> list[dict[str, Any]]:
        """Its columns are named as those of a `Certificate`."""
        counts = {"numerator": self.n_errors, "denominator": self.n_rows}
        first = {"metric": "error", "observed": self.observed, "lower": 0.0, "upper": self.upper}
        names = ("n_rows", "n_errors", "model", "baseline", "delta", "method", "n_candidates")
        rest = {name: getattr(self, name) for name in (*names, "vacuous")}
        return [first | counts | {"limit": self.upper} | rest]

    def _written_apart(self) -> dict[str, Any]:
        derived = ("upper", "observed", "baseline", "n_errors", "n_rows", "vacuous", "per_class")
        return {
            "class_counts": [count._asdict() for count in self.class_counts],
            "model_class": self.model_class and self.model_class.to_dict(),
        } | {name: getattr(self, name) for name in derived}

    def _check_fields_agree(self, read: JsonRecord) -> None:
        if self.method == "training" or self.model_class is not None:
            for name in ("model_class", "n_features"):
                read.require(name, read[name] is not None, "given for a training bound")

    @classmethod
    def _added_since_format_1(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        return {"drew_holdout": False}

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

    def _page(self) -> Page:
        rows = [
            ("True error, at most", percent_up(self.upper)),
            (f"Error on the {self.method} rows", f"{self.observed:.2%}"),
            ("Majority-class baseline", f"{self.baseline:.2%}"),
        ]
        for label, upper in (self.per_class or {}).items():
            rows.append((f"Miss rate of class {label}, at most", percent_up(upper)))
        return [str(self), named_values(rows)]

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
