"""A separate fit: the path of one candidate."""

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.rows import copy_of
from skcv_theory.protocols import ComplexityPath, Responses


class SeparateFit(ComplexityPath):
    values = (None,)

    def __init__(self, fitted: Estimator) -> None:
        self.fitted = fitted

    def model(self, index: int) -> Estimator:
        return self.fitted

    def on(self, X: Table) -> Responses:
        return _SeparateResponses(self, X)


class _SeparateResponses(Responses):
    def get(self, index: int, method: str = "predict") -> Array:
        return getattr(self.path.model(index), method)(copy_of(self.X))  # it may work in place

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        return self.get(index, method)
