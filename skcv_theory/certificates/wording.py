"""How reports name models, round numbers and show themselves in a notebook."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any

from sklearn.pipeline import Pipeline

from skcv_theory._typing import Estimator
from skcv_theory._utils.pages import TextTable, page_html
from skcv_theory.theory.tails import as_written

FORMAT = 1
_ALMOST_ALL = 1 - 1e-13


def model_name(estimator: Estimator, chosen: dict[str, Any] | None = None) -> str:
    """The estimator's name on one line, with the parameters that were `chosen` for it."""
    settings, prefix, is_replaced = dict(chosen or {}), "", False
    while isinstance(estimator, Pipeline):
        step, estimator = settings.pop(f"{prefix}steps", estimator.steps)[-1]
        is_replaced |= prefix + step in settings
        estimator = settings.pop(prefix + step, estimator)
        prefix += f"{step}__"
    name = one_line(estimator) if is_replaced else type(estimator).__name__
    listed = ", ".join(
        f"{key.removeprefix(prefix)}={one_line(value)}" for key, value in settings.items()
    )
    if is_replaced or (prefix and any(hasattr(value, "fit") for value in settings.values())):
        name += f" with {listed}" if listed else ""
    elif listed:
        name += f"({listed})"
    return ("a Pipeline ending in " if prefix else "") + name


def unseen_labels(n_candidates: int) -> str:
    """What every statement from a holdout assumes, and no code can check."""
    return (
        "no earlier step (preprocessing, feature selection, an outer search, the fit) saw these "
        "rows' labels or was chosen by them"
    ) + (", beyond the counted candidates" if n_candidates > 1 else "")


def choice_among(n_candidates: int) -> list[str]:
    """The clause about tuning, if there was any."""
    return [f"corrected for choosing among {n_candidates:,} candidates"] * (n_candidates > 1)


def percent_up(rate: float) -> str:
    """A bound as a percentage, rounded up so that the printed claim is true too."""
    decimals = 2 if rate == 0 else max(2, -math.floor(math.log10(abs(rate))) - 1)
    scaled = math.ceil(as_written(rate) * 100 * 10**decimals)
    return f"{scaled / 10**decimals:.{decimals}f}%"


def percent_exact(share: float) -> str:
    """A share as it was given. One below 1 never reads 100%."""
    return f"{100 * (min(share, _ALMOST_ALL) if share < 1 else share):.13g}%"


def percent_confidence(delta: float) -> str:
    """`1 - delta`, which never reads 100%, even where the difference rounds to 1."""
    return percent_exact(min(1 - delta, _ALMOST_ALL))


def rounded(value: float, side: int = 0, *, percent: bool = False) -> str:
    """About four digits: rounded up if `side` is 1 and down if -1, so that a claim stays true."""
    if math.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
    exact = Decimal(repr(float(value))).scaleb(2 if percent else 0)
    decimals = max(2, -exact.adjusted()) if percent else max(0, 3 - exact.adjusted())
    rounding = (ROUND_HALF_EVEN, ROUND_CEILING, ROUND_FLOOR)[side]
    shown = exact.quantize(Decimal(1).scaleb(-decimals), rounding, Context(prec=400))
    return "0" + "%" * percent if value == 0 else f"{shown:,f}" + "%" * percent


def as_html(sentence: str, values: Iterable[Sequence[str]]) -> str:
    """The sentence above a table of named values."""
    return page_html([sentence, TextTable([], list(map(list, values)), "<<")])


def one_line(value: Any) -> str:
    return " ".join(str(value).split())
