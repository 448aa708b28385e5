"""What one model said about rows that it has not seen."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite

from skcv_theory._typing import Array, Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_between, check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import check_no_missing_target, copy_of, n_rows_of
from skcv_theory._utils.stored import Stored
from skcv_theory.bounds.error_report import ErrorBound, class_counts
from skcv_theory.certificates.multiplicity import equal_share
from skcv_theory.certificates.wording import model_name
from skcv_theory.metrics.outcomes import Outcomes, Targets, listed, positions
from skcv_theory.metrics.recorded import RESPONSE_METHODS


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HoldoutPredictions(Stored):
    """All that a certificate or an estimate needs, with neither the model nor X."""

    model: str
    y: Array  # flat, unless it has several outputs
    classes: Array | None  # None unless the model is a classifier
    responses: dict[str, Array]
    failures: dict[str, str] = field(default_factory=dict)  # why a method gave no response
    groups: Ints | None = None  # codes from 0, with no gaps
    n_candidates: int = 1
    log_share: float = 0.0  # of delta

    @classmethod
    def collect(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *,
        groups: Column | None = None,
        name: str | None = None,
        n_candidates: int = 1,
        log_share: float | None = None,
        respond: Callable[[str], Array] | None = None,
        classes: Array | None = None,
        methods: Collection[str] = RESPONSE_METHODS,
    ) -> Self:
        """Ask a fitted estimator for each of `methods` that it offers, and always for `predict`.

        `respond(method)` and `classes` replace calling it and its `classes_`. A failure of any
        method but `predict` is kept, to be reported if a metric needs that method.
        """
        n_candidates, y = check_count("n_candidates", n_candidates), checked_targets(y)
        if respond is None and n_rows_of(X) != len(y):
            raise ValueError(
                f"The lengths are inconsistent: X has {n_rows_of(X):,} rows, but y has {len(y):,}."
            )
        respond = respond or (lambda method: getattr(estimator, method)(copy_of(X)))
        responses, failures = {"predict": _dense(respond("predict"))}, {}
        for method in RESPONSE_METHODS[1:]:
            if method in methods and hasattr(estimator, method):
                found = attempt(partial(lambda method: _dense(respond(method)), method))
                if isinstance(found, Failure):
                    failures[method] = f"{type(found.error).__name__}: {found.error}"
                else:
                    responses[method] = found
        if not is_classifier(estimator):
            classes = None
        elif y.ndim > 1:
            classes = np.arange(y.shape[1])
        elif classes is None and (classes := getattr(estimator, "classes_", None)) is None:
            classes = np.unique(responses["predict"])
        return cls(
            model=name or model_name(estimator),
            y=y,
            classes=None if classes is None else np.array(classes),
            responses=responses,
            failures=failures,
            groups=group_codes(groups, len(y)),
            n_candidates=n_candidates,
            log_share=equal_share(n_candidates) if log_share is None else float(log_share),
        )

    def outcomes(self) -> Outcomes:
        return Outcomes(Targets(self.y, self.classes), self.responses, self.failures)

    def outcomes_of(self, rival: "HoldoutPredictions", targets: Targets) -> Outcomes:
        """Another model's responses on the same rows."""
        ours = [] if self.classes is None else self.classes.tolist()
        theirs = [] if rival.classes is None else rival.classes.tolist()
        if ours != theirs:
            raise ValueError(
                "versus must be a model of the same task, with the same classes; the two have the "
                f"classes {listed(ours)} and {listed(theirs)}."
            )
        return Outcomes(targets, rival.responses, rival.failures)

    def error_bound(self, delta: float) -> ErrorBound:
        """The bound on a classifier's error rate. It is true only for independent rows."""
        if self.classes is None or self.y.ndim > 1 or self.groups is not None:
            raise ValueError("An ErrorBound needs a classifier with one output, and no groups.")
        return ErrorBound(
            model=self.model,
            method="holdout",
            delta=check_between("delta", delta, 0, 1),
            class_counts=class_counts(self.y, self.responses["predict"], self.classes),
            n_candidates=self.n_candidates,
            log_share=self.log_share,
        )

    def confusion(self) -> tuple[list[Any], Ints]:
        """A classifier's labels, and the counts of true label (row) by predicted label."""
        outcomes = self.outcomes()
        return outcomes.targets.labels, outcomes.confusion()


def checked_targets(y: Column) -> Array:
    """A copy of `y`, flat if it has one output."""
    targets = _dense(y).copy()
    if targets.ndim == 0 or len(targets) == 0:
        raise ValueError("y must hold one target a row, and at least one row.")
    check_no_missing_target(targets)
    if targets.dtype == object:
        kinds = set(map(type, targets.ravel().tolist()))
        if len({issubclass(kind, str) for kind in kinds}) > 1:
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(f"y mixes text with other values ({names}). Give it one type.")
    if targets.dtype.kind == "f":
        assert_all_finite(targets, input_name="y")
    return targets.ravel() if targets.size == len(targets) else targets


def group_codes(groups: Column | None, n_rows: int) -> Ints | None:
    """Each row's group as a number from 0."""
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}; expected ({n_rows},).")
    values, message = (
        np.asarray(groups),
        "groups must be all text or all numbers, with none missing.",
    )
    try:
        if values.dtype == object:  # sorting every row's text would be slow
            distinct = np.fromiter(sorted(set(values.tolist())), dtype=object)
            codes = positions(values, distinct)
        else:
            distinct, codes = np.unique(values, return_inverse=True)
        if (distinct != distinct).any() or distinct[0] is None:
            raise ValueError(message)
    except TypeError as error:
        raise ValueError(message) from error
    return codes


def _dense(values: Any) -> Array:
    return values.toarray() if issparse(values) else np.asarray(values)
