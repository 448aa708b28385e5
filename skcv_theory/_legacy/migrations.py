"""The state in the pickles of earlier releases, brought up one format at a time.

Format 1 is that of release 0.1, format 2 of 0.2, and format 3 of 0.3.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from skcv_theory._leakage.causes import FRESH_ROWS
from skcv_theory._utils.stored import State, migration
from skcv_theory.bounds.deviation_report import DeviationReport
from skcv_theory.classifiers._scorecards.risks import pooled_rates
from skcv_theory.classifiers._steps.segmentation import ManyClassSegmentations, sparse_weights
from skcv_theory.classifiers.interval import IntervalClassifier
from skcv_theory.classifiers.interval_path import IntervalPath
from skcv_theory.classifiers.rule_path import RulePath
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.export.rules import Feature
from skcv_theory.metrics.outcomes import UNSHIFTED
from skcv_theory.model_selection._engine.results import SCORED
from skcv_theory.model_selection._engine.table import TIE, ScoreTable
from skcv_theory.model_selection._space.candidates import Series
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.model_selection.threshold import CertifiedThresholdClassifier

_FROM_0_1 = (
    "This selector was stored by skcv_theory 0.1, which kept no holdout responses. Fit it again, "
    f"or {FRESH_ROWS}"
)
_IN_ORDER = (
    "shuffle=False says that the rows may be in time order, and no bound covers later rows of a "
    "series. estimate_interval(block_length=...) gives an estimate."
)
_DRAWS = splitters.ShuffleSplit, splitters.StratifiedShuffleSplit, splitters.GroupShuffleSplit
_PARTITIONS = (
    *(splitters.KFold, splitters.StratifiedKFold, splitters.LeaveOneOut),
    *(splitters.GroupKFold, splitters.StratifiedGroupKFold, splitters.LeaveOneGroupOut),
    *(splitters.RepeatedKFold, splitters.RepeatedStratifiedKFold),
)


class OldObject:
    """Takes the attributes of a private class that is gone."""


class OldTuple(tuple):
    """Takes the fields of a named tuple that is gone."""

    def __new__(cls, *fields: Any) -> "OldTuple":
        return super().__new__(cls, fields)


@migration(BaseSearch, from_format=2)
def _search_from_format_2(state: State) -> State:
    if "bound_" not in state:  # it was not fitted
        return state
    if (table := state.pop("_table", state.pop("_candidates", None))) is not None:
        state |= {"_table": _table(table).to_plain(), "_metric": table.metric}
    if kept := state.get("_out_of_fold"):
        state["_out_of_fold"] = vars(kept) | {"folds": _folds(kept.rows, state["n_splits_"])}
    note = state["route_note_"]
    names_separate_fits = note is not None and "separate" in note.lower()
    defaults: State = {"route_": "separate_fits" if names_separate_fits else "one_fit"}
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
        basis["refusals"] = _IN_ORDER, basis["refusals"][1], True
        statements |= {"bound_": None, "bound_note_": _IN_ORDER}
    return defaults | state | statements


def _with_evidence(state: State) -> State:
    """Format 3 had a `_basis` with a dict of findings, and remembered no rows."""
    basis, share = state.pop("_basis"), state.pop("_choice_share") or (1, 0.0)
    del state["_seen_rows"]
    findings, held = basis.get("findings", {}), basis["predictions"]
    certificate, confusion = findings.get("certificate"), findings.get("confusion")
    seen_rows = {
        "columns": (),
        "width": None,
        "identifiers": (),
        "labels": None,
        "n_rows": 0,
        "cut_hashes": np.empty(0, np.uint64),
        "has_copies": False,
        "groups": "shared" if _had_groups(state, basis) else "none",
        "n_candidates": share[0],
        "log_share": share[1],
    }
    flags = ("is_stratified", "is_weighted", "was_stored_whole")
    evidence = {name: basis.get(name, False) for name in flags} | {
        "delta": basis["delta"],
        "n_rows": basis.get("n_rows"),
        "refusals": _refusals(basis["refusals"], is_plain_search=state.get("holdout", 0) is None),
        "seen_rows": seen_rows,
        "predictions": held,
        "holdout_size": findings.get("size"),
        "confusion": confusion if isinstance(confusion, tuple) else None,
        "certificate": None if isinstance(certificate, str) else certificate,
        "why_no_certificate": certificate if isinstance(certificate, str) else None,
        "statement": findings.get("shown"),
        "is_estimate_due": False,
    }
    return state | {"_evidence": evidence}


@migration(BaseSearch, from_format=3)
def _search_from_format_3(state: State) -> State:
    """Format 3 kept neither the sizes of the splits, nor a selector's times, nor whose sizes."""
    if "_basis" not in state:
        return state
    state["_test_to_train"] = _test_to_train(state.get("cv"), state["n_splits_"])
    if (table := state.get("_table")) is not None:
        state["_fit_times"] = np.full(table["cells"]["state"].shape[1], np.nan)
        for series in table["series"]:
            series["is_added"] = _are_added_sizes(series, state)
    return _with_evidence(state)


