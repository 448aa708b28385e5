"""A search's winner as text and as SQL."""

from typing import Any

from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcv_theory import export
from skcv_theory._typing import Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.export.models import parts_of
from skcv_theory.export.tables import column_types

_FITTED_MODEL = ["best_estimator_", "estimator_"]  # of a search, and of a threshold classifier


def _winner_exports(search: Any) -> bool:
    fitted = [getattr(search, name) for name in _FITTED_MODEL if hasattr(search, name)]
    return export.can_export(fitted[0] if fitted else search.estimator)


class Exports:
    """For a search whose winner may be a readable rule or a linear classifier."""

    @available_if(_winner_exports)
    def to_text(self, feature_names: Any = None, **options: Any) -> str:
        """The winner's rule in the raw table's terms.

        Parameters
        ----------
        feature_names, **options
            As in `skcv_theory.export.to_text`.
        """
        check_is_fitted(self, _FITTED_MODEL, all_or_any=any)
        return export.to_text(self, feature_names=feature_names, **options)

    @available_if(_winner_exports)
    def to_sql(self, feature_names: Any = None, **options: Any) -> str:
        """The whole winner, preprocessing included, as one SQL expression.

        Parameters
        ----------
        feature_names, **options
            As in `skcv_theory.export.to_sql`, such as `output` and `X`.
        """
        check_is_fitted(self, _FITTED_MODEL, all_or_any=any)
        return export.to_sql(self, feature_names=feature_names, **options)

    def _note_column_types(self, X: Table) -> None:
        """Keep what SQL needs of the raw table, if the winner would forget it."""
        parts = parts_of(self) if export.can_export(self) else []
        self._column_types = None
        if any(part.forgets_types for part in parts):
            names = getattr(parts[0].first, "feature_names_in_", None)
            # A column that the steps drop may be unreadable. `to_sql` then asks for rows.
            types = attempt(lambda: column_types(X, names))
            self._column_types = None if isinstance(types, Failure) else types
