"""A selection in other tools' formats."""

import csv
from collections.abc import Callable, Iterable, Sequence
from io import StringIO

from procprof.answers.answer import calls_data
from procprof.answers.flame import flame
from procprof.answers.notes import missing_data, notes_for
from procprof.answers.top import ranked
from procprof.formats.pstats_writer import pstats_bytes
from procprof.formats.stack_files import folded_bytes, speedscope_bytes
from procprof.profile.functions import BUILTIN_FILE, Function, short_name
from procprof.profile.graph import ROOT, Cost
from procprof.profile.measures import NANOSECONDS
from procprof.profile.model import Labels, Part, Profile
from procprof.profile.pairs import Pairs
from procprof.query.view import View
from procprof.words import printable

ESTIMATED_STACKS = "stacks estimated from caller pairs"


def caveats(view: View, estimated: bool) -> list[str]:
    """For formats that have room for no more than a title."""
    return [ESTIMATED_STACKS] * estimated + ["incomplete capture"] * bool(missing_data(view.source))


def stacks_title(view: View, estimated: bool) -> str:
    found = caveats(view, estimated)
    return notes_for(view).title + (f" ({', '.join(found)})" if found else "")


def selected_profile(view: View, root: str = "") -> Profile:
    """With a `root`, one function of that name calls all that has no caller."""
    graph, functions = view.graph, list(view.functions)
    nodes = dict(graph.nodes)
    if root:
        nodes[len(functions)] = Cost(1, 1, 0, view.whole_ns)
    edges = {
        (len(functions) if caller == ROOT else caller, callee): cost
        for callee, callers in graph.callers.items()
        for caller, cost in callers.items()
        if root or caller != ROOT
    }
    pairs = Pairs.of(
        {function: _whole_numbers(cost) for function, cost in nodes.items()},
        {ends: _whole_numbers(cost) for ends, cost in edges.items()},
    )
    return Profile(
        view.profile.engine,
        [*functions, Function("", root, BUILTIN_FILE, 0)],
        [Part(Labels(role="process"), pairs)],
        counts=view.profile.counts,
    )


def _whole_numbers(cost: Cost) -> list[int]:
    """An estimated fraction of a call becomes one, since readers divide by the count."""
    return [max(round(figure), figure > 0) for figure in cost]


def _pstats(view: View) -> bytes:
    return pstats_bytes(selected_profile(view))


def _speedscope(view: View) -> bytes:
    tree = flame(view)
    title = stacks_title(view, tree.estimated)
    return speedscope_bytes(title, tree.functions, tree.names, tree.paths())


def _folded(view: View) -> bytes:
    tree = flame(view)
    found = caveats(view, tree.estimated)
    root = f"[{', '.join(found)}]" if found else ""
    return folded_bytes(root, tree.functions, tree.names, tree.paths())


def _csv(view: View) -> bytes:
    graph = view.graph
    header = "name module file line calls self_seconds total_seconds estimated role"
    rows = []
    for function in ranked(view):
        module, _, file, line = named = view.functions[function]
        calls, _, self_ns, total_ns = graph.nodes[function]
        figures = (calls_data(view, calls), self_ns / NANOSECONDS, total_ns / NANOSECONDS)
        estimated = str(function in graph.estimates).lower()
        rows.append((short_name(named), module, file, line, *figures, estimated, view.role))
    return csv_bytes(header.split(), rows)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    text = StringIO()
    csv.writer(text).writerows([header, *([inert(cell) for cell in row] for row in rows)])
    return text.getvalue().encode()


PROFILE_FORMATS: dict[str, Callable[[View], bytes]] = {
    "pstats": _pstats,
    "speedscope": _speedscope,
    "folded": _folded,
    "csv": _csv,
}
