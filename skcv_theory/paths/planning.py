"""Which candidates of one estimator share a fit, and why the others do not.

Everywhere, `estimator` is no Pipeline, and `share` is "none", "exact", "cuts" or "close". Each
allows all that the one before it does; "cuts" adds the cuts of trees.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.pipelines import innermost, learner_of
from skcv_theory._utils.rows import Rows, single_output
from skcv_theory.paths.boosters import catboost, lightgbm, scikit_learn, xgboost
from skcv_theory.paths.families import solvers, svm, trees
from skcv_theory.paths.families.bagging import BaggingPath
from skcv_theory.paths.families.linear import LassoPath, RidgePath
from skcv_theory.paths.families.neighbors import NeighborsPath, Weightings
from skcv_theory.paths.families.transformers import KBestPath, PCAPath
from skcv_theory.paths.family import (
    NO_STAND_IN,
    Columns,
    EarlyStoppingMonitor,
    Family,
    OwnPath,
    PlannedFit,
    Sharing,
    StandIn,
    TransformerPath,
)
from skcv_theory.paths.values import Values, thinned
from skcv_theory.protocols import NotNested

# Every family that is known. An estimator's first one here names its default parameter.
FAMILIES: tuple[type[Family], ...] = (
    scikit_learn.GradientBoostingPath,
    scikit_learn.HistogramBoostingPath,
    scikit_learn.AdaBoostPath,
    xgboost.XGBoostPath,
    lightgbm.LightGBMPath,
    catboost.CatBoostPath,
    trees.ForestSize,
    trees.LeafCount,
    trees.Pruning,
    trees.Depth,
    trees.SplitSize,
    trees.ImpurityDecrease,
    BaggingPath,
    NeighborsPath,
    RidgePath,
    LassoPath,
    svm.SupportVectors,
    solvers.LogisticAlpha,
    solvers.LinearC,
    PCAPath,
    KBestPath,
    Weightings,
    solvers.Iterations,
)
MOST_SEPARATE_FITS_BY_DEFAULT = 50


def ways_to_share(estimator: Estimator, share: str) -> list[Sharing]:
    """The sets of parameters over which this type of estimator can share work."""
    if share == "none":
        return []
    # An estimator's own path replaces every way that a known family has over its parameter.
    replaced = set(OwnPath.param_names(estimator))
    return [
        way
        for family in _families_of(estimator)
        for way in family.ways(estimator, share)
        if family is OwnPath or replaced.isdisjoint(way.params)
    ]


def why_not_shared(
    estimator: Estimator, params: Collection[str], rows: Rows, share: str
) -> str | None:
    """Why candidates that differ in `params` will get separate fits, if it is known already."""
    if share == "none":
        return "share='none' asks for them"
    family = _family_that_shares(estimator, params, share)
    if family is None:
        reason = f"{type(estimator).__name__} has no one-fit path over {' and '.join(params)}"
        if _family_that_shares(estimator, params, "close") is None:
            return reason
        return (
            f"{reason} that is exact; share='close' allows one that differs by a solver's "
            "tolerance, by ties or by random draws"
        )
    if size_param(estimator) is None and single_output(rows.y) is None:
        return "there is no y" if rows.y is None else "y has several outputs"
    try:
        family.check_type(estimator)
        for param in params:
            family.check(estimator, param, rows)
    except NotNested as refusal:
        return str(refusal)
    return None


def plan_fits(
    estimator: Estimator, columns: Columns, rows: Rows, share: str
) -> Iterator[PlannedFit]:
    """Fit the paths that serve a table of candidates, one at each step, and name the rest.

    Each candidate comes once. A shared fit that fails leaves its candidates to separate fits.
    """
    family = _family_that_shares(estimator, columns, share)
    if (refusal := why_not_shared(estimator, columns, rows, share)) is not None:
        n_candidates = len(next(iter(columns.values())))
        yield PlannedFit.separate(np.arange(n_candidates), refusal)
    else:
        assert family is not None
        yield from family.plan(estimator, columns, rows, share)


def plan_default_range(
    estimator: Estimator,
    param: str,
    rows: Rows,
    share: str,
    monitor: EarlyStoppingMonitor | None = None,
) -> tuple[Values, PlannedFit]:
    """The whole range with its one fit, or else fewer values, because each costs a fit."""
    family = family_of(estimator, param)
    if family is None or not family.has_default_range:
        raise ValueError(
            f"{param} of {type(estimator).__name__} has no default range. Give param_range."
        )
    refusal = why_not_shared(estimator, [param], rows, share)
    if refusal is None:
        try:
            path = family.default_path(estimator, param, rows, share, monitor)
        except NotNested as reason:
            refusal = str(reason)
        else:
            return path.values, PlannedFit.on(path, np.arange(len(path.values)))
    whole = np.asarray(family.default_range(estimator, param, rows))
    values = whole[places_to_keep(estimator, param, whole, MOST_SEPARATE_FITS_BY_DEFAULT)].tolist()
    return values, PlannedFit.separate(np.arange(len(values)), refusal)


def places_to_keep(estimator: Estimator, param: str, values: Values, most: float) -> Ints:
    """At most `most` places in a default range.

    A booster may end its fit by itself, on each split at another round. Its rounds are thinned up
    to the cap, so that all splits keep the same ones.
    """
    up_to_cap = known_range(estimator, param) if stops_early(estimator, param) else None
    places = thinned(len(values if up_to_cap is None else up_to_cap), most)
    return places[places < len(values)]


def family_of(estimator: Estimator, param: str) -> type[Family] | None:
    """The first family that knows `param`."""
    families = _families_of(estimator)
    return next((family for family in families if param in family.param_names(estimator)), None)


def has_default_range(estimator: Estimator, param: str) -> bool:
    family = family_of(estimator, param)
    return family is not None and family.has_default_range


def known_range(estimator: Estimator, param: str) -> Values | None:
    """The default range, where the settings alone give it."""
    family = family_of(estimator, param)
    return None if family is None else family.known_range(estimator, param)


def stops_early(estimator: Estimator, param: str) -> bool:
    """Whether `param` is a booster's number of rounds, whose path takes a monitor."""
    family = family_of(estimator, param)
    return family is not None and family.stops_early