def _test_to_train(cv: Any, n_splits: int) -> list[float]:
    """The ratio of their rows on each split, where the splitter alone tells it."""
    if isinstance(cv, list | splitters.PredefinedSplit):
        return [len(test) / len(train) for train, test in splitters.check_cv(cv).split()]
    if isinstance(cv, splitters.TimeSeriesSplit) and not (cv.test_size or cv.max_train_size):
        return [1 / n_earlier for n_earlier in range(1, n_splits + 1)]
    if isinstance(cv, _DRAWS) and isinstance(cv.test_size, float) and cv.train_size is None:
        return [cv.test_size / (1 - cv.test_size)] * n_splits
    n_folds = n_splits / getattr(cv, "n_repeats", 1)
    tests_each_row = cv is None or isinstance(cv, (Integral, *_PARTITIONS))
    return [1 / (n_folds - 1) if tests_each_row and n_folds > 1 else np.nan] * n_splits


def _are_added_sizes(series: State, state: State) -> bool:
    param, grids = series["param"], state.get("param_grid") or []
    if param is None or param in series["settings"]:  # there it is the cap of early stopping
        return param is not None
    is_in_grid = any(param in grid for grid in ([grids] if isinstance(grids, Mapping) else grids))
    return state["param_range"] is None and not is_in_grid


@migration(CertifiedThresholdClassifier, from_format=3)
def _threshold_from_format_3(state: State) -> State:
    if "_basis" not in state:
        return state
    findings, held = state["_basis"]["findings"], state["_basis"]["predictions"]
    if held is not None:
        response = held["responses"][state["response_method_"]]
        if response.shape[1:] == (2,):
            is_second = state["pos_label_"] == state["classes_"][1]
            response = response[:, 1] if is_second else -response[:, 0]
        held["responses"][UNSHIFTED] = response.ravel()
    # A stored calibrator was fitted on the estimator's own decision function, or on probabilities.
    state = _with_evidence(state) | {"_shifts_scores": False}
    if findings:
        state["_evidence"]["certificate"], state["_cost"] = findings["other"], findings["cost"]
    return state


def _had_groups(state: State, basis: State) -> bool:
    """Whether the stored state shows that `fit` was given groups of several rows."""
    holders = basis["predictions"], state.get("_out_of_fold")
    return (
        any(holder["groups"] is not None for holder in holders if holder)
        or basis.get("findings", {}).get("size", (0, None))[1] is not None
        or getattr(state.get("certificate_"), "units", None) == "groups"
    )


def _refusals(stored: tuple[Any, ...], is_plain_search: bool) -> list[dict[str, str]]:
    certificate, estimate, needs_blocks = stored
    cause = "no holdout" if is_plain_search else "stored"
    reasons = [(certificate, "from blocks" if needs_blocks else "allowed"), (estimate, "refused")]
    return [{"cause": cause, "reason": text, "estimate": left} for text, left in reasons if text]


