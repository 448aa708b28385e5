"""The cards or linear rules of every size that one search finds."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np

from skcv_theory._typing import Estimator, Floats
from skcv_theory._utils.stored import Stored
from skcv_theory.protocols import ComplexityPath

__all__ = ["RulePath"]

FittedRule: TypeAlias = dict[str, Any]  # "error_rate", and whatever else the estimator adopts


class RulePath(Stored, ComplexityPath):
    """What `fit_path` of a `ScorecardClassifier` or a `SparsePerceptron` returns.

    `template` has seen the table's columns and classes, and lacks only a rule. `rules` has one for
    each size, in order, and the last stands for all larger sizes.
    """

    def __init__(
        self, template: Estimator, rules: dict[int, FittedRule], values: Sequence[int]
    ) -> None:
        self.template, self.rules, self.values = template, rules, list(values)
        if template.class_weight is None:
            self.training_errors = error_curve(rules, max(values))[np.subtract(values, 1)]

    def model(self, index: int) -> Estimator:
        model = deepcopy(self.template)
        setattr(model, model.complexity_param, self.values[index])
        return model._adopt(self.rules)


def rule_of_size(rules: dict[int, FittedRule], size: int) -> FittedRule:
    """A copy of the best rule of at most that size."""
    return deepcopy(rules[min(size, max(rules))])


def error_curve(rules: dict[int, FittedRule], largest: int) -> Floats:
    """Entry d - 1 is the error rate at size d, or NaN where no rule is so small."""
    errors = np.full(largest, np.nan)
    for size, rule in rules.items():
        errors[size - 1 :] = rule["error_rate"]
    return errors
