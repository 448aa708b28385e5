"""What is known of a family of estimators, and what their paths have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array, Estimator, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, safe_for
from skcv_theory.paths.values import Values, as_list, is_number, is_size
from skcv_theory.protocols import ComplexityPath, NotNested, Responses, offers

Settings: TypeAlias = dict[str, Any]
# Candidates as a table: a column for each parameter, which may be an array of millions of values.
Columns: TypeAlias = Mapping[str, Values]


class Sharing(NamedTuple):
    """A way to share work."""

    params: tuple[str, ...]  # candidates that differ only in these are planned together
    one_fit: tuple[str, ...]  # candidates that differ only in these come from one fit
    is_exact: bool  # False: a result depends on which fit it was cut from

    @property
    def needing_own_fits(self) -> list[str]:
        """The parameters whose values share some work, such as a kernel, but not a fit."""
        return [name for name in self.params if name not in self.one_fit]


class PlannedFit(NamedTuple):
    """Some candidates, with the path that was fitted for them, or the reason that there is none.

    Planning and fitting go together, because only a fit shows which candidates it can serve.
    """

    positions: Ints  # among the candidates that were planned
    path: ComplexityPath | None
    entries: Ints | None  # each position's index on the path
    why_separate: str | None = None

    @classmethod
    def on(cls, path: ComplexityPath, positions: Values) -> "PlannedFit":
        """A path with one entry for each of `positions`, in their order."""
        return cls(np.asarray(positions, dtype=np.int64), path, np.arange(len(positions)))

    @classmethod
    def separate(cls, positions: Values, reason: str | Failure) -> "PlannedFit":
        """Separate fits, for a reason that may be the failure of a shared one."""
        if isinstance(reason, Failure) and isinstance(reason.error, NotNested):
            reason = str(reason.error)
        elif isinstance(reason, Failure):
            reason = f"the shared fit failed with {type(reason.error).__name__}"
        return cls(np.asarray(positions, dtype=np.int64), None, None, reason)


class StandIn(NamedTuple):
    """A small model that ranks among its like much as the real one does."""

    settings: Settings  # those in which it differs
    times_cheaper: float  # roughly


NO_STAND_IN = StandIn({}, 1.0)


class EarlyStoppingMonitor(Protocol):
    """Scores a booster on other rows while it grows, and says when to stop."""

    X: Table  # as the booster takes it
    needs_models: bool  # the scorer wants an estimator, not only its responses

    @property
    def horizon(self) -> int:
        """The size up to which it wants rounds, whatever they score."""

    def wants_more(
        self, size: int, respond: Callable[[str], Array], model: Callable[[], Estimator]
    ) -> bool:
        """Offer every size in rising order; one that was offered before is passed over.

        `respond(method)` is that size's `predict`, `predict_proba` or `decision_function` on `X`.
        `model()` is the fitted estimator of that size, and is called only if `needs_models`.
        """


class Family:
    """What is known of one parameter of some estimators. It is used as a class.

    `ways` offers what could be shared, `check` declines settings that break that, and `plan` makes
    the fits. The rest gives a selector its default range.
    """

    estimators: ClassVar[tuple[type, ...]]
    param: str
    is_exact: ClassVar[bool] = True  # False: equal to separate fits but for tolerance or ties
    larger_is_simpler: ClassVar[bool | None] = False  # None: the parameter's name has to tell
    stops_early: ClassVar[bool] = False  # whether its path takes a monitor
    has_default_range: ClassVar[bool] = True
    delta_sharing: Literal["by_size", "equal"] = "by_size"  # as in `ComplexityPath`

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        """The exact types that it serves. It must not import an optional package."""
        return cls.estimators

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        """The parameter's spellings. The first is the one to tune if the user names none."""
        return (cls.param,)

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        """The ways of sharing that `share` allows."""
        names = cls.param_names(estimator) if cls.is_exact or share == "close" else ()
        return [Sharing((name,), (name,), cls.is_exact) for name in names]

    @classmethod
    def check_type(cls, estimator: Estimator) -> None:
        """Raise `NotNested` unless the estimator fits and predicts as the path expects."""
        if type(estimator) not in cls.kinds():
            name = type(estimator).__name__
            raise NotNested(f"{name} is a subclass, which may fit in another way")

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        """Raise `NotNested`, with the reason, if a setting or the input breaks the nesting."""

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> Values | None:
        """The default range, where the settings alone give it."""
        return None

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Values | None:
        """The default range for separate fits, if any. It must work also where `check` raises."""
        return cls.known_range(estimator, param)

    @classmethod
    def default_path(
        cls,
        estimator: Estimator,
        param: str,
        rows: Rows,
        share: str,
        monitor: EarlyStoppingMonitor | None,
    ) -> ComplexityPath:
        """One fit for the whole default range."""
        raise NotNested(f"each value of {param} needs a fit of its own")

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        """Serve candidates that differ in the parameters of one of the `ways`, a fit at a time."""
        raise NotImplementedError

    @classmethod
    def stand_in(cls, estimator: Estimator) -> StandIn:
        """What takes its place in the first round of a race. An invalid size or rate has none."""
        return NO_STAND_IN


