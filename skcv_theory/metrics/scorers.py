"""scikit-learn's scorers and their functions, called on responses that are already known."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skcv_theory._typing import Array, Estimator, Floats, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.metrics.base import Metric, OfCounts, Statistic
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.scorer_fields import ScorerFields, fields_of, takes_sample_weight

RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")
# The range of a function of scikit-learn's, by the first of these words that its name holds.
_RANGES = {
    ("adjusted", "matthews", "kappa"): (-1.0, 1.0),
    ("d2_", "r2_", "explained_variance"): (-math.inf, 1.0),
    ("normalized_mutual_info", "hamming", "zero_one", "ranking_loss"): (0.0, 1.0),
    ("error", "loss", "deviance", "mutual_info", "likelihood"): (0.0, math.inf),
    ("ndcg",): (0.0, 1.0),
    ("dcg",): (-math.inf, math.inf),
    ("score",): (0.0, 1.0),
}
_MOST_REPEATS = 10  # of a row on average; larger whole weights are not turned into rows


class Recorded:
    """Answers with `respond(method)`, whatever rows it is shown.

    `pattern` is an estimator, fitted or not, whose tags and response methods this one has.
    """

    def __init__(
        self, pattern: Estimator, classes: Array | None, respond: Callable[[str], Array]
    ) -> None:
        self._pattern, self.classes_, self._respond = pattern, classes, respond

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._pattern)

    @available_if(lambda self: hasattr(self._pattern, "predict"))
    def predict(self, X: Table) -> Array:
        return self._respond("predict")

    @available_if(lambda self: hasattr(self._pattern, "predict_proba"))
    def predict_proba(self, X: Table) -> Array:
        return self._respond("predict_proba")

    @available_if(lambda self: hasattr(self._pattern, "predict_log_proba"))
    def predict_log_proba(self, X: Table) -> Array:
        return self._respond("predict_log_proba")

    @available_if(lambda self: hasattr(self._pattern, "decision_function"))
    def decision_function(self, X: Table) -> Array:
        return self._respond("decision_function")


@dataclass(frozen=True)
class ScorerMetric(Metric):
    """The scorer's function is called once for each weighting."""

    scorer: Any
    given_name: str | None = None
    task = None
    undefined_when = "its function says so, or gives NaN"

    @cached_property
    def fields(self) -> ScorerFields:
        return fields_of(self.scorer)

    @cached_property
    def takes_weights(self) -> bool:
        return takes_sample_weight(self.scorer)

    @property
    def name(self) -> str:
        name = getattr(self.fields.function, "__name__", "")
        settings = ", ".join(f"{k}={_shown(v)}" for k, v in self.fields.changed_settings().items())
        name = (name if name.isidentifier() else "score") + (f"({settings})" if settings else "")
        return self.given_name or name

    @property
    def methods(self) -> tuple[str, ...]:
        return self.fields.methods

    @property
    def greater_is_better(self) -> bool:  # type: ignore[override]
        return self.fields.sign > 0

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        y, response = outcomes.targets.y, self._response(outcomes)
        with warnings.catch_warnings():
            self._make_stand_ins_raise()
            try:
                if weights is None:
                    return self._call(y, response, np.ones(len(y)))
                return self._call(y, response, weights, self.takes_weights)
            except UndefinedMetricWarning:
                return math.nan

    def statistic(self, outcomes: Outcomes) -> Statistic:
        return self._statistic(outcomes, 1, self._make_stand_ins_raise)

    def scores(self, outcomes: Outcomes) -> Statistic:
        return self._statistic(outcomes, self.sign, lambda: None)

    def extremes(self, targets: Targets) -> tuple[float, float]:
        function, kwargs = self.fields.function, self.fields.kwargs
        if not getattr(function, "__module__", "").startswith("sklearn."):
            return -math.inf, math.inf
        if not kwargs.get("normalize", True):
            return 0.0, math.inf
        name = "adjusted" if kwargs.get("adjusted") else function.__name__
        found = (span for words, span in _RANGES.items() if any(word in name for word in words))
        return next(found, (-math.inf, math.inf))

    def quantity(self, targets: Targets) -> str:
        is_partial = self.name.startswith("roc_auc_score(") and "max_fpr" in self.name
        return self.name.replace("roc_auc_score", "partial ROC AUC ") if is_partial else self.name

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float | None:
        with warnings.catch_warnings(action="ignore"):
            found = attempt(lambda: Metric.baseline(self, targets, weights))
        return None if isinstance(found, Failure) else found

    def check_rows(self, outcomes: Outcomes) -> None:
        """Refuse a scorer with values of its own for each row, which a resample would misplace."""
        y, response = outcomes.targets.y, self._response(outcomes)
        held = [
            key
            for key, value in self.fields.changed_settings().items()
            if key == "sample_weight" or (key != "labels" and _length(value) == len(y))
        ]
        if not held:
            # A function may also hold them out of sight. It then fails on one row more.
            counts = np.ones(len(y))
            with warnings.catch_warnings(action="ignore"):
                rows = np.append(np.arange(len(y)), 0)
                longer = attempt(lambda: self._call(y[rows], response[rows], np.append(counts, 1)))
                if not isinstance(longer, Failure):
                    return
                self._call(y, response, counts)  # any other fault is raised as it is
        raise ValueError(
            f"The scorer holds values for each row ({', '.join(held) or 'in its function'}), which "
            "cannot follow their rows into a resample. Take them out of the scorer, and give "
            "weights as estimate_interval's sample_weight=."
        )

    def _statistic(self, outcomes: Outcomes, sign: int, set_up: Callable[[], None]) -> Statistic:
        y, response = outcomes.targets.y, self._response(outcomes)

        def score(weights: Array, weighs: bool) -> float:
            found = attempt(lambda: self._call(y, response, weights, weighs))
            return math.nan if isinstance(found, Failure) else sign * found

        def each(function: Callable[[Any], float], weightings: Any) -> Floats:
            with warnings.catch_warnings(action="ignore"):  # of resamples that lack a class
                set_up()
                return np.array(list(map(function, weightings)))

        if outcomes.targets.classes is None or y.ndim > 1 or self.methods != ("predict",):
            return lambda weights: each(
                partial(score, weighs=self.takes_weights and weights.mean() > _MOST_REPEATS),
                weights,
            )
        # One row stands for each pair of true and predicted label. Equal counts are scored once.
        pairs = outcomes.targets.codes * outcomes.targets.n_classes + outcomes.predicted
        _, first, bins = np.unique(pairs, return_index=True, return_inverse=True)
        y, response = y[first], response[first]
        # Counts go in as sample_weight, unless the function is seen to treat the two differently.
        of_all = partial(score, np.bincount(bins))
        weighs = self.takes_weights and math.isclose(*each(of_all, [False, True]))
        once = cache(lambda counts: score(np.frombuffer(counts), weighs))
        return OfCounts([bins], len(first), lambda counts: each(once, map(bytes, counts)))

    def _call(self, y: Array, response: Array, weights: Floats, weighs: bool = False) -> float:
        function, _, kwargs, _ = self.fields
        counts = weights.astype(np.int64)
        if not weighs and (counts == weights).all():
            rows = np.arange(len(y)).repeat(counts)
            return float(function(y[rows], response[rows], **kwargs))
        if not self.takes_weights:
            raise ValueError(f"{self.name} takes no sample_weight, so rows cannot be weighted.")
        rows = np.flatnonzero(weights)
        return float(function(y[rows], response[rows], **kwargs | {"sample_weight": weights[rows]}))

    def _response(self, outcomes: Outcomes) -> Array:
        """What the scorer gives its function: for two classes, the scores of one."""
        targets, method = outcomes.targets, outcomes.method_among(self.methods)
        if method == "predict" or targets.n_classes != 2 or targets.y.ndim > 1:
            return outcomes.response(method)
        argument = signature(self.fields.function).parameters.get("pos_label")
        label = self.fields.kwargs.get("pos_label", getattr(argument, "default", None))
        return outcomes.scores(1 if label is None else targets.code_of(label), [method])

    def _make_stand_ins_raise(self) -> None:
        # An average counts a class that is never predicted as 0 by convention, as ours do.
        if self.fields.kwargs.get("average", "binary") == "binary":
            warnings.simplefilter("error", UndefinedMetricWarning)


def _length(value: Any) -> int | None:
    is_column = isinstance(value, list | tuple | range) or getattr(value, "shape", ()) != ()
    return len(value) if is_column else None


def _shown(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:.10g}"
    return repr(value) if isinstance(value, str | bool | None) else "..."
