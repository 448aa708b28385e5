"""What one model said about rows that it has not seen. Every statement starts from this."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils import get_tags

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._leakage.gate import Verdict, judge
from skcv_theory._typing import Array, Column, Estimator, Ints, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.columns import as_array, as_column, group_codes
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import answering, flat_steps, own_positive_class, transformed
from skcv_theory._utils.rows import copy_of, n_rows_of
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates.wording import model_name
from skcv_theory.metrics.names import methods_needed, metric_of_scoring
from skcv_theory.metrics.outcomes import UNSHIFTED, Outcomes, Targets, check_same_labels
from skcv_theory.metrics.scorers import RESPONSE_METHODS
from skcv_theory.protocols import offers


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
        delta_share: DeltaShare = DeltaShare(),  # noqa: B008
        respond: Callable[[str], Array] | None = None,
        methods: Collection[str] = RESPONSE_METHODS,
    ) -> Self:
        """Ask a fitted estimator for each of `methods` that it offers, and always for `predict`.

        `respond(method)` replaces calling it. A failure of any method but `predict` is kept, to be
        reported if a metric needs that method.
        """
        y = as_column(y, "y")
        if respond is None and n_rows_of(X) != len(y):
            raise ValueError(
                f"The lengths are inconsistent: X has {n_rows_of(X):,} rows, but y has {len(y):,}."
            )
        respond = respond or (lambda method: getattr(estimator, method)(copy_of(X)))
        refusal = why_task_unknown(estimator)
        responses, failures = ({}, {}) if refusal else _ask(estimator, respond, methods)
        if "decision_function" in responses:
            *steps, last = flat_steps(estimator)
            if offers(last, "_unshifted_scores"):  # a threshold's shift can merge close scores
                responses[UNSHIFTED] = last._unshifted_scores(transformed(steps, X))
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
            n_candidates=delta_share.n_candidates,
            log_share=delta_share.log_share,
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
    groups: Column | None,
    require: Callable[[Verdict], Verdict],
    n_candidates: int = 1,
    counts_rows: bool = False,
) -> tuple[HoldoutPredictions, HoldoutPredictions | None]:
    """The predictions that `metric` needs of a model, and of its rival if there is one.

    `require` raises unless the judge's verdict allows the statement. A search that made its choice
    on these rows keeps only its winner's share of delta.
    """
    n_candidates, collected = check_count("n_candidates", n_candidates), []
    for model in [estimator] if versus is None else [estimator, versus]:
        if reason := why_task_unknown(model):
            raise ValueError(reason)
        collected.append(HoldoutPredictions.collect(model, X, y, methods=methods_needed(metric)))
    first, rival = collected[0], None if versus is None else collected[1]
    check_same_labels(Targets(first.y, first.classes))
    case = Case.of(estimator, X, first.y, groups, rival=versus, counts_rows=counts_rows)
    verdict = require(judge(case))
    delta_share = verdict.delta_share.times(DeltaShare.equal(n_candidates))
    return replace(first, groups=case.units.groups, **delta_share._asdict()), rival


def why_task_unknown(estimator: Estimator) -> str | None:
    """Labels and numbers look alike, so only its tags can tell what a model predicts."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    tags = attempt(partial(get_tags, estimator)) if has_tags else None
    if getattr(tags, "estimator_type", None) in ("classifier", "regressor"):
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

    def response_to(method: str) -> Array:
        return as_array(respond(method))

    for method in RESPONSE_METHODS:
        if method != "predict" and method in methods and hasattr(estimator, method):
            outcome = attempt(partial(response_to, method))
            if isinstance(outcome, Failure):
                failures[method] = f"{type(outcome.error).__name__}: {outcome.error}"
            else:
                responses[method] = outcome
    if np.ndim(responses.get("decision_function", 0)) == 2 and _scores_pairs(estimator):
        del responses["decision_function"]
        failures["decision_function"] = (
            "with decision_function_shape='ovo' its columns are pairs of classes. Set it to 'ovr'."
        )
    return responses, failures


def _scores_pairs(estimator: Estimator) -> bool:
    """Whether the decision function may be that of an SVC with a column for each two classes."""
    last = answering(estimator)[-1]
    if isinstance(last, OneVsOneClassifier | OneVsRestClassifier):
        return False
    inner = (getattr(last, name, None) for name in ("estimator_", "estimator", "final_estimator_"))
    return getattr(last, "decision_function_shape", None) == "ovo" or any(
        _scores_pairs(each) for each in inner if each is not None
    )


def positive_class(estimator: Estimator, pos_label: Any) -> Any:
    """The caller's `pos_label`, or else the class that the model was told is positive, if any."""
    if pos_label is not None:
        return pos_label
    wrappers = answering(estimator)[:-1]
    for search in (each for each in wrappers if not isinstance(each, FrozenEstimator)):
        scoring, classes = getattr(search, "scoring", None), getattr(search, "classes_", None)
        if (named := metric_of_scoring(scoring, classes)[1]) is not None:
            return named
    return own_positive_class(estimator)
