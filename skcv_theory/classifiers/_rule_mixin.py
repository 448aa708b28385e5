"""Text, SQL and a notebook view for a classifier that hands over its rule."""

from collections.abc import Sequence
from typing import Any

from skcv_theory import export
from skcv_theory._reports.pages import NotebookView, Page
from skcv_theory._typing import Column, Table
from skcv_theory.export.models import raw_rule
from skcv_theory.export.rules import Rule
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
        output : {"label", "score", "probability", "points"}, default="label"
            Whether the expression equals `predict`, `decision_function`, `predict_proba`, or a
            scorecard's `total_points`.
        pos_label : label, default=None
            The class whose score or probability is wanted. Of two classes, the default is the
            second, or a scorecard's own `pos_label`.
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
