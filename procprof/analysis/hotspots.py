"""Find what is worth a look. The rules name no particular function."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from procprof.analysis import kinds, pair_filters, stack_filters
from procprof.analysis.graphs import add_cost, add_graphs, graph_from_pairs
from procprof.analysis.patterns import in_topic
from procprof.analysis.selecting import Piece, Selected
from procprof.analysis.spread import COMPARED_FUNCTIONS, SelfTimes, heaviest, self_times
from procprof.analysis.topics import INNERMOST_FIRST
from procprof.analysis.views import View
from procprof.model.callgraph import ROOT, CallGraph, Cost
from procprof.model.capture import Process
from procprof.model.pairing import pairs_from_stacks
from procprof.model.profile import BUILTIN_FILE, Stacks

LEAST_SHARE = 0.005
FREQUENT_CALLS, CHEAP_NS = 1000, 10_000
# However the heavy functions fill the list, this many places go to the frequent ones.
FREQUENT_PLACES = 2
USUAL_OVERHEAD_NS, MOST_OVERHEAD_NS = 300, 1000
OUTLIER_RATIO, OUTLIER_DEVIATIONS, OUTLIER_LEAST_NS = 1.5, 5, 1e8
EVENT_LOOP, OTHER = "event loop", "other"


@dataclass(frozen=True)
class Hotspot:
    """`ns` is the function's self time plus that of the builtins and comprehensions it runs.

    `inside` is the heaviest of those, with its cost from here. `caller` has the largest share
    of `ns`. `overhead_ns` is about how much of `ns` is the profiler's own doing.
    """

    kind: Literal["heavy", "frequent"]
    function: int
    ns: float
    calls: float
    inside: tuple[int, Cost] | None
    caller: int | None
    caller_share: float
    overhead_ns: float


@dataclass(frozen=True)
class Outlier:
    """Times are scaled to the median window. The usual ones are the other processes' medians."""

    process: Process
    whole_ns: float
    usual_whole_ns: float
    function: int
    self_ns: float
    usual_self_ns: float


