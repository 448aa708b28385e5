"""Which values of a parameter give the simpler model."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Array, Estimator, Floats
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory.paths.routes import family_of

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


class Simplicity(NamedTuple):
    """The order of one parameter's values. `direction` is "smaller", "larger" or "first"."""

    direction: str = "first"
    zero_is_unlimited: bool = False

    @classmethod
    def of(
        cls, owner: Estimator, name: str, values: Sequence[Any] | None, simpler: str = "auto"
    ) -> "Simplicity":
        """For the parameter that `owner` itself calls `name`. None stands for a default range."""
        if not all(value is None or isinstance(value, Real) for value in values or ()):
            if simpler in ("smaller", "larger"):
                raise ValueError(
                    f"simpler={simpler!r} needs numbers in param_range; use simpler='first'."
                )
            return cls()
        if simpler == "auto":
            simpler = "larger" if _larger_is_simpler(owner, name) else "smaller"
        return cls(simpler, name in _UNLIMITED_FROM_ZERO_DOWN)

    def complexities(self, values: Sequence[Any] | Array) -> Floats:
        """A key for each value that rises with complexity. No limit is the most complex."""
        if self.direction == "first":
            return np.arange(len(values), dtype=np.float64)
        if not isinstance(values, np.ndarray | range):
            values = [np.nan if value is None else min(value, _LARGEST) for value in values]
        numbers = np.asarray(values, dtype=np.float64)
        is_unlimited = np.isnan(numbers) | (self.zero_is_unlimited & (numbers <= 0))
        return np.where(is_unlimited, np.inf, -numbers if self.direction == "larger" else numbers)


def _larger_is_simpler(owner: Estimator, name: str) -> bool:
    if (family := family_of(owner, name)) is not None:
        return family.larger_is_simpler
    if name == "gamma":  # a kernel's gamma goes the other way
        return isinstance(owner, loaded_classes("xgboost", "XGBModel"))
    return name in _LARGER_IS_SIMPLER
