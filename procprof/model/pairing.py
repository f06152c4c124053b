"""Reduce whole stacks to the totals and caller-callee pairs that pstats keeps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from procprof.model.profile import NO_PARENT, Clock, Costs, Pairs, Stacks


def costs_from_rows(rows: Iterable[Sequence[int]]) -> Costs:
    columns = list(zip(*rows, strict=True))
    return Costs(*columns) if columns else Costs((), (), (), ())


def pairs_from_stacks(stacks: Stacks, clock: Clock = "wall") -> Pairs:
    """Time under recursion counts once, for a function and for an edge alike."""
    self_ns = stacks.wall_ns if clock == "wall" else stacks.cpu_ns
    total_ns = list(self_ns)
    children: dict[int, list[int]] = defaultdict(list)
    for row in reversed(range(len(total_ns))):
        parent = stacks.parent[row]
        children[parent].append(row)
        if parent != NO_PARENT:
            total_ns[parent] += total_ns[row]

    functions: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    edges: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    depth: dict[int | tuple[int, int], int] = defaultdict(int)
    pending = [(row, 1) for row in children[NO_PARENT]]
    while pending:
        row, step = pending.pop()
        function, parent = stacks.function[row], stacks.parent[row]
        tallies: list[tuple[int | tuple[int, int], list[int]]] = [(function, functions[function])]
        if parent != NO_PARENT:
            edge = (stacks.function[parent], function)
            tallies.append((edge, edges[edge]))
        for key, tally in tallies:
            if step == 1:
                tally[0] += stacks.count[row]
                tally[2] += self_ns[row]
                if not depth[key]:
                    tally[1] += stacks.count[row]
                    tally[3] += total_ns[row]
            depth[key] += step
        if step == 1:
            pending.append((row, -1))
            pending.extend((child, 1) for child in children.get(row, ()))

    return Pairs(
        function=list(functions),
        costs=costs_from_rows(functions.values()),
        caller=[caller for caller, _ in edges],
        callee=[callee for _, callee in edges],
        edge_costs=costs_from_rows(edges.values()),
    )
