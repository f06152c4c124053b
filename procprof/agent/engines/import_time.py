"""Record imports apart, so that setting them aside changes no count of the job's own calls.

cProfile's clock runs on while another profiler has the thread. So each import notes the stack that
it began on, and its time is later moved from those calls' totals to the imports' own tables.
"""

from __future__ import annotations

import importlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ..names import Function, is_own
from ..tables import Edges, Totals
from .own_calls import CALLS, SELF, TOTAL

BUILTIN_FILE = "~"


class ImportHook:
    """Stands in for the lock that every import takes, so that it adds no frame to an import.

    `cross` is told that an import begins, and if it answers True, also that it ends.
    """

    def __init__(self, cross: Callable[[bool], bool]) -> None:
        bootstrap: Any = importlib.import_module("importlib._bootstrap")
        self._bootstrap = bootstrap
        original = self._original = bootstrap._ModuleLockManager

        # One function both ways, since cProfile books a return to the function that returns.
        def around_import(manager: Any, *exception: object) -> None:
            if not exception:
                manager.is_apart = cross(True)
            is_over = True
            try:
                (original.__exit__ if exception else original.__enter__)(manager, *exception)
                is_over = bool(exception)
            finally:
                if is_over and manager.is_apart:
                    cross(False)

        methods = {"__enter__": around_import, "__exit__": around_import}
        self._manager = bootstrap._ModuleLockManager = type(original.__name__, (original,), methods)

    def remove(self) -> None:
        if self._bootstrap._ModuleLockManager is self._manager:
            self._bootstrap._ModuleLockManager = self._original


def move_import_time(
    stacks: Mapping[tuple[Function, ...], int],
    job: tuple[Totals, Edges],
    imports: tuple[Totals, Edges],
) -> None:
    """`stacks` start at the outermost frame, and have the nanoseconds of the imports under them."""
    moved: Counter[Any] = Counter()
    starters: Counter[Function] = Counter()
    builtins: dict[Function, list[Function]] = defaultdict(list)
    for caller, callee in job[1]:
        if callee[2] == BUILTIN_FILE:
            builtins[caller].append(callee)
    for stack, ns in stacks.items():
        path = list(_through_builtins(stack, job[1], builtins))
        moved.update(dict.fromkeys([*path, *pairwise(path)], ns))
        starters.update([function for function in stack if not is_own(function)][-1:])
    if starters:
        _call_roots(starters.most_common(1)[0][0], *imports)
    whole_ns = sum(stacks.values())
    tables: list[tuple[Any, Any]] = [(job[0], imports[0]), (job[1], imports[1])]
    for source, target in tables:
        for key in moved.keys() & source.keys():
            row = source[key]
            ends = key if source is job[1] else [key]
            row[TOTAL] = max(row[TOTAL] - moved[key], 0 if is_own(ends[-1]) else row[SELF])
            if not any(map(is_own, ends)):
                row = target.setdefault(key, [0, 0, 0, 0])
                row[TOTAL] = max(row[TOTAL], min(row[TOTAL] + moved[key], whole_ns))


def _through_builtins(
    stack: Sequence[Function], edges: Edges, builtins: Mapping[Function, list[Function]]
) -> Iterator[Function]:
    """A builtin such as `exec` has no frame, but cProfile has it between two functions."""
    yield from stack[:1]
    for caller, callee in pairwise(stack):
        ways = {b: edges[b, callee] for b in builtins.get(caller, ()) if (b, callee) in edges}
        if ways and (caller, callee) not in edges:
            yield max(ways, key=lambda way: min(ways[way][TOTAL], edges[caller, way][TOTAL]))
        yield callee


def _call_roots(starter: Function, totals: Totals, edges: Edges) -> None:
    """The imports' profiler never saw the function in which each of them began."""
    uncalled = {function: row[:] for function, row in totals.items()}
    for (caller, callee), edge in edges.items():
        if callee in uncalled and caller != starter:
            uncalled[callee] = [max(0, a - b) for a, b in zip(uncalled[callee], edge, strict=True)]
    for function, row in uncalled.items():
        if row[CALLS]:
            edges[starter, function] = row
