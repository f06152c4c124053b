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
from procprof.profile.functions import Function
from procprof.profile.measures import NANOSECONDS
from procprof.profile.model import Labels
from procprof.query.spread import SelfTimes, process_views, self_times
from procprof.query.view import View
from procprof.words import count, percent, plural, seconds

# Reading every process's own profile is what costs, so the spread of a large cluster is sampled.
MOST_IN_SPREAD = 64


def top_functions(view: View, sort: str = "self", limit: int = 20, spread: bool = True) -> Answer:
    shown = ranked(view, sort)[: limit or None]
    notes = notes_for(view, marked=not view.graph.estimates.isdisjoint(shown))
    times = _self_times(view, shown) if spread else None
    rows, entries = [], []
    for function in shown:
        cost, mark = view.graph.nodes[function], estimate_mark(view, function)
        calls = calls_data(view, cost.calls)
        across = times.spread(function) if times else None
        rows.append(
            [
                mark + seconds(cost.self_ns),
                percent(cost.self_ns, view.whole_ns),
                mark + seconds(cost.total_ns),
                percent(cost.total_ns, view.whole_ns),
                calls_mark(view, function) + count(calls),
                *map(seconds, across or ()),
                view.names[function],
                view.functions[function].module,
            ]
        )
        entries.append(
            function_data(view.functions[function])
            | {
                "calls": calls,
                "self_seconds": cost.self_ns / NANOSECONDS,
                "total_seconds": cost.total_ns / NANOSECONDS,
                "estimated": bool(mark),
                "calls_estimated": bool(calls_mark(view, function)),
                "spread": across
                and dict(zip(_SPREAD_FIELDS, (ns / NANOSECONDS for ns in across), strict=True)),
            }
        )

    remarks = _left_out(len(shown), len(view.graph.nodes), "function")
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
    times = self_times(view, functions, MOST_IN_SPREAD)
    return times if len(times.processes) > 1 else None


def top_groups(view: View, by: str, sort: str = "self", limit: int = 20) -> Answer:
    groups = grouped(view, by, sort)
    shown = groups[: limit or None]
    notes = notes_for(view, marked=any(group.estimated_calls for group in shown))
    remarks = _left_out(len(shown), len(groups), "group")
    omitted = len(view.processes) - len(groups) if by == "process" else 0
    if omitted > 0:
        remarks.append(f"Not listed, for no match or no file: {plural(omitted, 'process')}.")
    rows = [
        [
            seconds(group.self_ns),
            percent(group.self_ns, view.whole_ns),
            "~" * group.estimated_calls + count(calls_data(view, group.calls)),
            group.name,
        ]
        for group in shown
    ]
    entries = [
        {
            "name": group.name,
            "calls": calls_data(view, group.calls),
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


def ranked(view: View, sort: str = "self") -> list[int]:
    """Ties go to the other times, and then to the name."""
    first, second = {"self": (2, 3), "total": (3, 2), "calls": (0, 2)}[sort]
    nodes, functions = view.graph.nodes, view.functions
    return sorted(nodes, key=lambda f: (-nodes[f][first], -nodes[f][second], functions[f]))


def grouped(view: View, by: str, sort: str = "self") -> list[Group]:
    calls: dict[str, float] = defaultdict(float)
    self_ns: dict[str, float] = defaultdict(float)
    estimated = set()
    for process, one in _selections(view, by):
        for part in one.parts:
            for function, cost in part.calls.graph.nodes.items():
                name = process or _group_name(by, part.labels, one.functions[function])
                calls[name] += cost.calls
                self_ns[name] += cost.self_ns
                if one.counted and function in part.calls.graph.estimated_calls:
                    estimated.add(name)
    groups = [Group(name, calls[name], self_ns[name], name in estimated) for name in sorted(calls)]
    return sorted(groups, key=lambda group: -(group.calls if sort == "calls" else group.self_ns))


def _selections(view: View, by: str) -> Iterator[tuple[str, View]]:
    if by != "process":
        yield "", view
        return
    names = [process.name for process in view.processes]
    repeated = len(set(names)) < len(names)
    for one in process_views(view):
        name, key = one.processes[0].name, one.processes[0].key
        yield f"{name} ({key})" if repeated else name, one


def _group_name(by: str, labels: Labels, function: Function) -> str:
    if by == "prefix":
        return labels["prefix"] or OUTSIDE_TASKS
    if by == "thread":
        return labels["thread"] or UNKNOWN_THREAD
    is_whole = by == "module" or function.module.startswith("<")
    return function.module if is_whole else function.module.partition(".")[0]
