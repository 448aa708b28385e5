"""A sparse perceptron's weights along its path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory.classifiers._export import column_name
from skcv_theory.plot._display import Display, plain


@dataclass(eq=False)
class WeightPathDisplay(Display):
    """Which columns each size of `SparsePerceptron` uses, and how much.

    The sizes are not nested, so the weights are a grid of cells and not lines.

    Parameters
    ----------
    weights : ndarray of shape (n_sizes, n_features)
        Row d - 1 has the weights at `max_nonzero=d`, each times its column's standard deviation.
    training_errors : ndarray of shape (n_sizes,)
        The error rate at each size.
    feature_names : sequence of str
        The names of all columns.
    """

    weights: Floats
    training_errors: Floats
    feature_names: Sequence[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *,
        sample_weight: Column | None = None,
        ax: Any = None,
    ) -> Self:
        """Fit the path of a `SparsePerceptron` up to its `max_nonzero`, and draw it."""
        estimator = getattr(estimator, "best_estimator_", estimator)
        if getattr(estimator, "complexity_param", None) != "max_nonzero":
            raise TypeError(
                f"This display needs a SparsePerceptron; got {type(estimator).__name__}."
            )
        sizes = range(1, min(estimator.max_nonzero, np.shape(X)[1]) + 1)
        path = estimator.fit_path(X, y, sizes, sample_weight=sample_weight)
        models = [path.model(index) for index in range(len(sizes))]
        spreads = np.sqrt(StandardScaler(with_mean=False).fit(X).var_)
        return cls(
            np.array([model.coef_[0] * spreads for model in models]),
            np.array([model.training_error_ for model in models]),
            [column_name(models[0], index) for index in range(len(spreads))],
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        is_used = self.weights != 0
        used = np.flatnonzero(is_used.any(axis=0))
        used = used[np.argsort(is_used[:, used].argmax(axis=0), kind="stable")]
        largest = np.abs(self.weights).max(axis=1, keepdims=True)
        relative = np.ma.masked_equal(self.weights / np.where(largest > 0, largest, 1), 0)
        edges = np.arange(len(relative) + 1) + 0.5, np.arange(len(used) + 1) - 0.5
        cells = ax.pcolormesh(
            *edges, relative[:, used].T, cmap="coolwarm", vmin=-1, vmax=1, edgecolors="white"
        )
        ax.figure.colorbar(cells, ax=ax, label="Standardised weight, over the largest at that size")
        ax.set_yticks(
            range(len(used)), [plain(self.feature_names[index]) for index in used.tolist()]
        )
        ticks = [f"{d}\n{error:.1%}" for d, error in enumerate(self.training_errors, start=1)]
        ax.set_xticks(range(1, len(ticks) + 1), ticks, fontsize=min(9, 90 / len(ticks)))
        ax.set_xlabel("max_nonzero, and the training error there")
        ax.invert_yaxis()
