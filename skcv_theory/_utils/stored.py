"""The format number in pickles, and opening those of earlier releases."""

from inspect import Parameter, signature
from typing import Any

PICKLE_FORMAT = 3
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
            state = self._upgraded(defaults | state, found)
        vars(self).update(state)

    def _upgraded(self, state: dict[str, Any], found_format: int) -> dict[str, Any]:
        """The state of an older format as today's code needs it."""
        return state
