"""Finding, in a flat list of candidates, those that can share a fit."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.pipelines import learner_of
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.model_selection._space.candidates import (
    Candidate,
    SearchSpace,
    SeriesValues,
    parts_of,
    slots_of,
    token,
    value_at,
)
from skcv_theory.paths import planning
from skcv_theory.paths.family import Columns, Settings, Sharing
from skcv_theory.paths.same_models import canonical
from skcv_theory.paths.values import is_number
from skcv_theory.paths.wrappers import FixedThreshold, layers_of

Fit = list[Candidate]  # those that one fit serves. They come free with it, so none is dropped alone

_NO_SHARING = Sharing(params=(), one_fit=(), is_exact=True)


@dataclass(frozen=True, kw_only=True)
class FitBatch:
    """Candidates that differ only in what `sharing` names, in spelling or in a threshold.

    It is a table with a row for each model: one for a plain candidate, and one for each value of a
    range. A range that is still unknown has one row.
    """

    candidates: dict[int, Candidate]  # by their numbers
    numbers: Ints  # for each model, its candidate
    offsets: Ints  # for each model, its place in that candidate's range

    estimator: Estimator  # unfitted, with the settings that all have in common
    tokens: dict[str, Hashable]  # one for each of those settings, to tell which layers are alike
    fit_params: dict[str, Any]
    prefix: str  # of the last step's parameters
    range_param: str | None  # the last step's parameter that the candidates are ranges of
    stops_early: bool  # whether that is a booster's number of rounds

    share: str  # which kinds of sharing are allowed
    sharing: Sharing  # the one that was chosen
    why_separate: str | None  # if it is known already that one fit will not serve all

    found_range: SeriesValues = None  # the candidates' values, if this split's fit found them
    recalled: frozenset[tuple[int, int]] = frozenset()  # numbers and offsets that are in `memory`

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def lacks_range(self) -> bool:
        return self.candidate_at(0).lacks_range

    def candidate_at(self, place: int) -> Candidate:
        return self.candidates[self.numbers[place]]

    def settings_at(self, place: int) -> Settings:
        """What one model sets on the last step, beyond the common settings."""
        candidate = self.candidate_at(place)
        return {
            name: value_at(candidate.values, self.offsets[place])
            if name == self.range_param
            else candidate.settings[self.prefix + name]
            for name in self.sharing.params
        }

    def columns(self) -> Columns:
        """Every model's value of each parameter that is shared."""
        if self.range_param is not None and len(self.candidates) == 1:
            return {self.range_param: self.candidate_at(0).values}  # it may have millions
        models = [self.settings_at(place) for place in range(len(self))]
        return {name: [model[name] for model in models] for name in self.sharing.params}

    def take(self, places: Ints) -> Self:
        """Some of the models, such as those that one fit serves."""
        return replace(self, numbers=self.numbers[places], offsets=self.offsets[places])

    def with_candidates(self, candidates: list[Candidate], **changes: Any) -> Self:
        return replace(self, **_table_of(candidates), **changes)

    def divided(self, n_workers: int) -> list[Self]:
        """A batch for each worker, where the candidates share some work but not their whole fit."""
        varied = self.sharing.needing_own_fits
        if n_workers < 2 or not varied or self.range_param or not self.sharing.is_exact:
            return [self]
        # A family lists last what is most worth sharing, such as a kernel, so that stays together.
        names = [self.prefix + name for name in reversed(varied)]
        by_fit = defaultdict(list)
        for candidate in self.candidates.values():
            by_fit[tuple(repr(candidate.settings[name]) for name in names)].append(candidate)
        fits = [by_fit[key] for key in sorted(by_fit)]
        return [
            self.with_candidates([candidate for place in places for candidate in fits[place]])
            for places in np.array_split(np.arange(len(fits)), min(n_workers, len(fits)))
        ]


