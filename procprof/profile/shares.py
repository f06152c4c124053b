"""Focus, drop and hide where only caller-callee pairs are known.

A function that is called from both inside and outside a selection is shared out in proportion
to its edges. The edges next to the selection are exact; what lies beyond a shared function is
an estimate, and is marked as one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import reduce
from operator import itemgetter

from procprof.profile.graph import ROOT, CallGraph, Cost, Edges, add_cost, callees_of, reached

MAX_SWEEPS = 30
MAX_STAND_INS = 16
# A share this close to none or all is not worth calling an estimate.
NEGLIGIBLE = 0.002
UNNOTICED = 1e-12
# A total is an estimate once this much of it depends on how a callee's loss was shared out.
DOUBTFUL = 0.05

Weights = Iterable[tuple[int, float]]


def focus(graph: CallGraph, chosen: Set[int]) -> CallGraph:
    """Only what runs under the chosen functions."""
    chosen = chosen & graph.nodes.keys()
    part = _Share(graph, callees_of(graph), chosen)
    nodes = {function: graph.nodes[function] for function in sorted(chosen)}
    callers: dict[int, dict[int, Cost]] = {}
    for function in (*nodes, *part.below):
        edges = callers[function] = {}
        for caller, edge in graph.callers[function].items():
            if caller in part.time:
                edges[caller] = part.part_of(edge, caller)
            if function in chosen and part.time.get(caller, 0) < 1:
                add_cost(edges, ROOT, part.rest_of(edge, caller))
        if function not in chosen:
            nodes[function] = part.part_of_node(function)
    estimates = part.estimates()
    if len(chosen) == 1:
        _fit_to_total(nodes, graph, estimates, graph.nodes[min(chosen)].total_ns)
    return graph.reworked(nodes, callers, estimates, part.estimated_calls())


def _fit_to_total(
    nodes: dict[int, Cost], graph: CallGraph, estimates: Set[int], total_ns: float
) -> None:
    """One function's total is measured, so the estimates are scaled to add up to it."""
    estimated_ns = sum(nodes[function].self_ns for function in estimates)
    if estimated_ns:
        missing_ns = total_ns - sum(cost.self_ns for cost in nodes.values())
        scale = max(1 + missing_ns / estimated_ns, 0)
        for function in estimates:
            cost, most = nodes[function], graph.nodes[function]
            nodes[function] = cost._replace(
                self_ns=min(cost.self_ns * scale, most.self_ns),
                total_ns=min(cost.total_ns * scale, most.total_ns),
            )


def drop(graph: CallGraph, chosen: Set[int], shrink_callers: bool = True) -> CallGraph:
    """Without the chosen functions and what runs under them."""
    chosen = chosen & graph.nodes.keys()
    if not chosen:
        return graph
    callees = callees_of(graph)
    part = _Share(graph, callees, chosen)
    gone = {function for function, share in part.time.items() if share == 1}
    gone &= chosen | {f for f in part.below if part.calls[f] == 1}
    nodes = {function: cost for function, cost in graph.nodes.items() if function not in gone}
    callers = {function: graph.callers[function] for function in nodes}
    for function in part.below:
        if function not in gone:
            nodes[function] = _less(nodes[function], part.part_of_node(function))
            callers[function] = {
                caller: part.rest_of(edge, caller)
                for caller, edge in callers[function].items()
                if caller not in gone
            }

    estimates = set(part.estimates() | graph.estimates)
    lost = _shares_lost(graph, callees, chosen) if shrink_callers else {}
    for function, share in lost.items():
        if function not in nodes or share < UNNOTICED:
            continue
        cost, edges = nodes[function], callers[function]
        nodes[function] = _shrunk(cost, share)
        callers[function] = {caller: _shrunk(edge, share) for caller, edge in edges.items()}
        if len(edges) > 1 or function in estimates:
            doubt_ns = cost.callees_ns * min(share, 1 - share)
            for caller, edge in edges.items():
                if caller in lost and caller != function:
                    left_ns = graph.nodes[caller].total_ns * (1 - lost[caller])
                    if min(doubt_ns, edge.callees_ns) > DOUBTFUL * left_ns:
                        estimates.add(caller)
    return graph.reworked(nodes, callers, estimates, part.estimated_calls())


