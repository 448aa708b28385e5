"""Which candidates of one estimator share a fit, and why the others do not.

Everywhere, `estimator` is no Pipeline, and `share` is "none", "exact", "cuts" or "close". Each
allows all that the one before it does; "cuts" adds the cuts of trees.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial
from numbers import Integral
from typing import Any

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.paths.boosters import catboost, lightgbm, scikit_learn, xgboost
from skcv_theory.paths.families import solvers, svm, trees
from skcv_theory.paths.families.bagging import BaggingPath
from skcv_theory.paths.families.linear import LassoPath, RidgePath
from skcv_theory.paths.families.neighbors import NeighborsPath, Weightings
from skcv_theory.paths.families.transformers import KBestPath, PCAPath
from skcv_theory.paths.family import (
    EarlyStoppingMonitor,
    Family,
    FamilyPath,
    PlannedFit,
    Sharing,
    TransformerPath,
)
from skcv_theory.paths.values import Values, as_list, is_number, thinned
from skcv_theory.protocols import ComplexityPath, NotNested, offers

# An estimator's first family here names its default parameter.
FAMILIES: tuple[type[Family], ...] = (
    scikit_learn.GradientBoostingPath,
    scikit_learn.HistogramBoostingPath,
    scikit_learn.AdaBoostPath,
    xgboost.XGBoostPath,
    lightgbm.LightGBMPath,
    catboost.CatBoostPath,
    trees.ForestSize,
    trees.LeafCount,
    trees.Pruning,
    trees.Depth,
    trees.SplitSize,
    trees.ImpurityDecrease,
    BaggingPath,
    NeighborsPath,
    RidgePath,
    LassoPath,
    svm.SupportVectors,
    solvers.LogisticAlpha,
    solvers.LinearC,
    PCAPath,
    KBestPath,
    Weightings,
    solvers.Iterations,
)
MOST_SEPARATE_FITS_BY_DEFAULT = 50


def ways_to_share(estimator: Estimator, share: str) -> list[Sharing]:
    """The sets of parameters over which this type of estimator can share work."""
    if share == "none":
        return []
    ways = [way for family in _families_of(estimator) for way in family.ways(estimator, share)]
    if (own := _own_param(estimator)) is None:
        return ways
    return [Sharing((own,), (own,), True), *(way for way in ways if own not in way.params)]


def why_not_shared(
    estimator: Estimator, params: Collection[str], rows: Rows, share: str
) -> str | None:
    """Why candidates that differ in `params` will get separate fits, if it is known already."""
    name, listed = type(estimator).__name__, " and ".join(params)
    if share == "none":
        return "share='none' asks for them"
    is_own, family = list(params) == [_own_param(estimator)], _sharer(estimator, params, share)
    if not is_own and family is None:
        if _sharer(estimator, params, "close") is None:
            return f"{name} has no one-fit path over {listed}"
        return (
            f"{name} has no one-fit path over {listed} that is exact; share='close' "
            "allows one that differs by a solver's tolerance, by ties or by random draws"
        )
    if size_param(estimator) is None and single_output(rows.y) is None:
        return "there is no y" if rows.y is None else "y has several outputs"
    if family is None:
        if offers(estimator, "fit_path"):
            return None
        return f"{name} replaces the fit or predict that its path was written for"
    if type(estimator) not in family.kinds():
        return f"{name} is a subclass, which may fit in another way"
    try:
        for param in params:
            family.check(estimator, param, rows)
    except NotNested as reason:
        return str(reason)
    return None


def plan_fits(
    estimator: Estimator,
    values: Mapping[str, Values | None],
    rows: Rows,
    share: str,
    monitor: EarlyStoppingMonitor | None = None,
) -> Iterator[PlannedFit]:
    """Fit the paths that serve a table of candidates, one at each step, and name the rest.

    `values` has a column for each parameter, or None for one parameter's default range. Each
    position comes once. Only the search for a default range can raise.
    """
    param, column = next(iter(values.items()))
    family = _sharer(estimator, values, share)
    if column is None:
        yield _default_range(estimator, param, rows, share, monitor)
    elif (refusal := why_not_shared(estimator, values, rows, share)) is not None:
        yield PlannedFit.separate(np.arange(len(column)), refusal)
    elif family is None:
        distinct, codes = _distinct(column)
        # Where 5 and 5.0 both occur, the second may be invalid, and must not pass for the first.
        integers_first = sorted(filter(is_number, distinct), key=lambda v: not _key(v)[1])
        batch = sorted(dict.fromkeys(integers_first))
        yield from _along(param, distinct, codes, [batch], partial(_own_path, estimator, rows))
    elif issubclass(family, FamilyPath):
        distinct, codes = _distinct(column)
        batches = family.batches(estimator, rows, sorted(filter(is_number, distinct)))
        yield from _along(
            param,
            distinct,
            codes,
            batches,
            lambda some: family(estimator, param, rows, some, monitor),
        )
    else:
        table = zip(*(as_list(each) for each in values.values() if each is not None), strict=True)
        candidates = [dict(zip(values, row, strict=True)) for row in table]
        yield from family.plan(estimator, candidates, rows, share)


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


def family_of(estimator: Estimator, param: str) -> type[Family] | None:
    """The family that knows `param`, unless the estimator brings its own path over it."""
    if param == _own_param(estimator):
        return None
    return next((f for f in _families_of(estimator) if param in f.param_names(estimator)), None)


def has_path(estimator: Estimator, param: str) -> bool:
    """Whether `param` has a default range."""
    family = family_of(estimator, param)
    return param == _own_param(estimator) or (family is not None and family.has_default_range)


def default_params(estimator: Estimator) -> tuple[str, ...]:
    """The spellings of the last step's complexity parameter, if it has one. The first is usual."""
    prefix, last = innermost(estimator)
    if hasattr(last, "complexity_param"):
        return (prefix + last.complexity_param,)
    for family in _families_of(last):
        is_usual = family.has_default_range and not issubclass(family, TransformerPath)
        if is_usual and (names := family.param_names(last)):
            return tuple(prefix + name for name in names)
    return ()


