"""A guarantee on any metric of a model, for rows that it has not seen."""

from dataclasses import dataclass
from typing import Any

from skcv_theory.certificates import wording as _wording
from skcv_theory.certificates.records import Record, as_json
from skcv_theory.certificates.reports import MetricReport, ReportTable


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(MetricReport):
    """Limits that hold a metric's true value with probability `1 - delta`. It is immutable.

    `str()` gives a sentence for a report, with every assumption.

    Attributes
    ----------
    model : str
        The model's name.
    metric, quantity : str
        The metric's name, and the same in words.
    greater_is_better : bool
        Whether it is a score. A loss has its natural sign.
    observed : float
        The value on the rows, weighed by `class_mix`, or with each group counting alike. After
        tuning it is optimistic.
    lower, upper : float
        The limits. A side that is not claimed is the metric's extreme.
    baseline : float or None
        The value of a constant model on the same rows, or 0 for a difference.
    delta : float
        The probability that this statement, or any other of its list, is false.
    side : {"worst", "both"}
        Which sides are claimed.
    n_rows, n_units : int
        The number of rows, and of independent units.
    units : {"rows", "groups"}
        What those units are.
    method : str
        How the limits were found.
    pos_label : label or None
        The class that the metric speaks of.
    versus : str or None
        The name of the model whose value is subtracted.
    n_candidates, n_metrics : int
        How many models could have been chosen, and how many metrics share `delta`.
    class_mix : tuple or None
        Each class's label and share, if the rows were drawn class by class.
    """

    class_mix: tuple[tuple[Any, float], ...] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The certificate as JSON, which `from_dict` reads back. Infinity is the text "inf"."""
        mix = self.class_mix and [{"label": as_json(k), "share": w} for k, w in self.class_mix]
        return super().to_dict() | {"class_mix": mix}

    def __str__(self) -> str:
        if self.versus is not None:
            verdict = "That proves" if self.better else "That does not prove"
            return f"{self._statement()} {verdict} the first model better."
        if self.baseline is None:
            return self._statement()
        if self._beats(self.baseline):
            return f"{self._statement()} A constant model has {self.shown(self.baseline)}."
        return (
            f"{self._statement()} That does not show it to beat a constant model "
            f"({self.shown(self.baseline)})."
        )

    @classmethod
    def _read_own_fields(cls, read: Record) -> dict[str, Any]:
        lower, upper = (read.number(name, closed="[]") for name in ("lower", "upper"))
        read.require("observed", lower <= read["observed"] <= upper, "from lower to upper")
        if read["class_mix"] is None:
            return {}
        entries = [Record(entry, "class_mix") for entry in read.entries("class_mix")]
        mix = tuple((each["label"], each.number("share", 0, 1, closed="[]")) for each in entries)
        total = sum(share for _, share in mix)
        read.require("class_mix", abs(total - 1) < 1e-6, "shares that add up to 1")
        return {"class_mix": mix}

    def _sentence(self, claim: str, details: list[str]) -> str:
        drawn = "these rows and new ones are i.i.d."
        if self.units == "groups":
            claim += ", on a random row of a new group"
            drawn = "these groups and new ones are i.i.d."
        if self.class_mix is not None:
            shares = (f"{100 * share:.4g}% of class {label!r}" for label, share in self.class_mix)
            claim += f", at a class mix of {', '.join(shares)}"
            drawn += " within each class"
        details = details + _wording.choice_among(self.n_candidates)
        return (
            f"With {_wording.percent_confidence(self.delta)} confidence, {claim} "
            f"({'; '.join(details)}), assuming that {drawn}, and that "
            f"{_wording.unseen_labels(self.n_candidates)}."
        )


class Certificates(ReportTable[Certificate]):
    """A mapping from each metric's name to its `Certificate`. All are true together."""

    _entry = Certificate
