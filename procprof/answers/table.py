"""Tables for a terminal or a notebook. Names come last in a row, so none is ever cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import wrap
from unicodedata import east_asian_width

from procprof.answers.notes import Notes
from procprof.words import printable

WIDEST_PADDING = 64
PROSE_WIDTH = 100


@dataclass(frozen=True)
class Table:
    """`align` has `<` or `>` for each column. `details` are further lines under each row."""

    notes: Notes
    header: Sequence[str] = ()
    align: str = ""
    rows: Sequence[Sequence[str]] = ()
    details: Sequence[Sequence[str]] = ()


def table_text(table: Table) -> str:
    notes = table.notes
    lines = [printable(line) for line in (notes.title, notes.subtitle) if line]
    for alert in notes.alerts:
        lines += _wrapped(f"! {alert}")
    if table.rows:
        lines += [*([""] if lines else []), *_grid(table), *([""] if notes.remarks else [])]
    for remark in notes.remarks:
        lines += _wrapped(remark)
    return "\n".join(lines)


def _wrapped(prose: str) -> list[str]:
    return wrap(printable(prose), PROSE_WIDTH, break_long_words=False, break_on_hyphens=False)


def _grid(table: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [min(max(map(_width, column)), WIDEST_PADDING) for column in zip(*rows, strict=True)]
    details = [(), *table.details] if table.header else list(table.details)
    for number, row in enumerate(rows):
        cells = []
        for cell, width, side in zip(row, widths, table.align, strict=True):
            padding = " " * (width - _width(cell))
            if not width:
                continue
            cells.append(cell + padding if side == "<" else padding + cell)
        yield "  ".join(cells).rstrip()
        for detail in details[number] if number < len(details) else ():
            yield " " * (widths[0] + 2) + printable(detail)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def table_html(table: Table) -> str:
    def safe(text: str) -> str:
        return escape(printable(text))

    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left" if side == "<" else "right" for side in table.align]
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side};white-space:pre">{safe(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
        )

    notes = table.notes
    body = [row(table.header, "th")] if table.header and table.rows else []
    for number, cells in enumerate(table.rows):
        body.append(row(cells, "td"))
        if table.details and table.details[number]:
            lines = "<br>".join(map(safe, table.details[number]))
            span = len(cells) - 1
            body.append(
                f'<tr><td></td><td colspan="{span}" style="text-align:left">{lines}</td></tr>'
            )
    return (
        # The classes stop a notebook from reading `$` in a name as mathematics.
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{safe(notes.title)}</strong> {safe(notes.subtitle)}</p>"
        + "".join(f'<p style="color:#c0392b">{safe(alert)}</p>' for alert in notes.alerts)
        + f"<table>{''.join(body)}</table>"
        + f"<p><small>{'<br>'.join(map(safe, notes.remarks))}</small></p></div>"
    )