def leading_to(graph: CallGraph, chosen: Set[int]) -> CallGraph:
    """The chosen functions, and their callers with only the time that reaches them."""
    chosen = chosen & graph.nodes.keys()
    shares = _shares_lost(graph, callees_of(graph), chosen)
    nodes = {function: graph.nodes[function] for function in chosen}
    callers = {function: graph.callers[function] for function in chosen}
    for function, share in shares.items():
        cost = graph.nodes[function]
        nodes[function] = Cost(cost[0], cost[1], 0, cost.callees_ns * share)
        callers[function] = {
            caller: Cost(edge[0], edge[1], 0, edge.callees_ns * share)
            for caller, edge in graph.callers[function].items()
        }
    forks = [f for f, share in shares.items() if share < 1 and len(callers[f]) > 1]
    above = reached((caller for f in forks for caller in callers[f]), callers.__getitem__)
    return graph.reworked(nodes, callers, frozenset(above) - chosen)


def under(graph: CallGraph, chosen: Set[int]) -> dict[int, float]:
    """The share of each function's callees' time that runs under the chosen functions."""
    chosen = chosen & graph.nodes.keys()
    return _Share(graph, callees_of(graph), chosen).time if chosen else {}


def drop_calls(graph: CallGraph, chosen: Set[int], shares: Mapping[int, float]) -> CallGraph:
    """Without a share of each caller's calls of the chosen functions."""
    nodes, callers = dict(graph.nodes), dict(graph.callers)
    dropped, estimates = set(), set()
    for function in chosen & graph.nodes.keys():
        edges = graph.callers[function]
        parts = {caller: _snapped(shares[caller]) for caller in edges}
        if all(share == 1 for share in parts.values()):
            dropped.add(function)
        elif any(parts.values()):
            stand_in = _stand_in(function)
            dropped.add(stand_in)
            callers[stand_in] = {c: edges[c].times(share) for c, share in parts.items() if share}
            callers[function] = {c: edges[c].times(1 - s) for c, s in parts.items() if s < 1}
            nodes[stand_in] = reduce(Cost.plus, callers[stand_in].values())
            nodes[function] = _less(nodes[function], nodes[stand_in])
            estimates |= {function} if set(parts.values()) - {0, 1} else set()
    return drop(graph.reworked(nodes, callers, estimates, estimates), dropped)


def drop_self_time(graph: CallGraph, shares: Mapping[int, float]) -> CallGraph:
    """Without a share of some functions' own time, which is dropped as if it were a callee's."""
    nodes, callers = dict(graph.nodes), dict(graph.callers)
    shares = {f: share for f in shares.keys() & nodes.keys() if (share := _snapped(shares[f]))}
    for function, share in shares.items():
        cost = nodes[function]
        own = Cost(0, 0, cost.self_ns * share, cost.self_ns * share)
        nodes[_stand_in(function)], callers[_stand_in(function)] = own, {function: own}
        nodes[function] = cost._replace(self_ns=cost.self_ns - own.self_ns)
        callers[function] = {
            caller: edge._replace(self_ns=edge.self_ns * (1 - share))
            for caller, edge in callers[function].items()
        }
    estimates = {function for function, share in shares.items() if share < 1}
    return drop(graph.reworked(nodes, callers, estimates), set(map(_stand_in, shares)))


def _stand_in(function: int) -> int:
    return ROOT - 1 - function


def _snapped(share: float) -> float:
    return 0 if share < 1e-6 else 1 if share > 1 - 1e-6 else share


def _less(cost: Cost, part: Cost) -> Cost:
    return Cost(*(max(whole - some, 0) for whole, some in zip(cost, part, strict=True)))


def _shrunk(cost: Cost, lost: float) -> Cost:
    return Cost(cost[0], cost[1], cost[2], cost[2] + cost.callees_ns * (1 - lost))


