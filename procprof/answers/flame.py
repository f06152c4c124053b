"""Whole stacks for flame graphs: those that were recorded, or else worked out from pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from procprof.profile import stacks as stack_filters
from procprof.profile.flows import flows, shared_out
from procprof.profile.graph import NOTHING, ROOT, CallGraph
from procprof.profile.model import BUILTIN_FILE, NO_PARENT, Function, Stacks
from procprof.query.selecting import Selected

MAX_PATHS = 20_000
MAX_DEPTH = 150
LEAST_SHARE = 1e-6
# Below this share, estimated time goes to a few callees in turn, so that paths do not multiply.
GRAIN = 5e-4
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
    """The time that passes through a function is split alike, whatever path led to it.

    Each call has a budget, which the paths use up. So no function is wider than its total, and
    its self times add up to the measured one.
    """

    def __init__(self, graph: CallGraph) -> None:
        self._graph, self._grain_ns = graph, graph.whole_ns * GRAIN
        self._flows = flows(graph)
        self._left: dict[int, dict[int, float]] = {f: {} for f in (ROOT, *graph.nodes)}
        for callee, ways in self._flows.items():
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
        ways = self._flows[function]
        if function not in self._own:
            edges = self._graph.callers[function]
            weights = {way: edges.get(way, NOTHING).self_ns for way in ways}
            self._own[function] = shared_out(self._graph.nodes[function].self_ns, weights, ways)
        return self._own[function][caller] / ways[caller]
