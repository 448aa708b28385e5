"""The learning curve, measured and predicted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.rows import n_rows_of
from skcv_theory.estimates.learning_curve import LearningCurvePrediction, predict_learning_curve
from skcv_theory.plot import _display
from skcv_theory.plot._display import HELD_OUT, TRAINING, Display


@dataclass(eq=False)
class PredictedLearningCurveDisplay(Display):
    """The measured errors as points, and the estimated ones as lines with a band.

    Parameters
    ----------
    prediction : LearningCurvePrediction
        From `predict_learning_curve`.
    """

    prediction: LearningCurvePrediction

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        train_sizes: ArrayLike | None = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Run `predict_learning_curve`, and draw.

        Parameters
        ----------
        estimator, X, y
            As in `predict_learning_curve`.
        train_sizes : array-like of int, optional
            The sizes to predict for. By default they reach four times the rows.
        ax : Axes, optional
            Where to draw. The default is a new figure.
        **options
            The other arguments of `predict_learning_curve`.
        """
        if train_sizes is None:
            train_sizes = np.ceil(n_rows_of(X) * np.geomspace(1 / 8, 4, 40))
        return cls(predict_learning_curve(estimator, X, y, train_sizes, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        curve, order = self.prediction, np.argsort(self.prediction.train_sizes)
        sizes = curve.train_sizes[order]
        marker = "_" if len(sizes) < 10 else None
        for name, color, measured, estimated in (
            ("Test", HELD_OUT, curve.measured_test_error, curve.test_error),
            ("Training", TRAINING, curve.measured_train_error, curve.train_error),
        ):
            ax.plot(curve.measured_sizes, measured, "o", c=color, label=f"{name} error, measured")
            ax.plot(
                sizes, estimated[order], c=color, marker=marker, label=f"{name} error, estimated"
            )
        band = {"color": HELD_OUT, "alpha": 0.15, "linewidth": 0, "label": "90% band (an estimate)"}
        ax.fill_between(sizes, curve.test_error_low[order], curve.test_error_high[order], **band)
        ax.set(xlabel="Training rows", ylabel="Error rate")
        _display.plain_log_scale(ax)
        _display.as_percent(ax.yaxis)
        _display.legend_below(ax, 3)
