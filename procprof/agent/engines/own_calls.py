"""Take procprof's own work out of a table of callers and callees.

What it calls directly is known exactly. Deeper down, a function that the job also calls is shared
out in proportion to its calls, which is why the agent does little on profiled threads.
"""

from __future__ import annotations

from collections import defaultdict

from ..naming import Function, is_own, is_wrapper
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
    share = _own_shares(own - wrappers, totals, edges, callers, callees)
    for (caller, callee), edge in edges.items():
        if caller in share:
            for figure in range(4):
                ours = round(edge[figure] * share[caller])
                edge[figure] -= ours
                if callee in totals:
                    totals[callee][figure] = max(0, totals[callee][figure] - ours)
    _shorten_callers(own - wrappers, totals, edges, callers)
    for wrapper in wrappers:
        _bridge(wrapper, edges, callers[wrapper], callees[wrapper])

    for function, row in list(totals.items()):
        row[TOTAL] = max(row[TOTAL], row[SELF])
        if function in own or not row[CALLS]:
            del totals[function]
    for (caller, callee), edge in list(edges.items()):
        if caller in own or callee not in totals or not edge[CALLS]:
            del edges[caller, callee]


def _own_shares(
    own: set[Function],
    totals: Totals,
    edges: Edges,
    callers: dict[Function, list[Function]],
    callees: dict[Function, list[Function]],
) -> dict[Function, float]:
    """The fraction of each function's calls that were made for procprof."""
    share = dict.fromkeys(own, 1.0)
    changed = own
    for _ in range(MAX_DEPTH):
        reached = {callee for caller in changed for callee in callees[caller]} - own
        changed = set()
        for function in reached & totals.keys():
            recursive = edges.get((function, function), [0])[CALLS]
            ours = sum(
                edges[caller, function][CALLS] * share.get(caller, 0.0)
                for caller in callers[function]
                if caller != function
            )
            fraction = min(1.0, ours / max(1, totals[function][CALLS] - recursive))
            if fraction - share.get(function, 0.0) > 1e-9:
                share[function] = fraction
                changed.add(function)
    return share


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
