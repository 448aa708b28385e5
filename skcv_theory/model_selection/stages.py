"""A split's rows on their way through the layers that several candidates share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection.grid import Sweep
from skcv_theory.paths.family import TransformerPath
from skcv_theory.paths.routes import Router, families_of
from skcv_theory.paths.wrappers import FirstStep, Layer, TargetTransform, outer_layer


@dataclass(frozen=True)
class Stage:
    """What the next estimator sees of a split, behind the `layers` that are already fitted."""

    split: int
    train: Rows
    scored: dict[str, Rows]  # as the caller gave them, by side: "test", and "train" if wanted
    inputs: dict[str, Table | Failure]  # their X behind the layers
    layers: tuple[Layer, ...] = ()
    seconds: float = 0.0  # one candidate's part of the time that the layers took
    notes: tuple[str, ...] = ()

    def around(self, model: Estimator) -> Estimator:
        """The fitted whole, given the fitted estimator behind the layers."""
        for layer in reversed(self.layers):
            model = layer.around(model)
        return model

    def input(self, side: str) -> Table:
        if isinstance(X := self.inputs[side], Failure):
            raise X.error
        return X

    @cached_property
    def target_transforms(self) -> list[TargetTransform]:
        return [layer for layer in self.layers if isinstance(layer, TargetTransform)]

    def answers_as(self, estimator: Estimator) -> Estimator:
        """An estimator with the tags, the ways to respond and the `score` of the whole."""
        return self.target_transforms[0].estimator if self.target_transforms else estimator

    def restored(self, response: Array) -> Array:
        """The response of the whole, given that of the estimator behind the layers."""
        for layer in reversed(self.target_transforms):
            response = layer.restore(response)
        return response

    @cached_property
    def labels(self) -> Array:
        """The classes that a classifier will have."""
        return np.unique(self.train.y)

    def behind(self, layer: Layer, fit: Callable[[], Rows], n_candidates: int) -> "Stage":
        """The stage behind one more layer, which `fit` fits."""
        start = perf_counter()
        train = fit()
        seconds = self.seconds + (perf_counter() - start) / n_candidates
        inputs = {
            side: X if isinstance(X, Failure) else attempt(partial(layer.transform, X))
            for side, X in self.inputs.items()
        }
        layers = *self.layers, layer
        return replace(self, train=train, inputs=inputs, layers=layers, seconds=seconds)


# Sweeps, and the means to reach the stage at which they go on.
Branch = tuple[Callable[[], Stage], list[Sweep]]
SizePaths = dict[float, tuple[TransformerPath, int]]


def alike_outside(sweeps: Iterable[Sweep]) -> list[list[Sweep]]:
    """Group the sweeps whose outermost layer can come from one fit."""
    groups: dict[Hashable, list[Sweep]] = defaultdict(list)
    for number, sweep in enumerate(sweeps):
        layer = outer_layer(sweep.estimator, sweep.fit_params)
        if layer is None or (sweep.param is not None and not layer.inner_name(sweep.param)):
            groups[number].append(sweep)
            continue
        size = _size_param(layer)
        own = [name for name in sweep.settings if layer.inner_name(name) is None]
        free = f"{layer.name}__{size}" if isinstance(layer, FirstStep) else None
        groups[tuple((name, sweep.settings[name]) for name in own if name != free)].append(sweep)
    return list(groups.values())


def branches(stage: Stage, sweeps: list[Sweep], share: str) -> Iterator[Branch]:
    """Go through the outermost layer of sweeps that are `alike_outside`."""
    layers: list[Any] = [outer_layer(sweep.estimator, sweep.fit_params) for sweep in sweeps]
    rows = replace(stage.train, fit_params=layers[0].divide(sweeps[0].fit_params)[0])
    param = _size_param(layers[0])
    sizes: list[Any] = [param and getattr(layer.step, param) for layer in layers]
    paths: SizePaths = {}
    numbers = set(filter(_is_size, sizes))
    if len(numbers) > 1 and not rows.fit_params:
        stage, paths = _size_paths(stage, layers[0], list(numbers), share, _n_candidates(sweeps))

    by_size = defaultdict(list)
    for number, size in enumerate(sizes):
        by_size[repr(size)].append(number)
    for first, *others in by_size.values():
        layer, size = layers[first], sizes[first]
        inner = [_inside(layers[number], sweeps[number]) for number in (first, *others)]
        fit = partial(layer.fit, rows)
        if _is_size(size) and size in paths:
            fit = partial(_cut_step, layer, rows, *paths[size])
        yield partial(_through, stage, layer, fit, _n_candidates(inner)), inner


def _through(stage: Stage, layer: Layer, fit: Callable[[], Rows], n_candidates: int) -> Stage:
    stage = stage.behind(layer, fit, n_candidates)
    if isinstance(layer, FirstStep) and n_candidates > 1:
        note = f"The step {layer.name!r} was fitted once a split for each of its settings."
        return replace(stage, notes=(*stage.notes, note))
    return stage


def _inside(layer: Layer, sweep: Sweep) -> Sweep:
    """A sweep in the terms of the estimator behind `layer`."""
    names = {name: layer.inner_name(name) for name in sweep.settings}
    return replace(
        sweep,
        estimator=layer.inner,
        settings={new: sweep.settings[old] for old, new in names.items() if new is not None},
        param=sweep.param and layer.inner_name(sweep.param),
        fit_params=layer.divide(sweep.fit_params)[1],
    )


def _size_param(layer: Layer) -> str | None:
    """The parameter over which a step before the last one has a path."""
    families = families_of(layer.step) if isinstance(layer, FirstStep) else []
    return next((family.param for family in families if issubclass(family, TransformerPath)), None)


def _is_size(value: Any) -> bool:
    """A count, or a share of the variance. 1.0 is neither, though it equals 1."""
    return is_count(value) or (isinstance(value, float) and 0 < value < 1)


def _size_paths(
    stage: Stage, layer: FirstStep, sizes: list[float], share: str, n_candidates: int
) -> tuple[Stage, SizePaths]:
    """For each size that one fit of the step can serve, that path and the place on it."""
    paths: SizePaths = {}
    param, notes, start = str(_size_param(layer)), [], perf_counter()
    name = f"{layer.name}__{param}"
    for route in Router(layer.step, param, replace(stage.train, fit_params={}), share).routes(
        sizes
    ):
        if isinstance(route.path, TransformerPath):
            paths |= {size: (route.path, place) for place, size in enumerate(route.values)}
            notes.append(f"One fit a split served several values of {name}.")
        else:
            notes.append(f"Values of {name} got separate fits: {route.why_separate}.")
    seconds = stage.seconds + (perf_counter() - start) / n_candidates
    return replace(stage, notes=(*stage.notes, *notes), seconds=seconds), paths


def _cut_step(layer: FirstStep, rows: Rows, path: TransformerPath, place: int) -> Rows:
    layer.step = path.model(place)
    return replace(rows, X=path.training_output(place))


def _n_candidates(sweeps: list[Sweep]) -> int:
    return sum(len(sweep.offsets) for sweep in sweeps)