def _shares_lost(graph: CallGraph, callees: Edges, chosen: Set[int]) -> dict[int, float]:
    """For each function above the chosen ones, the share of its callees' time that they take."""

    def weights(function: int) -> Weights:
        for callee, edge in callees[function].items():
            if callee in chosen:
                yield callee, edge[3]
            elif callee != function:
                yield callee, max(edge[3] - edge[2], 0)
                yield ROOT, edge[2]

    above = [f for f in reached(chosen, graph.callers.__getitem__) if f not in chosen]
    return _averages(above, chosen, weights)


class _Share:
    """The share of each function's calls, and of its callees' time, under the chosen functions."""

    def __init__(self, graph: CallGraph, callees: Edges, chosen: Set[int]) -> None:
        self._graph = graph
        self.below = [f for f in reached(sorted(chosen), callees.__getitem__) if f not in chosen]
        self.time = self._shares(chosen, lambda edge: edge[3] - edge[2])
        self.calls = self._shares(chosen, lambda edge: edge.onward_calls or edge.calls * 1e-9)

    def _shares(self, chosen: Set[int], weigh: Callable[[Cost], float]) -> dict[int, float]:
        def weights(function: int) -> Weights:
            edges = self._graph.callers[function].items()
            # A little weight on every edge, so that one with no time or count still connects.
            return [(c, max(weigh(edge), 1e-12)) for c, edge in edges if c != function]

        return _averages(self.below, chosen, weights) | dict.fromkeys(chosen, 1.0)

    def part_of(self, edge: Cost, caller: int) -> Cost:
        calls, time = self.calls.get(caller, 0), self.time.get(caller, 0)
        if calls == time == 1:
            return edge
        return Cost(edge[0] * calls, edge[1] * calls, edge[2] * time, edge[3] * time)

    def rest_of(self, edge: Cost, caller: int) -> Cost:
        return _less(edge, self.part_of(edge, caller)) if caller in self.time else edge

    def part_of_node(self, function: int) -> Cost:
        cost, time, calls = self._graph.nodes[function], self.time, self.calls
        if time[function] == calls[function] == 1:
            return cost
        count = self_ns = 0.0
        for caller, edge in self._graph.callers[function].items():
            if caller in time:
                count += edge[0] * calls[caller]
                self_ns += edge[2] * time[caller]
        self_ns = min(self_ns, cost.self_ns)
        primitive = count * cost.primitive_calls / cost.calls if cost.calls else 0
        return Cost(count, primitive, self_ns, self_ns + cost.callees_ns * time[function])

    def estimates(self) -> frozenset[int]:
        shared = {f for f in self.below if NEGLIGIBLE < self.time[f] < 1 - NEGLIGIBLE}
        return self._called_by(shared) | self.estimated_calls()

    def estimated_calls(self) -> frozenset[int]:
        return self._called_by({f for f in self.below if 1e-6 < self.calls[f] < 1 - 1e-6})

    def _called_by(self, shared: Set[int]) -> frozenset[int]:
        callers = self._graph.callers
        return frozenset(f for f in self.below if not shared.isdisjoint(callers[f]))


def _averages(
    order: Sequence[int], chosen: Set[int], weights: Callable[[int], Weights]
) -> dict[int, float]:
    """Each function's value is the weighted mean of its neighbours': 1 if chosen, 0 if outside.

    The evidence for and against is carried apart, and their ratio taken. Round a cycle that
    ratio settles long before either sum does, and it is exactly 1 where nothing speaks against.
    """
    position = {function: place for place, function in enumerate(order)}
    inside, outside = [0.0] * len(order), [0.0] * len(order)
    rows, unsettled = [], set()
    for place, function in enumerate(order):
        links, yes, no, whole = [], 0.0, 0.0, 0.0
        for neighbour, weight in weights(function):
            whole += weight
            other = position.get(neighbour)
            if other is not None:
                links.append((other, weight))
                if other > place or other in unsettled:
                    unsettled.add(place)
            elif neighbour in chosen:
                yes += weight
            else:
                no += weight
        rows.append((place, links, yes, no, whole or 1))

    for _ in range(MAX_SWEEPS):
        change = 0.0
        for place, links, yes, no, whole in rows:
            for other, weight in links:
                yes += weight * inside[other]
                no += weight * outside[other]
            change = max(change, (yes + no) / whole - inside[place] - outside[place])
            inside[place], outside[place] = yes / whole, no / whole
        rows = [row for row in rows if row[0] in unsettled]
        if change < 1e-3 or not rows:
            break
    return {
        function: yes / (yes + no) if no else float(yes > 0)
        for function, yes, no in zip(order, inside, outside, strict=True)
    }


