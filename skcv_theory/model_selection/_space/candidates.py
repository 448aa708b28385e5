"""What a search tries: series of settings, which of them are simpler, and the flat list."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier

from skcv_theory._typing import Array, Estimator, Floats, Ints
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import configured
from skcv_theory._utils.seeds import SEED_LIMIT, seeded, seeded_value
from skcv_theory.certificates.wording import value_text
from skcv_theory.paths.family import Settings
from skcv_theory.paths.planning import family_of, stand_in
from skcv_theory.paths.values import is_number

_CONSTANTS = (str, int, float, np.number, type(None))

# A list, a range or an array, or None until a fit has found a default range.
SeriesValues: TypeAlias = Any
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


@dataclass(frozen=True)
class Series:
    """Models with the same `settings` and one of `values` for `param`, or with no `param` just one.

    `values` is None until a fit has found the default range.
    """

    settings: Settings
    param: str | None = None
    values: SeriesValues = (None,)
    simpler: str = "first"  # which values give the simpler model: "smaller", "larger" or "first"
    kind: int = 0  # values can be compared only among the series of one kind of model
    precedence: tuple[float, ...] = ()  # the complexities of the settings, which break ties
    is_added: bool = False  # the values are sizes of our own choice, so all are one setting

    def __len__(self) -> int:
        return 1 if self.values is None else len(self.values)

    def params(self, offset: int) -> Settings:
        if self.param is None or self.values is None:
            return dict(self.settings)
        return self.settings | {self.param: value_at(self.values, offset)}

    def complexities(self) -> Floats:
        if self.param is None or self.values is None:
            return np.zeros(1)
        return complexities(self.param, self.values, self.simpler)


class Candidate(NamedTuple):
    """One model to try, or with a `param` a whole range of them.

    A range is never listed value by value, as a path can have millions. Its `values` are None
    until a fit has found them.
    """

    number: int  # in the flat list
    series: int  # the number of its series
    start: int  # its offset there
    settings: Settings
    param: str | None = None
    values: SeriesValues = None
    # In a `FitBatch`, `settings` hold only what shapes the fit. These are put back after it:
    spelling: Settings | None = None  # the user's form of settings that were made canonical
    threshold: float | None = None  # of a `FixedThresholdClassifier`

    @property
    def lacks_range(self) -> bool:
        return self.param is not None and self.values is None


@dataclass(frozen=True)
class SearchSpace:
    """An estimator and the series of its settings, with seeds for whatever the user left open."""

    given: Estimator  # the user's own, which is never changed
    estimator: Estimator  # a clone, with its seeds
    series: list[Series]
    seeded_values: dict[int, Any]  # by the id of a setting's value: that value with its seeds
    seed: int | None  # for what a value leaves unseeded, as a number of folds does

    @classmethod
    def of(
        cls,
        given: Estimator,
        series: list[Series],
        rngs: tuple[np.random.Generator, np.random.Generator] | None,
    ) -> Self:
        """`rngs` seed the estimator, and the estimators among the values."""
        if not series:
            raise ValueError("No fits were performed, as there are no candidates.")
        if rngs is None:
            return cls(given, clone(given), series, {}, None)
        estimator, rng = seeded(given, rngs[0]), rngs[1]
        seed, seeded_values = int(rng.integers(SEED_LIMIT)), {}
        for each in series:
            listed_values = each.values if _is_listed(each) else ()
            for value in (*each.settings.values(), *listed_values):
                if id(value) not in seeded_values and not is_number(value):
                    seeded_values[id(value)] = seeded_value(value, rng, is_classifier(given))
        return cls(given, estimator, series, seeded_values, seed)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The flat list: a candidate for each value that is listed, and one for a whole range."""
        flat: list[Candidate] = []
        for number, series in enumerate(self.series):
            if _is_listed(series):
                for offset in range(len(series)):
                    flat.append(Candidate(len(flat), number, offset, series.params(offset)))
            else:
                settings, param, values = series.settings, series.param, series.values
                flat.append(Candidate(len(flat), number, 0, settings, param, values))
        return flat

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """For each candidate, the number of its series, and its offset there."""
        flat = self.candidates
        return np.array([each.series for each in flat]), np.array([each.start for each in flat])

    def varies(self, param: str) -> bool:
        """Whether the candidates differ in it."""
        first = token(self.series[0].settings.get(param))
        return any(
            one.param == param or token(one.settings.get(param)) != first for one in self.series
        )

    def with_seeds(self, settings: Settings) -> Settings:
        return {name: self.seeded_values.get(id(value), value) for name, value in settings.items()}

    def build(self, settings: Settings) -> Estimator:
        """An unfitted model."""
        model = copy_with(self.estimator, self.with_seeds(settings))
        sets_folds = any(name.rpartition("__")[2] == "cv" for name in settings)
        if self.seed is not None and sets_folds:
            return seeded(model, np.random.default_rng(self.seed))
        return model

    def stand_in(self, candidate: Candidate) -> tuple[Candidate, float]:
        """The small model that a race tries in its place, and how many times cheaper that is."""
        smaller = attempt(lambda: stand_in(self.build(candidate.settings)))
        if isinstance(smaller, Failure):  # its own fit will say what is wrong with it
            return candidate, 1.0
        settings = candidate.settings | smaller.settings
        return candidate._replace(settings=settings), smaller.times_cheaper


