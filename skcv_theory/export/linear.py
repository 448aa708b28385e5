"""scikit-learn's linear classifiers, read as the rule that a `SparsePerceptron` hands over."""

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC, LinearSVC, NuSVC

from skcv_theory._typing import Estimator
from skcv_theory.export.rules import Feature, LinearRule
from skcv_theory.export.sources import NotExportable

MOST_WEIGHTS = 5000

_LOGISTIC = (
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    LinearDiscriminantAnalysis,
)
_OTHERS = (
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    LinearSVC,
)


def is_linear_classifier(model: Estimator) -> bool:
    """Whether it is one of scikit-learn's. A subclass may predict in any way."""
    if type(model) in (SVC, NuSVC):
        return model.kernel == "linear"
    return type(model) in (*_LOGISTIC, *_OTHERS)


def check_one_score(model: Estimator) -> None:
    """Refuse a linear classifier that was fitted to more than two classes, or to several tags."""
    shape = np.shape(getattr(model, "coef_", ()))
    if len(shape) == 2 and shape[0] > 1:
        name = type(model).__name__
        raise NotExportable(
            f"Cannot export a {name} of more than two classes, or of several outputs. For more "
            f"classes, fit OneVsRestClassifier({name}())."
        )


def linear_rule(model: Estimator) -> LinearRule:
    """The rule of a fitted one. Columns with a weight of 0 are left out."""
    weights = np.ravel(model.coef_.toarray() if issparse(model.coef_) else model.coef_)
    used = np.flatnonzero(weights)
    if len(used) > MOST_WEIGHTS:
        raise NotExportable(
            f"This {type(model).__name__} has {len(used):,} weights, and at most {MOST_WEIGHTS:,} "
            "are exported. Select columns, pool rare categories, or use an L1 penalty."
        )
    return LinearRule(
        # The model keeps nothing of its rows. The digits of a text take them to be standardised.
        features=tuple(Feature(index, low=-1.0, high=1.0, n_rows=None) for index in used.tolist()),
        weights=tuple(weights[used].tolist()),
        intercept=float(np.ravel(model.intercept_)[0]),
        classes=tuple(model.classes_),
        comparison=">=" if isinstance(model, SVC | NuSVC) else ">",  # as libsvm settles a tie
        log_odds_per_unit=_log_odds_per_unit(model),
        is_in_order=False,
    )


def _log_odds_per_unit(model: Estimator) -> float | None:
    if isinstance(model, linear_model.SGDClassifier):
        return 1.0 if model.loss == "log_loss" else None
    if not isinstance(model, _LOGISTIC):
        return None
    # With this option of scikit-learn 1.7, each class has its own half of the log-odds.
    return 2.0 if getattr(model, "multi_class", None) == "multinomial" else 1.0
