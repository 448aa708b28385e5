"""What all boosters share: fitting under a watch, and checking a model that was cut."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import indexable

from skcv_theory._typing import Array, Estimator
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, copy_of, take_rows
from skcv_theory.paths.family import LARGEST_SIZE, EarlyStoppingMonitor, FamilyPath
from skcv_theory.protocols import NotNested, Responses

_CHECKED_ROWS = 64


class RoundsPath(FamilyPath):
    """A booster's path. The model of k rounds is the first k rounds of any larger one."""

    param = "n_estimators"
    stops_early = True

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        """The number of rounds that the estimator is set to."""
        return getattr(estimator, cls.param)

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> Sequence[int] | None:
        return _up_to(cls.own_rounds(estimator), param)

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> Sequence[int]:
        return _up_to(cls.own_rounds(estimator), param)

    def default_values(self) -> Sequence[Any] | Array:
        return self.values

    def fit_largest(
        self, values: Sequence[Any] | None, watch: EarlyStoppingMonitor | None
    ) -> Estimator:
        # Until the fit is over, the entry at index i is the model of i + 1 rounds.
        cap = self.own_rounds(self.estimator) if values is None else values[-1]
        self.values = _up_to(cap, self.param)
        if watch is None:
            return self.fit_rounds(len(self.values))
        # Building a model in the middle of a fit can disturb it: XGBoost then seeds itself anew.
        return self.grow(watch) if watch.needs_models else self.fit_watched(watch)

    def fit_rounds(self, size: int) -> Estimator:
        return self.rows.fit(self.estimator, **{self.param: size})

    def fit_watched(self, watch: EarlyStoppingMonitor) -> Estimator:
        """Fit until the watch has enough. A family whose library has a callback overrides this."""
        return self.grow(watch)

    def grow(self, watch: EarlyStoppingMonitor) -> Estimator:
        """Fit larger and larger members, and offer the watch the rounds that each one adds."""
        self.n_fits, reached, cap = 0, 0, len(self.values)
        while reached < cap:
            size = min(self.next_size(reached, max(watch.horizon, reached + 1)), cap)
            self.largest = self.fit_larger(reached, size)
            if not self.offer(watch, self.on(watch.X), reached, size):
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
        self, watch: EarlyStoppingMonitor, responses: Responses, after: int, size: int
    ) -> bool:
        """Offer the sizes above `after`, up to `size`. Returns whether the watch wants more."""
        return all(
            watch.wants_more(index + 1, partial(responses.get, index), partial(self.model, index))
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
        expected = self.on(copy_of(X)).get(index, method)

        def cut_if_right() -> Estimator | None:
            model = cut(int(self.values[index]))
            is_right = np.array_equal(getattr(model, method)(X), expected, equal_nan=True)
            return model if is_right else None

        model = attempt(cut_if_right)
        return self.refitted(index) if model is None or isinstance(model, Failure) else model


def _up_to(cap: int, param: str) -> range:
    return range(1, check_count(param, cap, 1, LARGEST_SIZE) + 1)


def aliases_in(estimator: Estimator, aliases: Sequence[str]) -> list[str]:
    params = estimator.get_params()
    return [alias for alias in aliases if alias in params]


def check_no_other_alias(estimator: Estimator, aliases: Sequence[str], param: str) -> None:
    for alias in aliases_in(estimator, aliases):
        if alias != param:
            raise NotNested(f"{alias} also sets the number of rounds; leave it out, or tune it")


def check_not_continued(rows: Rows, name: str) -> None:
    if rows.fit_params.get(name) is not None:
        raise NotNested(f"{name} continues an earlier model; leave it out to share one fit")


def own_early_stopping(setting: str) -> NotNested:
    return NotNested(
        f"{setting} lets the booster choose its own number of rounds; "
        "leave it out to share one fit, and use patience to stop early"
    )