def stand_in(estimator: Estimator) -> StandIn:
    """For a whole model, by its learner's first family. A subclass has none."""
    prefix, learner = learner_of(estimator)
    families = _families_of_type(type(learner))  # type: ignore[arg-type]
    if not families or type(learner) not in families[0].kinds():
        return NO_STAND_IN
    settings, times_cheaper = families[0].stand_in(learner)
    return StandIn({prefix + name: value for name, value in settings.items()}, times_cheaper)


def size_param(step: Estimator) -> str | None:
    """The parameter over which a step before a Pipeline's last one has a path."""
    families = _families_of(step)
    return next((family.param for family in families if issubclass(family, TransformerPath)), None)


def default_params(estimator: Estimator) -> tuple[str, ...]:
    """The spellings of the last step's complexity parameter, if it has one. The first is usual."""
    prefix, last = innermost(estimator)
    if hasattr(last, "complexity_param"):
        return (prefix + last.complexity_param,)
    for family in _families_of(last):
        is_usual = family.has_default_range and not issubclass(family, TransformerPath)
        if is_usual and (names := family.param_names(last)):
            return tuple(prefix + name for name in names)
    return ()


def _family_that_shares(
    estimator: Estimator, params: Collection[str], share: str
) -> type[Family] | None:
    """The first family with a way to share over all of `params`."""
    for family in _families_of(estimator):
        if any(set(params) <= set(way.params) for way in family.ways(estimator, share)):
            return family
    return None


def _families_of(estimator: Estimator) -> tuple[type[Family], ...]:
    """`OwnPath` comes first. It names no parameter of an estimator that has no such path."""
    return OwnPath, *_families_of_type(type(estimator))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _families_of_type(kind: type) -> tuple[type[Family], ...]:
    return tuple(family for family in FAMILIES if issubclass(kind, family.kinds()))
