"""A split's rows on their way through the Pipeline steps that several candidates share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine import route
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import Group
from skcv_theory.paths.planning import plan_fits, size_param
from skcv_theory.paths.wrappers import FirstStep, Layer, outer_layer


@dataclass(frozen=True)
class TransformedSplit:
    """What the next estimator sees of a split, behind the `layers` that are already fitted."""

    number: int
    train: Rows
    scored: dict[str, Rows]  # as the caller gave them, by side: "test", and "train" if wanted
    inputs: dict[str, Table | Failure]  # their X behind the layers
    layers: tuple[Layer, ...] = ()
    seconds: float = 0.0  # one candidate's part of the time that the layers took
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, split: Split, scores_training_rows: bool) -> Self:
        train, test = split.take()
        scored = {"test": test, "train": train} if scores_training_rows else {"test": test}
        return cls(split.number, train, scored, {side: rows.X for side, rows in scored.items()})

    def input(self, side: str) -> Table:
        if isinstance(X := self.inputs[side], Failure):
            raise X.error
        return X

    @cached_property
    def changes_responses(self) -> bool:
        return any(layer.changes_responses for layer in self.layers)

    def answers_as(self, last_step: Estimator) -> Estimator:
        """An estimator with the tags, the ways to respond and the `score` of the whole."""
        for layer in self.layers:
            if layer.changes_responses:
                return layer.for_candidate(last_step).estimator
        return last_step

    @cached_property
    def labels(self) -> Array:
        """The classes that a classifier will have."""
        return np.unique(self.train.y)

    def behind(self, layer: Layer, fit: Callable[[], Rows], n_candidates: int) -> Self:
        """With one more layer, which `fit` fits. The scored rows have yet to pass through it."""
        start = perf_counter()
        train = fit()
        seconds, notes = self.seconds + (perf_counter() - start) / n_candidates, self.notes
        if isinstance(layer, FirstStep) and n_candidates > 1:
            notes += (route.on_shared_step(layer.name),)
        return replace(
            self, train=train, layers=(*self.layers, layer), seconds=seconds, notes=notes
        )

    def with_inputs_transformed(self) -> Self:
        inputs = {
            side: X if isinstance(X, Failure) else attempt(partial(self.layers[-1].transform, X))
            for side, X in self.inputs.items()
        }
        return replace(self, inputs=inputs)


# The means to fit the next layer, and the groups that go on behind it.
Branch = tuple[Callable[[], TransformedSplit], list[Group]]


def by_outer_layer(groups: Iterable[Group]) -> list[list[Group]]:
    """Sets of groups whose outermost layer can come from one fit."""
    found: dict[Hashable, list[Group]] = defaultdict(list)
    for number, group in enumerate(groups):
        layer = outer_layer(group.estimator, group.fit_params)
        if layer is None or group.share == "none":
            found[number].append(group)
            continue
        size = f"{layer.name}__{size_param(layer.step)}" if isinstance(layer, FirstStep) else None
        own = [name for name in group.settings if layer.inner_name(name) is None and name != size]
        found[frozenset((name, group.settings[name]) for name in own)].append(group)
    return list(found.values())


def branches(split: TransformedSplit, groups: list[Group]) -> Iterator[Branch]:
    """Fit the next layer once for these groups, or once for each size that they give it."""
    layers: list[Any] = [outer_layer(group.estimator, group.fit_params) for group in groups]
    rows = replace(split.train, fit_params=layers[0].divide(groups[0].fit_params)[0])
    param = size_param(layers[0].step) if isinstance(layers[0], FirstStep) else None
    sizes: list[Any] = [param and getattr(layer.step, param) for layer in layers]
    on_paths: dict[float, tuple[Any, int]] = {}
    if len(numbers := set(filter(_is_size, sizes))) > 1 and not rows.fit_params:
        split, on_paths = _fit_sizes(split, layers[0], {str(param): list(numbers)}, groups)

    by_size = defaultdict(list)
    for number, size in enumerate(sizes):
        by_size[repr(size)].append(number)
    for first, *others in by_size.values():
        layer, size = layers[first], sizes[first]
        inner = [_inside(layers[number], groups[number]) for number in (first, *others)]
        fit = partial(layer.fit, rows)
        if _is_size(size) and size in on_paths:
            fit = partial(_cut_step, layer, rows, *on_paths[size])
        yield partial(split.behind, layer, fit, _n_candidates(inner)), inner


def _inside(layer: Layer, group: Group) -> Group:
    """A group in the terms of the estimator behind `layer`."""
    names = {name: layer.inner_name(name) for name in group.settings}
    return replace(
        group,
        estimator=layer.inner,
        settings={new: group.settings[old] for old, new in names.items() if new is not None},
        fit_params=layer.divide(group.fit_params)[1],
    )


def _is_size(value: Any) -> bool:
    """A count, or a share of the variance. 1.0 is neither, though it equals 1."""
    return is_count(value) or (isinstance(value, float) and 0 < value < 1)


def _fit_sizes(
    split: TransformedSplit, layer: FirstStep, column: dict[str, list[float]], groups: list[Group]
) -> tuple[TransformedSplit, dict[float, tuple[Any, int]]]:
    """For each size that one fit of the step can serve, that path and the entry on it."""
    ((param, sizes),) = column.items()
    on_paths, notes, name, start = {}, split.notes, f"{layer.name}__{param}", perf_counter()
    for fit in plan_fits(layer.step, column, replace(split.train, fit_params={}), groups[0].share):
        if fit.entries is None:
            notes += (route.on_separate_values(name, fit.why_separate),)
            continue
        notes += (route.on_shared_values(name),)
        for position, entry in zip(fit.positions, fit.entries.tolist(), strict=True):
            on_paths[sizes[position]] = fit.path, entry
    seconds = split.seconds + (perf_counter() - start) / _n_candidates(groups)
    return replace(split, notes=notes, seconds=seconds), on_paths


def _cut_step(layer: FirstStep, rows: Rows, path: Any, entry: int) -> Rows:
    layer.step = path.model(entry)
    return replace(rows, X=path.training_output(entry))


def _n_candidates(groups: list[Group]) -> int:
    return sum(len(group.cells.members) for group in groups)
