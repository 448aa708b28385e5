"""Noticing that a statement is asked for on rows that a search has already used."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcv_theory._leakage.fingerprints import as_cells, cells_by_name, column_names, fingerprints
from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import copy_of

_RARE = 1e-4  # the chance of refusing rows that are new
_UNLIKELY = 1e-2  # the chance of charging new rows for the choice
_TILTS = np.geomspace(0.02, 200, 14)[:, np.newaxis]


def remember_rows(
    trained_on: Table, chosen_on: Table | None, has_copies: bool = False
) -> dict[str, Array]:
    """Hashes of a sample of the rows that fitted a model, and of those that chose it.

    `has_copies` says that equal rows of this table are copies, and no matter of chance.
    """
    names = column_names(trained_on)
    cells = as_cells(trained_on, sampled=True)
    seen = {"columns": np.array(names, dtype=str), "width": np.array(cells.shape[1])}
    # Single precision also recognises a table that was converted to it in the meantime.
    seen["trained_on"] = fingerprints(cells, np.float32)
    seen["has_copies"] = np.array(has_copies)
    if chosen_on is not None:
        seen["chosen_on"] = fingerprints(cells_by_name(chosen_on, names, sampled=True), np.float32)
    return seen


def share_of_choice(estimator: Estimator, X: Table) -> tuple[int, float]:
    """The number of candidates, and the log of the share of delta, for a statement on `X`.

    They are those of a search within `estimator` if `X` holds rows that made its choice, or if
    that cannot be known. A `ValueError` says that `X` holds rows that it was fitted on.
    """
    return _share(estimator, X, [])


def overlap_beyond_chance(first: Array, second: Array, level: float = _RARE) -> bool:
    """Whether two samples of fingerprints have more in common than independent samples do.

    Between independent samples, the repeats of each distinct row fall on either side at random.
    Shared rows show in two ways: too many distinct rows are on both sides, or, in a table of a few
    categories, their counts agree too well. Each gets Chernoff's bound.
    """
    ordered = np.sort(first)
    distinct, totals = np.unique(np.concatenate([first, second]), return_counts=True)
    distinct, totals = distinct[totals > 1], totals[totals > 1]
    counts = np.searchsorted(ordered, distinct, "right") - np.searchsorted(ordered, distinct)
    if not ((counts > 0) & (counts < totals)).any():
        return False
    if totals.max() > 2:  # the sizes of the samples settle one count
        counts, totals = np.delete(counts, totals.argmax()), np.delete(totals, totals.argmax())
    p = len(first) / (len(first) + len(second))

    def unevenness(count: Array, total: Any) -> Array:
        squares = (count - p * total) ** 2 / (total * p * (1 - p))
        return np.array([(count == 0) | (count == total), squares])[:, np.newaxis]

    log_tails = (_TILTS * unevenness(counts, totals).sum(axis=2, keepdims=True))[..., 0]
    for total, n_distinct in zip(*np.unique(totals, return_counts=True), strict=True):
        k = np.arange(total + 1)
        log_ways = gammaln(total + 1) - gammaln(k + 1) - gammaln(total - k + 1)
        log_chances = log_ways + k * math.log(p) + (total - k) * math.log1p(-p)
        log_tails += n_distinct * logsumexp(log_chances - _TILTS * unevenness(k, total), axis=2)
    return bool(log_tails.min() < math.log(level))


def _share(estimator: Estimator, X: Table, steps: list[Estimator]) -> tuple[int, float]:
    """As `share_of_choice`, for an estimator that gets `X` through these Pipeline steps."""
    if isinstance(estimator, FrozenEstimator):
        return _share(estimator.estimator, X, steps)
    if isinstance(estimator, Pipeline):
        earlier = [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
        return _share(estimator.steps[-1][1], X, steps + earlier)
    state = getattr(estimator, "__dict__", {})
    seen, share = state.get("_seen_rows"), state.get("_choice_share")
    given = None if seen is None else _comparable(X, steps, seen)
    if seen is not None and given is not None:
        # Rows that made a choice with no share of delta, as for a threshold, are spent too.
        spent = ["trained_on"] + ["chosen_on"] * (share is None and "chosen_on" in seen)
        if any(overlap_beyond_chance(seen[role], given) for role in spent):
            raise ValueError(
                f"X overlaps the rows that this {type(estimator).__name__} was fitted on, so any "
                "statement from it would be too optimistic. Pass rows that fit has never seen."
            )
        if seen["has_copies"] and np.isin(given, seen["trained_on"]).any():
            raise ValueError(
                f"X overlaps the rows that this {type(estimator).__name__} was fitted on: they "
                "were copied, and X holds further copies. Split before you oversample or repeat."
            )
        # A step may have given the search other values in `fit` than it gives now.
        if share is not None and not steps and not _may_overlap(seen.get("chosen_on"), given):
            return 1, 0.0
    if share is not None:
        return share
    inner = [
        state[name] for name in ("best_estimator_", "estimator_", "estimator") if name in state
    ]
    return _share(inner[0], X, steps) if inner else (1, 0.0)


def _comparable(X: Table, steps: list[Estimator], seen: dict[str, Array]) -> Array | None:
    """The fingerprints of `X` after the steps, or None if it lacks the remembered columns."""

    def transformed() -> Table:
        table = copy_of(X)
        for step in steps:
            table = step.transform(table)
        return table

    table = attempt(transformed) if steps else X
    if isinstance(table, Failure):
        return None
    cells = cells_by_name(table, seen["columns"].tolist())
    return fingerprints(cells, np.float32) if cells.shape[1] == seen["width"] else None


def _may_overlap(chosen: Array | None, given: Array) -> bool:
    if chosen is None:
        return False
    # Where most rows have a twin anyway, no test could tell that these are new.
    has_twins = max(np.isin(given, chosen).mean(), np.isin(chosen, given).mean()) > 0.5
    return bool(has_twins) or overlap_beyond_chance(chosen, given, _UNLIKELY)
