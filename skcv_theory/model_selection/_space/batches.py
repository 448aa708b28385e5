"""Finding, in a flat list of candidates, those that can share a fit."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.model_selection._space.candidates import (
    Candidate,
    SearchSpace,
    Settings,
    Values,
    is_estimator,
    token,
    value_at,
)
from skcv_theory.paths import planning
from skcv_theory.paths.planning import Sharing
from skcv_theory.paths.same_models import canonical
from skcv_theory.paths.values import is_number
from skcv_theory.paths.wrappers import Threshold, layers_of

_NO_SHARING = Sharing((), (), is_exact=True)


class Member(NamedTuple):
    """A candidate, with its settings sorted by what they act on."""

    candidate: Candidate
    outer: Settings  # those of the layers around the last step
    own: Settings  # those of the last step, as it calls them, in their canonical form
    spelling: Settings  # the candidate's own form of these, where it differs
    threshold: float | None


class Cells(NamedTuple):
    """Some of a group's models: for each, its member and its place in that member's range."""

    members: Ints
    offsets: Ints

    def take(self, places: Ints | slice) -> "Cells":
        return Cells(self.members[places], self.offsets[places])


@dataclass(frozen=True)
class Group:
    """Candidates that differ only in what `sharing` names, in spelling or in a threshold."""

    estimator: Estimator  # unfitted, with the settings that they have in common
    settings: dict[str, Hashable]  # a token for each of those, to tell which layers are alike
    members: list[Member]
    sharing: Sharing
    share: str
    prefix: str  # of the last step's parameters
    stops_early: bool
    why_separate: str | None
    fit_params: dict[str, Any]
    recalled: frozenset[tuple[int, int]] = frozenset()  # (candidate, offset) that need no fit
    found_range: Values = None  # if a fit on this split has just found the candidates' values

    @property
    def range_param(self) -> str | None:
        """The last step's parameter that the members are ranges of, if they are."""
        param = self.members[0].candidate.param
        return param and param.removeprefix(self.prefix)

    @property
    def lacks_range(self) -> bool:
        return self.members[0].candidate.lacks_range

    @cached_property
    def cells(self) -> Cells:
        """All its models. A member whose range is still unknown counts as one."""
        ranges = [member.candidate.values for member in self.members]
        sizes = np.array([1 if values is None else len(values) for values in ranges])
        members = np.arange(len(sizes)).repeat(sizes)
        return Cells(members, np.arange(len(members)) - (sizes.cumsum() - sizes)[members])

    def columns(self) -> dict[str, Values]:
        """For each parameter that is shared, the value of each of `cells`."""
        param, members = self.range_param, self.members
        if param is not None and len(members) == 1:
            return {param: members[0].candidate.values}
        settings = [self.settings_of(*cell) for cell in zip(*self.cells, strict=True)]
        return {name: [each[name] for each in settings] for name in self.sharing.params}

    def divided(self, n_workers: int) -> list["Group"]:
        """A group for each worker, where its members share some work but not their whole fit."""
        varied = [name for name in self.sharing.params if name not in self.sharing.one_fit]
        if n_workers < 2 or not varied or self.range_param or not self.sharing.is_exact:
            return [self]
        # A family lists last what is most worth sharing, such as a kernel, so that stays together.
        by_fit = defaultdict(list)
        for member in self.members:
            by_fit[tuple(repr(member.own[name]) for name in reversed(varied))].append(member)
        fits = [by_fit[key] for key in sorted(by_fit)]
        places = np.array_split(np.arange(len(fits)), min(n_workers, len(fits)))
        return [replace(self, members=[m for i in some for m in fits[i]]) for some in places]

    def settings_of(self, number: int, offset: int) -> Settings:
        """What one model sets on the last step, beyond the common settings."""
        member, param = self.members[number], self.range_param
        values = member.candidate.values
        return {
            name: value_at(values, offset) if name == param else member.own[name]
            for name in self.sharing.params
        }


def find_groups(
    candidates: Iterable[Candidate], space: SearchSpace, rows: Rows, share: str
) -> list[Group]:
    """Divide the candidates into groups, in the way that leaves the fewest fits."""
    return [group for kind in _kinds(candidates, space, rows, share) for group in kind.groups()]


