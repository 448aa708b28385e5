"""Names, labels and numbers as text for people and for SQL."""

from typing import Any

import numpy as np

from skcv_theory._typing import Estimator


def column_name(estimator: Estimator, index: int, feature_names: Any = None) -> str:
    """The name of a column: as given, else as seen in `fit`, else x0, x1 and so on."""
    if feature_names is None:
        feature_names = getattr(estimator, "feature_names_in_", None)
    if feature_names is None:
        return f"x{index}"
    if len(feature_names) != estimator.n_features_in_:
        raise ValueError(
            f"feature_names has {len(feature_names)} names; "
            f"the model was fitted on {estimator.n_features_in_} columns."
        )
    return str(list(feature_names)[index])


def sql_name(name: str) -> str:
    return _quoted(name, '"')


def sql_number(value: float) -> str:
    # The shortest form can lie so near a rounding boundary that SQLite reads its neighbour.
    digits = f"{value:.17g}"
    return digits if "." in digits or "e" in digits else f"{digits}.0"


def sql_label(label: Any) -> str:
    if isinstance(label, bool | np.bool_):
        return "TRUE" if label else "FALSE"
    if isinstance(label, int | np.integer):
        return str(label)
    if isinstance(label, float | np.floating):
        return sql_number(float(label))
    return _quoted(str(label), "'")


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote
