"""The table of functions, or of groups of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from procprof.answers.answer import (
    Answer,
    calls_data,
    calls_mark,
    estimate_mark,
    function_data,
    view_data,
)
from procprof.answers.notes import notes_for
from procprof.answers.table import Table
from procprof.profile.model import NANOSECONDS, Function
from procprof.query.selecting import Piece, Selected
from procprof.query.spread import SelfTimes, self_times
from procprof.query.views import View
from procprof.words import count, percent, plural, seconds

# Reading every process's own profile is what costs, so the spread of a large cluster is sampled.
MOST_IN_SPREAD = 64


def top_functions(view: View, sort: str = "self", limit: int = 20, spread: bool = True) -> Answer:
    selected = view.selected
    shown = ranked(selected, sort)[: limit or None]
    notes = notes_for(view, marked=not selected.graph.estimates.isdisjoint(shown))
    times = _self_times(view, shown) if spread else None
    rows, entries = [], []
    for function in shown:
        cost, mark = selected.graph.nodes[function], estimate_mark(selected, function)
        calls = calls_data(selected, cost.calls)
        across = times.spread(function) if times else None
        rows.append(
            [
                mark + seconds(cost.self_ns),
                percent(cost.self_ns, selected.whole_ns),
                mark + seconds(cost.total_ns),
                percent(cost.total_ns, selected.whole_ns),
                calls_mark(selected, function) + count(calls),
                *map(seconds, across or ()),
                selected.names[function],
                selected.functions[function].module,
            ]
        )
        entries.append(
            function_data(selected.functions[function])
            | {
                "calls": calls,
                "self_seconds": cost.self_ns / NANOSECONDS,
                "total_seconds": cost.total_ns / NANOSECONDS,
                "estimated": bool(mark),
                "calls_estimated": bool(calls_mark(selected, function)),
                "spread": across
                and dict(zip(_SPREAD_FIELDS, (ns / NANOSECONDS for ns in across), strict=True)),
            }
        )

    remarks = _left_out(len(shown), len(selected.graph.nodes), "function")
    if times:
        some, everyone = len(times.processes), len(view.processes)
        sample = f"{some:,} of the {everyone:,}" if some < everyone else f"the {everyone:,}"
        scaled = ", each scaled to the median window" if view.window else ""
        remarks.append(f"min, median and max are self seconds in {sample} processes{scaled}.")
    header = ["self s", "self", "total s", "total", "calls"]
    header += ["min", "median", "max"] if times else []
    table = Table(
        replace(notes, remarks=(*notes.remarks, *remarks)),
        [*header, "function", "module"],
        ">" * len(header) + "<<",
        rows,
    )
    return Answer([table], view_data(view, notes) | {"functions": entries})


_SPREAD_FIELDS = ("min_seconds", "median_seconds", "max_seconds")


def _self_times(view: View, functions: list[int]) -> SelfTimes | None:
    if len(view.processes) < 2:
        return None
    times = self_times(view.selected.functions, functions, view.members(MOST_IN_SPREAD))
    return times if len(times.processes) > 1 else None


def top_groups(view: View, by: str, sort: str = "self", limit: int = 20) -> Answer:
    selected, groups = view.selected, grouped(view, by, sort)
    shown = groups[: limit or None]
    notes = notes_for(view, marked=any(group.estimated_calls for group in shown))
    remarks = _left_out(len(shown), len(groups), "group")
    omitted = len(view.processes) - len(groups) if by == "process" else 0
    if omitted > 0:
        remarks.append(f"Not listed, for no match or no file: {plural(omitted, 'process')}.")
    rows = [
        [
            seconds(group.self_ns),
            percent(group.self_ns, selected.whole_ns),
            "~" * group.estimated_calls + count(calls_data(selected, group.calls)),
            group.name,
        ]
        for group in shown
    ]
    entries = [
        {
            "name": group.name,
            "calls": calls_data(selected, group.calls),
            "calls_estimated": group.estimated_calls,
            "self_seconds": group.self_ns / NANOSECONDS,
        }
        for group in shown
    ]
    notes = replace(notes, remarks=(*notes.remarks, *remarks))
    table = Table(notes, ["seconds", "share", "calls", by], ">>><", rows)
    return Answer([table], view_data(view, notes) | {"by": by, "groups": entries})


def _left_out(shown: int, everything: int, noun: str) -> list[str]:
    if not everything:
        return ["Nothing ran in this selection."]
    if shown == everything:
        return []
    return [f"Showing {shown:,} of {plural(everything, noun)}; --limit 0 lists all."]


SORTS = ("self", "total", "calls")
GROUPINGS = ("prefix", "module", "package", "process", "thread")
OUTSIDE_TASKS, UNKNOWN_THREAD = "(outside tasks)", "(not recorded)"


@dataclass(frozen=True)
class Group:
    name: str
    calls: float
    self_ns: float
    estimated_calls: bool


def ranked(selected: Selected, sort: str = "self") -> list[int]:
    """Ties go to the other times, and then to the name."""
    first, second = {"self": (2, 3), "total": (3, 2), "calls": (0, 2)}[sort]
    nodes, functions = selected.graph.nodes, selected.functions
    return sorted(nodes, key=lambda f: (-nodes[f][first], -nodes[f][second], functions[f]))


def grouped(view: View, by: str, sort: str = "self") -> list[Group]:
    calls: dict[str, float] = defaultdict(float)
    self_ns: dict[str, float] = defaultdict(float)
    estimated = set()
    for process, selected in _selections(view, by):
        for piece in selected.pieces:
            for function, cost in piece.graph.nodes.items():
                name = process or _group_name(by, piece, selected.functions[function])
                calls[name] += cost.calls
                self_ns[name] += cost.self_ns
                if selected.counted and function in piece.graph.estimated_calls:
                    estimated.add(name)
    groups = [Group(name, calls[name], self_ns[name], name in estimated) for name in sorted(calls)]
    return sorted(groups, key=lambda group: -(group.calls if sort == "calls" else group.self_ns))


def _selections(view: View, by: str) -> Iterator[tuple[str, Selected]]:
    if by != "process":
        yield "", view.selected
        return
    names = [process.name for process in view.processes]
    repeated = len(set(names)) < len(names)
    for member in view.members():
        if member.selected:
            name, key = member.process.name, member.process.key
            yield f"{name} ({key})" if repeated else name, member.selected


def _group_name(by: str, piece: Piece, function: Function) -> str:
    if by == "prefix":
        return piece.labels.prefix or OUTSIDE_TASKS
    if by == "thread":
        return piece.labels.thread or UNKNOWN_THREAD
    is_whole = by == "module" or function.module.startswith("<")
    return function.module if is_whole else function.module.partition(".")[0]
