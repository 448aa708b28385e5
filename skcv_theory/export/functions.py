"""The whole fitted model as text and as SQL."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from skcv_theory._reports.pages import page_text
from skcv_theory._typing import Column, Estimator, Table
from skcv_theory._utils.checks import check_count, check_option
from skcv_theory._utils.columns import as_column, check_aligned
from skcv_theory.export.models import ExportedPart, has_threshold, parts_of, raw_rule, threshold_of
from skcv_theory.export.raw_rules import Contest, RawPoints, RawRule
from skcv_theory.export.sources import NotExportable
from skcv_theory.export.sql import label_sql, points_sql, probability_sql, score_sql
from skcv_theory.export.tables import raw_values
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
        A fitted `IntervalClassifier`, `SparsePerceptron` or `ScorecardClassifier`, or a linear
        classifier of scikit-learn with two classes: bare, or inside Pipelines, selectors, searches,
        threshold classifiers and `OneVsRestClassifier`.
    digits : int, default=None
        The significant digits of each number; 17 loses nothing. By default a short decimal stays
        whole, and other numbers get six digits, or more where six would distort the rule. If a
        number was rounded, the last line says so.
    X, y : table and labels, default=None
        Rows to count by class, for each line of the rule.
    feature_names : sequence of str, default=None
        Names for the raw columns, in place of those seen in `fit`.

    Returns
    -------
    text : str
        The rule, on several lines.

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
    if (X is None) != (y is None):
        raise ValueError("Counts by class need both X and y.")
    raw = raw_rule(model, feature_names, X)
    return page_text(rule_page(raw, digits, None if X is None else _sample(model, X, y)))


def to_sql(
    model: Estimator,
    *,
    feature_names: Sequence[str] | None = None,
    output: str = "label",
    pos_label: Any = None,
    X: Table = None,
) -> str:
    """The model as one SQL expression on the raw table's columns.

    NULL stands for a missing value. The result is NULL where a column in use holds a category or a
    missing value that an encoder or the classifier refuses.

    Parameters
    ----------
    model : estimator
        A fitted model, as in `to_text`.
    feature_names : sequence of str, default=None
        Names for the raw columns. A model that was fitted without names needs them.
    output : {"label", "score", "probability", "points"}, default="label"
        Whether the expression equals `predict`, `decision_function`, `predict_proba`, or a
        scorecard's `total_points`.
    pos_label : label, default=None
        The class whose score or probability is wanted. Of two classes, the default is the second,
        or a scorecard's own `pos_label`. Under a threshold, a score is the second's, and a
        probability that of the class that the threshold is set on.
    X : table, default=None
        Some rows of the raw table, which a Pipeline needs if steps come before its rule. Only rows
        show which columns hold dates or booleans, and whether missing text is None, which an
        imputer lets pass. Our searches and the threshold classifier note that in `fit`.

    Returns
    -------
    sql : str
        An expression, to use as in ``SELECT <sql> FROM loans``.

    Raises
    ------
    NotExportable
        If SQL cannot equal the model, or needs `X` or `feature_names`. The message names the cause.

    Examples
    --------
    >>> from skcv_theory import IntervalClassifier
    >>> model = IntervalClassifier(2).fit([[1], [2], [3], [3], [3], [3]], [0, 0, 1, 1, 1, 0])
    >>> print(to_sql(model, feature_names=["visits"]))
    CASE
      WHEN "visits" IS NULL THEN 0
      WHEN CAST("visits" AS DOUBLE PRECISION) <= 2.5 THEN 0
      ELSE 1
    END
    """
    check_option("output", output, ("label", "score", "probability", "points"))
    raw = raw_rule(model, feature_names, X)
    parts = parts_of(model)
    _check_columns_are_known(parts, feature_names, X)
    if output == "label":
        return label_sql(raw)
    classes, label = model.classes_.tolist(), pos_label
    if label is None and len(classes) == 2:
        label = classes[_default_class(raw, parts[0].wrappers, output)]
    if label not in classes:
        raise ValueError(
            f"output={output!r} speaks of one class, so pos_label must be one of {classes[:20]}; "
            f"got {pos_label!r}."
        )
    writers = {"score": score_sql, "probability": probability_sql, "points": points_sql}
    return writers[output](raw, label)


def can_export(model: Estimator) -> bool:
    """Tell whether a model is made of parts that can be exported.

    Parameters
    ----------
    model : estimator
        Any model. Only a search must be fitted.

    Returns
    -------
    answer : bool
        True if every step is of a known type. A fitted model may still be refused for its columns.
    """
    try:
        parts_of(model)
    except NotExportable:
        return False
    return True


def _default_class(raw: RawRule | Contest, wrappers: list[Estimator], output: str) -> int:
    """Which of two classes the output speaks of, if the caller named none."""
    if wrappers and output == "score":
        return 1  # as the wrapper's `decision_function`
    if wrappers and output == "probability" and has_threshold(wrappers[-1]):
        return threshold_of(wrappers[-1]).positive
    return raw.rule.positive if isinstance(raw, RawPoints) else 1


def _check_columns_are_known(
    parts: list[ExportedPart], feature_names: Sequence[str] | None, X: Table
) -> None:
    if feature_names is None and not hasattr(parts[0].first, "feature_names_in_"):
        raise NotExportable(
            "This model was fitted without column names, and SQLite would read a made-up name as "
            "text. Pass the database's names as feature_names."
        )
    if X is None and any(part.steps and part.types is None for part in parts):
        raise NotExportable(
            "A Pipeline's steps forget which columns held dates or booleans, and how missing text "
            "was written, so its SQL could differ from predict. Pass some rows of the raw table "
            "as X=."
        )


def _sample(model: Estimator, X: Table, y: Column) -> Sample:
    check_aligned(X=X, y=y)
    predictions, labels = model.predict(X).tolist(), as_column(y, "y").ravel().tolist()
    if len(labels) != len(predictions):
        raise ValueError(f"X has {len(predictions)} rows, and y has {len(labels)} labels.")
    part = parts_of(model)[0]
    classes = list(dict.fromkeys([*model.classes_.tolist(), *labels]))
    return Sample(partial(raw_values, X, part.first), labels, predictions, classes)
