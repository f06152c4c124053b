"""A table as text or HTML. Names come last in a row, so none is ever cut."""

from collections.abc import Iterator, Sequence
from html import escape
from shutil import get_terminal_size
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

from procprof.answers.answer import Prose, Table
from procprof.words import printable

WIDEST_PADDING = 64
PROSE_WIDTH = 100


def table_text(table: Table[Any]) -> str:
    notes = table.notes
    lines = [printable(line) for line in (notes.title, notes.subtitle) if line]
    for alert in notes.alerts:
        lines += _wrapped(f"! {alert}")
    if table.rows:
        lines += [*([""] if lines else []), *_grid_text(table), *([""] if notes.footer else [])]
    for remark in notes.footer:
        lines += _wrapped(remark)
    return "\n".join(lines)


def _wrapped(prose: str, indent: int = 0) -> list[str]:
    width = max(min(get_terminal_size((PROSE_WIDTH, 0)).columns, PROSE_WIDTH) - indent, 30)
    return wrap(printable(prose), width, break_long_words=False, break_on_hyphens=False)


def _lines(table: Table[Any]) -> list[tuple[list[str], Sequence[str]]]:
    found = [(table.header, ()), *((table.cells(row), table.details(row)) for row in table.rows)]
    return [(list(map(printable, cells)), details) for cells, details in found if cells]


def _grid_text(table: Table[Any]) -> Iterator[str]:
    lines = _lines(table)
    columns = zip(*(cells for cells, _ in lines), strict=True)
    widths = [min(max(map(_width, column)), WIDEST_PADDING) for column in columns]
    for cells, details in lines:
        padded = []
        for cell, width, column in zip(cells, widths, table.shown, strict=True):
            padding = " " * (width - _width(cell))
            if width:
                padded.append(padding + cell if column.holds == "figures" else cell + padding)
        yield "  ".join(padded).rstrip()
        indent = widths[0] + 2
        for detail in details:
            own = _wrapped(detail, indent) if isinstance(detail, Prose) else [printable(detail)]
            yield from (" " * indent + line for line in own)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def _safe(*lines: str) -> str:
    return "<br>".join(escape(printable(line)) for line in lines)


def grid_html(table: Table[Any]) -> str:
    """The styles are inline, since a notebook has no style sheet of ours."""
    sides = ["right" if column.holds == "figures" else "left" for column in table.shown]
    body: list[str] = []
    for cells, details in _lines(table) if table.rows else ():
        tag = "th" if table.header and not body else "td"
        opening = f"{tag} scope=col" if tag == "th" else tag
        body.append(
            "".join(
                f'<{opening} style="text-align:{side};white-space:pre">{_safe(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
        )
        if details:
            wide = f'colspan="{len(cells) - 1}" style="text-align:left"'
            body.append(f"<td></td><td {wide}>{_safe(*details)}</td>")
    rows = [f"<tr>{row}</tr>" for row in body]
    head = "".join(rows[: bool(table.header)])
    return f"<table><thead>{head}</thead><tbody>{''.join(rows[bool(head) :])}</tbody></table>"


def table_html(table: Table[Any]) -> str:
    notes = table.notes
    return (
        # The classes stop a notebook from reading `$` in a name as mathematics.
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{_safe(notes.title)}</strong> {_safe(notes.subtitle)}</p>"
        + "".join(f'<p style="color:#c0392b">{_safe(alert)}</p>' for alert in notes.alerts)
        + f"{grid_html(table)}<p><small>{_safe(*notes.footer)}</small></p></div>"
    )
