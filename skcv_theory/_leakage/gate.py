"""The one judge of whether a bound or an estimate may be given on some rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal, NamedTuple, Self

from skcv_theory._leakage.case import Case
from skcv_theory._leakage.causes import CAUSES
from skcv_theory._leakage.delta_shares import DeltaShare

_NEEDS_BLOCKS = (
    "An interval for independent rows would be too narrow. If these rows are in time order, pass "
    "block_length=..., a number of consecutive rows beyond which the errors are unrelated."
)


class Refusal(NamedTuple):
    """One thing that stands in the way of a certificate, and what it leaves of an estimate."""

    cause: str
    reason: str  # with the way out
    estimate: Literal["refused", "from blocks", "allowed"] = "refused"


@dataclass(frozen=True)
class Verdict:
    """All that stands in a statement's way, and what it must pay for earlier choices."""

    refusals: tuple[Refusal, ...] = ()
    delta_share: DeltaShare = field(default_factory=DeltaShare)

    def has(self, cause: str) -> bool:
        return any(refusal.cause == cause for refusal in self.refusals)

    def led_by(self, *refusals: Refusal) -> Self:
        """With further refusals, which are reported before these."""
        return replace(self, refusals=(*refusals, *self.refusals))

    def followed_by(self, *refusals: Refusal) -> Self:
        return replace(self, refusals=(*self.refusals, *refusals))

    def why_no_certificate(self) -> str | None:
        return self.refusals[0].reason if self.refusals else None

    @property
    def refuses_everything(self) -> bool:
        """Whether even the weakest statement is refused: an estimate from blocks of a series."""
        return self.why_no_estimate(has_blocks=True) is not None

    def why_no_estimate(self, has_blocks: bool = False) -> str | None:
        for refusal in self.refusals:
            if refusal.estimate == "refused":
                return refusal.reason
        for refusal in self.refusals:
            if refusal.estimate == "from blocks" and not has_blocks:
                return f"{refusal.reason} {_NEEDS_BLOCKS}"
        return None

    def advice(self) -> str:
        """Why there is no certificate, with a pointer to the estimate if there is one."""
        reason = self.refusals[0].reason
        if self.why_no_estimate(has_blocks=True) or "estimate_interval" in reason:
            return reason
        arguments = "block_length=..." if self.why_no_estimate() else ""
        return f"{reason} estimate_interval({arguments}) gives an approximate interval."

    def require_certificate(self) -> Self:
        if self.refusals:
            raise ValueError(f"No certificate holds. {self.advice()}")
        return self

    def require_estimate(self, has_blocks: bool = False) -> Self:
        if reason := self.why_no_estimate(has_blocks):
            raise ValueError(f"There is no estimate. {reason}")
        return self


def judge(case: Case, only: Collection[str] = CAUSES) -> Verdict:
    """Look for every cause of a false statement, or for `only` those of some names."""
    refusals = []
    for name, (check, blocks_help) in CAUSES.items():
        if name not in only or (reason := check(case)) is None:
            continue
        if not blocks_help or case.is_shuffled:
            refusals.append(Refusal(name, reason))
        elif case.units.groups is None:
            refusals.append(Refusal(name, reason, "from blocks"))
        else:  # whole groups are resampled, which takes the place of blocks
            refusals.append(Refusal(name, reason, "allowed"))
    # One search can be met twice: as a parameter, and within the model that was fitted from it.
    choices = {id(fit.seen): fit.seen for fit in case.earlier_fits if fit.match.may_have_chosen}
    delta_shares = (seen.delta_share for seen in choices.values())
    return Verdict(tuple(refusals), reduce(DeltaShare.times, delta_shares, DeltaShare()))
