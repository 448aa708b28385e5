"""True targets and a model's responses, checked once and in the forms that metrics need."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils.multiclass import unique_labels

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory._utils.columns import check_spelling, listed

# Beside a decision function that is shifted by a threshold, which merges the scores nearest to 0.
UNSHIFTED = "unshifted_scores"
_FEWEST_COMMON = 5  # rows of a label, for it not to be rare


@dataclass(frozen=True, eq=False)
class Targets:
    """What is true of some rows. `classes` are the model's, or None if it is no classifier."""

    y: Array
    classes: Array | None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def labels(self) -> list[Any]:
        """The classes, and then any other label of the rows."""
        return self._encoded[0]

    @cached_property
    def codes(self) -> Ints:
        """Each row's position in `labels`."""
        return self._encoded[1]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.labels))

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def numbers(self) -> Floats:
        return finite_numbers(self.y, "y")

    def code_of(self, label: Any, name: str = "pos_label") -> int:
        """The position of a user's label. None stands for the second of two classes."""
        if label is None:
            # scikit-learn's scorers take 1 as positive wherever it stands, and its curves do not.
            if self.n_classes != 2 or self.labels[0] == 1:
                raise ValueError(
                    f"Give {name}, to say which of the classes "
                    f"{listed(self.labels[: self.n_classes])} this metric speaks of."
                )
            return 1
        if np.ndim(label) or label not in self.labels:
            raise ValueError(f"{name}={label!r} is not one of the labels {listed(self.labels)}.")
        return self.labels.index(label)

    def take(self, rows: Ints) -> "Targets":
        """Some of the rows, which keep the labels of all."""
        part = Targets(self.y[rows], self.classes)
        if self.classes is not None and self.y.ndim == 1:
            vars(part)["_encoded"] = self.labels, self.codes[rows]
        return part

    def proportions(self, weights: Floats | None) -> Floats:
        totals = np.bincount(self.codes, weights, minlength=len(self.labels))
        return totals / totals.sum()

    @cached_property
    def _encoded(self) -> tuple[list[Any], Ints]:
        assert self.classes is not None
        labels, codes = self.classes.tolist(), positions(self.y, self.classes)
        if (is_other := codes < 0).any():
            check_same_kind(self.y[is_other], self.classes)
            others, other_codes = np.unique(self.y[is_other], return_inverse=True)
            codes[is_other] = len(labels) + other_codes
            labels += others.tolist()
        return labels, codes


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The targets, with what one model said of them by each method."""

    targets: Targets
    responses: Mapping[str, Array]
    failures: Mapping[str, str] = field(default_factory=dict)  # why a method gave no response

    def take(self, rows: Ints, targets: Targets) -> "Outcomes":
        """The responses on some of the rows, whose `targets` these are."""
        responses = {method: values[rows] for method, values in self.responses.items()}
        part = Outcomes(targets, responses, self.failures)
        if "predicted" in vars(self):
            vars(part)["predicted"] = self.predicted[rows]
        return part

    def method_among(self, methods: Sequence[str]) -> str:
        """The first of `methods` that the model offers."""
        for method in methods:
            if method in self.failures:
                raise ValueError(f"The model's {method} failed: {self.failures[method]}")
            if method in self.responses:
                return method
        raise ValueError(f"This metric needs {' or '.join(methods)}, which the model lacks.")

    def response(self, *methods: str) -> Array:
        return self.responses[self.method_among(methods)]

    @cached_property
    def predicted(self) -> Ints:
        """The position of each prediction among the classes."""
        assert self.targets.classes is not None
        predictions = self._predictions()
        codes = positions(predictions, self.targets.classes)
        if (codes < 0).any():
            raise ValueError(
                f"The model predicted {predictions[codes < 0].tolist()[0]!r}, which is not one of "
                f"its classes {listed(self.targets.classes.tolist())}."
            )
        return codes

    @cached_property
    def numbers(self) -> Floats:
        """A regressor's predictions."""
        return finite_numbers(self._predictions(), "predict")

    @cached_property
    def errors(self) -> Floats:
        """A regressor's absolute errors."""
        return np.abs(self.numbers - self.targets.numbers)

    @cached_property
    def probabilities(self) -> Array:
        """A column for each class, in the model's own precision."""
        values = self._scores("predict_proba")
        if values.ndim != 2 or not 0 <= values.min() <= values.max() <= 1:
            raise ValueError("predict_proba must give a column a class, with values in [0, 1].")
        return values

    def risks(self, code: int) -> Array:
        """The probability of one class, in the model's own precision."""
        _ = self.probabilities  # refuses values outside [0, 1]
        return self.scores(code, ("predict_proba",))

    def scores(self, code: int, methods: Sequence[str]) -> Array:
        """How strongly the model favours one class on each row."""
        method = self.method_among(methods)
        values = self._scores(method)
        if code >= self.targets.n_classes:
            raise ValueError(f"The model has no score for the label {self.targets.labels[code]!r}.")
        if values.ndim == 2:
            if method == "decision_function" and "predict" in self.responses:
                self._check_columns_are_classes(values)
            return values[:, code]
        return values if code == 1 else -values

    @cached_property
    def one_vs_rest_counts(self) -> Ints:
        """For each label against the rest: true negatives, false alarms, misses and hits."""
        truth, n = self.targets.codes, len(self.targets.labels)
        hits = np.bincount(truth[truth == self.predicted], minlength=n)
        alarms, misses = np.bincount(self.predicted, minlength=n) - hits, self.targets.counts - hits
        return np.column_stack([len(truth) - hits - alarms - misses, alarms, misses, hits])

    def confusion(self) -> Ints:
        """Counts of true label by predicted label."""
        n = len(self.targets.labels)
        return np.bincount(self.targets.codes * n + self.predicted, minlength=n * n).reshape(n, n)

    def _check_columns_are_classes(self, decisions: Array) -> None:
        # Three classes have three pairs, so the shape does not give a one-against-one model away.
        of_predicted = decisions[np.arange(len(decisions)), self.predicted]
        if np.mean(of_predicted < decisions.max(axis=1)) > 0.25:
            raise ValueError(
                "The columns of decision_function are not the classes' scores: predict often takes "
                "another class than the highest. For an SVC, set decision_function_shape='ovr'."
            )

    def _predictions(self) -> Array:
        predictions = self.response("predict")
        if predictions.size != len(self.targets):
            raise ValueError(
                f"predict gave shape {predictions.shape} for {len(self.targets):,} targets."
            )
        return predictions.ravel()

    def _scores(self, method: str) -> Array:
        values, n, n_classes = self.response(method), len(self.targets), self.targets.n_classes
        shapes: list[tuple[int, ...]] = [(n, n_classes)]
        if n_classes == 2:  # of two raw scores, neither alone ranks the rows as the model does
            shapes = [(n,)] if method == "decision_function" else [(n,), (n, 2)]
        if values.shape not in shapes:
            raise ValueError(
                f"{method} gave shape {values.shape} for {n:,} rows of {n_classes} classes."
            )
        return finite_numbers(values, method, np.float32 if values.dtype == np.float32 else float)


