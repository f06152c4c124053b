"""What changed between runs, as a call graph: red for more, blue for less."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from procprof.answers.comparison import FIELDS, Comparison, Run, change_in
from procprof.answers.diff import calls_text, diff_notes, verdict
from procprof.answers.graph import Edge, Limits, trimmed_to
from procprof.profile.graph import NOTHING, ROOT, CallGraph, Cost, add_cost
from procprof.profile.kinds import is_plumbing
from procprof.profile.model import Labels, Part
from procprof.profile.pairs import PairGraph
from procprof.query.view import View
from procprof.render.pictures.call_graph import LARGEST, SMALLEST, box_name, heat
from procprof.render.pictures.drawing import Arrow, Box, Drawing, blend
from procprof.words import duration, plural, signed

FILLS = ((-1, "#7fb2f0"), (-0.15, "#f1f6fc"), (0, "#f6f8fa"), (0.15, "#fdf4f2"), (1, "#ff8f80"))
LINES = ((-1, "#1a5fb8"), (-0.15, "#98a8bd"), (0, "#9aa4af"), (0.15, "#b5a09e"), (1, "#b3170f"))
# Beside the largest change, one this small is not worth a box.
LEAST_OF_LARGEST = 0.04
CALLERS_SHOWN = 4


def draw_diff(comparison: Comparison, sort: str, limits: Limits) -> Drawing:
    sides = [[_graph(run) for run in side] for side in (comparison.before, comparison.after)]
    both = _together(comparison, [graph for side in sides for graph in side])
    kept = _worth_drawing(comparison, both, sort, limits)
    trimmed = trimmed_to(both, kept, limits)
    shade, size = ("calls", "calls") if sort == "calls" else ("total", "self")
    most = {figure: _largest(comparison, kept, figure) for figure in (shade, size)}
    boxes = [_box(comparison, both, function, shade, size, most) for function in trimmed.nodes]
    arrows = [_arrow(comparison, sides, edge, shade, most[shade]) for edge in trimmed.edges]
    notes = diff_notes(comparison, marked=any(map(comparison.is_estimate, kept)))
    what = "calls" if sort == "calls" else "total time"
    legend = (
        f"Showing {len(kept):,} of {plural(trimmed.functions, 'function')}: "
        "the largest changes, and their main callers.",
        f"Red: more {what}. Blue: less. Grey: little change, or noise. "
        f"Larger name: more change in {'calls' if sort == 'calls' else 'self time'}. "
        "Dotted: through dropped functions.",
    )
    return Drawing(replace(notes, remarks=(*notes.remarks, *legend)), boxes, arrows)


def _largest(comparison: Comparison, functions: set[int], figure: str) -> float:
    changes = [comparison.change(function, figure) for function in functions]
    return max((abs(change.difference) for change in changes if not change.is_noise), default=0)


def _graph(run: Run) -> CallGraph:
    """Scaled, and in the comparison's own numbering."""
    places, graph = run.places, run.view.graph
    callers: dict[int, dict[int, Cost]] = {function: {} for function in run.nodes}
    for callee, edges in graph.callers.items():
        for caller, edge in edges.items():
            place = ROOT if caller == ROOT else places[caller]
            add_cost(callers[places[callee]], place, edge.times(run.scale))
    return CallGraph({f: cost.times(run.scale) for f, cost in run.nodes.items()}, callers)


def _together(comparison: Comparison, graphs: Sequence[CallGraph]) -> View:
    view = comparison.after[0].view
    return replace(
        view,
        profile=replace(view.profile, functions=comparison.functions),
        parts=[Part(Labels(), PairGraph(graph)) for graph in graphs],
        whole_ns=sum(graph.whole_ns for graph in graphs),
    )


