"""A separate fit: the path of one candidate."""

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.rows import safe_for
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
        model = self.path.model(index)
        return getattr(model, method)(safe_for(model, self.X))

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        return self.get(index, method)
