"""An evaluation's results in the form, and with the warnings, that `GridSearchCV` gives them."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skcv_theory._utils.failures import warn
from skcv_theory.model_selection.results import Results
from skcv_theory.model_selection.table import param_columns, ranks_of, score_columns


def report_failures(results: Results) -> None:
    """Programs match on these messages, so they begin as `GridSearchCV`'s do."""
    n_failed, n_fits = len(results.fit_failures), results.n_splits * len(results.grid.candidates)
    details = "Set error_score='raise' to stop at the first.\n" + "".join(
        f"\n{count} fits failed with the following error:\n{trace}"
        for trace, count in results.fit_failures.traces.items()
    )
    if n_failed == n_fits:
        raise ValueError(
            f"\nAll the {n_fits} fits failed.\nPerhaps your model is misconfigured. {details}"
        )
    consequence = f"these parameters will be set to {results.fill}."
    if n_failed:
        warn(
            f"\n{n_failed} fits failed out of a total of {n_fits}.\n"
            f"The score on these train-test partitions for {consequence}\n{details}",
            FitFailedWarning,
        )
    for trace, count in results.score_failures.traces.items():
        warn(
            f"Scoring failed. The score on this train-test partition for {consequence} "
            f"That happened {count} times:\n{trace}"
        )


def metric_keys(results: Results) -> list[str]:
    return [name.removeprefix("test_") for name in results.columns if name.startswith("test_")]


def cv_results(results: Results, keys: list[str], has_train_scores: bool) -> dict[str, Any]:
    order = np.argsort(results.grid.positions)
    listed = results.grid.candidates.all_params()
    params = [dict(sorted(listed[index].items())) for index in order]
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        table |= score_columns(name, results.column(name)[:, order], lists_splits=False)
    table |= param_columns(params) | {"params": params}
    for key in keys:
        for side in ("test", "train")[: 1 + has_train_scores]:
            table |= score_columns(f"{side}_{key}", results.column(f"{side}_{key}")[:, order])
            means = table[f"mean_{side}_{key}"]
            if not np.isfinite(means).all():
                warn(f"One or more of the {side} scores are non-finite: {means}")
            if side == "test":
                table[f"rank_test_{key}"] = ranks_of(means)
    return table


def check_refit(refit: Any, keys: Any) -> None:
    if not (refit is False or callable(refit) or (isinstance(refit, str) and refit in keys)):
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
            f"callable to refit the winner, or else to False; got {refit!r}."
        )


def best_index(table: dict[str, Any], refit: Any, key: str) -> int:
    if not callable(refit):
        return table[f"rank_test_{key}"].argmin()
    index = refit(table)
    if not isinstance(index, Integral):
        raise TypeError("best_index_ returned is not an integer")
    if not 0 <= int(index) < len(table["params"]):
        raise IndexError("best_index_ index out of range")
    return int(index)


def route_note(results: Results) -> str:
    """What was shared, what was not, and why."""
    series = results.grid.candidates.series
    shared = [p.origin.series for p in results.pieces if p.origin.is_shared]
    notes = [
        f"One fit a split served several values of {name}."
        for name in dict.fromkeys(series[n].param for n in shared)
    ]
    notes += results.notes_on_layers
    notes += [f"Separate fits: {reason}." for reason in results.reasons_for_separate_fits]
    return " ".join(notes)
