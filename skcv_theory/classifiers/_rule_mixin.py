"""Text, SQL and a notebook view for a classifier that hands over its rule."""

from collections.abc import Sequence
from typing import Any

from skcv_theory import export
from skcv_theory._typing import Array, Table
from skcv_theory._utils.notebook import NotebookView
from skcv_theory._utils.pages import Page
from skcv_theory.classifiers._tables import as_table, column_position, read_column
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
        y: Any = None,
    ) -> str:
        """The rule for people. See `skcv_theory.export.to_text`, which also takes a Pipeline."""
        return export.to_text(self, digits=digits, X=X, y=y, feature_names=feature_names)

    def to_sql(self, feature_names: Sequence[str] | None = None) -> str:
        """An SQL expression that equals `predict`. See `skcv_theory.export.to_sql`."""
        return export.to_sql(self, feature_names=feature_names)

    def _notebook_page(self) -> Page:
        if not (hasattr(self, "classes_") and export.can_export(self)):
            return []
        return rule_page(raw_rule(self), None, wide=False)

    @staticmethod
    def _raw_values(X: Table, fitted_names: Array | None, column: RawColumn) -> Array:
        """A column of the table before any steps. A ColumnTransformer takes them in any order."""
        table, position = as_table(X), column.position
        if fitted_names is not None and hasattr(table, "columns"):
            position = column_position("X", fitted_names[position], table)
        return read_column(table, position, fitted=column.kind).values
