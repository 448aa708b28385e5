"""A guarantee on any metric of a model, for rows that it has not seen."""

from dataclasses import dataclass
from typing import TypeAlias

from skcv_theory.certificates.statement import Statement, telling_baseline
from skcv_theory.certificates.tables import MetricTable, Subgroups
from skcv_theory.certificates.wording import percent_confidence


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Certificate(Statement):
    """Limits that hold a metric's true value with probability `1 - delta`. It is immutable.

    `str()` gives the text for a report: `sentence()`, `comparison()` and `assumptions()`.

    Attributes
    ----------
    model : str
        The model's name.
    metric, quantity : str
        The metric's name, and the same in words.
    greater_is_better : bool or None
        Whether it is a score. A loss has its natural sign. None for a metric of calibration.
    observed : float
        The value on the rows, weighed by `class_mix`, or with each group counting alike. After
        tuning it is optimistic. It is NaN where it is undefined, as for a recall with no positives.
    lower, upper : float
        The limits. A side that is not claimed is the metric's extreme.
    baseline : float or None
        The value of a constant model on the same rows, or 0 for a difference.
    numerator, denominator : number or None
        For a rate of one model, the two counts of rows, with no weights. For
        "observed_to_expected", the events and the sum of the risks.
    counts : str or None
        For a metric of one class, the counts that it rests on, in words.
    delta : float
        The probability that this statement, or any other that shares `delta`, is false.
    side : {"worst", "both"}
        Which sides are claimed.
    n_rows, n_units, n_classes : int
        The number of rows, of independent units, and of the model's classes.
    units : {"rows", "groups"}
        What those units are.
    method : str
        How the limits were found.
    pos_label : label or None
        The class that the metric speaks of.
    threshold : float or None
        The score from which a row counts as positive, if scores were given.
    chose_threshold : bool
        Whether these rows set that threshold, which the limits then allow for.
    drew_holdout : bool
        Whether `fit` drew these rows itself, and so knows that they are not stratified.
    versus : str or None
        The name of the model whose value is subtracted.
    subgroup : str or None
        The subgroup that it speaks of, in words.
    n_candidates, n_metrics, n_subgroups : int
        How many models could have been chosen, and how many metrics and subgroups share `delta`.
    class_mix : tuple or None
        Each class's label and proportion, if the rows were drawn class by class.
    """

    def comparison(self) -> str:
        if self.versus is not None and self._is_worse():
            return "That proves the first model worse."
        if self.versus is not None:
            return f"That {'proves' if self.better else 'does not prove'} the first model better."
        if (baseline := telling_baseline(self)) is None:
            return ""
        if self._beats(baseline):
            return f"A constant model has {self.shown(baseline)}."
        return f"That does not show it to beat a constant model ({self.shown(baseline)})."

    def _opening(self) -> str:
        return f"With {percent_confidence(self.delta)} confidence,"

    def _population(self) -> str:
        of_groups = ", on a random row of a new group" if self.units == "groups" else ""
        return of_groups + super()._population()


class Certificates(MetricTable[Certificate]):
    """A mapping from each metric's name to its `Certificate`. By default all hold together."""

    _entry = Certificate


CertifyResult: TypeAlias = (
    Certificate | Certificates | Subgroups[Certificate] | Subgroups[Certificates]
)
