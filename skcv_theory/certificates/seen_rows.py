"""Noticing that a statement is asked for on rows that a search has already used."""

import numpy as np

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.fingerprints import fingerprints
from skcv_theory._utils.pipelines import final_step


def remember_rows(trained_on: Table, chosen_on: Table | None) -> dict[str, Array]:
    """Hashes of the rows that fitted a model, and of those that chose it."""
    tables = {"trained_on": trained_on, "chosen_on": chosen_on}
    return {name: fingerprints(table) for name, table in tables.items() if table is not None}


def share_of_choice(estimator: Estimator, X: Table) -> tuple[int, float]:
    """The number of candidates and the logarithm of the share of delta that apply on `X`."""
    search = final_step(estimator)[1]
    share, seen = getattr(search, "_choice_share", (1, 0.0)), getattr(search, "_seen_rows", None)
    if seen is None or search is not estimator:
        return share
    given = fingerprints(X)
    trained = seen["trained_on"]
    if np.isin(given, trained).all() and len(np.unique(trained)) > 0.9 * len(trained):
        raise ValueError("X overlaps the rows that the model was fitted on. Pass other rows.")
    return share if np.isin(given, seen.get("chosen_on", [])).any() else (1, 0.0)
