"""Ranked findings, each with its evidence and the command that draws it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from procprof.answers.answer import Answer, calls_data, calls_mark, function_data, view_data
from procprof.answers.hotspots.rules import (
    OTHER,
    Hotspot,
    Outlier,
    hotspots,
    is_builtin,
    main_caller,
    outlier,
    time_by_topic,
    wrappers,
)
from procprof.answers.hotspots.wait import Wait, is_dasks, is_pythons, main_wait
from procprof.answers.notes import notes_for
from procprof.answers.table import Table
from procprof.profile import kinds
from procprof.profile.functions import FunctionIndex
from procprof.profile.measures import NANOSECONDS
from procprof.query.patterns import pattern_for
from procprof.query.spread import process_view
from procprof.query.view import View
from procprof.words import command_line, duration, percent, plural, rate

NOTABLE_OVERHEAD = 0.25
NOTABLE_INSIDE = 0.2
MOST_STEPS = 10


@dataclass(frozen=True)
class _Finding:
    headline: str
    details: list[str]
    data: dict[str, Any]


def hotspot_list(view: View, limit: int = 8, sources: Sequence[str] = ()) -> Answer:
    """`sources` are the words that name the source in the commands that are shown."""
    notes = notes_for(view, marked=False)
    findings = [_hotspot(view, spot, sources) for spot in hotspots(view, limit)]
    if odd := outlier(view):
        findings.insert(0, _outlier(view, odd, sources))
    if wait := main_wait(view):
        findings = [_wait(view, wait, sources), *findings][: limit or None]
    topics = time_by_topic(view)
    remarks = ["A function's time includes the builtins and comprehensions that it runs itself."]
    if not findings:
        remarks = ["Nothing stands out."]
    if topics.keys() - {OTHER}:
        least_ns = view.whole_ns / 2000
        shares = (
            f"{topic} {percent(ns, view.whole_ns)}" for topic, ns in topics.items() if ns > least_ns
        )
        about = "" if view.exact else "estimated; "
        remarks.insert(0, f"By topic ({about}an inner one counts first): {', '.join(shares)}.")
    table = Table(
        replace(notes, remarks=(*remarks, *notes.remarks)),
        (),
        "><",
        [(f"{rank}.", finding.headline) for rank, finding in enumerate(findings, 1)],
        [finding.details for finding in findings],
    )
    data = view_data(view, notes) | {
        "tasks": _tasks(view),
        "findings": [finding.data for finding in findings],
        "topics": [
            {"name": topic, "seconds": ns / NANOSECONDS, "share": ns / view.whole_ns}
            for topic, ns in topics.items()
        ],
    }
    return Answer([table], data)


def _tasks(view: View) -> int | None:
    """The cluster's count says nothing of one worker, or of one kind of task."""
    selection = view.selection
    is_some = selection.prefix or (selection.process and len(view.source.serving(view.role)) > 1)
    return None if is_some else view.source.manifest.tasks


def _named(view: View, function: int) -> str:
    if kinds.is_event_loop(view.functions[function]):
        return "the event loop"
    return f"{view.names[function]} ({view.functions[function].module})"


def _hotspot(view: View, spot: Hotspot, sources: Sequence[str]) -> _Finding:
    tasks = _tasks(view)
    calls = calls_data(view, spot.calls)
    mark = calls_mark(view, spot.function)
    evidence = [f"{mark}{plural(calls, 'call')} at {duration(spot.ns / calls)}"] if calls else []
    if tasks:
        often = f"{mark}{rate(calls / tasks)} calls and " if calls else ""
        evidence.append(f"per task, {often}{duration(spot.ns / tasks)}")
    details = ["; ".join(evidence)] if evidence else []
    if spot.caller is not None:
        share = percent(spot.caller_share, 1)
        details.append(f"{share} of it comes from {_named(view, spot.caller)}")

    cautions, inside = [], None
    if spot.inside and spot.inside[1].self_ns > NOTABLE_INSIDE * spot.ns:
        function, edge = spot.inside
        inner_calls = calls_data(view, edge.calls)
        mark = calls_mark(view, function)
        often = f" ({mark}{plural(inner_calls, 'call')})" if inner_calls else ""
        details.append(
            f"{percent(edge.self_ns, spot.ns)} of it is in {view.names[function]}{often}"
        )
        inside = function_data(view.functions[function])
        inside |= {"calls": inner_calls, "seconds": edge.self_ns / NANOSECONDS}
        if spot.awaits_gil:
            cautions.append("That call gives up the GIL, so this may be waiting to get it back.")
    if spot.overhead_ns > NOTABLE_OVERHEAD * spot.ns:
        share = f"{round(10 * spot.overhead_ns / spot.ns) * 10}%"
        cautions.append(f"Inflated: profiler overhead may be {share} of this figure.")

    command = _command(view, sources, "--callers-of", spot.function)
    why = "cheap, but called very often" if spot.kind == "frequent" else "heavy self time"
    headline = f"{_named(view, spot.function)}: {duration(spot.ns)}, "
    headline += f"{percent(spot.ns, view.whole_ns)}, {why}"
    data = _evidence(view, spot.kind, spot.function, spot.ns, calls, spot.caller, spot.caller_share)
    data |= {
        "inside": inside,
        "overhead_seconds": spot.overhead_ns / NANOSECONDS,
        "notes": cautions,
        "command": command,
    }
    return _Finding(headline, [*details, *cautions, command], data)