def positions(values: Array, classes: Array) -> Ints:
    """Where each value stands among `classes`, or -1."""
    if values.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        order = np.argsort(classes)
        found = order.take(np.searchsorted(classes[order], values), mode="clip")
        return np.where(classes[found] == values, found, -1)
    index = {label: code for code, label in enumerate(classes.tolist())}
    return np.fromiter(map(index.get, values.tolist(), repeat(-1)), np.int64, len(values))


def reaches(scores: Array, threshold: float) -> Array:
    """Where floats are at least the threshold, compared in their own precision."""
    # In single precision, a score of 0.7 is a little below the double 0.7.
    with np.errstate(over="ignore"):
        return scores >= np.array(threshold).astype(scores.dtype)


def without_rounding_error(risk: Any) -> float:
    """The decimal of at most six digits that a risk stands for, or else the risk as it is.

    `np.linspace` gives 0.7000000000000001, which a risk of 0.7 would not reach.
    """
    short, precision = float(f"{risk:.6g}"), np.finfo(np.result_type(risk, np.float32)).eps
    return short if math.isclose(short, risk, rel_tol=4 * float(precision)) else float(risk)


def finite_numbers(values: Array, name: str, dtype: type = float) -> Array:
    try:
        numbers: Array = np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The values of {name} must be numbers: {error}") from error
    if not np.isfinite(numbers).all():
        row = np.argwhere(~np.isfinite(numbers))[0, 0]
        raise ValueError(f"The values of {name} contain NaN or infinity, first in row {row}.")
    return numbers


def check_same_kind(*labels: Array) -> None:
    """Refuse continuous targets, and text set against numbers."""
    distinct = (list(set(np.ravel(part).tolist())) for part in labels)
    unique_labels(*(np.repeat(part, 2) for part in distinct))


def check_same_labels(targets: Targets) -> None:
    """Refuse a `y` that codes the classes in another way than the model's training rows did.

    Then some class is absent, and an unknown label takes its place. A rare new class is allowed.
    """
    if targets.classes is None or targets.y.ndim > 1:
        return
    classes, counts = targets.classes.tolist(), targets.counts
    known, unknown = counts[: len(classes)], counts[len(classes) :]
    if len(unknown) == 0:
        return
    seen = [label for label, count in zip(targets.labels, counts, strict=True) if count]
    is_common = unknown.max() >= max(len(targets) / len(seen) / 2, _FEWEST_COMMON)
    is_shifted = targets.classes.dtype.kind in "biuf" and any(
        {label + step for label in classes} == set(seen) for step in (-1, 1)
    )
    if not known.all() and (is_common or is_shifted or not known.any()):
        raise ValueError(
            f"y has the labels {listed(sorted(seen))}, but the model's classes are "
            f"{listed(classes)}. Code y as it was coded for fitting."
        )
    check_spelling(targets.labels, classes, "y")
