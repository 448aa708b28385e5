"""LightGBM by its number of rounds. The package is imported only for one of its own estimators."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.utils import check_array

from skcv_theory._typing import Array, Estimator, Floats, Table
from skcv_theory._utils.pipelines import loaded_classes
from skcv_theory._utils.rows import Rows, configured, n_rows_of
from skcv_theory.paths.boosters.rounds import (
    MOST_LEAF_INDICES,
    RawScores,
    RoundsPath,
    check_callbacks,
    check_no_other_alias,
    check_not_continued,
    exp,
    of_both_classes,
    own_early_stopping,
    softmax,
)
from skcv_theory.paths.family import EarlyStoppingMonitor
from skcv_theory.protocols import NotNested, Responses

# Any of these overrides `n_estimators`.
_ROUND_ALIASES = (
    *("num_iterations", "num_iteration", "n_iter", "max_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round"),
)
_STOPPING = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_NOT_ADDED_UP = {
    "dart": "changes its earlier rounds as it goes on",
    **dict.fromkeys(["rf", "random_forest"], "averages its trees in place of adding them"),
}
_WITHOUT_LINK = ("", "custom", "regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LINKS = {
    **dict.fromkeys(["poisson", "gamma", "tweedie"], exp),
    "cross_entropy": expit,
    "multiclass": softmax,
}
# Costs in units of one row's walk through one tree.
_READING_A_TREE, _STARTING_A_PREDICTION = 1500, 3000


class LightGBMPath(RoundsPath):
    rate_names = ("eta", "shrinkage_rate", "learning_rate")
    trees: "_BoosterTrees"

    @classmethod
    def kinds(cls) -> tuple[type, ...]:
        return loaded_classes("lightgbm", "LGBMClassifier", "LGBMRegressor")

    @classmethod
    def param_names(cls, estimator: Estimator) -> tuple[str, ...]:
        in_use = [alias for alias in _ROUND_ALIASES if hasattr(estimator, alias)]
        return tuple(dict.fromkeys([*in_use, "n_estimators", *_ROUND_ALIASES]))

    @classmethod
    def own_rounds(cls, estimator: Estimator) -> int:
        return getattr(estimator, cls.param_names(estimator)[0])

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        from lightgbm import log_evaluation

        params = estimator.get_params()
        check_no_other_alias(params, _ROUND_ALIASES, param)
        for name in ("boosting_type", "boosting", "boost"):
            if (fault := _NOT_ADDED_UP.get(str(params.get(name)).lower())) is not None:
                raise NotNested(
                    f"{name}={params[name]!r} {fault}; set {name}='gbdt' to share one fit"
                )
        if str(params.get("pred_early_stop")).lower() in ("true", "+"):
            raise NotNested("pred_early_stop skips trees; leave it out to share one fit")
        for name in _STOPPING:
            if params.get(name) not in (None, 0, -1):
                raise own_early_stopping(name)
        check_callbacks(rows.fit_params.get("callbacks"), [type(log_evaluation())])
        check_not_continued(rows, "init_model")

    def fit_rounds(self, size: int) -> Estimator:
        return self._fit(size, lambda progress: None)

    def fit_monitored(self, monitor: EarlyStoppingMonitor) -> Estimator:
        from lightgbm.callback import EarlyStopException

        cap, offered, responses = len(self.values), 0, self.on(monitor.X)

        def offer_rounds(progress: Any) -> None:
            nonlocal offered
            size = progress.iteration + 1
            # Many trees are cheaper to predict at once, so rounds wait until one could be the last.
            if size >= min(monitor.horizon, cap):
                if not self.offer(monitor, responses, offered, size):
                    # No best round is named, or LightGBM would drop the later ones.
                    raise EarlyStopException(-1, progress.evaluation_result_list)
                offered = size

        return self._fit(cap, offer_rounds)

    def _fit(self, size: int, after_round: Callable[[Any], None]) -> Estimator:
        def callback(progress: Any) -> None:
            if progress.iteration == 0:
                self.trees = _BoosterTrees(progress.model)
            self.trees.kept.append(progress.model.current_iteration())
            after_round(progress)

        callbacks = [*(self.rows.fit_params.get("callbacks") or ()), callback]
        callback.order = 100  # type: ignore[attr-defined]  # after LightGBM has kept its records
        self.largest = configured(self.estimator, {self.param: size})
        rows = replace(self.rows, fit_params=self.rows.fit_params | {"callbacks": callbacks})
        return rows.fit_in_place(self.largest)

    def on(self, X: Table) -> Responses:
        return _LightGBMResponses(self, X)

    def model(self, index: int) -> Estimator:
        if self.values[index] == getattr(self.largest, self.param):
            return self.largest
        return self.checked(self._cut, index)

    def _cut(self, size: int) -> Estimator:
        whole = self.largest.booster_
        text = whole.model_to_string(num_iteration=self.trees.kept[size - 1])
        n_fitted = whole.params["num_iterations"]
        text = text.replace(f"[num_iterations: {n_fitted}]", f"[num_iterations: {size}]")
        booster = type(whole)(model_str=text)
        booster.params = whole.params | {"num_iterations": size}
        booster.best_iteration = whole.best_iteration
        records, booster.best_score = {}, {}
        for name, metrics in self.largest.evals_result_.items():
            records[name] = {metric: history[:size] for metric, history in metrics.items()}
            booster.best_score[name] = {key: history[size - 1] for key, history in metrics.items()}

        model = copy(self.largest)
        state = vars(model)
        state.update(_Booster=booster, _evals_result=records, _best_score=booster.best_score)
        state["_other_params"] = dict(state["_other_params"])  # `set_params` writes into it
        return model.set_params(**{self.param: size})


class _BoosterTrees:
    """A booster's trees, during its fit and after it.

    An iteration is a round that was kept: LightGBM drops a round in which no tree splits, and
    sampling can let later rounds split again. `kept[k - 1]` counts the iterations after k rounds.
    """

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.kept: list[int] = []
        self._leaf_values: dict[int, list[float]] = {}

    def predict(self, X: Table, start: int, stop: int, **options: bool) -> Array:
        # The thread count is global, so any other would carry over into a running fit.
        threads = self.booster.params["num_threads"]
        return self.booster.predict(X, start, stop - start, num_threads=threads, **options)

    def terms(self, X: Table, start: int) -> Iterator[Floats]:
        """What each iteration adds to the raw scores, with a column for each of its trees."""
        width, n_rows, stop = self.booster.num_model_per_iteration(), n_rows_of(X), self.kept[-1]
        if "is_linear=1" in self._first_iteration:
            for first in range(start, stop):
                yield self.predict(X, first, first + 1, raw_score=True).reshape(n_rows, width)
            return
        step = max(MOST_LEAF_INDICES // (n_rows * width), 1)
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

    @cached_property
    def _objective(self) -> list[str]:
        lines = (line for line in self._first_iteration if line.startswith("objective="))
        return next(lines, "").removeprefix("objective=").split(" ")

    @property
    def link(self) -> Callable[[Floats], Floats] | None:
        """The objective's function from raw scores to predictions, if it is a known one."""
        name, *options = self._objective
        if name in _WITHOUT_LINK:
            return (lambda raw: np.sign(raw) * raw * raw) if "sqrt" in options else np.copy
        if name in ("binary", "multiclassova"):
            slope = float(options[-1].removeprefix("sigmoid:"))
            return lambda raw: expit(slope * raw)
        return _LINKS.get(name)


