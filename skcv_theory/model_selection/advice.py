"""Errors and warnings about fits that failed, classes that a split lacks, and useless winners."""

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skcv_theory._utils.failures import warn
from skcv_theory._utils.rows import Rows
from skcv_theory.certificates.predictions import HoldoutPredictions
from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._engine.results import SCORED
from skcv_theory.model_selection._engine.table import ScoreTable

_MOST_NAMED = 5


def report_failures(evaluation: Evaluation, table: ScoreTable) -> None:
    """Programs match on these messages, so they begin as `GridSearchCV`'s do."""
    fits, scores = evaluation.failures("fit"), evaluation.failures("score")
    n_fits = max(int(table.was_run.sum()), len(fits))
    details = "Set error_score='raise' to stop at the first.\n" + "".join(
        f"\n{count} fits failed with the following error:\n{trace}"
        for trace, count in fits.traces.items()
    )
    if len(fits) == n_fits:
        raise ValueError(
            f"\nAll the {n_fits} fits failed.\nPerhaps your model is misconfigured. {details}"
        )
    consequence = f"these parameters will be set to {evaluation.fitter.scoring.error_score}."
    if fits:
        warn(
            f"\n{len(fits)} fits failed out of a total of {n_fits}.\n"
            f"The score on these train-test partitions for {consequence}\n"
            f"{len(fits)} of {n_fits} failed, first with {fits.first!r}. {details}",
            FitFailedWarning,
        )
    for trace, count in scores.traces.items():
        warn(
            f"Scoring failed. The score on this train-test partition for {consequence} "
            f"That happened {count} times:\n{trace}"
        )


def check_some_score(evaluation: Evaluation, table: ScoreTable, is_classification: bool) -> None:
    """Raise the first cause if no candidate has a score, and name a class that a side lacks."""
    if not np.isnan(table.means).all():
        return
    scores = evaluation.failures("score")
    if is_classification and isinstance(cause := scores.first, ValueError):
        for train, test in (split.take() for split in evaluation.splits):
            if len(lacking := np.setxor1d(np.ravel(train.y), np.ravel(test.y))):
                raise ValueError(
                    f"No candidate could be scored: {cause} Class {_named(lacking)} is on only one "
                    "side of a split. stratify=True or a stratified cv puts every class on both."
                ) from cause
    evaluation.failures("fit").raise_first()
    scores.raise_first()


def warn_of_nan_scores(table: ScoreTable) -> None:
    is_silent = np.isnan(table.split_scores) & (table.by_split["state"] == SCORED)
    if 0 < len(silent := np.flatnonzero(is_silent.any(axis=0))) < len(table):
        warn(
            f"The scorer returned NaN for {len(silent)} of {len(table)} candidates, which "
            f"therefore cannot win. The first is {table.params(silent[0])}."
        )


def warn_of_unseen_classes(predictions: HoldoutPredictions, train: Rows) -> None:
    classes = np.unique(train.y) if predictions.classes is None else predictions.classes
    if not (is_known := np.isin(predictions.y, classes)).all():
        warn(
            f"Class {_named(np.unique(predictions.y[~is_known]))} is missing from the training "
            "rows, so no candidate can predict it. The class may be too rare, or the rows may be "
            "sorted."
        )


def warn_of_poor_winner(rows: Rows, accuracy: float, held: HoldoutPredictions | None) -> None:
    """Under the error rate, a rare class is often best served by never predicting it."""
    labels, codes = np.unique(np.ravel(rows.y), return_inverse=True)
    totals = np.bincount(codes, rows.score_params.get("sample_weight"))
    faults = []
    slack = 0.5 / len(rows) if held is None else 1e-12  # folds differ in size by a row
    if accuracy <= totals.max() / totals.sum() + slack:
        faults.append("does not beat always predicting the majority class")
    if held is not None:
        learnt = labels if held.classes is None else labels[np.isin(labels, held.classes)]
        if len(missed := learnt[~np.isin(learnt, held.responses["predict"])]):
            faults.append(f"never predicts class {_named(missed)} on the holdout")
    if faults and len(labels) > 1:
        warn(
            f"The winner {' and '.join(faults)}. If a rare class matters, choose by another "
            "metric, such as scoring='balanced_accuracy' or scoring='roc_auc'."
        )


def _named(labels: np.ndarray) -> str:
    more = f" and {len(labels) - _MOST_NAMED:,} more" if len(labels) > _MOST_NAMED else ""
    return ", ".join(map(str, labels[:_MOST_NAMED])) + more