def _worth_drawing(comparison: Comparison, both: View, sort: str, limits: Limits) -> set[int]:
    ranked = [f for f in comparison.ranked(sort) if not is_plumbing(comparison.functions[f])]
    real = [f for f in ranked[: 20 * limits.max_nodes] if not comparison.change(f, sort).is_noise]
    ranked = real or ranked or list(both.graph.nodes)
    least = LEAST_OF_LARGEST * abs(comparison.change(ranked[0], sort).difference)
    if sort != "calls":
        least = max(least, max(comparison.whole[:2]) * limits.node_threshold / 100)
    if not limits.node_threshold:
        least = 0
    changed = ranked[:3] + [
        function
        for function in ranked[3 : limits.max_nodes]
        if abs(comparison.change(function, sort).difference) >= least
    ]
    kept: dict[int, None] = {}
    for function in changed:
        for _ in range(1 + CALLERS_SHOWN):
            if not is_plumbing(comparison.functions[function]) or not kept:
                kept[function] = None
            callers = {c: e for c, e in both.graph.callers[function].items() if c != function}
            function = _main_caller(comparison, function, callers, sort)
            if function == ROOT or function in kept:
                break
    return set(list(kept)[: limits.max_nodes])


def _main_caller(
    comparison: Comparison, callee: int, callers: Mapping[int, Cost], sort: str
) -> int:
    """The one whose own change could explain the most of the callee's."""
    figure = "calls" if sort == "calls" else "total"

    def weight(caller: int) -> tuple[float, float]:
        edge = callers[caller][FIELDS[figure]]
        is_fresh = caller != ROOT and comparison.status(caller) != "changed"
        change = abs(comparison.change(caller, figure).difference)
        return edge if is_fresh else min(edge, change), edge

    return max(callers, key=weight, default=ROOT)


def _tint(difference: float, most: float) -> float:
    return heat(difference, most) * (1 if difference > 0 else -1)


def _box(
    comparison: Comparison,
    both: View,
    function: int,
    shade: str,
    size: str,
    most: Mapping[str, float],
) -> Box:
    total, own, calls = (comparison.change(function, f) for f in ("total", "self", "calls"))
    as_calls, mark = calls_text(comparison), "~" * comparison.is_estimate(function)
    figures = [
        f"{mark}{signed(total.difference, duration)}",
        f"{duration(total.before)} to {duration(total.after)}",
        f"self {signed(own.difference, duration)}",
    ]
    if shade == "calls":
        figures = [f"{as_calls(calls.before)} to {as_calls(calls.after)}", f"time {figures[0]}"]
    if comparison.counted and (calls.difference or shade == "calls"):
        place = 0 if shade == "calls" else len(figures)
        mark = "~" * (function in comparison.estimated_calls)
        figures.insert(place, f"{mark}{signed(calls.difference, as_calls)} calls")
    figures += filter(None, [verdict(comparison, function, shade)])
    change = comparison.change(function, shade)
    tint = 0 if change.is_noise else _tint(change.difference, most[shade])
    weight = abs(comparison.change(function, size).difference) / (most[size] or 1)
    return Box(
        function,
        *box_name(both, function),
        figures,
        tooltip=f"{comparison.names[function]}: {', '.join(figures)}",
        size=SMALLEST + (LARGEST - SMALLEST) * min(weight, 1),
        fill=blend(FILLS, tint),
        border=blend(LINES, tint),
    )


def _arrow(
    comparison: Comparison, sides: list[list[CallGraph]], edge: Edge, shade: str, most: float
) -> Arrow:
    def figure(graph: CallGraph) -> float:
        return graph.callers.get(edge.callee, {}).get(edge.caller, NOTHING)[FIELDS[shade]]

    change = change_in(*([figure(graph) for graph in side] for side in sides))
    tint = 0 if edge.bridged or change.is_noise else _tint(change.difference, most)
    text = signed(change.difference, calls_text(comparison) if shade == "calls" else duration)
    return Arrow(
        edge.caller,
        edge.callee,
        label=text if abs(tint) > 0.3 else "",
        tooltip="through dropped functions" if edge.bridged else text,
        width=0.9 + 5 * abs(tint),
        colour=blend(LINES, tint),
        dotted=edge.bridged,
    )