class _LightGBMResponses(Responses):
    """A few sizes are predicted one by one, and many from one pass through the trees."""

    path: LightGBMPath

    def get(self, index: int, method: str = "predict") -> Array:
        model, trees = self.path.largest, self.path.trees
        n_iterations = trees.kept[self.path.values[index] - 1]
        is_raw = method == "decision_function" and hasattr(model, method)
        is_probability = method == "predict_proba" and self._classifies
        if not (is_raw or is_probability or method == "predict"):
            return super().get(index, method)
        link = np.copy if is_raw else trees.link
        if link is None or not self._is_worth_a_pass:
            output = trees.predict(self._rows, 0, n_iterations, raw_score=is_raw)
        else:
            output = link(self._raw_scores.after(n_iterations))
        # Under an objective of the user's own, a classifier gives raw scores for every method.
        if is_raw or not self._classifies or trees.booster.params["objective"] == "none":
            return output
        if method == "predict_proba":
            return of_both_classes(output)
        codes = output > 1.0 - output if output.ndim == 1 else output.argmax(axis=1)
        return self._classes.take(codes)

    @cached_property
    def _rows(self) -> Table:
        """The rows as the estimator's own `predict` reads them."""
        from lightgbm import __version__

        if is_pandas_dataframe(self.X):
            return _as_numbers(self.X, self.path.trees.booster.pandas_categorical)
        if hasattr(self.X, "columns") and not __version__.startswith("4.6."):
            return self.X
        return check_array(self.X, accept_sparse=True, ensure_all_finite=False)

    @cached_property
    def _is_worth_a_pass(self) -> bool:
        sizes, n_rows = self.path.values, n_rows_of(self._rows)
        one_by_one = len(sizes) * (n_rows * (sizes[0] + sizes[-1]) / 2 + _STARTING_A_PREDICTION)
        return one_by_one > sizes[-1] * (n_rows + _READING_A_TREE)

    @cached_property
    def _raw_scores(self) -> RawScores:
        return RawScores(partial(self.path.trees.terms, self._rows))

    @cached_property
    def _classifies(self) -> bool:
        return is_classifier(self.path.largest)

    @cached_property
    def _classes(self) -> Array:
        return np.unique(self.path.rows.y)  # `classes_` cannot be read until the fit is over


def _as_numbers(frame: Table, categories: list[list[Any]] | None) -> Table:
    """Encode a pandas frame once, where LightGBM would at each prediction. It refuses the rest."""
    columns = [column.array for _, column in frame.items()]
    others = [column for column in columns if column.dtype.name != "category"]
    is_numeric = all(column.dtype.kind in "biuf" for column in others)
    if categories is None or len(columns) - len(others) != len(categories) or not is_numeric:
        return frame
    numbers, known = np.empty(frame.shape), iter(categories)
    for place, column in enumerate(columns):
        if column.dtype.name == "category":
            codes = column.set_categories(next(known)).codes
            numbers[:, place] = np.where(codes < 0, np.nan, codes)
        else:
            numbers[:, place] = column.to_numpy(np.float64, na_value=np.nan)
    return numbers