def hotspots(selected: Selected, limit: int) -> list[Hotspot]:
    functions, graph = selected.functions, selected.graph
    plumbing = _plumbing(selected)
    inline = {f for f in graph.nodes if kinds.is_inline(functions[f])}
    charged = add_graphs([_hiding(piece, inline, selected.counted) for piece in selected.pieces])
    nodes = charged.nodes
    least_ns = max(LEAST_SHARE * selected.whole_ns, 1)
    ranked = [f for f, cost in nodes.items() if cost.self_ns >= least_ns and f not in plumbing]
    ranked.sort(key=lambda function: -nodes[function].self_ns)
    frequent = [f for f in ranked if selected.counted and _is_frequent(nodes[f])]
    chosen = list(dict.fromkeys(frequent[: min(FREQUENT_PLACES, limit // 3)] + ranked))
    chosen = sorted(chosen[: limit or None], key=ranked.index)

    made: dict[int, dict[int, Cost]] = {function: {} for function in chosen}
    for callee, edges in graph.callers.items():
        for caller in made.keys() & edges.keys():
            made[caller][callee] = edges[caller]
    overhead_ns = _overhead_per_call(selected)
    folded = {f for f in plumbing & nodes.keys() if not kinds.is_event_loop(functions[f])}
    found = []
    for function in chosen:
        cost = nodes[function]
        inside = [(callee, edge) for callee, edge in made[function].items() if callee in inline]
        # About half of a call's overhead falls inside it, and half in its caller.
        events = cost.calls + sum(e.calls for e in made[function].values())
        events += sum(edge.calls for _, edge in inside)
        found.append(
            Hotspot(
                "frequent" if function in frequent else "heavy",
                function,
                cost.self_ns,
                cost.calls,
                max(inside, key=lambda call: call[1].self_ns, default=None),
                *main_caller(charged, function, folded),
                min(events * overhead_ns / 2, cost.self_ns),
            )
        )
    return found


def _plumbing(selected: Selected) -> set[int]:
    functions = selected.functions
    return {
        function
        for function in selected.graph.nodes.keys() - selected.focused
        if kinds.is_plumbing(functions[function]) or kinds.is_event_loop(functions[function])
    }


def _is_frequent(cost: Cost) -> bool:
    return cost.calls >= FREQUENT_CALLS and cost.self_ns < CHEAP_NS * cost.calls


def _hiding(piece: Piece, hidden: Set[int], counted: bool) -> CallGraph:
    if piece.stacks:
        pairs = pairs_from_stacks(stack_filters.hide(piece.stacks, hidden))
        return graph_from_pairs(pairs, counted)
    return pair_filters.hide(piece.graph, hidden)


def main_caller(graph: CallGraph, function: int, skipped: Set[int]) -> tuple[int | None, float]:
    """The caller with the most of a function's self time, looking past the skipped functions."""
    edges = {caller: edge for caller, edge in graph.callers[function].items() if caller != function}
    callers: dict[int, Cost] = {}
    stand_ins = pair_filters.nearest_callers(graph, skipped & edges.keys(), skipped)
    for caller, edge in pair_filters.bridged(edges, stand_ins).items():
        add_cost(callers, caller, edge)
    whole_ns = sum(edge.self_ns for edge in callers.values())
    caller = max(callers.keys() - {function}, key=lambda f: callers[f].self_ns, default=ROOT)
    if caller == ROOT or not whole_ns:
        return None, 0
    return caller, callers[caller].self_ns / whole_ns


def _overhead_per_call(selected: Selected) -> float:
    """As the engine measured it, or else twice the self time of the cheapest frequent call."""
    facts = selected.profile.facts
    if not selected.counted:
        return 0
    if facts.get("overhead_calls"):
        return facts.get("overhead_ns", 0) / facts["overhead_calls"]
    costs = [
        2 * cost.self_ns / cost.calls
        for cost in selected.graph.nodes.values()
        if cost.calls >= FREQUENT_CALLS and cost.self_ns
    ]
    return min(*costs, MOST_OVERHEAD_NS) if len(costs) >= 5 else USUAL_OVERHEAD_NS


def outlier(view: View) -> Outlier | None:
    """The process that differs most from the others, in busy time or in one function."""
    selected = view.selected
    if len(view.processes) < 2 or not selected.graph.nodes:
        return None
    times = self_times(selected.functions, heaviest(selected, COMPARED_FUNCTIONS), view.members())
    if len(times.processes) < 2:
        return None
    _, row = max(_oddities(times), default=(0, None))
    if row is None:
        return None

    def usual(column: list[float]) -> float:
        return median(column[:row] + column[row + 1 :])

    wholes = list(times.whole_ns)
    columns = {function: list(column) for function, column in times.self_ns.items()}
    sign = -1 if wholes[row] * OUTLIER_RATIO < usual(wholes) else 1
    function = max(columns, key=lambda f: sign * (columns[f][row] - usual(columns[f])))
    column = columns[function]
    return Outlier(
        times.processes[row], wholes[row], usual(wholes), function, column[row], usual(column)
    )


def _oddities(times: SelfTimes) -> Iterator[tuple[float, int]]:
    """The size and the process of each difference that stands clear of the others' scatter."""
    is_pair = len(times.processes) == 2
    least_ns = max(OUTLIER_LEAST_NS, 0.2 * median(times.whole_ns))
    ends = [(times.whole_ns, -1, OUTLIER_RATIO)]
    ends += [] if is_pair else [(times.whole_ns, 0, 2 * OUTLIER_RATIO)]
    ends += [(column, -1, 2 * OUTLIER_RATIO) for column in times.self_ns.values()]
    for column, end, ratio in ends:
        others = sorted(column)
        extreme = others.pop(end)
        usual = median(others)
        scatter = median(abs(figure - usual) for figure in others)
        low, high = sorted((extreme, usual))
        is_clear = high - low > max(least_ns, OUTLIER_DEVIATIONS * scatter)
        if is_clear and high > low * ratio * (4 / 3 if is_pair else 1):
            yield high - low, column.index(extreme)


def time_by_topic(selected: Selected) -> dict[str, float]:
    """The parts add up to the whole: time under two topics counts for the inner one."""
    topics = {topic: in_topic(topic, selected.functions) for topic in INNERMOST_FIRST}
    plumbing = _plumbing(selected)
    split: dict[str, float] = defaultdict(float)
    for piece in selected.pieces:
        calls: CallGraph | Stacks = piece.stacks or piece.graph
        left_ns = piece.graph.whole_ns
        for topic, roots in topics.items():
            if roots.isdisjoint(piece.graph.nodes):
                continue
            if isinstance(calls, Stacks):
                calls = stack_filters.drop(calls, roots)
                rest_ns: float = sum(calls.wall_ns)
            else:
                calls = pair_filters.drop(calls, roots, shrink_callers=False)
                rest_ns = calls.whole_ns
            split[topic] += left_ns - rest_ns
            left_ns = rest_ns
        if piece.labels.prefix:
            split["tasks"] += left_ns
            continue
        if isinstance(calls, Stacks):
            own = zip(calls.function, calls.wall_ns, strict=True)
            loop_ns: float = sum(ns for function, ns in own if function in plumbing)
        else:
            loop_ns = sum(calls.nodes[f].self_ns for f in plumbing & calls.nodes.keys())
        split[EVENT_LOOP] += loop_ns
        split[OTHER] += left_ns - loop_ns
    order = sorted(split, key=lambda topic: (topic == OTHER, -split[topic]))
    return {topic: split[topic] for topic in order if split[topic] >= 1}


def is_builtin(selected: Selected, function: int) -> bool:
    return selected.functions[function].file == BUILTIN_FILE


def only(view: View, process: Process) -> View | None:
    """The same selection of one of the view's processes, unless nothing of it ran there."""
    one = replace(
        view, processes=(process,), selection=replace(view.selection, process=process.key)
    )
    selected = next(one.members()).selected
    return replace(one, selected=selected) if selected else None
