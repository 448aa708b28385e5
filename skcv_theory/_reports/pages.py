"""Sentences and tables: as plain text, as HTML, and in a notebook."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple, TypeAlias

_MOST_HTML_ROWS = 60


class TextTable(NamedTuple):
    header: list[str]  # may be empty
    rows: list[list[str]]
    aligns: str  # "<" or ">" for each column
    line: str | None = None  # the format of a row, for text that is not to be a table


Page: TypeAlias = list[str | TextTable]


def named_values(pairs: Iterable[Sequence[str]]) -> TextTable:
    return TextTable([], list(map(list, pairs)), "<<")


def page_text(page: Page) -> str:
    return "\n".join(block if isinstance(block, str) else _table_text(block) for block in page)


def page_html(page: Page) -> str:
    blocks = (
        f'<p style="margin:.4em 0">{escape(block)}</p>'
        if isinstance(block, str)
        else _table_html(block)
        for block in page
        if block
    )
    return f'<div style="margin-bottom:1em;max-width:52em">{"".join(blocks)}</div>'


def _table_text(table: TextTable) -> str:
    if table.line is not None:
        return "\n".join(table.line.format(*row) for row in table.rows)
    rows = [table.header, *table.rows] if table.header else table.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(
        f"{{:{align}{width}}}" for align, width in zip(table.aligns, widths, strict=True)
    )
    return "\n".join(line.format(*row).rstrip() for row in rows)


def _table_html(table: TextTable) -> str:
    def row(cells: list[str], tag: str, style: str = "") -> str:
        sides = ("left" if align == "<" else "right" for align in table.aligns)
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side};padding:.2em .7em;{style}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
        )

    header = row(table.header, "th", "border-bottom:1px solid") if table.header else ""
    body = "".join(row(cells, "td") for cells in table.rows[:_MOST_HTML_ROWS])
    n_hidden = len(table.rows) - _MOST_HTML_ROWS
    more = f"<p>Left out: the other {n_hidden:,} rows.</p>" if n_hidden > 0 else ""
    parts = f"<thead>{header}</thead><tbody>{body}</tbody>"
    return f'<table style="border-collapse:collapse">{parts}</table>{more}'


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
