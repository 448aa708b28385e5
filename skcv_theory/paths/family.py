"""What the paths of scikit-learn's own estimators have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, ClassVar

from skcv_theory._fitting import Rows
from skcv_theory._typing import Array, Estimator, Table
from skcv_theory.protocols import ComplexityPath, Responses, check_sizes


class FamilyPath(ComplexityPath):
    """The path over `param` of the exact types in `estimators`, read off the largest member."""

    estimators: ClassVar[tuple[type, ...]]
    param: ClassVar[str]
    smallest: ClassVar[int] = 1

    def __init__(self, estimator: Estimator, rows: Rows, values: Sequence[Any] | None) -> None:
        self.estimator, self.rows = estimator, rows
        self.largest = rows.fit(estimator, **{self.param: self.largest_value(values)})
        self.values = self.default_values() if values is None else values

    @classmethod
    def check(cls, estimator: Estimator, rows: Rows, values: Sequence[Any] | None) -> None:
        """Raise `NotNested` unless one fit will equal separate fits."""
        check_sizes(cls.param, values, cls.smallest)

    def largest_value(self, values: Sequence[Any] | None) -> Any:
        return getattr(self.estimator, self.param) if values is None else values[-1]

    @abstractmethod
    def default_values(self) -> Sequence[Any] | Array:
        """The whole path of the fitted `largest` member, in rising order."""

    def refitted(self, index: int) -> Estimator:
        """Fit a member again, with the same seed, where no public attribute can cut it out."""
        return self.rows.fit(self.estimator, **{self.param: self.values[index]})

    def relabelled(self, index: int) -> Estimator:
        """A shallow copy of the largest member, with the parameter's value of entry `index`."""
        model = copy(self.largest)
        setattr(model, self.param, self.values[index])
        return model


class StagedResponses(Responses):
    """Responses that come stage by stage. Asking in rising order makes one pass."""

    methods: ClassVar[tuple[str, ...]] = ("predict", "predict_proba", "decision_function")

    def __init__(self, path: ComplexityPath, X: Table) -> None:
        super().__init__(path, X)
        self._passes: dict[str, tuple[Iterator[Array], int, Array]] = {}

    @abstractmethod
    def stages(self, method: str) -> Iterator[Array]:
        """The responses at sizes 1, 2, 3 and so on. The last one stands for all larger sizes."""

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in self.methods:
            return super().get(index, method)
        size = self.path.values[index]
        if method not in self._passes or self._passes[method][1] > size:
            stages = self.stages(method)
            self._passes[method] = stages, 1, next(stages)
        stages, reached, response = self._passes[method]
        while reached < size and (following := next(stages, None)) is not None:
            reached, response = reached + 1, following
        self._passes[method] = stages, reached, response
        return response
