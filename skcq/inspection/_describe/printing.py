"""Rendering a summary as a table, in plain text and in HTML."""

import html
from collections.abc import Iterable
from typing import NamedTuple

from skcq.inspection._text import get_display_width, pad_text

INDENT = "  "
_LEFT_ALIGNED_COLUMNS = ("name", "document")


class TableRow(NamedTuple):
    cells: list[str]
    is_bold: bool = False


class SummaryTable(NamedTuple):
    """The text of a summary. A cell that starts with `INDENT` is nested."""

    heading: str
    titles: list[str]
    rows: list[TableRow]
    notes: list[str]


def render_text(table: SummaryTable) -> str:
    rows = [table.titles, *(row.cells for row in table.rows)]
    widths = [max(map(get_display_width, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            pad_text(cell, width, align_left=title in _LEFT_ALIGNED_COLUMNS)
            for cell, width, title in zip(cells, widths, table.titles, strict=True)
        ).rstrip()
        for cells in rows
    )
    return "\n".join([table.heading, *lines, *table.notes])


def render_html(table: SummaryTable) -> str:
    def render_row(tag: str, cells: Iterable[str], is_bold: bool) -> str:
        elements = ""
        for title, cell in zip(table.titles, cells, strict=True):
            alignment = "left" if title in _LEFT_ALIGNED_COLUMNS else "right"
            style = f"text-align: {alignment}"
            style += "; font-weight: bold" * is_bold
            style += "; padding-left: 2em" * cell.startswith(INDENT)
            elements += f'<{tag} style="{style}">{html.escape(cell.strip())}</{tag}>'
        return f"<tr>{elements}</tr>"

    head = render_row("th", table.titles, is_bold=True)
    body = "".join(render_row("td", *row) for row in table.rows)
    notes = "".join(f"<p>{note}</p>" for note in table.notes)
    # These classes keep MathJax from parsing "$5 to $9" as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{table.heading}</p><table>'
        f"<thead>{head}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )
