"""Take out the time in which a thread waited for work.

On an event loop's thread that is the loop's own wait alone. On any other thread it is every wait
that is not under a loop's callback.
"""

from collections import defaultdict
from dataclasses import replace

from procprof.profile import kinds
from procprof.profile import shares as pair_filters
from procprof.profile import stacks as stack_filters
from procprof.profile.graph import ROOT, CallGraph
from procprof.profile.model import BUILTIN_FILE, NO_PARENT, Profile, Stacks


class Idling:
    def __init__(self, profile: Profile) -> None:
        functions = profile.functions
        sees_builtins = profile.counts == "calls" and any(
            function.file == BUILTIN_FILE for function in functions
        )
        self._waits = kinds.waits(functions)
        self._waiters = frozenset() if sees_builtins else kinds.waiting_callers(functions)
        self._loops = kinds.named(functions, kinds.LOOP_TURNS)
        self._selects = kinds.named(functions, kinds.LOOP_WAITS)
        self._runners = kinds.named(functions, kinds.LOOP_RUNNERS)
        self._callbacks = kinds.named(functions, kinds.CALLBACKS)

    def awake(self, calls: CallGraph | Stacks, on_loop: bool) -> CallGraph | Stacks:
        if isinstance(calls, Stacks):
            return self._awake_stacks(calls, on_loop)
        shares = self._idle_shares(calls, on_loop)
        waiters = {function: shares[function] for function in self._waiters}
        calls = pair_filters.drop_calls(calls, self._waits, shares)
        return pair_filters.drop_self_time(calls, waiters | dict.fromkeys(self._runners, 1.0))

    def _awake_stacks(self, stacks: Stacks, on_loop: bool) -> Stacks:
        """Of a waiting function's own time, what it spent on a CPU is kept."""
        may_idle: list[bool] = []
        for parent, function in zip(stacks.parent, stacks.function, strict=True):
            if parent == NO_PARENT:
                may_idle.append(not on_loop)
            elif function in self._selects and stacks.function[parent] in self._loops:
                may_idle.append(may_idle[parent] or on_loop)
            else:
                may_idle.append(may_idle[parent] and function not in self._callbacks)
        rows = list(zip(stacks.function, may_idle, stacks.wall_ns, stacks.cpu_ns, strict=True))
        wall_ns = [
            min(wall, cpu) if f in self._runners or (idles and f in self._waiters) else wall
            for f, idles, wall, cpu in rows
        ]
        waiting = [idles and function in self._waits for function, idles, _, _ in rows]
        return stack_filters.drop_rows(replace(stacks, wall_ns=wall_ns), waiting)

    def _idle_shares(self, graph: CallGraph, on_loop: bool) -> dict[int, float]:
        """For each function, the share of the waits that it makes which are idle."""
        if not on_loop:
            busy = pair_filters.shares_under(graph, self._callbacks)
            return defaultdict(lambda: 1.0, {f: 1 - share for f, share in busy.items()})
        selects = {
            select
            for select in self._selects & graph.nodes.keys()
            if not graph.callers[select].keys().isdisjoint({ROOT, *self._loops})
        }
        edges = [entry for select in selects for entry in graph.callers[select].items()]
        own_ns = sum(edge.total_ns for f, edge in edges if f == ROOT or f in self._loops)
        own = own_ns / (sum(edge.total_ns for _, edge in edges) or 1)
        under = pair_filters.shares_under(graph, selects)
        return defaultdict(float, {function: own * share for function, share in under.items()})
