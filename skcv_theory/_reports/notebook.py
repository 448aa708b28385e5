"""What a fitted estimator shows in a notebook, above scikit-learn's diagram."""

from collections.abc import Callable
from typing import Any

from skcv_theory._reports.pages import Page, page_html


class NotebookView:
    """List it before `BaseEstimator`, and define `_notebook_page`."""

    def _notebook_page(self) -> Page:
        """Empty where there is nothing to show, as before a fit."""
        raise NotImplementedError

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # type: ignore[misc]  # raises unless diagrams are on
        return lambda: self._above(diagram())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if "text/html" in bundle:
            bundle["text/html"] = self._above(bundle["text/html"])
        return bundle

    def _above(self, diagram: str) -> str:
        page = self._notebook_page()
        return page_html(page) + diagram if page else diagram