class FamilyPath(Family, ComplexityPath):
    """A family whose path over one number is read off its largest member.

    Making an instance fits that member. "Largest" means most complex, as at the least penalty.

    `values` are distinct and rising, or None for the default range. Under a `monitor` the fit may
    end early, but `values` still lists every size up to the cap, since each has a share of delta.
    """

    smallest: ClassVar[int] = 1  # the least valid value

    def __init__(
        self,
        estimator: Estimator,
        param: str,
        rows: Rows,
        values: Sequence[Any] | None,
        monitor: EarlyStoppingMonitor | None = None,
    ) -> None:
        self.estimator, self.param, self.rows = estimator, param, rows
        chosen = self.default_range(estimator, param, rows) if values is None else values
        assert chosen is not None
        self.values = chosen
        self.largest = self.fit_largest()

    @classmethod
    def values_by_fit(cls, estimator: Estimator, rows: Rows, values: list[Any]) -> list[list[Any]]:
        """Divide rising numbers among shared fits. Those that are left out get separate fits."""
        return [[value for value in values if is_size(value, cls.smallest)]]

    @classmethod
    def default_path(
        cls,
        estimator: Estimator,
        param: str,
        rows: Rows,
        share: str,
        monitor: EarlyStoppingMonitor | None,
    ) -> ComplexityPath:
        return cls(estimator, param, rows, None, monitor)

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        ((param, column),) = columns.items()

        def divide(numbers: list[Any]) -> list[list[Any]]:
            return cls.values_by_fit(estimator, rows, sorted(numbers))

        def fit_path(values: list[Any]) -> ComplexityPath:
            return cls(estimator, param, rows, values)

        return _plan_along(param, column, divide, fit_path)

    def fit_largest(self) -> Estimator:
        return self.rows.fit(self.estimator, **{self.param: self.values[-1]})

    def model(self, index: int) -> Estimator:
        """A shallow copy of the largest member with another value, for a subclass to cut."""
        return relabelled(self.largest, {self.param: self.values[index]})

    def refitted(self, index: int) -> Estimator:
        """Fit a member again, with the same seed, where it cannot be cut out."""
        self.n_fits += 1
        return self.rows.fit(self.estimator, **{self.param: self.values[index]})


class EnsemblePath(ComplexityPath):
    """A path whose models take time in proportion to their trees or rounds."""

    @property
    def n_members(self) -> Ints:
        """For each entry."""
        return np.asarray(self.values)


class TransformerPath(FamilyPath):
    """The path of a step that stands before the last one of a Pipeline."""

    @abstractmethod
    def training_output(self, index: int) -> Table:
        """What `fit_transform` of a separate fit at `values[index]` returns for `rows`."""


class OwnPath(Family):
    """Any estimator that brings its own path, by the protocol `OffersPath`."""

    larger_is_simpler = None

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        param = getattr(estimator, "complexity_param", None)
        return (param,) if param is not None and hasattr(estimator, "fit_path") else ()

    @classmethod
    def check_type(cls, estimator: Estimator) -> None:
        if not offers(estimator, "fit_path"):
            name = type(estimator).__name__
            raise NotNested(f"{name} replaces the fit or predict that its path was written for")

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Values:
        return cls._fit_path(estimator, rows, None).values

    @classmethod
    def default_path(
        cls,
        estimator: Estimator,
        param: str,
        rows: Rows,
        share: str,
        monitor: EarlyStoppingMonitor | None,
    ) -> ComplexityPath:
        return cls._fit_path(estimator, rows, None)

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        def in_one_fit(numbers: list[Any]) -> list[list[Any]]:
            # Where 5 and 5.0 both occur, 5.0 may be invalid, and must not pass for 5.
            integers_first = sorted(numbers, key=lambda number: not _key(number)[1])
            return [sorted(dict.fromkeys(integers_first))]

        ((param, column),) = columns.items()
        return _plan_along(param, column, in_one_fit, partial(cls._fit_path, estimator, rows))

    @staticmethod
    def _fit_path(estimator: Estimator, rows: Rows, values: list[Any] | None) -> ComplexityPath:
        return estimator.fit_path(rows.copy_of_X(), rows.y, values, **rows.fit_params)


class StagedResponses(Responses):
    """Responses that come stage by stage. Asking in rising order makes one pass."""

    methods: ClassVar[tuple[str, ...]] = ("predict", "predict_proba", "decision_function")

    def __init__(self, path: ComplexityPath, X: Table) -> None:
        super().__init__(path, X)
        # By method: the stages to come, the size that was reached, and the response there.
        self._passes: dict[str, tuple[Iterator[Array], int, Array]] = {}

    @abstractmethod
    def stages(self, method: str) -> Iterator[Array]:
        """The responses at sizes 1, 2, 3 and so on. The last one stands for all larger sizes."""

    def get(self, index: int, method: str = "predict") -> Array:
        if method not in self.methods:
            return super().get(index, method)
        size = self.path.values[index]
        if method not in self._passes or self._passes[method][1] > size:
            stages = self.stages(method)
            self._passes[method] = stages, 1, next(stages)
        stages, reached, response = self._passes[method]
        while reached < size and (following := next(stages, None)) is not None:
            reached, response = reached + 1, following
        self._passes[method] = stages, reached, response
        return response


