"""Follow a function's cost up through its callers, or down through its callees."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from procprof.profile import shares as pair_filters
from procprof.profile import stacks as stack_filters
from procprof.profile.graph import ROOT, Cost, Edges, callees_of, graph_from_pairs, within_whole
from procprof.profile.model import NO_PARENT
from procprof.profile.stacks import pairs_from_stacks
from procprof.query.selecting import Piece, Selected

MOST_BRANCHES = 4
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Branch:
    """The calls and time that go by one path. Upwards they are those of the tree's own root.

    A `recursive` branch is a function that is already on the path, and is not followed again.
    """

    function: int
    calls: float
    total_ns: float
    estimated: bool
    estimated_calls: bool
    recursive: bool
    branches: Sequence["Branch"]
    left_out: int


class _Flow(NamedTuple):
    """`at` is a function of a piece that has pairs, and a row of one that has stacks."""

    walker: "_PairWalker | _StackWalker"
    at: int
    calls: float
    total_ns: float
    estimated: bool = False
    estimated_calls: bool = False


Steps = Iterator[tuple[int, _Flow]]


class CallTrees:
    def __init__(self, selected: Selected) -> None:
        self._walkers = [
            _StackWalker(piece) if piece.stacks else _PairWalker(piece) for piece in selected.pieces
        ]

    def branches(self, roots: Set[int], depth: int, downwards: bool = False) -> list[Branch]:
        """Every direct caller or callee, heaviest first, and further on only those that matter."""
        flows = [flow for walker in self._walkers for flow in walker.start(roots, downwards)]
        least_calls = LEAST_SHARE * sum(flow.calls for flow in flows)
        least_ns = LEAST_SHARE * sum(flow.total_ns for flow in flows)

        def matters(group: Sequence[_Flow]) -> bool:
            if sum(flow.total_ns for flow in group) > least_ns:
                return True
            return not downwards and sum(flow.calls for flow in group) > least_calls

        def grow(flows: Sequence[_Flow], path: Set[int], level: int) -> tuple[list[Branch], int]:
            groups = _next_steps(flows, downwards, first=level == 1)
            shown = groups if level == 1 else [g for g in groups if matters(g[1])][:MOST_BRANCHES]
            branches = []
            for function, group in shown:
                onward = level < depth and function not in path and matters(group)
                further, left_out = grow(group, path | {function}, level + 1) if onward else ([], 0)
                branches.append(
                    Branch(
                        function,
                        sum(flow.calls for flow in group),
                        sum(flow.total_ns for flow in group),
                        any(flow.estimated for flow in group),
                        any(flow.estimated_calls for flow in group),
                        function in path and (level > 1 or len(roots) == 1),
                        further,
                        left_out,
                    )
                )
            return branches, len(groups) - len(shown)

        return grow(flows, roots, 1)[0]


def _next_steps(
    flows: Sequence[_Flow], downwards: bool, first: bool
) -> list[tuple[int, list[_Flow]]]:
    groups: dict[int, list[_Flow]] = defaultdict(list)
    for flow in flows:
        walker = flow.walker
        for function, onward in walker.down(flow) if downwards else walker.up(flow, first):
            groups[function].append(onward)
    costs = {
        function: Cost(sum(f.calls for f in group), total_ns=sum(f.total_ns for f in group))
        for function, group in groups.items()
    }
    found = [group for group in groups.items() if not costs[group[0]].is_nothing]
    return sorted(found, key=lambda group: -sum(costs[group[0]]))


class _PairWalker:
    def __init__(self, piece: Piece) -> None:
        self._graph = piece.graph

    @cached_property
    def _callees(self) -> Edges:
        return callees_of(self._graph)

    def start(self, roots: Set[int], downwards: bool) -> Iterator[_Flow]:
        for root in roots & self._graph.nodes.keys():
            cost = self._graph.nodes[root]
            marks = root in self._graph.estimates, root in self._graph.estimated_calls
            yield _Flow(self, root, cost.calls, cost.total_ns, *marks)

    def up(self, flow: _Flow, first: bool) -> Steps:
        edges = self._graph.callers[flow.at]
        if first:
            for caller, edge in edges.items():
                if caller != ROOT:
                    total_ns = min(edge.total_ns, flow.total_ns)
                    yield caller, flow._replace(at=caller, calls=edge.calls, total_ns=total_ns)
            return
        edges = {caller: edge for caller, edge in edges.items() if caller != flow.at}
        edges = {caller: edge for caller, edge in edges.items() if edge.onward_calls} or edges
        calls = sum(edge.calls for edge in edges.values()) or 1
        time = sum(edge.callees_ns or 1 for edge in edges.values())
        for caller, edge in edges.items():
            if caller != ROOT:
                shares = (
                    flow.calls * edge.calls / calls,
                    flow.total_ns * (edge.callees_ns or 1) / time,
                )
                marks = flow.estimated or len(edges) > 1, flow.estimated_calls or len(edges) > 1
                yield caller, _Flow(self, caller, *shares, *marks)

    def down(self, flow: _Flow) -> Steps:
        cost = self._graph.nodes[flow.at]
        calls = flow.calls / cost.calls if cost.calls else 1
        time = min(flow.total_ns / cost.total_ns, 1) if cost.total_ns else 1
        estimated = flow.estimated or min(calls, time) < 0.999
        for callee, edge in self._callees[flow.at].items():
            total_ns = min(edge.total_ns * time, flow.total_ns)
            is_shared = flow.estimated_calls or calls != 1
            yield callee, _Flow(self, callee, edge.calls * calls, total_ns, estimated, is_shared)


class _StackWalker:
    def __init__(self, piece: Piece) -> None:
        assert piece.stacks
        self._stacks = stacks = piece.stacks
        self._total_ns = stack_filters.totals(stacks)
        self._children: dict[int, list[int]] = defaultdict(list)
        for row, parent in enumerate(stacks.parent):
            self._children[parent].append(row)

    def start(self, roots: Set[int], downwards: bool) -> Iterator[_Flow]:
        """Under recursion every call counts, and time counts once."""
        stacks = self._stacks
        under = stack_filters.under(stacks, roots)
        for row, (parent, function) in enumerate(zip(stacks.parent, stacks.function, strict=True)):
            if function in roots:
                is_inner = parent != NO_PARENT and under[parent]
                yield _Flow(
                    self, row, stacks.count[row], 0 if is_inner else self._total_ns[row], False
                )

    def up(self, flow: _Flow, first: bool) -> Steps:
        parent = self._stacks.parent[flow.at]
        if parent != NO_PARENT:
            yield self._stacks.function[parent], flow._replace(at=parent)

    def down(self, flow: _Flow) -> Steps:
        for row in self._children.get(flow.at, ()):
            total_ns = min(self._total_ns[row], flow.total_ns)
            yield (
                self._stacks.function[row],
                _Flow(self, row, self._stacks.count[row], total_ns, False),
            )


def leading_to(selected: Selected, targets: Set[int]) -> Selected:
    """Only the paths that reach the targets. A caller's total is the targets' time through it."""
    pieces, whole_ns = [], 0.0
    for piece in selected.pieces:
        if targets.isdisjoint(piece.graph.nodes):
            continue
        if piece.stacks:
            stacks = stack_filters.leading_to(piece.stacks, targets)
            graph = graph_from_pairs(pairs_from_stacks(stacks), selected.counted)
            pieces.append(Piece(piece.labels, graph, stacks))
            whole_ns += graph.whole_ns
        else:
            reached_ns = pair_filters.focus(piece.graph, targets).whole_ns
            graph = within_whole(pair_filters.leading_to(piece.graph, targets), reached_ns)
            pieces.append(Piece(piece.labels, graph, None))
            whole_ns += reached_ns
    return replace(selected, pieces=pieces, focused=frozenset(targets), whole_ns=whole_ns)