def find_fits(
    candidates: Iterable[Candidate], space: SearchSpace, rows: Rows, share: str
) -> list[list[Candidate]]:
    """The candidates that each fit is expected to serve, in the order of the list."""
    fits = [fit for kind in _kinds(candidates, space, rows, share) for fit in kind.fits()]
    served = [[member.candidate for member in fit] for fit in fits]
    return sorted(served, key=lambda fit: fit[0].number)


def _kinds(
    candidates: Iterable[Candidate], space: SearchSpace, rows: Rows, share: str
) -> Iterator["_Kind"]:
    given = {name for name, value in space.given.get_params().items() if is_estimator(value)}
    alike: dict[Hashable, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        parts = _parts(candidate.settings, given)
        tokens = frozenset((name, token(value)) for name, value in parts.items())
        kind = tokens, frozenset(candidate.settings), candidate.param, candidate.lacks_range
        alike[kind].append(candidate)
    for some in alike.values():
        yield _Kind(some, _parts(some[0].settings, given), space, rows, share)


def _parts(settings: Settings, given: Collection[str]) -> Settings:
    """The settings that put in an estimator, or take out a `given` one."""
    return {name: v for name, v in settings.items() if name in given or is_estimator(v)}


class _Kind:
    """Candidates that are made of the same `parts`, and set the same parameters."""

    def __init__(
        self,
        candidates: list[Candidate],
        parts: Settings,
        space: SearchSpace,
        rows: Rows,
        share: str,
    ) -> None:
        first, self.parts = candidates[0], parts
        whole = configured(space.given, parts) if parts else space.given
        layers = layers_of(whole, rows.fit_params)
        prefixes = [layer.prefix for layer in layers]
        self.space, self.prefix, self.fit_params = space, "".join(prefixes), rows.fit_params
        self.last = layers[-1].inner if layers else whole
        # Steps before the last one may change X, so only y and the settings can be judged here.
        self.rows = Rows(np.zeros((len(rows), 1)), rows.y) if layers else rows
        self.share = self._resolved(share, first.settings)
        thresholds = [
            f"{''.join(prefixes[:depth])}threshold"
            for depth, layer in enumerate(layers)
            if isinstance(layer, Threshold)
        ]
        self.threshold = thresholds[0] if len(thresholds) == 1 and share != "none" else ""
        self.own_names = [n for n in first.settings if n.startswith(self.prefix) and n not in parts]
        self.members = [self._member(candidate) for candidate in candidates]
        self.range_param = first.param and first.param.removeprefix(self.prefix)
        self.sharing = self._best_sharing()

    def groups(self) -> Iterator[Group]:
        together = self._alike(self.members, self.sharing.params)
        why_separate = self._why_not_one_fit() if self.sharing.params else self._why_separate()
        if not (why_separate or self.range_param) and len(together) == len(self.members) > 1:
            why_separate = f"no two candidates differ only in {_listed(self.sharing.params)}"
        stops_early = planning.stops_early(self.last, self.range_param or "")
        for members in together:
            first, sharing = members[0], self.sharing
            # A path does nothing for one candidate, but a family may spare it needless work.
            if (
                len(members) == 1
                and not self.range_param
                and (sharing.one_fit or not self._is_alone)
            ):
                sharing = _NO_SHARING
            common = first.outer | {
                self.prefix + name: value for name, value in self._common(first, sharing).items()
            }
            if first.threshold is not None:  # each member brings its own; any valid one will fit
                common[self.threshold] = 0.5
            tokens = {name: token(value) for name, value in common.items()}
            yield Group(
                self.space.build(common),
                tokens,
                members,
                sharing,
                self.share,
                self.prefix,
                stops_early,
                why_separate,
                self.fit_params,
            )

    def fits(self, sharing: Sharing | None = None) -> list[list[Member]]:
        sharing, fits = sharing or self.sharing, []
        for members in self._alike(self.members, sharing.params):
            is_shared = len(members) > 1 and self._is_allowed(members[0], sharing)
            fits += self._alike(members, sharing.one_fit if is_shared else ())
        return fits

    def _resolved(self, share: str, settings: Settings) -> str:
        """Without a seed, separate fits are random too, so a cut of a tree is as good as one."""
        if share != "auto":
            return share
        is_tuned = f"{self.prefix}random_state" in settings
        has_seed = is_tuned or getattr(self.last, "random_state", 0) is not None
        return "exact" if has_seed else "cuts"

    def _member(self, candidate: Candidate) -> Member:
        outer = dict(candidate.settings)
        given = {name.removeprefix(self.prefix): outer.pop(name) for name in self.own_names}
        threshold = outer.pop(self.threshold) if is_number(outer.get(self.threshold)) else None
        is_plain = self.share == "none" or candidate.param is not None
        own = given if is_plain else canonical(self.last, given)
        spelling = {name: v for name, v in given.items() if token(v) != token(own[name])}
        return Member(candidate, outer, own, spelling, threshold)

    @property
    def _is_alone(self) -> bool:
        return len(self.members) == 1 and not self.range_param and not self.parts

    def _varying(self, field: str) -> list[str]:
        settings = [getattr(member, field) for member in self.members]
        return [n for n in settings[0] if len({token(each.get(n)) for each in settings}) > 1]

    def _best_sharing(self) -> Sharing:
        param, ways = self.range_param, []
        free = [] if self.members[0].candidate.lacks_range else self._varying("own")
        if self._is_alone:
            free = list(self.members[0].own)
        free += [param] if param else []
        for way in planning.ways_to_share(self.last, self.share):
            params = tuple(name for name in way.params if name in free)
            if params and (param is None or param in params):
                one_fit = tuple(name for name in way.one_fit if name in free)
                ways.append(Sharing(params, one_fit, way.is_exact))
        if ways:
            return self._with_fewest_fits(ways)
        return Sharing((param,), (param,), is_exact=True) if param else _NO_SHARING

    def _with_fewest_fits(self, ways: list[Sharing]) -> Sharing:
        """Checking a way's settings is costly, so each is first counted as if they all allow it."""

        def standing(way: Sharing, fits: list[list[Member]]) -> tuple[Any, ...]:
            return len(fits), not way.is_exact, -len(way.params), way

        hoped = sorted(standing(way, self._alike(self.members, way.one_fit)) for way in ways)
        best = hoped[0] if len(ways) == 1 else standing(hoped[0][-1], self.fits(hoped[0][-1]))
        for at_best in hoped[1:]:
            if at_best < best:
                best = min(best, standing(at_best[-1], self.fits(at_best[-1])))
        return best[-1]

    def _alike(self, members: list[Member], free: Collection[str]) -> list[list[Member]]:
        """Sets of members whose fits differ in nothing but `free`."""
        if self.share == "none":
            return [[member] for member in members]
        found: dict[Hashable, list[Member]] = defaultdict(list)
        for member in members:
            outer = frozenset((name, token(value)) for name, value in member.outer.items())
            own = frozenset(
                (name, token(value))
                for name, value in member.own.items()
                if name not in free or name == self.range_param
            )
            found[outer, own].append(member)
        return list(found.values())

    def _common(self, member: Member, sharing: Sharing) -> Settings:
        # A setting of the range's own parameter is the cap of that range.
        free = set(sharing.params) - {self.range_param}
        return {name: value for name, value in member.own.items() if name not in free}

    def _is_allowed(self, member: Member, sharing: Sharing) -> bool:
        last = configured(self.last, self._common(member, sharing))
        return not sharing.params or not planning.why_not_shared(
            last, sharing.params, self.rows, self.share
        )

    def _why_not_one_fit(self) -> str | None:
        names = {name for name in self.sharing.params if name not in self.sharing.one_fit}
        if not names or self._is_alone:
            return None
        reason = f"each value of {_listed(sorted(names))} may need its own"
        if any(names <= set(way.one_fit) for way in planning.ways_to_share(self.last, "close")):
            return f"{reason}; with share='close', one would serve them all"
        return f"{reason}, though they share what work they can"

    def _why_separate(self) -> str | None:
        if own := self._varying("own"):
            reasons = (planning.why_not_shared(self.last, [n], self.rows, self.share) for n in own)
            return max(filter(None, reasons), key=len, default=None)  # the fullest has advice
        if outer := self._varying("outer"):
            return f"{_listed(outer)} belongs to an earlier step"
        return f"each value of {_listed(self.parts)} is another model" if self.parts else None


def _listed(names: Iterable[str]) -> str:
    return " or ".join(names)
