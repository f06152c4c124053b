"""Functions and calls with their costs: what is left of a profile after the selectors."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

ROOT = -1
ROUNDING_NS = 2
UNSEEN_NS = 1000


class Cost(NamedTuple):
    """Fractions appear where a cost has been shared out."""

    calls: float = 0
    primitive_calls: float = 0
    self_ns: float = 0
    total_ns: float = 0

    @property
    def callees_ns(self) -> float:
        return max(self.total_ns - self.self_ns, 0)

    @property
    def onward_calls(self) -> float:
        """None of them, if no time went to a callee: such calls cannot have called anything."""
        return self.calls if self.total_ns - self.self_ns > ROUNDING_NS else 0

    @property
    def is_nothing(self) -> bool:
        """Whether it would be shown as no calls and no time."""
        return self.calls < 0.5 and self.total_ns < UNSEEN_NS

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self[0] + other[0], self[1] + other[1], self[2] + other[2], self[3] + other[3])

    def times(self, share: float) -> "Cost":
        return Cost(self[0] * share, self[1] * share, self[2] * share, self[3] * share)


NOTHING = Cost()


@dataclass(frozen=True)
class CallGraph:
    """A function is its position in the profile's list of functions.

    `callers[callee][caller]` is the callee's cost when called from there, and has an entry for
    every node. Calls from nowhere known come from ROOT. `estimates` are the functions whose
    figures were shared out rather than measured, and `estimated_calls` those whose counts were.
    """

    nodes: Mapping[int, Cost]
    callers: Mapping[int, Mapping[int, Cost]]
    estimates: frozenset[int] = frozenset()
    estimated_calls: frozenset[int] = frozenset()

    def reworked(
        self,
        nodes: Mapping[int, Cost],
        callers: Mapping[int, Mapping[int, Cost]],
        estimates: Set[int] = frozenset(),
        estimated_calls: Set[int] = frozenset(),
    ) -> "CallGraph":
        """With other figures. What was an estimate is one still."""
        return CallGraph(
            nodes,
            callers,
            frozenset(nodes.keys() & (self.estimates | estimates)),
            frozenset(nodes.keys() & (self.estimated_calls | estimated_calls)),
        )

    @property
    def whole_ns(self) -> float:
        return sum(cost[2] for cost in self.nodes.values())


Edges = Mapping[int, Mapping[int, Cost]]


def add_graphs(graphs: Sequence[CallGraph]) -> CallGraph:
    if len(graphs) == 1:
        return graphs[0]
    nodes: dict[int, Cost] = {}
    callers: dict[int, dict[int, Cost]] = {}
    for graph in graphs:
        for function, cost in graph.nodes.items():
            if function in nodes:
                nodes[function] = nodes[function].plus(cost)
                for caller, edge in graph.callers[function].items():
                    add_cost(callers[function], caller, edge)
            else:
                nodes[function], callers[function] = cost, dict(graph.callers[function])
    return CallGraph(
        nodes,
        callers,
        frozenset().union(*(graph.estimates for graph in graphs)),
        frozenset().union(*(graph.estimated_calls for graph in graphs)),
    )


def without_nothings(graph: CallGraph) -> CallGraph:
    """Without the functions and callers that the selectors have left with no calls and no time."""
    nodes = {function: cost for function, cost in graph.nodes.items() if not cost.is_nothing}
    callers = {}
    for function, cost in nodes.items():
        edges = graph.callers[function]
        if any(edge[0] < 1 or caller not in nodes for caller, edge in edges.items()):
            known = ((c, edge) for c, edge in edges.items() if c in nodes or c == ROOT)
            edges = {caller: edge for caller, edge in known if not edge.is_nothing} or {ROOT: cost}
        callers[function] = edges
    return graph.reworked(nodes, callers)


def add_cost(costs: dict[int, Cost], function: int, cost: Cost) -> None:
    known = costs.get(function, NOTHING)
    costs[function] = cost if known is NOTHING else known.plus(cost)


def callees_of(graph: CallGraph) -> Edges:
    """`callees[caller][callee]`, with an entry for ROOT and for every node."""
    callees: dict[int, dict[int, Cost]] = {function: {} for function in (ROOT, *graph.nodes)}
    for callee, edges in graph.callers.items():
        for caller, cost in edges.items():
            callees[caller][callee] = cost
    return callees


def reached(starts: Iterable[int], onward: Callable[[int], Iterable[int]]) -> list[int]:
    """All that can be reached, each before what it leads to, as far as cycles allow."""
    finished: list[int] = []
    seen = {ROOT}
    path = [(ROOT, iter(starts))]
    while path:
        for function in path[-1][1]:
            if function not in seen:
                seen.add(function)
                path.append((function, iter(onward(function))))
                break
        else:
            finished.append(path.pop()[0])
    return finished[-2::-1]


def within_whole(graph: CallGraph, whole_ns: float) -> CallGraph:
    """Recursion and rounding can put a total above the whole, or an edge above its callee."""
    nodes, callers = dict(graph.nodes), dict(graph.callers)
    for function, cost in graph.nodes.items():
        most = cost[3]
        if not cost[2] <= most <= whole_ns:
            most = max(min(most, whole_ns), cost[2])
            nodes[function] = cost._replace(total_ns=most)
        for edge in callers[function].values():
            if edge[3] > most:
                callers[function] = {
                    caller: cost._replace(total_ns=min(cost.total_ns, most))
                    for caller, cost in callers[function].items()
                }
                break
    return graph.reworked(nodes, callers)
