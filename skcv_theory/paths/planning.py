"""Which candidates of one estimator share a fit, and why the others do not.

Everywhere, `estimator` is no Pipeline, and `share` is one of `SHARE_LEVELS`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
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
SHARE_LEVELS = ("none", "exact", "cuts", "close")

Values = Sequence[Any] | Array


class Sharing(NamedTuple):
    """A way to share work."""

    params: tuple[str, ...]  # candidates that differ only in these are planned together
    one_fit: tuple[str, ...]  # candidates that differ only in these come from one fit
    is_exact: bool  # False: a result depends on which fit it was cut from


class PlannedFit(NamedTuple):
    """Some candidates, with their fitted path or else the reason that each needs its own fit."""

    positions: Ints  # in the columns that were planned, or in `default_range`
    path: ComplexityPath | None
    entries: Ints | None  # each position's index on the path
    why_separate: str | None = None
    default_range: Values | None = None


def ways_to_share(estimator: Estimator, share: str) -> list[Sharing]:
    """The sets of parameters over which this type of estimator can share work."""
    if share == "none":
        return []
    own = [estimator.complexity_param] if _owns_path(estimator) else []
    return [Sharing((name,), (name,), True) for name in own] + [
        Sharing((name,), (name,), family.is_exact)
        for family in _families_of(estimator)
        if family.is_exact or share == "close"
        for name in family.param_names(estimator)
        if name not in own
    ]


def why_not_shared(
    estimator: Estimator, params: Collection[str], rows: Rows, share: str
) -> str | None:
    """Why candidates that differ in `params` will get separate fits, if it is known already."""
    name, param = type(estimator).__name__, " and ".join(params)
    if share == "none":
        return "share='none' asks for them"
    if not has_path(estimator, param):
        return f"{name} has no one-fit path over {param}"
    family = family_of(estimator, param)
    is_transformer = family is not None and issubclass(family, TransformerPath)
    if not is_transformer and single_output(rows.y) is None:
        return "there is no y" if rows.y is None else "y has several outputs"
    if family is None:
        if offers(estimator, "fit_path"):
            return None
        return f"{name} replaces the fit or predict that its path was written for"
    if type(estimator) not in family.kinds():
        return f"{name} is a subclass, which may fit in another way"
    if not family.is_exact and share != "close":
        return (
            f"{name} has no one-fit path over {param} that is exact; share='close' "
            "allows one that differs by a solver's tolerance or by ties"
        )
    refusal = attempt(partial(family.check, estimator, param, rows))  # it reads unchecked settings
    return _reason(refusal) if isinstance(refusal, Failure) else None


def canonical(estimator: Estimator, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` in a form that is equal for candidates that are the same model."""
    return settings


def plan_fits(
    estimator: Estimator,
    values: Mapping[str, Values | None],
    rows: Rows,
    share: str,
    monitor: EarlyStoppingMonitor | None = None,
) -> Iterator[PlannedFit]:
    """Fit the paths that serve a table of candidates, one at each step, and name the rest.

    `values` has a column for each parameter, or None for one parameter's default range.
    """
    ((param, column),) = values.items()
    family, refusal = family_of(estimator, param), why_not_shared(estimator, values, rows, share)

    def fit(rising: list[Any] | None) -> ComplexityPath:
        if family is None:
            return estimator.fit_path(rows.copy_of_X(), rows.y, rising, **rows.fit_params)
        return family(estimator, param, rows, rising, monitor)

    if column is None:
        if refusal is None:
            try:
                path = fit(None)
            except NotNested as reason:
                refusal = str(reason)
            else:
                everyone = np.arange(len(path.values))
                yield PlannedFit(everyone, path, everyone, None, path.values)
                return
        if not has_path(estimator, param):
            name = type(estimator).__name__
            raise ValueError(f"{param} of {name} has no default range. Give param_range.")
        whole = fit(None).values if family is None else family.default_range(estimator, param, rows)
        some = as_list(np.asarray(whole)[thinned(len(whole), MOST_SEPARATE_FITS_BY_DEFAULT)])
        yield PlannedFit(np.arange(len(some)), None, None, refusal, some)
        return
    if refusal is not None:
        yield PlannedFit(np.arange(len(column)), None, None, refusal)
        return

    distinct, codes = _distinct(column)
    numbers = sorted(filter(is_number, distinct))
    batches = [numbers] if family is None else family.batches(estimator, rows, numbers)
    is_left = np.ones(len(codes), dtype=bool)
    for batch in filter(None, batches):
        allowed = set(map(_key, batch))
        for rising, path, reason in _halving(fit, sorted(set(batch))):
            places = {value: place for place, value in enumerate(rising)}
            if family is None:  # 5.0 may be invalid where 5 is not
                allowed = set(map(_key, rising))
            entries = np.array([places.get(v, -1) if _key(v) in allowed else -1 for v in distinct])
            positions = np.flatnonzero(entries[codes] >= 0)
            is_left[positions] = False
            served = None if path is None else entries[codes[positions]]
            yield PlannedFit(positions, path, served, reason)
    if (left := np.flatnonzero(is_left)).size:
        yield PlannedFit(left, None, None, f"one fit cannot serve {param}={column[left[0]]}")


