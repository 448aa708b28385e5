"""A sparse perceptron's weights along its path."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler

from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory.certificates.wording import one_line
from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.export.models import unwrapped
from skcv_theory.export.tables import as_table
from skcv_theory.export.tracing import input_names
from skcv_theory.plot import _display
from skcv_theory.plot._display import Display

_LONGEST_NAME = 36


@dataclass(eq=False)
class WeightPathDisplay(Display):
    """Which columns each size of `SparsePerceptron` uses, and how much.

    The sizes are not nested, so the weights are a grid of cells and not lines.

    Parameters
    ----------
    weights : ndarray of shape (n_sizes, n_features)
        Row d - 1 has the weights at `max_nonzero=d`, each times its column's standard deviation.
    training_errors : ndarray of shape (n_sizes,)
        The error rate at each size. It is NaN at a size with no room for `include`.
    feature_names : sequence of str
        The names of all columns.
    classes : sequence of two labels, default=None
        The labels that a negative and a positive weight favour.
    """

    weights: Floats
    training_errors: Floats
    feature_names: Sequence[str]
    classes: Sequence[Any] | None = field(default=None, kw_only=True)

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
        """Fit the path of a `SparsePerceptron` up to its `max_nonzero`, and draw it.

        It may end a Pipeline, or be a selector's choice. Copies of all steps are fitted on `X`.

        Parameters
        ----------
        estimator : estimator
            The model. Only a selector must be fitted.
        X, y : table and labels
            The rows to fit on.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row in the perceptron's fit.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        """
        *steps, perceptron = unwrapped(estimator)
        if not isinstance(perceptron, SparsePerceptron):
            raise TypeError(
                "This display needs a SparsePerceptron: bare, ending a Pipeline, or chosen by a "
                f"fitted selector; got {type(perceptron).__name__}."
            )
        X, y, names = _prepared([clone(step) for step in steps], X, y)
        limits = Constraints.of(perceptron.include, None, as_table(X))
        limits.check_room("max_nonzero", perceptron.max_nonzero)
        sizes = range(limits.smallest_size, min(perceptron.max_nonzero, np.shape(X)[1]) + 1)
        path = perceptron.fit_path(X, y, sizes, sample_weight=sample_weight)
        models = [path.model(index) for index in range(len(sizes))]
        spreads = np.sqrt(StandardScaler(with_mean=False).fit(X).var_)
        weights = np.zeros((sizes[-1], len(spreads)))
        weights[sizes[0] - 1 :] = [model.coef_[0] * spreads for model in models]
        return cls(
            weights,
            models[-1].training_errors_,
            names or input_names(models[-1]),
            classes=models[-1].classes_.tolist(),
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        sizes = np.flatnonzero(~np.isnan(self.training_errors)) + 1
        weights, errors = self.weights[sizes - 1], np.take(self.training_errors, sizes - 1)
        is_used = weights != 0
        used = np.flatnonzero(is_used.any(axis=0))
        used = used[np.argsort(is_used[:, used].argmax(axis=0), kind="stable")]
        largest = np.abs(weights).max(axis=1, keepdims=True)
        relative = np.ma.masked_equal(weights / np.where(largest > 0, largest, 1), 0)
        edges = np.append(sizes - 0.5, sizes[-1] + 0.5), np.arange(len(used) + 1) - 0.5
        cells = ax.pcolormesh(
            *edges, relative[:, used].T, cmap="coolwarm", vmin=-1, vmax=1, edgecolors="white"
        )
        bar = ax.figure.colorbar(cells, ax=ax)
        bar.set_label("Standardised weight, over the largest at that size")
        first, second = self.classes or ("the first class", "the second class")
        ends = [f"{end}\nfavours {_short(label)}" for end, label in (("-1", first), ("+1", second))]
        bar.set_ticks([-1, 0, 1], labels=[ends[0], "0", ends[1]])
        names = [_short(self.feature_names[index]) for index in used.tolist()]
        ax.set_yticks(range(len(used)), names, fontsize=min(10, 250 / max(len(used), 1)))
        ticks = [f"{size}\n{error:.1%}" for size, error in zip(sizes, errors, strict=True)]
        ax.set_xticks(sizes, ticks, fontsize=min(9, 70 / len(ticks)))
        ax.set_xlabel("max_nonzero, and the training error there")
        ax.invert_yaxis()


def _prepared(steps: list[Estimator], X: Table, y: Column) -> tuple[Table, Column, list[str]]:
    """The rows after the steps are fitted, and their columns' names if the steps give them."""
    names, n_prefixes = None, 0
    for step in steps:
        if hasattr(step, "fit_resample"):
            X, y = step.fit_resample(X, y)
            continue
        X = step.fit_transform(X, y)
        names = (
            step.get_feature_names_out(names) if hasattr(step, "get_feature_names_out") else None
        )
        n_prefixes += isinstance(step, ColumnTransformer) and step.verbose_feature_names_out is True
    if names is None:
        return X, y, []
    plain_names = [_in_words(name.split("__", n_prefixes)[-1]) for name in names]
    return X, y, plain_names if len(set(plain_names)) == len(names) else list(names)


def _in_words(name: str) -> str:
    column = name.removeprefix("missingindicator_")
    return name if column == name else f"{column} is missing"


def _short(name: Any) -> str:
    return _display.shortened(one_line(name), _LONGEST_NAME)
