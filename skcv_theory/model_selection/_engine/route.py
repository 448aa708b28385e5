"""`route_` and `route_note_`: which fits were shared, and why the others were not.

The workers attach these sentences to their results. A reason for separate fits is a clause that
comes from whoever declined to share: a family, or `find_batches`.
"""

from collections.abc import Hashable

from skcv_theory.model_selection._space.batches import FitBatch


def on_shared_values(param: str) -> str:
    return f"One fit a split served several values of {param}."


def on_separate_values(param: str, reason: str | None) -> str:
    return f"Values of {param} got separate fits: {reason}."


def on_shared_step(name: str) -> str:
    return f"The step {name!r} was fitted once a split for each of its settings."


def on_equal_fits(batch: FitBatch) -> tuple[str, ...]:
    """What candidates share that need no path: their fits are the same."""
    if len({candidate.threshold for candidate in batch.candidates.values()}) > 1:
        return ("One fit a split served several thresholds.",)
    if len(batch.candidates) > 1 and not batch.sharing.params:
        return ("Candidates that are the same model were fitted once.",)
    return ()


def on_separate_fits(reasons: list[str]) -> list[str]:
    """The sentence on the fits that were not shared, if there were any."""
    return [f"Separate fits: {'; '.join(reasons)}."] if reasons else []


class UnsharedParams:
    """The parameters in which batches differ, and over which none of them shares any work."""

    def __init__(self) -> None:
        self._first_values: dict[str, Hashable] = {}
        self._varied: set[str] = set()
        self._shared: set[str] = set()

    def add(self, batch: FitBatch) -> None:
        self._shared.update(batch.prefix + name for name in batch.sharing.params)
        for name, value in batch.tokens.items():
            if self._first_values.setdefault(name, value) != value:
                self._varied.add(name)

    @property
    def names(self) -> list[str]:
        return sorted(self._varied - self._shared)


def described(
    notes: list[str], reasons: list[str], unshared: list[str], tells_what_was_shared: bool
) -> tuple[str, str | None]:
    """`route_` and `route_note_`. A selector has a note only where it needed separate fits."""
    route = "separate_fits" if reasons else "one_fit"
    apart = f"candidates that differ in {' or '.join(unshared)} were fitted apart"
    if tells_what_was_shared:
        last = [f"{apart[0].upper()}{apart[1:]}."] if unshared else []
        return route, " ".join(notes + on_separate_fits(reasons) + last)
    return route, "; ".join([*reasons, apart] if reasons and unshared else reasons) or None
