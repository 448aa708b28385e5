"""Metrics that can be certified, and that also serve as `scoring=`."""

from skcv_theory.metrics.losses import BoundedLoss, Cost
from skcv_theory.metrics.net_benefit import NetBenefit
from skcv_theory.metrics.rates import FBeta
from skcv_theory.metrics.regression import CappedAbsoluteError, CappedSquaredError, ErrorQuantile

__all__ = [
    "BoundedLoss",
    "CappedAbsoluteError",
    "CappedSquaredError",
    "Cost",
    "ErrorQuantile",
    "FBeta",
    "NetBenefit",
]
