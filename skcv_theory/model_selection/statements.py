"""What a search can say of its winner afterwards, with no data at hand."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from skcv_theory._typing import Column, Ints, Seed
from skcv_theory._utils.rows import n_rows_of
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_bounds import holdout_error_bound
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import CertifyResult
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions, positive_class
from skcv_theory.certificates.subgroups import Partition
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.estimates.estimation import estimate_holdout
from skcv_theory.metrics.names import metric_of_scoring
from skcv_theory.model_selection.plan import Refusals

_NOT_STORED = (
    "This search was loaded from a pickle, which holds no labels or predictions of rows, so it "
    "gives only bound_, summary() and certify() with no arguments. For other statements, fit it "
    "with keep_predictions=True, or call skcv_theory.certify or estimate_interval on new rows."
)
_NEEDS_BLOCKS = (
    "The rows may be in time order, where an interval for independent rows is too narrow. Pass "
    "block_length=..., a number of consecutive rows beyond which the errors are unrelated."
)


@dataclass(frozen=True)
class Basis:
    """What a search's statements rest on, and what stands in their way."""

    refusals: Refusals
    delta: float
    predictions: HoldoutPredictions | None = None  # the winner's, on the holdout
    is_stratified: bool = False
    is_weighted: bool = False  # the scores that made the choice; no statement ever is
    n_rows: int | None = None  # that were given to `fit`
    was_stored_whole: bool = False  # by release 0.2, so that storing it again loses nothing
    # What has been worked out from the predictions. A pickle keeps this in their place.
    findings: dict[str, Any] = field(default_factory=dict)

    def error_bound(self) -> tuple[ErrorBound | None, str | None]:
        """The certificate of the error rate as an `ErrorBound`, or why there is none."""
        predictions = self.predictions
        if predictions is None or self.refusals.certificate:
            return None, self.refusals.certificate
        if predictions.classes is None or predictions.y.ndim > 1:
            return None, (
                "bound_ speaks of an error rate, so it needs a classifier with one output. "
                "certify() covers a regressor's error."
            )
        if predictions.groups is not None:
            return None, (
                "Rows of one group are not independent, so bound_ and holdout_bound, which count "
                "rows, would be false. certify() counts the groups."
            )
        if self.is_stratified:
            return None, (
                "The holdout is stratified, and bound_ and holdout_bound need a plain random "
                "sample. certify() speaks of the holdout's class mix."
            )
        return holdout_error_bound(predictions, self.delta), None


class KeepsBasis(Stored):
    """Has a `Basis` once it is fitted, and makes pickles that hold no rows."""

    _basis: Basis
    holdout_indices_: Ints | None
    keep_predictions = False

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (basis := state.get("_basis")) is not None:
            if basis.predictions and not (self.keep_predictions or basis.was_stored_whole):
                basis = replace(basis, predictions=None, findings=self._findings())
            # Plain data, so that the pickle names no private class.
            predictions = basis.predictions and vars(basis.predictions)
            plain = vars(basis) | {"refusals": tuple(basis.refusals), "predictions": predictions}
            state |= {"_basis": plain, "_seen_rows": None}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if plain := vars(self).get("_basis"):
            predictions = plain["predictions"] and HoldoutPredictions(**plain["predictions"])
            refusals = Refusals(*plain["refusals"])
            self._basis = replace(Basis(**plain), refusals=refusals, predictions=predictions)

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps everything."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copied = memo[id(self)] = object.__new__(type(self))
        vars(copied).update(deepcopy(vars(self), memo))
        return copied

    def _held_out(self, by: Column | None) -> Any:
        if by is None or self.holdout_indices_ is None:
            return by
        return Partition.of(by, self._basis.n_rows or n_rows_of(by)).take(self.holdout_indices_)

    def _findings(self) -> dict[str, Any]:
        """What a pickle keeps in place of the predictions."""
        raise NotImplementedError


