"""Every candidate's predictions on the folds, kept to take the optimism out of the best score."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Ints
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.estimates.after_search import estimate_after_search
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.plan import Plan, Split
from skcv_theory.model_selection.results import Results

MOST_KEPT_NUMBERS = 250_000_000  # 2 GB


def check_can_keep(grid: Grid, rows: Rows, splits: list[Split]) -> None:
    """Refuse before any fit."""
    if (y := single_output(rows.y)) is None:
        raise ValueError("keep_predictions=True needs y, with one output.")
    width = 1 + 2 * len(np.unique(y)) * is_classifier(grid.estimator)
    n_rows, n_candidates = len(_tested(splits)), len(grid.candidates)
    if (n_numbers := n_candidates * n_rows * width) > MOST_KEPT_NUMBERS:
        raise ValueError(
            f"keep_predictions=True would keep up to {n_numbers:,} numbers for {n_candidates:,} "
            f"candidates on {n_rows:,} rows, and the limit is {MOST_KEPT_NUMBERS:,}. With this "
            "many rows, holdout= gives a certificate and keeps only the winner's."
        )


@dataclass(frozen=True)
class OutOfFold:
    """`responses[method][candidate, prediction]`, for the candidates that never failed."""

    y: Array
    groups: Ints | None
    rows: Ints  # that each prediction is for
    candidates: Ints  # as `cv_results_` numbers them
    responses: dict[str, Array]

    @classmethod
    def of(cls, results: Results, plan: Plan) -> Self:
        rows, groups, splits = plan.rows, plan.groups, plan.splits
        by_candidate: dict[int, dict[str, dict[int, Array]]] = {}
        for piece in results.pieces:
            for method, responses in piece.scores.responses.items():
                for place, response in zip(results.places(piece), responses, strict=True):
                    if response.size:
                        found = by_candidate.setdefault(results.grid.positions[place], {})
                        found.setdefault(method, {})[piece.split] = response
            piece.scores.responses = {}

        if not all("decision_function" in found for found in by_candidate.values()):
            for found in by_candidate.values():
                # Ranking metrics take either response, so families with different ones can compete.
                two_columns = {
                    s: p[:, 1]
                    for s, p in found.get("predict_proba", {}).items()
                    if p.shape[1:] == (2,)
                }
                found.setdefault("decision_function", two_columns)

        def is_complete(by_split: dict[int, Array]) -> bool:
            # A fold that lacks a class gives fewer columns.
            return (
                len(by_split) == len(splits) and len({r.shape[1:] for r in by_split.values()}) == 1
            )

        complete = {
            c: {m for m in found if is_complete(found[m])} for c, found in by_candidate.items()
        }
        candidates = sorted(c for c in complete if "predict" in complete[c])
        methods = set.intersection(*(complete[c] for c in candidates)) if candidates else set()
        kept = {}
        for method in sorted(methods):
            folds = [by_candidate[c].pop(method) for c in candidates]
            joined = [
                np.concatenate([fold.pop(split) for split in range(len(splits))]) for fold in folds
            ]
            kept[method] = np.array([r[:, 0] if r.shape[1:] == (1,) else r for r in joined])
        return cls(np.ravel(rows.y).copy(), groups, _tested(splits), np.array(candidates), kept)

    def estimate(self, winner: int, is_classification: bool, **options: Any) -> Any:
        if winner not in self.candidates:
            raise ValueError("The winner did not predict on every split, so there is no estimate.")
        return estimate_after_search(
            self.y,
            self.responses,
            self.rows,
            classes=np.unique(self.y) if is_classification else None,
            winner=int(np.searchsorted(self.candidates, winner)),
            groups=self.groups,
            **options,
        )


def _tested(splits: list[Split]) -> Ints:
    return np.concatenate([split.sides[1] for split in splits if split.sides is not None])