def copy_with(unfitted: Estimator, settings: Settings) -> Estimator:
    """As `configured`, for a clone of our own that was never fitted.

    If it holds only constants, a shallow copy is a clone. That costs far less, which counts where
    a fit takes a millisecond.
    """
    values = (*vars(unfitted).values(), *settings.values())
    if not all(isinstance(value, _CONSTANTS) for value in values):
        return configured(unfitted, settings)
    return copy(unfitted).set_params(**settings) if settings else copy(unfitted)


def value_at(values: SeriesValues, offset: int) -> Any:
    """An entry, as one of Python's own numbers if it comes from an array of numbers."""
    is_numeric = isinstance(values, np.ndarray) and values.dtype != object
    return values[offset].item() if is_numeric else values[offset]


def is_estimator(value: Any) -> bool:
    if isinstance(value, list | tuple):  # such as a Pipeline's steps
        return any(map(is_estimator, value))
    return hasattr(value, "fit") and not isinstance(value, type)


def slots_of(estimator: Estimator) -> set[str]:
    """The parameters that hold an estimator."""
    return {name for name, value in estimator.get_params().items() if is_estimator(value)}


def parts_of(settings: Settings, slots: set[str]) -> Settings:
    """The settings that put estimators into a model, or take them out of its `slots`."""
    return {name: value for name, value in settings.items() if name in slots or is_estimator(value)}


def token(value: Any) -> Any:
    """A hashable stand-in that is equal only for values that are surely the same setting."""
    return (type(value), value) if isinstance(value, str | int | float | np.number) else id(value)


def levels_of(values: Sequence[Any] | Array) -> tuple[list[Any], Ints]:
    """The distinct values in order, and each value's place among them.

    Numbers come first, then None, which mostly means no limit, and then the rest by their text.
    """

    def key(value: Any) -> tuple[int, Any]:
        if isinstance(value, Real):
            return 0, value
        return (1, 0) if value is None else (2, value_text(value))

    tokens = list(map(token, values))
    distinct = dict(zip(tokens, values, strict=True))
    in_order = sorted(distinct, key=lambda each: key(distinct[each]))
    place_of = {each: place for place, each in enumerate(in_order)}
    return [distinct[each] for each in in_order], np.array([place_of[each] for each in tokens])


def _is_listed(series: Series) -> bool:
    return isinstance(series.values, list | tuple)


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
    family = family_of(owner, name)
    if family is not None and family.larger_is_simpler is not None:
        return family.larger_is_simpler
    if name == "gamma":  # a kernel's gamma goes the other way
        return isinstance(owner, loaded_classes("xgboost", "XGBModel"))
    return name in _LARGER_IS_SIMPLER
