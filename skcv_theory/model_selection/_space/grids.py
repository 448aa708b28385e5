"""From a user's grid to series: a selector's path for each setting, or a booster's rounds."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from skcv_theory._typing import Estimator
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt, warn
from skcv_theory._utils.pipelines import final_step, innermost
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.model_selection._space.candidates import (
    Series,
    SeriesValues,
    complexities,
    is_estimator,
    parts_of,
    simpler_direction,
    slots_of,
    token,
)
from skcv_theory.paths import planning
from skcv_theory.paths.family import Settings
from skcv_theory.paths.planning import MOST_SEPARATE_FITS_BY_DEFAULT
from skcv_theory.paths.values import as_list, is_size, thinned

Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Axis:
    """The parameter that a selector runs along: the named one, or else the family's own."""

    param_name: str | None
    param_range: list[Any] | None
    simpler: str
    rows: Rows
    share: str
    longest_range: Callable[[Estimator], float]  # that is worth its scoring

    def series(self, estimator: Estimator, grid: Mapping[str, list[Any]]) -> Series:
        """The parameter and its values, still without the other settings of `grid`."""
        # A setting in the grid can decide which spelling of the parameter is free.
        first = configured(estimator, {name: values[0] for name, values in grid.items()})
        names = (self.param_name,) if self.param_name else planning.default_params(first)
        if not names:
            return Series({})
        param = next((name for name in names if name in grid), names[0])
        if param in grid and self.param_range is not None:
            warn(f"param_grid gives values for {param}, which replace param_range there.")
        if not _takes_param(estimator, param):
            raise ValueError(
                f"param_name={param!r} is not a parameter of {type(estimator).__name__}, "
                f"which has {sorted(estimator.get_params())}."
            )
        values = grid.get(param, self.param_range)
        simpler = simpler_direction(*owner_of(estimator, param), values, self.simpler)
        if values:
            return Series({}, param, values, simpler)
        return Series({}, param, self._default_range(estimator, param), simpler, is_added=True)

    def _default_range(self, estimator: Estimator, param: str) -> SeriesValues:
        """None where it takes a fit to tell."""
        prefix, last = innermost(estimator)
        owner, name = owner_of(estimator, param)
        if param != prefix + name or not planning.has_default_range(last, name):
            raise ValueError(
                f"{name} of {type(owner).__name__} has no default range. Give param_range."
            )
        if planning.stops_early(last, name):  # its fit shows how far it goes, and if it is nested
            return None
        if (values := planning.known_range(last, name)) is None:
            return None
        share = "exact" if self.share == "auto" else self.share
        longest = self.longest_range(estimator)
        if planning.why_not_shared(last, [name], self.rows, share):
            longest = MOST_SEPARATE_FITS_BY_DEFAULT
        if MOST_SEPARATE_FITS_BY_DEFAULT < len(values) <= longest:
            return values  # a long range stays whole, where a list would become single candidates
        return as_list(np.asarray(values)[thinned(len(values), longest)])


def crossed_with_axis(estimator: Estimator, param_grid: Any, axis: Axis) -> list[Series]:
    """A series for each setting of `param_grid`."""
    series: list[Series] = []
    for grid in ParameterGrid(param_grid).param_grid:
        listed = {name: list(grid[name]) for name in sorted(grid)}
        series += list(_crossed(estimator, listed, axis, first_kind=len(series)))
    return series


def as_one_grid(series: list[Series]) -> list[Series]:
    """Random draws come as a grid each, yet the sizes of one estimator can be compared."""
    kinds: dict[Any, int] = {}
    joined = []
    for draw in series:
        parts = [(name, id(value)) for name, value in draw.settings.items() if is_estimator(value)]
        kind = kinds.setdefault((draw.param, draw.simpler, *parts), draw.kind)
        joined.append(replace(draw, kind=kind))
    return joined


def with_every_round(estimator: Estimator, series: list[Series]) -> list[Series]:
    """For early stopping: a booster's series run from one round to the largest number given.

    That cap stands among their settings, and settings that differ only in it become one series.
    """
    merged: dict[Any, Series] = {}  # a booster's by its other settings, and the rest by number
    has_booster, boosters = False, _Boosters(estimator)
    for number, planned in enumerate(series):
        if (capped := boosters.capped(planned)) is None:
            merged[number] = planned
            continue
        has_booster, param = True, str(capped.param)
        settings = capped.settings.items()
        key = frozenset((name, token(value)) for name, value in settings if name != param)
        if key not in merged or merged[key].settings[param] < capped.settings[param]:
            merged[key] = capped
    if not has_booster:
        raise ValueError(
            "patience stops the rounds of a booster, but no candidate is a booster that is tuned "
            "over its rounds."
        )
    return list(merged.values())


