"""What all boosters share: early stopping, adding up trees, and checking a cut model."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import inv_boxcox
from sklearn.base import is_classifier
from sklearn.utils import indexable

from skcv_theory._typing import Estimator, Floats
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, copy_of, take_rows
from skcv_theory.paths.family import (
    NO_STAND_IN,
    EarlyStoppingMonitor,
    EnsemblePath,
    FamilyPath,
    Settings,
    StandIn,
)
from skcv_theory.paths.values import LARGEST_SIZE, is_positive, is_size
from skcv_theory.protocols import NotNested, Responses

MOST_LEAF_INDICES = 2**20  # held at a time
_CHECKED_ROWS = 64
_MOST_SPEED_UP, _HIGHEST_RATE = 4, 0.8  # of a stand-in's learning
_ROUNDS_TO_SET_UP = 8  # about what a fit costs before its first round


class RoundsPath(FamilyPath, EnsemblePath):
    """A booster's path. The model of k rounds is the first k rounds of any larger one.

    Under a monitor, `values` lists every size, but only those that it was offered may be asked for.
    Responses read their rows at the first question, so rows that cannot be predicted fail the
    monitor's scores and not the fit.
    """

    param = "n_estimators"
    stops_early = True
    rate_names: ClassVar[tuple[str, ...]] = ("learning_rate",)  # of those set, the last one counts
    default_rate: ClassVar[float | None] = None  # where none is set

    def __init__(
        self,
        estimator: Estimator,
        param: str,
        rows: Rows,
        values: Sequence[Any] | None,
        monitor: EarlyStoppingMonitor | None = None,
    ) -> None:
        self.estimator, self.param, self.rows = estimator, param, rows
        # Until the fit is over, the entry at index i is the model of i + 1 rounds.
        self.values = _up_to(self.own_rounds(estimator) if values is None else values[-1], param)
        if monitor is None:
            self.largest = self.fit_rounds(len(self.values))
        elif monitor.needs_models:  # building a model during a fit makes XGBoost seed itself anew
            self.largest = self.grow(monitor)
        else:
            self.largest = self.fit_monitored(monitor)
        if values is not None:
            self.values = values

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        """The number of rounds that the estimator is set to."""
        return getattr(estimator, cls.param)

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> Sequence[int]:
        return _up_to(cls.own_rounds(estimator), param)

    @classmethod
    def stand_in(cls, estimator: Estimator) -> StandIn:
        """Fewer rounds, at a rate that is as much higher."""
        params, rounds = estimator.get_params(deep=False), cls.own_rounds(estimator)
        names = [name for name in cls.rate_names if params.get(name) is not None]
        rate: Any = params[names[-1]] if names else cls.default_rate
        if not (is_size(rounds) and is_positive(rate) and rate < _HIGHEST_RATE):
            return NO_STAND_IN
        speed_up = min(_MOST_SPEED_UP, _HIGHEST_RATE / rate)
        rates = dict.fromkeys(names or cls.rate_names[:1], rate * speed_up)
        return cls.with_fewer_rounds(estimator, speed_up, rates)

    @classmethod
    def with_fewer_rounds(
        cls, estimator: Estimator, speed_up: float = _MOST_SPEED_UP, rates: Settings | None = None
    ) -> StandIn:
        rounds = cls.own_rounds(estimator)
        fewer = math.ceil(rounds / speed_up)
        settings = {cls.param_names(estimator)[0]: fewer} | (rates or {})
        return StandIn(settings, (rounds + _ROUNDS_TO_SET_UP) / (fewer + _ROUNDS_TO_SET_UP))

    def fit_rounds(self, size: int) -> Estimator:
        return self.rows.fit(self.estimator, **{self.param: size})

    def fit_monitored(self, monitor: EarlyStoppingMonitor) -> Estimator:
        """Fit until the monitor has enough. A library with a callback overrides this."""
        return self.grow(monitor)

    def grow(self, monitor: EarlyStoppingMonitor) -> Estimator:
        """Fit larger and larger members, and offer the monitor the rounds that each one adds."""
        self.n_fits, reached, cap = 0, 0, len(self.values)
        while reached < cap:
            size = min(self.next_size(reached, max(monitor.horizon, reached + 1)), cap)
            self.largest = self.fit_larger(reached, size)
            if not self.offer(monitor, self.on(monitor.X), reached, size):
                break
            reached = size
        return self.largest

    def next_size(self, reached: int, wanted: int) -> int:
        """Doubling keeps the cost of all fits within a small multiple of the last one's."""
        return max(2 * reached, wanted)

    def fit_larger(self, reached: int, size: int) -> Estimator:
        """The member of `size` rounds, when `largest` is that of `reached` rounds (or 0)."""
        self.n_fits += 1
        return self.fit_rounds(size)

    def offer(
        self, monitor: EarlyStoppingMonitor, responses: Responses, after: int, size: int
    ) -> bool:
        """Offer the sizes above `after`, up to `size`. Returns whether the monitor wants more."""
        return all(
            monitor.wants_more(index + 1, partial(responses.get, index), partial(self.model, index))
            for index in range(after, size)
        )

    def checked(self, cut: Callable[[int], Estimator], index: int) -> Estimator:
        """The result of `cut(size)` if it answers as the path does, and otherwise a new fit.

        A cut goes through the pickled state, whose layout its library does not promise. The check
        uses training rows, because nothing but the choice may look at the holdout.
        """
        some = np.arange(0, len(self.rows), max(len(self.rows) // _CHECKED_ROWS, 1))
        X = take_rows(indexable(self.rows.X)[0], some)
        method = "predict_proba" if hasattr(self.largest, "predict_proba") else "predict"
        alone = copy(self)
        alone.values = [self.values[index]]  # a single size is predicted by the library itself
        expected = alone.on(copy_of(X)).get(0, method)

        def cut_if_right() -> Estimator | None:
            model = cut(int(self.values[index]))
            is_right = np.array_equal(getattr(model, method)(X), expected, equal_nan=True)
            return model if is_right else None

        model = attempt(cut_if_right)
        return self.refitted(index) if model is None or isinstance(model, Failure) else model


class RawScores:
    """Rows' raw scores, added up round by round as the libraries add them, to the last bit.

    `terms(start)` yields what each round after the first `start` adds, as far as the fit has come,
    with a column for each output.
    """

    def __init__(self, terms: Callable[[int], Iterator[Floats]]) -> None:
        self._terms = terms
        self._pending: Iterator[Floats] = iter(())
        self._total: Any = 0.0
        self._reached = 0

    def after(self, size: int) -> Floats:
        """The sum of the first `size` rounds. Asking in rising order makes one pass."""
        if size < self._reached:
            self._pending, self._total, self._reached = iter(()), 0.0, 0
        while self._reached < size:
            if (term := next(self._pending, None)) is None:
                self._pending = self._terms(self._reached)
                term = next(self._pending)
            self._total, self._reached = self._total + term, self._reached + 1
        return self._total[:, 0] if self._total.shape[1] == 1 else self._total


def exp(values: Floats) -> Floats:
    """The C library's exponential, which LightGBM uses. NumPy's can differ in the last bit."""
    return inv_boxcox(values, 0)


def softmax(raw: Floats) -> Floats:
    powers = exp(raw - raw.max(axis=1, keepdims=True))
    return powers / powers.cumsum(axis=1)[:, -1:]  # `sum` would add in another order


def of_both_classes(positive: Floats) -> Floats:
    """Probabilities with a column for each class, where two classes came as one column."""
    return positive if positive.ndim == 2 else np.vstack((1.0 - positive, positive)).T


def _up_to(cap: int, param: str) -> range:
    return range(1, check_count(param, cap, 1, LARGEST_SIZE) + 1)


def check_no_other_alias(settings: Container[str], aliases: Sequence[str], param: str) -> None:
    for alias in aliases:
        if alias in settings and alias != param:
            raise NotNested(f"{alias} also sets the number of rounds; leave it out, or tune it")


def check_callbacks(callbacks: Any, harmless: Container[type]) -> None:
    for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
        if callback is not None and type(callback) not in harmless:
            raise own_early_stopping(f"the callback {type(callback).__name__}")


def check_not_continued(rows: Rows, name: str) -> None:
    if rows.fit_params.get(name) is not None:
        raise NotNested(f"{name} continues an earlier model; leave it out to share one fit")


def scales_a_class(booster: Estimator) -> bool:
    """Whether it weights a class in its loss, but may start from the unweighted rate."""
    params = booster.get_params(deep=False)
    is_unbalanced = any(map(params.get, ("is_unbalance", "unbalance", "unbalanced_sets")))
    is_scaled = params.get("scale_pos_weight") not in (None, 1)
    return is_classifier(booster) and (is_unbalanced or is_scaled)


def own_early_stopping(setting: str) -> NotNested:
    return NotNested(
        f"{setting} lets the booster choose its own number of rounds; "
        "leave it out to share one fit, and use patience to stop early"
    )
