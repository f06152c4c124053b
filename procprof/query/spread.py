"""How the processes of one role differ, allowing for their different windows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from procprof.errors import ProcprofError
from procprof.profile.functions import FunctionIndex
from procprof.profile.model import Function
from procprof.query.patterns import NoMatchError
from procprof.query.selecting import Selected, select
from procprof.query.selection import Selection
from procprof.store import layout
from procprof.store.manifest import Process
from procprof.store.source import Source

# A process that was recorded for less than this share of the usual window is not typical of
# anything, and scaling it up would only magnify its start-up.
LEAST_WINDOW = 0.1
COMPARED_FUNCTIONS = 100


@dataclass(frozen=True)
class Member:
    """`scale` turns a process's times into those of the role's median window.

    `selected` is None if the process has nothing that the selectors ask for.
    """

    process: Process
    selected: Selected | None
    scale: float


class Spread(NamedTuple):
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class SelfTimes:
    """Each process's self time in some functions, scaled to the median window."""

    processes: Sequence[Process]
    whole_ns: Sequence[float]
    self_ns: Mapping[int, Sequence[float]]

    def spread(self, function: int) -> Spread:
        times = self.self_ns[function]
        return Spread(min(times), median(times), max(times))


def members(
    source: Source,
    processes: Sequence[Process],
    role: str,
    selection: Selection,
    most: int | None = None,
) -> Iterator[Member]:
    """One at a time, so that memory stays small. With `most`, evenly spaced ones.

    A process whose own profile cannot be read is passed over: callers count those they get.
    """
    usual = median(source.window(process) or 0 for process in processes)
    if most and len(processes) > most:
        processes = [processes[step * len(processes) // most] for step in range(most)]
    for process in processes:
        try:
            profile = source.process_profile(process)
        except ProcprofError:
            continue
        try:
            selected = select(profile, role, selection, source.from_birth)
        except NoMatchError:
            selected = None
        window = source.window(process)
        yield Member(process, selected, usual / window if usual and window else 1.0)


def self_times(
    functions: Sequence[Function], wanted: Iterable[int], group: Iterable[Member]
) -> SelfTimes:
    index = FunctionIndex()
    places = index.place(functions)
    processes, wholes = [], []
    columns: dict[int, list[float]] = {function: [] for function in wanted}
    for member in group:
        if member.scale > 1 / LEAST_WINDOW:
            continue
        own: dict[int, float] = defaultdict(float)
        if selected := member.selected:
            own_places = index.place(selected.functions)
            for piece in selected.pieces:
                for function, cost in piece.graph.nodes.items():
                    own[own_places[function]] += cost.self_ns
        processes.append(member.process)
        wholes.append(selected.whole_ns * member.scale if selected else 0.0)
        for function, column in columns.items():
            column.append(own[places[function]] * member.scale)
    return SelfTimes(processes, wholes, columns)


def heaviest(selected: Selected, count: int) -> list[int]:
    nodes = selected.graph.nodes
    return sorted(nodes, key=lambda function: -nodes[function].self_ns)[:count]


def distances(source: Source, role: str, selection: Selection) -> list[tuple[float, Process]]:
    """The processes of a role from typical to unusual, with their distance from its median.

    The distance is in nanoseconds: of busy time, plus of self time in each heavy function.
    """
    stored = source.role_profile(role)
    merged = select(stored.profile, role, selection, source.from_birth)
    group = members(source, stored.processes, role, selection) if stored.processes else ()
    times = self_times(merged.functions, heaviest(merged, COMPARED_FUNCTIONS), group)
    if not times.processes:
        return []
    columns = [(column, median(column)) for column in (times.whole_ns, *times.self_ns.values())]
    found = [
        (sum(abs(column[row] - middle) for column, middle in columns), process)
        for row, process in enumerate(times.processes)
    ]
    return sorted(found, key=lambda entry: (entry[1].status != "complete", round(entry[0])))


def representative(source: Source, role: str, selection: Selection) -> Process:
    """Chosen on all of the role's busy time, so that every close-up is of the same process."""
    recorded = source.recorded(role)
    if len(recorded) == 1:
        return recorded[0]
    named = None if selection.clock else source.read(layout.representative(role))
    if chosen := [process for process in recorded if process.key.encode() == named]:
        return chosen[0]
    ranked = distances(source, role, Selection(clock=selection.clock))
    if not ranked:
        raise ProcprofError(f"{source.name} holds no single {role}'s profile. Leave out --process.")
    return ranked[0][1]
