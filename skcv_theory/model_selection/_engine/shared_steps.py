"""A split's rows on their way through the Pipeline steps that several candidates share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np

from skcv_theory._typing import Array, Estimator, Table
from skcv_theory._utils.checks import is_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine import route
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import FitBatch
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
    seconds: float = 0.0  # that the layers took
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, split: Split, scores_training_rows: bool) -> Self:
        train, test = split.take()
        scored = {"test": test, "train": train} if scores_training_rows else {"test": test}
        return cls(split.number, train, scored, {side: rows.X for side, rows in scored.items()})

    def input(self, side: str) -> Table:
        """One side's X. If a layer failed on it, that fails each score and not the fit."""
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
        seconds, notes = self.seconds + perf_counter() - start, self.notes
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


class _OnPath(NamedTuple):
    """Where one size of a step is found."""

    path: Any  # a `TransformerPath`
    entry: int


def by_outer_layer(batches: Iterable[FitBatch]) -> list[list[FitBatch]]:
    """Sets of batches whose outermost layer can come from one fit."""
    by_settings: dict[Hashable, list[FitBatch]] = defaultdict(list)
    for number, batch in enumerate(batches):
        layer = outer_layer(batch.estimator, batch.fit_params)
        if layer is None or batch.share == "none":
            by_settings[number].append(batch)
            continue
        # A step such as PCA has one fit for all its sizes, so they may differ.
        size = f"{layer.name}__{size_param(layer.step)}" if isinstance(layer, FirstStep) else None
        names = [name for name in batch.tokens if layer.inner_name(name) is None and name != size]
        by_settings[frozenset((name, batch.tokens[name]) for name in names)].append(batch)
    return list(by_settings.values())


def layer_fits(
    split: TransformedSplit, batches: list[FitBatch]
) -> Iterator[tuple[Callable[[], TransformedSplit], list[FitBatch]]]:
    """One fit of the next layer for these batches, or one for each size that they give it.

    Each comes as a call that gives the split behind the layer, with the batches that go on there.
    A step with a path over its sizes, such as PCA, is fitted here already, and the call cuts it.
    """
    layers: list[Any] = [outer_layer(batch.estimator, batch.fit_params) for batch in batches]
    rows = replace(split.train, fit_params=layers[0].divide(batches[0].fit_params)[0])
    param = size_param(layers[0].step) if isinstance(layers[0], FirstStep) else None
    sizes = [None if param is None else getattr(layer.step, param) for layer in layers]
    distinct_sizes = list(set(filter(_is_size, sizes)))
    on_paths: dict[Any, _OnPath] = {}
    if param is not None and len(distinct_sizes) > 1 and not rows.fit_params:
        split, on_paths = _fit_sizes(split, layers[0], param, distinct_sizes, batches)

    places_by_size = defaultdict(list)
    for place, size in enumerate(sizes):
        places_by_size[repr(size)].append(place)
    for places in places_by_size.values():
        layer, size = layers[places[0]], sizes[places[0]]
        inner_batches = [_inside(layers[place], batches[place]) for place in places]
        fit = partial(layer.fit, rows)
        if _is_size(size) and size in on_paths:
            fit = partial(_cut_step, layer, rows, on_paths[size])
        yield partial(split.behind, layer, fit, sum(map(len, inner_batches))), inner_batches


def _inside(layer: Layer, batch: FitBatch) -> FitBatch:
    """A batch in the terms of the estimator behind `layer`."""
    names = {name: layer.inner_name(name) for name in batch.tokens}
    return replace(
        batch,
        estimator=layer.inner,
        tokens={inner: batch.tokens[name] for name, inner in names.items() if inner is not None},
        fit_params=layer.divide(batch.fit_params)[1],
    )


def _is_size(value: Any) -> bool:
    """A count, or a proportion of the variance. 1.0 is neither, though it equals 1."""
    return is_count(value) or (isinstance(value, float) and 0 < value < 1)


def _fit_sizes(
    split: TransformedSplit, layer: FirstStep, param: str, sizes: list[Any], batches: list[FitBatch]
) -> tuple[TransformedSplit, dict[Any, _OnPath]]:
    """Fit a step once for several sizes.

    Returns the split with that time and a note added, and for each size that one fit can serve,
    the path and its entry there.
    """
    start, name = perf_counter(), f"{layer.name}__{param}"
    on_paths, notes, rows = {}, split.notes, replace(split.train, fit_params={})
    for fit in plan_fits(layer.step, {param: sizes}, rows, batches[0].share):
        if fit.entries is None:
            notes += (route.on_separate_values(name, fit.why_separate),)
            continue
        notes += (route.on_shared_values(name),)
        for position, entry in zip(fit.positions, fit.entries.tolist(), strict=True):
            on_paths[sizes[position]] = _OnPath(fit.path, entry)
    seconds = split.seconds + perf_counter() - start
    return replace(split, notes=notes, seconds=seconds), on_paths


def _cut_step(layer: FirstStep, rows: Rows, on_path: _OnPath) -> Rows:
    """In place of `layer.fit`: take the fitted step, and its output, from a path."""
    layer.step = on_path.path.model(on_path.entry)
    return replace(rows, X=on_path.path.training_output(on_path.entry))
