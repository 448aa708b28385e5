"""What a user can see of an object, as JSON."""

import json
import lzma
import pickle
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import InconsistentVersionWarning

import skcv_theory as sk
from tests.released.cases_0_1 import X

FOLDER = Path(__file__).parent
SCIKIT_LEARN = ".".join(sklearn.__version__.split(".")[:2])
_NEW_ROWS = X[:12, ::-1]
_STATEMENT = (
    "model metric quantity greater_is_better observed lower upper limit baseline delta side n_rows "
    "n_units units method pos_label versus better n_candidates n_metrics "
)
_ATTRIBUTES = {
    sk.IntervalClassifier: "classes_ feature_ thresholds_ labels_ missing_label_ probabilities_ "
    "n_segments_ training_error_ training_errors_ n_features_in_",
    sk.SparsePerceptron: "classes_ coef_ intercept_ support_ training_error_ training_errors_ "
    "optimal_ n_features_in_",
    sk.HoldoutComplexitySelector: "best_params_ best_score_ best_index_ bound_ n_splits_ "
    "standard_error_ holdout_indices_ cv_results_",
    sk.PenalizedComplexitySelector: "best_params_ best_score_ best_index_ bound_ cv_results_",
    sk.ScorecardClassifier: "classes_ conditions_ points_ threshold_ totals_ rates_ "
    "training_error_ training_errors_ optimal_ n_features_in_",
    sk.PathSearchCV: "best_params_ best_score_ best_index_ bound_ n_splits_ n_fits_ multimetric_ "
    "holdout_indices_ cv_results_",
    sk.CertifiedThresholdClassifier: "classes_ pos_label_ threshold_ certificate_ "
    "response_method_ holdout_indices_",
    sk.RiskTable: "event delta n_candidates edges totals n_rows n_events n_groups predicted "
    "observed lower upper",
    sk.Certificate: _STATEMENT + "class_mix",
    sk.Estimate: _STATEMENT + "estimate n_resamples",
    sk.ErrorBound: "method class_counts delta n_candidates log_share n_features n_rows n_errors "
    "observed baseline upper vacuous per_class",
    sk.DeviationReport: "method deviation error_bound train_error test_error n_train n_test "
    "n_splits n_failed delta confidence vacuous log_cardinality union_deviation "
    "certified_deviation vc_deviation gaps",
    sk.EffectiveDimension: "dimension sizes deviations saturated",
    sk.LearningCurvePrediction: "train_sizes train_error test_error test_error_low test_error_high "
    "asymptote measured_sizes measured_train_error measured_test_error",
    sk.GammaCurve: "gammas errors metric mean_error standard_error best_gamma",
}
_ATTRIBUTES[sk.RandomizedPathSearchCV] = _ATTRIBUTES[sk.PathSearchCV]
_ATTRIBUTES[CalibratedClassifierCV] = "classes_"


def read(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


def read_pickles(name):
    return pickle.loads(lzma.decompress((FOLDER / name).read_bytes()))


def loads(data):
    # All that the pickles hold of scikit-learn is plain state, which later versions open.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads(data)


def facts(value, rows=_NEW_ROWS):
    """The released attributes and the responses of one of our objects, or a value as JSON."""
    if isinstance(value, sk.protocols.ComplexityPath):
        responses, ends = value.on(_NEW_ROWS), [0, len(value.values) - 1]
        return facts(
            {
                "values": value.values,
                "training_errors": value.training_errors,
                "models": [value.model(index) for index in ends],
                "predictions": [responses.get(index) for index in ends],
                "losses": responses.total_loss(_is_first_class(value.model(0).classes_[0])),
            }
        )
    if hasattr(value, "get_params") and not any(name.endswith("_") for name in vars(value)):
        return type(value).__name__  # a value in a grid
    if type(value) in _ATTRIBUTES:
        names = _ATTRIBUTES[type(value)].split()
        seen = {name: getattr(value, name) for name in names if hasattr(value, name)}
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(value, method):
                seen[method] = getattr(value, method)(rows[: 12 if method == "predict" else 3])
        if isinstance(value, sk.ErrorBound):
            seen["future"] = value.future(50)
        return facts(seen)
    if isinstance(value, Mapping):
        return {str(key): facts(entry) for key, entry in value.items() if key != "params"}
    if isinstance(value, np.ndarray | np.generic):
        return facts(value.tolist())
    if isinstance(value, list | tuple | range):
        return [facts(entry) for entry in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if np.isfinite(value) else str(value)
    return value if isinstance(value, str | int | None) else str(value)


def answers(search):
    """What a search says when it is asked. A refusal is left out: it may become an answer."""
    certified, estimated = ["median_absolute_error", sk.metrics.CappedSquaredError(1.0)], "r2"
    is_in_order = not getattr(search, "shuffle", True) or "TimeSeries" in repr(search)
    options = {"block_length": 4} if is_in_order else {}
    if is_classifier(search):
        certified, estimated = ["error", "f1_macro", "balanced_accuracy"], "matthews_corrcoef"
    questions = {
        "certify": lambda: search.certify(),
        "certify several": lambda: search.certify(certified, side="both"),
        "certify auc": lambda: search.certify("roc_auc"),
        "certify brier": lambda: search.certify("neg_brier_score"),
        "certify recall": lambda: search.certify("recall", pos_label=search.classes_[0]),
        "estimate": lambda: search.estimate_interval(n_resamples=200, **options),
        "estimate other": lambda: search.estimate_interval(estimated, n_resamples=200, **options),
    }
    if isinstance(search, sk.CertifiedThresholdClassifier):
        questions = {name: questions[name] for name in ("certify", "estimate", "estimate other")}
        for rate in ("recall", "specificity"):
            questions[f"certify {rate}"] = lambda rate=rate: search.certify(rate)
    elif not hasattr(search, "classes_"):
        del questions["certify recall"]
    found = {}
    for question, ask in questions.items():
        with suppress(ValueError):
            found[question] = _figures(ask())
    return found


def _figures(statement):
    if isinstance(statement, Mapping):
        return {name: _figures(each) for name, each in statement.items()}
    names = ["observed", "lower", "upper", "delta", "n_rows", "n_units", "n_candidates"]
    return facts({name: getattr(statement, name) for name in names})


def _is_first_class(label):
    return lambda predictions, rows=slice(None): np.ones(12)[rows] * (predictions == label)


def assert_still(now, then, where="result"):
    """`now` holds all that `then` did. A mapping may have gained entries."""
    if isinstance(then, dict):
        assert isinstance(now, dict), f"{where} is {now!r}"
        assert then.keys() <= now.keys(), f"{where} lost {then.keys() - now.keys()}"
        for key in then:
            assert_still(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert isinstance(now, list), f"{where} is {now!r}"
        assert len(now) == len(then), f"{where} is {now}, and was {then}"
        for index, entries in enumerate(zip(now, then, strict=True)):
            assert_still(*entries, f"{where}[{index}]")
    else:
        expected = pytest.approx(then, rel=1e-6, abs=1e-12) if isinstance(then, float) else then
        assert now == expected, f"{where} is {now!r}, and was {then!r}"
