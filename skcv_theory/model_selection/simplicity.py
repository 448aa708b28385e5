"""Which values of a parameter give the simpler model."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory.paths.planning import family_of

_LARGER_IS_SIMPLER = frozenset(
    [
        *("alpha", "ccp_alpha", "n_neighbors", "radius", "reg_param", "var_smoothing"),
        *("min_impurity_decrease", "min_samples_leaf", "min_samples_split"),
        *("min_weight_fraction_leaf", "l2_regularization", "reg_alpha", "reg_lambda"),
        # The boosters' own words.
        *("min_child_samples", "min_child_weight", "min_data_in_leaf", "min_sum_hessian_in_leaf"),
        *("min_split_gain", "min_gain_to_split", "min_split_loss", "path_smooth"),
        *("lambda", "lambda_l1", "lambda_l2", "l2_leaf_reg", "cat_l2", "cat_smooth"),
    ]
)
_UNLIMITED_FROM_ZERO_DOWN = frozenset(["max_depth", "max_leaves"])
_LARGEST = 1e308


def simpler_direction(
    owner: Estimator, name: str, values: Sequence[Any] | Array | None, simpler: str = "auto"
) -> str:
    """Which values are simpler: "smaller", "larger" or "first". `owner` calls the parameter `name`.

    `values=None` stands for a default range.
    """
    if values is not None and not all(value is None or isinstance(value, Real) for value in values):
        if simpler in ("smaller", "larger"):
            raise ValueError(
                f"simpler={simpler!r} needs numbers in param_range; use simpler='first'."
            )
        return "first"
    if simpler == "auto":
        return "larger" if _larger_is_simpler(owner, name) else "smaller"
    return simpler


def complexities(param: str, values: Sequence[Any] | Array, simpler: str) -> Floats:
    """A key for each value that rises with complexity. No limit is the most complex."""
    if simpler == "first":
        return np.arange(len(values), dtype=np.float64)
    if not isinstance(values, np.ndarray | range):
        values = [np.nan if value is None else min(value, _LARGEST) for value in values]
    numbers = np.asarray(values, dtype=np.float64)
    is_unlimited = np.isnan(numbers)
    if param.rpartition("__")[2] in _UNLIMITED_FROM_ZERO_DOWN:
        is_unlimited |= numbers <= 0
    return np.where(is_unlimited, np.inf, -numbers if simpler == "larger" else numbers)


def _larger_is_simpler(owner: Estimator, name: str) -> bool:
    if (family := family_of(owner, name)) is not None:
        return family.larger_is_simpler
    if name == "gamma":  # a kernel's gamma goes the other way
        return isinstance(owner, loaded_classes("xgboost", "XGBModel"))
    return name in _LARGER_IS_SIMPLER
