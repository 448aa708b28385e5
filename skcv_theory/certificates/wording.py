"""How reports name models, state their assumptions and round their numbers."""

import math
import re
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache
from inspect import isroutine, signature
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcv_theory._typing import Estimator
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.theory.tails import as_written

AT_OWN_MIX = "it holds at their class mix"
_ALMOST_ALL = 1 - 1e-13
_MOST_SETTINGS, _LONGEST_SETTING = 6, 80
_NOT_ABOUT_THE_MODEL = re.compile(
    "random_s(tate|eed)|n_jobs|thread_count|verbos.*|silent|copy(_X)?|allow_writing_files"
)


def model_name(estimator: Estimator, chosen: Mapping[str, Any] | None = None) -> str:
    """A model on one line, with the settings that were `chosen`, or else those that were changed.

    A fitted search goes by the name of its winner.
    """
    settings, prefix = dict(chosen or {}), ""
    while isinstance(estimator, Pipeline):
        # The settings may have replaced all the steps, or the last one.
        step, estimator = settings.pop(f"{prefix}steps", estimator.steps)[-1]
        if prefix + step in settings:
            estimator = settings.pop(prefix + step)
            settings = _changed_settings(estimator, f"{prefix}{step}__") | settings
        prefix += f"{step}__"
    if isinstance(estimator, FrozenEstimator):
        name = model_name(estimator.estimator)
    elif not settings and hasattr(estimator, "best_estimator_"):
        name = model_name(estimator.best_estimator_, getattr(estimator, "best_params_", None))
    else:
        settings = settings or _changed_settings(estimator, prefix)
        of_last_step = {
            key.removeprefix(prefix): value
            for key, value in settings.items()
            if key.startswith(prefix)
        }
        others = {key: value for key, value in settings.items() if not key.startswith(prefix)}
        name = type(estimator).__name__
        if of_last_step:
            name += f"({settings_text(of_last_step)})"
        if others:
            name += f" with {settings_text(others)}"
    pipeline = "a Pipeline ending in "
    return pipeline + name.removeprefix(pipeline) if prefix else name


def settings_text(params: Mapping[str, Any]) -> str:
    """Parameters as they are written in a call, with numbers to six digits."""
    listed = ", ".join(f"{name}={value_text(value)}" for name, value in params.items())
    return listed or "the estimator as it is"


def value_text(value: Any) -> str:
    if hasattr(value, "get_params") and not isinstance(value, type):
        return model_name(value)
    text = one_line(value.__name__ if isroutine(value) else value)
    if isinstance(value, str):
        return text
    text = re.sub(" at 0x[0-9a-fA-F]+", "", text)
    return re.sub(r"\d+\.\d{6,}(e[-+]\d+)?", lambda number: f"{float(number[0]):.6g}", text)


def key_text(key: Any) -> str:
    """A subgroup's value, or its values in several columns."""
    return ", ".join(key_texts(key))


def key_texts(key: Any) -> list[str]:
    parts = key if isinstance(key, tuple) else [key]
    return ["missing" if part is None else value_text(part) for part in parts]


def counted(n: float, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def at_threshold(threshold: float | None) -> str:
    """With all its digits, since a rounded one may lie on the other side of tied scores."""
    return "" if threshold is None else f" at the threshold {threshold!r}".removesuffix(".0")


def how_drawn(units: str) -> str:
    if units == "blocks":
        return "nearly independent blocks of a series without drift"
    return f"i.i.d. {units}"


def assumptions(
    drawn: str, if_stratified: str = "", *, is_chosen: bool = False, has_threshold: bool = False
) -> str:
    """What a statement from a holdout takes for granted, and no code can check, on one line."""
    unused = f"no {'other' if is_chosen else 'earlier'} step used"
    if has_threshold:
        unused = "set no model or threshold"
    caveat = f"; if stratified, {if_stratified}" if if_stratified else ""
    return f"Assumes {drawn} that {unused}{caveat}."


def if_errors_are_stratified(
    n_errors: int, n_rows: int, delta: float, is_two_sided: bool, otherwise: str
) -> str:
    """What becomes of Clopper-Pearson's limits on an error rate for rows drawn class by class.

    They hold at those rows' class mix by Hoeffding's inequality for unequal chances, apart from
    an upper limit with one right row, a lower one with one error, and a level above a quarter.
    """
    is_exception = n_errors == n_rows - 1 or (is_two_sided and n_errors == 1) or delta > 1 / 4
    return otherwise if is_exception else AT_OWN_MIX


def corrections(n_candidates: int, n_metrics: int = 1, n_subgroups: int = 1) -> list[str]:
    """The clause on what divides delta, if anything does."""
    counts = {
        "choosing among {:,} candidates": n_candidates,
        "{:,} metrics": n_metrics,
        "{:,} subgroups": n_subgroups,
    }
    reasons = " and ".join(words.format(n) for words, n in counts.items() if n > 1)
    return [f"corrected for {reasons}"] if reasons else []


def percent_up(rate: float) -> str:
    """A bound as a percentage, rounded up so that the printed claim is true too."""
    decimals = 2 if rate == 0 else max(2, -math.floor(math.log10(abs(rate))) - 1)
    scaled = math.ceil(as_written(rate) * 100 * 10**decimals)
    return f"{scaled / 10**decimals:.{decimals}f}%"


def percent_exact(proportion: float) -> str:
    """A proportion as it was given. One below 1 never reads 100%."""
    return f"{100 * (min(proportion, _ALMOST_ALL) if proportion < 1 else proportion):.13g}%"


def percent_confidence(delta: float) -> str:
    """`1 - delta`, rounded down to three digits of `delta`, so that it never reads 100%."""
    three_digits = Context(prec=3, rounding=ROUND_CEILING).create_decimal(f"{delta:.12g}")
    return percent_exact(min(float(1 - three_digits), _ALMOST_ALL))


def rounded(value: float, side: int = 0, *, percent: bool = False) -> str:
    """About four digits: rounded up if `side` is 1 and down if -1, so that a claim stays true."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "minus infinity"
    exact = Decimal(repr(float(value))).scaleb(2 if percent else 0)
    decimals = max(2, -exact.adjusted()) if percent else max(0, 3 - exact.adjusted())
    rounding = {0: ROUND_HALF_EVEN, 1: ROUND_CEILING, -1: ROUND_FLOOR}[side]
    shown = exact.quantize(Decimal(1).scaleb(-decimals), rounding, Context(prec=400))
    text = "0" if value == 0 else f"{shown:,f}"
    return f"{text}%" if percent else text


def one_line(value: Any) -> str:
    return " ".join(str(value).split())


def _changed_settings(estimator: Estimator, prefix: str) -> dict[str, Any]:
    """The first few parameters that are short, shape the model, and differ from their defaults."""
    params = attempt(lambda: estimator.get_params(deep=False))
    if isinstance(params, Failure):
        return {}
    defaults = _defaults(estimator.__class__)
    changed = [
        (prefix + name, value)
        for name, value in params.items()
        if not (_NOT_ABOUT_THE_MODEL.fullmatch(name) or isinstance(value, np.ndarray))
        and value is not defaults.get(name)
        and value_text(value) != value_text(defaults.get(name))
        and len(value_text(value)) <= _LONGEST_SETTING
    ]
    return dict(changed[:_MOST_SETTINGS])


@lru_cache(maxsize=128)
def _defaults(kind: type) -> dict[str, Any]:
    return {  # XGBoost's are those of its base classes
        name: parameter.default
        for base in reversed(kind.__mro__[:-1])
        for name, parameter in signature(base.__init__).parameters.items()  # type: ignore[misc]
    }
