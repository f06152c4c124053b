"""Whole stacks for flame graphs: those that were recorded, or else worked out from pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from procprof.analysis import stack_filters
from procprof.analysis.graphs import callees_of
from procprof.analysis.selecting import Selected
from procprof.model.callgraph import ROOT, CallGraph, Cost
from procprof.model.profile import BUILTIN_FILE, NO_PARENT, Function, Stacks

MAX_PATHS = 20_000
MAX_DEPTH = 150
LEAST_SHARE = 1e-6
REST = Function("", "(smaller calls)", BUILTIN_FILE, 0)


@dataclass(frozen=True)
class Flame:
    """A tree of paths, a parent before its children, whose self times add up to the whole.

    Paths past the limits on number and depth are gathered under the last function, REST.
    """

    functions: Sequence[Function]
    names: Sequence[str]
    parent: Sequence[int]
    function: Sequence[int]
    self_ns: Sequence[int]
    estimated: bool

    def paths(self) -> Iterator[tuple[list[int], int]]:
        """Each path that has self time, as functions from the outermost in. Depth first."""
        children: list[list[int]] = [[] for _ in range(len(self.parent) + 1)]
        for row, parent in enumerate(self.parent):
            children[parent].append(row)
        pending: list[tuple[int, list[int]]] = [(row, []) for row in reversed(children[NO_PARENT])]
        while pending:
            row, above = pending.pop()
            path = [*above, self.function[row]]
            if self.self_ns[row]:
                yield path, self.self_ns[row]
            pending += [(child, path) for child in reversed(children[row])]


def flame(selected: Selected, max_paths: int = MAX_PATHS) -> Flame:
    """The heaviest `max_paths` paths, and at most one more for what each of them leaves out."""
    trees = [
        _Recorded(piece.stacks) if piece.stacks else _Estimated(piece.graph)
        for piece in selected.pieces
    ]
    rest, least_ns = len(selected.functions), selected.whole_ns * LEAST_SHARE
    rows: dict[tuple[int, int], int] = {}
    keys: list[tuple[int, int]] = []
    self_ns: list[float] = []

    def row_for(parent: int, function: int) -> int:
        if (parent, function) not in rows:
            rows[parent, function] = len(keys)
            keys.append((parent, function))
            self_ns.append(0)
        return rows[parent, function]

    pending: list[tuple[float, int, int, int, int]] = []
    for number, tree in enumerate(trees):
        for function, at, total_ns in tree.tops():
            heappush(pending, (-total_ns, NO_PARENT, number, function, at))
    taken = 0
    while pending:
        weight, parent, number, function, at = heappop(pending)
        if taken >= max_paths:
            self_ns[row_for(parent, rest)] -= weight
            continue
        taken += 1
        row = above = row_for(parent, function)
        path = []
        while above != NO_PARENT:
            above, ancestor = keys[above]
            path.append(ancestor)
        own_ns, rest_ns = -weight, 0.0
        for callee, callee_at, total_ns in trees[number].split(at, -weight, path, least_ns):
            own_ns -= total_ns
            if callee is None or len(path) >= MAX_DEPTH:
                rest_ns += total_ns
            elif total_ns:
                heappush(pending, (-total_ns, row, number, callee, callee_at))
        self_ns[row] += max(own_ns, 0)
        if rest_ns >= 1:
            self_ns[row_for(row, rest)] += rest_ns
    return Flame(
        [*selected.functions, REST],
        [*selected.names, REST.name],
        [parent for parent, _ in keys],
        [function for _, function in keys],
        [round(ns) for ns in self_ns],
        any(isinstance(tree, _Estimated) for tree in trees),
    )


Split = Iterator[tuple[int | None, int, float]]


class _Recorded:
    def __init__(self, stacks: Stacks) -> None:
        totals = stack_filters.totals(stacks)
        self._children: list[list[tuple[int, int, float]]] = [[] for _ in range(len(totals) + 1)]
        for row, (parent, function) in enumerate(zip(stacks.parent, stacks.function, strict=True)):
            self._children[parent].append((function, row, totals[row]))

    def tops(self) -> list[tuple[int, int, float]]:
        return self._children[NO_PARENT]

    def split(self, at: int, total_ns: float, path: Sequence[int], least_ns: float) -> Split:
        return iter(self._children[at])


class _Estimated:
    """A function's time is split among its callees alike, whatever path led to it."""

    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph
        self._callees = {
            caller: dict(sorted(edges.items(), key=lambda edge: -edge[1].total_ns))
            for caller, edges in callees_of(graph).items()
        }
        self._callees_ns = {
            caller: sum(edge.total_ns for edge in edges.values())
            for caller, edges in self._callees.items()
        }

    def tops(self) -> list[tuple[int, int, float]]:
        nodes = self._graph.nodes
        tops = {f: edge.total_ns for f, edge in self._callees[ROOT].items() if edge.total_ns}
        if not tops:
            tops = {max(nodes, key=lambda function: nodes[function].total_ns): 1}
        scale = self._graph.whole_ns / sum(tops.values())
        return [(function, function, total_ns * scale) for function, total_ns in tops.items()]

    def split(self, at: int, total_ns: float, path: Sequence[int], least_ns: float) -> Split:
        """Recursion is flattened: a call back into the path gives its time to the other callees."""
        cost, edges, on_path = self._graph.nodes[at], self._callees[at], set(path)
        weight = self._callees_ns[at] - sum(edges[f].total_ns for f in on_path if f in edges)
        if weight < 1 or not cost.total_ns:
            return
        way_in = self._graph.callers[at].get(path[1] if path[1:] else ROOT, Cost())
        basis = way_in if way_in.total_ns and cost.calls == cost.primitive_calls else cost
        left_ns = shared_ns = total_ns * basis.callees_ns / basis.total_ns
        for callee, edge in edges.items():
            share_ns = shared_ns * edge.total_ns / weight
            if callee not in on_path:
                if share_ns < least_ns:
                    break
                left_ns -= share_ns
                yield callee, callee, share_ns
        yield None, at, max(left_ns, 0)
