"""The net benefit of acting on a predicted risk, of which a decision curve is made."""

from dataclasses import dataclass

import numpy as np

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.checks import check_between
from skcv_theory.metrics.losses import RowMean
from skcv_theory.metrics.outcomes import Outcomes, Targets, reaches, without_rounding_error
from skcv_theory.metrics.rates import OfOneClass


@dataclass(frozen=True)
class NetBenefit(OfOneClass, RowMean):
    """(TP - FP * t / (1 - t)) / n, where a row whose risk is at least t counts as positive.

    It takes probabilities. Treating nobody has a net benefit of 0. The constant model is the better
    of that and treating everybody.

    Parameters
    ----------
    risk_threshold : float
        The risk t, between 0 and 1, from which acting is worth its harm. Fix it beforehand.
    pos_label : label, optional
        The event. The default is as in `certify`.
    """

    risk_threshold: float
    greater_is_better = True
    methods = ("predict_proba",)

    def __post_init__(self) -> None:
        check_between("risk_threshold", self.risk_threshold, 0, 1)
        object.__setattr__(self, "risk_threshold", without_rounding_error(self.risk_threshold))

    @property
    def name(self) -> str:
        return f"net_benefit_{self.risk_threshold!r}"

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"net benefit at a risk of {self.risk_threshold!r}"

    @property
    def harm(self) -> float:
        """Of a false alarm, where a hit gains 1."""
        return self.risk_threshold / (1 - self.risk_threshold)

    def of_rows(self, outcomes: Outcomes) -> Array:
        code = self.code(outcomes.targets)
        is_treated = reaches(outcomes.risks(code), self.risk_threshold)
        return np.where(is_treated, np.where(outcomes.targets.codes == code, 1, -self.harm), 0.0)

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return -self.harm, 1.0

    def class_extremes(self, targets: Targets) -> Floats:
        extremes = np.tile([-self.harm, 0.0], (len(targets.labels), 1))
        extremes[self.code(targets)] = 0, 1
        return extremes

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float:
        return max(self.of_treating_all(targets.proportions(weights)[self.code(targets)]), 0.0)

    def of_treating_all(self, prevalence: float) -> float:
        return float(prevalence - (1 - prevalence) * self.harm)
