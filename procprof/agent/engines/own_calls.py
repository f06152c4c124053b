"""Take procprof's own work out of a table of callers and callees.

Only what is certainly procprof's goes, so that no count of the job's is ever too low. What it runs
*under* a library function that the job also calls stays, which is why the agent does little on
profiled threads.
"""

from __future__ import annotations

from collections import defaultdict

from ..names import Function, is_own, is_wrapper
from ..tables import Edges, Totals

CALLS, PRIMITIVE, SELF, TOTAL = range(4)
MAX_DEPTH = 60


def remove_own_calls(totals: Totals, edges: Edges) -> None:
    own = {function for function in totals if is_own(function)}
    own.update(end for edge in edges for end in edge if is_own(end))
    if not own:
        return
    callers: dict[Function, list[Function]] = defaultdict(list)
    callees: dict[Function, list[Function]] = defaultdict(list)
    for caller, callee in edges:
        callers[callee].append(caller)
        callees[caller].append(callee)

    wrappers = set(filter(is_wrapper, own))
    ours = _reached_only_from(own - wrappers, totals, edges, callers, callees)
    for (caller, callee), edge in edges.items():
        if caller in ours and callee in totals:
            row = totals[callee]
            row[:] = (max(0, a - b) for a, b in zip(row, (*edge[:TOTAL], edge[SELF]), strict=True))
    _shorten_callers(own - wrappers, totals, edges, callers)
    for wrapper in wrappers:
        _bridge(wrapper, edges, callers[wrapper], callees[wrapper])

    for function, row in list(totals.items()):
        row[TOTAL] = max(row[TOTAL], row[SELF])
        if function in own or function in ours:
            del totals[function]
    for caller, callee in list(edges):
        if caller in own or caller in ours or callee not in totals:
            del edges[caller, callee]


def reached(
    starts: set[Function], callees: dict[Function, list[Function]], barred: set[Function]
) -> set[Function]:
    found, pending = set(starts), list(starts)
    while pending:
        new = set(callees[pending.pop()]) - found - barred
        found |= new
        pending += new
    return found


def _reached_only_from(
    own: set[Function],
    totals: Totals,
    edges: Edges,
    callers: dict[Function, list[Function]],
    callees: dict[Function, list[Function]],
) -> set[Function]:
    def is_called_by_the_job(function: Function) -> bool:
        ours = sum(edges[c, function][CALLS] for c in callers[function] if c in candidates)
        return function in totals and totals[function][CALLS] > ours

    candidates = reached(own, callees, barred=set())
    shared = set(filter(is_called_by_the_job, candidates - own))
    return candidates - reached(shared, callees, barred=own)


def _shorten_callers(
    own: set[Function], totals: Totals, edges: Edges, callers: dict[Function, list[Function]]
) -> None:
    excess: dict[Function, float] = defaultdict(float)
    for function in own:
        for caller in callers[function]:
            if caller not in own:
                excess[caller] += edges[caller, function][TOTAL]
    for _ in range(MAX_DEPTH):
        level, excess = excess, defaultdict(float)
        for function, amount in level.items():
            if function not in totals or amount < 1:
                continue
            row = totals[function]
            inward = {c: edges[c, function] for c in callers[function] if c != function}
            whole = max(1, row[TOTAL], sum(edge[TOTAL] for edge in inward.values()))
            amount = max(0, min(amount, row[TOTAL] - row[SELF]))
            row[TOTAL] -= round(amount)
            for caller, edge in inward.items():
                part = amount * edge[TOTAL] / whole
                edge[TOTAL] = max(0, edge[TOTAL] - round(part))
                if caller not in own:
                    excess[caller] += part


def _bridge(
    wrapper: Function, edges: Edges, callers: list[Function], callees: list[Function]
) -> None:
    """Gives a wrapper's callees to its caller, if it has just one."""
    if len(callers) == 1:
        for callee in callees:
            bridged = edges.setdefault((callers[0], callee), [0, 0, 0, 0])
            bridged[:] = map(int.__add__, bridged, edges[wrapper, callee])
