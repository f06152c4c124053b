"""Find the functions that call each other, directly or not."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def cycle_of(functions: Iterable[T], calls: Iterable[tuple[T, T]]) -> dict[T, T]:
    """For each function, one that stands for its cycle, or itself. Callers first (Kosaraju)."""
    callees, callers = defaultdict(list), defaultdict(list)
    for caller, callee in calls:
        callees[caller].append(callee)
        callers[callee].append(caller)
    finished, seen = [], set()
    pending = [(function, False) for function in functions]
    while pending:
        function, is_done = pending.pop()
        if is_done:
            finished.append(function)
        elif function not in seen:
            seen.add(function)
            pending += [(function, True), *((callee, False) for callee in callees[function])]
    cycle: dict[T, T] = {}
    for first in reversed(finished):
        members = [first]
        while members:
            function = members.pop()
            if function in seen and function not in cycle:
                cycle[function] = first
                members += callers[function]
    return cycle
