"""What a fit leaves behind for its statements, and what a pickle keeps of that.

With a holdout, that is the winner's predictions there. Without one, it may be every candidate's
predictions on the folds, which take the optimism out of the best score.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skcv_theory._leakage.gate import Refusal, Verdict
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory._typing import Array, Column, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import n_rows_of, single_output
from skcv_theory._utils.stored import from_keys, stored_keys, to_keys
from skcv_theory.bounds.error_bounds import holdout_error_bound
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.statement import Statement
from skcv_theory.certificates.subgroups import Partition
from skcv_theory.estimates.after_search import estimate_after_search
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.plan import DataPlan
from skcv_theory.model_selection._space.candidates import SearchSpace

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
MOST_KEPT_NUMBERS = 250_000_000  # 2 GB

BySplit = dict[int, Array]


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
        n_groups = None if held.groups is None else int(held.groups.max()) + 1
        self.holdout_size = len(held.y), n_groups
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
            "predictions": None if held is None else to_keys(held, _STORED_OF_PREDICTIONS),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        refusals = (Refusal(**from_keys(each, _STORED_OF_REFUSAL)) for each in plain["refusals"])
        held = plain["predictions"]
        if held is not None:
            held = HoldoutPredictions(**from_keys(held, _STORED_OF_PREDICTIONS))
        return cls(
            **from_keys(plain, _STORED),
            verdict=Verdict(tuple(refusals)),
            seen_rows=SeenRows.from_plain(plain["seen_rows"]),
            predictions=held,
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


def check_can_keep(space: SearchSpace, plan: DataPlan) -> None:
    """Refuse before any fit."""
    if (y := single_output(plan.rows.y)) is None:
        raise ValueError("keep_predictions=True needs y, with one output.")
    # A label for each row, and from a classifier a probability and a score for each class.
    width = 1 + 2 * len(np.unique(y)) if is_classifier(space.estimator) else 1
    n_rows = sum(map(len, _tested(plan)))
    # Under `patience`, a series has every round up to the cap among its settings.
    n_candidates = sum(each.settings[each.param] if each.param else 1 for each in space.series)
    if (n_numbers := n_candidates * n_rows * width) > MOST_KEPT_NUMBERS:
        raise ValueError(
            f"keep_predictions=True would keep up to {n_numbers:,} numbers for {n_candidates:,} "
            f"candidates on {n_rows:,} rows, and the limit is {MOST_KEPT_NUMBERS:,}. With this "
            "many rows, holdout= gives a certificate and keeps only the winner's."
        )


def collect_out_of_fold(
    evaluation: Evaluation, table: ScoreTable, plan: DataPlan
) -> dict[str, Any]:
    """`responses[method][candidate, i]`, of the row `rows[i]`, for those that never failed."""
    responses, tested = _taken_from(evaluation, table), _tested(plan)
    # Ranking metrics take either response, so families with different ones can compete.
    if not all("decision_function" in by_method for by_method in responses.values()):
        for by_method in responses.values():
            risks = by_method.get("predict_proba", {}).items()
            of_two_classes = {split: risk[:, 1] for split, risk in risks if risk.shape[1:] == (2,)}
            by_method.setdefault("decision_function", of_two_classes)

    def is_complete(by_split: BySplit) -> bool:  # a fold that lacks a class gives fewer columns
        widths = {response.shape[1:] for response in by_split.values()}
        return len(by_split) == len(tested) and len(widths) == 1

    methods_of = {
        candidate: {method for method, by_split in by_method.items() if is_complete(by_split)}
        for candidate, by_method in responses.items()
    }
    candidates = sorted(each for each, methods in methods_of.items() if "predict" in methods)
    common = set.intersection(*(methods_of[each] for each in candidates)) if candidates else set()
    kept = {
        method: np.array([_joined(responses[each].pop(method)) for each in candidates])
        for method in sorted(common)
    }
    return {
        "y": np.ravel(plan.rows.y).copy(),
        "groups": plan.groups,
        "rows": np.concatenate(tested),
        "folds": np.repeat(np.arange(len(tested)), list(map(len, tested))),
        "candidates": np.array(candidates),
        "responses": kept,
    }


def estimate_out_of_fold(
    kept: dict[str, Any],
    winner: int,
    is_classification: bool,
    class_mix: Any,
    **options: Any,
) -> EstimateResult:
    if winner not in kept["candidates"]:
        raise ValueError("The winner did not predict on every split, so there is no estimate.")
    if class_mix is not None:
        raise ValueError("class_mix is for a holdout, not for folds. Set holdout=0.2.")
    return estimate_after_search(
        kept["y"],
        kept["responses"],
        kept["rows"],
        folds=kept["folds"],
        classes=np.unique(kept["y"]) if is_classification else None,
        winner=int(np.searchsorted(kept["candidates"], winner)),
        groups=kept["groups"],
        **options,
    )


def _taken_from(evaluation: Evaluation, table: ScoreTable) -> dict[int, dict[str, BySplit]]:
    """The responses by place in `cv_results_`, method and split. The results let go of them."""
    is_listed = table.is_reached()
    places = is_listed.cumsum() - 1
    taken: dict[int, dict[str, BySplit]] = defaultdict(lambda: defaultdict(dict))
    for result in evaluation.results:
        indices = table.indices_of(result).tolist()
        for method, responses in result.responses.items():
            for index, response in zip(indices, responses, strict=True):
                if response.size and is_listed[index]:
                    taken[int(places[index])][method][result.split] = response
        result.responses = {}
    return taken


def _joined(by_split: BySplit) -> Array:
    """One candidate's responses, fold after fold. The parts are let go, to spare memory."""
    joined = np.concatenate([by_split.pop(split) for split in sorted(by_split)])
    return joined[:, 0] if joined.shape[1:] == (1,) else joined


def _tested(plan: DataPlan) -> list[Ints]:
    """The test rows of each fold."""
    return [split.sides[1] for split in plan.splits if split.sides is not None]
