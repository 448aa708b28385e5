"""Labels as small integers and weights as whole numbers, so that errors add up exactly."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target

from skcv_theory._typing import Array, Column, Floats, Ints
from skcv_theory._utils.columns import as_typed, spelled_alike
from skcv_theory._utils.failures import warn

WEIGHT_RESOLUTION = 2.0**60  # the total weight, in units, when the weights share no unit
_ROUNDING = 4 * np.finfo(np.float64).eps


class EncodedTargets(NamedTuple):
    classes: Array
    codes: Array  # each row's index into `classes`
    weights: Ints | None  # of the errors: with class weights. None when every row counts the same
    sample_weights: Ints | None  # of the rates: without class weights
    are_counts: bool  # the sample weights were given as whole numbers


def read_targets(
    y: Column, sample_weight: Column | None, class_weight: Any, n_rows: int | None = None
) -> EncodedTargets:
    """Validate and encode the labels, and fold both kinds of weight into one whole number a row."""
    classes, codes = _encode(_labels(y))
    if n_rows is not None and n_rows != len(codes):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(codes)} labels."
        )
    sample_weights, are_counts = None, True
    if sample_weight is not None:
        given = _checked_weights("sample_weight", sample_weight, len(codes))
        sample_weights, are_counts = _unless_equal(given), not (given % 1).any()
    if class_weight is None:
        return EncodedTargets(classes, codes, sample_weights, sample_weights, are_counts)
    factors = _class_factors(class_weight, classes, np.bincount(codes, sample_weights))[codes]
    products = factors if sample_weights is None else sample_weights * factors
    weights = _unless_equal(_checked_weights("class_weight", products, len(codes)))
    return EncodedTargets(classes, codes, weights, sample_weights, are_counts)


def warn_of_spellings(classes: Array) -> None:
    """Warn of labels that differ only in case or spaces."""
    if note := _spellings_note(classes):
        warn(f"{note} Each is a class of its own.")


def check_two_classes(classes: Array, estimator_name: str) -> None:
    """Refuse any other number of classes, and list them."""
    if len(classes) < 2:
        raise ValueError(f"{estimator_name} needs two classes; y has one class, {classes[0]}.")
    if len(classes) > 2:
        more = ", ..." if len(classes) > 10 else ""
        listed = ", ".join(map(repr, classes[:10].tolist())) + more
        advice = f"Use OneVsRestClassifier({estimator_name}()) from sklearn.multiclass."
        raise ValueError(
            f"Only binary classification is supported; y has {len(classes)} classes: {listed}. "
            f"{_spellings_note(classes) or advice}"
        )
    warn_of_spellings(classes)


def sums_by(groups: Array, weights: Ints | None, n_groups: int) -> Ints:
    """`np.bincount` without its rounding."""
    sums = np.zeros(n_groups, dtype=np.int64)
    np.add.at(sums, groups, 1 if weights is None else weights)
    return sums


def whole_weights(weights: Floats) -> Ints:
    """Integers in proportion to `weights`.

    Weights with a common unit, such as 0.1, 0.2 and 0.3, become its multiples, so their ties
    survive any scaling. Others are rounded up to 2**-60 of their total.
    """
    relative = weights / weights.max()
    smallest = relative[relative > 0].min()
    largest_multiple = min(2.0**40, WEIGHT_RESOLUTION / len(weights))
    units = 1  # in the smallest weight
    while units <= largest_multiple * smallest:
        multiples = relative / smallest * units
        misfits = np.abs(multiples - np.rint(multiples)) > _ROUNDING * multiples
        if not misfits.any():
            return np.rint(multiples).astype(np.int64)
        units *= _denominator(multiples[misfits].min())
    # A power of two keeps the scale independent of the order of summation.
    scale = WEIGHT_RESOLUTION / 2.0 ** np.ceil(np.log2(np.sort(relative).sum()))
    return np.maximum(np.ceil(relative * scale).astype(np.int64), weights > 0)


def _denominator(value: float) -> int:
    """The denominator of the simplest fraction that equals `value` but for rounding."""
    limit = 2
    while abs((fraction := Fraction(value).limit_denominator(limit)) - value) > _ROUNDING * value:
        limit *= 2
    return max(fraction.denominator, 2)


def _spellings_note(classes: Array) -> str:
    alike = [", ".join(map(repr, labels)) for labels in spelled_alike(classes.tolist())]
    return f"Labels in y differ only in case or spaces: {'; '.join(alike[:5])}." if alike else ""


def _labels(y: Column) -> Array:
    labels = as_typed(y, "y")
    # As in scikit-learn, a list of text gives classes of NumPy's type for text.
    return column_or_1d(labels.tolist() if isinstance(y, list | tuple) else labels, warn=True)


def _encode(y: Array) -> tuple[Array, Array]:
    if len(y) == 0:
        raise ValueError("y has 0 samples, while a minimum of 1 is required.")
    assert_all_finite(y, input_name="y")
    classes, codes = _two_numbers(y) or np.unique(y, return_inverse=True)
    # Asking about two copies of each class spares another pass over all the rows.
    kind = type_of_target(np.repeat(classes, 2), input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier needs discrete classes in y.")
    return classes, codes


def _two_numbers(y: Array) -> tuple[Array, Array] | None:
    """Encode labels that are two numbers without sorting them."""
    if y.dtype.kind not in "biuf":
        return None
    classes = np.array([y.min(), y.max()])
    is_second = y == classes[1]
    if np.count_nonzero(is_second) + np.count_nonzero(y == classes[0]) != len(y):
        return None
    return classes, is_second.view(np.uint8)


def _checked_weights(name: str, weights: Column, n_rows: int) -> Floats:
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    weights = as_typed(weights, name)
    checked = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if checked.shape != (n_rows,):
        raise ValueError(f"{name} has shape {checked.shape}, but y has {n_rows} rows.")
    if (checked < 0).any():
        raise ValueError(f"{name} must not be negative.")
    if not checked.any():
        raise ValueError(f"{name} leaves every weight zero; at least one must be positive.")
    return checked


def _unless_equal(weights: Floats) -> Ints | None:
    """As whole numbers, or None if they are all the same."""
    whole = whole_weights(weights)
    return None if (whole == 1).all() else whole


def _class_factors(class_weight: Any, classes: Array, totals: Array) -> Floats:
    if isinstance(class_weight, dict):
        return compute_class_weight(class_weight, classes=classes, y=classes)
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.divide(1.0, totals, out=np.zeros(len(totals)), where=totals > 0)
    raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