def find_batches(
    candidates: Iterable[Candidate], space: SearchSpace, rows: Rows, share: str
) -> list[FitBatch]:
    """Divide the candidates into batches, in the way that leaves the fewest fits."""
    batches = []
    for step, of_step in _by_last_step(candidates, space, rows, share):
        sharing = _best_sharing(step, of_step)
        together = _alike(step, of_step, sharing.params)
        why_separate = _why_separate(step, of_step, sharing, n_batches=len(together))
        batches += [_batch(step, some, sharing, why_separate, space, rows) for some in together]
    return batches


def find_fits(space: SearchSpace, rows: Rows, share: str) -> list[list[Fit]]:
    """For each type of learner, the fits that are expected, in the order of the flat list."""
    by_learner: dict[type, list[Fit]] = defaultdict(list)
    for step, of_step in _by_last_step(space.candidates, space, rows, share):
        by_learner[type(learner_of(step.estimator)[1])] += [
            [space.candidates[candidate.number] for candidate in fit]
            for fit in _expected_fits(step, of_step, _best_sharing(step, of_step))
        ]
    return [sorted(fits, key=lambda fit: fit[0].number) for fits in by_learner.values()]


class _LastStep(NamedTuple):
    """The learner in which some candidates end, and all else that decides what they can share."""

    estimator: Estimator
    prefix: str  # of its parameters, in the whole model
    params: list[str]  # those that the candidates set, as it calls them
    range_param: str | None
    parts: Settings  # the settings that put estimators into the whole model, or take them out
    threshold_param: str  # of a `FixedThresholdClassifier` around it, or ""
    rows: Rows
    share: str
    has_one_model: bool  # there is nothing to compare

    def settings_of(self, candidate: Candidate) -> Settings:
        return {name: candidate.settings[self.prefix + name] for name in self.params}


