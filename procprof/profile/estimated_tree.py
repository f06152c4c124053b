"""Route every function's self time to the root, along calls that have room for it.

Under recursion the times of calls overlap, so they cannot simply be split. But the true stacks,
with their loops cut out, are a flow in which no function and no call carries more than its
total. So such a flow exists, and stacks that are drawn from one keep to the measured figures.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from procprof.profile.calls import Split
from procprof.profile.graph import NOTHING, ROOT, CallGraph, callees_of, reached

MOST_ROUNDS = 30
LEAST_SHARE = 1e-6
# Below this share, estimated time goes to a few callees in turn, so that paths do not multiply.
GRAIN = 5e-4

# A function is two vertices, so that its total limits what passes between them.
Room = dict[int, dict[int, float]]


def _entry(function: int) -> int:
    return 2 * function


def _exit(function: int) -> int:
    return 2 * function + 1


def _routes(graph: CallGraph) -> dict[int, dict[int, float]]:
    """`routes[callee][caller]`. Time that no caller has room for comes from ROOT."""
    callees = callees_of(graph)

    def heaviest_first(caller: int) -> list[int]:
        return sorted(callees[caller], key=lambda callee: -callees[caller][callee].total_ns)

    room: Room = defaultdict(dict)
    spare = {f: cost.callees_ns for f, cost in graph.nodes.items()} | {ROOT: float("inf")}
    stranded: dict[int, float] = {}
    for function in reversed(reached([*heaviest_first(ROOT), *graph.nodes], heaviest_first)):
        cost, left_ns = graph.nodes[function], spare.pop(function)
        onward_ns = cost.callees_ns - left_ns
        room[_exit(function)][_entry(function)] = left_ns
        room[_entry(function)][_exit(function)] = onward_ns
        edges = graph.callers[function]
        used = onward_ns / cost.callees_ns if cost.callees_ns else 0
        weights = {c: e.self_ns + e.callees_ns * used for c, e in edges.items() if c in spare}
        limits = {c: min(edges[c].total_ns, spare[c]) for c in weights}
        shares = _shared_out(cost.self_ns + onward_ns, weights, limits)
        stranded[function] = cost.self_ns + onward_ns - sum(shares.values())
        for caller, edge in edges.items():
            if caller != function:
                share = room[_exit(caller)][_entry(function)] = shares.get(caller, 0)
                room[_entry(function)][_exit(caller)] = edge.total_ns - share
                if share:
                    spare[caller] -= share

    _reroute(stranded, room, graph.whole_ns * LEAST_SHARE)
    found = {}
    for function, edges in graph.callers.items():
        ways = {c: room[_exit(c)][_entry(function)] for c in edges if c != function}
        ways[ROOT] = ways.get(ROOT, 0) + stranded[function]
        found[function] = {caller: ns for caller, ns in ways.items() if ns > 1e-3}
    return found


def _shared_out(
    amount: float, weights: Mapping[int, float], limits: Mapping[int, float]
) -> dict[int, float]:
    """In proportion to the weights, and what a limit turns away in proportion to the room left."""
    scale = amount / (sum(weights.values()) or 1)
    shares = {key: min(weights[key] * scale, limit) for key, limit in limits.items()}
    given = sum(shares.values())
    room = sum(limits.values()) - given
    if amount <= given or room <= 0:
        return shares
    part = min((amount - given) / room, 1)
    return {key: share + (limits[key] - share) * part for key, share in shares.items()}


def _reroute(stranded: dict[int, float], room: Room, least_ns: float) -> None:
    """Dinic's algorithm: by the shortest ways with room, which may move other time aside."""
    goal = _exit(ROOT)
    waiting = sorted(stranded, key=lambda function: -stranded[function])
    for _ in range(MOST_ROUNDS):
        waiting = [function for function in waiting if stranded[function] > least_ns]
        nearer = _steps_towards(goal, room, least_ns) if waiting else {}
        waiting = [function for function in waiting if _entry(function) in nearer]
        for function in waiting:
            path = [_entry(function)]
            while path and stranded[function] > least_ns:
                if path[-1] == goal:
                    moved_ns = min(stranded[function], *(room[a][b] for a, b in pairwise(path)))
                    stranded[function] -= moved_ns
                    for a, b in pairwise(path):
                        room[a][b] -= moved_ns
                        room[b][a] += moved_ns
                    del path[1:]
                    continue
                steps, ways = nearer[path[-1]], room[path[-1]]
                while steps and (ways[steps[-1]] <= least_ns or not nearer[steps[-1]]):
                    steps.pop()
                if steps:
                    path.append(steps[-1])
                else:
                    path.pop()


def _steps_towards(goal: int, room: Room, least_ns: float) -> dict[int, list[int]]:
    """For each vertex that can reach the goal, its neighbours that are one step nearer."""
    nearer, level = {goal: [goal]}, [goal]
    while level:
        further: dict[int, list[int]] = defaultdict(list)
        for vertex in level:
            for other in room[vertex]:
                if other not in nearer and room[other][vertex] > least_ns:
                    further[other].append(vertex)
        nearer |= further
        level = list(further)
    return nearer


class EstimatedTree:
    """The time that passes through a function is split alike, whatever path led to it.

    Each call has a budget, which the paths use up. So no function is wider than its total, and
    its self times add up to the measured one.
    """

    def __init__(self, graph: CallGraph) -> None:
        self._graph, self._grain_ns = graph, graph.whole_ns * GRAIN
        self._routes = _routes(graph)
        self._left: dict[int, dict[int, float]] = {f: {} for f in (ROOT, *graph.nodes)}
        for callee, ways in self._routes.items():
            for caller, ns in ways.items():
                self._left[caller][callee] = ns
        self._own: dict[int, dict[int, float]] = {}

    def tops(self) -> list[tuple[int, int, float]]:
        return [(function, function, ns) for function, ns in self._left[ROOT].items()]

    def split(self, at: int, total_ns: float, path: Sequence[int], least_ns: float) -> Split:
        left = self._left[at]
        if not left:
            return
        onward_ns = total_ns * (1 - self._own_share(at, path[1] if path[1:] else ROOT))
        scale, rest_ns = onward_ns / sum(left.values()), 0.0
        for callee in sorted(left, key=left.__getitem__, reverse=True):
            if onward_ns < 1e-3:
                break
            fair_ns = left[callee] * scale
            ns = min(fair_ns if fair_ns >= self._grain_ns else onward_ns, left[callee])
            onward_ns -= ns
            left[callee] -= ns
            if left[callee] < 1e-3:
                del left[callee]
            if ns < least_ns:
                rest_ns += ns
            else:
                yield callee, callee, ns
        yield None, at, rest_ns

    def _own_share(self, function: int, caller: int) -> float:
        """How much of the time that comes from this caller is the function's self time."""
        ways = self._routes[function]
        if function not in self._own:
            edges = self._graph.callers[function]
            weights = {way: edges.get(way, NOTHING).self_ns for way in ways}
            self._own[function] = _shared_out(self._graph.nodes[function].self_ns, weights, ways)
        return self._own[function][caller] / ways[caller]
