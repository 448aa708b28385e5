"""What the paths of other libraries' estimators have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Protocol

from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.rows import Rows
from skcv_theory.protocols import ComplexityPath, Responses

LARGEST_SIZE = 2**31 - 1  # compiled code overflows above it


class EarlyStoppingMonitor(Protocol):
    """Scores a booster on other rows while it grows, and says when to stop."""

    X: Table  # as the booster takes it
    y: Column
    needs_models: bool  # the scorer wants an estimator, not only its responses

    @property
    def horizon(self) -> int:
        """The size up to which it wants rounds, whatever they score."""

    def wants_more(
        self,
        size: int,
        respond: Callable[[str], Array],
        model: Callable[[], Estimator] | None = None,
    ) -> bool:
        """Offer every size in rising order; one that was offered before is passed over.

        `respond(method)` is that size's `predict`, `predict_proba` or `decision_function` on `X`.
        `model()` is the fitted estimator of that size, and is required if `needs_models`.
        """


class FamilyPath(ComplexityPath):
    """The path over one parameter of a family of estimators, read off the largest member.

    `values` are distinct and rising, or None for the default range. Under a `watch` the fit may
    end early, but `values` still lists every size up to the cap, since each has a share of delta.
    """

    estimators: ClassVar[tuple[type, ...]]
    param: str
    smallest: ClassVar[int] = 1
    is_exact: ClassVar[bool] = True  # False: equal to separate fits but for tolerance or ties
    larger_is_simpler: ClassVar[bool] = False
    stops_early: ClassVar[bool] = False  # whether it takes a `watch`

    def __init__(
        self,
        estimator: Estimator,
        param: str,
        rows: Rows,
        values: Sequence[Any] | None,
        watch: EarlyStoppingMonitor | None = None,
    ) -> None:
        self.estimator, self.param, self.rows = estimator, param, rows
        self.largest = self.fit_largest(values, watch)
        self.values = self.default_values() if values is None else values

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        """The exact types that it serves. It must not import an optional package."""
        return cls.estimators

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        """The parameter's spellings. The first is the one to tune if the user names none."""
        return (cls.param,)

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        """Raise `NotNested`, with the reason, if a setting or the input breaks the nesting."""

    @classmethod
    def batches(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        """Rising numbers in batches of one fit each. Those left out get separate fits."""
        return [[v for v in values if is_count(v, cls.smallest) and v <= LARGEST_SIZE]]

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> Sequence[Any] | Array | None:
        """The default range, where the settings alone give it."""
        return None

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Sequence[Any] | Array:
        """The default range for separate fits. It must work also where `check` raises."""
        return cls(estimator, param, rows, None).values

    def fit_largest(
        self, values: Sequence[Any] | None, watch: EarlyStoppingMonitor | None
    ) -> Estimator:
        return self.rows.fit(self.estimator, **{self.param: self.largest_value(values)})

    def largest_value(self, values: Sequence[Any] | None) -> Any:
        return getattr(self.estimator, self.param) if values is None else values[-1]

    @abstractmethod
    def default_values(self) -> Sequence[Any] | Array:
        """The whole path of the fitted `largest` member, in rising order."""

    def refitted(self, index: int) -> Estimator:
        """Fit a member again, with the same seed, where it cannot be cut out."""
        self.n_fits += 1
        return self.rows.fit(self.estimator, **{self.param: self.values[index]})

    def relabelled(self, index: int) -> Estimator:
        """A shallow copy of the largest member, with the parameter's value of entry `index`."""
        model = copy(self.largest)
        setattr(model, self.param, self.values[index])
        return model


class TransformerPath(FamilyPath):
    """The path of a step that stands before the last one of a Pipeline."""

    @abstractmethod
    def training_output(self, index: int) -> Table:
        """What `fit_transform` of a separate fit at `values[index]` returns for `rows`."""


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