class Statements(KeepsBasis):
    """A search's certificates and estimates."""

    def certify(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "worst",
        class_mix: Any = None,
        pos_label: Any = None,
        by: Column | None = None,
    ) -> CertifyResult:
        """A true bound on a metric of `best_estimator_`, corrected for the choice.

        Where no bound holds, a `ValueError` says why.

        Parameters
        ----------
        metric : str, metric object, scorer, or a list of them, optional
            As in `skcv_theory.certify`. The default is that of `scoring`, if one was given.
        delta : float, optional
            The probability that the result is false. The default is the search's own.
        side, class_mix, pos_label
            As in `skcv_theory.certify`.
        by : column or table, optional
            The subgroup of each row that was given to `fit`, or of each row of `X_val`.

        Returns
        -------
        Certificate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_basis")
        basis = self._basis
        if basis.refusals.certificate:
            raise ValueError(basis.refusals.no_certificate())
        if basis.predictions is None:
            is_default = all(given is None for given in (metric, class_mix, pos_label, by))
            if not (is_default and side == "worst" and delta in (None, basis.delta)):
                raise ValueError(_NOT_STORED)
            if isinstance(found := basis.findings["certificate"], str):
                raise ValueError(found)
            return found
        options = self._options(metric, delta, class_mix, pos_label)
        return certify_holdout(basis.predictions, side=side, by=self._held_out(by), **options)

    def estimate_interval(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "both",
        block_length: int | None = None,
        class_mix: Any = None,
        pos_label: Any = None,
        by: Column | None = None,
        n_resamples: int = 2000,
        random_state: Seed = 0,
    ) -> EstimateResult:
        """An approximate interval for any metric of the winner, corrected for the choice.

        Parameters
        ----------
        metric, delta, by
            As in this search's `certify`.
        side, block_length, class_mix, pos_label, n_resamples, random_state
            As in `skcv_theory.estimate_interval`.

        Returns
        -------
        Estimate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_basis")
        refusals = self._basis.refusals
        if refusals.estimate or (refusals.needs_blocks and block_length is None):
            raise ValueError(f"There is no estimate. {refusals.estimate or _NEEDS_BLOCKS}")
        return self._estimate(
            side=side,
            block_length=block_length,
            by=by,
            n_resamples=n_resamples,
            random_state=random_state,
            **self._options(metric, delta, class_mix, pos_label),
        )

    def _chosen_by(self) -> Any:
        """The value of `scoring` that made the choice."""
        raise NotImplementedError

    def _metric_name(self) -> str | None:
        """The name of the metric that made the choice, if it has one."""
        raise NotImplementedError

    def _estimate(self, by: Column | None, **options: Any) -> EstimateResult:
        if self._basis.predictions is None:
            raise ValueError(_NOT_STORED)
        return estimate_holdout(self._basis.predictions, by=self._held_out(by), **options)

    def _options(
        self, metric: Any, delta: float | None, class_mix: Any, pos_label: Any
    ) -> dict[str, Any]:
        """The arguments of a statement, with the search's own in place of those not given."""
        basis, scoring = self._basis, self._chosen_by()
        held = basis.predictions
        classes = getattr(self, "classes_", None) if held is None else held.classes
        own, own_label = metric_of_scoring(scoring, classes)
        if metric is None and own is None and scoring is not None:
            raise ValueError(
                "The metric of a plain callable is not known. Name one, as in metric='accuracy'."
            )
        return {
            "metric": own if metric is None else metric,
            "delta": basis.delta if delta is None else delta,
            "class_mix": "observed" if class_mix is None and basis.is_stratified else class_mix,
            "pos_label": positive_class(self, own_label if pos_label is None else pos_label),
        }

    def _findings(self) -> dict[str, Any]:
        """The default certificate, the statement to show, and the counts on the holdout."""
        findings, predictions = self._basis.findings, self._basis.predictions
        if findings:
            return findings
        name = self._metric_name() if self._chosen_by() is None else None
        certificate = shown = _or_refusal(self.certify)
        # A regressor's own score is not the metric of the default certificate.
        if name not in (None, "accuracy"):
            shown = _or_refusal(self.certify, name)
        if isinstance(shown, str):
            shown = _or_refusal(self.estimate_interval, name)
        found = {"certificate": certificate, "shown": None if isinstance(shown, str) else shown}
        if predictions is not None:
            groups = None if predictions.groups is None else int(predictions.groups.max()) + 1
            found["size"] = len(predictions.y), groups
            if predictions.classes is not None and predictions.y.ndim == 1:
                found["confusion"] = _or_refusal(predictions.confusion)
        findings.update(found)
        return findings


def _or_refusal(statement: Any, *arguments: Any) -> Any:
    try:
        return statement(*arguments)
    except ValueError as refusal:
        return str(refusal)
