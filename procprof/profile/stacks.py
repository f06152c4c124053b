"""Focus, drop and hide on whole stacks, where each is exact."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from procprof.profile.model import NO_PARENT, Clock, Costs, Pairs, Stacks


def focus(stacks: Stacks, chosen: Set[int]) -> Stacks:
    return _rebuilt(stacks, under(stacks, chosen))


def drop(stacks: Stacks, chosen: Set[int]) -> Stacks:
    return drop_rows(stacks, [function in chosen for function in stacks.function])


def hide(stacks: Stacks, chosen: Set[int]) -> Stacks:
    """Callers take over self time. A frame with no caller to take it stays, holding that alone."""
    if chosen.isdisjoint(stacks.function):
        return stacks
    return _rebuilt(stacks, [function not in chosen for function in stacks.function], True)


def drop_rows(stacks: Stacks, dropped: Sequence[bool]) -> Stacks:
    """With the rows under them."""
    if not any(dropped):
        return stacks
    kept: list[bool] = []
    for parent, is_dropped in zip(stacks.parent, dropped, strict=True):
        kept.append(not is_dropped and (parent == NO_PARENT or kept[parent]))
    return _rebuilt(stacks, kept)


def leading_to(stacks: Stacks, chosen: Set[int]) -> Stacks:
    """The paths down to the chosen functions, each ending there with all the time under it."""
    inside, total_ns = under(stacks, chosen), totals(stacks)
    ends = [
        is_inside and (parent == NO_PARENT or not inside[parent])
        for is_inside, parent in zip(inside, stacks.parent, strict=True)
    ]
    kept = list(ends)
    for row in reversed(range(len(kept))):
        if kept[row] and stacks.parent[row] != NO_PARENT:
            kept[stacks.parent[row]] = True
    wall_ns = [ns * is_end for ns, is_end in zip(total_ns, ends, strict=True)]
    return _rebuilt(replace(stacks, wall_ns=wall_ns), kept)


def totals(stacks: Stacks) -> list[int]:
    total_ns = list(stacks.wall_ns)
    for row in reversed(range(len(total_ns))):
        if stacks.parent[row] != NO_PARENT:
            total_ns[stacks.parent[row]] += total_ns[row]
    return total_ns


def under(stacks: Stacks, chosen: Set[int]) -> list[bool]:
    inside: list[bool] = []
    for parent, function in zip(stacks.parent, stacks.function, strict=True):
        inside.append(function in chosen or (parent != NO_PARENT and inside[parent]))
    return inside


def _rebuilt(stacks: Stacks, kept: Sequence[bool], hand_up: bool = False) -> Stacks:
    """The kept rows, each under its nearest kept ancestor. Paths that become equal are joined."""
    rows: dict[tuple[int, int], int] = {}
    figures: list[list[int]] = []
    nearest: list[int] = []

    def add(row: int, *amounts: int) -> None:
        if row == len(figures):
            figures.append([0, 0, 0, 0])
        figures[row] = [known + more for known, more in zip(figures[row], amounts, strict=True)]

    columns = (stacks.count, stacks.resumes, stacks.wall_ns, stacks.cpu_ns)
    for keep, parent, function, count, resumes, wall, cpu in zip(
        kept, stacks.parent, stacks.function, *columns, strict=True
    ):
        above = NO_PARENT if parent == NO_PARENT else nearest[parent]
        if keep:
            above = rows.setdefault((above, function), len(rows))
            add(above, count, resumes, wall, cpu)
        elif hand_up and (wall or cpu):
            heir = rows.setdefault((above, function), len(rows)) if above == NO_PARENT else above
            add(heir, 0, 0, wall, cpu)
        nearest.append(above)
    sums = [[row[column] for row in figures] for column in range(4)]
    return Stacks([parent for parent, _ in rows], [function for _, function in rows], *sums)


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