def _wait(view: View, wait: Wait, sources: Sequence[str]) -> _Finding:
    view, function = wait.view, wait.path[0]
    headline = (
        f"Mostly waiting: {duration(wait.ns)} in {_named(view, function)}, "
        f"{percent(wait.ns, wait.whole_ns)} of {duration(wait.whole_ns)} of waits and work"
    )
    details = []
    if wait.caller is not None:
        share = percent(wait.caller_share, 1)
        details.append(f"{share} of it comes from {_named(view, wait.caller)}")
    if steps := _steps(wait):
        details.append(f"Mainly by way of {' > '.join(steps)}")
    if wait.all_ns > 1.01 * wait.ns:
        details.append(f"Other waits take {duration(wait.all_ns - wait.ns)}")
    notes = [] if view.selection.idle else ["Waits are set aside from every other figure here."]
    thread = view.parts[0].labels["thread"] or None
    seen = replace(
        wait.view,
        whole_ns=wait.whole_ns,
        selection=replace(view.selection, idle=True, thread=thread),
    )
    command = _command(seen, sources, "--callers-of", function)
    calls = calls_data(view, view.graph.nodes[function].calls)
    data = _evidence(seen, "wait", function, wait.ns, calls, wait.caller, wait.caller_share) | {
        "path": [function_data(view.functions[f]) for f in reversed(wait.path)],
        "notes": notes,
        "command": command,
    }
    return _Finding(headline, [*details, *notes, command], data)


def _steps(wait: Wait) -> list[str]:
    """Where the path enters and leaves each module, outermost first. Dask counts as one."""
    view, skipped = wait.view, wrappers(wait.view)
    functions = view.functions
    path = [f for f in wait.path[:0:-1] if f not in skipped and not is_pythons(functions[f])]
    runs = [
        list(run)
        for _, run in groupby(path, lambda f: is_dasks(functions[f]) or functions[f].module)
    ]
    steps = [_named(view, f) for run in runs for f in dict.fromkeys((run[0], run[-1]))]
    if len(steps) > MOST_STEPS:
        steps[MOST_STEPS // 2 : -MOST_STEPS // 2] = ["..."]
    return steps


def _evidence(
    view: View,
    kind: str,
    function: int,
    ns: float,
    calls: int | None,
    caller: int | None,
    share: float,
) -> dict[str, Any]:
    tasks = _tasks(view)
    return {
        "kind": kind,
        **function_data(view.functions[function]),
        "process": view.processes[0].name if view.selection.process else None,
        "seconds": ns / NANOSECONDS,
        "share": ns / view.whole_ns if view.whole_ns else 0,
        "calls": calls,
        "calls_estimated": bool(calls_mark(view, function)),
        "seconds_per_call": ns / calls / NANOSECONDS if calls else None,
        "calls_per_task": calls / tasks if calls and tasks else None,
        "seconds_per_task": ns / tasks / NANOSECONDS if tasks else None,
        "caller": None
        if caller is None
        else function_data(view.functions[caller]) | {"share": share},
    }


def _outlier(view: View, odd: Outlier, sources: Sequence[str]) -> _Finding:
    names = [process.name for process in view.source.manifest.processes]
    name = odd.process.name if names.count(odd.process.name) == 1 else odd.process.key
    headline = (
        f"{odd.process.name} differs from the rest: busy for {duration(odd.whole_ns)}, "
        f"against their median of {duration(odd.usual_whole_ns)}"
    )
    details = [
        f"The largest difference is in {_named(view, odd.function)}: "
        f"{duration(odd.self_ns)} against {duration(odd.usual_self_ns)}"
    ]
    seen, function = view, odd.function
    if (one := process_view(view, odd.process)).parts:
        index = FunctionIndex()
        wanted = index.place(view.functions)[odd.function]
        places = index.place(one.functions)
        if wanted in places and places.index(wanted) in one.graph.nodes:
            seen, function = one, places.index(wanted)
    graph = seen.graph
    builtins = {f for f in graph.nodes if is_builtin(seen, f)} - {function}
    caller, share = main_caller(
        [part.calls for part in seen.parts], function, builtins | wrappers(seen)
    )
    if caller is not None:
        details.append(f"{percent(share, 1)} of that comes from {_named(seen, caller)}")
    calls = None if seen is view else calls_data(seen, graph.nodes[function].calls)
    own_ns = odd.self_ns if seen is view else graph.nodes[function].self_ns
    command = _command(replace(view, selection=replace(view.selection, process=name)), sources)
    data = _evidence(seen, "outlier", function, own_ns, calls, caller, share) | {
        "process": odd.process.name,
        "busy_seconds": odd.whole_ns / NANOSECONDS,
        "usual_busy_seconds": odd.usual_whole_ns / NANOSECONDS,
        "usual_seconds": odd.usual_self_ns / NANOSECONDS,
        "notes": [],
        "command": command,
    }
    return _Finding(headline, [*details, command], data)


def _command(view: View, sources: Sequence[str], flag: str = "", function: int = 0) -> str:
    words = ["procprof", "graph", *sources, *replace(view.selection, role=view.role).arguments()]
    if flag:
        words += [flag, pattern_for(view.functions, function)]
    return command_line(words)
