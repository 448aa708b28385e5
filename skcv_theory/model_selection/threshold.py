"""A classifier whose threshold keeps a promised recall, specificity, precision or NPV."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from skcv_theory._leakage.case import Units
from skcv_theory._leakage.delta_shares import DeltaShare
from skcv_theory._leakage.gate import Verdict, judge
from skcv_theory._leakage.seen_rows import SeenRows
from skcv_theory._reports.pages import NotebookView, Page, page_text
from skcv_theory._typing import Array, Column, Estimator, Floats, Seed, Table
from skcv_theory._utils.checks import check_between, check_flag, check_option
from skcv_theory._utils.columns import as_column, listed
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.pipelines import card_label, routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import SEED_LIMIT, generator, seeded
from skcv_theory._utils.stored import Stored
from skcv_theory.certificates.certificate import Certificate, CertifyResult
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.thresholds import OF_ONE_CLASS, OTHER_RATE, certified_threshold
from skcv_theory.certificates.wording import model_name
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.estimates.estimation import estimate_holdout
from skcv_theory.export.rules import Threshold
from skcv_theory.metrics.outcomes import UNSHIFTED, Targets
from skcv_theory.model_selection import summary
from skcv_theory.model_selection._plan.metadata import addressed
from skcv_theory.model_selection._plan.plan import (
    Holdout,
    case_of,
    drawn_holdout,
    supplied_holdout,
    verdict_after_fit,
)
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.model_selection.evidence import Evidence, check_needs_no_table
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.holdout import HoldoutComplexitySelector

RATES = {rate: rate for rate in OTHER_RATE} | {"sensitivity": "recall", "ppv": "precision"}
_RESPONSE_METHODS = ("predict_proba", "decision_function")


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class CertifiedThresholdClassifier(
    Stored, NotebookView, Exports, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
):
    """Set a classifier's threshold so that a rate is at least a target on new rows.

    The threshold that just meets a target on the rows at hand falls short on new rows half of the
    time. This one falls short with probability at most `delta`, and otherwise gives away as little
    as it can. It is for two classes. Put a Pipeline inside it, never the reverse.

    Parameters
    ----------
    estimator : classifier, Pipeline, search or FrozenEstimator
        A clone is fitted on the rows outside the holdout. A `FrozenEstimator` is used as it is,
        and all rows set the threshold, so it must not have seen any of them.
    metric : {"recall", "specificity", "precision", "npv"}, default="recall"
        The rate to guarantee. "sensitivity" and "ppv" are other names for recall and precision.
    target : float, default=0.9
        The least value that the rate may have. Fix it before you look at any result.
    pos_label : label, optional
        The positive class. The default is a scorecard's own `pos_label`, and else `classes_[1]`.
    holdout : float, default=0.3
        The fraction of rows (or groups) that sets the threshold. It is a plain random sample.
    delta : float, default=0.05
        The probability that the true rate is below the target.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        Where the scores come from. "auto" takes the first that the estimator has.
    keep_predictions : bool, default=False
        Put the holdout's labels and scores in a pickle. Without them, a loaded classifier gives
        only `certificate_`, `summary()`, and `certify()` with no argument but a metric.
    random_state : int, RandomState or None, default=None
        Seeds the split, and an estimator that has no seed.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    threshold_ : float
        A score at or above it is positive. Compare scores with it in float64, with all its digits.
    certificate_ : Certificate
        The guarantee. Its `lower` is `target`.
    classes_, pos_label_
        The two labels, and the positive one.
    response_method_ : str
        The method that gives the scores. A decision function is negated if `pos_label_` is
        `classes_[0]`.
    holdout_indices_ : ndarray or None
        The rows of X that set the threshold, unless `X_val` did.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = CertifiedThresholdClassifier(GaussianNB(), "recall", 0.9, pos_label=0)
    >>> model.fit(X, y).certificate_.lower
    0.9
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012
    _evidence: Evidence  # its `certificate` is that of the other rate, if that has one
    _cost: tuple[str, str]  # the other rate in words, and its value on the holdout
    _shifts_scores = True  # not if release 0.3.0 fitted it

    def __init__(
        self,
        estimator: Estimator,
        metric: str = "recall",
        target: float = 0.9,
        *,
        pos_label: Any = None,
        holdout: float = 0.3,
        delta: float = 0.05,
        response_method: str = "auto",
        keep_predictions: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.target = target
        self.pos_label = pos_label
        self.holdout = holdout
        self.delta = delta
        self.response_method = response_method
        self.keep_predictions = keep_predictions
        self.random_state = random_state

    @atomic
    def fit(
        self,
        X: Table,
        y: Column,
        *,
        X_val: Table | None = None,
        y_val: Column | None = None,
        groups: Column | None = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator, and set the threshold on rows that it has not seen.

        Where no threshold can be certified, a `ValueError` says why, and what could have been.

        Parameters
        ----------
        X, y : array-like
            The rows and their labels.
        X_val, y_val : array-like, optional
            Your own rows to set the threshold; all of X then trains. They must be a plain random
            sample, though for recall or specificity they may be drawn class by class.
        groups : array-like, optional
            Each row's group, where whole groups are the independent units, as patients are of
            their visits. Precision and NPV cannot be certified then.
        **params
            For the estimator's `fit`. Sample weights shape only that fit.
        """
        self._check_params()
        rng = generator(self.random_state)
        rows = Rows.of(self, X, y, _fit_params(self, params, groups))
        rows = replace(rows, y=column_or_1d(rows.y, warn=True)) if np.ndim(rows.y) > 1 else rows
        self.classes_ = _two_classes(rows.y)
        labels = Targets(self.classes_, self.classes_)
        if self.pos_label is not None:
            labels.code_of(self.pos_label)  # a wrong one is refused before the fit
        units = Units.of(groups, len(rows))
        holdout = _threshold_holdout(self, RATES[self.metric], rows, units, (X_val, y_val), rng)
        case = case_of(self, self, rows, units, holdout)
        verdict = _passed(judge(case))
        self._fit_estimator(holdout.train, rng)
        named = card_label(self.estimator_) if self.pos_label is None else self.pos_label
        self.pos_label_ = self.classes_.tolist()[1 if named is None else labels.code_of(named)]
        verdict = _passed(verdict_after_fit(case, verdict, self.estimator_))
        self.holdout_indices_, self._shifts_scores = holdout.indices, True
        # The rows that set the threshold are spent too: no share of delta could pay for that.
        used = [rows.X] if X_val is None else [rows.X, holdout.rows.X]
        self._evidence = Evidence(
            verdict=verdict,
            seen_rows=SeenRows.of(used, y=rows.y, groups=units.kind),
            delta=float(self.delta),
            predictions=self._set_threshold(holdout, verdict.delta_share),
            n_rows=holdout.n_rows,
        )
        self._note_target()
        self._note_other_rate()
        self._note_column_types(rows.X)
        return self

    def predict(self, X: Table) -> Array:
        """Call a row positive if its score is at least `threshold_`.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._labels(self._scores(self._respond(X)))

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Table) -> Floats:
        """The estimator's probabilities, which the threshold does not change.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return self._respond(X, "predict_proba")

    @_estimator_has("predict_log_proba")
    def predict_log_proba(self, X: Table) -> Floats:
        """The logarithms of the estimator's probabilities.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return self._respond(X, "predict_log_proba")

    @available_if(lambda self: self._shifts_scores or hasattr(self.estimator_, "decision_function"))
    def decision_function(self, X: Table) -> Floats:
        """The score's distance from `threshold_`: above 0 where `predict` gives `classes_[1]`.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        if not self._shifts_scores:
            return self._respond(X, "decision_function")
        return self._distances(self._scores(self._respond(X)))

    def certify(
        self,
        metric: str | None = None,
        *,
        delta: float | None = None,
        by: Column | None = None,
        simultaneous: bool = True,
        **others: Any,
    ) -> CertifyResult:
        """A true bound from the rows that set the threshold, where there is one.

        Only the positive rows set a threshold for recall, so the negative ones can still certify
        its specificity, and the reverse. That holds on its own, with a `delta` of its own. For any
        other bound, call `skcv_theory.certify` on new rows.

        Parameters
        ----------
        metric : str, optional
            The target's metric, which is the default and gives `certificate_`, or the other rate.
        delta : float, optional
            The probability that the other rate's bound is false. The default is the classifier's.
        by : column or table, optional
            For the other rate: the subgroup of each row that was given to `fit`, or of `X_val`.
        simultaneous : bool, default=True
            Whether the subgroups share `delta`, as in `skcv_theory.certify`.
        **others
            `versus`, `groups` and the like need rows, so they are refused with the way out.

        Returns
        -------
        Certificate, or a mapping of them for subgroups
        """
        check_is_fitted(self, "_evidence")
        check_needs_no_table(by, others)
        promised, other = self.certificate_, self._evidence.certificate
        rate = RATES.get(str(promised.metric if metric is None else metric))
        is_plain = by is None and delta in (None, promised.delta)
        if is_plain and rate == RATES[promised.metric]:
            return promised
        if other is None or rate != other.metric:
            also = "" if other is None else f", and certify({other.metric!r})"
            raise ValueError(
                f"These rows set the threshold, so they certify only certificate_ as it is{also}. "
                "estimate_interval gives an approximate interval for anything else, and "
                "skcv_theory.certify a bound from new rows."
            )
        if is_plain:
            return other
        return certify_holdout(**self._arguments(metric, delta, by), simultaneous=simultaneous)

    def estimate_interval(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "both",
        class_mix: Any = None,
        by: Column | None = None,
        simultaneous: bool = True,
        n_resamples: int = 2000,
        random_state: Seed = 0,
        **others: Any,
    ) -> EstimateResult:
        """An approximate interval for any metric at the threshold, from the rows that set it.

        Parameters
        ----------
        metric : str, metric object, scorer, or a list of them, optional
            As in `skcv_theory.estimate_interval`. The default is the rate that the target costs:
            specificity for recall and NPV, and recall for specificity and precision.
        delta, by
            As in this classifier's `certify`.
        side, class_mix, simultaneous, n_resamples, random_state
            As in `skcv_theory.estimate_interval`.
        **others
            `versus`, `groups` and the like need rows, so they are refused with the way out.

        Returns
        -------
        Estimate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_evidence")
        check_needs_no_table(by, others)
        metric = OTHER_RATE[RATES[self.certificate_.metric]] if metric is None else metric
        return estimate_holdout(
            **self._arguments(metric, delta, by),
            side=side,
            class_mix=class_mix,
            simultaneous=simultaneous,
            n_resamples=n_resamples,
            random_state=random_state,
        )

    def summary(self) -> str:
        """Describe the threshold, its guarantee, and what it costs.

        Returns
        -------
        str
            A few sentences. A notebook shows the same.
        """
        check_is_fitted(self, "_evidence")
        return page_text(self._notebook_page())

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `groups`, and route other metadata to the estimator's `fit`."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the estimator was fitted on."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if X had any."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # accuracy is what a target trades away
        return tags

    def _check_params(self) -> None:
        check_option("metric", self.metric, RATES)
        for name in ("target", "holdout", "delta"):
            check_between(name, getattr(self, name), 0, 1)
        check_option("response_method", self.response_method, ("auto", *_RESPONSE_METHODS))
        check_flag("keep_predictions", self.keep_predictions)
        if not is_classifier(self.estimator):
            raise ValueError(f"estimator must be a classifier; got {model_name(self.estimator)}.")

    def _fit_estimator(self, train: Rows, rng: np.random.Generator) -> None:
        model = self.estimator
        if not isinstance(model, FrozenEstimator):
            if len(np.unique(train.y)) < 2:
                raise ValueError(
                    f"The {len(train):,} rows outside the holdout have only one class. It takes "
                    "more rows of the other, or a smaller holdout."
                )
            # Our searches seed their own learners, and share more fits among unseeded ones.
            model = clone(model) if isinstance(model, BaseSearch) else seeded(model, rng, True)
            if model.get_params(deep=False).get("random_state", 0) is None:
                model.set_params(random_state=int(rng.integers(SEED_LIMIT)))
            train.fit_in_place(model)
        if np.asarray(model.classes_).tolist() != self.classes_.tolist():
            raise ValueError(
                f"y has the labels {listed(self.classes_.tolist())}, but the estimator has the "
                f"classes {listed(np.asarray(model.classes_).tolist())}."
            )
        wanted = _RESPONSE_METHODS if self.response_method == "auto" else [self.response_method]
        if not (offered := [method for method in wanted if hasattr(model, method)]):
            raise ValueError(
                f"A threshold needs scores, and {model_name(model)} has no {' or '.join(wanted)}."
            )
        self.estimator_, self.response_method_ = model, offered[0]

    def _set_threshold(self, holdout: Holdout, delta_share: DeltaShare) -> HoldoutPredictions:
        """Set `threshold_`, and give the predictions on the holdout at it."""
        held, groups, rate = holdout.rows, holdout.held_groups, RATES[self.metric]
        targets = Targets(as_column(held.y, "y"), self.classes_)
        if len(targets.labels) > 2:
            raise ValueError(f"y_val has labels that y lacks: {listed(targets.labels[2:])}.")
        ask = cache(lambda method: self._respond(held.copy_of_X(), method))
        scores = self._scores(ask(self.response_method_))
        self.threshold_ = certified_threshold(
            scores,
            targets.codes == self._positive,
            rate,
            float(self.target),
            self.delta * math.exp(delta_share.log_share),
            groups=groups,
            unit=1.0 if self.response_method_ == "decision_function" else 0.0,
        )
        labels = self._labels(scores)
        predictions = HoldoutPredictions.collect(
            self,
            held.X,
            targets.y,
            groups=groups,
            name=model_name(self.estimator_),
            delta_share=delta_share,
            respond=lambda method: labels if method == "predict" else ask(method),
            methods=["predict_proba"],  # the others follow from the scores
        )
        derived = {"decision_function": self._distances(scores), UNSHIFTED: self._signed(scores)}
        return replace(
            predictions,
            responses=predictions.responses | derived,
            threshold=self.threshold_,
            chose_threshold=True,
            drew_holdout=holdout.is_plain_draw,
        )

    def _note_target(self) -> None:
        rate = RATES[self.metric]
        method = "order statistic" if self._predictions().groups is None else "Gaffke"
        self.certificate_ = replace(
            self._plain_certificate(self.metric),
            lower=float(self.target),
            method=method if rate in OF_ONE_CLASS else "Clopper-Pearson on a ladder of thresholds",
        )

    def _note_other_rate(self) -> None:
        rate = RATES[self.certificate_.metric]
        other = self._plain_certificate(OTHER_RATE[rate])
        self._cost = other.quantity, other.shown(other.observed)
        if rate in OF_ONE_CLASS and self._predictions().groups is None:
            self._evidence.certificate = other

    def _respond(self, X: Table, method: str | None = None) -> Array:
        check_is_fitted(self, "estimator_")
        return np.asarray(getattr(self.estimator_, method or self.response_method_)(X))

    def _scores(self, response: Array) -> Array:
        if response.ndim == 2 and response.shape[1] == 2:
            return response[:, self._positive]
        return response.ravel() if self._positive else -response.ravel()

    def _unshifted_scores(self, X: Table) -> Array:
        return self._signed(self._scores(self._respond(X)))

    def _signed(self, scores: Array) -> Array:
        """What the threshold is set on, signed so that it rises towards `classes_[1]`."""
        return scores if self._positive else -scores

    def _distances(self, scores: Array) -> Floats:
        if n_missing := np.count_nonzero(np.isnan(scores)):
            raise ValueError(f"The estimator gave NaN as the score of {n_missing:,} rows.")
        return Threshold(self.response_method_, self.threshold_, self._positive).distances(scores)

    def _labels(self, scores: Array) -> Array:
        return self.classes_[(self._distances(scores) > 0).astype(int)]

    @property
    def _positive(self) -> int:
        return self.classes_.tolist().index(self.pos_label_)

    def _predictions(self) -> HoldoutPredictions:
        if self._evidence.predictions is None:
            raise ValueError(
                "This classifier was loaded from a pickle, which holds no labels or scores of "
                "rows. Fit it with keep_predictions=True, or pass new rows to skcv_theory.certify, "
                "estimate_interval or ThresholdDisplay.from_estimator."
            )
        return self._evidence.predictions

    def _arguments(self, metric: Any, delta: float | None, by: Column | None) -> dict[str, Any]:
        return {
            "predictions": self._predictions(),
            "metric": metric,
            "delta": self._evidence.delta if delta is None else delta,
            "pos_label": self.pos_label_,
            "by": self._evidence.subgroups_held_out(by, self.holdout_indices_),
        }

    def _plain_certificate(self, metric: str) -> Certificate:
        """What the holdout would certify if it had not set the threshold."""
        certificate = certify_holdout(**self._arguments(metric, None, None))
        assert isinstance(certificate, Certificate)
        return certificate

    def _notebook_page(self) -> Page:
        if not hasattr(self, "_evidence"):
            return []
        promised, (other_rate, observed) = self.certificate_, self._cost
        cost = f"Its {other_rate} was {observed} on these rows"
        if (other := self._evidence.certificate) is None:
            cost += "; estimate_interval() gives an approximate interval."
        else:
            cost += f", and by a separate bound at the same confidence it is {other.claim()}."
        rule = (
            f"A row is called {self.pos_label_!r} if its score from {self.response_method_} for "
            f"that class is at least {self.threshold_!r}."
        )
        confusion = summary.confusion(self._evidence)
        return [rule, promised.sentence(), cost, promised.assumptions(), *confusion]

    @property
    def _seen_rows(self) -> SeenRows:
        return self._evidence.seen_rows

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_evidence" in state:
            state["_evidence"] = self._evidence.to_plain(self.keep_predictions)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_evidence" in vars(self):
            self._evidence = Evidence.from_plain(vars(self)["_evidence"])
            if not hasattr(self, "_cost"):  # release 0.3.0 left that until it was asked
                self._note_other_rate()


def _passed(verdict: Verdict) -> Verdict:
    if reason := verdict.why_no_certificate():
        raise ValueError(f"No threshold can be certified. {reason}")
    return verdict


def _fit_params(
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


def _threshold_holdout(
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
        every = np.arange(len(rows))  # no row trains, and all set the threshold
        return Holdout(rows, rows, every[:0], every, units.groups, len(rows))
    if X_val is None:
        return drawn_holdout(estimator, rows, units, classifier.holdout, rng)
    return supplied_holdout(estimator, rows, units, (X_val, y_val, None))


def _two_classes(y: Column) -> Array:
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
