"""The whole fitted model as text and as SQL."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.pages import page_text
from skcv_theory._utils.rows import is_missing
from skcv_theory.export.models import classifiers_of, raw_rule
from skcv_theory.export.sources import NotExportable
from skcv_theory.export.sql import rule_sql
from skcv_theory.export.text import Sample, rule_page


def to_text(
    model: Estimator,
    *,
    digits: int | None = None,
    X: Table = None,
    y: Column = None,
    feature_names: Sequence[str] | None = None,
) -> str:
    """The model's rule for people, in the names and units of the raw table.

    Parameters
    ----------
    model : estimator
        A fitted `IntervalClassifier`, `SparsePerceptron` or `ScorecardClassifier`: bare, or inside
        Pipelines, selectors, searches and `OneVsRestClassifier`.
    digits : int, default=None
        The significant digits of each number; 17 loses nothing. By default a short decimal stays
        whole, and other numbers get six digits, or more where six would distort the rule. If a
        number was rounded, the last line says so.
    X, y : table and labels, default=None
        Rows to count by class, for each line of the rule.
    feature_names : sequence of str, default=None
        Names for the raw columns, in place of those seen in `fit`.

    Raises
    ------
    NotExportable
        If the model holds a step that cannot be written in raw terms. The message names it.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skcv_theory import IntervalClassifier
    >>> X, y = [[10], [20], [30], [40]], ["no", "no", "yes", "yes"]
    >>> model = make_pipeline(StandardScaler(), IntervalClassifier()).fit(X, y)
    >>> print(to_text(model, X=X, y=y, feature_names=["age"]))
    if age <= 25.0: no  (no: 2, yes: 0)
    if age > 25.0: yes  (no: 0, yes: 2)
    if age is missing: no  (no: 0, yes: 0)
    """
    digits = None if digits is None else check_count("digits", digits)
    raw = raw_rule(model, feature_names)
    if (X is None) != (y is None):
        raise ValueError("Counts by class need both X and y.")
    return page_text(rule_page(raw, digits, None if X is None else _sample(model, X, y)))


def to_sql(model: Estimator, *, feature_names: Sequence[str] | None = None) -> str:
    """One SQL expression on the raw table's columns that equals `model.predict`.

    NULL stands for a missing value. The result is NULL where a column in use holds a category or a
    gap that an encoder or the classifier refuses. `model` and `feature_names` are as in `to_text`.
    """
    return rule_sql(raw_rule(model, feature_names))


def can_export(model: Estimator) -> bool:
    """Whether the model is made of parts that can be exported. Only a search must be fitted."""
    try:
        classifiers_of(model)
    except NotExportable:
        return False
    return True


def _sample(model: Estimator, X: Table, y: Column) -> Sample:
    predictions, labels = model.predict(X).tolist(), np.asarray(y, dtype=object).ravel().tolist()
    if len(labels) != len(predictions):
        raise ValueError(f"X has {len(predictions)} rows, and y has {len(labels)} labels.")
    if any(map(is_missing, labels)):
        raise ValueError("y has missing values. Drop those rows, or give them a label.")
    chain = classifiers_of(model)[0]
    classes = list(dict.fromkeys([*model.classes_.tolist(), *labels]))
    names = getattr(chain[0], "feature_names_in_", None)
    return Sample(partial(chain[-1]._raw_values, X, names), labels, predictions, classes)
