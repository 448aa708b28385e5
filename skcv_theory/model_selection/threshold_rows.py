"""Which rows may set a threshold, and what the estimator is given of the others."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.multiclass import type_of_target

from skcv_theory._leakage.case import Units
from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.columns import as_column, listed
from skcv_theory._utils.routing import routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory.certificates.thresholds import OF_ONE_CLASS
from skcv_theory.model_selection._plan.metadata import addressed
from skcv_theory.model_selection._plan.plan import Holdout, drawn_holdout, supplied_holdout
from skcv_theory.model_selection.holdout import HoldoutComplexitySelector


def fit_params(
    classifier: Estimator, params: dict[str, Any], groups: Column | None
) -> dict[str, Any]:
    """The estimator's metadata. A search gets the groups too, for its own splits."""
    if routing_enabled():
        return dict(process_routing(classifier, "fit", groups=groups, **params).estimator.fit)
    search, cv = classifier.estimator, getattr(classifier.estimator, "cv", None)
    takes_groups = (
        isinstance(search, HoldoutComplexitySelector)
        or getattr(search, "holdout", None) is not None
        or (hasattr(cv, "split") and get_routing_for_object(cv).consumes("split", ["groups"]))
    )
    return addressed(search, params | {"groups": groups if takes_groups else None})


def threshold_holdout(
    classifier: Estimator,
    rate: str,
    rows: Rows,
    units: Units,
    validation: tuple[Table, Column],
    rng: np.random.Generator,
) -> Holdout:
    """The rows that are to set the threshold."""
    (X_val, y_val), estimator = validation, classifier.estimator
    is_frozen = isinstance(estimator, FrozenEstimator)
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be given together.")
    if X_val is not None and is_frozen:
        raise ValueError("A FrozenEstimator needs no training rows: pass X_val as X.")
    if units.groups is not None and rate not in OF_ONE_CLASS:
        raise ValueError(
            f"A threshold for {rate} needs independent rows, so it cannot go with "
            "groups. Keep one random row of each group, or set a target for recall or "
            "specificity."
        )
    if rows.pairwise and X_val is None:
        raise ValueError(
            "A precomputed kernel has a column for each training row, so no holdout can be "
            "drawn from it. Pass X_val and y_val."
        )
    if is_frozen:
        every = np.arange(len(rows))
        return Holdout(rows, rows, every[:0], every, units.groups, len(rows))
    if X_val is None:
        return drawn_holdout(estimator, rows, units, classifier.holdout, rng)
    return supplied_holdout(estimator, rows, units, (X_val, y_val, None))


def two_classes(y: Column) -> Array:
    labels = as_column(y, "y")
    if (kind := type_of_target(labels, "y", raise_unknown=True)) not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A threshold needs y to hold two classes.")
    if len(classes := np.unique(labels)) != 2:
        found = "one class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise ValueError(
            "Only binary classification is supported. A threshold parts two classes, and y has "
            f"{found}: {listed(classes.tolist())}."
        )
    return classes
