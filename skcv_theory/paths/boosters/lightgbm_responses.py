"""LightGBM's responses at every size, from one pass of the rows through its trees."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, inv_boxcox
from sklearn.base import is_classifier
from sklearn.utils import check_array

from skcv_theory._typing import Array, Floats, Table
from skcv_theory._utils.rows import n_rows_of
from skcv_theory.protocols import Responses

_MOST_LEAF_INDICES = 2**20  # held at a time
_PLAIN_OBJECTIVES = {
    "",
    "custom",
    "regression",
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
}


class Trees:
    """A booster's trees, during its fit and after it.

    An iteration is a round that was kept: LightGBM drops a round in which no tree splits, and
    sampling can let later rounds split again. `kept[k - 1]` counts the iterations after k rounds.
    """

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.kept: list[int] = []
        self._leaf_values: dict[int, list[float]] = {}

    def record_round(self) -> None:
        self.kept.append(self.booster.current_iteration())

    def predict(self, X: Table, start: int, stop: int, **options: bool) -> Array:
        # The thread count is global, so any other would carry over into a running fit.
        threads = self.booster.params["num_threads"]
        return self.booster.predict(X, start, stop - start, num_threads=threads, **options)

    def terms(self, X: Table, start: int, stop: int) -> Iterator[Floats]:
        """What each iteration adds to the raw scores, with a column for each of its trees."""
        width, n_rows = self.booster.num_model_per_iteration(), n_rows_of(X)
        if "is_linear=1" in self._first_iteration:
            for first in range(start, stop):
                yield self.predict(X, first, first + 1, raw_score=True).reshape(n_rows, width)
            return
        step = max(_MOST_LEAF_INDICES // (n_rows * width), 1)
        for first in range(start, stop, step):
            leaves = self.predict(X, first, min(first + step, stop), pred_leaf=True).T.copy()
            for offset in range(0, len(leaves), width):
                term = np.empty((n_rows, width))
                for column, reached in enumerate(leaves[offset : offset + width]):
                    term[:, column] = self._values(first * width + offset + column, reached)
                yield term

    def _values(self, tree: int, leaves: Array) -> Floats:
        known = self._leaf_values.setdefault(tree, [])
        unknown = range(len(known), leaves.max() + 1)
        known.extend(self.booster.get_leaf_output(tree, leaf) for leaf in unknown)
        return np.array(known).take(leaves)

    @cached_property
    def _first_iteration(self) -> list[str]:
        return self.booster.model_to_string(num_iteration=1).splitlines()

    @property
    def link(self) -> Callable[[Floats], Floats] | None:
        """The objective's function from raw scores to predictions, if it is a known one."""
        line = next((line for line in self._first_iteration if line.startswith("objective=")), "")
        name, *options = line.removeprefix("objective=").split(" ")
        if name in _PLAIN_OBJECTIVES:
            return (lambda raw: np.sign(raw) * raw * raw) if "sqrt" in options else np.copy
        if name in ("binary", "multiclassova"):
            slope = float(options[-1].removeprefix("sigmoid:"))
            return lambda raw: expit(slope * raw)
        links = dict.fromkeys(["poisson", "gamma", "tweedie"], _exp)
        return (links | {"cross_entropy": expit, "multiclass": _softmax}).get(name)


class RoundResponses(Responses):
    """Trees are added one by one, as LightGBM adds them, so the sums agree to the last bit."""

    path: Any

    def __init__(self, path: Any, X: Table) -> None:
        from lightgbm import __version__

        # As in the estimator's own `predict`. Up to 4.6, a booster reads only pandas' frames.
        reads_any_frame = tuple(map(int, __version__.split(".")[:2])) > (4, 6)
        if not hasattr(X, "columns" if reads_any_frame else "iloc"):
            X = check_array(X, accept_sparse=True, ensure_all_finite=False)
        super().__init__(path, X)
        self._terms: Iterator[Floats] = iter(())
        self._raw: Any = 0.0
        self._reached = 0

    def get(self, index: int, method: str = "predict") -> Array:
        model, n_iterations = self.path.largest, self.path.trees.kept[self.path.values[index] - 1]
        if method == "decision_function" and hasattr(model, method):
            return self._raw_scores(n_iterations).copy()
        if method != "predict" and not (method == "predict_proba" and is_classifier(model)):
            return super().get(index, method)
        if self._link is None:
            output = self.path.trees.predict(self.X, 0, n_iterations)
        else:
            output = self._link(self._raw_scores(n_iterations))
        if not self._has_probabilities:
            return output
        if output.ndim == 1:
            output = np.vstack((1.0 - output, output)).T
        return output if method == "predict_proba" else self._classes[output.argmax(axis=1)]

    @cached_property
    def _link(self) -> Callable[[Floats], Floats] | None:
        return self.path.trees.link

    @cached_property
    def _has_probabilities(self) -> bool:
        """Under an objective of the user's own, a classifier gives raw scores."""
        is_own = self.path.trees.booster.params["objective"] == "none"
        return is_classifier(self.path.largest) and not is_own

    @cached_property
    def _classes(self) -> Array:
        return np.unique(self.path.rows.y)  # `classes_` cannot be read until the fit is over

    def _raw_scores(self, n_iterations: int) -> Floats:
        trees = self.path.trees
        if n_iterations < self._reached:
            self._terms, self._raw, self._reached = iter(()), 0.0, 0
        while self._reached < n_iterations:
            if (term := next(self._terms, None)) is None:
                self._terms = trees.terms(self.X, self._reached, trees.kept[-1])
            else:
                self._raw, self._reached = self._raw + term, self._reached + 1
        return self._raw[:, 0] if self._raw.shape[1] == 1 else self._raw


def _exp(values: Floats) -> Floats:
    """The C library's exponential, which LightGBM uses. NumPy's can differ in the last bit."""
    return inv_boxcox(values, 0)


def _softmax(raw: Floats) -> Floats:
    powers = _exp(raw - raw.max(axis=1, keepdims=True))
    return powers / powers.cumsum(axis=1)[:, -1:]  # `sum` would add in another order
