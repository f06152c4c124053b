"""A drawing as a Mermaid flowchart, which GitHub shows without an upload."""

import re
from collections.abc import Iterable
from textwrap import wrap

from procprof.render.pictures.drawing import Drawing
from procprof.words import printable, shortened

# Anything else could be markup, Markdown, mathematics or an icon to Mermaid.
_SPECIAL = re.compile(r"[^\w .,%·~+=/-]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")
# Mermaid finds line breaks, mathematics and icons even after it has decoded a label.
_DECODED_MARKUP = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)")
JOINER = "\N{WORD JOINER}"


def mermaid_source(drawing: Drawing) -> str:
    notes = drawing.caption
    prose = (notes.title, notes.subtitle, *notes.alerts, *notes.footer)
    legend = [line for text in prose for line in wrap(shortened(text, 600), 80)]
    lines = [f"legend[{_label(legend)}]", "style legend fill:#fff,stroke:#ccc,color:#1f2328"]
    for box in drawing.boxes:
        label = _label((shortened(box.name, 70), shortened(box.module, 50), *box.figures))
        lines.append(f"n{box.id}({label})")
        lines.append(f"style n{box.id} fill:{box.fill},stroke:{box.border},color:#1f2328")
    for arrow in drawing.arrows:
        shaft = "-.->" if arrow.dotted else "==>" if arrow.hot else "-->"
        label = f"|{_label([arrow.label])}|" if arrow.label else ""
        lines.append(f"n{arrow.tail} {shaft}{label} n{arrow.head}")
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _label(lines: Iterable[str]) -> str:
    parted = (_DECODED_MARKUP.sub(JOINER, printable(line)) for line in lines)
    safe = (_SPECIAL.sub(lambda sign: f"#{ord(sign[0])};", line) for line in parted)
    return '"{}"'.format("<br/>".join(safe))
