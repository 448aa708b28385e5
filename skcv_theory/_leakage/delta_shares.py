"""How the candidates of a choice divide delta, so that a statement on the winner stays true."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from skcv_theory._typing import Array
from skcv_theory._utils.checks import is_count


class DeltaShare(NamedTuple):
    """One candidate's part of delta. The parts of all that could have won add up to at most 1."""

    n_candidates: int = 1
    log_share: float = 0.0

    @classmethod
    def equal(cls, n_candidates: int) -> "DeltaShare":
        """For candidates that were fixed before the certified rows were seen."""
        return cls(n_candidates, -math.log(n_candidates))

    @classmethod
    def of_rank(cls, rank: int, n_candidates: int) -> "DeltaShare":
        """In proportion to 1 / (r (r + 1)), for a ranking made without the certified rows."""
        return cls(n_candidates, math.log((n_candidates + 1) / (n_candidates * rank * (rank + 1))))

    @classmethod
    def in_default_range(cls, rule: str, values: Sequence[Any] | Array, index: int) -> "DeltaShare":
        """For a range that the certified rows themselves suggested, by its path's `delta_sharing`.

        Size d gets 1 / (d (d + 1)), which holds whichever sizes the range came to have.
        """
        if rule == "equal":
            return cls.equal(len(values))
        if not is_count(values[index]):
            raise ValueError("criterion='bound' needs this parameter's param_range in advance.")
        size = int(values[index])
        return cls(len(values), -math.log(size * (size + 1)))

    def times(self, other: "DeltaShare") -> "DeltaShare":
        """After two choices on the same rows."""
        return DeltaShare(self.n_candidates * other.n_candidates, self.log_share + other.log_share)
