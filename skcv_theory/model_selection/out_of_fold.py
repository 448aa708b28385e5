"""Every candidate's predictions on the folds, kept to take the optimism out of the best score."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skcv_theory._typing import Array, Ints
from skcv_theory._utils.rows import single_output
from skcv_theory.estimates.after_search import estimate_after_search
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.table import ScoreTable
from skcv_theory.model_selection._plan.plan import Plan
from skcv_theory.model_selection._space.candidates import SearchSpace

MOST_KEPT_NUMBERS = 250_000_000  # 2 GB

BySplit = dict[Any, Array]


def check_can_keep(space: SearchSpace, plan: Plan) -> None:
    """Refuse before any fit."""
    if (y := single_output(plan.rows.y)) is None:
        raise ValueError("keep_predictions=True needs y, with one output.")
    width = 1 + 2 * len(np.unique(y)) * is_classifier(space.estimator)
    n_rows = sum(map(len, _tested(plan)))
    n_candidates = sum(one.settings[one.param] if one.param else 1 for one in space.series)
    if (n_numbers := n_candidates * n_rows * width) > MOST_KEPT_NUMBERS:
        raise ValueError(
            f"keep_predictions=True would keep up to {n_numbers:,} numbers for {n_candidates:,} "
            f"candidates on {n_rows:,} rows, and the limit is {MOST_KEPT_NUMBERS:,}. With this "
            "many rows, holdout= gives a certificate and keeps only the winner's."
        )


def collect_out_of_fold(evaluation: Evaluation, table: ScoreTable, plan: Plan) -> dict[str, Any]:
    """`responses[method][candidate, i]`, of the row `rows[i]`, for those that never failed."""
    found, tested = _taken_from(evaluation, table), _tested(plan)
    # Ranking metrics take either response, so families with different ones can compete.
    if not all("decision_function" in methods for methods in found.values()):
        for methods in found.values():
            risks = methods.get("predict_proba", {}).items()
            two_columns = {split: p[:, 1] for split, p in risks if p.shape[1:] == (2,)}
            methods.setdefault("decision_function", two_columns)

    def is_complete(by_split: BySplit) -> bool:  # a fold that lacks a class gives fewer columns
        return len(by_split) == len(tested) and len({r.shape[1:] for r in by_split.values()}) == 1

    complete = {c: {m for m in found[c] if is_complete(found[c][m])} for c in found}
    candidates = sorted(c for c in complete if "predict" in complete[c])
    common = set.intersection(*(complete[c] for c in candidates)) if candidates else set()
    kept = {}
    for method in sorted(common):
        folds = [found[c].pop(method) for c in candidates]
        joined = [np.concatenate([fold.pop(split) for split in sorted(fold)]) for fold in folds]
        kept[method] = np.array([r[:, 0] if r.shape[1:] == (1,) else r for r in joined])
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
    found: dict[int, dict[str, BySplit]] = defaultdict(lambda: defaultdict(dict))
    for result in evaluation.results:
        indices = table.indices_of(result).tolist()
        for method, responses in result.responses.items():
            for index, response in zip(indices, responses, strict=True):
                if response.size and is_listed[index]:
                    found[int(places[index])][method][result.split] = response
        result.responses = {}
    return found


def _tested(plan: Plan) -> list[Ints]:
    return [split.sides[1] for split in plan.splits if split.sides is not None]
