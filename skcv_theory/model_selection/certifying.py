"""What a search can say of its winner afterwards, with no data at hand."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Seed
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.notebook import NotebookView
from skcv_theory._utils.pages import Page, page_text
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certification import certify_evidence
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.estimates.estimation import estimate_evidence
from skcv_theory.metrics.names import metric_of_scoring
from skcv_theory.model_selection.plan import Refusals


@dataclass(frozen=True)
class Grounds:
    """The winner's responses on the holdout, and what stands in the way of each statement."""

    evidence: HoldoutPredictions | None
    obstacles: Refusals
    delta: float
    is_stratified: bool = False
    is_weighted: bool = False  # the scores that made the choice; no statement ever is


class Certifies(NotebookView):
    """For a search that keeps `Grounds`. Its pickle then holds the holdout's labels."""

    _grounds: Grounds
    bound_: ErrorBound | None
    bound_note_: str | None

    def certify(
        self,
        metric: Any = None,
        *,
        side: str = "worst",
        class_mix: Any = None,
        pos_label: Any = None,
    ) -> Any:
        """A true bound on a metric of `best_estimator_`, corrected for the choice.

        The arguments are those of `skcv_theory.certify`. The default metric is that of `scoring`,
        if one was given. Where no bound holds, a `ValueError` says why.
        """
        check_is_fitted(self, "_grounds")
        grounds = self._grounds
        if grounds.evidence is None or grounds.obstacles.certificate:
            raise ValueError(grounds.obstacles.no_certificate())
        if class_mix is None and grounds.is_stratified:
            class_mix = "observed"
        metric, pos_label = self._defaults(metric, pos_label)
        return certify_evidence(
            grounds.evidence,
            metric,
            delta=grounds.delta,
            side=side,
            class_mix=class_mix,
            pos_label=pos_label,
        )

    def estimate_interval(
        self,
        metric: Any = None,
        *,
        side: str = "both",
        block_length: int | None = None,
        pos_label: Any = None,
        n_resamples: int = 2000,
        random_state: Seed = 0,
    ) -> Any:
        """An approximate interval for any metric of the winner, corrected for the choice.

        The arguments are those of `skcv_theory.estimate_interval`, with the defaults of `certify`.
        """
        check_is_fitted(self, "_grounds")
        metric, pos_label = self._defaults(metric, pos_label)
        return self._estimate(
            metric,
            delta=self._grounds.delta,
            side=side,
            block_length=block_length,
            pos_label=pos_label,
            n_resamples=n_resamples,
            random_state=random_state,
        )

    def summary(self) -> str:
        """The winner's certificate or estimate, the baseline, and how it was chosen, as text."""
        check_is_fitted(self, "_grounds")
        return page_text(self._summary())

    def _notebook_page(self) -> Page:
        return self._summary() if hasattr(self, "_grounds") else []

    def _summary(self) -> Page:
        raise NotImplementedError

    def _chosen_by(self) -> Any:
        """The value of `scoring` that made the choice."""
        raise NotImplementedError

    def _adopt(self, grounds: Grounds) -> None:
        self._grounds, self.bound_, self.bound_note_ = grounds, None, grounds.obstacles.bound
        if grounds.evidence is not None and self.bound_note_ is None:
            self.bound_ = grounds.evidence.error_bound(grounds.delta)

    def _estimate(self, metric: Any, **options: Any) -> Any:
        grounds = self._grounds
        if grounds.evidence is None or grounds.obstacles.estimate:
            raise ValueError(f"There is no estimate. {grounds.obstacles.estimate}")
        return estimate_evidence(grounds.evidence, metric, **options)

    def _defaults(self, metric: Any, pos_label: Any) -> tuple[Any, Any]:
        scoring, evidence = self._chosen_by(), self._grounds.evidence
        classes = getattr(self, "classes_", None) if evidence is None else evidence.classes
        own, own_label = metric_of_scoring(scoring, classes)
        if metric is None and own is None and scoring is not None and evidence is not None:
            raise ValueError(
                "The metric of a plain callable is not known. Name one, as in metric='accuracy'."
            )
        return own if metric is None else metric, own_label if pos_label is None else pos_label

    def _headline(self, name: str | None) -> Any:
        """The certificate of the metric that made the choice, or else its estimate, or None."""
        metric = name if self._chosen_by() is None else None
        for statement in (self.certify, self.estimate_interval):
            if not isinstance(found := attempt(lambda: statement(metric)), Failure):  # noqa: B023
                return found
        return None
