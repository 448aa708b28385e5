"""Text, SQL and a notebook view for a classifier that hands over its rule."""

from collections.abc import Sequence
from typing import Any

from skcv_theory import export
from skcv_theory._reports.pages import NotebookView, Page
from skcv_theory._typing import Array, Column, Estimator, Table
from skcv_theory.classifiers._tables import Frame, as_table, column_type, read_column
from skcv_theory.export.columns import ColumnType
from skcv_theory.export.models import raw_rule
from skcv_theory.export.rules import Rule
from skcv_theory.export.sources import RawColumn
from skcv_theory.export.text import rule_page


class RuleMixin(NotebookView):
    """List it before `BaseEstimator`, and define `_rule`."""

    def _rule(self) -> Rule:
        """The fitted rule, which equals `predict`."""
        raise NotImplementedError

    def to_text(
        self,
        feature_names: Sequence[str] | None = None,
        *,
        digits: int | None = None,
        X: Table = None,
        y: Column = None,
    ) -> str:
        """Write the rule for people. For a whole Pipeline, use `skcv_theory.export.to_text`.

        Parameters
        ----------
        feature_names : sequence of str, default=None
            Names for the columns, in place of those seen in `fit`.
        digits : int, default=None
            The significant digits of each number. By default six, or more where needed.
        X, y : table and labels, default=None
            Rows to count by class, for each line of the rule.

        Returns
        -------
        text : str
            The rule, on several lines.
        """
        return export.to_text(self, digits=digits, X=X, y=y, feature_names=feature_names)

    def to_sql(
        self,
        feature_names: Sequence[str] | None = None,
        *,
        output: str = "label",
        pos_label: Any = None,
        X: Table = None,
    ) -> str:
        """Write the rule in SQL. For a whole Pipeline, use `skcv_theory.export.to_sql`.

        Parameters
        ----------
        feature_names : sequence of str, default=None
            Names for the columns. A model that was fitted without names needs them.
        output : {"label", "score", "probability"}, default="label"
            Whether the expression equals `predict`, `decision_function` or `predict_proba`.
        pos_label : label, default=None
            The class whose score or probability is wanted. Of two classes, the second by default.
        X : table, default=None
            Never needed here, since the classifier knows its own columns' types.

        Returns
        -------
        sql : str
            An expression, to use as in ``SELECT <sql> FROM loans``.
        """
        return export.to_sql(
            self, feature_names=feature_names, output=output, pos_label=pos_label, X=X
        )

    def _notebook_page(self) -> Page:
        if not (hasattr(self, "classes_") and export.can_export(self)):
            return []
        return rule_page(raw_rule(self), None, wide=False)

    # The export cannot import the code that reads tables, so it asks the classifier.
    @staticmethod
    def _raw_values(X: Table, first_step: Estimator, column: RawColumn) -> Array:
        table, position = _find(X, first_step, column.position)
        return read_column(table, position, fitted=column.kind, parses_text=True).values

    @staticmethod
    def _raw_type(X: Table, first_step: Estimator, position: int) -> ColumnType:
        return column_type(*_find(X, first_step, position))


def _find(X: Table, first_step: Estimator, position: int) -> tuple[Table, int]:
    """The table, and where it has a column of `fit`. A ColumnTransformer takes any order."""
    table = as_table(X)
    if isinstance(table, Frame) and hasattr(first_step, "feature_names_in_"):
        name = first_step.feature_names_in_[position]
        if name not in table.columns:
            raise ValueError(f"X lacks the column {name!r}, which the model uses.")
        return table, table.columns.index(name)
    if table.shape[1] != first_step.n_features_in_:
        raise ValueError(
            f"X has {table.shape[1]} columns; the model was fitted on {first_step.n_features_in_}."
        )
    return table, position