def known_range(estimator: Estimator, param: str) -> Values | None:
    """The default range, where the settings alone give it."""
    family = family_of(estimator, param)
    return None if family is None else family.known_range(estimator, param)


def stops_early(estimator: Estimator, param: str) -> bool:
    """Whether `plan_fits` takes a monitor."""
    family = family_of(estimator, param)
    return family is not None and family.stops_early


def size_param(step: Estimator) -> str | None:
    """The parameter over which a step before a Pipeline's last one has a path."""
    return next((f.param for f in _families_of(step) if issubclass(f, TransformerPath)), None)


def family_of(estimator: Estimator, param: str) -> type[FamilyPath] | None:
    """The family with a path over `param`, unless the estimator brings its own."""
    if _owns_path(estimator) and estimator.complexity_param == param:
        return None
    return next((f for f in _families_of(estimator) if param in f.param_names(estimator)), None)


def has_path(estimator: Estimator, param: str) -> bool:
    """Whether one fit is worth trying."""
    is_own = _owns_path(estimator) and estimator.complexity_param == param
    return is_own or family_of(estimator, param) is not None


def default_params(estimator: Estimator) -> tuple[str, ...]:
    """The spellings of the last step's complexity parameter, if it has one. The first is usual."""
    prefix, last = innermost(estimator)
    if hasattr(last, "complexity_param"):
        return (prefix + last.complexity_param,)
    families = [f for f in _families_of(last) if not issubclass(f, TransformerPath)]
    return tuple(prefix + name for family in families[:1] for name in family.param_names(last))


def is_number(value: Any) -> bool:
    """Whether a value can stand on a path."""
    return isinstance(value, Real) and not isinstance(value, bool) and value == value


def thinned(n_values: int, most: int) -> Ints:
    """At most `most` places in a range, densest at its start."""
    if n_values <= most:
        return np.arange(n_values)
    return np.unique(np.geomspace(1, n_values, most).round()).astype(np.int64) - 1


def as_list(values: Values) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _families_of(estimator: Estimator) -> list[type[FamilyPath]]:
    return [family for family in FAMILIES if isinstance(estimator, family.kinds())]


def _owns_path(estimator: Estimator) -> bool:
    return hasattr(estimator, "fit_path") and hasattr(estimator, "complexity_param")


def _key(value: Any) -> Any:
    return (value, isinstance(value, Integral)) if is_number(value) else id(value)


def _distinct(column: Values) -> tuple[list[Any], Ints]:
    """The distinct values of a column, where 5 and 5.0 are two, and each entry's place in them."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        distinct, codes = np.unique(column, return_inverse=True)
        return distinct.tolist(), codes
    places: dict[Any, tuple[int, Any]] = {}
    found = [places.setdefault(_key(value), (len(places), value))[0] for value in as_list(column)]
    return [value for _, value in places.values()], np.array(found, dtype=np.int64)


def _halving(
    fit: Any, values: list[Any]
) -> Iterator[tuple[list[Any], ComplexityPath | None, str | None]]:
    """One fit, or halves of the values where it fails, so that a bad value fails alone."""
    path = attempt(partial(fit, values))
    if not isinstance(path, Failure):
        yield values, path, None
        return
    if isinstance(path.error, NotNested) or len(values) == 1:
        yield values, None, _reason(path)
        return
    lower, upper, has_any_path = values[: len(values) // 2], values[len(values) // 2 :], False
    for outcome in _halving(fit, lower):
        has_any_path |= outcome[1] is not None
        yield outcome
    yield from _halving(fit, upper) if has_any_path else [(upper, None, _reason(path))]


def _reason(failure: Failure) -> str:
    if isinstance(failure.error, NotNested):
        return str(failure.error)
    return f"the shared fit failed with {type(failure.error).__name__}"
