"""The format number in pickles, and opening those of earlier releases."""

from copy import deepcopy
from inspect import Parameter, signature
from typing import Any, Self

PICKLE_FORMAT = 4
_KEY = "_skcv_theory_format"


class Stored:
    """A base for whatever users pickle. List it before `BaseEstimator`.

    A constructor argument that an older pickle lacks gets its default.
    """

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_KEY: PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        found = state.pop(_KEY, 1)
        if found > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {found}, and this release of "
                f"skcv_theory reads up to format {PICKLE_FORMAT}. Upgrade skcv_theory."
            )
        if found < PICKLE_FORMAT:
            arguments = signature(type(self)).parameters.values()
            defaults = {a.name: a.default for a in arguments if a.default is not Parameter.empty}
            state = defaults | state
        if found <= 2:
            state = self._from_format_2(state)
        if found <= 3:
            state = self._from_format_3(state)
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

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        """The state that release 0.1 or 0.2 stored, as 0.3 would have stored it."""
        return state

    def _from_format_3(self, state: dict[str, Any]) -> dict[str, Any]:
        """The state that release 0.3 stored, as it is stored today."""
        return state


def stored_keys(*keys: str, **renamed: str) -> dict[str, str]:
    """The keys under which a private class is stored, each with the attribute that it holds.

    The keys belong to the format. An attribute that gets another name is listed as `key="name"`.
    """
    return {key: key for key in keys} | renamed


def to_keys(value: Any, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(value, attribute) for key, attribute in keys.items()}


def from_keys(stored: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {attribute: stored[key] for key, attribute in keys.items()}
