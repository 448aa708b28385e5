"""From an estimator and grids of settings to series of candidates, and the fits they need."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from skcv_theory._typing import Array, Estimator, Ints
from skcv_theory._utils.pipelines import final_step, innermost
from skcv_theory._utils.rows import configured
from skcv_theory._utils.seeds import SEED_LIMIT, seeded, seeded_value
from skcv_theory.model_selection.axes import AxisRule, is_path_param, owner_of
from skcv_theory.model_selection.candidates import CandidateList, Series
from skcv_theory.model_selection.simplicity import Simplicity
from skcv_theory.paths.routes import has_path, is_number

Settings = dict[str, Any]


@dataclass(frozen=True)
class Sweep:
    """Candidates that one fit may serve: `estimator` at `values` of `param`, or just as it is."""

    series: int
    offsets: Ints
    estimator: Estimator
    settings: dict[str, Hashable]  # a token for each value, to tell which layers are alike
    param: str | None = None
    values: Sequence[Any] | Array | None = None
    why_separate: str | None = None
    fit_params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """What to try. `positions` numbers the candidates as `ParameterGrid` does."""

    estimator: Estimator
    candidates: CandidateList
    positions: list[int]
    seeded_values: dict[int, Any]  # by the id of a value: that value with its seeds
    seed: int | None  # for what a value leaves unseeded, as a number of folds does

    @classmethod
    def of(
        cls,
        estimator: Estimator,
        param_grid: Any,
        axis_rule: AxisRule,
        rng: np.random.Generator | None,
        simpler: str = "auto",
    ) -> "Grid":
        """Expand `param_grid`. With `rng`, unseeded estimators among the values get seeds."""
        series: list[Series] = []
        positions: list[int] = []
        for given in ParameterGrid(param_grid).param_grid:
            grid, first = {name: list(given[name]) for name in sorted(given)}, len(positions)
            for one, numbers in _expand(estimator, grid, axis_rule, simpler, len(series)):
                series.append(one)
                positions += [first + number for number in numbers]
        if not series:
            raise ValueError("No fits were performed, as param_grid has no candidates.")
        seeded_values: dict[int, Any] = {}
        seed = None if rng is None else int(rng.integers(SEED_LIMIT))
        for one in series:
            for value in (*one.settings.values(), *one.known_values):
                if rng is not None and id(value) not in seeded_values and not is_number(value):
                    seeded_values[id(value)] = seeded_value(value, rng)
        return cls(estimator, CandidateList(series), positions, seeded_values, seed)

    def with_default_ranges(self, ranges: Mapping[int, Sequence[Any] | Array]) -> "Grid":
        """The grid with the ranges that fits have found, by the number of the series.

        A series whose fit failed becomes one candidate.
        """
        series = list(self.candidates.series)
        for number, one in enumerate(series):
            if number in ranges:
                series[number] = replace(one, values=ranges[number])
            elif one.values is None:
                series[number] = replace(one, param=None, values=(None,))
        return replace(self, candidates=CandidateList(series))

    def build(self, params: Settings) -> Estimator:
        """An unfitted candidate."""
        values = {name: self.seeded_values.get(id(value), value) for name, value in params.items()}
        model = configured(self.estimator, values)
        if self.seed is not None and any(name.rpartition("__")[2] == "cv" for name in params):
            return seeded(model, np.random.default_rng(self.seed))
        return model

    def sweeps(self) -> Iterator[Sweep]:
        for number, series in enumerate(self.candidates.series):
            yield from self._sweeps_of(number, series)

    def _sweeps_of(self, number: int, series: Series) -> Iterator[Sweep]:
        param, values = series.param, series.values
        estimator, tokens = self.build(series.settings), _tokens(series.settings)
        if param is None or values is None:
            name = type(innermost(estimator)[1]).__name__
            why = None if param else f"{name} has no one-fit path over these settings"
            yield Sweep(number, np.zeros(1, np.int64), estimator, tokens, param, why_separate=why)
            return
        is_shared, why = np.zeros(len(values), dtype=bool), f"not every {param} is a number"
        if not is_path_param(estimator, param):
            owner, name = owner_of(estimator, param)
            why = f"{type(owner).__name__} has no one-fit path over {name}"
            why = f"{param} belongs to an earlier step" if has_path(owner, name) else why
        elif isinstance(values, np.ndarray):
            yield Sweep(number, np.arange(len(values)), estimator, tokens, param, values)
            return
        else:
            # A path would take 5.0 for the 5 beside it, though only one of them may be valid.
            whole = {value for value in values if isinstance(value, Integral)}
            is_shared[:] = [
                is_number(v) and (isinstance(v, Integral) or v not in whole) for v in values
            ]
        if (shared := np.flatnonzero(is_shared)).size:
            yield Sweep(
                number, shared, estimator, tokens, param, [values[i] for i in shared.tolist()]
            )
        for offset in np.flatnonzero(~is_shared).tolist():
            params = series.params(offset)
            yield Sweep(
                number, np.array([offset]), self.build(params), _tokens(params), why_separate=why
            )


def representative(estimator: Estimator, param_grid: Any) -> Estimator:
    """`estimator`, or its first candidate if the grid is to fill a Pipeline's empty last step."""
    last = final_step(estimator)[1]
    is_open = last is None or isinstance(last, str)
    return (
        configured(estimator, next(iter(ParameterGrid(param_grid)), {})) if is_open else estimator
    )


