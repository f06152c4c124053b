"""The tree of a function's callers, or of its callees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from procprof.answers.answer import Answer, calls_data, calls_mark, function_data, view_data
from procprof.answers.call_tree import Branch, branches
from procprof.answers.notes import notes_for
from procprof.answers.table import Table
from procprof.profile.measures import NANOSECONDS
from procprof.query.view import View
from procprof.words import count, duration, percent, plural

MOST_TREES = 5


def call_trees(view: View, pattern: str, callees: bool, depth: int, limit: int) -> Answer:
    """The limit is on the text alone: the JSON has every direct caller."""
    nodes, estimates = view.graph.nodes, view.graph.estimates
    matches = sorted(view.find(pattern), key=lambda function: -nodes[function].total_ns)
    shown = matches[: MOST_TREES if limit else None]
    rows: list[list[str]] = []
    for function in shown:
        found = branches(view, {function}, depth, callees)
        kept = found[: limit or None]
        calls, _, _, total_ns = nodes[function]
        marks = function in estimates, function in view.graph.estimated_calls
        top = Branch(function, calls, total_ns, *marks, False, kept, len(found) - len(kept))
        rows += [[""] * 5] * bool(rows) + list(_rows(view, top, "", ""))

    notes = notes_for(view, marked=any("~" in row[0] + row[2] for row in rows))
    remarks = [
        "Each row is the cost of that function when called along its path."
        if callees
        else "Each row is the part of the top function's time and calls that comes by that path."
    ]
    if len(shown) < len(matches):
        remarks.append(f"Showing {len(shown)} of {len(matches):,} matches; --limit 0 lists all.")
    notes = replace(
        notes,
        title=f"{notes.title}: {'callees' if callees else 'callers'} of {pattern}",
        remarks=(*remarks, *notes.remarks),
    )
    data = view_data(view, notes)
    data["functions"] = [
        function_data(view.functions[function])
        | {
            "calls": calls_data(view, nodes[function].calls),
            "calls_estimated": bool(calls_mark(view, function)),
            "total_seconds": nodes[function].total_ns / NANOSECONDS,
        }
        for function in matches
    ]
    for key in ("callers", "callees")[: 1 + callees]:
        data[key] = _data(view, branches(view, set(matches), depth, key == "callees"), key)
    return Answer(
        [Table(notes, ["time", "share", "calls", "function", "module"], ">>><<", rows)], data
    )


def _rows(view: View, branch: Branch, stem: str, indent: str) -> Iterator[list[str]]:
    yield [
        "~" * branch.estimated + duration(branch.total_ns),
        percent(branch.total_ns, view.whole_ns),
        "~" * (view.counted and branch.estimated_calls) + count(calls_data(view, branch.calls)),
        stem + view.names[branch.function] + " (recursive)" * branch.recursive,
        view.functions[branch.function].module,
    ]
    for number, further in enumerate(branch.branches, 1):
        is_last = number == len(branch.branches) and not branch.left_out
        fork, onward = ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        yield from _rows(view, further, indent + fork, indent + onward)
    if branch.left_out:
        yield ["", "", "", f"{indent}└─ {plural(branch.left_out, 'smaller one')}", ""]


def _data(view: View, branches: Sequence[Branch], key: str) -> list[dict[str, Any]]:
    return [
        function_data(view.functions[branch.function])
        | {
            "calls": calls_data(view, branch.calls),
            "total_seconds": branch.total_ns / NANOSECONDS,
            "estimated": branch.estimated,
            "calls_estimated": view.counted and branch.estimated_calls,
            key: _data(view, branch.branches, key),
        }
        for branch in branches
    ]
