"""The tree of a function's callers, or of its callees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from procprof.answers.answer import Listing, calls_data, function_columns, view_data
from procprof.answers.call_tree import Branch, branches
from procprof.answers.notes import notes_for, some_of
from procprof.answers.table import Column, Table, record
from procprof.profile.functions import Function
from procprof.profile.measures import NANOSECONDS
from procprof.query.view import View
from procprof.words import count, duration, percent, plural

MOST_TREES = 5
NO_FUNCTION = Function("", "", "", 0)
NO_BRANCH = Branch(-1, 0, 0, False, False)


class Line(NamedTuple):
    label: str = ""
    branch: Branch = NO_BRANCH


def call_trees(view: View, pattern: str, callees: bool, depth: int, limit: int) -> Listing:
    """The limit is on the text alone: the JSON has every direct caller."""
    graph, direction = view.graph, "callees" if callees else "callers"
    matches = sorted(view.find(pattern), key=lambda function: -graph.nodes[function].total_ns)
    roots = [
        Branch(f, cost.calls, cost.total_ns, f in graph.estimates, f in graph.estimated_calls)
        for f, cost in zip(matches, map(graph.nodes.__getitem__, matches), strict=True)
    ]
    shown = roots[: MOST_TREES if limit else None]
    lines: list[Line] = []
    for root in shown:
        found = branches(view, {root.function}, depth, callees)
        kept = found[: limit or None]
        tree = replace(root, branches=kept, left_out=len(found) - len(kept))
        lines += [Line()] * bool(lines) + list(_lines(view, tree, "", ""))

    marked = any(b.estimated or (view.counted and b.estimated_calls) for _, b in lines)
    notes = notes_for(view, marked)
    key = (
        "Each row is the cost of that function when called along its path."
        if callees
        else "Each row is the part of the top function's time and calls that comes by that path."
    )
    title = f"{notes.title}: {direction} of {pattern}"
    notes = replace(notes, title=title, lead=(key, *some_of(len(shown), len(roots), "match")))
    columns = _columns(view)

    def nested(found: Sequence[Branch], key: str) -> list[dict[str, Any]]:
        return [
            record(columns, Line("", b)) | {"estimated": b.estimated, key: nested(b.branches, key)}
            for b in found
        ]

    data = view_data(view, notes) | {"functions": [record(columns, Line("", b)) for b in roots]}
    for key in dict.fromkeys(("callers", direction)):
        data[key] = nested(branches(view, set(matches), depth, key == "callees"), key)
    return Listing([Table(notes, columns, lines)], data)


def _columns(view: View) -> list[Column[Line]]:
    def figure(text: Callable[[Branch], str]) -> Callable[[Line], str]:
        return lambda line: "" if line.branch is NO_BRANCH else text(line.branch)

    def function(line: Line) -> Function:
        return NO_FUNCTION if line.branch is NO_BRANCH else view.functions[line.branch.function]

    return [
        Column(
            "time",
            figure(lambda b: "~" * b.estimated + duration(b.total_ns)),
            total_seconds=lambda line: line.branch.total_ns / NANOSECONDS,
        ),
        Column("share", figure(lambda b: percent(b.total_ns, view.whole_ns))),
        Column(
            "calls",
            figure(
                lambda b: (
                    "~" * (view.counted and b.estimated_calls) + count(calls_data(view, b.calls))
                )
            ),
            calls=lambda line: calls_data(view, line.branch.calls),
            calls_estimated=lambda line: view.counted and line.branch.estimated_calls,
        ),
        *function_columns(function, lambda line: line.label),
    ]


def _lines(view: View, branch: Branch, stem: str, indent: str) -> Iterator[Line]:
    yield Line(stem + view.names[branch.function] + " (recursive)" * branch.recursive, branch)
    for number, further in enumerate(branch.branches, 1):
        is_last = number == len(branch.branches) and not branch.left_out
        fork, onward = ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        yield from _lines(view, further, indent + fork, indent + onward)
    if branch.left_out:
        yield Line(f"{indent}└─ {plural(branch.left_out, 'smaller one')}")
