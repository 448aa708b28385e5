"""Warnings about a winner that is of no use, and about classes that a split lacks."""

import numpy as np

from skcv_theory._utils.failures import warn
from skcv_theory._utils.rows import Rows
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.model_selection.plan import Split
from skcv_theory.model_selection.results import Results

_MOST_NAMED = 5


def warn_of_unseen_classes(evidence: HoldoutPredictions, train: Rows) -> None:
    classes = np.unique(train.y) if evidence.classes is None else evidence.classes
    if not (is_known := np.isin(evidence.y, classes)).all():
        warn(
            f"Class {_named(np.unique(evidence.y[~is_known]))} is missing from the training rows, "
            "so no candidate can predict it. The class may be too rare, or the rows may be sorted."
        )


def warn_of_poor_winner(rows: Rows, accuracy: float, evidence: HoldoutPredictions | None) -> None:
    """Under the error rate, a rare class is often best served by never predicting it."""
    labels, codes = np.unique(np.ravel(rows.y), return_inverse=True)
    totals = np.bincount(codes, rows.score_params.get("sample_weight"))
    faults = []
    slack = 0.5 / len(rows) if evidence is None else 1e-12  # folds differ in size by a row
    if accuracy <= totals.max() / totals.sum() + slack:
        faults.append("does not beat always predicting the majority class")
    if evidence is not None:
        learnt = labels if evidence.classes is None else labels[np.isin(labels, evidence.classes)]
        if len(missed := learnt[~np.isin(learnt, evidence.responses["predict"])]):
            faults.append(f"never predicts class {_named(missed)} on the holdout")
    if faults and len(labels) > 1:
        warn(
            f"The winner {' and '.join(faults)}. If a rare class matters, choose by another "
            "metric, such as scoring='balanced_accuracy' or scoring='roc_auc'."
        )


def explain_missing_classes(results: Results, splits: list[Split]) -> None:
    """Name the class if no candidate could be scored, and one side of a split lacks it."""
    cause = results.score_failures.first
    if not (isinstance(cause, ValueError) and results.column("failed").any(axis=0).all()):
        return
    for train, test in (split.take() for split in splits):
        if len(lacking := np.setxor1d(np.ravel(train.y), np.ravel(test.y))):
            raise ValueError(
                f"No candidate could be scored: {cause} Class {_named(lacking)} is on only one "
                "side of a split. stratify=True or a stratified cv puts every class on both."
            ) from cause


def _named(labels: np.ndarray) -> str:
    more = f" and {len(labels) - _MOST_NAMED:,} more" if len(labels) > _MOST_NAMED else ""
    return ", ".join(map(str, labels[:_MOST_NAMED])) + more
