"""A classifier whose threshold keeps a promised recall, specificity, precision or NPV."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from skcv_theory._leakage.seen_rows import remember_rows, share_of_choice
from skcv_theory._reports.notebook import NotebookView
from skcv_theory._reports.pages import Page, page_text
from skcv_theory._typing import Array, Column, Estimator, Floats, Seed, Table
from skcv_theory._utils.checks import check_between, check_flag, check_option
from skcv_theory._utils.columns import as_column, listed
from skcv_theory._utils.failures import atomic
from skcv_theory._utils.pipelines import final_step
from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import SEED_LIMIT, generator, seeded
from skcv_theory.certificates.certificate import Certificate, CertifyResult
from skcv_theory.certificates.certification import certify_holdout
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.certificates.thresholds import OF_ONE_CLASS, OTHER_RATE, certified_threshold
from skcv_theory.certificates.wording import model_name
from skcv_theory.estimates.estimate import EstimateResult
from skcv_theory.estimates.estimation import estimate_holdout
from skcv_theory.metrics.outcomes import Targets
from skcv_theory.model_selection import summary
from skcv_theory.model_selection.base import BaseSearch
from skcv_theory.model_selection.exporting import Exports
from skcv_theory.model_selection.plan import Holdout, Refusals, Units
from skcv_theory.model_selection.statements import Basis, KeepsBasis
from skcv_theory.model_selection.threshold_rows import fit_params, threshold_holdout, two_classes

RATES = {rate: rate for rate in OTHER_RATE} | {"sensitivity": "recall", "ppv": "precision"}
_RESPONSE_METHODS = ("predict_proba", "decision_function")


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class CertifiedThresholdClassifier(
    KeepsBasis, NotebookView, Exports, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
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
        The positive class. The default is `classes_[1]`.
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
        A score at or above it is positive. Compare scores with it in float64, and do not round it.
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

        Returns
        -------
        self
        """
        self._check_params()
        rng = generator(self.random_state)
        rows = Rows.of(self, X, y, fit_params(self, params, groups))
        rows = replace(rows, y=column_or_1d(rows.y, warn=True)) if np.ndim(rows.y) > 1 else rows
        self.classes_ = two_classes(rows.y)
        labels = Targets(self.classes_, self.classes_)
        positive = 1 if self.pos_label is None else labels.code_of(self.pos_label)
        self.pos_label_ = self.classes_.tolist()[positive]
        units = Units.of(groups, len(rows))
        holdout = threshold_holdout(self, RATES[self.metric], rows, units, (X, X_val, y_val), rng)
        self._fit_estimator(holdout.train, rng)
        self._set_threshold(holdout)
        self.holdout_indices_ = holdout.indices
        self._seen_rows = remember_rows(rows.X, None if X_val is None else holdout.rows.X)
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

    @_estimator_has("decision_function")
    def decision_function(self, X: Table) -> Floats:
        """The estimator's decision function, which the threshold does not shift.

        Parameters
        ----------
        X : array-like
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._respond(X, "decision_function")

    def certify(
        self, metric: str | None = None, *, delta: float | None = None, by: Column | None = None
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

        Returns
        -------
        Certificate, or a mapping of them for subgroups
        """
        check_is_fitted(self, "_basis")
        own, other = self.certificate_, self._findings()["other"]
        rate = RATES.get(str(own.metric if metric is None else metric))
        is_plain = by is None and delta in (None, own.delta)
        if is_plain and rate == RATES[own.metric]:
            return own
        if other is None or rate != other.metric:
            also = "" if other is None else f", and certify({other.metric!r})"
            raise ValueError(
                f"These rows set the threshold, so they certify only certificate_ as it is{also}. "
                "estimate_interval gives an approximate interval for anything else, and "
                "skcv_theory.certify a bound from new rows."
            )
        return other if is_plain else certify_holdout(**self._arguments(metric, delta, by))

    def estimate_interval(
        self,
        metric: Any = None,
        *,
        delta: float | None = None,
        side: str = "both",
        class_mix: Any = None,
        by: Column | None = None,
        n_resamples: int = 2000,
        random_state: Seed = 0,
    ) -> EstimateResult:
        """An approximate interval for any metric at the threshold, from the rows that set it.

        Parameters
        ----------
        metric : str, metric object, scorer, or a list of them, optional
            As in `skcv_theory.estimate_interval`. The default is the rate that the target costs:
            specificity for recall and NPV, and recall for specificity and precision.
        delta, by
            As in this classifier's `certify`.
        side, class_mix, n_resamples, random_state
            As in `skcv_theory.estimate_interval`.

        Returns
        -------
        Estimate, or a mapping of them for a list of metrics or for subgroups
        """
        check_is_fitted(self, "_basis")
        metric = OTHER_RATE[RATES[self.certificate_.metric]] if metric is None else metric
        return estimate_holdout(
            **self._arguments(metric, delta, by),
            side=side,
            class_mix=class_mix,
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
        check_is_fitted(self, "_basis")
        return page_text(self._notebook_page())

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `groups`, and route other metadata to the estimator's `fit`.

        Returns
        -------
        MetadataRouter
        """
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

    def _set_threshold(self, holdout: Holdout) -> None:
        held, groups, rate = holdout.rows, holdout.held_groups, RATES[self.metric]
        targets = Targets(as_column(held.y, "y"), self.classes_)
        if len(targets.labels) > 2:
            raise ValueError(f"y_val has labels that y lacks: {listed(targets.labels[2:])}.")
        # A search that was fitted elsewhere may have used these rows.
        is_frozen = isinstance(final_step(self.estimator)[1], FrozenEstimator)
        n_candidates, log_share = share_of_choice(self.estimator_, held.X) if is_frozen else (1, 0)
        self._choice_share = None if is_frozen or holdout.indices is None else (1, 0.0)
        respond = cache(lambda method: self._respond(held.copy_of_X(), method))
        scores = self._scores(respond(self.response_method_))
        self.threshold_ = certified_threshold(
            scores,
            targets.codes == self._positive,
            rate,
            float(self.target),
            self.delta * math.exp(log_share),
            groups=groups,
            unit=float(self.response_method_ == "decision_function"),
        )
        predictions = HoldoutPredictions.collect(
            self,
            held.X,
            targets.y,
            groups=groups,
            name=model_name(self.estimator_),
            n_candidates=n_candidates,
            log_share=log_share,
            respond=lambda method: self._labels(scores) if method == "predict" else respond(method),
        )
        predictions = replace(
            predictions,
            threshold=self.threshold_,
            chose_threshold=True,
            drew_holdout=holdout.is_plain_draw,
        )
        self._basis = Basis(Refusals(), float(self.delta), predictions, n_rows=holdout.n_rows)
        method = "order statistic" if groups is None else "Gaffke"
        self.certificate_ = replace(
            self._plain_certificate(self.metric),
            lower=float(self.target),
            method=method if rate in OF_ONE_CLASS else "Clopper-Pearson on a ladder of thresholds",
        )

    def _respond(self, X: Table, method: str | None = None) -> Array:
        check_is_fitted(self, "estimator_")
        return np.asarray(getattr(self.estimator_, method or self.response_method_)(X))

    def _scores(self, response: Array) -> Array:
        if response.ndim == 2 and response.shape[1] == 2:
            return response[:, self._positive]
        return response.ravel() if self._positive else -response.ravel()

    def _labels(self, scores: Array) -> Array:
        if n_missing := np.count_nonzero(np.isnan(scores)):
            raise ValueError(f"The estimator gave NaN as the score of {n_missing:,} rows.")
        is_positive = scores.astype(np.float64) >= self.threshold_
        return self.classes_[(is_positive == self._positive).astype(int)]

    @property
    def _positive(self) -> int:
        return self.classes_.tolist().index(self.pos_label_)

    def _predictions(self) -> HoldoutPredictions:
        if self._basis.predictions is None:
            raise ValueError(
                "This classifier was loaded from a pickle, which holds no labels or scores of "
                "rows. Fit it with keep_predictions=True, or pass new rows to skcv_theory.certify, "
                "estimate_interval or ThresholdDisplay.from_estimator."
            )
        return self._basis.predictions

    def _arguments(self, metric: Any, delta: float | None, by: Column | None) -> dict[str, Any]:
        return {
            "predictions": self._predictions(),
            "metric": metric,
            "delta": self._basis.delta if delta is None else delta,
            "pos_label": self.pos_label_,
            "by": self._held_out(by),
        }

    def _plain_certificate(self, metric: str) -> Certificate:
        """What the holdout would certify if it had not set the threshold."""
        certificate = certify_holdout(**self._arguments(metric, None, None))
        assert isinstance(certificate, Certificate)
        return certificate

    def _findings(self) -> dict[str, Any]:
        """The other rate's certificate if it has one, and the counts on the holdout."""
        if not (findings := self._basis.findings):
            predictions, rate = self._predictions(), RATES[self.certificate_.metric]
            other = self._plain_certificate(OTHER_RATE[rate])
            holds = rate in OF_ONE_CLASS and predictions.groups is None
            findings["other"] = other if holds else None
            findings["cost"] = other.quantity, other.shown(other.observed)
            findings["confusion"] = predictions.confusion()
        return findings

    def _notebook_page(self) -> Page:
        if not hasattr(self, "_basis"):
            return []
        own, findings = self.certificate_, self._findings()
        cost = "Its {} was {} on these rows".format(*findings["cost"])
        if (other := findings["other"]) is None:
            cost += "; estimate_interval() gives an approximate interval."
        else:
            cost += f", and by a separate bound at the same confidence it is {other.claim()}."
        # With tied scores, the rounded threshold of the sentence may be on the wrong side of a tie.
        rule = (
            f"A row is called {self.pos_label_!r} if its score from {self.response_method_} for "
            f"that class is at least {self.threshold_!r}."
        )
        return [rule, own.sentence(), cost, own.assumptions(), *summary.confusion(findings)]
