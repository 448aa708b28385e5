"""Tune a model from shared fits, and get a guarantee on your metric that is true after tuning."""

from skcv_theory import _legacy, datasets, export, metrics, plot, protocols, theory
from skcv_theory.bounds.deviation_report import DeviationReport
from skcv_theory.bounds.error_bounds import holdout_bound, training_bound
from skcv_theory.bounds.error_report import ErrorBound
from skcv_theory.bounds.exchangeable import ExchangeableBound, WholeSample
from skcv_theory.certificates.certificate import Certificate, Certificates
from skcv_theory.certificates.certification import certify, certify_predictions
from skcv_theory.certificates.risk_report import RiskTable
from skcv_theory.certificates.risk_table import risk_table
from skcv_theory.certificates.tables import Subgroups
from skcv_theory.classifiers.interval import IntervalClassifier
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.estimates.effective_dimension import EffectiveDimension, effective_vc_dimension
from skcv_theory.estimates.estimate import Estimate, Estimates
from skcv_theory.estimates.estimation import estimate_interval, estimate_predictions
from skcv_theory.estimates.gamma_curve import GammaCurve, gamma_curve
from skcv_theory.estimates.learning_curve import LearningCurvePrediction, predict_learning_curve
from skcv_theory.model_selection.holdout import HoldoutComplexitySelector
from skcv_theory.model_selection.path_search import PathSearchCV, RandomizedPathSearchCV
from skcv_theory.model_selection.penalized import PenalizedComplexitySelector
from skcv_theory.model_selection.threshold import CertifiedThresholdClassifier

__all__ = [
    "Certificate",
    "Certificates",
    "CertifiedThresholdClassifier",
    "DeviationReport",
    "EffectiveDimension",
    "ErrorBound",
    "Estimate",
    "Estimates",
    "ExchangeableBound",
    "GammaCurve",
    "HoldoutComplexitySelector",
    "IntervalClassifier",
    "LearningCurvePrediction",
    "PathSearchCV",
    "PenalizedComplexitySelector",
    "RandomizedPathSearchCV",
    "RiskTable",
    "ScorecardClassifier",
    "SparsePerceptron",
    "Subgroups",
    "WholeSample",
    "certify",
    "certify_predictions",
    "datasets",
    "effective_vc_dimension",
    "estimate_interval",
    "estimate_predictions",
    "export",
    "gamma_curve",
    "holdout_bound",
    "metrics",
    "plot",
    "predict_learning_curve",
    "protocols",
    "risk_table",
    "theory",
    "training_bound",
]
__version__ = "0.4.0"

_legacy.register_old_names()