def as_series(estimator: Estimator, candidates: list[Settings]) -> list[Series]:
    """The reverse of listing what `with_every_round` gave: each booster's rounds are one series."""
    series: list[Series] = []
    boosters = _Boosters(estimator)
    for settings in candidates:
        if series and _goes_on(series[-1], settings):
            series[-1].values.append(settings[str(series[-1].param)])
        elif (capped := boosters.capped(Series(settings))) is None:
            series.append(Series(settings))
        else:
            series.append(replace(capped, values=[capped.settings[str(capped.param)]]))
    return series


def pattern_of(estimator: Estimator, settings: Callable[[], Settings]) -> Estimator:
    """An estimator whose tags and methods stand for those of all the candidates.

    That is `estimator`, or its first candidate if the grid is to fill a Pipeline's empty last step.
    """
    last = final_step(estimator)[1]
    return configured(estimator, settings()) if last is None or isinstance(last, str) else estimator


def owner_of(estimator: Estimator, param: str) -> tuple[Estimator, str]:
    """The part of `estimator` that has a parameter, and its own name for it."""
    owner, _, name = param.rpartition("__")
    return estimator.get_params().get(owner) if owner else estimator, name


def _takes_param(estimator: Estimator, param: str) -> bool:
    """Boosters take parameters that they list only once they are set."""
    if param in estimator.get_params():
        return True
    return not isinstance(attempt(partial(configured, estimator, {param: None})), Failure)


def _crossed(estimator: Estimator, grid: Grid, axis: Axis, first_kind: int) -> Iterator[Series]:
    # Estimators as values decide which other parameters there are, and which of them has a path.
    parts = [name for name in grid if any(map(is_estimator, grid[name]))]
    for kind, places_of_parts in enumerate(_combinations(grid, parts), first_kind):
        chosen = {name: grid[name][place] for name, place in places_of_parts.items()}
        model = configured(estimator, chosen) if chosen else estimator
        along = axis.series(model, {name: grid[name] for name in grid if name not in parts})
        others = [name for name in grid if name not in parts and name != along.param]
        complexity = {}  # of each value of each other parameter
        for name in others:
            simpler = simpler_direction(*owner_of(model, name), grid[name])
            complexity[name] = complexities(name, grid[name], simpler)
        for places in _combinations(grid, others):
            all_places = sorted((places_of_parts | places).items())
            settings = {name: grid[name][place] for name, place in all_places}
            precedence = tuple(float(complexity[name][place]) for name, place in places.items())
            yield replace(along, settings=settings, kind=kind, precedence=precedence)


def _combinations(grid: Grid, names: list[str]) -> Iterator[dict[str, int]]:
    """Each combination of these parameters' values, by their places in the grid."""
    for places in product(*(range(len(grid[name])) for name in names)):
        yield dict(zip(names, places, strict=True))


def _goes_on(series: Series, settings: Settings) -> bool:
    """Whether `settings` are those of a booster's series, at a further round."""
    if series.param is None or not is_size(settings.get(series.param)):
        return False
    return settings.keys() == series.settings.keys() and all(
        name == series.param or token(value) == token(settings[name])
        for name, value in series.settings.items()
    )


class _Boosters:
    """Finds the rounds of many series. It builds a model only once for each kind of them."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.slots = slots_of(estimator)
        self._models: dict[Hashable, _Booster | None] = {}

    def capped(self, series: Series) -> Series | None:
        """None unless the series is of a booster, and runs along its rounds or along nothing."""
        parts = parts_of(series.settings, self.slots)
        kind = series.param, *series.settings, *map(token, parts.values())
        if kind not in self._models:
            self._models[kind] = self._booster(series)
        if (booster := self._models[kind]) is None:
            return None
        param, name, own_rounds = booster
        if series.param is not None and series.values is not None:
            cap = max(check_count(f"With patience, each {name}", value) for value in series.values)
        elif (cap := series.settings.get(param, own_rounds)) is None:  # the library's default
            cap = _own_rounds(configured(self.estimator, series.settings), name)
        if not is_size(cap):
            return None  # it is to fail in its fit
        simpler = series.simpler if series.param else "smaller"
        settings = series.settings | {param: int(cap)}
        return Series(settings, param, None, simpler, series.kind, series.precedence, is_added=True)

    def _booster(self, series: Series) -> "_Booster | None":
        model = configured(self.estimator, series.settings)
        prefix, last = innermost(model)
        if not (names := planning.default_params(model)):
            return None
        # The spelling of the rounds that the grid uses, or else the usual one.
        param = series.param or next((name for name in names if name in series.settings), names[0])
        name = param.removeprefix(prefix)
        if param not in names or not planning.stops_early(last, name):
            return None
        return _Booster(param, name, _own_rounds(model, name))


class _Booster(NamedTuple):
    param: str  # of its rounds, in the whole model
    name: str  # and in the booster itself
    own_rounds: int  # unless a series sets them


def _own_rounds(model: Estimator, name: str) -> int:
    """0 if the number is invalid."""
    rounds = attempt(partial(planning.known_range, innermost(model)[1], name))
    return 0 if isinstance(rounds, Failure) else len(rounds or ())
