"""Which parameter of a grid the candidates run along, so that a path may serve them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from skcv_theory._typing import Estimator
from skcv_theory._utils.failures import Failure, attempt, warn
from skcv_theory._utils.pipelines import innermost
from skcv_theory._utils.rows import Rows, configured
from skcv_theory.paths.routes import Router, default_params, has_path, is_number
from skcv_theory.protocols import NotNested


class Axis(NamedTuple):
    """The parameter along which a family's series run. `values=None` is the default range."""

    param: str
    values: Sequence[Any] | None


# Given an estimator and the grid's other parameters, it picks the axis, if there is one.
AxisRule = Callable[[Estimator, Mapping[str, Sequence[Any]]], Axis | None]


def is_path_param(estimator: Estimator, param: str) -> bool:
    """Whether `param` belongs to the last step, and that has a path over it."""
    prefix, last = innermost(estimator)
    return param.startswith(prefix) and has_path(last, param.removeprefix(prefix))


def owner_of(estimator: Estimator, param: str) -> tuple[Estimator, str]:
    """The part of `estimator` that has a parameter, and its own name for it."""
    owner, _, name = param.rpartition("__")
    return estimator.get_params().get(owner) if owner else estimator, name


def complexity_axis(param_name: str | None, param_range: Sequence[Any] | None) -> AxisRule:
    """The selectors' rule: the named parameter, or else the family's complexity parameter."""

    def axis(estimator: Estimator, grid: Mapping[str, Sequence[Any]]) -> Axis | None:
        names = default_params(estimator) if param_name is None else (param_name,)
        if given := [name for name in names if name in grid]:
            if param_range is not None:
                warn(f"param_grid gives values for {given[0]}, which replace param_range there.")
            return Axis(given[0], grid[given[0]])
        if not names:
            return None
        # Boosters take parameters that they list only once they are set.
        probe = attempt(partial(configured, estimator, {names[0]: None}))
        if isinstance(probe, Failure) and names[0] not in estimator.get_params():
            raise ValueError(
                f"param_name={names[0]!r} is not a parameter of {type(estimator).__name__}, "
                f"which has {sorted(estimator.get_params())}."
            )
        if param_range is None and not is_path_param(estimator, names[0]):
            owner, name = owner_of(estimator, names[0])
            raise ValueError(
                f"{name} of {type(owner).__name__} has no default range. Give param_range."
            )
        return Axis(names[0], param_range)

    return axis


def most_saving_axis(rows: Rows, share: str) -> AxisRule:
    """`PathSearchCV`'s rule: the parameter whose path spares the most fits."""

    def axis(estimator: Estimator, grid: Mapping[str, Sequence[Any]]) -> Axis | None:
        prefix, last = innermost(estimator)
        names = [name for name in grid if len(grid[name]) > 1 and is_path_param(estimator, name)]

        def share_of_fits_left(name: str) -> float:
            n_shared = sum(map(is_number, grid[name]))
            others = [other for other in grid if other != name and other.startswith(prefix)]
            inner_names = [other.removeprefix(prefix) for other in others]
            n_nested = [
                _is_nested(
                    last, dict(zip(inner_names, values, strict=True)), name, prefix, rows, share
                )
                for values in product(*(grid[other] for other in others))
            ]
            return 1 - float(np.mean(n_nested)) * (n_shared - 1) / len(grid[name])

        if not names:
            return None
        best = names[0] if len(names) == 1 else min(names, key=share_of_fits_left)
        return Axis(best, grid[best])

    return axis


def _is_nested(
    last: Estimator, settings: dict[str, Any], name: str, prefix: str, rows: Rows, share: str
) -> bool:
    """A forecast from the settings. Steps before `last` may change the rows, so it ignores some."""
    rows = Rows(np.zeros((len(rows), 1)), rows.y) if prefix else rows
    outcome = attempt(
        Router(configured(last, settings), name.removeprefix(prefix), rows, share).check
    )
    return not (isinstance(outcome, Failure) and isinstance(outcome.error, NotNested))
