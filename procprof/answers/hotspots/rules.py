"""Find what is worth a look. The rules name no particular function."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from statistics import median
from typing import Literal

from procprof.profile import kinds
from procprof.profile.calls import Calls
from procprof.profile.functions import BUILTIN_FILE, bare_name, short_name
from procprof.profile.graph import ROOT, Cost, add_graphs
from procprof.query.patterns import INNERMOST_FIRST, in_topic
from procprof.query.spread import COMPARED_FUNCTIONS, SelfTimes, heaviest, self_times
from procprof.query.view import View
from procprof.store.manifest import Process

LEAST_SHARE = 0.005
FREQUENT_CALLS, CHEAP_NS = 1000, 10_000
# However the heavy functions fill the list, this many places go to the frequent ones.
FREQUENT_PLACES = 2
USUAL_OVERHEAD_NS, MOST_OVERHEAD_NS = 300, 1000
OUTLIER_RATIO, OUTLIER_DEVIATIONS, OUTLIER_LEAST_NS = 1.5, 5, 1e8
EVENT_LOOP, OTHER = "event loop", "other"
# Getting the GIL back takes up to a switch interval, 5 ms, for each thread that is ahead.
GIL_LEAST_NS, GIL_MOST_NS = 30_000, 50_000_000
NON_BLOCKING_MODULES = ("tornado.iostream", "asyncio.selector_events")
WRAPPER = re.compile(r"\w*(wrapper|wrapped)\w*|_*(wrap|decorated|new_?f)(_?(fn|func|function))?")
NESTED_WRAPPER = re.compile(r"_*(inner|decorator)(_?(fn|func|function))?")


@dataclass(frozen=True)
class Hotspot:
    """`ns` is the function's self time plus that of the builtins and comprehensions it runs.

    `inside` is the heaviest of those, with its cost from here. `caller` has the largest share
    of `ns`. `overhead_ns` is about how much of `ns` is the profiler's own doing.
    `awaits_gil` says that the time of `inside` may be a wait for the GIL.
    """

    kind: Literal["heavy", "frequent"]
    function: int
    ns: float
    calls: float
    inside: tuple[int, Cost] | None
    caller: int | None
    caller_share: float
    overhead_ns: float
    awaits_gil: bool


@dataclass(frozen=True)
class Outlier:
    """Times are scaled to the median window. The usual ones are the other processes' medians."""

    process: Process
    whole_ns: float
    usual_whole_ns: float
    function: int
    self_ns: float
    usual_self_ns: float


