"""What one model said about rows that it has not seen. Every statement starts from this."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils import get_tags

from skcv_theory._leakage.seen_rows import share_of_choice
from skcv_theory._typing import Array, Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.columns import as_array, as_column, group_codes, repeated_groups
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import final_step
from skcv_theory._utils.rows import copy_of, n_rows_of
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates.multiplicity import equal_share
from skcv_theory.certificates.wording import model_name
from skcv_theory.metrics.names import methods_needed, metric_of_scoring
from skcv_theory.metrics.outcomes import Outcomes, Targets, check_same_labels
from skcv_theory.metrics.recorded import RESPONSE_METHODS


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HoldoutPredictions(Stored):
    """All that a certificate or an estimate needs, with neither the model nor X."""

    model: str
    y: Array  # flat, unless it has several outputs
    classes: Array | None  # None unless the model is a classifier
    responses: dict[str, Array]
    failures: dict[str, str] = field(default_factory=dict)  # why a method gave no response
    refusal: str | None = None  # why nothing at all can be said
    threshold: float | None = None  # that made labels of scores
    chose_threshold: bool = False  # on these very rows
    drew_holdout: bool = False  # in `fit`, and not class by class
    groups: Ints | None = None  # every number from 0 to the greatest occurs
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
        methods: Collection[str] = RESPONSE_METHODS,
    ) -> Self:
        """Ask a fitted estimator for each of `methods` that it offers, and always for `predict`.

        `respond(method)` replaces calling it. A failure of any method but `predict` is kept, to be
        reported if a metric needs that method.
        """
        n_candidates, y = check_count("n_candidates", n_candidates), as_column(y, "y")
        if respond is None and n_rows_of(X) != len(y):
            raise ValueError(
                f"The lengths are inconsistent: X has {n_rows_of(X):,} rows, but y has {len(y):,}."
            )
        respond = respond or (lambda method: getattr(estimator, method)(copy_of(X)))
        refusal = why_task_unknown(estimator)
        responses, failures = ({}, {}) if refusal else _ask(estimator, respond, methods)
        if refusal or get_tags(estimator).estimator_type == "regressor":
            classes = None
        elif y.ndim > 1:
            classes = np.arange(y.shape[1])
        elif (classes := getattr(estimator, "classes_", None)) is None:
            classes = np.unique(responses["predict"])
        return cls(
            model=name or model_name(estimator),
            y=y,
            classes=None if classes is None else np.array(classes),
            responses=responses,
            failures=failures,
            refusal=refusal,
            groups=group_codes(groups, len(y)),
            n_candidates=n_candidates,
            log_share=equal_share(n_candidates) if log_share is None else float(log_share),
        )

    def outcomes(self, targets: Targets | None = None) -> Outcomes:
        """The responses beside the truth. Two models can share their `targets`."""
        if self.refusal is not None:
            raise ValueError(self.refusal)
        targets = Targets(self.y, self.classes) if targets is None else targets
        return Outcomes(targets, self.responses, self.failures)

    def confusion(self) -> tuple[list[Any], Ints]:
        """A classifier's labels, and the counts of true label (row) by predicted label."""
        outcomes = self.outcomes()
        return outcomes.targets.labels, outcomes.confusion()


def from_estimators(
    estimator: Estimator,
    versus: Estimator | None,
    X: Table,
    y: Column,
    metric: Any,
    groups: Column | None = None,
    n_candidates: int = 1,
) -> tuple[HoldoutPredictions, HoldoutPredictions | None]:
    """The predictions that `metric` needs of a model, and of its rival if there is one.

    A search that made its choice on these rows keeps only its winner's share of delta.
    """
    n_candidates = check_count("n_candidates", n_candidates)
    log_share, found = equal_share(n_candidates), []
    for model in [estimator] if versus is None else [estimator, versus]:
        if reason := why_task_unknown(model):
            raise ValueError(reason)
        found.append(HoldoutPredictions.collect(model, X, y, methods=methods_needed(metric)))
        n_tried, own_share = share_of_choice(model, X)
        n_candidates, log_share = n_candidates * n_tried, log_share + own_share
    check_same_labels(Targets(found[0].y, found[0].classes))
    codes = repeated_groups(groups, len(found[0].y))
    first = replace(found[0], groups=codes, n_candidates=n_candidates, log_share=log_share)
    return first, None if versus is None else found[1]


def why_task_unknown(estimator: Estimator) -> str | None:
    """Labels and numbers look alike, so only its tags can tell what a model predicts."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    found = attempt(partial(get_tags, estimator)) if has_tags else None
    if getattr(found, "estimator_type", None) in ("classifier", "regressor"):
        return None
    return (
        f"{model_name(estimator)} has no scikit-learn tags that call it a classifier or a "
        "regressor. Pass its predictions to certify_predictions or estimate_predictions, or let "
        "it inherit from ClassifierMixin or RegressorMixin, and then from BaseEstimator."
    )


def _ask(
    estimator: Estimator, respond: Callable[[str], Array], methods: Collection[str]
) -> tuple[dict[str, Array], dict[str, str]]:
    responses, failures = {"predict": as_array(respond("predict"))}, {}
    for method in RESPONSE_METHODS[1:]:
        if method in methods and hasattr(estimator, method):
            found = attempt(partial(lambda method: as_array(respond(method)), method))
            if isinstance(found, Failure):
                failures[method] = f"{type(found.error).__name__}: {found.error}"
            else:
                responses[method] = found
    if np.ndim(responses.get("decision_function", 0)) == 2 and _scores_pairs(estimator):
        del responses["decision_function"]
        failures["decision_function"] = (
            "with decision_function_shape='ovo' its columns are pairs of classes. Set it to 'ovr'."
        )
    return responses, failures


def _scores_pairs(estimator: Estimator) -> bool:
    """Whether the decision function may be that of an SVC with a column for each two classes."""
    last = final_step(estimator)[1]
    if hasattr(last, "best_estimator_"):
        return _scores_pairs(last.best_estimator_)
    if isinstance(last, OneVsOneClassifier | OneVsRestClassifier):
        return False
    inner = (getattr(last, name, None) for name in ("estimator_", "estimator", "final_estimator_"))
    return getattr(last, "decision_function_shape", None) == "ovo" or any(
        _scores_pairs(each) for each in inner if each is not None
    )


def positive_class(estimator: Estimator, given: Any) -> Any:
    """The caller's `pos_label`, or else the class that the model was told is positive, if any."""
    if given is not None:
        return given
    last = final_step(estimator)[1]
    if isinstance(last, FrozenEstimator):
        return positive_class(last.estimator, None)
    if hasattr(last, "best_estimator_"):
        named = metric_of_scoring(getattr(last, "scoring", None), getattr(last, "classes_", None))
        return positive_class(last.best_estimator_, named[1])
    if isinstance(last, FixedThresholdClassifier):
        return last.pos_label
    return getattr(last, "pos_label_", None)
