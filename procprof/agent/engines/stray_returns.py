"""Mend the totals that Python 3.11 makes cProfile get wrong.

When a coroutine catches a thrown exception, such as a cancellation, and returns, 3.11 resumes the
one that awaited it without a call event. Its return then closes its caller's call, and so on down
the stack. From then on cProfile takes those functions and edges for recursive, and stops adding to
their totals. Self times and counts stay right, and so outside cycles the totals can be rebuilt.
"""

from __future__ import annotations

from collections import defaultdict

from ..cycles import cycle_of
from ..names import Function
from ..tables import Edges, Totals
from .own_calls import CALLS, PRIMITIVE, SELF, TOTAL, reached

Neighbours = dict[Function, list[Function]]

# A function that was closed in the place of a thread's root has the root's whole time.
SUSPICIOUS_EXCESS = 1.01


def mend_totals(totals: Totals, edges: Edges) -> None:
    callers: Neighbours = defaultdict(list)
    callees: Neighbours = defaultdict(list)
    for caller, callee in edges:
        callers[callee].append(caller)
        callees[caller].append(callee)

    cycles: dict[Function, set[Function]] = defaultdict(set)
    for function, first in cycle_of(totals, edges).items():
        cycles[first].add(function)

    for cycle in reversed(cycles.values()):
        for function in cycle & totals.keys():
            row = totals[function]
            entering = [edges[c, function] for c in callers[function] if c not in cycle]
            beneath = row[SELF] + sum(edges[function, c][TOTAL] for c in callees[function])
            if len(cycle) == 1 and function not in callees[function]:
                row[PRIMITIVE], row[TOTAL] = row[CALLS], beneath
            else:
                if row[TOTAL] > beneath * SUSPICIOUS_EXCESS:
                    row[TOTAL] = min(row[TOTAL], _self_time_within_reach(function, totals, callees))
                row[TOTAL] = max(row[TOTAL], sum(edge[TOTAL] for edge in entering))
            # Only an edge within a cycle can be entered again before it returns.
            stuck = [edge for edge in entering if edge[PRIMITIVE] < edge[CALLS]]
            unbooked = row[TOTAL] - sum(edges[c, function][TOTAL] for c in callers[function])
            missed_calls = sum(edge[CALLS] - edge[PRIMITIVE] for edge in stuck)
            for edge in stuck:
                edge[TOTAL] += max(0, unbooked) * (edge[CALLS] - edge[PRIMITIVE]) // missed_calls
                edge[PRIMITIVE] = edge[CALLS]


def _self_time_within_reach(function: Function, totals: Totals, callees: Neighbours) -> int:
    within_reach = reached({function}, callees, barred=set())
    return sum(totals[callee][SELF] for callee in within_reach & totals.keys())
