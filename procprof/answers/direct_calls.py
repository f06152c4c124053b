"""The first level of every function's trees of callers and callees, in one pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from procprof.profile import stacks as stack_filters
from procprof.profile.graph import ROOT, CallGraph
from procprof.profile.model import NO_PARENT, Stacks
from procprof.query.selecting import Selected

Calls = Iterator[tuple[int, int, float, float, float]]


def direct_calls(selected: Selected) -> dict[tuple[int, int], list[float]]:
    """By caller and callee: the calls, and their part of the caller's and of the callee's total.

    The two times differ under recursion, where each function's time counts once.
    """
    sums: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0, 0])
    for piece in selected.pieces:
        found = _on_stacks(piece.stacks) if piece.stacks else _on_pairs(piece.graph)
        for caller, callee, *figures in found:
            known = sums[caller, callee]
            known[:] = map(sum, zip(known, figures, strict=True))
    return sums


def _on_pairs(graph: CallGraph) -> Calls:
    for callee, edges in graph.callers.items():
        for caller, edge in edges.items():
            if caller != ROOT:
                of_caller = min(edge.total_ns, graph.nodes[caller].total_ns)
                of_callee = min(edge.total_ns, graph.nodes[callee].total_ns)
                yield caller, callee, edge.calls, of_caller, of_callee


def _on_stacks(stacks: Stacks) -> Calls:
    total_ns = stack_filters.totals(stacks)
    children = defaultdict(list)
    for row, parent in enumerate(stacks.parent):
        children[parent].append(row)
    depth: Counter[int] = Counter()
    pending = [(row, 1) for row in children[NO_PARENT]]
    while pending:
        row, step = pending.pop()
        caller = stacks.function[row]
        depth[caller] += step
        if step == 1:
            pending.append((row, -1))
            for child in children[row]:
                callee, ns = stacks.function[child], total_ns[child]
                times = ns * (depth[caller] == 1), ns * (depth[callee] == 0)
                yield caller, callee, stacks.count[child], *times
                pending.append((child, 1))
