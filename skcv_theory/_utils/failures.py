"""Catching a fit that fails, and reporting it afterwards."""

import inspect
import os
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

import sklearn
from sklearn.exceptions import FitFailedWarning

Result = TypeVar("Result")
Fit = TypeVar("Fit", bound=Callable[..., Any])
_PACKAGES = tuple(
    os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), sklearn.__file__)
)


@dataclass(frozen=True)
class Failure:
    """An error without the variables of its frames, which hold whole tables."""

    error: Exception
    trace: str


def attempt(work: Callable[[], Result], raises: bool = False) -> Result | Failure:
    """The result of `work`, or its failure unless it `raises`. Ctrl-C is never a failure."""
    try:
        return work()
    except Exception as error:
        chain: list[BaseException] = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        # Compiled code can report an interrupt as the cause of another error.
        if any(isinstance(cause, KeyboardInterrupt) for cause in chain):
            raise KeyboardInterrupt from None
        if raises:
            raise
        trace = traceback.format_exc()
        for cause in chain:
            cause.__traceback__ = None
        return Failure(error, trace)


def atomic(fit: Fit) -> Fit:
    """Decorate `fit`, so that the estimator is as before if it raises or is interrupted."""

    @wraps(fit)
    def atomic_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return attempt(lambda: fit(self, *args, **kwargs), raises=True)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, atomic_fit)


@dataclass
class Failures:
    """The first error of many attempts, and how often each traceback occurred."""

    first: Exception | None = None
    traces: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return self.traces.total()

    def add(self, failure: Failure, times: int = 1) -> None:
        self.extend(Failures(failure.error, Counter({failure.trace: times})))

    def extend(self, other: "Failures") -> None:
        self.first = other.first if self.first is None else self.first
        self.traces.update(other.traces)

    def raise_first(self) -> None:
        if self.first is not None:
            self.first.add_note(f"It first arose here:\n{next(iter(self.traces))}")
            raise self.first

    def report(self, total: int, consequence: str) -> None:
        """Raise the first cause if all `total` attempts failed, and warn if some did."""
        if len(self) >= total:
            self.raise_first()
        if self:
            warn(
                f"{len(self)} of {total} fits or scores failed, and {consequence}. "
                f"The first cause: {type(self.first).__name__}: {self.first}",
                FitFailedWarning,
            )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line: the first one outside this package and scikit-learn."""
    frames = [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]
    inside = [frame.f_code.co_filename.startswith(_PACKAGES) for frame in frames]
    warnings.warn(message, category, stacklevel=[*inside, False].index(False) + 1)