def hide(graph: CallGraph, chosen: Set[int]) -> CallGraph:
    """Without the chosen frames: callers take over their callees and their self time.

    A frame with no caller to take its self time stays, holding that alone.
    """
    chosen = chosen & graph.nodes.keys()
    if not chosen:
        return graph
    stand_ins = nearest_callers(graph, chosen, chosen)
    nodes = {function: cost for function, cost in graph.nodes.items() if function not in chosen}
    callers = {function: graph.callers[function] for function in nodes}
    estimates = set()
    for function, edges in callers.items():
        if not chosen.isdisjoint(edges):
            callers[function] = bridged(edges, stand_ins)
            if any(len(stand_ins[caller]) > 1 for caller in edges if caller in chosen):
                estimates.add(function)

    taken: dict[int, float] = defaultdict(float)
    for function in sorted(chosen):
        for caller, edge in bridged(graph.callers[function], stand_ins).items():
            taken[function if caller == ROOT else caller] += edge.self_ns
    for function, self_ns in taken.items():
        if function not in chosen:
            cost = nodes[function]
            nodes[function] = cost._replace(self_ns=cost.self_ns + self_ns)
            share = min(self_ns / cost.callees_ns, 1) if cost.callees_ns else 0
            callers[function] = {
                caller: edge._replace(self_ns=edge.self_ns + edge.callees_ns * share)
                for caller, edge in callers[function].items()
            }
    outermost = {f: Cost(0, 0, ns, ns) for f, ns in taken.items() if f in chosen and ns}
    callers |= {function: {ROOT: cost} for function, cost in outermost.items()}
    return graph.reworked(nodes | outermost, callers, estimates, estimates)


def nearest_callers(
    graph: CallGraph, starts: Iterable[int], removed: Set[int]
) -> dict[int, dict[int, float]]:
    """For removed functions, the share of their callees' time that each remaining caller has."""

    def removed_callers(function: int) -> list[int]:
        return [caller for caller in graph.callers[function] if caller in removed]

    order = reached(sorted(starts), removed_callers)[::-1]
    shares: dict[int, dict[int, float]] = {}
    in_cycles: list[int] = []
    for functions in (order, in_cycles):  # the second pass fills in what a cycle hid
        for function in dict.fromkeys(functions):
            weights: dict[int, float] = defaultdict(float)
            for caller, edge in graph.callers[function].items():
                weight = edge.callees_ns or 1e-6
                if caller not in removed:
                    weights[caller] += weight
                elif caller not in shares:
                    in_cycles.append(function)
                elif caller != function:
                    for stand_in, share in shares[caller].items():
                        weights[stand_in] += weight * share
            heaviest = sorted(weights.items(), key=itemgetter(1))[-MAX_STAND_INS:]
            whole = sum(weight for _, weight in heaviest)
            shares[function] = {caller: weight / whole for caller, weight in heaviest if weight}
    return {function: found or {ROOT: 1.0} for function, found in shares.items()}


def bridged(
    edges: Mapping[int, Cost], stand_ins: Mapping[int, Mapping[int, float]]
) -> dict[int, Cost]:
    result: dict[int, Cost] = {}
    for caller, edge in edges.items():
        for stand_in, share in stand_ins.get(caller, {caller: 1}).items():
            add_cost(result, stand_in, edge.times(share))
    return result