def _families_of(estimator: Estimator) -> tuple[type[Family], ...]:
    return _families_of_type(type(estimator))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _families_of_type(kind: type) -> tuple[type[Family], ...]:
    return tuple(f for f in FAMILIES if issubclass(kind, f.kinds()))


def _sharer(estimator: Estimator, params: Collection[str], share: str) -> type[Family] | None:
    """The first family with a way to share over all of `params`."""
    if _own_param(estimator) not in params:
        for family in _families_of(estimator):
            if any(set(params) <= set(way.params) for way in family.ways(estimator, share)):
                return family
    return None


def _own_param(estimator: Estimator) -> str | None:
    return getattr(estimator, "complexity_param", None) if hasattr(estimator, "fit_path") else None


def _own_path(estimator: Estimator, rows: Rows, values: list[Any] | None) -> ComplexityPath:
    return estimator.fit_path(rows.copy_of_X(), rows.y, values, **rows.fit_params)


def _default_range(
    estimator: Estimator, param: str, rows: Rows, share: str, monitor: EarlyStoppingMonitor | None
) -> PlannedFit:
    """The whole range from one fit, or else fewer values, because each costs a fit."""
    if not has_path(estimator, param):
        raise ValueError(
            f"{param} of {type(estimator).__name__} has no default range. Give param_range."
        )
    family, refusal = family_of(estimator, param), why_not_shared(estimator, [param], rows, share)
    if refusal is None:
        try:
            if family is None:
                path = _own_path(estimator, rows, None)
            else:
                path = family.default_path(estimator, param, rows, share, monitor)
        except NotNested as reason:
            refusal = str(reason)
        else:
            everyone = np.arange(len(path.values))
            return PlannedFit(everyone, path, everyone, None, path.values)
    if family is None:
        whole = np.asarray(_own_path(estimator, rows, None).values)
    else:
        whole = np.asarray(family.default_range(estimator, param, rows))
    some = whole[thinned(len(whole), MOST_SEPARATE_FITS_BY_DEFAULT)].tolist()
    return PlannedFit(np.arange(len(some)), None, None, refusal, some)


def _along(
    param: str,
    distinct: list[Any],
    codes: Ints,
    batches: list[list[Any]],
    fit: Callable[[list[Any]], ComplexityPath],
) -> Iterator[PlannedFit]:
    """Plan the column `distinct[codes]`, from a path over each batch of rising numbers."""
    is_left, keys = np.ones(len(codes), dtype=bool), list(map(_key, distinct))
    for batch in filter(None, batches):
        accepted = set(map(_key, batch))
        for rising, path in _halving(fit, list(dict.fromkeys(batch))):
            places = {value: place for place, value in enumerate(rising)}
            entries = np.array([places.get(k[0], -1) if k in accepted else -1 for k in keys])[codes]
            positions = np.flatnonzero(entries >= 0)
            is_left[positions] = False
            if isinstance(path, Failure):
                yield PlannedFit.separate(positions, path)
            else:
                yield PlannedFit(positions, path, entries[positions])
    if (left := np.flatnonzero(is_left)).size:
        yield PlannedFit.separate(left, f"one fit cannot serve {param}={distinct[codes[left[0]]]}")


def _halving(
    fit: Callable[[list[Any]], ComplexityPath], values: list[Any]
) -> Iterator[tuple[list[Any], ComplexityPath | Failure]]:
    """One fit, or halves of the values where it fails, so that a bad value fails alone."""
    path = attempt(partial(fit, values))
    if not isinstance(path, Failure) or isinstance(path.error, NotNested) or len(values) == 1:
        yield values, path
        return
    lower, upper, has_any_path = values[: len(values) // 2], values[len(values) // 2 :], False
    for outcome in _halving(fit, lower):
        has_any_path |= not isinstance(outcome[1], Failure)
        yield outcome
    yield from _halving(fit, upper) if has_any_path else [(upper, path)]


def _distinct(column: Values) -> tuple[list[Any], Ints]:
    """The distinct values of a column, where 5 and 5.0 are two, and each entry's place in them."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        distinct, codes = np.unique(column, return_inverse=True)
        return distinct.tolist(), codes
    places: dict[Any, tuple[int, Any]] = {}
    found = [places.setdefault(_key(value), (len(places), value))[0] for value in as_list(column)]
    return [value for _, value in places.values()], np.array(found, dtype=np.int64)


def _key(value: Any) -> tuple[Any, bool | None]:
    if type(value) is int:  # the quick case, since a range can have millions
        return value, True
    return (value, isinstance(value, Integral)) if is_number(value) else (id(value), None)
