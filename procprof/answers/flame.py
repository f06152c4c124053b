"""Whole stacks for flame graphs: those that were recorded, or else worked out from pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from procprof.agent.measures import columns_of
from procprof.profile.functions import BUILTIN_FILE, Function
from procprof.profile.stacks import NO_PARENT, Stacks
from procprof.query.view import View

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
    stacks: Stacks
    estimated: bool

    def paths(self) -> Iterator[tuple[list[int], int]]:
        """Each path that has self time, as functions from the outermost in. Depth first."""
        children, self_ns = self.stacks.children, self.stacks.column("wall")
        pending: list[tuple[int, list[int]]] = [(row, []) for row in reversed(children[NO_PARENT])]
        while pending:
            row, above = pending.pop()
            path = [*above, self.stacks.function[row]]
            if self_ns[row]:
                yield path, self_ns[row]
            pending += [(child, path) for child in reversed(children[row])]


def flame(view: View, max_paths: int = MAX_PATHS) -> Flame:
    """The heaviest `max_paths` paths, and at most one more for what each of them leaves out."""
    trees = [part.calls.tree() for part in view.parts]
    rest, least_ns = len(view.functions), view.whole_ns * LEAST_SHARE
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
    parents, functions = columns_of(("parent", "function"), keys).values()
    stacks = Stacks(parents, functions, {"wall": [round(ns) for ns in self_ns]})
    return Flame([*view.functions, REST], [*view.names, REST.name], stacks, not view.exact)