def _by_last_step(
    candidates: Iterable[Candidate], space: SearchSpace, rows: Rows, share: str
) -> Iterator[tuple[_LastStep, list[Candidate]]]:
    """The candidates that are made of the same estimators, and set the same parameters."""
    slots = slots_of(space.given)
    by_kind: dict[Hashable, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        parts, params = _tokens(parts_of(candidate.settings, slots)), frozenset(candidate.settings)
        by_kind[parts, params, candidate.param, candidate.lacks_range].append(candidate)
    for of_kind in by_kind.values():
        step = _last_step(of_kind, parts_of(of_kind[0].settings, slots), space, rows, share)
        yield step, [_as_fitted(step, candidate) for candidate in of_kind]


def _last_step(
    candidates: list[Candidate], parts: Settings, space: SearchSpace, rows: Rows, share: str
) -> _LastStep:
    first = candidates[0]
    whole = configured(space.given, parts) if parts else space.given
    layers = layers_of(whole, rows.fit_params)
    estimator = layers[-1].inner if layers else whole
    prefix, threshold_params = "", []
    for layer in layers:
        if isinstance(layer, FixedThreshold):
            threshold_params.append(f"{prefix}threshold")
        prefix += layer.prefix
    if share == "auto":
        share = _automatic_share(estimator, is_seed_tuned=f"{prefix}random_state" in first.settings)
    shares_thresholds = len(threshold_params) == 1 and share != "none"
    names = [name for name in first.settings if name.startswith(prefix) and name not in parts]
    return _LastStep(
        estimator,
        prefix,
        params=[name.removeprefix(prefix) for name in names],
        range_param=first.param and first.param.removeprefix(prefix),
        parts=parts,
        threshold_param=threshold_params[0] if shares_thresholds else "",
        # Steps before the last one may change X, so only y and the settings can be judged here.
        rows=Rows(np.zeros((len(rows), 1)), rows.y) if layers else rows,
        share=share,
        has_one_model=len(candidates) == 1 and not first.param and not parts,
    )


def _automatic_share(last_step: Estimator, is_seed_tuned: bool) -> str:
    """What "auto" stands for. "cuts" is "exact" and the cuts of trees; users cannot name it.

    Without a seed, separate fits are random too, so a cut of a tree is as good as one.
    """
    has_seed = is_seed_tuned or getattr(last_step, "random_state", 0) is not None
    return "exact" if has_seed else "cuts"


def _as_fitted(step: _LastStep, candidate: Candidate) -> Candidate:
    """The candidate with only the settings that shape its fit, in their canonical form."""
    written = step.settings_of(candidate)
    keeps_spelling = step.share == "none" or candidate.param is not None
    plain = written if keeps_spelling else canonical(step.estimator, written)
    spelling = {name: v for name, v in written.items() if token(v) != token(plain[name])}
    settings = candidate.settings | {step.prefix + name: value for name, value in plain.items()}
    has_threshold = is_number(settings.get(step.threshold_param))
    threshold = settings.pop(step.threshold_param) if has_threshold else None
    return candidate._replace(settings=settings, spelling=spelling, threshold=threshold)


def _best_sharing(step: _LastStep, candidates: list[Candidate]) -> Sharing:
    """Of the ways that the last step's families offer, the one that leaves the fewest fits."""
    if candidates[0].lacks_range:
        free = []  # each setting finds a range of its own
    elif step.has_one_model:
        free = list(step.params)
    else:
        free = _varying_params(step, candidates)
    if step.range_param:
        free.append(step.range_param)
    ways = []
    for way in planning.ways_to_share(step.estimator, step.share):
        params = tuple(name for name in way.params if name in free)
        if params and (step.range_param is None or step.range_param in params):
            one_fit = tuple(name for name in way.one_fit if name in free)
            ways.append(Sharing(params, one_fit, way.is_exact))
    if ways:
        return ways[0] if len(ways) == 1 else _with_fewest_fits(step, candidates, ways)
    if step.range_param:  # it stays whole, and its planning will say why each value needs a fit
        return Sharing((step.range_param,), (step.range_param,), is_exact=True)
    return _NO_SHARING


def _with_fewest_fits(step: _LastStep, candidates: list[Candidate], ways: list[Sharing]) -> Sharing:
    """Ties go to an exact way, and then to the one with more parameters."""

    def cost(way: Sharing, n_fits: int) -> tuple[int, bool, int, Sharing]:
        return n_fits, not way.is_exact, -len(way.params), way

    def true_cost(way: Sharing) -> tuple[int, bool, int, Sharing]:
        return cost(way, len(_expected_fits(step, candidates, way)))

    # Checking a way's settings is slow, so each is first counted as if they all allowed it.
    least_costs = sorted(cost(way, len(_alike(step, candidates, way.one_fit))) for way in ways)
    best = true_cost(least_costs[0][-1])
    for least_cost in least_costs[1:]:
        if least_cost < best:
            best = min(best, true_cost(least_cost[-1]))
    return best[-1]


def _expected_fits(
    step: _LastStep, candidates: list[Candidate], sharing: Sharing
) -> list[list[Candidate]]:
    fits = []
    for together in _alike(step, candidates, sharing.params):
        is_shared = len(together) > 1 and _settings_allow(step, together[0], sharing)
        fits += _alike(step, together, sharing.one_fit if is_shared else ())
    return fits


def _settings_allow(step: _LastStep, candidate: Candidate, sharing: Sharing) -> bool:
    free = _free_params(step, sharing.params)
    settings = step.settings_of(candidate).items()
    last = configured(step.estimator, {name: value for name, value in settings if name not in free})
    if not sharing.params:
        return True
    return not planning.why_not_shared(last, sharing.params, step.rows, step.share)


def _alike(
    step: _LastStep, candidates: list[Candidate], params: Collection[str]
) -> list[list[Candidate]]:
    """Sets of candidates whose fits differ in nothing but these `params` of the last step."""
    if step.share == "none":
        return [[candidate] for candidate in candidates]
    free = {step.prefix + name for name in _free_params(step, params)}
    by_settings: dict[Hashable, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_settings[_tokens(candidate.settings, without=free)].append(candidate)
    return list(by_settings.values())


def _free_params(step: _LastStep, shared: Collection[str]) -> set[str]:
    """Those in which a batch's settings may differ. A setting of a range's parameter is its cap."""
    return {name for name in shared if name != step.range_param}


def _batch(
    step: _LastStep,
    candidates: list[Candidate],
    sharing: Sharing,
    why_separate: str | None,
    space: SearchSpace,
    rows: Rows,
) -> FitBatch:
    first, param = candidates[0], step.range_param
    if len(candidates) == 1 and param is None:
        # One candidate needs no path, but a lone SVC can still skip its calibration.
        can_skip_work = step.has_one_model and not sharing.one_fit
        sharing = sharing if can_skip_work else _NO_SHARING
    free = {step.prefix + name for name in _free_params(step, sharing.params)}
    common = {name: value for name, value in first.settings.items() if name not in free}
    if first.threshold is not None:  # each candidate brings its own; any valid one will fit
        common[step.threshold_param] = 0.5
    return FitBatch(
        **_table_of(candidates),
        estimator=space.build(common),
        tokens={name: token(value) for name, value in common.items()},
        fit_params=rows.fit_params,
        prefix=step.prefix,
        range_param=param,
        stops_early=param is not None and planning.stops_early(step.estimator, param),
        share=step.share,
        sharing=sharing,
        why_separate=why_separate,
    )


def _table_of(candidates: list[Candidate]) -> dict[str, Any]:
    """The fields of a `FitBatch` that list its models."""
    sizes = [1 if candidate.values is None else len(candidate.values) for candidate in candidates]
    starts = np.cumsum(sizes) - sizes
    return {
        "candidates": {candidate.number: candidate for candidate in candidates},
        "numbers": np.repeat([candidate.number for candidate in candidates], sizes),
        "offsets": np.arange(sum(sizes)) - starts.repeat(sizes),
    }


def _why_separate(
    step: _LastStep, candidates: list[Candidate], sharing: Sharing, n_batches: int
) -> str | None:
    """Why one fit will not serve all the candidates, where their settings alone tell."""
    if not sharing.params:
        reason = _why_nothing_is_shared(step, candidates)
    else:
        reason = _why_not_one_fit(step, sharing)
    if reason is None and not step.range_param and n_batches == len(candidates) > 1:
        return f"no two candidates differ only in {_listed(sharing.params)}"
    return reason


def _why_not_one_fit(step: _LastStep, sharing: Sharing) -> str | None:
    names = set(sharing.needing_own_fits)
    if not names or step.has_one_model:
        return None
    reason = f"each value of {_listed(sorted(names))} may need its own"
    if any(names <= set(way.one_fit) for way in planning.ways_to_share(step.estimator, "close")):
        return f"{reason}; with share='close', one would serve them all"
    return f"{reason}, though they share what work they can"


def _why_nothing_is_shared(step: _LastStep, candidates: list[Candidate]) -> str | None:
    if params := _varying_params(step, candidates):
        reasons = (
            planning.why_not_shared(step.estimator, [name], step.rows, step.share)
            for name in params
        )
        return max(filter(None, reasons), key=len, default=None)  # the longest has advice
    if earlier := [name for name in candidates[0].settings if _varies(name, candidates)]:
        return f"{_listed(earlier)} belongs to an earlier step"
    return f"each value of {_listed(step.parts)} is another model" if step.parts else None


def _varying_params(step: _LastStep, candidates: list[Candidate]) -> list[str]:
    return [name for name in step.params if _varies(step.prefix + name, candidates)]


def _varies(name: str, candidates: list[Candidate]) -> bool:
    return len({token(candidate.settings.get(name)) for candidate in candidates}) > 1


def _tokens(settings: Settings, without: Collection[str] = ()) -> Hashable:
    return frozenset((name, token(v)) for name, v in settings.items() if name not in without)


def _listed(names: Iterable[str]) -> str:
    return " or ".join(names)
