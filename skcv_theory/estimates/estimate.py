"""An approximate interval for a metric."""

from dataclasses import dataclass
from typing import Any

from skcv_theory.certificates import wording as _wording
from skcv_theory.certificates.records import Record
from skcv_theory.certificates.reports import MetricReport, ReportTable

AFTER_SEARCH = "bootstrap of the search"


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(MetricReport):
    """An approximate interval for a metric. It promises nothing, and is immutable.

    It has the attributes of `Certificate`, but for `class_mix`. Its `units` may also be "blocks",
    and its `observed` counts each row alike.

    Attributes
    ----------
    estimate : float
        The best guess. After cross-validation it is free of the optimism of the choice, which
        `observed` has. Otherwise the two are equal.
    n_resamples : int
        How many resamples the interval rests on: those on which the metric is defined.
    """

    estimate: float
    n_resamples: int

    def __str__(self) -> str:
        sentences = [self._statement()]
        if self.method == AFTER_SEARCH:
            sentences.append(
                f"Without the optimism of the choice, it is about {self.shown(self.estimate)}."
            )
        if self.versus is not None:
            verdict = "That suggests" if self.better else "That does not show"
            sentences.append(f"{verdict} that the first model is better.")
        elif self.baseline is not None:
            sentences.append(f"A constant model has {self.shown(self.baseline)}.")
        if self.limit == self.estimate:
            sentences.append("The resamples hardly varied, so this understates the uncertainty.")
        return " ".join(sentences)

    @classmethod
    def _read_own_fields(cls, read: Record) -> dict[str, Any]:
        lower, upper = (read.number(name, closed="[]") for name in ("lower", "upper"))
        read.require("estimate", lower <= read.number("estimate") <= upper, "from lower to upper")
        return {"estimate": read.number("estimate"), "n_resamples": read.count("n_resamples")}

    def _cells(self) -> dict[str, str]:
        cells = {name.replace("true", "approximate"): v for name, v in super()._cells().items()}
        return cells | (
            {"estimate": self.shown(self.estimate)} if self.method == AFTER_SEARCH else {}
        )

    def _sentence(self, claim: str, details: list[str]) -> str:
        drawn = f"these {self.units} and new ones are i.i.d."
        if self.units == "blocks":
            drawn = "the series does not drift, that rows a block apart are nearly independent"
        unseen = _wording.unseen_labels(self.n_candidates)
        if self.method == AFTER_SEARCH:
            unseen = "no step outside the cross-validation saw these rows' labels"
        details = details + _wording.choice_among(self.n_candidates)
        return (
            f"An approximate estimate, not a guarantee: with about "
            f"{_wording.percent_confidence(self.delta)} confidence, {claim} "
            f"({'; '.join(details)}), assuming that {drawn}, and that {unseen}."
        )


class Estimates(ReportTable[Estimate]):
    """A mapping from each metric's name to its `Estimate`. They share one `delta`."""

    _entry = Estimate
