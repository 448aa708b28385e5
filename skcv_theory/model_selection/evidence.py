"""What a fit leaves behind for its statements, and what a pickle keeps of that."""

from dataclasses import dataclass
from typing import Any, Self

from skcv_theory._leakage.gate import Refusal, Verdict
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory._typing import Column, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import n_rows_of
from skcv_theory._utils.stored import from_keys, stored_keys, to_keys
from skcv_theory.bounds.error_bounds import holdout_error_bound
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.statement import Statement
from skcv_theory.certificates.subgroups import Partition

MOST_CLASSES_COUNTED = 12

_STORED = stored_keys(
    *("delta", "n_rows", "is_stratified", "is_weighted", "was_stored_whole", "holdout_size"),
    *("confusion", "certificate", "why_no_certificate", "statement", "is_estimate_due"),
)
_STORED_OF_REFUSAL = stored_keys("cause", "reason", "estimate")
_STORED_OF_PREDICTIONS = stored_keys(
    *("model", "y", "classes", "responses", "failures", "refusal", "threshold", "groups"),
    *("chose_threshold", "drew_holdout", "n_candidates", "log_share"),
)
_OF_NEW_ROWS = ("versus", "groups", "n_candidates", "sample_weight")
_ON_NEW_ROWS = (
    "Call skcv_theory.certify(search, X, y, ...) or estimate_interval(search, X, y, ...), with new "
    "rows or with those of holdout_indices_."
)


@dataclass(kw_only=True, eq=False)
class Evidence:
    """What the statements of a search or a threshold classifier rest on, with no data at hand."""

    verdict: Verdict
    seen_rows: SeenRows
    delta: float
    predictions: HoldoutPredictions | None = None  # on the holdout; a pickle drops them
    n_rows: int | None = None  # that were given to `fit`
    is_stratified: bool = False
    is_weighted: bool = False  # the scores that made the choice; no statement ever is
    was_stored_whole: bool = False  # by release 0.2, so that storing it again loses nothing

    # These are worked out from the predictions, and outlast them in a pickle.
    holdout_size: tuple[int, int | None] | None = None  # in rows, and in groups if there are any
    confusion: tuple[list[Any], Ints] | None = None  # the labels, and true by predicted counts
    certificate: Certificate | None = None  # the one that needs no further argument
    why_no_certificate: str | None = None
    statement: Statement | None = None  # that a summary shows
    is_estimate_due: bool = False  # as the `statement`; it takes long, so it waits to be asked for

    def __post_init__(self) -> None:
        held = self.predictions
        if held is None or self.holdout_size is not None:
            return
        self.holdout_size = len(held.y), None if held.groups is None else int(held.groups.max()) + 1
        if held.y.ndim == 1 and held.classes is not None:
            counts = attempt(held.confusion) if len(held.classes) <= MOST_CLASSES_COUNTED else None
            self.confusion = None if isinstance(counts, Failure) else counts

    def error_bound(self) -> tuple[ErrorBound | None, str | None]:
        """The certificate of the error rate as an `ErrorBound`, or why there is none."""
        predictions = self.predictions
        if predictions is None or self.verdict.refusals:
            return None, self.verdict.why_no_certificate()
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

    def subgroups_held_out(self, by: Column | None, indices: Ints | None) -> Any:
        """`by` for the holdout, if it is given for all the rows that those `indices` are of."""
        if by is None or indices is None:
            return by
        return Partition.of(by, self.n_rows or n_rows_of(by)).take(indices)

    def keeps_predictions(self, is_asked_to: bool) -> bool:
        """Whether a pickle holds the holdout's labels and predictions."""
        return is_asked_to or self.was_stored_whole

    def to_plain(self, keep_predictions: bool) -> dict[str, Any]:
        """For a pickle, which names no private class."""
        held = self.predictions if self.keeps_predictions(keep_predictions) else None
        return to_keys(self, _STORED) | {
            "refusals": [to_keys(each, _STORED_OF_REFUSAL) for each in self.verdict.refusals],
            "seen_rows": self.seen_rows.to_plain(),
            "predictions": held and to_keys(held, _STORED_OF_PREDICTIONS),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        refusals = (Refusal(**from_keys(each, _STORED_OF_REFUSAL)) for each in plain["refusals"])
        held = plain["predictions"]
        return cls(
            **from_keys(plain, _STORED),
            verdict=Verdict(tuple(refusals)),
            seen_rows=SeenRows.from_plain(plain["seen_rows"]),
            predictions=held and HoldoutPredictions(**from_keys(held, _STORED_OF_PREDICTIONS)),
        )


def check_needs_no_table(by: Any, others: dict[str, Any]) -> None:
    """Refuse the arguments that a fitted search cannot serve, since it keeps no table."""
    for name in others:
        if name not in _OF_NEW_ROWS:
            raise TypeError(f"Got an unexpected keyword argument {name!r}.")
        raise ValueError(f"A fit keeps no rows, so it cannot take {name}= later. {_ON_NEW_ROWS}")
    if isinstance(by, str):
        raise ValueError(
            f"A fit keeps no table, so by={by!r} names nothing. Pass the column itself, with an "
            f"entry for each row that was given to fit. Or else: {_ON_NEW_ROWS}"
        )