def _expand(
    estimator: Estimator, grid: dict[str, list[Any]], axis_rule: AxisRule, simpler: str, family: int
) -> Iterator[tuple[Series, list[int]]]:
    """One grid's series, each with the numbers of its candidates in that grid."""
    sizes = [len(values) for values in grid.values()]
    strides = {name: int(np.prod(sizes[place + 1 :])) for place, name in enumerate(grid)}
    # Estimators as values decide which other parameters there are, and which of them has a path.
    parts = [name for name in grid if any(map(_is_estimator, grid[name]))]
    for number, part_choice in enumerate(_choices(grid, parts)):
        chosen = configured(estimator, {name: grid[name][i] for name, i in part_choice.items()})
        axis = axis_rule(chosen, {name: grid[name] for name in grid if name not in parts})
        along: Settings = {}
        if axis is not None:
            simplicity = Simplicity.of(*owner_of(chosen, axis.param), axis.values, simpler)
            along = {"param": axis.param, "values": axis.values, "simplicity": simplicity}
        others = [name for name in grid if name not in parts and name != along.get("param")]
        keys = {
            name: Simplicity.of(*owner_of(chosen, name), grid[name]).complexities(grid[name])
            for name in others
        }
        steps = [0]
        if axis is not None and axis.param in grid:
            steps = [strides[axis.param] * i for i in range(len(grid[axis.param]))]
        for choice in _choices(grid, others):
            places = dict(sorted((part_choice | choice).items()))
            settings = {name: grid[name][i] for name, i in places.items()}
            precedence = tuple(float(keys[name][i]) for name, i in choice.items())
            first = sum(strides[name] * i for name, i in places.items())
            series = Series(settings, family=family + number, precedence=precedence, **along)
            yield series, [first + step for step in steps]


def _choices(grid: dict[str, list[Any]], names: list[str]) -> Iterator[dict[str, int]]:
    for places in product(*(range(len(grid[name])) for name in names)):
        yield dict(zip(names, places, strict=True))


def _is_estimator(value: Any) -> bool:
    if isinstance(value, list | tuple):  # such as a Pipeline's steps
        return any(map(_is_estimator, value))
    return hasattr(value, "fit") and not isinstance(value, type)


def _tokens(settings: Settings) -> dict[str, Any]:
    return {
        name: (type(value), value)
        if isinstance(value, str | int | float | np.number)
        else id(value)
        for name, value in settings.items()
    }