def _statements(grounds: Any, state: State) -> State:
    basis = {"delta": state["delta"], "predictions": None}
    if grounds is None:
        reason = _FROM_0_1 if "gamma" in state else f"This selector has no holdout, so {FRESH_ROWS}"
        basis["refusals"] = reason, reason, False
        chosen = state["bound_"] if "gamma" in state else None
    else:
        chosen, (_, certificate, estimate) = grounds.evidence, grounds.obstacles
        basis |= {
            "delta": grounds.delta,
            "predictions": chosen and vars(chosen),
            "refusals": (certificate, None if state.get("_out_of_fold") else estimate, False),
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


@migration(DeviationReport, from_format=2)
def _deviation_report_from_format_2(state: State) -> State:
    return state | DeviationReport._added_since_format_1(state)


# The classifiers' probabilities stay as they were, since a threshold around them must keep its
# labels. Where those include class weights or `min_recall`, `_has_real_rates` keeps them from being
# shown as rates.
@migration(IntervalClassifier, from_format=2)
def _interval_from_format_2(state: State) -> State:
    if "n_features_in_" in state:
        state["_has_real_rates"] = state["class_weight"] is None and not state["min_recall"]
    if "probabilities_" in state:
        state["_votes"] = state["probabilities_"]
        # A stored calibrator was fitted on the probabilities, and would prefer decision_function.
        state["_lacks_scores"] = True
        state["_feature"] = _fields(state["_feature"]) if state.get("_feature") else None
    return state


@migration(SparsePerceptron, from_format=2)
def _perceptron_from_format_2(state: State) -> State:
    if "support_" in state:
        state["_features"] = _linear_features(state["support_"].tolist(), state.get("_features"))
    return state


@migration(ScorecardClassifier, from_format=2)
def _scorecard_from_format_2(state: State) -> State:
    if "_is_weighted" in state:
        state["_has_real_rates"] = not state.pop("_is_weighted") or state["class_weight"] is None
    if "points_" in state:
        state["_features"] = list(map(_fields, state["_features"]))
        state["counts_"] = state["_weighted_rates"] = None
    return state


@migration(ScorecardClassifier, from_format=3)
def _scorecard_from_format_3(state: State) -> State:
    """It knew one loss, and counted towards the second class. Its rates stay unshrunk."""
    state["loss"] = "error"
    return state | {"_positive": 1, "_curve": None} if "classes_" in state else state


@migration(IntervalPath, from_format=2)
def _interval_path_from_format_2(state: State) -> State:
    for column in state["columns"].values():
        feature, solved = vars(column).get("feature"), column.segmentations
        column.feature = feature and Feature(**_fields(feature))
        if isinstance(solved, ManyClassSegmentations):
            by_run = np.diff(vars(solved).pop("before"), axis=0)
            runs, codes = np.nonzero(by_run)
            solved._entries = sparse_weights(runs, codes, by_run[runs, codes], len(by_run))
            solved._n_classes = by_run.shape[1]
    return state


@migration(RulePath, from_format=2)
def _rule_path_from_format_2(state: State) -> State:
    if "levels" in state:
        rules = {size: _linear_rule(*level) for size, level in enumerate(state.pop("levels"), 1)}
    else:
        rules = {size: _card(*card) for size, card in state.pop("cards").items()}
    return state | {"rules": rules}


@migration(RulePath, from_format=3)
def _rule_path_from_format_3(state: State) -> State:
    if isinstance(state["template"], ScorecardClassifier):
        state["rules"] = {size: card | {"curve": None} for size, card in state["rules"].items()}
    return state


def _linear_rule(rule: Any, error_rate: float, is_optimal: bool, features: Any = ()) -> State:
    _, support, coef, intercept = rule
    return {
        "support": support,
        "coef": coef,
        "intercept": intercept,
        "features": _linear_features(support, features),
        "error_rate": error_rate,
        "is_optimal": is_optimal,
    }


def _card(features: Any, conditions: Any, points: Any, tally: Any, is_optimal: bool) -> State:
    threshold, error_rate, totals, negative, positive = tally
    return {
        "features": list(map(_fields, features)),
        "conditions": list(conditions),
        "points": points,
        "is_optimal": is_optimal,
        "threshold": threshold,
        "error_rate": error_rate,
        "totals": totals,
        "counts": None,
        "rates": pooled_rates(np.column_stack([negative, positive])),
        "weighted_rates": None,
    }


def _linear_features(support: Any, features: Any) -> list[State]:
    return list(map(_fields, features)) if features else [{"index": index} for index in support]


def _fields(feature: Feature) -> State:
    return {name.replace("gaps", "missing"): value for name, value in vars(feature).items()}
