"""Which values of a parameter share a fit, and why the others do not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.paths.catalog import FAMILIES
from skcv_theory.paths.family import EarlyStoppingMonitor, FamilyPath, TransformerPath
from skcv_theory.protocols import ComplexityPath, NotNested, offers

MOST_SEPARATE_FITS_BY_DEFAULT = 50
SHARE_OPTIONS = ("exact", "close", "none")


class Route(NamedTuple):
    """Some values, with their one fit or else the reason that each needs its own."""

    values: Sequence[Any] | Array
    path: ComplexityPath | None = None
    why_separate: str | None = None


@dataclass(frozen=True)
class Router:
    """Finds the routes for one parameter of an estimator that is no wrapper."""

    estimator: Estimator
    param: str
    rows: Rows
    share: str
    watch: EarlyStoppingMonitor | None = None

    def routes(self, values: Sequence[Any] | Array | None) -> Iterator[Route]:
        """Routes that cover the distinct `values`, or the default range. Each is fitted in turn."""
        distinct = None if values is None else sorted(set(as_list(values)))
        refusal = attempt(self.check)
        if isinstance(refusal, Failure):
            yield Route(distinct or self._default_range(), why_separate=_reason(refusal))
        elif distinct is None:
            yield self._default_route()
        else:
            yield from self._batched(distinct)

    def check(self) -> None:
        """Raise `NotNested` if no values at all can share a fit."""
        name, family = type(self.estimator).__name__, self.family
        if self.share == "none":
            raise NotNested("share='none' asks for them")
        if not has_path(self.estimator, self.param):
            raise NotNested(f"{name} has no one-fit path over {self.param}")
        is_transformer = family is not None and issubclass(family, TransformerPath)
        if not is_transformer and single_output(self.rows.y) is None:
            raise NotNested("there is no y" if self.rows.y is None else "y has several outputs")
        if family is None:
            if not offers(self.estimator, "fit_path"):
                raise NotNested(f"{name} replaces the fit or predict that its path was written for")
        elif type(self.estimator) not in family.kinds():
            raise NotNested(f"{name} is a subclass, which may fit in another way")
        elif not family.is_exact and self.share == "exact":
            raise NotNested(
                f"{name} has no one-fit path over {self.param} that is exact; share='close' "
                "allows one that differs by a solver's tolerance or by ties"
            )
        else:
            family.check(self.estimator, self.param, self.rows)

    @cached_property
    def family(self) -> type[FamilyPath] | None:
        return family_of(self.estimator, self.param)

    def _fit(self, values: list[Any] | None) -> ComplexityPath:
        rows, family = self.rows, self.family
        if family is None:
            return self.estimator.fit_path(rows.copy_of_X(), rows.y, values, **rows.fit_params)
        return family(self.estimator, self.param, rows, values, self.watch)

    def _default_route(self) -> Route:
        try:
            path = self._fit(None)
        except NotNested as reason:
            return Route(self._default_range(), why_separate=str(reason))
        return Route(path.values, path)

    def _default_range(self) -> list[Any]:
        """The usual default range, thinned because each value costs a fit."""
        if (family := self.family) is not None:
            values = family.default_range(self.estimator, self.param, self.rows)
        elif has_path(self.estimator, self.param):
            values = self._fit(None).values
        else:
            name = type(self.estimator).__name__
            raise ValueError(f"{self.param} of {name} has no default range. Give param_range.")
        return as_list(np.asarray(values)[thinned(len(values), MOST_SEPARATE_FITS_BY_DEFAULT)])

    def _batched(self, values: list[Any]) -> Iterator[Route]:
        family = self.family
        batches = [values] if family is None else family.batches(self.estimator, self.rows, values)
        for batch in filter(None, batches):
            yield from self._shared(batch)
        if left_out := sorted(set(values).difference(*batches)):
            yield Route(left_out, why_separate=f"one fit cannot serve {self.param}={left_out[0]}")

    def _shared(self, values: list[Any]) -> Iterator[Route]:
        """One fit, or halves of the values where it fails, so that a bad value fails alone."""
        path = attempt(partial(self._fit, values))
        if not isinstance(path, Failure):
            yield Route(values, path)
            return
        if isinstance(path.error, NotNested) or len(values) == 1:
            yield Route(values, why_separate=_reason(path))
            return
        lower, upper, has_any_path = values[: len(values) // 2], values[len(values) // 2 :], False
        for route in self._shared(lower):
            has_any_path |= route.path is not None
            yield route
        if has_any_path:
            yield from self._shared(upper)
        else:
            yield Route(upper, why_separate=_reason(path))


def family_of(estimator: Estimator, param: str) -> type[FamilyPath] | None:
    """The family with a path over `param`, unless the estimator brings its own."""
    if _owns_path(estimator, param):
        return None
    return next((f for f in families_of(estimator) if param in f.param_names(estimator)), None)


def families_of(estimator: Estimator) -> list[type[FamilyPath]]:
    return [family for family in FAMILIES if isinstance(estimator, family.kinds())]


def has_path(estimator: Estimator, param: str) -> bool:
    """Whether one fit is worth trying."""
    return _owns_path(estimator, param) or family_of(estimator, param) is not None


def default_params(estimator: Estimator) -> tuple[str, ...]:
    """The spellings of the last step's complexity parameter, if it has one. The first is usual."""
    prefix, last = innermost(estimator)
    if hasattr(last, "complexity_param"):
        return (prefix + last.complexity_param,)
    families = [f for f in families_of(last) if not issubclass(f, TransformerPath)]
    return tuple(prefix + name for family in families[:1] for name in family.param_names(last))


def is_number(value: Any) -> bool:
    """Whether a value can stand on a path."""
    return isinstance(value, Real) and not isinstance(value, bool) and value == value


def thinned(n_values: int, most: int) -> Ints:
    """At most `most` places in a range, densest at its start."""
    if n_values <= most:
        return np.arange(n_values)
    return np.unique(np.geomspace(1, n_values, most).round()).astype(np.int64) - 1


def as_list(values: Sequence[Any] | Array) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _owns_path(estimator: Estimator, param: str) -> bool:
    return hasattr(estimator, "fit_path") and getattr(estimator, "complexity_param", None) == param


def _reason(failure: Failure) -> str:
    if isinstance(failure.error, NotNested):
        return str(failure.error)
    return f"the shared fit failed with {type(failure.error).__name__}"
