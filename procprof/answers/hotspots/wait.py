"""Find the wait in which a program spends most of its time, and the calls that lead to it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from procprof.profile import kinds
from procprof.profile.functions import BUILTIN_FILE, Function, bare_name
from procprof.profile.graph import NOTHING, ROOT, CallGraph
from procprof.profile.model import Labels
from procprof.query.view import View, select
from procprof.store.source import RoleProfile

LEAST_NS, LEAST_SHARE = 1e8, 0.01
DASK_PACKAGES = ("dask", "distributed", "tornado")
# Modules that wait on behalf of their callers, and the loops that wait only for work to arrive.
_WAITING_MODULES = ("threading", "queue", "selectors", "asyncio.windows_events")
_SERVING_LOOPS = ("_worker", "serve_forever", "_watch")


@dataclass(frozen=True)
class Wait:
    """`ns` is in `path[0]`, `all_ns` in any wait, and `whole_ns` is waits and work together.

    `path` leads outwards by the heaviest callers. `caller` is the first on it that is neither
    Python's nor, if there is a choice, Dask's. Functions are those of `view`.
    """

    view: View
    path: Sequence[int]
    ns: float
    all_ns: float
    whole_ns: float
    caller: int | None
    caller_share: float


def main_wait(view: View) -> Wait | None:
    """Only where waits are most of the time of a program's own thread."""
    shown_ns = sum(part.calls.whole_ns for part in view.parts if _is_program(part.labels))
    parts = [
        p for p in view.profile.parts if p.labels["role"] == view.role and _is_program(p.labels)
    ]
    selection = view.selection
    if selection.prefix or selection.thread not in (None, "main") or not parts:
        return None
    if view.idle_ns < max(LEAST_NS, shown_ns / 2):
        return None
    stored = RoleProfile(replace(view.profile, parts=parts), view.processes)
    everything, awake = (
        select(
            view.source, view.role, stored, replace(selection, idle=idle, imports=True, thread=None)
        )
        for idle in (True, False)
    )
    functions = everything.functions
    waits = []
    for function, cost in everything.graph.nodes.items():
        ns = cost.self_ns - awake.graph.nodes.get(function, NOTHING).self_ns
        if ns > LEAST_SHARE * everything.whole_ns:
            graph = everything.leading_to({function}).graph
            path = _heaviest_path(graph, function)
            if not _awaits_work([functions[f] for f in path]):
                waits.append((ns, path, graph))
    all_ns = sum(ns for ns, _, _ in waits)
    whole_ns = min(all_ns + shown_ns, everything.whole_ns)
    if all_ns < max(LEAST_NS, whole_ns / 2):
        return None
    ns, path, graph = max(waits, key=lambda wait: wait[0])
    callers = [f for f in path[1:] if not is_pythons(functions[f])]
    own = [f for f in callers if not is_dasks(functions[f])]
    caller = next(iter(own or callers), None)
    share = 0 if caller is None else graph.nodes[caller].total_ns / graph.nodes[path[0]].total_ns
    return Wait(everything, path, ns, all_ns, whole_ns, caller, min(share, 1))


def is_dasks(function: Function) -> bool:
    return function.module.partition(".")[0] in DASK_PACKAGES


def is_pythons(function: Function) -> bool:
    package = function.module.partition(".")[0]
    return function.file == BUILTIN_FILE or package in sys.stdlib_module_names


def _is_program(labels: Labels) -> bool:
    """A plain pstats file does not name its thread."""
    is_main = labels["thread"] == "main" and labels["role"] in ("client", "process")
    return not labels["prefix"] and (is_main or not labels["thread"])


def _heaviest_path(graph: CallGraph, function: int) -> list[int]:
    path = {function: None}
    while function != ROOT:
        path[function] = None
        edges = graph.callers[function]
        ways = [(edge.total_ns, caller) for caller, edge in edges.items() if caller not in path]
        _, function = max(ways, default=(0, ROOT))
    return list(path)


def _awaits_work(path: Sequence[Function]) -> bool:
    for function in path:
        if function.file != BUILTIN_FILE and function.module not in _WAITING_MODULES:
            is_library = is_pythons(function) or is_dasks(function)
            is_serving = is_library and bare_name(function) in _SERVING_LOOPS
            return is_serving or kinds.is_event_loop(function)
    return any(function.module == "selectors" for function in path)
