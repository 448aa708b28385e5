"""What an estimator can offer: a whole path from one fit, and a class that can be counted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from inspect import getattr_static
from itertools import pairwise
from typing import Any, Literal, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from skcv_theory._typing import Array, Column, Estimator, Floats, Table
from skcv_theory._utils.checks import is_count
from skcv_theory.theory.model_classes import ModelClass

__all__ = ["ComplexityPath", "NotNested", "OffersModelClass", "OffersPath", "Responses", "RowLoss"]


class NotNested(ValueError):
    """Raised by `fit_path` when one fit cannot serve. The search then makes separate fits."""


class RowLoss(Protocol):
    """A loss that adds up over rows, with their targets and weights already bound."""

    def __call__(self, predictions: Array, rows: Array | slice = ...) -> Floats:
        """Compute the losses of some rows.

        Parameters
        ----------
        predictions : ndarray
            One prediction for each of `rows`, or one for all of them.
        rows : ndarray or slice, default=all rows
            The rows' positions.

        Returns
        -------
        losses : ndarray
            The weighted loss of each of `rows`.
        """


class Responses:
    """What the models of a path say about the rows `X`.

    Each model is asked in turn. A subclass shares the work between them.

    Parameters
    ----------
    path : ComplexityPath
        The models.
    X : array-like of shape (n_rows, n_features)
        The rows.
    """

    def __init__(self, path: "ComplexityPath", X: Table) -> None:
        self.path = path
        self.X = X

    def get(self, index: int, method: str = "predict") -> Array:
        """Ask one model about the rows. A search asks in rising order of `index`.

        Parameters
        ----------
        index : int
            The model's position in the path's `values`.
        method : str, default="predict"
            The name of a method of the model, such as "predict_proba".

        Returns
        -------
        response : ndarray
            What that method returns for the rows.
        """
        return getattr(self.path.model(index), method)(self.X)

    def of_winner(self, index: int, model: Estimator, method: str) -> Array:
        """Ask the chosen model, whose certificates rest on this response.

        Parameters
        ----------
        index : int
            The model's position in the path's `values`.
        model : estimator
            The result of `path.model(index)`.
        method : str
            The name of one of its methods.

        Returns
        -------
        response : ndarray
            What that method returns for the rows, to the last digit.
        """
        return getattr(model, method)(self.X)

    def total_loss(self, loss: RowLoss) -> Floats:
        """Score all models at once.

        Parameters
        ----------
        loss : RowLoss
            The loss of a prediction for each of the rows.

        Returns
        -------
        totals : ndarray of shape (n_values,)
            The loss of each model's predictions, summed over the rows.
        """
        return np.array([loss(self.get(index)).sum() for index in range(len(self.path.values))])


class ComplexityPath(ABC):
    """The models that one fit gives, one for each value of a parameter.

    Attributes
    ----------
    values : sequence
        The values of the parameter.
    training_errors : ndarray or None
        Each model's error rate on the training rows under the sample weights, if it is known.
    n_fits : int
        How many fits the path has made so far.
    delta_sharing : {"by_size", "equal"}
        How a default range shares `delta` in a training bound, where the same rows chose it.
        "by_size" needs positive integers. "equal" is true only if the class that is counted does
        not depend on the value.
    fitted_sizes : sequence or None
        Each model's number of leaves, where that spares building it to count its class.
    """

    values: Sequence[Any] | Array
    training_errors: Floats | None = None
    n_fits: int = 1
    delta_sharing: Literal["by_size", "equal"] = "by_size"
    fitted_sizes: Sequence[int] | None = None

    @abstractmethod
    def model(self, index: int) -> BaseEstimator:
        """Build one of the models.

        Parameters
        ----------
        index : int
            Its position in `values`.

        Returns
        -------
        model : estimator
            A fitted estimator that equals a separate fit at `values[index]`.
        """

    def on(self, X: Table) -> Responses:
        """Prepare to ask the models about some rows. Override this to make scoring faster.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        responses : Responses
            What the models say about them.
        """
        return Responses(self, X)


class OffersPath(Protocol):
    """An estimator that fits all values of the parameter named `complexity_param` at once."""

    complexity_param: str

    def fit_path(
        self, X: Table, y: Column, values: Sequence[Any] | None = None, **fit_params: Any
    ) -> ComplexityPath:
        """Fit the path, and leave this estimator unchanged.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows.
        y : array-like of shape (n_rows,)
            Their targets.
        values : sequence, default=None
            Distinct numbers in rising order. None asks for a default range.
        **fit_params : dict
            What `fit` would get, such as `sample_weight`.

        Returns
        -------
        path : ComplexityPath
            The models. If one fit cannot serve, raise `NotNested` instead.
        """


class OffersModelClass(Protocol):
    """A classifier that names a countable class which holds every model it can return."""

    def model_class(self) -> ModelClass:
        """Name the class.

        Returns
        -------
        model_class : ModelClass
            It may depend on the parameters, never on the training rows.
        """


def check_sizes(param: str, values: Sequence[Any] | None, smallest: int = 1) -> list[int] | None:
    """Check rising sizes. If one is invalid the path is declined, so that it can fail alone."""
    if values is None:
        return None
    if len(values) == 0 or not all(is_count(value, smallest) for value in values):
        raise NotNested(f"the values of {param} must be integers of at least {smallest}")
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"The values of {param} must rise; got {list(values)}.")
    return [int(value) for value in values]


def offers(estimator: Estimator, method: str) -> bool:
    """Whether `estimator` has a protocol's `method`, and the method still describes it.

    A subclass that replaces `fit` or a way to predict no longer is what its parent promised.
    """
    actual = type(estimator)
    owner = next((base for base in actual.__mro__ if method in vars(base)), None)
    return owner is not None and all(
        getattr_static(owner, name) is getattr_static(actual, name)
        for name in ("fit", "predict", "predict_proba", "decision_function")
        if hasattr(owner, name)
    )
