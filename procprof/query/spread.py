"""How the processes of one role differ, allowing for their different windows."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from weakref import WeakKeyDictionary

from procprof.errors import ProcprofError
from procprof.profile.functions import FunctionIndex
from procprof.query.patterns import NoMatchError
from procprof.query.samples import stored_profile
from procprof.query.selection import Selection
from procprof.query.view import View, select
from procprof.store.manifest import Process
from procprof.store.source import Source

# A process that was recorded for less than this share of the usual window is not typical of
# anything, and scaling it up would only magnify its start-up.
LEAST_WINDOW = 0.1
COMPARED_FUNCTIONS = 100


@dataclass(frozen=True)
class SelfTimes:
    """Each process's self time in some functions, scaled to the median window."""

    processes: Sequence[Process]
    whole_ns: Sequence[float]
    self_ns: Mapping[int, Sequence[float]]


_HEAVY_SELF_TIMES: WeakKeyDictionary[Source, dict[Hashable, SelfTimes]] = WeakKeyDictionary()


def process_views(view: View, most: int | None = None) -> Iterator[View]:
    """One at a time, so that memory stays small. With `most`, evenly spaced ones.

    A process whose own profile cannot be read is passed over: callers count those they get.
    """
    processes: Sequence[Process] = view.processes
    if most and len(processes) > most:
        processes = [processes[step * len(processes) // most] for step in range(most)]
    for process in processes:
        with contextlib.suppress(ProcprofError):
            yield process_view(view, process)


def process_view(view: View, process: Process) -> View:
    """It has no parts if nothing that the selectors ask for ran there."""
    stored = stored_profile(view.source, view.role, process, view.selection)
    selection = replace(view.selection, process=process.key)
    try:
        return select(view.source, view.role, stored, selection)
    except NoMatchError:
        return View(view.source, selection, view.role, (process,), (), stored.profile, view.clock)


def self_times(view: View, wanted: Iterable[int], most: int | None = None) -> SelfTimes:
    usual = median(view.source.window(process) or 0 for process in view.processes)
    index = FunctionIndex()
    places = index.place(view.functions)
    processes: list[Process] = []
    wholes = []
    columns: dict[int, list[float]] = {function: [] for function in wanted}
    for one in process_views(view, most):
        scale = usual / one.window if usual and one.window else 1.0
        if scale > 1 / LEAST_WINDOW:
            continue
        own: dict[int, float] = defaultdict(float)
        own_places = index.place(one.functions)
        for part in one.parts:
            for function, self_ns in part.calls.self_times():
                own[own_places[function]] += self_ns
        processes += one.processes
        wholes.append(one.whole_ns * scale)
        for function, column in columns.items():
            column.append(own[places[function]] * scale)
    return SelfTimes(processes, wholes, columns)


def heavy_self_times(view: View) -> SelfTimes:
    """It reads every process, so it is kept for the next to ask."""
    nodes = view.graph.nodes
    heavy = sorted(nodes, key=lambda function: -nodes[function].self_ns)[:COMPARED_FUNCTIONS]
    known = _HEAVY_SELF_TIMES.setdefault(view.source, {})
    question = view.role, replace(view.selection, role=None), *heavy
    if question not in known:
        known[question] = self_times(view, heavy)
    return known[question]


def distances(source: Source, role: str, selection: Selection) -> list[tuple[float, Process]]:
    """The processes of a role from typical to unusual, with their distance from its median.

    The distance is in nanoseconds: of busy time, plus of self time in each heavy function.
    """
    stored = source.role_profile(role)
    if not stored.processes:
        return []
    times = heavy_self_times(select(source, role, stored, selection))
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
    named = None if selection.clock else source.representative_key(role)
    if chosen := [process for process in recorded if process.key == named]:
        return chosen[0]
    ranked = distances(source, role, Selection(clock=selection.clock))
    if not ranked:
        raise ProcprofError(f"{source.name} holds no single {role}'s profile. Leave out --process.")
    return ranked[0][1]
