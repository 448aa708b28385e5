"""Displays in scikit-learn's style. Drawing needs the `plot` extra."""

from skcv_theory.plot.certificates import CertificateDisplay
from skcv_theory.plot.complexity import ComplexityCurveDisplay
from skcv_theory.plot.decision_curve import DecisionCurveDisplay
from skcv_theory.plot.effects import ParameterEffectsDisplay
from skcv_theory.plot.gamma import GammaCurveDisplay
from skcv_theory.plot.gaps import GapDistributionDisplay
from skcv_theory.plot.learning_curve import PredictedLearningCurveDisplay
from skcv_theory.plot.risk_table import RiskTableDisplay
from skcv_theory.plot.scorecard import ScorecardDisplay
from skcv_theory.plot.steps import StepFunctionDisplay
from skcv_theory.plot.threshold import ThresholdDisplay
from skcv_theory.plot.weights import WeightPathDisplay

__all__ = [
    "CertificateDisplay",
    "ComplexityCurveDisplay",
    "DecisionCurveDisplay",
    "GammaCurveDisplay",
    "GapDistributionDisplay",
    "ParameterEffectsDisplay",
    "PredictedLearningCurveDisplay",
    "RiskTableDisplay",
    "ScorecardDisplay",
    "StepFunctionDisplay",
    "ThresholdDisplay",
    "WeightPathDisplay",
]
