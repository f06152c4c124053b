"""The closing summary of a recording."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from procprof.answers.summary import summary_table, was_idle
from procprof.api.capture import Capture
from procprof.cli.output import print_text, warn
from procprof.errors import ProcprofError
from procprof.query.scope import all_views
from procprof.query.selection import Selection
from procprof.render.tables import table_text
from procprof.store.finder import newest_capture
from procprof.words import command_line, printable


def print_summary(capture: Capture, err: bool = False) -> None:
    """With `err` it all goes to stderr, for commands whose stdout belongs to the user's program."""
    source = capture.source
    roles = all_views(source, Selection())
    table = summary_table(source, roles)
    where = [] if _is_default(capture.path) else [str(capture.path)]
    steps = [["info", *where]]
    if roles and not was_idle(source, roles):
        has_transitions = any(view.find("transitions") for view in roles[:2])
        focus = ["--focus", "transitions"] if has_transitions else []
        steps = [["graph", *where, *focus], ["hotspots", *where]]
    lines = [table_text(table), "", f"Saved in {printable(str(capture.path))}. Next:"]
    lines += [f"  {command_line(['procprof', *step])}" for step in steps]
    warn(table.notes.warnings)
    with redirect_stdout(sys.stderr if err else sys.stdout):
        print_text("\n".join(lines))


def _is_default(path: Path) -> bool:
    try:
        return newest_capture().resolve() == path.resolve()
    except ProcprofError:
        return False
