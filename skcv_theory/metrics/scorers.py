"""Any scikit-learn scorer as a metric, by replaying a model's responses to it."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags, TargetTags

from skcv_theory._typing import Array, Floats
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.metrics.base import Metric, Statistic
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.recorded import RESPONSE_METHODS, Recorded
from skcv_theory.metrics.scorer_fields import MADE_SCORER as MADE_SCORER
from skcv_theory.metrics.scorer_fields import fields_of


@dataclass(frozen=True)
class Replayed(Metric):
    """The scorer is called once for each weighting, which must hold whole counts."""

    scorer: Any
    given_name: str | None = None
    task = None
    methods = RESPONSE_METHODS

    @property
    def name(self) -> str:
        name = getattr(fields_of(self.scorer).function, "__name__", "")
        return self.given_name or (name if name.isidentifier() else "score")

    @property
    def greater_is_better(self) -> bool:  # type: ignore[override]
        return fields_of(self.scorer).sign > 0

    def value(self, outcomes: Outcomes, weights: Floats | None = None) -> float:
        return self.sign * self._score(outcomes, np.arange(len(outcomes.targets)))

    def statistic(self, outcomes: Outcomes) -> Statistic:
        rows, sign = np.arange(len(outcomes.targets)), self.sign

        def score(counts: Floats) -> float:
            found = attempt(lambda: self._score(outcomes, rows.repeat(counts.astype(np.int64))))
            return math.nan if isinstance(found, Failure) else sign * found

        def scores(weights: Floats) -> Floats:
            with warnings.catch_warnings(action="ignore"):  # of resamples that lack a class
                return np.array([score(counts) for counts in weights])

        return scores

    def extremes(self, targets: Targets) -> tuple[float, float]:
        return -math.inf, math.inf

    def quantity(self, targets: Targets) -> str:
        return self.name

    def baseline(self, targets: Targets, weights: Floats | None = None) -> float | None:
        with warnings.catch_warnings(action="ignore"):
            found = attempt(lambda: Metric.baseline(self, targets))
        return None if isinstance(found, Failure) else found

    def _score(self, outcomes: Outcomes, rows: Array) -> float:
        targets = outcomes.targets
        kind = "regressor" if targets.classes is None else "classifier"
        model = Recorded(
            Tags(estimator_type=kind, target_tags=TargetTags(required=True)),
            targets.classes,
            lambda method: outcomes.response(method)[rows],
            methods=[*outcomes.responses, *outcomes.failures],
        )
        return float(self.scorer(model, rows, targets.y[rows]))
