"""Opening what earlier releases pickled. Only the package's `__init__` imports this folder.

This file says where the classes that they name are found today, and `migrations` updates their
state.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.multiclass import type_of_target

from skcv_theory._legacy import migrations  # noqa: F401  # importing it registers them

_STEPS = "classifiers._steps.segmentation"
# Both sides are below `skcv_theory`.
_MOVED = {
    "_core.seeds.ShuffledFolds": "_legacy.ShuffledFolds",
    "bounds.certificate.Certificate": "Certificate",
    "bounds.certificate.Certificates": "Certificates",
    "bounds.effective_dimension.EffectiveDimension": "EffectiveDimension",
    "bounds.error_bound.ClassCount": "bounds.error_report.ClassCount",
    "bounds.error_bound.ErrorBound": "ErrorBound",
    "bounds.evidence.Evidence": "certificates.predictions.HoldoutPredictions",
    "certificates.risk_table.RiskTable": "RiskTable",
    "classifiers._halfspaces.driver.Level": "_legacy.migrations.OldTuple",
    "classifiers._halfspaces.path.HalfspacePath": "classifiers.rule_path.RulePath",
    "classifiers._scorecards.driver.FittedCard": "_legacy.migrations.OldTuple",
    "classifiers._scorecards.path.ScorecardPath": "classifiers.rule_path.RulePath",
    "classifiers._scorecards.rates.Tally": "_legacy.migrations.OldTuple",
    "classifiers._steps.many_classes.ManyClassSegmentations": f"{_STEPS}.ManyClassSegmentations",
    "classifiers._steps.path.IntervalPath": "classifiers.interval_path.IntervalPath",
    "classifiers._steps.two_classes.TwoClassSegmentations": f"{_STEPS}.TwoClassSegmentations",
    "classifiers._steps.two_classes._Ends": f"{_STEPS}._Ends",
    "search.candidates.CandidateList": "_legacy.migrations.OldObject",
    "search.candidates.Series": "_legacy.migrations.OldObject",
    "search.plan.Obstacles": "_legacy.migrations.OldTuple",
    "search.simplicity.Simplicity": "_legacy.migrations.OldTuple",
    "search.table.ScoreTable": "_legacy.migrations.OldObject",
    "selection.candidates.Candidates": "_legacy.migrations.OldObject",
    "selection.certifying.Grounds": "_legacy.migrations.OldObject",
    "selection.gamma_curve.GammaCurve": "GammaCurve",
    "selection.holdout.HoldoutComplexitySelector": "HoldoutComplexitySelector",
    "selection.learning_curve.LearningCurvePrediction": "LearningCurvePrediction",
    "selection.out_of_fold.OutOfFold": "_legacy.migrations.OldObject",
    "selection.path_search.PathSearchCV": "PathSearchCV",
    "selection.penalized.PenalizedComplexitySelector": "PenalizedComplexitySelector",
    "theory.model_classes.SizeReadOff": "theory.SizeFoundByFit",
}


class ShuffledFolds(KFold):
    """The splitter through which 0.2.0 seeded a `TargetEncoder`."""

    _has_independent_rows = True

    def __init__(self, n_splits: int, target_type: str, random_state: int) -> None:
        super().__init__(n_splits, shuffle=True, random_state=random_state)
        self.target_type = target_type

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        has_classes = type_of_target(y) in ("binary", "multiclass")
        kind = StratifiedKFold if has_classes and self.target_type != "continuous" else KFold
        return kind(self.n_splits, shuffle=True, random_state=self.random_state).split(X, y)


def register_old_names() -> None:
    """Put each class under its old name in `sys.modules`, which is where `pickle` looks."""
    for old, new in _MOVED.items():
        old_module, old_name = f"skcv_theory.{old}".rsplit(".", 1)
        new_module, new_name = f"skcv_theory.{new}".rsplit(".", 1)
        setattr(_module(old_module), old_name, getattr(import_module(new_module), new_name))


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        _module(name.rpartition(".")[0])
        sys.modules[name] = ModuleType(name)
    return sys.modules[name]
