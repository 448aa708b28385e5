"""An approximate interval for a metric."""

from dataclasses import dataclass
from typing import TypeAlias

from skcv_theory._reports.report import CountOrZero, Flag, Value
from skcv_theory.certificates.statement import Statement, telling_baseline
from skcv_theory.certificates.tables import MetricTable, Subgroups
from skcv_theory.certificates.wording import how_drawn, percent_confidence

AFTER_SEARCH = "bootstrap of the search"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Estimate(Statement):
    """An approximate interval for a metric. It promises nothing, and is immutable.

    It has the attributes and the methods of `Certificate`. Its `units` may also be "blocks", and
    with groups its `observed` counts each row alike.

    Attributes
    ----------
    estimate : float
        The best guess. After cross-validation it is free of the optimism of the choice, which
        `observed` has. Otherwise the two are equal.
    n_resamples : int
        How many resamples the interval rests on: those on which the metric is defined.
    weighted : bool
        Whether the rows had a `sample_weight`.
    """

    estimate: Value
    n_resamples: CountOrZero
    weighted: Flag = False

    def comparison(self) -> str:
        sentences = []
        if self.method == AFTER_SEARCH:
            estimate = self.shown(self.estimate)
            sentences.append(f"Without the optimism of the choice, it is about {estimate}.")
        if self.versus is not None and self._is_worse():
            sentences.append("That suggests that the first model is worse.")
        elif self.versus is not None:
            verdict = "suggests" if self.better else "does not show"
            sentences.append(f"That {verdict} that the first model is better.")
        elif telling_baseline(self) is not None:
            sentences.append(f"A constant model has {self.shown(self.baseline)}.")
        return " ".join(sentences)

    def _assumptions(self, if_stratified: str) -> str:
        if self.method != AFTER_SEARCH:
            return super()._assumptions(if_stratified)
        return f"Assumes {how_drawn(self.units)} that no step outside the search used."

    def _is_reweighted(self) -> bool:
        return self.weighted or super()._is_reweighted()

    def _opening(self) -> str:
        confidence = percent_confidence(self.delta)
        return f"An approximate estimate, not a guarantee: with about {confidence} confidence,"

    def _population(self) -> str:
        return ", on weighted rows" * self.weighted + super()._population()

    def _cells(self) -> dict[str, str]:
        cells = {name.replace("true", "approximate"): v for name, v in super()._cells().items()}
        estimate = self.shown(self.estimate) if self.method == AFTER_SEARCH else ""
        return cells | {"estimate": estimate}


class Estimates(MetricTable[Estimate]):
    """A mapping from each metric's name to its `Estimate`. By default they share `delta`."""

    _entry = Estimate


EstimateResult: TypeAlias = Estimate | Estimates | Subgroups[Estimate] | Subgroups[Estimates]
