"""How candidates share delta. Each function gives the natural log of shares that add up to 1."""

import math
from collections.abc import Sequence
from typing import Any

from skcv_theory._typing import Array
from skcv_theory._utils.checks import is_count


def equal_share(n_candidates: int) -> float:
    """For candidates that were fixed before the certified rows were seen."""
    return -math.log(n_candidates)


def share_of_rank(rank: int, n_candidates: int) -> float:
    """In proportion to 1 / (r (r + 1)), for a ranking that was made without the certified rows."""
    return math.log((n_candidates + 1) / (n_candidates * rank * (rank + 1)))


def share_in_default_range(sharing: str, values: Sequence[Any] | Array, index: int) -> float:
    """For a range that the certified rows themselves suggested, as its path declares.

    Size d gets 1 / (d (d + 1)), which holds whichever sizes the range came to have.
    """
    if sharing == "equal":
        return equal_share(len(values))
    if not is_count(values[index]):
        raise ValueError("criterion='bound' needs this parameter's param_range in advance.")
    size = int(values[index])
    return -math.log(size * (size + 1))
