"""The format number in pickles, and opening those of earlier releases."""

from collections.abc import Callable
from copy import deepcopy
from inspect import Parameter, signature
from typing import Any, Self, TypeAlias

PICKLE_FORMAT = 4
_KEY = "_skcv_theory_format"

State: TypeAlias = dict[str, Any]
Migration: TypeAlias = Callable[[State], State]
_MIGRATIONS: dict[tuple[type, int], Migration] = {}  # by class, and the format that it reads


class Stored:
    """A base for whatever users pickle. List it before `BaseEstimator`.

    A constructor argument that an older pickle lacks gets its default.
    """

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_KEY: PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored_format = state.pop(_KEY, 1)
        if stored_format > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {stored_format}, and this "
                f"release of skcv_theory reads up to format {PICKLE_FORMAT}. Upgrade skcv_theory."
            )
        if stored_format < PICKLE_FORMAT:
            arguments = signature(type(self)).parameters.values()
            defaults = {a.name: a.default for a in arguments if a.default is not Parameter.empty}
            state = defaults | state
        for older_format in range(stored_format, PICKLE_FORMAT):
            for kind in type(self).__mro__:
                if migrate := _MIGRATIONS.get((kind, older_format)):
                    state = migrate(state)
        vars(self).update(state)

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps everything."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copied = memo[id(self)] = object.__new__(type(self))
        vars(copied).update(deepcopy(vars(self), memo))
        return copied


def migration(kind: type, *, from_format: int) -> Callable[[Migration], Migration]:
    """Register the function that brings the state of a class or its subclasses one format up."""

    def register(migrate: Migration) -> Migration:
        _MIGRATIONS[kind, from_format] = migrate
        return migrate

    return register


def stored_keys(*keys: str, **renamed: str) -> dict[str, str]:
    """The keys under which a private class is stored, each with the attribute that it holds.

    The keys belong to the format. An attribute that gets another name is listed as `key="name"`.
    """
    return {key: key for key in keys} | renamed


def to_keys(value: Any, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(value, attribute) for key, attribute in keys.items()}


def from_keys(stored: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {attribute: stored[key] for key, attribute in keys.items()}
