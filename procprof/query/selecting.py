"""Apply the selectors to a profile, one thread kind and task prefix at a time."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from procprof.profile import kinds
from procprof.profile import shares as pair_filters
from procprof.profile import stacks as stack_filters
from procprof.profile.functions import display_names, short_name
from procprof.profile.graph import (
    NOTHING,
    CallGraph,
    add_cost,
    add_graphs,
    graph_from_pairs,
    within_whole,
    without_nothings,
)
from procprof.profile.idling import Idling
from procprof.profile.model import IMPORT, Clock, Function, Labels, Part, Profile, Stacks
from procprof.profile.stacks import pairs_from_stacks
from procprof.query.patterns import NoMatchError, matching
from procprof.query.selection import Selection

Calls = CallGraph | Stacks


@dataclass(frozen=True)
class Piece:
    """One part of a profile after the selectors. `stacks` has the chosen clock in `wall_ns`."""

    labels: Labels
    graph: CallGraph
    stacks: Stacks | None


@dataclass(frozen=True)
class Selected:
    """`whole_ns` is what 100% means. `busy_ns` is what it would mean with no pattern given.

    `idle_ns` and `import_ns` are found whether or not they are set aside. `estimated` says that
    a pattern made some figures estimates: those of `graph.estimates`.
    """

    profile: Profile
    clock: Clock
    pieces: Sequence[Piece]
    focused: frozenset[int]
    whole_ns: float
    busy_ns: float
    idle_ns: float
    import_ns: float
    estimated: bool

    @property
    def functions(self) -> Sequence[Function]:
        return self.profile.functions

    @property
    def counted(self) -> bool:
        return self.profile.counts == "calls"

    @cached_property
    def graph(self) -> CallGraph:
        return add_graphs([piece.graph for piece in self.pieces])

    @cached_property
    def names(self) -> list[str]:
        return display_names(self.functions)


def select(profile: Profile, role: str, selection: Selection, from_birth: bool = False) -> Selected:
    """In a process recorded `from_birth`, imports are set aside as waits are."""
    clock = selection.clock or profile.clocks[0]
    if clock not in profile.clocks:
        raise NoMatchError(
            f"This profile has no {clock} clock. Leave out --clock, or record with --engine sample."
        )
    functions = profile.functions
    focused, ignored, hidden = (
        frozenset().union(*(matching(pattern, functions) for pattern in patterns))
        for patterns in (selection.focus, selection.ignore, selection.hide)
    )
    idling = Idling(profile)

    def without_waits(calls: Calls, labels: Labels) -> Calls:
        return calls if clock == "cpu" else idling.awake(calls, labels.thread == "loop")

    are_mixed_in = from_birth and not profile.facts.get("imports_apart")
    importing = kinds.import_system(functions) if are_mixed_in else frozenset()
    pieces, estimated = [], False
    whole_ns = busy_ns = idle_ns = import_ns = 0.0
    for part in _chosen_parts(profile, role, selection):
        calls = _on_clock(part, profile, clock)
        if not part.labels.prefix:
            awake = without_waits(_bypassing_exec(calls, importing, functions), part.labels)
            idle_ns += _whole_ns(calls) - _whole_ns(awake)
            is_import = from_birth and part.labels.phase == IMPORT
            working = CallGraph({}, {}) if is_import else _without_imports(awake, importing)
            import_ns += _whole_ns(awake) - _whole_ns(working)
            if not selection.idle:
                calls = without_waits(calls, part.labels) if selection.imports else working
        busy_ns += _whole_ns(calls)
        if isinstance(calls, Stacks):
            calls = stack_filters.drop(calls, ignored)
            calls = stack_filters.focus(calls, focused) if selection.focus else calls
            calls = stack_filters.hide(calls, hidden)
            graph = graph_from_pairs(pairs_from_stacks(calls), profile.counts == "calls")
        else:
            graph = pair_filters.drop(calls, ignored)
            graph = pair_filters.focus(graph, focused) if selection.focus else graph
            graph = pair_filters.hide(graph, hidden)
            estimated |= graph is not calls and bool(graph.estimates)
        graph = without_nothings(graph)
        if graph.nodes:
            graph = within_whole(graph, graph.whole_ns)
            whole_ns += graph.whole_ns
            pieces.append(Piece(part.labels, graph, calls if isinstance(calls, Stacks) else None))
    return Selected(
        profile, clock, pieces, focused, whole_ns, busy_ns, idle_ns, import_ns, estimated
    )


def _chosen_parts(profile: Profile, role: str, selection: Selection) -> list[Part]:
    parts = [part for part in profile.parts if part.labels.role == role]
    for label, wanted in (("thread", selection.thread), ("prefix", selection.prefix)):
        if wanted:
            known = {getattr(part.labels, label) for part in parts} - {""}
            found = {wanted} & known or {name for name in known if fnmatchcase(name, wanted)}
            if not found:
                raise NoMatchError(_no_such_label(label, wanted, role, known))
            parts = [part for part in parts if getattr(part.labels, label) in found]
    return parts


def _no_such_label(label: str, wanted: str, role: str, known: Set[str]) -> str:
    from difflib import get_close_matches

    what = "task prefix" if label == "prefix" else "thread kind"
    if not known:
        return f"The {role} profile records no {what}. Leave out --{label}."
    nearest = ", ".join(get_close_matches(wanted, known, 8, 0))
    return f'The {role} profile has no {what} "{wanted}". It has: {nearest}.'


def _on_clock(part: Part, profile: Profile, clock: Clock) -> Calls:
    if isinstance(part.calls, Stacks):
        return replace(part.calls, wall_ns=part.calls.cpu_ns) if clock == "cpu" else part.calls
    return graph_from_pairs(part.calls, profile.counts == "calls")


def _whole_ns(calls: Calls) -> float:
    return sum(calls.wall_ns) if isinstance(calls, Stacks) else calls.whole_ns


def _without_imports(calls: Calls, importing: Set[int]) -> Calls:
    if isinstance(calls, Stacks):
        return stack_filters.drop(calls, importing)
    return pair_filters.drop(calls, importing)


def _bypassing_exec(graph: Calls, importing: Set[int], functions: Sequence[Function]) -> Calls:
    """`exec` runs imported modules and the script alike, and sharing it out would blur the two.

    Only captures whose imports were not recorded apart need this.
    """
    if not importing or isinstance(graph, Stacks):
        return graph
    execs = [f for f in graph.nodes if short_name(functions[f]) == "exec"]
    hub = next((f for f in execs if not importing.isdisjoint(graph.callers[f])), None)
    if hub is None:
        return graph
    nodes, callers = dict(graph.nodes), dict(graph.callers)
    importer = max(importing & callers[hub].keys(), key=lambda f: callers[hub][f].calls)
    callers[hub] = {f: edge for f, edge in callers[hub].items() if f not in importing}
    nodes[hub] = NOTHING
    for edge in callers[hub].values():
        nodes[hub] = nodes[hub].plus(edge)
    moved_ns = graph.nodes[hub].self_ns - nodes[hub].self_ns
    nodes[importer] = nodes[importer].plus(NOTHING._replace(self_ns=moved_ns))
    run = {f: edges[hub].total_ns for f, edges in graph.callers.items() if hub in edges}
    # The script's module may have any name. Its time is that of a call of `exec` from elsewhere,
    # or more than all imports could account for.
    scripts = {
        function
        for edge in callers[hub].values()
        for function in sorted(run, key=lambda f: abs(run[f] - edge.callees_ns))[:1]
        if abs(run[function] - edge.callees_ns) <= edge.callees_ns / 100
    }
    imported_ns = sum(edge.total_ns for f, edge in graph.callers[hub].items() if f in importing)
    scripts |= {function for function, total_ns in run.items() if total_ns > imported_ns}
    for function in run.keys() - scripts:
        module, _, file, _ = functions[function]
        if module != "__main__" and not file.startswith("<string"):
            rerouted = callers[function] = dict(callers[function])
            add_cost(rerouted, importer, rerouted.pop(hub, NOTHING))
    return graph.reworked(nodes, callers)