def hotspots(view: View, limit: int) -> list[Hotspot]:
    functions, graph = view.functions, view.graph
    plumbing = _plumbing(view)
    inline = {f for f in graph.nodes if kinds.is_inline(functions[f])}
    charged = [part.calls.hide(inline) for part in view.parts]
    nodes = add_graphs([calls.graph for calls in charged]).nodes
    least_ns = max(LEAST_SHARE * view.whole_ns, 1)
    ranked = [f for f, cost in nodes.items() if cost.self_ns >= least_ns and f not in plumbing]
    ranked.sort(key=lambda function: -nodes[function].self_ns)
    frequent = [f for f in ranked if view.counted and _is_frequent(nodes[f])]
    chosen = list(dict.fromkeys(frequent[: min(FREQUENT_PLACES, limit // 3)] + ranked))
    chosen = sorted(chosen[: limit or None], key=ranked.index)

    made: dict[int, dict[int, Cost]] = {function: {} for function in chosen}
    for callee, edges in graph.callers.items():
        for caller in made.keys() & edges.keys():
            made[caller][callee] = edges[caller]
    overhead_ns = _overhead_per_call(view)
    folded = {f for f in plumbing & nodes.keys() if not kinds.is_event_loop(functions[f])}
    folded |= wrappers(view)
    found = []
    for function in chosen:
        cost = nodes[function]
        inside = [(callee, edge) for callee, edge in made[function].items() if callee in inline]
        # About half of a call's overhead falls inside it, and half in its caller.
        events = cost.calls + sum(e.calls for e in made[function].values())
        events += sum(edge.calls for _, edge in inside)
        heaviest_inside = max(inside, key=lambda call: call[1].self_ns, default=None)
        found.append(
            Hotspot(
                "frequent" if function in frequent else "heavy",
                function,
                cost.self_ns,
                cost.calls,
                heaviest_inside,
                *main_caller(charged, function, folded),
                min(events * overhead_ns / 2, cost.self_ns),
                heaviest_inside is not None and _awaits_gil(view, function, *heaviest_inside),
            )
        )
    return found


def _awaits_gil(view: View, caller: int, builtin: int, edge: Cost) -> bool:
    """A slow call that has nothing else to wait for, while other threads had work enough."""
    functions = view.functions
    if not (
        view.clock == "wall"
        and view.counted
        and functions[caller].module in NON_BLOCKING_MODULES
        and short_name(functions[builtin]).startswith(("socket.", "_SSLSocket."))
        and GIL_LEAST_NS * edge.calls < edge.self_ns < GIL_MOST_NS * edge.calls
    ):
        return False
    free = kinds.waits(functions) | {n for n, f in enumerate(functions) if kinds.gives_up_gil(f)}
    held_ns = 0.0
    for part in view.profile.parts:
        if part.labels["thread"] not in ("loop", ""):
            held_ns += sum(ns for f, ns in part.calls.self_times() if f not in free)
    return held_ns >= edge.self_ns


def wrappers(view: View) -> set[int]:
    """What decorators put round a function, as far as names tell."""
    found = set()
    for place in view.graph.nodes.keys() - view.focused:
        function = view.functions[place]
        name = bare_name(function)
        is_nested = "<locals>" in function.name or function.module == "contextlib"
        may_be_nested = is_nested or not view.profile.qualified
        if (may_be_nested and WRAPPER.fullmatch(name)) or (
            is_nested and NESTED_WRAPPER.fullmatch(name)
        ):
            found.add(place)
    return found


def _plumbing(view: View) -> set[int]:
    functions = view.functions
    return {
        function
        for function in view.graph.nodes.keys() - view.focused
        if kinds.is_plumbing(functions[function]) or kinds.is_event_loop(functions[function])
    }


def _is_frequent(cost: Cost) -> bool:
    return cost.calls >= FREQUENT_CALLS and cost.self_ns < CHEAP_NS * cost.calls


def main_caller(
    parts: Iterable[Calls], function: int, skipped: Set[int]
) -> tuple[int | None, float]:
    """The caller with the most of a function's self time, looking past the skipped functions."""
    callers: dict[int, float] = defaultdict(float)
    skipped = skipped - {function}
    for calls in parts:
        if function in calls.graph.nodes:
            for caller, ns in calls.callers_past(function, skipped):
                callers[caller] += ns
    whole_ns = sum(callers.values())
    caller = max(callers, key=callers.__getitem__, default=ROOT)
    if caller == ROOT or not whole_ns:
        return None, 0
    return caller, callers[caller] / whole_ns


def _overhead_per_call(view: View) -> float:
    """As the engine measured it, or else twice the self time of the cheapest frequent call."""
    facts = view.profile.facts
    if not view.counted:
        return 0
    if facts.get("overhead_calls"):
        return facts.get("overhead_ns", 0) / facts["overhead_calls"]
    costs = [
        2 * cost.self_ns / cost.calls
        for cost in view.graph.nodes.values()
        if cost.calls >= FREQUENT_CALLS and cost.self_ns
    ]
    return min(*costs, MOST_OVERHEAD_NS) if len(costs) >= 5 else USUAL_OVERHEAD_NS


def outlier(view: View) -> Outlier | None:
    """The process that differs most from the others, in busy time or in one function."""
    if len(view.processes) < 2 or not view.graph.nodes:
        return None
    times = self_times(view, heaviest(view, COMPARED_FUNCTIONS))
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


def time_by_topic(view: View) -> dict[str, float]:
    """The parts add up to the whole: time under two topics counts for the inner one."""
    topics = {topic: in_topic(topic, view.functions) for topic in INNERMOST_FIRST}
    plumbing = _plumbing(view)
    split: dict[str, float] = defaultdict(float)
    for part in view.parts:
        calls = part.calls
        left_ns = calls.whole_ns
        for topic, roots in topics.items():
            if not roots.isdisjoint(part.calls.graph.nodes):
                calls = calls.drop(roots, shrink_callers=False)
                split[topic] += left_ns - calls.whole_ns
                left_ns = calls.whole_ns
        if part.labels["prefix"]:
            split["tasks"] += left_ns
            continue
        loop_ns = sum(ns for function, ns in calls.self_times() if function in plumbing)
        split[EVENT_LOOP] += loop_ns
        split[OTHER] += left_ns - loop_ns
    order = sorted(split, key=lambda topic: (topic == OTHER, -split[topic]))
    return {topic: split[topic] for topic in order if split[topic] >= 1}


def is_builtin(view: View, function: int) -> bool:
    return view.functions[function].file == BUILTIN_FILE
