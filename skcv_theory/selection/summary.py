"""A fitted holdout selector in plain words."""

from typing import Any

import numpy as np

from skcv_theory._typing import Ints
from skcv_theory.selection.candidates import Candidates

_MOST_LISTED = 8


def summarise(selector: Any, candidates: Candidates, baseline: float | None) -> str:
    index, error = selector.best_index_, selector.standard_error_
    route = "one fit" if selector.route_ == "one_fit" else f"separate fits ({selector.route_note_})"
    n_splits = selector.n_splits_
    where = "on the holdout" if n_splits == 1 else f"averaged over {n_splits} splits"
    lines = [
        f"Chose {candidates.param}={candidates.value(index)} "
        f"among {len(candidates.values):,} candidates, from {route}.",
        f"Its {candidates.metric} {where} is {selector.best_score_:.4g}, "
        "which is optimistic after tuning.",
    ]
    if np.isnan(error):
        lines.append("No standard error is known for this scorer; rule='one_se' estimates one.")
    else:
        near = candidates.within(candidates.means[candidates.best()], error)
        lines.append(
            f"Within one standard error ({error:.2g}) of the best: {_list(candidates, near)}."
        )
    if baseline is not None:
        lines.append(f"Baseline: always predicting the majority class has error {baseline:.2%}.")
    if index == candidates.order[0] or index == candidates.order[-1]:
        end = "simplest" if index == candidates.order[0] else "most complex"
        lines.append(f"The winner is at the edge of the range: it is the {end} candidate.")
    lines.append(
        f"No bound. {selector.bound_note_}" if selector.bound_ is None else str(selector.bound_)
    )
    return "\n".join(lines)


def _list(candidates: Candidates, indices: Ints) -> str:
    shown = [str(candidates.value(index)) for index in indices[:_MOST_LISTED]]
    if len(indices) > _MOST_LISTED:
        shown[-1] = f"... {candidates.value(indices[-1])} ({len(indices):,} in all)"
    return ", ".join(shown)