class SeparateFit(ComplexityPath):
    """An ordinary fit, as the path of one candidate."""

    values = (None,)

    def __init__(self, fitted: Estimator) -> None:
        self.fitted = fitted

    def model(self, index: int) -> Estimator:
        return self.fitted

    def on(self, X: Table) -> Responses:
        return _SeparateResponses(self, X)


class _SeparateResponses(Responses):
    def get(self, index: int, method: str = "predict") -> Array:
        model = self.path.model(index)
        return getattr(model, method)(safe_for(model, self.X))

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        return self.get(index, method)


def setting(estimator: Estimator, settings: Settings, name: str) -> Any:
    """A candidate's value of a parameter: its own, else the estimator's, else "absent"."""
    return settings[name] if name in settings else getattr(estimator, name, "absent")


def relabelled(model: Estimator, settings: Settings) -> Estimator:
    """A shallow copy of a fitted model, with other values of some parameters."""
    model = copy(model)
    model.__dict__.update(settings)
    return model


def each_candidate(columns: Columns) -> list[Settings]:
    """The rows of the table."""
    table = zip(*map(as_list, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in table]


def values_of(candidates: list[Settings]) -> list[Any]:
    """A path's `values`: plain for one parameter, and tuples for several."""
    rows = [tuple(candidate.values()) for candidate in candidates]
    return [row[0] if len(row) == 1 else row for row in rows]


def is_sparse(X: Table) -> bool:
    """Whether scikit-learn takes X as sparse, as it does a frame of sparse columns."""
    return issparse(X) or hasattr(getattr(X, "sparse", None), "to_coo")


def _plan_along(
    param: str,
    column: Values,
    values_by_fit: Callable[[list[Any]], list[list[Any]]],
    fit: Callable[[list[Any]], ComplexityPath],
) -> Iterator[PlannedFit]:
    """Serve a column of one parameter by paths over rising numbers.

    `values_by_fit` divides the column's distinct numbers among the fits, and `fit` makes a path.
    """
    distinct, codes = _distinct(column)
    keys = [_key(value) for value in distinct]
    is_unserved = np.ones(len(codes), dtype=bool)
    for values in filter(None, values_by_fit(list(filter(is_number, distinct)))):
        accepted = set(map(_key, values))
        for fitted_values, path in _fit_or_halve(fit, list(dict.fromkeys(values))):
            entry_of = {value: entry for entry, value in enumerate(fitted_values)}
            by_distinct = [entry_of.get(key[0], -1) if key in accepted else -1 for key in keys]
            entries = np.array(by_distinct)[codes]  # -1 where this path does not serve
            positions = np.flatnonzero(entries >= 0)
            is_unserved[positions] = False
            if isinstance(path, Failure):
                yield PlannedFit.separate(positions, path)
            else:
                yield PlannedFit(positions, path, entries[positions])
    if (unserved := np.flatnonzero(is_unserved)).size:
        example = distinct[codes[unserved[0]]]
        yield PlannedFit.separate(unserved, f"one fit cannot serve {param}={example}")


def _fit_or_halve(
    fit: Callable[[list[Any]], ComplexityPath], values: list[Any]
) -> Iterator[tuple[list[Any], ComplexityPath | Failure]]:
    """One fit, or halves of the values where it fails, so that a bad value fails alone."""
    outcome = attempt(partial(fit, values))
    has_failed = isinstance(outcome, Failure) and not isinstance(outcome.error, NotNested)
    if not has_failed or len(values) == 1:
        yield values, outcome
        return
    middle, has_any_path = len(values) // 2, False
    for some, path in _fit_or_halve(fit, values[:middle]):
        has_any_path |= not isinstance(path, Failure)
        yield some, path
    if has_any_path:
        yield from _fit_or_halve(fit, values[middle:])
    else:  # the fault is not in one value, so more halving would only repeat it
        yield values[middle:], outcome


def _distinct(column: Values) -> tuple[list[Any], Ints]:
    """The distinct values of a column, where 5 and 5.0 are two, and each entry's place in them."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        numbers, codes = np.unique(column, return_inverse=True)
        return numbers.tolist(), codes
    distinct: list[Any] = []
    place_of: dict[tuple[Any, bool | None], int] = {}
    places = []
    for value in as_list(column):
        place = place_of.setdefault(_key(value), len(distinct))
        if place == len(distinct):
            distinct.append(value)
        places.append(place)
    return distinct, np.array(places, dtype=np.int64)


def _key(value: Any) -> tuple[Any, bool | None]:
    """A number and whether it is an integer. Anything else is equal only to itself."""
    if type(value) is int:  # the quick case, since a range can have millions
        return value, True
    return (value, isinstance(value, Integral)) if is_number(value) else (id(value), None)
