"""Searches that releases 0.1 and 0.2 pickled, as the plain state that is pickled today."""

from typing import Any

import numpy as np

from skcv_theory.model_selection.candidates import Series
from skcv_theory.model_selection.plan import FRESH_ROWS, IN_ORDER, Refusals
from skcv_theory.model_selection.results import SCORED
from skcv_theory.model_selection.table import TIE, ScoreTable

_FROM_0_1 = (
    "This selector was stored by skcv_theory 0.1, which kept no holdout responses. Fit it again, "
    f"or {FRESH_ROWS}"
)


class OldObject:
    """Takes the attributes of a private class that is gone."""


class OldTuple(tuple):
    """Takes the fields of a named tuple that is gone."""

    def __new__(cls, *fields: Any) -> "OldTuple":
        return super().__new__(cls, fields)


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    if "bound_" not in state:  # it was not fitted
        return state
    if (table := state.pop("_table", state.pop("_candidates", None))) is not None:
        state |= {"_table": _table(table).to_plain(), "_metric": table.metric}
    if kept := state.get("_out_of_fold"):
        state["_out_of_fold"] = vars(kept) | {"folds": _folds(kept.rows, state["n_splits_"])}
    note = state["route_note_"]
    defaults: dict[str, Any] = {
        "route_": "separate_fits" if "eparate" in (note or "") else "one_fit"
    }
    defaults |= {"holdout_indices_": None, "n_splits_": 1, "_seen_rows": None}
    defaults["_notes"] = [note if table is None else f"Separate fits: {note}."] if note else []
    if "gamma" in state:
        is_drawn = state["cv"] is None and state["holdout_indices_"] is not None
        defaults["_baseline"] = None
        defaults["gamma_"] = state["gamma"] if is_drawn else None
    statements = _statements(state.pop("_grounds", None), state)
    if state.get("shuffle") is False and state["cv"] is None:
        # Those releases gave a bound for rows in time order, where none holds.
        basis = statements["_basis"]
        basis["refusals"] = tuple(IN_ORDER.then(Refusals(*basis["refusals"])))
        statements |= {"bound_": None, "bound_note_": IN_ORDER.certificate}
    return defaults | state | statements


def _statements(grounds: Any, state: dict[str, Any]) -> dict[str, Any]:
    basis = {"delta": state["delta"], "predictions": None}
    if grounds is None:
        reason = _FROM_0_1 if "gamma" in state else f"This selector has no holdout, so {FRESH_ROWS}"
        basis["refusals"] = reason, reason
        chosen = state["bound_"] if "gamma" in state else None
    else:
        chosen, (_, certificate, estimate) = grounds.evidence, grounds.obstacles
        basis |= {
            "delta": grounds.delta,
            "predictions": chosen and vars(chosen),
            "refusals": (certificate, None if state.get("_out_of_fold") else estimate),
            "is_stratified": grounds.is_stratified,
            "is_weighted": grounds.is_weighted,
            "was_stored_whole": True,
        }
    share = (1, 0.0) if chosen is None else (chosen.n_candidates, chosen.log_share)
    return {"_basis": basis, "_choice_share": share}


def _table(old: Any) -> ScoreTable:
    if hasattr(old, "candidates"):
        series = [
            Series(s.settings, s.param, s.values, s.simplicity[0], s.family, s.precedence)
            for s in old.candidates.series
        ]
    else:
        series = [Series({}, old.param, old.values, "unknown")]
    if series[0].simpler == "unknown":  # 0.1 kept the order, but did not say which way it ran
        is_numeric = np.asarray(series[0].values).dtype.kind in "iuf" or None in series[0].values
        for simpler in ("smaller", "larger", "first") if is_numeric else ("first",):
            series = [Series({}, series[0].param, series[0].values, simpler)]
            if np.array_equal(ScoreTable(series, {}).order, old.order):
                break
    cells = {"state": np.full_like(old.split_scores, SCORED), "test_score": old.split_scores}
    return ScoreTable(series, cells, "score", old.columns, TIE, old.error_score)


def _folds(rows: np.ndarray, n_splits: int) -> np.ndarray:
    """0.2 listed the tested rows fold after fold, and did not mark where each fold ended."""
    folds = np.concatenate([[0], np.cumsum(np.diff(rows) <= 0)])
    if folds[-1] + 1 == n_splits:
        return folds
    return np.repeat(np.arange(n_splits), list(map(len, np.array_split(rows, n_splits))))
