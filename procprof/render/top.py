"""The table of functions, or of groups of them."""

from dataclasses import replace

from procprof.analysis.ranking import grouped, ranked
from procprof.analysis.spread import SelfTimes, self_times
from procprof.analysis.views import View
from procprof.model.profile import NANOSECONDS
from procprof.render.answer import (
    Answer,
    calls_data,
    calls_mark,
    estimate_mark,
    function_data,
    view_data,
)
from procprof.render.notes import notes_for
from procprof.render.table import Table
from procprof.render.words import count, percent, plural, seconds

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
